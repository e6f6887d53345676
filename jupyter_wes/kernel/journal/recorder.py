"""The journal of this kernel's runs: IPython's hooks write it, and any thread may read it.

Readers get plain data that is replaced and never changed, so they need no lock and touch no user's object.
"""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import RLock, get_ident
from typing import TYPE_CHECKING, Any, NamedTuple

from jupyter_wes.base.imports import guarded
from jupyter_wes.base.text import has_code
from jupyter_wes.kernel.journal import modules
from jupyter_wes.kernel.journal.caches import Caches
from jupyter_wes.kernel.journal.fingerprints import new_token
from jupyter_wes.kernel.journal.outside import Files, Watch
from jupyter_wes.kernel.journal.settings import Settings, Use
from jupyter_wes.kernel.journal.states import WORKING_FOLDER, States
from jupyter_wes.kernel.journal.variables import Touch, Variables, is_users, value_of
from jupyter_wes.kernel.scratch import is_scratch
from jupyter_wes.notebook.code.effects import CellCode, Names, Reach, effects_of
from jupyter_wes.notebook.journal import ABSENT, Act, Cell, CellRun, Kind, Subject, Value, announced, variable
from jupyter_wes.notebook.matching import SCRATCH

if TYPE_CHECKING:
    from jupyter_wes.notebook.staleness import Staleness

MAX_RUNS = 1000  # Beside each cell's last run, and the last that wrote each variable.
_MAX_CELLS = 5000
_ASKS_WES = re.compile(r"^\s*%%?wes\b", re.MULTILINE)
# Native code may use a file that a cell names, if it calls something like these.
_READS = re.compile(r"read|scan|load|open|connect|sql|query|execute|File|Dataset|dataset|from_|parse|import_|Capture")
_WRITES = re.compile(r"write|sink|save|dump|export|to_|close|flush|sql|execute|commit|File|print")
_TESTS = {"exists", "isfile", "is_file"}
_SEEDS = {"seed", "manual_seed", "set_state", "setstate"}


class Sent(NamedTuple):
    code: str
    time: float


@dataclass
class _Running:
    """Code that is only for Wes, or that is part of an outer run, has no `record`."""

    info: Any
    thread: int
    record: "_Record | None" = None


@dataclass
class _Record:
    code: CellCode
    reach: Reach
    touch: Touch
    watch: Watch
    states: dict[Subject, Value]
    started: float
    clock: float


