"""Runs one tool call. Whatever goes wrong becomes a result that the model can act on."""

from collections.abc import Mapping
from typing import Any

from jupyter_wes.agent.protocols import Tool
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolCall, ToolResult
from jupyter_wes.syntax.document import clean_text

_JSON_TYPES = {"string": str, "integer": int}


def run_tool(tools: Mapping[str, Tool], call: ToolCall) -> ToolResult:
    try:
        if call.name not in tools:
            raise WesError(f"There is no tool named {call.name}. There are: {', '.join(sorted(tools))}.")
        tool = tools[call.name]
        return ToolResult(call.id, clean_text(tool.run(**_checked(tool.spec.schema, call.arguments))) or "(empty)")
    except WesError as error:
        return ToolResult(call.id, clean_text(str(error)), is_error=True)
    except Exception as error:
        return ToolResult(call.id, clean_text(f"The tool failed: {error!r}"), is_error=True)


def _checked(schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in arguments.items() if value is not None and value != ""}
    for name in schema.get("required", ()):
        if name not in given:
            raise WesError(f"The argument {name} is missing.")
    for name, value in given.items():
        expected = schema["properties"].get(name)
        if expected is None:
            raise WesError(f"There is no argument {name}. There are: {', '.join(schema['properties'])}.")
        if type(value) is not _JSON_TYPES[expected["type"]]:
            raise WesError(f"The argument {name} must be of type {expected['type']}.")
        if value not in expected.get("enum", [value]):
            raise WesError(f"The argument {name} must be one of: {', '.join(expected['enum'])}.")
    return given
