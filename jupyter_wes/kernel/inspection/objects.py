"""Finds an object by its dotted name, and tells its structure and, by opt-in, its values.

Only what is stored is read: no property, no `__getattr__`, no method that a subclass may have overridden.
"""

import inspect
from collections import deque, namedtuple
from collections.abc import Collection, Sequence
from enum import Enum
from itertools import islice
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from jupyter_wes.base.text import plural
from jupyter_wes.context.data_files import (
    FEW_COLUMNS,
    MANY_COLUMNS,
    SAMPLE_COLUMNS,
    SAMPLE_ROWS,
    Column,
    clipped,
    columns_text,
    rows_text,
    type_name,
)
from jupyter_wes.kernel.journal.modules import namespace_of

_KINDS = {
    "pandas": ("DataFrame", "Series", "Index"),
    "polars": ("DataFrame", "LazyFrame", "Series"),
    "numpy": ("ndarray",),
    "pyarrow": ("Table",),
    "scipy": ("_spbase",),
}
_ARRAY_CORNER = 64
MISSING: Any = object()
_STORED = (MemberDescriptorType, type(namedtuple("Pair", "first").first))  # type: ignore[attr-defined]
_CONTAINERS: tuple[Any, ...] = (dict, list, tuple, set, frozenset, deque)
_SIZED: tuple[Any, ...] = (str, bytes, bytearray, range)
# Any other `repr` may run a query, collect a lazy frame or never end.
_PRINTABLE = ("datetime", "decimal", "fractions", "pathlib", "uuid", "re", "numpy", "pandas", "sklearn")
_SCALARS: tuple[Any, ...] = (type(None), bool, int, float, complex, range)
_BRACKETS = {tuple: ("(", ")"), list: ("[", "]"), deque: ("[", "]")}
_TYPED_ITEMS = 1000
_TYPES_LISTED = 5
_ATTRIBUTES = 30
_SHOWN_ITEMS = 10
_SHOWN_DEPTH = 3
_SHOWN_CHARACTERS = 300


class Reached(NamedTuple):
    """`is_of_class` says that `thing` is a member of the class of `owner`, such as a method or a property."""

    thing: Any
    owner: Any = MISSING
    is_of_class: bool = False


def is_a(thing: object, *classes: type) -> bool:
    """`isinstance` would ask the object for its `__class__`."""
    return issubclass(type(thing), classes)


def class_attribute(cls: type, name: str) -> Any:
    """One of `type`'s own, past any metaclass."""
    return vars(type)[name].__get__(cls)


def reach(start: object, attributes: Sequence[str]) -> Reached | None:
    reached = Reached(start)
    for name in attributes:
        owner = reached.thing
        if is_a(owner, ModuleType):
            reached = Reached(namespace_of(owner).get(name, MISSING), owner)
        elif (part := _part_of_table(owner, name)) is not None:
            reached = Reached(part, owner)
        else:
            reached = _member(owner, name)
        if reached.thing is MISSING:
            return None
    return reached


def _stored_attributes(thing: object) -> dict[str, Any]:
    """An instance's public attributes."""
    names = [name for cls in class_attribute(type(thing), "__mro__") for name in class_attribute(cls, "__dict__")]
    slots = [name for name in names if is_a(inspect.getattr_static(type(thing), name, None), *_STORED)]
    found = {**_own_dict(thing), **{name: _member(thing, name).thing for name in slots}}
    return {k: v for k, v in found.items() if type(k) is str and not k.startswith("_") and v is not MISSING}


def _member(owner: object, name: str) -> Reached:
    thing = inspect.getattr_static(owner, name, MISSING)
    if is_a(thing, *_STORED) and not is_a(owner, type):
        try:
            return Reached(thing.__get__(owner), owner)
        except (AttributeError, TypeError):  # An empty slot.
            return Reached(MISSING)
    return Reached(thing, owner, _own_dict(owner).get(name, MISSING) is not thing or is_a(owner, type))


def _own_dict(thing: object) -> dict[str, Any]:
    if is_a(inspect.getattr_static(type(thing), "__dict__", None), property):
        return {}
    try:
        return dict(object.__getattribute__(thing, "__dict__"))
    except AttributeError:
        return {}


# Containers and all other objects.


def short_type(thing: object) -> str:
    return str(class_attribute(type(thing), "__name__"))


def full_type(thing: object) -> str:
    library = _library(thing)
    return short_type(thing) if library in ("builtins", "__main__") else f"{library}.{short_type(thing)}"


