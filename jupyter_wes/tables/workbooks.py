"""Excel and OpenDocument sheets. calamine holds a whole sheet in memory, so openpyxl reads the start of a huge one."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from jupyter_wes.base.text import plural
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tables.cells import MISSING
from jupyter_wes.tables.columns import profile, stored_values
from jupyter_wes.tables.grid import find_grid
from jupyter_wes.tables.layout import filled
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

_WHOLE_BYTES = 10_000_000  # Unpacked. Up to this, an xlsx file is read whole.
_MOST_BYTES = 50_000_000  # Unpacked, of what cannot be read in part.
_MOST_AREA = 10_000_000
_STREAMED_ROWS = 1000
_MOST_CELLS = 1_000_000
_PLACE = re.compile(rb' r="([A-Z]+)(\d+)"')
_TYPES = {bool: "boolean", int: "integer", float: "float", date: "date", datetime: "datetime", time: "time"}
_TYPES |= {timedelta: "duration", str: "text"}


@dataclass(frozen=True)
class _Sheet:
    name: str
    is_hidden: bool
    rows: Sequence[Sequence[Any]] | None  # None for a sheet that is only named.
    height: int | None = None  # What the sheet says of itself, if `rows` are not all.
    is_whole: bool = True


def workbook_format(file: Path) -> str | None:
    """Of a zip archive."""
    try:
        with zipfile.ZipFile(file) as archive:
            names = set(archive.namelist())
            is_open_document = "mimetype" in names and b"spreadsheet" in archive.open("mimetype").read(100)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise UnreadableError("not a whole workbook or zip file: it is cut short or damaged") from error
    if is_open_document:
        return "ods"
    return "xlsx" if "xl/workbook.xml" in names else "xlsb" if "xl/workbook.bin" in names else None


def read_workbook(file: Path, kind: str, detail: Detail) -> DataFile:
    from python_calamine import PasswordError

    try:
        sheets = _streamed(file) if _is_huge(file, kind) else _whole(file)
        tables = [_table(sheet, detail) for sheet in sheets]
    except UnreadableError:
        raise
    except PasswordError as error:
        raise UnreadableError("the workbook is protected by a password") from error
    except Exception as error:  # The libraries have many, whose messages may quote a cell.
        raise UnreadableError(f"not a readable {kind} workbook: it is damaged, or of another kind") from error
    return DataFile(f"{kind} workbook", tables, [plural(len(tables), "sheet")])


def _is_huge(file: Path, kind: str) -> bool:
    """Raises if it is, and cannot be read in part."""
    if kind == "xls":
        _check_size(file.stat().st_size, "it takes")
        return False
    with zipfile.ZipFile(file) as archive:
        sizes = {each.filename: each.file_size for each in archive.infolist() if each.filename.endswith(("xml", "bin"))}
        if kind != "xlsx":
            _check_size(sum(sizes.values()), "it takes")
            return False
        _check_size(sizes.get("xl/sharedStrings.xml", 0), "its texts take")
        sheets = (archive.read(name) for name in sizes if name.startswith("xl/worksheets/"))
        return sum(sizes.values()) > _WHOLE_BYTES or any(_area(sheet) > _MOST_AREA for sheet in sheets)


def _check_size(size: int, what: str) -> None:
    if size > _MOST_BYTES:
        raise UnreadableError(f"{what} more than {_MOST_BYTES // 1_000_000} MB unpacked: save the sheet as CSV")


def _area(sheet: bytes) -> int:
    """At most. With a cell in a far corner, calamine needs more memory than there is, and ends the process."""
    places = _PLACE.findall(sheet)
    letters = max((len(column) for column, _ in places), default=0)
    return int(26**letters * int(places[-1][1])) if places else 0


def _whole(file: Path) -> Iterator[_Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    # Given a path, it would go by the ending.
    with file.open("rb") as opened, CalamineWorkbook.from_filelike(opened) as book:
        for n, about in enumerate(each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet):
            is_hidden = about.visible != SheetVisibleEnum.Visible
            if n >= MOST_TABLES:
                yield _Sheet(about.name, is_hidden, None)
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            height, width = (place + 1 for place in sheet.end or (0, 0))
            rows = sheet.to_python(skip_empty_area=False, nrows=min(height, _MOST_CELLS // width))
            yield _Sheet(about.name, is_hidden, rows, height, height <= _MOST_CELLS // width)


def _streamed(file: Path) -> Iterator[_Sheet]:
    from openpyxl import load_workbook

    with (
        file.open("rb") as opened,
        warnings.catch_warnings(action="ignore"),  # Of styles and extensions, which would show in the user's cell.
        closing(load_workbook(opened, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        for n, sheet in enumerate(book.worksheets):
            height = sheet.max_row
            sheet.reset_dimensions()
            rows = list(islice(sheet.iter_rows(values_only=True), _STREAMED_ROWS)) if n < MOST_TABLES else None
            is_whole = len(rows or ()) < _STREAMED_ROWS
            yield _Sheet(sheet.title, sheet.sheet_state != "visible", rows, height, is_whole)


def _plain(cell: Any) -> Any:
    """As pandas has it: Excel knows no integers, and no dates without a time."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date()
    return "" if cell is None else cell


