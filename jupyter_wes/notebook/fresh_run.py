"""Plays a fresh run from the top without running anything.

Each cell goes through three steps. What would it get from the cells above? Did its last run get that? What would it
leave for the cells below? The last is known if it has an example: a past run with the inputs that it would now get.
What any other cell leaves is unknown, and so are the results of its readers.
"""

import ast
import builtins
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache

from jupyter_wes.notebook.cell_states import BEYOND_RUNNING, Cause, CellState, Expected, Why
from jupyter_wes.notebook.journal import ABSENT, CODE_TYPES, Cell, CellRun, Kind, Subject, Value, variable
from jupyter_wes.notebook.past_runs import PastRuns
from jupyter_wes.notebook.sharing import Share, Sharing

_BUILT_IN = frozenset(vars(builtins))
_IMMUTABLE = frozenset(
    {"int", "float", "complex", "bool", "str", "bytes", "NoneType", "range", "int64", "float64", "Decimal"}
    | {"date", "datetime", "timedelta", "Timestamp", "PosixPath", "WindowsPath"}
)


class FreshRun:
    """`play` takes the cells from the top down, and fills in each one's state. `held` is what they have left so far.

    The arguments are as in `Staleness`.
    """

    def __init__(
        self,
        states: Mapping[int, CellState],
        past: PastRuns,
        now: Mapping[Subject, Value],
        reached: int,
        just_run: Collection[int],
    ) -> None:
        self.held: dict[Subject, Expected] = {}
        self._states = states
        self._past = past
        self._now = now
        self._reached = reached
        self._just_run = just_run
        self._binds_unknown: int | None = None  # The last cell so far that may bind any name, and has yet to run.
        self._sharing = Sharing()

    def play(self, state: CellState) -> None:
        cell, run = state.cell, state.current_run
        is_reached = cell.position <= self._reached
        reads = sorted(self._reads(state))
        state.needs = {subject: expected for subject in reads if (expected := self._input(subject, run))}
        state.shares = self._sharing.of(_may_change(state))

        if run:
            if run.was_interrupted:
                state.causes.append(Cause(Why.INTERRUPTED))
            state.causes += [Cause(Why.CACHED, subject) for subject in sorted(run.set_in_vain)]
            state.causes += self._changed_inputs(state, run)
            state.causes += self._changed_sharing(state, run)
        elif is_reached:
            state.causes.append(Cause(Why.EDITED if state.run else Why.NOT_RUN))
        doubts = list(self._doubts(state, reads))
        if is_reached:
            state.causes += doubts

        example = self._best_example(state)
        if run and example and state.needs_running and _changed_nothing_more(run, example, state.causes):
            state.causes = doubts
        self._pass_on(state, example, reads, _lacking(state, doubts))

    # What the cell would get

    def _reads(self, state: CellState) -> set[Subject]:
        cell, run = state.cell, state.run
        if run is None:
            return set(cell.effects.reads)
        seen = {subject for subject in run.reads if not self._is_no_input(subject, run, cell)}
        if state.is_edited:  # What the text cannot tell is taken to be as it was.
            untold = {each for each in seen if each.kind == Kind.STATE or (each in run.in_place and each in self.held)}
            return untold | cell.effects.reads
        return seen | cell.effects.reads if run.has_failed else seen  # A failed run did not get to all of its text.

    def _is_no_input(self, subject: Subject, run: CellRun, cell: Cell) -> bool:
        """The journal has it among the reads, but no result rests on it."""
        if subject in run.likely_bound:  # Or else each loop over `i` would depend on the one before.
            return not self._is_read_below(subject, cell)
        return self._is_stray_alias(subject, run, cell)

    def _is_read_below(self, subject: Subject, cell: Cell) -> bool:
        below = (state.cell.effects for position, state in self._states.items() if position > cell.position)
        following = next((each for each in below if subject in each.reads or subject in each.writes), None)
        return following is not None and subject in following.reads

    def _is_stray_alias(self, subject: Subject, run: CellRun, cell: Cell) -> bool:
        """A second name for what the run changed, which a later or a deleted cell had made."""
        is_unnamed = subject.kind == Kind.VARIABLE and subject in run.in_place and subject not in cell.effects.reads
        return is_unnamed and (subject not in self.held or self.held[subject].value == ABSENT)

    def _input(self, subject: Subject, run: CellRun | None) -> Expected | None:
        """None if it comes from no cell above."""
        expected = self.held.get(subject)
        if expected is None:
            may_be_bound = subject.kind == Kind.VARIABLE and subject.name not in _BUILT_IN
            return Expected(None, self._binds_unknown) if may_be_bound and self._binds_unknown else None
        # A user who went on after an error is not told to run those cells again.
        instead = expected.after_error
        if run and instead and subject in run.reads and _was_read(instead.value, run, subject):
            by = self._past.writer(subject, before=run)
            is_from_above_the_error = instead.source != expected.source
            if is_from_above_the_error or (by and by.has_failed):
                return instead
        return expected

    # Whether its last run got that

    def _changed_inputs(self, state: CellState, run: CellRun) -> Iterator[Cause]:
        if run.has_failed:  # It may lack only what a cell above has made since.
            for subject, needed in state.needs.items():
                was_missing = subject not in run.reads and not self._past.writer(subject, before=run)
                if was_missing and needed.value != ABSENT:
                    yield Cause(Why.CHANGED if needed.value else Why.WAITING, subject, needed.source)
        for subject in sorted(run.reads):
            if self._is_as_read(run, subject, state.cell):
                continue
            by = self._past.changer(subject, before=run)
            if (expected := state.needs.get(subject)) is None:
                yield Cause(Why.CHANGED, subject, by=by)
            elif by and self._past.is_out_of_order(by, subject, state.cell.position):
                yield Cause(Why.OUT_OF_ORDER, subject, expected.source, by)
            else:
                yield Cause(Why.CHANGED if expected.value else Why.WAITING, subject, expected.source, by)

    def _is_as_read(self, run: CellRun, subject: Subject, cell: Cell) -> bool:
        if self._is_no_input(subject, run, cell):
            return True
        expected = self._input(subject, run)
        if expected and (expected.value != ABSENT or subject.kind == Kind.FILE):
            return _was_read(expected.value, run, subject)
        if subject.kind == Kind.STATE or (subject.kind == Kind.VARIABLE and self._past.writers(subject)):
            return True  # No run could bring back what it would start from. `_doubts` tells of that.
        has_just_run = cell.position in self._just_run and run is self._states[cell.position].run
        if subject.kind == Kind.FILE and has_just_run:
            return True
        # It comes from outside the notebook. A cell's own change to it is no reason to run that again.
        now = self._now.get(subject, ABSENT)
        return _was_read(now, run, subject) or (subject in run.writes and now.matches(run.writes[subject]))

    def _changed_sharing(self, state: CellState, run: CellRun) -> list[Cause]:
        """One cause is enough. A variable that the cell does not name is the more surprising."""
        broken = sorted(self._shares_not_kept(state, run), key=lambda each: each.other in state.cell.effects.reads)
        return [Cause(Why.SHARING, each.other, each.source) for each in broken[:1]]

    def _shares_not_kept(self, state: CellState, run: CellRun) -> list[Share]:
        return [share for share in state.shares if share.changed in run.in_place and not self._past.keeps(share, run)]

    def _doubts(self, state: CellState, reads: Sequence[Subject]) -> Iterator[Cause]:
        """The causes that running cannot mend."""
        run = state.current_run
        for subject in reads:
            expected = state.needs.get(subject)
            if expected and expected.value != ABSENT:
                if expected.lacks:
                    yield Cause(Why.RESTS_ON_UNDEFINED, subject, expected.source)
            elif subject in self._past.made and not self._does_without(subject, state):
                yield Cause(Why.UNDEFINED, subject, by=self._past.writer(subject))
            elif run and (seeding := self._past.lost_seeding(subject, run, state.cell.position)):
                yield Cause(Why.UNSEEDED, subject, by=seeding)

    def _does_without(self, subject: Subject, state: CellState) -> bool:
        effects, run = state.cell.effects, state.current_run
        means_the_builtin = subject.name in _BUILT_IN and (run is None or run.reads.get(subject, ABSENT) == ABSENT)
        only_binds_it = subject in effects.writes and subject not in effects.reads
        return means_the_builtin or only_binds_it or self._past.did_without(subject, state.cell)

    # What it would leave

    def _best_example(self, state: CellState) -> CellRun | None:
        run, alike = state.current_run, self._past.of_same_code(state.cell)
        # Its own run comes first: cells that are alike may leave different values, such as a time or a new figure.
        example = run if run and not state.needs_running else self._example(state, alike)
        if example and any(used.written and each not in example.writes for each, used in example.parts.items()):
            # It found its columns set already, so only an earlier run shows under which other names they change.
            same = [each for each in alike if each.in_place and _ends_alike(example, each)]
            return self._example(state, same) or example
        return example

    def _example(self, state: CellState, runs: Sequence[CellRun]) -> CellRun | None:
        """The last of those that was this cell's, and had the inputs which it would now get."""
        for run in reversed(runs):
            is_own = self._past.position_of(run) == state.cell.position
            if not is_own or run.has_failed or run.set_in_vain or self._shares_not_kept(state, run):
                continue
            if all(self._is_as_read(run, subject, state.cell) for subject in run.reads):
                return run
        return None

    def _pass_on(
        self, state: CellState, example: CellRun | None, reads: Collection[Subject], lacks: Subject | None
    ) -> None:
        cell = state.cell
        known = self._left_by(example, cell) if example else {}
        left = {subject: Expected(value, cell.position, lacks) for subject, value in known.items()}
        if example is None or example.has_failed:
            for subject in self._may_write(state):
                after_error = (left.get(subject) or self.held.get(subject)) if example else None
                left[subject] = Expected(None, cell.position, lacks, after_error.past_errors if after_error else None)
            for subject, value in _imported_code(state, self._past):
                left[subject] = Expected(value, cell.position, lacks)
            if cell.effects.binds_unknown:
                self._binds_unknown = cell.position
        state.gives = set(left)
        if example:
            self._sharing.note_run(cell, example, state.gives & example.writes.keys())
        else:
            self._sharing.forget(cell.effects.writes - cell.effects.reads)
        for subject, expected in left.items():
            # A draw from an unseeded generator leaves it in no particular state.
            is_unseeded = subject.kind == Kind.STATE and subject in reads and subject not in self.held
            if not is_unseeded:
                self.held[subject] = expected

    def _left_by(self, run: CellRun, cell: Cell) -> dict[Subject, Value]:
        """A run that only set some columns leaves the others as it would now find them."""
        left = {each: value for each, value in run.writes.items() if not self._is_stray_alias(each, run, cell)}
        for subject, used in run.parts.items():
            before = self.held[subject].past_errors.value if subject in self.held else None
            after = left.get(subject) or run.reads.get(subject)  # It may have set them to what they were already.
            if used.written and before and after:
                left[subject] = before.with_parts_of(after, used.written)
        return left

    def _may_write(self, state: CellState) -> set[Subject]:
        """What its text says, and what only runs show: aliases, files and hidden states."""
        cell, last = state.cell, state.run
        alike = self._past.of_same_code(cell)
        written = set(cell.effects.writes) - {each for each in cell.effects.only_changed if self._is_immutable(each)}
        for run in alike:
            written.update(subject for subject in run.writes if not self._is_stray_alias(subject, run, cell))
        if not alike:  # No run shows which aliases it reaches.
            written.update(share.other for share in state.shares if share.is_tied)
        if last and state.is_edited:  # What the text cannot tell is taken to be as it was.
            for subject in last.writes:
                is_changed = subject in last.in_place and subject in self.held
                if is_changed or subject.kind != Kind.VARIABLE or cell.effects.binds_unknown:
                    written.add(subject)
        elif last:  # The next run will reach the aliases that the last one missed.
            written.update(share.other for share in self._shares_not_kept(state, last))
        return written

    def _is_immutable(self, subject: Subject) -> bool:
        """While its value is unknown, its readers wait for the cell that makes it in any case."""
        expected = self.held.get(subject)
        return ((expected and expected.value) or self._now.get(subject, ABSENT)).type in _IMMUTABLE


