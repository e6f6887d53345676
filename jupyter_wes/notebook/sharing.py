"""Which variables share an object in a fresh run. Equal fingerprints do not tell an alias from a copy."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from jupyter_wes.notebook.journal import Cell, CellRun, Subject


class Share(NamedTuple):
    """The cell at `source` ties the `other` variable to the object that is changed, or else it parts the two."""

    changed: Subject
    other: Subject
    source: int
    is_tied: bool


class Sharing:
    """It is told of the cells from the top down. Of two variables that were never tied it knows nothing."""

    def __init__(self) -> None:
        self._pairs: defaultdict[Subject, dict[Subject, tuple[int, bool]]] = defaultdict(dict)

    def of(self, changed: Iterable[Subject]) -> list[Share]:
        return [Share(each, other, *how) for each in sorted(changed) for other, how in self._pairs[each].items()]

    def note_run(self, cell: Cell, run: CellRun, written: Iterable[Subject]) -> None:
        """Only ties that follow from what the cell names: its run may also have met a later cell's."""
        named = cell.effects.reads | cell.effects.writes
        near = named.union(share.other for share in self.of(named) if share.is_tied)
        for subject in sorted(written):
            tied = run.shares.get(subject, frozenset())
            for other in sorted(self._pairs[subject].keys() | (tied & near)):
                was_tied = self._pairs[subject].get(other, (0, False))[1]
                is_bound = subject not in run.in_place
                if (other in tied) != was_tied or (was_tied and is_bound):
                    self._pairs[subject][other] = self._pairs[other][subject] = (cell.position, other in tied)

    def forget(self, bound: Iterable[Subject]) -> None:
        """For a cell that has yet to run."""
        for subject in bound:
            for other in self._pairs.pop(subject, ()):
                del self._pairs[other][subject]
