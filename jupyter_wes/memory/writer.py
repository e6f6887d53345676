"""Puts drafts that passed the gate among the entries: as new ones, as duplicates, or into their slots."""

import sqlite3
from collections.abc import Sequence

from jupyter_wes.memory import rows
from jupyter_wes.memory.alike import alike
from jupyter_wes.memory.entries import RULE_LAYERS, WRITABLE, Draft, Memory, Written
from jupyter_wes.memory.rows import Tie
from jupyter_wes.memory.ties import renewed
from jupyter_wes.memory.undoing import content, keep, record, snapshot
from jupyter_wes.workspace.root import Workspace


class Writer:
    """Without a `batch`, what it writes cannot be undone."""

    def __init__(self, db: sqlite3.Connection, workspace: Workspace, batch: str | None) -> None:
        self._db = db
        self._workspace = workspace
        self._batch = batch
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
            tuple(sorted({f"{tie.path}::{tie.name}" for tie in ties})),
            created=draft.said or rows.now(),
            expires=rows.expiry(draft.layer),
            slot=draft.slot,
        )
        rivals = list(rows.by_ids(self._db, draft.supersedes).values())
        if draft.slot is None:
            same, opposite = alike(self._db, new)
            old = same[0] if same else None
            if old and old.superseded_by is not None:  # Said again: a new entry, so that history keeps its order.
                rivals.append(rows.latest(self._db, old))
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
        outdated = {r.id: r for r in rivals if r.id != entry and r.superseded_by is None and _may_supersede(new, r)}
        for rival in outdated:
            rows.update(self._db, rival, superseded_by=entry)
            self._superseded.append(rival)
            if old and self._batch is not None:  # Taking back a new entry restores its rivals anyway.
                record(self._db, self._batch, "superseded", rival, str(entry))
        if draft.pinned or (old is None and any(rival.pinned for rival in outdated.values())):
            rows.update(self._db, entry, pinned=True)
        return entry

    def _add(self, new: Memory, ties: Sequence[Tie]) -> int:
        entry = rows.insert(self._db, new)
        rows.set_ties(self._db, entry, ties)
        self._added.append(entry)
        return self._note("added", entry)

    def _replace(self, old: Memory, new: Memory, ties: Sequence[Tie]) -> int:
        before = snapshot(self._db, old)
        rows.update(self._db, old.id, **content(new))
        rows.set_ties(self._db, old.id, ties)
        self._added.append(old.id)
        return self._note("replaced", old.id, before)

    def _merge(self, old: Memory, new: Memory, ties: Sequence[Tie]) -> int:
        rows.update(self._db, old.id, expires=new.expires, evidence=old.evidence or new.evidence)
        if new.source == "user":
            rows.update(self._db, old.id, source="user", layer=new.layer)
        rows.set_ties(self._db, old.id, [*renewed(self._workspace, rows.ties_of(self._db, old.id)), *ties])
        self._merged.append(old.id)
        return self._note("merged", old.id)

    def _note(self, action: str, entry: int, detail: str | None = None) -> int:
        if self._batch is None:
            keep(self._db, entry)
        else:
            record(self._db, self._batch, action, entry, detail)
        return entry


def _may_supersede(new: Memory, old: Memory) -> bool:
    """A lesson, which may come from a tool's output, never outranks what the user said."""
    outranks = old.layer not in RULE_LAYERS or new.layer in RULE_LAYERS or new.source == "user"
    return outranks and old.layer in WRITABLE[new.source]
