"""Runs tool calls. Whatever goes wrong becomes a result that the model can act on."""

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from jupyter_wes.agent.arguments import checked_arguments
from jupyter_wes.agent.events import ToolAnswered
from jupyter_wes.agent.protocols import Shown, Tool
from jupyter_wes.context.packing import Count
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.errors import LimitError, WesError
from jupyter_wes.providers.messages import ToolCall, ToolResult
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.threads import off_loop

BATCH_TOKENS = 12_000
CONFLICT = "Conflict: "
_ERROR_CHARACTERS = 6000  # An error may quote an argument of any length.
_NO_ROOM = "Not run: the results of this reply are already long. Call it again if you still need it."


async def run_calls(
    tools: Mapping[str, Tool], calls: list[ToolCall], room: int, count: Count, masked: Callable[[str], str]
) -> AsyncIterator[ToolAnswered]:
    """In order, until their results have used `room` tokens. `masked` hides the user's keys."""
    for call in calls:
        answer = await run_tool(tools, call) if room > 0 else _failed(call, _NO_ROOM)
        text = masked(answer.result.text)
        if answer.result.is_error and len(text) > _ERROR_CHARACTERS:
            text = f"{text[: _ERROR_CHARACTERS // 2]} […] {text[-_ERROR_CHARACTERS // 2 :]}"
        room -= count(text)
        items = tuple(replace(item, text=masked(item.text)) for item in answer.items)
        yield ToolAnswered(replace(answer.result, text=text), items)


async def run_tool(tools: Mapping[str, Tool], call: ToolCall) -> ToolAnswered:
    if call.fault:
        return _failed(call, f"{call.fault} Nothing was done: call it again.")
    try:
        shown = await invoke(tools, call.name, call.arguments)
        return ToolAnswered(ToolResult(call.id, clean_text(shown.text) or "(empty)", images=shown.images), shown.items)
    except LimitError:
        raise  # The call stays open, and is run again if the user agrees.
    except WesError as error:
        return _failed(call, CONFLICT * isinstance(error, ConflictError) + str(error))
    except Exception as error:
        return _failed(call, f"The tool failed: {error!r}")


def _failed(call: ToolCall, why: str) -> ToolAnswered:
    return ToolAnswered(ToolResult(call.id, clean_text(why), is_error=True))


async def invoke(tools: Mapping[str, Tool], name: str, arguments: dict[str, Any]) -> Shown:
    tool = tool_named(tools, name)
    run: Any = partial(tool.run, **checked_arguments(tool.spec.schema, arguments))
    output = await (run() if inspect.iscoroutinefunction(tool.run) else off_loop("tool", run))
    return output if isinstance(output, Shown) else Shown(output)


def tool_named(tools: Mapping[str, Tool], name: str) -> Tool:
    if name not in tools:
        raise WesError(f"There is no tool named {name}. There are: {', '.join(sorted(tools))}.")
    return tools[name]
