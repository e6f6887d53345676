"""The figures that the meter shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from jupyter_wes.agent.turns import Turn
from jupyter_wes.tokens.usage import Spending, Usage
from jupyter_wes.widgets.breakdown import Breakdown, Segment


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


def usage_segments(usage: Usage) -> list[Segment]:
    return [
        Segment("Cache reads", usage.cache_read, "#56b4e9"),
        Segment("Cache writes", usage.cache_write, "#e69f00"),
        Segment("Uncached input", usage.input, "#d55e00"),
        Segment("Output", usage.output, "#009e73"),
    ]
