"""A workspace's conversations: an append-only log of events for each, and the list of them."""

import json
import re
import uuid
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from filelock import BaseFileLock
from sqlite_utils import Database, Migrations

from jupyter_wes.base.errors import BusyError, WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.conversation import encoding
from jupyter_wes.conversation.events import Event, Settled, TurnEnded, TurnStarted
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.memory.store import Memories, UnknownMemoryError
from jupyter_wes.workspace.database import open_user_data, scrub, timestamp
from jupyter_wes.workspace.root import Workspace, private_folder
from jupyter_wes.workspace.storage import NewerStateError, acquire

MAX_FAILURES = 5
RETRY_SECONDS = 300
_NAME_CHARACTERS = 200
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


@_migrations(name="003_unseen")
def _unseen(db: Database) -> None:
    db.create_table("unseen", {"id": int, "conversation": str, "event": str}, pk="id")


def now(ago: float = 0) -> str:
    """`ago` is in seconds."""
    return timestamp(datetime.now(UTC) - timedelta(seconds=ago))


@dataclass(frozen=True)
class ConversationInfo:
    """`title` is its name, else the start of its first question. `active` is the time of its last turn."""

    id: str
    name: str | None
    title: str
    notebook: str | None
    turns: int
    active: str
    unsettled: bool


