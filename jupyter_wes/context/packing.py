"""Fits candidates into a token budget: first each in its brief form, then whole where there is room."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

from jupyter_wes.context.items import Item, Omitted, Slice
from jupyter_wes.context.neighbours import Candidate
from jupyter_wes.errors import WesError
from jupyter_wes.graph.sources import Sources

Count = Callable[[str], int]
OVER_BUDGET = "over the budget"
_TARGET_SHARE = 0.6  # What the targets may take before their callers have had a turn.
_SHORT_LINES = 12
_LINES_BEFORE, _LINES_AFTER = 5, 4
_LONG_CALLER_LINES = 60
_LONG_CALLEE_LINES = 25
_MAX_CONSIDERED = 150


def counted(item: Item, count: Count) -> Item:
    return replace(item, tokens=count(item.block))


def cut_to_fit(item: Item, room: int, count: Count) -> Item | None:
    """`item`, or as many of its first lines as fit, with a reason that says so."""
    if item.tokens <= room:
        return item
    lines = item.text.split("\n")

    def first(n: int) -> Item:
        reason = f"{item.reason}; first {n} of {len(lines)} lines"
        return counted(replace(item, text="\n".join(lines[:n]), end_line=item.start_line + n - 1, reason=reason), count)

    fitting = bisect_right(range(1, min(len(lines), max(room, 1))), room, key=lambda n: first(n).tokens)
    return first(fitting) if fitting and first(fitting).tokens <= room else None


class Packer:
    def __init__(self, sources: Sources, count: Count, budget: int, fixed: list[Item]) -> None:
        """`fixed` items are in already."""
        self._sources = sources
        self._count = count
        self._budget = budget
        self._chosen: dict[int, list[Item]] = {-1: fixed}

    def pack(self, candidates: list[Candidate]) -> Slice:
        left_out: dict[int, str] = {}
        targets = sum(c.role == "target" and not c.passed_over for c in candidates)
        target_room = int(self._room * (_TARGET_SHARE if len(candidates) > targets else 1)) // max(targets, 1)
        placed: dict[int, Candidate] = {}
        for key, candidate in enumerate(candidates):
            if candidate.passed_over:
                left_out[key] = candidate.passed_over
                continue
            try:
                if len(placed) < _MAX_CONSIDERED:
                    placed[key] = self._located(candidate)
                if key not in placed or not self._take(key, self._brief(placed[key], target_room)):
                    left_out[key] = OVER_BUDGET
            except WesError as error:
                left_out[key] = str(error)
        for key, candidate in placed.items():
            if candidate.role == "target":
                own = sum(item.tokens for item in self._chosen.get(key, ()))
                fitted = cut_to_fit(self._whole(candidate), self._room + own, self._count)
                if fitted and (
                    key in left_out or candidate.symbol.kind != "class" or fitted.end_line == candidate.symbol.end_line
                ):
                    self._take(key, [fitted])
            elif key in self._chosen and _is_worth_whole(candidate):
                self._take(key, [self._whole(candidate)])
        omitted = [
            Omitted(candidates[key].symbol.name, candidates[key].symbol.path, f"{why}; {candidates[key].reason}")
            for key, why in left_out.items()
            if key not in self._chosen
        ]
        return Slice(tuple(item for key in sorted(self._chosen) for item in self._chosen[key]), tuple(omitted))

    @property
    def _room(self) -> int:
        return self._budget - sum(item.tokens for items in self._chosen.values() for item in items)

    def _take(self, key: int, items: list[Item]) -> bool:
        """Put `items` in as candidate `key`, if they fit. No line is sent twice over."""
        if not items:
            return False
        others = {k: kept for k, kept in self._chosen.items() if k != key}
        items = [i for i in items if not any(_contains(o, i) for kept in others.values() for o in kept)]
        others = {
            k: [o for o in kept if k < key or not any(_contains(i, o) for i in items)] for k, kept in others.items()
        }
        if sum(item.tokens for kept in (items, *others.values()) for item in kept) > self._budget:
            return False
        self._chosen = {**others, key: items}
        return True

    def _located(self, candidate: Candidate) -> Candidate:
        symbol = self._sources.current(candidate.symbol)
        moved = symbol.line - candidate.symbol.line
        sites = sorted(min(site + moved, symbol.end_line) for site in candidate.sites)
        return replace(candidate, symbol=symbol, sites=sites)

    def _brief(self, candidate: Candidate, target_room: int) -> list[Item]:
        symbol = candidate.symbol
        if candidate.role == "target":
            fitted = cut_to_fit(self._whole(candidate), target_room, self._count)
            return [fitted] if fitted else []
        if symbol.end_line - symbol.line < _SHORT_LINES and symbol.kind != "module":
            return [self._whole(candidate)]
        if not candidate.sites:
            return [self._item(candidate, symbol.line, symbol.head_line, "signature only")]
        ranges: list[list[int]] = []
        for site in candidate.sites:
            start, end = (
                max(symbol.start_line, site - _LINES_BEFORE),
                min(symbol.end_line, site + _LINES_AFTER),
            )
            if ranges and start <= ranges[-1][1] + _LINES_BEFORE:
                ranges[-1][1] = end
            else:
                ranges.append([start, end])
        return [self._item(candidate, start, end, "excerpt") for start, end in ranges]

    def _whole(self, candidate: Candidate) -> Item:
        return self._item(candidate, candidate.symbol.start_line, candidate.symbol.end_line)

    def _item(self, candidate: Candidate, start: int, end: int, extent: str = "") -> Item:
        symbol = candidate.symbol
        text = "\n".join(self._sources.lines(symbol.path, symbol.cell)[start - 1 : end])
        reason = f"{candidate.reason}; {extent}" if extent else candidate.reason
        item = Item(symbol.name, symbol.path, symbol.cell, start, end, text, 0, reason, candidate.confirmed)
        return counted(item, self._count)


def _is_worth_whole(candidate: Candidate) -> bool:
    symbol = candidate.symbol
    if symbol.kind == "module" or not candidate.confirmed:
        return False
    if candidate.role == "implementation" and symbol.kind != "class":
        return True
    return symbol.end_line - symbol.line < (_LONG_CALLER_LINES if candidate.sites else _LONG_CALLEE_LINES)


def _contains(outer: Item, inner: Item) -> bool:
    same_text = (outer.path, outer.cell) == (inner.path, inner.cell)
    return same_text and outer.start_line <= inner.start_line and inner.end_line <= outer.end_line
