"""Changes a notebook's cells within its JSON text, which is never written out anew.

What is new is written in the layout that the text already has, whichever program saved it. A notebook of format 3
stays one: its cells lie in worksheets, and its code is called `input`.
"""

import json
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.editing.changes import Change, ChangeAction, packed
from jupyter_wes.editing.lines import StoredLine, spliced, split_lines
from jupyter_wes.editing.new_notebooks import FIRST_MINOR_WITH_IDS, cell_json, fresh_id
from jupyter_wes.editing.results import RESULT_KEYS, has_results, in_format_4, kept_cell, retyped
from jupyter_wes.syntax.document import decode

_CELL_DEPTH = 2
_WORKSHEET_DEPTH = 2  # What a worksheet adds to it.
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_ESCAPED_CHARACTER = re.compile(r"\\u(?<!\\\\u)(?!00[0-7])[0-9a-fA-F]{4}")
_SEAM = r'"\s*,\s*"'  # What parts two strings of a list.
_LAST_SEAM = re.compile(rf"(?:{_SEAM})+$")
_RETURN = r"(?:\\r|\\u000[dD]|\r)"
_FEED = r"(?:\\n|\\u000[aA]|\n)"
_END = rf"{_RETURN}(?:(?:{_SEAM})*{_FEED})?|{_FEED}"
_LINE = re.compile(rf'((?:[^\\"\r\n]++|(?!{_END})\\.|{_SEAM})*+)((?:{_END})(?:{_SEAM})*)?')


class _Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class _Layout:
    """`newline` is empty where everything is on one line."""

    newline: str
    indent: str
    comma: str
    colon: str
    is_ascii: bool
    cell_depth: int

    @classmethod
    def of(cls, text: str, is_ascii: bool, cell_depth: int) -> "_Layout":
        opening = re.match(r'\s*\{[ \t]*(\r?\n)?([ \t]*)\s*"[^"]*"(\s*:[ \t]*)', text)
        newline, indent, colon = opening.groups("") if opening else ("\n", " ", ": ")
        return cls(newline, indent, ", " if not newline and colon.endswith(" ") else ",", colon, is_ascii, cell_depth)

    def margin(self, depth: int) -> str:
        return self.newline + self.indent * depth if self.newline else ""

    def dumps(self, value: Any, depth: int = 0) -> str:
        indent = self.indent if self.newline else None
        text = json.dumps(value, indent=indent, separators=(self.comma, self.colon), ensure_ascii=self.is_ascii)
        return text.encode(errors="backslashreplace").decode().replace("\n", self.margin(depth))


