"""Answers where columns and data files are used, by running the files that matter when the question is asked."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.data.file_code import FileCode
from jupyter_wes.graph.data.model import ColumnUse, FileUse
from jupyter_wes.graph.data.paths import word_of
from jupyter_wes.graph.data.project import Project
from jupyter_wes.graph.data.run import STEPS_OF_A_FILE, Run
from jupyter_wes.graph.data.uses import merged
from jupyter_wes.graph.data.values import Value
from jupyter_wes.graph.gaps import unread_code
from jupyter_wes.graph.model import Skipped, is_test_path, not_looked_at
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.document import Document
from jupyter_wes.tables.reading import column_names

MOST_STEPS = 3_000_000  # For one `DataFlow`. A step is one expression.
_PLAIN_STEPS = 100_000  # For code without frames, of which a large library has much, and all to little purpose.
_LONGEST_CHAIN = 8  # Of files that each read what the last wrote.

Live = Callable[[str], Mapping[str, Collection[str]]]


class DataFlow:
    """One state of the project. `documents` take the place of their files, and None is one that does not exist.

    `live` gives the columns of each frame in a notebook's kernel.
    """

    def __init__(
        self,
        graph: Graph,
        documents: Mapping[str, Document | None] | None = None,
        live: Live | None = None,
    ) -> None:
        self.graph = graph
        self.project = Project(graph, documents or {})
        self._file_code = FileCode(graph, self.project, documents or {})
        self.live: Live = live or (lambda path: {})
        self._runs: dict[str, Run] = {}
        self._scouts: dict[str, Run] = {}
        self._uses: dict[str, list[ColumnUse]] = {}
        self._running: list[str] = []
        self.most_steps = MOST_STEPS
        self._steps = 0
        self._plain_steps = 0
        self._left_out: dict[str, Skipped] = {}

    def column(self, name: str, paths: Iterable[str] | None = None) -> list[ColumnUse]:
        """The uses of every column of that name. Their origins tell which are of the same one.

        With `paths`, only those that running these files leads to.
        """
        paths = self.project.that_may_use(name) if paths is None else paths
        return merged(use for use in self._uses_of(paths) if use.name == name)

    def columns_in(self, path: str, cell: int | None = None) -> list[ColumnUse]:
        """The uses that are written in a file, or in one cell of it."""
        return [use for use in self.affected_by([path]) if use.site.path == path and cell in (None, use.site.cell)]

    def affected_by(self, paths: Iterable[str]) -> list[ColumnUse]:
        """All uses in these files, in those that import them or load what they write, and in what they call."""
        paths = sorted(paths)
        pending = [*paths, *sorted(self.project.importers(paths).difference(paths))]
        pending = [path for path in pending if path in self.project.with_frames]
        for path in pending:
            run = self.run(path)
            for word in sorted({word_of(key.partition(":")[2]) for key in run.leavings}) if run else ():
                pending += (reader for reader in self.project.with_word(word) if reader not in pending)
        return merged(self._uses_of(pending))

    def column_names(self) -> set[str]:
        return {use.name for use in self._uses_of(sorted(self.project.with_frames)) if use.confidence != "guess"}

    def files(self, paths: Iterable[str] | None = None, first: str = "") -> list[FileUse]:
        """The reads and writes that running these files leads to; by default, all that may have any.

        The files whose text has the word `first` are the last to be left out at a limit.
        """
        paths = self._file_code.paths if paths is None else sorted(paths)
        paths = sorted(paths, key=lambda path: (not self.project.has_word(path, first), is_test_path(path)))
        found = [use for run in map(self._scout, paths) if run for use in run.files.uses]
        found += (use for path in paths for use in self._file_code.r_uses(path))
        # A function is also run by itself, which says less than a run from its caller.
        called = {use.sites[start:] for use in found for start in range(1, len(use.sites))}
        return [use for use in dict.fromkeys(found) if use.sites not in called]

    def gaps(self) -> tuple[str, ...]:
        """What the answers so far have not looked at."""
        runs = (one for _, run in sorted((self._scouts | self._runs).items()) for one in run.skipped)
        unread = [one for one in unread_code(self.graph, [".py"], ()) if not self.project.code(one.path)]
        return not_looked_at([*self._left_out.values(), *runs, *self.project.skipped, *unread])

    def header(self, source: str) -> Collection[str] | None:
        """The columns of a data file, if they can be had."""
        with suppress(WesError):
            return column_names(self.graph.workspace.locate(source)) or None
        return None

    def run(self, path: str) -> Run | None:
        """None while it is still running, or past the limits."""
        if path not in self._runs and path not in self._running:
            if self._steps > self.most_steps or len(self._running) >= _LONGEST_CHAIN:
                self._left_out[path] = Skipped(path, "past the limit of one search")
                return None
            run = Run(self, path, most_steps=min(self.most_steps, STEPS_OF_A_FILE))
            self._running.append(path)
            try:
                run.start()
            finally:
                self._running.pop()
            self._steps += run.steps
            self._runs[path] = run
            self._left_out.pop(path, None)
        return self._runs.get(path)

    def left(self, fits: Callable[[str], bool], word: str, reader: str) -> list[tuple[str, Value]]:
        """What other files whose text has `word` leave under the keys that fit.

        Only those that do are run in full. Any other might ask for what the reader has not written yet.
        """
        paths = [path for path in self._file_code.writers_with(word) if path != reader]
        runs = [self.run(path) for path in paths if (scout := self._scout(path)) and any(map(fits, scout.leavings))]
        return [(key, value) for run in runs if run for key, value in run.leavings.items() if fits(key)]

    def _scout(self, path: str) -> Run | None:
        if path not in self._scouts:
            is_plain = path not in self.project.with_frames
            if self._steps > self.most_steps or (is_plain and self._plain_steps > _PLAIN_STEPS):
                self._left_out[path] = Skipped(path, "past the limit of one search")
                return None
            most_steps = min(self.most_steps, _PLAIN_STEPS // 10 if is_plain else STEPS_OF_A_FILE)
            scout = self._scouts[path] = Run(self, path, True, most_steps)
            scout.start()
            self._steps += scout.steps
            self._plain_steps += scout.steps if is_plain else 0
        return self._scouts[path]

    def _uses_of(self, paths: Iterable[str]) -> Iterable[ColumnUse]:
        for path in paths:
            if path not in self._uses and (run := self.run(path)):
                self._uses[path] = list(run.uses.finished())
            yield from self._uses.get(path, ())
