"""All the processes of one command, so that stopping it leaves none behind."""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_WATCH = 'read -r line; kill -s KILL -- "-$1"'  # The read ends when the system closes our end of the pipe.

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _SET_QUOTA_AND_TERMINATE = 0x0101
    _system = ctypes.WinDLL("kernel32")
    _system.CreateJobObjectW.restype = _system.OpenProcess.restype = wintypes.HANDLE

    class ProcessTree:
        """A job object. Windows does not remember whose an orphan was."""

        def __init__(self, pid: int) -> None:
            self._job = wintypes.HANDLE(_system.CreateJobObjectW(None, None))
            weakref.finalize(self, _system.CloseHandle, self._job).atexit = False
            process = wintypes.HANDLE(_system.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
            _system.AssignProcessToJobObject(self._job, process)
            _system.CloseHandle(process)

        def kill(self) -> None:
            _system.TerminateJobObject(self._job, 1)

else:

    class ProcessTree:
        """The session that the process leads."""

        def __init__(self, pid: int) -> None:
            self._session = pid

        def kill(self) -> None:
            import psutil

            with suppress(OSError):
                os.killpg(self._session, signal.SIGKILL)
            for pid in psutil.pids():
                with suppress(OSError):
                    if os.getsid(pid) == self._session:
                        os.kill(pid, signal.SIGKILL)


@contextmanager
def watchdog(process_group: int) -> Iterator[None]:
    """Ends the command if the process that runs it is killed, which no exit handler hears of."""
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
