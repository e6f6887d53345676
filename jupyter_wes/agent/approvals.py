"""The one gate that every edit, every run and every private file passes."""

import asyncio
import secrets
import time
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from posixpath import basename

from sqlite_utils import Database, Migrations

from jupyter_wes.agent.host import Host
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import YES, Proposal, ProposalKind, Verdict, Work
from jupyter_wes.conversation.transcript import Conversation
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.workspace.database import open_user_data
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings
from jupyter_wes.workspace.values import ApprovalMode

_WORDING = {
    ProposalKind.EDIT: "editing {}",
    ProposalKind.RUN: "running code in {}",
    ProposalKind.SHELL: "the command {}",
}
_migrations = Migrations("permissions")
PATIENCE_SECONDS = 60.0  # How long a page may be gone, as in a reload, before its silence is a no.
_LOOK_SECONDS = 0.05
_ROLL_CALL_SECONDS = 10
_UNASKED = {
    ApprovalMode.AUTO_EDIT: (ProposalKind.EDIT,),
    ApprovalMode.AUTO: (ProposalKind.EDIT, ProposalKind.RUN, ProposalKind.SHELL, ProposalKind.RESTART),
}
_IGNORE_FILES = (".gitignore", ".wes.toml")
_READ_ONLY = "Not done: the user has chosen read-only mode. Show the change or the command as a code block instead."
_UNANSWERED = (
    "Not done: it needs the user's approval, and nobody is there to give it. Do not try another way. "
    "Say what you would have done."
)


@_migrations(name="001_create")
def _create(db: Database) -> None:
    db.create_table("permissions", {"kind": str, "subject": str}, pk=("kind", "subject"))


class Permissions:
    """What the user has always allowed. It is kept outside the project, which must not grant itself any."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def has(self, kind: ProposalKind, subject: str) -> bool:
        with self._database() as db:
            query = "SELECT 1 FROM permissions WHERE kind = ? AND subject = ?"
            return db.execute(query, [kind, subject]).fetchone() is not None

    def add(self, kind: ProposalKind, subject: str) -> None:
        with self._database() as db:
            db.execute("INSERT OR IGNORE INTO permissions VALUES (?, ?)", [kind, subject])

    def clear(self) -> None:
        with self._database() as db:
            db.execute("DELETE FROM permissions")

    def described(self) -> list[str]:
        with self._database() as db:
            rows = db.execute("SELECT kind, subject FROM permissions ORDER BY 1, 2").fetchall()
        return [_WORDING[kind].format(subject) for kind, subject in rows]

    def _database(self) -> AbstractContextManager[Database]:
        return open_user_data(self._workspace.state / "permissions.db", _migrations)


@dataclass(frozen=True)
class Approvals:
    settings: Settings
    conversation: Conversation
    host: Host
    permissions: Permissions

    def require_writing(self) -> None:
        if self.settings.mode == ApprovalMode.READ_ONLY:
            raise WesError(_READ_ONLY)

    async def approve(
        self,
        call: ToolCall,
        proposal: Proposal,
        *,
        run_later: Collection[str] = (),
        others: Sequence[ToolCall] = (),
        is_further: bool = False,
    ) -> None:
        """Returns if it may be done, but for the parts that the user drops. Otherwise raises what the model is to hear.

        An edit to a file that may `run_later` is as good as a command, so no consent to edits in general covers it.
        `others` are the calls that share the proposal. One that `is_further` comes up within the call's first.
        """
        proposed = events.Proposed(call.id, proposal, others=tuple(other.id for other in others), is_further=is_further)
        emit = self.conversation.emit
        if proposal.kind != ProposalKind.PRIVATE or proposal.changes:
            self.require_writing()
        if self._is_allowed(proposal, run_later):
            emit(proposed)
            emit(events.Decided(call.id, Verdict.ALLOWED))
            return
        can_ask = await off_loop("roll-call", self.host.is_attended)
        emit(replace(proposed, ticket=secrets.token_hex(8) if can_ask else ""))
        work = self.conversation.transcript.turns[-1].work[call.id].latest
        if not (can_ask and await self._is_answered(work)):
            emit(events.Decided(call.id, Verdict.UNANSWERED))
        if work.verdict == Verdict.REJECTED:
            why = f"They said: {work.comment}" if work.comment else "Do not repeat it or get round it."
            raise WesError(f"The user rejected this ({proposal.title}), so it was not done. {why}")
        if work.verdict not in YES:
            raise WesError(f"{proposal.title}? {_UNANSWERED}" if is_further else _UNANSWERED)
        if work.verdict == Verdict.ALWAYS and proposal.kind == ProposalKind.EDIT:
            refused = {change.path for number in work.dropped for change in proposal.part(number)}
            for path in set(proposal.paths) - refused:
                self.permissions.add(ProposalKind.EDIT, path)
        elif work.verdict == Verdict.ALWAYS and proposal.kind in _WORDING:
            self.permissions.add(proposal.kind, proposal.subject)

    def _is_allowed(self, proposal: Proposal, run_later: Collection[str]) -> bool:
        """Only if each thing that it does would be allowed alone."""
        if proposal.kind in (ProposalKind.PRIVATE, ProposalKind.ACT):
            return False
        if proposal.kind != ProposalKind.EDIT and not self._allows(proposal.kind, proposal.subject):
            return False
        return all(self._allows(ProposalKind.EDIT, path, path in run_later) for path in proposal.paths)

    def _allows(self, kind: ProposalKind, subject: str, may_run_later: bool = False) -> bool:
        mode = self.settings.policy.capped(ApprovalMode.AUTO) if self.host.yes else self.settings.mode
        if kind == ProposalKind.EDIT and basename(subject).lower() in _IGNORE_FILES:
            return mode == ApprovalMode.AUTO  # They decide which files are private.
        if may_run_later:
            return mode == ApprovalMode.AUTO or self.permissions.has(kind, subject)
        earlier = self.conversation.transcript.turns[-1].work.values()
        return (
            kind in _UNASKED.get(mode, ())
            or any(work.verdict == Verdict.TURN and work.proposal.kind == kind for work in earlier)
            or self.permissions.has(kind, subject)
        )

    async def _is_answered(self, work: Work) -> bool:
        """The answer is an event, which whoever shows the question emits."""
        last_seen = last_call = time.monotonic()
        while work.verdict is None:
            await asyncio.sleep(_LOOK_SECONDS)
            if time.monotonic() - last_call > min(_ROLL_CALL_SECONDS, PATIENCE_SECONDS):
                is_there = await off_loop("roll-call", self.host.is_attended)
                last_call = time.monotonic()
                if is_there:
                    last_seen = last_call
                if last_call - last_seen > PATIENCE_SECONDS:
                    return False
        return True
