"""The graph's database: its schema, and the facts kept in it."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from jupyter_wes.graph.model import IndexSummary, Skipped
from jupyter_wes.workspace.database import connect, create_cache
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import explained

# Raise this whenever facts, edges or the schema change. A graph is rebuilt, never migrated.
FORMAT = 9
TOKENIZER = "porter unicode61"

# The id of a symbol, a text or an edge starts with that of its file, so a file's rows are one range.
# An edge's line counts from its source's, so code that only moves keeps its edges. DEFINES is `parent`.
# A section of a document is a symbol that is its own parent, has no short name, and is not counted in `files`.
_SCHEMA = (
    """CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT, digest TEXT, skipped TEXT,
                           is_code INTEGER, symbols INTEGER DEFAULT 0, edges INTEGER DEFAULT 0,
                           flaw TEXT, flawed_words TEXT)""",
    "CREATE TABLE facts (file INTEGER PRIMARY KEY, facts BLOB)",
    "CREATE TABLE sources (file INTEGER PRIMARY KEY, source TEXT)",
    "CREATE TABLE reads (file INTEGER PRIMARY KEY, reads BLOB)",
    "CREATE TABLE definition_reads (file INTEGER PRIMARY KEY, reads BLOB)",
    "CREATE TABLE mentions (mention TEXT, file INTEGER, PRIMARY KEY (mention, file)) WITHOUT ROWID",
    """CREATE TABLE symbols (id INTEGER PRIMARY KEY, parent INTEGER, path TEXT, name TEXT, short_name TEXT, kind TEXT,
                             cell INTEGER, line INTEGER, start_line INTEGER, head_line INTEGER, end_line INTEGER)""",
    "CREATE INDEX symbols_by_name ON symbols (short_name)",
    "CREATE INDEX cells ON symbols (id) WHERE kind = 'cell'",
    """CREATE TABLE edges (id INTEGER PRIMARY KEY, owner INTEGER, kind TEXT, src INTEGER, line INTEGER, dst INTEGER,
                           confidence TEXT, receiver INTEGER)""",
    "CREATE TABLE texts (id INTEGER PRIMARY KEY, words TEXT, names TEXT)",
    f"CREATE VIRTUAL TABLE search USING fts5 (words, names, content=texts, content_rowid=id, tokenize='{TOKENIZER}')",
)
EDGE_INDEXES = {"edges_by_src": "src", "edges_by_dst": "dst"}  # Made once the first edges are in.


def graph_file(workspace: Workspace) -> Path:
    return workspace.state / f"graph-v{FORMAT}.db"


@contextmanager
def open_store(workspace: Workspace) -> Iterator[sqlite3.Connection]:
    file = graph_file(workspace)
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(connect(file))
        except OSError as error:
            raise explained(file, error) from error
        if connection.execute("PRAGMA user_version").fetchone() != (FORMAT,):
            _create(connection, file)
        yield connection


def _create(connection: sqlite3.Connection, file: Path) -> None:
    create_cache(connection, file, _SCHEMA, FORMAT)
    for earlier in range(FORMAT):  # They hold old text, and nothing else would ever delete them.
        for old in file.parent.glob(f"graph-v{earlier}.db*"):
            with suppress(OSError):
                old.unlink()


def summarize(db: sqlite3.Connection) -> IndexSummary:
    skipped = db.execute("SELECT path, skipped FROM files WHERE skipped IS NOT NULL ORDER BY +path").fetchall()
    counts = db.execute(
        "SELECT total(symbols > 0), total(symbols), total(edges + max(symbols - 1, 0)) FROM files"
    ).fetchone()
    files, symbols, edges = map(int, counts)
    return IndexSummary(files, symbols, edges, tuple(Skipped(*row) for row in skipped))
