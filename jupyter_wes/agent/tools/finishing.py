"""`finish` lets a reply make its changes and end the turn, which saves the request that would only say "done".

Its message is written before the results exist, so it is shown only if they hold nothing that the model should see.
"""

import re

from jupyter_wes.agent.tools.base import Arguments, tool
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.freshness import assess_quietly, changed_modules, key_of
from jupyter_wes.agent.tools.knowledge import remember
from jupyter_wes.agent.tools.refactoring import leaves_unsure_code
from jupyter_wes.agent.tools.running import exit_code_tells_all
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.context.retrieval.kernel_state import cell_ranges
from jupyter_wes.conversation.events import ProposalKind, RunState, Verdict, Work
from jupyter_wes.conversation.transcript import Transcript, Turn
from jupyter_wes.editing.checking.findings import FindingKind
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.notebook.journal import Kind

_IF_IT_HOLDS = "If the message still holds, call finish without one."
# These print a failure or return it, and the cell still ends well.
_RUNS_A_COMMAND = re.compile(
    r"(?m)^[ \t]*(?:[\w, ]+= *)?(?:!(?!=)|%%?(?:sx|system|pip|conda|run)\b)"
    r"|\b(?:os\.system|subprocess\.(?:run|call)|(?:pytest|unittest)\.main)\("
)


class FinishArguments(Arguments):
    message: str = ""


@tool("Your answer, sent with your last edits and runs. Shown only if all succeed.", acts=True)
def finish(context: ToolContext, call: ToolCall, arguments: FinishArguments) -> str:
    transcript = context.conversation.transcript
    if not _message(transcript.turns[-1], call):
        raise WesError("The message is empty.")
    if len(transcript.unanswered_calls) > 1:
        raise WesError("Not shown: finish must be the last call.")
    if context.kept:
        raise WesError("Not shown: your kept edits are not written.")
    calls = transcript.calls_before(call)
    if doubt := _doubt(transcript.turns[-1], calls) or _doubt_about_kernel(context, calls):
        raise WesError(f"Not shown: {doubt}. {_IF_IT_HOLDS}")
    return "Shown."


def final_message(transcript: Transcript) -> str:
    """That of the last reply's `finish`, once that has passed and until it is in the history."""
    turn = transcript.turns[-1]
    last = turn.steps[-1] if turn.steps else None
    if isinstance(last, ToolCall) and last.meant.name == finish.name:
        result = turn.results.get(last.id)
        if result and not result.is_error:
            return _message(turn, last)
    return ""


def _message(turn: Turn, call: ToolCall) -> str:
    """Its own, or else the latest one that was held back, which would cost more to write again than to keep."""
    calls = [step for step in turn.steps if isinstance(step, ToolCall) and step.meant.name == finish.name]
    held = [each for each in calls if each.id in turn.results and turn.results[each.id].is_error]
    messages = (each.meant.arguments.get("message") for each in (call, *reversed(held)))
    return next((clean_text(text) for text in messages if isinstance(text, str) and text.strip()), "")


def _doubt(turn: Turn, calls: list[ToolCall]) -> str:
    noted = {call.id for call in calls if call.meant.name == remember.name and not turn.results[call.id].is_error}
    calls = [call for call in calls if call.id not in turn.shared and call.id not in noted]
    if any(call.id not in turn.work or turn.work[call.id].proposal.kind == ProposalKind.PRIVATE for call in calls):
        return "read the results first"
    if any(leaves_unsure_code(turn, call) for call in calls):
        return "decide about the unsure places first"
    works = [turn.work[call.id] for call in calls]
    return next(filter(None, map(_doubt_about_run, works)), "") or _doubt_about_edits(works)


def _doubt_about_run(work: Work) -> str:
    if work.run_state not in (None, RunState.FINISHED) or work.cells_left:
        return "a run has not finished well"
    if work.verdict == Verdict.AND_RUN:
        return "the user ran the cells too, so read the output"
    if work.diff and work.diff.has_changes:
        return "results have changed, so read how"
    if work.proposal.kind == ProposalKind.SHELL and not exit_code_tells_all(work.proposal.code):
        return "the exit code of a pipe or of several commands may hide a failure, so read the output"
    proposed = [each.proposal.code for each in (work, *work.further)]
    code = "\n".join([*proposed, *(change.new for change in work.changes if change.cell)])
    if work.proposal.kind in (ProposalKind.RUN, ProposalKind.RESTART) and _RUNS_A_COMMAND.search(code):
        return "a cell does not fail when its command does, so read the output"
    return ""


def _doubt_about_kernel(context: ToolContext, calls: list[ToolCall]) -> str:
    """A run says nothing of a module that was edited after it, nor of inputs that are out of date."""
    turn = context.conversation.transcript.turns[-1]
    if not any(turn.work[call.id].run_id for call in calls if call.id in turn.work):
        return ""
    if changed_modules(context):
        return "the kernel ran the old code"
    now = assess_quietly(context)
    stale = [state for state in now.staleness.marked if state.needs_running] if now else []
    if now and (ran := [state.cell.position for state in stale if key_of(now.part(state)) in context.runs]):
        return f"the run leaves {cell_ranges(ran)} out of date"
    has_run_code = not context.runs.keys() <= now.positions.keys() if now else False
    if has_run_code and any(c.subject and c.subject.kind == Kind.CODE for state in stale for c in state.causes):
        return "the kernel still holds results of the old code"
    return ""


def _doubt_about_edits(works: list[Work]) -> str:
    """Each check covers all edits of the turn, so the last one counts."""
    edits = [work for work in works if work.changes]
    if any(work.dropped or work.comment for work in edits):
        return "the user took only part of the change, or commented on it"
    if edits and any(finding.kind != FindingKind.TEST for finding in edits[-1].findings):
        return "the check found something"
    if edits and edits[-1].gaps:
        return "the check was not complete"
    return ""
