"""The only ways in which memory crosses between workspaces: export and import, and following a moved project."""
# MERGED export_format: The exported file. It is a released format: fields may be added, and anything else needs a new version.
# MERGED importing: Brings entries from elsewhere in among a workspace's own, with their history.

import json
import os
import re
import sqlite3
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.memory import gate, rows
from jupyter_wes.memory.entries import Draft, Memory, Source, Written
from jupyter_wes.memory.gate import RefusedError
from jupyter_wes.memory.rows import CURRENT, FILE_NAME, Tie, alike, open_file, reading, writing
from jupyter_wes.memory.store import Memories
from jupyter_wes.memory.writer import keep
from jupyter_wes.workspace.database import timestamp
from jupyter_wes.workspace.platforms import real_place
from jupyter_wes.workspace.root import Workspace

FORMAT, VERSION = "jupyter_wes.memory", 1
MAX_BYTES, MAX_ENTRIES = 50_000_000, 50_000
_FIELDS = ("id", "layer", "text", "source", "evidence", "conversation", "pinned", "created", "expires", "superseded_by")
_TRAVELS = "layer != 'environment'"  # That layer is read afresh wherever the project is.


@dataclass(frozen=True)
class Carried:
    """An entry on its way to another workspace. Its ids mean something only among those that travel with it."""

    memory: Memory
    ties: tuple[Tie, ...]


def dumps(entries: list[Carried]) -> str:
    items = [
        {name: getattr(entry.memory, name) for name in _FIELDS}
        | {"symbols": [{"path": t.path, "name": t.name, "digest": t.digest, "stale": t.stale} for t in entry.ties]}
        for entry in entries
    ]
    return json.dumps({"format": FORMAT, "version": VERSION, "entries": items}, indent=2, ensure_ascii=False) + "\n"


def items_in(data: bytes | str) -> list[Any]:
    """The entries of a file, each still to be read by `carried`."""
    if len(data) > MAX_BYTES:
        raise WesError(f"The file is larger than {MAX_BYTES // 1_000_000} MB, which is the limit of an import.")
    try:
        document = json.loads(data.removeprefix("\ufeff") if isinstance(data, str) else data)
    except json.JSONDecodeError as error:
        raise WesError(f"This is not a memory export: its JSON is broken at line {error.lineno}.") from None
    except UnicodeError:
        raise WesError("This is not a memory export: it is not text in UTF-8 or UTF-16.") from None
    except (ValueError, RecursionError):
        raise WesError("This is not a memory export: its JSON nests too deep or has an endless number.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise WesError("This is not a memory export. Make one with `wes memory export FILE`.")
    version, items = document.get("version"), document.get("entries")
    if type(version) is int and version > VERSION:
        raise WesError(f"This export is of version {version}, from a newer jupyter_wes. Upgrade to import it.")
    if type(version) is not int or version < 1 or not isinstance(items, list):
        raise WesError("This export is damaged: it lacks its version or its list of entries.")
    if len(items) > MAX_ENTRIES:
        raise WesError(f"This export has {len(items):,} entries, and the limit of an import is {MAX_ENTRIES:,}.")
    return items


def carried(item: Any, position: int) -> Carried:
    """Only `text` is required. Raises `RefusedError` for a field of the wrong kind."""
    conversation = _field(item, "conversation", str, None)
    created = _time(item, "created")
    ties = tuple(map(_tie, _field(item, "symbols", list, [])))
    memory = Memory(
        _field(item, "id", int, -position),
        _field(item, "layer", str, "conventions"),
        _field(item, "text", str, ""),
        Source.IMPORT,
        _field(item, "evidence", str, ""),
        conversation if conversation and re.fullmatch(r"[\w-]{1,64}", conversation, re.ASCII) else None,
        tuple(sorted({f"{tie.path}::{tie.name}" for tie in ties})),
        _field(item, "pinned", bool, False),
        created=created if created and created <= timestamp(datetime.now(UTC)) else "",
        expires=_time(item, "expires"),
        superseded_by=_field(item, "superseded_by", int, None),
    )
    return Carried(memory, ties)


def _tie(item: Any) -> Tie:
    path, name, digest = (_field(item, key, str, "") for key in ("path", "name", "digest"))
    if not path or not name or not re.fullmatch(r"[0-9a-f]{16}", digest):
        raise RefusedError("The entry has a symbol without its path, name or digest.")
    return Tie(path, name, digest, stale=_field(item, "stale", bool, False))


def _field(item: Any, name: str, kind: type, default: Any) -> Any:
    if not isinstance(item, dict):
        raise RefusedError("The entry, or one of its symbols, is not a JSON object.")
    value = item.get(name)
    if value is not None and type(value) is not kind:
        raise RefusedError(f"The entry's {name} is not of type {kind.__name__}.")
    return default if value is None else value


def _time(item: Any, name: str) -> str | None:
    text = _field(item, name, str, "")
    try:
        moment = datetime.fromisoformat(text) if text else None
        return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC)) if moment else None
    except (ValueError, OverflowError):
        raise RefusedError(f"The entry's {name} is not a time in ISO 8601.") from None


