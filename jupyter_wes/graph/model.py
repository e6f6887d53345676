"""The graph's nodes and edges, as queries return them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Literal, get_args

from jupyter_wes.base.text import first_few

# Literals and not enums: edges pass through `marshal`, which refuses a subclass of `str`.
EdgeKind = Literal["CALLS", "REFERENCES", "USES", "IMPORTS", "EXTENDS", "IMPLEMENTS", "OVERRIDES", "DEFINES"]
Confidence = Literal["exact", "inferred", "guess"]
CONFIDENCES: tuple[Confidence, ...] = get_args(Confidence)  # The surest first.
# What `Graph.related` can be asked. A tool's schema lists a Literal's values in place.
Relation = Literal["callers", "callees", "implementations", "impact"]
MOST_GUESSED_CLASSES = 4  # A method's name that more unrelated classes share says too little.

_TEST_FILE = re.compile(r"^test[_-]|_test\.py$|\.(?:test|spec)\.\w+$|Tests?\.java$")


def weakest(*confidences: Confidence) -> Confidence:
    return max(confidences, key=CONFIDENCES.index)


def place(path: str, cell: int | None, line: int, end_line: int | None = None) -> str:
    """A location as people and models read it."""
    lines = f"{line}-{end_line}" if end_line and end_line != line else str(line)
    return f"{path}:{lines}" if cell is None else f"{path} cell {cell}:{lines}"


@lru_cache(maxsize=100_000)
def is_test_path(path: str) -> bool:
    *folders, name = path.split("/")
    return _TEST_FILE.search(name) is not None or not {"test", "tests", "__tests__", "testthat"}.isdisjoint(folders)


@dataclass(frozen=True)
class Symbol:
    """`line` holds the `def`; `start_line` includes decorators and overloads; `head_line` ends the signature."""

    id: int
    path: str
    name: str
    kind: str
    cell: int | None
    line: int
    start_line: int
    head_line: int
    end_line: int

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def full_name(self) -> str:
        return f"{self.path}::{self.name}"

    @property
    def is_test(self) -> bool:
        return is_test_path(self.path)


class Role(StrEnum):
    """What a symbol is to the one that a query started from."""

    TARGET = "target"
    CALLER = "caller"
    CALLEE = "callee"
    VALUE = "value"  # It passes the target on without calling it.
    BASE = "base"
    IMPLEMENTATION = "implementation"
    IMPLEMENTATION_CALLER = "implementation_caller"


@dataclass(frozen=True)
class Imported:
    """`modules` has the real file of each top-level module in the kernel of `notebook`."""

    notebook: str
    modules: Mapping[str, str]


@dataclass(frozen=True)
class Link:
    """A symbol that a query reached. `line` is the call for a caller, else the definition."""

    symbol: Symbol
    line: int
    reason: str
    confidence: Confidence
    relation: Role


@dataclass(frozen=True)
class Reference:
    """One row of `callers`, `callees` or `impact`. `cell` is a notebook cell's position from 1."""

    name: str
    path: str
    cell: int | None
    line: int
    reason: str
    confidence: Confidence


class References(list[Reference]):
    """`gaps` are sentences that say what was not looked at. With any, the list may be incomplete."""

    def __init__(self, rows: Iterable[Reference] = (), gaps: Iterable[str] = ()) -> None:
        super().__init__(rows)
        self.gaps = tuple(gaps)

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.gaps])


@dataclass(frozen=True)
class Edge:
    """For CALLS, `src_line` is the call and `dst_line` the definition."""

    kind: EdgeKind
    src: str
    src_path: str
    src_cell: int | None
    src_line: int
    dst: str
    dst_path: str
    dst_cell: int | None
    dst_line: int
    confidence: Confidence


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def not_looked_at(files: Iterable[Skipped]) -> tuple[str, ...]:
    """A sentence, if there are any."""
    names = list({one.path: f"{one.path} ({one.reason})" for one in files}.values())
    return (f"Not looked at: {first_few(names)}.",) if names else ()


@dataclass(frozen=True)
class IndexSummary:
    files: int
    symbols: int
    edges: int
    skipped: tuple[Skipped, ...]
