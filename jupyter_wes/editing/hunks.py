"""Takes a change's lines out of text that was edited since, one run of lines at a time. `tracing` finds each."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from jupyter_wes.editing.changes import Change, ConflictError, packed, unpacked
from jupyter_wes.editing.formatting import as_written
from jupyter_wes.editing.lines import Difference, bare_lines, differences, shared_ends
from jupyter_wes.editing.tracing import UNKNOWN, Trace, mark, resembles
from jupyter_wes.syntax.document import Part
from jupyter_wes.syntax.shown import shown_lines

CONTEXT_LINES = 6
_CONTEXT_CHARACTERS = 300
_MAX_HUNKS = 200


class Text:
    """`lines` ends with an empty one after a final line end. `shown` has secrets masked, and `context` is clipped."""

    def __init__(self, path: str, text: str, kind: str = "code") -> None:
        self.kind = kind
        self.lines = text.split("\n")
        self.shown = shown_lines(path, Part(text + "\n", kind=kind))
        self.context = [line[:_CONTEXT_CHARACTERS] for line in self.shown]


class _Hunk(NamedTuple):
    """A run of changed lines, with where it started in the text before and after the change."""

    old_start: int
    old: list[str]
    new_start: int
    new: list[str]


def fingerprint(text: str) -> str:
    """A mark for each line, which tells nothing of the text."""
    return packed(" ".join(map(mark, text.split("\n"))).encode())


def marks_after(change: Change) -> tuple[list[str], int]:
    """Those of the text that a replacement left, and the index of its own first line.

    Releases up to 0.2.0 stored only a few lines on either side.
    """
    if change.fingerprint:
        return unpacked(change.fingerprint).decode().split(), change.line - 1
    above = [mark(line) for line in bare_lines(change.above)]
    if len(above) < change.line - 1:
        above.insert(0, UNKNOWN)
    below = [] if _reaches_end(change) else [mark(line) for line in change.below.split("\n")]
    if len(below) > CONTEXT_LINES:
        below[-1] = UNKNOWN
    return [*above, *map(mark, _lines(change, change.new)), *below], len(above)


def shares_lines(change: Change, text: str) -> bool:
    """Whether `text` has half of the lines that a replacement left, or of those that it found."""
    today = set(map(mark, text.split("\n")))
    after = set(marks_after(change)[0]) - {UNKNOWN, mark("")}
    before = after.difference(map(mark, bare_lines(change.new))).union(map(mark, bare_lines(change.old)))
    return any(marks and 2 * len(marks & today) >= len(marks) for marks in (after, before))


def taken_back(change: Change, today: str) -> str:
    """`today` without the change, or without what is left of it."""
    old, new = _lines(change, change.old), _lines(change, change.new)
    after, first = marks_after(change)
    before = [*after[:first], *map(mark, old), *after[first + len(new) :]]
    hunks = _hunks(old, new, first)
    respelt = as_written(change, today.split("\n"), (hunk.new for hunk in hunks))
    lines = [line.text for line in respelt]
    marks = [mark(line) for line in lines]
    from_before, from_after = Trace(before, lines), Trace(after, lines)
    # Lines that the change only put in another order are best judged together.
    whole = _Hunk(first, old, first, new)
    if len(hunks) > 1 and from_after.find(first, new, old) is None and _is_unmade(whole, [], from_before):
        return today
    rivals = change.rivals[1::2] if len(change.rivals) == 2 * len(hunks) else (-1,) * len(hunks)
    edits = []
    for hunk, rival in zip(hunks, rivals, strict=True):
        made = from_after.find(hunk.new_start, hunk.new, hunk.old)
        if made is not None and _neighbours_kept(after, hunk, marks, made) <= rival:
            made = None
        if made is not None and not _is_back(hunk, from_before, from_after):
            edits.append((made, made + len(hunk.new), hunk.old))
        elif (made is not None and hunk.new) or not _is_unmade(hunk, hunks, from_before):
            raise _conflict(change, change.line + hunk.new_start - first)
    edits.sort()
    if any(end > next_start for (_, end, _), (next_start, _, _) in pairwise(edits)):
        raise _conflict(change, change.line)
    stored = [line.stored for line in respelt]
    for start, end, restored in reversed(edits):
        stored[start:end] = [restored]
    return "\n".join(chain.from_iterable(stored))


def _conflict(change: Change, line: int) -> ConflictError:
    return ConflictError(
        f"{change.place}: what Wes changed at line {line} has been edited since, or cannot be told from a copy."
    )


def _reaches_end(change: Change) -> bool:
    return any(text and not text.endswith("\n") for text in (change.old, change.new))


def _lines(change: Change, text: str) -> list[str]:
    return text.split("\n") if _reaches_end(change) else text.split("\n")[:-1]


def _hunks(old: list[str], new: list[str], first: int) -> list[_Hunk]:
    runs = differences(old, new)
    if len(runs) > _MAX_HUNKS:
        runs = [Difference(0, len(old), 0, len(new))]
    return [_Hunk(first + a, old[a:a_end], first + b, new[b:b_end]) for a, a_end, b, b_end in runs]


def _is_back(hunk: _Hunk, from_before: Trace, from_after: Trace) -> bool:
    """Whether the old lines are there too. Those that the change only moved are not, while their gap is closed."""
    if not hunk.old or from_before.find(hunk.old_start, hunk.old, hunk.new) is None:
        return False
    is_removal = not hunk.new and any(line.strip() for line in hunk.old)
    if not is_removal or not from_after.added(hunk.new_start, hunk.old).keys().isdisjoint(hunk.old):
        return True
    return from_after.find(hunk.new_start, [], hunk.old, is_strict=True) is None


def _is_unmade(hunk: _Hunk, hunks: list[_Hunk], from_before: Trace) -> bool:
    """The old lines are in their place, and nothing has turned up that may be the new ones, edited or moved."""
    if from_before.find(hunk.old_start, hunk.old, hunk.new, is_strict=True) is None:
        return False
    added = from_before.added(hunk.old_start, hunk.old + hunk.new if hunk.old else [])
    of_others = Counter(line for other in hunks if other is not hunk for line in other.new)
    return not resembles(hunk.new, added - of_others)


def _neighbours_kept(then: Sequence[str], hunk: _Hunk, today: Sequence[str], found: int) -> int:
    """What `Change.rivals` counts. The edge of the text is a neighbour too."""

    def kept(one: Sequence[str], other: Sequence[str]) -> int:
        return shared_ends([*one[:CONTEXT_LINES], ""], [*other[:CONTEXT_LINES], ""])[0]

    size = len(hunk.new)
    above = kept(then[: hunk.new_start][::-1], today[:found][::-1])
    return above + kept(then[hunk.new_start + size :], today[found + size :])
