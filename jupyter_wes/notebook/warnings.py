"""Warnings that the kernel's state is not what the code says."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from jupyter_wes.base.text import clean_text
from jupyter_wes.graph.model import Symbol
from jupyter_wes.notebook.cells import Cells
from jupyter_wes.notebook.live import LiveKernel, NotebookView
from jupyter_wes.workspace.root import Workspace

_MAX_OF_A_KIND = 3


class Stale(NamedTuple):
    """Something whose results are not what its code says. `cell` is None for a module."""

    path: str
    cell: int | None
    name: str
    text: str


class Staleness:
    def __init__(self, kernel: LiveKernel, notebook: NotebookView, cells: Cells, workspace: Workspace) -> None:
        self._kernel = kernel
        self._path = notebook.path
        self._cells = cells
        self._root = workspace.root
        runs = kernel.runs()
        parts = [part for part in notebook.document.parts if part.kind == "code" and part.id in runs]
        self._runs = {part.cell or 0: runs[part.id or ""] for part in parts}
        self._edited = {p.cell for p in parts if _bare(p.text) != _bare(self._runs[p.cell or 0].source)}

    def of(self, subjects: list[Symbol], paths: set[str]) -> list[Stale]:
        """`subjects` are what the question is about, and `paths` the files of the code that they reach."""
        own = [subject for subject in subjects if subject.path == self._path]
        if not own:
            return []
        uses = self._uses([s.cell for s in own if s.cell and s.kind in ("cell", "variable")])
        involved = dict.fromkeys([*(s.cell for s in own), *(used.cell for _, used in uses)])
        edited = (self._edit(cell) for cell in involved if cell and cell in self._edited)
        kinds = (edited, self._overtaken(uses), self._modules(paths))
        return [stale for kind in kinds for stale in islice(kind, _MAX_OF_A_KIND)]

    def _uses(self, starts: list[int]) -> list[tuple[int, Symbol]]:
        """Each cell upstream with what it uses. A function reads its globals when it is called, so for its caller."""
        orders = [run.order for run in self._runs.values()]
        if not self._edited and orders == sorted(orders):
            return []
        uses = []
        pending = [(cell, cell) for cell in dict.fromkeys(starts)]
        seen = {(cell, True) for cell in starts}
        for user, cell in pending:
            for used in self._cells.used_by(self._path, cell):
                if used.path == self._path and used.cell and used.cell < user:
                    uses.append((user, used))
                    is_variable = used.kind == "variable"
                    if (used.cell, is_variable) not in seen:
                        seen.add((used.cell, is_variable))
                        pending.append((used.cell if is_variable else user, used.cell))
        return uses

    def _edit(self, cell: int) -> Stale:
        when = _clock(self._runs[cell].time)
        text = f"Cell {cell} was edited after it last ran ({when}), so its results come from the earlier code."
        return Stale(self._path, cell, f"cell {cell} edited", text)

    def _overtaken(self, uses: list[tuple[int, Symbol]]) -> Iterator[Stale]:
        warned = set()
        for user, used in uses:
            ran = self._runs.get(user)
            upstream = self._runs.get(used.cell or 0)
            if ran and upstream and upstream.order > ran.order and user not in warned:
                warned.add(user)
                cause = f"Cell {user} uses {used.name} from cell {used.cell}, which ran later ({_clock(upstream.time)})"
                text = f"{cause}, so its results may be out of date."
                yield Stale(self._path, user, f"cell {user} out of date", text)

    def _modules(self, paths: set[str]) -> Iterator[Stale]:
        files = sorted(path for path in paths if path.endswith(".py"))
        if not files or not self._kernel.stale_modules(files):
            return
        for path in files:
            for module in self._kernel.stale_modules([path])[:1]:
                when = ""
                with suppress(OSError):
                    when = f" ({_clock((self._root / path).stat().st_mtime)})"
                cause = f"{path} changed on disk{when} after it was imported"
                text = f"{cause}, so the kernel runs its old code. Reload {module}, or restart the kernel."
                yield Stale(path, None, f"{module} changed", text)


def _bare(source: str) -> list[str]:
    return [line.rstrip() for line in clean_text(source).split("\n") if line.strip()]


def _clock(moment: float) -> str:
    """It also tells a new occurrence from the one that was warned of."""
    return time.strftime("at %H:%M:%S", time.localtime(moment))
