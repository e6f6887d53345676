"""Settles the conversations that have ended: left for another, idle, or found after a restart."""

import threading
from concurrent.futures import Future, wait
from contextlib import suppress

from jupyter_wes.agent.destination import settling_client
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import BusyError, ElsewhereError, LimitError, NoModelError, StoppedError, WesError
from jupyter_wes.base.threads import fair_share, in_thread
from jupyter_wes.conversation import unseen
from jupyter_wes.conversation.events import Noticed, Settled
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings
from jupyter_wes.workspace.storage import NewerStateError, StorageError

LOOK_SECONDS = 60.0
_AT_A_TIME = 3  # So that a backlog is not billed all at once.


class BackgroundSettler:
    """One for each workspace in a process. Other processes' settlers meet it at the conversation's lock."""

    def __init__(self, workspace: Workspace, restarted: str = "") -> None:
        """`restarted` is when the Jupyter server started."""
        self._workspace = workspace
        self._restarted = restarted
        self._sessions: list[Session] = []
        self._too_new: set[str] = set()  # Left to the version that wrote them.
        self._wake = threading.Event()
        self._sweeping = threading.Lock()
        self._guard = threading.Lock()
        self._current: tuple[Session, Future[Settled | None]] | None = None

    def watch(self, session: Session) -> None:
        """Also again, when its project has moved."""
        self._workspace = session.workspace
        session.background = self
        if session in self._sessions:
            return
        self._sessions.append(session)
        if len(self._sessions) == 1:
            self._wake.set()
            in_thread("settler", self._keep, is_lasting=True)

    def look(self) -> None:
        self._wake.set()

    def is_settling(self) -> bool:
        return self._wake.is_set() or self._sweeping.locked()

    def make_way(self, conversation: str) -> None:
        with self._guard:
            current = self._current
        if current and current[0].conversation == conversation:
            current[0].stop()
            wait([current[1]], 5)

    def settle_due(self, but: str | None = None) -> list[Settled]:
        """Blocks."""
        Ledger(self._workspace).catch_up()  # A disk that was full may have room by now.
        if any(session.unsaved for session in self._sessions):
            self._refresh_sessions()
        settings = load_settings(self._workspace.home)
        store = ConversationStore(self._workspace)
        due = store.due(settings.settle_after * 60, self._restarted) if settings.settle else []
        done = []
        tries = 0
        for conversation in [each for each in due if each != but and each not in self._too_new]:
            if tries == _AT_A_TIME:
                break
            tries += 1
            try:
                done.append(self._settle(conversation, store))
            except (ElsewhereError, NoModelError, LimitError) as error:  # No fault of the settlement's; it stays due.
                if isinstance(error, ElsewhereError):  # It may wait for good, and must not hold up the others.
                    tries -= 1
                if not _note_failure(store, conversation, f"Nothing was remembered yet. {error}"):
                    continue
            except (BusyError, StoppedError):
                continue
            except NewerStateError:
                self._too_new.add(conversation)
            except WesError as error:
                with suppress(StorageError):
                    store.note_attempt(conversation, failed=True)
                _note_failure(
                    store, conversation, f"Nothing was remembered yet. {error} /settle in that chat tries again."
                )
            self._refresh_sessions()
        return [settled for settled in done if settled]

    def _refresh_sessions(self) -> None:
        for session in self._sessions:
            with suppress(WesError):  # It says so itself when it is used.
                session.refresh()

    def _settle(self, conversation: str, store: ConversationStore) -> Settled | None:
        session = Session(self._workspace, conversation=conversation)
        session.refresh()
        settling_client(self._workspace, session.transcript, asked=False)  # It may refuse, which needs no lock.
        with self._guard:
            pending = session.settle(asked=False)
            self._current = (session, pending)
        try:
            settled = session.finish(pending)
        finally:
            self._current = None
        store.note_attempt(conversation, failed=False)
        if settled:
            unseen.hold(store, conversation, settled)
        return settled

    def _keep(self) -> None:
        while True:
            self._wake.wait(LOOK_SECONDS)
            with self._sweeping, fair_share(), suppress(WesError):  # The next turn reports a faulty setting or file.
                self._wake.clear()
                self.settle_due()


def _note_failure(store: ConversationStore, conversation: str, text: str) -> bool:
    """In that conversation, and wherever the user asks next. False if it has been said already."""
    notice = Noticed(text)
    if notice in store.transcript(conversation).turns[-1].steps:
        return False
    with suppress(StorageError):
        store.append(conversation, notice)
        unseen.hold(store, conversation, notice)
    return True
