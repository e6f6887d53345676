"""Ends a command when the process that runs it is killed, which no exit handler hears of."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_WATCH = 'read -r line; kill -s KILL -- "-$1"'  # The read ends when the system closes our end of the pipe.


@contextmanager
def watchdog(process_group: int) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            with suppress(OSError):  # With no process to spare, the command runs unwatched.
                watcher = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCH, "wes-watchdog", str(process_group)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env={},
                    start_new_session=True,  # Jupyter kills a kernel's whole group.
                )
                stack.enter_context(watcher)
                stack.callback(watcher.kill)
        yield
