"""Which cells are out of date, and why: a pure function of the notebook's cells and the journal of its runs.

It plays a fresh run from the top without running anything. A cell that has run with the inputs that it would now get
is known to leave what it left then. What any other cell leaves is unknown, and so are the results of its readers.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from jupyter_wes.notebook.journal import ABSENT, Act, Cell, CellRun, Kind, Subject, Value


class Why(StrEnum):
    EDITED = "edited"
    NOT_RUN = "not run"  # In this kernel, although a cell below it has.
    CHANGED = "changed"  # The subject is no longer what the cell read.
    OUT_OF_ORDER = "out of order"  # It read what a later cell, a deleted one or the cell itself had left.
    UNDONE = "undone"  # Its change to the subject was lost, when an earlier cell ran again.
    WAITING = "waiting"  # The subject comes from a cell that is out of date, or has failed.
    UNDEFINED = "undefined"  # No cell above defines the subject.
    RESTS_ON_UNDEFINED = "rests on undefined"


_BEYOND_RUNNING = (Why.UNDEFINED, Why.RESTS_ON_UNDEFINED)


class Cause(NamedTuple):
    """`source` is the cell that a fresh run takes the subject from, and `by` the run that this kernel had it from."""

    why: Why
    subject: Subject | None = None
    source: int | None = None
    by: CellRun | None = None


class Expected(NamedTuple):
    """What a fresh run holds, from the cell at `source`. The value is None if that has to run for it to be known."""

    value: Value | None
    source: int
    is_doubtful: bool = False  # It rests on a name that no cell defines.


@dataclass
class CellState:
    """`needs` are what the cells above must have left for it, and `gives` what it writes when it runs."""

    cell: Cell
    run: CellRun | None  # Its last, which its outputs are from.
    causes: list[Cause] = field(default_factory=list)
    needs: dict[Subject, Expected] = field(default_factory=dict)
    gives: set[Subject] = field(default_factory=set)

    @property
    def is_edited(self) -> bool:
        return self.run is not None and self.run.digest != self.cell.effects.digest

    @property
    def needs_running(self) -> bool:
        return any(cause.why not in _BEYOND_RUNNING for cause in self.causes)

    @property
    def acts(self) -> frozenset[Act]:
        return self.cell.effects.acts | (self.run.acts if self.run else frozenset())

    def parts_read(self, subject: Subject) -> Collection[str] | None:
        """None for the whole."""
        used = self.run.parts.get(subject) if self.run and not self.is_edited else None
        return used.read if used else None


class Staleness:
    """`now` has the kernel's variables and states, and the files and definitions of the runs as the disk has them.

    The cells below the last one that has run have no results to be out of date, unless they lie above `reached`.
    """

    def __init__(
        self, cells: Sequence[Cell], runs: Sequence[CellRun], now: Mapping[Subject, Value], reached: int = 0
    ) -> None:
        self.runs = runs
        self.now = now
        self._same_code: defaultdict[str, list[CellRun]] = defaultdict(list)
        self._writers: defaultdict[Subject, list[CellRun]] = defaultdict(list)
        for run in runs:
            self._same_code[run.digest].append(run)
            for subject in run.writes:
                self._writers[subject].append(run)
        self.states = {cell.position: CellState(cell, run) for cell, run in _with_last_runs(cells, runs)}
        self._by_id = {state.run.cell_id: at for at, state in self.states.items() if state.run and state.run.cell_id}
        self._by_code = {state.cell.effects.digest: at for at, state in reversed(self.states.items())}
        self._by_number = {state.run.number: at for at, state in self.states.items() if state.run}
        self.reached = max([reached, *(at for at, state in self.states.items() if state.run)])
        self.expected: dict[Subject, Expected] = {}  # At the last cell that has been reached.
        held: dict[Subject, Expected] = {}
        for position, state in self.states.items():
            self._play(state, held)
            if position <= self.reached:
                self.expected.update((subject, held[subject]) for subject in state.gives if subject in held)
        self._mark_undone()

    @property
    def marked(self) -> list[CellState]:
        return [state for state in self.states.values() if state.causes]

    def differing(self) -> Iterator[tuple[Subject, Expected]]:
        """The variables and states that are known to be other than a fresh run would leave them."""
        for subject, expected in self.expected.items():
            is_held = subject.kind in (Kind.VARIABLE, Kind.STATE)
            if is_held and expected.value and not expected.value.matches(self.now.get(subject, ABSENT)):
                yield subject, expected

    def left_over(self) -> list[Subject]:
        """The variables that a run made and that a fresh run would not have. Nothing here ever deletes them."""
        made = (subject for subject in self._writers if subject.kind == Kind.VARIABLE)
        return [subject for subject in made if subject not in self.expected and self.now.get(subject, ABSENT) != ABSENT]

    def writer(self, subject: Subject, before: CellRun | None = None) -> CellRun | None:
        """The last run that wrote it."""
        writers = self._writers.get(subject, [])
        count = bisect_left(writers, before.number, key=lambda run: run.number) if before else len(writers)
        return writers[count - 1] if count else None

    def position_of(self, run: CellRun) -> int | None:
        """Where its cell is now. None for one that is gone, and for code that was no cell's."""
        return self._by_number.get(run.number) or self._by_id.get(run.cell_id or "") or self._by_code.get(run.digest)

    def _play(self, state: CellState, held: dict[Subject, Expected]) -> None:
        cell, run = state.cell, state.run
        is_as_it_ran = run is not None and not state.is_edited
        reads = run.reads.keys() if run and is_as_it_ran and not run.has_failed else cell.effects.reads
        state.needs = {subject: held[subject] for subject in sorted(reads) if subject in held}
        if run and is_as_it_ran:
            state.causes += self._changed_inputs(state, run, held)
        elif cell.position <= self.reached:
            state.causes.append(Cause(Why.EDITED if run else Why.NOT_RUN))
        doubts = list(self._doubts(state, reads, held))
        if cell.position <= self.reached:
            state.causes += doubts

        alike = self._same_code.get(cell.effects.digest, [])
        example = next((each for each in reversed(alike) if self._had_these_inputs(each, held)), None)
        left: Mapping[Subject, Value | None]
        if example:
            left = _left_by(example, held)
            if run and is_as_it_ran and _changed_nothing_more(run, example, state.causes):
                state.causes = doubts
        else:
            left = dict.fromkeys(self._may_write(state, alike))
        state.gives = set(left)
        for subject, value in left.items():
            # An unseeded generator is in no particular state.
            if subject.kind != Kind.STATE or subject in held or subject not in reads:
                held[subject] = Expected(value, cell.position, bool(doubts))

    def _changed_inputs(self, state: CellState, run: CellRun, held: Mapping[Subject, Expected]) -> Iterator[Cause]:
        position = state.cell.position
        if run.has_failed:  # It may lack only what a cell above has made since.
            for subject, expected in state.needs.items():
                if subject not in run.reads and expected.value != ABSENT:
                    yield Cause(Why.CHANGED if expected.value else Why.WAITING, subject, expected.source)
        for subject in run.reads:
            if self._is_as_read(run, subject, held):
                continue
            by = self.writer(subject, before=run)
            if subject not in held:
                yield Cause(Why.CHANGED, subject, by=by)
            elif by and (self.position_of(by) or position) >= position:
                yield Cause(Why.OUT_OF_ORDER, subject, held[subject].source, by)
            else:
                yield Cause(Why.CHANGED if held[subject].value else Why.WAITING, subject, held[subject].source, by)

    def _is_as_read(self, run: CellRun, subject: Subject, held: Mapping[Subject, Expected]) -> bool:
        read = run.reads[subject]
        parts = run.parts[subject].read if subject in run.parts else None
        expected = held.get(subject)
        if expected and expected.value != ABSENT:
            return expected.value is not None and expected.value.matches(read, parts)
        if subject.kind == Kind.STATE or self._is_undefined(subject, held):
            return True
        # It comes from outside the notebook. A cell's own change to it is no reason to run that again.
        now = self.now.get(subject, ABSENT)
        return now.matches(read, parts) or (subject in run.writes and now.matches(run.writes[subject]))

    def _had_these_inputs(self, run: CellRun, held: Mapping[Subject, Expected]) -> bool:
        return not run.has_failed and all(self._is_as_read(run, subject, held) for subject in run.reads)

    def _is_undefined(self, subject: Subject, held: Mapping[Subject, Expected]) -> bool:
        """A name that no run has made, such as a start-up file's, would be there in a fresh kernel too."""
        is_missing = subject not in held or held[subject].value == ABSENT
        return subject.kind == Kind.VARIABLE and is_missing and subject in self._writers

    def _doubts(
        self, state: CellState, reads: Collection[Subject], held: Mapping[Subject, Expected]
    ) -> Iterator[Cause]:
        for subject in sorted(reads):
            if self._is_undefined(subject, held):
                yield Cause(Why.UNDEFINED, subject, by=self.writer(subject))
            elif subject in held and held[subject].is_doubtful:
                yield Cause(Why.RESTS_ON_UNDEFINED, subject, held[subject].source)

    def _may_write(self, state: CellState, alike: Sequence[CellRun]) -> set[Subject]:
        effects, last = state.cell.effects, state.run
        written = {*effects.writes, *(subject for run in alike for subject in run.writes)}
        if last and state.is_edited:  # What the text cannot tell is taken to be as it was.
            is_hidden = effects.binds_unknown
            written |= {s for s in last.writes if is_hidden or s in last.in_place or s.kind == Kind.FILE}
        return written

    def _mark_undone(self) -> None:
        """Not for a name that is merely used again, such as `i` or `ax`."""
        for subject, expected in self.differing():
            state = self.states[expected.source]
            by = self.writer(subject)
            is_from_above = by is not None and (self.position_of(by) or expected.source) < expected.source
            if subject.kind == Kind.VARIABLE and is_from_above and subject in state.needs and not state.causes:
                state.causes.append(Cause(Why.UNDONE, subject, expected.source, by))


