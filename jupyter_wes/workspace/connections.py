"""A connection that suits the disk: no write-ahead log on a network, and reading alone where nothing can be written."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from jupyter_wes.workspace.locks import holding
from jupyter_wes.workspace.mounts import is_on_network
from jupyter_wes.workspace.storage import (
    StorageError,
    is_unwritable,
    keep_private,
    lacks_locks,
    open_private,
    try_writing,
)

SIDE_FILES = ("-wal", "-shm", "-journal")
BUSY_SECONDS = 30
_creating = threading.Lock()

Vet = Callable[[sqlite3.Connection], object]


def connect(file: Path, vet: Vet = lambda connection: None) -> "closing[sqlite3.Connection]":
    """A connection serves one thread and one piece of work. `vet` may refuse the file before it is changed."""
    _create(file)
    try:
        return closing(_without_wal(file, vet) if is_on_network(file.parent) else _opened(file))
    except (sqlite3.OperationalError, StorageError) as error:
        if not is_unwritable(error):
            raise
        return closing(_for_reading(file))


def choose_journal(connection: sqlite3.Connection, file: Path) -> None:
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


def _without_wal(file: Path, vet: Vet) -> sqlite3.Connection:
    """WAL needs shared memory, which machines do not share. A file that was moved or copied here still has it."""
    _require_locks(file.parent)
    try:
        with _closed_on_error(connection := _opened(file)):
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
    if (error := try_writing(folder, 0)) and lacks_locks(error):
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
