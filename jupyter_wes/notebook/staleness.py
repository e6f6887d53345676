"""Which cells are out of date, and why: a pure function of the notebook's cells and the journal of its runs.

It plays a fresh run from the top without running anything. A cell that has run with the inputs that it would now get
is known to leave what it left then. What any other cell leaves is unknown, and so are the results of its readers.
"""

import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from jupyter_wes.notebook.journal import ABSENT, CODE_TYPES, Act, Cell, CellRun, Kind, Subject, Value
from jupyter_wes.notebook.matching import SCRATCH, positions_of
from jupyter_wes.notebook.sharing import Share, Sharing
from jupyter_wes.syntax.document import is_only_for_wes

_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#(?!\w+ *[<\"]).*")  # But for C's `#include`.
_BUILT_IN = frozenset(vars(builtins))


class Why(StrEnum):
    EDITED = "edited"
    NOT_RUN = "not run"  # In this kernel, although a cell below it has.
    CHANGED = "changed"  # The subject is no longer what the cell read.
    OUT_OF_ORDER = "out of order"  # It read what a later cell, a deleted one or the cell itself had left.
    UNDONE = "undone"  # Its change to the subject was lost, when an earlier cell ran again.
    SHARING = "sharing"  # It changed an object that the subject shares in a fresh run or in this kernel, but not both.
    WAITING = "waiting"  # The subject comes from a cell that is out of date, or has failed.
    UNDEFINED = "undefined"  # No cell above defines the subject.
    UNSEEDED = "unseeded"  # It drew from a seed that no cell above sets any more.
    RESTS_ON_UNDEFINED = "rests on undefined"  # The subject comes from a cell with one of the last two.


_BEYOND_RUNNING = (Why.UNDEFINED, Why.UNSEEDED, Why.RESTS_ON_UNDEFINED)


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
    lacks: Subject | None = None  # It rests on this name or seed, which no cell defines.
    after_error: "Expected | None" = None  # Where the source has failed: what a user who goes on regardless has.


