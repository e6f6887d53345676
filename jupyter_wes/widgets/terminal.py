"""Prints a turn as it happens: the answer on standard output, all else on standard error."""

import sys

from jupyter_wes.agent import events
from jupyter_wes.widgets.text import call_line, printable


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
            for call in event.message.tool_calls:
                print(f"> {printable(call_line(call))}", file=sys.stderr)
