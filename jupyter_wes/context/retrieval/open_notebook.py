"""What a question needs from the notebook that it is asked in: cells around the cursor, and the kernel's objects."""

import difflib
import math
import re
from dataclasses import dataclass

from jupyter_wes.context.items import Selection
from jupyter_wes.context.retrieval.candidates import (
    CURRENT,
    IN_SELECTION,
    KEPT,
    MENTIONED,
    NAMED,
    Candidate,
    Form,
    cell_symbol,
    cell_with_output,
    length,
    note,
    only_first,
    signature,
)
from jupyter_wes.context.retrieval.inspection import Inspection
from jupyter_wes.context.retrieval.matches import Hit, introduced_by, matched, search_cells
from jupyter_wes.context.retrieval.names import first_meanings, meanings
from jupyter_wes.context.retrieval.tracebacks import frame_targets, read_frames
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.cells import Cells, names_in
from jupyter_wes.notebook.live import NotebookView, has_content
from jupyter_wes.syntax.document import Part

_BEHIND_PROSE = "the code above the current cell"
_ASIDE = "the current cell, without the error, which the question is not about"
_FAILING = "on the line that failed"
_MOST_USED = 6
_USED_LINES = 25  # A longer function goes as its signature.
_CELLS_ABOVE = 6
_LINES_ABOVE = 25
_MOST_MATCHES = 4
_MATCHED_LINES = 30
_NEAR_CELLS = 15
_CLOSE_TO_BEST = 0.5
_MOST_DEPENDENTS = 10
_MOST_IMPORTS = 8
_MOST_SHOWN = 2
_SHOWN_CHARACTERS = 200
_END_CHARACTERS = 2000
_UNDEFINED = re.compile(r"(?m)^NameError: name '(\w+)' is not defined")
_IMPORT = re.compile(r"(?:from \S+ )?import |library\(|using ")


