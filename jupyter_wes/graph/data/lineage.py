"""What follows from a data file: its writers, its readers, the code after those, and the files which that writes."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.data.families import in_order
from jupyter_wes.graph.data.model import FileUse, Site
from jupyter_wes.graph.data.paths import can_be_one
from jupyter_wes.graph.data.statements import Reach, reach_of
from jupyter_wes.graph.model import Confidence, Link, Role, Symbol, weakest
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import NO_ROW, Sources
from jupyter_wes.syntax.cell_magics import cell_as_python
from jupyter_wes.syntax.extract import grammar_of
from jupyter_wes.syntax.text_notebooks import as_code

_HOLDERS = ("function", "method", "cell", "module")


@dataclass
class Stage:
    """One file of a chain. `dependents` use what its readers give."""

    target: str
    writers: list[Link] = field(default_factory=list)
    readers: list[Link] = field(default_factory=list)
    dependents: list[Link] = field(default_factory=list)


def holder(sources: Sources, site: Site) -> Symbol:
    """The innermost function, cell or module at a site."""
    with suppress(WesError):
        around = [s for s in sources.symbols(site.path) if s.kind in _HOLDERS and s.cell == site.cell]
        if around := [s for s in around if s.start_line <= site.line <= s.end_line]:
            return min(around, key=lambda s: (_HOLDERS.index(s.kind) // 2, s.kind == "module", -s.start_line))
    name, kind = (f"<cell {site.cell}>", "cell") if site.cell else ("<module>", "module")
    return Symbol(NO_ROW, site.path, name, kind, site.cell, site.line, site.line, site.line, site.line)


def uses_of(target: str, uses: Iterable[FileUse]) -> list[FileUse]:
    return [use for use in uses if any(can_be_one(target, each) for each in use.targets)]


def fit(target: str, use: FileUse) -> Confidence:
    """How sure it is that a use which may be of this file is."""
    return weakest(use.confidence, "exact" if use.target == target else "inferred")


class Lineage:
    """`depth` limits the callers of a function. Cells and files are followed to the end."""

    def __init__(self, graph: Graph, sources: Sources, uses: Iterable[FileUse], depth: int) -> None:
        self._graph = graph
        self._sources = sources
        self._uses = sorted(uses, key=lambda use: [in_order(site) for site in use.sites])
        self._writes = [use for use in self._uses if use.is_write]
        self._depth = depth
        self._stages: dict[str, Stage] = {}
        self._pending: deque[tuple[Stage, Confidence]] = deque()
        self._reaches: dict[Site, Reach | None] = {}

    def of_file(self, target: str) -> list[Stage]:
        stage = self._stage(target, "exact")
        for use in uses_of(target, self._writes):
            stage.writers += self._links(use, fit(target, use))
        return self._followed()

    def of_code(self, reached: dict[Symbol, Confidence]) -> list[Stage]:
        """The files that this code writes, and all that follows."""
        for write in self._writes:
            if found := [reached[s] for s in self._holders(write) if s in reached]:
                self._written(write, found[-1], "")
        return self._followed()

    def _followed(self) -> list[Stage]:
        while self._pending:
            stage, confidence = self._pending.popleft()
            for read in uses_of(stage.target, (use for use in self._uses if not use.is_write)):
                sure = weakest(confidence, fit(stage.target, read))
                stage.readers += self._links(read, sure)
                dependents = self._dependents(read, sure)
                stage.dependents += dependents
                reached = {link.symbol: link.confidence for link in reversed(dependents)}
                for write in self._writes:
                    found = [reached[s] for s in self._holders(write) if s in reached] if reached else []
                    if found or self._leads_to(read, write):
                        self._written(write, weakest(found[-1] if found else sure, "inferred"), stage.target)
        return list(self._stages.values())

    def _stage(self, target: str, confidence: Confidence) -> Stage:
        if target not in self._stages:
            self._stages[target] = Stage(target)
            self._pending.append((self._stages[target], confidence))
        return self._stages[target]

    def _written(self, write: FileUse, confidence: Confidence, source: str) -> None:
        if not can_be_one(write.target, write.target) or write.target == source:
            return
        read = (each for each in write.targets if any(not use.is_write for use in uses_of(each, self._uses)))
        sure = weakest(confidence, write.confidence)
        stage = self._stage(next(read, write.target), sure)
        stage.writers += self._links(write, sure, f" from {source}" if source else "")

    def _holders(self, use: FileUse) -> list[Symbol]:
        return [holder(self._sources, site) for site in use.sites]

    def _links(self, use: FileUse, confidence: Confidence, ending: str = "") -> list[Link]:
        """One for the call that reads or writes, and one for each that leads to it."""
        does = f"{'writes' if use.is_write else 'reads'} {use.target}{ending}"
        holders = self._holders(use)
        reasons = [*(f"{does} through {inner.name}" for inner in holders[1:]), does]
        steps = zip(holders, use.sites, reasons, strict=True)
        return [Link(symbol, site.line, reason, confidence, Role.CALLER) for symbol, site, reason in steps]

    def _dependents(self, read: FileUse, confidence: Confidence) -> list[Link]:
        top = read.sites[0]
        symbol = holder(self._sources, top)
        if symbol.id == NO_ROW:
            return []
        if symbol.kind == "cell" and symbol.cell:
            links = list(self._later_cells(symbol, top))
            ending = f", which depends on {read.target}"
        else:
            links = self._graph.impact([symbol], self._depth)
            ending = f", which reads {read.target}"
        return [Link(k.symbol, k.line, k.reason + ending, weakest(k.confidence, confidence), k.relation) for k in links]

    def _later_cells(self, cell: Symbol, read: Site) -> Iterator[Link]:
        reach = self._reach(read)
        variables = [s for s in self._graph.members(cell) if s.kind == "variable"]
        pending: list[tuple[Symbol, Confidence]] = [
            (s, "exact") for s in variables if reach is None or s.name in reach.names
        ]
        seen = {cell}
        for symbol, confidence in pending:
            for link in self._graph.callers(symbol):
                if link.symbol not in seen:
                    seen.add(link.symbol)
                    sure = weakest(confidence, link.confidence)
                    pending.append((link.symbol, sure))
                    yield Link(link.symbol, link.line, link.reason, sure, link.relation)

    def _leads_to(self, read: FileUse, write: FileUse) -> bool:
        """Whether one run of a cell, script or function reads the one, and writes the other from it."""
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(read.sites, write.sites, strict=False))))
        if shared >= min(len(read.sites), len(write.sites)):
            return True
        first = read.sites[shared]
        second = write.sites[shared]
        if (first.path, first.cell) != (second.path, second.cell):
            return False
        scopes = [holder(self._sources, site) for site in (first, second)]
        if scopes[0] != scopes[1] and any(scope.kind in ("function", "method") for scope in scopes):
            return False
        reach = self._reach(first)
        if reach is None or write.is_figure:
            return second.line >= first.line
        return second.line in reach.lines

    def _reach(self, site: Site) -> Reach | None:
        if site not in self._reaches:
            self._reaches[site] = None
            with suppress(WesError):
                document = as_code(site.path, self._sources.document(site.path))
                if grammar_of(site.path, document) == "python" and (part := document.part(site.cell)):
                    self._reaches[site] = reach_of(cell_as_python(part.text), site.line)
        return self._reaches[site]
