"""Locks between processes, which end with the process that holds them."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.errors import BusyError
from jupyter_wes.workspace.storage import explained, keep_private

if TYPE_CHECKING:
    from filelock import BaseFileLock

WITHOUT_LIMIT = -1


def acquire(file: Path, seconds: float, busy: str = "") -> "BaseFileLock":
    """Any thread may release it. After `seconds`, raises `BusyError` with the message `busy`."""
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
