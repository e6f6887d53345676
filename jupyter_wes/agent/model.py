"""The model as the loop sees it: requests that are counted, logged and retried."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from jupyter_wes.agent import events
from jupyter_wes.agent.ledger import Ledger
from jupyter_wes.context.accounting import WindowUse, count_categories
from jupyter_wes.context.packing import Count
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import Provider, ProviderError, Reply, Request
from jupyter_wes.tokens.prices import ModelCard
from jupyter_wes.tokens.usage import Usage

RETRY_WAITS = (0.5, 2.0)
_LONGEST_WAIT = 30  # Seconds. If the provider asks for more, the user decides.

Emit = Callable[[events.Event], None]


@dataclass(frozen=True)
class Model:
    provider: Provider
    card: ModelCard
    count: Count
    max_output: int
    ledger: Ledger

    def measure(self, request: Request) -> WindowUse:
        tokens = count_categories(request, self.count)
        return WindowUse(tokens, request.max_output, self.card.window, self.card.window_is_assumed)

    def preview(self, request: Request) -> events.Previewed:
        window = self.measure(request)
        cold_cache = Usage(cache_write=window.used)
        return events.Previewed(request.model, self.provider.body(request), window, self.card.cost(cold_cache))

    async def reply_to(self, request: Request, conversation: str, turn: int, emit: Emit) -> Reply:
        window = self.measure(request)
        if not window.free and not window.window_is_assumed:
            raise WesError(
                f"The request needs about {window.used:,} tokens, and {window.reserved:,} more for the answer, but "
                f"the model's window holds {window.window:,}. Ask a shorter question or start a new conversation."
            )
        waits = iter(RETRY_WAITS)
        while True:
            try:
                return await self._send(request, window, self.ledger.begin(conversation, turn, request.model), emit)
            except ProviderError as error:
                wait = next(waits, None)
                if (error.retry_after or 0) > _LONGEST_WAIT:
                    raise WesError(f"{error} It asks you to wait {error.retry_after:,.0f} s.") from None
                if wait is None or not error.transient:
                    raise
                wait = wait if error.retry_after is None else error.retry_after
                emit(events.Noticed(f"{error} Trying again in {wait:g} s."))
                await asyncio.sleep(wait)

    async def _send(self, request: Request, window: WindowUse, row: int, emit: Emit) -> Reply:
        reply, reported = Reply(), Usage()
        emit(events.RequestStarted(events.RequestReported(request.model, reported, 0.0, False, window)))

        def report(is_final: bool) -> None:
            nonlocal reported
            reported = reply.usage
            complete = reply.was_refused or (is_final and reply.stop_reason is not None and reported != Usage())
            # An answer that came without any usage was not free: its cost is unknown.
            cost = None if reply.stop_reason and reported == Usage() else self.card.cost(reported)
            self.ledger.finish(row, reported, cost, complete)
            emit(events.RequestReported(request.model, reported, cost, complete, window.scaled_to(reported.prompt)))

        def on_text(text: str) -> None:
            if reply.usage != reported:  # The prompt is billed from here on, even if the process dies.
                report(is_final=False)
            emit(events.TextStreamed(text))

        try:
            await self.provider.stream(request, reply, on_text)
        finally:
            report(is_final=True)
        return reply