@dataclass
class CellState:
    """`needs` and `shares` are what the cells above must have left for it, and `gives` what it writes when it runs."""

    cell: Cell
    run: CellRun | None  # Its last, which its outputs are from.
    causes: list[Cause] = field(default_factory=list)
    needs: dict[Subject, Expected] = field(default_factory=dict)
    gives: set[Subject] = field(default_factory=set)
    shares: list[Share] = field(default_factory=list)

    @property
    def is_edited(self) -> bool:
        return self.run is not None and self.run.digest != self.cell.effects.digest

    @property
    def needs_running(self) -> bool:
        return any(cause.why not in _BEYOND_RUNNING for cause in self.causes)

    @property
    def has_failed(self) -> bool:
        """And would again."""
        return self.run is not None and self.run.has_failed and not self.needs_running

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
        self._just_run = just_run
        self.runs = runs
        self.now = now
        self._same_code: defaultdict[str, list[CellRun]] = defaultdict(list)
        self._writers: defaultdict[Subject, list[CellRun]] = defaultdict(list)
        for run in runs:
            self._same_code[run.digest].append(run)
            for subject in run.writes:
                self._writers[subject].append(run)
        self._made = _made_by(runs)
        cells = [cell for cell in cells if has_code(cell.code)]
        self._positions = positions_of(runs, cells)
        last = {self._positions[run.number]: run for run in runs if run.number in self._positions}
        self.states = {cell.position: CellState(cell, last.get(cell.position)) for cell in cells}
        self.reached = max([reached, *last])
        self.expected: dict[Subject, Expected] = {}  # At the last cell that has been reached.
        self._binds_unknown: int | None = None  # The last cell so far that may bind any name, and has yet to run.
        self._sharing = Sharing()
        held: dict[Subject, Expected] = {}
        for position, state in self.states.items():
            self._play(state, held)
            if position <= self.reached:
                self.expected.update((subject, held[subject]) for subject in state.gives if subject in held)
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
        return sorted(each for each in self._made - self.expected.keys() if self.now.get(each, ABSENT) != ABSENT)

    def writer(self, subject: Subject, before: CellRun | None = None) -> CellRun | None:
        """The last run that wrote it."""
        writers = self._writers.get(subject, [])
        count = bisect_left(writers, before.number, key=lambda run: run.number) if before else len(writers)
        return writers[count - 1] if count else None

    def keeps(self, share: Share, before: CellRun | None = None) -> bool:
        """Whether this kernel has the two as a fresh run does. A tie ends when a name is bound to an equal value."""
        runs = [run for subject in (share.changed, share.other) if (run := self.writer(subject, before))]
        shares = max(runs, key=lambda run: run.number).shares if runs else {}
        is_tied = share.other in shares.get(share.changed, ()) or share.changed in shares.get(share.other, ())
        return is_tied == share.is_tied

    def position_of(self, run: CellRun) -> int | None:
        """Where its cell is now. None for one that is gone, and for code that was no cell's."""
        return self._positions.get(run.number)

    def _play(self, state: CellState, held: dict[Subject, Expected]) -> None:
        cell = state.cell
        run = None if state.is_edited else state.run
        reads = sorted(self._reads(state, held))
        state.needs = {subject: expected for subject in reads if (expected := self._input(subject, run, held))}
        changed = cell.effects.writes & cell.effects.reads
        if run:  # A cell that ties a new name to a variable passes on that one's ties.
            changed |= run.in_place | (cell.effects.reads if run.shares else frozenset())
        state.shares = self._sharing.of(changed)
        if run:
            state.causes += self._changed_inputs(state, run, held)
            broken = sorted(self._shares_not_kept(state, run), key=lambda each: each.other in cell.effects.reads)
            state.causes += [Cause(Why.SHARING, each.other, each.source) for each in broken[:1]]
        elif cell.position <= self.reached:
            state.causes.append(Cause(Why.EDITED if state.run else Why.NOT_RUN))
        doubts = list(self._doubts(state, reads))
        if cell.position <= self.reached:
            state.causes += doubts
        lacks = _lacking(state, doubts)

        # Its own run comes first: cells that are alike may leave different values, such as a time or a new figure.
        alike = self._same_code.get(cell.effects.digest, [])
        example = run if run and not state.needs_running else self._example(state, alike, held)
        if example and any(used.written and each not in example.writes for each, used in example.parts.items()):
            # It found its columns set already, so only an earlier run shows under which other names they change.
            same = [each for each in alike if each.in_place and _ends_alike(example, each)]
            example = self._example(state, same, held) or example
        left: dict[Subject, Expected] = {}
        if example:
            for subject, value in _left_by(example, cell, held).items():
                left[subject] = Expected(value, cell.position, lacks)
            if run and state.needs_running and _changed_nothing_more(run, example, state.causes):
                state.causes = doubts
        if example is None or example.has_failed:
            for subject in self._may_write(state, alike, held):
                after_error = (left.get(subject) or held.get(subject)) if example else None
                left[subject] = Expected(None, cell.position, lacks, after_error and _past_errors(after_error))
            for subject, value in _imported_code(state):
                left[subject] = Expected(value, cell.position, lacks)
            if cell.effects.binds_unknown:
                self._binds_unknown = cell.position
        state.gives = set(left)
        if example:
            self._sharing.note_run(cell, example, state.gives & example.writes.keys())
        else:
            self._sharing.forget(cell.effects.writes - cell.effects.reads)
        for subject, expected in left.items():
            # An unseeded generator is in no particular state.
            if subject.kind != Kind.STATE or subject in held or subject not in reads:
                held[subject] = expected

    def _shares_not_kept(self, state: CellState, run: CellRun) -> list[Share]:
        return [share for share in state.shares if share.changed in run.in_place and not self.keeps(share, run)]

    def _reads(self, state: CellState, held: Mapping[Subject, Expected]) -> set[Subject]:
        cell, run = state.cell, state.run
        if run is None:
            return set(cell.effects.reads)
        seen = {subject for subject in run.reads if not self._is_no_input(subject, run, cell, held)}
        if state.is_edited:  # What the text cannot tell is taken to be as it was.
            seen = {
                subject
                for subject in seen
                if subject.kind == Kind.STATE or (subject in run.in_place and subject in held)
            }
        return seen | cell.effects.reads if state.is_edited or run.has_failed else seen

    def _is_no_input(self, subject: Subject, run: CellRun, cell: Cell, held: Mapping[Subject, Expected]) -> bool:
        if subject not in run.likely_bound:
            return _is_stray_alias(subject, run, cell, held)
        below = (state.cell.effects for position, state in self.states.items() if position > cell.position)
        following = next((each for each in below if subject in each.reads or subject in each.writes), None)
        return following is None or subject not in following.reads

    def _input(self, subject: Subject, run: CellRun | None, held: Mapping[Subject, Expected]) -> Expected | None:
        expected = held.get(subject)
        if expected is None:
            may_be_bound = subject.kind == Kind.VARIABLE and subject.name not in _BUILT_IN
            return Expected(None, self._binds_unknown) if may_be_bound and self._binds_unknown else None
        if run and expected.after_error and subject in run.reads and _was_read(expected.after_error, run, subject):
            by = self.writer(subject, before=run)
            if expected.after_error.source != expected.source or (by and by.has_failed):
                return expected.after_error
        return expected

    def _changed_inputs(self, state: CellState, run: CellRun, held: Mapping[Subject, Expected]) -> Iterator[Cause]:
        position = state.cell.position
        if run.has_failed:  # It may lack only what a cell above has made since.
            for subject, needed in state.needs.items():
                if subject not in run.reads and needed.value != ABSENT and not self.writer(subject, before=run):
                    yield Cause(Why.CHANGED if needed.value else Why.WAITING, subject, needed.source)
        for subject in sorted(run.reads):
            if self._is_as_read(run, subject, state.cell, held):
                continue
            by = self._changer(subject, before=run)
            if (expected := state.needs.get(subject)) is None:
                yield Cause(Why.CHANGED, subject, by=by)
            elif by and self._is_out_of_order(by, subject, position):
                yield Cause(Why.OUT_OF_ORDER, subject, expected.source, by)
            else:
                yield Cause(Why.CHANGED if expected.value else Why.WAITING, subject, expected.source, by)

    def _changer(self, subject: Subject, before: CellRun) -> CellRun | None:
        """Not a run that only passed it on."""
        run = self.writer(subject, before)
        while run and subject in run.reads and not _has_changed(run, subject):
            run = self.writer(subject, run)
        return run

    def _is_out_of_order(self, by: CellRun, subject: Subject, reader: int) -> bool:
        """Without ids, a run that made it anew and matches no cell is likely its source's, from before an edit."""
        if position := self.position_of(by):
            return position >= reader
        return by.cell_id is not None or subject in by.reads

    def _is_as_read(self, run: CellRun, subject: Subject, cell: Cell, held: Mapping[Subject, Expected]) -> bool:
        if self._is_no_input(subject, run, cell, held):
            return True
        expected = self._input(subject, run, held)
        if expected and (expected.value != ABSENT or subject.kind == Kind.FILE):
            return _was_read(expected, run, subject)
        if subject.kind == Kind.STATE or (subject.kind == Kind.VARIABLE and subject in self._writers):
            return True  # No run could bring back what it would start from.
        if subject.kind == Kind.FILE and cell.position in self._just_run and run is self.states[cell.position].run:
            return True
        # It comes from outside the notebook. A cell's own change to it is no reason to run that again.
        now = self.now.get(subject, ABSENT)
        return _was_read(Expected(now, 0), run, subject) or (subject in run.writes and now.matches(run.writes[subject]))

    def _example(self, state: CellState, alike: Sequence[CellRun], held: Mapping[Subject, Expected]) -> CellRun | None:
        """An earlier run of this cell that had the inputs which it would now get."""
        for run in reversed(alike):
            is_own = self.position_of(run) == state.cell.position and not run.has_failed
            is_own = is_own and not self._shares_not_kept(state, run)
            if is_own and all(self._is_as_read(run, subject, state.cell, held) for subject in run.reads):
                return run
        return None

    def _doubts(self, state: CellState, reads: Sequence[Subject]) -> Iterator[Cause]:
        run = None if state.is_edited else state.run
        for subject in reads:
            expected = state.needs.get(subject)
            if expected and expected.value != ABSENT:
                if expected.lacks:
                    yield Cause(Why.RESTS_ON_UNDEFINED, subject, expected.source)
            elif subject in self._made and not self._does_without(subject, state, run):
                yield Cause(Why.UNDEFINED, subject, by=self.writer(subject))
            elif run and (seeding := self._lost_seeding(subject, run, state.cell.position)):
                yield Cause(Why.UNSEEDED, subject, by=seeding)

    def _lost_seeding(self, subject: Subject, run: CellRun, position: int) -> CellRun | None:
        """Not one in a cell below, which a second Run All leaves for the unseeded draws above it."""
        if subject.kind != Kind.STATE or not subject.name.endswith("random seed"):
            return None
        seeding = self.writer(subject, before=run)
        while seeding and subject in seeding.reads:
            seeding = self.writer(subject, before=seeding)
        if seeding is None or seeding.digest == SCRATCH:
            return None
        return seeding if (self.position_of(seeding) or 0) <= position else None

    def _does_without(self, subject: Subject, state: CellState, run: CellRun | None) -> bool:
        """As with a name in a branch that is not taken, or one that a loop binds before it is read."""
        if subject.name in _BUILT_IN and (run is None or run.reads.get(subject, ABSENT) == ABSENT):
            return True
        if subject in state.cell.effects.writes and subject not in state.cell.effects.reads:
            return True
        alike = self._same_code.get(state.cell.effects.digest, ())
        if any(not each.has_failed and each.reads.get(subject, ABSENT) == ABSENT for each in alike):
            return True
        own = (each for each in self._writers[subject] if self.position_of(each) == state.cell.position)
        return any(each.reads.get(subject) == ABSENT for each in own)  # So did the cell before it was edited.

    def _may_write(self, state: CellState, alike: Sequence[CellRun], held: Mapping[Subject, Expected]) -> set[Subject]:
        cell, last = state.cell, state.run
        written = {*cell.effects.writes, *(share.other for share in state.shares if share.is_tied and not alike)}
        if last and not state.is_edited:
            written.update(share.other for share in self._shares_not_kept(state, last))
        for run in alike:
            written.update(subject for subject in run.writes if not _is_stray_alias(subject, run, cell, held))
        if last and state.is_edited:  # What the text cannot tell is taken to be as it was.
            for subject in last.writes:
                is_changed = subject in last.in_place and subject in held
                if is_changed or subject.kind != Kind.VARIABLE or cell.effects.binds_unknown:
                    written.add(subject)
        return written

    def _mark_undone(self) -> None:
        """Each cell that changes it below the one that ran again. Not for a name that is merely reused, like `ax`."""
        for subject, expected in self.differing():
            by = self.writer(subject)
            if subject.kind != Kind.VARIABLE or by is None:
                continue
            chain = [self.states[expected.source]]
            while subject in chain[-1].needs and chain[-1].cell.position != self.position_of(by):
                chain.append(self.states[chain[-1].needs[subject].source])
            is_from_above = (self.position_of(by) or expected.source) <= chain[-1].cell.position
            for state in chain[:-1] if is_from_above else ():
                if not state.causes and state.run and _has_changed(state.run, subject):
                    state.causes.append(Cause(Why.UNDONE, subject, state.cell.position, by))


