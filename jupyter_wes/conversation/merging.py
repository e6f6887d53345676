"""Copies conversations from one project's log into another's, with their paths and memory ids made right for it."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any

from sqlite_utils import Database

from jupyter_wes.conversation import encoding
from jupyter_wes.conversation.events import Rerooted
from jupyter_wes.conversation.store import ConversationStore, now

_MEMORY_BLOCK = re.compile(r'(?<=<memory id=")\d+(?=")')
_MEMORY_IDS = ("added", "merged", "superseded")
_ITEM_KEYS = ("seeds", "pinned", "dropped")  # Each is `path::name`.
_NO_MEMORY = 0
_MOST_LOCKED = 50


@dataclass(frozen=True)
class Translation:
    """`memory_ids` is None if they stay the same. An id that it lacks is of an entry that did not come along."""

    path: Callable[[str], str]
    memory_ids: Mapping[int, int] | None

    def event(self, text: str) -> str:
        try:
            return json.dumps(self._value(json.loads(text)))
        except ValueError:  # It is damaged, and stays so.
            return text

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if isinstance(value, dict) and value.get("type") != "json":  # That is a model's own, such as arguments.
            return {name: self._field(value, name) for name in value}
        if isinstance(value, str) and (ids := self.memory_ids) is not None:
            return _MEMORY_BLOCK.sub(lambda match: str(ids.get(int(match[0]), _NO_MEMORY)), value)
        return value

    def _field(self, owner: dict[str, Any], name: str) -> Any:
        value = owner[name]
        is_subject = name == "subject" and owner.get("kind") != "shell"
        if value and (name == "path" or is_subject or (name == "name" and value == owner.get("path"))):
            return self.path(value)
        if name == "paths" or (owner.get("type") == "undone" and name in ("left", "lost")):
            return [self.path(path) for path in value]
        if name in _ITEM_KEYS and owner["type"] in ("slice", "steering"):
            return [self._item_key(key) for key in value]
        if owner.get("type") == "settled" and self.memory_ids is not None:
            if name in _MEMORY_IDS:
                return [self.memory_ids[number] for number in value if number in self.memory_ids]
            if name == "batch":  # What it did can no longer be taken back as one.
                return ""
        return self._value(value)

    def _item_key(self, key: str) -> str:
        path, separator, name = key.partition("::")
        return self.path(path) + separator + (self.path(name) if name == path else name)


def conversations_of(store: ConversationStore, notebook: str | None = None) -> list[str]:
    """Those of one notebook, or all."""
    query = """SELECT id FROM conversations c LEFT JOIN current ON current.conversation = c.id
               WHERE :it IS NULL OR coalesce(current.notebook, c.notebook) = :it GROUP BY id"""
    with store.database() as db:
        return [conversation for (conversation,) in db.execute(query, {"it": notebook})]


def all_locked(store: ConversationStore, conversations: Collection[str]) -> AbstractContextManager[object]:
    """Raises `BusyError` if a turn is under way. Each lock is an open file, so only the latest are held."""
    latest = [info.id for info in store.listed() if info.id in conversations][:_MOST_LOCKED]
    with ExitStack() as stack:
        for conversation in latest:
            stack.callback(store.lock(conversation).release)
        return stack.pop_all()


def copy_conversations(
    source: ConversationStore, target: ConversationStore, translation: Translation, notebook: str | None = None
) -> None:
    """In one transaction. One that the target has already is left as it is, so this can be done again."""
    wanted = set(conversations_of(source, notebook)) - set(conversations_of(target))
    with source.database() as old, target.database() as new, new.atomic():
        for row in old["conversations"].rows:
            if row["id"] in wanted:
                name = _free_name(new, row["name"], row["id"])
                _insert(new, "conversations", {**_rebased(row, translation), "name": name})
        for row in old.query("SELECT conversation, at, event FROM events ORDER BY id"):
            if row["conversation"] in wanted:
                _insert(new, "events", {**row, "event": translation.event(row["event"])})
        if (former := translation.path(".")) != ".":
            event = encoding.dumps(Rerooted(former))
            for conversation in sorted(wanted):
                _insert(new, "events", {"conversation": conversation, "at": now(), "event": event})
        new.execute("DELETE FROM current WHERE conversation IN (SELECT id FROM conversations WHERE NOT turns)")
        for table in old.tables:
            if "notebook" in table.columns_dict and table.name != "conversations":
                for row in table.rows:
                    if notebook in (None, row["notebook"]):
                        _insert(new, table.name, _rebased(row, translation))


def _rebased(row: dict[str, Any], translation: Translation) -> dict[str, Any]:
    return {**row, "notebook": row["notebook"] and translation.path(row["notebook"])}


def _free_name(db: Database, name: str | None, conversation: str) -> str | None:
    is_taken = db.execute("SELECT 1 FROM conversations WHERE name = ?", [name]).fetchone()
    return f"{name} ({conversation})" if is_taken else name


def _insert(db: Database, table: str, row: dict[str, Any]) -> None:
    db.execute(f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
