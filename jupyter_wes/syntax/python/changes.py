"""What a call changes and gives if its callee is a library's, by the `[changes]` section of `libraries.toml`."""

import re
from fnmatch import translate
from functools import cache
from typing import NamedTuple

from jupyter_wes.syntax.facts import Expr
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.steps import ANY_FIELD, Thing


class Given(NamedTuple):
    """A call as it is written. `switches` are the keywords that are given something else than False or None."""

    callee: Expr
    method: str
    receiver: Thing
    arguments: tuple[Thing, ...]
    keywords: tuple[tuple[str, Thing], ...]
    switches: frozenset[str]
    is_statement: bool


def effect_on_receiver(given: Given) -> str:
    """As `CallStep.effect`."""
    method = given.method
    owner = given.callee[1] if given.callee and given.callee[0] == "attr" else None
    if given.receiver is None or (owner and owner[0] == "import"):
        return ""
    if _listed("deep_methods", method):
        return "deep"
    if _listed("methods", method) or any(_listed("switches", keyword) for keyword in given.switches):
        return "change"
    if not given.is_statement:
        return ""
    if _listed("statements_that_keep", method):
        return "keep"
    maker = _maker(owner)
    if _listed("statements_that_copy", f"{maker}().{method}") and not _is_converted(owner):
        return ""
    if _listed("statements", method):
        return "change"
    if _listed("changed_by_any_statement", maker):
        return "change"
    accessor = given.receiver[2] if given.receiver[0] == "part" else ""
    only_looks = _listed("looks", method) or _listed("accessors", accessor)
    return "" if only_looks or _listed("changed_by_no_other_statement", maker) else "guess"


def changed_arguments(given: Given) -> tuple[Thing, ...]:
    changed = [thing for keyword, thing in given.keywords if _listed("keywords", keyword)]
    owner = given.callee[1] if given.callee and given.callee[0] == "attr" else None
    is_switched = owner and owner[0] == "import" and any(_listed("switches", keyword) for keyword in given.switches)
    methods = (given.method, f"{_maker(owner)}().{given.method}")
    by_method = any(_listed("methods_that_change_an_argument", method) for method in methods)
    if is_switched or by_method or _listed("functions", dotted_name(given.callee)):
        changed += given.arguments[:1] or [thing for _, thing in given.keywords[:1]]
    return tuple(filter(None, changed))


def passes_receiver(given: Given) -> bool:
    """Whether `x.method(f, y)` is `f(x, y)`."""
    return bool(given.receiver and given.arguments) and _listed("pass_their_object", given.method)


def result_of(given: Given) -> Thing:
    """The objects that the result is, or shares with."""
    name = dotted_name(given.callee)
    things = [thing for thing in (*given.arguments, *(thing for _, thing in given.keywords)) if thing]
    if _listed("holders", name):
        return ("holds", tuple((ANY_FIELD, thing) for thing in things))
    if _listed("same_as_argument", name):
        return given.arguments[0] if given.arguments else None
    if _listed("same_elements", name):
        return ("holds", tuple((ANY_FIELD, ("part", thing, ANY_FIELD)) for thing in things))
    if _listed("one_object", name):
        return ("shared",)
    if given.receiver and _listed("same_as_receiver", given.method):
        return given.receiver
    if given.receiver and _listed("part_of_receiver", given.method):
        return ("part", given.receiver, ANY_FIELD)
    return None


def hidden_state(callee: Expr) -> list[tuple[str, bool]]:
    """The states of libraries that a call rests on, each with whether the call sets it."""
    name = dotted_name(callee)
    method = f".{callee[2]}" if callee and callee[0] == "attr" else ""
    found = []
    for state, row in libraries()["changes"]["states"].items() if name or method else ():
        if _pattern(*row["set_by"]).match(name):
            found.append((f"<{state}>", True))
        elif any(map(_pattern(*row["read_by"]).match, (name, method))):
            found.append((f"<{state}>", False))
    return found


def has_views(value: Expr) -> bool:
    """Whether a slice of it shares its data."""
    return _listed("sliced_into_views", _maker(value))


def dotted_name(expr: Expr) -> str:
    """The full name of a builtin or of something imported, else ""."""
    if expr and expr[0] == "attr":
        owner = dotted_name(expr[1])
        return f"{owner}.{expr[2]}" if owner else ""
    return expr[1] if expr and expr[0] in ("import", "outside", "global") else ""


def _maker(expr: Expr) -> str:
    """The library's function at the start of a chain of calls, attributes and items."""
    name = ""
    while expr and not name and expr[0] in ("attr", "call", "item", "unpack", "element", "typed"):
        name = dotted_name(expr[1]) if expr[0] in ("call", "typed") else ""
        expr = expr[1]
    return name


def _is_converted(expr: Expr) -> bool:
    """Whether the chain leaves its library's own objects."""
    while expr and expr[0] in ("attr", "call", "item", "unpack", "element", "typed"):
        if expr[0] == "attr" and _listed("conversions", expr[2]):
            return True
        expr = expr[1]
    return False


def _listed(row: str, name: str) -> bool:
    return bool(name) and _row(row).match(name) is not None


@cache
def _row(row: str) -> re.Pattern[str]:
    return _pattern(*libraries()["changes"][row])


@cache
def _pattern(*names: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, names)))
