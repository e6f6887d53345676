"""Sends one request to a model: within the limits, on the ledger, and again if it fails in passing."""

import asyncio
import math
import time
from collections.abc import Container
from dataclasses import dataclass, replace

from jupyter_wes.agent.budget import TokenBudget, expected_cached, why_missed
from jupyter_wes.agent.limits import assumed_price, check_limits
from jupyter_wes.base.errors import NoModelError, WesError
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.window import Prompt
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Purpose
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.redacting import redacted
from jupyter_wes.conversation.transcript import Conversation, Transcript, Turn
from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.llm.images import without_base64
from jupyter_wes.llm.messages import (
    Block,
    Message,
    Provider,
    ProviderError,
    Reply,
    Request,
    SilentEndpointError,
    StopReason,
    Text,
    Thinking,
    ThinkingRefusedError,
    ToolCall,
    new_call_id,
)
from jupyter_wes.llm.prices import ModelCard, is_billed, model_card
from jupyter_wes.llm.providers import choose_provider
from jupyter_wes.llm.refusals import duration
from jupyter_wes.llm.sdk_provider import SIGNED_THINKING
from jupyter_wes.llm.served import knowing, served_model
from jupyter_wes.llm.tokens import Count, token_counter
from jupyter_wes.llm.usage import Usage
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.root import Workspace, wes_home
from jupyter_wes.workspace.settings import Settings

RETRY_WAITS = (0.5, 2.0)
_LONGEST_WAIT = 30  # Seconds. If the provider asks for more, the user decides.
CUT_SHORT: dict[str, str] = {
    StopReason.MAX_TOKENS: "The answer reached the output limit and was cut off.",
    StopReason.WINDOW_EXCEEDED: "The answer filled the model's window and was cut off.",
}
_ONLY_THOUGHT = (
    "The model reached the output limit while it was still thinking. "
    "Choose a lower effort, or raise max_output or the window if you have set them."
)
_DISCARDED: dict[str, str] = {
    StopReason.REFUSAL: "The model declined to answer.",
    StopReason.MALFORMED: "The model's reply was malformed.",
}