def structure_text(thing: Any, brief: bool) -> str:
    """What follows the type's name. A dict's keys are values, and stay out."""
    if base := _base(thing, _SIZED):
        return f"length {base.__len__(thing):,}"
    base = _base(thing, _CONTAINERS)
    if base and not (base is tuple and _stored_attributes(thing)):  # A named tuple is told by its attributes.
        length = base.__len__(thing)
        kinds = _types(base.__iter__(thing))
        if base is dict:
            kinds += f" → {_types(base.values(thing))}"
        sampled = f" (in the first {_TYPED_ITEMS:,})" if length > _TYPED_ITEMS else ""
        return f"{plural(length, 'item')}: {kinds}{sampled}" if length else "empty"
    attributes = {} if brief or _base(thing, _SCALARS) else _stored_attributes(thing)
    listed = [f"{name}: {short_type(value)}" for name, value in islice(attributes.items(), _ATTRIBUTES)]
    if len(attributes) > _ATTRIBUTES:
        listed.append("…")
    return f"attributes {', '.join(listed)}" if listed else ""


def value_text(thing: Any, depth: int = _SHOWN_DEPTH) -> str:
    if base := _base(thing, _SCALARS):
        is_huge = base is int and base.bit_length(thing) > 1000
        return "<a huge int>" if is_huge else str(base.__repr__(thing))
    if base := _base(thing, _SIZED):
        start = base.__getitem__(thing, slice(_SHOWN_CHARACTERS))
        return f"{start!r}…" if base.__len__(thing) > _SHOWN_CHARACTERS else repr(start)
    if is_table(thing) or not depth:
        return f"<{short_type(thing)}>"
    if base := _base(thing, _CONTAINERS):
        return _items_text(thing, base, depth - 1)
    if _library(thing) in _PRINTABLE:
        return clipped(repr(thing), _SHOWN_CHARACTERS)
    if is_a(thing, Enum):
        return f"{short_type(thing)}.{object.__getattribute__(thing, '_name_')}"
    fields = [
        f"{name}={value_text(v, depth - 1)}" for name, v in islice(_stored_attributes(thing).items(), _ATTRIBUTES)
    ]
    return f"{short_type(thing)}({', '.join(fields)})"


def _items_text(container: Any, base: Any, depth: int) -> str:
    if base is dict:
        pairs = list(islice(dict.items(container), _SHOWN_ITEMS))
        shown = [f"{value_text(key, depth)}: {value_text(value, depth)}" for key, value in pairs]
    else:
        shown = [value_text(item, depth) for item in list(islice(base.__iter__(container), _SHOWN_ITEMS))]
    if base.__len__(container) > _SHOWN_ITEMS:
        shown.append("…")
    opening, closing = _BRACKETS.get(base, ("{", "}"))
    return f"{opening}{', '.join(shown)}{closing}"


def _library(thing: object) -> str:
    return str(class_attribute(type(thing), "__module__")).partition(".")[0]


def _base(thing: object, classes: tuple[Any, ...]) -> Any:
    """The built-in class, whose methods a subclass cannot have overridden."""
    return next((cls for cls in classes if is_a(thing, cls)), None)


def _types(items: Any) -> str:
    names = sorted({short_type(item) for item in list(islice(items, _TYPED_ITEMS))})
    if len(names) > _TYPES_LISTED:
        names[_TYPES_LISTED:] = ["…"]
    return " | ".join(names)


# Frames, series and arrays, known by their classes' names so that no data library is imported.


def is_table(thing: object) -> bool:
    kind, _ = _table_kind(thing)
    return bool(kind)


def _table_kind(thing: object) -> tuple[str, Any]:
    """Such as `pandas.DataFrame`, and that class; "" for any other object."""
    for cls in class_attribute(type(thing), "__mro__"):
        library = str(class_attribute(cls, "__module__")).partition(".")[0]
        if library in _KINDS and cls.__name__ in _KINDS[library]:
            return f"{library}.{cls.__name__}", cls
    return "", None


def _part_of_table(thing: object, name: str) -> Any:
    """A pandas axis, or a column written as an attribute. None for anything else."""
    kind, cls = _table_kind(thing)
    if kind not in ("pandas.DataFrame", "pandas.Series"):
        return None
    table = _plain(thing)
    if name == "index" or (name == "columns" and kind == "pandas.DataFrame"):
        return getattr(table, name)
    is_column = kind == "pandas.DataFrame" and not hasattr(cls, name) and name in list(table.columns)
    return table[name] if is_column else None


