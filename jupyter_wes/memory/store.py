"""A workspace's memory. Each call is one transaction, so processes can share it and a kill loses nothing finished."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple

from jupyter_wes.base.errors import SymbolError, WesError
from jupyter_wes.graph.queries import Graph
from jupyter_wes.memory import gate, rows
from jupyter_wes.memory.entries import LAYERS, Draft, Layer, Memory, Source, Written
from jupyter_wes.memory.gate import RefusedError
from jupyter_wes.memory.rows import AMONG, CURRENT, FILE_NAME, open_file, reading, writing
from jupyter_wes.memory.statements import split_words
from jupyter_wes.memory.ties import Code, Tie, renewed, tied
from jupyter_wes.memory.withdrawals import Withdrawal, withdraw, withdrawn_since
from jupyter_wes.memory.writer import Writer, exempt_from_undo, undo_batch, undo_entry, undo_since, written_by
from jupyter_wes.workspace.database import scrub
from jupyter_wes.workspace.root import Workspace

_QUERY_WORDS = 64


class UnknownMemoryError(WesError):
    def __init__(self, id: int) -> None:
        super().__init__(f"There is no memory {id} in this workspace.")


class Memories:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def reading(self) -> AbstractContextManager[sqlite3.Connection | None]:
        return reading(self.workspace)

    def add(self, draft: Draft) -> Memory:
        """The new entry, or the one that already says so. Raises `RefusedError`."""
        admitted = self._admitted(draft)
        with writing(self.workspace) as db:
            return _get(db, Writer(db, self.workspace, None).put(*admitted))

    def write(self, drafts: Iterable[Draft], batch: str) -> Written:
        """All in one transaction, in order. A slot whose text changed counts as added."""
        admitted = []
        refused = []
        for draft in drafts:
            try:
                admitted.append(self._admitted(draft))
            except RefusedError as error:
                refused.append(str(error))
        with writing(self.workspace) as db:
            writer = Writer(db, self.workspace, batch)
            for draft, ties in admitted:
                writer.put(draft, ties)
            return writer.written(refused)

    def undo(self, batch: str) -> int:
        """Returns how many entries were taken back. One that was since edited, pinned or said again stays."""
        if not self._exists():
            return 0
        with writing(self.workspace) as db:
            before = rows.by_ids(db, written_by(db, batch).added)
            count = undo_batch(db, batch)
            _withdraw_the_gone(db, before)
            return count

    def undo_entry(self, id: int) -> tuple[list[Memory], list[Memory]]:
        """Take back one entry of a settlement, or its replacement. Returns what is gone, and what holds again."""
        with writing(self.workspace) as db:
            entry = _get(db, id).superseded_by or id
            before = rows.by_ids(db, rows.with_history(db, [entry]))
            undo_entry(db, entry)
            after = rows.by_ids(db, before)
            if after == before:
                raise WesError(f"No settlement can be undone for memory {entry}. /forget {entry} deletes it.")
            _withdraw_the_gone(db, before)
        gone = [memory for memory in before.values() if memory.id == entry and after.get(entry) != memory]
        return gone, [
            memory for memory in after.values() if before[memory.id].superseded_by and not memory.superseded_by
        ]

    def unsay(self, conversation: str, since: str) -> int:
        """The user has withdrawn what they said there from that time on. Returns how many entries went with it."""
        if not self._exists():
            return 0
        with writing(self.workspace) as db:
            return undo_since(db, f"{conversation}.", since)

    def withdrawals(self, since: str) -> list[Withdrawal]:
        with self.reading() as db:
            return withdrawn_since(db, since) if db else []

    def batch_starting(self, start: str) -> tuple[str, Written] | None:
        """The batch whose name starts so, and what it wrote."""
        query = "SELECT name FROM batches WHERE substr(name, 1, length(:start)) = :start"
        with self.reading() as db:
            row = db.execute(query, {"start": start}).fetchone() if db else None
            return (row[0], written_by(db, row[0])) if db and row else None

    def is_undone(self, batch: str) -> bool:
        with self.reading() as db:
            return bool(db and db.execute("SELECT 1 FROM batches WHERE name = ? AND undone", [batch]).fetchone())

    def entries(
        self, layer: str | None = None, query: str | None = None, *, history: bool = False, limit: int | None = None
    ) -> list[Memory]:
        """The pinned first, then the newest. A `query` finds entries with all its words, or with it as written."""
        where = ["1" if history else CURRENT]
        if layer is not None:
            layer = gate.layer_named(layer)
            where.append("layer = :layer")
        query = (query or "").strip().encode(errors="replace").decode()
        match = " ".join(f'"{word}"*' for word in split_words(query)[:_QUERY_WORDS])
        if query:
            by_words = "OR id IN (SELECT rowid FROM search WHERE search MATCH :match)" if match else ""
            by_symbol = "OR id IN (SELECT entry FROM ties WHERE instr(path || '::' || name, :query))"
            where.append(f"(instr(lower(text), lower(:query)) {by_symbol} {by_words})")
        clause = f"{' AND '.join(where)} ORDER BY pinned DESC, created DESC, id DESC LIMIT :limit"
        most = -1 if limit is None else max(limit, 0)
        with self.reading() as db:
            return rows.select(db, clause, layer=layer, query=query, match=match, limit=most) if db else []

    def counts(self) -> dict[str, int]:
        """The current entries of every layer."""
        query = f"SELECT layer, count(*) FROM entries WHERE {CURRENT} GROUP BY layer"
        with self.reading() as db:
            return dict.fromkeys(LAYERS, 0) | dict(db.execute(query, {"now": rows.now()}).fetchall() if db else ())

    def by_ids(self, ids: Iterable[int]) -> dict[int, Memory]:
        """Superseded and expired entries too."""
        with self.reading() as db:
            return rows.by_ids(db, ids) if db else {}

    def current(self, ids: Iterable[int]) -> dict[int, Memory]:
        """Those of them that still hold."""
        with self.reading() as db:
            found = rows.select(db, f"{AMONG} AND {CURRENT}", ids=json.dumps(list(ids))) if db else []
        return {memory.id: memory for memory in found}

    def quoting(self, quotes: Iterable[str]) -> list[Memory]:
        """The entries that still hold, and have one of these as their evidence."""
        where = f"evidence IN (SELECT value FROM json_each(:quotes)) AND {CURRENT}"
        tidy = [quote.replace("\r\n", "\n") for quote in quotes]
        with self.reading() as db:
            return rows.select(db, where, quotes=json.dumps(tidy)) if db else []

    def get(self, id: int) -> Memory:
        """Raises `UnknownMemoryError`."""
        with self.reading() as db:
            return _get(db, id)

    def edit(self, id: int, text: str, layer: str | None = None) -> Memory:
        """The user's change, which also renews the entry. The earlier text is not kept."""
        old = self.get(id)
        if old.layer == Layer.ENVIRONMENT:
            raise RefusedError("The environment layer is read from the project, and cannot be edited.")
        draft = gate.admitted(Draft(text, gate.layer_named(layer or old.layer), Source.USER))
        slot = old.slot if draft.layer == old.layer else None
        with writing(self.workspace) as db:
            _get(db, id)
            expires = rows.expiry(draft.layer)
            rows.update(db, id, text=draft.text, layer=draft.layer, source=Source.USER, expires=expires, slot=slot)
            if draft.text != old.text:
                evidence = old.evidence if old.layer == Layer.EXPERIENCE else ""  # The quote stated the old text.
                rows.update(db, id, created=rows.now(), evidence=evidence)
                withdraw(db, [old])
            rows.set_ties(db, id, renewed(self.workspace, rows.ties_of(db, id)))
            exempt_from_undo(db, id)
            return _get(db, id)

    def pin(self, id: int, pinned: bool) -> Memory:
        """A pinned entry comes first in a new conversation, and does not expire."""
        successor = self.get(id).superseded_by
        if successor and pinned:
            raise WesError(f"Memory {id} was superseded by {successor}. Add it again to bring it back.")
        with writing(self.workspace) as db:
            rows.update(db, id, pinned=pinned)
            if pinned:
                exempt_from_undo(db, id)
            return _get(db, id)

    def forget(self, id: int) -> list[int]:
        """Delete an entry, all that it superseded and the accounts that may tell of them. Returns their ids.

        Their text leaves no trace in the files.
        """
        gone = []
        if self._exists():
            with writing(self.workspace) as db:
                gone = rows.with_history(db, [id])
                entries = rows.by_ids(db, gone).values()
                rows.delete(db, gone)
                gone += withdraw(db, entries)
        self.scrub()  # Even for an unknown id: it may be one whose forgetting was cut short.
        if not gone:
            raise UnknownMemoryError(id)
        return gone

    def forget_conversation(self, conversation: str) -> list[int]:
        """Delete its account and its open work for good. The rules and lessons drawn from it stay."""
        gone = self._delete("conversation = :it AND layer IN ('conversations', 'working')", it=conversation)
        self.scrub()
        return gone

    def clear_slot(self, slot: str) -> None:
        self._delete("slot = :slot AND superseded_by IS NULL", slot=slot)

    def scrub(self) -> None:
        """Leave no trace of deleted entries in the files."""
        if self._exists():
            with open_file(self.workspace.state / FILE_NAME) as db:
                with db:  # The search index only marks a word as deleted.
                    db.execute("INSERT INTO search (search) VALUES ('rebuild')")
                scrub(db)

    def _admitted(self, draft: Draft) -> tuple[Draft, list[Tie]]:
        draft = gate.admitted(draft)
        try:
            return draft, tied(self.workspace, draft.symbols)
        except SymbolError as error:
            raise RefusedError(str(error)) from error

    def _exists(self) -> bool:
        return (self.workspace.state / FILE_NAME).exists()

    def _delete(self, where: str, **values: object) -> list[int]:
        if not self._exists():
            return []
        with writing(self.workspace) as db:
            gone = rows.with_history(db, [memory.id for memory in rows.select(db, where, **values)])
            rows.delete(db, gone)
            return gone


