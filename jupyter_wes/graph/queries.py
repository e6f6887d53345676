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
from jupyter_wes.syntax.facts import FUNCTION_KINDS
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import explained

IMPACT_DEPTH = 3
_MOST_REASONS = 5
_GOES_ON = "depends on more code"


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
            return best_of(
                Link(user, line, f"{'runs' if is_run else 'uses a variable of'} {target.path}", confidence, Role.CALLER)
                for user, line, confidence, is_run in self._neighbours(target, "USES", outgoing=False)
            )
        if target.kind == "cell":
            return best_of([*self._users_of_cell(target), *self.callers(self._parent(target))])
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
            symbol = symbol if symbol.path == code.path else self.shown_as(symbol)
            links.append(Link(symbol, symbol.line, f"{verb} by {code.name}", confidence, Role.CALLEE))
        return best_of(links)

    def implementations(self, target: Symbol) -> list[Link]:
        """Everything that overrides a method, or extends or implements a class."""
        verb = {"method": "overrides", "interface": "implements"}.get(target.kind, "extends")
        below = {s: c for one in (target, *self.copies(target)) for s, c in self._family(one, upward=False).items()}
        shown = set(self.pairs.once(list(below)))
        return [
            Link(s, s.line, f"{verb if c == 'exact' else 'implements'} {target.name}", c, Role.IMPLEMENTATION)
            for s, c in below.items()
            if s in shown
        ]

    def overridden(self, target: Symbol) -> list[Link]:
        if target.kind != "method":
            return []
        above = self._family(target, upward=True)
        return [Link(s, s.line, f"overridden by {target.name}", c, Role.BASE) for s, c in above.items()]

    def impact(self, targets: list[Symbol], depth: int) -> list[Link]:
        """What a change to `targets` can break: implementations, and callers and uses as a value `depth` levels up.

        Code in a notebook takes no level.
        """
        if (key := (tuple(targets), depth)) not in self._impacts:  # The rows, the drawing and its files each ask.
            self._impacts[key] = self._impact(targets, depth)
        return list(self._impacts[key])

    @cached_property
    def _impacts(self) -> dict[tuple[tuple[Symbol, ...], int], list[Link]]:
        return {}

    def _impact(self, targets: list[Symbol], depth: int) -> list[Link]:
        implementations = [link for target in targets for link in self.implementations(target)]
        frontier = [Link(target, target.line, "", "exact", Role.TARGET) for target in targets] + implementations
        # Code that only names a class, as `isinstance` does, does not run it.
        named = [start.symbol for start in frontier if start.symbol.kind not in FUNCTION_KINDS]
        found = implementations + [link for symbol in named for link in self.uses_as_value(symbol)]
        chains = {link.symbol: [link.reason] if link.reason else [] for link in frontier}
        listed: set[Symbol] = set()
        files: set[str] = set()
        for level in range(1, depth + 1):
            links = [(step, link) for step in frontier for link in self._callers_once(step.symbol, files)]
            frontier = []
            # What uses a cell's results is no level further, so a chain of cells is followed to its end.
            is_first = level == 1
            while links:
                reasons = {}
                for step, link in links:
                    if is_first or (link.symbol not in listed and link.symbol not in targets):
                        chain = _shortened([link.reason, *chains[step.symbol]])
                        confidence = weakest(link.confidence, step.confidence)
                        reasons[Link(link.symbol, link.line, ", which ".join(chain), confidence, link.relation)] = chain
                reached = best_of(reasons)
                found += reached
                listed.update(link.symbol for link in reached)
                is_first = False
                links = []
                for step in sorted(reached, key=lambda link: CONFIDENCES.index(link.confidence)):
                    if step.symbol in chains:
                        continue
                    chains[step.symbol] = reasons[step]
                    if step.symbol.kind in ("cell", "module") or step.symbol.cell:
                        links += [(step, link) for link in self._callers_once(step.symbol, files)]
                    else:
                        frontier.append(step)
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
        callers = dict.fromkeys(link.symbol for link in reached if link.relation in (Role.CALLER, Role.VALUE))
        files: set[str] = set()
        beyond = [one for one in callers if any(k.symbol not in known for k in self._callers_once(one, files))]
        gaps = unread_around(self, known) + not_followed(beyond, depth)
        if (method := targets[-1]).kind == "method":
            namesakes = [s for s in self.matching(method.short_name) if s.kind == "method" and not self.overridden(s)]
            gaps += not_guessed(method, len(namesakes))
        return gaps

    def _users_of_cell(self, cell: Symbol) -> list[Link]:
        """Those of its variables, and of what it changes through a function or stores. Not those of its imports."""
        links = [link for variable in self._variables(cell) for link in self.callers(variable)]
        for user, line, confidence, variable in self._neighbours(cell, "USES", outgoing=False):
            if variable is not None and (named := self.symbol(variable)):
                what = named.name if named.kind == "variable" else "what is set"
                where = cell.name if user.path == cell.path else cell.full_name
                links.append(Link(user, line, f"uses {what} from {where}", confidence, Role.CALLER))
        return links

    def _callers_once(self, symbol: Symbol, files: set[str]) -> list[Link]:
        """The users of a whole notebook are the same for each of its cells, so only the first brings them."""
        if symbol.kind != "cell":
            return self._dependents(symbol)
        is_known = symbol.path in files
        files.add(symbol.path)
        return self._users_of_cell(symbol) if is_known else self.callers(symbol)

    def _dependents(self, symbol: Symbol) -> list[Link]:
        """Code that hands a function on has it called sooner or later, so it counts with the callers."""
        callers = self.callers(symbol)
        if symbol.kind not in FUNCTION_KINDS:
            return callers
        calling = {link.symbol for link in callers if link.confidence != "guess"}
        return callers + [link for link in self.uses_as_value(symbol) if link.symbol not in calling]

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
        links = (link for one in (target, *self.copies(target)) for link in self._reaching(one, kind, role, reason))
        return self.pairs.links_once(best_of(links))

    def _reaching(self, target: Symbol, kind: EdgeKind, role: Role, reason: str) -> list[Link]:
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
        return links

    def _parent(self, symbol: Symbol) -> Symbol:
        found = self._symbols("s.id = (SELECT parent FROM symbols WHERE id = ?)", symbol.id)
        return found[0] if found else symbol  # One that is not saved yet has no row.

    def _receivers(self, method: Symbol) -> set[int]:
        """The classes that an object whose method this is can be declared as."""
        owner = self._parent(method)
        classes = [owner, *self._family(owner, upward=False)]
        return {relative.id for cls in classes for relative in (cls, *self._family(cls, upward=True))}


def _shortened(chain: list[str]) -> list[str]:
    """A long chain of reasons keeps both of its ends."""
    return chain if len(chain) <= _MOST_REASONS else [*chain[:2], _GOES_ON, *chain[-2:]]


def best_of(links: Iterable[Link]) -> list[Link]:
    """One link for each place, the surest, in the order of the files."""
    best: dict[tuple[str, int, int, str], Link] = {}
    for link in sorted(links, key=lambda link: CONFIDENCES.index(link.confidence)):
        best.setdefault((link.symbol.path, link.symbol.cell or 0, link.line, link.symbol.name), link)
    return [best[key] for key in sorted(best)]
