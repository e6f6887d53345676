"""Answers where columns and data files are used, by running the files that matter when the question is asked."""

from collections.abc import Callable, Collection, Iterable, Mapping
from posixpath import basename, splitext

from jupyter_wes.graph.data.model import ColumnUse, FileUse
from jupyter_wes.graph.data.project import Project
from jupyter_wes.graph.data.run import Run
from jupyter_wes.graph.data.uses import merged
from jupyter_wes.graph.data.values import Value
from jupyter_wes.graph.gaps import unread_code
from jupyter_wes.graph.model import Skipped, not_looked_at
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.document import Document

MOST_STEPS = 3_000_000  # For one `DataFlow`. A step is one expression.
_LONGEST_CHAIN = 8  # Of files that each read what the last wrote.

Header = Callable[[str], Collection[str] | None]
Live = Callable[[str], Mapping[str, Collection[str]]]


class DataFlow:
    """One state of the project. `documents` take the place of their files, and None is one that does not exist.

    `header` gives the columns of a data file, and `live` those of each frame in a notebook's kernel.
    """

    def __init__(
        self,
        graph: Graph,
        documents: Mapping[str, Document | None] | None = None,
        header: Header | None = None,
        live: Live | None = None,
    ) -> None:
        self.graph = graph
        self.project = Project(graph, documents or {})
        self.header: Header = header or (lambda source: None)
        self.live: Live = live or (lambda path: {})
        self._runs: dict[str, Run] = {}
        self._uses: dict[str, list[ColumnUse]] = {}
        self._running: list[str] = []
        self._steps = 0
        self._left_out: dict[str, Skipped] = {}

    def column(self, name: str) -> list[ColumnUse]:
        """The uses of every column of that name. Their origins tell which are of the same one."""
        return merged(use for use in self._uses_of(self.project.that_may_use(name)) if use.name == name)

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
            for word in {_word(key) for key in run.leavings} if run else ():
                pending += (reader for reader in self.project.with_word(word) if reader not in pending)
        return merged(self._uses_of(pending))

    def column_names(self) -> set[str]:
        return {use.name for use in self._uses_of(sorted(self.project.with_frames)) if use.confidence != "guess"}

    def files(self, paths: Iterable[str] | None = None) -> list[FileUse]:
        """The reads and writes that running these files leads to; by default, those that handle frames."""
        runs = map(self.run, sorted(self.project.with_frames if paths is None else paths))
        return list(dict.fromkeys(use for run in runs if run for use in run.files.uses))

    def gaps(self) -> tuple[str, ...]:
        """What the answers so far have not looked at."""
        runs = (one for path in sorted(self._runs) for one in self._runs[path].skipped)
        unread = [one for one in unread_code(self.graph, [".py"], ()) if not self.project.code(one.path)]
        return not_looked_at([*self._left_out.values(), *runs, *self.project.skipped, *unread])

    def run(self, path: str) -> Run | None:
        """None while it is still running, or past the limits."""
        if path not in self._runs and path not in self._running:
            if self._steps > MOST_STEPS or len(self._running) >= _LONGEST_CHAIN:
                self._left_out[path] = Skipped(path, "past the limit of one search")
                return None
            run = Run(self, path)
            self._running.append(path)
            try:
                run.start()
            finally:
                self._running.pop()
            self._steps += run.steps
            self._runs[path] = run
            self._left_out.pop(path, None)
        return self._runs.get(path)

    def left(self, key: str, word: str) -> list[Value]:
        """What the runs of the files whose text has `word` have left under that key."""
        runs = map(self.run, self.project.with_word(word))
        return [run.leavings[key] for run in runs if run and key in run.leavings]

    def _uses_of(self, paths: Iterable[str]) -> Iterable[ColumnUse]:
        for path in paths:
            if path not in self._uses and (run := self.run(path)):
                self._uses[path] = list(run.uses.finished())
            yield from self._uses.get(path, ())


def _word(key: str) -> str:
    """What the text of a file that reads it must have: the longest plain stretch of a file's or variable's name."""
    return max(splitext(basename(key.rpartition(":")[2]))[0].split("*"), key=len)
