"""Brings a workspace's graph up to date with its files: `Index.update` waits for that, `refresh_briefly` not long."""

import gc
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread
from jupyter_wes.graph.model import IndexSummary
from jupyter_wes.graph.scanner import Found, Scanner, storable
from jupyter_wes.graph.store import graph_file, open_store, summarize
from jupyter_wes.workspace import storage
from jupyter_wes.workspace.database import SIDE_FILES
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import WITHOUT_LIMIT, holding

if TYPE_CHECKING:
    from jupyter_wes.graph.fact_sources import FactCache

Progress = Callable[[int, int], None]  # Steps done, and steps in all.
WAIT_SECONDS = 3.0
STILL_INDEXING = "The project is still being indexed, so code that matters may be missing from this turn."


class Index:
    """Keep one to update often: it remembers the folders and the facts that it has read."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.scanner = Scanner(workspace)
        self.resolved: list[tuple[str, str]] = []  # The definitions that the last update resolved again.
        self._facts: FactCache = {}

    @staticmethod
    @lru_cache(maxsize=4)
    def of(workspace: Workspace) -> "Index":
        """The one that this process shares."""
        return Index(workspace)

    def update(self, progress: Progress | None = None, changed: Iterable[str] | None = None) -> IndexSummary:
        """In one transaction, and after any other process's. With `changed`, no other file is looked at."""
        self.resolved = []
        with storage.explaining(graph_file(self.workspace)):
            try:
                return self._update(progress, None if changed is None else set(changed))
            except (sqlite3.DatabaseError, EOFError, ValueError) as error:  # The last two come from damaged facts.
                if not is_damage(error):
                    raise
                self.discard()
                return self._update(progress, None)

    def discard(self) -> None:
        with storage.explaining(graph_file(self.workspace)), self._writer_lock():
            for suffix in (*SIDE_FILES, ""):
                Path(f"{graph_file(self.workspace)}{suffix}").unlink(missing_ok=True)

    def _writer_lock(self) -> AbstractContextManager[object]:
        return holding(Path(f"{graph_file(self.workspace)}.writer"), WITHOUT_LIMIT)

    def _update(self, progress: Progress | None, suspects: set[str] | None) -> IndexSummary:
        with open_store(self.workspace) as db:
            count = _count_files(db)
            if not (count and suspects is not None and self.scanner.can_look_at(suspects, count)):
                suspects = None
            stamps = _stored_stamps(db, suspects)
            differences = self._differences(stamps, suspects)
            if not differences:
                return summarize(db)
        with self._writer_lock(), open_store(self.workspace) as db:
            if _count_files(db) != count or _stored_stamps(db, suspects) != stamps:  # Another process was first.
                differences = self._differences(_stored_stamps(db, None), None)
            self._write(db, differences, progress or (lambda done, total: None))
            return summarize(db)

    def _differences(self, stamps: dict[str, str], suspects: set[str] | None) -> dict[str, Found | None]:
        """The files whose stamps are not the stored ones. None is one that is gone."""
        found = self.scanner.scan() if suspects is None else self.scanner.look_at(suspects)
        gone = stamps.keys() - found.keys()
        return {**dict.fromkeys(gone), **{path: file for path, file in found.items() if stamps.get(path) != file.stamp}}

    def _write(self, db: sqlite3.Connection, differences: dict[str, Found | None], progress: Progress) -> None:
        from jupyter_wes.graph.update import Update

        db.execute("PRAGMA synchronous = NORMAL")  # A cache may lose its last update to a power cut.
        if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            db.execute("PRAGMA cache_spill = OFF")  # The first page on disk shuts all readers out until the end.
        with db, _without_collection():
            db.execute("BEGIN IMMEDIATE")
            self.resolved = Update(db, self._facts, self.workspace.root.name).run(differences, progress)


def refresh_briefly(workspace: Workspace, seconds: float | None = None) -> str | None:
    """Returns what to tell the user if the graph is not up to date. A long update goes on in the background."""
    update = in_thread("index", Index.of(workspace).update)
    if not wait([update], WAIT_SECONDS if seconds is None else seconds).done:
        return STILL_INDEXING
    try:
        update.result()
    except WesError as error:
        return f"The project could not be indexed. {error}"
    return None


def is_damage(error: Exception) -> bool:
    """What SQLite did not raise itself comes from bytes that it handed on."""
    return storage.is_damage(error) or not hasattr(error, "sqlite_errorname")


def _count_files(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT count(*) FROM files").fetchone()[0])


def _stored_stamps(db: sqlite3.Connection, paths: set[str] | None) -> dict[str, str]:
    """Of those paths, or else of all."""
    if paths is None:
        return dict(db.execute("SELECT path, stamp FROM files"))
    query = "SELECT path, stamp FROM files WHERE path = ?"
    return dict(row for path in paths for row in db.execute(query, [storable(path)]))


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
