"""Where some lines of a text have gone, now that the text has been edited.

Equal text proves nothing, since people copy code. Lines are known by what they stood in and between: the function or
section around them, and the nearest lines on either side that occur once. Where the result could as well be a copy,
there is no answer.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from jupyter_wes.editing.lines import Difference, differences

_NO_DEPTH = -1  # Of a line that neither opens nor ends a block.
UNKNOWN = f"{_NO_DEPTH}:"  # The mark of lines that are not on record.
_ASIDE = re.compile(r"\s*(?:$|#|//|[)\]}]|\{$)")
_SECTION = re.compile(r'\[+[\w.: "-]+\]+\s*$')
_DEFINITION = re.compile(r"\s*(?:(?:\w+ )*(?:def|class|function) (\w+)|([\w.]+) *(?:<-|=) *function\b)")
_COMMENT_MARKS = re.compile(r"^\s*(?:#|//)*\s*|\s+(?:#|//).*")
_LITERAL = re.compile(r"""(?i)"[^"]*"|'[^']*'|-?\b\d[\w.]*(?:-\d+)?|\b(?:true|false|none|null)\b""")
_ASSIGNMENT = re.compile(r"""([\w.-]+|"[^"]*"|'[^']*') *(?:=(?!=)|<-|: )(.+)""")
_WORD = re.compile(r"\w")


def mark(line: str) -> str:
    """What is kept of a line: how deep it lies, and a digest."""
    depth = _NO_DEPTH if _ASIDE.match(line) else _own_depth(line)
    return f"{depth}:{zlib.crc32(line.encode()):x}"


_BLANK = mark("")


def resembles(lines: Iterable[str], others: Iterable[str]) -> bool:
    """Whether half of `lines` are among `others`, perhaps with other values."""
    shapes = {_shape(line) for line in lines if _is_worded(line)}
    return bool(shapes) and 2 * len(shapes.intersection(map(_shape, others))) >= len(shapes)


class Trace:
    """From the marks of a text as it was, `then`, to its `lines` of today."""

    def __init__(self, then: list[str], lines: list[str]) -> None:
        self._whole = _Block(then, [mark(line) for line in lines], lines, 0, 0)

    def find(self, start: int, own: list[str], other: list[str], *, is_strict: bool = False) -> int | None:
        """Today's index of the lines `own`, which stood at `start`. `other` is what they replaced or became.

        No lines are a place between two. If `is_strict`, both of those must be as they were.
        """
        block = self._block_around(start, own + other)
        found = block.find(start - block.then_start, own, other, is_strict)
        return None if found is None else block.now_start + found

    def added(self, start: int, lines: list[str]) -> Counter[str]:
        """The lines that are new in the block where `lines` would stand at `start`; for none, in the whole text."""
        block = self._block_around(start, lines)
        texts = dict(zip(block.now, block.lines, strict=True))
        return Counter({texts[each]: count for each, count in (Counter(block.now) - Counter(block.then)).items()})

    def _block_around(self, start: int, lines: list[str]) -> "_Block":
        block = self._whole
        depth = min((_own_depth(line) for line in lines if line.strip()), default=0)
        for heading in _headings(block.then, start, depth):
            block = block.under(heading)
        return block


