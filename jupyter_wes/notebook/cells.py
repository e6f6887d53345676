"""What a notebook's cells define and use, saved or not."""

import re
from dataclasses import replace

from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.notebooks import NotebookGraph, Source
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import NO_ROW, Sources
from jupyter_wes.syntax.document import UnreadableError, is_notebook
from jupyter_wes.syntax.extract import extract
from jupyter_wes.syntax.facts import FileFacts

_READ_CHARACTERS = 20_000
_NO_CODE = re.compile(r"""(?s)#[^\n]*|'''.*?'''|\"\"\".*?\"\"\"|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\"""")
_DOTTED = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)*(?!\w|=[^=])")


class Cells:
    def __init__(self, graph: Graph, sources: Sources) -> None:
        self._graph = graph
        self._sources = sources
        self._facts: dict[str, FileFacts | None] = {}
        self._notebooks: dict[str, NotebookGraph | None] = {}
        self._used: dict[tuple[str, int], list[Symbol]] = {}

    def of(self, path: str) -> NotebookGraph | None:
        """None for a notebook in a language that is not indexed."""
        if path not in self._notebooks:
            facts = self._facts_of(path)
            self._notebooks[path] = NotebookGraph(self._graph, path, facts) if facts else None
        return self._notebooks[path]

    def used_by(self, path: str, cell: int) -> list[Symbol]:
        if (path, cell) not in self._used:
            used = notebook.used_by(cell) if (notebook := self.of(path)) else []
            self._used[path, cell] = [_as_stored(symbol, path) for symbol in used]
        return self._used[path, cell]

    def upstream(self, path: str, cell: int) -> list[Source]:
        sources = notebook.upstream(cell) if (notebook := self.of(path)) else ()
        return [replace(source, symbol=_as_stored(source.symbol, path)) for source in sources]

    def defining(self, path: str, name: str) -> list[Symbol]:
        """The definitions of a name, and for a variable its changes, in the order of the cells."""
        if is_notebook(path):
            return [s for s in self._sources.symbols(path) if s.name == name and s.kind != "section"]
        facts = self._facts_of(path)
        found = [d for d in facts.definitions.values() if d.name == name] if facts else []
        return [
            Symbol(NO_ROW, path, name, d.kind, d.cell, d.line, d.start_line, d.head_line, d.end_line) for d in found
        ]

    def _facts_of(self, path: str) -> FileFacts | None:
        if path not in self._facts:
            try:
                self._facts[path] = extract(path, self._sources.document(path))
            except UnreadableError:  # Another language: its cells are sent, but lead nowhere.
                self._facts[path] = None
        return self._facts[path]


def _as_stored(symbol: Symbol, path: str) -> Symbol:
    """IPython's history is no file, so its definitions cannot be looked up again."""
    return symbol if symbol.path != path or is_notebook(path) else replace(symbol, id=NO_ROW)


def names_in(code: str) -> list[str]:
    """The dotted names, without keywords of calls. No parser is used, since the code may be a fragment or broken."""
    return list(dict.fromkeys(_DOTTED.findall(_NO_CODE.sub('""', code[:_READ_CHARACTERS]))))
