"""Fits candidates into a token budget, and gives each item the label that the model reads."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.dropping import Dropped
from jupyter_wes.context.items import Item, Omitted, Slice
from jupyter_wes.context.retrieval.candidates import (
    DEFINITIONS,
    EARLIER_CODE,
    NOT_SOURCE,
    NOTE,
    OUTLINE,
    SELECTION,
    Candidate,
    Form,
    Line,
)
from jupyter_wes.context.retrieval.excerpts import Piece, pieces_of
from jupyter_wes.graph.model import Symbol, place
from jupyter_wes.graph.sources import Sources
from jupyter_wes.llm.tokens import Count
from jupyter_wes.notebook.live import has_content

OVER_BUDGET = "over the budget"
STALE = "changed since it was sent"
_TARGET_SHARE = 0.6  # What the targets may take before the rest have had a turn.
_CHARACTERS_PER_TOKEN = 12  # At most, so no longer text need be counted to know that it does not fit.
_LEFT_OUT = re.compile(r"\n\[(\d[\d,]{0,15}) characters left out\]\n")


class Packer:
    """Candidates are known by their position, which is also their items' order. No line goes in twice."""

    def __init__(
        self, sources: Sources, count: Count, budget: int, is_stale: Callable[[Item], bool], dropped: Dropped
    ) -> None:
        self._dropped = dropped
        self._sources = sources
        self._count = count
        self._budget = budget
        self._is_stale = is_stale
        self._candidates: list[Candidate] = []
        self._chosen: dict[int, list[Item]] = {}
        self._left_out: dict[int, str] = {}

    def add_in_turn(self, candidates: list[Candidate]) -> None:
        """Each as fully as the room allows, before the next gets any."""
        for key in self._enter(candidates):
            self._fit(key, self._room)

    def add(self, targets: list[Candidate], others: list[Candidate]) -> None:
        """The targets share the room, and are cut if need be. Each of the others goes in if it fits."""
        keys = self._enter(targets)
        sharing = [key for key in keys if self._candidates[key].share == 1]
        fair = int(self._room * _TARGET_SHARE / max(len(sharing), 1))
        for key in keys:
            self._fit(key, min(fair if key in sharing else int(self._budget * self._candidates[key].share), self._room))
        rest = self._enter(others)
        sure = [key for key in rest if self._candidates[key].confirmed]
        for key in sure:
            if (share := self._candidates[key].share) < 1:
                self._fit(key, min(int(self._budget * share), self._room))
            else:
                self._take(key, self._items(key))
        for key in sharing:
            self._fit(key, self._room + sum(item.tokens for item in self._chosen.get(key, ())))
        for key in rest[len(sure) :]:
            if not self._take(key, self._items(key)) and not self._chosen:
                self._fit(key, self._room)

    def packed(self) -> Slice:
        shown = set(_lines_of(item for items in self._chosen.values() for item in items))
        for key, items in self._chosen.items():
            candidate = self._candidates[key]
            if not candidate.needs <= shown:
                doubtful = _counted(replace(items[0], text=candidate.otherwise), self._count)
                self._chosen[key] = [doubtful] if doubtful.tokens <= self._room + items[0].tokens else []
        inside = {self._candidates[key].key for key in self._chosen}
        omitted: dict[str, Omitted] = {}
        for key, why in sorted(self._left_out.items()):
            candidate = self._candidates[key]
            if candidate.key not in inside and candidate.symbol.kind != "note":
                symbol = candidate.symbol
                omitted.setdefault(candidate.key, Omitted(symbol.name, symbol.path, f"{why}; {candidate.reason}"))
        return Slice(tuple(item for key in sorted(self._chosen) for item in self._chosen[key]), tuple(omitted.values()))

    @property
    def _room(self) -> int:
        return self._budget - sum(item.tokens for items in self._chosen.values() for item in items)

    def _enter(self, candidates: list[Candidate]) -> list[int]:
        """The keys of those that may go in, now with the lines that they have today."""
        keys = []
        for key, candidate in enumerate(candidates, len(self._candidates)):
            self._left_out[key] = candidate.passed_over or OVER_BUDGET
            try:
                if not candidate.passed_over:
                    candidate = candidate if candidate.text is not None else self._located(candidate)
                    keys.append(key)
            except WesError as error:
                self._left_out[key] = str(error)
            self._candidates.append(candidate)
        return keys

    def _located(self, candidate: Candidate) -> Candidate:
        symbol = candidate.symbol
        if symbol.kind == "file":
            symbol = replace(symbol, end_line=len(self._sources.lines(symbol.path, None)))
        elif symbol.id > 0:
            symbol = self._sources.current(symbol)
        part = self._sources.document(symbol.path).part(symbol.cell)
        if part and part.cell and not has_content(part):
            raise WesError("holds no code")
        moved = symbol.line - candidate.symbol.line
        sites = sorted({max(min(site + moved, symbol.end_line), symbol.start_line) for site in candidate.sites})
        return replace(candidate, symbol=symbol, sites=sites)

    def _fit(self, key: int, room: int) -> None:
        """As much of a candidate as fits in `room`."""
        candidate = self._candidates[key]
        pieces = self._items(key)
        fitted = []
        for piece in pieces:
            if candidate.text is not None:
                item = _cut_in_middle(piece, room, self._count)
            else:
                item = _cut_to_fit(piece, room, self._count, next(iter(candidate.sites), None))
            if item:
                fitted.append(item)
                room -= item.tokens
            if item is None or item.text != piece.text:
                break
        if fitted and len(fitted) < len(pieces) and fitted[-1].text == pieces[len(fitted) - 1].text:
            fitted[-1] = _counted(_marked(fitted[-1], "the rest is cut"), self._count)
        if fitted or not pieces:
            self._take(key, fitted)

    def _take(self, key: int, items: list[Item]) -> bool:
        """Put `items` in as candidate `key`, if they fit, in place of the lesser items that they contain."""
        others = {
            other: [old for old in kept if not self._gives_way(other, old, key, items)]
            for other, kept in self._chosen.items()
            if other != key
        }
        room = self._budget - sum(item.tokens for kept in others.values() for item in kept)
        if sum(len(item.text) for item in items) > room * _CHARACTERS_PER_TOKEN:
            return False
        items = [item if item.tokens else _counted(item, self._count) for item in items]
        if sum(item.tokens for item in items) > room:
            return False
        self._chosen = {**others, key: items}
        return True

    def _gives_way(self, own_key: int, item: Item, key: int, items: list[Item]) -> bool:
        is_lesser = own_key > key or self._candidates[own_key].form == Form.STATEMENTS != self._candidates[key].form
        return is_lesser and any(_contains(new, item) for new in items)

    def _items(self, key: int) -> list[Item]:
        """Those of its lines that are neither dropped nor brought by another candidate, not yet counted."""
        candidate = self._candidates[key]
        symbol = candidate.symbol
        if candidate.text is not None:
            others = (self._candidates[other] for other, kept in self._chosen.items() if kept and other != key)
            if any(_repeats(candidate, other) for other in others):
                return []
            text = self._dropped.hidden_in(candidate.text)
            return [self._item(candidate, Piece(symbol.start_line, symbol.end_line), text, True)]
        lines = self._sources.lines(symbol.path, symbol.cell)
        pieces = pieces_of(candidate, lines)
        outlines = [
            Item(symbol.name, symbol.path, symbol.cell, start, end, "", 0, "", True) for start, end, _ in pieces
        ]
        held = {
            number
            for other, kept in self._chosen.items()
            for item in kept
            if other != key and (item.path, item.cell) == (symbol.path, symbol.cell)
            if not self._gives_way(other, item, key, outlines)
            for _, _, number in _lines_of([item])
        }
        held |= {number for path, cell, number in self._dropped.lines if (path, cell) == (symbol.path, symbol.cell)}
        free = [part for piece in pieces for part in _without(piece, held, lines)]
        return [
            self._item(candidate, piece, "\n".join(lines[piece.start - 1 : piece.end]), piece is free[0])
            for piece in free
        ]

    def _item(self, candidate: Candidate, piece: Piece, text: str, is_first: bool) -> Item:
        symbol = candidate.symbol
        is_whole = (piece.start, piece.end) == (symbol.start_line, symbol.end_line)
        label = _label(symbol, piece, is_first and (not is_whole or "." in symbol.name))
        if candidate.hint and is_first:
            label += f" ({candidate.hint})"
        where = (symbol.path, symbol.cell, piece.start, piece.end)
        item = Item(symbol.name, *where, text, 0, candidate.reason, candidate.confirmed, is_whole, label)
        item = _marked(item, piece.mark) if piece.mark and not is_whole else item
        return _marked(item, STALE) if self._is_stale(item) else item


