"""A live conversation, shared by whatever draws it. Each turn runs on a worker thread."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from jupyter_wes.agent import events
from jupyter_wes.agent.catalogue import Catalogue
from jupyter_wes.agent.conversations import Conversations
from jupyter_wes.agent.documents import Documents
from jupyter_wes.agent.edit_lock import remove_dead_drafts
from jupyter_wes.agent.hands import Hands
from jupyter_wes.agent.live_log import LiveLog
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.agent.turns import Turn
from jupyter_wes.agent.undoing import undo
from jupyter_wes.agent.work import Verdict, Work
from jupyter_wes.agent.worker import Worker
from jupyter_wes.briefing import conversation_model
from jupyter_wes.chores import Background, compact_now, memory_is_ready, settle_now
from jupyter_wes.context.items import MODES, Mode, Steering
from jupyter_wes.errors import WesError
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.turn import TurnRun, ending_of, open_turn, start_preview, started
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings, load_settings
from jupyter_wes.workspace.storage import NewerStateError

_T = TypeVar("_T")


class Chat:
    """Follows a notebook's current conversation, or with `conversation` stays on that one."""

    def __init__(self, workspace: Workspace, notebook: str = "", conversation: str | None = None) -> None:
        self.workspace = workspace
        self.notebook = notebook
        self.background: Background | None = None
        self.hands = Hands()  # A turn keeps those that it began with.
        self._is_pinned = conversation is not None
        self._store = Conversations(workspace)
        self._log = LiveLog(self._store, conversation)
        self._worker = Worker(self._log)
        self.listeners = self._log.listeners
        self.lock = self._log.lock  # Hold it to read the transcript.

    @classmethod
    def named(cls, workspace: Workspace, name: str | None) -> "Chat":
        """The conversation of that name, or a one-off."""
        if name is not None and not name.strip():
            raise WesError("The conversation's name is empty.")
        return cls(workspace, conversation=Conversations(workspace).named(name and clean_text(name)))

    @property
    def conversation(self) -> str | None:
        return self._log.conversation

    @property
    def transcript(self) -> Transcript:
        return self._log.transcript

    @property
    def activity(self) -> str:
        return self._worker.activity

    @property
    def running(self) -> bool:
        return bool(self.activity)

    @property
    def unsaved(self) -> str:
        """What to tell the user while the transcript holds more than the log."""
        return self._log.warning

    def refresh(self) -> None:
        """Catch up with what other processes have written."""
        try:
            self._catch_up()
        finally:
            self._log.tell(None)

    def _catch_up(self) -> None:
        with self.lock:
            if not self.running:
                remove_dead_drafts(self.workspace)
                self._log.follow(self.conversation if self._is_pinned else self._store.current(self.notebook))

    @property
    def is_busy_elsewhere(self) -> bool:
        is_open = not self.running and any(turn.end is None for turn in self.transcript.turns[-1:])
        return is_open and self._store.is_busy(self.conversation or "")

    def start_new(self) -> None:
        with self.lock:
            self._worker.require_idle()
            with suppress(NewerStateError):  # This is the way out of such a conversation.
                self.refresh()
            choice = self.transcript.choice
            conversation = self._store.start(self.notebook)
            if choice != events.ModelChosen():
                self._store.append(conversation, choice)
            self._left_a_conversation()

    def resume(self, conversation: str) -> None:
        with self.lock:
            self._worker.require_idle()
            self._store.make_current(self.notebook, conversation)
            self._left_a_conversation()

    def _left_a_conversation(self) -> None:
        self.refresh()
        if self.background:
            self.background.look()

    @property
    def settings(self) -> Settings:
        """The user's, with this conversation's own model, effort and mode."""
        choice = self.transcript.choice
        return load_settings(self.workspace.home).resuming(choice.model, choice.effort, choice.mode)

    def choose(self, model: str | None = None, effort: str | None = None, mode: str | None = None) -> None:
        """Set the conversation's model, effort or mode. The model "default" is that of the settings."""
        with self._claimed():
            old, chosen = self.transcript.choice, self.settings.choosing(model, effort, mode)
            choice = events.ModelChosen(
                old.model if model is None else None if model == "default" else chosen.prefixed_model,
                old.effort if effort is None else chosen.effort or "default",
                old.mode if mode is None else chosen.mode,
            )
            if choice != old:
                self._log.emit(choice)

    def ask(
        self,
        question: str,
        host: NotebookHost | None = None,
        steering: Steering | None = None,
        *,
        replaces: int | None = None,
    ) -> "Future[Turn]":
        """Store the question and start its turn. Raises `WesError` at once if it cannot be taken."""
        return self._begin(replace(started(question, steering), replaces=replaces), host)

    def retry(self, host: NotebookHost | None = None) -> "Future[Turn]":
        """Take up the last turn again. That is also the user's yes to the limits that paused it."""
        return self._begin(events.TurnResumed(), host)

    def compact(self, host: NotebookHost | None = None) -> "Future[bool]":
        """False if there was too little to gain."""
        with self._claimed() as claim:
            return self._worker.start_chore("compaction", claim, lambda: compact_now(self.workspace, self._model, host))

    def settle(self) -> "Future[events.Settled | None]":
        """None if there was nothing new."""
        with self._claimed() as claim:
            return self._worker.start_chore("settlement", claim, lambda: settle_now(self.workspace, self._model))

    def undo(self, turn: int | None = None) -> "Future[events.Undone]":
        """It cannot be stopped half-way."""
        documents = Documents(self.workspace, self.hands.desk)

        async def take_back() -> events.Undone:
            self._log.emit(undone := undo(self.transcript, documents, turn))
            return undone

        with self._claimed() as claim:
            return self._worker.start("undo", claim, take_back)

    @property
    def awaited(self) -> Work | None:
        """The proposal that this process's turn waits for an answer to, once its diff has been shown."""
        with self.lock:
            waiting = None if self._log.is_showing_proposal else self._awaited_call()
        return waiting[1] if waiting else None

    def decide(self, ticket: str, verdict: Verdict, comment: str = "") -> None:
        with self.lock:
            if (waiting := self._awaited_call()) is None or waiting[1].ticket != ticket:
                raise WesError("That proposal no longer waits for an answer here.")
            self._log.emit(events.Decided(waiting[0], verdict, clean_text(comment).strip()))

    def _awaited_call(self) -> tuple[str, Work] | None:
        with self.lock:
            return self.transcript.turns[-1].awaited if self.activity == "turn" else None

    def stop(self) -> None:
        self._worker.stop()

    def finish(self, work: "Future[_T]", tick: Callable[[], None] = lambda: None) -> _T:
        """Wait for a turn or a chore on the calling thread, where an interrupt stops it."""
        return self._worker.finish(work, tick)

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
        return start_preview(self.workspace, scratch, started(question, steering), host, self.hands)

    @contextmanager
    def _claimed(self) -> Iterator[ExitStack]:
        """Holds the conversation's lock, with the transcript up to date. `pop_all` keeps it for longer."""
        with self.lock, ExitStack() as claim:
            self._catch_up()
            if self.conversation is None:
                self.start_new()
            self._worker.require_idle()
            if self.background:
                self.background.make_way(self.conversation or "")
            # Only a chat that is looked after tries again to save.
            claim.enter_context(self._log.claimed(until_saved=self.background is not None))
            self._log.follow(self.conversation)
            self._log.tell(None)
            yield claim

    def _begin(self, start: events.TurnStarted | events.TurnResumed, host: NotebookHost | None) -> "Future[Turn]":
        with self._claimed() as claim:
            open_turn(self.transcript, start, self._log.emit)
            return self._worker.start("turn", claim, partial(self._turn, host, self.hands))

    async def _turn(self, host: NotebookHost | None, hands: Hands) -> Turn:
        run = TurnRun(self.workspace, self.conversation or "", self.transcript, self._log.emit, host, hands)

        async def carry() -> events.TurnEnded:
            if not self.transcript.history:
                await self._worker.until_stopped(memory_is_ready(self.background))
            return await self._worker.until_stopped(run.run())

        self._log.emit(await ending_of(carry()))
        with suppress(WesError):  # The turn has told of a faulty setting or disk.
            if not self.settings.settle:  # Or turning it on would settle, and bill, all that was said meanwhile.
                Catalogue(self.workspace).exempt(self.conversation or "")
        return self.transcript.turns[-1]

    def _model(self) -> Model:
        return conversation_model(self.workspace, self.conversation or "", self.transcript, self._log.emit)
