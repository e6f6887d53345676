"""The text behind symbols, as it is now, even while the graph lags behind an edit."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.resolve.changes import mentions_of
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.privacy.redactor import Consent
from jupyter_wes.syntax.document import Document, UnreadableError, read_document, source_digest
from jupyter_wes.syntax.extract import extract, grammar_of, is_indexed
from jupyter_wes.syntax.file_kinds import holds_data
from jupyter_wes.syntax.sections import is_searched, sections
from jupyter_wes.syntax.shown import shown_lines
from jupyter_wes.workspace.files import Files

NO_ROW = -1  # The id of a symbol that the graph does not hold.


@lru_cache(maxsize=128)
def packed_facts(path: str, document: Document) -> tuple[bytes, set[str], str] | None:
    """Of another version of a file, as `StoredFacts.put` takes them. Each part of a check asks for the same ones."""
    try:
        facts = extract(path, document)
    except UnreadableError:
        return None
    return facts.to_bytes(), mentions_of(facts), facts.source


class Sources:
    """`unsaved` holds open notebooks, which take the place of their files."""

    def __init__(self, graph: Graph, unsaved: dict[str, Document]) -> None:
        self._graph = graph
        self.unsaved = unsaved
        self._documents = dict(unsaved)
        self._lines: dict[tuple[str, int | None], list[str]] = {}
        self._is_fresh: dict[str, bool] = {}
        self._symbols: dict[str, list[Symbol]] = {}

    def allowed(self, path: str) -> Path:
        """The real place of a file that is not secret, ignored or outside the workspace."""
        workspace = self._graph.workspace
        file = workspace.locate(path)
        names = {path, file.relative_to(workspace.root).as_posix()}
        if any(map(may_hold_secrets, names)):
            raise UnreadableError("may hold secrets")
        try:
            if self._graph.digest(path) is None and not all(map(self._files.includes, names)):
                raise UnreadableError("ignored by the project")
        except OSError as error:
            raise UnreadableError(error.strerror or str(error)) from error
        if len(names) > 1:  # What is masked depends on the real name.
            raise UnreadableError("a link, which is not followed")
        return file

    def document(self, path: str) -> Document:
        """With its secrets, so what is quoted comes from `lines`. Data is refused unless the user sends values."""
        if path not in self._documents:
            file = self.allowed(path)
            workspace = self._graph.workspace
            if holds_data(workspace.root, path) and not Consent(workspace.home).to_values:
                raise UnreadableError("holds data")
            self._documents[path] = read_document(file)
        return self._documents[path]

    def lines(self, path: str, cell: int | None) -> list[str]:
        """With their secrets masked."""
        if (path, cell) not in self._lines:
            part = self.document(path).part(cell)
            self._lines[path, cell] = shown_lines(path, part) if part else []
        return self._lines[path, cell]

    def symbols(self, path: str) -> list[Symbol]:
        """A file's definitions and sections, with the lines that they have now."""
        if path not in self._symbols:
            stored = self._graph.in_file(path)
            self._symbols[path] = stored if self._is_indexed(path) else self._extracted(path, stored)
        return self._symbols[path]

    def current(self, symbol: Symbol) -> Symbol:
        """`symbol` with the lines that it has now."""
        if self._is_indexed(symbol.path):
            return symbol
        same_name = [s for s in self.symbols(symbol.path) if s.name == symbol.name]
        if not same_name:
            raise UnreadableError("no longer there")
        return replace(min(same_name, key=lambda s: (s.cell != symbol.cell, abs(s.line - symbol.line))), id=symbol.id)

    @cached_property
    def _files(self) -> Files:
        return Files(self._graph.workspace)

    def _is_indexed(self, path: str) -> bool:
        if path not in self._is_fresh:
            self._is_fresh[path] = source_digest(self.document(path)) == self._graph.digest(path)
        return self._is_fresh[path]

    def _extracted(self, path: str, stored: list[Symbol]) -> list[Symbol]:
        document = self.document(path)
        ids = {(s.name, s.kind): s.id for s in stored}
        rows = []
        if grammar_of(path, document):
            with suppress(UnreadableError):  # Another language, which has cells but no definitions.
                definitions = extract(path, document).definitions.values()
                rows = [(d.name, d.kind, d.cell, d.line, d.start_line, d.head_line, d.end_line) for d in definitions]
        if is_indexed(path) or is_searched(path):
            rows += [(name, "section", cell, at, at, at, end) for name, cell, at, end in sections(path, document)]
        found = [Symbol(ids.get(row[:2], NO_ROW), path, *row) for row in rows]
        return sorted(found, key=lambda s: (s.cell or 0, s.line, s.name))
