"""What a run would cost: Wes's request bodies, through the simulated cache, at listed prices."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from typing import Any

from jupyter_wes.agent.caching import why_missed
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.accounting import WindowUse
from jupyter_wes.context.window import Prompt
from jupyter_wes.conversation.events import RequestReported
from jupyter_wes.conversation.transcript import Billed
from jupyter_wes.lessons.caching.runs import Run
from jupyter_wes.lessons.caching.simulator import Block, Cache, Rules, blocks_of
from jupyter_wes.lessons.window.rehearsal import keyless_provider
from jupyter_wes.llm.messages import Request
from jupyter_wes.llm.prices import ModelCard, model_card
from jupyter_wes.llm.tokens import Count
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.settings import Settings

_SAMPLE = 1000  # Tokens that are priced to find a rate: too few for a long prompt's surcharge.


@dataclass(frozen=True)
class Vendor:
    name: str
    settings: Settings
    rules: Rules

    @cached_property
    def _quote(self) -> tuple[ModelCard, datetime]:
        """Some prices change by the hour, and a notebook should keep to one set."""
        return model_card(self.settings), datetime.now(UTC)

    @property
    def card(self) -> ModelCard:
        return self._quote[0]

    @property
    def priced_at(self) -> datetime:
        return self._quote[1]

    def cost(self, usage: Usage) -> float:
        if (cost := self.card.cost(usage)) is None:
            raise WesError(f"The installed genai-prices has no price for {self.card.name}.")
        return cost

    def rate(self, kind: str) -> float:
        """US dollars for a million tokens of one field of `Usage`."""
        return self.cost(Usage(**{kind: _SAMPLE})) * 1_000_000 / _SAMPLE

    def body(self, prompt: Prompt) -> dict[str, Any]:
        messages, preamble = tuple(entry.message for entry in prompt.entries), prompt.preamble
        request = Request(self.card.name, preamble.system, preamble.tools, messages, self.settings.max_output)
        return keyless_provider(self.settings).body(request)


# Models whose cache prices and rules are both published. DeepSeek promises no lifetime.
VENDORS = {
    "anthropic": Vendor("Anthropic", Settings("anthropic:claude-sonnet-5-5"), Rules("at markers", 512, 1, 300)),
    "openai": Vendor("OpenAI", Settings("openai:gpt-5.4"), Rules("every prefix", 1024, 128, 300)),
    "deepseek": Vendor("DeepSeek", Settings("deepseek:deepseek-flash"), Rules("whole requests", 0, 1, None)),
}


def vendor_named(provider: str) -> Vendor:
    if (vendor := VENDORS.get(str(provider).strip().lower())) is None:
        raise WesError(f"The provider must be one of {', '.join(VENDORS)}, not {provider!r}.")
    return vendor


@dataclass(frozen=True)
class Bill:
    """Of input only. `usages` is by round."""

    run: Run
    vendor: Vendor
    usages: tuple[Usage, ...]

    @property
    def usage(self) -> Usage:
        return sum(self.usages, Usage())

    @cached_property
    def costs(self) -> list[float]:
        return list(map(self.vendor.cost, self.usages))

    @cached_property
    def costs_without_cache(self) -> list[float]:
        return [self.vendor.cost(Usage(input=usage.prompt)) for usage in self.usages]

    def misses(self) -> dict[int, str]:
        """What Wes's meter would say, by round."""
        found, last, card = {}, None, self.vendor.card
        for number, (each, usage) in enumerate(zip(self.run.rounds, self.usages, strict=True), 1):
            report = RequestReported(card.name, usage, None, True, WindowUse({}, 0, card.window), each.at)
            if why := why_missed(last, each.prompt, report, self.vendor.rules.seconds, each.rewrite):
                found[number] = why
            last = Billed(each.prompt, report)
        return found


@lru_cache(maxsize=64)
def bill(run: Run, provider: str) -> Bill:
    vendor = vendor_named(provider)
    simulated = Cache(vendor.rules, partial(size_of, run.count))
    return Bill(run, vendor, tuple(simulated.send(blocks_of(vendor.body(r.prompt)), r.at) for r in run.rounds))


def size_of(count: Count, block: Block) -> int:
    """Text counts as it is, and the rest, such as a tool's definition or a call, as JSON."""
    text = block.content.get("text") or block.content.get("content")
    return _counted(count, text if isinstance(text, str) else json.dumps(block.content))


@lru_cache(maxsize=2048)
def _counted(count: Count, text: str) -> int:
    return count(text)
