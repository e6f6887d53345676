"""Digests an object and all that it holds, within a budget.

Only what is stored is read, through the base classes' own methods and descriptors. No user's object is compared,
hashed, measured or asked for an attribute. That goes for classes too, which may have a metaclass.
"""

import marshal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from operator import length_hint
from types import GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

# The budget of one value is in bytes hashed. Objects are charged as the bytes that take as long.
BUDGET = 64 * 2**20
OBJECT_COST = BUDGET // 5_000
SCALAR_COST = BUDGET // 200_000
SAMPLE_ITEMS = 256
_SAMPLE_OBJECTS = 16
_MAX_DEPTH = 40
_MAX_TEXTS = 64
_PATH_CHARACTERS = 400
_HEAP_TYPE = 1 << 9
_POINTER_BYTES = tuple.__itemsize__

_OF_TYPE = dict(vars(type))
_type_key = object.__hash__  # As `id`, but that calls every audit hook.
_TEXTS: set[type] = {str, bytes}
_SCALARS = _TEXTS | {type(None), bool, int, float, complex}

Reader = Callable[["Walk", Any], bytes]


class Reading(NamedTuple):
    """How to read a class and its subclasses. If it `knows_privates`, attributes that begin with `_` are left to it."""

    read: Reader
    is_mutable: bool = True
    knows_privates: bool = False


class _Layout(NamedTuple):
    kind: type
    name: str  # Only of a library's class, which goes by it.
    reading: Reading | None
    members: Mapping[str, Any]  # Of the class and its bases.
    slots: Sequence[Any]
    is_plain: bool  # All of its state is in its slots and `__dict__`.
    has_attributes: bool


def mixed(*pieces: bytes | str) -> bytes:
    return xxh3_128_digest(marshal.dumps(pieces, 2))  # Later versions tell which strings are interned or shared.


def of_class(kind: type, name: str) -> Any:
    return _OF_TYPE[name].__get__(kind)


def has_member(kind: type, name: str) -> bool:
    return any(name in of_class(base, "__dict__") for base in of_class(kind, "__mro__"))


def class_name(kind: type) -> tuple[str, str]:
    module = of_class(kind, "__dict__").get("__module__")
    if type(module) is not str:
        module = of_class(kind, "__module__") if _is_compiled(kind) else ""
    return module, of_class(kind, "__qualname__")


def _is_compiled(kind: type) -> bool:
    return not of_class(kind, "__flags__") & _HEAP_TYPE


def is_findable(kind: type) -> bool:
    """Whether a class's name tells which it is. `types` and `abc` lend theirs to those that they make for a caller."""
    module, name = class_name(kind)
    is_there = name.partition(".")[0] in loaded(module) or (is_a_library(module) and module not in ("types", "abc"))
    return _is_compiled(kind) or (is_importable(module, name) and is_there)


def stored(thing: object) -> dict[str, Any]:
    """Its `__dict__`, whatever its class has put under that name."""
    for base in of_class(type(thing), "__mro__"):
        descriptor = of_class(base, "__dict__").get("__dict__")
        if type(descriptor) is GetSetDescriptorType or type(descriptor) is MemberDescriptorType:
            found: dict[str, Any] = descriptor.__get__(thing)
            return found
    return {}


def loaded(module: str) -> dict[str, Any]:
    """The names of a module, or none if it has not been imported."""
    found = sys.modules.get(module)
    if type(found) is ModuleType:
        return found.__dict__
    return stored(found) if issubclass(type(found), ModuleType) else {}


def is_importable(module: str, name: str) -> bool:
    return module == "builtins" or (module != "__main__" and "<" not in name and module in sys.modules)


def is_a_library(module: str) -> bool:
    top = module.partition(".")[0]
    file = loaded(top).get("__file__")
    return top != "__main__" and (top in sys.stdlib_module_names or (type(file) is str and "-packages" in file))


