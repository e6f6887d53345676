"""Excel and OpenDocument sheets, which calamine reads."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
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
from jupyter_wes.tables.xlsx import check_size, shortened

_MOST_CELLS = 1_000_000
_TYPES = {bool: "boolean", int: "integer", float: "float", date: "date", datetime: "datetime", time: "time"}
_TYPES |= {timedelta: "duration", str: "text"}


@dataclass(frozen=True)
class _Sheet:
    name: str
    is_hidden: bool
    rows: Sequence[Sequence[Any]] | None  # None for a sheet that is only named.
    height: int | None = None  # About how many rows there are, if `rows` are not all.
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
        tables = [_table(sheet, detail) for sheet in _sheets(file, kind)]
    except UnreadableError:
        raise
    except PasswordError as error:
        raise UnreadableError("the workbook is protected by a password") from error
    except Exception as error:  # The libraries have many, whose messages may quote a cell.
        raise UnreadableError(f"not a readable {kind} workbook: it is cut short, damaged or far too large") from error
    return DataFile(f"{kind} workbook", tables, [plural(len(tables), "sheet")])


def _sheets(file: Path, kind: str) -> Iterator[_Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if kind == "xlsx":
        content, heights = shortened(file)
    else:
        check_size(_unpacked_size(file), "it takes")
        content, heights = io.BytesIO(file.read_bytes()), {}  # Given a path, calamine would go by the ending.
    with CalamineWorkbook.from_filelike(content) as book:
        for n, about in enumerate(each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet):
            is_hidden = about.visible != SheetVisibleEnum.Visible
            if n >= MOST_TABLES:
                yield _Sheet(about.name, is_hidden, None)
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            height, width = (place + 1 for place in sheet.end or (0, 0))
            rows = sheet.to_python(skip_empty_area=False, nrows=min(height, _MOST_CELLS // width))
            if about.name in heights:
                kept, had = heights[about.name]
                # If the values end before the cut, the other rows may hold only formats.
                yield _Sheet(about.name, is_hidden, rows, had if height >= kept else None, is_whole=False)
            else:
                yield _Sheet(about.name, is_hidden, rows, height, is_whole=height <= _MOST_CELLS // width)


def _unpacked_size(file: Path) -> int:
    if not zipfile.is_zipfile(file):
        return file.stat().st_size
    with zipfile.ZipFile(file) as archive:
        return max(sum(part.file_size for part in archive.infolist()), file.stat().st_size)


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
        return Table("empty" if sheet.is_whole else "nothing at its start", name=name)
    grid = find_grid(rows, sheet.is_whole, "row", range(1, len(rows) + 1))
    sample = grid.sample
    cells = [[stored[n][place] for n in sample] for place in grid.places]
    facts = list(grid.facts)
    names = list(grid.names)
    if grid.layout.header is not None:
        header = [stored[grid.layout.header][place] for place in grid.places]
        # pandas keeps a year a number, so that `df['2024']` fails.
        names = [
            cell if type(cell) is int and str(cell) == name else name for cell, name in zip(header, names, strict=True)
        ]
        if any(isinstance(cell, float | date | time) for cell in header):
            facts.append("names that are dates or fractions load as such, not as text")
    options = {"sheet_name": sheet.name} | grid.options
    if width > len(grid.places):
        options["usecols"] = grid.places
    if any(map(filled, rows[grid.end :])):
        options["nrows"] = grid.end - grid.layout.start - grid.repeats
    # Numbers and dates that were typed as text are read as those of a CSV file are.
    texts = [n for n, column in enumerate(cells) if all(isinstance(cell, str) for cell in column)]
    found = profile([names[n] for n in texts], [cells[n] for n in texts], "", detail)
    found.options.pop("engine", None)
    of_text = dict(zip(texts, found.columns, strict=True))
    columns = [of_text.get(n) or _column(names[n], column, detail) for n, column in enumerate(cells)]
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
