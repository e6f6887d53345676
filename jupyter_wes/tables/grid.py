"""Rows of cells as a table. A delimited file and a sheet share this, as pandas' options for them do."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from jupyter_wes.base.text import plural
from jupyter_wes.tables.layout import Layout, Row, filled, find_layout, footer_rows
from jupyter_wes.tables.model import MOST_CELLS

_PROBED = 300
_MOST_SKIPPED = 30
_NOTE_ROWS = 10


@dataclass(frozen=True)
class Grid:
    """`body` has the positions of the rows of data, and `places` those of the columns."""

    layout: Layout
    body: list[int]
    places: range
    names: list[str | int]  # As pandas makes them unique.
    end: int
    facts: list[str]
    options: dict[str, object]
    has_row_names: bool
    repeats: int  # Of the header, as in files that were joined.

    @property
    def sample(self) -> list[int]:
        return self.body[: max(MOST_CELLS // len(self.places), 100)]


def find_grid(
    rows: Sequence[Row], is_whole: bool, unit: str, numbers: Sequence[int], in_code: Collection[str] = ()
) -> Grid:
    """`numbers` are those of the rows, as lines of a file or rows of a sheet, which `unit` says."""
    layout = find_layout(rows, in_code)
    top = layout.start if layout.header is None else layout.header
    end = len(rows) - (footer_rows(rows[layout.start :]) if is_whole else 0)
    body = [n for n in range(layout.start, end) if any(map(str.strip, rows[n]))]
    header = [] if layout.header is None else list(rows[top])
    widths = Counter(len(rows[n]) for n in body[:_PROBED])
    is_longer = bool(header) and set(widths) == {len(header) + 1}
    has_row_names = is_longer and any(rows[n][-1].strip() for n in body[:_PROBED])
    if has_row_names:
        header.insert(0, "")
    width = len(header) or max(len(rows[n]) for n in body)
    used = [
        place
        for place in range(width)
        if (header and header[place].strip()) or any(place < len(rows[n]) and rows[n][place].strip() for n in body)
    ]
    beside = _notes_beside(rows, body, used) if header else []
    places = range(used[0], used[-1 - len(beside)] + 1)
    repeats = [n for n in body if header and list(rows[n]) == header]
    lower = range(top + 1, layout.start)
    skipped = [*range(top), *lower, *(repeats if is_whole else ())]
    facts = []
    options: dict[str, object] = {}
    if skipped:
        options["skiprows"] = top if len(skipped) == top or len(skipped) > top + _MOST_SKIPPED else skipped
    if layout.is_doubtful:
        facts.append(f"{unit} {numbers[top]} may be a header or data, so it is withheld and counted as data")
    else:
        facts.append(f"header on {unit} {numbers[top]}" if header else f"no header, data from {unit} {numbers[top]}")
    if not header:
        options["header"] = None
    if lower:
        facts.append(f"{plural(len(lower), unit)} more of the header, such as units, skipped")
    if notes := sum(1 for row in rows[end:] if filled(row)):
        facts.append(f"{plural(notes, unit)} of notes or totals below the table")
    if beside:
        facts.append("notes to the right of the table")
    if repeats:
        facts.append(f"the header comes again, first on {unit} {numbers[repeats[0]]}")
        body = sorted(set(body).difference(repeats))
    names: list[str | int] = [header[place] if header else place for place in places]
    names = names if has_row_names else _unique(names, places)
    return Grid(layout, body, places, names, end, facts, options, has_row_names, len(repeats))


def _notes_beside(rows: Sequence[Row], body: list[int], used: list[int]) -> list[int]:
    """The columns beyond an empty one that have nothing below the first few rows."""
    lower = body[min(len(body) // 2, _NOTE_ROWS) :]
    for n, (before, place) in enumerate(pairwise(used), 1):
        if place > before + 1 and lower and not any(filled(rows[m][place:]) for m in lower):
            return used[n:]
    return []


def _unique(names: list[str | int], places: range) -> list[str | int]:
    seen: Counter[str | int] = Counter()
    keys: list[str | int] = []
    for name, place in zip(names, places, strict=True):
        keys.append(f"Unnamed: {place}" if name == "" else f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return keys
