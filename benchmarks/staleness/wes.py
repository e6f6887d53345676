"""Wes's journal in a plain shell, driven as `%wes --refresh` drives it, with a yes to every question."""

from pathlib import Path

from jupyter_wes.kernel.journal import modules, recorder
from jupyter_wes.notebook.planning import Refresh
from jupyter_wes.notebook.staleness import Staleness

from .kernels import Kernel
from .sessions import Cells


class Wes(Kernel):
    def __init__(self, folder: Path, cells: Cells) -> None:
        super().__init__(folder, cells)
        self.journal = recorder.register(self.shell)

    def assess(self) -> Staleness:
        return self.journal.assess([(at, cell, code) for at, (cell, code) in enumerate(self.cells.items(), 1)])

    def marked(self) -> set[str]:
        return {str(state.cell.id) for state in self.assess().marked}

    def run_stale(self) -> None:
        modules.reload_changed()
        refresh = Refresh()
        while (state := refresh.next(self.assess())) and self.run(str(state.cell.id)):
            pass
