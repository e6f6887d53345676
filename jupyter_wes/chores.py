"""Compaction and settlement between turns. Their requests are counted with the last turn."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from jupyter_wes.agent import events
from jupyter_wes.agent.hands import Hands
from jupyter_wes.agent.loop import close_open_calls
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.settlement import recover, settle
from jupyter_wes.briefing import brief
from jupyter_wes.errors import NoModelError
from jupyter_wes.graph.freshness import refresh_briefly
from jupyter_wes.threads import off_loop
from jupyter_wes.workspace.root import Workspace

_SETTLEMENT_WAIT = 30  # Seconds.


class Background(Protocol):
    """Settles conversations unasked."""

    def make_way(self, conversation: str) -> None:
        """Stop settling this one, which the user wants now."""

    def is_settling(self) -> bool: ...

    def look(self) -> None:
        """A conversation may have ended."""


async def memory_is_ready(background: Background | None) -> None:
    """A conversation should start with what the last one taught."""
    deadline = time.monotonic() + _SETTLEMENT_WAIT
    while background and background.is_settling() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)


async def compact_now(workspace: Workspace, make_model: Callable[[], Model], host: NotebookHost | None) -> bool:
    model = await off_loop("model", make_model)
    if not model.transcript.history:
        return False
    await _connected(model)
    close_open_calls(model.transcript, model.emit)
    briefing = await off_loop("brief", lambda: brief(workspace, model, host, Hands()))
    return await briefing.composer.compact_on_request()


async def settle_now(workspace: Workspace, make_model: Callable[[], Model]) -> events.Settled | None:
    model = await off_loop("model", make_model)
    if recovered := recover(workspace, model):
        model.emit(recovered)
    if not any(turn.counts for turn in model.transcript.turns[model.transcript.settled :]):
        return recovered
    await _connected(model)
    await off_loop("index", lambda: refresh_briefly(workspace))
    if settled := await settle(workspace, model):
        model.emit(settled)
    return settled


async def _connected(model: Model) -> None:
    if model.provider.missing_setup:
        raise NoModelError(model.provider.missing_setup)
    await off_loop("import", model.provider.warm_up)
