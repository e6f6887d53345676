"""The graph's database: its schema, and the facts kept in it."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from sqlite_utils import Database, Migrations

from jupyter_wes.graph.model import IndexSummary, Skipped
from jupyter_wes.syntax.facts import FileFacts
from jupyter_wes.workspace.database import open_database
from jupyter_wes.workspace.root import Workspace

# Raise this whenever facts, edges or the schema change. A graph is rebuilt, never migrated.
FORMAT = 1
SYMBOLS_PER_FILE = 1 << 24  # A symbol's id is its file's id times this, plus its index in the file.

_migrations = Migrations("graph")


@_migrations()
def create(db: Database) -> None:
    db.create_table(
        "files",
        {"id": int, "path": str, "stamp": str, "digest": str, "skipped": str, "facts": bytes},
        pk="id",
    ).create_index(["path"], unique=True)
    symbols = db.create_table(
        "symbols",
        {"id": int, "path": str, "name": str, "kind": str, "cell": int}
        | {
            "line": int,
            "start_line": int,
            "head_line": int,
            "end_line": int,
            "short_name": str,
            "parent": int,
        },
        pk="id",
    )
    symbols.create_index(["short_name"])
    edges = db.create_table(
        "edges", {"kind": str, "src": int, "line": int, "dst": int, "confidence": str, "receiver": int}
    )
    edges.create_index(["src"])
    edges.create_index(["dst"])


def graph_file(workspace: Workspace) -> Path:
    return workspace.state / f"graph-v{FORMAT}.db"


def open_store(workspace: Workspace) -> AbstractContextManager[Database]:
    return open_database(graph_file(workspace), _migrations)


def summarize(db: Database) -> IndexSummary:
    skipped = db.execute("SELECT path, skipped FROM files WHERE skipped IS NOT NULL ORDER BY path").fetchall()
    files, symbols, edges = (db.table(name).count for name in ("files", "symbols", "edges"))
    return IndexSummary(files - len(skipped), symbols, edges, tuple(Skipped(*row) for row in skipped))


class StoredFacts(Mapping[str, FileFacts]):
    """The facts of every indexed file, loaded when first needed. `overlay` takes the place of stored ones."""

    def __init__(self, db: Database, overlay: Mapping[str, FileFacts]) -> None:
        self._db = db
        self._loaded = dict(overlay)
        self.ids: dict[str, int] = dict(db.execute("SELECT path, id FROM files WHERE skipped IS NULL"))
        self._paths = dict.fromkeys(sorted({*self.ids, *overlay}))

    def __getitem__(self, path: str) -> FileFacts:
        if path not in self._loaded:
            (blob,) = self._db.execute("SELECT facts FROM files WHERE id = ?", [self.ids[path]]).fetchone()
            self._loaded[path] = FileFacts.from_bytes(blob)
        return self._loaded[path]

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def symbol_id(self, ref: tuple[str, int]) -> int:
        return self.ids[ref[0]] * SYMBOLS_PER_FILE + ref[1]
