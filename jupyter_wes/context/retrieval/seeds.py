"""Where a question starts: its mentions, selection, tracebacks, names and words, the cursor, or the last turn."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.context.items import Omitted, Selection
from jupyter_wes.context.retrieval import wording
from jupyter_wes.context.retrieval.candidates import (
    DEFINITIONS,
    IN_SELECTION,
    KEPT,
    MENTIONED,
    NAMED,
    OUTLINE,
    POINTED_AT,
    RELATED,
    SELECTION,
    Candidate,
    Form,
    cell_symbol,
    innermost,
    is_aside,
    length,
    outline,
    signature,
    span,
)
from jupyter_wes.context.retrieval.inspection import Inspection
from jupyter_wes.context.retrieval.matches import (
    Hit,
    best_matches,
    matched,
    search_cells,
    search_project,
    sibling,
)
from jupyter_wes.context.retrieval.mentions import Mentions, cause_of
from jupyter_wes.context.retrieval.names import Name, file_names, first_meanings, names_in_question
from jupyter_wes.context.retrieval.open_notebook import OpenNotebook, used_by
from jupyter_wes.context.retrieval.tracebacks import frame_targets, read_frames
from jupyter_wes.context.retrieval.upstream import upstream
from jupyter_wes.context.retrieval.wording import Cue, Intent
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.cells import Cells
from jupyter_wes.notebook.live import NotebookView, has_content
from jupyter_wes.syntax.document import Part, is_notebook
from jupyter_wes.syntax.shown import shown_lines

_IN_FRONT = "the file in front"
_SELECTED = "selected by the user"
_DATA = ("live", "variable", "schema")
_MOST_NAMED = 8
_MAX_IN_RANGE = 4
_TERSE_WORDS = 2  # In a longer question, some plain word is bound to be the name of something.
_LIKELY_HITS = 3
_MATCHED_LINES = 220  # What the matches may take in all.
_LINES_BESIDE_NAMED = 140
_MOST_OF_QUESTION = 0.6
_SELECTION_SHARE = 0.4
_CONTENTS_SHARE = 0.2
_SHORT_FILE_LINES = 150
_SHORT_CLASS_LINES = 60
_SHORT_LINES = 30


class Seeds:
    """`targets` are what the question points at, and `matches` only have its words. `support` serves the targets."""

    def __init__(self, graph: Graph, sources: Sources, notebook: NotebookView | None, question: str) -> None:
        self.targets: list[Candidate] = []
        self.support: list[Candidate] = []
        self.matches: list[Candidate] = []
        self.omitted: list[Omitted] = []
        self.prose = ""  # The question without its mentions and tracebacks.
        self.intent = Intent.EXPLAIN
        self.cells = Cells(graph, sources)
        self.inspection = None
        if notebook and notebook.kernel:
            self.inspection = Inspection(notebook.kernel, notebook, question, graph, sources, self.cells)
        self.mentions = Mentions(graph, sources, notebook, self.inspection)
        self._question = question
        self._graph = graph
        self._sources = sources
        self._notebook = notebook
        self._open = OpenNotebook(notebook, graph, sources, self.cells) if notebook else None

    @cached_property
    def hits(self) -> list[Hit]:
        """All that has the question's words, tests included."""
        return search_project(self._graph, self._terms)

    def find(self, selection: Selection | None, earlier: Sequence[str] | None) -> None:
        frames, text = read_frames(clean_text(self._question))
        mentioned = self.mentions.read(text)
        self.prose = wording.both_ends(mentioned.rest)
        self.intent = wording.intent_of(wording.both_ends(text))
        self.omitted = mentioned.omitted
        if selection and selection.text.strip():
            self.targets += self._selected(selection)
        self.targets += mentioned.targets
        if frames:
            self.targets += frame_targets(frames, self._graph.paths(), self._sources, self._notebook)
        is_pointed = bool(self.targets)
        # "Why does this fail on @df?" is still about the cell.
        is_elsewhere = any(t.symbol.kind not in _DATA and t.form == Form.WHOLE for t in self.targets)
        if self.inspection:
            self._resolve_live(self.inspection)
        first_name = self._add_named()
        if not self.targets:
            self._add_named_files()
            is_pointed = bool(self.targets)
        if selection and not selection.text.strip() and not self.targets and Cue.THIS_FILE.is_in(self.prose):
            self.targets += self._in_front(selection)
            is_pointed = is_elsewhere = True
        undescribed = self._add_described_cell()
        at_cell = Cue.THIS_CELL.is_in(undescribed) and bool(self._notebook and self._notebook.active_cell)
        is_kept = bool(earlier and not at_cell and self._follows_up(earlier, first_name, is_pointed))
        is_kept = is_kept and self._keep(earlier or ())
        if not is_pointed and not is_kept:
            self._add_matches(at_cell, is_first=earlier is None)
        if self._open and not is_elsewhere and (at_cell or not (self.targets or Cue.GENERAL.is_in(self.prose))):
            self._add_cells(self._open, is_subject=at_cell or (earlier is None and not self.matches))
        self._look_inside()
        data_work = self.mentions.data_work
        self.support[:0] = data_work.support(self.prose, self.targets, self.matches, self.cells, self.intent)
        if self._open and Cue.DEPENDENTS.is_in(self.prose):
            own = [c.symbol for c in (*self.targets, *self.matches) if c.symbol.path == self._open_path]
            self.support += self._open.dependents([s.cell for s in own if s.cell and s.kind != "section"])
        if self._open and self.inspection:
            subjects = [c for c in (*self.targets, *self.matches, *self.support) if not c.passed_over]
            self.targets += self._open.live(self.inspection, subjects, self.prose, selection, at_cell)
        if self._open and self.intent == Intent.EXPLAIN:
            own = [target.symbol for target in self.targets if target.symbol.path == self._open_path]
            names = [s.name for s in own if s.kind == "variable" and s.name in wording.column_words(self.prose)]
            self.support += self._open.showing(names)

    @property
    def _open_path(self) -> str | None:
        return self._notebook.path if self._notebook else None

    @cached_property
    def _terms(self) -> dict[str, float]:
        return wording.weighted_terms(self.prose)

    def _own_terms(self) -> list[str]:
        """What the question says beyond its targets' names."""
        text = self.prose
        for symbol in (target.symbol for target in self.targets):
            text = text.replace(symbol.path, " ").replace(symbol.path.rpartition("/")[2], " ")
            text = wording.without_name(wording.without_name(text, symbol.name), symbol.short_name)
        return wording.terms(text)

    def _add_named(self) -> int:
        """Returns where the first name stands. A plain word counts only where nothing is written as code."""
        names = names_in_question(self._graph, self.prose, self._open_path)
        if self.targets or not all(name.is_plain for name in names) or Cue.GENERAL.is_in(self.prose):
            names = [name for name in names if not name.is_plain]
        first = len(self.prose)
        for name in names[:_MOST_NAMED]:
            meant = self._meant(name)
            first = min(first, name.at) if meant else first
            reason = f"nearly {NAMED}, as {name.word}" if name.is_misspelled else NAMED
            hint = f"nothing is named {name.word}; this is the nearest" if name.is_misspelled else ""
            self.targets += [Candidate(symbol, reason, hint=hint) for symbol in meant]
            others = [symbol for symbol in name.meanings if meant and symbol not in meant]
            self.omitted += [Omitted(s.name, s.path, f"another meaning; {NAMED}") for s in others]
        return first

    def _meant(self, name: Name) -> list[Symbol]:
        """Where a name leaves doubt, the question's other words decide."""
        symbols = name.meanings
        is_terse = len(wording.terms(wording.without_name(self.prose, name.word))) < _TERSE_WORDS
        if name.is_plain:
            is_terse = is_terse and not self.prose[: name.at].lower().endswith(("the ", "this ", "my ", " a "))
            symbols = [s for s in symbols if not is_aside(s) and (s.cell is None or self._open_path in (None, s.path))]
        if self.intent.is_about_uses:  # An override comes with its base.
            symbols = [s for s in symbols if not any(k.symbol in symbols for k in self._graph.overridden(s))] or symbols
        # A short word in backticks may as well be a keyword or a parameter as some class's method.
        is_sure = not name.is_plain and not (name.word.isalpha() and name.word.islower() and "." in symbols[0].name)
        if len({symbol.full_name for symbol in symbols}) <= 1 and (is_terse or is_sure):
            return first_meanings(symbols)
        ranks = {hit.symbol.full_name: rank for rank, hit in enumerate(h for h in self.hits if not h.symbol.is_test)}
        symbols = sorted(symbols, key=lambda s: (s.path != self._open_path, ranks.get(s.full_name, len(ranks))))
        likely = [s for s in symbols if ranks.get(s.full_name, _LIKELY_HITS) < _LIKELY_HITS]
        if is_terse or (self.intent.is_about_uses and not name.is_plain):
            return first_meanings(likely if likely and len(symbols) > _LIKELY_HITS else symbols)
        if is_sure and symbols[0].path == self._open_path:
            return symbols[:1]
        return first_meanings([s for s in likely if not name.is_plain or "." not in s.name])

    def _add_matches(self, at_cell: bool, is_first: bool) -> None:
        """The open notebook comes first. From there, only most of the question's words lead elsewhere."""
        own_terms = self._own_terms()
        symbols = [target.symbol for target in self.targets]
        has_function = any(symbol.kind in ("function", "method") for symbol in symbols)
        if has_function and (self.intent != Intent.CHANGE or len(own_terms) <= _TERSE_WORDS):
            return
        if (symbols and self.intent.is_about_uses) or not (own_terms or (len(self._terms) > 1 and not symbols)):
            return
        is_general = Cue.GENERAL.is_in(self.prose)
        in_cells: list[Hit] = []
        if self._open and not is_general and not (at_cell and len(own_terms) < _TERSE_WORDS):
            in_cells = search_cells(self._open.view.path, self._open.view.document, self._terms)
            self.matches = self._open.matching(in_cells)
        hits = [hit for hit in self.hits if hit.symbol.path != self._open_path and hit.is_evidence]
        hits = [hit for hit in hits if not hit.symbol.is_test] or hits
        if self._notebook and self._notebook.active_cell and not Cue.OTHER_NOTEBOOKS.is_in(self.prose):
            hits = [] if at_cell else [hit for hit in hits if not is_notebook(hit.symbol.path)]
            hits = [hit for hit in hits if hit.share >= _MOST_OF_QUESTION] if self.matches else hits
        if is_general:
            hits = [hit for hit in hits if hit.share > 0.99 and _has_in_name(hit)][:1]
        kind = wording.kind_to_add(self.prose) if self.intent == Intent.ADD and not symbols else []
        if kind and (pattern := sibling(self._graph, self._sources, hits, kind)):
            self.matches.append(pattern)
            return
        whole = [s for s in symbols if s.kind != "class" or length(s) <= _SHORT_CLASS_LINES]
        room = _LINES_BESIDE_NAMED if has_function else _MATCHED_LINES
        share = max((hit.share for hit in hits[:_LIKELY_HITS]), default=0) / _MOST_OF_QUESTION
        if self.matches and self.intent != Intent.EXPLAIN and hits and _is_beyond(hits[0], in_cells):
            room = length(hits[0].symbol)
        elif (share < 1 and not is_first) or (self.matches and self.intent != Intent.EXPLAIN):
            room = 0  # The conversation, or the notebook, may well hold what is meant.
        elif share < 1 and Cue.STORY.is_in(self.prose):
            room = int(room * share**2)  # A symptom's words are often not its cause's, so pointers are the better bet.
        with_prose = self.intent == Intent.EXPLAIN or Cue.DOCUMENTS.is_in(self.prose)
        self.matches += best_matches(hits, self._sources, room, whole, with_prose)

    def _resolve_live(self, inspection: Inspection) -> None:
        """The kernel knows which method `model.fit` is, so the graph and the search need not guess."""
        for name, candidates in inspection.dotted_in_prose(self.prose, NAMED).items():
            self.targets += candidates
            self.prose = wording.without_name(self.prose, name)

    def _add_named_files(self) -> None:
        for name in file_names(self.prose):
            with suppress(WesError):
                self.targets += self.mentions.file(name, NAMED)

    def _add_described_cell(self) -> str:
        """Returns the prose without that description, which does not point at the current cell."""
        phrase = wording.described_cell(self.prose)
        if self._open and phrase and (found := self._open.described(phrase[1])):
            self.targets += found
            return self.prose.replace(phrase[0], " ")
        return self.prose

    def _in_front(self, cursor: Selection) -> list[Candidate]:
        """The definition around the cursor, unless the question says that it means the file."""
        try:
            around = innermost(self._sources.symbols(cursor.path), None, cursor.start_line)
            if around and not Cue.WHOLE_FILE.is_in(self.prose):
                return [Candidate(around, "holds the cursor")]
            return self.mentions.file(cursor.path, _IN_FRONT)
        except WesError as error:
            self.omitted.append(Omitted(cursor.path, cursor.path, f"{cause_of(error)}; {_IN_FRONT}"))
            return []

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
        found = [Candidate(marked, _SELECTED, text=text, share=_SELECTION_SHARE)]
        with suppress(WesError):
            around = self._definitions_in(marked)
            part = self._sources.document(path).part(cell) if cell and not around else None
            found += [
                Candidate(symbol, "holds the selection", sites=[max(marked.line, symbol.line)])
                for symbol in ([cell_symbol(path, part)] if part else around)
            ]
        word = text.strip()
        text = self.inspection.without_known(text) if self.inspection and path == self._open_path else text
        names = names_in_question(self._graph, f"`{word}`" if word.isidentifier() else text, self._open_path)
        named = [
            s for name in names if not (name.is_plain or name.is_misspelled) for s in first_meanings(name.meanings)
        ]
        return found + [Candidate(symbol, IN_SELECTION) for symbol in named[:_MAX_IN_RANGE]]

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
        if best := next((hit for hit in self.hits if hit.is_evidence and not hit.symbol.is_test), None):
            return best.symbol.full_name in earlier or not self._own_terms()
        is_short = len(self._own_terms()) <= 1 and not Cue.GENERAL.is_in(self.prose)
        return is_short or Cue.SEQUEL.is_in(self.prose) or Cue.THIS_CELL.is_in(self.prose)

    def _keep(self, earlier: Sequence[str]) -> bool:
        before = len(self.targets)
        for key in earlier:
            with suppress(WesError):
                self.targets += [Candidate(symbol, KEPT) for symbol in self.mentions.keyed(key)]
        return len(self.targets) > before

    def _add_cells(self, notebook: OpenNotebook, is_subject: bool) -> None:
        """Where the question is about something else, the current cell comes without its output and what it uses."""
        view = notebook.view
        if Cue.THIS_NOTEBOOK.is_in(self.prose) and not Cue.OTHER_NOTEBOOKS.is_in(self.prose):
            near = next((m.symbol.cell for m in self.matches if m.symbol.path == view.path), None)
            self.targets.append(outline(view.path, view.document, "the open notebook", near or 1))
        current = notebook.current()
        wants_cell = Cue.NEW_CELL.is_in(self.prose)
        failed = view.active_code if view.active_code and view.active_code.has_failed else None
        if failed and (self.targets or self.matches or wants_cell) and not self._is_about_failure(failed):
            self.support += notebook.beside_failure()
        elif current and is_subject:
            self.targets = current + self.targets
            self.support += used_by(self.cells, current[0].symbol, f"used by {current[0].reason}", not wants_cell)
            if not wants_cell and (code := view.active_code):
                self.support += upstream(self.cells, self._sources, view.path, code)
        else:
            self.support += current if failed else current[:1]
        if wants_cell or Cue.CELLS_ABOVE.is_in(self.prose):
            self.support += notebook.above()
        if wants_cell:
            self.support += notebook.imports()

    def _is_about_failure(self, cell: Part) -> bool:
        """By its wording, or by a word of the error's message."""
        message = cell.output.rstrip().rpartition("\n")[2]
        return Cue.FAILURE.is_in(self.prose) or not set(wording.terms(message)).isdisjoint(wording.terms(self.prose))

    def _look_inside(self) -> None:
        """What a mentioned cell uses, the functions of mentioned lines, and the parts of a file that matter."""
        found: list[Candidate] = []
        variables: dict[str, Symbol] = {}  # Of the cells that touch one, the latest comes first.
        for target in self.targets:
            symbol = target.symbol
            before = []
            after = []
            with suppress(WesError):
                if target.passed_over or target.form != Form.WHOLE:
                    pass
                elif symbol.kind == "cell" and target.reason in (MENTIONED, "holds the selection"):
                    self.support += used_by(self.cells, symbol, f"used by cell {symbol.cell}", with_bodies=True)
                    self._add_upstream(symbol)
                elif symbol.kind == "variable" and not self.intent.is_about_uses and self.intent != Intent.ADD:
                    variables.setdefault(symbol.full_name, symbol)
                elif symbol.kind == "range":
                    reason = "holds the mentioned lines"
                    after = [Candidate(s, reason, sites=[symbol.line]) for s in self._definitions_in(symbol)]
                elif symbol.kind == "outline" and not self.matches:
                    after = self._parts_of(symbol.path, or_all=True)
                elif symbol.kind == "file" and symbol.end_line > _SHORT_FILE_LINES:
                    before = self._parts_of(symbol.path, or_all=False) or self._contents(symbol)
                    if before and target.reason == NAMED:  # Without an @, it only says where to look.
                        target = replace(target, passed_over=POINTED_AT)
                elif symbol.kind in DEFINITIONS:
                    target, *after = self._shaped(target)
            found += [*before, target, *after]
        self.targets = found
        for variable in variables.values():
            self._add_upstream(variable)

    def _add_upstream(self, symbol: Symbol) -> None:
        with suppress(WesError):
            if symbol.cell and (part := self._sources.document(symbol.path).part(symbol.cell)):
                self.support += upstream(self.cells, self._sources, symbol.path, part)

    def _shaped(self, target: Candidate) -> list[Candidate]:
        """As much of a definition as the question needs."""
        symbol = target.symbol
        brief = replace(signature(symbol, target.reason), hint=target.hint)
        is_class = symbol.kind in ("class", "interface")
        if self.intent == Intent.RENAME or (self.intent == Intent.CALLERS and length(symbol) > _SHORT_LINES):
            return [brief]
        if Cue.DOCUMENTS.is_in(self.prose) or (self.intent == Intent.SIGNATURE and not is_class):
            return [replace(target, form=Form.VERBATIM)]
        if not is_class or length(symbol) <= _SHORT_CLASS_LINES:
            return [target]
        if self.intent == Intent.SIGNATURE and (constructors := self._graph.constructors(symbol)):
            return [brief, *(Candidate(method, f"constructs {symbol.name}") for method in constructors)]
        # Beside a named or a matching method, a long class is only where that is.
        if any(c.symbol.kind in ("function", "method") for c in (*self.targets, *self.matches)):
            return [brief]
        return [target] if length(symbol) <= _SHORT_FILE_LINES else [*self._contents(symbol), target]

    def _contents(self, outer: Symbol) -> list[Candidate]:
        """The names in a file or class that may be too long to send."""
        prefix = f"{outer.name}." if outer.kind == "class" else ""
        inner = [s for s in self._sources.symbols(outer.path) if s.name.startswith(prefix) and s.kind != "module"]
        direct = [s for s in inner if s.kind == "section" or "." not in s.name.removeprefix(prefix)]
        text = "\n".join(f"{s.line}: {s.name.removeprefix(prefix)}" for s in direct)
        symbol = span(outer.path, f"{OUTLINE} of {outer.name}>", "contents", outer.cell, outer.line, outer.line)
        return [Candidate(symbol, "what it holds, by line", text=text, share=_CONTENTS_SHARE)] if text else []

    def _parts_of(self, path: str, or_all: bool) -> list[Candidate]:
        document = self._sources.document(path)
        terms = dict.fromkeys(self._own_terms(), 1.0)
        if document.part(None):
            hits = [hit for hit in search_project(self._graph, terms) if hit.symbol.path == path]
        else:
            hits = search_cells(path, document, terms)
        parts = [matched(hit, self._sources) for hit in hits[:_MAX_IN_RANGE] if hit.is_evidence]
        if parts or not or_all:
            return [replace(part, reason=part.reason.removeprefix(RELATED)) for part in parts]
        cells = [cell_symbol(path, part) for part in document.parts if has_content(part)]
        return [Candidate(cell, "a cell of that notebook", Form.BODY) for cell in cells]


def _is_beyond(hit: Hit, in_cells: list[Hit]) -> bool:
    """Whether it is a short function with more of the question's words than any cell has."""
    most = max((len(cell.words) for cell in in_cells), default=0)
    return hit.symbol.kind in ("function", "method") and length(hit.symbol) <= _SHORT_LINES and len(hit.words) > most


def _has_in_name(hit: Hit) -> bool:
    return any(wording.has_word(hit.symbol.name, word) for word in hit.words)
