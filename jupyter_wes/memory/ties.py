"""Ties an entry to the code that it is about, by a digest, so that it can be flagged once that code changes."""

import hashlib
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from posixpath import isabs, normpath

from jupyter_wes.base.errors import SymbolError, WesError
from jupyter_wes.graph.queries import Graph, open_graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.document import source_digest
from jupyter_wes.workspace.root import Workspace

_GONE = ""  # Equal to no file's digest, so a symbol that has vanished is looked for each time.


@dataclass(frozen=True)
class Tie:
    """An entry's hold on a symbol: the digest of its code then, and of its file when that was last compared."""

    path: str
    name: str
    digest: str
    seen: str = ""
    stale: bool = False


class Code:
    """Reads the files as they are now, even if the graph lags behind."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._sources = Sources(graph, {})

    def named(self, symbol: str) -> Tie:
        """For `path::name`, or a shorter name that means one symbol. Raises `SymbolError` otherwise."""
        path, _, name = symbol.rpartition("::")
        if path and not isabs(path) and (tie := self.at(normpath(path), name)):
            return tie
        found = self._graph.find(symbol)[0]
        if tie := self.at(found.path, found.name):
            return tie
        raise SymbolError(f"{symbol} is no longer there.")

    def at(self, path: str, name: str) -> Tie | None:
        try:
            pieces = [
                self._sources.lines(path, symbol.cell)[symbol.start_line - 1 : symbol.end_line]
                for symbol in self._sources.symbols(path)
                if symbol.name == name
            ]
        except (WesError, OSError):
            return None
        code = "\n".join(textwrap.dedent("\n".join(ln.rstrip() for ln in lines if ln.strip())) for lines in pieces)
        digest = hashlib.sha256(code.encode(errors="replace")).hexdigest()[:16]
        return Tie(path, name, digest, source_digest(self._sources.document(path))) if pieces else None

    def moved(self, tie: Tie) -> Tie | None:
        """The same code under the same name, if exactly one other file has it."""
        paths = {symbol.path for symbol in self._graph.matching(tie.name)} - {tie.path}
        same = [found for path in paths if (found := self.at(path, tie.name)) and found.digest == tie.digest]
        return same[0] if len(same) == 1 else None

    def compared(self, tie: Tie) -> Tie:
        """The tie with whether it is stale by now."""
        if found := self.at(tie.path, tie.name):
            return replace(tie, seen=found.seen, stale=found.digest != tie.digest)
        return self.moved(tie) or replace(tie, seen=_GONE, stale=True)


def tied(workspace: Workspace, symbols: Sequence[str]) -> list[Tie]:
    if not symbols:
        return []
    with open_graph(workspace) as graph:
        return list(map(Code(graph).named, symbols))


def renewed(workspace: Workspace, ties: Sequence[Tie]) -> list[Tie]:
    """The same symbols with the code that they have now. One that is gone is let go."""
    if not ties:
        return []
    with open_graph(workspace) as graph:
        code = Code(graph)
        return [found for tie in ties if (found := code.at(tie.path, tie.name) or code.moved(tie))]


def symbols_of(ties: Iterable[Tie]) -> tuple[str, ...]:
    return tuple(sorted({f"{tie.path}::{tie.name}" for tie in ties}))
