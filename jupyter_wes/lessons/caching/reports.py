"""The tables of lesson 3."""

from importlib.metadata import version
from itertools import groupby

from jupyter_wes.lessons.caching.billing import VENDORS, bill, size_of, vendor_named
from jupyter_wes.lessons.caching.runs import Run
from jupyter_wes.lessons.caching.simulator import LOOK_BACK, Block, blocks_of
from jupyter_wes.lessons.kit.tables import Table
from jupyter_wes.lessons.window.arguments import within
from jupyter_wes.llm.usage import dollars

_MATCHING = {
    "at markers": f"Explicit: stores at markers, and looks {LOOK_BACK} blocks back from each",
    "every prefix": "Automatic: matches any prefix",
    "whole requests": "Automatic: matches a whole earlier request",
}
_KINDS = {"tools": "Tool definitions", "system": "System prompt", "tool_use": "A call", "tool_result": "Its result"}


def prices() -> Table:
    rows = []
    for vendor in VENDORS.values():
        plain, read, write, output = map(vendor.rate, ("input", "cache_read", "cache_write", "output"))
        written = _price(write) if vendor.rules.stores == "at markers" else None
        rows.append((vendor.card.name, _price(plain), written, _price(read), f"{read / plain:.0%}", _price(output)))
    return Table(
        ("Model", "Uncached input", "Cache write", "Cache read", "Read ÷ uncached", "Output"),
        rows,
        f"US dollars for a million tokens, as the package genai-prices {version('genai-prices')} lists them for "
        f"{VENDORS['deepseek'].priced_at:%Y-%m-%d, %H:00} UTC; they are as recent as that release. "
        "DeepSeek's depend on the hour.",
    )


def _price(rate: float) -> str:
    return f"${rate:.3f}".removesuffix("0")


def rules() -> Table:
    rows = []
    for vendor in VENDORS.values():
        cache = vendor.rules
        kept = f"{cache.seconds / 60:g} minutes" if cache.seconds else "not promised"
        rows.append((vendor.name, _MATCHING[cache.stores], cache.minimum or None, kept))
    return Table(
        ("Provider", "Caching", "Shortest prefix", "Kept after use"),
        rows,
        "The rules of the simulation, after the providers' guides of December 2026. It matches whole blocks only, and "
        "never drops an entry early, as a real cache may. OpenAI may keep one for longer. DeepSeek's never expire "
        "here, and the shorter prefixes that it also stores are left out.",
    )


def markers(run: Run, in_round: int = 3) -> Table:
    """The body that Wes would send to Anthropic."""
    prompt = run.rounds[within(in_round, 1, len(run.rounds), "in_round") - 1].prompt
    rows, total = [], 0
    for kind, alike in groupby(blocks_of(VENDORS["anthropic"].body(prompt)), _kind):
        blocks = list(alike)
        total += (size := sum(size_of(run.count, block) for block in blocks))
        rows.append((kind, len(blocks), size, total, "← cache_control" * blocks[-1].is_marked))
    return Table(
        ("Part", "Blocks", "Tokens", "Prefix so far", "Marker"), rows, f"Request {in_round}, in {run.counted}."
    )


def _kind(block: Block) -> str:
    return _KINDS.get(block.owner) or _KINDS.get(block.content["type"], "Code, notes and the question")


def bills(run: Run) -> Table:
    rows = []
    for provider in VENDORS:
        billed = bill(run, provider)
        usage, cost, plain = billed.usage, sum(billed.costs), sum(billed.costs_without_cache)
        figures = (usage.prompt, f"{usage.cache_hit_rate:.0%}", dollars(plain), dollars(cost), f"{cost / plain:.0%}")
        rows.append((billed.vendor.card.name, *figures))
    columns = ("Model", "All input", "Hit rate", "With no cache", "With the cache", "Share left to pay")
    return Table(columns, rows, _caption(run))


def why_it_missed(*runs: Run, provider: str = "anthropic") -> Table:
    name, rows = vendor_named(provider).name, []
    for run in runs:
        misses = bill(run, provider).misses()
        rows.append((run.name, len(misses), min(misses, default=None), next(iter(misses.values()), "")))
    caption = f"Wes's own diagnosis, given the usage from a simulation of {name}'s cache, and told of any edit."
    return Table(("Run", "Misses", "First in round", "The meter's reason"), rows, caption)


def uncached_against_cost(*runs: Run) -> Table:
    rows = []
    for provider in ("anthropic", "openai"):
        for billed in (bill(run, provider) for run in runs):
            usage = billed.usage
            tokens = (usage.input, usage.cache_write, usage.cache_read, f"{usage.cache_hit_rate:.0%}")
            rows.append((billed.vendor.name, billed.run.name, *tokens, dollars(sum(billed.costs))))
    columns = ("Provider", "Run", "Uncached input", "Cache writes", "Cache reads", "Hit rate", "Cost")
    return Table(columns, rows, _caption(runs[0]) if runs else "")


def _caption(run: Run) -> str:
    return f"Simulated caches, {run.counted}, listed prices. Input only, with each provider's JSON around the calls."
