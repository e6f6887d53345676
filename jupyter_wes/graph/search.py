"""Finds symbols by words: `Search` in the text of definitions and sections, `symbols_like` in their names."""

import re
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property

from jupyter_wes.graph.lookup import SYMBOL_COLUMNS, Lookup, file_range
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.store import TOKENIZER, open_store
from jupyter_wes.syntax.words import searchable, unsplit
from jupyter_wes.workspace.root import Workspace

_CANDIDATES = 200
_NAMES_LIKE = rf"""SELECT {SYMBOL_COLUMNS} FROM symbols s
    WHERE s.name LIKE '%' || :name || '%' ESCAPE '\' AND s.path LIKE '%' || :path ESCAPE '\'
      AND s.kind NOT IN ('module', 'cell', 'section', 'variable') AND instr(s.name, '<') = 0
    ORDER BY NOT (s.short_name LIKE :name || '%' ESCAPE '\' OR s.name LIKE :name || '%' ESCAPE '\'),
             length(s.short_name), length(s.name), s.path
    LIMIT {_CANDIDATES}"""


class Search:
    """The full-text index.

    Ids differ between an updated index and a fresh one, so no result depends on their order.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @classmethod
    @contextmanager
    def over(cls, texts: dict[Symbol, str]) -> Iterator["Search"]:
        """An index in memory, for text that is not saved. The symbols' ids must differ."""
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute(f"CREATE TABLE symbols ({SYMBOL_COLUMNS.replace('s.', '')}, PRIMARY KEY (id))")
            db.execute(f"CREATE VIRTUAL TABLE search USING fts5 (words, tokenize='{TOKENIZER}')")
            db.executemany(
                "INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [(*vars(s).values(),) for s in texts]
            )
            rows = [(symbol.id, searchable(text)) for symbol, text in texts.items()]
            db.executemany("INSERT INTO search (rowid, words) VALUES (?, ?)", rows)
            yield cls(db)

    @cached_property
    def size(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM search_docsize").fetchone()[0])

    def holders(self, term: str, at_most: int) -> set[int] | None:
        """The ids of the texts that have a word in any inflection, or an identifier's words. None if too many do."""
        rows = self._db.execute("SELECT rowid FROM search WHERE search MATCH ? LIMIT ?", [_phrase(term), at_most + 1])
        found = {row[0] for row in rows}
        return found if len(found) <= at_most else None

    def best(
        self, terms: Sequence[str], limit: int, within: Symbol | None = None, kinds: Sequence[str] = ()
    ) -> dict[Symbol, float]:
        """The texts that match any term best, with their BM25 scores. `within` narrows it to that symbol's file."""
        first, last = file_range(within.id) if within else (0, 2**63 - 1)
        of_kinds = f"AND s.kind IN ({','.join('?' * len(kinds))})" if kinds else ""
        rows = self._db.execute(
            f"""SELECT {SYMBOL_COLUMNS}, -round(rank, 9) AS score FROM search JOIN symbols s ON s.id = search.rowid
                WHERE search MATCH ? AND search.rowid BETWEEN ? AND ? {of_kinds}
                ORDER BY score DESC, s.path, s.cell, s.line, s.name LIMIT ?""",
            [" OR ".join(map(_phrase, terms)) or '""', first, last, *kinds, limit],
        )
        return {Symbol(*row): score for *row, score in rows}

    def texts(self, ids: Collection[int]) -> dict[Symbol, str]:
        """Each symbol with its own lines, run together."""
        rows = self._db.execute(
            f"""SELECT {SYMBOL_COLUMNS}, t.words FROM symbols s JOIN texts t ON t.id = s.id
                WHERE s.id IN ({",".join(map(str, ids))}) ORDER BY s.path, s.cell, s.line, s.name"""
        )
        return {Symbol(*row): unsplit(words) for *row, words in rows}


def _phrase(term: str) -> str:
    return '"' + searchable(term).replace('"', " ") + '"'


def symbols_like(workspace: Workspace, typed: str, limit: int) -> list[tuple[Symbol, str]]:
    """Completions for what a user has typed, each with the shortest name that means it alone. Updates nothing."""
    path, _, name = re.sub(r"[\\%_]", r"\\\g<0>", typed).rpartition("::")
    try:
        with open_store(workspace) as db:
            found = {
                s.full_name: s for s in (Symbol(*row) for row in db.execute(_NAMES_LIKE, {"name": name, "path": path}))
            }
            best = sorted(found.values(), key=lambda symbol: symbol.is_test)[:limit]
            return [(symbol, _name_for(symbol, Lookup(db, workspace))) for symbol in best]
    except sqlite3.DatabaseError:  # The next question reports a damaged index, and mends it.
        return []


def _name_for(symbol: Symbol, lookup: Lookup) -> str:
    is_alone = all(other.full_name == symbol.full_name for other in lookup.matching(symbol.name))
    return symbol.name if is_alone else symbol.full_name
