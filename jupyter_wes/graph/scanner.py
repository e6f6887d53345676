"""Finds a workspace's source files and documents, and stamps each so that a change shows."""

import os
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.syntax.extract import is_indexed
from jupyter_wes.syntax.sections import is_searched, text_format
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.git import Stamp, stamp_of
from jupyter_wes.workspace.layout import Layout
from jupyter_wes.workspace.platforms import listed_name
from jupyter_wes.workspace.root import Workspace

MAX_FILES = 50_000
MAX_DOCUMENTS = 5_000  # Beyond that they are a data set, and those nearest the root are kept.


def may_be_read(name: str) -> bool:
    """By a file's name alone, which is quick."""
    return is_indexed(name) or text_format(name) is not None


def storable(path: str) -> str:
    """A file's name need not be valid UTF-8."""
    return path.encode("utf-8", "backslashreplace").decode()


def _is_read(path: str) -> bool:
    return (is_indexed(path) or is_searched(path)) and not may_hold_secrets(path)


class Found(NamedTuple):
    real_path: str
    stamp: str
    size: int

    @classmethod
    def of(cls, real_path: str, status: os.stat_result) -> "Found":
        return cls(real_path, f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}", status.st_size)


class Scanner:
    def __init__(self, workspace: Workspace) -> None:
        self.folders: list[str] = []  # Those that the last walk entered.
        self._workspace = workspace
        self._lock = threading.Lock()
        self._last: dict[str, Found] | None = None
        self._layout = Layout()
        self._rule_files: dict[Path, Stamp] = {}
        self._has_data_set = False

    @property
    def has_new_rules(self) -> bool:
        """Whether what git tracks or ignores may have changed since the last walk."""
        return any(stamp_of(file) != stamp for file, stamp in self._rule_files.items())

    def scan(self) -> dict[str, Found]:
        """By workspace path."""
        with self._lock:
            if self._last and self._layout.is_unchanged:
                with suppress(OSError):
                    return {path: Found.of(real, os.lstat(real)) for path, (real, _, _) in self._last.items()}
            self._layout = Layout()
            self._last = self._walk()
            return self._last

    def can_look_at(self, paths: set[str], known: int) -> bool:
        """Near the limit, whether a document is kept depends on the others."""
        has_room = known + len(paths) <= MAX_DOCUMENTS and not self._has_data_set
        return has_room or all(map(is_indexed, paths))

    def look_at(self, paths: set[str]) -> dict[str, Found]:
        """What `scan` would say of these paths."""
        files = Files(self._workspace)
        found = {}
        for path in filter(_is_read, paths):
            with suppress(OSError):
                real = self._workspace.root / path
                is_listed = listed_name(real.parent, real.name) == real.name  # `a.py` still opens once it is `A.py`.
                if is_listed and not stat.S_ISDIR((status := real.lstat()).st_mode) and files.includes(path):
                    found[storable(path)] = Found.of(str(real), status)
        return found

    def _walk(self) -> dict[str, Found]:
        files = Files(self._workspace)
        found = {}
        code: list[tuple[str, os.DirEntry[str]]] = []
        documents: list[tuple[str, os.DirEntry[str]]] = []
        for path, entry in files.walk(may_be_read):
            if _is_read(path):
                (code if is_indexed(path) else documents).append((path, entry))
            if len(code) > MAX_FILES:
                raise files.too_many(f"{MAX_FILES:,} source files")
        for path, entry in code + sorted(documents, key=lambda one: one[0].count("/"))[:MAX_DOCUMENTS]:
            with suppress(OSError):
                found[storable(path)] = Found.of(entry.path, entry.stat(follow_symlinks=False))
        for path in {*files.unreadable, *(path for path in files.passed_over if path.endswith("/"))}:
            with suppress(OSError):  # It is stored as skipped, since it may hold code.
                real = f"{self._workspace.root}/{path}"
                found[storable(path)] = Found.of(real, os.lstat(real))
        self.folders = files.folders
        self._rule_files = files.rule_files
        self._has_data_set = bool(files.passed_over)
        if self._last is not None:  # Only a scanner that is used again pays for this.
            self._layout.note(self._workspace, files)
        return found
