"""IPython shells that play a session, each in a process that is forked from one with the libraries imported."""

import hashlib
import io
import os
import pickle
import random
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from .sessions import Cells, Step
from .values import digest, steady

T = TypeVar("T")
K = TypeVar("K", bound="Kernel")
_MOST_SECONDS = 60  # Of processor time, for one process. An edit can make a loop endless.


class NoAnswerError(Exception):
    """The process crashed, or took too long."""


def forked(work: Callable[[], T]) -> T:
    """Its result, from a copy of this process."""
    reader, writer = os.pipe()
    generator = random.getstate()
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        try:
            random.setstate(generator)  # Python seeds it anew in a child.
            signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    if not answer:
        raise NoAnswerError
    result: T = pickle.loads(answer)
    return result


@contextmanager
def modules_restored(folder: Path, steps: Sequence[Step]) -> Iterator[None]:
    files = [folder / step.target for step in steps if step.kind == "module"]
    saved = [(file, file.read_bytes(), file.stat()) for file in files]
    try:
        yield
    finally:
        for file, content, stat in saved:
            file.write_bytes(content)
            Path(cache_from_source(str(file))).unlink(missing_ok=True)
            os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


@dataclass(frozen=True)
class Outcome:
    """`marked` is from before the stale cells were run, and the rest from after."""

    marked: frozenset[str]
    variables: dict[str, str]
    outputs: dict[str, str]
    ran: list[str]
    seconds: float


class Kernel:
    """A plain shell, which marks nothing and so runs nothing."""

    def __init__(self, folder: Path, cells: Cells, shell_class: Any = InteractiveShell) -> None:
        os.chdir(folder)
        sys.path.insert(0, str(folder))
        sys.stdout = self._shown = io.StringIO()
        random.seed()
        np.random.seed()
        config = Config()
        config.HistoryManager.enabled = False
        config.InlineBackend.print_figure_kwargs = {"bbox_inches": None, "dpi": 50}
        self.shell = shell_class.instance(config=config)
        self.shell.enable_gui = lambda gui=None: None
        self.shell.showtraceback = lambda *_args, **_options: print("failed")
        self.shell.display_pub.publish = self._publish
        self.shell.run_line_magic("matplotlib", "inline")
        self.cells = cells
        self.outputs: dict[str, str] = {}
        self.errors: dict[str, str] = {}
        self.ran: list[str] = []
        self.seconds = 0.0

    @property
    def variables(self) -> dict[str, Any]:
        hidden = self.shell.user_ns_hidden
        return {name: value for name, value in self.shell.user_ns.items() if name[0] != "_" and name not in hidden}

    def run(self, cell: str) -> bool:
        started = time.process_time()
        shown = self._shown.tell()
        result = self.shell.run_cell(self.cells[cell], store_history=True, cell_id=cell)
        self.seconds += time.process_time() - started
        self.outputs[cell] = steady(self._shown.getvalue()[shown:])
        self.ran.append(cell)
        if not result.success:
            self.errors[cell] = repr(result.error_before_exec or result.error_in_exec)
        return bool(result.success)

    def run_all(self) -> None:
        for cell in self.cells:
            self.run(cell)

    def take(self, step: Step) -> None:
        self.cells = step.applied(self.cells)
        if step.kind == "module":
            Path(step.target).write_text(step.text, encoding="utf-8")
        elif step.kind == "run":
            self.run(step.target)

    def marked(self) -> set[str]:
        return set()

    def run_stale(self) -> None:
        pass

    def play(self, steps: Sequence[Step], runs_stale: bool) -> Outcome:
        for step in steps:
            self.take(step)
        marked = frozenset(self.marked())
        self.ran = []
        started = time.process_time()
        if runs_stale:
            self.run_stale()
        seconds = time.process_time() - started
        variables = {name: digest(value) for name, value in self.variables.items()}
        return Outcome(marked, variables, self.outputs, self.ran, seconds)

    def _publish(self, data: dict[str, Any], *_args: Any, **_options: Any) -> None:
        picture = hashlib.sha1(repr(data.get("image/png")).encode()).hexdigest()
        print(data.get("text/plain"), picture)


def each_session(
    kind: type[K],
    play: Callable[[K, Sequence[Step]], T],
    folder: Path,
    cells: Cells,
    sessions: Sequence[Sequence[Step]],
) -> list[T | None]:
    """Each starts from a copy of one kernel that has run the notebook. Polars' threads do not survive the copying."""

    def started() -> K:
        kernel = kind(folder, cells)
        kernel.run_all()
        return kernel

    def work() -> list[T | None]:
        shared = None if any("polars" in code for code in cells.values()) else started()
        results: list[T | None] = []
        for steps in sessions:
            with modules_restored(folder, steps):
                try:
                    results.append(forked(lambda: play(shared or started(), steps)))  # noqa: B023
                except NoAnswerError:
                    results.append(None)
        return results

    return forked(work)