class ConversationStore:
    """A notebook is named by its workspace path; "" stands for no notebook."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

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

    def is_current(self, conversation: str) -> bool:
        with self.database() as db:
            return bool(db.execute("SELECT 1 FROM current WHERE conversation = ?", [conversation]).fetchone())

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
            row = [conversation, now(), encoding.dumps(event)]
            return db.execute("INSERT INTO events (conversation, at, event) VALUES (?, ?, ?)", row).lastrowid or 0

    def events(self, conversation: str, after: int = 0) -> list[tuple[int, Event]]:
        with self.database() as db:
            query = "SELECT id, event FROM events WHERE conversation = ? AND id > ? ORDER BY id"
            rows = db.execute(query, [conversation, after]).fetchall()
        return [(number, encoding.loads(text)) for number, text in rows]

    def transcript(self, conversation: str) -> Transcript:
        transcript = Transcript()
        replay((event for _, event in self.events(conversation)), transcript)
        return transcript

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
        file = private_folder(self.workspace.state / "locks") / conversation
        return acquire(file, 0.2, _BUSY)  # Long enough to outlast another process's `is_busy`.

    def is_busy(self, conversation: str) -> bool:
        try:
            self.lock(conversation).release()
        except WesError as error:  # Where no lock can be had, no turn can run.
            return isinstance(error, BusyError)
        return False

    def database(self) -> AbstractContextManager[Database]:
        return open_user_data(self.workspace.state / "conversations.db", _migrations)

    def listed(self) -> list[ConversationInfo]:
        """Those with a turn, the latest first."""
        with self.database() as db:
            rows = db.execute(
                """SELECT c.id, name, coalesce(name, title), coalesce(min(current.notebook), c.notebook), turns, active,
                          unsettled
                   FROM conversations c LEFT JOIN current ON current.conversation = c.id
                   WHERE turns > 0 GROUP BY c.id ORDER BY active DESC"""
            ).fetchall()
        return [ConversationInfo(*row[:-1], unsettled=bool(row[-1])) for row in rows]  # type: ignore[misc]

    def find(self, name: str) -> str:
        """The id of the conversation with that name or id."""
        with self.database() as db:
            query = "SELECT id FROM conversations WHERE ? IN (name, id) ORDER BY name IS NULL"
            row = db.execute(query, [clean_text(name)]).fetchone()
        if row is None:
            raise WesError(f"{self.workspace.name} has no conversation {name}. `wes conversations` lists them.")
        return str(row[0])

    def rename(self, name: str, new_name: str) -> None:
        conversation = self.find(name)
        new_name = " ".join(clean_text(new_name).split())
        if not 0 < len(new_name) <= _NAME_CHARACTERS:
            raise WesError(f"A conversation's name has 1 to {_NAME_CHARACTERS} characters.")
        with self.database() as db:
            if not db.execute(
                "UPDATE OR IGNORE conversations SET name = ? WHERE id = ?", [new_name, conversation]
            ).rowcount:
                raise WesError(f"Another conversation is named {new_name}.")

    def delete(self, name: str) -> None:
        """For good, with its account and open work. What it taught, and its rows in the ledger, stay."""
        conversation = self.find(name)
        lock = self.lock(conversation)
        try:
            self._blank(Memories(self.workspace).forget_conversation(conversation))
            with self.database() as db:
                db.execute("PRAGMA secure_delete = ON")
                with db.atomic():
                    db.execute("DELETE FROM events WHERE conversation = ?", [conversation])
                    db.execute("DELETE FROM unseen WHERE conversation = ?", [conversation])
                    db.execute("DELETE FROM current WHERE conversation = ?", [conversation])
                    db.execute("DELETE FROM conversations WHERE id = ?", [conversation])
                scrub(db.conn)
        finally:
            lock.release()

    def is_one_off(self, conversation: str) -> bool:
        with self.database() as db:
            return not db.execute(
                "SELECT 1 FROM conversations WHERE id = ? AND unsettled >= 0", [conversation]
            ).fetchone()

    def due(self, idle_seconds: float, restarted: str) -> list[str]:
        """Unsettled, and left for another, idle for that long, or last used before `restarted`. The oldest first."""
        with self.database() as db:
            rows = db.execute(
                """SELECT id FROM conversations
                   WHERE unsettled AND (NOT failures OR (failures < ? AND failed <= ?))
                     AND (active <= ? OR (notebook IS NOT NULL AND id NOT IN (SELECT conversation FROM current)))
                   ORDER BY active""",
                [MAX_FAILURES, now(RETRY_SECONDS), max(now(idle_seconds), restarted)],
            ).fetchall()
        return [conversation for (conversation,) in rows]

    def note_attempt(self, conversation: str, *, failed: bool) -> None:
        change = "failures = failures + 1, failed = :now" if failed else "unsettled = 0"
        with self.database() as db:
            db.execute(f"UPDATE conversations SET {change} WHERE id = :id", {"id": conversation, "now": now()})

    def exempt(self, conversation: str) -> None:
        """Until its next turn, it is settled only on request."""
        with self.database() as db:
            db.execute("UPDATE conversations SET failures = ? WHERE id = ?", [MAX_FAILURES, conversation])

    def last_edit(self) -> tuple[str, int] | None:
        """The conversation and the turn of the latest edits that have not been undone."""
        with self.database() as db:
            rows = db.execute(
                """SELECT conversation, (SELECT count(*) FROM events t WHERE t.conversation = e.conversation
                                         AND t.id < e.id AND t.event LIKE '{"type": "turn_started"%') AS turn
                   FROM events e WHERE event LIKE '{"type": "changing"%'
                   GROUP BY 1, 2 ORDER BY max(at) DESC, max(id) DESC"""
            ).fetchall()
        transcript = cache(self.transcript)
        for conversation, number in rows:
            turn = transcript(conversation).turns[number - 1]
            if turn.changes and not turn.is_undone:
                return conversation, number
        return None

    def last_settlement(self) -> tuple[str, Settled] | None:
        """The latest that wrote anything, and its conversation."""
        with self.database() as db:
            row = db.execute(
                """SELECT conversation, event FROM events WHERE id > (SELECT max(id) - 5000 FROM events)
                   AND event LIKE '{"type": "settled"%' AND json_extract(event, '$.batch') != ''
                   ORDER BY id DESC LIMIT 1"""
            ).fetchone()
        event = encoding.loads(row[1]) if row else None
        return (row[0], event) if isinstance(event, Settled) else None

    def forget_memory(self, id: int) -> list[int]:
        """Deletes it in the memory and in each log. Returns the ids that are gone: its own, and its history's."""
        try:
            gone = Memories(self.workspace).forget(id)
        except UnknownMemoryError:
            self._blank([id])  # It may be one whose forgetting was cut short.
            raise
        self._blank(gone)
        return gone

    def _blank(self, ids: Sequence[int]) -> None:
        """Empty these memories' blocks in every conversation. A block that was cut off ends with its line."""
        if not ids or not (self.workspace.state / "conversations.db").exists():
            return
        opening = rf'<memory id=\\*"(?:{"|".join(map(str, ids))})\\*"[^>]*>'
        block = re.compile(rf"({opening})(?:(?:(?!<memory id=).)*?(?=</memory>)|[^\n]*)", re.DOTALL)
        with self.database() as db:
            db.execute("PRAGMA secure_delete = ON")
            with db.conn:
                db.execute("BEGIN IMMEDIATE")
                rows = db.execute("SELECT id, event FROM events WHERE instr(event, '<memory id=')")
                for number, event in [row for row in rows if re.search(opening, row[1])]:
                    db.execute("UPDATE events SET event = ? WHERE id = ?", [_blanked_event(event, block), number])
            scrub(db.conn)


def _insert(db: Database, name: str | None, notebook: str | None, settles: bool) -> str:
    new = f"c{uuid.uuid4().hex[:11]}"  # Short enough to type, and never read as a number.
    query = "INSERT OR IGNORE INTO conversations (id, name, created, notebook, unsettled) VALUES (?, ?, ?, ?, ?)"
    db.execute(query, [new, name, now(), notebook, 0 if settles else None])
    return new


def replay(stored: Iterable[Event], transcript: Transcript) -> None:
    try:
        for event in stored:
            transcript.apply(event)
    except (LookupError, AssertionError) as error:  # An event rests on one that is missing.
        raise NewerStateError(encoding.UNREADABLE) from error


def _blanked_event(event: str, block: re.Pattern[str]) -> str:
    try:
        return json.dumps(_blanked(json.loads(event), block))
    except ValueError:  # Damaged already, but it must not keep the text.
        return block.sub(r"\1", event)


def _blanked(value: Any, block: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {key: _blanked(item, block) for key, item in value.items()}
    if isinstance(value, list):
        return [_blanked(item, block) for item in value]
    return block.sub(r"\1", value) if isinstance(value, str) else value
