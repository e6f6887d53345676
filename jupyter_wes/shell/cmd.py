"""Commands on Windows, which cmd.exe runs."""

import codecs
import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from jupyter_wes.errors import WesError

_LONGEST_COMMAND = 8000  # With our own part, the 8,191 characters that cmd.exe takes.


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
