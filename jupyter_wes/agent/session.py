"""A live conversation, shared by whatever draws it. Each turn runs on a worker thread."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from jupyter_wes.agent.destination import settling_client
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.run_watcher import RunWatcher
from jupyter_wes.agent.settlement import settle_now, unsay
from jupyter_wes.agent.turn import TurnRun, TurnSetup, client_for, close_open_calls, open_turn, settings_for
from jupyter_wes.agent.undo import undo
from jupyter_wes.agent.worker import Activity, Worker
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text, plural
from jupyter_wes.base.threads import in_thread, off_loop
from jupyter_wes.context.items import MODES, Mode, Selection, Steering
from jupyter_wes.conversation import events, unseen
from jupyter_wes.conversation.events import Outcome, Verdict, Work
from jupyter_wes.conversation.log import EventLog
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.transcript import Conversation, Transcript, Turn
from jupyter_wes.editing.documents import Documents, remove_dead_drafts
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.masks import MASK, hidden, line_by_line
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.syntax.document import Part, read_document
from jupyter_wes.syntax.shown import shown_lines, shown_text
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings
from jupyter_wes.workspace.storage import NewerStateError

_T = TypeVar("_T")
_SETTLEMENT_WAIT = 30  # Seconds.
_logger = logging.getLogger("jupyter_wes")


class Background(Protocol):
    """Settles conversations unasked."""

    def make_way(self, conversation: str) -> None:
        """Stop settling this one, which the user wants now."""

    def is_settling(self) -> bool: ...

    def look(self) -> None:
        """A conversation may have ended."""


class Session:
    """Follows a notebook's current conversation, or with `conversation` stays on that one."""

    def __init__(self, workspace: Workspace, notebook: str = "", conversation: str | None = None) -> None:
        self.workspace = workspace
        self.notebook = notebook
        self.background: Background | None = None
        self.host = Host()  # A turn keeps the one that it began with.
        self._is_pinned = conversation is not None
        self._store = ConversationStore(workspace)
        self._log = EventLog(self._store, conversation)
        self._worker = Worker(self._log)
        self.listeners = self._log.listeners
        self.lock = self._log.lock  # Hold it to read the transcript.

    @classmethod
    def named(cls, workspace: Workspace, name: str | None) -> "Session":
        """The conversation of that name, or a one-off."""
        if name is not None and not name.strip():
            raise WesError("The conversation's name is empty.")
        return cls(workspace, conversation=ConversationStore(workspace).named(name and clean_text(name)))

    @property
    def conversation(self) -> str | None:
        return self._log.conversation

    @property
    def transcript(self) -> Transcript:
        return self._log.transcript

    @property
    def activity(self) -> Activity | None:
        return self._worker.activity

    @property
    def running(self) -> bool:
        return bool(self.activity)

    @property
    def unsaved(self) -> str:
        """What to tell the user while the transcript holds more than the log."""
        return self._log.warning

    def move_to(self, workspace: Workspace, notebook: str) -> None:
        """Its notebook or project has moved. Under a running turn, the log stays where it is."""
        with self.lock:
            if workspace.key != self.workspace.key:
                if self.running:
                    return
                self._log.follow(None)
            self.workspace = self._store.workspace = workspace
            self.notebook = notebook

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
                self._log.follow(self.conversation if self._is_pinned else self._notebooks_conversation())

    def _notebooks_conversation(self) -> str | None:
        """A notebook that was moved outside JupyterLab is still open under its old name, and keeps its chat there."""
        current = self._store.current(self.notebook)
        if current or not self.conversation or (self.workspace.root / self.notebook).exists():
            return current
        return self.conversation if self._store.is_current(self.conversation) else None

    @property
    def is_busy_elsewhere(self) -> bool:
        turns = self.transcript.turns
        is_open = bool(turns) and turns[-1].end is None
        return is_open and not self.running and self._store.is_busy(self.conversation or "")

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
        return settings_for(self.workspace, self.transcript)

    def choose(self, model: str | None = None, effort: str | None = None, mode: str | None = None) -> None:
        """Set the conversation's model, effort or mode. The model "default" is that of the settings."""
        with self._claimed():
            chosen = self.settings.choosing(model, effort, mode)
            choice = self.transcript.choice
            if model is not None:
                choice = replace(choice, model=None if model == "default" else chosen.prefixed_model)
            if effort is not None:
                choice = replace(choice, effort=chosen.effort or "default")
            if mode is not None:
                choice = replace(choice, mode=chosen.mode)
            if choice != self.transcript.choice:
                self._log.emit(choice)

    def ask(
        self,
        question: str,
        notebook: NotebookView | None = None,
        steering: Steering | None = None,
        *,
        replaces: int | None = None,
    ) -> "Future[Turn]":
        """Store the question and start its turn. Raises `WesError` at once if it cannot be taken."""
        return self._begin(replace(self._started(question, notebook, steering), replaces=replaces), notebook)

    def retry(self, notebook: NotebookView | None = None) -> "Future[Turn]":
        """Take up the last turn again. That is also the user's yes to the limits that paused it."""
        return self._begin(events.TurnResumed(), notebook)

    def compact(self, notebook: NotebookView | None = None) -> "Future[bool]":
        """False if there was too little to gain."""
        with self._claimed() as claim:
            return self._worker.start_chore(Activity.COMPACTION, claim, partial(self._compact, notebook))

    def settle(self, *, asked: bool = True) -> "Future[events.Settled | None]":
        """None if there was nothing new. `asked` is off where the user did not name this conversation."""
        with self._claimed() as claim:
            return self._worker.start_chore(Activity.SETTLEMENT, claim, partial(self._settle, asked))

    def undo(self, turn: int | None = None, *, rest: bool = False) -> "Future[events.Undone]":
        """It cannot be stopped half-way."""
        documents = Documents(self.workspace, self.host.editor)

        async def take_back() -> events.Undone:
            self._log.emit(undone := undo(self.transcript, documents, turn, rest=rest))
            return undone

        with self._claimed() as claim:
            return self._worker.start(Activity.UNDO, claim, take_back)

    @property
    def awaited(self) -> Work | None:
        """The proposal that this process's turn waits for an answer to, once its diff has been shown."""
        with self.lock:
            waiting = None if self._log.is_showing_proposal else self._awaited_call()
        return waiting[1] if waiting else None

    def decide(self, ticket: str, verdict: Verdict, comment: str = "", dropped: Collection[int] = ()) -> None:
        """`dropped` are the numbers of parts to leave out. To drop them all is to reject."""
        with self.lock:
            if (waiting := self._awaited_call()) is None or waiting[1].ticket != ticket:
                raise WesError("That proposal no longer waits for an answer here.")
            parts = set(waiting[1].proposal.part_numbers)
            if not parts.issuperset(dropped):
                raise WesError(f"The proposal's parts are 1 to {len(parts)}.")
            if parts == set(dropped):
                verdict = Verdict.REJECTED
            left_out = tuple(sorted(set(dropped))) if verdict in events.YES else ()
            self._log.emit(events.Decided(waiting[0], verdict, clean_text(comment).strip(), left_out))

    def _awaited_call(self) -> tuple[str, Work] | None:
        with self.lock:
            return self.transcript.turns[-1].awaited if self.activity == Activity.TURN else None

    def stop(self) -> None:
        self._worker.stop()

    def finish(self, work: "Future[_T]", tick: Callable[[], None] = lambda: None) -> _T:
        """Wait for a turn or a chore on the calling thread, where an interrupt stops it."""
        return self._worker.finish(work, tick)

    def preview(self, question: str, notebook: NotebookView | None = None, steering: Steering | None = None) -> Turn:
        """The turn up to its request. Nothing is sent or stored."""
        return self._start_preview(question, notebook, steering).result()

    def preview_modes(
        self, question: str, notebook: NotebookView | None, steering: Steering, replaces: int | None = None
    ) -> dict[Mode, Turn]:
        pending = {m: self._start_preview(question, notebook, replace(steering, mode=m), replaces) for m in MODES}
        return {mode: turn.result() for mode, turn in pending.items()}

    def _start_preview(
        self, question: str, notebook: NotebookView | None, steering: Steering | None, replaces: int | None = None
    ) -> "Future[Turn]":
        with self.lock:
            self._catch_up()
            scratch = self.transcript.fork()
        conversation = Conversation.unstored(scratch)
        open_turn(conversation, replace(self._started(question, notebook, steering), replaces=replaces))
        run = TurnRun(self.workspace, conversation, replace(self.host, notebook=notebook), send=False)

        def preview() -> Turn:
            scratch.apply(asyncio.run(run.run()))
            return scratch.turns[-1]

        return in_thread("preview", preview)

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
            # Only a session that is looked after tries again to save.
            claim.enter_context(self._log.claimed(until_saved=self.background is not None))
            self._log.follow(self.conversation)
            self._log.tell(None)
            yield claim

    def _begin(self, start: events.TurnStarted | events.TurnResumed, notebook: NotebookView | None) -> "Future[Turn]":
        with self._claimed() as claim:
            replaces = start.replaces if isinstance(start, events.TurnStarted) else None
            unsaid = unsay(self.workspace, self._current, replaces) if replaces else 0
            open_turn(self._current, start)
            if unsaid:
                self._log.emit(events.Noticed(f"{plural(unsaid, 'item')} left memory with the question you edited."))
            watcher = RunWatcher(self._log, self._store, self._worker)
            host = replace(self.host, notebook=notebook, watch_run=watcher.start)
            return self._worker.start(Activity.TURN, claim, partial(self._turn, host))

    async def _turn(self, host: Host) -> Turn:
        run = TurnRun(self.workspace, self._current, host)
        try:
            if not self.transcript.history:
                await self._worker.until_stopped(self._wait_for_settlement())
            self._show_earlier_settlements()
            end = await self._worker.until_stopped(run.run())
        except asyncio.CancelledError:
            end = events.TurnEnded(Outcome.STOPPED)
        except Exception as error:
            _logger.debug("A turn failed", exc_info=True)
            end = events.TurnEnded(Outcome.FAILED, f"Wes failed unexpectedly: {error!r}")
        self._log.emit(end)
        with suppress(WesError):  # The turn has told of a faulty setting or disk.
            if not self.settings.settle:  # Or turning it on would settle, and bill, all that was said meanwhile.
                self._store.exempt(self.conversation or "")
        return self.transcript.turns[-1]

    async def _wait_for_settlement(self) -> None:
        """A conversation should start with what the last one taught."""
        deadline = time.monotonic() + _SETTLEMENT_WAIT
        while self.background and self.background.is_settling() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    def _show_earlier_settlements(self) -> None:
        """A script has no listener, and leaves them for a person."""
        with suppress(WesError):  # The turn tells of a faulty disk.
            for number, event in unseen.waiting(self._store, self.conversation).items() if self.listeners else ():
                self._log.emit(event)
                unseen.mark_shown(self._store, number)

    async def _compact(self, notebook: NotebookView | None) -> bool:
        client = await off_loop("client", lambda: client_for(self.workspace, self.transcript))
        if not self.transcript.history:
            return False
        await client.connect()
        close_open_calls(self._current)
        setup = await off_loop("setup", lambda: TurnSetup.of(self.workspace, client, self._current, Host(notebook)))
        return await setup.prompts.compact_on_request()

    async def _settle(self, asked: bool) -> events.Settled | None:
        client = await off_loop("client", lambda: settling_client(self.workspace, self.transcript, asked=asked))
        return await settle_now(self.workspace, client, self._current) if client else None

    @property
    def _current(self) -> Conversation:
        return Conversation(self.conversation or "", self.transcript, self._log.emit)

    def _started(self, question: str, notebook: NotebookView | None, steering: Steering | None) -> events.TurnStarted:
        if not question.strip():
            raise WesError("The question is empty.")
        steering = steering or Steering()
        if steering.selection:
            steering = replace(steering, selection=_shown_selection(self.workspace, notebook, steering.selection))
        return events.TurnStarted(Redactor(self.workspace.home).source(clean_text(question)), steering)


