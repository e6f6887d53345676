"""What the model has already seen of the code as it is now.

Each sent item, oldest first, is laid over today's text. The lines that it shows as they are become *known*, and those
that it shows otherwise *changed*. So moved code is still known, and after A, B, A the last word is B's.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Item
from jupyter_wes.context.retrieval.candidates import NOT_SOURCE, NOTE, OUTPUT, SCHEMA, SELECTION, VALUES, VARIABLE
from jupyter_wes.graph.sources import Sources

_SLACK_LINES = 20
_TELLING_CHARACTERS = 12  # A shorter line, such as `else:`, is found anywhere.


class Sent:
    def __init__(self, sources: Sources, items: Sequence[Item]) -> None:
        self._files: dict[str, _File] = {}
        self._latest = {_slot(item): item for item in items if item.name.startswith(NOT_SOURCE)}
        self._notes = "".join(item.block if item.name.startswith(NOTE) else item.notes for item in items)
        for item in items:
            if not item.name.startswith(NOT_SOURCE):
                if item.path not in self._files:
                    self._files[item.path] = _File(sources, item.path)
                self._files[item.path].lay_over(item)

    def holds(self, item: Item) -> bool:
        if item.name.startswith(NOTE):
            return item.block in self._notes
        if item.name.startswith(NOT_SOURCE):
            last = self._latest.get(_slot(item))
            return last is not None and (last.path, last.text) == (item.path, item.text)
        return item.path in self._files and self._files[item.path].holds(item)

    def has_other_text(self, item: Item) -> bool:
        if item.name.startswith((VARIABLE, SCHEMA)):  # Further lines may only list other columns of the same table.
            last = self._latest.get(_slot(item), item)
            return last.text.partition("\n")[0] != item.text.partition("\n")[0]
        if item.name.startswith(NOT_SOURCE):
            return item.name.startswith((OUTPUT, VALUES)) and _slot(item) in self._latest and not self.holds(item)
        return item.path in self._files and self._files[item.path].has_changed(item)

    def stale(self, sending: Sequence[Item]) -> list[tuple[Item, bool]]:
        """What was sent and is wrong by now even with `sending`, each with whether anything is left of it."""
        found = []
        for path, file in self._files.items():
            found += file.stale([item for item in sending if item.path == path])
        return found


def _slot(item: Item) -> str:
    return SELECTION if item.name == SELECTION else item.key


class _File:
    """Lines count from 0, through all of a notebook's cells."""

    def __init__(self, sources: Sources, path: str) -> None:
        self._sources = sources
        self._lines: list[str] = []
        self._cells: dict[int | None, range] = {}
        self._is_known: dict[int, bool] = {}
        self._wrong: dict[str, list[tuple[Item, set[int]]]] = {}
        self._places: dict[str, list[int]] = {}
        try:
            parts = sources.document(path).parts
        except WesError:
            parts = ()
        for part in parts:
            lines = sources.lines(path, part.cell)
            self._cells[part.cell] = range(len(self._lines), len(self._lines) + len(lines))
            self._lines += lines
        for number, line in enumerate(self._lines):
            self._places.setdefault(line, []).append(number)

    def lay_over(self, item: Item) -> None:
        old = item.text.split("\n")
        was_at = self._cells.get(item.cell, range(0)).start + item.start_line - 1
        own = self._own_lines(item, was_at)
        start = self._find(old, was_at, own)
        if start is not None:
            known = set(range(start, start + len(old)))
            if item.is_whole and item.name.startswith("<cell "):
                own = next(lines for lines in self._cells.values() if start in lines)
            changed = set(own or ()) - known if item.is_whole else set()
        else:
            known, changed = self._compare(old, *self._window(item, old, was_at, own))
        self._is_known |= dict.fromkeys(known, True) | dict.fromkeys(changed, False)
        if changed or not known:
            self._wrong.setdefault(item.name, []).append((item, changed))

    def holds(self, item: Item) -> bool:
        return all(self._is_known.get(n, not self._lines[n].strip()) for n in self._numbers(item))

    def has_changed(self, item: Item) -> bool:
        return any(self._is_known.get(number) is False for number in self._numbers(item))

    def stale(self, sending: list[Item]) -> list[tuple[Item, bool]]:
        renewed = {n for item in sending if not item.name.startswith(NOT_SOURCE) for n in self._numbers(item)}
        found = []
        for name, versions in self._wrong.items():
            changed = {number for _, numbers in versions for number in numbers}
            is_still_wrong = any(not self._is_known[number] for number in changed - renewed)
            if (is_still_wrong or not changed) and all(item.name != name for item in sending):
                found.append((versions[-1][0], bool(changed)))
        return found

    def _numbers(self, item: Item) -> range:
        return self._cells.get(item.cell, range(0))[item.start_line - 1 : item.end_line]

    def _own_lines(self, item: Item, was_at: int) -> range | None:
        """Where the item's symbol is now. A cell's name is only its position, which says little."""
        if not self._cells or item.name.startswith("<cell "):
            return None
        if item.name == item.path:
            return self._cells.get(item.cell) if item.is_whole else None
        named = [s for s in self._sources.symbols(item.path) if s.name == item.name and s.cell in self._cells]
        places = [self._cells[s.cell][s.start_line - 1 : s.end_line] for s in named if s.kind != "module"]
        return min(places, key=lambda lines: abs(lines.start - was_at), default=None)

    def _find(self, old: list[str], was_at: int, own: range | None) -> int | None:
        starts = [n for n in self._places.get(old[0], ()) if self._lines[n : n + len(old)] == old]
        return min((n for n in starts if own is None or n in own), key=lambda n: abs(n - was_at), default=None)

    def _window(self, item: Item, old: list[str], was_at: int, own: range | None) -> tuple[range, bool]:
        """The lines that a changed item has become, and whether it stood for all of them."""
        if own:
            return own, item.is_whole
        if item.name != item.path and not item.name.startswith(("<", f"{item.path}:")) and not item.name.isupper():
            return range(0), False  # The symbol is gone.
        around = self._surroundings(old)
        if item.cell is None:
            return around or range(len(self._lines))[was_at : was_at + len(old)], False
        cells = (lines for lines in self._cells.values() if around and self._shares_line(old, lines))
        return next(cells, self._cells.get(item.cell, range(0))), item.is_whole

    def _shares_line(self, old: list[str], lines: range) -> bool:
        return any(len(places := self._places.get(line, [])) == 1 and places[0] in lines for line in old)

    def _compare(self, old: list[str], window: range, is_whole: bool) -> tuple[set[int], set[int]]:
        """The lines that `old` shows rightly, and those that it shows wrongly."""
        if not window:
            return set(), set()
        new = self._lines[window.start : window.stop]
        edits = SequenceMatcher(None, old, new, autojunk=len(old) > 300).get_opcodes()
        known: set[int] = set()
        changed: set[int] = set()
        for position, (kind, old_start, old_end, start, end) in enumerate(edits):
            if kind != "equal" and not is_whole and len(edits) > 1:
                # The window is wider than what was sent.
                if position == 0:
                    start = max(start, end - (old_end - old_start))
                elif position == len(edits) - 1:
                    end = min(end, start + old_end - old_start)
            if kind == "equal":
                known.update(window[start:end])
            else:
                changed.update(window[start:end])
            if kind == "delete":
                changed.add(window[max(start - 1, 0)])
        return known - changed, changed

    def _surroundings(self, old: list[str]) -> range | None:
        """Around where most of the telling lines are now, if any is left."""
        shifts = sorted(
            places[0] - offset
            for offset, line in enumerate(old)
            if len(line.strip()) >= _TELLING_CHARACTERS and len(places := self._places.get(line, [])) == 1
        )
        if not shifts:
            return None
        start = shifts[len(shifts) // 10]
        end = shifts[-1 - len(shifts) // 10] + len(old)
        return range(max(start - _SLACK_LINES, 0), min(end + _SLACK_LINES, len(self._lines)))
