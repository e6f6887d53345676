"""Runs the calls of one reply, in order. Whatever goes wrong becomes a result that the model can act on."""

import inspect
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from jupyter_wes.agent.tools.base import Tool, ToolOutput
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.base.errors import LimitError, WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation.events import CONFLICT, RunState, ToolAnswered
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.llm.messages import CALL_TOOL, ToolCall, ToolResult

BATCH_TOKENS = 12_000
_ERROR_CHARACTERS = 6000  # An error may quote an argument of any length.
_NO_ROOM = "Not run: the results of this reply are already long. Call it again if you still need it."
_AFTER_FAILURE = "Not run, since an earlier change or run of this reply did not succeed."


async def run_calls(
    tools: Mapping[str, Tool], context: ToolContext, calls: list[ToolCall], room: int
) -> AsyncIterator[ToolAnswered]:
    """Until their results have used `room` tokens. The caller emits each answer before it takes the next."""
    redact = context.redactor.source
    for call in calls:
        if room <= 0:
            answer = _failed(call, _NO_ROOM)
        elif _acts(tools, call) and _has_one_failed(tools, context, call):
            answer = _failed(call, _AFTER_FAILURE)
        else:
            answer = await run_tool(tools, context, call)
        text = redact(answer.result.text)
        if answer.result.is_error and len(text) > _ERROR_CHARACTERS:
            text = f"{text[: _ERROR_CHARACTERS // 2]} […] {text[-_ERROR_CHARACTERS // 2 :]}"
        room -= context.client.count(text)
        items = tuple(replace(item, text=redact(item.text)) for item in answer.items)
        yield ToolAnswered(replace(answer.result, text=text), items)


async def run_tool(tools: Mapping[str, Tool], context: ToolContext, call: ToolCall) -> ToolAnswered:
    if call.fault:
        return _failed(call, f"{call.fault} Nothing was done: call it again.")
    try:
        output = await invoke(tools, context, call)
    except LimitError:
        raise  # The call stays open, and is run again if the user agrees.
    except ConflictError as error:
        return _failed(call, f"{CONFLICT}{error}")
    except WesError as error:
        return _failed(call, str(error))
    except Exception as error:
        return _failed(call, f"The tool failed: {error!r}")
    return ToolAnswered(ToolResult(call.id, clean_text(output.text) or "(empty)", images=output.images), output.items)


async def invoke(tools: Mapping[str, Tool], context: ToolContext, call: ToolCall) -> ToolOutput:
    call = call.meant
    if call.name == CALL_TOOL:
        raise WesError("Give a deferred tool's name, and its arguments as an object.")
    if call.name not in tools:
        raise WesError(f"There is no tool named {call.name}. There are: {', '.join(sorted(tools))}.")
    called = tools[call.name]
    run: Any = partial(called.run, context, call, called.checked(call.arguments))
    output = await (run() if inspect.iscoroutinefunction(called.run) else off_loop("tool", run))
    return output if isinstance(output, ToolOutput) else ToolOutput(output)


def _acts(tools: Mapping[str, Tool], call: ToolCall) -> bool:
    """A call of no known tool may have been meant as a change."""
    called = tools.get(call.meant.name)
    return called is None or called.acts


def _has_one_failed(tools: Mapping[str, Tool], context: ToolContext, call: ToolCall) -> bool:
    """Whether a change or a run before `call` did not succeed. The model wrote `call` as if it had."""
    transcript = context.conversation.transcript
    turn = transcript.turns[-1]
    for earlier in transcript.calls_before(call):
        work = turn.work.get(earlier.id)
        if _acts(tools, earlier) and (
            turn.results[earlier.id].is_error or (work and work.run_state == RunState.FAILED)
        ):
            return True
    return False


def _failed(call: ToolCall, why: str) -> ToolAnswered:
    return ToolAnswered(ToolResult(call.id, clean_text(why), is_error=True))
