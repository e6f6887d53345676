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
_Differences = dict[str, Found | None]  # The files whose stamps are not the stored ones. None is one that is gone.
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
        if suspects is not None:
            return self._update_changed(progress, suspects)
        with open_store(self.workspace) as db:
            stamps = _stored_stamps(db)
            differences = _differences(stamps, self.scanner.scan())
            if not differences:
                return summarize(db)
        with self._writer_lock(), open_store(self.workspace) as db:
            if (latest := _stored_stamps(db)) != stamps:  # Another process was first.
                differences = _differences(latest, self.scanner.scan())
            return self._write(db, differences, progress)

    def _update_changed(self, progress: Progress | None, suspects: set[str]) -> IndexSummary:
        """There will be something to write, so it takes the lock before it looks."""
        with self._writer_lock(), open_store(self.workspace) as db:
            (count,) = db.execute("SELECT count(*) FROM files").fetchone()
            if count and self.scanner.can_look_at(suspects, count):
                query = "SELECT path, stamp FROM files WHERE path = ?"
                stamps = dict(row for path in suspects for row in db.execute(query, [storable(path)]))
                differences = _differences(stamps, self.scanner.look_at(suspects))
            else:
                differences = _differences(_stored_stamps(db), self.scanner.scan())
            return self._write(db, differences, progress) if differences else summarize(db)

    def _write(self, db: sqlite3.Connection, differences: _Differences, progress: Progress | None) -> IndexSummary:
        from jupyter_wes.graph.update import Update

        db.execute("PRAGMA synchronous = NORMAL")  # A cache may lose its last update to a power cut.
        if db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            db.execute("PRAGMA cache_spill = OFF")  # The first page on disk shuts all readers out until the end.
        with db, _without_collection():
            db.execute("BEGIN IMMEDIATE")
            update = Update(db, self._facts, self.workspace.root.name)
            self.resolved = update.run(differences, progress or (lambda done, total: None))
        return summarize(db)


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


def _stored_stamps(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT path, stamp FROM files"))


def _differences(stamps: dict[str, str], found: dict[str, Found]) -> _Differences:
    gone = stamps.keys() - found.keys()
    return {**dict.fromkeys(gone), **{path: file for path, file in found.items() if stamps.get(path) != file.stamp}}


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
