"""What the standard libraries of Python, JavaScript and Java do with the workspace's values, by the table's rules."""

import io
import re
from functools import cache

from jupyter_wes.graph.resolve.values import (
    FOREIGN,
    OUTSIDE,
    UNKNOWN,
    Value,
    Values,
    classes_of,
    elements,
    is_ours,
    union,
)
from jupyter_wes.syntax.libraries import libraries


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PYTHON_METHODS = frozenset(
    name for kind in (str, bytes, list, dict, set, io.TextIOWrapper, re.Pattern, re.Match) for name in dir(kind)
)
UNIVERSAL_BASES = words("object Generic Protocol ABC Object Serializable Cloneable")
ANY_TYPES = words("Any object any unknown Callable Function ParamSpec")

_JAVA_FUNCTIONS = {"Consumer": 1, "BiConsumer": 2, "Predicate": 1, "BiPredicate": 2, "Function": 1, "BiFunction": 2}


@cache
def _rules(group: str) -> dict[str, str]:
    """For each name in a group of the table's `values`, the key that it is listed under."""
    return {name: rule for rule, names in libraries()["values"][group].items() for name in names}


@cache
def _methods() -> dict[str, frozenset[str]]:
    return {rule: frozenset(names) for rule, names in libraries()["values"]["methods"].items()}


def call_result(name: str, arguments: list[Values]) -> Values:
    """The result of calling something from outside the workspace."""
    if result_type := _rules("results").get(name):
        return (("outside", result_type),)
    rule = _rules("functions").get(name)
    if rule and (result := _by_rule(rule, name, arguments)) is not None:
        return result
    if rule == "anything" or any(map(is_ours, arguments)):
        return FOREIGN if name[:1].isupper() else UNKNOWN
    return (("outside", name if name[:1].isupper() else ""),)


def _by_rule(rule: str, name: str, arguments: list[Values]) -> Values | None:
    """None where the arguments are not what the rule is about."""
    first = arguments[0] if arguments else ()
    first_kind = first[0][0] if first else ""
    match rule:
        case "same_value" if first:
            return first
        case "same_elements":
            return (("list", elements(first)),)
        case "elements_of_all":
            return (("list", union(map(elements, arguments))),)
        case "elements_of_second" if len(arguments) == 2:
            return (("list", elements(arguments[1])),)
        case "list_of_arguments":
            return (("list", union(arguments)),)
        case "one_element" if first and first_kind != "outside":
            return union([elements(first), *arguments[1:]])
        case "numbered":
            return (("list", (("tuple", (OUTSIDE, elements(first))),)),)
        case "side_by_side":
            return (("list", (("tuple", tuple(map(elements, arguments))),)),)
        case "mapping_with_default" if first_kind == "class":
            return (("dict", UNKNOWN, (("instance", first[0][1], ()),)),)
        case "mapping" | "mapping_with_default":
            return tuple(value for value in first if value[0] == "dict") or _from_pairs(first)
        case "view_of_record" if first_kind == "dict":
            return method_result(first[0], name, [])
        case "class_of" if len(arguments) == 1:
            return classes_of(first)
        case "some_class":
            return bare_instance("Class")
        case "text":
            return (("outside", "str"),)
    return None


def _from_pairs(given: Values) -> Values:
    pairs = [value[1] for value in elements(given) if value[0] == "tuple" and len(value[1]) == 2]
    return (("dict", union(pair[0] for pair in pairs), union(pair[1] for pair in pairs)),)


def method_result(container: Value, method: str, arguments: list[Values]) -> Values:
    made = union(value[2] for argument in arguments for value in argument if value[0] == "fn") or UNKNOWN
    if container[0] == "dict":
        _, keys, values = container
        if method in _methods()["value_of_mapping"]:
            return union([values, *arguments[1:2]])
        pairs: Values = (("tuple", (keys, values)),)
        held = {"keys": keys, "keySet": keys, "values": values, "items": pairs, "entries": pairs, "entrySet": pairs}
        if method in held:
            return (("list", held[method]),)
        return (container,) if method == "copy" else OUTSIDE
    if container[0] == "tuple" and method in ("getKey", "getValue") and len(container[1]) == 2:
        key, value = container[1]
        return tuple(key if method == "getKey" else value)
    if method == "map":
        return (("list", made),)
    if method == "flatMap":
        return (("list", elements(made)),)
    if method == "then":
        return (("promise", made),)
    if method in _methods()["one_element"]:
        return elements((container,))
    if method in _methods()["same_elements"]:
        return (container,)
    return UNKNOWN if method == "reduce" else (("outside", _rules("results").get(method, "")),)


def callback_of(container: Value, method: str, key_first: bool) -> Value:
    """The function that a container's method takes."""
    if container[0] == "dict":
        _, keys, values = container
        return ("fn", (keys, values) if key_first else (values, keys), ())
    element = elements((container,))
    if "reduce" in method:
        return ("fn", (UNKNOWN, element), ())
    return ("fn", (element, element if "sort" in method else OUTSIDE), ())


def generic_instance(name: str, parameters: list[Values]) -> Values:
    """A value of the type `name[parameters]`."""
    first = parameters[0]
    rule = _rules("types").get(name)
    if rule == "any_parameter":
        return union(parameters)
    if name in UNIVERSAL_BASES:
        return (("outside", name),)
    if name in ("TypeGuard", "TypeIs"):
        return (("guard", first),)
    if rule == "first_parameter":
        return first
    if rule == "mapping" and len(parameters) == 2:
        return (("dict", *parameters),)
    if name in ("Entry", "Concatenate") or (name in ("tuple", "Tuple") and parameters[-1] != (("outside", "..."),)):
        return (("tuple", tuple(parameters)),)
    if rule == "iterable" or name in ("tuple", "Tuple", "Optional"):
        return (("list", first),)
    if name in ("Promise", "PromiseLike", "Class"):
        return (("promise", first),)
    if name in ("Callable", "Supplier"):
        return (("fn", next((v[1] for v in first if v[0] == "tuple"), ()), parameters[-1]),)
    if name in _JAVA_FUNCTIONS:
        return (("fn", tuple(parameters[: _JAVA_FUNCTIONS[name]]), parameters[-1] if "Function" in name else OUTSIDE),)
    if name in ("FC", "FunctionComponent"):
        return (("fn", (first,), OUTSIDE),)
    if name in ("Comparator", "UnaryOperator", "BinaryOperator"):
        return (("fn", (first, first), first),)
    if name in ("ReturnType", "InstanceType", "Parameters"):
        return UNKNOWN
    return FOREIGN if any(map(is_ours, parameters)) else (("outside", name),)


def bare_instance(name: str) -> Values:
    """A value of a type from outside that is given no arguments."""
    rule = _rules("types").get(name)
    if rule == "iterable" or name in ("tuple", "Tuple"):
        return (("list", UNKNOWN),)
    if name == "Class":
        return (("promise", UNKNOWN),)
    if name == "Self":
        return (("var", "self", ()),)
    return (("dict", UNKNOWN, UNKNOWN),) if rule == "mapping" else (("outside", name),)
