"""The schema of a Parquet file, from its footer, by whichever library is installed."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from jupyter_wes.context.data.schema import SAMPLE_COLUMNS, SAMPLE_ROWS, Schema, type_name
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.wording import plural


def parquet_schema(file: Path, with_rows: bool) -> Schema:
    for name, read in (("pyarrow.parquet", _by_pyarrow), ("polars", _by_polars)):
        with suppress(ImportError):
            library = import_module(name)
            try:
                return read(library, file, with_rows)
            except Exception as error:  # Each library has errors of its own.
                raise UnreadableError("not a readable Parquet file") from error
    raise UnreadableError("reading Parquet needs pyarrow or polars: pip install pyarrow")


def _by_pyarrow(parquet: Any, file: Path, with_rows: bool) -> Schema:
    with parquet.ParquetFile(file) as table:
        columns = [(field.name, type_name(field.type)) for field in table.schema_arrow]
        batches = table.iter_batches(SAMPLE_ROWS, columns=[name for name, _ in columns[:SAMPLE_COLUMNS]])
        first = next(batches, None) if with_rows else None
        rows = [list(row.values()) for row in first.to_pylist()] if first is not None else []
        return Schema(_size(table.metadata.num_rows, len(columns)), columns, rows)


def _by_polars(polars: Any, file: Path, with_rows: bool) -> Schema:
    table = polars.scan_parquet(file, glob=False)
    columns = [(name, type_name(dtype)) for name, dtype in table.collect_schema().items()]
    rows = table.head(SAMPLE_ROWS).collect().rows() if with_rows else []
    return Schema(_size(table.select(polars.len()).collect().item(), len(columns)), columns, rows)


def _size(rows: int, columns: int) -> str:
    return f"{plural(rows, 'row')} × {plural(columns, 'column')}"
