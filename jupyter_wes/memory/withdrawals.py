"""What the user has deleted, edited or undone, so that words said before then cannot bring it back.

The text is gone for good. What stays is twelve bits for each of its telling words: enough to recognise the entry, and
too few to read it.
"""

import hashlib
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from jupyter_wes.memory import rows
from jupyter_wes.memory.entries import KEPT_IN_SLOTS, Layer, Memory, Source
from jupyter_wes.memory.statements import stems


@dataclass(frozen=True)
class Withdrawal:
    at: str
    conversation: str | None
    marks: frozenset[str]

    def is_restated_by(self, text: str) -> bool:
        """It errs towards yes, since the user is shown what was left out."""
        marks = _marks(text)
        shared = len(marks & self.marks)
        return shared > 0 and 2 * shared >= min(len(marks), len(self.marks))

    def may_be_in(self, account: str, conversation: str | None) -> bool:
        """The account of the entry's own conversation can tell of it in any words."""
        return (conversation is not None and conversation == self.conversation) or self.is_restated_by(account)


def withdraw(db: sqlite3.Connection, entries: Iterable[Memory]) -> list[int]:
    """Note that these are taken back, and delete the model's accounts that may tell of them. Returns their ids."""
    new = [
        Withdrawal(rows.now(), memory.conversation, frozenset() if memory.layer in KEPT_IN_SLOTS else _marks(text))
        for memory in entries
        if memory.layer not in (Layer.ENVIRONMENT, Layer.WORKING)
        for text in filter(None, [memory.text, memory.quote])
    ]
    db.executemany(
        "INSERT INTO withdrawals VALUES (?, ?, ?)", [(w.at, w.conversation, " ".join(sorted(w.marks))) for w in new]
    )
    where = "layer = :layer AND source = :source AND NOT pinned"
    accounts = rows.select(db, where, layer=Layer.CONVERSATIONS, source=Source.SETTLEMENT)
    gone = [m.id for m in accounts if any(withdrawal.may_be_in(m.text, m.conversation) for withdrawal in new)]
    rows.delete(db, gone)
    return gone


def withdrawn_since(db: sqlite3.Connection, moment: str) -> list[Withdrawal]:
    found = db.execute("SELECT at, conversation, marks FROM withdrawals WHERE at >= ?", [moment])
    return [Withdrawal(at, conversation, frozenset(marks.split())) for at, conversation, marks in found]


def _marks(text: str) -> frozenset[str]:
    return frozenset(hashlib.sha256(stem.encode()).hexdigest()[:3] for stem in stems(text) or [text.casefold()])
