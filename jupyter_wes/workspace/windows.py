"""Where Windows differs: names that are no files, junctions, files that others hold open, and console windows."""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from jupyter_wes.errors import WesError

# `creationflags` for a child, which would get a console window of its own under a desktop application.
NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0
LONGEST_FOLDER = 247  # Characters of a full path, unless long paths are turned on. A file's may have 259.
PATIENCE_SECONDS = 2.0

_DEVICE = re.compile(r"(?i)(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?")
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f]')
_IN_USE = (5, 32, 33)  # Access denied, which a replacement gets; a sharing violation; a lock violation.
_JUNCTION = 0xA0000003


def require_ordinary(folder: Path, given: str) -> None:
    """Call this before the disk is asked about `folder / given`: looking at a share signs in to its host."""
    if sys.platform == "win32" and (fault := name_fault(PureWindowsPath(folder), given)):
        raise WesError(f"{given} {fault}.")


def name_fault(folder: PureWindowsPath, given: str) -> str | None:
    """Why `given` names no ordinary file on a drive, or on the share of `folder`."""
    path = folder / given
    is_remote = given.replace("/", "\\").startswith("\\\\")
    if is_remote and not (path.drive.startswith("\\\\") and PureWindowsPath(given).is_relative_to(folder)):
        return "is a network or device path outside the workspace"
    for name in path.parts[len(folder.parts) if path.is_relative_to(folder) else 1 :]:
        if found := _FORBIDDEN.search(name):  # `.env::$DATA` is `.env`, and `a.py:b` a hidden stream.
            return f"cannot be used: on Windows a name cannot hold {found[0]!r}"
        if name != ".." and name.endswith((".", " ")):
            return "cannot be used: on Windows a name cannot end in a dot or a space"
        if found := _DEVICE.fullmatch(name):
            return f"cannot be used: on Windows {found[1]} is a device"
    return None


def is_junction(folder: str | os.PathLike[str]) -> bool:
    """A link to a folder, which Python takes for the folder itself."""
    if sys.platform == "win32":
        with suppress(OSError):
            return os.lstat(folder).st_reparse_tag == _JUNCTION
    return False


def is_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE


def patiently(change: Callable[[], object]) -> None:
    """An open file can be neither replaced nor deleted, and a virus scanner or an indexer opens each for a moment."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            change()
            return
        except OSError as error:
            if not is_in_use(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.05)
