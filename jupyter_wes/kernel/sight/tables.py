"""Frames, series and arrays, known by their classes' names so that no data library is imported."""

from collections.abc import Collection
from typing import Any

from jupyter_wes.context.data.schema import (
    FEW_COLUMNS,
    MANY_COLUMNS,
    SAMPLE_COLUMNS,
    SAMPLE_ROWS,
    Column,
    columns_text,
    rows_text,
    type_name,
)
from jupyter_wes.wording import plural

_KINDS = {
    "pandas": ("DataFrame", "Series", "Index"),
    "polars": ("DataFrame", "LazyFrame", "Series"),
    "numpy": ("ndarray",),
    "pyarrow": ("Table",),
    "scipy": ("_spbase",),
}
_ARRAY_CORNER = 64


def table_kind(thing: object) -> tuple[str, Any]:
    """Such as `pandas.DataFrame`, and that class; "" for any other object."""
    for cls in vars(type)["__mro__"].__get__(type(thing)):
        library = str(vars(type)["__module__"].__get__(cls)).partition(".")[0]
        if library in _KINDS and cls.__name__ in _KINDS[library]:
            return f"{library}.{cls.__name__}", cls
    return "", None


def part_of_table(thing: object, name: str) -> Any:
    """A pandas axis, or a column written as an attribute. None for anything else."""
    kind, cls = table_kind(thing)
    if kind not in ("pandas.DataFrame", "pandas.Series"):
        return None
    table = _plain(thing)
    if name == "index" or (name == "columns" and kind == "pandas.DataFrame"):
        return getattr(table, name)
    is_column = kind == "pandas.DataFrame" and not hasattr(cls, name) and name in list(table.columns)
    return table[name] if is_column else None


def table_text(thing: object, brief: bool, words: Collection[str]) -> str:
    """What follows the type's name. A series' name stays out: for a row, it is a label from the data."""
    kind, table = table_kind(thing)[0], _plain(thing)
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
            columns, text = [(field.name, type_name(field.type)) for field in table.schema], _size(*table.shape)
        case _:
            columns = [(name, type_name(table.dtype[name])) for name in table.dtype.names or ()]
            text = f"shape {table.shape}, {'records' if columns else f'dtype {type_name(table.dtype)}'}"
    most = FEW_COLUMNS if brief else MANY_COLUMNS
    return f"{text}\nColumns: {columns_text(columns, most, words)}" if columns else text


def first_rows(thing: object) -> str:
    """Read cell by cell, since the libraries' own displays depend on global options."""
    kind, table = table_kind(thing)[0], _plain(thing)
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
            return f"{corner.tolist()}{' …' * (corner.shape != table.shape)}"
    return "not shown: it would have to be computed"


def _plain(thing: Any) -> Any:
    """The same data as the library's own class, where that is free, since a subclass may override anything."""
    kind, cls = table_kind(thing)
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
    levels = getattr(index, "levels", [index])
    parts = [f"{'' if level.name is None else f'{level.name!r}: '}{type_name(level.dtype)}" for level in levels]
    return f"{type(index).__name__}({', '.join(parts)})"
