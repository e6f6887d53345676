"""Which reader a data file needs. Its first bytes decide, as a name can be wrong."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.syntax.document import MAX_TEXT_BYTES, UnreadableError
from jupyter_wes.syntax.file_kinds import start_of
from jupyter_wes.tables.model import DataFile, Detail

_FORMATS = {
    "CSV": "csv tsv tab psv",
    "JSON Lines": "jsonl ndjson",
    "workbook": "xlsx xlsm xlsb xls ods",
    "Parquet": "parquet pq",
    "Feather": "feather arrow ipc",
    "SQLite": "sqlite sqlite3 db db3",
}
_NAMED = {ending: name for name, endings in _FORMATS.items() for ending in endings.split()}
_PACKED = r"\.(?:gz|bz2|xz|zip|zst)"
_ENDING = re.compile(rf"(?i)(?<=[^/])\.(?:({'|'.join(_NAMED)})(?:{_PACKED})?|(json){_PACKED})$")
_MAGIC = {
    b"PAR1": "Parquet",
    b"ARROW1": "Feather",
    b"FEA1": "Feather",
    b"SQLite format 3\0": "SQLite",
    b"\xd0\xcf\x11\xe0": "xls",
    b"PK\x03\x04": "zip",
}
_REFUSED = {
    b"\x28\xb5\x2f\xfd": "packed with zstd, which Wes does not read: unpack it first",
    b"version https://git-lfs": "a Git LFS pointer, without the data: run git lfs pull",
}
_MARKUP = re.compile(r"(?i)\s*<(?:!doctype|html|\?xml|table|head|meta)")


class NoTableError(UnreadableError):
    """Neither the name nor the content is that of a table."""


def is_data_file(path: str) -> bool:
    """By an ending that only tables have. `syntax/file_kinds.py` says which other files hold data."""
    return _ENDING.search(path) is not None


def is_secret_table(path: str) -> bool:
    """`passwords.xlsx` is, like `passwords.csv`."""
    return any(map(may_hold_secrets, (path, _ENDING.sub("", path), _ENDING.sub(".csv", path))))


def has_text(file: Path) -> bool:
    """Whether it can be read line by line, as a source file is."""
    is_database = _NAMED.get(file.suffix.lower()[1:]) == "SQLite"  # Not to be opened; see `_read`.
    return not is_database and file.stat().st_size <= MAX_TEXT_BYTES and bool(start_of(file))


def column_names(file: Path) -> tuple[str, ...]:
    """Those of all its tables, or none if they are not known. Cached until the file changes."""
    with suppress(UnreadableError):
        if not is_secret_table("/".join(file.parts[-2:])):
            tables = read_data(file, Detail.NAMES).tables
            names = (column.name for table in tables for column in table.columns)
            if not any(table.withheld for table in tables):  # The graph takes the names for all that there are.
                return tuple(dict.fromkeys(name for name in names if isinstance(name, str) and name))
    return ()


def read_data(file: Path, detail: Detail, in_code: frozenset[str] = frozenset()) -> DataFile:
    """No message of an error quotes the file. `in_code` are columns that code reads from it, which show a header."""
    try:
        if not file.is_file():
            raise UnreadableError("not a file")
        states = [file.stat()]
        with suppress(OSError):
            states.append(file.with_name(f"{file.name}-wal").stat())
        state = tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in states)
        found = _cached(file, state, detail, in_code)
    except OSError as error:
        raise UnreadableError(error.strerror or "it cannot be read") from error
    if isinstance(found, DataFile):
        return found
    kind, message = found
    raise kind(message)


@lru_cache(maxsize=256)
def _cached(
    file: Path, _state: object, detail: Detail, in_code: frozenset[str]
) -> DataFile | tuple[type[UnreadableError], str]:
    try:
        return _read(file, detail, in_code)
    except UnreadableError as error:
        return type(error), str(error)


def _read(file: Path, detail: Detail, in_code: frozenset[str]) -> DataFile:
    # Whoever only asks whether a file is data does without the readers.
    from jupyter_wes.tables.columnar import read_columnar
    from jupyter_wes.tables.databases import NotSqliteError, read_database
    from jupyter_wes.tables.workbooks import read_workbook, workbook_format

    ending = _ENDING.search(file.name)
    named = _NAMED.get((ending[1] or "").lower(), "JSON") if ending else None
    if not file.stat().st_size:
        raise (UnreadableError if named else NoTableError)("it is empty")
    if named == "SQLite":
        # Before we open it ourselves: closing a file drops the locks that the kernel's own connections hold on it.
        with suppress(NotSqliteError):
            return read_database(file, detail)
    with file.open("rb") as opened:
        start = opened.read(32)
    if refusal := next((why for mark, why in _REFUSED.items() if start.startswith(mark)), None):
        raise UnreadableError(refusal)
    kind = next((name for mark, name in _MAGIC.items() if start.startswith(mark)), None)
    kind = workbook_format(file) if kind == "zip" else kind
    if named == "Feather" and start.startswith(b"\xff" * 4):  # Too weak a mark without the name.
        return read_columnar(file, "Arrow stream", detail)
    if kind is None:
        found = _read_text(file, named, detail, in_code)
    elif kind == "SQLite":
        found = read_database(file, detail)
    elif kind in ("Parquet", "Feather"):
        found = read_columnar(file, kind, detail)
    else:
        found = read_workbook(file, kind, detail)
    is_misnamed = named is not None and named.split()[0] not in found.format
    return replace(found, format=f"{found.format}, despite its name") if is_misnamed else found


def _read_text(file: Path, named: str | None, detail: Detail, in_code: frozenset[str]) -> DataFile:
    from jupyter_wes.tables.delimited import read_delimited
    from jupyter_wes.tables.records import NotJsonError, read_json
    from jupyter_wes.tables.text import BinaryError, read_text

    is_json = named in ("JSON", "JSON Lines") or file.suffix.lower() == ".json"
    is_text = is_json or named == "CSV"
    wrong = f"not a readable {named} file" if named else "not a table"
    refusal = UnreadableError if named else NoTableError
    try:
        text = read_text(file, detail)
    except BinaryError as error:
        raise refusal(str(error) if is_text or not named else f"{wrong}: it is damaged, or of another kind") from error
    if _MARKUP.match(text.start):
        raise refusal(f"{wrong}: it is HTML or XML, such as a saved error page, or a table for pd.read_html")
    if text.start.lstrip().startswith(("[", "{")):
        try:
            return read_json(text, detail, named == "JSON Lines")
        except NotJsonError:
            if is_json:
                raise
    if (text.start.strip() or named == "CSV") and (table := read_delimited(text, detail, named != "CSV", in_code)):
        return DataFile("CSV", [table])
    raise refusal("not valid JSON" if is_json else f"{wrong}: it holds other text")
