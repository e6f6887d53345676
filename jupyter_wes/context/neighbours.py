"""The symbols around the seeds that an answer may need, best first."""

from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from jupyter_wes.graph.model import Link, Symbol
from jupyter_wes.graph.queries import Graph

_LEVELS_TO_TESTS = 4
_FIRST_FEW = 6  # Of each kind, before any kind gets more: a hundred callers must not crowd out the callees.
_FEW_FOR_A_CELL = 3
_MAX_CELL_SEEDS = 6
_MAX_GUESSES = 4
_INDIRECT_TESTS = 3
_MAX_FRONTIER = 40


@dataclass
class Candidate:
    """`role` is target, implementation, base, caller, value or callee. `sites` are the lines of the calls."""

    symbol: Symbol
    role: str
    reason: str
    confirmed: bool = True
    sites: list[int] = field(default_factory=list)
    passed_over: str = ""  # Why it stays out even if there is room.


def candidates_around(graph: Graph, named: list[Symbol], used: list[Symbol], graph_only: bool) -> list[Candidate]:
    """Around what the question names, and what the current cell uses."""
    targets = [Candidate(symbol, "target", "named in the question") for symbol in named]
    from_cell = [Candidate(symbol, "target", "used by the current cell") for symbol in used if symbol not in named]
    targets += _only_first(_MAX_CELL_SEEDS, from_cell, "one of many")
    seeds = [target.symbol for target in targets if not target.passed_over]
    family = [link for seed in seeds for link in (*graph.implementations(seed), *graph.overridden(seed))]
    changing = [
        *seeds,
        *(link.symbol for link in family if link.relation == "implementation" and link.symbol.kind == "method"),
    ]
    callers = _by_turns([graph.callers(symbol) for symbol in changing])
    values = _by_turns([graph.uses_as_value(symbol) for symbol in changing])
    callees = _by_turns(
        [[link for link in graph.callees(seed) if _is_worth_showing(graph, link.symbol)] for seed in seeds]
    )
    sure = [link for link in callers if link.confidence != "guess"]
    groups = [
        _merged(family),
        _merged([link for link in sure if not link.symbol.is_test]),
        _merged([link for link in sure if link.symbol.is_test]),
        _merged([link for link in callees if link.confidence != "guess"]),
        _merged(values),
        _merged(_paths_to_tests(graph, sure, set(changing))),
    ]
    guesses = _merged(
        sorted(
            (link for link in callers + callees if link.confidence == "guess"),
            key=lambda link: link.symbol.is_test,
        )
    )
    if not named:  # Who else calls a helper says little about the cell that uses it.
        groups = [_only_first(_FEW_FOR_A_CELL, group, "one of many") for group in groups]
    ordered = chain(
        targets,
        *(group[:_FIRST_FEW] for group in groups),
        *(group[_FIRST_FEW:] for group in groups),
        _only_first(0 if graph_only else _MAX_GUESSES, guesses, "matched by name only"),
    )
    unique: dict[Symbol, Candidate] = {}
    for candidate in ordered:
        unique.setdefault(candidate.symbol, candidate)
    return list(unique.values())


def _only_first(count: int, candidates: list[Candidate], why: str) -> list[Candidate]:
    return candidates[:count] + [replace(candidate, passed_over=why) for candidate in candidates[count:]]


def _is_worth_showing(graph: Graph, callee: Symbol) -> bool:
    """A constructor says more than its class, and a module's first line says nothing."""
    return callee.kind != "module" and not (callee.kind == "class" and graph.constructors(callee))


def _by_turns(lists: list[list[Link]]) -> list[Link]:
    return [link for row in zip_longest(*lists) for link in row if link]


def _merged(links: list[Link]) -> list[Candidate]:
    """One candidate for each symbol, with all of its call sites."""
    merged: dict[Symbol, Candidate] = {}
    for link in links:
        is_guess = link.confidence == "guess"
        reason = f"possibly {link.reason} (matched by name only)" if is_guess else link.reason
        candidate = merged.setdefault(link.symbol, Candidate(link.symbol, link.relation, reason, not is_guess))
        if link.relation in ("caller", "value"):
            candidate.sites.append(link.line)
    return list(merged.values())


def _paths_to_tests(graph: Graph, direct: list[Link], known: set[Symbol]) -> list[Link]:
    """The callers' callers, and the shortest ways from there up to a few tests."""
    paths: dict[Symbol, list[Link]] = {}
    for link in direct:
        paths.setdefault(link.symbol, [link])
    frontier, second_level, to_tests = list(paths), [], []
    for level in range(2, _LEVELS_TO_TESTS + 1):
        reached = []
        for callee in [symbol for symbol in frontier if not symbol.is_test][:_MAX_FRONTIER]:
            for link in graph.callers(callee):
                if link.confidence == "guess" or link.symbol in paths or link.symbol in known:
                    continue
                reason = f"{link.reason}, which {paths[callee][-1].reason}"
                step = Link(link.symbol, link.line, reason, link.confidence, "caller")
                paths[link.symbol] = [*paths[callee], step]
                reached.append(link.symbol)
                if link.symbol.is_test:
                    to_tests.append(paths[link.symbol][1:])
                elif level == 2:
                    second_level.append(step)
        frontier = reached
    return [*chain.from_iterable(to_tests[:_INDIRECT_TESTS]), *second_level]
