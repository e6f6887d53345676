"""Worker processes for a large index.

Not multiprocessing: forking a kernel is unsafe, and spawning would put the project on the child's path.
"""

import gc
import marshal
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Self

from jupyter_wes.graph.tasks import Tasks
from jupyter_wes.workspace.windows import NO_WINDOW

_BYTES_PER_WORKER = 200_000  # Less is read sooner than a process starts.
_MAX_WORKERS = 6
_BATCH = 12


class Pool:
    """Runs the methods of `Tasks`: in workers if there is enough source, else in this process."""

    def __init__(self, files: int, source_bytes: int) -> None:
        processors = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        count = min(processors, _MAX_WORKERS, source_bytes // _BYTES_PER_WORKER, files // _BATCH)
        self.is_parallel = count > 1
        self._workers = [_Worker(self.is_parallel) for _ in range(max(count, 1))]
        self._threads = ThreadPoolExecutor(len(self._workers))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def prepare(self, task: str, *arguments: Any) -> None:
        """Every worker runs this before its next task."""
        message = marshal.dumps((task, [arguments]))
        for worker in self._workers:
            worker.preparation, worker.is_prepared = message, False

    def map(self, task: str, jobs: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
        """The results, in the order of `jobs`. The work starts at once."""
        if not self.is_parallel:
            return (self._workers[0].run(task, [job])[0] for job in jobs)
        idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._workers:
            idle.put(worker)

        def run(start: int) -> list[Any]:
            worker = idle.get()
            try:
                return worker.run(task, jobs[start : start + _BATCH])
            finally:
                idle.put(worker)

        batches = self._threads.map(run, range(0, len(jobs), _BATCH))
        return (result for batch in batches for result in batch)


class _Worker:
    """If its process cannot start, or dies, it goes on in this one."""

    def __init__(self, in_process_of_its_own: bool) -> None:
        self.preparation = b""
        self.is_prepared = True
        self._local = Tasks()
        self._process: subprocess.Popen[bytes] | None = None
        if in_process_of_its_own:
            with suppress(OSError):
                command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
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

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()

    def _send(self, message: bytes) -> list[Any]:
        assert self._process and self._process.stdin and self._process.stdout
        marshal.dump(message, self._process.stdin)
        self._process.stdin.flush()
        results: list[Any] = marshal.loads(marshal.load(self._process.stdout))
        return results


def _serve() -> None:
    gc.disable()
    tasks = Tasks()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            task, jobs = marshal.loads(marshal.load(sys.stdin.buffer))
            marshal.dump(marshal.dumps(tasks.run(task, jobs)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
