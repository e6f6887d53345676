"""Runs code inside a blocking `%wes`. Through the kernel's queue it would wait for `%wes` itself."""

import asyncio
import base64
import io
import queue
import signal
import sys
import threading
import uuid
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TextIO

from jupyter_wes.agent.host import Run
from jupyter_wes.agent.shell.output import CappedText
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import unguarded
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation.events import RunState
from jupyter_wes.kernel.scratch import ID_PREFIX
from jupyter_wes.syntax.document import Outputs, Part

_MOST_OUTPUTS = 100
_POLL_SECONDS = 0.1


class _Printed(NamedTuple):
    stream: str
    content: CappedText

    @property
    def output(self) -> dict[str, Any]:
        return {"output_type": "stream", "name": self.stream, "text": self.content.text}


@dataclass
class _Job:
    id: str
    code: str
    cell_id: str | None
    pieces: list[_Printed | dict[str, Any]] = field(default_factory=list)
    is_over: bool = False
    has_failed: "Future[bool]" = field(default_factory=Future)

    @property
    def outputs(self) -> Outputs:
        return [piece.output if isinstance(piece, _Printed) else piece for piece in list(self.pieces)]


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
            with self._capturing(job), unguarded():
                result = self._shell.run_cell(job.code, store_history=False, cell_id=job.cell_id)
        finally:
            self._current = None
            job.is_over = True
        if isinstance(result.error_in_exec, KeyboardInterrupt):
            raise KeyboardInterrupt
        job.has_failed.set_result(not result.success)

    @contextmanager
    def _capturing(self, job: _Job) -> Iterator[None]:
        shell = self._shell
        pieces = job.pieces

        def add(output: dict[str, Any]) -> None:
            if len(pieces) < _MOST_OUTPUTS or "ename" in output:
                pieces.append(output)

        def publish(data: dict[str, Any], metadata: Any = None, *_: Any, update: bool = False, **__: Any) -> None:
            from jupyter_client.jsonutil import json_clean

            if not update:
                plain = {kind: _base64(value) if isinstance(value, bytes) else value for kind, value in data.items()}
                add({"output_type": "display_data", "data": json_clean(plain), "metadata": json_clean(metadata or {})})

        def show_result(value: object) -> None:
            if value is not None and not shell.displayhook.semicolon_at_end_of_expression(job.code):
                publish(*shell.display_formatter.format(value))

        def show_traceback(kind: type, error: BaseException, lines: list[str]) -> None:
            add({"output_type": "error", "ename": kind.__name__, "evalue": str(error), "traceback": lines})

        replaced = [
            (sys, "stdout", _Capture("stdout", job)),
            (sys, "stderr", _Capture("stderr", job)),
            (sys, "displayhook", show_result),
            (shell, "_showtraceback", show_traceback),
            (shell, "loop_runner", _on_own_loop),
            (shell.display_pub, "publish", publish),
            (shell.display_pub, "clear_output", lambda wait=False: pieces.clear()),
        ]
        with ExitStack() as stack:
            for owner, name, stand_in in replaced:
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, stand_in)
            yield


class _Capture(io.TextIOBase):
    """Stands in for a stream. What is printed and what is displayed stay in order."""

    encoding = "utf-8"

    def __init__(self, name: str, job: _Job) -> None:
        self._name = name
        self._job = job
        self._stream: TextIO = getattr(sys, name)

    def write(self, text: str) -> int:
        if self._job.is_over:  # A logging handler may have kept hold of us.
            return self._stream.write(text)
        pieces = self._job.pieces
        last = pieces[-1] if pieces else None
        if not (isinstance(last, _Printed) and (last.stream == self._name or len(pieces) >= _MOST_OUTPUTS)):
            last = _Printed(self._name, CappedText())
            pieces.append(last)
        last.content.add(text)
        return len(text)

    def writable(self) -> bool:
        return True


def _on_own_loop(cell: Coroutine[None, None, Any]) -> Any:
    """For a top-level `await`: this thread's loop is the kernel's, and is waiting for `%wes`."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(cell)
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
            pool.submit(loop.close)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
