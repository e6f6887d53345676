"""A live conversation, shared by whatever draws it. Each turn runs on a worker thread."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from jupyter_wes.agent import events
from jupyter_wes.agent.conversations import Conversations
from jupyter_wes.agent.loop import close_open_calls
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.agent.turns import Turn
from jupyter_wes.context.items import MODES, Mode, Steering
from jupyter_wes.errors import BusyError, WesError
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.threads import in_thread
from jupyter_wes.turn import TurnRun
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings, load_settings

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
        self._catch_up()
        self._tell(None)

    def _catch_up(self) -> None:
        with self.lock:
            if self.running:
                return
            current = self.conversation if self._is_pinned else self._store.current(self.notebook)
            if current != self.conversation:
                self.conversation, self.transcript, self._last_event = current, Transcript(), 0
            for self._last_event, event in self._store.events(current, self._last_event) if current else ():  # noqa: B020
                self.transcript.apply(event)

    @property
    def is_busy_elsewhere(self) -> bool:
        is_open = not self.running and any(turn.end is None for turn in self.transcript.turns[-1:])
        return is_open and self._store.is_busy(self.conversation or "")

    def start_new(self) -> None:
        with self.lock:
            if self.running:
                raise BusyError("This conversation is busy with a turn. Wait for it, or stop it.")
            self.refresh()
            choice = self.transcript.choice
            conversation = self._store.start(self.notebook)
            if choice != events.ModelChosen():
                self._store.append(conversation, choice)
            self.refresh()

    @property
    def settings(self) -> Settings:
        """The user's, with this conversation's own model and effort."""
        return load_settings(self.workspace.home).choosing(self.transcript.choice.model, self.transcript.choice.effort)

    def choose(self, model: str | None = None, effort: str | None = None) -> None:
        """Set the conversation's model or effort. The model "default" is that of the settings."""
        with self.lock, self._claimed():
            old, chosen = self.transcript.choice, self.settings.choosing(model, effort)
            name = old.model if model is None else None if model == "default" else chosen.prefixed_model
            choice = events.ModelChosen(name, old.effort if effort is None else chosen.effort or "default")
            if choice != old:
                self._emit(choice)

    def ask(self, question: str, host: NotebookHost | None = None, steering: Steering | None = None) -> "Future[Turn]":
        """Store the question and start its turn. Raises `WesError` at once if it cannot be taken."""
        return self._begin(_started(question, steering), host)

    def retry(self, host: NotebookHost | None = None) -> "Future[Turn]":
        """Take up the last turn again. That is also the user's yes to the limits that paused it."""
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

    def preview(self, question: str, host: NotebookHost | None = None, steering: Steering | None = None) -> Turn:
        """The turn up to its request. Nothing is sent or stored."""
        return self._start_preview(question, host, steering).result()

    def preview_modes(self, question: str, host: NotebookHost | None, steering: Steering) -> dict[Mode, Turn]:
        pending = {mode: self._start_preview(question, host, replace(steering, mode=mode)) for mode in MODES}
        return {mode: turn.result() for mode, turn in pending.items()}

    def _start_preview(self, question: str, host: NotebookHost | None, steering: Steering | None) -> "Future[Turn]":
        with self.lock:
            self._catch_up()
            scratch = self.transcript.fork()
        close_open_calls(scratch, scratch.apply)
        scratch.apply(_started(question, steering))
        run = TurnRun(self.workspace, "", scratch, scratch.apply, host, send=False)

        def preview() -> Turn:
            scratch.apply(asyncio.run(run.run()))
            return scratch.turns[-1]

        return in_thread("preview", preview)

    @contextmanager
    def _claimed(self) -> Iterator[ExitStack]:
        """Holds the conversation's lock, with the transcript up to date. `pop_all` keeps it for longer."""
        self._catch_up()
        if self.conversation is None:
            self.start_new()
        with ExitStack() as claim:
            claim.callback(self._store.lock(self.conversation or "").release)
            self.refresh()
            yield claim

    def _begin(self, start: events.TurnStarted | events.TurnResumed, host: NotebookHost | None) -> "Future[Turn]":
        with self.lock, self._claimed() as claim:
            if isinstance(start, events.TurnResumed) and not any(t.can_retry for t in self.transcript.turns[-1:]):
                raise WesError("There is no unfinished turn to go on with.")
            close_open_calls(self.transcript, self._emit)
            self._emit(start)
            self.running, self._stop, held = True, Future(), claim.pop_all()
        return in_thread("turn", lambda: asyncio.run(self._run(host, held)))

    async def _run(self, host: NotebookHost | None, held: ExitStack) -> Turn:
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
                held.close()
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


def _started(question: str, steering: Steering | None) -> events.TurnStarted:
    if not question.strip():
        raise WesError("The question is empty.")
    return events.TurnStarted(clean_text(question), steering or Steering())
