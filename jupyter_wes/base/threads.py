"""Threads that work beside a user's running cell."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from jupyter_wes.base.imports import guarded

_T = TypeVar("_T")
_SWITCH_SECONDS = 0.0001
_lock = threading.Lock()
_sharers = 0
_usual_interval = 0.0


@contextmanager
def fair_share() -> Iterator[None]:
    """Beside a CPU-bound cell, each of our system calls would wait 5 ms for the GIL, and an import a minute.

    The shorter interval costs the cell nothing while our threads sleep, and ends with the last of them.
    """
    global _sharers, _usual_interval
    with _lock:
        if not _sharers:
            _usual_interval = sys.getswitchinterval()
            sys.setswitchinterval(_SWITCH_SECONDS)
        _sharers += 1
    try:
        yield
    finally:
        with _lock:
            _sharers -= 1
            if not _sharers and math.isclose(sys.getswitchinterval(), _SWITCH_SECONDS):  # Else the user has set one.
                sys.setswitchinterval(_usual_interval)


def in_thread(name: str, work: Callable[[], _T], *, is_lasting: bool = False) -> "Future[_T]":
    """Run `work` with guarded imports on a daemon thread, which never holds up the process's exit.

    Work that lasts as long as the process must take its own `fair_share`, for only the moments when it is awake.
    """
    future: Future[_T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with guarded(), nullcontext() if is_lasting else fair_share():
                result = work()
            future.set_result(result)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=f"wes-{name}", daemon=True).start()
    return future


async def off_loop(name: str, work: Callable[[], _T]) -> _T:
    """Wait for `work` without blocking the event loop. If the wait is cancelled, the work runs on unseen."""
    import asyncio  # A command that only reads the graph has no use for it.

    return await asyncio.wrap_future(in_thread(name, work))
