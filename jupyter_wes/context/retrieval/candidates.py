"""What may go into a slice, before the budget has had its say.

A notebook gives its cells, outputs and outline. A data file gives its schema, and rows only by opt-in.
"""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.data_files import describe_file, describe_tables
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.sources import NO_ROW, Sources
from jupyter_wes.notebook.live import has_content
from jupyter_wes.privacy.redactor import Consent, Redactor
from jupyter_wes.syntax.document import Document, Part, UnreadableError, is_notebook, read_document
from jupyter_wes.syntax.file_kinds import holds_data, is_sentences, start_of
from jupyter_wes.syntax.shown import shown_document, shown_lines
from jupyter_wes.tables.reading import NoTableError, column_names, is_data_file
from jupyter_wes.workspace.root import Workspace

ONE_OF_MANY = "one of many"
POINTED_AT = "only pointed at"
RELATED = "related: "
MENTIONED = "mentioned in the question"
NAMED = "named in the question"
IN_SELECTION = "named in the selection"
CURRENT = "the current cell"
KEPT = "kept from the last question"
SELECTION = "<selection>"
OUTLINE = "<outline"
OUTPUT = "<output of "
VARIABLE = "<variable "
VALUES = "<values of "
SCHEMA = "<schema of "
LIBRARY = "<library "
WARNING = "<warning: "
HISTORY = "<history: "
EARLIER_CODE = "<code of "
NOTE = "<note: "
# How the names begin of items that are not lines of a file.
NOT_SOURCE = (SELECTION, OUTLINE, OUTPUT, VARIABLE, VALUES, SCHEMA, LIBRARY, WARNING, HISTORY, EARLIER_CODE, NOTE)
DEFINITIONS = ("function", "method", "class", "interface")
_CELL_SHARE = 0.35
_OUTPUT_SHARE = 0.15
_OUTLINE_SHARE = 0.2
_OUTLINE_ROWS = 40
_ROW_CHARACTERS = 70
_HEADING = re.compile(r"(?m)^ {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCED = re.compile(r"(?ms)^(`{3,}).*?(?:^\1|\Z)")
_SHARE = 0.25
_WHOLE_BYTES = 8000  # Of a table under any name, whose text is then the best sample.
_LOGS = (".log", ".out", ".err", ".diff", ".patch")
_SIDE_FOLDERS = re.compile(
    r"(?i)(?:^|/)(?:examples?|samples?|demos?|docs?|benchmarks?|performance|vendor|third_party)/"
)

Line = tuple[str, int | None, int]  # A path, a cell and a line's number.


class Form(StrEnum):
    """How much of a symbol is sent."""

    VERBATIM = "verbatim"
    WHOLE = "whole"  # Without its overloads and long docstrings.
    BODY = "body"  # Without even short docstrings; of a very long one, the lines around its sites.
    EXCERPT = "excerpt"  # The lines around its sites.
    STATEMENTS = "statements"  # Those at its sites. At its own line, that is its signature.


@dataclass
class Candidate:
    """`sites` are the lines that matter most, such as calls. `text` stands in for the symbol's lines.

    A text that vouches for a list `needs` the list's lines in the slice. Without them, `otherwise` is sent.
    """

    symbol: Symbol
    reason: str
    form: Form = Form.WHOLE
    sites: list[int] = field(default_factory=list)
    hint: str = ""  # What the model must know of the reason.
    passed_over: str = ""  # Why it stays out even if there is room.
    text: str | None = None
    share: float = 1.0  # Of the budget, at most.
    needs: frozenset[Line] = frozenset()
    otherwise: str = ""

    @property
    def confirmed(self) -> bool:
        return not self.reason.startswith(RELATED)

    @property
    def key(self) -> str:
        return self.symbol.full_name


def span(path: str, name: str, kind: str, cell: int | None, start: int, end: int) -> Symbol:
    """Lines that are no node of the graph."""
    return Symbol(NO_ROW, path, name, kind, cell, start, start, start, end)


def note(about: Symbol, title: str, text: str, reason: str) -> Candidate:
    """Wes's own words, which do not count as code that was sent."""
    return Candidate(span(about.path, f"{NOTE}{title}>", "note", None, 1, 1), reason, text=text)


def signature(symbol: Symbol, reason: str) -> Candidate:
    return Candidate(symbol, f"{reason}; signature only", Form.STATEMENTS, [symbol.line])


def pointers(symbols: list[Symbol], most: int = 200) -> str:
    """A line for each file."""
    files: dict[str, list[str]] = {}
    for symbol in symbols[:most]:
        where = f"cell {symbol.cell}" if symbol.cell else f":{symbol.line}"
        files.setdefault(symbol.path, []).append(where if symbol.name.startswith("<") else f"{where} {symbol.name}")
    rows = [f"{path}{' ' if is_notebook(path) else ''}{', '.join(places)}" for path, places in files.items()]
    return "\n".join([*rows, f"and {len(symbols) - most} more"] if len(symbols) > most else rows)


def length(symbol: Symbol) -> int:
    return symbol.end_line - symbol.line + 1


def is_aside(symbol: Symbol) -> bool:
    """Whether it is a test, an example or the like, which the project's source outranks."""
    return symbol.is_test or _SIDE_FOLDERS.search(symbol.path) is not None


def only_first(count: int, candidates: list[Candidate], why: str = ONE_OF_MANY) -> list[Candidate]:
    return candidates[:count] + [replace(candidate, passed_over=why) for candidate in candidates[count:]]


def innermost(symbols: list[Symbol], cell: int | None, line: int) -> Symbol | None:
    """The smallest function or class that holds a line."""
    around = [s for s in symbols if s.cell == cell and s.start_line <= line <= s.end_line]
    around = [s for s in around if s.kind in DEFINITIONS]
    return min(around, key=lambda s: s.end_line - s.start_line, default=None)


class Heading(NamedTuple):
    cell: int
    level: int
    title: str


def cell_symbol(path: str, part: Part) -> Symbol:
    return span(
        path, f"<cell {part.cell}>", "cell" if part.kind == "code" else "section", part.cell, 1, len(part.lines)
    )


def cell_with_output(path: str, part: Part, reason: str, shown_by: str) -> list[Candidate]:
    symbol = cell_symbol(path, part)
    found = [Candidate(symbol, reason, share=_CELL_SHARE)]
    if part.output.strip():
        output = span(path, f"{OUTPUT}cell {part.cell}>", "output", part.cell, 1, symbol.end_line)
        found.append(Candidate(output, f"what {shown_by} showed", text=part.output, share=_OUTPUT_SHARE))
    return found


def headings(document: Document) -> list[Heading]:
    return [
        Heading(part.cell or 0, len(marks), title)
        for part in document.parts
        if part.kind == "markdown"
        for marks, title in _HEADING.findall(_FENCED.sub("", part.text))
    ]


def under_heading(document: Document, cell: int) -> list[Part]:
    """The cells that a Markdown cell introduces: up to the next heading as high as its own, or the next prose."""
    found = headings(document)
    level = max((h.level for h in found if h.cell == cell), default=None)
    if level is None:
        ends = (part.cell or 0 for part in document.parts[cell:] if part.kind == "markdown")
    else:
        ends = (h.cell for h in found if h.cell > cell and h.level <= level)
    return [part for part in document.parts[cell : next(ends, len(document.parts) + 1) - 1] if part.text.strip()]


def outline(path: str, document: Document, reason: str, near: int = 1) -> Candidate:
    """The headings, or without any the cells' first lines. Of many, the highest and those closest to `near`."""
    document = shown_document(path, document)
    rows = [Heading(h.cell, h.level, f"{'#' * h.level} {h.title}") for h in headings(document)]
    rows = rows or [
        Heading(p.cell or 0, 1, p.text.strip().partition("\n")[0]) for p in document.parts if has_content(p)
    ]
    kept = set(sorted(rows, key=lambda h: (h.cell != near, h.level, abs(h.cell - near)))[:_OUTLINE_ROWS])
    count = max((part.cell or 0 for part in document.parts if has_content(part)), default=0)  # Not a last `%wes`.
    lines = [f"{count} cells", *(f"{h.cell}: {h.title[:_ROW_CHARACTERS]}" for h in rows if h in kept)]
    if len(rows) > _OUTLINE_ROWS:
        lines.append(f"[{len(rows) - _OUTLINE_ROWS} more]")
    symbol = span(path, f"{OUTLINE}>", "outline", None, 1, 1)
    return Candidate(symbol, reason, text="\n".join(lines), share=_OUTLINE_SHARE)


class DataFiles:
    def __init__(self, workspace: Workspace, sources: Sources) -> None:
        self.words: set[str] = set()  # Columns of these names are listed, however many there are.
        self._workspace = workspace
        self._sources = sources
        self._consent = Consent(workspace.home)
        self._redactor = Redactor(workspace.home)

    def holds(self, path: str) -> bool:
        return holds_data(self._workspace.root, path)

    def schema(self, path: str, reason: str, with_values: bool) -> list[Candidate]:
        """To mention a log, or a text that is made of sentences, is to opt in."""
        with_values = with_values or self._consent.to_values
        describe = describe_file
        if not is_data_file(path):
            file = self._sources.allowed(path)
            start = start_of(file)
            is_prose = reason == MENTIONED and is_sentences(start) and not column_names(file)  # Cells may be sentences.
            is_to_read = is_prose or (reason == MENTIONED and path.lower().endswith(_LOGS))
            is_whole = with_values and file.stat().st_size <= _WHOLE_BYTES
            if is_to_read or (start and is_whole):
                return [replace(self.lines(path, 1, None, reason), share=1.0)]
            if with_values or not start:
                describe = describe_tables
        try:
            schema, rows = describe(self._workspace, path, with_values, self.words)
        except NoTableError:
            return [replace(self.lines(path, 1, None, reason), share=1.0)]
        found = [_text(path, f"{SCHEMA}{path}>", schema, reason)]
        return [*found, _text(path, f"{VALUES}{path}>", rows, f"{reason}; values by opt-in")] if rows else found

    def lines(self, path: str, start: int, end: int | None, reason: str) -> Candidate:
        """To name a file's lines is to opt in."""
        lines = shown_lines(path, read_document(self._sources.allowed(path)).parts[0])
        if start > len(lines):
            raise UnreadableError(f"it has {len(lines)} lines")
        place = f"{path}:{start}-{min(end, len(lines))}" if end else path
        return _text(path, f"{VALUES}{place}>", self._redactor.output("\n".join(lines[start - 1 : end])), reason)

    def in_place_of(self, files: list[Candidate], with_values: bool) -> list[Candidate]:
        """A folder's files, with a schema for each data file."""
        found = []
        for file in files:
            try:
                is_data = not file.passed_over and self.holds(file.symbol.path)
                found += self.schema(file.symbol.path, file.reason, with_values) if is_data else [file]
            except WesError as error:
                found.append(replace(file, passed_over=str(error)))
        return [_without_rows(file) if file.passed_over and self.holds(file.symbol.path) else file for file in found]


def _without_rows(file: Candidate) -> Candidate:
    """A pin overrules `passed_over`, and would bring the file's lines."""
    path = file.symbol.path
    return replace(_text(path, f"{SCHEMA}{path}>", f"{path}: a data file", file.reason), passed_over=file.passed_over)


def _text(path: str, name: str, text: str, reason: str) -> Candidate:
    return Candidate(span(path, name, "schema", None, 1, 1), reason, text=text, share=_SHARE)
