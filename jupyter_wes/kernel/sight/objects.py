"""Containers and other objects: their make-up, and by opt-in their values."""

from collections import deque
from enum import Enum
from itertools import islice
from typing import Any

from jupyter_wes.context.data.schema import clipped
from jupyter_wes.kernel.sight.reach import class_attribute, is_a, stored
from jupyter_wes.kernel.sight.tables import table_kind
from jupyter_wes.wording import plural

_CONTAINERS: tuple[Any, ...] = (dict, list, tuple, set, frozenset, deque)
_SIZED: tuple[Any, ...] = (str, bytes, bytearray, range)
# Any other `repr` may run a query, collect a lazy frame or never end.
_PRINTABLE = ("datetime", "decimal", "fractions", "pathlib", "uuid", "re", "numpy", "pandas", "sklearn")
_SCALARS: tuple[Any, ...] = (type(None), bool, int, float, complex, range)
_TYPED_ITEMS, _TYPES_LISTED, _ATTRIBUTES = 1000, 5, 30
_SHOWN_ITEMS, _SHOWN_DEPTH, _SHOWN_CHARACTERS = 10, 3, 300


def short_type(thing: object) -> str:
    return str(class_attribute(type(thing), "__name__"))


def full_type(thing: object) -> str:
    library = _library(thing)
    return short_type(thing) if library in ("builtins", "__main__") else f"{library}.{short_type(thing)}"


def make_up(thing: Any, brief: bool) -> str:
    """What follows the type's name. A dict's keys are values, and stay out."""
    if base := _base(thing, _SIZED):
        return f"length {base.__len__(thing):,}"
    if (base := _base(thing, _CONTAINERS)) and not (base is tuple and stored(thing)):
        length = base.__len__(thing)
        kinds = _types(base.__iter__(thing)) + (f" → {_types(base.values(thing))}" if base is dict else "")
        sampled = f" (in the first {_TYPED_ITEMS:,})" if length > _TYPED_ITEMS else ""
        return f"{plural(length, 'item')}: {kinds}{sampled}" if length else "empty"
    attributes = {} if brief or _base(thing, _SCALARS) else stored(thing)
    listed = [f"{name}: {short_type(value)}" for name, value in islice(attributes.items(), _ATTRIBUTES)]
    return f"attributes {', '.join(listed)}{', …' * (len(attributes) > _ATTRIBUTES)}" if listed else ""


def value_text(thing: Any, depth: int = _SHOWN_DEPTH) -> str:
    if base := _base(thing, _SCALARS):
        is_huge = base is int and base.bit_length(thing) > 1000
        return "<a huge int>" if is_huge else str(base.__repr__(thing))
    if base := _base(thing, _SIZED):
        start = base.__getitem__(thing, slice(_SHOWN_CHARACTERS))
        return f"{start!r}{'…' * (base.__len__(thing) > _SHOWN_CHARACTERS)}"
    if table_kind(thing)[0] or not depth:
        return f"<{short_type(thing)}>"
    if base := _base(thing, _CONTAINERS):
        items = list(islice((dict.items if base is dict else base.__iter__)(thing), _SHOWN_ITEMS))
        shown = [": ".join(value_text(v, depth - 1) for v in (item if base is dict else [item])) for item in items]
        brackets = "()" if base is tuple else "[]" if base in (list, deque) else "{}"
        return f"{brackets[0]}{', '.join(shown)}{', …' * (base.__len__(thing) > _SHOWN_ITEMS)}{brackets[1]}"
    if _library(thing) in _PRINTABLE:
        return clipped(repr(thing), _SHOWN_CHARACTERS)
    if is_a(thing, Enum):
        return f"{short_type(thing)}.{object.__getattribute__(thing, '_name_')}"
    fields = [f"{name}={value_text(v, depth - 1)}" for name, v in islice(stored(thing).items(), _ATTRIBUTES)]
    return f"{short_type(thing)}({', '.join(fields)})"


def _library(thing: object) -> str:
    return str(class_attribute(type(thing), "__module__")).partition(".")[0]


def _base(thing: object, classes: tuple[Any, ...]) -> Any:
    """The built-in class, whose methods a subclass cannot have overridden."""
    return next((cls for cls in classes if is_a(thing, cls)), None)


def _types(items: Any) -> str:
    names = sorted({short_type(item) for item in list(islice(items, _TYPED_ITEMS))})
    return " | ".join(names[:_TYPES_LISTED]) + " | …" * (len(names) > _TYPES_LISTED)