class NotebookText:
    """`cells` holds the JSON text of each cell, and `gaps` what stands before, between and after them."""

    def __init__(self, data: bytes) -> None:
        _, self._encoding, self._mark = decode(data)
        self._errors = "surrogatepass" if self._encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
        text = data[len(self._mark) :].decode(self._encoding, self._errors)
        top = _members(text)
        self._is_format_3 = "worksheets" in top and bool(_value_at(text, top["worksheets"]))
        sheets = _items(text, top["worksheets"].start) if self._is_format_3 else []
        self._has_several_sheets = len(sheets) > 1
        self._open(text, _members(text, sheets[0].start)["cells"] if sheets else top["cells"])
        minor = _value_at(text, top["nbformat_minor"]) if "nbformat_minor" in top else 0
        self._has_ids = isinstance(minor, int) and minor >= FIRST_MINOR_WITH_IDS
        is_escaped = text.isascii() and bool(_ESCAPED_CHARACTER.search(text))
        depth = _CELL_DEPTH + (_WORKSHEET_DEPTH if self._is_format_3 else 0)
        self._layout = _Layout.of(text, is_escaped or not self._encoding.startswith("utf"), depth)

    def encode(self) -> bytes:
        return self._mark + self._text().encode(self._encoding, self._errors)

    def make(self, change: Change, expected: str) -> Change:
        """Make a located change, which leaves `expected` in its cell. Gives it back with what an exact undo needs."""
        index = (change.cell or 1) - 1
        if change.action == ChangeAction.MOVE:
            return self._move(index, change)
        if change.action == ChangeAction.RETYPE:
            return self._retype(index, change)
        if self._has_several_sheets:
            index = self._open_sheet(index, change)
        if change.action == ChangeAction.REPLACE:
            return self._replace(index, change, expected)
        if change.action == ChangeAction.CREATE:
            return self._insert(index, change)
        return self._delete(index, change)

    def _text(self) -> str:
        body = "".join(gap + cell for gap, cell in zip(self.gaps, [*self.cells, ""], strict=True))
        return self._head + body + self._tail

    def _open(self, text: str, cells: _Span) -> None:
        start, end = cells
        spans = _items(text, start)
        self._head = text[: start + 1]
        self._tail = text[end - 1 :]
        self.cells = [text[span.start : span.end] for span in spans]
        bounds = [start + 1, *(bound for span in spans for bound in span), end - 1]
        self.gaps = [text[first:last] for first, last in pairwise(bounds)][::2]

    def _open_sheet(self, index: int, change: Change) -> int:
        """Open the worksheet that a position falls in, and return the position within it."""
        text = self._text()
        # A new cell between two sheets ends the first, unless it comes back to the top of the second.
        was_first = len(change.spacing) == 2 and "," not in change.spacing[0]
        for sheet in _items(text, _members(text)["worksheets"].start):
            self._open(text, _members(text, sheet.start)["cells"])
            may_end_it = change.action == ChangeAction.CREATE and not (was_first and self.cells)
            if index < len(self.cells) + may_end_it:
                return index
            index -= len(self.cells)
        return len(self.cells)

    def _replace(self, index: int, change: Change, expected: str) -> Change:
        cell = self.cells[index]
        span = _source_span(cell)
        if span is None:
            raise WesError(f"{change.place} has no source. Open and save the notebook in Jupyter first.")
        source = cell[span.start : span.end]
        as_list = self._prefers_lists()
        if change.is_reversal and change.original and _source_text(change.original) == expected:
            result = change.original
        else:
            result = _with_source_lines(source, change.line, change.old, change.new, self._layout, as_list=as_list)
        edited = cell[: span.start] + result + cell[span.end :]
        self.cells[index] = edited if change.keeps_results else self._with_results(edited, kept_cell(change))
        had_results = has_results(json.loads(cell, strict=False))
        results = packed(cell.encode(errors="surrogatepass")) if had_results else ""
        change = replace(change, results=results, was_trusted=False)
        return change if change.is_reversal else replace(change, original=source)

    def _with_results(self, cell: str, kept: str) -> str:
        """With the outputs and the count of the cell `kept`, or with none."""
        values = self._results_of(kept) if kept else {}
        for key, span in reversed(_members(cell).items()):
            if key in values or (key in RESULT_KEYS and _value_at(cell, span) not in (None, [])):
                value = values.get(key, "[]" if key == "outputs" else "null")
                cell = cell[: span.start] + value + cell[span.end :]
        return cell

    def _results_of(self, kept: str) -> dict[str, str]:
        """As they were spelt, if they come from a file like this one."""
        members = _members(kept)
        is_same_format = ("input" in members) == self._is_format_3
        if is_same_format and (self._is_format_3 or self._layout.newline in kept):
            return {key: kept[span.start : span.end] for key, span in members.items() if key in RESULT_KEYS}
        results = {} if self._is_format_3 else in_format_4(kept)
        return {key: self._layout.dumps(value, self._layout.cell_depth + 1) for key, value in results.items()}

    def _insert(self, index: int, change: Change) -> Change:
        gap = self.gaps[index]
        count = len(self.cells)
        depth = self._layout.cell_depth
        separator = self.gaps[1] if count > 1 else self._layout.comma + self._layout.margin(depth)
        if count:
            around = [separator if index > 0 else gap, separator if index < count else gap]
        else:
            around = [self._layout.margin(depth), self._layout.margin(depth - 1)]
        if self._fits_as_it_was(index, change):
            cell = change.original
            around = list(change.spacing)
        else:
            cell = self._layout.dumps(self._new_cell(index, change), depth)
        self.cells.insert(index, cell)
        self.gaps[index : index + 1] = around
        return replace(change, spacing=() if count else (gap,))

    def _delete(self, index: int, change: Change) -> Change:
        cell = self.cells.pop(index)
        around = self.gaps[index : index + 2]
        emptied = change.spacing[0] if len(change.spacing) == 1 else ""
        self.gaps[index : index + 2] = [_kept_gap(around, index) if self.cells else emptied]
        return replace(change, original=cell, spacing=tuple(around), was_trusted=False)

    def _move(self, index: int, change: Change) -> Change:
        if self._has_several_sheets:
            raise WesError(f"{change.path} has several worksheets. Open and save it in Jupyter first.")
        self.cells.insert(change.destination - 1, self.cells.pop(index))
        return change

    def _retype(self, index: int, change: Change) -> Change:
        if self._is_format_3:
            raise WesError(f"{change.path} is of format 3. Open and save it in Jupyter first.")
        stored = self.cells[index]
        today = json.loads(stored, strict=False)
        cell = retyped(today, change)
        if change.original and self._layout.newline in change.original and _DECODER.decode(change.original) == cell:
            self.cells[index] = change.original
        else:
            in_order = dict(sorted(cell.items())) if list(today) == sorted(today) else cell
            self.cells[index] = self._layout.dumps(in_order, self._layout.cell_depth)
        return replace(change, original=stored, was_trusted=False)

    def _fits_as_it_was(self, index: int, change: Change) -> bool:
        """Whether a deleted cell's text came from this file, and the file is still laid out that way."""
        if not self._is_of_this_format(change) or len(change.spacing) != 2:
            return False
        has_neighbours = ["," in gap for gap in change.spacing] == [index > 0, index < len(self.cells)]
        is_same_layout = not self.cells or _kept_gap(list(change.spacing), index) == self.gaps[index]
        lacks_id = self._has_ids and "id" not in _members(change.original)
        return has_neighbours and is_same_layout and not (lacks_id and all("id" in _members(c) for c in self.cells))

    def _is_of_this_format(self, change: Change) -> bool:
        """Whether a deleted cell's JSON can be used. Jupyter saves in format 4 whatever it opened."""
        keys = _members(change.original).keys() if change.original else set()
        foreign = {"id", "execution_count", "attachments"} if self._is_format_3 else {"input", "level"}
        return bool(keys) and foreign.isdisjoint(keys)

    def _new_cell(self, index: int, change: Change) -> dict[str, Any]:
        cell = cell_json(change.kind, change.new, change.cell_id or fresh_id())
        if self._is_format_3 and change.kind == "code":
            del cell["source"], cell["execution_count"]
            cell |= {"collapsed": False, "input": "", "language": "python"}
        if self._is_of_this_format(change):
            cell |= {key: value for key, value in json.loads(change.original, strict=False).items() if key != "id"}
        source = split_lines(change.new) if self._prefers_lists() else change.new
        cell["input" if "input" in cell else "source"] = source
        if not self._has_ids:
            del cell["id"]
        nearest = sorted(range(len(self.cells)), key=lambda other: abs(other - index))
        orders = (list(_members(self.cells[other])) for other in nearest)
        order = next((keys for keys in orders if set(keys) >= set(cell)), None) or sorted(cell)
        if order == sorted(order):  # Jupyter sorts the keys at every depth.
            cell = json.loads(json.dumps(cell, sort_keys=True))
        return {key: cell[key] for key in order if key in cell}

    def _prefers_lists(self) -> bool:
        starts = (cell[span.start] for cell in self.cells if (span := _source_span(cell)))
        return next((start == "[" for start in starts if start in '["'), True)


