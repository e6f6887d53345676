"""The thread on which a conversation does one thing at a time, with an event loop of its own."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from typing import TypeVar

from jupyter_wes.errors import BusyError
from jupyter_wes.threads import in_thread

_T = TypeVar("_T")


class Worker:
    def __init__(self) -> None:
        self.activity = ""  # A turn, compaction, settlement or undo.
        self._stop: Future[None] = Future()

    def require_idle(self) -> None:
        if activity := self.activity:
            article = "an" if activity == "undo" else "a"
            raise BusyError(f"This conversation is busy with {article} {activity}. Wait for it, or stop it.")

    def start(self, activity: str, work: Callable[[], _T]) -> "Future[_T]":
        """`work` ends by calling `rest`."""
        self._stop, self.activity = Future(), activity
        return in_thread(activity, work)

    def rest(self) -> None:
        self.activity = ""

    def stop(self) -> None:
        with suppress(InvalidStateError):  # It was stopped already.
            if self.activity:
                self._stop.set_result(None)

    async def until_stopped(self, work: Coroutine[None, None, _T]) -> _T:
        task = asyncio.create_task(work)
        asyncio.wrap_future(self._stop).add_done_callback(lambda _: task.cancel())
        return await task

    def finish(self, work: "Future[_T]", tick: Callable[[], None]) -> _T:
        try:
            while not wait([work], 0.1).done:
                tick()
        except BaseException:
            self.stop()
            wait([work], 5)
            raise
        return work.result()
