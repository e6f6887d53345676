"""The graph's nodes and edges, as queries return them."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Literal, get_args

# Literals and not enums: edges pass through `marshal`, which refuses a subclass of `str`.
EdgeKind = Literal["CALLS", "REFERENCES", "USES", "IMPORTS", "EXTENDS", "IMPLEMENTS", "OVERRIDES", "DEFINES"]
Confidence = Literal["exact", "inferred", "guess"]
CONFIDENCES: tuple[Confidence, ...] = get_args(Confidence)  # The surest first.
# What `Graph.related` can be asked. A tool's schema lists a Literal's values in place.
Relation = Literal["callers", "callees", "implementations", "impact"]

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


@dataclass(frozen=True)
class IndexSummary:
    files: int
    symbols: int
    edges: int
    skipped: tuple[Skipped, ...]
