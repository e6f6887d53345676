"""Lines of text: how two lists of them differ, and replacing some so that the others stay as they are stored."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import AnyStr, Generic, NamedTuple

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MAX_STEPS = 600
_Trail = tuple[tuple[int, int], "_Trail"] | None


class Difference(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split_lines(text: str) -> list[str]:
    """With their line ends."""
    return _LINE.findall(text)


def bare_lines(text: str) -> list[str]:
    """Without their line ends."""
    return [line.removesuffix("\n") for line in split_lines(text)]


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items are the same at the start, and then at the end."""
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    tail = next((n for n in range(most - head) if old[-1 - n] != new[-1 - n]), most - head)
    return head, tail


def differences(old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    """The fewest lines to remove and add. difflib's are not the fewest, and take minutes on repetitive text."""
    head, tail = shared_ends(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    shared = set(old[head:old_end]) & set(new[head:new_end])
    olds = [n for n in range(head, old_end) if old[n] in shared]
    news = [n for n in range(head, new_end) if new[n] in shared]
    kept = [(olds[x], news[y]) for x, y in _kept([old[n] for n in olds], [new[n] for n in news])]
    gaps = pairwise([(head - 1, head - 1), *kept, (old_end, new_end)])
    return [
        Difference(x + 1, next_x, y + 1, next_y) for (x, y), (next_x, next_y) in gaps if next_x + next_y > x + y + 2
    ]


def _kept(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The indexes of a longest common subsequence, by Myers's algorithm; of none, if too many lines have moved."""
    furthest: dict[int, tuple[int, _Trail]] = {1: (0, None)}  # For each diagonal x - y.
    for steps in range(_MAX_STEPS):
        for diagonal in range(-steps, steps + 1, 2):
            if diagonal == -steps or (diagonal < steps and furthest[diagonal - 1][0] < furthest[diagonal + 1][0]):
                x, trail = furthest[diagonal + 1]
            else:
                x, trail = furthest[diagonal - 1]
                x += 1
            while x < len(old) and x - diagonal < len(new) and old[x] == new[x - diagonal]:
                trail = (x, x - diagonal), trail
                x += 1
            if x >= len(old) and x - diagonal >= len(new):
                return list(_followed(trail))[::-1]
            furthest[diagonal] = x, trail
    return []


def _followed(trail: _Trail) -> Iterator[tuple[int, int]]:
    while trail:
        pair, trail = trail
        yield pair


class StoredLine(NamedTuple, Generic[AnyStr]):
    body: AnyStr
    end: AnyStr


def spliced(
    stored: list[StoredLine[AnyStr]],
    line: int,
    old: str,
    new: str,
    spell: Callable[[str, list[AnyStr]], AnyStr],
    usual_end: AnyStr,
) -> list[StoredLine[AnyStr]]:
    """`stored` with `new` for `old` at `line`. Each line that stays keeps its spelling and its line end.

    `spell` gives the stored form of a new line, knowing the bodies of those that it replaces.
    """
    start = line - 1
    new_bodies = bare_lines(new)
    result = list(stored)
    for run in reversed(differences(bare_lines(old), new_bodies)):
        first, last = start + run.old_start, start + run.old_end
        replaced = stored[first:last]
        bodies = new_bodies[run.new_start : run.new_end]
        neighbours = replaced or stored[max(first - 1, 0) :][:1]
        ends = [neighbour.end for neighbour in neighbours if neighbour.end] or [usual_end]
        is_paired = len(replaced) == len(bodies)
        result[first:last] = [
            StoredLine(
                spell(body, [other.body for other in (replaced[n : n + 1] if is_paired else replaced)]),
                ends[min(n, len(ends) - 1)],
            )
            for n, body in enumerate(bodies)
        ]
    for number, text in enumerate(split_lines(new), start):
        body, end = result[number]
        result[number] = StoredLine(body, (end or usual_end) if text.endswith("\n") else end[:0])
    return result
