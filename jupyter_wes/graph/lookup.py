"""Reads the graph's rows: symbols by name or by file, and their edges."""

import difflib
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice

from jupyter_wes.base.errors import SymbolError
from jupyter_wes.graph.fact_sources import FactCache, StoredFacts
from jupyter_wes.graph.model import Confidence, Edge, EdgeKind, Skipped, Symbol, not_looked_at, place
from jupyter_wes.graph.pairs import Pairs
from jupyter_wes.graph.resolve.changes import KEY_BITS, KEY_MASK, file_of
from jupyter_wes.graph.resolve.languages import language_of
from jupyter_wes.syntax.extract import family_of, is_indexed
from jupyter_wes.workspace.root import Workspace

SYMBOL_COLUMNS = "s.id, s.path, s.name, s.kind, s.cell, s.line, s.start_line, s.head_line, s.end_line"
_IN_ORDER = "ORDER BY s.path, s.cell, s.line, s.name"
_CANDIDATES_LISTED = 20
# A class that merely has a protocol's one method is passed over once any class is known to implement it.
_STANDS = """(e.confidence != 'guess' OR e.kind = 'CALLS' OR NOT EXISTS (
                  SELECT 1 FROM edges o WHERE o.dst = e.dst AND o.kind = e.kind AND o.confidence != 'guess'))"""

_Neighbour = tuple[Symbol, int, Confidence, int | None]


