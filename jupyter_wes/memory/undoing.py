"""What each batch changed, and taking that back without harm to what came later."""

import json
import sqlite3
from dataclasses import asdict

from jupyter_wes.memory import rows
from jupyter_wes.memory.alike import alike
from jupyter_wes.memory.entries import Memory, Written
from jupyter_wes.memory.rows import Tie


def content(memory: Memory) -> dict[str, object]:
    """What is replaced in a slot."""
    return {
        name: getattr(memory, name) for name in ("text", "source", "evidence", "conversation", "created", "expires")
    }


def snapshot(db: sqlite3.Connection, memory: Memory) -> str:
    return json.dumps({"content": content(memory), "ties": [asdict(tie) for tie in rows.ties_of(db, memory.id)]})


def record(db: sqlite3.Connection, batch: str, action: str, entry: int, detail: str | None) -> None:
    db.execute("INSERT INTO changes (batch, action, entry, detail) VALUES (?, ?, ?, ?)", [batch, action, entry, detail])


def keep(db: sqlite3.Connection, entry: int) -> None:
    """The entry was edited, pinned or written outside any batch, so no undo may touch it."""
    db.execute("DELETE FROM changes WHERE entry = ? AND action != 'superseded'", [entry])


def written(db: sqlite3.Connection, batch: str) -> Written:
    changes = db.execute("SELECT action, entry FROM changes WHERE batch = ? ORDER BY id", [batch]).fetchall()
    added = dict.fromkeys(entry for action, entry in changes if action in ("added", "replaced"))
    merged = dict.fromkeys(entry for action, entry in changes if action == "merged" and entry not in added)
    superseded = [entry for action, entry in changes if action == "superseded"]
    for new in (entry for action, entry in changes if action == "added"):
        superseded += [old for (old,) in db.execute("SELECT id FROM entries WHERE superseded_by = ?", [new])]
    return Written(tuple(added), tuple(merged), tuple(dict.fromkeys(superseded)))


def undo(db: sqlite3.Connection, batch: str) -> int:
    """Returns how many entries were taken out or given their earlier text."""
    query = "SELECT id, action, entry, detail FROM changes WHERE batch = ? ORDER BY id DESC"
    taken_back, freed = set(), []
    for change, action, entry, detail in db.execute(query, [batch]).fetchall():
        db.execute("DELETE FROM changes WHERE id = ?", [change])
        if action == "superseded":
            db.execute("UPDATE entries SET superseded_by = NULL WHERE id = ? AND superseded_by = ?", [entry, detail])
            freed.append(entry)
        elif action != "merged" and not _hand_on(db, change, action, entry, detail):
            if action == "added":
                freed += _remove(db, entry)
            else:
                _restore(db, entry, detail)
            taken_back.add(entry)
    for entry in freed:
        _reconcile(db, entry)
    db.execute("UPDATE batches SET undone = 1 WHERE name = ?", [batch])
    return len(taken_back)


def _hand_on(db: sqlite3.Connection, change: int, action: str, entry: int, detail: str | None) -> bool:
    """If a later batch wrote the entry too, it stays, and undoing that batch will go back all the way."""
    query = """UPDATE changes SET action = ?, detail = ? WHERE id = (
                   SELECT min(id) FROM changes WHERE entry = ? AND id > ? AND action != 'superseded')"""
    return db.execute(query, [action, detail, entry, change]).rowcount > 0


def _remove(db: sqlite3.Connection, entry: int) -> list[int]:
    """Returns what it had superseded. That stands again, unless this entry was itself superseded since."""
    earlier = [row[0] for row in db.execute("SELECT id FROM entries WHERE superseded_by = ?", [entry])]
    (successor,) = db.execute("SELECT superseded_by FROM entries WHERE id = ?", [entry]).fetchone()
    # Whichever batch superseded it now answers for what it had superseded.
    db.execute(
        """INSERT INTO changes (batch, action, entry, detail)
           SELECT c.batch, c.action, e.id, c.detail FROM changes c, entries e
           WHERE c.entry = :entry AND c.action = 'superseded' AND e.superseded_by = :entry""",
        {"entry": entry},
    )
    db.execute("UPDATE entries SET superseded_by = ? WHERE superseded_by = ?", [successor, entry])
    rows.delete(db, [entry])
    return earlier


def _reconcile(db: sqlite3.Connection, entry: int) -> None:
    """An entry that stands again may meet its twin or its opposite, written meanwhile. The newest stands."""
    for memory in rows.select(db, "id = :id AND superseded_by IS NULL AND slot IS NULL", id=entry):
        same, opposite = alike(db, memory)
        *older, newest = sorted({entry, *(m.id for m in same + opposite if m.superseded_by is None)})
        for loser in older:
            rows.update(db, loser, superseded_by=newest)


def _restore(db: sqlite3.Connection, entry: int, detail: str) -> None:
    before = json.loads(detail)
    rows.update(db, entry, **before["content"])
    rows.set_ties(db, entry, [Tie(**tie) for tie in before["ties"]])
