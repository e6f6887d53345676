"""Where a question starts: its mentions, selection, tracebacks and names, the current cell, or the last turn.

The variables that it or a failed cell involves come along: where they come from, and what they are now.
"""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.context.items import Omitted, Selection
from jupyter_wes.context.retrieval import wording
from jupyter_wes.context.retrieval.candidates import (
    CURRENT,
    IN_SELECTION,
    KEPT,
    MENTIONED,
    NAMED,
    OUTLINE,
    SELECTION,
    Candidate,
    cell_symbol,
    cell_with_output,
    innermost,
    only_first,
    outline,
    span,
)
from jupyter_wes.context.retrieval.inspection import Inspection
from jupyter_wes.context.retrieval.matches import matching_text, matching_within
from jupyter_wes.context.retrieval.mentions import Mentions, cause_of
from jupyter_wes.context.retrieval.names import file_names, first_meanings, meanings, named_symbols
from jupyter_wes.context.retrieval.tracebacks import frame_targets, read_frames
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.cells import Cells, names_in
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Part
from jupyter_wes.syntax.sections import shown_lines

_FAILING = "on the line that failed"
_MAX_DEFINITIONS = 8
_END_CHARACTERS = 2000
_UNDEFINED = re.compile(r"(?m)^NameError: name '(\w+)' is not defined")
_SELECTED = "selected by the user"
_FROM_CELL = "used by the current cell"
_DATA = ("live", "variable", "schema")
_MAX_CELL_SEEDS = 6
_MAX_IN_RANGE = 4
_SELECTION_SHARE = 0.4
_CONTENTS_SHARE = 0.2
_SHORT_FILE_LINES = 150


def definitions_involved(graph: Graph, cells: Cells, path: str, cell: Part) -> list[Candidate]:
    """A missing name may be defined further down, or in a file that was never imported."""
    found = []
    if name := _undefined(cell):
        symbols = cells.defining(path, name)[:1] or first_meanings(meanings(graph, name, "", path))
        found += [Candidate(symbol, "target", f"defines {name}, which the kernel lacked") for symbol in symbols]
    names = {name.partition(".")[0] for name in names_in(_failing_lines(cell))}
    used = [s for s in cells.used_by(path, cell.cell or 0) if s.kind == "variable" and s.name in names]
    return found + [Candidate(s, "target", f"defines {s.name}, {_FAILING}") for s in used[:_MAX_DEFINITIONS]]


def live_targets(
    inspection: Inspection, notebook: NotebookView, subjects: list[Candidate], prose: str, selection: Selection | None
) -> list[Candidate]:
    """What the variables and methods are that the question, the selection and the cells at issue use."""
    found = inspection.variables_in_prose(prose, NAMED)
    if selection and selection.path == notebook.path:
        found += inspection.variables_in_code(selection.text, IN_SELECTION)
        found += inspection.calls_in_code(selection.text, IN_SELECTION, brief=False)
    for symbol, reason in [(c.symbol, c.reason) for c in subjects if c.symbol.path == notebook.path]:
        if symbol.kind == "variable" and reason == KEPT:
            found += inspection.variable(symbol.name, KEPT)
        elif symbol.kind == "cell" and reason in (CURRENT, MENTIONED) and (cell := notebook.document.part(symbol.cell)):
            found += _live_in_cell(inspection, cell)
    return found


def _live_in_cell(inspection: Inspection, cell: Part) -> list[Candidate]:
    """For a failure every variable, and else only the tables."""
    reason = f"used by cell {cell.cell}"
    found = []
    if failing := _failing_lines(cell):
        found += inspection.variables_in_code(f"{failing}\n{cell.text}", reason)
        found += inspection.calls_in_code(failing, _FAILING, brief=False)
        if name := _undefined(cell):
            for alike in difflib.get_close_matches(name, [known for known, _ in inspection.kernel.variables()], 2):
                found += inspection.variable(alike, f"named like {name}")
    found += inspection.tables_in_code(cell.text, reason)
    return found + inspection.calls_in_code(cell.text, reason, brief=True)


def _failing_lines(cell: Part) -> str:
    frames = read_frames(cell.output)[0]
    return "\n".join(frame.code for frame in frames if frame.is_in_cell and frame.code and frame.code in cell.text)


def _undefined(cell: Part) -> str:
    return found[1] if (found := _UNDEFINED.search(cell.output[-_END_CHARACTERS:])) else ""


