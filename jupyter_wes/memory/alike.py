"""Finds the entries that repeat or contradict one."""

import sqlite3

from jupyter_wes.memory import rows
from jupyter_wes.memory.entries import RULE_LAYERS, Memory
from jupyter_wes.memory.statements import Statement


def alike(db: sqlite3.Connection, new: Memory) -> tuple[list[Memory], list[Memory]]:
    """The entries that say the same, the standing and the newest first; and the standing ones that say the opposite."""
    statement = Statement.of(new.text)
    found = rows.select(db, "gist = :gist ORDER BY superseded_by IS NOT NULL, id DESC", gist=statement.gist)
    peers = [old for old in found if _scope(old) == _scope(new)]
    opposite = [
        old
        for old in peers
        if old.superseded_by is None
        and (old.layer in RULE_LAYERS or old.symbols == new.symbols)
        and statement.contradicts(Statement.of(old.text))
    ]
    return [old for old in peers if Statement.of(old.text) == statement], opposite


def _scope(memory: Memory) -> tuple[str, str | None]:
    if memory.layer in RULE_LAYERS:
        return "rules", None
    return memory.layer, memory.conversation if memory.layer in ("conversations", "working") else None
