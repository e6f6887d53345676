"""Data files: where they are, and the schema that is sent in their place.

A text file's schema comes from its start, and a Parquet file's from its footer. Live tables are put in the same words.
"""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from jupyter_wes.base.text import plural
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.syntax.document import UnreadableError, parse_document, read_document
from jupyter_wes.syntax.file_kinds import holds_data, is_table, start_of
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

SAMPLE_ROWS = 5
SAMPLE_COLUMNS = 20
MANY_COLUMNS = 100
FEW_COLUMNS = 25
_LAST_COLUMNS = 3  # A target or a new column is usually at the end.
_CELL_CHARACTERS = 60
_ENUM_CATEGORIES = re.compile(r"""Enum\(categories=\[(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^'"\]])*\]\)""")
_READ_BYTES = 1_000_000
_TYPED_ROWS = 1000
_TYPED_CELLS = 100_000
_PROBED_ROWS = 50
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_DECLARED = re.compile(r'"?sep=(.)"?\n')  # Excel's hint.
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_DAY = r"(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d))"
_TYPES = {
    name: re.compile(pattern)
    for name, pattern in {
        "integer": r"[-+]?(?:0|[1-9]\d*)",
        "digits with leading zeros": r"\d+",
        "float": r"(?i)[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)",
        "boolean": r"(?i)true|false",
        "date": _DAY,
        "datetime": rf"{_DAY}(?:[T ]\d\d?:\d\d.{{0,20}})?",
        "number with commas": r"[-+]?\d[\d.,\s']*",
    }.items()
}
_NEVER_A_NAME = re.compile(r"\S+@\S+\.\w+|\w+://.*")
_JSON_TYPES = {bool: "boolean", int: "integer", float: "float", str: "text", list: "list", dict: "object"}
_ENDING = re.compile(r"(?i)(?<=.)\.(?:(?P<delimited>csv|tsv)|(?P<json>jsonl|ndjson))(?:\.gz)?$|(?<=.)\.(?:parquet|pq)$")
_UNDESCRIBED = "data, which read shows once the user approves"

Column = tuple[object, str]  # A name and a type.


@dataclass(frozen=True)
class _Schema:
    """`rows` are values, and leave only by opt-in."""

    summary: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[object]] = ()


def is_data_file(path: str) -> bool:
    """By an ending that only tables have. `syntax/file_kinds.py` says which other files hold data."""
    return _ENDING.search(path) is not None


def data_files(workspace: Workspace, folder: str = "") -> Iterator[str]:
    """Ignored ones too, as data usually is."""
    return Files(workspace).with_ignored(is_data_file, folder)


def describe_file(workspace: Workspace, path: str, with_rows: bool, words: Collection[str] = ()) -> tuple[str, str]:
    """The schema, and the first rows or "". The ignore rules are the caller's to apply."""
    file = workspace.locate(path)
    real = file.relative_to(workspace.root).as_posix()
    if any(may_hold_secrets(name) or may_hold_secrets(_ENDING.sub("", name)) for name in (path, real)):
        raise UnreadableError("may hold secrets")
    try:
        ending = _ENDING.search(real)
        if not file.is_file() or not (ending or holds_data(workspace.root, real)):
            raise UnreadableError("not a data file")
        if ending is None:
            schema = _other_schema(file)
        elif ending["delimited"]:
            schema = _delimited_schema(file)
        elif ending["json"]:
            schema = _json_lines_schema(file)
        else:
            schema = _parquet_schema(file, with_rows)
        size = _size(file.stat().st_size)
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error
    if not schema.columns:
        return f"{path}: {size}, {schema.summary}", ""
    text = f"{path}: {size}, {schema.summary}\nColumns: {columns_text(schema.columns, words=words)}"
    rows = rows_text([name for name, _ in schema.columns], schema.rows) if with_rows else ""
    redactor = Redactor(workspace.home)
    return redactor.output(text), redactor.output(rows)


def _size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"


# A table as text


def columns_text(columns: Sequence[Column], most: int = MANY_COLUMNS, words: Collection[str] = ()) -> str:
    """Names are quoted, so that a stray space shows. Of many: those among `words`, the first and the last."""
    wanted = [n for n, (name, _) in enumerate(columns) if str(name) in words][: most // 2]
    ranked = [*wanted, *range(len(columns))[-_LAST_COLUMNS:], *range(len(columns))[:most]]
    kept = set(list(dict.fromkeys(ranked))[:most])
    shown = []
    for n in sorted(kept):
        gap = "…, " if n and n - 1 not in kept else ""
        shown.append(f"{gap}{clipped(repr(columns[n][0]))}: {columns[n][1]}")
    rest = Counter(kind for n, (_, kind) in enumerate(columns) if n not in kept)
    if not rest:
        return ", ".join(shown)
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in rest.most_common(5))
    return f"{', '.join(shown)}\nNot listed: {plural(rest.total(), 'column')} ({kinds})"


