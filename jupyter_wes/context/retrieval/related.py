"""Code that the graph does not tie to the starting symbols, but other evidence does, and how strongly."""

import builtins
import keyword
import math
import re
import typing
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import Candidate, span
from jupyter_wes.context.retrieval.matches import has_words, hits_of, rarity_of
from jupyter_wes.context.retrieval.neighbours import Neighbours
from jupyter_wes.graph.history import recent_commits
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources

# Each signal is about 1 at its strongest. A point is roughly a factor e in the odds of changing with the target.
WEIGHTS = {
    "the question's words": 2.5,
    "share of identifiers": 6.0,
    "rare identifiers": 1.5,
    "nearness": 2.0,
    "its constructor": 1.0,
    "named class": 1.0,
    "same name": 0.5,
    "changed together": 0.5,
    "changed lately": 1.0,
    "is a test": -2.0,
}
FROM_HISTORY = ("changed together", "changed lately")
_WORD_HITS = 80
# The share of the question that makes its words evidence, in the same file and in others.
_WORDS_NEARBY = 0.05
_WORDS_ELSEWHERE = 0.2
_MAX_IDENTIFIERS = 80
_COMMON = 300  # An identifier that more texts have says nothing.
_FEW = 40  # One that no more have leads to other files.
# The share of all texts up to which any identifier is evidence, in the same file and in others.
_RARE_NEARBY = 0.1
_RARE_ELSEWHERE = 0.02
_OUTSIDERS = 60
_SWEEPING_COMMIT = 20  # Functions.
_IDENTIFIER = re.compile(r"[^\W\d]\w+")
_ATTRIBUTE = re.compile(r"(\bself|\bthis|\bcls)?\.([^\W\d]\w+)\b(?!\()")
_COMMENT = re.compile(r"(?:#|//) .*")
_DOCSTRING = re.compile(r'(?s)""".*?"""|/\*\*.*?\*/')
_KEYWORDS = frozenset(
    (*keyword.kwlist, "self", "cls", "this", "super", "function", "const", "let", "var", "new", "null", "true", "false")
)
_OF_THE_LANGUAGE = frozenset((*typing.__all__, *dir(builtins), *dir(str), *dir(list), *dir(dict)))
_CODE_KINDS = ("function", "method", "cell")
ENOUGH_FOR_A_CHANGE = 1.0
ENOUGH_FOR_A_QUESTION = 3.5  # Explaining a function needs less around it than changing it does.
_SIZE = 0.25  # Of two with the same evidence the shorter goes first, but a long one is also likelier to change.
_TARGETS_WEIGHED = 2
_LINKS_WEIGHED = 150
_MAX_RELATED = 40
_MAX_CONSTANTS = 4
_CONSTANT_LINES = 12
_CONSTANT = re.compile(r"(?<![.\w])_?[A-Z][A-Z0-9_]{2,}\b")


@dataclass(frozen=True)
class Evidence:
    """`signals` rank it. Only `grounds`, which a reader can check, let it in."""

    signals: dict[str, float]
    grounds: list[str]

    def score(self, without: tuple[str, ...] = ()) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.signals.items() if name not in without)


class _Code:
    def __init__(self, symbol: Symbol, text: str) -> None:
        self.symbol = symbol
        self.owner = symbol.name if symbol.kind in ("class", "interface") else symbol.name.rpartition(".")[0]
        self.text = _DOCSTRING.sub(" ", text)
        self.identifiers = dict.fromkeys(_IDENTIFIER.findall(self.text))

    @cached_property
    def attributes(self) -> dict[str, bool]:
        """Those that it reads or writes, each with whether it is always its own object's."""
        found: dict[str, bool] = {}
        for own, name in _ATTRIBUTE.findall(self.text):
            found[name] = found.get(name, True) and bool(own)
        return found


