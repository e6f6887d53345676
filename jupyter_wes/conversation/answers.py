"""The answers of `%wes` cells that are kept under the home, by notebook, cell and question."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.workspace.root import Workspace


class TurnId(NamedTuple):
    conversation: str
    number: int


class CellAnswers:
    """A cell may go by several names, the surest first."""

    def __init__(self, workspace: Workspace) -> None:
        self._database = ConversationStore(workspace).database

    def find(self, notebook: str, names: Sequence[str], key: str) -> tuple[Any, TurnId | None] | None:
        query = "SELECT value, conversation, turn FROM answers WHERE notebook = ? AND cell = ? AND key = ?"
        with self._database() as db, suppress(ValueError):
            for name in names:
                for value, conversation, turn in db.execute(query, [notebook, name, key]):
                    return json.loads(value), TurnId(conversation, turn) if conversation else None
        return None

    def keep(self, notebook: str, names: Sequence[str], key: str, value: Any, turn: TurnId | None) -> None:
        with self._database() as db, db.atomic():
            for name in names:
                row = [notebook, name, key, json.dumps(value), *(turn or (None, None))]
                db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)", row)

    def held_by(self, notebook: str, name: str) -> set[tuple[str, str]]:
        with self._database() as db:
            return set(db.execute("SELECT cell, key FROM answers WHERE notebook = ? AND cell = ?", [notebook, name]))

    def forget(self, notebook: str, names_and_keys: Iterable[tuple[str, str]]) -> None:
        with self._database() as db, db.atomic():
            for name, key in names_and_keys:
                db.execute("DELETE FROM answers WHERE notebook = ? AND cell = ? AND key = ?", [notebook, name, key])
