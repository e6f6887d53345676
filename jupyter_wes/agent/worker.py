"""The thread on which a session does one thing at a time, with an event loop of its own."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import ExitStack
from enum import StrEnum
from typing import TypeVar

from jupyter_wes.base.errors import BusyError, StoppedError
from jupyter_wes.base.threads import in_thread
from jupyter_wes.conversation.events import Outcome
from jupyter_wes.conversation.log import EventLog

_T = TypeVar("_T")
Job = Callable[[], Coroutine[None, None, _T]]


class Activity(StrEnum):
    TURN = "turn"
    COMPACTION = "compaction"
    SETTLEMENT = "settlement"
    UNDO = "undo"


class Worker:
    def __init__(self, log: EventLog) -> None:
        self.activity: Activity | None = None
        self._log = log
        self._stop: Future[None] = Future()

    def require_idle(self) -> None:
        if activity := self.activity:
            article = "an" if activity == Activity.UNDO else "a"
            raise BusyError(f"This conversation is busy with {article} {activity}. Wait for it, or stop it.")

    def start(self, activity: Activity, claim: ExitStack, job: Job[_T]) -> "Future[_T]":
        """Takes over `claim` until the job ends."""
        log = self._log
        held = claim.pop_all()
        self.activity = activity
        self._stop = Future()

        def run() -> _T:
            try:
                log.tell(None)
                return asyncio.run(job())
            finally:
                with log.lock:
                    end = log.transcript.turns[-1].end if activity == Activity.TURN else None
                    has_failed = end is not None and end.outcome == Outcome.FAILED
                    warning = None if has_failed else log.show_warning()  # One message is enough.
                    held.close()
                    self.activity = None
                log.tell(warning)

        return in_thread(activity, run)

    def start_chore(self, activity: Activity, claim: ExitStack, chore: Job[_T]) -> "Future[_T]":
        async def stoppable() -> _T:
            try:
                return await self.until_stopped(chore())
            except asyncio.CancelledError:
                raise StoppedError(f"The {activity} was stopped. Nothing is lost.") from None

        return self.start(activity, claim, stoppable)

    def stop(self) -> None:
        with self._log.lock:
            if self.activity and not self._stop.done():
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
