"""A notebook on an IPython shell in the test's own process, with a journal. It needs no kernel."""

import builtins
import os
import random
import sys
from contextlib import contextmanager
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from jupyter_wes.kernel.journal import recorder


class Notebook:
    """`cells` has each cell's text by its id, in the notebook's order: edit, delete and reorder them there."""

    def __init__(self, shell, journal):
        self.shell = shell
        self.journal = journal
        self.cells = {}
        self._added = 0

    def run(self, code=None, id=None, may_fail=False):
        """Runs a new last cell, or the cell with that id, after giving it the code. Returns the journal's last run."""
        if id is None:
            self._added += 1
            id = f"c{self._added}"
        if code is not None:
            self.cells[id] = code
        result = self.shell.run_cell(self.cells[id], store_history=True, cell_id=id)
        if not may_fail:
            result.raise_error()
        return self.journal.runs[-1] if self.journal and self.journal.runs else None

    def run_all(self, *codes):
        """As new cells, whose ids are c1, c2 and so on."""
        return [self.run(code) for code in codes]

    def assess(self, reached=0):
        return self.journal.assess([(at, *cell) for at, cell in enumerate(self.cells.items(), 1)], reached)

    def marked(self):
        return [state.cell.id for state in self.assess().marked]

    def __getitem__(self, name):
        return self.shell.user_ns[name]


@contextmanager
def notebook_in(folder, with_journal=True):
    """One at a time. The folder is the working one and can be imported from; its modules are forgotten afterwards."""
    start, path, main = Path.cwd(), sys.path[:], sys.modules["__main__"]
    names, generator, hooks = dict(vars(builtins)), random.getstate(), (sys.excepthook, sys.displayhook)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    InteractiveShell.clear_instance()
    config = Config({"HistoryManager": {"enabled": False}, "InteractiveShell": {"colors": "nocolor"}})
    shell = InteractiveShell.instance(config=config)
    journal = recorder.register(shell) if with_journal else None
    try:
        yield Notebook(shell, journal)
        assert journal is None or journal.fault is None
    finally:
        if journal := recorder.current():
            recorder.unregister(journal)
        shell.user_ns.clear()
        shell.restore_sys_module_state()
        InteractiveShell.clear_instance()
        for name, module in sys.modules.copy().items():
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
                del sys.modules[name]
        for name in vars(builtins).keys() - names.keys():
            delattr(builtins, name)
        os.chdir(start)
        random.setstate(generator)
        sys.path[:], sys.modules["__main__"], (sys.excepthook, sys.displayhook) = path, main, hooks
