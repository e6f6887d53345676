"""What the graph adds around the symbols that a question is about. How much depends on what the question wants."""

import re
from contextlib import suppress

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import plural
from jupyter_wes.context.retrieval.calls import Calls
from jupyter_wes.context.retrieval.candidates import (
    Candidate,
    Form,
    is_aside,
    length,
    note,
    only_first,
    pointers,
    signature,
    span,
)
from jupyter_wes.context.retrieval.wording import Intent
from jupyter_wes.graph.gaps import unread_around
from jupyter_wes.graph.model import Link, Role, Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources

_MOST_CALLEES = 6
_MOST_RELATIVES = 30
_FEW_RELATIVES = 2
_MOST_POINTERS = 10
_MOST_CONSTANTS = 3
_SHORT_LINES = 3
_CONSTANT = re.compile(r"(?<![.\w])_?[A-Z][A-Z0-9_]{2,}\b|(?<![.\w])_[a-z]\w+\b(?!\()")


def around(calls: Calls, symbols: list[Symbol], intent: Intent, wants_family: bool) -> list[Candidate]:
    """`symbols` are one definition, or the bindings of one variable."""
    target = symbols[0]
    graph = calls.graph
    family = _family(graph, target, with_siblings=intent in (Intent.SIGNATURE, Intent.RENAME))
    if intent == Intent.RENAME:
        return [_namesakes(graph, target, family)]
    found = []
    for symbol in () if intent.is_about_uses else symbols:
        found += [*_constants(calls.sources, symbol), *_callees(graph, symbol)]
    is_method = target.kind == "method"
    most = (
        _MOST_RELATIVES if intent.is_about_uses or wants_family or (is_method and len(family) <= _FEW_RELATIVES) else 0
    )
    found += only_first(most, [_brief(link.symbol, link.reason) for link in family])
    if (unseen := [link.symbol for link in family[most:]]) and (is_method or most):
        text = (
            f"{'More bases' if most else 'Bases'} and overrides of {target.name}:\n{pointers(unseen, _MOST_POINTERS)}"
        )
        found.append(note(target, f"family of {target.name}", text, "from the graph"))
    if intent.is_about_uses or target.kind in ("function", "method", "variable"):
        # A signature changes in the whole family, but what a method does changes only there and below.
        called = [k.symbol for k in family if is_method and (intent == Intent.SIGNATURE or k.relation != Role.BASE)]
        found += calls.of([*symbols, *called], intent)
    return found


def _family(graph: Graph, target: Symbol, with_siblings: bool) -> list[Link]:
    """What it overrides, and what overrides or extends it. Its siblings override the same methods."""
    bases = [link for link in graph.overridden(target) if link.confidence != "guess"]
    roots = [target, *(link.symbol for link in bases if with_siblings)]
    links = {link.symbol: link for root in reversed(roots) for link in graph.implementations(root)}
    links = {link.symbol: link for link in bases} | links
    return sorted(
        (k for k in links.values() if k.confidence != "guess" and k.symbol != target), key=lambda k: is_aside(k.symbol)
    )


def _brief(symbol: Symbol, reason: str) -> Candidate:
    """A body of a line or two says more than it costs."""
    return Candidate(symbol, reason) if length(symbol) <= _SHORT_LINES else signature(symbol, reason)


def _callees(graph: Graph, target: Symbol) -> list[Candidate]:
    """A constructor says more than its class, and a module's first line says nothing."""
    links = [
        link
        for link in graph.callees(target)
        if link.confidence != "guess" and link.symbol.kind != "module" and link.symbol != target
        if not (link.symbol.kind == "class" and graph.constructors(link.symbol))
    ]
    links.sort(key=lambda link: link.symbol.path != target.path)
    return only_first(_MOST_CALLEES, [_brief(link.symbol, link.reason) for link in links])


def _constants(sources: Sources, target: Symbol) -> list[Candidate]:
    """Where its own file sets those that it uses."""
    found = []
    with suppress(WesError):
        now = sources.current(target)
        lines = sources.lines(target.path, None)
        names = set(_CONSTANT.findall("\n".join(lines[now.line - 1 : now.end_line])))
        for number, line in enumerate(lines if names else [], 1):
            name = _CONSTANT.match(line.removeprefix("export ").removeprefix("const "))
            if name and name[0] in names and re.match(r"\s*(?:[:=]|<-)", name.string[name.end() :]):
                symbol = span(target.path, name[0], "constant", None, number, number)
                found.append(Candidate(symbol, f"used by {target.name}", Form.STATEMENTS, [number]))
    return found[:_MOST_CONSTANTS]


def _namesakes(graph: Graph, target: Symbol, family: list[Link]) -> Candidate:
    own = {target.full_name, *(link.symbol.full_name for link in family)}
    text = f"The symbol is {target.full_name}"
    if family and target.kind == "method":
        text += f", with {plural(len(family), 'override')}"
    if others := [symbol for symbol in graph.matching(target.short_name) if symbol.full_name not in own]:
        text += f". Namesakes, which are other symbols:\n{pointers(others, _MOST_POINTERS)}"
    else:
        text += " ".join([". Nothing else is defined under that name.", *unread_around(graph, [target])])
    return note(target, f"namesakes of {target.name}", text, "from the graph")
