"""What really happened in this kernel: questions to the journal, about the cells as they now stand."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from jupyter_wes.notebook.journal import ABSENT, Cell, CellRun, Kind, Subject
from jupyter_wes.notebook.matching import SCRATCH, positions_of
from jupyter_wes.notebook.sharing import Share


class PastRuns:
    """`last` has each cell's last run, by position. `made` are the variables that a fresh kernel would not have."""

    def __init__(self, runs: Sequence[CellRun], cells: Sequence[Cell]) -> None:
        self._same_code: defaultdict[str, list[CellRun]] = defaultdict(list)
        self._writers: defaultdict[Subject, list[CellRun]] = defaultdict(list)
        for run in runs:
            self._same_code[run.digest].append(run)
            for subject in run.writes:
                self._writers[subject].append(run)
        self._positions = positions_of(runs, cells)
        self.last = {self._positions[run.number]: run for run in runs if run.number in self._positions}
        self.made = _made_by(runs)

    def position_of(self, run: CellRun) -> int | None:
        """Where its cell is now. None for one that is gone, and for code that was no cell's."""
        return self._positions.get(run.number)

    def of_same_code(self, cell: Cell) -> Sequence[CellRun]:
        """In whichever cell, oldest first."""
        return self._same_code.get(cell.effects.digest, [])

    def writers(self, subject: Subject) -> Sequence[CellRun]:
        return self._writers.get(subject, [])

    def writer(self, subject: Subject, before: CellRun | None = None) -> CellRun | None:
        """The last run that wrote it."""
        writers = self.writers(subject)
        count = bisect_left(writers, before.number, key=lambda run: run.number) if before else len(writers)
        return writers[count - 1] if count else None

    def changer(self, subject: Subject, before: CellRun) -> CellRun | None:
        """The last writer that did more than pass it on."""
        run = self.writer(subject, before)
        while run and subject in run.reads and not has_changed(run, subject):
            run = self.writer(subject, run)
        return run

    def keeps(self, share: Share, before: CellRun | None = None) -> bool:
        """Whether this kernel has the two as a fresh run does. A tie ends when a name is bound to an equal value."""
        runs = [run for subject in (share.changed, share.other) if (run := self.writer(subject, before))]
        shares = max(runs, key=lambda run: run.number).shares if runs else {}
        is_tied = share.other in shares.get(share.changed, ()) or share.changed in shares.get(share.other, ())
        return is_tied == share.is_tied

    def is_out_of_order(self, by: CellRun, subject: Subject, reader: int) -> bool:
        """Whether a fresh run could not give the cell at `reader` what that run had left."""
        if position := self.position_of(by):
            return position >= reader
        # Without ids, a run that made it anew and matches no cell is likely its source's, from before an edit.
        return by.cell_id is not None or subject in by.reads

    def did_without(self, subject: Subject, cell: Cell) -> bool:
        """Whether the cell has run while the name was not bound, as when it is in a branch that is not taken."""
        if any(not run.has_failed and run.reads.get(subject, ABSENT) == ABSENT for run in self.of_same_code(cell)):
            return True
        before_edits = (run for run in self.writers(subject) if self.position_of(run) == cell.position)
        return any(run.reads.get(subject) == ABSENT for run in before_edits)

    def lost_seeding(self, subject: Subject, run: CellRun, position: int) -> CellRun | None:
        """The run that seeded a generator for this one, given that no cell above `position` seeds it now."""
        if subject.kind != Kind.STATE or not subject.name.endswith("random seed"):
            return None
        seeding = self.writer(subject, before=run)
        while seeding and subject in seeding.reads:  # That was a draw.
            seeding = self.writer(subject, before=seeding)
        if seeding is None or seeding.digest == SCRATCH:
            return None
        # A second Run All leaves the seed of a cell below for the unseeded draws above it.
        is_below = (self.position_of(seeding) or 0) > position
        return None if is_below else seeding


def has_changed(run: CellRun, subject: Subject) -> bool:
    return subject in run.writes and not run.writes[subject].matches(run.reads.get(subject, ABSENT))


def _made_by(runs: Sequence[CellRun]) -> set[Subject]:
    """Not a name that was there before any run made it, such as a start-up file's: a fresh kernel has that too."""
    found: dict[Subject, bool] = {}
    for run in runs:
        found.update(
            (subject, False) for subject, value in run.reads.items() if subject not in found and value != ABSENT
        )
        found.update((subject, True) for subject in run.writes if subject not in found)
    return {subject for subject, is_made in found.items() if is_made and subject.kind == Kind.VARIABLE}
