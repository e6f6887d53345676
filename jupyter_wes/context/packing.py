"""Fits candidates into a token budget: the confirmed ones briefly, then whole, and then the related ones."""

import re
from bisect import bisect_right
from dataclasses import replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Item, Omitted, Slice
from jupyter_wes.context.retrieval.candidates import NOT_SOURCE, Candidate
from jupyter_wes.graph.sources import Sources
from jupyter_wes.llm.tokens import Count

OVER_BUDGET = "over the budget"
_TARGET_SHARE = 0.6  # What the targets may take before their callers have had a turn.
_LEAST_TOKENS = 20  # A label alone takes that.
_LONG_CLASS_LINES = 60
_SHORT_LINES = 12
_AROUND_CALL = (5, 4)  # Lines above and below.
_AROUND_BRIEFLY = (1, 1)  # Lines above and below.
_MAX_SITES = 8
_DECORATOR_LINES = 2
_STATEMENT_LINES = 12
_WHOLE_UP_TO = {"implementation": 80, "caller": 30, "test": 40, "value": 30, "match": 80, "callee": 15, "base": 15}
_CHARACTERS_PER_TOKEN = 12  # At most, so no longer text need be counted to know that it does not fit.
_LEFT_OUT = re.compile(r"\n\[(\d[\d,]{0,15}) characters left out\]\n")

_Range = tuple[int, int]


