"""What the graph confirms around the starting symbols, best first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from jupyter_wes.context.retrieval.candidates import ONE_OF_MANY, Candidate, only_first
from jupyter_wes.graph.model import Link, Role, Symbol
from jupyter_wes.graph.queries import Graph

_LEVELS_TO_TESTS = 4
_FIRST_FEW = 6  # Of each kind, before any kind gets more: a hundred callers must not crowd out the callees.
_AT_MOST = {"implementation": 30, "caller": 30, "test": 4, "callee": 12, "value": 6}
_AT_MOST_IF_ASKED = 60
_FEW_TO_EXPLAIN = 4
_MAX_GUESSES = 4
_INDIRECT_TESTS = 3
_MAX_FRONTIER = 20
_MAX_IMPLEMENTATIONS_FOLLOWED = 20


@dataclass
class Neighbours:
    """The graph's links from and to some symbols."""

    family: list[Link]
    callers: list[Link]
    values: list[Link]
    callees: list[Link]
    changing: list[Symbol]
    caller_counts: dict[int, int]  # By the id of what they call.

    @classmethod
    def of(cls, graph: Graph, seeds: list[Symbol]) -> "Neighbours":
        family = [link for seed in seeds for link in (*graph.implementations(seed), *graph.overridden(seed))]
        overrides = [k.symbol for k in family if k.relation == "implementation" and k.symbol.kind == "method"]
        changing = [*seeds, *overrides[:_MAX_IMPLEMENTATIONS_FOLLOWED]]
        callers = {symbol.id: graph.callers(symbol) for symbol in changing}
        return cls(
            family,
            _by_turns(list(callers.values())),
            _by_turns([graph.uses_as_value(symbol) for symbol in changing]),
            _by_turns([[k for k in graph.callees(seed) if _is_worth_showing(graph, k.symbol)] for seed in seeds]),
            changing,
            {id_: len({k.symbol.id for k in links if k.confidence != "guess"}) for id_, links in callers.items()},
        )

    def confirmed(
        self, graph: Graph, relevance: Callable[[Symbol], float], asked: list[str], only_few: bool
    ) -> list[Candidate]:
        """`asked` are the roles that the question asks for. With `only_few`, nothing is to change, so a few do."""

        def best_first(links: list[Link]) -> list[Candidate]:
            sure = _merged([link for link in links if link.confidence != "guess"])
            return sorted(sure, key=lambda c: (c.symbol.is_test, -relevance(c.symbol)))

        callers = best_first(self.callers)
        tests = [replace(c, role="test") for c in callers if c.symbol.is_test]
        groups = {
            "implementation": best_first(self.family),
            "caller": [c for c in callers if not c.symbol.is_test],
            "test": tests,
            "callee": best_first(self.callees),
            "value": best_first(self.values),
        }
        ways = []
        if len(tests) < _INDIRECT_TESTS:
            direct = [link for link in self.callers if link.confidence != "guess"]
            direct.sort(key=lambda link: -relevance(link.symbol))
            ways = _merged(_ways_to_tests(graph, direct, set(self.changing), _INDIRECT_TESTS - len(tests)))
        if "test" in asked:
            groups["test"] = tests + sorted(ways, key=lambda c: not c.symbol.is_test)
            ways = []
        for role, group in groups.items():
            limit = _FEW_TO_EXPLAIN if only_few and role in ("caller", "value") else _AT_MOST[role]
            limit = _AT_MOST_IF_ASKED if role in asked else limit
            groups[role] = only_first(
                limit, group[:_FIRST_FEW] + [replace(c, is_brief=True) for c in group[_FIRST_FEW:]]
            )
        others = [group for role, group in groups.items() if role not in asked]
        return [
            *chain.from_iterable(groups[role] for role in asked),
            *chain.from_iterable(group[:_FIRST_FEW] for group in others),
            *ways,
            *chain.from_iterable(group[_FIRST_FEW:] for group in others),
        ]

    def guessed(self, relevance: Callable[[Symbol], float], are_wanted: bool) -> list[Candidate]:
        links = [link for link in (*self.family, *self.callers, *self.callees) if link.confidence == "guess"]
        guesses = sorted(_merged(links), key=lambda c: (c.symbol.is_test, -relevance(c.symbol)))
        return only_first(_MAX_GUESSES, guesses, ONE_OF_MANY) if are_wanted else only_first(0, guesses, "a guess")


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
        reason = f"related: possibly {link.reason} (matched by name only)" if is_guess else link.reason
        candidate = merged.setdefault(link.symbol, Candidate(link.symbol, link.relation, reason, not is_guess))
        if link.relation in ("caller", "value"):
            candidate.sites.append(link.line)
    return list(merged.values())


def _ways_to_tests(graph: Graph, direct: list[Link], known: set[Symbol], wanted: int) -> list[Link]:
    """The shortest ways from the callers up to a few tests."""
    paths: dict[Symbol, list[Link]] = {}
    for link in direct:
        paths.setdefault(link.symbol, [link])
    frontier = list(paths)
    to_tests = []
    for _ in range(1, _LEVELS_TO_TESTS):
        reached = []
        for callee in [symbol for symbol in frontier if not symbol.is_test][:_MAX_FRONTIER]:
            for link in graph.callers(callee):
                if link.confidence == "guess" or link.symbol in paths or link.symbol in known:
                    continue
                reason = f"{link.reason}, which {paths[callee][-1].reason}"
                paths[link.symbol] = [
                    *paths[callee],
                    Link(link.symbol, link.line, reason, link.confidence, Role.CALLER),
                ]
                reached.append(link.symbol)
                if link.symbol.is_test:
                    to_tests.append(paths[link.symbol][1:])
        if to_tests:
            break
        frontier = reached
    return [*chain.from_iterable(to_tests[:wanted])]
