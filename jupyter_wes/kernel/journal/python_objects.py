"""Reads the classes of Python and its standard library for a `Walk`."""

import sys
from array import array
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from gc import get_referents
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

from jupyter_wes.kernel.journal.walking import (
    OBJECT_COST,
    SAMPLE_ITEMS,
    Reading,
    Walk,
    class_name,
    is_a_library,
    is_findable,
    is_importable,
    loaded,
    mixed,
    of_class,
    spread,
    stored,
)

_MAX_KEYS = 200  # A larger dict has no parts.
_CLASS_NOISE = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl", "__annotations_cache__"}


def _sequence(base: Any) -> Reading:
    def read(walk: Walk, thing: Any) -> bytes:
        length = base.__len__(thing)
        walk.note_shape(thing, length)
        if walk.can_list(length):
            return walk.items(list(base.__iter__(thing)))
        if base is deque:
            return _sample(walk, thing, length, list(islice(deque.__iter__(thing), SAMPLE_ITEMS)))
        return _sample(walk, thing, length, base.__getitem__(thing, spread(length, SAMPLE_ITEMS)))

    return Reading(read, is_mutable=base is not tuple)


def _sample(walk: Walk, thing: object, length: int, items: Any) -> bytes:
    return mixed(walk.opaque(thing), str(length), walk.items(items))


