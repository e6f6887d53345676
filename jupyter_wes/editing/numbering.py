"""Which cell a model means by a number.

It writes a whole reply before it sees a result. So all through the reply, a number means the cell that had it when the
model last saw the notebook, whatever the reply or the user has inserted, moved or deleted since.
"""

import textwrap
from dataclasses import dataclass, replace
from itertools import groupby

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied, find_again
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError
from jupyter_wes.syntax.document import Document, Part, source_digest
from jupyter_wes.syntax.shown import shown_text

_MOST_NAMED = 12
_NAME_WIDTH = 32


@dataclass(frozen=True)
class Numbering:
    """`known` is the notebook as the model saw it, with its own changes since.

    `numbers` has the number that each of those cells had then, or None for a new one. There were `count` of them.
    """

    path: str
    known: Document
    numbers: tuple[int | None, ...]
    count: int
    is_changed: bool = False  # By the model, since it saw it.
    moved: frozenset[int | None] = frozenset()  # The numbers of the cells that the model has moved.

    @classmethod
    def of(cls, path: str, document: Document | None) -> "Numbering":
        document = document or Document(())
        count = len(document.parts)
        return cls(path, document, tuple(range(1, count + 1)), count)

    def agrees_with(self, other: "Numbering") -> bool:
        return self.numbers == other.numbers and source_digest(self.known) == source_digest(other.known)

    def known_cell(self, number: int) -> Part:
        """A number beyond those that there were can only count the new cells too."""
        if number in self.numbers:
            return self.known.parts[self.numbers.index(number)]
        if 0 < number <= self.count:
            raise WesError(f"You have deleted cell {number} of {self.path}. Within a reply, numbers do not shift.")
        if part := self.known.part(number):
            return part
        raise WesError(f"{self.path} has no cell {number}: its cells are 1 to {len(self.known.parts)}.")

    def cell(self, document: Document, number: int) -> Part:
        """The cell of today's `document` that the number means."""
        return self._found(document, self.known_cell(number).cell or 0)

    def has_two_meanings(self, number: int) -> bool:
        return 0 < number <= min(self.count, len(self.numbers)) and self.numbers[number - 1] is None

    def require_one_meaning(self, number: int) -> None:
        """For what would do harm to the wrong cell: a model may well have counted its new cells."""
        if self.has_two_meanings(number):
            raise WesError(f"Cell {number} could mean your new cell, or the one that had that number.")

    def new_cell(self, document: Document, number: int) -> Part:
        """The other meaning of a number that has two."""
        return self._found(document, number)

    def anchor(self, document: Document, number: int, *, is_new: bool = False) -> int:
        """Today's position of what a cell that is put after `number` follows. Those already put there come first.

        But a new cell goes above those that were moved there: to put it below one, the model has that one's number.
        """
        if number > self.count:
            position = self.known_cell(number).cell or 0
        else:
            has_moved = number in self.moved and number in self.numbers
            put_there = {None} if has_moved else {None, *self.moved}
            above = max((other for other in set(self.numbers) - put_there if other and other <= number), default=0)
            position = self.numbers.index(number if has_moved else above) + 1 if has_moved or above else 0
            passed = {None} if is_new else put_there
            while position < len(self.numbers) and self.numbers[position] in passed:
                position += 1
        return self._found(document, position).cell or 0 if position else 0

    def _found(self, document: Document, position: int) -> Part:
        if part := find_again(self.known, position, document):
            return part
        number = self.numbers[position - 1] or position
        raise ConflictError(f"Cell {number} of {self.path} has changed or gone since you saw it.")

    def after(self, document: Document | None, change: Change) -> "Numbering":
        """With a change of the model's, whose position is that in `document`."""
        changed = applied(document, change)
        if document is None or changed is None or change.cell is None:
            return replace(Numbering.of(self.path, changed), is_changed=True)
        cells = list(zip(self.known.parts, self.numbers, strict=True))
        moved = self.moved
        if change.action == ChangeAction.CREATE:
            cells.insert(self._known_position(document, change.cell - 1), (changed.parts[change.cell - 1], None))
        elif (part := find_again(document, change.cell, self.known)) and part.cell:
            _, number = cells.pop(part.cell - 1)
            if change.action == ChangeAction.MOVE:
                target = self._known_position(document, change.target)
                cells.insert(target if target < part.cell else target - 1, (part, number))
                moved |= {number}
            elif change.action != ChangeAction.DELETE:
                cells.insert(part.cell - 1, (changed.parts[change.cell - 1], number))
        parts = tuple(replace(part, cell=position) for position, (part, _) in enumerate(cells, 1))
        numbers = tuple(number for _, number in cells)
        return replace(self, known=replace(changed, parts=parts), numbers=numbers, is_changed=True, moved=moved)

    def _known_position(self, document: Document, position: int) -> int:
        """That of the cell at `position` of `document`, or of the nearest above it that the model knows."""
        above = (find_again(document, each, self.known) for each in range(position, 0, -1))
        return next((part.cell or 0 for part in above if part), 0)

    @property
    def shifts(self) -> str:
        """How the numbers stand for the next reply, such as "4 new, 5-8 were 4-7". Empty if they are as they were."""
        told: list[str] = []
        names_new = 1 < self.numbers.count(None) <= _MOST_NAMED
        for shift, run in groupby(enumerate(self.numbers, 1), lambda cell: cell[1] and cell[0] - cell[1]):
            positions = [position for position, _ in run]
            first, last = positions[0], positions[-1]
            if shift is None and names_new:
                told += (f"{position} new{self._first_words(position)}" for position in positions)
            elif shift is None:
                told.append(f"{_span(first, last)} new")
            elif shift:
                verb = "was" if first == last else "were"
                told.append(f"{_span(first, last)} {verb} {_span(first - shift, last - shift)}")
        return ", ".join(told)

    def _first_words(self, position: int) -> str:
        """Whole words, since a piece of a secret is not known for one."""
        line = shown_text(self.path, self.known.parts[position - 1]).strip().partition("\n")[0]
        words = textwrap.shorten(line, _NAME_WIDTH, placeholder="…", break_long_words=False, break_on_hyphens=False)
        return f" ({words})" if words.strip("…") else ""


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}-{last}"
