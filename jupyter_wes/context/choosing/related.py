"""Code that the graph does not tie to the starting symbols, but other evidence does."""

import math
import re
from contextlib import suppress

from jupyter_wes.context.choosing.candidates import Candidate, span
from jupyter_wes.context.choosing.evidence import FROM_HISTORY, Evidence, Weigher
from jupyter_wes.context.choosing.neighbours import Neighbours
from jupyter_wes.errors import WesError
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources

ENOUGH_FOR_A_CHANGE = 1.0
ENOUGH_FOR_A_QUESTION = 3.5  # Explaining a function needs less around it than changing it does.
_SIZE = 0.25  # Of two with the same evidence the shorter goes first, but a long one is also likelier to change.
_TARGETS_WEIGHED = 2
_LINKS_WEIGHED = 150
_MAX_RELATED = 40
_MAX_CONSTANTS = 4
_CONSTANT_LINES = 12
_CONSTANT = re.compile(r"(?<![.\w])_?[A-Z][A-Z0-9_]{2,}\b")


class Related:
    def __init__(
        self, graph: Graph, sources: Sources, targets: list[Symbol], near: Neighbours, terms: list[str], in_full: bool
    ) -> None:
        """Without `in_full` the evidence only ranks the neighbours, and git is not asked."""
        self._sources = sources
        self._texts: dict[Symbol, str] = {}
        self._evidence: dict[Symbol, Evidence] = {}
        for target in sorted(targets, key=lambda s: s.kind == "class")[:_TARGETS_WEIGHED]:
            with suppress(WesError):
                now = sources.current(target) if target.id > 0 else target
                self._texts[target] = _own_text(sources, now)
        if not self._texts:
            return
        links = [*near.family, *near.callees, *sorted(near.callers, key=lambda k: _distance(k.symbol, targets[0]))]
        weigher = Weigher(graph, terms, targets, [k.symbol for k in links if k.confidence != "guess"][:_LINKS_WEIGHED])
        for target, text in self._texts.items():
            for symbol, evidence in weigher.around(target, text, in_full and not self._evidence).items():
                if symbol not in self._evidence or evidence.score() > self._evidence[symbol].score():
                    self._evidence[symbol] = evidence

    def relevance(self, symbol: Symbol) -> float:
        """Without history, so that confirmed items are the same in every mode."""
        evidence = self._evidence.get(symbol)
        return evidence.score(without=FROM_HISTORY) if evidence else -math.inf

    def candidates(self, enough: float) -> list[Candidate]:
        scores = {symbol: e.score() for symbol, e in self._evidence.items() if e.grounds and e.score() >= enough}
        ranked = sorted(scores, key=lambda s: (_SIZE * _log_size(s) - scores[s], s.path, s.cell or 0, s.line, s.name))
        found = [
            Candidate(symbol, "related", f"related: {', '.join(self._evidence[symbol].grounds[:2])}", False)
            for symbol in ranked[:_MAX_RELATED]
        ]
        return [*self._constants()[:_MAX_CONSTANTS], *found]

    def _constants(self) -> list[Candidate]:
        """Where a target's own file sets the constants that it uses."""
        found = []
        for target, text in self._texts.items():
            names = set(_CONSTANT.findall(text)) if target.cell is None else set()
            lines = self._sources.lines(target.path, None) if names else []
            for start, line in enumerate(lines, 1):
                name = _CONSTANT.match(line.removeprefix("export ").removeprefix("const "))
                if name and name[0] in names and re.match(r"\s*(?:[:=]|<-)", name.string[name.end() :]):
                    following = [*lines[start : start + _CONSTANT_LINES], ""]
                    end = start + next(n for n, more in enumerate(following) if more[:1] not in (*" \t)]}",))
                    symbol = span(target.path, name[0], "constant", None, start, end)
                    found.append(Candidate(symbol, "related", f"related: a constant that {target.name} uses", False))
        return found


def _own_text(sources: Sources, symbol: Symbol) -> str:
    return "\n".join(sources.lines(symbol.path, symbol.cell)[symbol.start_line - 1 : symbol.end_line])[:50_000]


def _log_size(symbol: Symbol) -> float:
    return math.log(symbol.end_line - symbol.start_line + 3)  # A label costs about as much as two lines.


def _distance(symbol: Symbol, target: Symbol) -> tuple[bool, bool, bool]:
    return symbol.is_test, symbol.path != target.path, symbol.path.rpartition("/")[0] != target.path.rpartition("/")[0]
