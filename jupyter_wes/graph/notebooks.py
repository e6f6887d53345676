"""How the cells of one notebook depend on one another, as it stands in the editor or in its file."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from jupyter_wes.graph.fact_sources import FreshFacts
from jupyter_wes.graph.lookup import Lookup
from jupyter_wes.graph.model import Confidence, Symbol
from jupyter_wes.graph.resolve.cells import CellFlow
from jupyter_wes.graph.resolve.changes import KEY_BITS, KEY_MASK, file_of, mentions_of
from jupyter_wes.graph.resolve.edges import Resolver
from jupyter_wes.graph.sources import NO_ROW
from jupyter_wes.syntax.facts import FileFacts

_UNSAVED = (KEY_MASK >> 1) << KEY_BITS


@dataclass(frozen=True)
class CellEffects:
    """The notebook's names that running a cell may touch, also through the functions that it calls.

    `changes` are changed in place, and include the other names of the same objects. `reads` are read before the cell
    has bound them. A library's hidden state has a name in angle brackets, such as `<random seed>`.
    """

    binds: frozenset[str]
    changes: frozenset[str]
    deletes: frozenset[str]
    reads: frozenset[str]


@dataclass(frozen=True)
class Source:
    """Another cell that `user` rests on, which `verb`s the name of `symbol` on those lines."""

    user: Symbol
    symbol: Symbol
    verb: str
    lines: tuple[int, ...]
    confidence: Confidence


def effects_alone(path: str, facts: FileFacts, cells: int) -> list[CellEffects]:
    """Of each cell of a notebook, with no project around it."""
    mentions = {mention: [_UNSAVED] for mention in mentions_of(facts)}
    source = FreshFacts({path: _UNSAVED}, {_UNSAVED: facts.to_bytes()}, mentions, {_UNSAVED: facts.source})
    flow = Resolver(source, "").cell_flow(_UNSAVED)
    refs = {d.cell: [_UNSAVED | d.key] for d in facts.definitions.values() if d.kind == "cell"}
    return [_effects(flow, refs.get(cell, [])) for cell in range(1, cells + 1)]


def _effects(flow: CellFlow, refs: list[int]) -> CellEffects:
    notes = next((flow.notes[ref] for ref in refs if ref in flow.notes), None)
    if notes is None:
        return CellEffects(frozenset(), frozenset(), frozenset(), frozenset())
    changes = {name for one in notes.changed_objects for name in flow.names_holding(one, notes.end)}
    called = (name for name in flow.reach.reads(notes.functions) if isinstance(name, str))
    reads = filter(flow.is_variable, (*notes.reads, *called))
    return CellEffects(frozenset(notes.binds), frozenset(changes), frozenset(notes.deletes), frozenset(reads))


class NotebookGraph:
    """`facts` need not be saved. The rest of the project is as the graph has it."""

    def __init__(self, graph: Lookup, path: str, facts: FileFacts) -> None:
        self._graph = graph
        self._path = path
        self._facts = facts
        source = graph.stored_facts({})
        self._file = source.files.get(path, _UNSAVED)
        source.put(path, self._file, facts.to_bytes(), mentions_of(facts), facts.source)
        self._resolver = Resolver(source, graph.workspace.root.name)
        self._in_cell: defaultdict[int | None, list[int]] = defaultdict(list)  # The cell itself comes first.
        for definition in facts.definitions.values():
            self._in_cell[definition.cell].append(self._file | definition.key)

    def effects(self, cell: int) -> CellEffects:
        """Of the cell at that position, from 1."""
        return _effects(self._flow, self._in_cell[cell])

    def used_by(self, cell: int) -> list[Symbol]:
        """The definitions and variables from elsewhere that a cell uses, in its own code or in what it defines."""
        refs = self._in_cell[cell]
        edges = [edge for ref in refs for edge in self._resolver.edges(ref)[0]]
        edges.sort(key=lambda edge: edge[0] != "CALLS")
        found = []
        for ref in dict.fromkeys(e[3] for e in edges if e[4] != "guess" and e[0] not in ("IMPLEMENTS", "OVERRIDES")):
            if (symbol := self._symbol(ref)) and symbol.kind != "module":
                found.append(symbol if symbol.path == self._path else self._graph.shown_as(symbol))
        found += (source.symbol for ref in refs for source in self._sources(ref))
        return [symbol for symbol in dict.fromkeys(found) if (symbol.path, symbol.cell) != (self._path, cell)]

    def upstream(self, cell: int) -> Iterator[Source]:
        """All that a cell rests on, through other cells and the notebook's functions, the nearest first."""
        pending = list(self._in_cell[cell])
        seen = set(pending)
        for ref in pending:
            yield from self._sources(ref)
            cells = (origin.cell for _, origin in self._flow.sources.get(ref, ()) if origin.verb != "imports")
            for other in (*cells, *self._flow.reach.callees(ref)):
                if other not in seen and file_of(other) == self._file:
                    seen.add(other)
                    pending.append(other)

    @cached_property
    def _flow(self) -> CellFlow:
        return self._resolver.cell_flow(self._file)

    def _sources(self, ref: int) -> Iterator[Source]:
        user = self._symbol(ref)
        for origin in dict.fromkeys(origin for _, origin in self._flow.sources.get(ref, ())):
            symbol = self._symbol(origin.node)
            if user is None or symbol is None or origin.verb in ("imports", "runs"):
                continue
            lines = tuple(self._flow.lines.get((origin.cell, origin.name), ()))
            if symbol.kind == "cell":  # It took more than the cell's own text to see that it touches a variable.
                line = next(iter(lines), symbol.line)
                name = origin.name.strip("<>") or symbol.name
                symbol = replace(symbol, id=NO_ROW, name=name, kind="variable", line=line, head_line=line)
            yield Source(user, symbol, origin.verb, lines, origin.confidence)

    def _symbol(self, ref: int) -> Symbol | None:
        if file_of(ref) != self._file:
            return self._graph.symbol(ref)
        d = self._facts.definitions[ref & KEY_MASK]
        return Symbol(ref, self._path, d.name, d.kind, d.cell, d.line, d.start_line, d.head_line, d.end_line)