class Journal:
    """`sent` has what each cell last began to run, by its id and in that order, whether or not it was recorded.

    `listeners` are called after each run, on its thread. `seconds` is the processor time spent in the hooks.
    """

    def __init__(self, shell: Any) -> None:
        self.sent: Mapping[str, Sent] = {}
        self.listeners: list[Callable[[CellRun], None]] = []
        self.seconds = 0.0
        self.fault: str | None = None
        # The shell's own would look at the user's objects, to see whether a line is a call without brackets.
        self.transform: Callable[[str], str] = shell.input_transformer_manager.transform_cell
        self._shell = shell
        self._home = os.getcwd()  # noqa: PTH109
        self._files = Files()
        self._variables = Variables(shell.user_ns)
        self._states = States()
        self._settings = Settings()
        self._caches = Caches()
        self._names = Names()
        self._running: list[_Running] = []
        self._lock = RLock()  # A subshell runs cells on a thread of its own.
        self._count = 0
        self._has_heard_a_start = False
        self._writers: dict[str, CellRun] = {}
        self._view: tuple[tuple[CellRun, ...], Mapping[Subject, Value]] = (), {}
        with self._hook():
            self._recover(None)

    @property
    def runs(self) -> Sequence[CellRun]:
        return self._view[0]

    @property
    def now(self) -> Mapping[Subject, Value]:
        """The variables and hidden states, as the last run left them."""
        return self._view[1]

    @property
    def running(self) -> set[str]:
        """The ids of the cells that are running."""
        return {cell_id for each in self._running.copy() if (cell_id := _id_of(each.info))}

    def assess(self, cells: Sequence[tuple[int, str | None, str]], reached: int = 0) -> "Staleness":
        """`cells` are the code cells, each as its position, id and text."""
        from jupyter_wes.notebook.staleness import Staleness  # A kernel without a page may never ask.

        runs, now = self._view
        effects = effects_of([code for _, _, code in cells], self.transform, modules.acts_of)
        subjects = {subject for run in runs for used in (run.reads, run.writes) for subject in used}
        files = {subject: self._files.version(subject.name) for subject in subjects if subject.kind == Kind.FILE}
        found = [Cell(*cell, each) for cell, each in zip(cells, effects, strict=True)]
        return Staleness(found, runs, {**now, **files, **modules.on_disk(subjects)}, reached)

    def signs_of(self, subjects: Iterable[Subject]) -> set[str]:
        """The paths to watch for a change in those files and definitions."""
        return {path for subject in subjects for path in self._files.signs_of(subject.file or subject.name)}

    # IPython's events

    def pre_run_cell(self, info: Any) -> None:
        with self._hook():
            self._has_heard_a_start = True
            outer = self._innermost()
            running = _Running(info, get_ident())
            self._running.append(running)
            if (cell_id := _id_of(info)) and not is_scratch(cell_id):
                others = [(key, sent) for key, sent in self.sent.items() if key != cell_id][-_MAX_CELLS:]
                self.sent = {**dict(others), cell_id: Sent(info.raw_cell, time.time())}
            if not has_code(info.raw_cell) or info.raw_cell == modules.RELOAD_CODE:
                return
            code = CellCode.of(info.raw_cell, self.transform)
            reach = _of_scratch(self._names, code) if is_scratch(cell_id) else self._names.follow(code)
            if outer and not cell_id and not _ASKS_WES.search(outer.info.raw_cell):
                if outer.record:
                    outer.record.touch.include(reach)
                return
            if outer and outer.record:  # What that has bound so far is its own.
                outer.record.touch.rebound |= (bound := self._variables.rebound())
                for name in bound:
                    self._variables.take(name, is_written=True)
            running.record = self._begin(code, reach)
            if reach.digest in announced:
                announced.clear()
                cell = cell_id or reach.digest
                self._caches.empty_outdated(cell, reach.binds | reach.changes, self._value_now, self.runs)

    def post_run_cell(self, result: Any) -> None:
        run = None
        with self._hook():
            info = getattr(result, "info", None)
            own = [each for each in self._running if each.thread == get_ident()]
            running = next((each for each in reversed(own) if info is None or each.info is info), None)
            if running is None and not self._has_heard_a_start and info and info.raw_cell.strip():
                self._recover(result)  # This is the cell that loaded the journal.
            for each in own[own.index(running) :] if running else ():
                self._running.remove(each)
                if each.record:
                    each.record.watch.stop()
            if running and running.record:
                run = self._end(running.info, running.record, result)
        for listener in list(self.listeners) if run else ():
            with self._hook():
                listener(run)  # type: ignore[arg-type]

    def post_execute(self) -> None:
        """It also comes after a silent run and a widget's callback, which are not recorded."""
        if not self._running:
            with self._hook():
                self._variables.distrust()
                self._variables.catch_up()
                self._publish(self.runs)

    @contextmanager
    def _hook(self) -> Iterator[None]:
        start = time.process_time()
        try:
            with self._lock, guarded():
                yield
        except KeyboardInterrupt:
            self._variables.distrust()
        except Exception as error:
            self._variables.distrust()
            if self.fault is None:
                self.fault = f"{type(error).__name__}: {error}"
                print(f"Wes could not record a run, so its stale marks may be wrong ({self.fault}).", file=sys.stderr)
        self.seconds += time.process_time() - start

    def _innermost(self) -> _Running | None:
        own = [each for each in self._running if each.thread == get_ident()]
        return next((each for each in reversed(own) if each.record or _ASKS_WES.search(each.info.raw_cell)), None)

    # One run

    def _begin(self, code: CellCode, reach: Reach) -> _Record:
        self._variables.catch_up()
        touch = Touch(self._variables, reach)
        held = (each for found in touch.found.values() if found for each in found.code)
        ahead = modules.within_reach(reach, self._variables.namespace, held)
        self._settings.catch_up(touch.words | {subject.name for subject in ahead})
        watch = Watch(self._files, self._variables.namespace, self._home)
        states = self._states.now()
        may_use_files = (
            Act.SHELLS_OUT in reach.acts or _any_like(_READS, touch.words) or _any_like(_WRITES, touch.words)
        )
        values = [text for found in touch.found.values() if found for text in found.texts]
        watch.start(*((sorted(touch.strings), values) if may_use_files or touch.words & _TESTS else ((), ())))
        return _Record(code, reach, touch, watch, states, time.time(), time.perf_counter())

    def _end(self, info: Any, record: _Record, result: Any) -> CellRun:
        seconds = time.perf_counter() - record.clock
        has_failed = result is None or not result.success
        reach, touch, watch = record.reach, record.touch, record.watch
        self.seconds += watch.seconds
        cell_id = _id_of(info)
        own = [name for name, run in self._writers.items() if _is_same_cell(run, cell_id, reach, name)]
        touch.settle(has_failed, own)
        shells_out = Act.SHELLS_OUT in watch.acts
        watch.settle(shells_out or _any_like(_READS, touch.words), shells_out or _any_like(_WRITES, touch.words))
        if touch.words & _TESTS:
            watch.settle_tests()
        reads = touch.reads | {Subject(Kind.FILE, path): value for path, value in watch.read.items()}
        held = [each for found in touch.found.values() if found for each in found.code]
        reads |= modules.reached(reach, self._variables.namespace, held)
        writes = touch.writes | {Subject(Kind.FILE, path): value for path, value in watch.written.items()}
        states = self._settle_states(record, reads, writes)
        passed_on = touch.passed_on(reads, self.runs)
        has_empty_input = any(value.shape[:1] == (0,) for value in reads.values())
        in_loops = [each for each in passed_on if each.name in record.code.body.loop_binds and not has_empty_input]
        reads |= passed_on
        self._count += 1
        run = CellRun(
            self._count,
            cell_id,
            info.raw_cell,
            reach.digest,
            reads,
            writes,
            frozenset(touch.in_place),
            touch.parts,
            frozenset(watch.acts),
            has_failed,
            record.started,
            seconds,
            self._variables.shares(touch.writes),
            likely_bound=frozenset(in_loops),
            was_interrupted=result is not None and type(result.error_in_exec) is KeyboardInterrupt,
        )
        use = Use.of(run, reach, touch.words, self._variables.namespace, getattr(result, "result", None))
        *earlier, run = self._settings.settle(run, use, self.runs, record.code.body.stores)
        reached = [*held, *modules.objects_of(reads)]
        kept, set_in_vain = self._caches.settle(run, reached, touch.globals_read, self._value_now, earlier)
        if kept or set_in_vain:
            run = replace(run, reads={**run.reads, **kept}, set_in_vain=frozenset(set_in_vain))
        self._note_writes(run)
        if (outer := self._innermost()) and outer.record:  # A cell with `%wes` in it, which did none of this.
            outer.record.touch.excuse(subject.name for subject in touch.writes)
            outer.record.states = states
        self._publish(_bounded((*earlier, run)), states)
        return run

    def _settle_states(
        self, record: _Record, reads: dict[Subject, Value], writes: dict[Subject, Value]
    ) -> dict[Subject, Value]:
        """Adds to `reads` and `writes`, and returns the states. To draw from a generator is both; to seed it writes."""
        reach, words = record.reach, record.touch.words
        assigned = self._states.note_assigned(record.code.body.stores, self._variables.namespace)
        used = self._states.named(words | {subject.name for subject in reads if subject.kind == Kind.CODE})
        if record.watch.uses_folder or WORKING_FOLDER.name in reach.states_read:
            used.append(WORKING_FOLDER)
        states = self._states.now()
        for subject, value in states.items():
            before = record.states.get(subject)
            is_changed = before is not None and before != value
            is_set = is_changed and (subject == WORKING_FOLDER or not words.isdisjoint(_SEEDS))
            if is_set or subject in assigned or subject.name in reach.seeds:
                writes[subject] = value
            elif before and is_changed:
                reads[subject], writes[subject] = before, value
            elif before and subject in used:
                reads[subject] = before
        return states

    def _value_now(self, subject: Subject) -> Value:
        if subject.kind == Kind.FILE:
            return self._files.version(subject.name)
        if subject.kind == Kind.CODE:
            return modules.on_disk([subject])[subject]
        if subject.kind == Kind.VARIABLE:
            return value_of(self._variables.prints.get(subject.name))
        return self._settings.values.get(subject) or self.now.get(subject, ABSENT)

    def _note_writes(self, run: CellRun) -> None:
        self._writers.update((subject.name, run) for subject in run.writes if subject.kind == Kind.VARIABLE)

    def _publish(self, runs: Sequence[CellRun], states: Mapping[Subject, Value] | None = None) -> None:
        now = {variable(name): found.value for name, found in self._variables.prints.items()}
        self._view = tuple(runs), now | self._settings.values | dict(self._states.now() if states is None else states)

    def _recover(self, last: Any) -> None:
        """The runs from before the journal was loaded, by their text. Only what is still there has a known value."""
        history = self._shell.history_manager
        numbered = list(enumerate(history.input_hist_raw if history else []))[1:][-MAX_RUNS:]
        if last and not last.info.store_history:
            numbered.append((0, last.info.raw_cell))
        self._names, self._writers = Names(), {}
        self._variables.rebound()
        cells = [(at, code, self._names.follow(CellCode.of(code, self.transform))) for at, code in numbered]
        cells = [cell for cell in cells if has_code(cell[1])]
        bound = {name for _, _, reach in cells for name in reach.binds}
        written = [set(filter(is_users, r.binds | r.deletes | (r.changes & bound))) for _, _, r in cells]
        last_writers = {name: index for index, names in enumerate(written) for name in names}
        held: dict[str, Value] = {}
        runs = []
        for index, (at, code, reach) in enumerate(cells):
            reads = {variable(name): held[name] for name in reach.reads if name in held}
            for name in written[index]:
                if last_writers[name] == index:
                    held[name] = value_of(self._variables.take(name))
                else:
                    held[name] = ABSENT if name in reach.deletes else Value(new_token(), is_exact=False)
            writes = {variable(name): held[name] for name in written[index]}
            is_last = last is not None and at == numbered[-1][0]
            self._count += 1
            run = CellRun(
                self._count,
                _id_of(last.info) if is_last else None,
                code,
                reach.digest,
                reads,
                writes,
                in_place=frozenset(variable(name) for name in written[index] - reach.binds - reach.deletes),
                has_failed=not last.success if is_last else at in getattr(history, "exceptions", ()),
            )
            self._note_writes(run)
            runs.append(run)
        self._publish(runs)


