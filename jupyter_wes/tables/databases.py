"""SQLite files. Nothing is written, no file appears beside them, and no view or trigger runs."""

import re
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from jupyter_wes.base.text import plural
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tables.columns import stored_values, type_of_text
from jupyter_wes.tables.model import FIRST_ROWS, MOST_TABLES, Column, DataFile, Detail, Table, from_sample

_SAMPLED_ROWS = 1000
_COUNTED_ROWS = 1_000_000
_COPIED_BYTES = 100_000_000
_WAIT_SECONDS = 0.3
_ATTEMPTS = 6
_PAUSE_SECONDS = 0.03
_LITERAL = re.compile(r"""(?i)(?<!\w)(['"]).*\1|=\s*\d|\bin\s*\(\s*\d""", re.DOTALL)


class NotSqliteError(UnreadableError):
    pass


def _side_file(file: Path, ending: str) -> Path:
    return file.with_name(f"{file.name}-{ending}")


def read_database(file: Path, detail: Detail) -> DataFile:
    for _ in range(_ATTEMPTS):
        try:
            return _read_safely(file, detail)
        except (sqlite3.Error, FileNotFoundError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise NotSqliteError("not a SQLite database, or an encrypted one") from error
            time.sleep(_PAUSE_SECONDS)  # What is read without a lock can be torn by a write.
    raise UnreadableError("not a readable SQLite database: it is cut short, damaged or being written")


def _read_safely(file: Path, detail: Detail) -> DataFile:
    """A read-only connection leaves the files of a write-ahead log behind. An immutable one does not."""
    log = _side_file(file, "wal")
    if not (log.exists() or _side_file(file, "journal").exists()):
        return _read(file, "immutable=1", detail)
    if log.exists() and file.stat().st_size + log.stat().st_size <= _COPIED_BYTES:
        with TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            with closing(_connect(file, "immutable=1")) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
            shutil.copyfile(log, _side_file(copy, "wal"))
            return _read(copy, "mode=ro", detail)
    if _side_file(file, "shm").exists() or not log.exists():
        with suppress(sqlite3.OperationalError):  # Locked.
            return _read(file, "mode=ro", detail)
    found = _read(file, "immutable=1", detail)
    found.facts.append("a write is under way, so the counts may be off")
    return found


def _connect(file: Path, how: str) -> sqlite3.Connection:
    uri = file.absolute().as_uri().replace("file://", "file:////", 1) if file.drive.startswith("\\\\") else None
    return sqlite3.connect(f"{uri or file.absolute().as_uri()}?{how}", uri=True, timeout=_WAIT_SECONDS)


def _read(file: Path, how: str, detail: Detail) -> DataFile:
    with closing(_connect(file, how)) as database:
        database.text_factory = lambda data: data.decode("utf-8", "replace")
        database.execute("PRAGMA trusted_schema = OFF")
        listed = database.execute(
            "SELECT name, type, rootpage FROM sqlite_master WHERE type IN ('table', 'view')"
            " AND substr(name, 1, 7) != 'sqlite_' ORDER BY type, rowid"
        ).fetchall()
        tables = []
        for n, (name, kind, page) in enumerate(listed):
            title = f"{kind.title()} {name!r}"
            if n >= MOST_TABLES and detail != Detail.NAMES:
                tables.append(Table("", name=title))
            elif page and detail != Detail.NAMES:
                tables.append(_table(database, name, title, detail))
            else:
                tables.append(_declared(database, name, title))
    return DataFile("SQLite", tables, [plural(len(tables), "table")])


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _columns(database: sqlite3.Connection, table: str) -> dict[str, str]:
    """Not from the statement that made the table, whose defaults and checks are values."""
    links = database.execute('SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', [table])
    targets = {own: f"references {other}{f'.{column}' if column else ''}" for own, other, column in links}
    found = database.execute("SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden != 1", [table])
    return {
        name: " ".join(filter(None, [declared or "untyped", key and "primary key", targets.get(name)]))
        for name, declared, key in found
    }


def _shown(column: str, place: int) -> str | int:
    """A query's column that has no alias is named by its expression, with the values in that."""
    return place if _LITERAL.search(column) else column


def _declared(database: sqlite3.Connection, name: str, title: str) -> Table:
    """A view or a virtual table, whose rows may take any time to make."""
    try:
        columns = [Column(_shown(column, n), kind) for n, (column, kind) in enumerate(_columns(database, name).items())]
        return Table("rows not counted", columns, name=title)
    except sqlite3.OperationalError:
        return Table("needs an extension, or a table that is missing", name=title)


def _table(database: sqlite3.Connection, name: str, title: str, detail: Detail) -> Table:
    types = _columns(database, name)
    table = _quoted(name)
    (count,) = database.execute(f"SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT {_COUNTED_ROWS + 1})").fetchone()
    short = "CASE typeof({0}) WHEN 'blob' THEN '<blob>' WHEN 'text' THEN substr({0}, 1, 500) ELSE {0} END"
    wanted = ", ".join(short.format(_quoted(column)) for column in types)
    try:
        rows = database.execute(f"SELECT {wanted} FROM {table} LIMIT {_SAMPLED_ROWS}").fetchall()
    except sqlite3.OperationalError:  # A generated column needs a function of the application.
        rows = []
    columns = []
    for n, (column, declared) in enumerate(types.items()):
        cells = [row[n] for row in rows]
        present = {cell for cell in cells if cell is not None}
        if all(isinstance(cell, str) for cell in present) and "date" in (held := type_of_text(present).type):
            declared = f"{declared} of {held.removeprefix('text of ')}"
        values = stored_values(cells) if detail == Detail.VALUES else None
        columns.append(Column(_shown(column, n), declared, cells.count(None) / len(cells) if cells else None, values))
    size = plural(count, "row") if count <= _COUNTED_ROWS else f"more than {_COUNTED_ROWS:,} rows"
    facts = [from_sample(len(rows), "missing shares")] if 0 < len(rows) < count else []
    return Table(size, columns, facts, first_rows=rows[:FIRST_ROWS] if detail == Detail.VALUES else (), name=title)
