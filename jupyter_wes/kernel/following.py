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

from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.base.text import printable
from jupyter_wes.base.threads import in_thread
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.kernel import link
from jupyter_wes.kernel.editor import LabEditor
from jupyter_wes.kernel.in_process import InProcess
from jupyter_wes.kernel.notebooks import last_command
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets import html, text
from jupyter_wes.widgets.memory_view import fresh_start_offer
from jupyter_wes.widgets.terminal import TerminalView, answer_proposal, finish_in_terminal, has_terminal
from jupyter_wes.widgets.work_view import WorkView, changes_line


def follow(
    session: Session, start: Callable[[NotebookView], "Future[Turn]"], notebook: NotebookView, yes: bool = False
) -> Turn:
    """Start a turn, and draw it until it ends. `yes` approves its edits and runs."""
    shell: Any = get_ipython()
    request = shell.get_parent() if hasattr(shell, "kernel") else None
    is_watched = request is not None and link.is_watching((request.get("metadata") or {}).get("cellId"))
    editor = session.host.editor if is_watched else None
    runner = InProcess(
        shell, partial(editor.show, session.notebook) if isinstance(editor, LabEditor) else lambda *_: None
    )
    can_type = has_terminal() if request is None else bool(request.get("content", {}).get("allow_stdin"))
    usual = session.host
    is_attended = usual.is_attended if editor else lambda: can_type
    session.host = Host(editor=editor, runner=runner, is_attended=is_attended, yes=yes, last_command=last_command)
    try:
        if request is None:
            return _follow_in_terminal(session, lambda: start(notebook), notebook, runner)
        return _follow_in_notebook(session, start(notebook), runner, has_buttons=is_watched)
    finally:
        session.host = usual


def _follow_in_notebook(session: Session, pending: "Future[Turn]", runner: InProcess, has_buttons: bool) -> Turn:
    output, turn = Output(in_notebook=True), session.transcript.turns[-1]

    def draw() -> None:
        with session.lock:
            output.show_turn(session, turn, running=turn.end is None, has_buttons=has_buttons)

    def tick() -> None:
        is_asked = session.awaited is not None  # Before drawing, so that no question comes without its diff.
        draw()
        if runner.has_work:
            with _repeating(draw):
                runner.serve()
        elif is_asked and not has_buttons:
            answer_proposal(session, input)

    try:
        return session.finish(pending, tick)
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


def _follow_in_terminal(
    session: Session, start: Callable[[], "Future[Turn]"], notebook: NotebookView, runner: InProcess
) -> Turn:
    view = TerminalView()
    session.listeners.append(view.draw)
    try:
        turn = finish_in_terminal(session, start(), notebook, lambda: runner.serve() if runner.has_work else None)
    finally:
        session.listeners.remove(view.draw)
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

    def show_turn(self, session: Session, turn: Turn, running: bool, has_buttons: bool = False) -> None:
        self._notebook = session.notebook
        parts = html.turn_parts(turn, session.workspace, running=running, interactive=False, with_buttons=has_buttons)
        body, asked = "\n".join(parts.values()), turn.awaited
        proposal = "\n".join(WorkView(asked[1], "waiting", "").for_saving().lines) if asked else ""
        if (
            not (running or turn.preview)
            and turn.is_complete
            and (offer := fresh_start_offer(session.transcript, session.settings))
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
