"""JSON and JSON Lines. A key may be a value, such as a person's name, so it takes evidence to show one."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from jupyter_wes.base.text import plural
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tables.cells import (
    has_long_number,
    is_account_number,
    is_identifier,
    is_usual_name,
    kind_of,
    without_digits,
)
from jupyter_wes.tables.columns import stored_values, type_of_text
from jupyter_wes.tables.model import (
    FIRST_ROWS,
    MOST_TABLES,
    Column,
    DataFile,
    Detail,
    Table,
    call,
    estimated,
    from_sample,
)
from jupyter_wes.tables.text import Text

_TYPES = {bool: "boolean", int: "integer", float: "float", str: "text", list: "list", dict: "object"}
_MOST_RECORDS = 10_000
_MOST_INNER_KEYS = 12
_DEEPEST = 3
# Half of an emoji, as in a message that was cut to length. Python and pandas accept it, and pydantic does not.
_HALF_CHARACTER = re.compile(r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")
Record = dict[str, Any]


class NotJsonError(UnreadableError):
    pass


def read_json(text: Text, detail: Detail, is_named_lines: bool) -> DataFile:
    text = replace(text, start=_HALF_CHARACTER.sub(lambda found: found[1] or r"\ufffd", text.start))
    lines = [line for line in text.start.replace("\r", "\n").split("\n") if line.strip()]
    lines = lines if text.is_whole else lines[:-1]
    if (is_named_lines or len(lines) > 1) and _are_lines(lines, is_named_lines):
        return DataFile("JSON Lines", [_json_lines(lines, text, detail)])
    facts = list(text.facts)
    try:
        content = from_json(text.start, allow_partial=True)
    except ValueError as error:
        place = str(error).rpartition(" at ")[2]
        raise NotJsonError(f"not valid JSON, at {place}" if place.startswith("line") else "not valid JSON") from error
    if text.is_whole:
        try:
            json.loads(text.start)
        except json.JSONDecodeError as error:
            why = "where another document begins" if error.msg == "Extra data" else "perhaps cut short"
            facts.append(f"not valid JSON from line {error.lineno}, {why}: only what precedes is described")
    if table := _one_table(content, text, detail):
        return DataFile("JSON", [replace(table, facts=[*facts, *table.facts])])
    return DataFile("JSON", _inner_tables(content, text, detail), facts)


def _parsed(line: str) -> Any:
    with suppress(ValueError):
        return from_json(line)
    return None


def _are_lines(lines: list[str], is_named_lines: bool) -> bool:
    first = lines[:20]
    whole = sum(isinstance(_parsed(line), dict | list) for line in first)
    return lines[:1] != ["["] and 2 * whole > len(first) - is_named_lines and whole > 0 and lines[0].strip() not in "[{"


def _json_lines(lines: list[str], text: Text, detail: Detail) -> Table:
    parsed = [_parsed(line) for line in lines[:_MOST_RECORDS]]
    rows = [each for each in parsed if each is not None]
    facts = list(text.facts)
    if bad := len(parsed) - len(rows):
        facts.append(
            f"{plural(bad, 'line')} of invalid JSON, which loading fails on, first in row {parsed.index(None) + 1}"
        )
    table = _rows(rows, len(lines) - bad, text, detail)
    load = call("read_json", text.options | {"lines": True} | _kept_as_text(rows))
    return replace(table, facts=[*facts, *table.facts], load=load)


def _one_table(content: Any, text: Text, detail: Detail) -> Table | None:
    """If the document is a table in one of the shapes that pandas reads."""

    def table(rows: list[Any], fact: str = "", names: list[str] | None = None, **options: object) -> Table:
        found = _rows(rows, len(rows), text, detail, names)
        load = call("read_json", text.options | options | ({} if "table" in options.values() else _kept_as_text(rows)))
        return replace(found, facts=[*filter(None, [fact]), *found.facts], load=load)

    if isinstance(content, list):
        return table(content)
    if not isinstance(content, dict) or not content:
        return Table(f"a single {_type(content)}")
    data = content.get("data")
    if set(content) == {"schema", "data"} and _all(data, dict) and "pandas_version" in str(content["schema"]):
        return table(content["data"], orient="table")
    if set(content) <= {"columns", "index", "data"} and _all(content.get("columns"), str) and _all(data, list):
        rows = [dict(zip(content["columns"], row, strict=False)) for row in content["data"]]
        return table(rows, names=content["columns"], orient="split")
    values = list(content.values())
    if text.is_whole and (rows := _by_columns(content)):
        is_indexed = isinstance(values[0], dict) and list(values[0]) == list(map(str, range(len(rows))))
        is_table = is_indexed or len(_kinds(list(rows[0].values()))) > 1
        names = _fields(rows[:1] * 2, are_rows=True) if is_table else _fields(rows[:1])
        return table(rows, "a key for each column", names)
    if _all(values, dict) and len(values) > 1 and _share_keys(values):
        return table(values, "a key for each row", _fields(values), orient="index")
    return None


def _inner_tables(content: Record, text: Text, detail: Detail) -> list[Table]:
    """The lists of records within an object, or else the object itself."""
    shown = list(_lists(content, _DEEPEST))
    withheld = [rows for steps, rows in shown if None in steps]
    tables = []
    for steps, rows in [pair for pair in shown if None not in pair[0]][:MOST_TABLES]:
        place = "".join(f"[{step!r}]" for step in steps)
        load = f"pd.DataFrame(json.load(open(path, encoding={text.options.get('encoding', 'utf-8')!r})){place})"
        is_packed = any(fact.startswith("packed") for fact in text.facts)
        # Of a large file, only the last list that was reached is cut short.
        part = text if rows is shown[-1][1] else replace(text, is_whole=True)
        table = _rows(rows, len(rows), part, detail)
        tables.append(replace(table, name=f"List at {place}", load="" if is_packed else load))
    if withheld:
        rows = [row for each in withheld for row in each]
        name = f"{plural(len(withheld), 'list')} under withheld keys"
        tables.append(replace(_rows(rows, len(rows), text, detail), name=name))
    if tables:
        return tables
    size = f"an object of {'' if text.is_whole else 'more than '}{plural(len(content), 'key')}"
    table = _rows([content], 1, replace(text, is_whole=True), detail, _fields([content]))
    return [replace(table, size=size, columns=[replace(column, missing=None) for column in table.columns])]


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _share_keys(records: list[Record]) -> bool:
    keys = Counter(key for record in records[:100] for key in record)
    return 2 * max(keys.values(), default=0) > min(len(records), 100) or not _fields([dict(keys)])


def _by_columns(content: Record) -> list[Record]:
    """The rows of an object that has a list for each column, or an object from labels to values, as pandas writes."""
    columns = list(content.values())
    if _all(columns, list) and len(set(map(len, columns))) == 1 and not any(_all(each, dict) for each in columns):
        return [dict(zip(content, row, strict=True)) for row in zip(*columns, strict=True)]
    if not _all(columns, dict) or any(list(each) != list(columns[0]) for each in columns):
        return []
    labels = list(columns[0])
    is_even = all(len(_kinds(list(each.values()))) <= 1 for each in columns)
    is_mixed = len(_kinds([value for each in columns for value in each.values()])) > 1
    is_numbered = all(map(str.isdecimal, labels))
    is_named = 2 * sum(map(is_usual_name, content)) > len(content)
    if is_numbered or (is_even and (is_mixed or is_named)):
        return [{name: column[label] for name, column in content.items()} for label in labels]
    return []


def _lists(content: Record, depth: int) -> Iterator[tuple[list[str | None], list[Any]]]:
    """Of records, with the keys that lead to each. None stands for a key that may be a value."""
    shown = set(_fields([content]))
    shapes = Counter(frozenset(value[0]) for value in content.values() if _all(value, dict))
    for key, value in content.items():
        # Lists of the same records are split by something, such as a customer.
        is_entry = _all(value, dict) and shapes[frozenset(value[0])] > 1 and not is_usual_name(key)
        step = key if key in shown and not is_entry else None
        if _all(value, dict):
            yield [step], value
        elif isinstance(value, dict) and value and depth:
            yield from (([step, *steps], rows) for steps, rows in _lists(value, depth - 1))


def _rows(rows: list[Any], count: int, text: Text, detail: Detail, names: list[str] | None = None) -> Table:
    """`names` are the keys that may be shown, if that is known."""
    size = plural(count, "row") if text.is_whole else estimated(count * text.times)
    sample = rows[:_MOST_RECORDS]
    if not text.is_whole and len(sample) == len(rows) > 1:
        sample.pop()  # It may be cut.
    facts = (
        [] if text.is_whole and len(sample) >= count else [from_sample(len(sample), "keys, types and missing shares")]
    )
    records: list[dict[Any, Any]] = [row for row in sample if isinstance(row, dict)]
    keys: Sequence[str | int]
    withheld = 0
    if records:
        keys = _fields(records, are_rows=True) if names is None else names
        if withheld := len({key for record in records for key in record}.difference(keys)):
            facts.append(f"{plural(withheld, 'key')} withheld, as keys may be values")
    else:
        records = [dict(enumerate(row if isinstance(row, list) else [row])) for row in sample]
        keys = range(max(map(len, records), default=0))
    columns = []
    for key in keys:
        cells = [record.get(key) for record in records]
        missing = sum(cell is None or cell != cell for cell in cells) / len(cells)
        values = stored_values(cells) if detail == Detail.VALUES else None
        columns.append(Column(key, _column_type(cells, _DEEPEST - 1), missing, values))
    shown = records[:FIRST_ROWS] if detail == Detail.VALUES else []
    first = [[record.get(key) for key in keys] if keys else list(record.items())[:FIRST_ROWS] for record in shown]
    return Table(size, columns, facts, first_rows=first, withheld=withheld)


def _fields(objects: list[Record], are_rows: bool = False) -> list[str]:
    """The keys that name fields. Those of a map, which are values, differ between objects or all hold the same kind."""
    counts = Counter(key for each in objects for key in each)
    first = list(counts)[:100]
    by_key = [_kinds([each.get(key) for each in objects[:100]]) for key in first]
    kinds = set().union(*(each for each in by_key if len(each) == 1))
    # One odd entry, such as "absent" among marks, makes no record of a map.
    is_mixed = len(kinds) > (1 if len(objects) > 1 or any(map(is_usual_name, first)) else 2)
    is_numbered = 2 * len(set(map(without_digits, first))) <= len(first)  # As `user1` and `user2` are.
    is_named = 2 * sum(map(is_usual_name, first)) >= len(first) and not is_numbered
    is_small = len(counts) <= 100 or len(objects) > 1
    is_record = is_named or (is_mixed and is_small)
    is_closed = len(counts) <= 3 * max(map(len, objects))

    if not (is_record or (are_rows and (len(objects) in counts.values() or max(map(len, objects)) > 1))):
        return []
    has_series = sum(map(is_account_number, counts)) > 2

    def is_field(key: str) -> bool:
        if kind_of(key) == "address" or len(key) > 100 or (is_account_number(key) and not has_series):
            return False
        if counts[key] > 1 and 2 * counts[key] > len(objects):
            return are_rows or (is_record and kind_of(key) == "text" and not has_long_number(key))
        if is_usual_name(key):
            return is_closed or without_digits(key) == key
        if are_rows and is_named and is_closed and counts[key] > 2:
            return not has_long_number(key)
        return is_record and is_closed and is_identifier(key) and (counts[key] > 1 or len(objects) == 1)

    return list(filter(is_field, counts))


def _type(value: object) -> str:
    return _TYPES.get(type(value), "null")


def _kinds(values: list[Any]) -> set[str]:
    return {_type(value).replace("integer", "float") for value in values} - {"null"}


def _column_type(cells: list[Any], depth: int) -> str:
    cells = [cell for cell in cells if cell is not None]
    types = sorted(set(map(_type, cells)))
    if types == ["text"]:
        typed = type_of_text(set(cells))
        return f"text of {typed.type}" if not typed.type.startswith(("text", "empty")) else typed.type
    if types == ["object"] and depth and (keys := _fields(cells)):
        inner = [
            f"{key!r}: {_column_type([cell.get(key) for cell in cells], depth - 1)}" for key in keys[:_MOST_INNER_KEYS]
        ]
        return f"{{{', '.join(inner)}{', …' if len(keys) > _MOST_INNER_KEYS else ''}}}"
    if types == ["list"] and depth and (items := [item for cell in cells[:100] for item in cell[:100]]):
        return f"list of {_column_type(items, depth - 1)}"
    return "float" if types == ["float", "integer"] else " or ".join(types) or "empty"


def _kept_as_text(rows: Sequence[Any]) -> dict[str, object]:
    """pandas makes numbers of strings of digits, such as postal codes."""
    cells = (cell for row in rows[:100] if isinstance(row, dict) for cell in row.values())
    return {"dtype": False} if any(isinstance(cell, str) and cell.isdecimal() for cell in cells) else {}
