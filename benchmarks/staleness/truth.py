"""What a fresh run from the top gives, and what each cell had given in the session. No tool under test is loaded."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import FrameType
from typing import Any

import pandas as pd

from .kernels import Kernel, forked
from .reach import names_in
from .sessions import Cells, Function, Material, Step
from .values import GENERATORS, Piece, digest, pieces


@dataclass(frozen=True)
class Result:
    """Of one run of a cell: what it showed, all variables afterwards, and the pieces that it bound or changed."""

    output: str
    held: dict[Piece, str]
    written: frozenset[Piece]

    def differs(self, other: "Result") -> bool:
        written = (piece for piece in self.written | other.written if piece[0] != GENERATORS)
        return self.output != other.output or any(self.held.get(piece) != other.held.get(piece) for piece in written)


@dataclass(frozen=True)
class FreshRun:
    results: dict[str, Result]
    variables: dict[str, str]
    errors: dict[str, str]
    seconds: float


class Witness(Kernel):
    """A plain shell that looks at all variables after each cell."""

    def __init__(self, folder: Path, cells: Cells) -> None:
        super().__init__(folder, cells)
        self.results: dict[str, Result] = {}
        self._held = pieces({})

    def run(self, cell: str) -> bool:
        has_worked = super().run(cell)
        before, self._held = self._held, pieces(self.variables)
        bound = names_in(self.cells[cell]).bound if has_worked else frozenset()
        written = {p for p in before | self._held if p[0] in bound or before.get(p) != self._held.get(p)}
        self.results[cell] = Result(self.outputs[cell], self._held, frozenset(written))
        return has_worked

    def results_after(self, steps: Sequence[Step]) -> dict[str, Result]:
        for step in steps:
            self.take(step)
        return self.results


def fresh_run(folder: Path, cells: Cells, steps: Sequence[Step] = (), goes_on: bool = False) -> FreshRun:
    """Of the notebook as the steps leave it. It stops at the first error, unless it `goes_on`."""

    def work() -> FreshRun:
        kernel = Witness(folder, cells)
        kernel.results_after([step for step in steps if step.kind != "run"])
        for cell in kernel.cells:
            if not kernel.run(cell) and not goes_on:
                break
        variables = {name: digest(value) for name, value in kernel.variables.items()}
        return FreshRun(kernel.results, variables, kernel.errors, kernel.seconds)

    return forked(work)


def unsteady_cells(first: FreshRun, second: FreshRun) -> set[str]:
    return {cell for cell in first.results.keys() & second.results if first.results[cell].differs(second.results[cell])}


def prepare(folder: Path, cells: Cells) -> Material:
    """Cells that fail, or that differ between two fresh runs, are taken out until none is left."""
    while True:
        first = fresh_run(folder, cells, goes_on=True)
        unfit = set(first.errors) or unsteady_cells(first, fresh_run(folder, cells))
        if not unfit:
            break
        cells = {cell: code for cell, code in cells.items() if cell not in unfit}
    writes = {cell: sorted({name for name, _ in result.written}) for cell, result in first.results.items()}
    return replace(forked(lambda: _survey(folder, cells, writes)), variables=first.variables)


def _survey(folder: Path, cells: Cells, writes: dict[str, list[str]]) -> Material:
    """One more run, to see which variables are tables and which functions of the project's modules each cell calls."""
    kernel = Kernel(folder, cells)
    own = {str(file): file.name for file in folder.glob("*.py")}
    callers: defaultdict[Function, list[str]] = defaultdict(list)
    called: set[Function] = set()
    frames = {}

    def note(frame: FrameType, _event: str, _argument: Any) -> None:
        if frame.f_code.co_filename in own:
            called.add((own[frame.f_code.co_filename], frame.f_code.co_firstlineno))

    for cell in cells:
        sys.settrace(note if own else None)
        kernel.run(cell)
        sys.settrace(None)
        while called:
            callers[called.pop()].append(cell)
        frames[cell] = [n for n in writes[cell] if isinstance(kernel.variables.get(n), pd.DataFrame | pd.Series)]
    modules = {file: (folder / file).read_text(encoding="utf-8") for file, _ in callers}
    return Material(cells, writes, frames, modules, dict(callers))
