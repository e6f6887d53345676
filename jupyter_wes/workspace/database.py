"""The one way in which a database is opened."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.errors import WesError

if TYPE_CHECKING:
    from sqlite_utils import Database, Migrations

_BUSY_SECONDS = 30
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "afs", "afp", "lustre", "gpfs", "ceph", "beegfs", "fuse", "9p")


def connect(file: Path) -> "closing[sqlite3.Connection]":
    """A connection serves one thread and one piece of work."""
    if not file.exists():
        file.touch(mode=0o600)
    return closing(sqlite3.connect(file, timeout=_BUSY_SECONDS))


def migrate(connection: sqlite3.Connection, file: Path, migrations: "Migrations") -> "Database":
    """Bring the schema up to date. These imports are slow, and a command that only reads the graph needs neither."""
    from filelock import FileLock
    from sqlite_utils import Database

    db = Database(connection, execute_plugins=False)
    known = {migration.name for migration in migrations.pending(Database(memory=True, execute_plugins=False))}
    applied = {migration.name for migration in migrations.applied(db)}
    if applied - known:
        raise WesError(f"{file} was written by a newer jupyter_wes. Upgrade to open it.")
    if known - applied:
        with FileLock(f"{file}.lock"):
            db.execute(f"PRAGMA journal_mode = {'DELETE' if _on_network(file.parent) else 'WAL'}")
            migrations.apply(db)
    return db


@contextmanager
def open_user_data(file: Path, migrations: "Migrations") -> Iterator["Database"]:
    """For what cannot be rebuilt: a fault is reported and the file is left alone."""
    try:
        with connect(file) as connection:
            yield migrate(connection, file, migrations)
    except (sqlite3.DatabaseError, OSError) as error:
        raise WesError(f"Cannot use {file}: {error}.") from error


def timestamp(moment: datetime) -> str:
    """How every database stores a time. They are compared as text, also from one database to another."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def scrub(connection: sqlite3.Connection) -> None:
    """Leave no deleted byte in the file's free space or in its write-ahead log."""
    connection.execute("VACUUM")
    is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise WesError("It is deleted, but another program is reading the database, so a trace stays until that ends.")


def _on_network(folder: Path) -> bool:
    """WAL needs shared memory, which a network folder does not give."""
    import psutil

    real = folder.resolve()
    if os.fspath(real).startswith("\\\\"):
        return True
    mounts = [m for m in psutil.disk_partitions(all=True) if real.is_relative_to(m.mountpoint)]
    nearest = max(mounts, key=lambda m: len(m.mountpoint), default=None)
    return nearest is not None and (
        nearest.fstype.lower().startswith(_NETWORK_FILE_SYSTEMS) or "remote" in nearest.opts.split(",")
    )
