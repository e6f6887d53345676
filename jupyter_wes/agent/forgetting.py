"""Forgets a memory everywhere: in the store, and in the log of each conversation that it was sent to."""

import json
import re
from collections.abc import Sequence
from typing import Any

from jupyter_wes.agent.conversations import Conversations
from jupyter_wes.memory.store import Memories, UnknownMemoryError
from jupyter_wes.workspace.database import scrub
from jupyter_wes.workspace.root import Workspace


def forget(workspace: Workspace, id: int) -> list[int]:
    """Returns the ids that are gone: the entry's, and those of its history."""
    try:
        gone = Memories(workspace).forget(id)
    except UnknownMemoryError:
        blank(workspace, [id])  # It may be one whose forgetting was cut short.
        raise
    blank(workspace, gone)
    return gone


def blank(workspace: Workspace, ids: Sequence[int]) -> None:
    """Empty these memories' blocks in every conversation. A block that was cut off ends with its line."""
    if not ids or not (workspace.state / "conversations.db").exists():
        return
    opening = rf'<memory id=\\*"(?:{"|".join(map(str, ids))})\\*"[^>]*>'
    block = re.compile(rf"({opening})(?:(?:(?!<memory id=).)*?(?=</memory>)|[^\n]*)", re.DOTALL)
    with Conversations(workspace).database() as db:
        db.execute("PRAGMA secure_delete = ON")
        with db.conn:
            db.execute("BEGIN IMMEDIATE")
            rows = db.execute("SELECT id, event FROM events WHERE instr(event, '<memory id=')")
            for number, event in [row for row in rows if re.search(opening, row[1])]:
                db.execute("UPDATE events SET event = ? WHERE id = ?", [_blanked_event(event, block), number])
        scrub(db.conn)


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