def admitted(entry: Carried) -> Carried:
    """Raises `RefusedError`."""
    memory = entry.memory
    draft = gate.admitted(Draft(memory.text, memory.layer, Source.IMPORT, memory.evidence, symbols=memory.symbols))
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


@dataclass(frozen=True)
class Orphan:
    """The memory of a folder that is no longer there."""

    root: str
    entries: int


def export_text(memories: Memories) -> str:
    return dumps(_carried(memories.workspace))


def import_text(memories: Memories, data: bytes | str) -> Written:
    """A file that cannot be read raises `WesError`. An entry that cannot is refused, and the others go in."""
    entries: dict[int, Carried] = {}
    refused: dict[int, str] = {}
    for position, item in enumerate(items_in(data), 1):
        try:
            entries[position] = carried(item, position)
        except RefusedError as error:
            refused[position] = str(error)
    return _receive(memories, entries, refused)[0]


def orphans(workspace: Workspace) -> list[Orphan]:
    found = []
    for file in workspace.home.glob(f"workspaces/*/{FILE_NAME}"):
        with suppress(WesError), open_file(file) as db:  # One that is damaged or newer cannot be adopted.
            for (root,) in db.execute("SELECT root FROM workspace LIMIT 1").fetchall():
                query = f"SELECT count(*) FROM entries WHERE {_TRAVELS} AND {CURRENT}"
                if _is_gone(Path(os.fsdecode(root))) and (
                    count := db.execute(query, {"now": rows.now()}).fetchone()[0]
                ):
                    found.append(Orphan(os.fsdecode(root), count))
    return sorted(found, key=lambda orphan: orphan.root)


def adopt(workspace: Workspace, old_root: str | Path) -> Written:
    """Move the memory of a folder that is gone into this workspace. A standing entry that is refused stays behind."""
    roots = {orphan.root for orphan in orphans(workspace)}
    given = Path(old_root).expanduser().absolute()
    old = Workspace(given if str(given) in roots else given.resolve(), workspace.home)
    if str(old.root) not in roots:
        if not _is_gone(old.root):
            raise WesError(f"{old.root} is still there. To copy its memory, export it there and import it here.")
        raise WesError(f"No memory was left behind by {old.root}. `wes memory adopt` lists the folders that left some.")
    written, moved = _receive(Memories(workspace), dict(enumerate(_carried(old), 1)), {})
    # Only now, so that a kill loses nothing. A copy left behind would outlive forgetting.
    with writing(old) as db:
        rows.delete(db, rows.with_history(db, moved))
    Memories(old).scrub()
    return written


def _is_gone(folder: Path) -> bool:
    """A link left in its place counts, since a workspace is known by its real path."""
    try:
        return not folder.is_dir() or real_place(folder) != folder
    except OSError:
        return False


def _carried(workspace: Workspace) -> list[Carried]:
    with reading(workspace) as db:
        if db is None:
            return []
        return [Carried(m, tuple(rows.ties_of(db, m.id))) for m in rows.select(db, f"{_TRAVELS} ORDER BY id")]


def _receive(memories: Memories, entries: dict[int, Carried], refused: dict[int, str]) -> tuple[Written, list[int]]:
    """Both dicts go by position in the file. Also returns the ids, as they came, of the entries that were taken."""
    passed: dict[int, Carried] = {}
    successors: dict[int, int | None] = {}
    for position, entry in entries.items():
        try:
            if entry.memory.id in successors:
                raise RefusedError("The entry has the id of an earlier one.")
            successors[entry.memory.id] = entry.memory.superseded_by
            passed[position] = admitted(entry)
        except RefusedError as error:
            refused[position] = str(error)
    with writing(memories.workspace) as db:
        importer = Importer(db)
        importer.bring(list(passed.values()), successors)
    for position, entry in passed.items():
        if entry.memory.id not in importer.placed:
            refused[position] = "The entry was superseded by one that is missing or refused."
    reasons = [f"Number {position}: {refused[position]}" for position in sorted(refused)]
    return importer.written(reasons), list(importer.placed)
