"""Every request to a model, for one user across all workspaces."""

from contextlib import AbstractContextManager
from dataclasses import asdict

from sqlite_utils import Database, Migrations

from jupyter_wes.agent.conversations import now
from jupyter_wes.tokens.usage import Spending, Usage
from jupyter_wes.workspace.database import open_user_data
from jupyter_wes.workspace.root import Workspace, private_folder

_migrations = Migrations("ledger")


@_migrations(name="001_create")
def _create(db: Database) -> None:
    counts = ("input", "cache_read", "cache_write", "output", "cache_write_1h", "thinking")
    db.create_table(
        "requests",
        {
            "id": int,
            "at": str,
            "workspace": str,
            "conversation": str,
            "turn": int,
            "model": str,
            "complete": int,
        }
        | dict.fromkeys(counts, int)
        | {"cost": float},
        pk="id",
        defaults=dict.fromkeys(("complete", *counts, "cost"), 0),
    )


class Ledger:
    def __init__(self, workspace: Workspace) -> None:
        self._home = workspace.home
        self._root = workspace.root.as_posix().encode("utf-8", "backslashreplace").decode()

    def begin(self, conversation: str, turn: int, model: str) -> int:
        """Log a request before it is sent. It stays incomplete unless `finish` says otherwise."""
        with self._open() as db:
            query = "INSERT INTO requests (at, workspace, conversation, turn, model) VALUES (?, ?, ?, ?, ?)"
            return db.execute(query, [now(), self._root, conversation, turn, model]).lastrowid or 0

    def finish(self, request: int, usage: Usage, cost: float | None, complete: bool) -> None:
        with self._open() as db:
            db.table("requests").update(request, {**asdict(usage), "cost": cost, "complete": complete})

    def total(self, *, this_workspace: bool = False) -> Spending:
        with self._open() as db:
            row = db.execute(
                """SELECT sum(input), sum(cache_read), sum(cache_write), sum(output), sum(cache_write_1h),
                          total(cost), count(*), sum(cost IS NULL), sum(NOT complete)
                   FROM requests WHERE NOT ? OR workspace = ?""",
                [this_workspace, self._root],
            ).fetchone()
        sums = [value or 0 for value in row]
        return Spending(Usage(*sums[:5]), float(sums[5]), *sums[6:])

    def _open(self) -> AbstractContextManager[Database]:
        return open_user_data(private_folder(self._home) / "ledger.db", _migrations)
