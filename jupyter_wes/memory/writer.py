"""Puts drafts that passed the gate among the entries: as new ones, as duplicates, or into their slots.

What each batch changed is recorded, so that it can be taken back without harm to what came later.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum

from jupyter_wes.memory import rows
from jupyter_wes.memory.entries import RULE_LAYERS, WRITABLE, Draft, Memory, Source, Written
from jupyter_wes.memory.rows import alike
from jupyter_wes.memory.ties import Tie, renewed, symbols_of
from jupyter_wes.workspace.root import Workspace


class _Action(StrEnum):
    """What a batch did to an entry, as the table `changes` holds it."""

    ADDED = "added"
    MERGED = "merged"
    REPLACED = "replaced"  # The detail is the entry as it was.
    SUPERSEDED = "superseded"  # The detail is the id of its successor.


class Writer:
    """Without a `batch`, what it writes cannot be undone."""

    def __init__(self, db: sqlite3.Connection, workspace: Workspace, batch: str | None) -> None:
        self._db = db
        self._workspace = workspace
        self._batch = batch
        self._said = ""  # Of the draft that is being put.
        self._added: list[int] = []
        self._merged: list[int] = []
        self._superseded: list[int] = []
        if batch is not None:
            db.execute("INSERT OR REPLACE INTO batches VALUES (?, 0)", [batch])

    def written(self, refused: Sequence[str]) -> Written:
        added = dict.fromkeys(self._added)
        merged = dict.fromkeys(entry for entry in self._merged if entry not in added)
        return Written(tuple(added), tuple(merged), tuple(self._superseded), tuple(refused))

    def put(self, draft: Draft, ties: Sequence[Tie]) -> int:
        new = Memory(
            0,
            draft.layer,
            draft.text,
            draft.source,
            draft.evidence,
            draft.conversation,
            symbols_of(ties),
            created=draft.said or rows.now(),
            expires=rows.expiry(draft.layer),
            slot=draft.slot,
        )
        self._said = new.created
        rivals = list(rows.by_ids(self._db, draft.supersedes).values())
        if draft.slot is None:
            same, opposite = alike(self._db, new)
            old = same[0] if same else None
            if old and old.superseded_by is not None:  # Said again: a new entry, so that history keeps its order.
                rivals.append(rows.latest(self._db, old))
                old = None
            elif old and old.id in draft.supersedes and old.text != new.text:  # They differ in a way that matters.
                old = None
            rivals += opposite
        else:
            in_slot = "slot = :slot AND layer = :layer AND superseded_by IS NULL ORDER BY id DESC"
            old = next(iter(rows.select(self._db, in_slot, slot=draft.slot, layer=draft.layer)), None)

        standing = [rival for rival in rivals if rival.superseded_by is None and rival != old]
        if newer := next((rival for rival in standing if draft.said and rival.created > draft.said), None):
            return newer.id  # A late settlement must not bring back what has been reversed since.
        if old is None:
            entry = self._add(new, ties)
        elif draft.slot is not None and (old.text, old.symbols) != (new.text, new.symbols):
            entry = self._replace(old, new, ties)
        else:
            entry = self._merge(old, new, ties)
        others = {rival.id: rival for rival in standing}.values()
        outdated = [rival for rival in others if rival.id != entry and _may_supersede(new, rival)]
        for rival in outdated:
            rows.update(self._db, rival.id, superseded_by=entry)
            self._superseded.append(rival.id)
            if old and self._batch is not None:  # Taking back a new entry restores its rivals anyway.
                self._record(_Action.SUPERSEDED, rival.id, str(entry))
        if draft.pinned or (old is None and any(rival.pinned for rival in outdated)):
            rows.update(self._db, entry, pinned=True)
        return entry

    def _add(self, new: Memory, ties: Sequence[Tie]) -> int:
        entry = rows.insert(self._db, new)
        rows.set_ties(self._db, entry, ties)
        self._added.append(entry)
        return self._note(_Action.ADDED, entry)

    def _replace(self, old: Memory, new: Memory, ties: Sequence[Tie]) -> int:
        before = _snapshot(self._db, old)
        rows.update(self._db, old.id, **_slot_content(new))
        rows.set_ties(self._db, old.id, ties)
        self._added.append(old.id)
        return self._note(_Action.REPLACED, old.id, before)

    def _merge(self, old: Memory, new: Memory, ties: Sequence[Tie]) -> int:
        rows.update(self._db, old.id, expires=new.expires, evidence=old.evidence or new.evidence)
        if new.source == Source.USER:  # What looks alike may still differ, so their latest wording holds.
            rows.update(self._db, old.id, text=new.text, source=Source.USER, layer=new.layer, created=new.created)
        rows.set_ties(self._db, old.id, [*renewed(self._workspace, rows.ties_of(self._db, old.id)), *ties])
        self._merged.append(old.id)
        return self._note(_Action.MERGED, old.id)

    def _note(self, action: _Action, entry: int, detail: str | None = None) -> int:
        if self._batch is None:
            exempt_from_undo(self._db, entry)
        else:
            self._record(action, entry, detail)
        return entry

    def _record(self, action: _Action, entry: int, detail: str | None) -> None:
        query = "INSERT INTO changes (batch, action, entry, detail, said) VALUES (?, ?, ?, ?, ?)"
        self._db.execute(query, [self._batch, action, entry, detail, self._said])


def _may_supersede(new: Memory, old: Memory) -> bool:
    """A lesson, which may come from a tool's output, never outranks what the user said."""
    outranks = old.layer not in RULE_LAYERS or new.layer in RULE_LAYERS or new.source == Source.USER
    return outranks and old.layer in WRITABLE[new.source]