def _may_change(state: CellState) -> frozenset[Subject]:
    """The variables whose aliases matter to the cell."""
    effects, run = state.cell.effects, state.current_run
    changed = effects.writes & effects.reads
    if run is None:
        return changed
    # A cell that ties a new name to a variable passes on that one's ties.
    return changed | run.in_place | (effects.reads if run.shares else frozenset())


def _lacking(state: CellState, doubts: Sequence[Cause]) -> Subject | None:
    """The name or seed that the first doubt goes back to."""
    if not doubts or (subject := doubts[0].subject) is None:
        return None
    return state.needs[subject].lacks if doubts[0].why == Why.RESTS_ON_UNDEFINED else subject


def _was_read(value: Value | None, run: CellRun, subject: Subject) -> bool:
    """In the parts that the run used."""
    parts = run.parts[subject].read if subject in run.parts else None
    return value is not None and value.matches(run.reads[subject], parts)


def _imported_code(state: CellState, past: PastRuns) -> Iterator[tuple[Subject, Value]]:
    """A stale cell's imports bind the same modules, functions and classes again. Their users tell a change in one."""
    run = state.current_run
    if run and not run.has_failed:
        for subject in sorted((state.cell.effects.imported & run.writes.keys()) - run.in_place):
            if run.writes[subject].type in CODE_TYPES:
                yield subject, run.writes[subject]
    elif run is None:  # It is new or edited, as after a split: any run of the same import shows what that binds.
        for name, origin in _only_imports(state.cell.code).items():
            subject = variable(name)
            alike = (each for each in reversed(past.writers(subject)) if _only_imports(each.code).get(name) == origin)
            if (last := next(alike, None)) and not last.has_failed and last.writes[subject].type in CODE_TYPES:
                yield subject, last.writes[subject]


@lru_cache(maxsize=1024)
def _only_imports(code: str) -> Mapping[str, tuple[str, str, bool]]:
    """Where each name comes from, in a cell that holds nothing but imports and `%matplotlib`. Else it is empty."""
    if "import" not in code or "\\" in code:  # A string's bad escape would be warned of.
        return {}
    try:
        statements = ast.parse(re.sub(r"(?m)^%matplotlib\b.*", "", code)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    origins = {}
    for statement in statements:
        if not isinstance(statement, ast.Import | ast.ImportFrom) or statement.names[0].name == "*":
            return {}
        module = "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
        for alias in statement.names:
            origins[alias.asname or alias.name.partition(".")[0]] = module, alias.name, bool(alias.asname)
    return origins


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
    met = [cause.subject for cause in causes if cause.why not in BEYOND_RUNNING]
    is_alike = all(subject in after and after[subject].matches(value) for subject, value in example.writes.items())
    return not run.has_failed and is_alike and all(subject in example.writes for subject in met)
