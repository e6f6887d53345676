"""A progress bar on standard error, shown only once the work has turned out to be long."""

import sys
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 5


class IndexProgress:
    def __init__(self) -> None:
        self._next_report = time.monotonic() + _QUIET_SECONDS
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, total: int) -> None:
        if time.monotonic() < self._next_report:
            return
        if not sys.stderr.isatty():
            print(f"Indexing: {done / total:.0%}", file=sys.stderr)
            self._next_report = time.monotonic() + _SECONDS_BETWEEN_LINES
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task("Indexing")
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)
