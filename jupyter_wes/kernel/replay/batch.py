"""A run of a whole notebook by nbconvert, papermill or nbclient. It has this kernel to itself, and nobody attends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.answers import TurnId
from jupyter_wes.conversation.events import ModelChosen
from jupyter_wes.conversation.projects import open_project
from jupyter_wes.kernel import places
from jupyter_wes.kernel.notebooks import last_command
from jupyter_wes.kernel.replay.saved import SavedNotebook, notebooks_being_run
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.values import ApprovalMode


class BatchSession(Session):
    """Its conversations are one-offs, so no run hears of another's data, waits for it, or changes a sidebar's chat."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.host = Host(last_command=last_command)
        self._is_pinned = True
        self._candidates: list[SavedNotebook] | None = None

    def start_new(self) -> None:
        choice = self.transcript.choice
        conversation = self._store.named(None)
        if choice != ModelChosen():
            self._store.append(conversation, choice)
        self.resume(conversation)

    def resume(self, conversation: str) -> None:
        with self.lock:
            self._log.follow(conversation)

    def go_on_after(self, turn: TurnId) -> None:
        """Where an earlier run ended with the answer that has just been shown again, a new question follows that."""
        with suppress(WesError):
            earlier = self._store.transcript(turn.conversation)
            is_alike = self.transcript.choice in (ModelChosen(), earlier.choice)
            if is_alike and len(earlier.turns) == turn.number and self._store.is_one_off(turn.conversation):
                self.resume(turn.conversation)

    def notebooks(self, ran: list[str]) -> list[SavedNotebook]:
        """Those that this may be a run of, as they were at its first question."""
        if self._candidates is None:
            self._candidates = notebooks_being_run(self.workspace, places.start.folder or Path(), ran)
        if len(self._candidates) > 1:
            self._candidates = [saved for saved in self._candidates if saved.begins_like(ran)]
        return self._candidates

    @contextmanager
    def read_only(self) -> Iterator[None]:
        mode = self.settings.mode
        self.choose(mode=ApprovalMode.READ_ONLY)
        try:
            yield
        finally:
            self.choose(mode=mode)


@cache
def batch_session() -> BatchSession:
    """A runner that was started from a notebook passes that notebook's name on, so only the folder is believed."""
    return BatchSession(open_project(places.start.folder or Path()))
