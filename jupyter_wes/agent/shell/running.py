"""Runs one command. Threads read and wait, since not every event loop can watch a child process."""
# MERGED capping: Output as a terminal would leave it, in bounded memory.
# MERGED cmd: Commands on Windows, which cmd.exe runs.
# MERGED environment: A command's environment: the user's, without keys and without anything that would wait for a person.

import asyncio
import atexit
import codecs
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from jupyter_wes.agent.shell.process_tree import ProcessTree
from jupyter_wes.agent.shell.watchdog import watchdog
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread, off_loop
from jupyter_wes.workspace.keys import stored_keys
from jupyter_wes.workspace.platforms import NO_WINDOW
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.root import wes_home

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,2000}\x1b?|[ -/]{0,4})\Z")
_TO_LINE_START = re.compile(r"\x1b\[(?:2K|[01]?G)")
_MOVE = re.compile(r"\x1b\[(\d{0,3})[AF]|(\x08+)")
_REDRAWN = re.compile(r"(?m)^.*\r(?=[^\r\n])")
_RETURNS = re.compile(r"\r+(\n?)")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_PIECE_CHARACTERS = 65_536
_LONGEST_COMMAND = 8000  # With our own part, the 8,191 characters that cmd.exe takes.
_PROVIDERS = tuple(f"{name.upper()}_" for name in PROVIDERS)
_JUPYTER = ("JUPYTER", "JPY_", "CONFIGPROXY_")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_KEY = 8  # A local server's placeholder, such as "none", is the value of harmless variables too.
_KEYRING_SECONDS = 1.0
_COLOURS = ("FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE")  # ipykernel sets these for `!`.
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "MPLBACKEND": "agg",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
}
# Otherwise an approved `git status` would run the project's own git.bat.
_WINDOWS = {"NODEFAULTCURRENTDIRECTORYINEXEPATH": "1"} if os.name == "nt" else {}
_POLL_SECONDS = 0.02
_REPORT_SECONDS = 0.1
_DRAIN_SECONDS = 1.0
_READ_BYTES = 65_536


class CappedText:
    """Keeps the start and the end, without colour codes and with only the last state of a redrawn line."""

    def __init__(self, limit: int = 20_000) -> None:
        self._head_size = limit * 2 // 5
        self._tail_size = limit - self._head_size
        self._head = self._tail = self._unfinished = ""
        self._cut = 0
        self._lock = threading.Lock()

    def add(self, text: str) -> None:
        """From any thread. A piece may end anywhere."""
        with self._lock:
            for start in range(0, len(text), _PIECE_CHARACTERS):
                self._add(text[start : start + _PIECE_CHARACTERS])

    @property
    def text(self) -> str:
        with self._lock:
            kept, cut = (self._head + self._tail).removesuffix("\r"), self._cut
            head_size = len(self._head) or self._head_size
        if not cut and len(kept) <= self._head_size + self._tail_size:
            return kept
        head, tail = kept[:head_size], kept[head_size:][-self._tail_size :]
        # Whole lines, unless that would cost much of what is left.
        if head.rfind("\n") > len(head) // 2:
            head = head[: head.rfind("\n") + 1]
        if 0 <= tail.find("\n") < len(tail) // 2:
            tail = tail[tail.find("\n") + 1 :]
        cut += len(kept) - len(head) - len(tail)
        return "\n".join((head.removesuffix("\n"), f"[… {cut:,} characters cut …]", tail))

    def _add(self, text: str) -> None:
        text = self._unfinished + text
        end = found.start() if (found := _UNFINISHED_ESCAPE.search(text)) else len(text)
        text, self._unfinished = text[:end], text[end:]
        done = 0
        for move in _MOVE.finditer(text):
            self._write(text[done : move.start()])
            if move[2]:
                self._tail = self._tail[: max(len(self._tail) - len(move[2]), self._tail.rfind("\n") + 1)]
            else:  # The cursor goes up: the lines below it are about to be drawn again.
                self._tail = self._tail.rsplit("\n", int(move[1] or 1))[0].removesuffix("\r") + "\r"
            done = move.end()
        self._write(text[done:])
        self._trim()

    def _write(self, text: str) -> None:
        text = _CONTROL.sub("", _ESCAPE.sub("", _TO_LINE_START.sub("\r", text)))
        start = self._tail.rfind("\n") + 1
        line = self._tail[start:] + _SURROGATE.sub("\ufffd", text)
        if "\r" in line:
            line = _RETURNS.sub(lambda returns: returns[1] or "\r", _REDRAWN.sub("", line))
        self._tail = self._tail[:start] + line

    def _trim(self) -> None:
        """Twice the tail is held, so that it is still full after a redrawing has shortened it."""
        if not self._head and len(self._tail) > self._head_size + 2 * self._tail_size:
            self._head, self._tail = self._tail[: self._head_size], self._tail[self._head_size :]
        if self._head and (excess := len(self._tail) - 2 * self._tail_size) > 0:
            self._tail, self._cut = self._tail[excess:], self._cut + excess


