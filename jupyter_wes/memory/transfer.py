"""The only ways in which memory crosses between workspaces: export and import, and following a moved project."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jupyter_wes.errors import WesError
from jupyter_wes.memory import export_format, rows
from jupyter_wes.memory.entries import Written
from jupyter_wes.memory.export_format import Carried
from jupyter_wes.memory.gate import RefusedError
from jupyter_wes.memory.importing import Importer, admitted
from jupyter_wes.memory.rows import CURRENT
from jupyter_wes.memory.schema import FILE_NAME, open_file, reading, writing
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.spelling import real_place

_TRAVELS = "layer != 'environment'"  # That layer is read afresh wherever the project is.


@dataclass(frozen=True)
class Orphan:
    """The memory of a folder that is no longer there."""

    root: str
    entries: int


def export_text(memories: Memories) -> str:
    return export_format.dumps(_carried(memories.workspace))


def import_text(memories: Memories, data: bytes | str) -> Written:
    """A file that cannot be read raises `WesError`. An entry that cannot is refused, and the others go in."""
    entries: dict[int, Carried] = {}
    refused: dict[int, str] = {}
    for position, item in enumerate(export_format.items_in(data), 1):
        try:
            entries[position] = export_format.carried(item, position)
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