def _set(base: Any) -> Reading:
    def read(walk: Walk, thing: Any) -> bytes:
        length = base.__len__(thing)
        walk.note_shape(thing, length)
        if not walk.afford(length * OBJECT_COST // 8):
            return _sample(walk, thing, length, list(islice(base.__iter__(thing), SAMPLE_ITEMS)))
        return mixed(*sorted(map(walk.digest, list(base.__iter__(thing)))))

    return Reading(read, is_mutable=base is set)


def _dict(walk: Walk, thing: Any) -> bytes:
    length = dict.__len__(thing)
    walk.note_shape(thing, length)
    if not walk.can_list(2 * length):
        return _sample(walk, thing, length, list(islice(dict.values(thing), SAMPLE_ITEMS)))
    keys, values = list(dict.keys(thing)), list(dict.values(thing))
    if thing is walk.root and type(thing) is dict and length <= _MAX_KEYS and all(type(key) is str for key in keys):
        return walk.columns(thing, ((key, walk.of(value)) for key, value in zip(keys, values, strict=True)))
    return mixed(walk.items(keys), walk.items(values))


def _ordered_dict(walk: Walk, thing: Any) -> bytes:
    """To go through it in its own order hashes its keys."""
    content = _dict(walk, thing)
    if walk.can_list(dict.__len__(thing)) and all(type(key) is str or type(key) is int for key in dict.keys(thing)):
        return mixed(content, walk.items(list(OrderedDict.__iter__(thing))))
    return mixed(content, walk.opaque(thing))


def _default_dict(walk: Walk, thing: Any) -> bytes:
    return mixed(_dict(walk, thing), walk.digest(vars(defaultdict)["default_factory"].__get__(thing)))


def _deque(walk: Walk, thing: Any) -> bytes:
    return mixed(_sequence(deque).read(walk, thing), walk.digest(vars(deque)["maxlen"].__get__(thing)))


def _bytes(walk: Walk, thing: Any) -> bytes:
    if "__buffer__" in of_class(type(thing), "__dict__") and not is_a_library(class_name(type(thing))[0]):
        return walk.opaque(thing)
    with memoryview(thing) as view, view.cast("B") as flat:
        return mixed(view.format, walk.buffer(flat))


def _resizable(base: Any) -> Reading:
    """By a copy: while there is a view of it, another thread's `append` fails."""

    def read(walk: Walk, thing: Any) -> bytes:
        length = base.__len__(thing)
        if base.__sizeof__(thing) <= walk.left:
            return _bytes(walk, base.__getitem__(thing, slice(None)))
        return mixed(walk.opaque(thing), str(length), bytes(base.__getitem__(thing, spread(length, SAMPLE_ITEMS))))

    return Reading(read)


def _function(walk: Walk, function: FunctionType) -> bytes:
    """A module's own function goes by its name. Its definition is a subject of its own."""
    walk.code.append(function)
    code = function.__code__
    module = dict.get(function.__globals__, "__name__")
    module = module if type(module) is str else "__main__"
    if is_importable(module, code.co_qualname):
        return mixed(module, code.co_qualname)
    walk.holds.add(id(function))
    if is_a_library(module):  # A decorator's wrapper.
        attributes = walk.digest(function.__dict__.get("__wrapped__"))
        return mixed(module, code.co_qualname, attributes, walk.digest(function.__closure__))
    held = walk.of(function.__defaults__, function.__kwdefaults__, function.__closure__, function.__dict__)
    return mixed(_code(walk, code), held)


def _cached(walk: Walk, function: Any) -> bytes:
    wrapped = stored(function)["__wrapped__"]
    if type(wrapped) is FunctionType and not is_a_library(str(dict.get(wrapped.__globals__, "__name__"))):
        walk.code.append(function)
    return walk.digest(wrapped)


def _code(walk: Walk, code: CodeType) -> bytes:
    names = (code.co_name, *code.co_names, "", *code.co_varnames, "", *code.co_freevars, "", *code.co_cellvars)
    counts = f"{code.co_argcount} {code.co_posonlyargcount} {code.co_kwonlyargcount} {code.co_flags}"
    return mixed(code.co_code, code.co_exceptiontable, counts, walk.items(code.co_consts), *names)


def _cell(walk: Walk, cell: Any) -> bytes:
    return walk.items(get_referents(cell))


def _class(walk: Walk, kind: type) -> bytes:
    module, name = class_name(kind)
    if module != "builtins":
        walk.code.append(kind)
    if is_findable(kind):
        return mixed(module, name)
    walk.holds.add(id(kind))
    members = {key: value for key, value in of_class(kind, "__dict__").items() if key not in _CLASS_NOISE}
    return mixed(name, walk.digest(of_class(kind, "__bases__")), walk.digest(members))


def _module(walk: Walk, module: ModuleType) -> bytes:
    return walk.digest(stored(module).get("__name__"))


def _builtin(walk: Walk, function: Any) -> bytes:
    return walk.of(function.__name__, function.__self__)


def _path(walk: Walk, path: Any) -> bytes:
    if class_name(type(path))[0].startswith("pathlib"):
        return walk.digest(str(path))
    slots = vars(sys.modules["pathlib"].PurePath)
    return walk.digest(slots["_raw_paths" if "_raw_paths" in slots else "_parts"].__get__(path))


def _random(walk: Walk, generator: Any) -> bytes:
    """The global generator is hidden state, and no part of `choice` after `from random import choice`."""
    if generator is loaded("random").get("_inst"):
        return b"global"
    return walk.items(sys.modules["_random"].Random.getstate(generator))


def _file(walk: Walk, file: Any) -> bytes:
    """Its name leads to the writes that a later cell makes through it."""
    if class_name(type(file))[0] == "_io":
        for layer in ("buffer", "raw"):
            file = getattr(file, layer, file)
        if class_name(type(file)) == ("_io", "FileIO"):
            walk.note_text(file.name)
    return walk.opaque(file)


def fields(*names: str, is_mutable: bool = False) -> Reading:
    """For a class that cannot be subclassed."""
    return Reading(lambda walk, thing: walk.of(*(getattr(thing, name) for name in names)), is_mutable)


def inherited(module: str, name: str, *attributes: str) -> Reading:
    """By the base class's own descriptors, and its methods that take no argument."""

    def read(walk: Walk, thing: Any) -> bytes:
        base = loaded(module)[name]
        members = [getattr(base, attribute) for attribute in attributes]
        return walk.of(*(member(thing) if callable(member) else member.__get__(thing) for member in members))

    return Reading(read, is_mutable=False)


def whole(read: Callable[[Walk, Any], bytes], is_mutable: bool = False) -> Reading:
    return Reading(read, is_mutable, knows_privates=True)


OPAQUE = whole(Walk.opaque, is_mutable=True)
_STATELESS = whole(lambda walk, thing: b"")
_VIEW = Reading(lambda walk, thing: walk.items(get_referents(thing)), is_mutable=False)
_DESCRIPTOR = fields("__name__")
_CLOCK = ("hour", "minute", "second", "microsecond", "fold", "tzinfo")

READINGS = {
    "builtins.list": _sequence(list),
    "builtins.tuple": _sequence(tuple),
    "builtins.set": _set(set),
    "builtins.frozenset": _set(frozenset),
    "builtins.dict": Reading(_dict),
    "builtins.bytearray": _resizable(bytearray),
    "builtins.bytes": Reading(_bytes, is_mutable=False),
    "builtins.str": inherited("builtins", "str", "__str__"),
    "builtins.int": inherited("builtins", "int", "__int__"),
    "builtins.float": inherited("builtins", "float", "hex"),
    "builtins.complex": inherited("builtins", "complex", "real", "imag"),
    "builtins.range": fields("start", "stop", "step"),
    "builtins.slice": fields("start", "stop", "step"),
    "builtins.BaseException": inherited("builtins", "BaseException", "args"),
    "builtins.dict_keys": _VIEW,
    "builtins.dict_values": _VIEW,
    "builtins.dict_items": _VIEW,
    "builtins.mappingproxy": _VIEW,
    "builtins.function": whole(_function),
    "builtins.code": whole(_code),
    "builtins.cell": Reading(_cell),
    "builtins.type": whole(_class),
    "builtins.module": whole(_module),
    "builtins.method": fields("__func__", "__self__"),
    "builtins.builtin_function_or_method": whole(_builtin),
    "builtins.staticmethod": inherited("builtins", "staticmethod", "__func__"),
    "builtins.classmethod": inherited("builtins", "classmethod", "__func__"),
    "builtins.property": inherited("builtins", "property", "fget", "fset", "fdel"),
    "builtins.member_descriptor": _DESCRIPTOR,
    "builtins.getset_descriptor": _DESCRIPTOR,
    "builtins.method_descriptor": fields("__qualname__"),
    "builtins.wrapper_descriptor": fields("__qualname__"),
    "cython.cython_function_or_method": whole(lambda walk, thing: walk.of(thing.__module__, thing.__qualname__)),
    "array.array": _resizable(array),
    "collections.OrderedDict": Reading(_ordered_dict),
    "collections.defaultdict": Reading(_default_dict),
    "collections.deque": Reading(_deque),
    "collections._tuplegetter": _STATELESS,
    "datetime.date": inherited("datetime", "date", "year", "month", "day"),
    "datetime.datetime": inherited("datetime", "datetime", "year", "month", "day", *_CLOCK),
    "datetime.time": inherited("datetime", "time", *_CLOCK),
    "datetime.timedelta": inherited("datetime", "timedelta", "days", "seconds", "microseconds"),
    "datetime.timezone": inherited("datetime", "timezone", "__getinitargs__"),
    "decimal.Decimal": inherited("decimal", "Decimal", "__str__"),
    "functools.partial": inherited("functools", "partial", "func", "args", "keywords"),
    "functools._lru_cache_wrapper": whole(_cached),
    "io._IOBase": whole(_file, is_mutable=True),
    "logging.Logger": whole(lambda walk, thing: walk.digest(stored(thing)["name"])),
    "pathlib.PurePath": whole(_path),
    "random.Random": Reading(_random),
    "re.Pattern": fields("pattern", "flags"),
    "thread.lock": _STATELESS,
    "thread.RLock": _STATELESS,
    "types.GenericAlias": inherited("types", "GenericAlias", "__origin__", "__args__"),
    "types.UnionType": fields("__args__"),
    "types.SimpleNamespace": Reading(lambda walk, thing: b""),
    "zoneinfo.ZoneInfo": inherited("zoneinfo", "ZoneInfo", "key"),
    # These lead to the whole process, and change by themselves.
    "asyncio": OPAQUE,
    "concurrent": OPAQUE,
    "logging": OPAQUE,
    "multiprocessing": OPAQUE,
    "threading": OPAQUE,
}
