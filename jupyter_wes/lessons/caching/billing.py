"""What a run would cost: Wes's request bodies, through a simulated prompt cache, at listed prices.

The cache follows a provider's documented rules, and sees only request bodies and a clock.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import Enum, auto
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import Any

from jupyter_wes import Usage, WesError
from jupyter_wes.lessons.caching.runs import Run
from jupyter_wes.lessons.kit.counting import Count, Tariff, dollars
from jupyter_wes.lessons.kit.display import Remark
from jupyter_wes.lessons.kit.exercises import checked, expect, is_number, is_same
from jupyter_wes.lessons.kit.requests import cache_misses

LOOK_BACK = 20  # Blocks that Anthropic tries from each marker, the marked one included.
_SAMPLE = 1000  # Tokens that are priced to find a rate: too few for a long prompt's surcharge.

# For the exercises.
_SLOW_SECONDS = 6 * 60
_TOLERANCE = 0.05
# Each part alone, so that a hint can name it, and then together.
_USAGES = {
    "Uncached input": Usage(input=3_000),
    "A cache read": Usage(cache_read=58_000),
    "A cache write": Usage(cache_write=2_000),
    "The sum of the three": Usage(input=120, cache_read=58_000, cache_write=2_000),
}


class Stores(Enum):
    """Which prefixes of a request a cache keeps."""

    AT_MARKERS = auto()
    EVERY_PREFIX = auto()
    WHOLE_REQUESTS = auto()


@dataclass(frozen=True)
class Rules:
    """Prefixes of at least `minimum` tokens are stored, read in whole `unit`s, and kept `seconds` after their use."""

    stores: Stores
    minimum: int
    unit: int
    seconds: float | None


@dataclass(frozen=True)
class Block:
    """`content` is without its cache marker, which the model does not read."""

    owner: str
    content: dict[str, Any]
    is_marked: bool = False


def blocks_of(body: dict[str, Any]) -> list[Block]:
    """In the order in which the model reads them. A message of Chat Completions is one block."""
    groups = [("tools", body.get("tools", [])), ("system", body.get("system", []))]
    for message in body["messages"]:
        content = message["content"]
        groups.append((message["role"], content if isinstance(content, list) else [message]))
    return [
        Block(owner, {key: value for key, value in block.items() if key != "cache_control"}, "cache_control" in block)
        for owner, blocks in groups
        for block in blocks
    ]


class Cache:
    """Of one model. It matches whole blocks, so a real one may also reuse the start of a block that changed."""

    def __init__(self, rules: Rules, size_of: Callable[[Block], int]) -> None:
        self._rules = rules
        self._size_of = size_of
        self._last_used: dict[bytes, float] = {}

    def send(self, blocks: Sequence[Block], at: float = 0) -> Usage:
        """The input that would be billed at `at` seconds. Below, a prefix is named by its number of blocks."""
        rules = self._rules
        keys = list(_prefix_keys(blocks))
        sizes = [0, *accumulate(map(self._size_of, blocks))]
        if rules.seconds is not None:
            self._last_used = {key: used for key, used in self._last_used.items() if at - used <= rules.seconds}
        stored = [end for end in self._places_to_store(blocks) if sizes[end] >= rules.minimum]
        is_explicit = rules.stores == Stores.AT_MARKERS
        held = [end for end, key in enumerate(keys) if key in self._last_used]
        found = [end for end in held if not is_explicit or any(0 <= marker - end < LOOK_BACK for marker in stored)]
        hit = max(found, default=0)
        # Reading a prefix is taken to renew the shorter ones within it.
        self._last_used |= {keys[end]: at for end in (*stored, *(end for end in held if end <= hit))}
        read = sizes[hit] - sizes[hit] % rules.unit
        written = sizes[max(stored, default=0)] - read if is_explicit else 0
        return Usage(input=sizes[-1] - read - written, cache_read=read, cache_write=written)

    def _places_to_store(self, blocks: Sequence[Block]) -> Sequence[int]:
        if self._rules.stores == Stores.AT_MARKERS:
            return [end for end, block in enumerate(blocks, 1) if block.is_marked]
        return range(1, len(blocks) + 1) if self._rules.stores == Stores.EVERY_PREFIX else [len(blocks)]


def _prefix_keys(blocks: Sequence[Block]) -> Iterator[bytes]:
    """Each depends on all that comes before it, as the keys and values of a KV cache do."""
    digest = hashlib.sha256()
    yield digest.digest()
    for block in blocks:
        digest.update(json.dumps([block.owner, block.content]).encode())
        yield digest.digest()


@dataclass(frozen=True)
class Vendor:
    name: str
    model: str
    rules: Rules

    @cached_property
    def _quote(self) -> tuple[Tariff, datetime]:
        """Some prices change by the hour, and a notebook should keep to one set."""
        return Tariff.listed(self.model), datetime.now(UTC)

    @property
    def tariff(self) -> Tariff:
        return self._quote[0]

    @property
    def priced_at(self) -> datetime:
        return self._quote[1]

    def cost(self, usage: Usage) -> float:
        return self.tariff.cost([usage])

    def rate(self, kind: str) -> float:
        """US dollars for a million tokens of one field of `Usage`."""
        return self.cost(Usage(**{kind: _SAMPLE})) * 1_000_000 / _SAMPLE


# Models whose cache prices and rules are both published. DeepSeek promises no lifetime.
VENDORS = {
    "anthropic": Vendor("Anthropic", "anthropic:claude-sonnet-5-5", Rules(Stores.AT_MARKERS, 512, 1, 300)),
    "openai": Vendor("OpenAI", "openai:gpt-5.4", Rules(Stores.EVERY_PREFIX, 1024, 128, 300)),
    "deepseek": Vendor("DeepSeek", "deepseek:deepseek-flash", Rules(Stores.WHOLE_REQUESTS, 0, 1, None)),
}


def vendor_named(provider: str) -> Vendor:
    vendor = VENDORS.get(str(provider).strip().lower())
    if vendor is None:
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
        return cache_misses(self.run.rounds, self.usages, self.vendor.rules.seconds)


@lru_cache(maxsize=64)
def bill(run: Run, provider: str) -> Bill:
    vendor = vendor_named(provider)
    simulated = Cache(vendor.rules, partial(size_of, run.tokenizer.count))
    usages = tuple(simulated.send(blocks_of(each.request.body(vendor.model)), each.at) for each in run.rounds)
    return Bill(run, vendor, usages)


def size_of(count: Count, block: Block) -> int:
    """Text counts as it is, and the rest, such as a tool's definition or a call, as JSON."""
    text = block.content.get("text") or block.content.get("content")
    return _counted(count, text if isinstance(text, str) else json.dumps(block.content))


