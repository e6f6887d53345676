"""The model as a conversation sees it: requests that are counted, limited, logged and retried."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from jupyter_wes.agent import events
from jupyter_wes.agent.caching import expected_cached, why_missed
from jupyter_wes.agent.ledger import Ledger
from jupyter_wes.agent.limits import check_limits
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.agent.turns import Turn
from jupyter_wes.context.accounting import WindowUse, count_categories
from jupyter_wes.context.packing import Count
from jupyter_wes.context.window import Prompt
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import Provider, ProviderError, Reply, Request, SilentEndpointError, ToolCall
from jupyter_wes.providers.vision import without_base64
from jupyter_wes.providers.waits import duration
from jupyter_wes.tokens.prices import ModelCard
from jupyter_wes.tokens.usage import Usage
from jupyter_wes.workspace.settings import Settings

RETRY_WAITS = (0.5, 2.0)
_LONGEST_WAIT = 30  # Seconds. If the provider asks for more, the user decides.
_OWN_PROMPT_TOKENS = 2000
_CORRECTIONS = (0.8, 2.0)  # Beyond these, the report is more likely wrong than the estimate.

Emit = Callable[[events.Event], None]


@dataclass(frozen=True)
class Model:
    """`emit` stores an event and applies it to `transcript`."""

    settings: Settings
    provider: Provider
    card: ModelCard
    count: Count
    ledger: Ledger
    conversation: str
    transcript: Transcript
    emit: Emit
    without_keys: Callable[[str], str]

    @property
    def name(self) -> str:
        return self.settings.prefixed_model

    def share(self, tokens: int) -> int:
        """`tokens`, but in a small window no one part gets more than a quarter of what our own prompt leaves."""
        window = self.card.window
        return min(tokens, max((window - _OWN_PROMPT_TOKENS) // 4, window // 8, 1))

    @property
    def compact_at(self) -> int:
        usable = self.card.window - self.share(self.settings.max_output)
        limit = self.settings.compact_at
        return min(usable * 3 // 4, limit, self.transcript.ceilings.get(self.name, limit))

    def measure(self, prompt: Prompt) -> WindowUse:
        """An estimate, corrected by how this model's provider counted the last prompt."""
        card, last, reserved = self.card, self.transcript.last_billed, self.share(self.settings.max_output)
        tokens = count_categories(prompt, self.count)
        if last and last.prompt.preamble.model == self.name:
            ratio = last.request.usage.prompt / sum(count_categories(last.prompt, self.count).values())
            ratio = min(max(ratio, _CORRECTIONS[0]), _CORRECTIONS[1])
            tokens = {category: round(estimate * ratio) for category, estimate in tokens.items()}
        return WindowUse(tokens, reserved, card.window, card.window_is_assumed, compact_at=self.compact_at)

    def cached_tokens(self, prompt: Prompt) -> int:
        return self._estimate(prompt, self._unsent(prompt, "answer")).cache_read

    def preview(self, prompt: Prompt) -> events.Previewed:
        unsent = self._unsent(prompt, "answer")
        estimate = self._estimate(prompt, unsent)
        body = without_base64(self.provider.body(self._request(prompt)))
        return events.Previewed(self.card.name, body, unsent.window, self.card.cost(estimate), estimate.cache_read)

    async def reply_to(self, prompt: Prompt, purpose: events.Purpose = "answer") -> Reply:
        """Only an answer is streamed to the user."""
        window = self.measure(prompt)
        if not window.free and not window.window_is_assumed:
            raise WesError(
                f"The request needs about {window.used:,} tokens, and {window.reserved:,} more for the answer, but "
                f"the model's window holds {window.window:,}. Ask a shorter question, or use a larger window."
            )
        waits = iter(RETRY_WAITS)
        while True:
            unsent = self._unsent(prompt, purpose)
            cost = self.card.cost(self._estimate(prompt, unsent))
            turn = self.transcript.turns[-1]  # Once it has ended, only the day's limit holds.
            check_limits(self.settings, self.ledger, Turn("") if turn.end else turn, window.used, cost)
            try:
                return await self._send(prompt, unsent)
            except ProviderError as error:
                wait, cause = next(waits, None), str(error).removesuffix(".")
                if error.retry_after and error.retry_after > _LONGEST_WAIT:
                    message = f"{cause}. It asks you to wait {duration(error.retry_after)}."
                    raise ProviderError(message, transient=True) from None
                if wait is None or not error.transient or isinstance(error, SilentEndpointError):
                    raise
                wait = wait if error.retry_after is None else error.retry_after
                self.emit(events.Noticed(f"{cause}. Trying again in {wait:g} s."))
                await asyncio.sleep(wait)

    def _request(self, prompt: Prompt) -> Request:
        messages, preamble = tuple(entry.message for entry in prompt.entries), prompt.preamble
        max_output = self.share(self.settings.max_output)
        return Request(self.card.name, preamble.system, preamble.tools, messages, max_output, self.settings.effort)

    def _unsent(self, prompt: Prompt, purpose: events.Purpose) -> events.RequestReported:
        window, effort = self.measure(prompt), self.settings.effort
        cost = None if self.card.price is None else 0.0  # What stays on record if the process dies.
        return events.RequestReported(self.card.name, Usage(), cost, False, window, time.time(), purpose, effort)

    def _estimate(self, prompt: Prompt, unsent: events.RequestReported) -> Usage:
        cached = expected_cached(self.transcript.last_billed, prompt, unsent, self.provider.cache_seconds)
        return Usage(cache_read=cached, cache_write=unsent.window.used - cached)

    def _guessed_cost(self, prompt: Prompt, unsent: events.RequestReported, reply: Reply, streamed: list[str]) -> float:
        calls = (str(block.arguments) for block in reply.blocks if isinstance(block, ToolCall))
        output = self.count("".join([*streamed, *calls]))
        return self.card.cost(replace(self._estimate(prompt, unsent), output=output)) or 0

    async def _send(self, prompt: Prompt, unsent: events.RequestReported) -> Reply:
        reply, reported, is_answer = Reply(), Usage(), unsent.purpose == "answer"
        streamed: list[str] = []
        last, replaced_by = self.transcript.last_billed if is_answer else None, self.transcript.history_replaced_by
        row = self.ledger.begin(
            self.conversation, len(self.transcript.turns), self.card.name, unsent.purpose, unsent.cost
        )
        try:
            self.emit(events.RequestStarted(unsent))
        except WesError:
            self.ledger.finish(row, Usage(), 0.0, complete=True)  # It is never sent.
            raise

        def report(is_final: bool) -> None:
            nonlocal reported
            reported = reply.usage
            complete = reply.was_refused or (is_final and reply.stop_reason is not None and reported != Usage())
            # An answer that came without any usage was not free: its cost is unknown.
            is_unpriced = self.card.price is None and bool(streamed)
            cost = None if is_unpriced or (reply.stop_reason and reported == Usage()) else self.card.cost(reported)
            is_unreported = reported == Usage() and bool(streamed or reply.stop_reason)
            estimate = self._guessed_cost(prompt, unsent, reply, streamed) if is_unreported else 0
            self.ledger.finish(row, reported, cost, complete, estimate)
            window = unsent.window.scaled_to(reported.prompt)
            sent = replace(unsent, usage=reported, cost=cost, complete=complete, window=window)
            self.emit(
                replace(sent, cache_miss=why_missed(last, prompt, sent, self.provider.cache_seconds, replaced_by))
            )

        def on_text(text: str) -> None:
            streamed.append(text)
            if reply.usage != reported:  # The prompt is billed from here on, even if the process dies.
                report(is_final=False)
            if is_answer:
                self.emit(events.TextStreamed(text))

        try:
            await self.provider.stream(self._request(prompt), reply, on_text)
        finally:
            report(is_final=True)
        return reply