def _with_last_runs(cells: Sequence[Cell], runs: Sequence[CellRun]) -> Iterator[tuple[Cell, CellRun | None]]:
    """By its id, or else by its code: a cell that is cut and pasted gets a new id, and some front ends send none."""
    ids = {cell.id for cell in cells}
    by_id = {run.cell_id: run for run in runs if run.cell_id}
    loose: defaultdict[str, list[CellRun]] = defaultdict(list)
    for run in runs:
        if run.cell_id is None or (run.cell_id not in ids and by_id[run.cell_id] is run):
            loose[run.digest].append(run)
    found = []
    for cell in reversed(cells):  # Of cells that are alike, the last takes the latest run.
        others = loose[cell.effects.digest]
        found.append((cell, by_id.get(cell.id or "") or (others.pop() if others else None)))
    return reversed(found)


def _left_by(run: CellRun, held: Mapping[Subject, Expected]) -> dict[Subject, Value]:
    """A run that only set some columns leaves the others as it would now find them."""
    left = dict(run.writes)
    for subject, used in run.parts.items():
        if subject in left and subject in held and (before := held[subject].value):
            left[subject] = before.with_parts_of(left[subject], used.written)
    return left


def _changed_nothing_more(run: CellRun, example: CellRun, causes: Sequence[Cause]) -> bool:
    """Whether it only met its own results, and left them alone, as a second `df = df.dropna()` does."""
    after = {**run.reads, **run.writes}
    met = [cause.subject for cause in causes if cause.why not in _BEYOND_RUNNING]
    is_alike = all(subject in after and after[subject].matches(value) for subject, value in example.writes.items())
    return not run.has_failed and is_alike and all(subject in example.writes for subject in met)
