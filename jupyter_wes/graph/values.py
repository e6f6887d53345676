"""What an expression may evaluate to. An answer is a tuple of candidates, in a repeatable order.

| Value | Means |
|---|---|
| `("module", stem)` | a module or package of the workspace |
| `("function", ref)`, `("class", ref)` | a definition |
| `("instance", ref)` | an instance of the class, or of a subclass |
| `("self", ref)`, `("cls", ref)`, `("super", ref)` | these, inside a method of the class |
| `("list", values)`, `("tuple", (values, ...))`, `("dict", keys, values)` | a container; `list` is any iterable |
| `("outside", name)` | known to come from outside the workspace, so never guessed at |
| `("unknown",)` | could be anything |
"""

from collections.abc import Iterable
from typing import Any

Ref = tuple[str, int]  # A path, and an index into that file's definitions.
Value = tuple[Any, ...]
Values = tuple[Value, ...]

UNKNOWN: Values = (("unknown",),)
OUTSIDE: Values = (("outside", ""),)
_MAX_CANDIDATES = 24


def union(groups: Iterable[Values]) -> Values:
    merged = tuple(dict.fromkeys(value for group in groups for value in group))
    return merged if len(merged) <= _MAX_CANDIDATES else merged[:_MAX_CANDIDATES] + UNKNOWN


def elements(values: Values) -> Values:
    """What iterating over a container yields."""

    def of(value: Value) -> Values:
        if value[0] in ("list", "dict"):
            return value[1] or UNKNOWN
        return union(value[1]) if value[0] == "tuple" else UNKNOWN

    return union(map(of, values))


def item_at(value: Value, index: int | None) -> Values:
    if value[0] == "dict":
        return value[2] or UNKNOWN
    if value[0] == "tuple" and index is not None and index < len(value[1]):
        return tuple(value[1][index])
    return elements((value,))
