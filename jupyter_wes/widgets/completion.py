"""What can follow an `@`: the kernel's variables, and the project's symbols, files and columns."""

import heapq
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.mentions import BARE_MENTION
from jupyter_wes.graph.data.families import COLUMN
from jupyter_wes.graph.data.impact import DataQueries
from jupyter_wes.graph.model import is_test_path
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.graph.search import symbols_like
from jupyter_wes.graph.sources import Sources
from jupyter_wes.tables.reading import is_data_file
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

_MOST = 20
_LIST_SECONDS = 10  # For how long a list of the files is used.
# Anything else is quoted, or the question's reader would take it for a cell, or stop short of its end.
_BARE = re.compile(rf"(?!cell(?::?\d+)?(?![A-Za-z0-9_/]|\.\w))(?!.*\\){BARE_MENTION}(?<![.:#-])")


@dataclass(frozen=True)
class Completion:
    text: str  # As it goes into the question.
    label: str
    kind: str
    detail: str


class Completer:
    def __init__(self, workspace: Workspace, variables: Callable[[], list[tuple[str, str]]]) -> None:
        self._workspace = workspace
        self._variables = variables
        self._listed: tuple[float, list[str]] | None = None
        self._named: tuple[float, list[str]] | None = None
        self._lock = threading.Lock()

    def complete(self, typed: str) -> list[Completion]:
        """The closest matches first; among equals, variables, then symbols, then files."""
        if typed.startswith(COLUMN):
            return self._columns(typed.removeprefix(COLUMN).lower())
        lower = typed.lower().replace("\\", "/").removeprefix("./")
        found = [_completion(name, name, "variable", kind) for name, kind in self._variables() if lower in name.lower()]
        if typed:
            symbols = symbols_like(self._workspace, typed, _MOST)
            found += [_completion(name, symbol.name, symbol.kind, symbol.path) for symbol, name in symbols]
        for path in self._files(lower):
            folder, _, name = path.rpartition("/")
            found.append(_completion(path, name, "data" if is_data_file(name) else "file", folder))
        found.sort(key=lambda c: (c.text[1:].strip('"') != typed, _distance(c.label, lower)))
        return [c for c in found if '"' not in c.text[2:-1] and c.text.isprintable()][:_MOST]

    def _columns(self, lower: str) -> list[Completion]:
        with self._lock:
            if self._named is None or time.monotonic() - self._named[0] > _LIST_SECONDS:
                names: set[str] = set()
                with suppress(WesError), open_graph(self._workspace) as graph:
                    names = DataQueries(graph, Sources(graph, {})).flow.column_names()
                self._named = time.monotonic(), sorted(n for n in names if '"' not in n and n.isprintable())
            found = [name for name in self._named[1] if lower in name.lower()]
        found.sort(key=lambda name: _distance(name, lower))
        return [_completion(COLUMN + name, name, "column", "") for name in found[:_MOST]]

    def _files(self, lower: str) -> list[str]:
        def rank(path: str) -> tuple[object, ...]:
            name = path.rpartition("/")[2]
            return (
                _distance(name, lower),
                name.startswith("."),
                is_test_path(path),
                path.count("/"),
                not is_data_file(name),
            )

        return heapq.nsmallest(_MOST, (path for path in self._paths() if lower in path.lower()), key=rank)

    def _paths(self) -> list[str]:
        with self._lock:
            if self._listed is None or time.monotonic() - self._listed[0] > _LIST_SECONDS:
                paths: dict[str, None] = {}
                with suppress(WesError):  # A faulty .wes.toml is reported by the question.
                    files = Files(self._workspace)
                    paths = dict.fromkeys([*files.with_ignored(is_data_file), *(path for path, _ in files.walk())])
                self._listed = time.monotonic(), list(paths)
            return self._listed[1]


def _completion(name: str, label: str, kind: str, detail: str) -> Completion:
    return Completion(f"@{name}" if _BARE.fullmatch(name) else f'@"{name}"', label, kind, detail)


def _distance(label: str, lower: str) -> int:
    label = label.lower()
    if label == lower:
        return 0
    return 1 if label.startswith(lower) or label.rpartition(".")[2].startswith(lower) else 2