@dataclass(frozen=True)
class ModelClient:
    settings: Settings
    provider: Provider
    card: ModelCard
    count: Count
    ledger: Ledger
    endpoint: Endpoint | None = None  # None for a model that is no server.

    @classmethod
    def of(cls, workspace: Workspace, settings: Settings, *, may_ask: bool = False) -> "ModelClient":
        """With `may_ask` it may block, to ask the server about the model. Otherwise the last answer holds."""
        provider = choose_provider(settings, workspace.home)
        may_ask = may_ask and not provider.missing_setup
        served = served_model(workspace.home, provider.endpoint, settings.model_name, may_ask=may_ask)
        settings = knowing(settings, served)
        count = token_counter(workspace.home).count
        return cls(settings, provider, model_card(settings), count, Ledger(workspace), provider.endpoint)

    @property
    def name(self) -> str:
        return self.settings.prefixed_model

    @property
    def budget(self) -> TokenBudget:
        return TokenBudget(self.settings, self.card, self.count)

    async def connect(self) -> None:
        """Get ready to send, or say what the user must set up first."""
        if self.provider.missing_setup:
            raise NoModelError(self.provider.missing_setup)
        await off_loop("import", self.provider.warm_up)

    async def reply_to(
        self, prompt: Prompt, purpose: Purpose = Purpose.ANSWER, conversation: Conversation | None = None
    ) -> Reply:
        """Within a `conversation`, the request counts against its open turn, and an answer is streamed to it."""
        conversation = conversation or Conversation("", Transcript(), lambda event: None)
        transcript = conversation.transcript
        window = self.budget.measure(prompt, transcript)
        if not window.free and not window.window_is_assumed:
            raise WesError(
                f"The request needs about {window.used:,} tokens, and {window.reserved:,} more for the answer, but "
                f"the model's window holds {window.window:,}. Ask a shorter question, or use a larger window."
            )
        waits = iter(RETRY_WAITS)
        while True:
            unsent = self._unsent(prompt, purpose, transcript)
            estimate = self._estimate(prompt, unsent, transcript)
            is_open = transcript.turns and not transcript.turns[-1].end
            turn = transcript.turns[-1] if is_open else Turn("")  # Outside a turn, only the day's limit holds.
            check_limits(
                self.settings, self.ledger, turn, window.used, self.card.cost(estimate), self._day_cost(estimate)
            )
            if is_open and self._is_price_newly_assumed(transcript):
                conversation.emit(events.Noticed(assumed_price(self.settings)))
            try:
                return await self._send(prompt, unsent, conversation)
            except ThinkingRefusedError:
                prompt = prompt.without_thinking()  # So this cannot happen twice.
                if purpose == Purpose.ANSWER and transcript.history:
                    conversation.emit(events.EpochStarted(prompt.preamble))
                    conversation.emit(events.Noticed("The provider refused the earlier thinking, so that is left out."))
            except ProviderError as error:
                wait = next(waits, None)
                cause = str(error).removesuffix(".")
                if error.retry_after and error.retry_after > _LONGEST_WAIT:
                    message = f"{cause}. It asks you to wait {duration(error.retry_after)}."
                    raise ProviderError(message, transient=True) from None
                if wait is None or not error.transient or isinstance(error, SilentEndpointError):
                    raise
                if error.retry_after is not None:
                    wait = error.retry_after
                conversation.emit(events.Noticed(f"{cause}. Trying again in {wait:g} s."))
                await asyncio.sleep(wait)

    def preview(self, prompt: Prompt, transcript: Transcript) -> events.Previewed:
        unsent = self._unsent(prompt, Purpose.ANSWER, transcript)
        estimate = self._estimate(prompt, unsent, transcript)
        body = without_base64(self.provider.body(self._request(prompt)))
        return events.Previewed(self.card.name, body, unsent.window, self.card.cost(estimate), estimate.cache_read)

    def cached_tokens(self, prompt: Prompt, transcript: Transcript) -> int:
        return self._estimate(prompt, self._unsent(prompt, Purpose.ANSWER, transcript), transcript).cache_read

    async def _send(self, prompt: Prompt, unsent: events.RequestReported, conversation: Conversation) -> Reply:
        transcript = conversation.transcript
        is_answer = unsent.purpose == Purpose.ANSWER
        last = transcript.last_billed if is_answer else None
        replaced_by = transcript.history_replaced_by
        row = self.ledger.begin(conversation.id, len(transcript.turns), self.card.name, unsent.purpose, unsent.cost)
        try:
            conversation.emit(events.RequestStarted(unsent))
        except WesError:
            self.ledger.finish(row, Usage(), 0.0, complete=True)  # It is never sent.
            raise
        reply = Reply()
        reported = Usage()
        streamed: list[str] = []

        def report(is_final: bool) -> None:
            nonlocal reported
            reported = reply.usage
            has_usage = reported != Usage()
            complete = reply.was_refused or (is_final and reply.stop_reason is not None and has_usage)
            # An answer that came without any usage was not free: its cost is unknown.
            is_unpriced = self.card.price is None and bool(streamed)
            cost = None if is_unpriced or (reply.stop_reason and not has_usage) else self.card.cost(reported)
            guess = self._day_cost(reported) if cost is None else 0.0
            if not has_usage and (streamed or reply.stop_reason):
                guess = self._guessed_cost(self._estimate(prompt, unsent, transcript), reply, streamed)
            self.ledger.finish(row, reported, cost, complete, guess)
            window = self.budget.as_billed(prompt, unsent.window, reported.prompt)
            sent = replace(unsent, usage=reported, cost=cost, complete=complete, window=window)
            cache_miss = why_missed(last, prompt, sent, self.provider.cache_seconds, replaced_by)
            conversation.emit(replace(sent, cache_miss=cache_miss))

        def on_text(text: str) -> None:
            streamed.append(text)
            if reply.usage != reported:  # The prompt is billed from here on, even if the process dies.
                report(is_final=False)
            if is_answer:
                conversation.emit(events.TextStreamed(text))

        try:
            await self.provider.stream(self._request(prompt), reply, on_text)
        finally:
            report(is_final=True)
        return reply

    def _request(self, prompt: Prompt) -> Request:
        preamble = prompt.preamble
        messages = tuple(entry.message for entry in prompt.entries)
        max_output = self.budget.max_output
        request = Request(self.card.name, preamble.system, preamble.tools, messages, max_output, self.settings.effort)
        return redacted(request, Redactor(wes_home()))

    def _unsent(self, prompt: Prompt, purpose: Purpose, transcript: Transcript) -> events.RequestReported:
        """What stays on record if the process dies."""
        return events.RequestReported(
            model=self.card.name,
            usage=Usage(),
            cost=None if self.card.price is None else 0.0,
            complete=False,
            window=self.budget.measure(prompt, transcript),
            at=time.time(),
            purpose=purpose,
            effort=self.settings.effort,
            provider=self.settings.provider,
            endpoint=self.endpoint.fingerprint if self.endpoint else "",
        )

    def _estimate(self, prompt: Prompt, unsent: events.RequestReported, transcript: Transcript) -> Usage:
        cached = expected_cached(transcript.last_billed, prompt, unsent, self.provider.cache_seconds)
        return Usage(cache_read=cached, cache_write=unsent.window.used - cached)

    def _guessed_cost(self, estimate: Usage, reply: Reply, streamed: list[str]) -> float:
        calls = (str(block.arguments) for block in reply.blocks if isinstance(block, ToolCall))
        output = self.count("".join([*streamed, *calls]))
        return self._day_cost(replace(estimate, output=output))

    def _day_cost(self, usage: Usage) -> float:
        """What counts against the daily limit."""
        return self.card.assumed_cost(usage) if self._is_price_assumed else self.card.cost(usage) or 0.0

    @property
    def _is_price_assumed(self) -> bool:
        return self.card.price is None and self.endpoint is not None and is_billed(self.settings, self.endpoint)

    def _is_price_newly_assumed(self, transcript: Transcript) -> bool:
        models = (request.model for turn in transcript.turns for request in turn.requests)
        return self._is_price_assumed and self.settings.day_limit < math.inf and self.card.name not in models


