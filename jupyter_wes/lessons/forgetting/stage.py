"""Plays the script through Wes's own prompt layout, compaction and settlement, on throwaway state."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from jupyter_wes.agent.briefing import brief
from jupyter_wes.agent.compaction import Compactor
from jupyter_wes.agent.host import Hands
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.settlement import settle
from jupyter_wes.base.threads import in_thread
from jupyter_wes.context.window import Prompt
from jupyter_wes.conversation import events
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.lessons.forgetting.script import Exchange
from jupyter_wes.llm.messages import ProviderError, Reply, Request, Text, ToolResult
from jupyter_wes.llm.prices import ModelCard
from jupyter_wes.llm.tokens import estimate_tokens
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings

count = estimate_tokens  # Even where a vocabulary is at hand, so that a whole class sees the same rules survive.

Ask = Callable[[str, Request], Awaitable[str]]  # A real model's reply to the request of the step so named.
_CARD = ModelCard("lesson", 200_000, False, None)
_T = TypeVar("_T")


def finished(work: Coroutine[Any, Any, _T]) -> _T:
    """On a thread, since a kernel's own has an event loop running."""
    return in_thread("lesson", lambda: asyncio.run(work)).result()


async def no_model(step: str, request: Request) -> str:
    raise ProviderError("No model is asked.")


@dataclass
class _Relay:
    """A provider that hands each request to `ask`."""

    ask: Ask
    step: str = ""
    missing_setup: str | None = None
    is_hosted: bool = False
    cache_seconds: float | None = None

    def warm_up(self) -> None:
        """It has no SDK."""

    def body(self, request: Request) -> dict[str, Any]:
        return {"step": self.step}

    async def stream(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        text = await self.ask(self.step, request)
        reply.blocks, reply.stop_reason = [Text(text)] if text else [], "end_turn"


class Stage:
    """One conversation. Its answers are the script's; only summaries and settlements go to `ask`."""

    def __init__(self, workspace: Workspace, ask: Ask, transcript: Transcript | None = None) -> None:
        self.workspace, self.transcript, self._relay = workspace, transcript or Transcript(), _Relay(ask)
        ledger, name, emit = Ledger(workspace), uuid.uuid4().hex, self.transcript.apply
        self._model = Model(Settings(), self._relay, _CARD, count, ledger, name, self.transcript, emit, str)
        self._composer = brief(workspace, self._model, None, Hands()).composer

    async def play(self, exchange: Exchange) -> Prompt:
        """Returns the turn's first request."""
        emit = self.transcript.apply
        emit(events.TurnStarted(exchange.user))
        prompt = await self._composer.next_prompt()
        self._note_request()
        for message in exchange.replies:
            if isinstance(result := message.blocks[0], ToolResult):
                emit(events.ToolAnswered(result))
                self._note_request()
            else:
                emit(events.MessageAdded(message))
        emit(events.TurnEnded("answered"))
        return prompt

    async def compact(self, budget: int, step: str = "") -> events.Compacted:
        self._relay.step = step
        compacted = await Compactor(self._model, self.transcript.prompt.preamble, budget).compact("you asked")
        self.transcript.apply(compacted)
        return compacted

    async def settle(self, step: str) -> events.Settled | None:
        self._relay.step = step
        return await settle(self.workspace, self._model, alone=True)

    @property
    def sent(self) -> list[int]:
        """Tokens of input by turn, with those of a summary or a settlement."""
        return [sum(request.window.used for request in turn.requests) for turn in self.transcript.turns]

    def _note_request(self) -> None:
        """The one that a real answer would have needed."""
        window = self._model.measure(self.transcript.prompt)
        request = events.RequestReported(self._model.name, Usage(), None, True, window, time.time())
        self.transcript.apply(events.RequestStarted(request))
