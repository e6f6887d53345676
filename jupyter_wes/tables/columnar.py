"""Parquet and Feather, by whichever library is installed. Whoever loads such a file has one, and both are large."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from jupyter_wes.base.text import plural
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tables.columns import stored_values
from jupyter_wes.tables.model import FIRST_ROWS, MOST_CELLS, Column, DataFile, Detail, Table, estimated, from_sample

_ENUM_CATEGORIES = re.compile(r"""Enum\(categories=\[(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^'"\]])*\]\)""")
_MOST_ROWS = 10_000
_WHOLE_BYTES = 50_000_000  # Up to this, the rows of a Feather file are counted.


@dataclass(frozen=True)
class _Found:
    """`nulls` are counts among the first `judged` rows. `cells` gives a column of the sample."""

    size: str
    is_whole: bool  # Whether the sample is.
    columns: list[tuple[str, object]]
    nulls: Sequence[int]
    judged: int
    is_judged_whole: bool
    cells: Callable[[int], list[Any]]
    index: Sequence[str] = ()  # The columns that pandas makes the index.
    load: str = ""


def type_text(dtype: object) -> str:
    """A polars Enum prints its categories, which are values."""
    return _ENUM_CATEGORIES.sub("Enum", str(dtype))


def read_columnar(file: Path, kind: str, detail: Detail) -> DataFile:
    by_kind: dict[str, dict[str, Callable[[Any, Path, Detail], _Found]]] = {
        "Parquet": {"pyarrow.parquet": _parquet, "polars": _scan_parquet},
        "Feather": {"pyarrow.feather": _feather, "polars": _scan_feather},
        "Arrow stream": {"pyarrow": _stream},
    }
    readers = by_kind[kind]
    for name, read in readers.items():
        try:
            library = import_module(name)
        except ImportError:
            continue
        try:
            return DataFile(kind, [_table(read(library, file, detail), detail)])
        except Exception as error:  # Each library has errors of its own.
            raise UnreadableError(f"not a readable {kind} file: it is cut short or damaged") from error
    needed = " or ".join(name.partition(".")[0] for name in readers)
    raise UnreadableError(f"reading {kind} needs {needed} where Wes is installed: pip install pyarrow")


def _table(found: _Found, detail: Detail) -> Table:
    cells = [found.cells(n) for n in range(len(found.columns))] if detail == Detail.VALUES else []
    columns = [
        Column(
            name,
            type_text(dtype),
            found.nulls[n] / found.judged if found.judged else None,
            stored_values(cells[n]) if cells else None,
        )
        for n, (name, dtype) in enumerate(found.columns)
    ]
    facts = [] if found.is_judged_whole else [from_sample(found.judged, "missing shares")]
    if found.index:
        facts.append(f"pandas makes {' and '.join(map(repr, found.index))} the index")
    if cells and not found.is_whole:
        facts.append(from_sample(len(cells[0]), "ranges and frequent values"))
    return Table(found.size, columns, facts, found.load, list(zip(*(each[:FIRST_ROWS] for each in cells), strict=True)))


def _sampled(columns: int) -> int:
    return max(min(MOST_CELLS // max(columns, 1), _MOST_ROWS), FIRST_ROWS)


def _parquet(parquet: Any, file: Path, detail: Detail) -> _Found:
    with parquet.ParquetFile(file, buffer_size=1_000_000, pre_buffer=False) as table:
        rows = table.metadata.num_rows
        columns = [(field.name, field.type) for field in table.schema_arrow]
        index = _index(table.schema_arrow)
        nulls = _footer_nulls(table.metadata, [name for name, _ in columns]) if detail != Detail.NAMES else None
        needs_rows = detail == Detail.VALUES or (nulls is None and detail == Detail.SCHEMA)
        batch = next(table.iter_batches(_sampled(len(columns))), None) if needs_rows else None
    sampled = batch.num_rows if batch is not None else 0
    judged = sampled if nulls is None else rows
    if nulls is None:
        nulls = [column.null_count for column in batch.columns] if batch is not None else []

    def cells(n: int) -> list[Any]:
        return _listed(batch.column(n)) if batch is not None else []

    return _Found(plural(rows, "row"), sampled == rows, columns, nulls, judged, judged == rows, cells, index)


def _index(schema: Any) -> list[str]:
    return [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]


def _footer_nulls(metadata: Any, names: list[str]) -> list[int] | None:
    """None unless every column is flat and has its counts."""
    if [metadata.schema.column(n).path for n in range(metadata.num_columns)] != names:
        return None
    if metadata.num_row_groups * len(names) > MOST_CELLS:
        return None
    nulls = [0] * len(names)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for n in range(len(names)):
            statistics = group.column(n).statistics
            if statistics is None or not statistics.has_null_count:
                return None
            nulls[n] += statistics.null_count
    return nulls


def _feather(feather: Any, file: Path, detail: Detail) -> _Found:
    with file.open("rb") as opened:
        is_first_version = opened.read(4) == b"FEA1"
    if is_first_version or (file.stat().st_size <= _WHOLE_BYTES and detail != Detail.NAMES):
        table = feather.read_table(str(file), memory_map=False)
        batches = 1
    else:
        arrow = import_module("pyarrow")
        with arrow.OSFile(str(file)) as source:
            reader = arrow.ipc.open_file(source)
            batches = reader.num_record_batches if detail != Detail.NAMES else 0
            table = reader.get_batch(0) if batches else reader.schema.empty_table()
    return _from_batch(table, batches)


def _stream(arrow: Any, file: Path, detail: Detail) -> _Found:
    """As Hugging Face's datasets are saved. It has no footer, so the size of the first batch tells how many follow."""
    size = file.stat().st_size
    with arrow.OSFile(str(file)) as source:
        reader = arrow.ipc.open_stream(source)
        if detail == Detail.NAMES:
            return _from_batch(reader.schema.empty_table(), 0)
        table = reader.read_all() if size <= _WHOLE_BYTES else reader.read_next_batch()
        found = _from_batch(table, round(size / source.tell()))
    return replace(found, load="pyarrow.ipc.open_stream(path).read_pandas()")


def _from_batch(table: Any, batches: int) -> _Found:
    rows = table.num_rows
    most = _sampled(table.num_columns)
    return _Found(
        estimated(rows * (batches - 0.5)) if batches > 1 else plural(rows, "row"),
        batches <= 1 and rows <= most,
        [(field.name, field.type) for field in table.schema],
        [column.null_count for column in table.columns],
        rows,
        batches <= 1,
        lambda n: _listed(table.column(n).slice(0, most)),
        _index(table.schema),
    )


def _listed(column: Any) -> list[Any]:
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError):  # Nanoseconds without pandas, or a year that Python lacks.
        return list(column.cast("string").to_pylist())


def _scan_parquet(polars: Any, file: Path, detail: Detail) -> _Found:
    return _by_polars(polars, polars.scan_parquet(file, glob=False), detail)


def _scan_feather(polars: Any, file: Path, detail: Detail) -> _Found:
    return _by_polars(polars, polars.scan_ipc(file, glob=False), detail)


def _by_polars(polars: Any, table: Any, detail: Detail) -> _Found:
    columns = list(table.collect_schema().items())
    rows = table.select(polars.len()).collect().item()
    sample = table.head(0 if detail == Detail.NAMES else _sampled(len(columns))).collect()
    is_whole = sample.height == rows
    nulls = [column.null_count() for column in sample]
    return _Found(plural(rows, "row"), is_whole, columns, nulls, sample.height, is_whole, lambda n: list(sample[:, n]))
