"""How two texts or two tables differ, in a few lines: the shape, the columns, and the numbers that moved."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from math import inf
from operator import itemgetter
from typing import NamedTuple

from jupyter_wes.base.text import first_few, plural
from jupyter_wes.notebook.comparison.shown_tables import Table

_NUMBER = re.compile(
    r"(?<![\w.])[-+−]?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?<!\.(?=\s|$))%?"
    r"|(?<!\w)(?:nan|NaN|-?inf)\b"
)
_RULE = re.compile(r"[-=+─-╿]{4,}")
_ROW_LABEL = re.compile(r"\d{1,20}(?= .{0,200}  |  )")
_WRAPPER = re.compile(r"np\.\w+\(")
_GAPS = frozenset({"...", "…", "⋯"})
_MOST_ALIGNED = 400  # Beyond this many, items are paired in their order, since aligning is quadratic at best.
_MOST_WIDTH = 100
_HEADING_REACH = 60  # Lines.


class Move(NamedTuple):
    """A number or a line that changed, with the words beside it. All three are values of the user's."""

    label: str
    old: str
    new: str

    def __str__(self) -> str:
        change = f"{self.old} → {self.new}" if self.old and self.new else self.old or self.new
        return f"{self.label}: {change}" if self.label else change


class Difference(NamedTuple):
    """`facts` hold only shapes, names of columns and counts."""

    facts: list[str]
    moves: list[Move]


def short(text: str, most: int = _MOST_WIDTH) -> str:
    text = " ".join(text[: most * 20].split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def unlike_stretches(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[range, range]]:
    """The stretches of each that stand between what they have in common."""
    common = min(len(old), len(new))
    start = next((at for at in range(common) if old[at] != new[at]), common)
    end = next((at for at in range(common - start) if old[-1 - at] != new[-1 - at]), common - start)
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(left), len(right)) > _MOST_ALIGNED:
        yield range(start, start + len(left)), range(start, start + len(right))
        return
    for tag, a, b, c, d in SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
        if tag != "equal":
            yield range(start + a, start + b), range(start + c, start + d)


def shape_facts(old: Sequence[int], new: Sequence[int]) -> list[str]:
    if not old or not new or old == new:
        return []
    if len(old) == len(new) == 2:
        return [f"{a:,} → {plural(b, noun)}" for a, b, noun in zip(old, new, ("row", "column"), strict=True) if a != b]
    return [f"size {' → '.join(' × '.join(f'{n:,}' for n in shape) for shape in (old, new))}"]


def column_facts(old: Sequence[str], new: Sequence[str]) -> list[str]:
    had, has = set(old), set(new)
    facts = []
    if added := [name for name in new if name not in had]:
        facts.append(f"gained {named(added)}")
    if lost := [name for name in old if name not in has]:
        facts.append(f"lost {named(lost)}")
    if [name for name in old if name in has] != [name for name in new if name in had]:
        facts.append("columns in another order")
    return facts


def named(names: Sequence[str]) -> str:
    return first_few([f"`{short(name, 40)}`" for name in names], 6)


def of_tables(old: Table, new: Table) -> Difference:
    """Rows are matched by their labels, and by their places where they have none."""
    facts = shape_facts(old.shape, new.shape)
    if all(len(table.columns) == table.shape[1] and _GAPS.isdisjoint(table.columns) for table in (old, new)):
        facts += column_facts(old.columns, new.columns)
    elif old.columns != new.columns:  # One that is no longer displayed may still be there.
        facts.append("other columns are displayed")
    types = dict(zip(old.columns, old.types, strict=False))
    retyped = [name for name, kind in zip(new.columns, new.types, strict=False) if types.get(name, kind) != kind]
    if retyped:
        facts.append(f"another type in {named(retyped)}")
    before, after = _cells(old), _cells(new)
    moved = [key for key, text in after.items() if before.get(key, text) != text]
    places = {column: at for at, column in enumerate(_numbered(new.columns))}
    moved.sort(key=lambda key: places[key[1]])
    if moved:
        where = list(dict.fromkeys(column for _, (column, _) in moved))
        facts.append(f"{plural(len(moved), 'displayed value')} changed in {named(where)}")
    labels = [[row.label for row in table.rows] for table in (old, new)]
    if old.shape[0] == new.shape[0] and labels[0] != labels[1]:
        facts.append("rows in another order" if sorted(labels[0]) == sorted(labels[1]) else "other rows are displayed")
    moves = [Move(short(f"{key[0][0]}, {key[1][0]}"), *_apart(before[key], after[key])) for key in moved]
    return Difference(facts, _in_turn([(places[key[1]], move) for key, move in zip(moved, moves, strict=True)]))


def _in_turn(moves: Sequence[tuple[float, Move]]) -> list[Move]:
    """One from each column in turn, since only the first few are shown. Those in no column come last."""
    taken: Counter[float] = Counter()
    ranked = []
    for place, move in moves:
        taken[place] += 1
        ranked.append(((inf if place == inf else taken[place], place), move))
    return [move for _, move in sorted(ranked, key=itemgetter(0))]


