"""The one way in which a database is opened and migrated.

The connection suits the disk: it has no write-ahead log on a network, and only reads where nothing can be written.
"""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.platforms import is_on_network
from jupyter_wes.workspace.storage import (
    NewerStateError,
    StorageError,
    explaining,
    holding,
    is_unwritable,
    keep_private,
    lacks_locks,
    open_private,
    try_writing,
)

if TYPE_CHECKING:
    from sqlite_utils import Database, Migrations

SIDE_FILES = ("-wal", "-shm", "-journal")
BUSY_SECONDS = 30
_creating = threading.Lock()
_Vet = Callable[[sqlite3.Connection], object]


@contextmanager
def open_user_data(file: Path, migrations: "Migrations") -> Iterator["Database"]:
    """For what cannot be rebuilt: a fault is reported and the file is left alone."""
    with explaining(file), ExitStack() as stack:
        connection = None
        try:
            connection = stack.enter_context(connect(file, partial(_applied, file=file, migrations=migrations)))
            db = migrate(connection, file, migrations)
        except (sqlite3.OperationalError, OSError, StorageError) as error:
            has_data = _applied(connection, file, migrations) if connection else file.exists()
            if has_data or not is_unwritable(error):
                raise
            db = stack.enter_context(_empty(migrations, error))
        yield db


def connect(file: Path, vet: _Vet = lambda connection: None) -> "closing[sqlite3.Connection]":
    """A connection serves one thread and one piece of work. `vet` may refuse the file before it is changed."""
    _create(file)
    try:
        return closing(_without_wal(file, vet) if is_on_network(file.parent) else _opened(file))
    except (sqlite3.OperationalError, StorageError) as error:
        if not is_unwritable(error):
            raise
        return closing(_for_reading(file))


def migrate(connection: sqlite3.Connection, file: Path, migrations: "Migrations") -> "Database":
    """Bring the schema up to date, in one transaction."""
    if _applied(connection, file, migrations) != _known(migrations):
        with holding(Path(f"{file}.lock")):
            if not _applied(connection, file, migrations):  # Another process may have been first.
                _choose_journal(connection, file)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                migrations.apply(_wrapped(connection))
    return _wrapped(connection)


def create_cache(connection: sqlite3.Connection, file: Path, schema: Iterable[str], version: int) -> None:
    """For what is rebuilt and never migrated, and so does without sqlite-utils. In one transaction."""
    with holding(Path(f"{file}.lock")):
        if connection.execute("PRAGMA user_version").fetchone() != (version,):  # Another process may have been first.
            _choose_journal(connection, file)
            with connection:
                for statement in ("BEGIN IMMEDIATE", *schema, f"PRAGMA user_version = {version}"):
                    connection.execute(statement)


def timestamp(moment: datetime) -> str:
    """How every database stores a time. They are compared as text, also from one database to another."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def scrub(connection: sqlite3.Connection) -> None:
    """Leave no deleted byte in the file's free space or in its write-ahead log."""
    connection.execute("VACUUM")
    is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise WesError("It is deleted, but another program is reading the database, so a trace stays until that ends.")


def _choose_journal(connection: sqlite3.Connection, file: Path) -> None:
    """For a new file alone. One that has left WAL never goes back, since the next machine may not know better."""
    if not is_on_network(file.parent):
        connection.execute("PRAGMA journal_mode = WAL")


def _create(file: Path) -> None:
    """SQLite gives the side files this one's mode."""
    # Closing any descriptor of a file drops the whole process's locks on it, so no thread may be using it yet.
    with _creating, suppress(FileExistsError):
        if not file.exists():
            open(file, "xb", opener=open_private).close()
    for suffix in ("", *SIDE_FILES):
        keep_private(Path(f"{file}{suffix}"))


def _opened(file: Path | str, locking: str = "NORMAL") -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=BUSY_SECONDS, uri=isinstance(file, str))
    with _closed_on_error(connection):
        connection.execute(f"PRAGMA locking_mode = {locking}")
        connection.execute("PRAGMA schema_version")  # Only a first read opens the side files.
    return connection


def _without_wal(file: Path, vet: _Vet) -> sqlite3.Connection:
    """WAL needs shared memory, which machines do not share. A file that was moved or copied here still has it."""
    _require_locks(file.parent)
    try:
        connection = _opened(file)
        with _closed_on_error(connection):
            if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                return connection
        connection.close()
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_IOERR_SHM", "SQLITE_PROTOCOL")):
            raise
    with holding(Path(f"{file}.lock")), closing(_opened(file, "EXCLUSIVE")) as alone:  # That needs no shared memory.
        vet(alone)
        alone.execute("PRAGMA journal_mode = DELETE")
        Path(f"{file}-shm").unlink(missing_ok=True)
    return _opened(file)


@lru_cache(maxsize=64)
def _require_locks(folder: Path) -> None:
    """SQLite would take a missing lock service for a busy database, and wait."""
    error = try_writing(folder, 0)
    if error and lacks_locks(error):
        raise error


def _for_reading(file: Path) -> sqlite3.Connection:
    """Even a reader of a WAL database makes side files."""
    if any(_size(Path(f"{file}{suffix}")) for suffix in ("-wal", "-journal")):  # The file alone is not whole.
        return _opened(file, "EXCLUSIVE")
    uri = re.sub("^file://(?!/)", "file:////", file.absolute().as_uri())  # SQLite takes a share as a path.
    return _opened(f"{uri}?immutable=1")


def _size(file: Path) -> int:
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0


@contextmanager
def _closed_on_error(connection: sqlite3.Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.close()
        raise


def _applied(connection: sqlite3.Connection, file: Path, migrations: "Migrations") -> set[str]:
    applied = {migration.name for migration in migrations.applied(_wrapped(connection))}
    if applied - _known(migrations):
        raise NewerStateError(f"{file} was written by a newer jupyter_wes. Upgrade to open it.")
    return applied


@lru_cache(maxsize=16)
def _known(migrations: "Migrations") -> set[str]:
    with closing(sqlite3.connect(":memory:")) as connection:
        return {migration.name for migration in migrations.pending(_wrapped(connection))}


@contextmanager
def _empty(migrations: "Migrations", fault: Exception) -> Iterator["Database"]:
    """Stands for a file that `fault` kept from being made. It reads as empty, and a write raises that fault."""
    with closing(sqlite3.connect(":memory:")) as connection:
        db = _wrapped(connection)
        migrations.apply(db)
        connection.execute("PRAGMA query_only = ON")
        try:
            yield db
        except sqlite3.OperationalError:
            raise fault from fault.__cause__


def _wrapped(connection: sqlite3.Connection) -> "Database":
    from sqlite_utils import Database  # It is slow, and a command that only needs the graph does without.

    return Database(connection, execute_plugins=False)
