"""Four ways to choose the code that goes with a request."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from jupyter_wes.agent.tools import read, search
from jupyter_wes.agent.tools.toolbox import Toolbox
from jupyter_wes.context.items import Steering
from jupyter_wes.context.retrieval.wording import terms
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.graph.search import Search
from jupyter_wes.lessons.estimates import whole_number
from jupyter_wes.lessons.slicing.change import SignatureChange
from jupyter_wes.lessons.slicing.codebase import Codebase, Range

FILES, CHUNKS, SEARCH, SLICE = "Whole files", "Top-k chunks", "Search and read", "Graph slice"
CHUNK_LINES = 40
_HIT = re.compile(r"(?m)^(\S+):(\d+): ")
_MORE_HITS = re.compile(r"read on with skip=(\d+)\]$")


@dataclass(frozen=True)
class Piece:
    """Text that is sent, with the lines that it shows. It arrives in the turn's request number `request`, from 0."""

    ranges: tuple[Range, ...]
    tokens: int
    why: str
    request: int = 0


@dataclass(frozen=True, repr=False)
class Context:
    way: str
    pieces: tuple[Piece, ...]

    @property
    def tokens(self) -> int:
        return sum(piece.tokens for piece in self.pieces)

    @property
    def ranges(self) -> list[Range]:
        return [lines for piece in self.pieces for lines in piece.ranges]

    def shows(self, path: str, line: int) -> bool:
        return any(lines.holds(path, line) for lines in self.ranges)

    def __repr__(self) -> str:
        files = len({lines.path for lines in self.ranges})
        return f"{self.way}: {self.tokens:,} tokens from {files} file{'s' * (files != 1)}"


def whole_files(change: SignatureChange) -> Context:
    """Every file in which a text search finds the name and a bracket."""
    _, hits = _search(change.code, f"{change.short_name}(")
    paths = dict.fromkeys(hit.path for hit in hits)
    return Context(FILES, tuple(_labelled(change.code, change.code.whole(p), "has the text") for p in paths))


def top_chunks(change: SignatureChange, k: int = 10, query: str | None = None) -> Context:
    """The `k` chunks that match the words of `query` best; by default, those of the request."""
    return best_chunks(change.code, query or change.question, k)


def search_and_read(change: SignatureChange, around: int = 10) -> Context:
    """The product's tools under a fixed script: one search, then `around` lines on each side of every hit."""
    whole_number("around", around, least=0)
    code, text = change.code, f"{change.short_name}("
    result, hits = _search(code, text)
    pieces = [Piece(hits, code.count(f"search {json.dumps({'text': text})}\n{result}"), f"search for {text}", 1)]
    box = Toolbox(code.workspace, code.count)
    for path, first, last in _widened(code, hits, around):
        while first <= last:  # A long result is cut, and says where to read on.
            call = json.dumps({"path": path, "start_line": first, "end_line": last})
            shown = read.run(box, path=path, start_line=first, end_line=last)
            lines = Range(path, first, shown.items[0].end_line if shown.items else last)
            pieces.append(Piece((lines,), code.count(f"read {call}\n{shown.text}"), "read around a hit", 2))
            first = lines.last + 1
    return Context(SEARCH, tuple(pieces))


def graph_slice(change: SignatureChange, budget: int = 4000) -> Context:
    """What Wes sends."""
    return sliced(change.code, change.question, budget, Steering())


def all_ways(change: SignatureChange, k: int, around: int, budget: int) -> list[Context]:
    return [whole_files(change), top_chunks(change, k), search_and_read(change, around), graph_slice(change, budget)]


def sliced(code: Codebase, question: str, budget: int, steering: Steering) -> Context:
    whole_number("budget", budget)
    with open_graph(code.workspace) as graph:
        items = build_slice(graph, question, budget, code.count, steering=steering).items
    return Context(SLICE, tuple(Piece((Range(i.path, i.start_line, i.end_line),), i.tokens, i.reason) for i in items))


def best_chunks(code: Codebase, query: str, k: int) -> Context:
    whole_number("k", k)
    best = _ranking(code, query)[:k]
    return Context(CHUNKS, tuple(_labelled(code, lines, f"BM25 score {score:.1f}") for lines, score in best))


@cache
def _ranking(code: Codebase, query: str) -> list[tuple[Range, float]]:
    chunks = [
        Range(path, first, min(first + CHUNK_LINES - 1, len(lines)))
        for path, lines in code.lines.items()
        for first in range(1, len(lines) + 1, CHUNK_LINES)
    ]
    texts = {
        Symbol(n, c.path, "chunk", "section", None, c.first, c.first, c.first, c.last): code.text(c)
        for n, c in enumerate(chunks)
    }
    with Search.over(texts) as index:
        return [(chunks[symbol.id], score) for symbol, score in index.best(terms(query), len(chunks)).items()]


@cache
def _search(code: Codebase, text: str) -> tuple[str, tuple[Range, ...]]:
    box = Toolbox(code.workspace, code.count)
    result = search.run(box, text)
    while more := _MORE_HITS.search(result):
        result += "\n" + search.run(box, text, skip=int(more[1]))
    return result, tuple(Range(path, int(line), int(line)) for path, line in _HIT.findall(result))


def _widened(code: Codebase, hits: Iterable[Range], around: int) -> list[Range]:
    """Those that touch are joined."""
    ranges: list[Range] = []
    for path, line, _ in hits:
        first = max(line - around, 1)
        if ranges and ranges[-1].holds(path, max(first - 1, ranges[-1].first)):
            first = ranges.pop().first
        ranges.append(Range(path, first, min(line + around, len(code.lines[path]))))
    return ranges


def _labelled(code: Codebase, lines: Range, why: str) -> Piece:
    return Piece((lines,), code.count(f"{lines.path}:{lines.first}-{lines.last}\n") + code.count(code.text(lines)), why)
