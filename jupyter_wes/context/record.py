"""What stands in for the earlier conversation when an epoch starts without it."""

from collections.abc import Sequence
from dataclasses import dataclass

from jupyter_wes.context.packing import Count
from jupyter_wes.context.shortening import shortened

_ANSWER_TOKENS = 300


@dataclass(frozen=True)
class Exchange:
    turn: int
    question: str
    answer: str


def record_text(earlier: Sequence[Exchange], room: int, count: Count) -> str:
    """The user's words, the latest first served, and the start of the last answer."""
    if not earlier:
        return ""
    answer = shortened(earlier[-1].answer, min(_ANSWER_TOKENS, room // 4), count)
    lines = [f"You answered: {answer}"]
    room -= count(answer)
    for exchange in reversed(earlier):
        if room <= 0:
            lines.append(f"[Turns up to {exchange.turn} are left out.]")
            break
        lines.append(f"The user, in turn {exchange.turn} (finished): {shortened(exchange.question, room, count)}")
        room -= count(lines[-1])
    return "\n".join(["<record>", *reversed(lines), "</record>"])
