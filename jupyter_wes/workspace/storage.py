"""The disk that holds the state: locks between processes, private files, and each fault told with its remedy."""

import errno
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import BusyError, WesError
from jupyter_wes.workspace.root import wes_home

if TYPE_CHECKING:
    from filelock import BaseFileLock

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_UNWRITABLE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")
_TRIAL_BYTES = 256 * 1024  # More than a failed transaction gives back.
_SPARE = "spare-room"
_SPARE_BYTES = 2 * 1024 * 1024  # The longest answers have about half a megabyte.
WITHOUT_LIMIT = -1  # As the seconds to wait for a lock.


class StorageError(WesError):
    """A file cannot be read or written. Nothing in it has changed."""


class NewerStateError(WesError):
    """This version does not understand what is stored, and must not add to it."""


def acquire(file: Path, seconds: float, busy: str = "") -> "BaseFileLock":
    """A lock that ends with the process, and that any thread may release.

    After `seconds`, raises `BusyError` with the message `busy`.
    """
    from filelock import FileLock, Timeout

    keep_private(file)
    lock = FileLock(file, mode=0o600, thread_local=False)
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        raise BusyError(busy or f"Another process holds {file}. Try again.") from None
    except OSError as error:
        raise explained(file, error) from error
    except NotImplementedError as error:  # How an older filelock says it.
        raise explained(file, OSError(errno.ENOSYS, str(error))) from error
    return lock


@contextmanager
def holding(file: Path, seconds: float = 60, busy: str = "") -> Iterator[None]:
    lock = acquire(file, seconds, busy)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        raise explained(file, error) from error


def explained(file: Path, error: Exception) -> StorageError:
    if is_damage(error):
        return StorageError(
            f"Cannot use {file}: it is damaged, and was left as it is. "
            "Restore it from a backup, or move it away to start an empty one."
        )
    if _sqlite_name(error).startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
        return StorageError(f"Cannot use {file}: another program has held it for too long. Try again when that ends.")
    cause = _cause(file, error)
    number = getattr(cause, "errno", None)
    said = getattr(cause, "strerror", None) or cause
    elsewhere = ", or set WES_HOME to another folder" if file.is_relative_to(wes_home()) else ""
    if number in _FULL or _sqlite_name(error) == "SQLITE_FULL":
        return StorageError(f"Cannot write {file}: the disk or your quota is full. Free some space{elsewhere}.")
    if number in _READ_ONLY:
        return StorageError(f"Cannot write {file}: it or its folder is read-only. Make them writable{elsewhere}.")
    if number in _NO_LOCKS:
        return StorageError(
            f"Cannot use {file}: its file system has no locks. Mount it with locks, or set WES_HOME to a local disk."
        )
    if isinstance(error, OSError):
        return StorageError(f"Cannot write {file}: {said}.")
    advice = " Check that its disk has room." if is_unwritable(error) else ""
    return StorageError(f"Cannot use {file}: {said}.{advice}")


def is_damage(error: Exception) -> bool:
    return _sqlite_name(error).startswith(_DAMAGE)


def is_unwritable(error: Exception) -> bool:
    """Whether reading may still work."""
    if isinstance(error, StorageError) and isinstance(error.__cause__, Exception):
        error = error.__cause__
    return getattr(error, "errno", None) in (*_FULL, *_READ_ONLY) or _sqlite_name(error).startswith(_UNWRITABLE)


def keep_private(file: Path) -> None:
    """A copy, or an earlier release, may have left it open to others. Some file systems have no modes."""
    with suppress(OSError):
        if sys.platform != "win32" and (mode := file.stat().st_mode) & 0o077:
            file.chmod(mode & 0o700)


def open_private(path: str | Path, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def try_writing(folder: Path, size: int = _TRIAL_BYTES) -> OSError | None:
    """What stops a file from being locked and written there, if anything does."""
    trial = folder / f".{os.urandom(6).hex()}.trial"
    try:
        with open(trial, "xb", opener=open_private) as stream:
            if sys.platform != "win32":
                os.lockf(stream.fileno(), os.F_TLOCK, 0)
            stream.write(os.urandom(size))  # Zeros take no room on a disk that compresses.
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        return error
    finally:
        with suppress(OSError):
            trial.unlink()
    return None


def keep_spare_room(home: Path) -> None:
    """Hold disk space for an answer, before it is paid for."""
    file = home / _SPARE
    with suppress(FileNotFoundError):
        if file.stat().st_size >= _SPARE_BYTES:
            return
    try:
        with open(file, "w", encoding="ascii", opener=open_private) as stream:
            stream.write(os.urandom(_SPARE_BYTES // 2).hex())  # Zeros take no room on a disk that compresses.
    except OSError as error:
        with suppress(OSError):
            file.unlink()
        raise explained(file, error) from error


def using_spare_room(home: Path, write: Callable[[], object]) -> None:
    """For what has been paid for or done: if `write` finds the disk full, it gets the room that was held."""
    try:
        write()
    except StorageError as error:
        if not is_unwritable(error):
            raise
        with suppress(OSError):
            (home / _SPARE).unlink()
        write()


def lacks_locks(error: OSError) -> bool:
    return error.errno in _NO_LOCKS


def _cause(file: Path, error: Exception) -> Exception:
    """SQLite hides the system's reason: a used-up quota is its "disk I/O error"."""
    if isinstance(error, OSError) or not is_unwritable(error):
        return error
    for suffix in ("", "-wal", "-shm"):
        with suppress(OSError):
            if not Path(f"{file}{suffix}").stat().st_mode & 0o200:
                return PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    return try_writing(file.parent) or error


def _sqlite_name(error: Exception) -> str:
    return str(getattr(error, "sqlite_errorname", ""))
