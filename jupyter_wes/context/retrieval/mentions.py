"""What `@symbol`, `@variable`, `@file`, `@file:10-20` and `@cell 3` point at, and what the key of an item does."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.data_files import data_files
from jupyter_wes.context.items import Omitted
from jupyter_wes.context.retrieval.candidates import (
    MENTIONED,
    Candidate,
    DataFiles,
    cell_symbol,
    cell_with_output,
    innermost,
    only_first,
    outline,
    span,
)
from jupyter_wes.context.retrieval.data import DataWork
from jupyter_wes.context.retrieval.inspection import Inspection
from jupyter_wes.context.retrieval.names import first_meanings, meanings
from jupyter_wes.context.retrieval.wording import column_words
from jupyter_wes.graph.data.families import COLUMN
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.live import NO_KERNEL, NotebookView
from jupyter_wes.privacy.redactor import WITH_VALUES
from jupyter_wes.syntax.document import UnreadableError, is_notebook
from jupyter_wes.tables.reading import is_data_file
from jupyter_wes.workspace.files import Files

_MAX_MENTIONS = 20
_MAX_FILES_OF_FOLDER = 12
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Brackets belong to a mention where they are part of a path, as in `app/(cart)/[id].tsx`, and not where they call.
_BRACKETS = r"(?:\([\w.-]{1,60}\)|\[{1,2}[\w.=-]{1,60}\]{1,2})"
_IN_PATH = rf"(?<=[/\\]){_BRACKETS}|{_BRACKETS}(?=[/\\]|\.[a-z]{{1,6}}\b(?!\())"
BARE_MENTION = rf"(?:[\w./\\~]|{_IN_PATH})(?:[\w./\\:~+#-]|{_IN_PATH}){{0,300}}"
_MENTION = re.compile(
    rf"(?<![^\W{_UNSPACED}])(?<![@.+/)\]-])@(?:(?P<cell>cell(?:[ :]?(?P<number>\d{{1,6}}))?)(?![A-Za-z0-9_/]|\.\w)"
    r'|"(?P<quoted>[^"\n]{1,300})"(?P<lines>:values|:\d{1,7}(?:-\d{1,7})?)?'
    rf"|(?P<bare>{BARE_MENTION}))"
)
_DECORATES = re.compile(
    r"(?:\((?:.|\n(?=[ \t)]))*?)?[ \t]*(?:#.*)?\r?\n\s*(?:(?:async |export )?(?:def|class)\s|public |private )"
)
_MORE_DECORATORS = re.compile(r"(?m)^[ \t]*@.*\n")
_CODE = re.compile(r"(?s)(`{3,}).*?(?:(?<!`)\1(?!`)|\Z)")
_LINES = re.compile(r"(.+?)(?::|#L)(\d{1,7})(?:-L?(\d{1,7}))?")
_BUILT_IN = re.compile(
    r"(?:property|staticmethod|classmethod|abstractmethod|dataclass|cached_property|lru_cache|contextmanager|overload"
    r"|[oO]verride|wraps|param|returns?|(?:pytest|functools|typing)\.[\w.]+|\d+)"
)


@dataclass
class Mentioned:
    """`rest` is the question without the mentions that were understood."""

    rest: str
    targets: list[Candidate] = field(default_factory=list)
    omitted: list[Omitted] = field(default_factory=list)


class Mentions:
    def __init__(
        self, graph: Graph, sources: Sources, notebook: NotebookView | None, inspection: Inspection | None
    ) -> None:
        self.data_work = DataWork(graph, sources, notebook)
        self._graph = graph
        self._inspection = inspection
        self._data = DataFiles(graph.workspace, sources)
        self._sources = sources
        self._notebook = notebook
        self._paths: list[str] | None = None

    def read(self, question: str) -> Mentioned:
        found = Mentioned(question)
        self._data.words = column_words(question)
        seen: set[str] = set()
        prose = _CODE.sub(lambda code: " " * len(code[0]), question)
        for mention in _MENTION.finditer(prose):
            if len(seen) == _MAX_MENTIONS:
                break
            written = mention["cell"] or (mention["bare"] or "").rstrip(".:-#")
            written = written or f"{mention['quoted'] or ''}{mention['lines'] or ''}"
            if not written or written in seen or _is_decorator(prose, mention):
                continue
            seen.add(written)
            try:
                targets, used = (self._cell(mention["number"]), written) if mention["cell"] else self._longest(written)
                found.targets += targets
                if cause := self._why_unseen(targets):
                    found.omitted.append(Omitted(f"@{used}", "", f"{cause}; {MENTIONED}"))
                found.rest = re.sub(rf'@"?{re.escape(used)}(?![A-Za-z0-9_])', " ", found.rest)
            except WesError as error:
                is_quoted_code = prose[mention.start() - 1 : mention.start()] == "`"
                if not (is_quoted_code or _BUILT_IN.fullmatch(written)):
                    found.omitted.append(Omitted(f"@{written}", "", f"{cause_of(error)}; {MENTIONED}"))
        return found

    def file(self, written: str, reason: str, with_values: bool = False) -> list[Candidate]:
        """A file, some of its lines, or a folder. Nothing if there is none of that name."""
        lines = _LINES.fullmatch(written)
        name = (lines[1] if lines else written).replace("\\", "/")
        if (path := self._path(name)) is None:
            return []
        if (self._graph.workspace.root / path).is_dir():
            inside = [p for p in self._all_paths() if p.startswith(f"{path}/")]
            inside = sorted(inside or data_files(self._graph.workspace, path), key=lambda p: p.count("/"))
            files = [Candidate(span(p, p, "file", None, 1, 1), f"in {path}/, {reason}") for p in inside]
            return self._data.in_place_of(only_first(_MAX_FILES_OF_FOLDER, files), with_values)
        start, end = sorted((max(int(lines[2]), 1), max(int(lines[3] or lines[2]), 1))) if lines else (1, 1)
        if self._data.holds(path):
            return (
                [self._data.lines(path, start, end, reason)] if lines else self._data.schema(path, reason, with_values)
            )
        document = self._sources.document(path)
        if is_notebook(path):
            if lines:
                return self._cell(lines[2], NotebookView(path, document))
            return [outline(path, document, reason)]
        length = len(self._sources.lines(path, None))
        if not lines:
            return [Candidate(span(path, path, "file", None, 1, length), reason)]
        if start > length:
            raise UnreadableError(f"it has {length} lines")
        if not lines[3] and (around := innermost(self._sources.symbols(path), None, start)):
            return [Candidate(around, f"holds line {start}, {reason}", sites=[start])]
        return [Candidate(span(path, f"{path}:{start}-{end}", "range", None, start, min(end, length)), reason)]

    def keyed(self, key: str) -> list[Symbol]:
        """What `path::name` is now. A file may define a name twice."""
        path, _, name = key.partition("::")
        document = self._sources.document(path)
        if name == path and is_notebook(path):
            return [cell_symbol(path, part) for part in document.parts if part.text.strip()]
        if name == path or name.startswith(f"{path}:"):
            return [candidate.symbol for candidate in self.file(name, "") if candidate.text is None]
        found = [symbol for symbol in self._sources.symbols(path) if symbol.name == name]
        cells = (cell_symbol(path, part) for part in document.parts if f"<cell {part.cell}>" == name)
        if found := found or list(cells):
            return found
        raise UnreadableError("no longer there")

    def _longest(self, written: str) -> tuple[list[Candidate], str]:
        """Chinese and Japanese go on after a name with no space, and may also be part of it."""
        ends = [run.start() for run in re.finditer(f"(?<![{_UNSPACED}])[{_UNSPACED}]", written) if run.start()]
        ends += [bracket.start() for bracket in re.finditer(r"(?<=\w)[(\[]", written)]  # As in `@rows[0].name`.
        for name in (written, *(written[:end] for end in reversed(sorted(ends)[:5]))):
            if targets := self._meant(name.removesuffix(WITH_VALUES), name.endswith(WITH_VALUES)):
                return targets, name
        if written.startswith(COLUMN):
            raise UnreadableError("no code is known to use such a column")
        if self._inspection:
            raise UnreadableError("no such variable, symbol or file")
        is_name = written.removesuffix(WITH_VALUES).isidentifier() and self._notebook is not None
        raise UnreadableError(f"no such symbol or file, and {NO_KERNEL}" if is_name else "no such symbol or file")

    def _meant(self, name: str, with_values: bool) -> list[Candidate]:
        if name.startswith(COLUMN):
            return self.data_work.of_columns([name.removeprefix(COLUMN)], [], wants_all=True)
        if is_data_file(name) and (targets := self.file(name, MENTIONED, with_values)):
            return targets
        if self._inspection and (targets := self._inspection.named(name, MENTIONED, with_values)):
            return targets
        if symbols := [] if "/" in name and "::" not in name else meanings(self._graph, name, "", self._open_path):
            kept = first_meanings(symbols)
            others = [Candidate(s, MENTIONED) for s in symbols if s not in kept]
            return [Candidate(s, MENTIONED) for s in kept] + only_first(0, others, "another meaning")
        if "::" not in name and (targets := self.file(name, MENTIONED, with_values)):
            return targets
        if (
            self._inspection
            and not _BUILT_IN.fullmatch(name)
            and (targets := self._inspection.in_modules(name, MENTIONED))
        ):
            return targets
        return [] if is_data_file(name) else self._unsaved_variable(name)

    def _unsaved_variable(self, name: str) -> list[Candidate]:
        symbols = self._sources.symbols(self._open_path) if self._open_path else []
        found = [symbol for symbol in symbols if (symbol.name, symbol.kind) == (name.partition(".")[0], "variable")]
        return [Candidate(symbol, MENTIONED) for symbol in first_meanings(found)]

    def _why_unseen(self, targets: list[Candidate]) -> str:
        """For a variable of which only the cell was found."""
        if targets[0].symbol.kind != "variable" or targets[0].symbol.path != self._open_path:
            return ""
        cause = "the kernel does not have it now" if self._inspection else NO_KERNEL
        return f"{cause}. Only the cell that defines it is sent"

    @property
    def _open_path(self) -> str | None:
        return self._notebook.path if self._notebook else None

    def _cell(self, number: str | None, notebook: NotebookView | None = None) -> list[Candidate]:
        notebook = notebook or self._notebook
        if notebook is None:
            raise UnreadableError("no notebook is open")
        if number is None and notebook.active is None:
            raise UnreadableError("no cell is active")
        part = notebook.document.part(int(number) if number else notebook.active)
        if part is None:
            raise UnreadableError(f"the notebook has {len(notebook.document.parts)} cells")
        if not part.text.strip():
            raise UnreadableError("the cell is empty")
        return cell_with_output(notebook.path, part, MENTIONED, f"cell {part.cell}")

    def _path(self, name: str) -> str | None:
        """As written, beside the notebook, or the one path that ends so."""
        workspace = self._graph.workspace
        if name == self._open_path:
            return name
        beside = [str(Path(self._open_path).parent / name)] if self._open_path else []
        for place in (*beside, name):
            with suppress(OSError, *((WesError,) if place != name else ())):
                if (file := workspace.locate(place)).exists() and file != workspace.root:
                    return file.relative_to(workspace.root).as_posix()
        found = [path for path in self._all_paths() if path.endswith(f"/{name}")]
        if not found and is_data_file(name):
            found = [path for path in data_files(workspace) if path.endswith(f"/{name}")]
        if len(found) > 1:
            raise UnreadableError(f"could be {', '.join(found[:3])}{' or others' if len(found) > 3 else ''}")
        return found[0] if found else None

    def _all_paths(self) -> list[str]:
        if self._paths is None:
            self._paths = [path for path, _ in Files(self._graph.workspace).walk()]
        return self._paths


def _is_decorator(text: str, mention: re.Match[str]) -> bool:
    starts_line = not text[max(mention.start() - 40, 0) : mention.start()].rpartition("\n")[2].strip()
    following = text[mention.end() : mention.end() + 1000]
    return starts_line and _DECORATES.match(following[:1] + _MORE_DECORATORS.sub("", following[1:])) is not None


def cause_of(error: WesError) -> str:
    return "outside the workspace" if "outside the workspace" in str(error) else str(error).rstrip(".")
