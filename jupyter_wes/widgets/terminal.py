"""Prints a turn as it happens: the answer on standard output, all else on standard error."""

import sys
from concurrent.futures import Future
from contextlib import suppress

from jupyter_wes.agent import events
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.turns import Turn
from jupyter_wes.chat import Chat
from jupyter_wes.context.accounting import call_line
from jupyter_wes.widgets.text import plan_lines, plural, printable


class TerminalView:
    def __init__(self, show_answer: bool = True) -> None:
        self._show_answer = show_answer
        self._in_line = False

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
            print(printable(event.text), file=sys.stderr)
        elif isinstance(event, events.MessageAdded):
            for call in (call for call in event.message.tool_calls if call.name != "plan"):
                print(f"> {printable(call_line(call))}", file=sys.stderr)
        elif isinstance(event, events.PlanChanged) and (not event.plan.finished or event.plan.current is None):
            print(printable("\n".join(plan_lines(event.plan))), file=sys.stderr)
        elif isinstance(event, events.Compacted):
            print(event.sentence, file=sys.stderr)
        elif isinstance(event, events.Settled) and event.added:
            print(f"Remembered {plural(len(event.added), 'item')}; `wes memory` lists them.", file=sys.stderr)
        elif isinstance(event, events.StepStarted):
            print(printable(f"Step {event.number}: {event.title}"), file=sys.stderr)


def finish_in_terminal(chat: Chat, pending: "Future[Turn]", host: NotebookHost | None = None) -> Turn:
    """Wait for a turn. At a limit, ask whether to go on; where nobody can answer, the answer is no."""
    turn = chat.finish(pending)
    while turn.end and turn.end.outcome == "paused" and _agrees(f"{turn.end.message} Go on?"):
        turn = chat.finish(chat.retry(host))
    return turn


def _agrees(question: str) -> bool:
    with suppress(EOFError, OSError, ValueError):
        if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
            return input().strip().lower() in ("y", "yes")
    return False