class Seeds:
    """`targets` are confirmed and `matches` only have the question's words. Neighbours are sought `around` some."""

    def __init__(self, graph: Graph, sources: Sources, notebook: NotebookView | None, question: str) -> None:
        self.targets: list[Candidate] = []
        self.matches: list[Candidate] = []
        self.omitted: list[Omitted] = []
        self.terms: list[str] = []
        self.prose = ""  # The question without its mentions and tracebacks.
        self.is_only_a_cell = False
        self.cells = Cells(graph, sources)
        self.inspection = None
        if notebook and notebook.kernel:
            self.inspection = Inspection(notebook.kernel, notebook, question, graph, sources, self.cells)
        self.mentions = Mentions(graph, sources, notebook, self.inspection)
        self._question = question
        self._bystanders: list[Candidate] = []  # The current cell, where the question is about something else.
        self._graph = graph
        self._sources = sources
        self._notebook = notebook

    @property
    def around(self) -> list[Symbol]:
        kept = (target.symbol for target in self.targets if not target.passed_over)
        return list({s.id: s for s in kept if s.id > 0 and s.kind != "section"}.values())

    @property
    def subjects(self) -> list[Candidate]:
        return [t for t in self.targets if not t.passed_over and t not in self._bystanders]

    def find(self, selection: Selection | None, earlier: Sequence[str] | None) -> None:
        frames, text = read_frames(clean_text(self._question))
        mentioned = self.mentions.read(text)
        self.prose = wording.both_ends(mentioned.rest)
        self.omitted = mentioned.omitted
        if selection and selection.text.strip():
            self.targets += self._selected(selection)
        self.targets += mentioned.targets
        if frames:
            self.targets += frame_targets(frames, self._graph.paths(), self._sources, self._notebook)
        is_pointed = bool(self.targets)
        # "Why does this fail on @df?" is still about the cell.
        is_elsewhere = is_pointed and any(t.symbol.kind not in _DATA and t.role == "target" for t in self.targets)
        if self.inspection:
            self._resolve_live(self.inspection)
        named = named_symbols(self._graph, self.prose, self._open_path, plain_words=not self.targets)
        self.targets += [Candidate(symbol, "target", NAMED) for symbol in named.symbols]
        self.omitted += [Omitted(s.name, s.path, f"another meaning; {NAMED}") for s in named.passed_over]
        if not self.targets:
            self._add_named_files()
        self.terms = self._own_terms()
        is_vague = not self.targets or (named.is_plain and bool(named.symbols))
        at_cell = wording.points_at_cell(self.prose) and bool(self._notebook and self._notebook.active_cell)
        if is_vague and not (at_cell and len(self.terms) < 2):
            terms = wording.terms(self.prose, with_everyday=True)
            if self.terms or (len(terms) > 1 and not named.symbols):
                self.matches = matching_text(self._graph.search, self._sources, terms, self._notebook)
        wants_cell = not is_elsewhere and (at_cell or not self.targets)
        if earlier and not at_cell and self._follows_up(earlier, named.at, is_pointed) and self._keep(earlier):
            # "And its tests?" is about the last answer, wherever the cursor happens to be.
            wants_cell = wants_cell and not wording.asked_roles(self.prose)
        if wants_cell:
            self._add_current_cell(is_subject=at_cell or (earlier is None and not self.matches))
        self._look_inside()
        if self.inspection and self._notebook:
            # Ahead of what the cell merely uses, since these are short and say the most.
            at = next((n for n, target in enumerate(self.targets) if target.reason == _FROM_CELL), len(self.targets))
            self.targets[at:at] = live_targets(self.inspection, self._notebook, self.subjects, self.prose, selection)

    @property
    def _open_path(self) -> str | None:
        return self._notebook.path if self._notebook else None

    def _own_terms(self) -> list[str]:
        """Without the words of the targets' names, which would bring in whatever has a like name."""
        text = self.prose
        for symbol in (target.symbol for target in self.targets):
            text = text.replace(symbol.path, " ").replace(symbol.path.rpartition("/")[2], " ")
            text = wording.without_name(wording.without_name(text, symbol.name), symbol.short_name)
        return wording.terms(text)

    def _resolve_live(self, inspection: Inspection) -> None:
        """The kernel knows which method `model.fit` is, so the graph and the search need not guess."""
        for name, candidates in inspection.dotted_in_prose(self.prose, NAMED).items():
            self.targets += candidates
            self.prose = wording.without_name(self.prose, name)

    def _add_named_files(self) -> None:
        for name in file_names(self.prose):
            with suppress(WesError):
                self.targets += self.mentions.file(name, NAMED)

    def _selected(self, selection: Selection) -> list[Candidate]:
        path = selection.path
        cell = selection.cell
        try:
            if path != self._open_path:
                self._sources.allowed(path)
        except WesError as error:
            self.omitted.append(Omitted(SELECTION, path, f"{cause_of(error)}; {_SELECTED}"))
            return []
        text = "\n".join(shown_lines(path, Part(clean_text(selection.text))))
        marked = span(path, SELECTION, "selection", cell, selection.start_line, selection.end_line)
        found = [Candidate(marked, "target", _SELECTED, text=text, share=_SELECTION_SHARE)]
        with suppress(WesError):
            around = self._definitions_in(marked)
            part = self._sources.document(path).part(cell) if cell and not around else None
            found += [
                Candidate(symbol, "target", "holds the selection", sites=[max(marked.line, symbol.line)])
                for symbol in ([cell_symbol(path, part)] if part else around)
            ]
        word = text.strip()
        text = self.inspection.without_known(text) if self.inspection and path == self._open_path else text
        named = named_symbols(self._graph, f"`{word}`" if word.isidentifier() else text, self._open_path, False)
        return found + [Candidate(symbol, "target", IN_SELECTION) for symbol in named.symbols[:_MAX_IN_RANGE]]

    def _definitions_in(self, lines: Symbol) -> list[Symbol]:
        symbols = self._sources.symbols(lines.path)
        begun = [s for s in symbols if s.cell == lines.cell and lines.start_line <= s.line <= lines.end_line]
        first = innermost(symbols, lines.cell, lines.start_line)
        inside = [s for s in begun if s.kind in ("function", "method")]
        return list(dict.fromkeys([first, *inside] if first else inside))[:_MAX_IN_RANGE]

    def _follows_up(self, earlier: Sequence[str], first_name: int, is_pointed: bool) -> bool:
        if not is_pointed and wording.refers_back(self.prose, first_name):
            return True
        if self.targets or self.omitted:
            return False
        if self.matches:
            return self.matches[0].key in earlier
        return len(self.terms) <= 1 or wording.goes_on(self.prose) or wording.points_at_cell(self.prose)

    def _keep(self, earlier: Sequence[str]) -> bool:
        kept = []
        for key in earlier:
            with suppress(WesError):
                kept += [Candidate(symbol, "target", KEPT) for symbol in self.mentions.keyed(key)]
        if kept:
            self.targets = self.targets + kept
            self.matches = []
        return bool(kept)

    def _add_current_cell(self, is_subject: bool) -> None:
        notebook = self._notebook
        if notebook and wording.points_at_notebook(self.prose):
            near = next((m.symbol.cell for m in self.matches if m.symbol.path == notebook.path), None)
            self.targets.append(outline(notebook.path, notebook.document, "the open notebook", True, near or 1))
        if notebook is None or (cell := notebook.active_cell) is None:
            return
        current = cell_with_output(notebook.path, cell, CURRENT, CURRENT)
        frames = read_frames(cell.output)[0]
        raised = frame_targets(frames, self._graph.paths(), self._sources, notebook) if frames else []
        current[0].sites = [line for frame in raised if frame.key == current[0].key for line in frame.sites]
        raised = [frame for frame in raised if frame.key != current[0].key]
        if not is_subject:
            self._bystanders = current + raised
            self.targets += self._bystanders
            return
        self.is_only_a_cell = not self.targets
        involved = definitions_involved(self._graph, self.cells, notebook.path, cell) if frames else []
        self.targets = current + self.targets + raised + involved + self._used_by(current[0].symbol, _FROM_CELL)

    def _used_by(self, cell: Symbol, reason: str) -> list[Candidate]:
        used = self.cells.used_by(cell.path, cell.cell or 0)
        return only_first(_MAX_CELL_SEEDS, [Candidate(symbol, "target", reason) for symbol in used])

    def _look_inside(self) -> None:
        """What a mentioned cell uses, the functions of mentioned lines, and the parts of a file that matter."""
        found: list[Candidate] = []
        has_function = any(target.symbol.kind in ("function", "method") for target in self.targets)
        for target in self.targets:
            symbol = target.symbol
            before = []
            after = []
            with suppress(WesError):
                if target.passed_over or target.reason == CURRENT:
                    pass
                elif symbol.kind == "cell" and symbol.id < 0:
                    after = self._used_by(symbol, f"used by cell {symbol.cell}")
                elif symbol.kind == "range":
                    reason = "holds the mentioned lines"
                    after = [Candidate(s, "target", reason, sites=[symbol.line]) for s in self._definitions_in(symbol)]
                elif symbol.kind == "outline" and not self.matches:
                    after = self._parts_of(symbol.path, or_all=True)
                elif symbol.kind == "file" and symbol.end_line > _SHORT_FILE_LINES:
                    before = self._parts_of(symbol.path, or_all=False) or self._contents(symbol)
                elif symbol.kind == "class" and symbol.end_line - symbol.line > _SHORT_FILE_LINES and not has_function:
                    before = self._contents(symbol)
            found += [*before, target, *after]
        self.targets = found

    def _contents(self, outer: Symbol) -> list[Candidate]:
        """The names in a file or class that may be too long to send."""
        prefix = f"{outer.name}." if outer.kind == "class" else ""
        inner = [s for s in self._sources.symbols(outer.path) if s.name.startswith(prefix) and s.kind != "module"]
        direct = [s for s in inner if s.kind == "section" or "." not in s.name.removeprefix(prefix)]
        text = "\n".join(f"{s.line}: {s.name.removeprefix(prefix)}" for s in direct)
        symbol = span(outer.path, f"{OUTLINE} of {outer.name}>", "contents", outer.cell, outer.line, outer.line)
        return [Candidate(symbol, "target", "what it holds, by line", text=text, share=_CONTENTS_SHARE)] if text else []

    def _parts_of(self, path: str, or_all: bool) -> list[Candidate]:
        document = self._sources.document(path)
        parts = matching_within(self._graph.search, self._sources, self.terms, path, document)
        parts = [replace(p, confirmed=True, reason=p.reason.removeprefix("related: ")) for p in parts]
        if parts or not or_all:
            return parts
        cells = [cell_symbol(path, part) for part in document.parts if part.text.strip()]
        return [Candidate(cell, "match", "a cell of that notebook") for cell in cells]
