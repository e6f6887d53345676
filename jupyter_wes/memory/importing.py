"""Brings entries from elsewhere in among a workspace's own, with their history."""

import sqlite3
from collections import defaultdict, deque
from dataclasses import replace

from jupyter_wes.memory import gate, rows
from jupyter_wes.memory.alike import alike
from jupyter_wes.memory.entries import Draft, Memory, Written
from jupyter_wes.memory.export_format import Carried
from jupyter_wes.memory.undoing import keep


def admitted(entry: Carried) -> Carried:
    """Raises `RefusedError`."""
    memory = entry.memory
    draft = gate.admitted(Draft(memory.text, memory.layer, "import", memory.evidence, symbols=memory.symbols))
    limit = rows.expiry(memory.layer)
    expires = limit and min(memory.expires or limit, limit)
    return Carried(replace(memory, text=draft.text, evidence=draft.evidence, expires=expires), entry.ties)


class Importer:
    """Where an entry and one of the workspace's own disagree, the newer stands and the older becomes its history."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        (self._last_own,) = db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()
        self._superseded: list[int] = []
        self.placed: dict[int, int] = {}  # From an entry's id where it came from to its id here.

    def bring(self, entries: list[Carried], successors: dict[int, int | None]) -> None:
        """`successors` covers refused entries too, so that history reaches across them.

        History that leads to no standing entry is left out: it must not come back as a rule.
        """
        by_id = {entry.memory.id: entry for entry in entries}
        earlier = defaultdict(list)
        for source_id, successor in successors.items():
            earlier[successor].append(source_id)
        pending: deque[tuple[int, int | None]] = deque((source_id, None) for source_id in earlier[None])
        while pending:
            source_id, place = pending.popleft()
            if entry := by_id.get(source_id):
                place = self._standing(entry) if place is None else self._history(entry, place)
                self.placed[source_id] = place
            if place is not None:
                pending += ((older, place) for older in earlier[source_id])

    def written(self, refused: list[str]) -> Written:
        here = sorted(set(self.placed.values()))
        added, merged = (i for i in here if i > self._last_own), (i for i in here if i <= self._last_own)
        return Written(tuple(added), tuple(merged), tuple(self._superseded), tuple(refused))

    def _standing(self, entry: Carried) -> int:
        new = entry.memory
        same, rivals = alike(self._db, new)
        if same:
            latest = rows.latest(self._db, same[0])
            if latest == same[0] or latest.created >= new.created:
                if new.pinned and latest == same[0]:
                    rows.update(self._db, latest.id, pinned=True)
                keep(self._db, same[0].id)
                return same[0].id
            rivals = list({rival.id: rival for rival in (*rivals, latest)}.values())
        added = self._insert(entry)
        if newer := next((rival for rival in rivals if rival.created >= new.created), None):
            rows.update(self._db, added, superseded_by=newer.id)
        else:
            for rival in rivals:
                self._supersede(rival, added)
        return added

    def _history(self, entry: Carried, successor: int) -> int:
        own = [old for old in alike(self._db, entry.memory)[0] if old.id <= self._last_own]
        if not own:
            added = self._insert(entry)
            rows.update(self._db, added, superseded_by=successor)
            return added
        latest = rows.latest(self._db, rows.by_ids(self._db, [successor])[successor])
        # It was reversed elsewhere since this workspace last heard of it.
        if own[0].superseded_by is None and latest.id > self._last_own and own[0].created <= latest.created:
            self._supersede(own[0], successor)
        return own[0].id

    def _insert(self, entry: Carried) -> int:
        added = rows.insert(self._db, replace(entry.memory, created=entry.memory.created or rows.now()))
        rows.set_ties(self._db, added, [replace(tie, seen="") for tie in entry.ties])
        return added

    def _supersede(self, old: Memory, successor: int) -> None:
        rows.update(self._db, old.id, superseded_by=successor)
        self._superseded.append(old.id)
