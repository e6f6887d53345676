"""Entries to and from their rows, with the indexes that follow their text."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from jupyter_wes.memory.entries import WORKING_DAYS, Memory
from jupyter_wes.memory.statements import Statement
from jupyter_wes.memory.terms import code_names, indexed_words
from jupyter_wes.workspace.database import timestamp

CURRENT = "(superseded_by IS NULL AND (expires IS NULL OR pinned OR expires > :now))"
AMONG = "id IN (SELECT value FROM json_each(:ids))"
_COLUMNS = """id, layer, text, source, evidence, conversation,
    (SELECT json_group_array(path || '::' || name) FROM ties WHERE entry = entries.id), pinned,
    EXISTS (SELECT 1 FROM ties WHERE entry = entries.id AND stale), created, expires, superseded_by, slot"""


@dataclass(frozen=True)
class Tie:
    """An entry's hold on a symbol: the digest of its code then, and of its file when that was last compared."""

    path: str
    name: str
    digest: str
    seen: str = ""
    stale: bool = False


def now(days_ahead: int = 0) -> str:
    return timestamp(datetime.now(UTC) + timedelta(days=days_ahead))


def expiry(layer: str) -> str | None:
    return now(WORKING_DAYS) if layer == "working" else None


def select(db: sqlite3.Connection, where: str, **values: object) -> list[Memory]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM entries WHERE {where}", {"now": now(), **values})
    return [_memory(list(row)) for row in rows]


def by_ids(db: sqlite3.Connection, ids: Iterable[int]) -> dict[int, Memory]:
    return {memory.id: memory for memory in select(db, AMONG, ids=json.dumps(list(ids)))}


def insert(db: sqlite3.Connection, memory: Memory) -> int:
    """The entry gets a new id, whatever its own."""
    columns = ("layer", "text", "source", "evidence", "conversation", "slot", "pinned", "created", "expires")
    query = f"INSERT INTO entries ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    entry = db.execute(query, [getattr(memory, column) for column in columns]).lastrowid or 0
    _index(db, entry, memory.text)
    return entry


def update(db: sqlite3.Connection, entry: int, **columns: object) -> None:
    db.execute(f"UPDATE entries SET {', '.join(f'{c} = ?' for c in columns)} WHERE id = ?", [*columns.values(), entry])
    if "text" in columns:
        _index(db, entry, str(columns["text"]))


def delete(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    rows = [(entry,) for entry in ids]
    db.executemany("DELETE FROM search WHERE rowid = ?", rows)
    db.executemany("DELETE FROM entries WHERE id = ?", rows)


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
    return [Tie(path, name, digest, seen, bool(s)) for path, name, digest, seen, s in db.execute(query, [entry])]


def set_ties(db: sqlite3.Connection, entry: int, ties: Iterable[Tie]) -> None:
    db.execute("DELETE FROM ties WHERE entry = ?", [entry])
    db.executemany("INSERT OR REPLACE INTO ties VALUES (?, ?, ?, ?, ?, ?)", [(entry, *astuple(tie)) for tie in ties])


def _memory(row: list[Any]) -> Memory:
    symbols, pinned, stale = row[6:9]
    row[6:9] = tuple(sorted(json.loads(symbols))), bool(pinned), bool(stale)
    return Memory(*row)


def _index(db: sqlite3.Connection, entry: int, text: str) -> None:
    db.execute("UPDATE entries SET gist = ? WHERE id = ?", [Statement.of(text).gist, entry])
    db.execute("INSERT OR REPLACE INTO search (rowid, words) VALUES (?, ?)", [entry, indexed_words(text)])
    db.execute("DELETE FROM names WHERE entry = ?", [entry])
    db.executemany("INSERT INTO names VALUES (?, ?)", [(name, entry) for name in code_names(text)])