@dataclass(frozen=True)
class OpenNotebook:
    view: NotebookView
    graph: Graph
    sources: Sources
    cells: Cells

    def current(self) -> list[Candidate]:
        """The cell. Prose comes with the code above it, and an error there goes first."""
        if (cell := self.view.active_cell) is None:
            return []
        found = self._with_outcome(cell, CURRENT)
        code = self.view.active_code
        if code is None or code is cell:
            return found
        behind = self._with_outcome(code, _BEHIND_PROSE)
        return behind + found if code.has_failed else found + behind

    def beside_failure(self) -> list[Candidate]:
        """The current cell alone, for a question that is not about its error."""
        cell = self.view.active_cell
        hint = "it failed" if cell and cell.has_failed else ""
        return [Candidate(self._symbol(cell), _ASIDE, Form.BODY, hint=hint)] if cell else []

    def _with_outcome(self, cell: Part, reason: str) -> list[Candidate]:
        """A cell, its output, and after a failure the frames and the definitions that are involved."""
        found = cell_with_output(self.view.path, cell, reason, reason)
        if frames := read_frames(cell.output)[0]:
            raised = frame_targets(frames, self.graph.paths(), self.sources, self.view)
            found[0].sites = [line for frame in raised if frame.key == found[0].key for line in frame.sites]
            found += [frame for frame in raised if frame.key != found[0].key] + self._involved(cell)
        return found

    def described(self, word: str) -> list[Candidate]:
        """The cell that first binds the word, or else the code that matches it best."""
        path = self.view.path
        hits = search_cells(path, self.view.document, {word.lower(): 1.0})
        symbols = [*self.cells.defining(path, word), *(hit.symbol for hit in hits if hit.symbol.kind == "cell")]
        part = self.view.document.part(symbols[0].cell) if symbols else None
        return [Candidate(self._symbol(part), f'what "the {word} cell" means')] if part else []

    def above(self) -> list[Candidate]:
        """The nearest code above the current cell."""
        found: list[Candidate] = []
        room = _LINES_ABOVE
        for part in reversed(self._code[: sum((p.cell or 0) < (self.view.active or 0) for p in self._code)]):
            room -= len(part.lines)
            if len(found) == _CELLS_ABOVE or (found and room < 0):
                break
            found.insert(0, Candidate(self._symbol(part), "above the current cell", Form.BODY))
        return found

    def imports(self) -> list[Candidate]:
        """What a new cell can count on."""
        first: dict[str, tuple[Part, int]] = {}
        for part in self._code:
            for number, line in enumerate(part.lines, 1):
                if _IMPORT.match(line) and (part.cell or 0) <= (self.view.active or 0):
                    first.setdefault(line, (part, number))
        places = list(first.values())[:_MOST_IMPORTS]
        return [
            Candidate(self._symbol(part), "imports", Form.STATEMENTS, [n for p, n in places if p == part])
            for part in dict.fromkeys(part for part, _ in places)
        ]

    def matching(self, hits: list[Hit]) -> list[Candidate]:
        """The code cells with the question's words, best first. Prose is sent only where it matches best by far."""
        hits = sorted(
            (hit._replace(score=hit.score * self._nearness(hit.symbol)) for hit in hits), key=lambda h: -h.score
        )
        if not any(hit.is_evidence for hit in hits):
            return []
        code = [hit for hit in hits if hit.symbol.kind == "cell"]
        found: list[Candidate] = []
        room = _MATCHED_LINES
        for hit in code[:_MOST_MATCHES]:
            if not found or (hit.score >= _CLOSE_TO_BEST * code[0].score and length(hit.symbol) <= room):
                found.append(matched(hit, self.sources))
                room -= length(hit.symbol)
        if not code or code[0].score < _CLOSE_TO_BEST * hits[0].score:
            found = [matched(hits[0], self.sources), *introduced_by(hits[0].symbol, self.sources), *found[:1]]
        return found

    def showing(self, variables: list[str]) -> list[Candidate]:
        """For each, the last cell that ends by showing it in a few characters, with that output."""
        short = [part for part in reversed(self._code) if 0 < len(part.output.strip()) <= _SHOWN_CHARACTERS]
        found = []
        for name in list(dict.fromkeys(variables))[:_MOST_SHOWN]:
            if part := next((p for p in short if name in names_in(p.text.strip().rpartition("\n")[2])), None):
                found += cell_with_output(self.view.path, part, f"shows {name}", f"cell {part.cell}")
        return found

    def dependents(self, cells: list[int]) -> list[Candidate]:
        """The later cells that use, directly or not, what these define."""
        affected = set(cells)
        found = []
        rows = []
        for part in self._code:
            if cells and (number := part.cell or 0) > min(cells):
                used = {s.cell or 0 for s in self.cells.used_by(self.view.path, number) if s.path == self.view.path}
                if causes := ", ".join(map(str, sorted(used & affected))):
                    affected.add(number)
                    rows.append(f"{number} on {causes}")
                    found.append(Candidate(self._symbol(part), f"depends on cell {causes}", Form.BODY))
        if not found:
            return []
        summary = note(found[0].symbol, "dependent cells", f"Cells that depend: {'; '.join(rows)}", "from the graph")
        return [summary, *only_first(_MOST_DEPENDENTS, found)]

    def live(
        self, inspection: Inspection, subjects: list[Candidate], prose: str, selection: Selection | None, at_cell: bool
    ) -> list[Candidate]:
        """What the variables and methods are that the question, the selection and the cells at issue use."""
        found = inspection.variables_in_prose(prose, NAMED)
        if selection and selection.path == self.view.path:
            found += inspection.variables_in_code(selection.text, IN_SELECTION)
            found += inspection.calls_in_code(selection.text, IN_SELECTION, brief=False)
        nearby = []
        for subject in subjects:
            symbol = subject.symbol
            cell = self.view.document.part(symbol.cell) if symbol.path == self.view.path else None
            if cell and symbol.kind == "variable" and subject.reason == KEPT:
                found += inspection.variable(symbol.name, KEPT)
            elif cell and symbol.kind == "cell" and subject.reason in (CURRENT, _BEHIND_PROSE, MENTIONED):
                found += _live_in_cell(inspection, cell, at_cell or subject.reason == MENTIONED)
            elif cell and symbol.kind == "cell" and subject.form != Form.STATEMENTS:
                nearby.append(cell.text)
        return found + inspection.tables_in_code("\n".join(nearby), "used by the cells that are sent")

    @property
    def _code(self) -> list[Part]:
        return [part for part in self.view.document.parts if part.kind == "code" and has_content(part)]

    def _nearness(self, cell: Symbol) -> float:
        """From 1 at the cursor down towards a third. What is below has not been reached yet, so it is further."""
        distance = (self.view.active or cell.cell or 0) - (cell.cell or 0)
        return (1 + 2 * math.exp(-max(distance, -2 * distance) / _NEAR_CELLS)) / 3

    def _symbol(self, part: Part) -> Symbol:
        return cell_symbol(self.view.path, part)

    def _involved(self, cell: Part) -> list[Candidate]:
        """A missing name may be defined further down, in a cell that failed, or in a file that was never imported."""
        path = self.view.path
        found = []
        if name := _undefined(cell):
            symbols = self.cells.defining(path, name)[:1] or first_meanings(meanings(self.graph, name, "", path))
            found += [Candidate(s, f"defines {name}, which the kernel lacked") for s in symbols]
            importing = re.compile(rf"(?m)^\s*(?:from \S+ )?import .*\b{name}\b")
            part = next((p for p in self._code if importing.search(p.text)), None)
            if part := part or (
                self.view.document.part(symbols[0].cell) if symbols and symbols[0].path == path else None
            ):
                whole = cell_with_output(path, part, f"defines {name}, which the kernel lacked", f"cell {part.cell}")
                found = whole if part.has_failed else found or whole[:1]
        names = {name.partition(".")[0] for name in names_in(_failing_lines(cell))}
        used = [s for s in self.cells.used_by(path, cell.cell or 0) if s.kind == "variable" and s.name in names]
        return found + [Candidate(s, f"defines {s.name}, {_FAILING}") for s in used[:_MOST_USED]]


