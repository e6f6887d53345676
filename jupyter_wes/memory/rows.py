"""The memory's database: entries to and from their rows, with the indexes that follow their text.

The tables are a released format: change them only by a further migration.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sqlite_utils import Database, Migrations

from jupyter_wes.memory.entries import RULE_LAYERS, WORKING_DAYS, Layer, Memory, Source
from jupyter_wes.memory.statements import Statement, code_names, indexed_words
from jupyter_wes.memory.ties import Tie
from jupyter_wes.workspace.database import open_user_data, timestamp
from jupyter_wes.workspace.root import Workspace

FILE_NAME = "memory.db"
# The model's account of a conversation is out of date once a rule from that conversation has been replaced.
CURRENT = """(superseded_by IS NULL AND (expires IS NULL OR pinned OR expires > :now)
    AND NOT (layer = 'conversations' AND source = 'settlement' AND NOT pinned AND EXISTS (
        SELECT 1 FROM entries old JOIN entries new ON new.id = old.superseded_by
        WHERE old.conversation = entries.conversation AND old.superseded_by IS NOT NULL
          AND new.created > entries.created)))"""
AMONG = "id IN (SELECT value FROM json_each(:ids))"
_COLUMNS = """id, layer, text, source, evidence, conversation,
    (SELECT json_group_array(path || '::' || name) FROM ties WHERE entry = entries.id), pinned,
    EXISTS (SELECT 1 FROM ties WHERE entry = entries.id AND stale), created, expires, superseded_by, slot"""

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
        # What each batch did; see `writer`.
        """CREATE TABLE changes (
               id INTEGER PRIMARY KEY, batch TEXT NOT NULL, action TEXT NOT NULL,
               entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, detail TEXT)""",
        "CREATE INDEX changes_by_entry ON changes (entry)",
        "CREATE TABLE workspace (root BLOB PRIMARY KEY)",
    ):
        db.execute(statement)


@_migrations(name="002_withdrawals")
def _withdrawals(db: Database) -> None:
    for statement in (
        "CREATE TABLE withdrawals (at TEXT NOT NULL, conversation TEXT, marks TEXT NOT NULL)",
        "CREATE INDEX entries_replaced ON entries (conversation) WHERE superseded_by IS NOT NULL",
        # When the user said what led to a change.
        "ALTER TABLE changes ADD COLUMN said TEXT",
        "UPDATE changes SET said = (SELECT created FROM entries WHERE id = entry) WHERE action = 'added'",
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


def now(days_ahead: int = 0) -> str:
    return timestamp(datetime.now(UTC) + timedelta(days=days_ahead))


def expiry(layer: Layer) -> str | None:
    return now(WORKING_DAYS) if layer == Layer.WORKING else None


# Reading


def select(db: sqlite3.Connection, where: str, **values: object) -> list[Memory]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM entries WHERE {where}", {"now": now(), **values})
    return [_memory(row) for row in rows]


def by_ids(db: sqlite3.Connection, ids: Iterable[int]) -> dict[int, Memory]:
    return {memory.id: memory for memory in select(db, AMONG, ids=json.dumps(list(ids)))}


def alike(db: sqlite3.Connection, new: Memory) -> tuple[list[Memory], list[Memory]]:
    """The entries that say the same, the standing and the newest first; and the standing ones that say the opposite."""
    statement = Statement.of(new.text)
    found = select(db, "gist = :gist ORDER BY superseded_by IS NOT NULL, id DESC", gist=statement.gist)
    peers = [old for old in found if _scope(old) == _scope(new)]
    opposite = [
        old
        for old in peers
        if old.superseded_by is None
        and (old.layer in RULE_LAYERS or old.symbols == new.symbols)
        and statement.contradicts(Statement.of(old.text))
    ]
    return [old for old in peers if Statement.of(old.text) == statement], opposite


def with_history(db: sqlite3.Connection, ids: Iterable[int]) -> list[int]:
    """Those of the entries that exist, and all that they superseded, however long ago."""
    query = f"""WITH RECURSIVE line (id) AS (
                    SELECT id FROM entries WHERE {AMONG}
                    UNION SELECT e.id FROM entries e JOIN line ON e.superseded_by = line.id)
                SELECT id FROM line ORDER BY id"""
    return [entry for (entry,) in db.execute(query, {"ids": json.dumps(list(ids))})]


def latest(db: sqlite3.Connection, memory: Memory) -> Memory:
    """The entry that stands in this one's place today."""
    while memory.superseded_by is not None:
        memory = by_ids(db, [memory.superseded_by])[memory.superseded_by]
    return memory


def ties_of(db: sqlite3.Connection, entry: int) -> list[Tie]:
    query = "SELECT path, name, digest, seen, stale FROM ties WHERE entry = ? ORDER BY path, name"
    rows = db.execute(query, [entry])
    return [Tie(path, name, digest, seen, bool(stale)) for path, name, digest, seen, stale in rows]


def _memory(row: Sequence[Any]) -> Memory:
    entry, layer, text, source, evidence, conversation, symbols, pinned, stale, *rest = row
    symbols = tuple(sorted(json.loads(symbols)))
    return Memory(
        entry, Layer(layer), text, Source(source), evidence, conversation, symbols, bool(pinned), bool(stale), *rest
    )


def _scope(memory: Memory) -> tuple[str, str | None]:
    """Entries repeat or contradict each other only within one scope."""
    if memory.layer in RULE_LAYERS:
        return "rules", None
    if memory.layer in (Layer.CONVERSATIONS, Layer.WORKING):
        return memory.layer, memory.conversation
    return memory.layer, None


# Writing


def insert(db: sqlite3.Connection, memory: Memory) -> int:
    """The entry gets a new id, whatever its own."""
    columns = ("layer", "text", "source", "evidence", "conversation", "slot", "pinned", "created", "expires")
    query = f"INSERT INTO entries ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    entry = db.execute(query, [getattr(memory, column) for column in columns]).lastrowid or 0
    _index(db, entry, memory.text)
    return entry


def update(db: sqlite3.Connection, entry: int, **columns: object) -> None:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    db.execute(f"UPDATE entries SET {assignments} WHERE id = ?", [*columns.values(), entry])
    if "text" in columns:
        _index(db, entry, str(columns["text"]))


def delete(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    rows = [(entry,) for entry in ids]
    db.executemany("DELETE FROM search WHERE rowid = ?", rows)
    db.executemany("DELETE FROM entries WHERE id = ?", rows)


def set_ties(db: sqlite3.Connection, entry: int, ties: Iterable[Tie]) -> None:
    db.execute("DELETE FROM ties WHERE entry = ?", [entry])
    db.executemany("INSERT OR REPLACE INTO ties VALUES (?, ?, ?, ?, ?, ?)", [(entry, *astuple(tie)) for tie in ties])


def _index(db: sqlite3.Connection, entry: int, text: str) -> None:
    db.execute("UPDATE entries SET gist = ? WHERE id = ?", [Statement.of(text).gist, entry])
    db.execute("INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)", [entry, indexed_words(text)])
    db.execute("DELETE FROM names WHERE entry = ?", [entry])
    db.executemany("INSERT INTO names VALUES (?, ?)", [(name, entry) for name in code_names(text)])
