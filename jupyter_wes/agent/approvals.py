"""The one gate that every edit, every run and every private file passes."""

import asyncio
import secrets
import time
from posixpath import basename

from jupyter_wes.agent import events
from jupyter_wes.agent.hands import Hands
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.permissions import Permissions
from jupyter_wes.agent.work import YES, Kind, Proposal, Work
from jupyter_wes.errors import WesError
from jupyter_wes.threads import off_loop

PATIENCE_SECONDS = 60.0  # How long a page may be gone, as in a reload, before its silence is a no.
_LOOK_SECONDS, _ROLL_CALL_SECONDS = 0.05, 10
_UNASKED: dict[str, tuple[Kind, ...]] = {"auto-edit": ("edit",), "auto": ("edit", "run", "shell")}
_IGNORE_FILES = (".gitignore", ".wes.toml")
_READ_ONLY = "Not done: the user has chosen read-only mode. Show the change or the command as a code block instead."
_UNANSWERED = (
    "Not done: it needs the user's approval, and nobody is there to give it. Do not try another way. "
    "Say what you would have done."
)


class Gate:
    def __init__(self, model: Model, hands: Hands, permissions: Permissions) -> None:
        self._model = model
        self._hands = hands
        self._permissions = permissions

    @property
    def call_id(self) -> str:
        """Of the call that is being run."""
        return self._model.transcript.unanswered_calls[0].id

    def require_writing(self) -> None:
        if self._model.settings.mode == "read-only":
            raise WesError(_READ_ONLY)

    async def approve(self, proposal: Proposal, *, may_run_later: bool = False) -> None:
        """Returns if it may be done. Otherwise raises what the model is to hear.

        An edit that `may_run_later` is as good as a command, so no consent to edits in general covers it.
        """
        emit, call_id = self._model.emit, self.call_id
        if proposal.kind != "private" or proposal.changes:
            self.require_writing()
        if self._is_allowed(proposal, may_run_later):
            emit(events.Proposed(call_id, proposal))
            return emit(events.Decided(call_id, "allowed"))
        can_ask = await off_loop("roll-call", self._hands.is_attended)
        emit(events.Proposed(call_id, proposal, secrets.token_hex(8) if can_ask else ""))
        work = self._model.transcript.turns[-1].work[call_id]
        if not (can_ask and await self._is_answered(work)):
            emit(events.Decided(call_id, "unanswered"))
        if work.verdict == "rejected":
            why = f"They said: {work.comment}" if work.comment else "Do not repeat it or get round it."
            raise WesError(f"The user rejected this ({proposal.title}), so it was not done. {why}")
        if work.verdict not in YES:
            raise WesError(_UNANSWERED)
        if work.verdict == "always" and proposal.kind != "private":
            self._permissions.add(proposal.kind, proposal.subject)
        return None

    def _is_allowed(self, proposal: Proposal, may_run_later: bool) -> bool:
        if proposal.kind == "private":
            return False
        settings = self._model.settings
        mode = settings.policy.capped("auto") if self._hands.yes else settings.mode
        if proposal.kind == "edit" and basename(proposal.subject).lower() in _IGNORE_FILES:
            return mode == "auto"  # They decide which files are private.
        if may_run_later:
            return mode == "auto" or self._permissions.has(proposal.kind, proposal.subject)
        earlier = self._model.transcript.turns[-1].work.values()
        return (
            proposal.kind in _UNASKED.get(mode, ())
            or any(work.verdict == "turn" and work.proposal.kind == proposal.kind for work in earlier)
            or self._permissions.has(proposal.kind, proposal.subject)
        )

    async def _is_answered(self, work: Work) -> bool:
        """The answer is an event, which whoever shows the question emits."""
        last_seen = last_call = time.monotonic()
        while work.verdict is None:
            await asyncio.sleep(_LOOK_SECONDS)
            if time.monotonic() - last_call > min(_ROLL_CALL_SECONDS, PATIENCE_SECONDS):
                is_there, last_call = await off_loop("roll-call", self._hands.is_attended), time.monotonic()
                last_seen = last_call if is_there else last_seen
                if last_call - last_seen > PATIENCE_SECONDS:
                    return False
        return True
