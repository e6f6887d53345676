"""The only ways in which memory crosses between workspaces: export and import, and following a moved project."""

import sqlite3
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.memory import gate, rows
from jupyter_wes.memory.entries import Draft, Memory, Source, Written
from jupyter_wes.memory.gate import RefusedError
from jupyter_wes.memory.rows import CURRENT, FILE_NAME, alike, open_file, reading, writing
from jupyter_wes.memory.store import Memories
from jupyter_wes.memory.ties import Tie, symbols_of
from jupyter_wes.memory.writer import exempt_from_undo
from jupyter_wes.workspace.identity import is_in_place
from jupyter_wes.workspace.records import all_records, record_of
from jupyter_wes.workspace.root import Workspace

MAX_BYTES = 50_000_000
MAX_ENTRIES = 50_000
_TRAVELS = "layer != 'environment'"  # That layer is read afresh wherever the project is.
Rebase = Callable[[str], str]  # From a path in one workspace to the same file's in another.


@dataclass(frozen=True)
class Orphan:
    """The memory of a folder that is no longer there."""

    root: str
    entries: int


@guarded()
def export_text(memories: Memories) -> str:
    from jupyter_wes.memory.export_format import dumps  # Its models are slow to build, and the chat imports us.

    return dumps(_entries_of(memories.workspace))


@guarded()
def import_text(memories: Memories, data: bytes | str) -> Written:
    """A file that cannot be read raises `WesError`. An entry that cannot is refused, and the others go in."""
    from jupyter_wes.memory.export_format import read_entry, read_items

    if len(data) > MAX_BYTES:
        raise WesError(f"The file is larger than {MAX_BYTES // 1_000_000} MB, which is the limit of an import.")
    items = read_items(data)
    if len(items) > MAX_ENTRIES:
        raise WesError(f"This export has {len(items):,} entries, and the limit of an import is {MAX_ENTRIES:,}.")
    entries: dict[int, _Carried] = {}
    refused: dict[int, str] = {}
    successors: dict[int, int | None] = {}
    for position, item in enumerate(items, 1):
        try:
            entry = read_entry(item, position)
            if entry.id in successors:
                raise RefusedError("The entry has the id of an earlier one.")
            successors[entry.id] = entry.superseded_by
            entries[position] = _Carried(entry.memory(), entry.ties())
        except RefusedError as error:
            refused[position] = str(error)
    written, _ = _receive(memories, entries, refused, successors)
    return written


def orphans(workspace: Workspace) -> list[Orphan]:
    found = [Orphan(str(old.root), count) for old, count in _left_behind(workspace).items()]
    return sorted(found, key=lambda orphan: orphan.root)


def adopt(workspace: Workspace, old_root: str | Path) -> Written:
    """Move the memory of a folder that is gone into this workspace. A standing entry that is refused stays behind."""
    given = Path(old_root).expanduser().absolute()
    places = (given, given.resolve())
    old = next((old for place in places for old in _left_behind(workspace) if old.root == place), None)
    if old is None:
        if any(str(place) in record_of(workspace).former_roots for place in places):  # It has come along by itself.
            return Written((), tuple(memory.id for memory, _ in _entries_of(workspace)), (), ())
        if given.is_dir():
            raise WesError(f"{places[1]} is still there. To copy its memory, export it there and import it here.")
        raise WesError(
            f"No memory was left behind by {places[1]}. `wes memory adopt` lists the folders that left some."
        )
    written, placed = _take(old, workspace, lambda path: path)
    # Only now, so that a kill loses nothing. A copy left behind would outlive forgetting.
    with writing(old) as db:
        rows.delete(db, rows.with_history(db, placed))
    Memories(old).scrub()
    return written


def merge(source: Workspace, target: Workspace, rebased: Rebase) -> tuple[dict[int, int], tuple[str, ...]]:
    """Copy entries in among the target's own. Returns the id that each has there, and why any was refused."""
    written, placed = _take(source, target, rebased)
    return placed, written.refused


def copy_whole(source: Workspace, target: Workspace, rebased: Rebase) -> None:
    """In place of the target's memory, which must hold nothing of the user's. Ids and settlements stay as they are."""
    if not (source.state / FILE_NAME).exists():
        return
    with open_file(source.state / FILE_NAME) as old, closing(sqlite3.connect(":memory:")) as draft:
        old.backup(draft)
        with draft:
            ties = draft.execute("SELECT * FROM ties").fetchall()
            draft.execute("DELETE FROM ties")
            for entry, path, *rest in ties:
                draft.execute("INSERT INTO ties VALUES (?, ?, ?, ?, ?, ?)", [entry, rebased(path), *rest])
        with open_file(target.state / FILE_NAME) as new:
            draft.backup(new)


def entry_count(workspace: Workspace) -> int:
    with reading(workspace) as db:
        query = f"SELECT count(*) FROM entries WHERE {_TRAVELS} AND {CURRENT}"
        return int(db.execute(query, {"now": rows.now()}).fetchone()[0]) if db else 0


