"""Finds a change's lines again in text that was edited since.

A place scores a point for each neighbouring line that is as it was. When the change is made, the best score of any
other place is stored as its rival, and only a place that beats the rival counts later. So a look-alike is never taken
for lines that the user has rewritten.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.lines import Difference, bare_lines, differences
from jupyter_wes.syntax.document import Part
from jupyter_wes.syntax.shown import shown_lines

CONTEXT_LINES = 6
_CONTEXT_CHARACTERS = 300
_MAX_HUNKS = 20


class Text:
    """`lines` ends with an empty one after a final line end. `shown` has secrets masked, and `context` is clipped."""

    def __init__(self, path: str, text: str, kind: str = "code") -> None:
        self.kind = kind
        self.lines = text.split("\n")
        self.shown = shown_lines(path, Part(text + "\n", kind=kind))
        self.context = [line[:_CONTEXT_CHARACTERS] for line in self.shown]


class _Place(NamedTuple):
    score: int
    start: int


@dataclass(frozen=True)
class _Hunk:
    start: int
    above: list[str]
    lines: list[str]
    below: list[str]

    def places(self, text: Text) -> Iterator[tuple[int, int, int]]:
        """Each start of the lines, with the points from above and from below."""
        size = len(self.lines)
        context = text.context
        upwards = self.above[::-1]
        for start in self._starts(text):
            above = context[max(start - CONTEXT_LINES, 0) : start]
            below = context[start + size : start + size + CONTEXT_LINES]
            yield start, _points(upwards, above[::-1]), _points(self.below, below)

    def _starts(self, text: Text) -> Iterable[int]:
        """An empty hunk fits anywhere, so only the places that can score are given."""
        if self.lines:
            firsts = (n for n, line in enumerate(text.lines) if line == self.lines[0])
            return (n for n in firsts if text.lines[n : n + len(self.lines)] == self.lines)
        above, below = (self.above or [""])[-1], (self.below or [""])[0]
        starts = {n + 1 for n, line in enumerate(text.context) if line == above}
        return starts | {n for n, line in enumerate(text.context) if line == below} | {0, len(text.lines)}

    def rival(self, text: Text) -> int:
        scores = (up + down for start, up, down in self.places(text) if start != self.start)
        return max(scores, default=-1 if self.lines else 0)

    def find(self, text: Text, rival: int, *, needs_both_sides: bool = False) -> _Place | None:
        """The one place that is this hunk."""
        found = sorted(
            _Place(up + down, start)
            for start, up, down in self.places(text)
            if up + down > rival and (not needs_both_sides or (up and down))
        )
        # Two places for removed lines mean that something else now stands between their neighbours.
        is_unclear = len(found) > 1 and (not self.lines or found[-1].score == found[-2].score)
        return found[-1] if found and not is_unclear else None


def rivals(change: Change, before: Text, after: Text) -> tuple[int, ...]:
    return tuple(score for old, new in _hunks(change) for score in (old.rival(before), new.rival(after)))


def taken_back(change: Change, today: str) -> str:
    """`today` without the change, or without what is left of it."""
    text = Text(change.path, today)
    hunks = _hunks(change)
    scores = change.rivals if len(change.rivals) == 2 * len(hunks) else (0, 0) * len(hunks)
    conflict = ConflictError(f"{change.place}: the lines that were changed have been edited since.")
    edits = []
    for (old, new), old_rival, new_rival in zip(hunks, scores[::2], scores[1::2], strict=True):
        unmade = old.find(text, old_rival, needs_both_sides=not old.lines)
        made = new.find(text, new_rival)
        if made and (not unmade or (made.score, len(new.lines)) > (unmade.score, len(old.lines))):
            edits.append((made.start, made.start + len(new.lines), old.lines))
        elif not unmade:
            raise conflict
    if any(end > next_start for (_, end, _), (next_start, _, _) in pairwise(edits)):
        raise conflict
    for start, end, lines in reversed(edits):
        text.lines[start:end] = lines
    return "\n".join(text.lines)


def _hunks(change: Change) -> list[tuple[_Hunk, _Hunk]]:
    """Each run of changed lines, as it was and as it became."""
    is_last = any(text and not text.endswith("\n") for text in (change.old, change.new))
    old, new, shown_old, shown_new = (
        text.split("\n") if is_last else text.split("\n")[:-1]
        for text in (change.old, change.new, *(change.masked or (change.old, change.new)))
    )
    above, below = bare_lines(change.above), bare_lines(change.below)

    def hunk(lines: list[str], shown: list[str], start: int, end: int) -> _Hunk:
        context = [line[:_CONTEXT_CHARACTERS] for line in shown]
        before, after = (above + context[:start])[-CONTEXT_LINES:], (context[end:] + below)[:CONTEXT_LINES]
        return _Hunk(change.line - 1 + start, before, lines[start:end], after)

    runs = differences(old, new)
    if len(runs) > _MAX_HUNKS:
        runs = [Difference(0, len(old), 0, len(new))]
    return [(hunk(old, shown_old, *run[:2]), hunk(new, shown_new, *run[2:])) for run in runs]


def _points(expected: list[str], found: list[str]) -> int:
    """Both lead away from the hunk. Where no line is expected, the text's edge is the neighbour."""
    if not expected:
        return 0 if any(found) else 1
    points = 0
    for line, other in zip(expected, found, strict=False):
        if line != other:
            break
        points += 1
    return points