def _cells(table: Table) -> dict[tuple[tuple[str, int], tuple[str, int]], str]:
    labels = [row.label or f"row {at}" for at, row in enumerate(table.rows, 1)]
    labels = [f"row {label}" if label.isdecimal() else label for label in labels]
    columns = list(_numbered(table.columns))
    return {
        (label, column): text or '""'
        for label, row in zip(_numbered(labels), table.rows, strict=True)
        for column, text in zip(columns, row.cells, strict=False)
    }


def _numbered(names: Iterable[str]) -> Iterator[tuple[str, int]]:
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name, seen[name]


def of_texts(old: str, new: str) -> Difference:
    """Lines that differ only in their numbers are paired first."""
    before, after = ([line for line in text.splitlines() if not _RULE.fullmatch(line)] for text in (old, new))
    numbers: list[tuple[float, Move]] = []
    lines: list[Move] = []
    for left, right in unlike_stretches(before, after):
        wording = [_wording(before[at]) for at in left], [_wording(after[at]) for at in right]
        gone, come = set[int](), set[int]()
        for a, b in unlike_stretches(*wording):
            gone.update(left[at] for at in a)
            come.update(right[at] for at in b)
            pairs = zip_longest((before[left[at]] for at in a), (after[right[at]] for at in b), fillvalue="")
            lines += [_line_move(*pair) for pair in pairs if pair[0] != pair[1]]
        for i, j in zip((at for at in left if at not in gone), (at for at in right if at not in come), strict=True):
            numbers += _moved_numbers(before[i], after, j, is_labelled=len(numbers) < _MOST_ALIGNED)
    facts = [f"{plural(len(numbers), 'number')} moved"] if numbers else []
    if lines:
        facts.append(f"{plural(len(lines), 'line')} changed")
    return Difference(facts, _in_turn(numbers) + lines)


def _wording(line: str) -> str:
    label = _ROW_LABEL.match(line)
    return (label[0] if label else "") + "".join(_NUMBER.sub("\0", line).split())


def _line_move(old: str, new: str) -> Move:
    return Move("" if old and new else "gone" if old else "new", *_apart(old, new))


def _apart(old: str, new: str) -> tuple[str, str]:
    """Long texts are shown from just before they part."""
    start = next((at for at, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
    if start < _MOST_WIDTH // 2:
        return short(old), short(new)
    return short(f"…{old[start - 20 :]}"), short(f"…{new[start - 20 :]}")


def _moved_numbers(old: str, lines: Sequence[str], at: int, *, is_labelled: bool) -> Iterator[tuple[float, Move]]:
    """Each with its place in its row, if it stands under a heading."""
    line = lines[at]
    found = list(_NUMBER.finditer(line))
    pairs = enumerate(zip(_NUMBER.findall(old), found, strict=False))
    moved = ((place, was, now[0]) for place, (was, now) in pairs if was != now[0])
    for count, (place, was, now) in enumerate(moved):
        label, rank = _label(lines, at, found, place) if is_labelled and count < _MOST_ALIGNED else ("", inf)
        yield rank, Move(label, short(was), short(now))


def _label(lines: Sequence[str], at: int, numbers: Sequence[re.Match[str]], place: int) -> tuple[str, float]:
    """In a printed table, the row's first word and the heading above. Or else the words before it, or after it."""
    line, number = lines[at], numbers[place]
    start = _trimmed(line[: numbers[0].start()][:200])
    before = line[numbers[place - 1].end() if place else 0 : number.start()][-200:].rstrip()
    is_named = before.endswith((":", "=")) or line[: numbers[0].start()].rstrip().endswith(":")
    if not is_named and (heading := _heading(lines, at, number)):
        row = start or (f"row {numbers[0][0]}" if place else "")
        return short(f"{row}, {heading}" if row else heading), place
    after = line[number.end() : numbers[place + 1].start() if place + 1 < len(numbers) else len(line)][:200]
    return short(_trimmed(re.split(r"\s{3,}|\((?=\w+=$)", before)[-1]) or _trimmed(after) or start, 60), inf


def _heading(lines: Sequence[str], at: int, number: re.Match[str]) -> str:
    """Columns are aligned on the right, and their headings are indented past the index."""
    if not lines[at][: number.start()].endswith("  "):
        return ""
    for line in reversed(lines[max(at - _HEADING_REACH, 0) : at]):
        ends_here = line[number.end() - 1 : number.end()].strip() and not line[number.end() : number.end() + 1].strip()
        if line.startswith(" ") and ends_here:
            word = line[: number.end()].rpartition("  ")[2].strip()
            if not _NUMBER.fullmatch(word):
                return word
    return ""


def _trimmed(words: str) -> str:
    return _WRAPPER.sub("", words).strip(" \t:=,;.()[]{}'\"|│┆-")
