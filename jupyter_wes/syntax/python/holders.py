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
    return frozenset(name for names in libraries()["callbacks"]["holders"].values() for name in names)


def shortened(call: _Call) -> _Call:
    steps = list(dict.fromkeys(_steps(call, _package(call[1]))))
    return ("call", call[1], (("list", first_items(steps)),), ())


def _steps(expr: Expr, library: str) -> Iterator[Expr]:
    """All that may be the workspace's. What comes from the holder's own library is not."""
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
    elif not library or _package(expr[1]) != library:
        # What a class is given does not change what it makes, unless it is a container.
        is_plain = all(one is None or one[0] not in ("list", "dict", "either") for one in expr[2])
        yield ("call", expr[1], (), ()) if is_plain and str(expr[1] and expr[1][-1])[:1].isupper() else expr


def _package(callee: Expr) -> str:
    while callee and callee[0] == "attr":
        callee = callee[1]
    return str(callee[1]).partition(".")[0] if callee and callee[0] == "import" else ""