def _repeats(candidate: Candidate, other: Candidate) -> bool:
    """A variable, an output or a schema may be at issue for several reasons, and is described once."""
    return candidate.symbol == other.symbol and (candidate.symbol.kind != "note" or candidate.text == other.text)


def _label(symbol: Symbol, piece: Piece, is_named: bool) -> str:
    if symbol.kind in ("note", "warning"):
        return ""
    where = place(symbol.path, symbol.cell, piece.start, piece.end)
    if symbol.name.startswith(EARLIER_CODE):  # A run's number could be taken for a cell's.
        return symbol.name[1:].rpartition(", ")[0]
    if symbol.name.startswith(NOT_SOURCE):
        title = symbol.name[1:-1]
        return {SELECTION: f"{title}, {where}", f"{OUTLINE}>": f"{title} of {symbol.path}"}.get(symbol.name, title)
    if symbol.name.startswith("<cell ") and (piece.start, piece.end) == (symbol.start_line, symbol.end_line):
        return f"{symbol.path} cell {symbol.cell}"
    has_name = symbol.kind in DEFINITIONS
    return f"{where} {symbol.short_name if symbol.is_test else symbol.name}" if is_named and has_name else where


def _marked(item: Item, mark: str) -> Item:
    return replace(item, reason=f"{item.reason}; {mark}", label=f"{item.label} ({mark})")


