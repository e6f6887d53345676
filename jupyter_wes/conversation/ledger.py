"""Every request to a model, for one user across all workspaces."""

import atexit
import json
import re
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from pathlib import Path

from sqlite_utils import Database, Migrations

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.store import now
from jupyter_wes.llm.usage import Spending, Usage
from jupyter_wes.workspace.database import open_user_data, timestamp
from jupyter_wes.workspace.records import read_record
from jupyter_wes.workspace.root import Workspace, first_key, private_folder
from jupyter_wes.workspace.storage import keep_spare_room, using_spare_room

_migrations = Migrations("ledger")
_COUNTS = [field.name for field in fields(Usage)]
_SUMS = ", ".join(
    [*(f"sum({name})" for name in _COUNTS), "total(cost), count(*), sum(cost IS NULL), sum(NOT complete)"]
)
_COLUMNS = {"request": "id", "workspace": "project", "day": "date(at, 'localtime')"}
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
_OUTCOME = ", ".join(f"{name} = :{name}" for name in (*_COUNTS, "cost", "complete", "estimate"))
_FINISH = f"UPDATE requests SET {_OUTCOME} WHERE id = :id"
_owed: dict[Path, dict[int, dict[str, object]]] = {}  # By home and request, the usage that is not written yet.
_owing = threading.Lock()


@_migrations(name="001_create")
def _create(db: Database) -> None:
    counts = ("input", "cache_read", "cache_write", "output", "cache_write_1h", "thinking")
    db.create_table(
        "requests",
        {"id": int, "at": str, "workspace": str, "conversation": str, "turn": int, "model": str, "purpose": str}
        | dict.fromkeys(("complete", *counts), int)
        | {"cost": float},
        pk="id",
        defaults=dict.fromkeys(("complete", *counts, "cost"), 0),
    ).create_index(["at"])


@_migrations(name="002_estimate")
def _estimate(db: Database) -> None:
    """US dollars, for a reply that came without usage. Only the day's limit counts it."""
    db.execute("ALTER TABLE requests ADD COLUMN estimate FLOAT NOT NULL DEFAULT 0")


@_migrations(name="003_project")
def _project(db: Database) -> None:
    """The key of the workspace, which stays when it moves. `workspace` is where it was at the time."""
    db.execute("ALTER TABLE requests ADD COLUMN project TEXT")
    for (root,) in db.execute("SELECT DISTINCT workspace FROM requests").fetchall():
        path = Path(_ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), root))
        db.execute("UPDATE requests SET project = ? WHERE workspace = ?", [first_key(path), root])


@dataclass(frozen=True)
class Group:
    """The requests that share the values in `key`. `at` is the time of the first."""

    key: dict[str, str | int]
    at: str
    spending: Spending


class Ledger:
    def __init__(self, workspace: Workspace) -> None:
        self._home = workspace.home
        self._root = _storable(workspace.root)
        self._project = workspace.key

    def begin(self, conversation: str, turn: int, model: str, purpose: str, cost: float | None) -> int:
        """Log a request before it is sent. It stays incomplete unless `finish` says otherwise."""
        _write_owed(self._home)  # Or the day's limit would not see it.
        with _open(self._home) as db:
            keep_spare_room(self._home)
            query = """INSERT INTO requests (at, workspace, project, conversation, turn, model, purpose, cost)
                       VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
            row = [now(), self._root, self._project, conversation, turn, model, purpose, cost]
            return db.execute(query, row).lastrowid or 0

    def finish(self, request: int, usage: Usage, cost: float | None, complete: bool, estimate: float = 0) -> None:
        """It never fails, since the answer is paid for by now. What cannot be written is, at the next chance."""
        with _owing:
            values = {**asdict(usage), "cost": cost, "complete": complete, "estimate": estimate, "id": request}
            _owed.setdefault(self._home, {})[request] = values
        with suppress(WesError):
            using_spare_room(self._home, lambda: _write_owed(self._home))

    def catch_up(self) -> None:
        with suppress(WesError):
            _write_owed(self._home)

    def take_over(self, source: Workspace, conversations: Sequence[str] | None = None) -> None:
        """Count the requests of `source`, or those of some of its conversations, as this workspace's."""
        query = """UPDATE requests SET project = :new WHERE project = :old
                   AND (:some = 'null' OR conversation IN (SELECT value FROM json_each(:some)))"""
        with _open(self._home) as db:
            db.execute(query, {"new": self._project, "old": source.key, "some": json.dumps(conversations)})

    def places(self) -> dict[str, str]:
        """Where each workspace is now, by its key, which is what a group holds."""
        with _open(self._home) as db:
            rows = db.execute("SELECT project, workspace, max(id) FROM requests GROUP BY project").fetchall()
        records = {key: read_record(self._home, key) for key, *_ in rows}
        return {key: _storable(record.root) if (record := records[key]) else root for key, root, _ in rows}

    def total(self, *, this_workspace: bool = False) -> Spending:
        return sum((group.spending for group in self.grouped(["model"], this_workspace)), Spending())

    def today(self) -> tuple[float, float]:
        """US dollars since local midnight, in all workspaces: as reported, and estimated where nothing was."""
        self.catch_up()
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
        with _open(self._home) as db:
            query = "SELECT total(cost), total(estimate) FROM requests WHERE at >= ?"
            reported, estimated = db.execute(query, [timestamp(midnight)]).fetchone()
        return reported, estimated

    def grouped(self, by: list[str], this_workspace: bool) -> list[Group]:
        """In the order of each group's first request."""
        self.catch_up()
        keys = ", ".join(_COLUMNS.get(name, name) for name in by)
        with _open(self._home) as db:
            rows = db.execute(
                f"""SELECT {keys}, min(at), {_SUMS} FROM requests WHERE NOT ? OR project = ?
                    GROUP BY {keys} ORDER BY min(id)""",
                [this_workspace, self._project],
            ).fetchall()
        groups = []
        for row in rows:
            at, *sums = row[len(by) :]
            spending = Spending(Usage(*sums[: len(_COUNTS)]), *sums[len(_COUNTS) :])
            groups.append(Group(dict(zip(by, row, strict=False)), at, spending))
        return groups


def _storable(root: Path) -> str:
    return root.as_posix().encode("utf-8", "backslashreplace").decode()


def _write_owed(home: Path) -> None:
    with _owing:
        if home in _owed:
            with _open(home) as db, db.atomic():
                db.conn.executemany(_FINISH, _owed[home].values())
            del _owed[home]


@atexit.register
def _write_all_owed() -> None:
    for home in list(_owed):
        with suppress(WesError):
            _write_owed(home)


def _open(home: Path) -> AbstractContextManager[Database]:
    return open_user_data(private_folder(home) / "ledger.db", _migrations)
