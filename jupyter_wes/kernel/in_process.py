"""Runs code inside a blocking `%wes`. Through the kernel's queue it would wait for `%wes` itself."""

import asyncio
import queue
import signal
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from jupyter_wes.agent.host import Run
from jupyter_wes.agent.shell.output import CappedText
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation.events import RunState
from jupyter_wes.kernel.capturing import CapturedRun
from jupyter_wes.kernel.scratch import ID_PREFIX
from jupyter_wes.syntax.document import Outputs, Part

_MOST_OUTPUTS = 100
_POLL_SECONDS = 0.1


class _Job(CapturedRun):
    def __init__(self, id: str, code: str, cell_id: str | None) -> None:
        super().__init__(code, cell_id, _MOST_OUTPUTS, CappedText)
        self.id = id
        self.has_failed: Future[bool] = Future()


class InProcess:
    """A `Runner` whose code runs on the thread that calls `serve`. `show` gives a cell its outputs."""

    def __init__(self, shell: Any, show: Callable[[Part, Outputs], None]) -> None:
        self._shell = shell
        self._show = show
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._current: _Job | None = None

    async def run(self, code: str, cell: Part | None, seconds: float, on_change: Callable[[Run], None]) -> Run:
        """`seconds` does not apply: `%wes` cannot end while the code runs."""
        cell_id = cell.id if cell else f"{ID_PREFIX}{uuid.uuid4().hex}"
        job = _Job(cell_id or uuid.uuid4().hex, code, cell_id)
        self._jobs.put(job)
        try:
            while not job.has_failed.done():
                on_change(Run(job.id, RunState.RUNNING, job.outputs))
                await asyncio.sleep(_POLL_SECONDS)
        except asyncio.CancelledError:
            job.has_failed.cancel()
            self.interrupt(job.id)
            raise
        if cell:
            with suppress(WesError):
                await off_loop("show", lambda: self._show(cell, job.outputs))
        return Run(job.id, RunState.FAILED if job.has_failed.result() else RunState.FINISHED, job.outputs)

    async def rejoin(self, run_id: str, seconds: float, on_change: Callable[[Run], None]) -> None:
        return None

    def follower(self, run_id: str) -> None:
        """Each run ends within its call."""

    def interrupt(self, run_id: str) -> bool:
        job, self._current = self._current, None
        if job and hasattr(signal, "pthread_kill"):  # Unlike the other way, this also ends a sleep.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        elif job:
            signal.raise_signal(signal.SIGINT)
        return job is not None

    @property
    def has_work(self) -> bool:
        return not self._jobs.empty()

    def serve(self) -> None:
        job = self._jobs.get()
        if not job.has_failed.set_running_or_notify_cancel():
            return
        self._current = job
        try:
            result = job.run(self._shell)
        finally:
            self._current = None
        if isinstance(result.error_in_exec, KeyboardInterrupt):
            raise KeyboardInterrupt
        job.has_failed.set_result(not result.success)
