"""A project that Wes indexes and slices on throwaway state.

Nothing is written into its folder, and no lesson touches the student's own memory or conversations.
"""

import atexit
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from jupyter_wes import IndexSummary, Slice, WesError
from jupyter_wes.context.guidance import SKILL_TOKENS, find_skills, skill_sections
from jupyter_wes.context.retrieval.wording import terms
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.model import Symbol, is_test_path, place
from jupyter_wes.graph.queries import Graph, open_graph
from jupyter_wes.graph.search import Search
from jupyter_wes.lessons.kit.counting import Count
from jupyter_wes.lessons.kit.history import Change, recent_commits
from jupyter_wes.syntax.document import is_notebook, read_document
from jupyter_wes.syntax.extract import is_config, is_indexed
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.platforms import NO_WINDOW
from jupyter_wes.workspace.root import Workspace

_FUNCTIONS = ("function", "method")
_FILES_WITH_HISTORY = 8  # Git may take two seconds over each.


class Span(NamedTuple):
    """Lines of a file or of a notebook's cell, with both `first` and `last`."""

    path: str
    cell: int | None
    first: int
    last: int

    @property
    def place(self) -> str:
        return place(*self)


@dataclass(frozen=True)
class Definition:
    """A symbol of the graph. `span` includes its decorators, and `line` holds the `def`."""

    name: str
    full_name: str
    span: Span
    line: int
    is_function: bool
    is_variable: bool
    is_test: bool


class SkillSize(NamedTuple):
    """`announced` is the tokens of its line in every request, and `loaded` those of its instructions."""

    name: str
    description: str
    announced: int
    loaded: int


class ScratchProject:
    """Call `index` before asking about its code. `workspace` is for the rest of the kit, and not for lessons."""

    def __init__(self, root: Path, name: str | None = None) -> None:
        self.root = root.resolve()
        self.workspace = Workspace(self.root, scratch_folder())
        self.name = name or self.workspace.name

    @classmethod
    def with_files(cls, files: Mapping[str, str]) -> "ScratchProject":
        """Made up of these texts by path, and indexed."""
        project = cls(scratch_folder())
        for path, text in files.items():
            (project.root / path).parent.mkdir(parents=True, exist_ok=True)
            (project.root / path).write_text(text, "utf-8")
        project.index()
        return project

    def index(self) -> IndexSummary:
        return Index.of(self.workspace).update()

    def source_files(self) -> Iterator[tuple[str, int]]:
        """Each path with its bytes of source, and none is read. A notebook is mostly outputs, so it counts as none."""
        for path, entry in Files(self.workspace).walk(lambda name: is_indexed(name) and not is_config(name)):
            size = 0
            if not is_notebook(path):
                with suppress(OSError):
                    size = entry.stat(follow_symlinks=False).st_size
            yield path, size

    def lines(self, path: str) -> dict[int | None, list[str]]:
        """By cell. Those of a plain file are under None."""
        return {part.cell: part.lines for part in read_document(self.root / path).parts}

    def slice(self, question: str, budget: int, count: Count) -> Slice:
        with open_graph(self.workspace) as graph:
            return build_slice(graph, question, budget, count)

    def definitions(self) -> list[Definition]:
        with open_graph(self.workspace) as graph:
            return [_definition(symbol) for path in graph.paths() for symbol in graph.in_file(path)]

    def confirmed_calls(self, definition: Definition) -> list[Span]:
        """The lines of other code that use it. There are none unless its full name means it alone."""
        with open_graph(self.workspace) as graph:
            found = graph.matching(definition.full_name)
            if list(map(_definition, found)) != [definition]:
                return []
            links = [link for link in graph.callers(found[0]) if link.confidence != "guess" and link.symbol != found[0]]
        return list(dict.fromkeys(Span(link.symbol.path, link.symbol.cell, link.line, link.line) for link in links))

    def changed_together(self) -> list[tuple[Definition, ...]]:
        """For each recent commit to the largest files, today's functions outside tests that it changed."""
        with open_graph(self.workspace) as graph:
            sizes = {
                path: sum(symbol.kind in _FUNCTIONS and symbol.cell is None for symbol in graph.in_file(path))
                for path in graph.paths()
                if not is_test_path(path)
            }
            largest = sorted((path for path in sizes if sizes[path]), key=lambda path: -sizes[path])
            commits = (commit for path in largest[:_FILES_WITH_HISTORY] for commit in recent_commits(self.root, path))
            return list(dict.fromkeys(_changed_functions(graph, commit) for commit in commits))

    def skill_sizes(self, count: Count) -> tuple[list[SkillSize], int]:
        """The project's own skills, and the tokens that announce them all, with their heading."""
        skills = {name: skill for name, skill in find_skills(self.workspace).items() if skill.path}
        sections = skill_sections(skills, SKILL_TOKENS, count)
        announced = {section.path: count(section.text) for section in sections}
        sizes = [
            SkillSize(skill.name, skill.description, announced.get(skill.path, 0), count(skill.instructions()))
            for skill in skills.values()
        ]
        return sizes, sum(count(section.text) for section in sections)

    def output_of(self, script: Path) -> str:
        """Runs a lesson's script in a child process, with the project's folder as its argument."""
        done = subprocess.run(
            [sys.executable, "-P", "-B", "-Xutf8", str(script), str(self.root)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            creationflags=NO_WINDOW,
        )
        if done.returncode:
            raise WesError(f"The lesson's program failed on {self.name}: {done.stderr.strip()[-300:]}")
        return done.stdout


@cache
def click_project() -> ScratchProject:
    """The course's example: a copy of the installed click, indexed."""
    spec = find_spec("click")
    if spec is None or not spec.submodule_search_locations:
        raise WesError("There is no installed package named click.")
    root = scratch_folder() / "click"
    shutil.copytree(spec.submodule_search_locations[0], root / "click", ignore=shutil.ignore_patterns("__pycache__"))
    project = ScratchProject(root, f"click {version('click')}")
    project.index()
    return project


def ranked_by_words(texts: Mapping[Span, str], query: str) -> dict[Span, float]:
    """Those that have a word of `query`, the best first, with their BM25 scores from Wes's own full-text search."""
    spans = list(texts)
    symbols = {
        Symbol(number, path, "chunk", "section", cell, first, first, first, last): text
        for number, ((path, cell, first, last), text) in enumerate(texts.items())
    }
    with Search.over(symbols) as index:
        return {spans[symbol.id]: score for symbol, score in index.best(terms(query), len(spans)).items()}


def scratch_folder() -> Path:
    """It is deleted when the kernel ends."""
    folder = Path(tempfile.mkdtemp(prefix="wes-lesson-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _definition(symbol: Symbol) -> Definition:
    return Definition(
        symbol.name,
        symbol.full_name,
        Span(symbol.path, symbol.cell, symbol.start_line, symbol.end_line),
        symbol.line,
        is_function=symbol.kind in _FUNCTIONS,
        is_variable=symbol.kind == "variable",
        is_test=symbol.is_test,
    )


def _changed_functions(graph: Graph, commit: Iterable[Change]) -> tuple[Definition, ...]:
    """Git gives only a short name, so one that its file has twice today is left out."""
    named = (graph.named(change.path, change.name) for change in commit if not is_test_path(change.path))
    functions = (found[0] for found in named if len(found) == 1 and found[0].kind in _FUNCTIONS)
    return tuple(dict.fromkeys(map(_definition, functions)))
