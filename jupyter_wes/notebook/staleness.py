"""Which cells are out of date, and why: a pure function of the notebook's cells and the journal of its runs.

It sets what a fresh run from the top would do (`fresh_run.py`) beside what this kernel did (`past_runs.py`).
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from jupyter_wes.base.text import has_code
from jupyter_wes.notebook.cell_states import Cause, CellState, Expected, Why
from jupyter_wes.notebook.fresh_run import FreshRun
from jupyter_wes.notebook.journal import ABSENT, Cell, CellRun, Kind, Subject, Value
from jupyter_wes.notebook.past_runs import PastRuns, has_changed


class Staleness:
    """`now` has the kernel's variables and states, and the files and definitions of the runs as the disk has them.

    The cells below the last one that has run have no results to be out of date, unless they lie above `reached`.
    A cell that holds only comments and `%wes` has no state. For those `just_run`, a file's change is ignored.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        runs: Sequence[CellRun],
        now: Mapping[Subject, Value],
        reached: int = 0,
        just_run: Collection[int] = (),
    ) -> None:
        cells = [cell for cell in cells if has_code(cell.code)]
        self.runs = runs
        self.now = now
        self.past = PastRuns(runs, cells)
        self.states = {cell.position: CellState(cell, self.past.last.get(cell.position)) for cell in cells}
        self.reached = max([reached, *self.past.last])
        self.expected: dict[Subject, Expected] = {}  # At the last cell that has been reached.
        fresh = FreshRun(self.states, self.past, now, self.reached, just_run)
        for position, state in self.states.items():
            fresh.play(state)
            if position <= self.reached:
                self.expected.update((subject, fresh.held[subject]) for subject in state.gives if subject in fresh.held)
        self._mark_undone()

    @property
    def marked(self) -> list[CellState]:
        return [state for state in self.states.values() if state.causes]

    def after(self, ran: Collection[int]) -> "Staleness":
        """For a refresh that has run those cells, and would never end if a file kept changing, as a log does."""
        causes = (cause for position in ran if position in self.states for cause in self.states[position].causes)
        if not any(cause.subject and cause.subject.kind == Kind.FILE for cause in causes):
            return self
        return Staleness([state.cell for state in self.states.values()], self.runs, self.now, self.reached, set(ran))

    def differing(self) -> Iterator[tuple[Subject, Expected]]:
        """The variables and states that are known to be other than a fresh run would leave them."""
        for subject, expected in self.expected.items():
            is_held = subject.kind in (Kind.VARIABLE, Kind.STATE)
            if is_held and expected.value and not expected.value.matches(self.now.get(subject, ABSENT)):
                yield subject, expected

    def left_over(self) -> list[Subject]:
        """The variables that a run made and that a fresh run would not have. Nothing here ever deletes them."""
        return sorted(each for each in self.past.made - self.expected.keys() if self.now.get(each, ABSENT) != ABSENT)

    def _mark_undone(self) -> None:
        """After `a = []` runs again, a later `a.append(1)` has the same input, but the kernel lacks its change."""
        for subject, expected in self.differing():
            by = self.past.writer(subject)
            if subject.kind != Kind.VARIABLE or by is None:
                continue
            rerun = self.past.position_of(by)
            *changers, start = self._chain(subject, expected.source, rerun)
            if (rerun or expected.source) > start.cell.position:  # The name is merely used again, like `ax`.
                continue
            for state in changers:
                if not state.causes and state.run and has_changed(state.run, subject):
                    state.causes.append(Cause(Why.UNDONE, subject, state.cell.position, by))

    def _chain(self, subject: Subject, last: int, stop: int | None) -> list[CellState]:
        """The cells that hand it on, from the `last` up to the one that makes it, or to the one at `stop`."""
        chain = [self.states[last]]
        while subject in chain[-1].needs and chain[-1].cell.position != stop:
            chain.append(self.states[chain[-1].needs[subject].source])
        return chain
