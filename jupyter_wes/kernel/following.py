"""Follows a turn from inside `%wes`. The output is plain HTML and text, so a saved notebook keeps it."""

import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

from IPython.core.getipython import get_ipython

from jupyter_wes.agent.hands import Hands
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.turns import Turn
from jupyter_wes.chat import Chat
from jupyter_wes.kernel import link
from jupyter_wes.kernel.desk import PageDesk
from jupyter_wes.kernel.in_process import InProcess
from jupyter_wes.threads import in_thread
from jupyter_wes.widgets import html, text
from jupyter_wes.widgets.memory_view import fresh_start_offer
from jupyter_wes.widgets.terminal import TerminalView, answer_proposal, finish_in_terminal, has_terminal
from jupyter_wes.widgets.work_view import WorkView, changes_line
from jupyter_wes.wording import printable


def follow(chat: Chat, start: Callable[[NotebookHost], "Future[Turn]"], host: NotebookHost, yes: bool = False) -> Turn:
    """Start a turn, and draw it until it ends. `yes` approves its edits and runs."""
    shell: Any = get_ipython()
    request = shell.get_parent() if hasattr(shell, "kernel") else None
    is_watched = request is not None and link.is_watching((request.get("metadata") or {}).get("cellId"))
    desk = chat.hands.desk if is_watched else None
    runner = InProcess(shell, partial(desk.show, chat.notebook) if isinstance(desk, PageDesk) else lambda *_: None)
    can_type = has_terminal() if request is None else bool(request.get("content", {}).get("allow_stdin"))
    usual, chat.hands = chat.hands, Hands(desk, runner, chat.hands.is_attended if desk else lambda: can_type, yes)
    try:
        if request is None:
            return _follow_in_terminal(chat, lambda: start(host), host, runner)
        return _follow_in_notebook(chat, start(host), runner, has_buttons=is_watched)
    finally:
        chat.hands = usual


def _follow_in_notebook(chat: Chat, pending: "Future[Turn]", runner: InProcess, has_buttons: bool) -> Turn:
    output, turn = Output(in_notebook=True), chat.transcript.turns[-1]

    def draw() -> None:
        with chat.lock:
            output.show_turn(chat, turn, running=turn.end is None, has_buttons=has_buttons)

    def tick() -> None:
        is_asked = chat.awaited is not None  # Before drawing, so that no question comes without its diff.
        draw()
        if runner.has_work:
            with _repeating(draw):
                runner.serve()
        elif is_asked and not has_buttons:
            answer_proposal(chat, input)

    try:
        return chat.finish(pending, tick)
    finally:
        draw()


@contextmanager
def _repeating(draw: Callable[[], None]) -> Iterator[None]:
    """Goes on drawing, for the same cell, while this thread runs the user's code."""
    is_over, context = threading.Event(), copy_context()

    def repeat() -> None:
        while not is_over.wait(0.2):
            context.run(draw)

    painter = in_thread("draw", repeat)
    try:
        yield
    finally:
        is_over.set()
        wait([painter], 5)


def _follow_in_terminal(chat: Chat, start: Callable[[], "Future[Turn]"], host: NotebookHost, runner: InProcess) -> Turn:
    view = TerminalView()
    chat.listeners.append(view.draw)
    try:
        turn = finish_in_terminal(chat, start(), host, lambda: runner.serve() if runner.has_work else None)
    finally:
        chat.listeners.remove(view.draw)
    print(printable(_summary(turn)))
    return turn


def _summary(turn: Turn) -> str:
    """All of a turn but its answer."""
    lines = [text.preview_text(turn)] if turn.preview else text.slice_lines(turn.chosen)[:1] if turn.chosen else []
    lines += text.plan_lines(turn.plan) if turn.plan else []
    lines += filter(None, [changes_line(turn)])
    lines += [text.turn_line(turn)] if turn.requests and turn.end else []
    return "\n".join(lines + ([turn.end.message] if turn.end and turn.end.message else []))


class Output:
    """One output of the cell, redrawn in place."""

    def __init__(self, in_notebook: bool) -> None:
        self.in_notebook = in_notebook
        shell: Any = get_ipython()
        self._publish = shell.display_pub.publish  # Kept, since a run's outputs are diverted.
        self._id = uuid.uuid4().hex
        self._shown: str | None = None
        self._notebook = ""

    def show_turn(self, chat: Chat, turn: Turn, running: bool, has_buttons: bool = False) -> None:
        self._notebook = chat.notebook
        parts = html.turn_parts(turn, chat.workspace, running=running, interactive=False, with_buttons=has_buttons)
        body, asked = "\n".join(parts.values()), turn.awaited
        proposal = "\n".join(WorkView(asked[1], "waiting", "").for_saving().lines) if asked else ""
        if (
            not (running or turn.preview)
            and turn.is_complete
            and (offer := fresh_start_offer(chat.transcript, chat.settings))
        ):
            body += html.render("memory", "offer", offer, False)
        self.show(
            body, "\n\n".join(filter(None, [*text.notices(turn), turn.answer, turn.draft, proposal, _summary(turn)]))
        )

    def show(self, body: str, plain: str) -> None:
        if not self.in_notebook:
            sys.stdout.write(printable(plain) + "\n")
        elif body != self._shown:
            bundle = {"text/html": html.cell_output(body, self._notebook), "text/plain": printable(plain)}
            self._publish(bundle, transient={"display_id": self._id}, update=self._shown is not None)
            self._shown = body
