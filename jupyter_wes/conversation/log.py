"""One conversation's transcript, kept in step with its log, also while the log cannot be written."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from filelock import BaseFileLock

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation import events
from jupyter_wes.conversation.redacting import redacted
from jupyter_wes.conversation.store import ConversationStore, replay
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.root import wes_home
from jupyter_wes.workspace.storage import NewerStateError, using_spare_room

Listener = Callable[[events.Event | None], None]  # None: the transcript was read again from the log.
_ANNOUNCING = (
    events.ModelChosen,
    events.TurnStarted,
    events.TurnResumed,
    events.EpochStarted,
    events.StepStarted,
    events.RequestStarted,
    events.Proposed,
)


class EventLog:
    """What is about to be done must be stored first.

    What has been paid for or done gets the spare room, and if even that fails it waits here.
    """

    def __init__(self, store: ConversationStore, conversation: str | None) -> None:
        self.lock = threading.RLock()
        self.listeners: list[Listener] = []
        self.is_showing_proposal = False  # One is in the transcript, and not all listeners have heard yet.
        self._store = store
        self._is_claimed = False
        self._held: BaseFileLock | None = None
        self._start(conversation)

    def _start(self, conversation: str | None) -> None:
        self.conversation = conversation
        self.transcript = Transcript()
        self.warning = ""  # What to tell the user while events wait.
        self._last_event = 0
        self._unsaved: list[events.Event] = []
        self._notices: list[events.Noticed] = []

    def follow(self, conversation: str | None) -> None:
        """Catch up with that conversation. Hold `lock`."""
        if self._unsaved:
            with suppress(WesError), nullcontext() if self._is_claimed else self.claimed(until_saved=bool(self._held)):
                self._read()
                self._save()
        if conversation != self.conversation:
            self._let_go()
            self._start(conversation)
        self._read()

    @contextmanager
    def claimed(self, *, until_saved: bool) -> Iterator[None]:
        """Holds the conversation's lock, which `emit` needs.

        `until_saved` keeps it while events wait, or another kernel's settlement would take their place in the log.
        """
        self._held = self._held or self._store.lock(self.conversation or "")
        self._is_claimed = True
        try:
            yield
        finally:
            self._is_claimed = False
            if not (self._unsaved and until_saved):
                self._let_go()

    def _let_go(self) -> None:
        if self._held:
            self._held.release()
        self._held = None

    def emit(self, event: events.Event) -> None:
        event = redacted(event, Redactor(wes_home()))
        is_proposal = isinstance(event, events.Proposed)
        with self.lock:
            if not isinstance(event, events.NOT_STORED):
                self._add(event)
            self.transcript.apply(event)
            if is_proposal:
                self.is_showing_proposal = True
        self.tell(event)
        if is_proposal:
            self.is_showing_proposal = False

    def tell(self, event: events.Event | None) -> None:
        for listener in list(self.listeners):
            with suppress(Exception):  # A broken view must not end a turn that is being paid for.
                listener(event)

    def show_warning(self) -> events.Noticed | None:
        """Put `warning` into the transcript, for as long as it holds."""
        if not self.warning:
            return None
        self._notices.append(notice := events.Noticed(self.warning))
        self.transcript.apply(notice)
        return notice

    def _add(self, event: events.Event) -> None:
        if self._announces(event):
            self._save()
            self._last_event = self._store.append(self.conversation or "", event)
            return
        self._unsaved.append(event)
        try:
            using_spare_room(self._store.workspace.home, self._save)
        except WesError as error:
            self.warning = f"The end of this conversation is not saved. {error}"

    def _announces(self, event: events.Event) -> bool:
        match event:
            case events.MessageAdded(message):
                return message.role == "user"
            case events.Changing(call_id, changes):  # A later one says what came of the first.
                return bool(changes) and not self.transcript.turns[-1].work[call_id].changes
        return isinstance(event, _ANNOUNCING)

    def _save(self) -> None:
        while self._unsaved:
            self._last_event = self._store.append(self.conversation or "", self._unsaved[0])
            del self._unsaved[0]
        if self._notices and self.transcript.turns:
            turn = self.transcript.turns[-1]
            turn.steps = [step for step in turn.steps if step not in self._notices]
        self.warning = ""
        self._notices = []

    def _read(self) -> None:
        found = self._store.events(self.conversation, self._last_event) if self.conversation else []
        if found and self._unsaved:  # Another process has gone on from what is stored, so that is what holds.
            self._start(self.conversation)
            self._read()
            return
        try:
            replay((event for _, event in found), self.transcript)
        except NewerStateError:
            self._start(self.conversation)
            raise
        if found:
            self._last_event = found[-1][0]