class UnsaidMemories(Memories):
    """Reads as it would after `unsay`, and keeps none of that. It is for the preview of an edited question."""

    def __init__(self, workspace: Workspace, conversation: str, since: str) -> None:
        super().__init__(workspace)
        self._unsaid = (f"{conversation}.", since)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        with writing(self.workspace) as db:
            undo_since(db, *self._unsaid)
            yield db
            db.rollback()


def refresh_stale(memories: Memories, graph: Graph) -> None:
    """Flag the entries whose code has changed since they were written.

    It reads only the files that differ from when they were last compared, and writes only what changed.
    """
    with reading(memories.workspace) as db:
        if db is None:
            return
        compared = db.execute("SELECT DISTINCT path, seen FROM ties")
        files = [(path, seen) for path, seen in compared if graph.digest(path) != seen]
        query = "SELECT DISTINCT path, name, digest, seen, stale FROM ties WHERE path = ? AND seen = ?"
        ties = [Tie(*row) for file in files for row in db.execute(query, file)]
    code = Code(graph)
    changed = [(*astuple(new), *astuple(old)) for old in ties if (new := code.compared(old)) != old]
    if changed:
        with writing(memories.workspace) as db:
            db.executemany(
                """UPDATE OR REPLACE ties SET (path, name, digest, seen, stale) = (?, ?, ?, ?, ?)
                   WHERE (path, name, digest, seen, stale) = (?, ?, ?, ?, ?)""",
                changed,
            )


def _withdraw_the_gone(db: sqlite3.Connection, before: dict[int, Memory]) -> None:
    left = rows.by_ids(db, before)
    withdraw(
        db, [memory for memory in before.values() if memory.id not in left and memory.layer != Layer.CONVERSATIONS]
    )


def _get(db: sqlite3.Connection | None, id: int) -> Memory:
    found = rows.by_ids(db, [id]) if db else {}
    if not found:
        raise UnknownMemoryError(id)
    return found[id]
