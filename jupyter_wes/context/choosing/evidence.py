"""How strongly other code is tied to the starting symbols, apart from the graph's edges."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

from jupyter_wes.context.choosing.matches import Hit, find_hits, has_words, rarity_of
from jupyter_wes.graph.history import recent_commits
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph

# Round weights on one scale, where a point is roughly a factor e in the odds of changing along with the target.
WEIGHTS = {
    "words": 4.0,
    "alike": 5.0,
    "rare": 1.5,
    "near": 3.0,
    "class": 0.5,
    "history": 1.0,
    "calls": 1.5,
    "test": -2.0,
}
_WORD_HITS = 80
_MAX_IDENTIFIERS = 80
_COMMON = 300  # An identifier that more texts have says nothing.
_RARE = 12  # One that no more have is worth naming as evidence.
_OUTSIDERS = 60
_SWEEPING_COMMIT = 12  # Functions.
_IDENTIFIER = re.compile(r"[^\W\d]\w+")
_ATTRIBUTE = re.compile(r"(\bself|\bthis|\bcls)?\.([^\W\d]\w+)\b(?!\()")
_DOCSTRING = re.compile(r'""".*?"""|/\*\*.*?\*/')
_CODE_KINDS = ("function", "method", "cell")


@dataclass
class Evidence:
    """`signals` rank it. Only `grounds`, which a reader can check, let it in."""

    signals: dict[str, float] = field(default_factory=dict)
    grounds: list[str] = field(default_factory=list)

    @property
    def score(self) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.signals.items())

    def score_without(self, signal: str) -> float:
        return sum(WEIGHTS[name] * value for name, value in self.signals.items() if name != signal)


class _Code:
    def __init__(self, text: str) -> None:
        self.text = _DOCSTRING.sub(" ", text)
        self.identifiers = dict.fromkeys(_IDENTIFIER.findall(self.text))

    def attributes(self) -> dict[str, bool]:
        """Those that it reads or writes, each with whether it is always its own object's."""
        found: dict[str, bool] = {}
        for own, name in _ATTRIBUTE.findall(self.text):
            found[name] = found.get(name, True) and bool(own)
        return found


