"""A live conversation, shared by whatever draws it. Each turn runs on a worker thread."""

import asyncio
import copy
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress

from filelock import BaseFileLock

from jupyter_wes.agent import events
from jupyter_wes.agent.conversations import Conversations
from jupyter_wes.agent.loop import close_open_calls
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.transcript import Transcript, Turn
from jupyter_wes.errors import BusyError, WesError
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.threads import in_thread
from jupyter_wes.turn import TurnRun
from jupyter_wes.workspace.root import Workspace

Listener = Callable[[events.Event | None], None]  # None: the transcript was read again from the log.
_log = logging.getLogger("jupyter_wes")


class Chat:
    """Follows a notebook's current conversation, or with `conversation` stays on that one."""

    def __init__(self, workspace: Workspace, notebook: str = "", conversation: str | None = None) -> None:
        self.workspace = workspace
        self.notebook = notebook
        self.transcript = Transcript()
        self.listeners: list[Listener] = []
        self.lock = threading.RLock()  # Hold it to read the transcript.
        self.running = False
        self.conversation = conversation
        self._is_pinned = conversation is not None
        self._store = Conversations(workspace)
        self._last_event = 0
        self._stop: Future[None] = Future()

    @classmethod
    def named(cls, workspace: Workspace, name: str | None) -> "Chat":
        """The conversation of that name, or a one-off."""
        if name is not None and not name.strip():
            raise WesError("The conversation's name is empty.")
        return cls(workspace, conversation=Conversations(workspace).named(name and clean_text(name)))

    def refresh(self) -> None:
        """Catch up with what other processes have written."""
        with self.lock:
            if self.running:
                return
            current = self.conversation if self._is_pinned else self._store.current(self.notebook)
            if current != self.conversation:
                self.conversation, self.transcript, self._last_event = current, Transcript(), 0
            for self._last_event, event in self._store.events(current, self._last_event) if current else ():  # noqa: B020
                self.transcript.apply(event)
        self._tell(None)

    @property
    def is_busy_elsewhere(self) -> bool:
        is_open = not self.running and any(turn.end is None for turn in self.transcript.turns[-1:])
        return is_open and self._store.is_busy(self.conversation or "")

    def start_new(self) -> None:
        with self.lock:
            if self.running:
                raise BusyError("This conversation is busy with a turn. Wait for it, or stop it.")
            self._store.start(self.notebook)
            self.refresh()

    def ask(self, question: str, host: NotebookHost | None = None) -> "Future[Turn]":
        """Store the question and start its turn. Raises `WesError` at once if it cannot be taken."""
        return self._begin(_started(question), host)

    def retry(self, host: NotebookHost | None = None) -> "Future[Turn]":
        return self._begin(events.TurnResumed(), host)

    def stop(self) -> None:
        with self.lock:
            if not self._stop.done():
                self._stop.set_result(None)

    def finish(self, turn: "Future[Turn]", tick: Callable[[], None] = lambda: None) -> Turn:
        """Wait for a turn on the calling thread, where an interrupt stops it."""
        try:
            while not wait([turn], 0.1).done:
                tick()
        except BaseException:
            self.stop()
            wait([turn], 5)
            raise
        return turn.result()

    def preview(self, question: str, host: NotebookHost | None = None) -> Turn:
        """The turn up to its request. Nothing is sent or stored."""
        with self.lock:
            self.refresh()
            scratch = copy.deepcopy(self.transcript)
        close_open_calls(scratch, scratch.apply)
        scratch.apply(_started(question))
        run = TurnRun(self.workspace, "", scratch, scratch.apply, host, send=False)
        scratch.apply(in_thread("preview", lambda: asyncio.run(run.run())).result())
        return scratch.turns[-1]

    def _begin(self, start: events.TurnStarted | events.TurnResumed, host: NotebookHost | None) -> "Future[Turn]":
        with self.lock:
            self.refresh()
            if self.conversation is None:
                self.start_new()
            held = self._store.lock(self.conversation or "")
            try:
                self.refresh()
                if isinstance(start, events.TurnResumed) and not any(t.can_retry for t in self.transcript.turns[-1:]):
                    raise WesError("There is nothing to retry.")
                close_open_calls(self.transcript, self._emit)
                self._emit(start)
            except BaseException:
                held.release()
                raise
            self.running, self._stop = True, Future()
        return in_thread("turn", lambda: asyncio.run(self._run(host, held)))

    async def _run(self, host: NotebookHost | None, held: BaseFileLock) -> Turn:
        turn = self.transcript.turns[-1]
        task = asyncio.create_task(
            TurnRun(self.workspace, self.conversation or "", self.transcript, self._emit, host).run()
        )
        stop = asyncio.wrap_future(self._stop)
        stop.add_done_callback(lambda _: task.cancel())
        try:
            end = await task
        except asyncio.CancelledError:
            end = events.TurnEnded("stopped")
        except Exception as error:
            _log.debug("A turn failed", exc_info=True)
            end = events.TurnEnded("failed", f"Wes failed unexpectedly: {error!r}")
        with self.lock:
            try:
                self._emit(end)
            except WesError:  # The disk may be what failed; the user must still hear of it.
                self.transcript.apply(end)
            finally:
                held.release()
                self.running = False
        self._tell(None)
        return turn

    def _emit(self, event: events.Event) -> None:
        with self.lock:
            if not isinstance(event, events.TextStreamed):
                self._last_event = self._store.append(self.conversation or "", event)
            self.transcript.apply(event)
        self._tell(event)

    def _tell(self, event: events.Event | None) -> None:
        for listener in list(self.listeners):
            with suppress(Exception):  # A broken view must not end a turn that is being paid for.
                listener(event)


def _started(question: str) -> events.TurnStarted:
    if not question.strip():
        raise WesError("The question is empty.")
    return events.TurnStarted(clean_text(question))
