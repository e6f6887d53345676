"""Reads the words and tables out of an output's HTML, as pandas, polars, statsmodels and R write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

_SIZE = re.compile(
    r"\b(\d[\d,]{0,20}) rows [x×] (\d{1,9}) columns|\bshape: \((\d[\d_]{0,20}), (\d[\d_]{0,9})\)"
    r"|\bA (?:data\.frame|tibble|data\.table|matrix): (\d[\d,]{0,20}) [x×] (\d{1,9})"
    r"|\b(\d{1,20})×(\d{1,9}) DataFrame"
)
_ELLIPSES = ("...", "…", "⋮", "⋯")
_BLOCKS = frozenset({"p", "div", "br", "li", "pre", "caption", "small", "h1", "h2", "h3", "h4", "h5", "h6"})
_EMBEDS = frozenset({"iframe", "object", "embed", "canvas"})
_FETCHES = re.compile(r"://|\b(?:fetch|require|import)\b")
_MOST_CELLS = 200_000  # A short text can span any number.


class Row(NamedTuple):
    label: str  # Empty in a table that has no index.
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """`shape` is the whole table's, where the display tells it. `types` are those that it gives for the columns."""

    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    shape: tuple[int, ...]
    is_cut: bool = False
    types: tuple[str, ...] = ()


class Page(NamedTuple):
    """`looks` has the styles, scripts and attributes. One that `is_live` shows more than its own text holds."""

    text: str
    tables: tuple[Table, ...]
    looks: str
    is_live: bool


def size_in_text(text: str) -> tuple[int, ...]:
    """The rows and columns of the only table that the text gives a size for."""
    found = _SIZE.findall(text)
    return tuple(int(number.replace(",", "")) for number in found[0] if number) if len(found) == 1 else ()


def read_html(html: str) -> Page:
    reader = _Reader()
    reader.feed(html)
    reader.close()
    reader.end_table()
    text = "".join(reader.words)
    size = size_in_text(text) if len(reader.grids) == 1 else ()
    tables = tuple(_table(grid, size) for grid in reader.grids)
    return Page(_SIZE.sub("", text) if size else text, tables, "\n".join(reader.looks), reader.is_live)


@dataclass
class _Cell:
    is_heading: bool
    is_in_head: bool
    words: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.words).strip()


_Grid = list[list[_Cell]]


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.words: list[str] = []
        self.looks: list[str] = []
        self.grids: list[_Grid] = []
        self.is_live = False
        self._rows: list[dict[int, _Cell]] = []
        self._row = -1
        self._column = 0
        self._room = _MOST_CELLS
        self._cell: _Cell | None = None
        self._is_in_head = False
        self._is_in_style = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        self.looks += [f"{tag} {name}={value}" for name, value in given.items()]
        is_fetched = "src" in given and not given["src"].startswith("data:")
        self.is_live |= tag in _EMBEDS or is_fetched
        self._is_in_style = tag in ("style", "script")
        if tag == "table":
            self.end_table()
        elif tag in ("thead", "tbody"):
            self._is_in_head = tag == "thead"
        elif tag == "tr":
            self._row += 1
            self._column = 0
        elif tag in ("td", "th") and self._row >= 0:
            self._place(_Cell(tag == "th", self._is_in_head), _span(given, "rowspan"), _span(given, "colspan"))
        elif tag in _BLOCKS:
            self.handle_data("\n")

    def handle_endtag(self, tag: str) -> None:
        self._is_in_style = False
        if tag == "table":
            self.end_table()
        elif tag == "thead":
            self._is_in_head = False
        elif tag in ("td", "th"):
            self._cell = None
        elif tag in _BLOCKS:
            self.handle_data("\n")

    def handle_data(self, data: str) -> None:
        self.is_live |= self.lasttag == "script" and self._is_in_style and _FETCHES.search(data) is not None
        (self.looks if self._is_in_style else self._cell.words if self._cell else self.words).append(data)

    def _place(self, cell: _Cell, height: int, width: int) -> None:
        self._cell = cell
        if height * width > self._room:
            height = width = 1
        self._room -= height * width
        self._rows += [{} for _ in range(self._row + height - len(self._rows))]
        while self._column in self._rows[self._row]:
            self._column += 1
        for row in self._rows[self._row : self._row + height]:
            row.update(dict.fromkeys(range(self._column, self._column + width), cell))

    def end_table(self) -> None:
        """One without headings, such as the top of a model's summary, is read as lines of text."""
        grid = [[row[column] for column in sorted(row)] for row in self._rows if row]
        self._rows, self._row, self._cell, self._is_in_head = [], -1, None, False
        if grid and (grid[0][0].is_in_head or all(cell.is_heading or not cell.text for cell in grid[0])):
            self.grids.append(grid)
            return
        for row in grid:
            self.words += [f"\n{cell.text}" if cell.text.endswith(":") else f" {cell.text}" for cell in row]
            self.words.append("\n")


def _span(attributes: dict[str, str], name: str) -> int:
    text = attributes.get(name, "")
    return max(int(text), 1) if text.isdecimal() and len(text) < 6 else 1


def _table(grid: _Grid, size: tuple[int, ...]) -> Table:
    depth = sum(row[0].is_in_head for row in grid) or 1
    head, body = grid[:depth], grid[depth:]
    indexes = min((next((at for at, cell in enumerate(row) if not cell.is_heading), 0) for row in body), default=0)
    types: Sequence[str] = ()
    if depth > 1 and all(not cell.is_heading or cell.text.startswith("<") for cell in head[-1][indexes:]):
        types = [cell.text for cell in head.pop()[indexes:]]
    width = max(len(row) for row in grid)
    names = [" ".join(row[at].text for row in head if at < len(row)).strip() for at in range(indexes, width)]
    rows = [
        Row(" ".join(cell.text for cell in row[:indexes]), tuple(cell.text for cell in row[indexes:])) for row in body
    ]
    is_cut = any(text.endswith(_ELLIPSES) for row in rows for text in row.cells)
    return Table(tuple(names), tuple(rows), size or (len(rows), len(names)), is_cut, tuple(types))
