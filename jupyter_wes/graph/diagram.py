"""What the graph view draws: the symbol that a user points at, its callers level by level, its family and callees."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from jupyter_wes.graph.model import Link, Reference, Role, Symbol
from jupyter_wes.graph.queries import Graph

MOST_NODES = 400  # On each side.


@dataclass
class Node:
    """`lines` are a caller's calls, else the definition. `further` counts its callers that are not among `callers`.

    `is_guess` also holds for all that is reached through a guess.
    """

    symbol: Symbol
    lines: list[int]
    is_guess: bool = False
    note: str = ""
    callers: list["Node"] = field(default_factory=list)
    further: int = 0


@dataclass(frozen=True)
class Group:
    """Uses of a column or a file that belong together. `subject` is a name that can be looked up in its turn.

    `ending` completes each reason where the title is not shown.
    """

    title: str
    links: list[Link]
    subject: str = ""
    ending: str = ""

    def nodes(self) -> list[Node]:
        nodes: dict[tuple[Symbol, str, bool], Node] = {}
        for link in self.links:
            is_guess = link.confidence == "guess"
            node = nodes.setdefault((link.symbol, link.reason, is_guess), Node(link.symbol, [], is_guess, link.reason))
            node.lines.append(link.line)
        return list(nodes.values())

    def references(self) -> list[Reference]:
        return [
            Reference(k.symbol.name, k.symbol.path, k.symbol.cell, k.line, k.reason + self.ending, k.confidence)
            for k in self.links
        ]


@dataclass(frozen=True)
class DataImpact:
    """`kind` is "column" or "file". `subject` is the name that finds it again."""

    kind: str
    name: str
    subject: str
    groups: list[Group]
    gaps: tuple[str, ...]


@dataclass(frozen=True)
class Diagram:
    """The callers hang on `centre`. `left_out` counts the relatives and callees past the limit.

    `gaps` say what was not looked at. `files` are those that the code writes, with what follows from each.
    """

    centre: Node
    bases: list[Node]
    implementations: list[Node]
    callees: list[Node]
    left_out: int
    gaps: tuple[str, ...]
    files: tuple[Group, ...] = ()


def diagram_of(graph: Graph, targets: list[Symbol], depth: int) -> Diagram:
    """`targets` are the definitions of one name. As in `impact`, what reaches an implementation counts too."""
    centre = Node(targets[-1], [targets[-1].line])
    below = [link for target in targets for link in graph.implementations(target)]
    direct = [link for target in targets for link in _users(graph, target)]
    places = {(link.symbol, link.line) for link in direct}
    for implementation in below:
        for link in _users(graph, implementation.symbol):
            if (link.symbol, link.line) not in places:
                confidence = "guess" if implementation.confidence == "guess" else link.confidence
                direct.append(Link(link.symbol, link.line, link.reason, confidence, Role.IMPLEMENTATION_CALLER))
    _grow(graph, centre, direct, depth)
    bases_of = graph.overridden if centre.symbol.kind == "method" else graph.bases
    above = [link for target in targets for link in bases_of(target)]
    called = [link for target in targets for link in graph.callees(target)]
    implied = {one for link in called if link.symbol.kind == "class" for one in graph.constructors(link.symbol)}
    sides = [_nodes(above), _nodes(below), _nodes(link for link in called if link.symbol not in implied)]
    bases, implementations, callees = (side[:MOST_NODES] for side in sides)
    left_out = sum(len(side[MOST_NODES:]) for side in sides)
    gaps = graph.gaps(targets, graph.impact(targets, depth), depth)
    return Diagram(centre, bases, implementations, callees, left_out, gaps)


def symbol_at(graph: Graph, path: str, cell: int | None, line: int, word: str) -> Symbol | None:
    """What `word` means on that line, else the innermost definition or the cell."""
    symbols = [symbol for symbol in graph.in_file(path) if symbol.kind != "section"]
    if not symbols:
        return None
    here = [symbol for symbol in symbols if symbol.cell == cell]
    named = [symbol for symbol in symbols if symbol.short_name == word]
    uses = graph.used_in(symbols[0].id, word) if word else []
    around = [s for s in here if s.start_line <= line <= s.end_line and s.kind != "variable"]
    candidates = [
        *(s for s in named if (s.cell, s.line) == (cell, line)),
        *(s for s, *at in uses if at == [cell, line]),
        # A type in an annotation has no edge, and text that is not saved has other lines.
        *(s for s, *_ in uses if s.kind in ("class", "interface", "function")),
        *(s for s in named if s.kind in ("class", "interface") or (s.cell == cell and s.kind == "variable")),
        *sorted(around, key=lambda s: (s.kind == "module", -s.start_line, s.kind == "cell")),
        *(s for s in here if s.kind == "cell" and cell is not None),
    ]
    return next(iter(candidates), None)


def _grow(graph: Graph, centre: Node, direct: list[Link], depth: int) -> None:
    """Each caller is drawn once, as near to the centre as it gets."""
    drawn: set[Symbol] = set()
    pending = [(centre, 0)]
    for node, level in pending:
        if level and node.symbol == centre.symbol:
            continue
        callers = _nodes(graph.callers(node.symbol) if level else direct)
        fresh = [one for one in callers if one.symbol not in drawn and not (level and one.symbol == centre.symbol)]
        node.callers = fresh[: MOST_NODES - len(drawn)] if level < depth else []
        node.further = len(callers) - len(node.callers)
        for caller in node.callers:
            caller.is_guess |= node.is_guess
            drawn.add(caller.symbol)
            pending.append((caller, level + 1))


def _users(graph: Graph, symbol: Symbol) -> list[Link]:
    return graph.callers(symbol) + graph.uses_as_value(symbol)


def _nodes(links: Iterable[Link]) -> list[Node]:
    """One for each symbol. What is confirmed comes first, and tests after the rest."""
    nodes: dict[Symbol, Node] = {}
    for link in sorted(links, key=lambda link: link.confidence == "guess"):
        is_guess = link.confidence == "guess"
        node = nodes.setdefault(link.symbol, Node(link.symbol, [], is_guess, _note(link)))
        if link.line not in node.lines and is_guess == node.is_guess:
            node.lines.append(link.line)
    return sorted(nodes.values(), key=lambda node: (node.is_guess, node.symbol.is_test))


def _note(link: Link) -> str:
    _, through, base = link.reason.partition(" through ")
    notes = {Role.VALUE: "as a value", Role.IMPLEMENTATION_CALLER: link.reason, Role.BASE: "base"}
    return f"through {base}" if through else notes.get(link.relation, "")