def _of_scratch(names: Names, code: CellCode) -> Reach:
    """Its names are put back, so only what it changes in place counts, and it stands for no cell with the same code."""
    own = Names()
    own.meanings, own.star_imports = dict(names.meanings), names.star_imports
    return replace(own.follow(code), digest=SCRATCH, binds=set(), surely_binds=frozenset(), deletes=set())


def _id_of(info: Any) -> str | None:
    return getattr(info, "cell_id", None) or None


def _any_like(pattern: re.Pattern[str], words: set[str]) -> bool:
    return pattern.search(" ".join(words)) is not None


def _is_same_cell(run: CellRun, cell_id: str | None, reach: Reach, name: str) -> bool:
    """After an edit, only for a name that the cell still binds."""
    if run.digest == reach.digest:
        return run.cell_id == cell_id or None in (run.cell_id, cell_id)
    return cell_id is not None and run.cell_id == cell_id and name in reach.binds


def _bounded(runs: tuple[CellRun, ...]) -> Sequence[CellRun]:
    """Old runs go a tenth at a time."""
    if len(runs) <= MAX_RUNS or runs[-1].number % (MAX_RUNS // 10):
        return runs
    last_runs = sorted({run.cell_id or run.digest: run.number for run in runs}.values())[-_MAX_CELLS:]
    last_writes = {subject: run.number for run in runs for subject in run.writes if subject.kind == Kind.VARIABLE}
    kept = {*last_runs, *last_writes.values()}
    return [run for run in runs[:-MAX_RUNS] if run.number in kept] + list(runs[-MAX_RUNS:])


_EVENTS = ("pre_run_cell", "post_run_cell", "post_execute")
_journals: list[Journal] = []


def current() -> Journal | None:
    return _journals[-1] if _journals else None


def last_sent() -> Mapping[str, Sent]:
    return journal.sent if (journal := current()) else {}


def register(shell: Any) -> Journal:
    """To load the extension again keeps the journal."""
    if (journal := current()) and journal._shell is shell:
        return journal
    journal = Journal(shell)
    _journals[:] = [journal]
    for event in _EVENTS:
        shell.events.register(event, getattr(journal, event))
    return journal


def unregister(journal: Journal) -> None:
    for event in _EVENTS:
        journal._shell.events.unregister(event, getattr(journal, event))
    _journals[:] = [each for each in _journals if each is not journal]