def used_by(cells: Cells, cell: Symbol, reason: str, with_bodies: bool) -> list[Candidate]:
    """The definitions that a cell uses. To write more such code, the signatures of other files' will do."""
    found = [
        Candidate(s, reason, Form.BODY)
        if length(s) <= _USED_LINES and (with_bodies or s.cell)
        else signature(s, reason)
        for s in cells.used_by(cell.path, cell.cell or 0)
    ]
    return only_first(_MOST_USED, found)


def _live_in_cell(inspection: Inspection, cell: Part, is_pointed_at: bool) -> list[Candidate]:
    """For a failure every variable, and else only the tables. The cursor alone is no cause for a library's docs."""
    reason = f"used by cell {cell.cell}"
    found = []
    if failing := _failing_lines(cell):
        found += inspection.variables_in_code(f"{failing}\n{cell.text}", reason)
        found += inspection.calls_in_code(failing, _FAILING, brief=False)
        if name := _undefined(cell):
            for alike in difflib.get_close_matches(name, [known for known, _ in inspection.kernel.variables()], 2):
                found += inspection.variable(alike, f"named like {name}")
    found += inspection.tables_in_code(cell.text, reason)
    return found + inspection.calls_in_code(cell.text, reason, brief=True, unasked=is_pointed_at or bool(failing))


def _failing_lines(cell: Part) -> str:
    frames = read_frames(cell.output)[0]
    return "\n".join(frame.code for frame in frames if frame.is_in_cell and frame.code and frame.code in cell.text)


def _undefined(cell: Part) -> str:
    return found[1] if (found := _UNDEFINED.search(cell.output[-_END_CHARACTERS:])) else ""
