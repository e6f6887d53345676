"""The checks of lesson 3's exercises."""

import math
import random
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

from jupyter_wes.lessons.caching.billing import VENDORS, bill
from jupyter_wes.lessons.caching.runs import Run
from jupyter_wes.lessons.kit.exercises import checked, expect
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.llm.usage import Usage, dollars

_SLOW_SECONDS = 6 * 60
_TOLERANCE = 0.05
# Each part alone, so that a hint can name it, and then together.
_USAGES = {
    "Uncached input": Usage(input=3_000),
    "A cache read": Usage(cache_read=58_000),
    "A cache write": Usage(cache_write=2_000),
    "The sum of the three": Usage(input=120, cache_read=58_000, cache_write=2_000),
}
_TOOLS = ("Tool: edit", "Tool: graph", "Tool: read", "Tool: run", "Tool: search")
_INSTRUCTIONS = "You are a coding assistant."
_MESSAGES = ("Why does checkout fail?", "Call: read checkout", "Result: def checkout", "Call: run", "Result: passed")


def check_slow_agent(answer: Any, run: Run) -> Remark:
    def test(ratio: Any) -> str:
        expect(isinstance(ratio, Real), "Give a number, such as 0.5 for half the cost.")
        slow = bill(run.changed("Slow", lambda number, each: replace(each, at=number * _SLOW_SECONDS)), "anthropic")
        cost, plain = sum(slow.costs), sum(slow.costs_without_cache)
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
                given, right = input_cost(dict(tokens), dict(prices)), vendor.cost(usage)
                expect(isinstance(given, Real), "Return a number of dollars.")
                expect(not math.isclose(given, right * 1e6), "The prices are for a million tokens.")
                said = f"For {tokens} on {vendor.card.name} you gave {given:g}."
                expect(math.isclose(given, right, rel_tol=1e-6), f"{said} {part} is not priced rightly yet.")
        return f"It agrees with Wes's ledger on all {len(VENDORS)} models."

    return checked(answer, test)


def check_arrange(answer: Any) -> Remark:
    def test(arrange: Callable[..., Any]) -> str:
        last: list[str] = []
        for length in range(1, len(_MESSAGES) + 1, 2):
            tools, messages = random.Random(length).sample(_TOOLS, len(_TOOLS)), _MESSAGES[:length]
            now = f"The time is 09:0{length}."
            request = arrange(tools, _INSTRUCTIONS, list(messages), now)
            is_flat = isinstance(request, list | tuple) and all(isinstance(piece, str) for piece in request)
            expect(is_flat, "Return one flat list of strings.")
            is_whole = sorted(request) == sorted([*_TOOLS, _INSTRUCTIONS, *messages, now])
            expect(is_whole, "The model needs each tool, the instructions, each message and the time, once each.")
            expect(tuple(p for p in request if p in messages) == messages, "Keep the messages in their order.")
            shared = next((n for n, (old, new) in enumerate(zip(last, request, strict=False)) if old != new), len(last))
            if lost := [piece for piece in last[shared:] if piece in request]:
                expect(not lost, f"The next request starts to differ at {last[shared]!r}. {_advice(last[shared])}")
            last = list(request)
        return f"The last request reuses {shared} pieces: all of the one before it but the time."

    return checked(answer, test)


def _advice(piece: str) -> str:
    if piece in _TOOLS:
        return "The tools need a fixed order, ahead of anything that grows."
    return "All that comes after it is lost. What never changes goes first, and what always changes last."