def spread(length: int, count: int) -> slice:
    """About `count` places, evenly apart."""
    return slice(0, length, max(1, length // count) | 1)


class Walk:
    """`readings` are by a class's top package and name, or by the package alone."""

    def __init__(self, readings: Mapping[str, Reading]) -> None:
        self.left = BUDGET
        self.gaps = 0  # Rises at each thing that is sampled or cannot be read.
        self.holds: set[int] = set()
        self.shielded: set[int] = set()
        self.unseen: set[int] = set()
        self.code: list[Any] = []
        self.texts: list[str] = []
        self.has_iterator = False
        self.sample_size = 0  # While it is set, arrays are sampled even if they are small.
        self.is_shielding = False
        self.root: object = None
        self.parts: dict[str, tuple[bytes, bool]] = {}  # The root's, each with whether it is exact.
        self.part_gaps = 0
        self.shape: tuple[int, ...] = ()
        self._readings = readings
        self._layouts: dict[int, _Layout] = {}
        self._done: dict[int, tuple[object, bytes, bool]] = {}  # The object is kept, so that its id is not reused.
        self._open: dict[int, int] = {}

    def digest(self, thing: Any) -> bytes:
        kind = type(thing)
        if type(kind) is type and kind in _SCALARS:
            return self._scalar(thing)
        key = id(thing)
        if done := self._done.get(key):
            self.gaps += done[2]
            return done[1]
        if key in self._open:
            return mixed("cycle", str(len(self._open) - self._open[key]))
        if len(self._open) > _MAX_DEPTH or not self.afford(OBJECT_COST):
            self.holds.add(key)
            return self.opaque(thing)
        gaps = self.gaps
        self._open[key] = len(self._open)
        try:
            found = self._object(thing, kind)
        except Exception:  # A half-built object, or a library whose insides have changed.
            found = self.opaque(thing)
        del self._open[key]
        self._done[key] = thing, found, self.gaps > gaps
        return found

    def of(self, *things: object) -> bytes:
        return self.items(things)

    def items(self, items: Sequence[Any]) -> bytes:
        """Of a plain list or tuple that is short enough for a look at each item's type."""
        has_metaclass = not set(map(type, map(type, items))) <= {type}  # To hash its class would call that.
        if not has_metaclass and (kinds := set(map(type, items))) <= _SCALARS:
            characters = sum(map(len if kinds <= _TEXTS else length_hint, items)) if kinds & _TEXTS else 0
            if self.afford(len(items) * SCALAR_COST + characters * 4):
                if characters and len(items) <= _MAX_TEXTS:
                    for item in items:
                        self.note_text(item)
                return xxh3_128_digest(marshal.dumps(list(items), 2))
        elif self.left >= len(items) * SCALAR_COST * 8:
            self.left -= len(items) * SCALAR_COST * 4
            return mixed(*map(self.digest, items))
        self.gaps += 1
        return mixed(str(len(items)), *map(self.digest, items[spread(len(items), _SAMPLE_OBJECTS)]))

    def can_list(self, length: int) -> bool:
        return length * SCALAR_COST <= self.left

    def afford(self, cost: int) -> bool:
        if cost > self.left:
            return False
        self.left -= cost
        return True

    def opaque(self, thing: object) -> bytes:
        """Also for a thing that is only sampled."""
        self.gaps += 1
        self.unseen.add(id(thing))
        return b""

    def buffer(self, data: Any) -> bytes:
        """Of a string, or of contiguous bytes."""
        is_text = type(data) is str
        if not self.afford(len(data) * (4 if is_text else 1)):
            self.gaps += 1
            sample = data[spread(len(data), SAMPLE_ITEMS)]
            return mixed(str(len(data)), sample if is_text else bytes(sample))
        return xxh3_128_digest(data.encode("utf-8", "surrogatepass") if is_text else data)

    def note_text(self, text: object) -> None:
        if type(text) is str and len(text) < _PATH_CHARACTERS and len(self.texts) < _MAX_TEXTS:
            self.texts.append(text)

    def note_shape(self, thing: object, *shape: int) -> None:
        if thing is self.root:
            self.shape = shape

    def columns(self, table: object, columns: Iterator[tuple[str, bytes]]) -> bytes:
        """The root's go into `parts`, and not into its digest. Each is to be digested only when it is asked for."""
        if table is not self.root:
            return mixed(*(piece for column in columns for piece in column))
        gaps = self.gaps
        for name, digest in columns:
            while name in self.parts:
                name += "'"
            self.parts[name] = digest, self.gaps == gaps
            self.part_gaps += self.gaps - gaps
            gaps = self.gaps
        return b""

    @contextmanager
    def table(self, table: object, cost: int, width: int) -> Iterator[None]:
        """A table that is too big is sampled in every column, so that no column's digest depends on the others."""
        before = self.sample_size, self.is_shielding
        if cost > self.left and not self.sample_size:
            self.sample_size = max(4, min(SAMPLE_ITEMS, 16 * SAMPLE_ITEMS // max(1, width)))
            self.opaque(table)
        try:
            yield
        finally:
            self.sample_size, self.is_shielding = before

    def _scalar(self, thing: Any) -> bytes:
        if type(thing) not in _TEXTS or len(thing) < _PATH_CHARACTERS:
            self.note_text(thing)
            return marshal.dumps(thing, 2)
        return mixed(type(thing).__name__, self.buffer(thing))

    def _object(self, thing: Any, kind: type) -> bytes:
        key = _type_key(kind)
        layout = _known_layouts.get(key) or self._layouts.get(key) or self._layout(kind)
        reading = layout.reading
        is_mutable = reading is None or reading.is_mutable
        if is_mutable:
            self.holds.add(id(thing))
            if self.is_shielding and layout.name.startswith(("numpy", "pandas")):
                self.shielded.add(id(thing))
        gaps = self.gaps
        content = reading.read(self, thing) if reading else b""
        if reading is None and not layout.is_plain:
            self.opaque(thing)
        if self.gaps > gaps and is_mutable:
            self.unseen.add(id(thing))
            self.has_iterator |= "__next__" in layout.members
        attributes = self._attributes(thing, layout) if layout.has_attributes else b""
        return mixed(layout.name or self.digest(kind), content, attributes)

    def _attributes(self, thing: object, layout: _Layout) -> bytes:
        pairs = list(dict.items(stored(thing)))
        found = {name: value for name, value in pairs if type(name) is str and not _is_cache(name, layout)}
        for number, slot in enumerate(layout.slots):
            with suppress(AttributeError):
                found[f"{number}"] = slot.__get__(thing)
        names = sorted(found)
        return mixed(*names, self.items([found[name] for name in names]))

    def _layout(self, kind: type) -> _Layout:
        reading = None
        members: dict[str, Any] = {}
        slots = []
        for base in of_class(kind, "__mro__"):
            module, name = class_name(base)
            package = "cython" if name.startswith("cython_") else module.partition(".")[0].lstrip("_")
            reading = reading or self._readings.get(f"{package}.{name}") or self._readings.get(package)
            own = of_class(base, "__dict__")
            members = {**own, **members}
            if "__slots__" in own and not reading:
                slots += [member for member in own.values() if type(member) is MemberDescriptorType]
        pointers = len(slots) + sum(of_class(kind, at) > 0 for at in ("__dictoffset__", "__weakrefoffset__"))
        is_plain = of_class(kind, "__basicsize__") <= object.__basicsize__ + pointers * _POINTER_BYTES
        module, name = class_name(kind)
        is_named = is_a_library(module) and is_findable(kind)
        is_read_whole = reading is not None and reading.knows_privates and (is_named or issubclass(kind, type))
        has_attributes = bool(slots or "__dict__" in members) and not is_read_whole
        layout = _Layout(
            kind, f"{module}.{name}" if is_named else "", reading, members, slots, is_plain, has_attributes
        )
        is_lasting = is_named and (loaded(module).get(name) is kind or _is_compiled(kind))
        (_known_layouts if is_lasting else self._layouts)[_type_key(kind)] = layout
        return layout


_known_layouts: dict[int, _Layout] = {}  # Only of libraries' classes, which last anyway.


def _is_cache(name: str, layout: _Layout) -> bool:
    if layout.reading and layout.reading.knows_privates:
        return name.startswith("_") or name in layout.members  # An accessor is kept under its own name.
    return bool(layout.name) and (name == "_cache" or type(layout.members.get(name)) is cached_property)
