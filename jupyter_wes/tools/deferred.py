"""Two fixed tools through which the rare ones are reached, so that using one never changes the cached prefix."""

import json
from collections.abc import Mapping
from typing import Any

from jupyter_wes.agent.protocols import Shown, Tool
from jupyter_wes.agent.tool_calls import invoke, tool_named
from jupyter_wes.context.window import Section
from jupyter_wes.providers.messages import ToolSpec

_NAME = {"name": {"type": "string"}}
DESCRIBE = ToolSpec(
    "describe_tool",
    "Get the full description and arguments of a deferred tool.",
    {"type": "object", "properties": _NAME, "required": ["name"]},
)
CALL = ToolSpec(
    "call_tool",
    "Call a deferred tool.",
    {"type": "object", "properties": {**_NAME, "arguments": {"type": "object"}}, "required": ["name"]},
)


def with_gateways(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    def describe(name: str) -> str:
        spec = tool_named(tools, name).spec
        return f"{spec.name}: {spec.description}\nArguments: {json.dumps(spec.schema)}"

    async def call(name: str, arguments: dict[str, Any] | None = None) -> Shown:
        return await invoke(tools, name, arguments or {})

    return {**tools, DESCRIBE.name: Tool(DESCRIBE, describe), CALL.name: Tool(CALL, call)}


def deferred_section(tools: Mapping[str, Tool]) -> Section:
    """Each with its arguments and its description's first sentence."""
    specs = [tools[name].spec for name in sorted(tools) if tools[name].is_deferred]
    arguments = {spec.name: [name for name in spec.schema["properties"] if name != "skip"] for spec in specs}
    lines = [f"- {s.name}({', '.join(arguments[s.name])}): {s.description.split('.')[0]}" for s in specs]
    return Section("Deferred tools", "\n".join(["Deferred tools, for describe_tool and call_tool:", *lines]), "tools")