class Packer:
    """Candidates are known by their position, which is also their items' order. No line goes in twice."""

    def __init__(self, sources: Sources, count: Count, budget: int) -> None:
        self._sources = sources
        self._count = count
        self._budget = budget
        self._candidates: list[Candidate] = []
        self._chosen: dict[int, list[Item]] = {}
        self._left_out: dict[int, str] = {}

    def add_whole(self, candidates: list[Candidate]) -> None:
        """Each as fully as the room allows, before the next gets any."""
        for key in self._enter(candidates):
            self._fit(key, self._room)

    def add_confirmed(self, candidates: list[Candidate]) -> None:
        keys = self._enter(candidates)
        targets = [key for key in keys if self._candidates[key].role == "target"]
        sharing = [key for key in targets if self._candidates[key].share == 1]
        has_function = any(self._candidates[key].symbol.kind in ("function", "method") for key in sharing)
        # Beside a named function, a long class is only where that is.
        backdrop = {key for key in sharing if has_function and self._is_long_class(key)}
        share = _TARGET_SHARE if len(keys) > len(targets) else 1
        for key in keys:
            candidate = self._candidates[key]
            if key in backdrop or key not in targets:
                self._take_brief(key)
            elif key in sharing:
                self._fit(key, int(self._room * share / max(len(sharing) - len(backdrop), 1)))
            else:
                self._fit(key, min(int(self._budget * candidate.share), self._room))
        for key in sharing:
            if key not in backdrop:
                self._widen_target(key)
        for key in keys:
            if key in self._chosen and key not in targets and _is_worth_whole(self._candidates[key]):
                self._take_whole(key)

    def add_related(self, candidates: list[Candidate]) -> None:
        """One that is in already, briefly, gets the rest of its lines."""
        for key in self._enter(candidates):
            candidate = self._candidates[key]
            if candidate.text is not None:
                self._fit(key, min(int(self._budget * candidate.share), self._room))
            elif candidate.role == "related":
                self._take_whole(key)
            else:
                wants_whole = candidate.role == "match" and _is_worth_whole(candidate)
                if not (wants_whole and self._take_whole(key)):
                    self._take_brief(key)

    def packed(self) -> Slice:
        items = tuple(item for key in sorted(self._chosen) for item in self._chosen[key])
        inside = {self._candidates[key].key for key in self._chosen}
        omitted: dict[str, Omitted] = {}
        for key, why in sorted(self._left_out.items()):
            candidate = self._candidates[key]
            if candidate.key not in inside:
                symbol = candidate.symbol
                omitted.setdefault(candidate.key, Omitted(symbol.name, symbol.path, f"{why}; {candidate.reason}"))
        return Slice(items, tuple(omitted.values()))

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
                    candidate = self._located(candidate)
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
        elif candidate.text is None:
            self._sources.document(symbol.path)
        moved = symbol.line - candidate.symbol.line
        sites = sorted({max(min(site + moved, symbol.end_line), symbol.start_line) for site in candidate.sites})
        return replace(candidate, symbol=symbol, sites=sites)

    def _is_long_class(self, key: int) -> bool:
        symbol = self._candidates[key].symbol
        return symbol.kind in ("class", "interface") and symbol.end_line - symbol.line > _LONG_CLASS_LINES

    def _lines(self, key: int) -> list[str]:
        symbol = self._candidates[key].symbol
        return self._sources.lines(symbol.path, symbol.cell)

    def _extent(self, key: int) -> _Range:
        symbol = self._candidates[key].symbol
        return symbol.start_line, symbol.end_line

    def _take_whole(self, key: int) -> bool:
        return self._take(key, self._items(key, [self._extent(key)]))

    def _take_brief(self, key: int) -> None:
        self._take(key, self._items(key, *_brief_ranges(self._candidates[key], self._lines(key))))

    def _widen_target(self, key: int) -> None:
        """The rest of a class is of use only if all of it fits."""
        own = self._chosen.get(key, [])
        if own and all(item.is_whole for item in own):
            return
        if not self._take_whole(key) and not (own and self._is_long_class(key)):
            self._fit(key, self._room + sum(item.tokens for item in own))

    def _fit(self, key: int, room: int) -> None:
        """As much of a candidate as fits in `room`."""
        candidate = self._candidates[key]
        if candidate.text is not None:
            if item := _cut_in_middle(self._item(candidate, *self._extent(key), candidate.text), room, self._count):
                self._chosen[key] = [item]
            return
        pieces = self._items(key, [self._extent(key)])
        fitted = []
        for piece in pieces:
            if item := cut_to_fit(piece, room, self._count, next(iter(candidate.sites), None)):
                fitted.append(item)
                room -= item.tokens
        if fitted or not pieces:
            self._take(key, fitted)

    def _take(self, key: int, items: list[Item]) -> bool:
        """Put `items` in as candidate `key`, if they fit, in place of the later items that they contain."""
        others = {
            other: [old for old in kept if other < key or not any(_contains(new, old) for new in items)]
            for other, kept in self._chosen.items()
            if other != key
        }
        room = self._budget - sum(item.tokens for kept in others.values() for item in kept)
        if items and (room < _LEAST_TOKENS or sum(len(item.text.split()) for item in items) > 2 * room):
            return False
        items = [item if item.tokens else counted(item, self._count) for item in items]
        if sum(item.tokens for item in items) > room:
            return False
        self._chosen = {**others, key: items}
        return True

    def _items(self, key: int, ranges: list[_Range], extent: str = "") -> list[Item]:
        """Those of the lines that earlier candidates have not brought, not yet counted."""
        candidate = self._candidates[key]
        lines = self._lines(key)
        symbol = candidate.symbol
        held = {
            number
            for other, kept in self._chosen.items()
            if other != key and self._candidates[other].text is None
            for item in kept
            if (item.path, item.cell) == (symbol.path, symbol.cell)
            and (other < key or not any(start <= item.start_line and item.end_line <= end for start, end in ranges))
            for number in range(item.start_line, item.end_line + 1)
        }
        free = [piece for start, end in ranges for piece in _without(start, min(end, len(lines)), held, lines)]
        if free != ranges and any(n in held for start, end in ranges for n in range(start, end + 1)):
            extent = "the rest"
        if free == [self._extent(key)]:
            extent = ""
        return [self._item(candidate, start, end, "\n".join(lines[start - 1 : end]), extent) for start, end in free]

    def _item(self, candidate: Candidate, start: int, end: int, text: str, extent: str = "") -> Item:
        symbol = candidate.symbol
        reason = f"{candidate.reason}; {extent}" if extent else candidate.reason
        is_whole = (start, end) == (symbol.start_line, symbol.end_line)
        return Item(symbol.name, symbol.path, symbol.cell, start, end, text, 0, reason, candidate.confirmed, is_whole)


