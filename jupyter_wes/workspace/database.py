"""The one way in which a database is opened."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.errors import WesError
from jupyter_wes.workspace.connections import choose_journal, connect
from jupyter_wes.workspace.locks import holding
from jupyter_wes.workspace.storage import NewerStateError, StorageError, explaining, is_unwritable

if TYPE_CHECKING:
    from sqlite_utils import Database, Migrations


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


def migrate(connection: sqlite3.Connection, file: Path, migrations: "Migrations") -> "Database":
    """Bring the schema up to date, in one transaction."""
    if _applied(connection, file, migrations) != _known(migrations):
        with holding(Path(f"{file}.lock")):
            if not _applied(connection, file, migrations):  # Another process may have been first.
                choose_journal(connection, file)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                migrations.apply(_wrapped(connection))
    return _wrapped(connection)


def timestamp(moment: datetime) -> str:
    """How every database stores a time. They are compared as text, also from one database to another."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def scrub(connection: sqlite3.Connection) -> None:
    """Leave no deleted byte in the file's free space or in its write-ahead log."""
    connection.execute("VACUUM")
    is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise WesError("It is deleted, but another program is reading the database, so a trace stays until that ends.")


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
        migrations.apply(db := _wrapped(connection))
        connection.execute("PRAGMA query_only = ON")
        try:
            yield db
        except sqlite3.OperationalError:
            raise fault from fault.__cause__


def _wrapped(connection: sqlite3.Connection) -> "Database":
    from sqlite_utils import Database  # It is slow, and a command that only reads the graph does without.

    return Database(connection, execute_plugins=False)
