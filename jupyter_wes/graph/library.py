"""What Python's built-ins and `typing` do with the workspace's values."""

import builtins
import io
import re

from jupyter_wes.graph.values import OUTSIDE, UNKNOWN, Value, Values, elements, union

BUILTINS = frozenset(dir(builtins))
# A call of one of these on an unknown receiver is far more often Python's own than the workspace's.
COMMON_METHODS = frozenset(
    name for kind in (str, bytes, list, dict, set, io.TextIOWrapper, re.Pattern, re.Match) for name in dir(kind)
)

_SAME_ELEMENTS = frozenset({"list", "set", "frozenset", "tuple", "sorted", "reversed", "iter", "deque"})
_ANY_RESULT = frozenset({"getattr", "eval", "sum", "map", "reduce", "loads", "load", "partial", "import_module"})
_WRAPPERS = frozenset({"Optional", "Union", "ClassVar", "Final", "Awaitable", "Required", "NotRequired"})
_MAPPINGS = frozenset({"dict", "Dict", "Mapping", "MutableMapping", "defaultdict", "DefaultDict", "OrderedDict"})
_ITERABLES = frozenset(
    {"list", "List", "set", "Set", "frozenset", "FrozenSet", "deque", "Deque", "Sequence", "MutableSequence"}
    | {"Collection", "Iterable", "Iterator", "Generator", "AsyncIterable", "AsyncIterator", "AsyncGenerator"}
    | {"ContextManager", "AbstractContextManager"}
)


def call_result(name: str, arguments: list[Values]) -> Values:
    """The result of calling something from outside the workspace."""
    first = arguments[0] if arguments else ()
    if name in _SAME_ELEMENTS:
        return (("list", elements(first)),)
    if name == "filter" and len(arguments) == 2:
        return (("list", elements(arguments[1])),)
    if name in ("next", "min", "max"):
        return union([elements(first), *arguments[1:]])
    if name == "enumerate":
        return (("list", (("tuple", (OUTSIDE, elements(first))),)),)
    if name == "zip":
        return (("list", (("tuple", tuple(map(elements, arguments))),)),)
    if name in ("copy", "deepcopy", "replace", "closing") and first:
        return first
    if name == "type" and len(arguments) == 1:
        return union((("class", v[1]),) if v[0] in ("instance", "self") else UNKNOWN for v in first)
    if name in _MAPPINGS:
        return (("dict", (), ()),)
    return UNKNOWN if name in _ANY_RESULT or name in ("get", "pop", "TypeVar") else OUTSIDE


def container_method_result(container: Value, method: str) -> Values:
    if method == "copy":
        return (container,)
    if container[0] != "dict":
        return elements((container,)) if method in ("pop", "popleft") else OUTSIDE
    keys, values = container[1] or UNKNOWN, container[2] or UNKNOWN
    results: dict[str, Values] = {
        "keys": (("list", keys),),
        "values": (("list", values),),
        "items": (("list", (("tuple", (keys, values)),)),),
    }
    return values if method in ("get", "pop", "setdefault") else results.get(method, OUTSIDE)


def generic_instance(name: str, parameters: list[Values], open_ended: bool) -> Values:
    """A value annotated `name[parameters]`."""
    if name in _WRAPPERS:
        return union(parameters)
    if name == "Annotated":
        return parameters[0]
    if name in ("type", "Type"):
        return union((("class", v[1]),) if v[0] == "instance" else UNKNOWN for v in parameters[0])
    if name in _MAPPINGS and len(parameters) == 2:
        return (("dict", *parameters),)
    if name in ("tuple", "Tuple") and not open_ended:
        return (("tuple", tuple(parameters)),)
    if name in _ITERABLES or name in ("tuple", "Tuple"):
        return (("list", parameters[0]),)
    return UNKNOWN if name == "Callable" else OUTSIDE
