"""The graph as it would be if the open documents were saved."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from jupyter_wes.graph.queries import Graph, open_graph
from jupyter_wes.graph.update import Update
from jupyter_wes.graph.workers import read_open_document
from jupyter_wes.syntax.document import Document, source_digest
from jupyter_wes.syntax.extract import is_indexed
from jupyter_wes.workspace.root import Workspace


@contextmanager
def open_live_graph(workspace: Workspace, unsaved: Mapping[str, Document]) -> Iterator[Graph]:
    """Unsaved text goes into a copy in memory. A file that the index leaves out, such as an ignored one, stays out."""
    with open_graph(workspace) as stored:
        newer = {
            path: read_open_document(path, document)
            for path, document in unsaved.items()
            if is_indexed(path) and stored.digest(path) not in (None, source_digest(document))
        }
        if not newer:
            yield stored
            return
        with closing(sqlite3.connect(":memory:")) as copy:
            stored.copy_to(copy)
            Update(copy, {}, workspace.root.name).overlay(newer)
            yield Graph(copy, workspace)
