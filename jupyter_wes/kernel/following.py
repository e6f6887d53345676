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
from jupyter_wes.kernel.last_outputs import unsaved_in
from jupyter_wes.kernel.notebooks import last_command
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.widgets import html, text
from jupyter_wes.widgets.memory_view import fresh_start_offer
from jupyter_wes.widgets.terminal import TerminalView, answer_proposal, finish_in_terminal, has_terminal
from jupyter_wes.widgets.work_view import WorkView, changes_line

_REDRAW_SECONDS = 0.2


def follow(
    session: Session,
    start: Callable[[NotebookView], "Future[Turn]"],
    notebook: NotebookView,
    yes: bool = False,
    output: "Output | None" = None,
) -> Turn:
    """Start a turn, and draw it until it ends. `yes` approves its edits and runs."""
    shell: Any = get_ipython()
    request = shell.get_parent() if hasattr(shell, "kernel") else None
    is_watched = request is not None and link.is_watching((request.get("metadata") or {}).get("cellId"))
    editor = session.host.editor if is_watched else None
    show_outputs = partial(editor.show, session.notebook) if isinstance(editor, LabEditor) else lambda *_: None
    runner = InProcess(shell, show_outputs)
    can_type = has_terminal() if request is None else bool(request.get("content", {}).get("allow_stdin"))
    usual = session.host
    is_attended = usual.is_attended if editor else lambda: can_type
    session.host = Host(
        editor=editor,
        runner=runner,
        is_attended=is_attended,
        yes=yes,
        last_command=last_command,
        unsaved_outputs=lambda document: unsaved_in(shell, document, session.workspace.root / notebook.path),
        kernels=usual.kernels if editor else None,
        is_in_a_cell=True,
    )
    try:
        if request is None:
            return _follow_in_terminal(session, lambda: start(notebook), notebook, runner)
        output = output or Output(in_notebook=True)
        return _follow_in_notebook(session, start(notebook), runner, output, has_buttons=is_watched)
    finally:
        session.host = usual


def _follow_in_notebook(
    session: Session, pending: "Future[Turn]", runner: InProcess, output: "Output", has_buttons: bool
) -> Turn:
    turn = session.transcript.turns[-1]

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
    is_over = threading.Event()
    context = copy_context()

    def repeat() -> None:
        while not is_over.wait(_REDRAW_SECONDS):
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
    def serve() -> None:
        if runner.has_work:
            runner.serve()

    view = TerminalView(session.workspace, unsettle="%wes /unsettle NUMBER")
    session.listeners.append(view.draw)
    try:
        turn = finish_in_terminal(session, start(), notebook, serve)
    finally:
        session.listeners.remove(view.draw)
    print(printable(_summary(turn)))
    return turn


def _summary(turn: Turn) -> str:
    """All of a turn but its answer."""
    lines = []
    if turn.preview:
        lines.append(text.preview_text(turn))
    elif turn.chosen:
        lines.append(f"Code: {text.slice_size(turn.chosen)}")
    if turn.plan:
        lines += text.plan_lines(turn.plan)
    if changes := changes_line(turn):
        lines.append(changes)
    if turn.end and turn.requests:
        lines.append(text.turn_line(turn))
    if turn.end and turn.end.message:
        lines.append(turn.end.message)
    return "\n".join(lines)


class Output:
    """One output of the cell, redrawn in place."""

    def __init__(self, in_notebook: bool) -> None:
        self._in_notebook = in_notebook
        shell: Any = get_ipython()
        self._publish = shell.display_pub.publish  # Kept, since a run's outputs are diverted.
        self._id = uuid.uuid4().hex
        self._shown: str | None = None
        self._bundle: dict[str, str] = {}
        self._metadata: dict[str, Any] = {}
        self._notebook = ""

    def show_turn(self, session: Session, turn: Turn, running: bool, has_buttons: bool = False) -> None:
        self._notebook = session.notebook
        parts = html.turn_parts(turn, session.workspace, running=running, interactive=False, with_buttons=has_buttons)
        body = "\n".join(parts.values())
        is_over = turn.is_complete and not (running or turn.preview)
        if is_over and (offer := fresh_start_offer(session.transcript, session.settings)):
            body += html.render("memory", "offer", offer, False)
        plain = [*text.notices(turn), turn.answer, turn.draft]
        if awaited := turn.awaited:
            _, work = awaited
            plain.append("\n".join(WorkView.waiting(work).for_saving().lines))
        self.show(body, "\n\n".join(filter(None, [*plain, _summary(turn)])))

    def show(self, body: str, plain: str) -> None:
        if not self._in_notebook:
            sys.stdout.write(printable(plain) + "\n")
        elif body != self._shown:
            self._bundle = {"text/html": html.cell_output(body, self._notebook), "text/plain": printable(plain)}
            self._draw()
            self._shown = body

    def attach(self, metadata: dict[str, Any]) -> None:
        """The notebook saves it with this output, and clears it with it."""
        self._metadata = metadata
        if self._shown is not None:
            self._draw()

    def _draw(self) -> None:
        self._publish(self._bundle, self._metadata, transient={"display_id": self._id}, update=self._shown is not None)
