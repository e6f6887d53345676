"""Prints a turn as it happens: the answer on standard output, all else on standard error."""

import re
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from jupyter_wes.agent.commands import settlement_text
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import printable
from jupyter_wes.context.accounting import call_line
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Verdict, Work
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.editing.checking.findings import FindingKind
from jupyter_wes.graph.model import place
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets.text import plan_lines
from jupyter_wes.widgets.work_view import ALWAYS, PROPOSING_TOOLS, WorkView
from jupyter_wes.workspace.root import Workspace

UNSETTLE = 'wes ask "/unsettle NUMBER"'
_DRAWN_OTHERWISE = ("plan", "finish", *PROPOSING_TOOLS)
_UNANSWERED = (
    "Not done: nobody could be asked. --yes approves edits and commands, "
    "but never a private file, nor a stale cell that needs a yes of its own."
)
_VERDICTS = {"y": Verdict.ACCEPTED, "yes": Verdict.ACCEPTED, "a": Verdict.ALWAYS, "always": Verdict.ALWAYS}
_DROP = re.compile(r"d(?:rop)?[ ,]*\d[\d ,]*", re.IGNORECASE)


class TerminalView:
    def __init__(self, workspace: Workspace, show_answer: bool = True, unsettle: str = UNSETTLE) -> None:
        self._workspace = workspace
        self._unsettle = unsettle
        self._show_answer = show_answer
        self._in_line = False
        self._output = ""
        self._errors = sys.stderr  # Kept, since the streams are diverted while code runs in this process.

    def draw(self, event: events.Event | None) -> None:
        if isinstance(event, events.TextStreamed):
            if self._show_answer and event.text:
                print(printable(event.text), end="", flush=True)
                self._in_line = not event.text.endswith("\n")
            return
        if self._in_line and not isinstance(event, events.RequestReported):
            print(flush=True)
            self._in_line = False
        if isinstance(event, events.Noticed):
            _tell(event.text)
        elif isinstance(event, events.MessageAdded):
            for call in event.message.tool_calls:
                if call.meant.name not in _DRAWN_OTHERWISE:
                    _tell(f"> {call_line(call)}")
        elif isinstance(event, events.PlanChanged) and (not event.plan.finished or event.plan.current is None):
            _tell("\n".join(plan_lines(event.plan)))
        elif isinstance(event, events.Proposed):
            lines = WorkView.waiting(Work(event.proposal, event.ticket)).lines
            _tell("> " + "\n".join(lines))
            self._output = ""
        elif isinstance(event, events.Decided) and event.verdict == Verdict.UNANSWERED:
            _tell(_UNANSWERED)
        elif isinstance(event, events.OutputStreamed):
            self._print_new_lines(event.text)
        elif isinstance(event, events.Checked):
            for finding in event.findings:
                if finding.kind != FindingKind.TEST:
                    _tell(f"  {place(finding.path, finding.cell, finding.line)}: {finding.text}")
            for gap in event.gaps:
                _tell(gap)
        elif isinstance(event, events.Compared):
            _tell(event.diff.text())
        elif isinstance(event, events.Compacted):
            _tell(event.sentence)
        elif isinstance(event, events.Settled) and event.is_news:
            _tell(settlement_text(self._workspace, event, self._unsettle))
        elif isinstance(event, events.SettledEarlier):
            origin = "earlier in this conversation" if event.is_own else "an earlier conversation"
            _tell(f"From {origin}:\n{settlement_text(self._workspace, event.settled, self._unsettle)}")
        elif isinstance(event, events.StepStarted):
            _tell(f"Step {event.number}: {event.title}")

    def _print_new_lines(self, output: str) -> None:
        """Whole lines, since the last may yet be redrawn. Once the middle is cut, printing ends."""
        whole = output[: output.rfind("\n") + 1]
        if whole.startswith(self._output):
            print(printable(whole[len(self._output) :]), end="", file=self._errors, flush=True)
            self._output = whole


def finish_in_terminal(
    session: Session,
    pending: "Future[Turn]",
    notebook: NotebookView | None = None,
    serve: Callable[[], None] = lambda: None,
) -> Turn:
    """Wait for a turn, asking at each proposal and limit. Where nobody can answer, the answer is no."""

    def tick() -> None:
        serve()
        answer_proposal(session, _read_line)

    turn = session.finish(pending, tick)
    while turn.end and turn.end.limits and _agrees(f"{turn.end.message} Go on?"):
        turn = session.finish(session.retry(notebook), tick)
    return turn


def answer_proposal(session: Session, read_line: Callable[[str], str]) -> None:
    """Ask about the proposal that waits, if one does."""
    if (work := session.awaited) is None:
        return
    always = ", a to always allow this" if work.proposal.kind in ALWAYS else ""
    parts = work.proposal.part_numbers
    drop = ", d 2 to accept all but part 2" if len(parts) > 1 else ""
    run = ", r to accept and run" if work.proposal.can_run else ""
    verdicts = _VERDICTS | ({"r": Verdict.AND_RUN} if run else {})
    title = WorkView.waiting(work).title
    try:
        typed = read_line(f"{title}? y to accept{run}{drop}{always}, n or a reason to reject: ").strip()
        verdict = verdicts.get(typed.lower(), Verdict.REJECTED)
    except (EOFError, OSError, ValueError, NotImplementedError):
        typed = ""
        verdict = Verdict.UNANSWERED
    dropped = [int(number) for number in re.findall(r"\d+", typed)] if drop and _DROP.fullmatch(typed) else []
    if not set(dropped).issubset(parts):
        _tell(f"The parts are 1 to {len(parts)}.")
        return  # The question comes again.
    if dropped:
        verdict = Verdict.ACCEPTED
    reason = typed if verdict == Verdict.REJECTED and typed.lower() not in ("n", "no") else ""
    with suppress(WesError):  # The sidebar was first.
        session.decide(work.ticket, verdict, reason, dropped)


def has_terminal() -> bool:
    with suppress(OSError, ValueError):
        return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
    return False


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _read_line(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return input()


def _agrees(question: str) -> bool:
    with suppress(EOFError, OSError, ValueError):
        return has_terminal() and _read_line(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    return False
