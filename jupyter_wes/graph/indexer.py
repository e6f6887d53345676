"""Finds what has changed in a workspace, and has its graph brought up to date."""

import gc
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.errors import WesError
from jupyter_wes.graph.model import IndexSummary
from jupyter_wes.graph.store import graph_file, open_store, summarize
from jupyter_wes.syntax.extract import is_indexed
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

if TYPE_CHECKING:
    from jupyter_wes.graph.fact_sources import FactCache

MAX_FILES = 50_000
_CLOCK_GRAIN_NS = 2_000_000_000
Progress = Callable[[int, int], None]  # Steps done, and steps in all.
_File = tuple[str, os.stat_result]  # The real path, and its status.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Index:
    """Keep one to update often: it remembers the facts that it has read."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.folders: list[str] = []  # Those that the last scan entered.
        self.resolved: list[tuple[str, str]] = []  # The definitions that the last update resolved again.
        self._facts: FactCache = {}
        self._has_scanned = False
        self._layout: dict[
            str, int
        ] = {}  # While these folders and ignore files are unchanged, so is the list of files.
        self._real_paths: dict[str, str] = {}

    def update(self, progress: Progress | None = None, changed: Iterable[str] | None = None) -> IndexSummary:
        """In one transaction, and after any other process's. With `changed`, no other file is looked at."""
        self.resolved = []
        try:
            try:
                return self._update(progress, None if changed is None else set(changed))
            except (sqlite3.DatabaseError, EOFError, ValueError) as error:  # The last two come from damaged facts.
                if not is_damage(error):
                    raise
                self.discard()
                return self._update(progress, None)
        except (sqlite3.DatabaseError, OSError) as error:
            raise WesError(f"Cannot write the index {graph_file(self.workspace)}: {error}.") from error

    def discard(self) -> None:
        with self._writer_lock():
            for suffix in ("", "-wal", "-shm"):
                Path(f"{graph_file(self.workspace)}{suffix}").unlink(missing_ok=True)

    def _writer_lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        return FileLock(f"{graph_file(self.workspace)}.writer")

    def _update(self, progress: Progress | None, suspects: set[str] | None) -> IndexSummary:
        with open_store(self.workspace) as db:
            stamps = _stored_stamps(db)
            suspects = suspects if stamps else None
            found = self._scan() if suspects is None else self._look_at(suspects)
            gone = (stamps.keys() if suspects is None else stamps.keys() & suspects) - found.keys()
            suspects = gone | {path for path, (_, status) in found.items() if stamps.get(path) != _stamp(status)}
            if not suspects:
                return summarize(db)
        with self._writer_lock(), open_store(self.workspace) as db:
            if (latest := _stored_stamps(db)) != stamps:  # Another process was first.
                found = self._scan()
                suspects = latest.keys() | found.keys()
            self._write(db, {path: found.get(path) for path in sorted(suspects)}, latest, progress)
            return summarize(db)

    def _write(
        self,
        db: sqlite3.Connection,
        suspects: dict[str, _File | None],
        stamps: dict[str, str],
        progress: Progress | None,
    ) -> None:
        from jupyter_wes.graph.update import Touched, Update

        digests = dict(db.execute("SELECT path, digest FROM files"))
        touched = [
            Touched(path, file[0], digests.get(path), _stamp(file[1]), file[1].st_size)
            for path, file in suspects.items()
            if file and stamps.get(path) != _stamp(file[1])
        ]
        removed = [path for path, file in suspects.items() if file is None]
        db.execute("PRAGMA synchronous = NORMAL")  # A cache may lose its last update to a power cut.
        with db, _without_collection():
            db.execute("BEGIN IMMEDIATE")
            update = Update(db, self._facts, self.workspace.root.name)
            self.resolved = update.run(touched, removed, progress or (lambda done, total: None))

    def _scan(self) -> dict[str, _File]:
        if self._layout and all(_stamp_of(place) == stamp for place, stamp in self._layout.items()):
            with suppress(OSError):
                return {path: (real, os.lstat(real)) for path, real in self._real_paths.items()}
        files, found, began = Files(self.workspace), {}, time.time_ns()
        for path, entry in files.walk(is_indexed):
            with suppress(OSError):
                found[path.encode("utf-8", "backslashreplace").decode()] = (
                    entry.path,
                    entry.stat(follow_symlinks=False),
                )
            if len(found) > MAX_FILES:
                raise files.too_many(f"{MAX_FILES:,} source files")
        self.folders, self._real_paths = files.folders, {path: real for path, (real, _) in found.items()}
        self._layout = {}
        if self._has_scanned:  # Only an index that is used again pays for this.
            layout = {place: _stamp_of(place) for place in files.consulted()}
            # A change within the clock's grain of the scan could leave the stamp as it was.
            self._layout = layout if max(layout.values()) < began - _CLOCK_GRAIN_NS else {}
        self._has_scanned = True
        return found

    def _look_at(self, paths: set[str]) -> dict[str, _File]:
        files, found = Files(self.workspace), {}
        for path in sorted(filter(is_indexed, paths)):
            with suppress(OSError):
                real = self.workspace.root / path
                if not stat.S_ISDIR((status := real.lstat()).st_mode) and files.includes(path):
                    found[path] = (str(real), status)
        return found


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", _DAMAGE[0]).startswith(_DAMAGE)


def _stored_stamps(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT path, stamp FROM files"))


def _stamp_of(place: str) -> int:
    try:
        status = os.stat(place)  # noqa: PTH116 (thousands of calls)
    except OSError:
        return 0
    return max(status.st_mtime_ns, status.st_ctime_ns)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"


@contextmanager
def _without_collection() -> Iterator[None]:
    """Facts are millions of tuples without cycles, which the collector would walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