def kept_message(reply: Reply, taken_ids: Container[str] = ()) -> Message:
    """What of a reply may enter a history.

    Some servers repeat the ids of calls, and a turn keeps its edits by those even once they have left the request.
    """
    if reply.stop_reason in _DISCARDED:
        raise WesError(_DISCARDED[reply.stop_reason])
    # Under any other stop reason a call's arguments may be cut short.
    blocks = tuple(b for b in reply.blocks if reply.stop_reason == StopReason.TOOL_USE or not isinstance(b, ToolCall))
    if not any(isinstance(block, Text | ToolCall) for block in blocks):
        if reply.stop_reason == StopReason.MAX_TOKENS and not any(isinstance(b, ToolCall) for b in reply.blocks):
            raise WesError(_ONLY_THOUGHT)
        raise WesError(CUT_SHORT.get(reply.stop_reason or "", "The model sent an empty answer."))
    own = (replace(b, id=new_call_id()) if isinstance(b, ToolCall) and b.id in taken_ids else b for b in blocks)
    return Message("assistant", _with_thinking_sized(tuple(own), reply.usage))


def _with_thinking_sized(blocks: tuple[Block, ...], usage: Usage) -> tuple[Block, ...]:
    """Signed thinking is billed again in each request, at a length that its text need not show."""
    signed = next((b for b in blocks if isinstance(b, Thinking) and b.block.get("type") in SIGNED_THINKING), None)
    if signed is None:
        return blocks
    said = [block.text for block in blocks if isinstance(block, Text)]
    said += [str(block.arguments) for block in blocks if isinstance(block, ToolCall)]
    tokens = usage.thinking or max(usage.output - estimate_tokens("".join(said)), 0)
    return tuple(replace(signed, tokens=tokens) if block is signed else block for block in blocks)


def text_of(message: Message) -> str:
    return "\n\n".join(block.text for block in message.blocks if isinstance(block, Text))
