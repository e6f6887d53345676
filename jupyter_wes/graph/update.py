"""One update of the graph: store the files that changed, then resolve them and whatever read what changed."""

import marshal
import sqlite3
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any

from jupyter_wes.graph.fact_sources import FactCache, StoredFacts
from jupyter_wes.graph.pool import Pool
from jupyter_wes.graph.resolve.changes import (
    FILE,
    KEY_BITS,
    KEY_MASK,
    STEPS,
    changed_content,
    changed_counts,
    changed_facts,
    changed_layout,
    fact,
    mentions_of,
)
from jupyter_wes.graph.results import Reading, Resolution
from jupyter_wes.graph.scanner import Found
from jupyter_wes.graph.store import EDGE_INDEXES

_IDENTITY = 6  # The columns of a symbol that come before its place.
_FEW_FACTS = 12  # Up to here, searching the bytes for each fact beats unpacking them.


class Update:
    """Runs inside the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection, cache: FactCache, root_name: str) -> None:
        self._sql = connection
        self._root_name = root_name
        self._source = StoredFacts(connection, cache)
        self._paths_before = set(self._source.files)
        self._is_first = not self._paths_before
        self._changed_facts: set[int] = set()
        self._gained = Counter[str]()  # By mention, how many more files have it than before.
        self._stale: dict[int, set[int]] = {}  # By file, the keys of the definitions to resolve.

    def run(self, differences: dict[str, Found | None], progress: Callable[[int, int], None]) -> list[tuple[str, str]]:
        """Returns the path and name of each definition that was resolved again."""
        for path in [path for path, file in differences.items() if file is None]:
            self._replace(path, "", Reading(skipped=""))
            self._sql.execute("DELETE FROM files WHERE path = ?", [path])
        # The largest go first, so that no worker is left alone with one.
        touched = sorted(((path, file) for path, file in differences.items() if file), key=lambda one: -one[1].size)
        with Pool(len(touched), sum(file.size for _, file in touched)) as pool:
            readings = pool.map("read", [(path, file.real_path, self._digest(path)) for path, file in touched])
            for done, row in enumerate(readings):
                progress(done, 2 * len(touched))
                path, file = touched[done]
                reading = Reading(*row)
                if reading.facts is None and reading.skipped is None and reading.sections is None:
                    self._sql.execute("UPDATE files SET stamp = ? WHERE path = ?", [file.stamp, path])
                else:
                    self._replace(path, file.stamp, reading)
            return self._resolve_stale(pool, progress)

    def overlay(
        self, readings: dict[str, Reading], kernel_imports: dict[str, dict[str, str]], corrected: set[str]
    ) -> None:
        """For text that is in no file, and for the files whose imports a kernel has `corrected`."""
        self._source.kernel_imports = kernel_imports
        self._changed_facts.update(fact(self._source.files[path], FILE) for path in corrected)
        for path, reading in readings.items():
            self._replace(path, "", reading)
        with Pool(0, 0) as pool:
            self._resolve_stale(pool, lambda done, total: None)

    def _digest(self, path: str) -> str | None:
        row = self._sql.execute("SELECT digest FROM files WHERE path = ?", [path]).fetchone()
        return row[0] if row else None

    def _resolve_stale(self, pool: Pool, progress: Callable[[int, int], None]) -> list[tuple[str, str]]:
        if self._source.files.keys() != self._paths_before:
            self._changed_facts |= changed_layout(self._paths_before, self._source.files)
        for mention, gained in self._gained.items():
            count = len(self._source.mentioning(mention))
            self._changed_facts |= changed_counts(mention, count - gained, count)
        self._find_readers()
        paths = sorted(path for path, file in self._source.files.items() if file in self._stale)
        files = [self._source.files[path] for path in paths]
        results = self._resolve(files, pool)
        self._begin_first_index()
        for done, (file, resolution) in enumerate(results):
            progress(len(files) + done, 2 * len(files))
            self._store_edges(file, *resolution)
        pool.dismiss()
        for name, column in EDGE_INDEXES.items():
            self._sql.execute(f"CREATE INDEX IF NOT EXISTS {name} ON edges ({column})")
        stale = [(path, file, key) for path, file in zip(paths, files, strict=True) for key in self._stale[file]]
        return sorted((path, d.name) for path, ref, key in stale if (d := self._source.facts(ref).definitions.get(key)))

    def _replace(self, path: str, stamp: str, reading: Reading) -> None:
        sql = self._sql
        files = self._source.files
        old = self._source.facts(files[path]) if path in files else None  # While its row has the old digest.
        sql.execute(
            """INSERT INTO files (path, stamp, digest, skipped, is_code, symbols, flaw, flawed_words)
               VALUES (:path, :stamp, :digest, :skipped, :is_code, :n, :flaw, :flawed_words)
               ON CONFLICT (path) DO UPDATE SET stamp = :stamp, digest = :digest, skipped = :skipped,
                                                is_code = :is_code, symbols = :n,
                                                flaw = :flaw, flawed_words = :flawed_words,
                                                edges = CASE WHEN :n > 0 THEN edges ELSE 0 END""",
            {
                "path": path,
                "stamp": stamp,
                "digest": reading.digest,
                "skipped": reading.skipped,
                "is_code": reading.facts is not None,
                "n": len(reading.symbols),
                "flaw": reading.flaw,
                "flawed_words": reading.flawed_words,
            },
        )
        (number,) = sql.execute("SELECT id FROM files WHERE path = ?", [path]).fetchone()
        file = number << KEY_BITS
        if old and not reading.facts:
            sql.execute("DELETE FROM edges WHERE id BETWEEN ? AND ?", [file, file | KEY_MASK])
        rows = (*reading.symbols, *(reading.sections or ()))
        self._store_symbols(file, [(file | key, file | parent, path, *rest) for key, parent, *rest in rows])
        if old:
            for table in ("facts", "sources", *(() if reading.facts else ("reads", "definition_reads"))):
                sql.execute(f"DELETE FROM {table} WHERE file = ?", [number])
            self._source.remove(path)
        if reading.facts:
            self._source.put(path, file, reading.facts, reading.mentions, reading.source)
            self._stale[file] = set()
            sql.execute("INSERT INTO facts VALUES (?, ?)", [number, reading.facts])
            sql.execute("INSERT INTO sources VALUES (?, ?)", [number, reading.source])
        self._store_words(file, reading.words)
        if not self._is_first and (old or reading.facts):
            new = self._source.facts(file) if reading.facts else None
            self._changed_facts |= changed_facts(file, old, new)
            if new:
                removed = old.definitions.keys() - new.definitions.keys() if old else set()
                self._stale[file] = changed_content(old, new) | removed
            before = mentions_of(old) if old else set()
            self._store_mentions(number, before - reading.mentions, reading.mentions - before)

    def _store_mentions(self, number: int, gone: Set[str], added: Set[str]) -> None:
        self._sql.executemany("DELETE FROM mentions WHERE mention = ? AND file = ?", [(m, number) for m in gone])
        self._sql.executemany("INSERT INTO mentions VALUES (?, ?)", [(m, number) for m in added])
        self._gained.subtract(gone)
        self._gained.update(added)

    def _store_symbols(self, file: int, rows: list[tuple[Any, ...]]) -> None:
        """One that has only moved is changed in place, which spares a page of the index of names."""
        sql = self._sql
        old = set(sql.execute("SELECT * FROM symbols WHERE id BETWEEN ? AND ?", [file, file | KEY_MASK]))
        gone = {row[:_IDENTITY] for row in old} - {row[:_IDENTITY] for row in rows} if old else ()
        sql.executemany("DELETE FROM symbols WHERE id = ?", [row[:1] for row in gone])
        sql.executemany(
            """INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (id) DO UPDATE SET cell = excluded.cell, line = excluded.line, end_line = excluded.end_line,
                                              start_line = excluded.start_line, head_line = excluded.head_line""",
            [row for row in rows if row not in old],
        )

    def _store_words(self, file: int, words: Sequence[tuple[int, str, str]]) -> None:
        sql = self._sql
        old = set(sql.execute("SELECT * FROM texts WHERE id BETWEEN ? AND ?", [file, file | KEY_MASK]))
        new = [(file | key, text, names) for key, text, names in words]
        gone = sorted(old.difference(new))
        added = [row for row in new if row not in old]
        sql.executemany("DELETE FROM texts WHERE id = ?", [row[:1] for row in gone])
        sql.executemany("INSERT INTO texts VALUES (?, ?, ?)", added)
        if not self._is_first:
            sql.executemany("INSERT INTO search (search, rowid, words, names) VALUES ('delete', ?, ?, ?)", gone)
            sql.executemany("INSERT INTO search (rowid, words, names) VALUES (?, ?, ?)", added)

    def _begin_first_index(self) -> None:
        """What is much quicker in bulk, done while the workers resolve."""
        if self._is_first:
            mentions = self._source.mentions
            rows = ((mention, file >> KEY_BITS) for mention in sorted(mentions) for file in mentions[mention])
            self._sql.executemany("INSERT INTO mentions VALUES (?, ?)", rows)
            self._sql.execute("INSERT INTO search (search) VALUES ('rebuild')")
            for name in EDGE_INDEXES:
                self._sql.execute(f"DROP INDEX IF EXISTS {name}")

    def _find_readers(self) -> None:
        """The definitions whose edges rest on a fact that has changed are stale too."""
        changed = self._changed_facts
        packed = [array("I", [number]).tobytes() for number in changed]

        def is_affected(reads: bytes) -> bool:
            if len(packed) <= _FEW_FACTS and not any(map(reads.__contains__, packed)):
                return False
            return not changed.isdisjoint(memoryview(reads).cast("I"))

        query = "SELECT file, reads FROM reads"
        # Most edits change only what their own file does, which only cells ask.
        if changed <= {fact(file, STEPS) for file in self._stale}:
            query += f" WHERE file IN (SELECT id >> {KEY_BITS} FROM symbols WHERE kind = 'cell')"
        for number, reads in self._sql.execute(query).fetchall() if changed else ():
            if is_affected(reads):
                keys = [key for key, own in self._definition_reads(number << KEY_BITS).items() if is_affected(own)]
                self._stale.setdefault(number << KEY_BITS, set()).update(keys)

    def _definition_reads(self, file: int) -> dict[int, bytes]:
        row = self._sql.execute("SELECT reads FROM definition_reads WHERE file = ?", [file >> KEY_BITS]).fetchone()
        return marshal.loads(row[0]) if row else {}

    def _resolve(self, files: list[int], pool: Pool) -> Iterator[tuple[int, Resolution]]:
        source = self._source
        if self._is_first:  # Later, the workers would need the uncommitted database.
            has_cells = self._sql.execute("SELECT 1 FROM symbols WHERE kind = 'cell'").fetchone()
            sources = source.sources if has_cells else {}  # Only cells ask for a module's steps.
            pool.prepare("load", self._root_name, source.files, source.packed, source.mentions, sources)
            results = pool.map_in_stretches("resolve", [(file,) for file in files])
            return ((file, resolution) for (file,), resolution in results)
        from jupyter_wes.graph.resolve.edges import Resolver
        from jupyter_wes.graph.workers import resolve

        resolver = Resolver(source, self._root_name)

        def again(file: int) -> Resolution:
            stale = self._stale[file]
            kept = {key: reads for key, reads in self._definition_reads(file).items() if key not in stale}
            return resolve(resolver, file, [key for key in source.facts(file).definitions if key in stale], kept)

        return ((file, again(file)) for file in files)

    def _store_edges(self, file: int, edges: list[tuple[Any, ...]], reads: bytes, definition_reads: bytes) -> None:
        sql = self._sql
        number = file >> KEY_BITS
        count, last = 0, file
        if not self._is_first:
            own = f"id BETWEEN {file} AND {file | KEY_MASK}"
            sql.execute(f"DELETE FROM edges WHERE {own} AND owner IN ({','.join(map(str, self._stale[file]))})")
            count, last = sql.execute(f"SELECT count(*), coalesce(max(id), {file}) FROM edges WHERE {own}").fetchone()
        sql.executemany(
            "INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?, ?, ?)", [(n, *e) for n, e in enumerate(edges, last + 1)]
        )
        sql.execute("REPLACE INTO reads VALUES (?, ?)", [number, reads])
        sql.execute("REPLACE INTO definition_reads VALUES (?, ?)", [number, definition_reads])
        sql.execute("UPDATE files SET edges = ? WHERE id = ?", [count + len(edges), number])
