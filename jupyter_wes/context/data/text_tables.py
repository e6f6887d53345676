"""The schema of a CSV, TSV or JSON lines file, from its start."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from jupyter_wes.context.data.schema import SAMPLE_ROWS, Column, Schema
from jupyter_wes.syntax.document import UnreadableError, parse_document
from jupyter_wes.wording import plural

_READ_BYTES = 1_000_000
_TYPED_ROWS, _TYPED_CELLS = 1000, 100_000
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


def delimited_schema(file: Path) -> Schema:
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
    facts += [f"{plural(above, 'row')} above the table"] if above else []
    names: list[object] = [*first]
    if _is_data(first, types, sample):
        names, body = [*range(len(first))], [first, *body]
        facts.append("no header, it seems")
    size = f"{_how_many(len(body), share)} × {plural(len(names), 'column')}"
    facts.append(f"types inferred from {plural(len(sample), 'row')}")
    return Schema("; ".join([size, *facts]), list(zip(names, types, strict=True)), body[:SAMPLE_ROWS])


def json_lines_schema(file: Path) -> Schema:
    text, share = _start_of(file)
    lines = [line for line in text.split("\n") if line.strip()]
    records = []
    for line in lines[:_TYPED_ROWS]:
        with suppress(ValueError, RecursionError):
            records += [record] if isinstance(record := json.loads(line), dict) else []
    if not records:
        raise UnreadableError("none of its first lines is a JSON object")
    kinds: dict[str, set[str]] = {}
    for record in records:
        for key, value in record.items():
            kinds.setdefault(key, set()).add(_JSON_TYPES.get(type(value), "null"))
    columns: list[Column] = [(key, " or ".join(sorted(found))) for key, found in kinds.items()]
    summary = f"{_how_many(len(lines), share)}; keys and types from {plural(len(records), 'row')}"
    return Schema(summary, columns, [[record.get(key) for key in kinds] for record in records[:SAMPLE_ROWS]])


def _start_of(file: Path) -> tuple[str, float]:
    """Whole lines, and what share of the file they are."""
    with file.open("rb") as raw:
        try:
            data = (gzip.GzipFile(fileobj=raw) if file.suffix.lower() == ".gz" else raw).read(_READ_BYTES + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UnreadableError("not a whole gzip file") from error
        share = min(raw.tell() / file.stat().st_size, 0.999) if len(data) > _READ_BYTES else 1
    if share < 1:
        if (end := max(data.rfind(b"\n"), data.rfind(b"\r"))) < 0:
            raise UnreadableError(f"its first line is longer than {_READ_BYTES // 1_000_000} MB")
        data = data[:end]
    return parse_document("", data).parts[0].text, share


def _how_many(rows: int, share: float) -> str:
    return plural(rows, "row") if share == 1 else f"about {float(f'{rows / share:.2g}'):,.0f} rows"


def _rows(text: str, separator: str, most: int | None) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # A field past the csv module's limit: the rows before it will do.
        for row in islice(csv.reader(io.StringIO(text), delimiter=separator), most):
            rows += [row] if any(map(str.strip, row)) else []
    return rows


def _evenness(text: str, separator: str) -> tuple[int, int]:
    """How many rows it cuts alike, and into how many fields. Decimal commas do not cut the header."""
    widths = Counter(len(row) for row in _rows(text, separator, _PROBED_ROWS))
    width, rows = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
    return (rows, width if separator != "," else 0) if width > 1 and rows * 2 > widths.total() else (0, 0)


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
        t not in ("text", "empty") and _type_of([c]) == "text" for c, t in zip(first, types, strict=True)
    )
    if named_over_typed:
        return False
    recurs = any(
        cell.strip() and cell == row[n] for row in sample if row != first for n, cell in enumerate(first[: len(row)])
    )
    return bool(typed) or recurs or any(map(_NEVER_A_NAME.fullmatch, first))
