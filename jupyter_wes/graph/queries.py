"""Questions to the graph."""

import difflib
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlite_utils import Database

from jupyter_wes.errors import SymbolError, WesError
from jupyter_wes.graph.model import CONFIDENCES, Confidence, Edge, Link, Reference, Symbol, place, weakest
from jupyter_wes.graph.resolver import Resolver
from jupyter_wes.graph.store import StoredFacts, graph_file, open_store
from jupyter_wes.syntax.facts import FileFacts
from jupyter_wes.workspace.root import Workspace

RELATIONS = ("callers", "callees", "implementations", "impact")
IMPACT_DEPTH = 3
_SYMBOL = "s.id, s.path, s.name, s.kind, s.cell, s.line, s.start_line, s.head_line, s.end_line"
_IN_ORDER = "ORDER BY s.path, s.cell, s.line, s.name"
_CANDIDATES_LISTED = 20


@contextmanager
def open_graph(workspace: Workspace) -> Iterator["Graph"]:
    """One consistent state of the graph, whatever is being written meanwhile."""
    try:
        with open_store(workspace) as db, db.atomic():
            yield Graph(db, workspace)
    except sqlite3.DatabaseError as error:
        file = graph_file(workspace)
        raise WesError(f"Cannot read the index {file}: {error}. Delete it and it is built again.") from error