def has_code(source: str) -> bool:
    return not is_only_for_wes(_COMMENT_LINE.sub("", source) if "#" in source else source)


def _made_by(runs: Sequence[CellRun]) -> set[Subject]:
    """Not a name that was there before any run made it, such as a start-up file's: a fresh kernel has that too."""
    found: dict[Subject, bool] = {}
    for run in runs:
        found.update(
            (subject, False) for subject, value in run.reads.items() if subject not in found and value != ABSENT
        )
        found.update((subject, True) for subject in run.writes if subject not in found)
    return {subject for subject, is_made in found.items() if is_made and subject.kind == Kind.VARIABLE}


def _lacking(state: CellState, doubts: Sequence[Cause]) -> Subject | None:
    for cause in doubts:
        is_inherited = cause.why == Why.RESTS_ON_UNDEFINED
        return state.needs[cause.subject].lacks if is_inherited and cause.subject else cause.subject
    return None


def _was_read(expected: Expected, run: CellRun, subject: Subject) -> bool:
    parts = run.parts[subject].read if subject in run.parts else None
    return expected.value is not None and expected.value.matches(run.reads[subject], parts)


def _has_changed(run: CellRun, subject: Subject) -> bool:
    return subject in run.writes and not run.writes[subject].matches(run.reads.get(subject, ABSENT))


