"""Answers where columns and data files are used, by running the files that matter when the question is asked."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few
from jupyter_wes.graph.data.calls import DEEPEST_ASIDE
from jupyter_wes.graph.data.file_code import FileCode
from jupyter_wes.graph.data.model import ColumnUse, FileUse, Match
from jupyter_wes.graph.data.outcomes import Inputs, Outcome, keep, recall
from jupyter_wes.graph.data.paths import Located, locate, word_of
from jupyter_wes.graph.data.project import Project
from jupyter_wes.graph.data.run import STEPS_OF_A_FILE, Run
from jupyter_wes.graph.data.uses import merged
from jupyter_wes.graph.data.values import Value
from jupyter_wes.graph.gaps import unread_code
from jupyter_wes.graph.model import Skipped, is_test_path, not_looked_at
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.extract import family_of
from jupyter_wes.tables.reading import column_names

MOST_STEPS = 3_000_000  # For one `DataFlow`. A step is one expression.
_PLAIN_STEPS = 100_000  # For code without frames, of which a large library has much, and all to little purpose.
_FEW_STEPS = 10_000  # For one file of such code, and for all of it that cannot name the file in question.
_LONGEST_CHAIN = 8  # Of files that each read what the last wrote.

Live = Callable[[str], Mapping[str, Collection[str]]]


class OutOfTimeError(WesError):
    """The deadline has passed. Half a run is no answer, since it would seem to lack what it has not reached."""


class DataFlow:
    """One state of the project. `documents` take the place of their files, and None is one that does not exist.

    `live` gives the columns of each frame in a notebook's kernel. `deadline` is in this thread's CPU time.
    """

    def __init__(
        self,
        graph: Graph,
        documents: Mapping[str, Document | None] | None = None,
        live: Live | None = None,
        deadline: float = math.inf,
    ) -> None:
        self.graph = graph
        self.project = Project(graph, documents or {})
        self._file_code = FileCode(graph, self.project, documents or {})
        self._live: Live = live or (lambda path: {})
        self._deadline = deadline
        self._recorder = self.project.recorder
        self._runs: dict[str, Outcome] = {}
        self._scouts: dict[str, Outcome] = {}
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

    def matches(self, name: str) -> list[Match]:
        """Where the name is paired with another string or frame. Only a rename asks, so an outcome does not hold it."""
        found: list[Match] = []
        for path in filter(self.run, self.project.that_may_use(name)):
            run = Run(self, path)
            run.start()
            found += run.uses.matches(name)
        return list(dict.fromkeys(found))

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
        if paths is None:
            return self._files(self._likely(self._file_code.paths, first, _PLAIN_STEPS))
        return self._files(self._in_order(sorted(paths), first))

    def files_like(self, target: str) -> list[FileUse]:
        """Enough of `files` to tell whether any code names this one. What could hardly do so gets little time."""
        code = self._file_code
        near = dict.fromkeys(path for path in code.paths if code.may_name(path, target))
        others = [path for path in code.paths if path not in near]
        word = word_of(target)
        return self._files(chain(self._likely(near, word, _PLAIN_STEPS), self._likely(others, word, _FEW_STEPS)))

    def writes(self, paths: Iterable[str]) -> list[FileUse]:
        """As `files`, but only code that could write one is run."""
        return [use for use in self.files(filter(self._file_code.may_write, paths)) if use.is_write]

    def running(self, paths: Collection[str]) -> set[str]:
        """The files whose writes may depend on these."""
        return self._file_code.running(paths)

    def has_data(self, paths: Iterable[str]) -> bool:
        """Told from their text, without a run."""
        return self._file_code.has_data(paths)

    def _in_order(self, paths: Iterable[str], first: str) -> list[str]:
        return sorted(paths, key=lambda path: (not self.project.has_word(path, first), is_test_path(path)))

    def _likely(self, paths: Iterable[str], first: str, most_plain_steps: int) -> Iterator[str]:
        """One by one, since it takes time even to tell."""
        for path in self._in_order(paths, first):
            is_plain = path not in self.project.with_frames and family_of(path) != "r"
            if is_plain and path not in self._scouts and self._plain_steps > most_plain_steps:
                self._left_out[path] = Skipped(path, "past the limit of one search")
            elif self._file_code.is_likely(path):
                yield path
            else:
                self._left_out.pop(path, None)

    def _files(self, paths: Iterable[str]) -> list[FileUse]:
        runs = {path: self._scout(path) for path in paths}
        found = [use for run in runs.values() if run for use in run.files]
        found += (use for path in runs for use in self._file_code.r_uses(path))
        # A function is also run by itself, which says less than a run from its caller.
        called = {use.sites[start:] for use in found for start in range(1, len(use.sites))}
        return [use for use in dict.fromkeys(found) if use.sites not in called]

    def gaps(self) -> tuple[str, ...]:
        """What the answers so far have not looked at."""
        return self.unread() + self.too_deep()

    def unread(self) -> tuple[str, ...]:
        runs = (one for run in self._outcomes() for one in run.skipped)
        unread = [one for one in unread_code(self.graph, [".py"], ()) if not self.project.code(one.path)]
        return not_looked_at([*self._left_out.values(), *runs, *self.project.skipped, *unread])

    def too_deep(self) -> tuple[str, ...]:
        names = list(dict.fromkeys(name for run in self._outcomes() for name in run.too_deep))
        sentence = f"Not followed beyond {DEEPEST_ASIDE} calls into code without frames: {first_few(names, 4)}."
        return (sentence,) if names else ()

    # What a run looks up, beside the project's code. Each answer is noted, so that the run need not be repeated.

    def live(self, path: str) -> Mapping[str, Collection[str]]:
        frames = {variable: tuple(columns) for variable, columns in self._live(path).items()}
        return self._recorder.note(("live", path), frames)

    def header(self, source: str) -> Collection[str] | None:
        """The columns of a data file, if they can be had."""
        names = None
        with suppress(WesError):
            names = column_names(self.graph.workspace.locate(source)) or None
        return self._recorder.note(("header", source), names)

    def locate(self, written: str, folders: tuple[str, ...]) -> Located:
        return self._recorder.note(("locate", written, folders), locate(self.graph.workspace.root, written, folders))

    def left(self, fits: Callable[[str], bool], word: str, reader: str, is_scout: bool) -> list[tuple[str, Value]]:
        """What other files whose text has `word` leave under the keys that fit. A scout is told of none.

        Only those that do are run in full. Any other might ask for what the reader has not written yet.
        """
        with self._recorder.into(None):
            paths = [] if is_scout else [path for path in self._file_code.writers_with(word) if path != reader]
            runs = [self.run(p) for p in paths if (scout := self._scout(p)) and any(map(fits, scout.leavings))]
        found = [(key, value) for run in runs if run for key, value in run.leavings.items() if fits(key)]
        return self._recorder.note(("left", fits, word, reader), found)

    # Runs

    @property
    def is_late(self) -> bool:
        return time.thread_time() > self._deadline

    def run(self, path: str) -> Outcome | None:
        """None while it is still running, or past the limits."""
        if path not in self._runs and path not in self._running:
            if self._steps > self.most_steps or len(self._running) >= _LONGEST_CHAIN:
                self._left_out[path] = Skipped(path, "past the limit of one search")
                return None
            self._running.append(path)
            try:
                self._runs[path] = self._outcome(path, False, STEPS_OF_A_FILE)
            finally:
                self._running.pop()
            self._left_out.pop(path, None)
        return self._runs.get(path)

    def _scout(self, path: str) -> Outcome | None:
        if path not in self._scouts:
            is_plain = path not in self.project.with_frames
            if self._steps > self.most_steps or (is_plain and self._plain_steps > _PLAIN_STEPS):
                self._left_out[path] = Skipped(path, "past the limit of one search")
                return None
            self._scouts[path] = self._outcome(path, True, _FEW_STEPS if is_plain else STEPS_OF_A_FILE)
            if is_plain:
                self._plain_steps += self._scouts[path].steps
                self._left_out.pop(path, None)
        return self._scouts[path]

    def _outcome(self, path: str, is_scout: bool, most_steps: int) -> Outcome:
        """One that is kept counts against the limits as a new one does, so an answer does not depend on earlier ones.

        A scout and a full run are the same where no other file leaves anything, so either serves for the other.
        """
        lookups: dict[str, Callable[..., Any]] = {
            "code": self.project.stamp,
            "module": self.project.module,
            "live": self.live,
            "header": self.header,
            "locate": self.locate,
            "left": lambda fits, word, reader: self.left(fits, word, reader, is_scout),
        }
        most_steps = min(self.most_steps, most_steps)
        key = (self.graph.workspace.root, path, most_steps)
        self._check_time()
        with self._recorder.into(None):
            outcome = recall(key, lambda name, *arguments: lookups[name](*arguments))
        if outcome is None:
            inputs: Inputs = {}
            with self._recorder.into(inputs):
                run = Run(self, path, is_scout, most_steps)
                run.start()
            self._check_time()
            columns, files = list(run.uses.finished()), list(run.files.uses)
            outcome = Outcome(columns, files, run.leavings, run.skipped, list(run.calls.too_deep), run.steps, inputs)
            keep(key, outcome)
        self._steps += outcome.steps
        return outcome

    def _check_time(self) -> None:
        if self.is_late:
            raise OutOfTimeError("There was no time left to follow columns and data files.")

    def _outcomes(self) -> list[Outcome]:
        return [outcome for _, outcome in sorted((self._scouts | self._runs).items())]

    def _uses_of(self, paths: Iterable[str]) -> Iterable[ColumnUse]:
        return (use for run in map(self.run, paths) if run for use in run.columns)
