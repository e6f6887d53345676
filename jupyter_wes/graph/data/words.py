"""The `[files]` section of the libraries' table, and the cheap signs that code is worth following for its data."""

import re
from collections.abc import Iterable
from functools import cache

from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.libraries import libraries

_CALLED = re.compile(r"(?<![\w.])[\w.]++(?= ?\()")
_BORROWED = re.compile(r"(?m)^[ \t]*(?:from \S+ import (\([^)]*\)|.*)|(%run|%pylab)\b)")
_WRITING_MAGIC = re.compile(r"(?m)^[ \t]*(?:!|%%writefile|%%file)")
_PATH = re.compile(r"""["']([^"'\n]*(?:[./]\w+|/))["']""")
_ENDING_OF_A_NAME = re.compile(r"""(?:[^\s"']|\+ *["']|with_suffix\(["'])\.(\w+)["']""")
_WRITING_MODE = re.compile(r"""["'][rbt]*[wax+][bt+]*(?::\w*)?["']|mode""", re.IGNORECASE)


def has_frames(graph: Graph) -> bool:
    return graph.search.has_any(trait("frames"))


def may_read(code: str) -> bool:
    return _calls_of("reads", "opens", "connects", "queries").search(code) is not None


def may_write(code: str) -> bool:
    tables = ("writes", "connects", "queries", "tables", *(["opens"] if _WRITING_MODE.search(code) else []))
    names = (name for table in tables for name in rows(table))
    return _WRITING_MAGIC.search(code) is not None or _may_call(code, names)


def may_write_in_r(code: str) -> bool:
    return _calls_of("writes").search(code) is not None


def may_leave(code: str) -> bool:
    """Whether it may store a value that other code can load."""
    return "%store" in code or _may_call(code, {*rows("writes"), *rows("tables")} - trait("figures"))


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


def file_names(code: str) -> set[str]:
    """The strings that may be a path, with any ending or none."""
    return set(_PATH.findall(code))


def spells_a_data_file(code: str) -> bool:
    """Not an ending alone, which libraries have."""
    return any(ending in trait("endings") for ending in _ENDING_OF_A_NAME.findall(code))


def _may_call(code: str, names: Iterable[str]) -> bool:
    """`df.copy()` is not `shutil.copy`: a function's module must be named, or come from another file."""
    starts: dict[str, set[str]] = {}
    for dotted in set(_CALLED.findall(code)):
        starts.setdefault(dotted.rpartition(".")[2], set()).add(dotted.partition(".")[0])
    borrowed = {word for found in _BORROWED.findall(code) for word in re.findall(r"[\w%]+|\*", "".join(found))}
    for name in names:
        *owners, last = name.split(".")
        if last in starts and (not any(owners) or re.search(rf"\b{owners[-1]}\b", code)):
            return True
        if last in starts and borrowed & {"*", "%run", "%pylab", *starts[last]}:
            return True
    return False


@cache
def _calls_of(*tables: str) -> re.Pattern[str]:
    names = short_names(*tables).union(rows("r")[tables[0]].split())
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names)))}) ?\(")
