"""A journal for a kernel that keeps none, made from the code that the page saw each cell run, in order.

Nothing is known of the values, so each run leaves new tokens in all that its code may write.
"""

import builtins
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from jupyter_wes.base.text import clean_text
from jupyter_wes.notebook.code.cell_code import CellCode
from jupyter_wes.notebook.code.effects import effects_of
from jupyter_wes.notebook.code.other_languages import Reading, loaded_by, read_cells
from jupyter_wes.notebook.journal import ABSENT, Cell, CellRun, Kind, Subject, Value, variable
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.syntax.kernels import language_named


class SeenRun(NamedTuple):
    number: int
    cell_id: str
    code: str
    has_failed: bool = False
    seconds: float = 0


def assess(
    language: str, cells: Sequence[tuple[int, str, str]], seen: Sequence[SeenRun], reached: int = 0
) -> Staleness:
    """`cells` are the position, id and code of each code cell. `language` is as the kernel names it."""
    readings = _readings(language_named(language), tuple((id, code) for _, id, code in cells))
    runs, now = _journal(language_named(language), tuple(seen))
    placed = [Cell(*cell, reading.effects) for cell, reading in zip(cells, readings, strict=True)]
    return Staleness(placed, runs, now, reached)


@lru_cache(maxsize=8)  # Typing changes only the cells, and running only the runs.
def _journal(language: str, seen: tuple[SeenRun, ...]) -> tuple[list[CellRun], dict[Subject, Value]]:
    runs = []
    now: dict[Subject, Value] = {}
    readings = _readings(language, tuple((run.cell_id, run.code) for run in seen))
    for run, reading in zip(seen, readings, strict=True):
        effects = reading.effects
        reads = {subject: now.get(subject, ABSENT) for subject in sorted(effects.reads)}
        writes = dict.fromkeys(effects.writes, Value(f"run {run.number}", is_exact=False))
        if not run.has_failed:
            writes |= {subject: Value(what) for subject, what in reading.steady.items()}
            writes |= dict.fromkeys(map(variable, reading.deletes), ABSENT)
        in_place = frozenset(map(variable, reading.changes)).intersection(reads, writes)
        plain = CellRun(run.number, run.cell_id, run.code, effects.digest, reads, writes, in_place)
        runs.append(replace(plain, acts=effects.acts, has_failed=run.has_failed, seconds=run.seconds))
        now |= writes
    return runs, now


@lru_cache(maxsize=8)
def _readings(language: str, cells: tuple[tuple[str, str], ...]) -> list[Reading]:
    ids = [id for id, _ in cells]
    codes = [clean_text(code) for _, code in cells]
    return list(_python(ids, codes)) if language == "python" else read_cells(language, ids, codes)


def _python(ids: Sequence[str], codes: Sequence[str]) -> Iterator[Reading]:
    """A name that no cell has bound may come from the cells that bind what their text does not tell."""
    bound = set(map(variable, vars(builtins)))
    loaded: set[Subject] = set()
    for id, code, effects in zip(ids, codes, effects_of(codes, _transform), strict=True):
        body = CellCode.of(code, _transform).body
        if any(subject.kind == Kind.VARIABLE for subject in effects.reads - bound):
            effects = replace(effects, reads=effects.reads | loaded)
        steady = {variable(name): full for name, full in body.imports.items() if name in body.surely_binds}
        for name, _ in body.assigned:
            steady.pop(variable(name), None)
        if effects.binds_unknown:
            load = loaded_by(id, "import *" if body.star_imports else "%run" if "%run" in code else "globals()")
            effects = replace(effects, writes=effects.writes | {load}, reads=effects.reads - {load})
            loaded.add(load)
            steady |= {load: effects.digest} if body.star_imports else {}
        bound |= effects.writes
        changes = {subject.name for subject in effects.writes if subject.kind == Kind.VARIABLE} - body.binds
        yield Reading(effects, frozenset(changes - body.deletes), frozenset(body.deletes - body.surely_binds), steady)


def _transform(code: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager  # R and Julia do without.

    transformed: str = TransformerManager().transform_cell(code)  # type: ignore[no-untyped-call]
    return transformed