class Lookup:
    def __init__(self, db: sqlite3.Connection, workspace: Workspace) -> None:
        self._db = db
        self.workspace = workspace
        self.kernel_imports: dict[str, dict[str, str]] = {}  # Where a live kernel knows better; see `overlay.py`.
        self._read: dict[tuple[int, tuple[str, ...], bool], list[_Neighbour]] = {}
        self._cell_variables: dict[int, dict[int, list[Symbol]]] = {}

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self._db, self.workspace.root)

    def copies(self, symbol: Symbol) -> list[Symbol]:
        """The same definition in the files that are paired with its own."""
        others = [] if symbol.kind in ("cell", "section") else self.pairs.others(symbol.path)
        found = [s for path in others for s in self.named(path, symbol.short_name) if s.name == symbol.name]
        if symbol.kind != "variable" or not found:
            return found
        own = self.named(symbol.path, symbol.short_name)  # One for each cell that sets it.
        return [found[own.index(symbol)]] if len(found) == len(own) and symbol in own else []

    def shown_as(self, symbol: Symbol) -> Symbol:
        """A copy's definition as its notebook has it."""
        notebooks = self.pairs.notebooks_of(symbol.path)
        return next((s for s in self.copies(symbol)[::-1] if s.path in notebooks), symbol) if notebooks else symbol

    def matching(self, name: str) -> list[Symbol]:
        """The symbols that `name`, `Class.method`, `module.function` or `path::Class.method` can mean."""
        path, _, dotted = name.strip().rpartition("::")
        if not dotted.endswith(".()"):  # That is the name of a call signature in TypeScript.
            dotted = dotted.removesuffix("()")
        path = "/" + path.replace("\\", "/").removeprefix("./")
        named = self._symbols("s.short_name = ?", dotted.rpartition(".")[2])
        named = [s for s in named if path == "/" or f"/{s.path}".endswith(path)]
        named = [s for s in named if f"/{s.path}" == path] or named
        named = [s for s in named if s.kind != "variable"] or named
        found = [s for s in named if language_of(family_of(s.path)).is_named(s, dotted)]
        if path != "/":
            found = [s for s in found if s.name == dotted] or found
        return self.pairs.once(found or [s for s in named if _is_reached_by(s, dotted)])

    def find(self, name: str) -> list[Symbol]:
        """The definitions of the one symbol that `name` means: several if its file defines it again."""
        found = self.matching(name)
        candidates = list({symbol.full_name: symbol for symbol in found}.values())
        if len(candidates) > 1:
            rows = [f"  {s.full_name}  ({place(s.path, s.cell, s.line)})" for s in candidates[:_CANDIDATES_LISTED]]
            if len(candidates) > len(rows):
                rows.append(f"  and {len(candidates) - len(rows)} more")
            raise SymbolError("\n".join([f"{name} is ambiguous. Name one of:", *rows]))
        if not found:
            known = self._db.execute("SELECT DISTINCT name FROM symbols WHERE kind != 'section' ORDER BY name")
            names = [row[0] for row in known]
            close = difflib.get_close_matches(name.rpartition("::")[2], names, 3, 0.75)
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            unread = [one for one in self.unread({re.split(r"[.:]", name)[-1]}) if may_hold_code(one.path)]
            hint += "".join(f" {gap}" for gap in not_looked_at(unread))
            raise SymbolError(
                f"No function, method, class or notebook variable is named {name} in {self.workspace.name}.{hint}"
            )
        return found

    def digest(self, path: str) -> str | None:
        row = self._db.execute("SELECT digest FROM files WHERE path = ?", [path]).fetchone()
        return row[0] if row else None

    def unread(self, names: Collection[str]) -> list[Skipped]:
        """The files that were skipped, and those with one of these names in a part that does not parse."""
        rows = self._db.execute(
            "SELECT path, skipped, flaw, flawed_words FROM files WHERE coalesce(skipped, flaw) NOT NULL ORDER BY +path"
        )
        return [
            Skipped(path, skipped or flaw)
            for path, skipped, flaw, words in rows
            if skipped or any(word in names for word in words.split())
        ]

    def copy_to(self, other: sqlite3.Connection) -> None:
        self._db.backup(other)

    def members(self, cls: Symbol) -> list[Symbol]:
        return self._symbols("s.id BETWEEN ? AND ? AND s.parent = ? AND s.id != s.parent", *file_range(cls.id), cls.id)

    def paths(self) -> list[str]:
        """Every file that is indexed or searched."""
        return [row[0] for row in self._db.execute("SELECT path FROM files WHERE skipped IS NULL ORDER BY path")]

    def in_file(self, path: str) -> list[Symbol]:
        """A file's definitions and sections."""
        row = self._db.execute("SELECT id FROM files WHERE path = ?", [path]).fetchone()
        return self._symbols("s.id BETWEEN ? AND ?", *file_range(row[0] << KEY_BITS)) if row else []

    def named(self, path: str, short_name: str) -> list[Symbol]:
        own = f"s.id BETWEEN f.id << {KEY_BITS} AND f.id << {KEY_BITS} | {KEY_MASK}"
        query = f"SELECT {SYMBOL_COLUMNS} FROM files f JOIN symbols s ON {own} WHERE f.path = ? AND s.short_name = ?"
        return [Symbol(*row) for row in self._db.execute(f"{query} {_IN_ORDER}", [path, short_name])]

    def resembling(self, text: str, most: int) -> list[Symbol]:
        """The definitions whose names hold `text`, whatever its case; the shortest first."""
        where = "instr(lower(s.name), lower(?)) AND s.kind NOT IN ('section', 'module', 'cell')"
        query = f"SELECT {SYMBOL_COLUMNS} FROM symbols s WHERE {where} ORDER BY length(s.name), s.path, s.line LIMIT ?"
        return [Symbol(*row) for row in self._db.execute(query, [text, most])]

    def most_called(self, most: int) -> list[Symbol]:
        rows = self._db.execute(
            f"""SELECT {SYMBOL_COLUMNS} FROM symbols s JOIN (
                    SELECT dst, count(DISTINCT src) AS n FROM edges WHERE kind = 'CALLS' AND confidence != 'guess'
                    GROUP BY dst) ON dst = s.id
                WHERE s.short_name NOT IN ('__init__', 'constructor') ORDER BY n DESC, s.path, s.line"""
        )
        return list(islice((symbol for row in rows if not (symbol := Symbol(*row)).is_test), most))

    def used_in(self, file: int, short_name: str) -> list[tuple[Symbol, int | None, int]]:
        """What a file calls, imports or uses under that name, with the cell and the line; guesses last."""
        rows = self._db.execute(
            f"""SELECT {SYMBOL_COLUMNS}, src.cell, src.line + e.line
                FROM edges e JOIN symbols s ON s.id = e.dst JOIN symbols src ON src.id = e.src
                WHERE e.id BETWEEN ? AND ? AND s.short_name = ? AND e.kind != 'OVERRIDES'
                ORDER BY e.confidence = 'guess', s.path, s.line""",
            [*file_range(file), short_name],
        )
        return [(Symbol(*row), cell, line) for *row, cell, line in rows]

    def symbol(self, ref: int) -> Symbol | None:
        return next(iter(self._symbols("s.id = ?", ref)), None)

    def stored_facts(self, cache: FactCache) -> StoredFacts:
        """For a resolver of one's own, over which other versions of files can be laid."""
        stored = StoredFacts(self._db, cache)
        stored.kernel_imports = self.kernel_imports
        return stored

    def files_naming(self, names: Iterable[str]) -> set[int]:
        """The files whose facts may hold one of these names, whether or not it resolves."""
        names = frozenset(names)
        # marshal puts a string's length before it. A module's name may also follow its package.
        wanted = [(name, bytes([len(name) % 256])) for name in map(str.encode, names)]
        known = _scanned_for(names)
        query = "SELECT id, path || digest FROM files WHERE id IN (SELECT file FROM facts)"
        versions = self._db.execute(query).fetchall() if names else []
        for number, version in versions:
            if version not in known:
                (facts,) = self._db.execute("SELECT facts FROM facts WHERE file = ?", [number]).fetchone()
                known[version] = any(
                    name in facts and any(b + name in facts for b in (n, b"\0", b".", b"/")) for name, n in wanted
                )
        return {number << KEY_BITS for number, version in versions if known[version]}

    def imports(self) -> list[tuple[str, str]]:
        """Each file, with each that it imports from."""
        query = f"""SELECT a.path, b.path FROM (
                        SELECT DISTINCT src >> {KEY_BITS} AS src, dst >> {KEY_BITS} AS dst FROM edges
                        WHERE kind = 'IMPORTS') JOIN files a ON a.id = src JOIN files b ON b.id = dst"""
        return self._db.execute(query).fetchall()

    def edges(self) -> Iterator[Edge]:
        rows = self._db.execute(
            f"""WITH all_edges AS (
                   SELECT kind, src, line, dst, confidence FROM edges e WHERE {_STANDS}
                   UNION ALL SELECT 'DEFINES', parent, 0, id, 'exact' FROM symbols WHERE id != parent)
               SELECT DISTINCT e.kind, s.name, s.path, s.cell, s.line + e.line,
                               d.name, d.path, d.cell, d.line, e.confidence
               FROM all_edges e JOIN symbols s ON s.id = e.src JOIN symbols d ON d.id = e.dst
               ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10"""
        )
        return (Edge(*row) for row in rows)

    def _symbols(self, where: str, *arguments: object) -> list[Symbol]:
        rows = self._db.execute(f"SELECT {SYMBOL_COLUMNS} FROM symbols s WHERE {where} {_IN_ORDER}", arguments)
        return [Symbol(*row) for row in rows]

    def _variables(self, cell: Symbol) -> list[Symbol]:
        """As `members`, but a notebook's rows are read once for all of its cells."""
        if (file := file_of(cell.id)) not in self._cell_variables:
            found = self._cell_variables[file] = {}
            where = "s.id BETWEEN ? AND ? AND s.kind = 'variable'"
            query = f"SELECT s.parent, {SYMBOL_COLUMNS} FROM symbols s WHERE {where}"
            for parent, *row in self._db.execute(query, file_range(file)):
                found.setdefault(parent, []).append(Symbol(*row))
        return self._cell_variables[file].get(cell.id, [])

    def _neighbours(self, symbol: Symbol, *kinds: EdgeKind, outgoing: bool) -> list[_Neighbour]:
        """The other end of each edge, with the edge's line (if it comes in), confidence and receiver."""
        if (key := (symbol.id, kinds, outgoing)) in self._read:  # Every override asks for the same bases.
            return self._read[key]
        near, far = ("src", "dst") if outgoing else ("dst", "src")
        rows = self._db.execute(
            f"""SELECT {SYMBOL_COLUMNS}, s.line + e.line, e.confidence, e.receiver
                FROM edges e JOIN symbols s ON s.id = e.{far}
                WHERE e.{near} = ? AND e.kind IN ({",".join("?" * len(kinds))}) AND {_STANDS}
                {_IN_ORDER}, e.line, e.confidence""",
            [symbol.id, *kinds],
        )
        self._read[key] = [(Symbol(*row), line, confidence, receiver) for *row, line, confidence, receiver in rows]
        return self._read[key]


@lru_cache(maxsize=8)
def _scanned_for(names: frozenset[str]) -> dict[str, bool]:
    """By path and digest. Each check after an edit asks for the same names of libraries."""
    return {}


def may_hold_code(path: str) -> bool:
    """A folder's path ends in a slash."""
    return is_indexed(path) or path.endswith("/")


def file_range(ref: int) -> tuple[int, int]:
    return file_of(ref), ref | KEY_MASK


def _is_reached_by(symbol: Symbol, dotted: str) -> bool:
    """Whether `dotted` is the symbol's name behind its module or packages, as in `click.Context.invoke`."""
    prefix = dotted.removesuffix(f".{symbol.name}")
    modules = iter(re.split(r"[/.]", symbol.path))
    return prefix != dotted and all(part in modules for part in prefix.split("."))
