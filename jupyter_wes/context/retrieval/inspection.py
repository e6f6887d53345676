"""Candidates from the live kernel: what a variable is, and which code a name stands for."""

import re
from contextlib import suppress
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import LIBRARY, VALUES, VARIABLE, Candidate, signature, span
from jupyter_wes.context.retrieval.wording import EVERYDAY, both_ends, column_words, without_name
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.cells import Cells, names_in
from jupyter_wes.notebook.live import LiveKernel, NotebookView, ObjectKind, Origin, Seen
from jupyter_wes.privacy.literals import is_secret_name
from jupyter_wes.privacy.masks import MASK
from jupyter_wes.privacy.redactor import Consent, Redactor

_SHARE = 0.25
_BRIEF_SHARE = 0.1
_MAX_NAMES = 60
_MAX_VARIABLES = 8
_MAX_TABLES = 4
_MAX_METHODS = 6
_MAX_LIBRARY = 2
_LATEST_DEFINITIONS = 2
_IN_PROSE = re.compile(r"(?<![A-Za-z0-9_./@])[A-Za-z_][A-Za-z0-9_]*(?:\.[A-Za-z_][A-Za-z0-9_]*)*")


class Inspection:
    def __init__(
        self, kernel: LiveKernel, notebook: NotebookView, question: str, graph: Graph, sources: Sources, cells: Cells
    ) -> None:
        self.kernel = kernel
        self._asked = set(_IN_PROSE.findall(both_ends(question))) - EVERYDAY
        self._words = column_words(question) | column_words(cell.text if (cell := notebook.active_cell) else "")
        self._notebook = notebook
        self._workspace = graph.workspace
        self._sources = sources
        self._cells = cells
        self._consent = Consent(graph.workspace.home)
        self._redactor = Redactor(graph.workspace.home)
        self._described: set[str] = set()

    def named(self, name: str, reason: str, with_values: bool = False) -> list[Candidate]:
        """Nothing if the kernel lacks it, or if it is a module of the project, which the graph knows better."""
        seen = self._look(name)
        if seen is None or (seen.kind == ObjectKind.MODULE and seen.origin):
            return []
        if not seen.is_data:
            return self._code(name, seen, reason)
        found = self._data(name, seen, reason, with_values) + self.definitions(name.partition(".")[0])
        return found + [signature(s, f"the class of {name}") for s in self._symbols(seen.origin)]

    def in_modules(self, name: str, reason: str) -> list[Candidate]:
        seen = self.kernel.look_in_modules(name)
        return [self._text(LIBRARY, name, seen.text, reason)] if seen and seen.origin is None else []

    def dotted_in_prose(self, prose: str, reason: str) -> dict[str, list[Candidate]]:
        names = [name for name in dict.fromkeys(_IN_PROSE.findall(both_ends(prose))) if "." in name]
        found = [(name, self.named(name, reason)) for name in names[:_MAX_METHODS]]
        return {name: candidates for name, candidates in found if candidates}

    def without_known(self, code: str) -> str:
        """`code` without the dotted names that the kernel knows, which the graph need not guess at."""
        for name in [name for name in names_in(code) if "." in name][:_MAX_NAMES]:
            code = without_name(code, name) if self._look(name, brief=True) else code
        return code

    def variables_in_prose(self, prose: str, reason: str) -> list[Candidate]:
        """An everyday word counts if it is quoted, or a table's name."""
        known = dict(self.kernel.variables())
        found = []
        for name in [name for name in dict.fromkeys(_IN_PROSE.findall(prose)) if name in known][:_MAX_TABLES]:
            is_plain = name.lower() in EVERYDAY and f"`{name}`" not in prose
            if (seen := self._look(name)) and seen.is_data and (seen.kind == ObjectKind.TABLE or not is_plain):
                found += self._data(name, seen, reason) + self.definitions(name)
        return found

    def variable(self, name: str, reason: str) -> list[Candidate]:
        seen = self._look(name)
        return self._data(name, seen, reason) if seen and seen.is_data else []

    def variables_in_code(self, code: str, reason: str) -> list[Candidate]:
        names = list(dict.fromkeys(name.partition(".")[0] for name in names_in(code)))[:_MAX_NAMES]
        described = [found for name in names if (found := self.variable(name, reason))]
        return [candidate for found in described[:_MAX_VARIABLES] for candidate in found]

    def tables_in_code(self, code: str, reason: str) -> list[Candidate]:
        names = list(dict.fromkeys(name.partition(".")[0] for name in names_in(code)))[:_MAX_NAMES]
        looked = [(name, self._look(name, brief=True)) for name in names if name not in self._described]
        tables = [(name, seen) for name, seen in looked if seen and seen.kind == ObjectKind.TABLE][:_MAX_TABLES]
        self._described.update(name for name, _ in tables)
        return [self._text(VARIABLE, name, seen.text, reason, _BRIEF_SHARE) for name, seen in tables]

    def calls_in_code(self, code: str, reason: str, brief: bool, unasked: bool = True) -> list[Candidate]:
        """The project's methods, and a few of libraries. Unasked, those are brief, and only variables' methods."""
        own: list[Candidate] = []
        others: list[tuple[str, Seen]] = []
        for name in [name for name in names_in(code) if name not in self._described][:_MAX_NAMES]:
            is_asked_for = name.rpartition(".")[2] in self._asked
            seen = self._look(name, brief and not is_asked_for)
            if seen is None or seen.is_data or seen.kind == ObjectKind.MODULE:
                continue
            if seen.origin:
                if seen.kind == ObjectKind.METHOD or not brief:
                    own += self._code(name, seen, reason)
            elif is_asked_for or (unasked and f"{name}(" in code and (seen.kind == ObjectKind.METHOD or not brief)):
                others.insert(0 if is_asked_for else len(others), (name, seen))
        return own[:_MAX_METHODS] + [c for name, seen in others[:_MAX_LIBRARY] for c in self._code(name, seen, reason)]

    def definitions(self, variable: str) -> list[Candidate]:
        """Its latest changes, and where it began."""
        found = self._cells.defining(self._notebook.path, variable)
        kept = dict.fromkeys([*reversed(found[-_LATEST_DEFINITIONS:]), *found[:1]])
        return [Candidate(symbol, f"defines {variable}") for symbol in kept]

    def _look(self, name: str, brief: bool = False) -> Seen | None:
        if not all(part.isidentifier() for part in name.split(".")):
            return None
        return self.kernel.look(name, brief=brief, words=self._words)

    def _data(self, name: str, seen: Seen, reason: str, with_values: bool = False) -> list[Candidate]:
        self._described.add(name)
        found = [self._text(VARIABLE, name, seen.text, reason)]
        if (with_values or self._consent.to_values) and (values := self.kernel.values(name)):
            values = MASK if is_secret_name(name.rpartition(".")[2]) else values
            found.append(self._text(VALUES, name, values, f"{reason}; values by opt-in"))
        return found

    def _code(self, name: str, seen: Seen, reason: str) -> list[Candidate]:
        self._described.add(name)
        if symbols := self._symbols(seen.origin):
            return [Candidate(symbol, f"what {name} is in the kernel, {reason}") for symbol in symbols]
        source = seen.origin.source if seen.origin else ""  # Its cell is gone.
        return [self._text(VARIABLE if seen.origin else LIBRARY, name, f"{seen.text}\n{source}".rstrip(), reason)]

    def _symbols(self, origin: Origin | None) -> list[Symbol]:
        """Of several cells that define it, the one with the text that ran, or else the last."""
        if origin is None:
            return []
        if origin.file is None:
            found = [s for s in self._cells.defining(self._notebook.path, origin.name) if s.kind != "variable"]
            ran = [
                s for s in found if (part := self._sources.document(s.path).part(s.cell)) and origin.source in part.text
            ]
            return (ran or found)[-1:]
        with suppress(WesError):
            if path := self._path(origin):
                found = [symbol for symbol in self._sources.symbols(path) if symbol.name == origin.name]
                return sorted(found, key=lambda symbol: abs(symbol.start_line - origin.line))[:1]
        return []

    def _path(self, origin: Origin | None) -> str | None:
        with suppress(ValueError, OSError):
            return self._workspace.relative(Path(origin.file)) if origin and origin.file else None
        return None

    def _text(self, kind: str, name: str, text: str, reason: str, share: float = _SHARE) -> Candidate:
        symbol = span(self._notebook.path, f"{kind}{name}>", "live", None, 1, 1)
        return Candidate(symbol, reason, text=self._redactor.output(text), share=share)
