"""The `wes` command."""

import io
import os
import sys

from jupyter_wes.base.imports import spare_data_frames
from jupyter_wes.cli.commands import wes as main

__all__ = ["main", "run"]


def run() -> None:
    spare_data_frames()
    _write_utf8_to_pipes()
    # Given no arguments, click would expand * and %NAME% on Windows, also in a quoted question.
    main(_with_home(sys.argv[1:]) if sys.platform == "win32" else None)


def _write_utf8_to_pipes() -> None:
    """Windows gives a pipe or a file its legacy code page, which would lose most of a Chinese answer."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not (stream.isatty() or os.environ.get("PYTHONIOENCODING")):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _with_home(arguments: list[str]) -> list[str]:
    """cmd.exe leaves `~` to the program."""
    return [os.path.expanduser(a) if a.startswith(("~/", "~\\")) else a for a in arguments]  # noqa: PTH111
