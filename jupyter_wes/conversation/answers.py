"""The answers of `%wes` cells that are kept under the home, by notebook, cell and question."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.workspace.root import Workspace

_KEY = "substr(key, 1, instr(key || '@', '@') - 1)"  # Without the inputs.


class TurnId(NamedTuple):
    conversation: str
    number: int


class CellAnswers:
    """A cell may go by several names, the surest first. A question has one answer for each of its `inputs`."""

    def __init__(self, workspace: Workspace) -> None:
        self._database = ConversationStore(workspace).database

    def find(self, notebook: str, names: Sequence[str], key: str) -> list[tuple[Any, TurnId | None]]:
        query = f"SELECT value, conversation, turn FROM answers WHERE notebook = ? AND cell = ? AND {_KEY} = ?"
        with self._database() as db, suppress(ValueError):
            for name in names:
                if rows := db.execute(query, [notebook, name, key]).fetchall():
                    return [(json.loads(value), TurnId(*turn) if turn[0] else None) for value, *turn in rows]
        return []

    def keep(self, notebook: str, names: Sequence[str], key: str, inputs: str, value: Any, turn: TurnId | None) -> None:
        with self._database() as db, db.atomic():
            for name in names:
                row = [notebook, name, f"{key}@{inputs}" if inputs else key, json.dumps(value), *(turn or (None, None))]
                db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)", row)

    def held_by(self, notebook: str, name: str) -> set[tuple[str, str]]:
        query = f"SELECT cell, {_KEY} FROM answers WHERE notebook = ? AND cell = ?"
        with self._database() as db:
            return set(db.execute(query, [notebook, name]))

    def forget(self, notebook: str, names_and_keys: Iterable[tuple[str, str]]) -> None:
        with self._database() as db, db.atomic():
            for name, key in names_and_keys:
                db.execute(f"DELETE FROM answers WHERE notebook = ? AND cell = ? AND {_KEY} = ?", [notebook, name, key])
