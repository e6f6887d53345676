"""Shares the steps of a large index among worker processes.

They are not multiprocessing's: forking a kernel is unsafe, and spawning would put the project on the child's path.
"""

import marshal
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import cached_property
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self

from jupyter_wes.graph.results import receive, send
from jupyter_wes.workspace.platforms import NO_WINDOW

if TYPE_CHECKING:
    from jupyter_wes.graph.workers import Tasks

_BYTES_PER_WORKER = 200_000  # Less is read sooner than a process starts.
_MAX_WORKERS = 6
_BATCH = 12
_Job = tuple[Any, ...]


class Pool:
    """Runs the methods of `Tasks`: in workers if there is enough source, else in this process."""

    def __init__(self, files: int, source_bytes: int) -> None:
        processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        count = min(processors, _MAX_WORKERS, source_bytes // _BYTES_PER_WORKER, files // _BATCH)
        self.is_parallel = count > 1
        self._workers = [_Worker(self.is_parallel) for _ in range(max(count, 1))]
        self._threads = ThreadPoolExecutor(len(self._workers))
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def dismiss(self) -> None:
        """Once all results are in. A large process takes a while to end, for which only leaving the pool waits."""
        for worker in self._workers:
            worker.stop()

    def prepare(self, task: str, *arguments: Any) -> None:
        """Every worker runs this before its next task."""
        message = marshal.dumps((task, [arguments]))
        for worker in self._workers:
            worker.preparation = message
            worker.is_prepared = False

    def map(self, task: str, jobs: Sequence[_Job]) -> Iterator[Any]:
        """The results, in the order of `jobs`. The work starts at once."""
        if not self.is_parallel:
            return (self._workers[0].run(task, [job])[0] for job in jobs)

        def run(batch: Sequence[_Job]) -> list[Any]:
            with self._idle_worker() as worker:
                return worker.run(task, batch)

        batches = self._threads.map(run, _batches(jobs))
        return (result for batch in batches for result in batch)

    def map_in_stretches(self, task: str, jobs: Sequence[_Job]) -> Iterator[tuple[_Job, Any]]:
        """Each job with its result, in any order. For jobs that need much of what their neighbours have worked out.

        Each worker goes through a stretch of its own, and then helps from the far end of the longest.
        """
        if not self.is_parallel:
            return zip(jobs, self.map(task, jobs), strict=True)
        batches = _batches(jobs)
        stretches: dict[_Worker, deque[Sequence[_Job]]] = {worker: deque() for worker in self._workers}
        for number, batch in enumerate(batches):
            stretches[self._workers[number * len(stretches) // len(batches)]].append(batch)
        taking = threading.Lock()

        def run() -> Iterator[tuple[_Job, Any]]:
            with self._idle_worker() as worker:
                with taking:
                    own = stretches[worker]
                    batch = own.popleft() if own else max(stretches.values(), key=len).pop()
                return zip(batch, worker.run(task, batch), strict=True)

        done = as_completed([self._threads.submit(run) for _ in batches])
        return (pair for future in done for pair in future.result())

    @contextmanager
    def _idle_worker(self) -> Iterator["_Worker"]:
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)


def _batches(jobs: Sequence[_Job]) -> list[Sequence[_Job]]:
    return [jobs[start : start + _BATCH] for start in range(0, len(jobs), _BATCH)]


class _Worker:
    """If its process cannot start, or dies, it goes on in this one."""

    def __init__(self, in_process_of_its_own: bool) -> None:
        self.preparation = b""
        self.is_prepared = True
        self._process: subprocess.Popen[bytes] | None = None
        if in_process_of_its_own:
            with suppress(OSError):
                command = [sys.executable, "-P", "-m", f"{__package__}.workers"]
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(
                    command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, creationflags=NO_WINDOW
                )

    def run(self, task: str, jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        if self._process:
            try:
                if not self.is_prepared:
                    self._send(self.preparation)
                self.is_prepared = True
                return self._send(marshal.dumps((task, list(jobs))))
            except (OSError, EOFError, ValueError):
                self.close()
                self.is_prepared = not self.preparation
        if not self.is_prepared:
            self._local.run(*marshal.loads(self.preparation))
            self.is_prepared = True
        return self._local.run(task, jobs)

    def stop(self) -> None:
        if self._process:
            self._process.kill()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()

    @cached_property
    def _local(self) -> "Tasks":
        from jupyter_wes.graph.workers import Tasks

        return Tasks()

    def _send(self, message: bytes) -> list[Any]:
        assert self._process and self._process.stdin and self._process.stdout
        send(self._process.stdin, message)
        results: list[Any] = receive(self._process.stdout)
        return results