class Weigher:
    def __init__(self, graph: Graph, terms: list[str], callers: set[Symbol], linked: set[Symbol]) -> None:
        """`linked` are weighed whatever else is found, so that the best callers can be told from the rest."""
        self._graph = graph
        self._hits = find_hits(graph.search, terms, _WORD_HITS)
        self._callers = callers
        self._linked = linked
        self._code: dict[int, tuple[Symbol, _Code]] = {}
        self._holders: dict[str, set[int] | None] = {}

    def around(self, target: Symbol, text: str, with_history: bool) -> dict[Symbol, Evidence]:
        """`text` is the target's source."""
        own = _Code(text.replace("\n", " "))
        holders = self._holders_of(own, target)
        in_file = [symbol for symbol in self._graph.in_file(target.path) if symbol.kind in _CODE_KINDS]
        order = {symbol.id: position for position, symbol in enumerate(in_file)}
        together = self._changed_together(target) if with_history else Counter()
        ids = {symbol.id for symbol in (*in_file, *self._hits, *self._linked, *together)} | _outsiders(holders)
        weights = {name: rarity_of(len(ids), self._graph.search.size) ** 2 for name, ids in holders.items()}
        total, attributes = sum(weights.values()), own.attributes()
        found = {}
        for symbol, code in self._read(ids - {target.id}):
            shared = [name for name in holders if name in code.identifiers]
            owner = symbol.name.rpartition(".")[0]
            is_same_class = symbol.path == target.path and owner in (
                target.name,
                target.name.rpartition(".")[0] or None,
            )
            distance = abs(order[symbol.id] - order[target.id]) if symbol.id in order and target.id in order else 0
            hit = self._hits.get(symbol)
            evidence = found[symbol] = Evidence(
                {
                    "words": hit.strength if hit else 0,
                    "alike": sum(map(weights.__getitem__, shared)) / math.sqrt(total * len(code.identifiers) / 4 + 1),
                    "rare": math.log1p(sum(1 / max(len(holders[name]) - 1, 1) for name in shared)),
                    "near": distance**-0.5 if distance else 0,
                    "class": is_same_class,
                    "history": math.log1p(together[symbol]),
                    "calls": len(self._callers) ** -0.5 if symbol in self._callers else 0,
                    "test": symbol.is_test and not target.is_test,
                }
            )
            rare = [name for name in shared if len(holders[name]) <= _RARE or name in attributes]
            if names := _telling(rare, target, attributes, symbol, code, is_same_class):
                evidence.grounds.append(f"shares {', '.join(names[:3])} with {target.name}")
            if hit and _says_enough(hit, symbol.path == target.path):
                evidence.grounds.append(has_words(hit.words))
            if times := together[symbol]:
                evidence.grounds.append(f"changed with {target.name} in {times} commit{'s' if times > 1 else ''}")
            if is_same_class:
                evidence.grounds.append("same class" if evidence.grounds else f"same class as {target.name}")
        return found

    def _holders_of(self, own: _Code, target: Symbol) -> dict[str, set[int]]:
        """The texts that have each of the target's identifiers, the rarest identifier first."""
        names = sorted(own.identifiers, key=lambda name: not _is_compound(name))[:_MAX_IDENTIFIERS]
        for name in names:
            if name not in self._holders:
                self._holders[name] = self._graph.search.holders(name, _COMMON)
        found = {name: ids | {target.id} for name in names if (ids := self._holders[name])}
        return dict(sorted(found.items(), key=lambda one: len(one[1])))

    def _read(self, ids: set[int]) -> list[tuple[Symbol, _Code]]:
        for symbol, text in self._graph.search.texts(ids - self._code.keys()).items():
            if symbol.kind in _CODE_KINDS:
                self._code[symbol.id] = (symbol, _Code(text))
        return [pair for number, pair in self._code.items() if number in ids]

    def _changed_together(self, target: Symbol) -> Counter[Symbol]:
        """In how many of its file's latest commits each function changed along with the target."""
        counts: Counter[Symbol] = Counter()
        files: dict[str, list[Symbol]] = {}
        for changes in recent_commits(self._graph.workspace.root, target.path):
            if not any((change.path, change.name) == (target.path, target.short_name) for change in changes):
                continue
            changed = set()
            for path, name, line in changes:
                if path not in files:
                    files[path] = [symbol for symbol in self._graph.in_file(path) if symbol.kind in _CODE_KINDS]
                if named := [symbol for symbol in files[path] if symbol.short_name == name]:
                    changed.add(min(named, key=lambda s: max(s.line - line, line - s.end_line)))
            if len(changed) <= _SWEEPING_COMMIT and any(symbol.id == target.id for symbol in changed):
                counts.update(changed)
        return counts


def _outsiders(holders: dict[str, set[int]]) -> set[int]:
    """The texts that have the most of the rare identifiers. A tie at the cut is left out whole."""
    weights: dict[int, float] = {}
    for ids in holders.values():
        for number in ids if len(ids) <= 3 * _RARE else ():
            weights[number] = weights.get(number, 0) + 1 / len(ids)
    cut = sorted(weights.values(), reverse=True)[_OUTSIDERS] if len(weights) > _OUTSIDERS else 0
    return {number for number, weight in weights.items() if weight > cut}


def _telling(
    names: list[str], target: Symbol, attributes: dict[str, bool], other: Symbol, code: _Code, is_same_class: bool
) -> list[str]:
    """The shared names that are more than a like choice of words, as two functions' parameters would be."""
    theirs = code.attributes() if names else {}
    telling = []
    for name in names:
        if name in (target.short_name, other.short_name):
            continue
        if name in attributes and name in theirs:
            # `self.name` in two classes is two attributes.
            is_telling = (
                is_same_class
                or other.path == target.path
                or (_is_compound(name) and not (attributes[name] and theirs[name]))
            )
        else:
            is_quoted = f'"{name}"' in code.text or f"'{name}'" in code.text
            is_telling = name.isupper() or (
                _is_compound(name) and (other.path == target.path or is_quoted or name in attributes or name in theirs)
            )
        if is_telling:
            telling.append(name)
    return telling


def _says_enough(hit: Hit, is_same_file: bool) -> bool:
    return hit.share >= (0.1 if is_same_file else 0.3)


def _is_compound(name: str) -> bool:
    return "_" in name or not name[1:].islower()
