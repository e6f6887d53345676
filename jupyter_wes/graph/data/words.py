"""The `[files]` section of the libraries' table, and the cheap signs that code is worth following for its data."""

import re
from functools import cache

from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.libraries import libraries


def has_frames(graph: Graph) -> bool:
    return graph.search.has_any(trait("frames"))


def may_read(code: str) -> bool:
    return _calls_of("reads", "opens", "connects", "queries").search(code) is not None


def may_write(code: str) -> bool:
    return _calls_of("writes", "opens", "connects", "queries", "tables").search(code) is not None


@cache
def trait(name: str) -> frozenset[str]:
    return frozenset(libraries()["files"]["traits"][name].split())


@cache
def rows(table: str) -> dict[str, str]:
    return {name: row for names, row in libraries()["files"][table].items() for name in names.split()}


def short_names(*tables: str) -> set[str]:
    return {name.rpartition(".")[2] for table in tables for name in rows(table)}


def names_a_file(code: str) -> bool:
    return any(ending in trait("endings") for ending in re.findall(r"""\.(\w+)["']""", code))


@cache
def _calls_of(*tables: str) -> re.Pattern[str]:
    names = short_names(*tables).union(rows("r")[tables[0]].split())
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names)))}) ?\(")
