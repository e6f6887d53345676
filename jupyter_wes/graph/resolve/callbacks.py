"""The `[callbacks]` section of the table of libraries, and what its rows say about one call."""

from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from jupyter_wes.graph.resolve.signatures import Call
from jupyter_wes.syntax.facts import Expr
from jupyter_wes.syntax.libraries import libraries

Given = int | list[int] | str  # How many arguments a library passes, as the table writes it.
Methods = dict[str, Given]
Keywords = tuple[tuple[str, Expr], ...]
SPREAD: Expr = ("spread", None)


class Row(NamedTuple):
    """A library's function that calls one of ours. The table explains the fields."""

    at: list[int | str]
    given: Given | None = None
    rest: str = ""
    keywords: list[str] | None = None
    args: list[int | str] | None = None
    kwargs: list[int | str] | None = None
    varies: bool = False
    gives: str = ""

    def functions(self, call: Call) -> list[tuple[int | str, Expr]]:
        """The arguments that may hold the function, each with its position or keyword."""
        return _arguments_at(call, self.at)

    def passed_on(self, call: Call, place: int | str) -> tuple[tuple[Expr, ...], Keywords]:
        """What the function at `place` gets, after the library's own arguments."""
        after = call[2][place + 1 :] if isinstance(place, int) else ()
        arguments: tuple[Expr, ...] = ()
        if self.rest == "passed":
            arguments = after
        elif self.rest == "iterated":
            arguments = tuple(SPREAD if one and one[0] == "spread" else None for one in after) or (None,)
        elif self.rest == "unclear" and after:
            arguments = (SPREAD,)
        for _, held in _arguments_at(call, self.args or []):
            arguments += held[1] if held and held[0] in ("tuple", "list") else (SPREAD,)
        keywords: Keywords = ()
        if self.keywords is not None:
            kept = (*self.keywords, *self.at, *(self.args or ()))
            keywords = tuple(pair for pair in call[3] if pair[0] not in kept)
        has_unseen_keywords = any(keyword == "**" for keyword, _ in call[3])
        if self.args and has_unseen_keywords:
            arguments += (SPREAD,)
        if self.kwargs and (has_unseen_keywords or _arguments_at(call, self.kwargs)):
            keywords += (("**", None),)
        return arguments, keywords


class Table:
    def __init__(self, section: dict[str, Any]) -> None:
        self.called_as: list[str] = section["called_as"]
        self.supplied: dict[str, list[str]] = section["supplied"]
        self.return_self = frozenset(section["return_self"])
        self.return_argument = frozenset(section["return_argument"])
        self.return_parts = frozenset(section["return_parts"])
        self.wrapped_as = frozenset(section["wrapped_as"])
        self.return_instance = frozenset(section["return_instance"])
        self.injectors = frozenset(section["injectors"])
        self.inherited: dict[str, Methods] = section["inherited"]
        self.roles: dict[str, dict[str, Methods]] = section["roles"]
        self.functions = {
            name: [Row(**row) for row in (rows if isinstance(rows, list) else [rows])]
            for name, rows in section["functions"].items()
        }
        self.holders = {name: role for role, names in section["holders"].items() for name in names}
        self.takers = self.holders | {name: role for role, names in section["runners"].items() for name in names}
        # The names of the calls that take something to call, return it, or set it going.
        self.taking = frozenset({*self.functions, *self.takers})
        self.giving = self.return_argument.union(self.return_parts, self.holders, self.functions)
        self.starting = frozenset(name.removeprefix("cls.") for name in self.inherited).union(*self.roles.values())
        self.read_parameters = frozenset(section["read_parameters"])

    def calls_by_name(self, method: str) -> bool:
        """Whether some library calls a method of that name."""
        rows = (*self.inherited.values(), *(row for role in self.roles.values() for row in role.values()))
        return any(fnmatchcase(method, pattern) for row in (self.called_as, *rows) for pattern in row)


@cache
def callbacks() -> Table:
    return Table(libraries()["callbacks"])


def name_of(callee: Expr) -> str:
    """A library's function is known by its last name alone, since the type of a frame or a pool seldom is."""
    return str(callee[-1]) if callee and callee[0] in ("attr", "global", "outside") else ""


def _arguments_at(call: Call, places: list[int | str]) -> list[tuple[int | str, Expr]]:
    by_position = [(n, value) for n, value in enumerate(call[2]) if n in places or "*" in places]
    return [*by_position, *((k, value) for k, value in call[3] if k != "**" and (k in places or "**" in places))]
