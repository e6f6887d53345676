"""What the user's functions have kept under `functools.cache` or `lru_cache`, and on which inputs.

A run that is answered from a cache has read those inputs as they were. Only a refresh empties one, since to do so for
any other run would change what the user's program does.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import _lru_cache_wrapper
from typing import Any
from weakref import WeakKeyDictionary

from jupyter_wes.notebook.journal import ABSENT, CellRun, Kind, Subject, Value

Lookup = Callable[[Subject], Value]


@dataclass
class _Kept:
    """`inputs` are as the oldest entry had them, each with the run that had written it."""

    hits: int = 0
    misses: int = 0
    inputs: dict[Subject, tuple[Value, CellRun | None]] = field(default_factory=dict)
    fillers: set[str] = field(default_factory=set)

    def outdated(self, cell: str, now: Lookup, runs: Sequence[CellRun]) -> dict[Subject, Value]:
        """Not what a later cell has merely gone on to change: a fresh run would be answered from the cache too."""
        return {
            subject: value
            for subject, (value, by) in self.inputs.items()
            if not value.matches(now(subject))
            and (by is None or cell in self.fillers or any(_is_rerun(run, by) for run in runs))
        }


class Caches:
    """A cell goes by its id, or else by its digest."""

    def __init__(self) -> None:
        self._kept: WeakKeyDictionary[Any, _Kept] = WeakKeyDictionary()

    def empty_outdated(self, cell: str, writes: Collection[str], now: Lookup, runs: Sequence[CellRun]) -> None:
        """Before a refresh runs that cell, which may itself write an input before it makes the call."""
        for function, kept in list(self._kept.items()):
            sets_input = cell in kept.fillers and any(subject.name in writes for subject in kept.inputs)
            if sets_input or kept.outdated(cell, now, runs):
                _lru_cache_wrapper.cache_clear(function)
                del self._kept[function]

    def settle(
        self, run: CellRun, reached: Iterable[object], names: Collection[Subject], now: Lookup, runs: Sequence[CellRun]
    ) -> tuple[dict[Subject, Value], set[Subject]]:
        """What the run has read through the caches among `reached`, and the variables that it has set in vain.

        `names` are the globals of its functions.
        """
        cell = run.cell_id or run.digest
        reads: dict[Subject, Value] = {}
        set_in_vain: set[Subject] = set()
        for function in {each for each in reached if type(each) is _lru_cache_wrapper}:
            hits, misses, _, size = _lru_cache_wrapper.cache_info(function)
            kept = self._kept.get(function)
            if kept is None or not size or hits < kept.hits or misses < kept.misses:  # The user has emptied it.
                kept = self._kept[function] = _Kept()
            if hits > kept.hits:
                files = {each: value for each, (value, _) in kept.inputs.items() if each.kind == Kind.FILE}
                old = kept.outdated(cell, now, runs)
                reads |= files | {each: old[each] for each in (old.keys() & run.reads.keys()) - run.writes.keys()}
                for subject in (old.keys() & run.writes.keys() & set(names)) - run.reads.keys():
                    if (by := kept.inputs[subject][1]) and _is_rerun(run, by):
                        set_in_vain.add(subject)
            if misses > kept.misses:
                kept.fillers.add(cell)
                for subject in {*names, *_hidden_inputs(run)} - kept.inputs.keys():
                    by = next((each for each in reversed([*runs, run]) if subject in each.writes), None)
                    kept.inputs[subject] = run.writes.get(subject) or run.reads.get(subject, ABSENT), by
                for subject in run.in_place & kept.inputs.keys():  # Such as a list that the function adds to.
                    kept.inputs[subject] = run.writes[subject], run
            kept.hits, kept.misses = hits, misses
        return reads, set_in_vain


def _hidden_inputs(run: CellRun) -> Mapping[Subject, Value]:
    """Nothing tells which of a run's files, definitions and settings the function has used."""
    return {each: value for each, value in run.reads.items() if each.kind != Kind.VARIABLE and each not in run.writes}


def _is_rerun(run: CellRun, of: CellRun) -> bool:
    return run.number > of.number and (run.cell_id or run.digest) == (of.cell_id or of.digest)