def _table(sheet: _Sheet, detail: Detail) -> Table:
    name = f"{'Hidden sheet' if sheet.is_hidden else 'Sheet'} {sheet.name!r}"
    if sheet.rows is None:
        return Table("", name=name)
    width = max(map(len, sheet.rows), default=0)
    stored = [[*map(_plain, row), *[""] * (width - len(row))] for row in sheet.rows]
    rows = [list(map(str, row)) for row in stored]
    if not any(map(filled, rows)):
        return Table("empty", name=name)
    grid = find_grid(rows, sheet.is_whole, "row", range(1, len(rows) + 1))
    sample = grid.sample
    cells = [[stored[n][place] for n in sample] for place in grid.places]
    facts = list(grid.facts)
    options = {"sheet_name": sheet.name} | grid.options
    if width > len(grid.places):
        options["usecols"] = grid.places
    if any(map(filled, rows[grid.end :])):
        options["nrows"] = grid.end - grid.layout.start - grid.repeats
    # Numbers and dates that were typed as text are read as those of a CSV file are.
    texts = [n for n, column in enumerate(cells) if all(isinstance(cell, str) for cell in column)]
    found = profile(
        [grid.names[n] for n in texts], [grid.keys[n] for n in texts], [cells[n] for n in texts], "", detail
    )
    found.options.pop("engine", None)
    of_text = dict(zip(texts, found.columns, strict=True))
    columns = [of_text.get(n) or _column(grid.names[n], column, detail) for n, column in enumerate(cells)]
    facts += found.facts
    if len(sample) < len(grid.body) or not sheet.is_whole:
        facts.append(from_sample(len(sample)))
    if sheet.is_whole:
        size = plural(len(grid.body), "row")
    elif (sheet.height or 0) >= len(rows) and grid.body[-1:] == [len(rows) - 1]:
        size = estimated((sheet.height or 0) - grid.layout.start)
    else:
        size = f"at least {plural(len(grid.body), 'row')}"
    has_gaps = bool(grid.body) and len(grid.body) <= grid.body[-1] - grid.layout.start
    load = call("read_excel", options | found.options) + (".dropna(how='all')" if has_gaps else "")
    first = list(zip(*(column[:FIRST_ROWS] for column in cells), strict=True)) if detail == Detail.VALUES else []
    return Table(size, columns, facts, load, first, name)


def _column(name: str | int, cells: list[Any], detail: Detail) -> Column:
    present = [cell for cell in cells if cell not in MISSING]
    types = Counter(_TYPES.get(type(cell), "text") for cell in present)
    for narrow, wide in (("integer", "float"), ("date", "datetime")):
        if wide in types:
            types[wide] += types.pop(narrow, 0)
    kind = " or ".join(each for each, _ in types.most_common())
    return Column(
        name, kind, 1 - len(present) / len(cells), stored_values(present) if detail == Detail.VALUES else None
    )