def _left_behind(workspace: Workspace) -> dict[Workspace, int]:
    found = {}
    for record in all_records(workspace.home):
        with suppress(WesError):  # One that is damaged or newer cannot be adopted.
            if record.key != workspace.key and not is_in_place(record) and (count := entry_count(record.workspace)):
                found[record.workspace] = count
    return found


def _take(source: Workspace, target: Workspace, rebased: Rebase) -> tuple[Written, dict[int, int]]:
    entries = []
    for memory, ties in _entries_of(source):
        moved = [replace(tie, path=rebased(tie.path)) for tie in ties]
        entries.append(_Carried(replace(memory, symbols=symbols_of(moved)), moved))
    with reading(source) as old:
        withdrawals = old.execute("SELECT * FROM withdrawals").fetchall() if old else []
    with writing(target) as new:  # Or a conversation that comes along could bring back what was deleted.
        known = set(new.execute("SELECT * FROM withdrawals"))
        new.executemany("INSERT INTO withdrawals VALUES (?, ?, ?)", [row for row in withdrawals if row not in known])
    successors = {memory.id: memory.superseded_by for memory, _ in entries}
    return _receive(Memories(target), dict(enumerate(entries, 1)), {}, successors)


# Taking entries in


class _Carried(NamedTuple):
    """An entry on its way to another workspace. Its ids mean something only among those that travel with it."""

    memory: Memory
    ties: list[Tie]


def _entries_of(workspace: Workspace) -> list[_Carried]:
    with reading(workspace) as db:
        if db is None:
            return []
        return [_Carried(memory, rows.ties_of(db, memory.id)) for memory in rows.select(db, f"{_TRAVELS} ORDER BY id")]


def _receive(
    memories: Memories, entries: dict[int, _Carried], refused: dict[int, str], successors: dict[int, int | None]
) -> tuple[Written, dict[int, int]]:
    """Also returns the id here of each entry that was taken, by the id that it came with.

    `entries` and `refused` go by position in the file, and `successors` by id.
    """
    passed: dict[int, _Carried] = {}
    for position, entry in entries.items():
        try:
            passed[position] = _admitted(entry)
        except RefusedError as error:
            refused[position] = str(error)
    with writing(memories.workspace) as db:
        importer = _Importer(db)
        importer.bring(list(passed.values()), successors)
    for position, entry in passed.items():
        if entry.memory.id not in importer.placed:
            refused[position] = "The entry was superseded by one that is missing or refused."
    reasons = [f"Number {position}: {refused[position]}" for position in sorted(refused)]
    return importer.written(reasons), importer.placed


def _admitted(entry: _Carried) -> _Carried:
    """Raises `RefusedError`."""
    memory = entry.memory
    draft = gate.admitted(Draft(memory.text, memory.layer, Source.IMPORT, memory.evidence, symbols=memory.symbols))
    limit = rows.expiry(memory.layer)
    expires = min(memory.expires or limit, limit) if limit else None
    return _Carried(replace(memory, text=draft.text, evidence=draft.evidence, expires=expires), entry.ties)


class _Importer:
    """Where an entry and one of the workspace's own disagree, the newer stands and the older becomes its history."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        (self._last_own,) = db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()
        self._superseded: list[int] = []
        self.placed: dict[int, int] = {}  # From an entry's id where it came from to its id here.

    def bring(self, entries: list[_Carried], successors: dict[int, int | None]) -> None:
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
        added = [entry for entry in here if entry > self._last_own]
        merged = [entry for entry in here if entry <= self._last_own]
        return Written(tuple(added), tuple(merged), tuple(self._superseded), tuple(refused))

    def _standing(self, entry: _Carried) -> int:
        new = entry.memory
        same, rivals = alike(self._db, new)
        if same:
            latest = rows.latest(self._db, same[0])
            if latest == same[0] or latest.created >= new.created:
                if new.pinned and latest == same[0]:
                    rows.update(self._db, latest.id, pinned=True)
                exempt_from_undo(self._db, same[0].id)
                return same[0].id
            rivals = list({rival.id: rival for rival in (*rivals, latest)}.values())
        added = self._insert(entry)
        if newer := next((rival for rival in rivals if rival.created >= new.created), None):
            rows.update(self._db, added, superseded_by=newer.id)
        else:
            for rival in rivals:
                self._supersede(rival, added)
        return added

    def _history(self, entry: _Carried, successor: int) -> int:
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

    def _insert(self, entry: _Carried) -> int:
        added = rows.insert(self._db, replace(entry.memory, created=entry.memory.created or rows.now()))
        rows.set_ties(self._db, added, [replace(tie, seen="") for tie in entry.ties])
        return added

    def _supersede(self, old: Memory, successor: int) -> None:
        rows.update(self._db, old.id, superseded_by=successor)
        self._superseded.append(old.id)
