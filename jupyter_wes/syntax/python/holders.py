"""Shortens a call such as `Pipeline([...])` to the objects that it is given.

A variable holds an expression of limited size. A real pipeline or network would not fit, and its steps would be lost.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from jupyter_wes.syntax.extractor import first_items
from jupyter_wes.syntax.facts import Expr, items_of
from jupyter_wes.syntax.libraries import libraries

_Call = tuple[Any, ...]


@cache
def holder_names() -> frozenset[str]:
    table = libraries()["callbacks"]
    return frozenset(table["named_holders"]).union(*table["holders"].values())


def shortened(call: _Call) -> _Call:
    library = _package(call[1])
    if call[1][-1] not in libraries()["callbacks"]["named_holders"]:
        return ("call", call[1], (("list", first_items(list(dict.fromkeys(_steps(call, library))))),), ())
    given = call[2][0] if call[2] else None
    if given and given[:3] == ("call", ("outside", "dict"), ()):
        return ("record", tuple((name, _bare(value)) for name, value in given[3]))
    return _bare(call) or call


def _bare(expr: Expr) -> Expr:
    """What a class is given does not change what it makes, unless it is a container."""
    if expr and expr[0] in ("list", "tuple"):
        return (expr[0], tuple(map(_bare, expr[1])))
    if expr and expr[0] == "dict":
        return (*expr[:2], tuple(map(_bare, expr[2])), *expr[3:])
    if expr is None or expr[0] != "call" or not str(expr[1] and expr[1][-1])[:1].isupper():
        return expr
    is_container = any(one and one[0] in ("list", "dict", "either", "call") for one in expr[2][:1])
    return ("call", expr[1], (_bare(expr[2][0]),) if is_container else (), ())


def _steps(expr: Expr, library: str) -> Iterator[Expr]:
    """All that may be the workspace's. What the holder's own library makes is not, unless it is given a list."""
    if expr is None or expr[0] in ("outside", "int", "fn"):
        return
    if expr[0] == "spread":
        yield from _steps(expr[1], library)
    elif expr[0] in ("list", "tuple", "either", "dict"):
        for item in items_of(expr):
            yield from _steps(item, library)
    elif expr[0] == "call" and expr[1] and expr[1][-1] in holder_names():
        for argument in (*expr[2], *(value for _, value in expr[3])):
            yield from _steps(argument, library)
    elif expr[0] != "call":
        yield expr
    elif not library or _package(expr[1]) != library or any(one and one[0] == "list" for one in expr[2][:1]):
        yield _bare(expr)


def _package(callee: Expr) -> str:
    while callee and callee[0] == "attr":
        callee = callee[1]
    return str(callee[1]).partition(".")[0] if callee and callee[0] == "import" else ""
