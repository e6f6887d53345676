"""What each state folder knows of its project: where it was last seen, and how to know it again."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.config_files import write_private
from jupyter_wes.workspace.database import connect
from jupyter_wes.workspace.marks import MOST_SAMPLED, Mark
from jupyter_wes.workspace.root import Workspace, first_key, private_folder
from jupyter_wes.workspace.storage import holding

FILE_NAME = "project.json"
MOST_NOTEBOOKS = 300
_HISTORY = {
    "conversations.db": "SELECT 1 FROM conversations WHERE turns > 0 LIMIT 1",
    "memory.db": "SELECT 1 FROM entries WHERE layer != 'environment' LIMIT 1",
}


@dataclass
class Record:
    """`since` is when Wes first saw the project. What 0.1.0 or 0.2.0 stored has 0 there, and no `folder` yet."""

    home: Path
    key: str
    root: Path
    since: int = 0
    folder: Mark | None = None
    files: dict[str, Mark] = field(default_factory=dict)  # A sample.
    notebooks: dict[str, Mark] = field(default_factory=dict)  # Also those that are gone, and may turn up.
    cells: dict[str, list[str]] = field(default_factory=dict)  # The ids of the first cells of those notebooks.
    joined: list[str] = field(default_factory=list)  # The subfolders that belong to it though it has no marker.
    former_roots: list[str] = field(default_factory=list)
    is_displaced: bool = False  # Another project has been seen at `root`.
    is_remade: bool = False  # The user has said that a folder made anew at `root` was this project.
    declined: list[str] = field(default_factory=list)  # The keys of projects about which the user has answered.
    origins: list[str] = field(default_factory=list)  # The keys of those that a notebook has come from.

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root, self.home, self.key)

    @property
    def state(self) -> Path:
        return self.home / "workspaces" / self.key

    @property
    def has_history(self) -> bool:
        """A folder that was only looked at has none. A database that cannot be read counts."""
        try:
            return any(_rows(self.state / name, query) for name, query in _HISTORY.items())
        except (sqlite3.Error, OSError, WesError):
            return True

    @property
    def has_memory(self) -> bool:
        return bool(_rows_if_readable(self.state / "memory.db", _HISTORY["memory.db"]))

    @property
    def last_used(self) -> int:
        return max((mark.modified for name in _HISTORY if (mark := Mark.of(self.state / name))), default=0)

    @property
    def is_stored(self) -> bool:
        return (self.state / FILE_NAME).exists()

    def save(self) -> None:
        """Call it under `changing_records`."""
        stored = {name: value for name, value in vars(self).items() if name not in ("home", "key")}
        write_private(self.workspace.state / FILE_NAME, json.dumps({**stored, "root": str(self.root)}))


def read_record(home: Path, key: str) -> Record | None:
    """It is shared, so change only a copy. A damaged one is as good as none, since it can be made again."""
    try:
        with open(f"{home}/workspaces/{key}/{FILE_NAME}", "rb") as stream:  # noqa: PTH123 (there may be hundreds)
            return _parsed(home, key, stream.read())
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return None


@lru_cache(maxsize=512)
def _parsed(home: Path, key: str, data: bytes) -> Record:
    stored = json.loads(data)
    known = {name: value for name, value in stored.items() if name in Record.__dataclass_fields__}
    known["root"] = Path(stored["root"])
    known["folder"] = stored["folder"] and Mark(*stored["folder"])
    for name in ("files", "notebooks"):
        known[name] = {path: Mark(*mark) for path, mark in stored[name].items()}
    return Record(home, key, **known)


def record_of(workspace: Workspace) -> Record:
    return read_record(workspace.home, workspace.key) or Record(workspace.home, workspace.key, workspace.root)


def all_records(home: Path, *near: Path) -> list[Record]:
    """A state folder of an earlier release may not say whose it is. It is then found if its root is among `near`."""
    try:
        keys = sorted(os.listdir(home / "workspaces"))  # noqa: PTH208
    except OSError:
        return []
    records = {key: read_record(home, key) for key in keys}
    unrecorded = [key for key in keys if not records[key] and _has_user_data(home / "workspaces" / key)]
    if unrecorded:
        roots = {first_key(root): root for root in (*near, *_roots_on_the_ledger(home))}
        for key in unrecorded:
            roots |= {first_key(root): root for root in _roots_in_memory(home, key)}
            if key in roots:
                records[key] = _from_earlier_release(home, key, roots[key])
    return [record for record in records.values() if record]


@contextmanager
def changing_records(home: Path) -> Iterator[None]:
    private_folder(private_folder(home) / "workspaces")
    with holding(home / "workspaces.lock"):
        yield


@contextmanager
def editing_record(workspace: Workspace) -> Iterator[Record]:
    with changing_records(workspace.home):
        record = deepcopy(record_of(workspace))
        yield record
        record.save()


# What 0.1.0 and 0.2.0 stored. They named a state folder after the project's path, and kept no record.


def _has_user_data(state: Path) -> bool:
    return any(os.path.lexists(state / name) for name in (*_HISTORY, "permissions.db"))


def _roots_on_the_ledger(home: Path) -> list[Path]:
    return [Path(root) for (root,) in _rows_if_readable(home / "ledger.db", "SELECT DISTINCT workspace FROM requests")]


def _roots_in_memory(home: Path, key: str) -> list[Path]:
    rows = _rows_if_readable(home / "workspaces" / key / "memory.db", "SELECT root FROM workspace")
    return [Path(os.fsdecode(root)) for (root,) in rows]


def _from_earlier_release(home: Path, key: str, root: Path) -> Record:
    """Its graph has the times and sizes of the files."""
    record = Record(home, key, root)
    query = f"SELECT path, stamp FROM files ORDER BY path NOT LIKE '%.ipynb', length(path) LIMIT {MOST_NOTEBOOKS}"
    for graph in record.state.glob("graph-v*.db"):
        for path, stamp in _rows_if_readable(graph, query):
            with suppress(ValueError):
                modified, changed, size = map(int, str(stamp).split(":"))
                record.files[path] = Mark(size=size, modified=modified, is_own=changed <= modified)
    record.notebooks = {path: mark for path, mark in record.files.items() if path.endswith(".ipynb")}
    record.files = dict(list(record.files.items())[:MOST_SAMPLED])
    return record


def _rows_if_readable(file: Path, query: str) -> list[Any]:
    with suppress(sqlite3.Error, OSError, WesError):
        return _rows(file, query)
    return []


def _rows(file: Path, query: str) -> list[Any]:
    if not file.exists():
        return []
    with connect(file) as db, closing(db.cursor()) as cursor:
        has_tables = cursor.execute("SELECT 1 FROM sqlite_master").fetchone()
        return cursor.execute(query).fetchall() if has_tables else []