def _shown_selection(workspace: Workspace, notebook: NotebookView | None, selection: Selection) -> Selection:
    """Without the secrets of the text around it, of which it may hold only a piece."""
    path = selection.path
    text = clean_text(selection.text)
    if not text.strip():
        return selection
    if may_hold_secrets(path):
        return replace(selection, text=MASK)
    part = None
    with suppress(WesError):
        document = notebook.document if notebook and notebook.path == path else read_document(workspace.locate(path))
        part = document.part(selection.cell)
    if part:
        text = _without_secrets_of(path, part, text, selection.start_line)
    return replace(selection, text=shown_text(path, Part(text, kind=part.kind if part else "code")))


def _without_secrets_of(path: str, part: Part, text: str, first_line: int) -> str:
    secrets = []
    offset = 0
    for shown, real in zip(shown_lines(path, part), part.lines, strict=True):
        secrets += [(offset + start, offset + end) for start, end in hidden(shown, real)] if shown != real else []
        offset += len(real) + 1
    at = part.text.find(text, sum(len(line) + 1 for line in part.lines[: max(first_line - 1, 0)]))
    if at >= 0:
        inside = [(max(start - at, 0), min(end - at, len(text))) for start, end in secrets]
        return line_by_line(text, [(start, end) for start, end in inside if start < end])
    for start, end in secrets:  # The editor has unsaved text.
        text = text.replace(part.text[start:end], MASK) if end - start > 3 else text
    return text