def _past_errors(expected: Expected) -> Expected:
    return expected.after_error or expected


def _is_stray_alias(subject: Subject, run: CellRun, cell: Cell, held: Mapping[Subject, Expected]) -> bool:
    """A second name for what the run changed, which a later or a deleted cell had made."""
    is_unnamed = subject.kind == Kind.VARIABLE and subject in run.in_place and subject not in cell.effects.reads
    return is_unnamed and (subject not in held or held[subject].value == ABSENT)


def _imported_code(state: CellState) -> Iterator[tuple[Subject, Value]]:
    """A stale cell's imports bind the same modules, functions and classes again. Their users tell a change in one."""
    run = state.run
    if run and not (state.is_edited or run.has_failed):
        for subject in sorted((state.cell.effects.imported & run.writes.keys()) - run.in_place):
            if run.writes[subject].type in CODE_TYPES:
                yield subject, run.writes[subject]


def _left_by(run: CellRun, cell: Cell, held: Mapping[Subject, Expected]) -> dict[Subject, Value]:
    """A run that only set some columns leaves the others as it would now find them."""
    left = {subject: value for subject, value in run.writes.items() if not _is_stray_alias(subject, run, cell, held)}
    for subject, used in run.parts.items():
        after = left.get(subject) or run.reads.get(subject)  # It may have set them to what they were already.
        if used.written and after and subject in held and (before := _past_errors(held[subject]).value):
            left[subject] = before.with_parts_of(after, used.written)
    return left


def _ends_alike(run: CellRun, other: CellRun) -> bool:
    """In all that the `other` wrote and both touched."""
    after = {**run.reads, **run.writes}
    return run.writes.keys() <= other.writes.keys() and all(
        after[subject].matches(value, run.parts[subject].written if subject in run.parts else None)
        for subject, value in other.writes.items()
        if subject in after
    )


def _changed_nothing_more(run: CellRun, example: CellRun, causes: Sequence[Cause]) -> bool:
    """Whether it only met its own results, and left them alone, as a second `df = df.dropna()` does."""
    after = {**run.reads, **run.writes}
    met = [cause.subject for cause in causes if cause.why not in _BEYOND_RUNNING]
    is_alike = all(subject in after and after[subject].matches(value) for subject, value in example.writes.items())
    return not run.has_failed and is_alike and all(subject in example.writes for subject in met)
