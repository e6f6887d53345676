"""Questions to the graph: who calls, who implements, and what a change can break."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from jupyter_wes.base.errors import WesError
from jupyter_wes.graph.gaps import not_followed, not_guessed, unread_around
from jupyter_wes.graph.indexer import Index, is_damage
from jupyter_wes.graph.lookup import Lookup
from jupyter_wes.graph.model import (
    CONFIDENCES,
    Confidence,
    EdgeKind,
    Link,
    Reference,
    References,
    Relation,
    Role,
    Symbol,
    weakest,
)
from jupyter_wes.graph.search import Search
from jupyter_wes.graph.store import graph_file, open_store
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import explained

IMPACT_DEPTH = 3


class DamagedGraphError(WesError):
    """The graph could not be read, and has been deleted."""


@contextmanager
def open_graph(workspace: Workspace) -> Iterator["Graph"]:
    """One consistent state of the graph, whatever is being written meanwhile."""
    try:
        with open_store(workspace) as db:
            db.execute("BEGIN")
            yield Graph(db, workspace)
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise explained(graph_file(workspace), error) from error
        Index(workspace).discard()
        raise DamagedGraphError("The index was damaged. It is built again at the next try.") from error


class Graph(Lookup):
    """Follows the edges that `Lookup` reads. Get one from `open_graph`."""

    @cached_property
    def search(self) -> Search:
        return Search(self._db)

    def ancestors(self, cls: Symbol) -> list[Symbol]:
        return list(self._family(cls, upward=True))

    def bases(self, cls: Symbol) -> list[Link]:
        return [
            Link(s, s.line, f"a base of {cls.name}", c, Role.BASE) for s, c in self._family(cls, upward=True).items()
        ]

    def callers(self, target: Symbol) -> list[Link]:
        """Direct calls, and calls of a method that `target` overrides which could land on it.

        For a module, a cell or a variable, the code in notebooks that uses those variables.
        """
        if target.kind == "module":
            return self._incoming(target, "USES", Role.CALLER, f"uses a variable of {target.path}")
        if target.kind == "cell":
            holders = [*self.members(target), self._parent(target)]
            return best_of(link for holder in holders if holder != target for link in self.callers(holder))
        if target.kind == "variable":
            return self._incoming(target, "USES", Role.CALLER, f"uses {target.name} from {self._parent(target).name}")
        # A subclass's `super(...)` names no class, so a class's callers include its constructors'.
        called = [target, *(self.constructors(target) if target.kind == "class" else ())]
        return best_of(
            link for one in called for link in self._incoming(one, "CALLS", Role.CALLER, f"calls {one.name}")
        )

    def constructors(self, cls: Symbol) -> list[Symbol]:
        return [
            m for m in self.members(cls) if m.short_name in ("__init__", "constructor", "initialize", cls.short_name)
        ]

    def uses_as_value(self, target: Symbol) -> list[Link]:
        return self._incoming(target, "REFERENCES", Role.VALUE, f"uses {target.name} as a value")

    def callees(self, source: Symbol) -> list[Link]:
        """What it calls, and the other cells' variables that it uses. A variable stands for its cell."""
        code = self._parent(source) if source.kind == "variable" else source
        links = []
        for symbol, _, confidence, _ in self._neighbours(code, "CALLS", "USES", outgoing=True):
            verb = "used" if symbol.kind in ("variable", "cell", "module") else "called"
            links.append(Link(symbol, symbol.line, f"{verb} by {code.name}", confidence, Role.CALLEE))
        return best_of(links)

    def implementations(self, target: Symbol) -> list[Link]:
        """Everything that overrides a method, or extends or implements a class."""
        verb = {"method": "overrides", "interface": "implements"}.get(target.kind, "extends")
        return [
            Link(s, s.line, f"{verb if c == 'exact' else 'implements'} {target.name}", c, Role.IMPLEMENTATION)
            for s, c in self._family(target, upward=False).items()
        ]

    def overridden(self, target: Symbol) -> list[Link]:
        if target.kind != "method":
            return []
        above = self._family(target, upward=True)
        return [Link(s, s.line, f"overridden by {target.name}", c, Role.BASE) for s, c in above.items()]

    def impact(self, targets: list[Symbol], depth: int) -> list[Link]:
        """What a change to `targets` can break: implementations, uses as a value, and callers `depth` levels up."""
        implementations = [link for target in targets for link in self.implementations(target)]
        frontier = [Link(target, target.line, "", "exact", Role.TARGET) for target in targets] + implementations
        found = implementations + [link for start in frontier for link in self.uses_as_value(start.symbol)]
        chains: dict[Symbol, str] = {link.symbol: link.reason and f", which {link.reason}" for link in frontier}
        listed: set[Symbol] = set()
        for level in range(1, depth + 1):
            reached = best_of(
                Link(
                    c.symbol,
                    c.line,
                    c.reason + chains[step.symbol],
                    weakest(c.confidence, step.confidence),
                    Role.CALLER,
                )
                for step in frontier
                for c in self.callers(step.symbol)
                if level == 1 or (c.symbol not in listed and c.symbol not in targets)
            )
            found += reached
            listed.update(link.symbol for link in reached)
            frontier = []
            for link in sorted(reached, key=lambda link: CONFIDENCES.index(link.confidence)):
                if link.symbol not in chains:
                    chains[link.symbol] = f", which {link.reason}"
                    frontier.append(link)
        return found

    def related(self, relation: Relation, name: str, depth: int = IMPACT_DEPTH) -> References:
        """The rows of one question about the symbol that `name` means."""
        targets = self.find(name)
        if relation == "impact":
            links = self.impact(targets, depth)
        else:
            ask = {"callers": self.callers, "callees": self.callees, "implementations": self.implementations}
            links = best_of(link for target in targets for link in ask[relation](target))
        rows = (Reference(k.symbol.name, k.symbol.path, k.symbol.cell, k.line, k.reason, k.confidence) for k in links)
        if relation in ("callees", "implementations"):
            return References(rows, unread_around(self, targets))
        return References(rows, self.gaps(targets, links if relation == "impact" else [], depth))

    def gaps(self, targets: list[Symbol], reached: list[Link], depth: int) -> tuple[str, ...]:
        """What a list of the targets' callers has not looked at. `reached` is all that it found, if it went further."""
        known = {*targets, *(link.symbol for link in reached)}
        callers = dict.fromkeys(link.symbol for link in reached if link.relation == Role.CALLER)
        beyond = [caller for caller in callers if any(link.symbol not in known for link in self.callers(caller))]
        gaps = unread_around(self, known) + not_followed(beyond, depth)
        if (method := targets[-1]).kind == "method":
            namesakes = [s for s in self.matching(method.short_name) if s.kind == "method" and not self.overridden(s)]
            gaps += not_guessed(method, len(namesakes))
        return gaps

    def _family(self, symbol: Symbol, upward: bool) -> dict[Symbol, Confidence]:
        kinds: tuple[EdgeKind, ...] = ("OVERRIDES",) if symbol.kind == "method" else ("EXTENDS", "IMPLEMENTS")
        found: dict[Symbol, Confidence] = {symbol: "exact"}
        pending = [symbol]
        for current in pending:
            for relative, _, confidence, _ in self._neighbours(current, *kinds, outgoing=upward):
                if relative not in found:
                    found[relative] = weakest(found[current], confidence)
                    pending.append(relative)
        del found[symbol]
        return found

    def _incoming(self, target: Symbol, kind: EdgeKind, role: Role, reason: str) -> list[Link]:
        links = [
            Link(symbol, line, reason, confidence, role)
            for symbol, line, confidence, _ in self._neighbours(target, kind, outgoing=False)
        ]
        bases = self.overridden(target)
        calls = [(base, call) for base in bases for call in self._neighbours(base.symbol, kind, outgoing=False)]
        receivers = self._receivers(target) if calls else set()
        for base, (symbol, line, confidence, receiver) in calls:
            if receiver in receivers:
                through = f"{reason} through {base.symbol.name}"
                links.append(Link(symbol, line, through, weakest(confidence, base.confidence, "inferred"), role))
        return best_of(links)

    def _parent(self, symbol: Symbol) -> Symbol:
        found = self._symbols("s.id = (SELECT parent FROM symbols WHERE id = ?)", symbol.id)
        return found[0] if found else symbol  # One that is not saved yet has no row.

    def _receivers(self, method: Symbol) -> set[int]:
        """The classes that an object whose method this is can be declared as."""
        owner = self._parent(method)
        classes = [owner, *self._family(owner, upward=False)]
        return {relative.id for cls in classes for relative in (cls, *self._family(cls, upward=True))}


def best_of(links: Iterable[Link]) -> list[Link]:
    """One link for each place, the surest, in the order of the files."""
    best: dict[tuple[str, int, int, str], Link] = {}
    for link in sorted(links, key=lambda link: CONFIDENCES.index(link.confidence)):
        best.setdefault((link.symbol.path, link.symbol.cell or 0, link.line, link.symbol.name), link)
    return [best[key] for key in sorted(best)]
