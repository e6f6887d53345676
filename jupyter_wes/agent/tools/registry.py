"""All tools, by name.

Rare ones are deferred. The model reaches those through two fixed tools, so using one never changes the cached prefix.
"""

import json
from dataclasses import replace
from typing import Any

from pydantic import Field

from jupyter_wes.agent.tools.base import Arguments, ToolOutput, invoke, tool, tool_named
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.editing import delete, edit, insert_cells
from jupyter_wes.agent.tools.knowledge import recall, remember, skill
from jupyter_wes.agent.tools.planning import explore, plan
from jupyter_wes.agent.tools.reading import READING_TOOLS
from jupyter_wes.agent.tools.running import output, run, shell
from jupyter_wes.context.window import Section
from jupyter_wes.llm.messages import ToolCall, ToolSpec

_LISTED = (*READING_TOOLS, edit, insert_cells, delete, run, output, shell, plan, explore, recall, remember, skill)
_BY_NAME = {each.name: each for each in _LISTED}


class DescribeToolArguments(Arguments):
    name: str


@tool("Get the full description and arguments of a deferred tool.")
def describe_tool(context: ToolContext, call: ToolCall, arguments: DescribeToolArguments) -> str:
    spec = tool_named(_BY_NAME, arguments.name).spec
    return f"{spec.name}: {spec.description}\nArguments: {json.dumps(spec.schema)}"


class CallToolArguments(Arguments):
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


@tool("Call a deferred tool.")
async def call_tool(context: ToolContext, call: ToolCall, arguments: CallToolArguments) -> ToolOutput:
    return await invoke(_BY_NAME, context, replace(call, name=arguments.name, arguments=arguments.arguments))


# Sorted, since the cache serves a prompt only while its tools keep their order.
TOOLS = {each.name: each for each in sorted((*_LISTED, describe_tool, call_tool), key=lambda each: each.name)}


def offered_specs() -> tuple[ToolSpec, ...]:
    return tuple(each.spec for each in TOOLS.values() if not each.is_deferred)


def deferred_section() -> Section:
    """For the system prompt: each deferred tool with its arguments and its description's first sentence."""
    lines = ["Deferred tools, for describe_tool and call_tool:"]
    for each in TOOLS.values():
        if each.is_deferred:
            names = ", ".join(name for name in each.arguments.model_fields if name != "skip")
            lines.append(f"- {each.name}({names}): {each.description.split('.')[0]}")
    return Section("Deferred tools", "\n".join(lines), "tools")
