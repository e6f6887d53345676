"""How a file or folder is known again under another name, without writing anything into it."""

import os
import re
import stat
import struct
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from jupyter_wes.workspace.root import MARKERS

# Git writes it once, at `init` or `clone`, so it tells one clone from another.
REPOSITORY = ".git/description"
WORKTREE = ".git"  # A file there, and in a submodule.
MOST_SAMPLED = 64
_MOST_FOLDERS = 24
_MOST_ENTRIES = 500
_NOT_SAMPLED = ("__pycache__", "node_modules", "site-packages")
_OF_OTHER_PROJECTS = (*MARKERS, "pyvenv.cfg", "conda-meta", "workspaces.lock")  # The last is in WES_HOME.
_SAVING_NS = 500_000_000  # Between writing a draft and renaming it.
_TIME_STEPS = (1, 100, 10**3, 10**6, 10**7, 10**9, 2 * 10**9)  # Of file systems and archives, in nanoseconds.
_CELL_ID = re.compile(rb'"id"\s*:\s*"([\w-]{1,64})"')
_MOST_IDS = 8
_HEAD_BYTES = 256_000
_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800


class Mark(NamedTuple):
    """Times are nanoseconds. `born` is 0 where the file system does not keep it.

    `is_own` says that the file got its time by being written here. No clone or archive can bring such a time along.
    """

    device: int = 0
    inode: int = 0
    born: int = 0
    size: int = 0
    modified: int = 0
    is_own: bool = False

    @classmethod
    def of(cls, path: Path) -> "Mark | None":
        try:
            status = path.lstat()
        except (OSError, ValueError):
            return None
        mark = cls(status.st_dev, status.st_ino, birth_time(path, status))
        if stat.S_ISDIR(status.st_mode):
            return mark
        # A copy's time is from before its birth, except on macOS, which dates the birth back.
        earliest = mark.born if mark.born and sys.platform != "darwin" else status.st_ctime_ns - _SAVING_NS
        latest = time.time_ns() if sys.platform == "win32" else status.st_ctime_ns
        is_own = earliest <= status.st_mtime_ns <= latest
        return mark._replace(size=status.st_size, modified=status.st_mtime_ns, is_own=is_own)

    def is_same_file(self, other: "Mark") -> bool:
        """An inode's number alone is given out again, and a device's changes with each mount."""
        return bool(self.born) and (self.inode, self.born) == (other.inode, other.born)

    def is_unchanged(self, other: "Mark") -> bool:
        """This survives a move to another file system, `cp -a` and an archive, which may round the time down."""
        times = (self.modified - self.modified % step for step in _TIME_STEPS)
        return self.size == other.size and other.modified in times

    @property
    def moment(self) -> int:
        """Equal for all that `is_unchanged`, to look a mark up by."""
        return self.modified // _TIME_STEPS[-1]

    def has_become(self, other: "Mark") -> bool:
        """Whether `other` is this file, given that this one is gone."""
        could_be_moved = self.inode == other.inode or (self.device != other.device and self.is_own)
        return self.is_same_file(other) or (could_be_moved and self.is_unchanged(other))

    def after(self, earlier: "Mark | None") -> "Mark":
        """A move hides that a file was written here."""
        return self._replace(is_own=True) if earlier and earlier.is_own and earlier.is_unchanged(self) else self


def birth_time(path: Path, status: os.stat_result) -> int:
    if sys.platform == "win32":
        return int(getattr(status, "st_birthtime_ns", status.st_ctime_ns))
    if statx := _statx():
        return statx(path)
    return max(int(getattr(status, "st_birthtime", 0) * 1e9), 0)


@cache
def _statx() -> Callable[[Path], int] | None:
    """Linux tells the time of birth only through statx(2), which `os` lacks."""
    try:
        import ctypes

        call = ctypes.CDLL(None).statx
    except (ImportError, OSError, AttributeError):
        return None

    def born(path: Path) -> int:
        result = ctypes.create_string_buffer(256)
        failed = call(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result)
        known, seconds, nanoseconds = struct.unpack_from("=I76xqI", result)
        return int(seconds * 10**9 + nanoseconds) if not failed and known & _STATX_BTIME else 0

    return born


def sample(root: Path) -> dict[str, Mark]:
    """Some of the folder's files: notebooks and modules before the others, and those near the top first."""
    names = []
    pending = deque([""])
    for _ in range(_MOST_FOLDERS):
        if not pending:
            break
        folder = pending.popleft()
        entries = listing(root / folder)
        if folder and any(entry.name in _OF_OTHER_PROJECTS for entry in entries):
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _NOT_SAMPLED:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{folder}{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                names.append(folder + entry.name)
    names.sort(key=lambda name: not name.endswith((".ipynb", ".py")))
    repository = WORKTREE if os.path.isfile(root / WORKTREE) else REPOSITORY  # noqa: PTH113 (never raises)
    marks = {name: Mark.of(root / name) for name in (repository, ".wes.toml", *names[:MOST_SAMPLED])}
    return {name: mark for name, mark in marks.items() if mark}


def visible(files: dict[str, Mark]) -> dict[str, Mark]:
    """A sample without its markers, which stay behind when a folder is emptied."""
    return {name: mark for name, mark in files.items() if not name.startswith(".")}


def cell_ids(notebook: Path) -> list[str]:
    """The first few. They outlast git, or an editor, writing the file anew."""
    with suppress(OSError):
        if notebook.is_file():
            with notebook.open("rb") as stream:
                return [found.decode() for found in _CELL_ID.findall(stream.read(_HEAD_BYTES))[:_MOST_IDS]]
    return []


def are_same_cells(then: list[str], now: list[str]) -> bool:
    """Notebooks from one template share a few. A program that numbers its cells gives all notebooks the same."""
    shared = {each for each in then if len(each) >= 8} & set(now)
    return 2 * len(shared) > len(then)


def listing(folder: Path) -> list[os.DirEntry[str]]:
    """Of a folder that holds a data set, only a part."""
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(islice(entries, _MOST_ENTRIES), key=lambda entry: entry.name)
    return []