def laid_out(items: list[Item], count: Count) -> list[Item]:
    """A note joins the item before it. An item in the same file as the one before it does not repeat the path."""
    result = items[:1]
    for before, item in pairwise(items):
        if item.name.startswith(NOTE):
            result[-1] = replace(result[-1], notes=result[-1].notes + item.block)
        elif before.path == item.path and before.label.startswith(item.path) and item.label.startswith(item.path):
            where = item.label.removeprefix(item.path).lstrip()
            result.append(replace(item, label=f"line {where[1:]}" if where.startswith(":") else where))
        else:
            result.append(item)
    return [replace(item, tokens=count(item.block)) for item in result]


def _lines_of(items: Iterable[Item]) -> Iterable[Line]:
    sources = (item for item in items if not item.name.startswith(NOT_SOURCE))
    return ((item.path, item.cell, n) for item in sources for n in range(item.start_line, item.end_line + 1))


def _without(piece: Piece, held: set[int], lines: list[str]) -> list[Piece]:
    """The runs of its lines that are not held, unless they are blank."""
    runs: list[Piece] = []
    for number in range(piece.start, piece.end + 1):
        if number in held:
            continue
        if runs and runs[-1].end == number - 1:
            runs[-1] = runs[-1]._replace(end=number)
        else:
            runs.append(Piece(number, number, piece.mark))
    return [run for run in runs if any(map(str.strip, lines[run.start - 1 : run.end]))]


def _contains(outer: Item, inner: Item) -> bool:
    is_source = not (outer.name.startswith(NOT_SOURCE) or inner.name.startswith(NOT_SOURCE))
    same_text = is_source and (outer.path, outer.cell) == (inner.path, inner.cell)
    return same_text and outer.start_line <= inner.start_line and inner.end_line <= outer.end_line


# Cutting an item to size


def _counted(item: Item, count: Count) -> Item:
    """A note may take a little more once it has joined another item."""
    return replace(item, tokens=count(item.block) + (2 if item.name.startswith(NOTE) else 0))


def _cut_to_fit(item: Item, room: int, count: Count, around: int | None = None) -> Item | None:
    """`item` counted, or as many lines as fit, with a reason that says so: the first, or those `around` a line."""
    if len(item.text) <= room * _CHARACTERS_PER_TOKEN:
        item = _counted(item, count)
        if item.tokens <= room:
            return item
    lines = item.text.split("\n")

    def some(size: int) -> Item:
        skipped = min(max((around or 0) - item.start_line - size * 2 // 3, 0), len(lines) - size)
        start = item.start_line + skipped
        text = "\n".join(lines[skipped : skipped + size])
        cut = replace(item, text=text, start_line=start, end_line=start + size - 1, is_whole=False)
        label = cut.place + item.label.removeprefix(item.place) if item.label.startswith(item.place) else cut.place
        cut = _marked(replace(cut, label=label), f"{'' if skipped else 'first '}{size} of {len(lines)} lines")
        return _counted(cut, count) if len(text) <= room * _CHARACTERS_PER_TOKEN else replace(cut, tokens=room + 1)

    fitting = bisect_right(range(1, min(len(lines), max(room, 1))), room, key=lambda size: some(size).tokens)
    if not fitting:
        return None
    best = some(fitting)
    return best if best.tokens <= room else None


def without_middle(text: str, keep: int) -> str:
    """A mark from an earlier cut is counted in."""
    if len(text) <= keep:
        return text
    start = keep // 2
    end = len(text) - (keep - start)
    earlier = sum(int(m[1].replace(",", "")) - len(m[0]) for m in _LEFT_OUT.finditer(text, start, end))
    return f"{text[:start]}\n[{end - start + earlier:,} characters left out]\n{text[end:]}"


def _cut_in_middle(item: Item, room: int, count: Count) -> Item | None:
    """An error's last lines matter as much as a table's first."""
    if len(item.text) <= room * _CHARACTERS_PER_TOKEN and (whole := _counted(item, count)).tokens <= room:
        return whole
    keep = room * 4
    while keep > 20:
        shorter = _counted(replace(item, text=without_middle(item.text, keep)), count)
        if shorter.tokens <= room:
            return shorter
        keep = keep * 3 // 4
    return None