def require_runnable(command: str) -> None:
    if "\n" in command.strip():
        raise WesError("Not run: cmd.exe would drop all but the first line. Join the lines with &&, or write a script.")
    if len(command) > _LONGEST_COMMAND:
        raise WesError(f"Not run: cmd.exe takes at most {_LONGEST_COMMAND:,} characters. Write a script.")


def command_line(command: str) -> str:
    """Both programs go by their full names, and /d skips the registry's AutoRun, which may change the folder."""
    require_runnable(command)
    system = PureWindowsPath(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
    return f'"{system / "cmd.exe"}" /d /s /c ""{system / "chcp.com"}" 65001 >nul & {command.strip()}"'


def on_a_drive(folder: Path) -> Path:
    """Started in a network path, cmd.exe goes to C:\\Windows and runs the command there. May wait for the network."""
    if not folder.drive.startswith("\\\\"):
        return folder
    import psutil

    for drive in (Path(part.mountpoint) for part in psutil.disk_partitions(all=True)):
        with suppress(OSError, ValueError):
            return drive / folder.relative_to(drive.resolve())
    raise WesError(f"Cannot run a command in {folder}: cmd.exe needs a drive letter. Map one to {folder.drive}.")


class MixedDecoder:
    """UTF-8, but for the lines of programs that keep to the system's legacy code page."""

    def __init__(self, legacy: str) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")()
        self._legacy = codecs.getincrementaldecoder(legacy)("replace")
        self._is_legacy = False  # Until the line ends.

    def decode(self, data: bytes, final: bool = False) -> str:
        return "".join(self._line(line, final) for line in data.splitlines(keepends=True) or [b""])

    def _line(self, line: bytes, final: bool) -> str:
        if not self._is_legacy:
            begun = self._utf8.getstate()[0]
            try:
                return self._utf8.decode(line, final)
            except UnicodeDecodeError:
                self._utf8.reset()
                line = begun + line
        self._is_legacy = not line.endswith((b"\r", b"\n"))
        return self._legacy.decode(line, final)


def command_environment(path_first: str | None) -> dict[str, str]:
    """May wait a second for the keyring."""
    inherited = dict(os.environ)
    secret = {name for name in inherited if name.startswith(_PROVIDERS + _JUPYTER) and _SECRET_NAME.search(name)}
    keys = [key for key in (*(inherited[name].strip() for name in secret), *_stored()) if len(key) >= _SHORTEST_KEY]
    environment = {
        name: value
        for name, value in inherited.items()
        if not (name in secret or name in _COLOURS or name.startswith(_PROVIDERS) or any(key in value for key in keys))
    }
    if path_first:
        environment["PATH"] = path_first + os.pathsep + (environment.get("PATH") or os.defpath)
    return environment | _UNATTENDED | _WINDOWS


def _stored() -> list[str]:
    """A key that cannot be read now is not the one in use, which the keyring has already given."""
    try:
        keys = stored_keys(wes_home())
    except WesError:
        return []
    readings = wait([in_thread("key", key.read) for key in keys if key.account], _KEYRING_SECONDS).done
    return [key.secret for key in keys] + [reading.result() for reading in readings if not reading.exception()]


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
    folder = await off_loop("drive", lambda: on_a_drive(folder))
    job = _Job(_start(command, folder, environment))
    atexit.register(job.kill)  # It has a session of its own, so the kernel's end would not reach it.
    watched = ExitStack()
    try:
        watched.enter_context(watchdog(job.process.pid))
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
        self._tree = ProcessTree(process.pid)
        self.reader = threading.Thread(target=self._read, name="wes-command", daemon=True)
        self.reader.start()

    def _read(self) -> None:
        """Reads on after the command's end, or a background process would die of its next print."""
        if sys.platform == "win32":
            decoder = MixedDecoder("oem")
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
        """Its descendants, and the orphans of its tree. Only a daemon that has left both gets away."""
        import psutil

        doomed = []
        with suppress(psutil.Error):
            if self.process.poll() is None:
                doomed = psutil.Process(self.process.pid).children(recursive=True)
        self._tree.kill()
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
        program = command_line(command)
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
