"""A notebook that someone works on, in a shell of this process with a real journal, and its fresh run from the top."""

import io
import os
import random
import sys
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from jupyter_wes.kernel.journal import modules, recorder
from jupyter_wes.notebook.explaining import Explainer
from jupyter_wes.notebook.planning import Goal, Refresh

_ids = count(1)
_times = count(1_700_000_000, 10)


@dataclass
class WorkedCell:
    code: str
    id: str
    printed: str | None = None


class Working:
    """Cells are named by their positions, from 1. The project's one module is `worked`."""

    def __init__(self, shell, journal, codes, sends_ids):
        self.shell = shell
        self.journal = journal
        self.cells = [WorkedCell(code, f"id{next(_ids)}") for code in codes]
        self._sends_ids = sends_ids

    def run(self, *positions, with_ids=False):
        """Whether all ran without an error."""
        results = []
        for position in positions:
            cell = self.cells[position - 1]
            with redirect_stdout(io.StringIO()) as printed:
                cell_id = cell.id if with_ids or self._sends_ids else None
                results.append(self.shell.run_cell(cell.code, cell_id=cell_id).success)
            cell.printed = printed.getvalue()
        return all(results)

    def run_all(self):
        return self.run(*range(1, len(self.cells) + 1))

    def edit(self, position, code):
        self.cells[position - 1].code = code

    def insert(self, position, code):
        self.cells.insert(position - 1, WorkedCell(code, f"id{next(_ids)}"))

    def delete(self, position):
        del self.cells[position - 1]

    def move(self, position, to):
        self.cells.insert(to - 1, self.cells.pop(position - 1))

    def write(self, name, text):
        """Each time at a later second, or Python's cached bytecode would pass for new."""
        Path(name).write_text(text)
        os.utime(name, (time := next(_times), time))

    def assess(self):
        return self.journal.assess([(position, cell.id, cell.code) for position, cell in enumerate(self.cells, 1)])

    def marks(self):
        return Explainer(self.assess()).cell_lines()

    def refresh(self, **goal):
        """The positions that ran."""
        refresh = Refresh(Goal(**goal))
        modules.reload_changed()
        while (state := refresh.next(self.assess())) and self.run(state.cell.position, with_ids=True):
            pass
        return refresh.ran

    def fresh(self):
        """The variables, and what each cell prints, by plain `exec`. None if a cell fails."""
        names, printed = {}, []
        with _apart():
            for cell in self.cells:
                with redirect_stdout(io.StringIO()) as output:
                    try:
                        exec(cell.code, names)
                    except Exception:
                        return None
                printed.append(output.getvalue())
        return names, printed

    def unlike(self, names):
        """Those of the `names` whose data the kernel holds otherwise."""
        data = {name: value for name, value in names.items() if name[0] != "_" and not callable(value)}
        return [name for name, value in data.items() if _shown(self.shell.user_ns.get(name)) != _shown(value)]


def _shown(value):
    return value.to_csv() if hasattr(value, "to_csv") else repr(value).partition(" at 0x")[0]


@contextmanager
def _apart():
    """Leaves the kernel's module, generators and written files as they were."""
    module = sys.modules.pop("worked", None)
    states = random.getstate(), np.random.get_state()
    made = {file: file.rename(file.with_suffix(".kept")) for file in Path().glob("*.out")}
    try:
        yield
    finally:
        sys.modules.pop("worked", None)
        sys.modules.update({"worked": module} if module else {})
        random.setstate(states[0])
        np.random.set_state(states[1])
        for file in Path().glob("*.out"):
            file.unlink()
        for file, kept in made.items():
            kept.rename(file)


@contextmanager
def plain_shell(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.showtraceback = lambda *_, **__: None
    try:
        yield shell
    finally:
        InteractiveShell.clear_instance()


@contextmanager
def working_on(shell, codes, sends_ids=True):
    """As in a new kernel."""
    kept = {name: value for name, value in shell.user_ns.items() if name in shell.user_ns_hidden}
    shell.user_ns.clear()
    shell.user_ns.update(kept)
    journal = recorder.register(shell)
    try:
        yield Working(shell, journal, codes, sends_ids)
        assert journal.fault is None
    finally:
        recorder.unregister(journal)
        sys.modules.pop("worked", None)
