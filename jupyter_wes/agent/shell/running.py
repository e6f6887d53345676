"""Runs one command. Threads read and wait, since not every event loop can watch a child process."""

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

from jupyter_wes.agent.shell.output import CappedText, MixedDecoder
from jupyter_wes.agent.shell.process_tree import ProcessTree, watchdog
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread, off_loop
from jupyter_wes.workspace.keys import stored_keys
from jupyter_wes.workspace.platforms import NO_WINDOW
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.root import wes_home

_LONGEST_COMMAND = 8000  # With our own part, the 8,191 characters that cmd.exe takes.
_PROVIDER_PREFIXES = tuple(f"{name.upper()}_" for name in PROVIDERS)
_KEY_VARIABLES = {name for spec in PROVIDERS.values() for name in spec.key_variables}
_JUPYTER_PREFIXES = ("JUPYTER", "JPY_", "CONFIGPROXY_")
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
    environment = await off_loop("environment", lambda: _environment(path_first))
    folder = await off_loop("drive", lambda: _on_a_drive(folder))
    job = _Job(_start(command, folder, environment))
    atexit.register(job.kill)  # It has a session of its own, so the kernel's end would not reach it.
    watched = ExitStack()
    try:
        watched.enter_context(watchdog(job.process.pid))
        deadline = time.monotonic() + seconds
        next_report = 0.0
        reported = ""
        while job.process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            if time.monotonic() < next_report:
                continue
            text = job.output.text
            if text != reported:
                on_output(text)
                reported = text
                next_report = time.monotonic() + _REPORT_SECONDS
        code = job.process.poll()
        if code is None:
            job.kill()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while job.reader.is_alive() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        text = job.output.text
        if text != reported:
            await asyncio.sleep(max(next_report - time.monotonic(), 0))
            on_output(text)
    except BaseException:
        job.kill()
        raise
    finally:
        watched.close()
        job.is_wanted = False
        atexit.unregister(job.kill)
    if code is not None and code < 0:  # A signal's number, negated.
        code = 128 - code
    return Ran(text, code, timed_out=code is None, left_running=job.reader.is_alive())


class _Job:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self.output = CappedText()
        self.is_wanted = True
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
                if self.is_wanted:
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


def _environment(path_first: str | None) -> dict[str, str]:
    """The user's, without keys and without anything that would wait for a person. May wait a second for the keyring."""
    inherited = dict(os.environ)
    secret_names = set(filter(_holds_key, inherited))
    secrets = [inherited[name].strip() for name in secret_names] + _stored_secrets()
    keys = [key for key in secrets if len(key) >= _SHORTEST_KEY]
    environment = {}
    for name, value in inherited.items():
        is_withheld = name in secret_names or name in _COLOURS or name.startswith(_PROVIDER_PREFIXES)
        if not is_withheld and not any(key in value for key in keys):
            environment[name] = value
    if path_first:
        environment["PATH"] = path_first + os.pathsep + (environment.get("PATH") or os.defpath)
    # pytest's default prints each frame's whole function. A command's own option still wins.
    environment.setdefault("PYTEST_ADDOPTS", "--tb=short --no-header")
    return environment | _UNATTENDED | _WINDOWS


def _holds_key(variable: str) -> bool:
    is_ours = variable.startswith(_PROVIDER_PREFIXES + _JUPYTER_PREFIXES)
    return variable in _KEY_VARIABLES or (is_ours and _SECRET_NAME.search(variable) is not None)


def _stored_secrets() -> list[str]:
    """A key that cannot be read now is not the one in use, which the keyring has already given."""
    try:
        keys = stored_keys(wes_home())
    except WesError:
        return []
    readings = wait([in_thread("key", key.read) for key in keys if key.account], _KEYRING_SECONDS).done
    return [key.secret for key in keys] + [reading.result() for reading in readings if not reading.exception()]


def require_runnable(command: str) -> None:
    """For Windows, where cmd.exe runs the command."""
    if "\n" in command.strip():
        raise WesError("Not run: cmd.exe would drop all but the first line. Join the lines with &&, or write a script.")
    if len(command) > _LONGEST_COMMAND:
        raise WesError(f"Not run: cmd.exe takes at most {_LONGEST_COMMAND:,} characters. Write a script.")


def command_line(command: str) -> str:
    """Both programs go by their full names, and /d skips the registry's AutoRun, which may change the folder."""
    require_runnable(command)
    system = PureWindowsPath(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32")
    return f'"{system / "cmd.exe"}" /d /s /c ""{system / "chcp.com"}" 65001 >nul & {command.strip()}"'


def _on_a_drive(folder: Path) -> Path:
    """Started in a network path, cmd.exe goes to C:\\Windows and runs the command there. May wait for the network."""
    if not folder.drive.startswith("\\\\"):
        return folder
    import psutil

    for drive in (Path(part.mountpoint) for part in psutil.disk_partitions(all=True)):
        with suppress(OSError, ValueError):
            return drive / folder.relative_to(drive.resolve())
    raise WesError(f"Cannot run a command in {folder}: cmd.exe needs a drive letter. Map one to {folder.drive}.")
