"""A workspace's conversations: an append-only log of events for each."""

import uuid
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import BaseFileLock
from sqlite_utils import Database, Migrations

from jupyter_wes.agent import event_json
from jupyter_wes.agent.events import Event, Settled, TurnEnded, TurnStarted
from jupyter_wes.errors import BusyError, WesError
from jupyter_wes.workspace.database import open_user_data, timestamp
from jupyter_wes.workspace.locks import acquire
from jupyter_wes.workspace.root import Workspace, private_folder

_TITLE_CHARACTERS = 80
_ACTIVE = "active = :now, unsettled = max(unsettled, 1), failures = 0"  # max() of a null is null.
_CHANGES = {
    TurnStarted: f"{_ACTIVE}, turns = turns + 1, title = coalesce(title, :title)",
    TurnEnded: _ACTIVE,
    Settled: "unsettled = min(unsettled, turns > :up_to), failures = 0",
}
_BUSY = "This conversation is busy with another turn or a settlement. Wait for it, or stop it."
_BY_NOTEBOOK = ("current", "answers")
_AT_OR_UNDER = "substr(notebook || '/', 1, length(:old) + 1) = :old || '/'"
_migrations = Migrations("conversations")


@_migrations(name="001_create")
def _create(db: Database) -> None:
    # `active` is the time of the last turn. `unsettled` is 1 while a turn awaits settlement, and null for a one-off.
    columns = {"id": str, "name": str, "created": str, "notebook": str, "title": str, "turns": int, "active": str}
    settlement = {"unsettled": int, "failures": int, "failed": str}
    table = db.create_table("conversations", columns | settlement, pk="id", defaults={"turns": 0, "failures": 0})
    table.create_index(["name"], unique=True)
    db.create_table("current", {"notebook": str, "conversation": str}, pk="notebook")
    db.create_table("events", {"id": int, "conversation": str, "at": str, "event": str}, pk="id").create_index(
        ["conversation"]
    )


@_migrations(name="002_answers")
def _answers(db: Database) -> None:
    columns = {"notebook": str, "cell": str, "key": str, "value": str, "conversation": str, "turn": int}
    db.create_table("answers", columns, pk=("notebook", "cell", "key"))
    db.execute(
        """CREATE TRIGGER answers_go_with_their_conversation AFTER DELETE ON conversations
           BEGIN DELETE FROM answers WHERE conversation = old.id; END"""
    )


def now(ago: float = 0) -> str:
    """`ago` is in seconds."""
    return timestamp(datetime.now(UTC) - timedelta(seconds=ago))