def table_text(thing: object, brief: bool, words: Collection[str]) -> str:
    """What follows the type's name. A series' name stays out: for a row, it is a label from the data."""
    kind, _ = _table_kind(thing)
    table = _plain(thing)
    columns: list[Column] = []
    match kind:
        case "pandas.DataFrame":
            columns = list(zip(table.columns.tolist(), _type_names(table.dtypes.tolist()), strict=True))
            text = f"{_size(*table.shape)}; index: {_index_text(table.index)}"
        case "pandas.Series":
            text = f"{plural(len(table), 'row')} of {type_name(table.dtype)}; index: {_index_text(table.index)}"
        case "pandas.Index":
            text = f"{plural(len(table), 'label')}; {_index_text(table)}"
        case "polars.LazyFrame" if brief:  # Its schema may take reading a file, or the network.
            text = "not collected"
        case "polars.LazyFrame" | "polars.DataFrame":
            schema = table.collect_schema()
            columns = list(zip(schema, _type_names(schema.values()), strict=True))
            is_lazy = kind == "polars.LazyFrame"
            text = f"not collected, {plural(len(columns), 'column')}" if is_lazy else _size(*table.shape)
        case "polars.Series":
            text = f"{plural(len(table), 'row')} of {type_name(table.dtype)}"
        case "pyarrow.Table":
            columns = [(field.name, type_name(field.type)) for field in table.schema]
            text = _size(*table.shape)
        case _:
            columns = [(name, type_name(table.dtype[name])) for name in table.dtype.names or ()]
            content = "records" if columns else f"dtype {type_name(table.dtype)}"
            text = f"shape {table.shape}, {content}"
    most = FEW_COLUMNS if brief else MANY_COLUMNS
    return f"{text}\nColumns: {columns_text(columns, most, words)}" if columns else text


def column_names(thing: object) -> list[str]:
    """Those that are text, and can be had without reading anything."""
    kind, _ = _table_kind(thing)
    if not kind.endswith((".DataFrame", ".Table")):
        return []
    table = _plain(thing)
    return [name for name in (table.column_names if kind.endswith(".Table") else table.columns) if type(name) is str]


def first_rows(thing: object) -> str:
    """Read cell by cell, since the libraries' own displays depend on global options."""
    kind, _ = _table_kind(thing)
    table = _plain(thing)
    match kind:
        case "pandas.DataFrame" | "pandas.Series":
            head = table.iloc[:SAMPLE_ROWS]
            head = head.to_frame() if kind == "pandas.Series" else head.iloc[:, :SAMPLE_COLUMNS]
            return rows_text(["(index)", *head.columns], head.itertuples(name=None))
        case "pandas.Index":
            return rows_text(table[:SAMPLE_COLUMNS].tolist(), ())
        case "polars.DataFrame":
            return rows_text(table.columns, table.head(SAMPLE_ROWS).rows())
        case "polars.Series":
            return rows_text([table.name], zip(table.head(SAMPLE_ROWS).to_list(), strict=False))
        case "pyarrow.Table":
            return rows_text(table.column_names, (list(r.values()) for r in table.slice(0, SAMPLE_ROWS).to_pylist()))
        case "numpy.ndarray":
            edge = min(SAMPLE_COLUMNS, max(round(_ARRAY_CORNER ** (1 / max(table.ndim, 1))), 1))
            corner = table[(slice(edge),) * table.ndim + (...,)]
            more = "" if corner.shape == table.shape else " …"
            return f"{corner.tolist()}{more}"
    return "not shown: it would have to be computed"


def _plain(thing: Any) -> Any:
    """The same data as the library's own class, where that is free, since a subclass may override anything."""
    kind, cls = _table_kind(thing)
    if type(thing) is not cls and kind in ("pandas.DataFrame", "pandas.Series"):
        return cls(thing, copy=False)
    is_ours = kind == "numpy.ndarray" and not type(thing).__module__.startswith("numpy")
    return cls.view(thing, cls) if is_ours else thing


def _type_names(dtypes: Any) -> list[str]:
    """Thousands of columns share a few types, which are slow to print."""
    dtypes = list(dtypes)
    names = {key: type_name(dtype) for key, dtype in {id(dtype): dtype for dtype in dtypes}.items()}
    return [names[id(dtype)] for dtype in dtypes]


def _size(rows: int, columns: int) -> str:
    return f"{plural(rows, 'row')} × {plural(columns, 'column')}"


def _index_text(index: Any) -> str:
    parts = []
    for level in getattr(index, "levels", [index]):
        label = "" if level.name is None else f"{level.name!r}: "
        parts.append(label + type_name(level.dtype))
    return f"{type(index).__name__}({', '.join(parts)})"
