"""The `[columns]` section of the libraries' table, whose comments say what a row means."""

import re
from functools import cache, lru_cache
from typing import Any

from jupyter_wes.syntax.libraries import libraries

Row = dict[str, Any]


@cache
def words(setting: str) -> frozenset[str]:
    return frozenset(libraries()["columns"][setting].split())


@cache
def pattern(setting: str) -> re.Pattern[str]:
    return re.compile(libraries()["columns"][setting])


@lru_cache(maxsize=4096)
def rows(section: str) -> dict[str, Row]:
    listed: dict[str, Row] = libraries()["columns"].get(section, {})
    return {name: row for names, row in listed.items() for name in names.split()}


def setting(name: str) -> str:
    return str(libraries()["columns"][name])


@lru_cache(maxsize=4096)
def method_row(library: str, kind: str, name: str) -> Row | None:
    """A library's own row comes first. A frame of an unknown library may have the methods of any."""
    own = [rows(f"{library}_{kind}"), rows(kind)]
    others = [rows(f"{other}_{kind}") for other in sorted(words("dialects")) if not library]
    default = ".*" if name.startswith(".") else "*"
    found = [*(section.get(name) for section in own + others), *(section.get(default) for section in own)]
    return next((row for row in found if row is not None), None)


def functions(dotted: str) -> dict[str, Row]:
    """The rows for the longest start of a function's dotted name that the table has."""
    modules = [libraries()["columns"]["like"].get(name, name) for name in dotted.split(".")[:-1]]
    sections = (rows("_".join(["functions", *modules[:length]])) for length in range(len(modules), 0, -1))
    return next(filter(None, sections), {})