def rows_text(names: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = []
    for row in (names, *rows):
        cells = [clipped(str(cell)).replace("\n", "\\n") for cell in row[:SAMPLE_COLUMNS]]
        if len(row) > SAMPLE_COLUMNS:
            cells.append("…")
        lines.append(" | ".join(cells))
    return "\n".join(lines)


def type_name(dtype: object) -> str:
    """A polars Enum prints its categories, which are values."""
    return clipped(_ENUM_CATEGORIES.sub("Enum", str(dtype)), 2 * _CELL_CHARACTERS)


def clipped(text: str, most: int = _CELL_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


# Parquet, by whichever library is installed


def _parquet_schema(file: Path, with_rows: bool) -> _Schema:
    for name, read in (("pyarrow.parquet", _by_pyarrow), ("polars", _by_polars)):
        with suppress(ImportError):
            library = import_module(name)
            try:
                return read(library, file, with_rows)
            except Exception as error:  # Each library has errors of its own.
                raise UnreadableError("not a readable Parquet file") from error
    raise UnreadableError("reading Parquet needs pyarrow or polars: pip install pyarrow")


def _by_pyarrow(parquet: Any, file: Path, with_rows: bool) -> _Schema:
    with parquet.ParquetFile(file) as table:
        columns = [(field.name, type_name(field.type)) for field in table.schema_arrow]
        batches = table.iter_batches(SAMPLE_ROWS, columns=[name for name, _ in columns[:SAMPLE_COLUMNS]])
        first = next(batches, None) if with_rows else None
        rows = [list(row.values()) for row in first.to_pylist()] if first is not None else []
        return _Schema(_parquet_size(table.metadata.num_rows, len(columns)), columns, rows)


def _by_polars(polars: Any, file: Path, with_rows: bool) -> _Schema:
    table = polars.scan_parquet(file, glob=False)
    columns = [(name, type_name(dtype)) for name, dtype in table.collect_schema().items()]
    rows = table.head(SAMPLE_ROWS).collect().rows() if with_rows else []
    return _Schema(_parquet_size(table.select(polars.len()).collect().item(), len(columns)), columns, rows)


def _parquet_size(rows: int, columns: int) -> str:
    return f"{plural(rows, 'row')} × {plural(columns, 'column')}"


# CSV, TSV and JSON


def _other_schema(file: Path) -> _Schema:
    """Of a file whose name does not tell its format."""
    start = start_of(file)
    if not start.strip():
        return _Schema("no text", ())
    with suppress(UnreadableError, ValueError, RecursionError):
        if start.lstrip().startswith(("[", "{")):
            return _json_schema(file)
        if is_table(start) and any(_evenness(start, mark)[0] for mark in _SEPARATORS):
            return _delimited_schema(file)
    return _Schema(_UNDESCRIBED, ())


def _json_schema(file: Path) -> _Schema:
    """An object's own keys may be values, such as names, so only those of a list's records are given."""
    try:
        content = json.loads(read_document(file).parts[0].text)
    except ValueError:
        return _json_lines_schema(file)
    lists = [each for each in (content.values() if isinstance(content, dict) else [content]) if isinstance(each, list)]
    rows = max(lists, key=len, default=[])
    records = [row for row in rows[:_TYPED_ROWS] if isinstance(row, dict)]
    return _records_schema(records, plural(len(rows), "row")) if records else _Schema(_UNDESCRIBED, ())


def _delimited_schema(file: Path) -> _Schema:
    text, share = _start_of(file)
    declared = _DECLARED.match(text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda mark: _evenness(text, mark))
    rows = _rows(text, separator, None)
    if not rows:
        raise UnreadableError("it has no rows")
    width = Counter(map(len, rows[:_PROBED_ROWS])).most_common(1)[0][0]
    above = _rows_above_header(rows, width)
    first, *body = rows[above:]
    sample = body[: min(_TYPED_ROWS, _TYPED_CELLS // width + 1)]
    types = [_type_of([row[n] for row in sample if n < len(row)]) for n in range(len(first))]
    facts = [f"separated by {_SEPARATORS.get(separator, repr(separator))}"] if len(first) > 1 else []
    if above:
        facts.append(f"{plural(above, 'row')} above the table")
    names: list[object] = [*first]
    if _is_data(first, types, sample):
        names = [*range(len(first))]
        body = [first, *body]
        facts.append("no header, it seems")
    size = f"{_how_many(len(body), share)} × {plural(len(names), 'column')}"
    facts.append(f"types inferred from {plural(len(sample), 'row')}")
    return _Schema("; ".join([size, *facts]), list(zip(names, types, strict=True)), body[:SAMPLE_ROWS])


def _json_lines_schema(file: Path) -> _Schema:
    text, share = _start_of(file)
    lines = [line for line in text.split("\n") if line.strip()]
    records = []
    for line in lines[:_TYPED_ROWS]:
        with suppress(ValueError, RecursionError):
            record = json.loads(line)
            if isinstance(record, dict):
                records.append(record)
    if not records:
        raise UnreadableError("none of its first lines is a JSON object")
    return _records_schema(records, _how_many(len(lines), share))


def _records_schema(records: list[dict[str, Any]], size: str) -> _Schema:
    kinds: dict[str, set[str]] = {}
    for record in records:
        for key, value in record.items():
            kinds.setdefault(key, set()).add(_JSON_TYPES.get(type(value), "null"))
    columns: list[Column] = [(key, " or ".join(sorted(found))) for key, found in kinds.items()]
    summary = f"{size}; keys and types from {plural(len(records), 'row')}"
    return _Schema(summary, columns, [[record.get(key) for key in kinds] for record in records[:SAMPLE_ROWS]])


def _start_of(file: Path) -> tuple[str, float]:
    """Whole lines, and what share of the file they are."""
    with file.open("rb") as raw:
        try:
            data = (gzip.GzipFile(fileobj=raw) if file.suffix.lower() == ".gz" else raw).read(_READ_BYTES + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UnreadableError("not a whole gzip file") from error
        share = min(raw.tell() / file.stat().st_size, 0.999) if len(data) > _READ_BYTES else 1
    if share < 1:
        end = max(data.rfind(b"\n"), data.rfind(b"\r"))
        if end < 0:
            raise UnreadableError(f"its first line is longer than {_READ_BYTES // 1_000_000} MB")
        data = data[:end]
    return parse_document("", data).parts[0].text, share


def _how_many(rows: int, share: float) -> str:
    return plural(rows, "row") if share == 1 else f"about {float(f'{rows / share:.2g}'):,.0f} rows"


def _rows(text: str, separator: str, most: int | None) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # A field past the csv module's limit: the rows before it will do.
        for row in islice(csv.reader(io.StringIO(text), delimiter=separator), most):
            if any(map(str.strip, row)):
                rows.append(row)
    return rows


def _evenness(text: str, separator: str) -> tuple[int, int]:
    """How many rows it cuts alike, and into how many fields. Decimal commas do not cut the header."""
    widths = Counter(len(row) for row in _rows(text, separator, _PROBED_ROWS))
    width, rows = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
    if width <= 1 or rows * 2 <= widths.total():
        return 0, 0
    return rows, 0 if separator == "," else width


def _rows_above_header(rows: list[list[str]], width: int) -> int:
    """A title or a comment fills one cell, however a spreadsheet pads it."""
    for number, row in enumerate(rows[:_PROBED_ROWS]):
        filled = sum(bool(cell.strip()) for cell in row)
        is_title = width > 1 and filled == 1 and bool(row[0].strip())
        if not is_title and len(row) >= width - 1 and not (row[0].startswith("#") and len(row) != width):
            return number
    return 0


def _type_of(cells: list[str]) -> str:
    present = {cell.strip() for cell in cells if cell.strip().lower() not in _MISSING}
    if not present:
        return "empty"
    return next((name for name, pattern in _TYPES.items() if all(map(pattern.fullmatch, present))), "text")


def _is_data(first: list[str], types: list[str], sample: list[list[str]]) -> bool:
    """If in doubt it is, since a row taken for a header would be sent."""
    typed = [cell.strip() for cell in first if _type_of([cell]) not in ("text", "empty")]
    if len(typed) > 1 and all(cell.isdecimal() and len(cell) < 5 for cell in typed):
        numbers = list(map(int, typed))
        if numbers == list(range(len(numbers))) or (numbers == sorted({*numbers}) and 1800 < numbers[0] < 2200):
            typed = []  # Positions or years, as pandas writes them and pivots have them.
    named_over_typed = any(
        kind not in ("text", "empty") and _type_of([cell]) == "text" for cell, kind in zip(first, types, strict=True)
    )
    if named_over_typed:
        return False
    recurs = any(
        cell.strip() and cell == row[n] for row in sample if row != first for n, cell in enumerate(first[: len(row)])
    )
    return bool(typed) or recurs or any(map(_NEVER_A_NAME.fullmatch, first))
