"""What the standard libraries of Python, JavaScript and Java do with the workspace's values."""

import io
import re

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


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PYTHON_METHODS = frozenset(
    name for kind in (str, bytes, list, dict, set, io.TextIOWrapper, re.Pattern, re.Match) for name in dir(kind)
)
UNIVERSAL_BASES = words("object Generic Protocol ABC Object Serializable Cloneable")
ANY_TYPES = words("Any object any unknown Callable Function ParamSpec")

_SAME_ELEMENTS = words(
    """list set frozenset tuple sorted reversed iter deque islice cycle from Set ArrayList LinkedList HashSet TreeSet
    ModuleList LinkedHashSet ArrayDeque unmodifiableList unmodifiableSet unmodifiableCollection copyOf stream"""
)
_SAME_VALUE = words("copy deepcopy closing freeze requireNonNull structuredClone proxy")
_ANY_RESULT = words("getattr eval loads load import_module __import__ globals locals vars get pop parse create")
_WRAPPERS = words("Union ClassVar Final Required NotRequired Readonly Partial NonNullable Awaited Awaitable")
_NARROWERS = words("Annotated Pick Omit Exclude Extract")
_MAPPINGS = words(
    """dict Dict Mapping MutableMapping defaultdict DefaultDict OrderedDict WeakKeyDictionary WeakValueDictionary Map
    ReadonlyMap WeakMap Record HashMap TreeMap LinkedHashMap ConcurrentMap ConcurrentHashMap SortedMap EnumMap
    ModuleDict IdentityHashMap NavigableMap"""
)
_ITERABLES = words(
    """list List set Set frozenset FrozenSet deque Deque Sequence MutableSequence Collection Iterable Iterator Generator
    AsyncIterable AsyncIterator AsyncGenerator ContextManager AbstractContextManager AbstractSet MutableSet Array
    ReadonlyArray ReadonlySet ArrayLike IterableIterator ArrayList LinkedList HashSet TreeSet LinkedHashSet SortedSet
    Queue ArrayDeque PriorityQueue Stack Vector Stream ListIterator Enumeration ThreadLocal AtomicReference
    WeakReference SoftReference WeakRef Future CompletableFuture BlockingQueue CopyOnWriteArrayList"""
)
_TAKES_ONE = words(
    """pop popleft shift at find findLast get getFirst getLast peek poll peekFirst peekLast pollFirst pollLast remove
    removeFirst removeLast next previous nextElement element first last take orElse orElseGet orElseThrow deref
    set cast newInstance"""
)
_KEEPS_ELEMENTS = words(
    """copy slice splice filter sort reverse concat toSorted toReversed values iterator listIterator descendingIterator
    stream parallelStream sorted distinct limit skip findFirst findAny min max subList toList toArray collect clone
    catch finally union difference intersection"""
)
_MAP_VALUE = words("get pop setdefault getOrDefault remove put computeIfAbsent putIfAbsent")
# What tells Java's overloads apart.
_RESULT_TYPES = {
    **dict.fromkeys(words("length size indexOf lastIndexOf hashCode ordinal intValue parseInt compareTo"), "int"),
    **dict.fromkeys(words("toString substring trim toLowerCase toUpperCase format getMessage getName name"), "String"),
    **dict.fromkeys(words("equals isEmpty contains startsWith endsWith hasNext booleanValue"), "boolean"),
    **{"charAt": "char", "longValue": "long", "doubleValue": "double", "floatValue": "float"},
}
_JAVA_FUNCTIONS = {"Consumer": 1, "BiConsumer": 2, "Predicate": 1, "BiPredicate": 2, "Function": 1, "BiFunction": 2}


def call_result(name: str, arguments: list[Values]) -> Values:
    """The result of calling something from outside the workspace."""
    first = arguments[0] if arguments else ()
    if name in ("getClass", "forName"):
        return bare_instance("Class")
    if name in _RESULT_TYPES:
        return (("outside", _RESULT_TYPES[name]),)
    if name in _SAME_ELEMENTS:
        return (("list", elements(first)),)
    if name in ("chain", "asList", "of", "singletonList", "singleton", "ofNullable"):
        return (("list", union(map(elements, arguments) if name == "chain" else arguments)),)
    if name == "filter" and len(arguments) == 2:
        return (("list", elements(arguments[1])),)
    if name in ("next", "min", "max") and first and first[0][0] != "outside":
        return union([elements(first), *arguments[1:]])
    if name == "enumerate":
        return (("list", (("tuple", (OUTSIDE, elements(first))),)),)
    if name == "zip":
        return (("list", (("tuple", tuple(map(elements, arguments))),)),)
    if name in _SAME_VALUE and first:
        return first
    if name == "type" and len(arguments) == 1:
        return classes_of(first)
    if name == "defaultdict" and first and first[0][0] == "class":
        return (("dict", UNKNOWN, (("instance", first[0][1], ()),)),)
    if name in ("values", "entries") and first and first[0][0] == "dict":  # Object.values(record)
        return method_result(first[0], name, [])
    if name in _MAPPINGS:
        return tuple(value for value in first if value[0] == "dict") or (("dict", (), ()),)
    if name in ("str", "repr", "len", "int", "float", "bool", "open", "range"):
        return (("outside", "str"),)
    if name in _ANY_RESULT or any(map(is_ours, arguments)):
        return FOREIGN if name[:1].isupper() else UNKNOWN
    return (("outside", name if name[:1].isupper() else ""),)


def method_result(container: Value, method: str, arguments: list[Values]) -> Values:
    made = union(value[2] for argument in arguments for value in argument if value[0] == "fn") or UNKNOWN
    if container[0] == "dict":
        _, keys, values = container
        if method in _MAP_VALUE:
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
    if method in _TAKES_ONE:
        return elements((container,))
    if method in _KEEPS_ELEMENTS:
        return (container,)
    return UNKNOWN if method == "reduce" else (("outside", _RESULT_TYPES.get(method, "")),)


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
    if name in _WRAPPERS:
        return union(parameters)
    if name in UNIVERSAL_BASES:
        return (("outside", name),)
    if name in ("TypeGuard", "TypeIs"):
        return (("guard", first),)
    if name in _NARROWERS:
        return first
    if name in _MAPPINGS and len(parameters) == 2:
        return (("dict", *parameters),)
    if name in ("Entry", "Concatenate") or (name in ("tuple", "Tuple") and parameters[-1] != (("outside", "..."),)):
        return (("tuple", tuple(parameters)),)
    if name in _ITERABLES or name in ("tuple", "Tuple", "Optional"):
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
    if name in _ITERABLES or name in ("tuple", "Tuple"):
        return (("list", UNKNOWN),)
    if name == "Class":
        return (("promise", UNKNOWN),)
    if name == "Self":
        return (("var", "self", ()),)
    return (("dict", UNKNOWN, UNKNOWN),) if name in _MAPPINGS else (("outside", name),)
