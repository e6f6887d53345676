"""Finds symbols by words: `Search` in the text of definitions and sections, `symbols_like` in their names."""

import re
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property

from jupyter_wes.graph.lookup import SYMBOL_COLUMNS, Lookup
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.resolve.changes import KEY_BITS
from jupyter_wes.graph.store import TOKENIZER, open_store
from jupyter_wes.syntax.words import searchable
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
            db.execute(f"CREATE VIRTUAL TABLE search USING fts5 (words, names, tokenize='{TOKENIZER}')")
            db.executemany(
                "INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [(*vars(s).values(),) for s in texts]
            )
            rows = [(symbol.id, searchable(text)) for symbol, text in texts.items()]
            db.executemany("INSERT INTO search (rowid, words) VALUES (?, ?)", rows)
            yield cls(db)

    @cached_property
    def size(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM search_docsize").fetchone()[0])

    def holders(self, term: str) -> list[tuple[int, float, bool]]:
        """The texts that have a word in any inflection, or a phrase: each id, its BM25, and whether its name has it."""
        query = "SELECT rowid, -bm25(search, 1, 0), bm25(search, 0, 1) < 0 FROM search WHERE search MATCH ?"
        return self._db.execute(query, [_phrase(term)]).fetchall()

    def best(self, terms: Sequence[str], limit: int) -> dict[Symbol, float]:
        """The texts that match any term best, with their plain BM25 scores."""
        rows = self._db.execute(
            f"""SELECT {SYMBOL_COLUMNS}, -round(rank, 9) AS score FROM search JOIN symbols s ON s.id = search.rowid
                WHERE search MATCH ? ORDER BY score DESC, s.path, s.cell, s.line, s.name LIMIT ?""",
            [" OR ".join(map(_phrase, terms)) or '""', limit],
        )
        return {Symbol(*row): score for *row, score in rows}

    def symbols(self, ids: Collection[int]) -> list[Symbol]:
        return self._where(f"s.id IN ({','.join(map(str, ids))})", [])

    def paths_with(self, name: str) -> list[str]:
        """The files that have the words of a name side by side."""
        phrase = " ".join(re.findall(r"[^\W_]+", searchable(name)))
        found = f"SELECT rowid >> {KEY_BITS} FROM search WHERE search MATCH ?"
        query = f"SELECT path FROM files WHERE id IN ({found}) ORDER BY path"
        return [row[0] for row in self._db.execute(query, [f'"{phrase}"'])] if phrase else []

    def has_any(self, words: Collection[str]) -> bool:
        query = " OR ".join(f'"{word}"' for word in words)
        return self._db.execute("SELECT 1 FROM search WHERE search MATCH ? LIMIT 1", [query]).fetchone() is not None

    def spelled_like(self, name: str) -> list[Symbol]:
        """The definitions whose own names differ from `name` at most in case and underscores."""
        where = "replace(lower(s.short_name), '_', '') = ? AND s.kind IN ('function', 'method', 'class', 'interface')"
        return self._where(where, [name.lower().replace("_", "")])

    def _where(self, condition: str, arguments: list[str]) -> list[Symbol]:
        query = f"SELECT {SYMBOL_COLUMNS} FROM symbols s WHERE {condition} ORDER BY s.path, s.cell, s.line, s.name"
        return [Symbol(*row) for row in self._db.execute(query, arguments)]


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
