"""The workspace as a refactoring sees it, unsaved text included, and the places where a word occurs in it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from mmap import ACCESS_READ, mmap
from pathlib import Path

from jupyter_wes.base.text import is_only_for_wes
from jupyter_wes.editing.checking.callees import State
from jupyter_wes.graph.model import Skipped, Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.resolve.changes import KEY_BITS, KEY_MASK, file_of
from jupyter_wes.graph.resolve.values import Values
from jupyter_wes.graph.sources import Sources
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.masks import Span, hidden
from jupyter_wes.syntax.document import (
    Document,
    UnreadableError,
    parse_document,
    read_bytes,
    source_digest,
)
from jupyter_wes.syntax.extract import FAMILIES, has_facts, is_indexed
from jupyter_wes.syntax.facts import FileFacts
from jupyter_wes.syntax.file_kinds import kind_by_name, passed_over_text, start_of
from jupyter_wes.syntax.sections import is_searched
from jupyter_wes.workspace.files import Files

_FIRST_UNSTORED = 1 << 30  # The number of a file that the graph does not hold.
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


class Meaning(StrEnum):
    """What an occurrence of a name is to the symbol that is renamed. All but the first two are unsure."""

    TARGET = "target"
    NAMESAKE = "namesake"
    GUESS = "guess"
    STRING = "string"
    TEXT = "text"  # In a string, as a word of a sentence.
    COMMENT = "comment"
    DOC = "doc"


@dataclass(frozen=True, order=True)
class Spot:
    """Where a word starts. `line` counts from 1, and `column` in characters from 0; -1 is a line without the word."""

    path: str
    cell: int | None
    line: int
    column: int


class Project:
    """`documents` holds each file with one of `words` in it. Private and ignored files are never read.

    `newer` are those of them that differ from what the stored graph knows. `unread` are the files that may hold the
    first word, but cannot be read.
    """

    def __init__(self, graph: Graph, unsaved: Mapping[str, Document], words: Sequence[str]) -> None:
        self.graph = graph
        saved, unread = _saved_with(graph, words)
        self.documents = dict(sorted({**saved, **unsaved}.items()))
        self.unread = [one for one in unread if one.path not in unsaved]
        self._sources = Sources(graph, self.documents)
        self._lines: dict[tuple[str, int | None], list[str]] = {}
        self.newer = newer = {
            path: document
            for path, document in self.documents.items()
            if has_facts(path, document) and source_digest(document) != graph.digest(path)
        }
        stored = graph.stored_facts({})
        numbers = {path: stored.files.get(path, n << KEY_BITS) for n, path in enumerate(newer, _FIRST_UNSTORED)}
        self.state = State(stored, newer, numbers, self._sources, graph.workspace.root.name)
        self.files = stored.files  # By path, the ref of each file that has facts.

    def document(self, path: str) -> Document:
        return self._sources.document(path)

    def line(self, spot: Spot) -> str:
        """As the file has it, with any secret."""
        if (spot.path, spot.cell) not in self._lines:
            self._lines[spot.path, spot.cell] = self.document(spot.path).parts[(spot.cell or 1) - 1].lines
        return self._lines[spot.path, spot.cell][spot.line - 1]

    def secrets(self, spot: Spot) -> list[Span]:
        """Where its line has any."""
        shown, real = self._sources.lines(spot.path, spot.cell)[spot.line - 1], self.line(spot)
        return hidden(shown, real) if shown != real else []

    def current(self, symbol: Symbol) -> Symbol:
        """With the lines that it has now."""
        return self._sources.current(symbol)

    def facts(self, path: str) -> FileFacts | None:
        return self.state.facts(self.files[path]) if path in self.files else None

    def holding(self, word: str) -> list[str]:
        pattern = word_pattern(word)
        return [
            path
            for path, document in self.documents.items()
            if any(word in part.text and pattern.search(part.text) for part in document.parts)
        ]

    def spots(self, path: str, word: str) -> Iterator[Spot]:
        """A question to Wes is no part of the project."""
        pattern = word_pattern(word)
        for part in self.document(path).parts:
            if word not in part.text or (part.cell and is_only_for_wes(part.text)):
                continue
            for number, line in enumerate(part.lines, 1):
                if word not in line or (part.cell and is_only_for_wes(line)):
                    continue
                for match in pattern.finditer(line):
                    spot = Spot(path, part.cell, number, match.start())
                    if not any(start <= spot.column < end for start, end in self.secrets(spot)):
                        yield spot

    def imported(self, path: str, specifier: str) -> Values:
        """The module that an import in that file means, unless that is only a guess."""
        file, expr = self.files[path], ("import", specifier)
        return () if self.state.is_guessed(file, expr) else self.state.names.resolve(file, expr) or ()

    def family_of(self, holder: int, name: str) -> str:
        """The language family of a name that a definition holds. A Quarto file may have two."""
        facts = self.state.facts(file_of(holder))
        named = [d for d in facts.named.get(name, ()) if d.parent == holder & KEY_MASK] if facts else []
        languages = [next((flag for flag in d.flags if flag in FAMILIES), "") for d in named]
        return languages[0] if languages and all(languages) else self.state.program.family(holder)


def word_pattern(word: str) -> re.Pattern[str]:
    r"""In a string, a word may also follow an escape such as `\n`."""
    return re.compile(rf"(?:(?<!\w)|(?<=\\[nt])){re.escape(word)}(?!\w)")


def _saved_with(graph: Graph, words: Sequence[str]) -> tuple[dict[str, Document], list[Skipped]]:
    """Few files hold a word, so their bytes are searched first. Only ASCII is spelt the same in most encodings."""
    encoded = [word.encode() if word.isascii() else b"" for word in words]
    documents = {}
    files = Files(graph.workspace)
    found = files.walk()
    unread = [Skipped(path, "one of too many alike") for path in passed_over_text(files.passed_over)]
    unread += (Skipped(path, why) for path, why in files.unreadable.items())
    for path, entry in found:
        if entry.is_symlink() or may_hold_secrets(path):
            if is_indexed(path) and not _leads_into(graph.workspace.root, entry):
                unread.append(Skipped(path, "a link" if entry.is_symlink() else "may hold secrets"))
        elif kind_by_name(path) or start_of(Path(entry)):  # An image is not read to its end.
            try:
                data = read_bytes(Path(entry))
                if data.startswith(_WIDE_MARKS) or any(word in data for word in encoded):
                    documents[path] = parse_document(path, data)
            except UnreadableError as error:
                if (is_indexed(path) or is_searched(path)) and _may_hold(Path(entry), encoded[0]):
                    unread.append(Skipped(path, str(error)))
    return documents, unread


def _leads_into(root: Path, entry: os.DirEntry[str]) -> bool:
    """Whether it is another name for a file that is searched anyway."""
    return entry.is_symlink() and Path(os.path.realpath(entry)).is_relative_to(root)


def _may_hold(file: Path, word: bytes) -> bool:
    """Of a file of any size."""
    if not file.is_file():
        return False
    with suppress(OSError, ValueError), file.open("rb") as opened, mmap(opened.fileno(), 0, access=ACCESS_READ) as data:
        return data.find(word) >= 0
    return True
