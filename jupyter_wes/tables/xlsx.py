"""An xlsx file with only the start of each large sheet, since calamine holds a whole sheet in memory."""

import io
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tables.model import MOST_TABLES

MOST_BYTES = 100_000_000  # Unpacked, of what cannot be read in part.
_WHOLE_BYTES = 10_000_000  # Unpacked, shared among the sheets.
_START_BYTES = 1_000_000
_MOST_AREA = 10_000_000
_SHARED_PARTS = ("workbook.xml", "workbook.xml.rels", ".rels", "styles.xml", "sharedstrings.xml")
_PLACE = re.compile(rb' r="([A-Z]+)(\d+)"')
_ROW_END = re.compile(rb"</(\w+:|)row>")
_DIMENSION = re.compile(rb'dimension ref="\w+:[A-Z]+(\d+)"')


def shortened(file: Path) -> tuple[io.BytesIO, dict[str, tuple[int, int]]]:
    """The copy, and for each sheet that was cut: how many rows it has now, and about how many it had."""
    copy = io.BytesIO()
    heights = {}
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(copy, "w") as short:
        for part in archive.infolist():
            if part.filename.lower().rpartition("/")[2] in _SHARED_PARTS:
                check_size(part.file_size, "its texts take")
                short.writestr(part.filename, archive.read(part))
        sheets = _sheets(archive)[:MOST_TABLES]
        is_small = sum(part.file_size for _, part in sheets) <= _WHOLE_BYTES
        for name, part in sheets:
            with archive.open(part) as opened:
                start = opened.read(_WHOLE_BYTES if is_small else _START_BYTES)
            kept = start[: _within_area(start)]
            if len(kept) < part.file_size:
                ends = list(_ROW_END.finditer(kept))
                heights[name] = len(ends), _height(start, part.file_size)
                prefix = ends[-1][1] if ends else b""
                kept = kept[: ends[-1].end()] if ends else b"<worksheet><sheetData>"
                kept += b"</%ssheetData></%sworksheet>" % (prefix, prefix)
            short.writestr(part.filename, kept)
    copy.seek(0)
    return copy, heights


def check_size(size: int, what: str) -> None:
    if size > MOST_BYTES:
        raise UnreadableError(f"{what} more than {MOST_BYTES // 1_000_000} MB unpacked: save the sheet as CSV")


def _sheets(archive: zipfile.ZipFile) -> list[tuple[str, zipfile.ZipInfo]]:
    parts = {part.filename.lower(): part for part in archive.infolist()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"].lstrip("/").removeprefix("xl/").lower() for link in links}
    sheets = []
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = targets.get(next((value for key, value in sheet.items() if key.endswith("}id")), None), "")
        if target.startswith("worksheets/"):
            sheets.append((sheet.attrib["name"], parts[f"xl/{target}"]))
    return sheets


def _within_area(sheet: bytes) -> int:
    """How many bytes. With a cell in a far corner, calamine needs more memory than there is, and ends the process."""
    letters = 0
    for place in _PLACE.finditer(sheet):
        letters = max(letters, len(place[1]))
        if 26**letters * int(place[2]) > _MOST_AREA:
            return place.start()
    return len(sheet)


def _height(start: bytes, size: int) -> int:
    """What the sheet says of itself is exact if it is right, which the size of its rows shows."""
    by_size = len(_ROW_END.findall(start)) * size / len(start)
    stated = int(found[1]) if (found := _DIMENSION.search(start)) else 0
    return stated if 0.7 * by_size < stated < 1.3 * by_size else round(by_size)
