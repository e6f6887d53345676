"""Runs one command. Threads read and wait, since not every event loop can watch a child process."""

import asyncio
import atexit
import codecs
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from jupyter_wes.errors import WesError
from jupyter_wes.shell import cmd
from jupyter_wes.shell.capping import CappedText
from jupyter_wes.shell.environment import command_environment
from jupyter_wes.shell.family import Family
from jupyter_wes.shell.lifeline import lifeline
from jupyter_wes.threads import off_loop
from jupyter_wes.workspace.windows import NO_WINDOW

_POLL_SECONDS = 0.02
_REPORT_SECONDS = 0.1
_DRAIN_SECONDS = 1.0
_READ_BYTES = 65_536


@dataclass(frozen=True)
class Ran:
    """`exit_code` is None after a timeout, and 128 plus the signal's number if one ended the command.

    `left_running` says that a background process still holds the output. What it prints later is dropped.
    """

    output: str
    exit_code: int | None
    timed_out: bool
    left_running: bool = False


async def run_command(
    command: str, folder: Path, *, seconds: float, on_output: Callable[[str], None], path_first: str | None = None
) -> Ran:
    """`on_output` gets all of the capped text so far, on the caller's loop. `path_first` goes ahead of PATH."""
    if not command.strip():
        raise WesError("The command is empty.")
    environment = await off_loop("environment", lambda: command_environment(path_first))
    folder = await off_loop("drive", lambda: cmd.on_a_drive(folder))
    job = _Job(_start(command, folder, environment))
    atexit.register(job.kill)  # It has a session of its own, so the kernel's end would not reach it.
    watched = ExitStack()
    try:
        watched.enter_context(lifeline(job.process.pid))
        deadline, reported, next_report = time.monotonic() + seconds, "", 0.0
        while job.process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            if time.monotonic() >= next_report and (text := job.output.text) != reported:
                on_output(reported := text)
                next_report = time.monotonic() + _REPORT_SECONDS
        code = job.process.poll()
        if code is None:
            job.kill()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while job.reader.is_alive() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        if (text := job.output.text) != reported:
            await asyncio.sleep(max(next_report - time.monotonic(), 0))
            on_output(text)
    except BaseException:
        job.kill()
        raise
    finally:
        watched.close()
        job.is_heard = False
        atexit.unregister(job.kill)
    return Ran(text, code if code is None or code >= 0 else 128 - code, code is None, job.reader.is_alive())


class _Job:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process, self.output, self.is_heard = process, CappedText(), True
        self._family = Family(process.pid)
        self.reader = threading.Thread(target=self._read, name="wes-command", daemon=True)
        self.reader.start()

    def _read(self) -> None:
        """Reads on after the command's end, or a background process would die of its next print."""
        if sys.platform == "win32":
            decoder = cmd.MixedDecoder("oem")
        else:
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
        assert self.process.stdout
        with self.process.stdout as pipe:
            while data := pipe.read(_READ_BYTES):
                if self.is_heard:
                    self.output.add(decoder.decode(data))
                else:
                    time.sleep(_POLL_SECONDS)
        self.output.add(decoder.decode(b"", final=True))

    def kill(self) -> None:
        """Its descendants, and the orphans of its family. Only a daemon that has left both gets away."""
        import psutil

        doomed = []
        with suppress(psutil.Error):
            if self.process.poll() is None:
                doomed = psutil.Process(self.process.pid).children(recursive=True)
        self._family.kill()
        with suppress(OSError):
            self.process.kill()
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_DRAIN_SECONDS)


def _start(command: str, folder: Path, environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    if not folder.is_dir():
        raise WesError(f"Cannot run a command in {folder}: there is no such folder.")
    if sys.platform == "win32":
        program = cmd.command_line(command)
    else:
        program = [shutil.which("bash") or "/bin/sh", "-c", command]
    try:
        return subprocess.Popen(
            program,
            bufsize=0,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            creationflags=NO_WINDOW,
        )
    except (OSError, ValueError) as error:
        raise WesError(f"Cannot start the command: {getattr(error, 'strerror', None) or error}.") from error