class Weigher:
    def __init__(self, graph: Graph, terms: list[str], targets: list[Symbol], linked: list[Symbol]) -> None:
        """`linked` are weighed whatever else is found, so that the best callers can be told from the rest."""
        self._graph = graph
        scores = graph.search.best(terms, _WORD_HITS, kinds=_CODE_KINDS)
        scores |= graph.search.best(terms, _WORD_HITS, targets[0], _CODE_KINDS)
        self._hits = hits_of(graph.search, terms, scores)
        self._classes = {(s.path, s.name) for s in targets if s.kind in ("class", "interface")}
        self._linked = {symbol.id for symbol in linked}
        self._code: dict[int, _Code] = {}
        self._holders: dict[str, set[int] | None] = {}

    def around(self, target: Symbol, text: str, with_history: bool) -> dict[Symbol, Evidence]:
        """`text` is the target's source."""
        own = _Code(target, text)
        holders = self._holders_of(own)
        in_file = (symbol for symbol in self._graph.in_file(target.path) if symbol.kind in _CODE_KINDS)
        order = {symbol.id: position for position, symbol in enumerate(in_file)}
        commits = self._commits(target.path) if with_history and target.cell is None else []
        together = Counter(s for changed in commits if any(s.id == target.id for s in changed) for s in changed)
        ages = {symbol: age for age, changed in reversed(list(enumerate(commits, 1))) for symbol in changed}
        ids = {symbol.id for symbol in (*self._hits, *together)} | self._linked | order.keys() | _outsiders(holders)
        weights = {name: rarity_of(len(ids), self._graph.search.size) ** 2 for name, ids in holders.items()}
        total = sum(weights.values())
        found = {}
        nameable = set(_IDENTIFIER.findall(_COMMENT.sub("", own.text))) - _OF_THE_LANGUAGE
        for code in self._read(ids - {target.id}):
            symbol = code.symbol
            shared = [name for name in holders if name in code.identifiers]
            distance = abs(order[symbol.id] - order[target.id]) if symbol.id in order and target.id in order else 0
            signals = {
                "the question's words": hit.strength if (hit := self._hits.get(symbol)) else 0,
                "share of identifiers": sum(weights[n] for n in shared)
                / math.sqrt(total * len(code.identifiers) / 4 + 1),
                "rare identifiers": math.log1p(sum(1 / max(len(holders[name]) - 1, 1) for name in shared)),
                "nearness": distance**-0.5 if distance else 0,
                "its constructor": _in_one_class(own, code) and symbol.short_name in ("__init__", "constructor"),
                "named class": (symbol.path, code.owner) in self._classes,
                "same name": symbol.short_name == target.short_name and not symbol.short_name.startswith("__"),
                "changed together": math.log1p(together[symbol]),
                "changed lately": ages[symbol] ** -0.5 if symbol in ages else 0,
                "is a test": symbol.is_test and not target.is_test,
            }
            telling = [n for n in shared if n in nameable and self._is_telling(n, len(holders[n]), own, code)]
            found[symbol] = Evidence(signals, self._grounds(own, code, telling, together[symbol]))
        return found

    def _grounds(self, own: _Code, other: _Code, shared: list[str], commits: int) -> list[str]:
        target = own.symbol
        hit = self._hits.get(other.symbol)
        grounds = []
        if shared := [name for name in shared if name != other.symbol.short_name]:
            grounds.append(f"shares {', '.join(shared[:3])} with {target.name}")
        if hit and hit.share >= (_WORDS_NEARBY if other.symbol.path == target.path else _WORDS_ELSEWHERE):
            grounds.append(has_words(hit.words))
        if commits:
            grounds.append(f"changed with {target.name} in {commits} commit{'s' if commits > 1 else ''}")
        if (other.symbol.path, other.owner) in self._classes:
            grounds.append(f"a method of {other.owner}")
        elif _in_one_class(own, other):
            grounds.append("same class" if grounds else f"same class as {target.name}")
        return grounds

    def _is_telling(self, name: str, holders: int, own: _Code, other: _Code) -> bool:
        """Whether sharing a name is more than a like choice of words, as two functions' parameters would be."""
        is_nearby = own.symbol.path == other.symbol.path
        if holders <= self._graph.search.size * (_RARE_NEARBY if is_nearby else _RARE_ELSEWHERE):
            return True
        # In a small project every name is rare, so there it must also be of a kind that ties code together.
        if holders > _FEW // 4 and not _in_one_class(own, other):
            return False
        if name in own.attributes and name in other.attributes:
            are_two = own.attributes[name] and other.attributes[name] and not _in_one_class(own, other)
            return not are_two and (is_nearby or _is_compound(name))  # `self.name` in two classes is two attributes.
        is_quoted = all(f'"{name}"' in code.text or f"'{name}'" in code.text for code in (own, other))
        return name.isupper() or (is_quoted and _is_compound(name))

    def _holders_of(self, own: _Code) -> dict[str, set[int]]:
        """The texts that have each of the target's identifiers, the rarest identifier first."""
        names = sorted((n for n in own.identifiers if n not in _KEYWORDS), key=lambda name: not _is_compound(name))[
            :_MAX_IDENTIFIERS
        ]
        for name in names:
            if name not in self._holders:
                self._holders[name] = self._graph.search.holders(name, _COMMON)
        found = {name: ids | {own.symbol.id} for name in names if (ids := self._holders[name])}
        return dict(sorted(found.items(), key=lambda one: len(one[1])))

    def _read(self, ids: set[int]) -> list[_Code]:
        for symbol, text in self._graph.search.texts(ids - self._code.keys()).items():
            if symbol.kind in _CODE_KINDS:
                self._code[symbol.id] = _Code(symbol, text)
        return [code for number, code in self._code.items() if number in ids]

    def _commits(self, path: str) -> list[set[Symbol]]:
        """The functions that each of a file's latest commits changed, newest first."""
        commits = []
        for changes in recent_commits(self._graph.workspace.root, path):
            changed = set()
            if len({change[:2] for change in changes}) <= _SWEEPING_COMMIT:
                for other_path, name, line in changes:
                    if named := self._graph.named(other_path, name):
                        changed.add(min(named, key=lambda s: max(s.line - line, line - s.end_line)))
            commits.append(changed)
        return commits


def _outsiders(holders: dict[str, set[int]]) -> set[int]:
    """The texts that have the most of the rare identifiers. A tie at the cut is left out whole."""
    weights: dict[int, float] = {}
    for ids in holders.values():
        if len(ids) > _FEW:
            continue
        for number in ids:
            weights[number] = weights.get(number, 0) + 1 / len(ids)
    cut = sorted(weights.values(), reverse=True)[_OUTSIDERS] if len(weights) > _OUTSIDERS else 0
    return {number for number, weight in weights.items() if weight > cut}


def _in_one_class(one: _Code, other: _Code) -> bool:
    return bool(one.owner) and (one.symbol.path, one.owner) == (other.symbol.path, other.owner)


def _is_compound(name: str) -> bool:
    return "_" in name or not name[1:].islower()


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
