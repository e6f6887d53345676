"""Brings a workspace's graph up to date with its files."""

import hashlib
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from jupyter_wes.errors import WesError
from jupyter_wes.graph.model import IndexSummary
from jupyter_wes.graph.resolver import Resolver
from jupyter_wes.graph.store import SYMBOLS_PER_FILE, StoredFacts, graph_file, open_store, summarize
from jupyter_wes.syntax.document import Document, UnreadableError, parse_document, read_bytes
from jupyter_wes.syntax.extract import extract, is_indexed
from jupyter_wes.syntax.facts import FileFacts
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

Progress = Callable[[int, int], None]  # Steps done, and steps in all.


def source_digest(document: Document) -> str:
    """Changes with the source, but not with a notebook's outputs."""
    parts = [document.language, *((part.kind, part.text) for part in document.parts)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def update_index(workspace: Workspace, progress: Progress | None = None, files: Files | None = None) -> IndexSummary:
    """Index what changed, in one transaction. Waits while another process does the same."""
    file = graph_file(workspace)
    try:
        with FileLock(f"{file}.writer"):
            try:
                return _update(workspace, files or Files(workspace), progress or (lambda done, total: None))
            except sqlite3.DatabaseError as error:
                if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                    raise
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{file}{suffix}").unlink(missing_ok=True)
                return _update(workspace, Files(workspace), progress or (lambda done, total: None))
    except (sqlite3.DatabaseError, OSError) as error:
        raise WesError(f"Cannot write the index {file}: {error}.") from error


def _update(workspace: Workspace, files: Files, progress: Progress) -> IndexSummary:
    entries = {_storable(path): entry for path, entry in files.walk() if is_indexed(path)}
    stamps = {path: _stamp(entry) for path, entry in entries.items()}
    with open_store(workspace) as db:
        stored = {path: rest for path, *rest in db.execute("SELECT path, stamp, digest FROM files")}
        touched = [path for path, stamp in stamps.items() if path not in stored or stored[path][0] != stamp]
        removed = stored.keys() - stamps.keys()
        steps = len(touched) + len(stamps)
        with db.atomic():
            fresh: dict[str, FileFacts] = {}
            changed = bool(removed)
            db.conn.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in removed])
            for done, path in enumerate(touched):
                progress(done, steps)
                old_digest = stored[path][1] if path in stored else None
                changed |= _read_file(db, path, entries[path], stamps[path], old_digest, fresh)
            if changed:
                _resolve_all(db, workspace, fresh, lambda done: progress(len(touched) + done, steps))
        return summarize(db)


def _storable(path: str) -> str:
    return path.encode("utf-8", "backslashreplace").decode()


def _stamp(entry: os.DirEntry[str]) -> str:
    with suppress(OSError):
        status = entry.stat(follow_symlinks=False)
        return f"{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_size}"
    return ""


def _read_file(
    db: Database,
    path: str,
    entry: os.DirEntry[str],
    stamp: str,
    old_digest: str | None,
    fresh: dict[str, FileFacts],
) -> bool:
    """Store a file's facts, or why it has none. Returns whether its source changed."""
    digest = skipped = blob = None
    try:
        if entry.is_symlink():
            raise UnreadableError("a link; links are not followed")
        if _storable(entry.path) != entry.path:
            raise UnreadableError("its name is not valid UTF-8")
        document = parse_document(path, read_bytes(Path(entry.path)))
        digest = source_digest(document)
        if digest == old_digest:
            db.execute("UPDATE files SET stamp = ? WHERE path = ?", [stamp, path])
            return False
        fresh[path] = extract(document)
        blob = fresh[path].to_bytes()
    except UnreadableError as error:
        skipped = str(error)
    db.execute(
        "INSERT OR REPLACE INTO files (path, stamp, digest, skipped, facts) VALUES (?, ?, ?, ?, ?)",
        [path, stamp, digest, skipped, blob],
    )
    return True


def _resolve_all(
    db: Database, workspace: Workspace, fresh: dict[str, FileFacts], progress: Callable[[int], None]
) -> None:
    facts = StoredFacts(db, fresh)
    resolver, id_of = Resolver(facts, workspace.root.name), facts.symbol_id
    db.execute("DELETE FROM symbols")
    db.execute("DELETE FROM edges")
    for done, path in enumerate(facts):
        progress(done)
        first = facts.ids[path] * SYMBOLS_PER_FILE
        symbols = [
            (
                first + i,
                path,
                d.name,
                d.kind,
                d.cell,
                d.line,
                d.start_line,
                d.head_line,
                d.end_line,
                d.short_name,
                first + d.parent,
            )
            for i, d in enumerate(facts[path].definitions)
        ]
        edges = [
            (e.kind, id_of(e.src), e.line, id_of(e.dst), e.confidence, e.receiver and id_of(e.receiver))
            for e in resolver.edges(path)
        ]
        db.conn.executemany("INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", symbols)
        db.conn.executemany("INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?)", edges)
