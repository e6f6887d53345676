"""All the processes of one command, so that stopping it leaves none behind."""

import os
import signal
import sys
import weakref
from contextlib import suppress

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
