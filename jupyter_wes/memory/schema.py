"""The memory's database. Its tables are a released format: change them only by a further migration."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlite_utils import Database, Migrations

from jupyter_wes.workspace.database import open_user_data
from jupyter_wes.workspace.root import Workspace

FILE_NAME = "memory.db"
_migrations = Migrations("memory")


@_migrations(name="001_create")
def _create(db: Database) -> None:
    # `gist`, `names` and `search` derive from the text. Changing how needs a migration that fills them again.
    for statement in (
        """CREATE TABLE entries (
               id INTEGER PRIMARY KEY AUTOINCREMENT, layer TEXT NOT NULL, text TEXT NOT NULL, source TEXT NOT NULL,
               evidence TEXT NOT NULL, conversation TEXT, slot TEXT, pinned INTEGER NOT NULL DEFAULT 0,
               created TEXT NOT NULL, expires TEXT, superseded_by INTEGER, gist TEXT)""",
        "CREATE INDEX entries_by_gist ON entries (gist)",
        "CREATE INDEX entries_by_layer ON entries (layer, created)",
        "CREATE INDEX entries_by_slot ON entries (slot) WHERE slot IS NOT NULL",
        "CREATE INDEX entries_by_successor ON entries (superseded_by) WHERE superseded_by IS NOT NULL",
        # `digest` is of the symbol's code when the entry was written; `seen` of its file when last compared.
        """CREATE TABLE ties (
               entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, path TEXT NOT NULL, name TEXT NOT NULL,
               digest TEXT NOT NULL, seen TEXT NOT NULL, stale INTEGER NOT NULL, PRIMARY KEY (entry, path, name))""",
        "CREATE INDEX ties_by_file ON ties (path, seen, name)",
        """CREATE TABLE names (
               name TEXT, entry INTEGER REFERENCES entries ON DELETE CASCADE, PRIMARY KEY (name, entry))
           WITHOUT ROWID""",
        "CREATE INDEX names_by_entry ON names (entry)",
        "CREATE VIRTUAL TABLE search USING fts5 (words, tokenize='porter unicode61')",
        "CREATE TABLE batches (name TEXT PRIMARY KEY, undone INTEGER NOT NULL)",
        # `action` is added, merged, replaced (`detail` is the entry before) or superseded (`detail` is by which id).
        """CREATE TABLE changes (
               id INTEGER PRIMARY KEY, batch TEXT NOT NULL, action TEXT NOT NULL,
               entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, detail TEXT)""",
        "CREATE INDEX changes_by_entry ON changes (entry)",
        "CREATE TABLE workspace (root BLOB PRIMARY KEY)",
    ):
        db.execute(statement)


@contextmanager
def open_file(file: Path) -> Iterator[sqlite3.Connection]:
    with open_user_data(file, _migrations) as db:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA secure_delete = ON")
        yield db.conn


@contextmanager
def reading(workspace: Workspace) -> Iterator[sqlite3.Connection | None]:
    """One consistent state, or None if nothing was ever remembered."""
    file = workspace.state / FILE_NAME
    if not file.exists():
        yield None
        return
    with open_file(file) as db:
        db.execute("BEGIN")
        yield db


@contextmanager
def writing(workspace: Workspace) -> Iterator[sqlite3.Connection]:
    """One transaction, which holds the write lock from its first read."""
    with open_file(workspace.state / FILE_NAME) as db, db:
        db.execute("BEGIN IMMEDIATE")
        db.execute("INSERT OR IGNORE INTO workspace VALUES (?)", [os.fsencode(workspace.root)])
        yield db
