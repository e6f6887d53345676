"""Flags the entries whose code has changed since they were written."""

from dataclasses import astuple, replace

from jupyter_wes.graph.queries import Graph
from jupyter_wes.memory.rows import Tie
from jupyter_wes.memory.schema import reading, writing
from jupyter_wes.memory.store import Memories
from jupyter_wes.memory.ties import Code

_GONE = ""  # Equal to no file's digest, so a symbol that has vanished is looked for each time.


def refresh_stale(memories: Memories, graph: Graph) -> None:
    """Reads only the files that differ from when they were last compared, and writes only what changed."""
    with reading(memories.workspace) as db:
        if db is None:
            return
        files = [
            file for file in db.execute("SELECT DISTINCT path, seen FROM ties") if graph.digest(file[0]) != file[1]
        ]
        query = "SELECT DISTINCT path, name, digest, seen, stale FROM ties WHERE path = ? AND seen = ?"
        ties = [Tie(*row) for file in files for row in db.execute(query, file)]
    code = Code(graph)
    changed = [(*astuple(new), *astuple(old)) for old in ties if (new := _compared(old, code)) != old]
    if changed:
        with writing(memories.workspace) as db:
            db.executemany(
                """UPDATE OR REPLACE ties SET (path, name, digest, seen, stale) = (?, ?, ?, ?, ?)
                   WHERE (path, name, digest, seen, stale) = (?, ?, ?, ?, ?)""",
                changed,
            )


def _compared(tie: Tie, code: Code) -> Tie:
    if found := code.at(tie.path, tie.name):
        return replace(tie, seen=found.seen, stale=found.digest != tie.digest)
    return code.moved(tie) or replace(tie, seen=_GONE, stale=True)