class Graph:
    def __init__(self, db: Database, workspace: Workspace) -> None:
        self._db = db
        self.workspace = workspace

    def matching(self, name: str) -> list[Symbol]:
        """The symbols that `name`, `Class.method`, `module.function` or `path::Class.method` can mean."""
        path, _, dotted = name.strip().removesuffix("()").rpartition("::")
        path = "/" + path.replace("\\", "/").removeprefix("./")
        named = self._symbols("s.short_name = ?", dotted.rpartition(".")[2])
        named = [s for s in named if path == "/" or f"/{s.path}".endswith(path)]
        named = [s for s in named if f"/{s.path}" == path] or named
        found = [s for s in named if f".{s.name}".endswith(f".{dotted}")]
        if path != "/":
            found = [s for s in found if s.name == dotted] or found
        return found or [s for s in named if _is_reached_by(s, dotted)]

    def find(self, name: str) -> list[Symbol]:
        """The definitions of the one symbol that `name` means: several if its file defines it again."""
        found = self.matching(name)
        candidates = list({symbol.full_name: symbol for symbol in found}.values())
        if len(candidates) > 1:
            rows = [f"  {s.full_name}  ({place(s.path, s.cell, s.line)})" for s in candidates[:_CANDIDATES_LISTED]]
            if len(candidates) > len(rows):
                rows.append(f"  and {len(candidates) - len(rows)} more")
            raise SymbolError("\n".join([f"{name} is ambiguous. Name one of:", *rows]))
        if not found:
            names = [row[0] for row in self._db.execute("SELECT DISTINCT name FROM symbols ORDER BY name")]
            close = difflib.get_close_matches(name.rpartition("::")[2], names, 3, 0.75)
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise SymbolError(f"No function, method or class is named {name} in {self.workspace.name}.{hint}")
        return found

    def digest(self, path: str) -> str | None:
        row = self._db.execute("SELECT digest FROM files WHERE path = ?", [path]).fetchone()
        return row[0] if row else None

    def members(self, cls: Symbol) -> list[Symbol]:
        return [symbol for symbol, *_ in self._neighbours(cls, "DEFINES", outgoing=True)]

    def ancestors(self, cls: Symbol) -> list[Symbol]:
        return list(self._family(cls, upward=True))

    def used_by_cell(self, path: str, facts: FileFacts, cell: int) -> list[Symbol]:
        """What a cell uses from other files, given its notebook's facts, which need not be saved."""
        stored = StoredFacts(self._db, {path: facts})
        resolver = Resolver(stored, self.workspace.root.name)
        uses = [use for use in facts.uses if facts.definitions[use.owner].cell == cell]
        uses.sort(key=lambda use: use.kind != "call")
        targets = [edge.dst for use in uses for edge in resolver.use_edges(path, use, guess=False)]
        found = []
        for ref in dict.fromkeys(targets):
            d = stored[ref[0]].definitions[ref[1]]
            if d.kind == "module" or (ref[0] == path and d.cell == cell):
                continue
            unsaved = Symbol(-1, ref[0], d.name, d.kind, d.cell, d.line, d.start_line, d.head_line, d.end_line)
            found += self._symbols("s.path = ? AND s.short_name = ? AND s.name = ?", ref[0], d.short_name, d.name) or [
                unsaved
            ]
        return list(dict.fromkeys(found))

    def callers(self, target: Symbol) -> list[Link]:
        """Direct calls, and calls of a method that `target` overrides which could land on it."""
        return self._incoming(target, "CALLS", "caller", f"calls {target.name}")

    def uses_as_value(self, target: Symbol) -> list[Link]:
        return self._incoming(target, "REFERENCES", "value", f"uses {target.name} as a value")

    def callees(self, source: Symbol) -> list[Link]:
        return best_of(
            Link(symbol, symbol.line, f"called by {source.name}", confidence, "callee", via=source)
            for symbol, _, confidence, _ in self._neighbours(source, "CALLS", outgoing=True)
        )

    def implementations(self, target: Symbol) -> list[Link]:
        """Everything that overrides a method, or extends or implements a class."""
        verb = "extends" if target.kind == "class" else "overrides"
        return [
            Link(
                s,
                s.line,
                f"{verb if c == 'exact' else 'implements'} {target.name}",
                c,
                "implementation",
                via=target,
            )
            for s, c in self._family(target, upward=False).items()
        ]

    def overridden(self, target: Symbol) -> list[Link]:
        return [
            Link(s, s.line, f"overridden by {target.name}", c, "base", via=target)
            for s, c in (self._family(target, upward=True) if target.kind == "method" else {}).items()
        ]

    def impact(self, targets: list[Symbol], depth: int) -> list[Link]:
        """What a change to `targets` can break: implementations, uses as a value, and callers `depth` levels up."""
        implementations = [link for target in targets for link in self.implementations(target)]
        frontier = [Link(target, target.line, "", "exact", "target", 0) for target in targets] + implementations
        found = implementations + [link for start in frontier for link in self.uses_as_value(start.symbol)]
        chains: dict[Symbol, str] = {link.symbol: "" for link in frontier}
        listed: set[Symbol] = set()
        for level in range(1, depth + 1):
            reached = best_of(
                Link(
                    c.symbol,
                    c.line,
                    c.reason + chains[step.symbol],
                    weakest(c.confidence, step.confidence),
                    "caller",
                    level,
                    step.symbol,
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

    def related(self, relation: str, name: str, depth: int = IMPACT_DEPTH) -> list[Reference]:
        """One of `RELATIONS` for the symbol that `name` means."""
        targets = self.find(name)
        if relation == "impact":
            links = self.impact(targets, depth)
        else:
            ask = {"callers": self.callers, "callees": self.callees, "implementations": self.implementations}
            links = best_of(link for target in targets for link in ask[relation](target))
        return [Reference(k.symbol.name, k.symbol.path, k.symbol.cell, k.line, k.reason, k.confidence) for k in links]

    def edges(self) -> Iterator[Edge]:
        rows = self._db.execute(
            """SELECT DISTINCT e.kind, s.name, s.path, s.cell, e.line, d.name, d.path, d.cell, d.line, e.confidence
               FROM edges e JOIN symbols s ON s.id = e.src JOIN symbols d ON d.id = e.dst
               ORDER BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10"""
        )
        return (Edge(*row) for row in rows)

    def _symbols(self, where: str, *arguments: object) -> list[Symbol]:
        rows = self._db.execute(f"SELECT {_SYMBOL} FROM symbols s WHERE {where} {_IN_ORDER}", arguments)
        return [Symbol(*row) for row in rows]

    def _neighbours(self, symbol: Symbol, *kinds: str, outgoing: bool) -> list[tuple[Symbol, int, Confidence, Any]]:
        """The other end of each edge, with the edge's line, confidence and receiver."""
        near, far = ("src", "dst") if outgoing else ("dst", "src")
        rows = self._db.execute(
            f"""SELECT {_SYMBOL}, e.line, e.confidence, e.receiver FROM edges e JOIN symbols s ON s.id = e.{far}
                WHERE e.{near} = ? AND e.kind IN ({",".join("?" * len(kinds))}) {_IN_ORDER}, e.line, e.confidence""",
            [symbol.id, *kinds],
        )
        return [(Symbol(*row), line, confidence, receiver) for *row, line, confidence, receiver in rows]

    def _family(self, symbol: Symbol, upward: bool) -> dict[Symbol, Confidence]:
        kinds = ("EXTENDS", "IMPLEMENTS") if symbol.kind == "class" else ("OVERRIDES",)
        found: dict[Symbol, Confidence] = {symbol: "exact"}
        pending = [symbol]
        for current in pending:
            for relative, _, confidence, _ in self._neighbours(current, *kinds, outgoing=upward):
                if relative not in found:
                    found[relative] = weakest(found[current], confidence)
                    pending.append(relative)
        del found[symbol]
        return found

    def _incoming(self, target: Symbol, kind: str, relation: str, reason: str) -> list[Link]:
        links = [
            Link(symbol, line, reason, confidence, relation, via=target)
            for symbol, line, confidence, _ in self._neighbours(target, kind, outgoing=False)
        ]
        bases = self.overridden(target)
        receivers = self._receivers(target) if bases else set()
        for base in bases:
            links += [
                Link(
                    symbol,
                    line,
                    f"{reason} through {base.symbol.name}",
                    weakest(c, "inferred"),
                    relation,
                    via=target,
                )
                for symbol, line, c, receiver in self._neighbours(base.symbol, kind, outgoing=False)
                if receiver in receivers
            ]
        return best_of(links)

    def _receivers(self, method: Symbol) -> set[int]:
        """The classes that an object whose method this is can be declared as."""
        (owner,) = self._symbols("s.id = (SELECT parent FROM symbols WHERE id = ?)", method.id)
        classes = [owner, *self._family(owner, upward=False)]
        return {relative.id for cls in classes for relative in (cls, *self._family(cls, upward=True))}


def best_of(links: Iterable[Link]) -> list[Link]:
    """One link for each place, the surest, in the order of the files."""
    best: dict[tuple[str, int, int, str], Link] = {}
    for link in sorted(links, key=lambda link: CONFIDENCES.index(link.confidence)):
        best.setdefault((link.symbol.path, link.symbol.cell or 0, link.line, link.symbol.name), link)
    return [best[key] for key in sorted(best)]


def _is_reached_by(symbol: Symbol, dotted: str) -> bool:
    """Whether `dotted` is the symbol's name behind its module or packages, as in `click.Context.invoke`."""
    prefix = dotted.removesuffix(f".{symbol.name}")
    modules = iter(re.split(r"[/.]", symbol.path))
    return prefix != dotted and all(part in modules for part in prefix.split("."))
