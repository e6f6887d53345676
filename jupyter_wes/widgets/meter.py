"""The figures that the meter shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from jupyter_wes.agent.transcript import Turn
from jupyter_wes.context.accounting import CATEGORIES, WindowUse
from jupyter_wes.tokens.usage import Spending

# Okabe and Ito's palette, which colour-blind readers can tell apart, on light and dark alike.
_COLOURS = {
    "system": "#0072b2",
    "tools": "#56b4e9",
    "memory": "#cc79a7",
    "messages": "#009e73",
    "code": "#e69f00",
    "tool_results": "#d55e00",
    "other": "#b5ab2e",
}
_RESERVED, _FREE = "#8a8a8a", "rgba(138, 138, 138, 0.2)"


@dataclass(frozen=True)
class Segment:
    label: str
    tokens: int
    colour: str


@dataclass(frozen=True)
class Meter:
    """For several turns, the time to the first token is their mean and the window is the latest."""

    spending: Spending
    window: WindowUse | None
    first_token_seconds: float | None
    seconds: float
    turns: int

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "Meter":
        ends = [turn.end for turn in turns if turn.end and turn.requests]
        firsts = [end.first_token_seconds for end in ends if end.first_token_seconds is not None]
        return cls(
            sum((turn.spending for turn in turns), Spending()),
            next((turn.window for turn in reversed(turns) if turn.window), None),
            mean(firsts) if firsts else None,
            sum(end.seconds for end in ends),
            len(turns),
        )


def prompt_segments(window: WindowUse) -> list[Segment]:
    return [Segment(label, window.tokens.get(key, 0), _COLOURS[key]) for key, label in CATEGORIES.items()]


def rest_segments(window: WindowUse) -> list[Segment]:
    return [Segment("Reserved for output", window.reserved, _RESERVED), Segment("Free", window.free, _FREE)]
