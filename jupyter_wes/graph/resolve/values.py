"""What an expression may evaluate to. An answer is a tuple of candidates, in a repeatable order.

| Value | Means |
|---|---|
| `("module", file, folder)` | a module or package; it may lack either |
| `("package", dotted, file)` | a Java package, as seen from that file |
| `("function", ref)`, `("class", ref)`, `("namespace", ref)` | a definition |
| `("instance", ref, arguments)` | an instance of the class or of a subclass, with its type arguments |
| `("self", ref, ())`, `("cls", ref)`, `("super", ref)` | these, inside a method of the class |
| `("list", values)`, `("promise", values)` | anything that yields those; a promise, or a Java `Class`, of those |
| `("tuple", (values, ...))`, `("dict", keys, values)`, `("record", pairs)` | a container |
| `("fn", (values, ...), values)` | an anonymous function's parameters and result |
| `("partial", value, call)` | a callable with that call's arguments given already |
| `("holder", role, values)` | a library's object that keeps those and calls them, such as a pipeline |
| `("var", name, bound)`, `("type", values)` | a type variable; the class of such values |
| `("guard", values)` | what a type guard returns: true for these |
| `("variable", ref, name)` | a binding that only `Types` can follow |
| `("outside", name)` | from outside the workspace, so never guessed at |
| `("foreign",)` | from outside too, but it may hand back the workspace's own values |
| `("unknown",)` | could be anything |
"""

from collections.abc import Iterable
from typing import Any

Value = tuple[Any, ...]
Values = tuple[Value, ...]
Bindings = dict[str, Values]

ANY: Value = ("unknown",)
UNKNOWN: Values = (ANY,)
OUTSIDE: Values = (("outside", ""),)
FOREIGN: Values = (("foreign",),)
INSTANCES = ("instance", "self")
CLASSES = ("class", "cls")
OBJECTS = (*INSTANCES, *CLASSES, "super")
CONTAINERS = ("list", "tuple", "dict", "promise")
_MAX_CANDIDATES = 16


def union(groups: Iterable[Values]) -> Values:
    merged: Values = ()
    for group in groups:
        if not merged:
            merged = group
        elif group is not merged:
            merged += tuple(value for value in group if value not in merged)
    if len(merged) > _MAX_CANDIDATES:
        return (*known(merged[:_MAX_CANDIDATES]), ANY)
    return merged


def known(values: Values) -> Values:
    return tuple(value for value in values if value != ANY)


def shallow(answer: Any) -> Any:
    """An answer that has grown too large, without what its containers hold."""
    if not (isinstance(answer, tuple) and all(isinstance(v, tuple) and v and isinstance(v[0], str) for v in answer)):
        return answer
    return union((_without_contents(value),) for value in answer)


def _without_contents(value: Value) -> Value:
    if value[0] in (*CONTAINERS, "record", "fn", "var", "type", "guard"):
        return ANY
    return (value[0], value[1], ()) if value[0] in INSTANCES else value


def concrete(values: Values) -> Values:
    """A type variable stands for its bound."""
    for value in values:
        if value[0] in ("var", "type"):
            return union(map(_concrete, values))
    return values


def _concrete(value: Value) -> Values:
    if value[0] == "var":
        return concrete(value[2]) or UNKNOWN
    if value[0] == "type":
        return classes_of(concrete(value[1]))
    return (value,)


def classes_of(values: Values) -> Values:
    return union(map(_class_of, values))


def _class_of(value: Value) -> Values:
    if value[0] == "instance":
        return (("class", value[1]),)
    if value[0] == "self":
        return (("cls", value[1]),)
    if value[0] == "var":
        return (("type", (value,)),)
    return OUTSIDE if value[0] == "outside" else UNKNOWN


def elements(values: Values) -> Values:
    """What iterating over a container yields."""
    return union(map(_elements_of, values))


def _elements_of(value: Value) -> Values:
    if value[0] in ("list", "dict", "promise"):
        return tuple(value[1])
    if value[0] == "tuple":
        return union(value[1])
    return OUTSIDE if value == ("outside", "str") else UNKNOWN


def item_at(value: Value, index: int | None) -> Values:
    if value[0] == "dict":
        return tuple(value[2])
    if value[0] == "tuple" and index is not None and index < len(value[1]):
        return tuple(value[1][index])
    return elements((value,))


def instances_in(values: Values) -> list[int]:
    """The classes of these values, and of what those that are lists hold."""
    return [v[1] for v in (*values, *elements(tuple(v for v in values if v[0] == "list"))) if v[0] in INSTANCES]


def is_ours(values: Values) -> bool:
    """Whether any of these may be, or hold, something of the workspace."""
    return any(v[0] != "outside" and (v[0] != "list" or is_ours(v[1])) for v in values)


def is_open(values: Values) -> bool:
    """Whether `substitute` could change these."""
    for v in values:
        kind = v[0]
        if kind in ("var", "self", "cls", "type", "fn", "record") or (kind == "instance" and v[2]):
            return True
        if kind in CONTAINERS and any(map(is_open, v[1] if kind == "tuple" else v[1:])):
            return True
    return False


def substitute(values: Values, bindings: Bindings) -> Values:
    """Put values in for type variables, and `bindings["self"]` for a method's own instance."""

    def inside(groups: Iterable[Values]) -> tuple[Values, ...]:
        return tuple(substitute(group, bindings) for group in groups)

    def one(v: Value) -> Values:
        kind = v[0]
        if kind == "var":
            return bindings.get(v[1]) or (v,)
        if kind == "self":
            return bindings.get("self") or (v,)
        if kind == "type":
            return classes_of(substitute(v[1], bindings))
        if kind == "instance":
            return ((kind, v[1], inside(v[2])),)
        if kind == "tuple":
            return ((kind, inside(v[1])),)
        if kind == "fn":
            return ((kind, inside(v[1]), substitute(v[2], bindings)),)
        if kind == "record":
            return ((kind, tuple((name, substitute(held, bindings)) for name, held in v[1])),)
        return ((kind, *inside(v[1:])),) if kind in CONTAINERS else (v,)

    return union(map(one, values)) if bindings and is_open(values) else values


def unify(declared: Values, given: Values, bindings: Bindings) -> None:
    """Learn what the type variables in `declared` stand for."""
    for wanted in declared:
        kind = wanted[0]
        if kind == "var":
            if not known(bindings.get(wanted[1], ())):
                bindings[wanted[1]] = known(given)
            continue
        for value in given:
            if kind == "type" and value[0] in CLASSES:
                unify(wanted[1], (("instance", value[1], ()),), bindings)
            elif kind in ("list", "promise") and value[0] in CONTAINERS:
                unify(wanted[1], elements((value,)), bindings)
            elif kind == value[0] == "dict":
                unify(wanted[1], value[1], bindings)
                unify(wanted[2], value[2], bindings)
            elif kind == value[0] == "fn":
                unify(wanted[2], value[2], bindings)
            elif kind == "fn" and value[0] == "class":
                unify(wanted[2], (("instance", value[1], ()),), bindings)
            elif kind == value[0] == "instance" and (wanted[1] == value[1] or len(wanted[2]) == len(value[2]) == 1):
                for inner, held in zip(wanted[2], value[2], strict=False):
                    unify(inner, held, bindings)