@lru_cache(maxsize=2048)
def _counted(count: Count, text: str) -> int:
    return count(text)


def check_slow_agent(answer: Any, run: Run) -> Remark:
    def test(ratio: Any) -> str:
        expect(is_number(ratio), "Give a number, such as 0.5 for half the cost.")
        slow = bill(run.changed("Slow", lambda number, each: replace(each, at=number * _SLOW_SECONDS)), "anthropic")
        cost = sum(slow.costs)
        plain = sum(slow.costs_without_cache)
        expect(ratio >= 1 - _TOLERANCE, "That needs some hits. How long does an unused entry last?")
        expect(
            abs(ratio - cost / plain) <= _TOLERANCE, "Nothing is read. But is it billed as uncached? See the prices."
        )
        return f"In the simulation it costs {dollars(cost)} against {dollars(plain)}: {cost / plain:.2f} times as much."

    return checked(answer, test)


def check_input_cost(answer: Any) -> Remark:
    def test(input_cost: Callable[..., Any]) -> str:
        for vendor in VENDORS.values():
            prices = {kind: vendor.rate(kind) for kind in ("input", "cache_read", "cache_write")}
            for part, usage in _USAGES.items():
                tokens = {kind: getattr(usage, kind) for kind in prices}
                given = input_cost(dict(tokens), dict(prices))
                right = vendor.cost(usage)
                expect(is_number(given), "Return a number of dollars.")
                expect(not is_same(given, right * 1e6), "The prices are for a million tokens.")
                said = f"For {tokens} on {vendor.tariff.name} you gave {given:g}."
                expect(is_same(given, right), f"{said} {part} is not priced rightly yet.")
        return f"It agrees with Wes's ledger on all {len(VENDORS)} models."

    return checked(answer, test)