class Conversations:
    """A notebook is named by its workspace path; "" stands for no notebook."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def named(self, name: str | None) -> str:
        """The conversation with that name or id, created if need be. Without a name, a one-off."""
        with self.database() as db:
            find = "SELECT id FROM conversations WHERE ? IN (name, id) ORDER BY name IS NULL"
            if found := db.execute(find, [name]).fetchone():
                return str(found[0])
            new = _insert(db, name, None, settles=name is not None)
            return str(db.execute(find, [name or new]).fetchone()[0])

    def current(self, notebook: str) -> str | None:
        with self.database() as db:
            row = db.execute("SELECT conversation FROM current WHERE notebook = ?", [notebook]).fetchone()
        return row[0] if row else None

    def start(self, notebook: str) -> str:
        """Give the notebook a new current conversation. The old one stays in the log."""
        with self.database() as db:
            conversation = _insert(db, None, notebook, settles=True)
        self.make_current(notebook, conversation)
        return conversation

    def make_current(self, notebook: str, conversation: str) -> None:
        with self.database() as db, db.atomic():
            db.execute("INSERT OR REPLACE INTO current VALUES (?, ?)", [notebook, conversation])
            query = "UPDATE conversations SET notebook = ?, unsettled = coalesce(unsettled, turns > 0) WHERE id = ?"
            db.execute(query, [notebook, conversation])

    def follow_rename(self, old: str, new: str) -> None:
        """A notebook, or a folder of them, has moved."""
        with self.database() as db, db.atomic():
            for table in _BY_NOTEBOOK:
                change = f"UPDATE OR REPLACE {table} SET notebook = :new || substr(notebook, length(:old) + 1)"
                db.execute(f"{change} WHERE {_AT_OR_UNDER}", {"old": old, "new": new})

    def release(self, path: str) -> None:
        """A notebook, or a folder of them, is gone. Its conversations stay in the log, but a namesake starts anew."""
        with self.database() as db, db.atomic():
            for table in _BY_NOTEBOOK:
                db.execute(f"DELETE FROM {table} WHERE {_AT_OR_UNDER}", {"old": path})

    def append(self, conversation: str, event: Event) -> int:
        with self.database() as db, db.atomic():
            if change := _CHANGES.get(type(event)):
                title = " ".join(event.question[:_TITLE_CHARACTERS].split()) if isinstance(event, TurnStarted) else None
                values = {"id": conversation, "now": now(), "title": title, "up_to": getattr(event, "up_to", 0)}
                db.execute(f"UPDATE conversations SET {change} WHERE id = :id", values)
            row = [conversation, now(), event_json.dumps(event)]
            return db.execute("INSERT INTO events (conversation, at, event) VALUES (?, ?, ?)", row).lastrowid or 0

    def events(self, conversation: str, after: int = 0) -> list[tuple[int, Event]]:
        with self.database() as db:
            query = "SELECT id, event FROM events WHERE conversation = ? AND id > ? ORDER BY id"
            rows = db.execute(query, [conversation, after]).fetchall()
        return [(number, event_json.loads(text)) for number, text in rows]

    def titles(self) -> dict[tuple[str, int | None], str]:
        """The start of each question, by conversation and turn. Under no turn: the name, else the first question."""
        with self.database() as db:
            names = db.execute("SELECT id, name FROM conversations WHERE name IS NOT NULL").fetchall()
            questions = db.execute(
                """SELECT conversation, row_number() OVER (PARTITION BY conversation ORDER BY id),
                          substr(json_extract(event, '$.question'), 1, ?)
                   FROM events WHERE event LIKE '{"type": "turn_started"%'""",
                [_TITLE_CHARACTERS],
            ).fetchall()
        titles = {(conversation, turn): " ".join(text.split()) for conversation, turn, text in questions}
        firsts = {(conversation, None): title for (conversation, turn), title in titles.items() if turn == 1}
        return {**titles, **firsts, **{(conversation, None): name for conversation, name in names}}

    def lock(self, conversation: str) -> BaseFileLock:
        """Held for a turn, and released by the system if the process dies."""
        file = private_folder(self._workspace.state / "locks") / conversation
        return acquire(file, 0.2, _BUSY)  # Long enough to outlast another process's `is_busy`.

    def is_busy(self, conversation: str) -> bool:
        try:
            self.lock(conversation).release()
        except WesError as error:  # Where no lock can be had, no turn can run.
            return isinstance(error, BusyError)
        return False

    def database(self) -> AbstractContextManager[Database]:
        return open_user_data(self._workspace.state / "conversations.db", _migrations)


def _insert(db: Database, name: str | None, notebook: str | None, settles: bool) -> str:
    new = f"c{uuid.uuid4().hex[:11]}"  # Short enough to type, and never read as a number.
    query = "INSERT OR IGNORE INTO conversations (id, name, created, notebook, unsettled) VALUES (?, ?, ?, ?, ?)"
    db.execute(query, [new, name, now(), notebook, 0 if settles else None])
    return new


def follow_move(old: Path, new: Path) -> None:
    """A notebook keeps its conversation when it, or its folder, is renamed within a workspace."""
    if (new.is_dir() or new.suffix == ".ipynb") and (not old.exists() or old.samefile(new)):
        workspace = Workspace.find(new.parent)
        if Workspace.find(next(folder for folder in old.parents if folder.is_dir())) == workspace:
            Conversations(workspace).follow_rename(workspace.former(old), workspace.relative(new))


def follow_deletion(gone: Path) -> None:
    if gone.suffix in ("", ".ipynb") and gone.parent.is_dir() and not gone.exists():
        workspace = Workspace.find(gone.parent)
        Conversations(workspace).release(workspace.relative(gone))
