"""ipyflow's own shell, with this file in the place of its JupyterLab extension.

The settings are those that it takes under JupyterLab: in-order semantics, the dataflow graph, and updates that are both
pushed and pulled. It cannot reload a module, so it gets IPython's autoreload.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ipyflow.shell import IPyflowInteractiveShell
from ipyflow.singletons import flow

from .kernels import Kernel
from .sessions import Cells, Step

_MOST_PRESSES = 3


class Ipyflow(Kernel):
    """Run stale is "Execute Ready Cells", which runs their reactive closure. It is pressed again while any is ready."""

    def __init__(self, folder: Path, cells: Cells) -> None:
        super().__init__(folder, cells, IPyflowInteractiveShell)
        if any(folder.glob("*.py")):
            self.shell.run_line_magic("load_ext", "autoreload")
            self.shell.run_line_magic("autoreload", "2")
        flow().initialize(interface="jupyterlab")
        self._code_run: Cells = {}
        self._ask()

    def run(self, cell: str) -> bool:
        self._code_run[cell] = self.cells[cell]
        return super().run(cell)

    def run_all(self) -> None:
        super().run_all()
        self._ask()

    def take(self, step: Step) -> None:
        super().take(step)
        self._ask()

    def marked(self) -> set[str]:
        """Ready, waiting and edited cells, and those that it shows as depending on them."""
        return self._descendants(self._ready() | set(self._schedule["waiting_cells"]))

    def run_stale(self) -> None:
        for _ in range(_MOST_PRESSES):
            if not self._ready() or not self._run_closure(self._ready()):
                return

    def _ask(self) -> None:
        listed = {
            cell: {"index": index, "content": code, "type": "code"}
            for index, (cell, code) in enumerate(self.cells.items())
        }
        self._schedule: dict[str, Any] = flow().comm_manager.handle_compute_exec_schedule(
            {"cell_metadata_by_id": listed}
        )

    def _ready(self) -> set[str]:
        edited = {cell for cell, code in self.cells.items() if self._code_run.get(cell) != code}
        return edited | set(self._schedule["ready_cells"])

    def _run_closure(self, cells: set[str]) -> bool:
        while (more := self._with_sources(self._descendants(cells))) != cells:
            cells = more
        has_worked = all(self.run(cell) for cell in self.cells if cell in cells)
        self._ask()
        return has_worked

    def _descendants(self, cells: Iterable[str]) -> set[str]:
        return self._followed(cells, "cell_children")

    def _followed(self, cells: Iterable[str], edges: str) -> set[str]:
        found = set(cells)
        while more := {other for cell in found for other in self._schedule[edges].get(cell, ())} - found:
            found |= more
        return found

    def _with_sources(self, cells: set[str]) -> set[str]:
        """Its pulled updates: ancestors that are out of date, and parents whose values are or will be overwritten."""
        schedule = self._schedule
        outdated = self._ready() | set(schedule["waiting_cells"])
        found = cells | (self._followed(cells, "cell_parents") & outdated)
        for cell in cells:
            overwritten = set(schedule["stale_parents"].get(cell, ()))
            for writer, parents in schedule["stale_parents_by_executed_cell_by_child"].get(cell, {}).items():
                if writer in cells:
                    overwritten.update(parents)
            found |= overwritten & set(schedule["cell_parents"].get(cell, ()))
        return found