def _kept_gap(around: list[str], index: int) -> str:
    """Of the two gaps around a cell, the one that stays without it."""
    return around[0] if index == 0 else around[1]


# A cell's source


def _source_span(cell: str) -> _Span | None:
    members = _members(cell)
    if "input" in members and not ("source" in members and _value_at(cell, members["source"])):
        return members["input"]
    return members.get("source")


def _with_source_lines(source: str, line: int, old: str, new: str, layout: _Layout, *, as_list: bool) -> str:
    """`source` is the JSON text of one string, or of a list of them. `as_list` decides only where it is null."""
    is_list = source.startswith("[") or (as_list and not source.startswith('"'))
    if '"' not in source:  # Null or an empty list, which stand for one empty string.
        depth = layout.cell_depth + 1
        source = f'[{layout.margin(depth + 1)}""{layout.margin(depth)}]' if is_list else '""'
    first, last = source.index('"') + 1, source.rindex('"')
    opening = source[:first]
    closing = source[last:]
    stored = [StoredLine(body, end) for body, end in _LINE.findall(source[first:last]) if body or end]
    seam = _seam(stored, opening, layout) if is_list else ""
    had_last_seam = bool(stored and _LAST_SEAM.search(stored[-1].end))
    if stored and stored[-1].end and not had_last_seam:
        stored[-1] = StoredLine(stored[-1].body, stored[-1].end + seam)
    usual_end = next((end for _, end in stored if end), "\\n" + seam)
    lines = spliced(stored, line, old, new, lambda text, _: layout.dumps(text)[1:-1], usual_end)
    if not lines:
        return "[]" if is_list else '""'
    if not had_last_seam:
        lines[-1] = StoredLine(lines[-1].body, _LAST_SEAM.sub("", lines[-1].end))
    return opening + "".join(body + end for body, end in lines) + closing


def _seam(stored: list[StoredLine[str]], opening: str, layout: _Layout) -> str:
    seams = (found[0] for _, end in stored if (found := re.search(_SEAM, end)))
    return next(seams, f'",{opening[1:]}' if "\n" in opening else f'"{layout.comma}"')


def _source_text(source: str) -> str:
    return clean_text("".join(json.loads(source, strict=False) or ""))


# Values within JSON text


def _members(text: str, start: int = 0) -> dict[str, _Span]:
    spans = _items(text, text.index("{", start))
    return {_value_at(text, key): value for key, value in zip(spans[::2], spans[1::2], strict=True)}


def _items(text: str, start: int) -> list[_Span]:
    """The items of the array that opens at `start`; for an object, keys and values in turn. The JSON must be valid."""
    spans: list[_Span] = []
    position = start + 1
    while True:
        between = _BETWEEN.match(text, position)
        position = between.end() if between else position
        if text[position] in "]}":
            return spans
        spans.append(_Span(position, _DECODER.raw_decode(text, position)[1]))
        position = spans[-1].end


def _value_at(text: str, span: _Span) -> Any:
    return _DECODER.raw_decode(text, span.start)[0]
