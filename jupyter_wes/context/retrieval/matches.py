"""The code, cells and sections that have a question's words: the best few to send, and the next to point at."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import (
    POINTED_AT,
    RELATED,
    Candidate,
    Form,
    cell_symbol,
    is_aside,
    length,
    note,
    pointers,
    under_heading,
)
from jupyter_wes.context.retrieval.excerpts import pieces_of
from jupyter_wes.context.retrieval.wording import has_word
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.search import Search
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.live import has_content
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.sections import text_format

# The weights were chosen with benchmarks/slice_described.py.
_IN_NAME = 0.6  # What a word in the name adds. One in the text gives about 1.
_LENGTH_POWER = 0.1  # BM25 favours short texts, but a long function is likelier to be the one.
_FROM_CLASS = 0.3
_FROM_TEST = 0.15
_ASIDE = 0.5
_NO_FUNCTION = 0.6
_CLOSE_TO_BEST = 0.45
_WORTH_POINTING = 0.35
# A text is evidence if it has three of the question's words, or two or one that make up this much of the question.
_ENOUGH_WORDS = 3
_SHARE_OF_TWO = 0.25
_SHARE_OF_ONE = 0.45
_UNKNOWN_WORD = 0.4  # Of the greatest rarity: a word that no text has may be a filler, or the whole point.
_CONSIDERED = 1000
_TESTS_FOLLOWED = 5
_MOST_SENT = 6
_MOST_POINTERS = 10
_MOST_UNDER_HEADING = 3
_SIBLING_LINES = range(5, 50)
_SHORT_CLASS_LINES = 30
_SITES = 3
CHANGELOG = re.compile(r"(?i)(?:^|/)(?:change(?:s|log)|history|news|releases?)(?:\.(?:md|rst|txt)$|/|$)")


class Hit(NamedTuple):
    """`words` are those of the question that it has, the rarest first. `share` is their part of the question."""

    symbol: Symbol
    score: float
    words: list[str]
    share: float

    @property
    def is_evidence(self) -> bool:
        return len(self.words) >= _ENOUGH_WORDS or self.share >= (
            _SHARE_OF_TWO if len(self.words) > 1 else _SHARE_OF_ONE
        )


def search_project(graph: Graph, terms: dict[str, float]) -> list[Hit]:
    """Best first. A class's words count for its methods too, and the best tests' for the code that they call."""
    hits = {hit.symbol: hit for hit in _hits(graph.search, terms)}
    classes = {symbol.full_name: hit.score for symbol, hit in hits.items() if symbol.kind == "class"}
    tests = [hit for symbol, hit in hits.items() if symbol.is_test and symbol.kind in ("function", "method")]
    links = [(link, test) for test in reversed(tests[:_TESTS_FOLLOWED]) for link in graph.callees(test.symbol)]
    tested = {link.symbol: test for link, test in links if link.confidence != "guess" and not link.symbol.is_test}
    found = []
    for symbol in graph.pairs.once(list(hits.keys() | tested.keys())):
        own, test = hits.get(symbol), tested.get(symbol)
        score = (own.score if own else 0) + (_FROM_TEST * test.score if test else 0)
        score += _FROM_CLASS * classes.get(symbol.full_name.rpartition(".")[0], 0)
        hit = own if own and (own.is_evidence or not test) else tested[symbol]
        found.append(hit._replace(symbol=symbol, score=score * _weight(symbol)))
    return sorted(found, key=_best_first)


def _weight(symbol: Symbol) -> float:
    weight: float = length(symbol) ** _LENGTH_POWER if symbol.kind in ("function", "method", "cell") else _NO_FUNCTION
    return weight * _ASIDE ** (is_aside(symbol) + bool(CHANGELOG.search(symbol.path)))


def _best_first(hit: Hit) -> tuple[float, str, int, int, str]:
    return -round(hit.score, 6), hit.symbol.path, hit.symbol.cell or 0, hit.symbol.line, hit.symbol.name


def search_cells(path: str, document: Document, terms: dict[str, float]) -> list[Hit]:
    """Best first, in a notebook that need not be saved."""
    cells = {replace(cell_symbol(path, p), id=p.cell or 0): p.text for p in document.parts if has_content(p)}
    with Search.over(cells) as search:
        hits = _hits(search, terms)
    return [hit._replace(symbol=cell_symbol(path, document.parts[hit.symbol.id - 1])) for hit in hits]


def _hits(search: Search, terms: dict[str, float]) -> list[Hit]:
    scores: dict[int, float] = defaultdict(float)
    words: dict[int, list[str]] = defaultdict(list)
    worth: dict[str, float] = {}
    for term, weight in terms.items():
        holders = search.holders(term)
        rarity = math.log(1 + search.size / len(holders)) if holders else _UNKNOWN_WORD * math.log(2 + search.size)
        # SQLite's measure of rarity falls to nothing in a small project, so ours takes its place.
        theirs = max(math.log((search.size - len(holders) + 0.5) / (len(holders) + 0.5)), 1e-6)
        for number, bm25, is_in_name in holders:
            scores[number] += weight * rarity * (bm25 / theirs + _IN_NAME * is_in_name)
            words[number].append(term)
        if " " not in term:
            worth[term] = weight * rarity
    least = sorted(scores.values())[-_CONSIDERED:][0] if scores else 0
    hits = []
    for symbol in search.symbols([number for number, score in scores.items() if score >= least]):
        own = sorted((word for word in words[symbol.id] if word in worth), key=lambda word: -worth[word])
        share = sum(worth[word] for word in own) / (sum(worth.values()) or 1)
        hits.append(Hit(symbol, scores[symbol.id], own, share))
    return sorted(hits, key=_best_first)


def best_matches(
    hits: list[Hit], sources: Sources, most_lines: int, known: list[Symbol], with_prose: bool
) -> list[Candidate]:
    """Those close to the best, while their lines last, and then pointers. `known` are sent anyway."""
    sent: list[Candidate] = []
    pointed: list[Candidate] = []
    others = [hit for hit in hits if not any(_holds(symbol, hit.symbol) for symbol in known)]
    # What is named has the question's words by right, so it sets the bar only by half.
    best = (hits[0].score + others[0].score) / 2 if others else 0
    for hit in others:
        if hit.score < _WORTH_POINTING * best or len(pointed) == _MOST_POINTERS:
            break
        if any(_holds(c.symbol, hit.symbol) for c in sent if c.form == Form.BODY):
            continue
        with suppress(WesError):
            candidate = matched(hit, sources)
            size = _lines_sent(candidate, sources)
            is_close = hit.score >= _CLOSE_TO_BEST * best and len(sent) < _MOST_SENT
            is_wanted = is_close and (with_prose or text_format(hit.symbol.path) not in ("markdown", "prose"))
            is_wanted = is_wanted and (not is_aside(hit.symbol) or hit is hits[0])
            if is_wanted and (size <= most_lines or (most_lines > 0 and not sent and not known)):
                sent.append(candidate)
                most_lines -= size
                if len(sent) == 1:
                    sent += introduced_by(candidate.symbol, sources)
            else:
                pointed.append(replace(candidate, passed_over=POINTED_AT))
    if not pointed:
        return sent
    text = f"Also matching, not shown:\n{pointers([candidate.symbol for candidate in pointed])}"
    return [*sent, note(pointed[0].symbol, "other matches", text, f"{RELATED}the next best matches"), *pointed]


def sibling(graph: Graph, sources: Sources, hits: list[Hit], kind: list[str]) -> Candidate | None:
    """A short definition to follow, from the file that has the most things of a `kind`, such as validators."""
    alike = [hit for hit in _hits(graph.search, dict.fromkeys(kind, 1)) if not is_aside(hit.symbol)]
    files: dict[str, float] = defaultdict(float)
    for hit in alike:
        if hit.symbol.kind in ("function", "class") and "." not in hit.symbol.name:
            files[hit.symbol.path] += hit.score
    if not files:
        return None
    path = max(files, key=files.__getitem__)
    short = [hit for hit in alike if hit.symbol.path == path and length(hit.symbol) in _SIBLING_LINES]
    short = [hit for hit in short if hit.symbol.kind in ("function", "class") and "." not in hit.symbol.name]
    # A base of the others is no pattern for one more.
    short = [hit for hit in short if len(graph.implementations(hit.symbol)) <= 1]
    words: dict[str, set[str]] = defaultdict(set)
    for hit in hits:
        if hit.symbol.path == path:
            words[hit.symbol.name.partition(".")[0]].update(hit.words)
    best = max(short, key=lambda hit: (1 + len(words[hit.symbol.name])) / length(hit.symbol), default=None)
    return best and replace(matched(best, sources), form=Form.WHOLE, hint="a pattern")


def matched(hit: Hit, sources: Sources) -> Candidate:
    symbol = sources.current(hit.symbol) if hit.symbol.id > 0 else hit.symbol
    reason = f"{RELATED}has the question's word{'s' if len(hit.words) > 1 else ''} {', '.join(hit.words[:3])}"
    has_parts = symbol.kind == "module" or (
        symbol.kind in ("class", "interface") and length(symbol) > _SHORT_CLASS_LINES
    )
    return Candidate(symbol, reason, Form.EXCERPT if has_parts else Form.BODY, _sites(sources, symbol, hit.words))


def introduced_by(prose: Symbol, sources: Sources) -> list[Candidate]:
    """The first code cells under a Markdown cell."""
    parts = under_heading(sources.document(prose.path), prose.cell) if prose.cell and prose.kind == "section" else []
    cells = [cell_symbol(prose.path, part) for part in parts if part.kind == "code" and has_content(part)]
    return [Candidate(cell, f"{RELATED}under cell {prose.cell}", Form.BODY) for cell in cells[:_MOST_UNDER_HEADING]]


def _holds(outer: Symbol, inner: Symbol) -> bool:
    is_same_text = (outer.path, outer.cell) == (inner.path, inner.cell)
    return is_same_text and outer.start_line <= inner.start_line and inner.end_line <= outer.end_line


def _lines_sent(candidate: Candidate, sources: Sources) -> int:
    lines = sources.lines(candidate.symbol.path, candidate.symbol.cell)
    return sum(piece.end - piece.start + 1 for piece in pieces_of(candidate, lines))


def _sites(sources: Sources, symbol: Symbol, words: list[str]) -> list[int]:
    """The symbol's own lines that have the most of the words, and the rarest."""
    taken: set[int] = set()
    if symbol.kind in ("module", "class"):
        inner = [s for s in sources.symbols(symbol.path) if s != symbol and s.kind != "module" and _holds(symbol, s)]
        taken = {number for s in inner for number in range(s.start_line, s.end_line + 1)}
    lines = sources.lines(symbol.path, symbol.cell)
    counts = {
        number: sum(1 / (3 + rank) for rank, word in enumerate(words) if has_word(lines[number - 1], word))
        for number in range(symbol.line, min(symbol.end_line, len(lines)) + 1)
        if number not in taken
    }
    best = sorted(counts, key=lambda number: -counts[number])[:_SITES]
    return sorted(number for number in best if counts[number] > counts[best[0]] / 2) or [symbol.line]
