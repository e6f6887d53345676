"""What the user dropped in the preview. For that question, none of it is sent by another way.

Another item leaves out the dropped lines by their place. Any other text, such as an outline, a traceback or a tool's
result, loses them by their wording.
"""

import keyword
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import SELECTION, Candidate, Form, Line
from jupyter_wes.context.retrieval.excerpts import Piece, pieces_of
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.privacy.masks import Span, without_spans
from jupyter_wes.syntax.document import Part

_HEAD = 12  # So much of a line's start is enough to know it by, where the rest is cut off.
_LONG_LINE = 100  # Of a longer one, the middle alone may be quoted.
_STRETCH = 30
_ENDS_A_QUOTE = re.compile(r"""[ \t…]*(?:$|\\n|['"`]|\[in )""", re.MULTILINE)


class Dropped:
    def __init__(self) -> None:
        self.lines: set[Line] = set()
        self._texts: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.lines or self._texts)

    def add(self, candidates: Iterable[Candidate], sources: Sources) -> None:
        for candidate in candidates:
            if candidate.text is not None:
                self._add_texts(candidate.text.split("\n"))
            if candidate.text is None or candidate.symbol.name == SELECTION:
                with suppress(WesError):  # What cannot be read is not sent either.
                    self._add_source(candidate, sources)

    def _add_source(self, candidate: Candidate, sources: Sources) -> None:
        symbol = sources.current(candidate.symbol) if candidate.symbol.id > 0 else candidate.symbol
        lines = sources.lines(symbol.path, symbol.cell)
        pieces = [Piece(symbol.start_line, len(lines) if symbol.kind == "file" else symbol.end_line)]
        if symbol.kind == "module" and candidate.form in (Form.STATEMENTS, Form.EXCERPT):  # Not all of its file.
            pieces = pieces_of(candidate, lines)
        for piece in pieces:
            self.lines.update((symbol.path, symbol.cell, number) for number in range(piece.start, piece.end + 1))
            self._add_texts(lines[piece.start - 1 : piece.end])

    def _add_texts(self, lines: list[str]) -> None:
        """A line of mere keywords and brackets tells nothing, and all other code has it too."""
        for line in map(str.strip, lines):
            if not all(map(keyword.iskeyword, re.findall(r"\w+", line))):
                in_quotes = repr(f'"{line}')[2:-1]
                self._texts.update((line, in_quotes, line.lstrip("!%")))

    def touches(self, path: str, cell: int | None) -> bool:
        return any(line[:2] == (path, cell) for line in self.lines)

    def has_word(self, word: str) -> bool:
        return any(re.search(rf"\b{re.escape(word)}\b", text) for text in self._texts)

    def hidden_in(self, text: str) -> str:
        """`text`, with a mask for each dropped line or quoted piece of one."""
        return without_spans(text, (span for line in self._texts for span in _quotes(line, text)))


def key_by_id(notebook: NotebookView | None, key: str) -> str:
    """The page remembers a cell's item by this, so that a drop or a pin follows the cell when that moves."""
    return _with_cell(notebook, key, lambda part: (str(part.cell), f"#{part.id}"))


def key_by_position(notebook: NotebookView | None, key: str) -> str:
    return _with_cell(notebook, key, lambda part: (f"#{part.id}", str(part.cell)))


def _with_cell(notebook: NotebookView | None, key: str, names: Callable[[Part], tuple[str, str]]) -> str:
    parts = notebook.document.parts if notebook and key.startswith(f"{notebook.path}::<") else ()
    for old, new in (names(part) for part in parts if part.id):
        if key.endswith(f"cell {old}>"):
            return f"{key.removesuffix(f'{old}>')}{new}>"
    return key


def _quotes(line: str, text: str) -> Iterator[Span]:
    for start in _places(line[:_HEAD], text):
        end = start + _shared(line, text[start : start + len(line)])
        is_in_word = re.match(r"\w\w", text[start - 1 : start + 1]) and not text.endswith("\\n", 0, start)
        if not is_in_word and (_ENDS_A_QUOTE.match(text, end) or end - start == len(line) > 2 * _HEAD):
            yield start, end
    for offset in range(0, len(line) if len(line) > _LONG_LINE else 0, _STRETCH // 2):
        for start in _places(line[offset : offset + _STRETCH], text) if offset + _STRETCH <= len(line) else ():
            before = _shared(line[:offset][::-1], text[max(start - offset, 0) : start][::-1])
            yield start - before, start + _shared(line[offset:], text[start : start + len(line)])


def _shared(one: str, other: str) -> int:
    """How many characters they start with alike."""
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _places(piece: str, text: str) -> Iterator[int]:
    start = text.find(piece)
    while start >= 0:
        yield start
        start = text.find(piece, start + 1)