def _slot_content(memory: Memory) -> dict[str, object]:
    """What is replaced in a slot."""
    names = ("text", "source", "evidence", "conversation", "created", "expires")
    return {name: getattr(memory, name) for name in names}


def _snapshot(db: sqlite3.Connection, memory: Memory) -> str:
    return json.dumps({"content": _slot_content(memory), "ties": [asdict(tie) for tie in rows.ties_of(db, memory.id)]})


# Undoing a batch


def exempt_from_undo(db: sqlite3.Connection, entry: int) -> None:
    """The entry was edited, pinned or written outside any batch, so no undo may touch it."""
    db.execute("DELETE FROM changes WHERE entry = ? AND action != 'superseded'", [entry])


def written_by(db: sqlite3.Connection, batch: str) -> Written:
    changes = db.execute("SELECT action, entry FROM changes WHERE batch = ? ORDER BY id", [batch]).fetchall()
    added = dict.fromkeys(entry for action, entry in changes if action in (_Action.ADDED, _Action.REPLACED))
    merged = dict.fromkeys(entry for action, entry in changes if action == _Action.MERGED and entry not in added)
    superseded = [entry for action, entry in changes if action == _Action.SUPERSEDED]
    for new in (entry for action, entry in changes if action == _Action.ADDED):
        superseded += [old for (old,) in db.execute("SELECT id FROM entries WHERE superseded_by = ?", [new])]
    return Written(tuple(added), tuple(merged), tuple(dict.fromkeys(superseded)))


def undo_batch(db: sqlite3.Connection, batch: str) -> int:
    """Returns how many entries were taken out or given their earlier text."""
    db.execute("UPDATE batches SET undone = 1 WHERE name = ?", [batch])
    return _undo(db, "batch = ?", [batch])


def undo_entry(db: sqlite3.Connection, entry: int) -> int:
    """Whatever batches wrote it, and what it superseded stands again."""
    where = "CASE action WHEN 'superseded' THEN detail = ? ELSE entry = ? END"
    return _undo(db, where, [str(entry), entry])


def undo_since(db: sqlite3.Connection, start: str, said: str) -> int:
    """What the batches whose names start so drew from words said then or later."""
    return _undo(db, "substr(batch, 1, length(?)) = ? AND said >= ?", [start, start, said])


def _undo(db: sqlite3.Connection, where: str, values: Sequence[object]) -> int:
    query = f"SELECT id, action, entry, detail FROM changes WHERE {where} ORDER BY id DESC"
    taken_back = set()
    freed = []
    for change, action, entry, detail in db.execute(query, values).fetchall():
        db.execute("DELETE FROM changes WHERE id = ?", [change])
        if action == _Action.SUPERSEDED:
            db.execute("UPDATE entries SET superseded_by = NULL WHERE id = ? AND superseded_by = ?", [entry, detail])
            freed.append(entry)
        elif action != _Action.MERGED and not _pass_to_later_batch(db, change, action, entry, detail):
            if action == _Action.ADDED:
                freed += _remove(db, entry)
            else:
                _restore(db, entry, detail)
            taken_back.add(entry)
    for entry in freed:
        _reconcile(db, entry)
    return len(taken_back)


def _pass_to_later_batch(db: sqlite3.Connection, change: int, action: _Action, entry: int, detail: str | None) -> bool:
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
        """INSERT INTO changes (batch, action, entry, detail, said)
           SELECT c.batch, c.action, e.id, c.detail, c.said FROM changes c, entries e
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
