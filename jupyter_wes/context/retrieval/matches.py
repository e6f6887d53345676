"""For a question that names nothing: the code, cells and sections that have its words."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import Candidate, cell_symbol, only_first, outline, under_heading
from jupyter_wes.context.retrieval.wording import has_word
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.search import Search
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document

_CONSIDERED = 60
_MAX_MATCHES = 6
_MAX_OF_A_KIND = 4  # Documents must not crowd out code, nor code the documents.
_MAX_UNDER_HEADING = 12
_SITES = 2
_ENOUGH_WORDS = 1 / 3  # Of the question's words, by their rarity.
_CLOSE_TO_BEST = 0.6
_UNKNOWN_WORD = 0.4  # The rarity of a word that no text has: it may be a filler, or the whole point.
_SECOND_HAND = re.compile(r"(?i)(?:^|/)(?:change(?:s|log)|history|news|releases?)[./]")


class Hit(NamedTuple):
    """`share` is how much of the question it has; `strength` is its BM25 score over the best one."""

    words: list[str]
    share: float
    strength: float


def hits_of(search: Search, terms: list[str], scores: dict[Symbol, float]) -> dict[Symbol, Hit]:
    """`scores` are what the search gave for `terms`."""
    if not scores:
        return {}
    holders = {term: search.holders(term, search.size) or set() for term in terms}
    rarity = {term: rarity_of(len(ids), search.size) if ids else _UNKNOWN_WORD for term, ids in holders.items()}
    hits = {}
    best = max(scores.values())
    for symbol, score in scores.items():
        words = sorted((term for term in terms if symbol.id in holders[term]), key=lambda term: -rarity[term])
        hits[symbol] = Hit(words, sum(rarity[word] for word in words) / sum(rarity.values()), score / best)
    return hits


def rarity_of(holders: int, texts: int) -> float:
    """From 1 for a word that one text has, down towards 0."""
    return math.log(1 + texts / holders) / math.log(1 + texts)


def has_words(words: list[str]) -> str:
    return f"has the question's word{'s' if len(words) > 1 else ''} {', '.join(words[:3])}"


def matching_text(search: Search, sources: Sources, terms: list[str], notebook: NotebookView | None) -> list[Candidate]:
    hits = hits_of(search, terms, search.best(terms, _CONSIDERED))
    if notebook:
        hits = {symbol: hit for symbol, hit in hits.items() if symbol.path != notebook.path}
        hits = {**_hits_in_cells(notebook.path, notebook.document, terms), **hits}
    return _best_of(hits, sources)


def matching_within(
    search: Search, sources: Sources, terms: list[str], path: str, document: Document
) -> list[Candidate]:
    """The parts of one file or notebook that have the words."""
    if document.part(None) is None:
        return _best_of(_hits_in_cells(path, document, terms), sources)
    stored = [symbol for symbol in sources.symbols(path) if symbol.id > 0]
    return _best_of(hits_of(search, terms, search.best(terms, _CONSIDERED, stored[0])), sources) if stored else []


def _hits_in_cells(path: str, document: Document, terms: list[str]) -> dict[Symbol, Hit]:
    cells = {replace(cell_symbol(path, part), id=part.cell or 0): part.text for part in document.parts}
    with Search.over(cells) as search:
        hits = hits_of(search, terms, search.best(terms, _CONSIDERED))
    return {cell_symbol(path, document.parts[symbol.id - 1]): hit for symbol, hit in hits.items()}


def _best_of(hits: dict[Symbol, Hit], sources: Sources) -> list[Candidate]:
    scores = {symbol: _score(symbol, hit) for symbol, hit in hits.items() if hit.share >= _ENOUGH_WORDS}
    least = _CLOSE_TO_BEST * max(scores.values(), default=0)
    ranked = sorted((symbol for symbol in scores if scores[symbol] >= least), key=lambda symbol: -scores[symbol])
    code = [symbol for symbol in ranked if symbol.kind != "section"][:_MAX_OF_A_KIND]
    prose = [symbol for symbol in ranked if symbol.kind == "section"][:_MAX_OF_A_KIND]
    found: list[Candidate] = []
    is_outlined = False
    for symbol in [symbol for symbol in ranked if symbol in code or symbol in prose][:_MAX_MATCHES]:
        with suppress(WesError):
            words = hits[symbol].words
            current = sources.current(symbol) if symbol.id > 0 else symbol
            sites = _sites(sources, current, words)
            found.append(Candidate(current, "match", f"related: {has_words(words)}", False, sites))
            if symbol.kind == "section" and current.cell and not is_outlined:
                is_outlined = True
                found += _introduced_by(current, sources.document(symbol.path), words)
    return found


def _score(symbol: Symbol, hit: Hit) -> float:
    in_name = sum(has_word(symbol.name, word) for word in hit.words) / len(hit.words)
    is_second_hand = symbol.is_test or (symbol.kind == "section" and _SECOND_HAND.search(symbol.path))
    return hit.share * (1 + hit.strength + in_name) * (0.5 if is_second_hand else 1)


def _sites(sources: Sources, symbol: Symbol, words: list[str]) -> list[int]:
    """The symbol's own lines that have the most of the words."""
    inner = [s for s in sources.symbols(symbol.path) if s.kind in ("function", "method") and s.line > symbol.line]
    taken = (
        {n for s in inner for n in range(s.start_line, s.end_line + 1)} if symbol.kind in ("module", "class") else ()
    )
    lines = enumerate(
        sources.lines(symbol.path, symbol.cell)[symbol.start_line - 1 : symbol.end_line], symbol.start_line
    )
    counts = {n: sum(has_word(line, word) for word in words) for n, line in lines if n not in taken}
    return sorted(sorted((n for n in counts if counts[n]), key=lambda n: -counts[n])[:_SITES]) or [symbol.line]


def _introduced_by(prose: Symbol, document: Document, words: list[str]) -> list[Candidate]:
    """The cells under a Markdown cell, and where that is in a long notebook."""
    parts = under_heading(document, prose.cell or 0)
    best = sorted(parts, key=lambda part: not any(has_word(part.text, word) for word in words))
    in_order = sorted(best[:_MAX_UNDER_HEADING], key=lambda part: part.cell or 0) + best[_MAX_UNDER_HEADING:]
    reason = f"related: under cell {prose.cell}, which {has_words(words)}"
    cells = [Candidate(cell_symbol(prose.path, part), "match", reason, False) for part in in_order]
    if len(document.parts) <= 2 * _MAX_UNDER_HEADING:
        return only_first(_MAX_UNDER_HEADING, cells)
    reason = f"related: the notebook of cell {prose.cell}"
    return [outline(prose.path, document, reason, False, prose.cell or 1), *only_first(_MAX_UNDER_HEADING, cells)]