class _Block:
    """The whole text, or the body of a function or the like, as it was and as it is."""

    def __init__(self, then: list[str], now: list[str], lines: list[str], then_start: int, now_start: int) -> None:
        self.then = then
        self.now = now
        self.lines = lines
        self.then_start = then_start
        self.now_start = now_start
        self._inner: dict[int, _Block] = {}

    @cached_property
    def _anchors(self) -> dict[str, int]:
        """Today's index of each line that occurs once, both then and now."""
        then, now = Counter(self.then), Counter(self.now)
        return {
            each: n for n, each in enumerate(self.now) if then[each] == now[each] == 1 and _is_worded(self.lines[n])
        }

    @cached_property
    def _differences(self) -> list[Difference]:
        return differences(self.then, self.now)

    def under(self, heading: int) -> "_Block":
        """This block itself if the heading is not known again."""
        index = heading - self.then_start
        today = self._anchors.get(self.then[index])
        if today is None:
            return self
        if heading not in self._inner:
            then, now = _body(self.then, index), _body(self.now, today)
            starts = self.then_start + then.start, self.now_start + now.start
            self._inner[heading] = _Block(self.then[then], self.now[now], self.lines[now], *starts)
        return self._inner[heading]

    def find(self, start: int, own: list[str], other: list[str], is_strict: bool) -> int | None:
        end = start + len(own)
        if (named := self._by_name(start, own)) is not None:
            return named if named >= 0 and self.lines[named : named + len(own)] == own else None
        if own and (titled := self._by_title(start, end)) is not None:
            return titled
        then, now = self._between_anchors(start, end)
        strays = self._anchors.keys() & set(self.now[now]) - set(self.then[start:end])
        has_moved = now.start > now.stop or bool(strays)  # With the lines above, with those below, or with neither.
        if has_moved or self._has_copied_neighbour(start, end, then, now):
            return None
        found = self._among_equals(start, end, then, now) if own else self._gap(start, is_strict)
        if found is None or not now.start <= found <= now.stop:
            return None
        rivals = self._added_nearby(start, end, range(found, found + len(own)))
        return None if any(resembles(own, added) or resembles(other, added) for added in rivals) else found

    def _by_name(self, start: int, own: list[str]) -> int | None:
        """Lines that define a name are wherever that one definition is."""
        for offset, line in enumerate(own):
            name, today = _defined(line), self._anchors.get(self.then[start + offset])
            if name and today is not None and sum(_defined(each) == name for each in self.lines if name in each) == 1:
                return today - offset
        return None

    def _by_title(self, start: int, end: int) -> int | None:
        """In a flat script, a comment names the paragraph that it opens. That counts while all of it is as it was."""
        then = [_BLANK, *self.then, _BLANK]
        first = next(n for n in reversed(range(start + 1)) if then[n] == _BLANK)
        stop = next(n for n in range(end + 1, len(then)) if then[n] == _BLANK)
        paragraph = then[first + 1 : stop]
        today = self._anchors.get(paragraph[0])
        if today is None or first == start or not self.lines[today].lstrip().startswith(("#", "//")):
            return None
        is_whole = [*self.now, _BLANK][today : today + len(paragraph) + 1] == [*paragraph, _BLANK]
        return today + start - first if is_whole else None

    def _between_anchors(self, start: int, end: int) -> tuple[slice, slice]:
        then, anchors = self.then, self._anchors
        above = next((n for n in reversed(range(start)) if then[n] in anchors), -1)
        below = next((n for n in range(end, len(then)) if then[n] in anchors), len(then))
        top = anchors[then[above]] if above >= 0 else -1
        bottom = anchors[then[below]] if below < len(then) else len(self.now)
        return slice(above + 1, below), slice(top + 1, bottom)

    def _has_copied_neighbour(self, start: int, end: int, then: slice, now: slice) -> bool:
        """Or one that has lost a twin, so that it is unclear which is left."""
        today = Counter(each for each, line in zip(self.now[now], self.lines[now], strict=True) if _is_worded(line))
        sides = (reversed(self.then[then.start : start]), self.then[end : then.stop])
        nearest = (next((each for each in side if each in today), None) for side in sides)
        return any(each and today[each] != self.then[then].count(each) for each in nearest)

    def _among_equals(self, start: int, end: int, then: slice, now: slice) -> int | None:
        wanted = self.then[start:end]
        before, today = _occurrences(self.then, wanted, then), _occurrences(self.now, wanted, now)
        if len(before) != len(today):
            return None
        found = today[before.index(start)]
        is_kept = all(run.old_end <= start or end <= run.old_start for run in self._differences)
        return found if len(today) == 1 or (is_kept and found == start + self._shift(start)) else None

    def _gap(self, start: int, is_strict: bool) -> int | None:
        run = next((run for run in self._differences if run.old_start <= start <= run.old_end), None)
        if run is None:
            return start + self._shift(start)
        has_new_lines = any(line.strip() for line in self.lines[run.new_start : run.new_end])
        if has_new_lines and (is_strict or _growth(run) > 0):
            return None
        if start == run.old_start:
            return run.new_start
        return run.new_end if start == run.old_end else None

    def _shift(self, start: int) -> int:
        return next((run.new_end - run.old_end for run in reversed(self._differences) if run.old_end <= start), 0)

    def _added_nearby(self, start: int, end: int, found: range) -> Iterable[list[str]]:
        """Each run of new lines that is long and near enough to be the original, if `found` lies in a copy."""
        for run in self._differences:
            distance = max(run.old_start - end, start - run.old_end)
            is_unknown = UNKNOWN in self.then[run.old_start : run.old_end]  # So its lines may be old ones.
            if distance < max(1 if is_unknown else _growth(run), 0):
                yield [self.lines[n] for n in range(run.new_start, run.new_end) if n not in found]


def _occurrences(marks: list[str], wanted: list[str], within: slice) -> list[int]:
    starts = (n for n in range(within.start, within.stop - len(wanted) + 1) if marks[n] == wanted[0])
    return [n for n in starts if marks[n : n + len(wanted)] == wanted]


def _growth(run: Difference) -> int:
    return (run.new_end - run.new_start) - (run.old_end - run.old_start)


def _is_worded(line: str) -> bool:
    return _WORD.search(line) is not None


def _own_depth(line: str) -> int:
    return 0 if _SECTION.match(line) else 1 + len(line) - len(line.lstrip())


def _depth(marked: str) -> int:
    return int(marked.partition(":")[0])


def _headings(marks: Sequence[str], start: int, depth: int) -> list[int]:
    """The lines that open the blocks around a place, outermost first."""
    found = []
    for index in reversed(range(start)):
        if 0 <= (other := _depth(marks[index])) < depth:
            depth = other
            found.append(index)
    return found[::-1]


def _body(marks: Sequence[str], heading: int) -> slice:
    depth = _depth(marks[heading])
    end = next((n for n in range(heading + 1, len(marks)) if 0 <= _depth(marks[n]) <= depth), len(marks))
    return slice(heading + 1, end)


def _defined(line: str) -> str | None:
    found = _DEFINITION.match(line)
    return (found[1] or found[2]) if found else None


def _shape(line: str) -> str:
    """A line without what people change when they try something else."""
    code = _COMMENT_MARKS.sub("", line)
    assigned = _ASSIGNMENT.fullmatch(code)
    if assigned and assigned[1] not in re.split(r"\W+", assigned[2]):  # Unlike the steps of `df = df.dropna()`.
        return f"{assigned[1]} ="
    return _LITERAL.sub("0", code)
