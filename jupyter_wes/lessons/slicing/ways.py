"""Four ways to choose the code that goes with a request."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from jupyter_wes.lessons.kit.display import Table
from jupyter_wes.lessons.kit.exercises import within
from jupyter_wes.lessons.kit.project import Span, ranked_by_words
from jupyter_wes.lessons.kit.rehearsal import Reader, ToolUse
from jupyter_wes.lessons.slicing.change import Codebase, Range, SignatureChange

_CHUNK_LINES = 40


class Way(StrEnum):
    FILES = "Whole files"
    CHUNKS = "Top-k chunks"
    SEARCH = "Search and read"
    SLICE = "Graph slice"


@dataclass(frozen=True)
class Piece:
    """Text that is sent, with the lines that it shows. It arrives in the turn's request number `request`, from 0."""

    ranges: tuple[Range, ...]
    tokens: int
    why: str
    request: int = 0


@dataclass(frozen=True, repr=False)
class Context:
    way: Way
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
        return f"{self.way}: {self.tokens:,} tokens from {files} {'file' if files == 1 else 'files'}"


def whole_files(change: SignatureChange) -> Context:
    """Every file in which a text search finds the name and a bracket."""
    code = change.code
    paths = dict.fromkeys(hit.path for hit in _search(code, f"{change.short_name}(").shown)
    return Context(Way.FILES, tuple(_labelled(code, code.whole(path), "has the text") for path in paths))


def top_chunks(change: SignatureChange, k: int = 10, query: str | None = None) -> Context:
    """The `k` chunks that match the words of `query` best; by default, those of the request."""
    return best_chunks(change.code, query or change.question, k)


def search_and_read(change: SignatureChange, around: int = 10) -> Context:
    """The product's tools under a fixed script: one search, then `around` lines on each side of every hit."""
    around = within("around", around, least=0)
    code = change.code
    text = f"{change.short_name}("
    found = _search(code, text)
    pieces = [_result(found, f"search for {text}", request=1)]
    for lines in _widened(code, found.shown, around):
        pieces += [_result(use, "read around a hit", request=2) for use in _reader(code).read(lines.span)]
    return Context(Way.SEARCH, tuple(pieces))


def graph_slice(change: SignatureChange, budget: int = 4000) -> Context:
    """What Wes sends."""
    return sliced(change.code, change.question, budget)


def all_ways(change: SignatureChange, k: int, around: int, budget: int) -> list[Context]:
    return [whole_files(change), top_chunks(change, k), search_and_read(change, around), graph_slice(change, budget)]


def what_was_sent(context: Context, rows: int = 8) -> Table:
    def row(piece: Piece) -> list[object]:
        where = piece.ranges[0].short_place if len(piece.ranges) == 1 else f"{len(piece.ranges)} lines"
        return [where, piece.tokens, piece.why]

    shown = context.pieces[:rows]
    caption = f"{context!r}."
    if len(shown) < len(context.pieces):
        caption += f" These are the first {len(shown)} of {len(context.pieces)} pieces."
    return Table(["Sent", "Tokens", "Why"], list(map(row, shown)), caption)


def sliced(code: Codebase, question: str, budget: int) -> Context:
    budget = within("budget", budget)
    items = code.project.slice(question, budget, code.count).items
    pieces = (Piece((Range(item.path, item.start_line, item.end_line),), item.tokens, item.reason) for item in items)
    return Context(Way.SLICE, tuple(pieces))


def best_chunks(code: Codebase, query: str, k: int) -> Context:
    k = within("k", k)
    best = _ranking(code, query)[:k]
    return Context(Way.CHUNKS, tuple(_labelled(code, lines, f"BM25 score {score:.1f}") for lines, score in best))


@cache
def _ranking(code: Codebase, query: str) -> list[tuple[Range, float]]:
    chunks = [
        Range(path, first, min(first + _CHUNK_LINES - 1, len(lines)))
        for path, lines in code.lines.items()
        for first in range(1, len(lines) + 1, _CHUNK_LINES)
    ]
    scores = ranked_by_words({chunk.span: code.text(chunk) for chunk in chunks}, query)
    return [(_range(span), score) for span, score in scores.items()]


@cache
def _reader(code: Codebase) -> Reader:
    return Reader(code.project, code.count)


@cache
def _search(code: Codebase, text: str) -> ToolUse:
    return _reader(code).search(text)


def _widened(code: Codebase, hits: Iterable[Span], around: int) -> list[Range]:
    """Those that touch are joined."""
    ranges: list[Range] = []
    for path, _, line, _ in hits:
        first = max(line - around, 1)
        if ranges and ranges[-1].holds(path, max(first - 1, ranges[-1].first)):
            first = ranges.pop().first
        ranges.append(Range(path, first, min(line + around, len(code.lines[path]))))
    return ranges


def _labelled(code: Codebase, lines: Range, why: str) -> Piece:
    return Piece((lines,), code.count(f"{lines.path}:{lines.first}-{lines.last}\n") + code.count(code.text(lines)), why)


def _result(use: ToolUse, why: str, request: int) -> Piece:
    return Piece(tuple(map(_range, use.shown)), use.tokens, why, request)


def _range(span: Span) -> Range:
    return Range(span.path, span.first, span.last)