def _without(start: int, end: int, held: set[int], lines: list[str]) -> list[_Range]:
    """The runs of lines that are not held, unless they are blank."""
    runs: list[_Range] = []
    for number in range(start, end + 1):
        if number in held:
            continue
        if runs and runs[-1][1] == number - 1:
            runs[-1] = (runs[-1][0], number)
        else:
            runs.append((number, number))
    return [(first, last) for first, last in runs if any(map(str.strip, lines[first - 1 : last]))]


def _contains(outer: Item, inner: Item) -> bool:
    same_text = (outer.path, outer.cell) == (inner.path, inner.cell) and not inner.name.startswith(NOT_SOURCE)
    return same_text and outer.start_line <= inner.start_line and inner.end_line <= outer.end_line


# Which lines of a candidate to show


def _brief_ranges(candidate: Candidate, lines: list[str]) -> tuple[list[_Range], str]:
    """The least that is of use, and what to call that."""
    symbol = candidate.symbol
    is_short = symbol.end_line - symbol.line < (_SHORT_LINES // 3 if candidate.is_brief else _SHORT_LINES)
    if is_short and (symbol.kind != "module" or candidate.role == "match"):
        return [(symbol.start_line, symbol.end_line)], ""
    if not candidate.sites and symbol.kind in ("cell", "section"):
        return [(symbol.start_line, min(symbol.start_line + _SHORT_LINES - 1, symbol.end_line))], "excerpt"
    if not candidate.sites:
        start = symbol.start_line if symbol.line - symbol.start_line <= _DECORATOR_LINES else symbol.line
        return [(start, symbol.head_line)], "signature only"
    before, after = _AROUND_BRIEFLY if candidate.is_brief else _AROUND_CALL
    ranges: list[_Range] = []
    for site in candidate.sites[:_MAX_SITES]:
        start = max(symbol.start_line, site - before)
        end = min(symbol.end_line, max(site + after, _end_of_call(lines, site)))
        if ranges and start <= ranges[-1][1] + _AROUND_CALL[0]:  # Close enough to join.
            ranges[-1] = (ranges[-1][0], max(end, ranges[-1][1]))
        else:
            ranges.append((start, end))
    more = len(candidate.sites) - _MAX_SITES
    return ranges, f"excerpt, {more} more places" if more > 0 else "excerpt"


def _is_worth_whole(candidate: Candidate) -> bool:
    symbol = candidate.symbol
    if symbol.kind == "module" or candidate.is_brief:
        return False
    role = "base" if symbol.kind in ("class", "interface") and candidate.role != "match" else candidate.role
    return symbol.end_line - symbol.line < _WHOLE_UP_TO.get(role, 0)


def _end_of_call(lines: list[str], site: int) -> int:
    """The line that closes the brackets which this one opens."""
    depth = 0
    for number, line in enumerate(lines[site - 1 : site + _STATEMENT_LINES], site):
        depth += line.count("(") - line.count(")")
        if depth <= 0:
            return number
    return site + _STATEMENT_LINES


# Cutting an item to size


def counted(item: Item, count: Count) -> Item:
    return replace(item, tokens=count(item.block))


def cut_to_fit(item: Item, room: int, count: Count, around: int | None = None) -> Item | None:
    """`item` counted, or as many lines as fit, with a reason that says so: the first, or those `around` a line."""
    if len(item.text) <= room * _CHARACTERS_PER_TOKEN:
        item = counted(item, count)
        if item.tokens <= room:
            return item
    lines = item.text.split("\n")

    def some(size: int) -> Item:
        skipped = min(max((around or 0) - item.start_line - size * 2 // 3, 0), len(lines) - size)
        start = item.start_line + skipped
        text = "\n".join(lines[skipped : skipped + size])
        reason = f"{item.reason}; {'' if skipped else 'first '}{size} of {len(lines)} lines"
        cut = replace(item, text=text, start_line=start, end_line=start + size - 1, reason=reason, is_whole=False)
        return counted(cut, count) if len(text) <= room * _CHARACTERS_PER_TOKEN else replace(cut, tokens=room + 1)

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
    keep = room * 4
    while keep > 20:
        shorter = counted(replace(item, text=without_middle(item.text, keep)), count)
        if shorter.tokens <= room:
            return shorter
        keep = keep * 3 // 4
    return None
