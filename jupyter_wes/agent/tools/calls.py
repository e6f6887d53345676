"""Runs the calls of one reply, in order. Whatever goes wrong becomes a result that the model can act on."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from jupyter_wes.agent.tools.base import Tool, ToolOutput
from jupyter_wes.agent.tools.changing import UnfitEditsError, make_edits
from jupyter_wes.agent.tools.context import Edit, ToolContext
from jupyter_wes.agent.tools.finishing import finish
from jupyter_wes.agent.tools.freshness import Assessed, assess_quietly, news
from jupyter_wes.base.errors import PauseError, WesError
from jupyter_wes.base.text import clean_text, plural
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation.events import CONFLICT, UNDER_WAY, YES, RunState, ToolAnswered
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.llm.messages import CALL_TOOL, ToolCall, ToolResult

BATCH_TOKENS = 12_000
_ERROR_CHARACTERS = 6000  # An error may quote an argument of any length.
_NO_ROOM = "Not run: the results of this reply are already long. Call it again if you still need it."
_AFTER_FAILURE = "Not run, since an earlier change or run of this reply did not succeed."
_AFTER_PAUSE = "Not run: the turn paused after cells had moved. Call it again, with the numbers as they are now."
_SEE_BELOW = "See below."
_WAITS = "Kept, not yet written."
_KEPT = (
    "Nothing is written yet. The edits that fit are kept for this turn, and are made with your next one: "
    "send only what failed, or if that is needless, repeat one."
)
_DROPPED = "[The user has kept the masked lines out of this question.]"
_KEPT_ARE_LOST = "The edits that were kept earlier were lost when the turn paused. Send them again."


async def run_calls(
    tools: Mapping[str, Tool], context: ToolContext, calls: list[ToolCall], room: int
) -> AsyncIterator[ToolAnswered]:
    """Until their results have used `room` tokens. The caller emits each answer before it takes the next."""
    context.files.start_reply()
    if calls:
        await off_loop("slice", context.recall_drops)
    has_lost_count = bool(calls) and _has_moved_cells(context, calls[0])
    acting = [call for call in calls if _acts(tools, call) and call.meant.name != finish.name]
    before = await off_loop("look", partial(assess_quietly, context)) if acting else None
    for batch in _batches(tools, calls):
        if room <= 0:
            answers = [_failed(call, _NO_ROOM) for call in batch]
        elif _acts(tools, batch[0]) and has_lost_count and not _has_begun(context, batch[0]):
            answers = _ending_in(batch, _failed(batch[-1], _AFTER_PAUSE))
        elif _acts(tools, batch[0]) and _has_one_failed(tools, context, batch[0]):
            answers = _ending_in(batch, _failed(batch[-1], _AFTER_FAILURE))
        else:
            answers = await _run_batch(tools, context, batch)
        if before and batch[-1] is acting[-1] and not context.kept:
            answers[-1] = await off_loop("look", partial(_with_stale_cells, context, answers[-1], before))
        for answer in map(partial(_without_dropped, context), answers):
            text = context.redactor.source(answer.result.text)  # Before it is cut.
            if answer.result.is_error and len(text) > _ERROR_CHARACTERS:
                text = f"{text[: _ERROR_CHARACTERS // 2]} […] {text[-_ERROR_CHARACTERS // 2 :]}"
            room -= context.client.count(text)
            yield ToolAnswered(replace(answer.result, text=text), answer.items)


def _with_stale_cells(context: ToolContext, answer: ToolAnswered, before: Assessed) -> ToolAnswered:
    """Once for a reply, when it has done all that it does. A refresh says for itself what it has left."""
    work = context.conversation.transcript.turns[-1].work.get(answer.result.call_id)
    if (work and (work.diff or work.run_state in UNDER_WAY)) or not (line := news(before, assess_quietly(context))):
        return answer
    if work and work.run_state:  # What follows its first line is its output.
        first, *rest = answer.result.text.split("\n", 1)
        text = "\n".join([f"{first} {line}", *rest])
    else:  # It may end with the user's own words.
        text = f"{answer.result.text}\n{line}"
    return replace(answer, result=replace(answer.result, text=text))


def _without_dropped(context: ToolContext, answer: ToolAnswered) -> ToolAnswered:
    if not context.dropped:
        return answer
    text = context.redactor.source(answer.result.text)  # As the preview had it.
    if (shown := context.dropped.hidden_in(text)) == text:
        return answer
    return ToolAnswered(replace(answer.result, text=f"{shown}\n{_DROPPED}", images=()))


async def run_tool(tools: Mapping[str, Tool], context: ToolContext, call: ToolCall) -> ToolAnswered:
    """A call that is a reply by itself."""
    context.files.start_reply()
    return (await _run_batch(tools, context, [call]))[0]


async def invoke(tools: Mapping[str, Tool], context: ToolContext, call: ToolCall) -> ToolOutput:
    """Like `run_tool`, but it raises what goes wrong."""
    context.files.start_reply()
    output = await _call(tools, context, call)
    return ToolOutput(await make_edits(context, [call], output)) if isinstance(output, list) else output


def _batches(tools: Mapping[str, Tool], calls: list[ToolCall]) -> Iterator[list[ToolCall]]:
    """Edits that follow each other go together, and any other call alone."""
    for drafts, some in groupby(calls, partial(_drafts, tools)):
        batch = list(some)
        yield from [batch] if drafts else ([call] for call in batch)


async def _run_batch(tools: Mapping[str, Tool], context: ToolContext, calls: list[ToolCall]) -> list[ToolAnswered]:
    last = calls[-1]
    try:
        if _drafts(tools, last):
            return await _run_edits(tools, context, calls)
        output = await _call(tools, context, last)
        assert isinstance(output, ToolOutput)
        return [_answered(last, output)]
    except PauseError:
        raise  # The call stays open, and is run again when the turn goes on.
    except asyncio.CancelledError:
        work = context.conversation.transcript.turns[-1].work.get(last.id)
        if work and work.changes:
            text = "Done in part" if work.dropped else "Done"
            for answer in _ending_in(calls, _answered(last, ToolOutput(f"{text}, just as the user stopped the turn."))):
                context.conversation.emit(answer)
        raise
    except Exception as error:
        return _ending_in(calls, _failed(last, _explained(error)))


async def _call(tools: Mapping[str, Tool], context: ToolContext, call: ToolCall) -> ToolOutput | list[Edit]:
    if call.fault:
        raise WesError(f"{call.fault} Nothing was done: call it again.")
    call = call.meant
    if call.name == CALL_TOOL:
        raise WesError("Give a deferred tool's name, and its arguments as an object.")
    if call.name not in tools:
        raise WesError(f"There is no tool named {call.name}. There are: {', '.join(sorted(tools))}.")
    called = tools[call.name]
    run: Any = partial(called.run, context, call, called.checked(call.arguments))
    output: str | ToolOutput | list[Edit] = await (
        run() if inspect.iscoroutinefunction(called.run) else off_loop("tool", run)
    )
    return ToolOutput(output) if isinstance(output, str) else output


async def _run_edits(tools: Mapping[str, Tool], context: ToolContext, calls: list[ToolCall]) -> list[ToolAnswered]:
    """If one edit does not fit, none is made. The rest are kept, so that the model need write only that one again."""
    context.approvals.require_writing()
    faults: dict[str, list[str]] = {call.id: [] for call in calls}
    sent: dict[str, list[Edit]] = {}
    for call in calls:
        try:
            output = await _call(tools, context, call)
            assert isinstance(output, list)
            sent[call.id] = output
        except WesError as error:
            faults[call.id].append(str(error))
    last = calls[-1]
    if context.kept is None and _was_told_of_kept_edits(tools, context):
        faults[last.id].append(_KEPT_ARE_LOST)
    new = [edit for edits in sent.values() for edit in edits]
    targets = {(edit.path, edit.target) for edit in new}
    kept = [edit for edit in context.kept or () if (edit.path, edit.target) not in targets]
    context.kept = []
    try:
        report = await make_edits(context, calls, [*kept, *new], only_try=any(faults.values()))
    except UnfitEditsError as error:
        unfit = error.faults
    except WesError as error:
        if not kept:
            raise
        raise type(error)(f"{error} This goes for the kept edits too, which are kept no longer.") from error
    else:
        if kept:
            report = f"With the {plural(len(kept), 'kept edit')}: {report}"
        is_whole = not context.work_of(last).dropped
        return _ending_in(calls, _answered(last, ToolOutput(report)), "Done." if is_whole else _SEE_BELOW)

    for call_id, edits in sent.items():
        for number, edit in enumerate(edits, 1):
            if edit in unfit:
                faults[call_id].append(_explained(unfit[edit], f"Edit {number}: " if len(edits) > 1 else ""))
    faults[last.id] += (f"A kept edit no longer fits: {unfit[edit]}" for edit in kept if edit in unfit)
    failed = {call_id for call_id, found in faults.items() if found}
    context.kept = [edit for edit in (*kept, *new) if edit not in unfit]
    if context.kept:
        for call_id in faults.keys() - sent.keys():
            faults[call_id].append("Nothing of this call is kept.")
        faults[last.id].append(_KEPT)
    texts = {call.id: "\n".join(faults[call.id]) or _WAITS for call in calls}
    return [
        _failed(call, texts[call.id]) if call.id in failed else _answered(call, ToolOutput(texts[call.id]))
        for call in calls
    ]


def _was_told_of_kept_edits(tools: Mapping[str, Tool], context: ToolContext) -> bool:
    """They do not outlast a pause or a crash, and the mended edit alone would be half a change."""
    turn = context.conversation.transcript.turns[-1]
    calls = [step for step in turn.steps if isinstance(step, ToolCall) and _drafts(tools, step)]
    texts = [turn.results[call.id].text for call in calls if call.id in turn.results]
    tried = [text for text in texts if text not in (_NO_ROOM, _AFTER_FAILURE, _AFTER_PAUSE, _SEE_BELOW)]
    return bool(tried) and tried[-1].endswith(_KEPT)


def _drafts(tools: Mapping[str, Tool], call: ToolCall) -> bool:
    return call.meant.name in tools and tools[call.meant.name].drafts(call.meant.arguments)


def _acts(tools: Mapping[str, Tool], call: ToolCall) -> bool:
    """A call of no known tool may have been meant as a change."""
    called = tools.get(call.meant.name)
    return called is None or called.acts


def _has_one_failed(tools: Mapping[str, Tool], context: ToolContext, call: ToolCall) -> bool:
    """Whether a change or a run before `call` did not succeed whole. The model wrote `call` as if it had."""
    transcript = context.conversation.transcript
    turn = transcript.turns[-1]
    for earlier in transcript.calls_before(call):
        work = turn.work.get(earlier.id)
        if _acts(tools, earlier) and (
            turn.results[earlier.id].is_error
            or (work and (work.dropped or work.run_state in (RunState.FAILED, RunState.UNKNOWN)))
            or (work and work.latest.verdict not in YES)
        ):
            return True
    return False


def _has_moved_cells(context: ToolContext, call: ToolCall) -> bool:
    """Whether its reply has added, moved or deleted cells before it. The old numbers do not outlast a pause."""
    transcript = context.conversation.transcript
    works = (transcript.turns[-1].work.get(earlier.id) for earlier in transcript.calls_before(call))
    return any(change.shifts_cells for work in works if work for change in work.changes)


def _has_begun(context: ToolContext, call: ToolCall) -> bool:
    """As a restart has, which paused the turn itself and names no cell."""
    return call.id in context.conversation.transcript.turns[-1].work


def _explained(error: Exception, opening: str = "") -> str:
    if isinstance(error, ConflictError):
        return f"{CONFLICT}{opening}{error}"
    return f"{opening}{error}" if isinstance(error, WesError) else f"The tool failed: {error!r}"


def _ending_in(calls: list[ToolCall], last: ToolAnswered, word: str = _SEE_BELOW) -> list[ToolAnswered]:
    """Each call needs a result, and the last one's speaks for all."""
    return [*(ToolAnswered(ToolResult(call.id, word, is_error=last.result.is_error)) for call in calls[:-1]), last]


def _answered(call: ToolCall, output: ToolOutput) -> ToolAnswered:
    return ToolAnswered(ToolResult(call.id, clean_text(output.text) or "(empty)", images=output.images), output.items)


def _failed(call: ToolCall, why: str) -> ToolAnswered:
    return ToolAnswered(ToolResult(call.id, clean_text(why), is_error=True))
