"""The text behind symbols, as it is now, even while the graph lags behind an edit."""

from dataclasses import replace

from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.syntax.document import Document, UnreadableError, read_document, source_digest
from jupyter_wes.syntax.extract import extract
from jupyter_wes.syntax.facts import Definition


class Sources:
    """`unsaved` holds open notebooks, which take the place of their files."""

    def __init__(self, graph: Graph, unsaved: dict[str, Document]) -> None:
        self._graph = graph
        self._documents = dict(unsaved)
        self._moved: dict[str, list[Definition] | None] = {}

    def lines(self, path: str, cell: int | None) -> list[str]:
        part = self._document(path).part(cell)
        return part.lines if part else []

    def current(self, symbol: Symbol) -> Symbol:
        """`symbol` with the lines that it has now."""
        path = symbol.path
        if path not in self._moved:
            document = self._document(path)
            is_indexed = source_digest(document) == self._graph.digest(path)
            self._moved[path] = None if is_indexed else list(extract(path, document).definitions.values())
        definitions = self._moved[path]
        if definitions is None:
            return symbol
        same_name = [d for d in definitions if d.name == symbol.name]
        if not same_name:
            raise UnreadableError("no longer there")
        d = min(same_name, key=lambda d: (d.cell != symbol.cell, abs(d.line - symbol.line)))
        return replace(
            symbol,
            cell=d.cell,
            line=d.line,
            start_line=d.start_line,
            head_line=d.head_line,
            end_line=d.end_line,
        )

    def _document(self, path: str) -> Document:
        if path not in self._documents:
            self._documents[path] = read_document(self._graph.workspace.locate(path))
        return self._documents[path]
