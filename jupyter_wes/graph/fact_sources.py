"""Where the resolver's facts come from. They are unpacked when first needed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from jupyter_wes.graph.resolve.changes import KEY_BITS
from jupyter_wes.syntax.facts import FileFacts

if TYPE_CHECKING:
    import sqlite3

FactCache = dict[int, tuple[str, FileFacts]]  # By file, with the path and digest that they are from.


class FreshFacts:
    """Facts that are in memory."""

    def __init__(
        self, files: dict[str, int], packed: dict[int, bytes], mentions: dict[str, list[int]], sources: dict[int, str]
    ) -> None:
        self.files = files
        self.packed = packed
        self.mentions = mentions
        self.sources = sources
        self.kernel_imports: dict[str, dict[str, str]] = {}  # By notebook; see `Program.kernel_import`.
        self._loaded: dict[int, FileFacts] = {}

    def facts(self, file: int) -> FileFacts:
        if file not in self._loaded:
            self._loaded[file] = self._load(file)
        return self._loaded[file]

    def source(self, file: int) -> str:
        return self.sources[file]

    def mentioning(self, mention: str) -> list[int]:
        return self.mentions.get(mention, [])

    def _load(self, file: int) -> FileFacts:
        return FileFacts.from_bytes(self.packed[file])


class StoredFacts(FreshFacts):
    """The database's facts. What is `put` takes their place."""

    def __init__(self, connection: "sqlite3.Connection", cache: FactCache) -> None:
        files = dict(connection.execute(f"SELECT path, id << {KEY_BITS} FROM files WHERE is_code"))
        super().__init__(files, {}, {}, {})
        self._stored = set(self.files.values())
        self._connection = connection
        self._cache = cache

    def put(self, path: str, file: int, packed: bytes, mentions: Iterable[str], source: str) -> None:
        self.remove(path)
        self.files[path] = file
        self.packed[file] = packed
        self.sources[file] = source
        for mention in mentions:
            self.mentions.setdefault(mention, []).append(file)

    def remove(self, path: str) -> None:
        file = self.files.pop(path, -1)
        self._stored.discard(file)
        self._loaded.pop(file, None)

    def source(self, file: int) -> str:
        if file not in self._stored:
            return super().source(file)
        (text,) = self._connection.execute("SELECT source FROM sources WHERE file = ?", [file >> KEY_BITS]).fetchone()
        return str(text)

    def mentioning(self, mention: str) -> list[int]:
        rows = (
            self._connection.execute("SELECT file FROM mentions WHERE mention = ?", [mention]) if self._stored else ()
        )
        return super().mentioning(mention) + [
            file for (number,) in rows if (file := number << KEY_BITS) in self._stored
        ]

    def _load(self, file: int) -> FileFacts:
        if file not in self._stored:
            return super()._load(file)
        number = [file >> KEY_BITS]
        (version,) = self._connection.execute("SELECT path || digest FROM files WHERE id = ?", number).fetchone()
        if self._cache.get(file, ("",))[0] != version:
            (packed,) = self._connection.execute("SELECT facts FROM facts WHERE file = ?", number).fetchone()
            self._cache[file] = (version, FileFacts.from_bytes(packed))
        return self._cache[file][1]
