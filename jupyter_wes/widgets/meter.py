"""The meter's figures: what turns have cost, and their prompt taken apart into what is fixed and what piles up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean

from jupyter_wes.context.accounting import CATEGORIES, THINKING, Piece, WindowUse, apportion, itemize
from jupyter_wes.context.window import Prompt
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.llm.usage import Spending, Usage

# Okabe and Ito's palette, which colour-blind readers can tell apart, on light and dark alike.
COLOURS = {
    "system": "#0072b2",
    "tools": "#56b4e9",
    "memory": "#cc79a7",
    "messages": "#009e73",
    "code": "#e69f00",
    "tool_results": "#d55e00",
    "other": "#b5ab2e",
}
_RESERVED = "#8a8a8a"
_FREE = "rgba(138, 138, 138, 0.2)"
_USUALLY_FIXED = ("system", "tools", "memory")
_DOMINANT_SHARE = 0.3
_DOMINANT_TOKENS = 1500
_STAYS = "It is sent again with each request, until /compact or a new chat."
_TIPS = {
    "memory": "Shorten or unpin it in the memory centre.",
    "system": "It is in every request: move what is rarely needed into a skill.",
    "code": f"Drop it in the preview, or name a smaller symbol. {_STAYS}",
    "tool_results": f"Name the symbol, or ask Wes to explore, which keeps only the conclusion. {_STAYS}",
    "messages": f"For long text, save a file and mention it with @. {_STAYS}",
    "other": f"A lower effort makes the model think less. {_STAYS}",
}


@dataclass(frozen=True)
class Segment:
    label: str
    tokens: int
    colour: str
    pieces: tuple[Piece, ...] = ()


@dataclass(frozen=True)
class Breakdown:
    """The pieces of `fixed` and `accumulating` add up to the window's total, the largest first."""

    window: WindowUse
    fixed: list[Segment]
    accumulating: list[Segment]
    tip: str

    @classmethod
    def of(cls, prompt: Prompt, window: WindowUse) -> "Breakdown":
        estimated = itemize(prompt, estimate_tokens)
        unseen = max(window.tokens.get("other", 0) - sum(p.tokens for p in estimated if p.category == "other"), 0)
        estimated = [replace(p, tokens=p.tokens + unseen) if p.label == THINKING else p for p in estimated]
        pieces = []
        for category in CATEGORIES:
            own = [piece for piece in estimated if piece.category == category]
            shares = apportion([piece.tokens for piece in own], window.tokens.get(category, 0))
            pieces += [replace(piece, tokens=tokens) for piece, tokens in zip(own, shares, strict=True)]
        pieces.sort(key=lambda piece: -piece.tokens)
        fixed = _segments(pieces, are_fixed=True)
        accumulating = _segments(pieces, are_fixed=False)
        return cls(window, fixed, accumulating, _tip(pieces[0], window.used))


@dataclass(frozen=True)
class Meter:
    """For several turns, the time to the first token is their mean and the breakdown is the latest."""

    spending: Spending
    breakdown: Breakdown | None
    first_token_seconds: float | None
    seconds: float
    turns: Sequence[Turn]

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "Meter":
        ends = [turn.end for turn in turns if turn.end and turn.requests]
        firsts = [end.first_token_seconds for end in ends if end.first_token_seconds is not None]
        billed = (Breakdown.of(turn.prompt, turn.window) for turn in reversed(turns) if turn.prompt and turn.window)
        return cls(
            sum((turn.spending for turn in turns), Spending()),
            next(billed, None),
            mean(firsts) if firsts else None,
            sum(end.seconds for end in ends),
            turns,
        )


def prompt_segments(window: WindowUse) -> list[Segment]:
    return [Segment(label, window.tokens.get(key, 0), COLOURS[key]) for key, label in CATEGORIES.items()]


def rest_segments(window: WindowUse) -> list[Segment]:
    return [Segment("Free", window.free, _FREE), Segment("Reserved for output", window.reserved, _RESERVED)]


def usage_segments(usage: Usage) -> list[Segment]:
    return [
        Segment("Cache reads", usage.cache_read, "#56b4e9"),
        Segment("Cache writes", usage.cache_write, "#e69f00"),
        Segment("Uncached input", usage.input, "#d55e00"),
        Segment("Output", usage.output, "#009e73"),
    ]


def _segments(pieces: list[Piece], are_fixed: bool) -> list[Segment]:
    segments = []
    for key, label in CATEGORIES.items():
        own = tuple(piece for piece in pieces if piece.category == key and piece.is_fixed == are_fixed)
        if own or are_fixed == (key in _USUALLY_FIXED):
            segments.append(Segment(label, sum(piece.tokens for piece in own), COLOURS[key], own))
    return segments


def _tip(largest: Piece, total: int) -> str:
    if largest.tokens < max(_DOMINANT_TOKENS, total * _DOMINANT_SHARE) or largest.category not in _TIPS:
        return ""
    return f"“{largest.label}” is {largest.tokens / total:.0%} of the prompt. {_TIPS[largest.category]}"
