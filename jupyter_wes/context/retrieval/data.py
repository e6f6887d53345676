"""The code behind the columns and data files that a question names, that a failure misses, or that a cell loads."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from posixpath import basename
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few, plural
from jupyter_wes.context.retrieval.candidates import (
    DEFINITIONS,
    RELATED,
    SCHEMA,
    Candidate,
    Form,
    Line,
    note,
    only_first,
)
from jupyter_wes.context.retrieval.occurrences import excerpt, occurrences
from jupyter_wes.context.retrieval.wording import EVERYDAY, Cue, Intent, both_ends
from jupyter_wes.graph.data.families import Family, families
from jupyter_wes.graph.data.model import Action, ColumnUse, FileUse, Site
from jupyter_wes.graph.data.paths import ANYWHERE
from jupyter_wes.graph.data.words import has_frames, may_read, trait
from jupyter_wes.graph.model import Symbol, place
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.cells import Cells
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.file_kinds import kind_by_name

if TYPE_CHECKING:
    from jupyter_wes.graph.data.impact import DataQueries

_MOST_STEPS = 50_000  # A question waits for this, so a large project is followed only in part.
_MOST_HOLDERS = 100
_MOST_TRIED = 8
_MOST_COLUMNS = 3
_MOST_FILES = 3
_MOST_CHANGES = 8
_MOST_READS = 6
_MOST_READS_OF_ALL = 40  # For a question that is about every use.
_MOST_PLACES = 20
_MOST_QUOTED = 6
_MISSED = re.compile(
    r"\b(?:KeyError|\w*Column\w*(?:Error|Exception)|UndefinedVariableError|PatsyError|AnalysisException"
    r"|ValueError(?=: Could not interpret|: Value of)|(?:DataFrame|GroupBy|Series)' object has no attribute)\b:?(.*)"
)
_BARE_MISSED = re.compile(r"^\W*(?:Columns? not found: )?([^'\"`\[\]]{1,80}?)\W*$")
_VALID = re.compile(r"[;.] (?:valid columns|Expected one of|Did you mean)[^\n]*?(?=but received|$)")
_QUOTED = re.compile(
    r"""(?<!\w)(?=(?:'([^'\n]{1,80})'|"([^"\n]{1,80})"|`([^`\n]{1,80})`|[“「]([^”」\n]{1,80})[”」]))"""
)
_SAID_TO_BE_COLUMN = re.compile(r"(?i)(?=\b(\w+) (?:column|feature)s?\b|\b(?:column|feature)s?[ :](\w+))")
_AS_CODE = re.compile(r"[A-Za-z0-9]+(?:_[A-Za-z0-9]+)+|[A-Za-z][a-z0-9]+[A-Z][A-Za-z0-9]*")
_FILE_NAME = re.compile(r"[\w./-]*\w\.[a-z][a-z0-9]{1,7}\b(?![(.]\w|\()")
_EVERY_USE = re.compile(rf"(?i)\b(?:rename|drop|remove|delete|everywhere)\b|改名|删|{Cue.READERS}")
_ABOUT_COLUMNS = re.compile(r"(?i)\bcolumns?\b|列|字段")


class DataWork:
    def __init__(self, graph: Graph, sources: Sources, notebook: NotebookView | None) -> None:
        self._graph = graph
        self._sources = sources
        self._notebook = notebook

    def support(
        self, prose: str, targets: list[Candidate], matches: list[Candidate], cells: Cells, intent: Intent
    ) -> list[Candidate]:
        """`prose` is the question without its mentions, and without the frames of a traceback."""
        targets = [target for target in targets if not target.passed_over]
        failures = [prose, *(target.text or "" for target in targets if target.symbol.kind == "output")]
        code = {target.symbol.short_name for target in targets if target.symbol.kind in DEFINITIONS}
        missed = [name for failure in failures for name in _missed_columns(failure)]
        wants_all = intent.is_about_uses or _EVERY_USE.search(prose) is not None
        found = []
        with suppress(WesError):
            found += self.of_columns(missed or self._named_columns(prose, code), targets, wants_all)
            found += self._of_named_files(prose, targets, wants_all)
            if intent in (Intent.CALLERS, Intent.IMPACT) or Cue.READERS.is_in(prose):
                # Where no column or file is named, the best match may be the cell that the question describes.
                described = [] if found else [match for match in matches[:1] if match.symbol.cell]
                subjects = [subject.symbol for subject in (*targets, *described) if subject.text is None]
                found += self._after_writes(subjects, prose, intent)
            whole = [t.symbol for t in targets if t.symbol.kind == "cell" and t.symbol.cell and t.form == Form.WHOLE]
            found += self._behind_loads(whole[:_MOST_FILES], cells)
        return found

    def of_columns(self, names: Iterable[str], targets: list[Candidate], wants_all: bool) -> list[Candidate]:
        """What makes, renames and drops them comes first. Of unrelated namesakes, those at hand are meant."""
        found: list[list[Candidate]] = []
        for name in list(dict.fromkeys(names))[:_MOST_TRIED]:
            if len(found) < _MOST_COLUMNS and self._has_frames and (all_ := families(self._uses(name))):
                found += filter(None, [self._of_column(name, all_, targets, wants_all)])
        return [candidate for candidates in found for candidate in candidates]

    def _named_columns(self, question: str, symbols: set[str]) -> list[str]:
        """`symbols` are the words that were understood as code."""
        text = both_ends(question)
        quoted = [name for groups in _QUOTED.findall(text) for name in groups if name]
        said = [w for groups in _SAID_TO_BE_COLUMN.findall(text) for w in groups if w and w.lower() not in EVERYDAY]
        names = [*quoted, *_AS_CODE.findall(text), *self._quoted_in_notebook(text)]
        if _ABOUT_COLUMNS.search(text):
            return [*said, *names]
        others = [name for name in dict.fromkeys(names) if name not in symbols][:_MOST_TRIED]
        return [*said, *filter(self._is_quoted_as_key, others)]

    def _of_named_files(self, question: str, targets: list[Candidate], with_readers: bool) -> list[Candidate]:
        """The writers of the data files that a question names."""
        names = [target.symbol.path for target in targets if target.symbol.name.startswith(SCHEMA)]
        names += [name for name in _FILE_NAME.findall(both_ends(question)) if self._may_be_data(name)]
        found = []
        for name in list(dict.fromkeys(names))[:_MOST_FILES] if names and (self._notebook or self._has_frames) else ():
            uses = self._queries.uses_named(name, self._notebook.path if self._notebook else "")
            found += self._file_users([use for use in uses if use.is_write], "")
            if with_readers:
                found += self._readers(uses, question)
        return found

    def _after_writes(self, subjects: list[Symbol], question: str, intent: Intent) -> list[Candidate]:
        """The readers of the files that these write. Who calls a function is not asked about its files."""
        if intent == Intent.CALLERS and not Cue.WHOLE_FILE.is_in(question):
            subjects = [symbol for symbol in subjects if symbol.kind not in DEFINITIONS]
        if not subjects or not (self._notebook or self._has_frames):
            return []
        paths = list(dict.fromkeys(symbol.path for symbol in subjects))[:_MOST_FILES]
        writes = [use for use in self._queries.flow.files(paths) if use.is_write and use.target != ANYWHERE]
        own = [use.target for use in writes if any(_holds(s, site) for s in subjects for site in use.sites)]
        found = []
        for target in list(dict.fromkeys(own))[:_MOST_FILES]:
            found += self._readers(self._queries.uses_named(target, ""), question)
        return found

    def _readers(self, uses: list[FileUse], question: str) -> list[Candidate]:
        """`uses` are all of one file. What is done with its columns stands in the lines after a read."""
        reads = [use for use in uses if not use.is_write]
        found = self._file_users(reads, "")
        if _ABOUT_COLUMNS.search(question):
            found = [replace(candidate, form=Form.EXCERPT) for candidate in found]
        if not found or any(use.target != uses[0].target or "*" in use.target for use in uses):
            return found
        name = basename(uses[0].target)
        known = {site[:3] for use in uses for site in use.sites}
        return [
            *found,
            self._vouched(f"file {name}", name, len({use.sites for use in reads}), "read", found, known, []),
        ]

    def _behind_loads(self, cells: list[Symbol], uses: Cells) -> list[Candidate]:
        """The writers of the files that these cells read."""
        found = []
        for cell in cells:
            calls_own_code = any(symbol.kind in DEFINITIONS for symbol in uses.used_by(cell.path, cell.cell or 0))
            if not (calls_own_code or may_read("\n".join(self._sources.lines(cell.path, cell.cell)))):
                continue
            reads = [use for use in self._queries.files_of(cell.path, cell.cell) if not use.is_write]
            for read in reads[:_MOST_FILES]:
                writes = [use for use in self._queries.writers_of(read) if use.sites[0][:2] != (cell.path, cell.cell)]
                found += self._file_users(writes, f", which cell {cell.cell} reads")
        return found

    @cached_property
    def _queries(self) -> "DataQueries":
        from jupyter_wes.graph.data.impact import DataQueries  # Most questions do without.

        notebook = self._notebook
        queries = DataQueries(self._graph, self._sources, notebook.live_columns if notebook else None)
        queries.flow.most_steps = _MOST_STEPS
        return queries

    def _uses(self, name: str) -> list[ColumnUse]:
        """The open notebook is followed first, then the files that have the name, then those that import them."""
        holders = [path for path, texts in self._texts_near(name).items() if any(name in text for text in texts)]
        if not holders:
            return []
        flow = self._queries.flow
        importers = sorted(flow.project.importers(holders) & flow.project.with_frames)
        opened = [path for path in importers if self._notebook and path == self._notebook.path]
        return flow.column(name, dict.fromkeys([*opened, *(p for p in holders if p in importers), *importers]))

    def _is_quoted_as_key(self, name: str) -> bool:
        """As in brackets, a list or `col(...)`. A parameter's name rarely is."""
        key = re.compile(rf"""(?:[\[(]|["'],)\s*["']{re.escape(name)}["']\s*[\]),]""")
        return self._has_frames and any(key.search(text) for texts in self._texts_near(name).values() for text in texts)

    def _texts_near(self, name: str) -> dict[str, list[str]]:
        found = {}
        opened = [self._notebook.path] if self._notebook else []
        for path in [*opened, *self._sources.unsaved, *self._graph.search.paths_with(name)[:_MOST_HOLDERS]]:
            with suppress(WesError):
                found[path] = [part.text for part in self._sources.document(path).parts if part.kind == "code"]
        return found

    @cached_property
    def _has_frames(self) -> bool:
        parts = self._notebook.document.parts if self._notebook else ()
        return any(name in part.text for part in parts for name in trait("frames")) or has_frames(self._graph)

    def _may_be_data(self, name: str) -> bool:
        return name.rpartition(".")[2] in trait("endings") and kind_by_name(name) is None

    def _quoted_in_notebook(self, text: str) -> list[str]:
        """A plain word, or several, count where the open notebook has them as a subscript."""
        parts = self._notebook.document.parts if self._notebook else ()
        keys = {
            key for part in parts if part.kind == "code" for key in re.findall(r"""\[["'](.{2,80}?)["']\]""", part.text)
        }
        keys = {key for key in keys if key in text and key.lower() not in EVERYDAY}
        return sorted(key for key in keys if re.search(rf"(?<![A-Za-z0-9_]){re.escape(key)}(?![A-Za-z0-9_])", text))

    def _of_column(self, name: str, found: list[Family], targets: list[Candidate], wants_all: bool) -> list[Candidate]:
        sure = [family for family in found if not family.is_guess]
        meant = [family for family in sure if any(_holds(t.symbol, u.site) for t in targets for u in family.uses)]
        meant = meant or [family for family in sure if self._notebook and family.is_in(self._notebook.path)] or sure
        if not meant:
            return []
        uses = sorted((use for family in meant for use in family.uses), key=self._distance)
        changes = [self._use(use) for use in uses if use.action != Action.READ]
        unmade = [use for use in uses if use.is_missing or all(origin.is_loaded for origin in use.origins)]
        loads = {origin.site for use in unmade for origin in use.origins if origin.is_loaded}
        changes += [self._at(site, f"loads the frame for the column {name}") for site in sorted(loads, key=str)]
        reads = [self._use(use) for use in uses if use.action == Action.READ]
        spellings = {use.spelled for use in uses if use.spelled and use.spelled[:3] != use.site[:3]}
        names = [self._at(site, f"names the column {name}") for site in sorted(spellings, key=str)]
        most = _MOST_READS_OF_ALL if wants_all else _MOST_READS
        candidates = only_first(_MOST_CHANGES, _merged(changes)) + only_first(most, _merged(names + reads))
        title = f"column {name}"
        if not wants_all:
            rows = _unsent(title, candidates)
            return candidates + [note(candidates[0].symbol, title, row, "from the graph") for row in rows]
        others = [family for family in found if family not in meant]
        unrelated = [use.site[:3] for f in others if f.origins and not f.is_guess for use in f.uses]
        doubtful = [use.site[:3] for f in others if not f.origins or f.is_guess for use in f.uses]
        kinds = {"another frame's column": unrelated, "perhaps this column, in an untraced frame": doubtful}
        rows = [f"{kind}: {_places(lines)}" for kind, lines in kinds.items() if lines]
        known = {site[:3] for f in found for use in f.uses for site in (use.site, use.spelled) if site}
        count = len({use.site for use in uses})
        return [*candidates, self._vouched(title, name, count, "use", candidates, known, rows)]

    def _vouched(
        self, title: str, name: str, count: int, noun: str, shown: list[Candidate], known: set[Line], rows: list[str]
    ) -> Candidate:
        """A note that says whether `shown` is whole. `known` are the lines that it and `rows` account for."""
        doubts = [*_unsent(title, shown), *self._queries.flow.gaps()]
        uses = plural(count, noun)
        partial = "\n".join([f"{title} has {uses} in the graph; there may be more than are shown", *rows, *doubts])
        unsaved = list(self._sources.unsaved)
        places = None if doubts else occurrences(self._graph.workspace, self._sources, unsaved, name)
        if places is None:
            return note(shown[0].symbol, title, partial, "from the graph")
        needs = frozenset((c.symbol.path, c.symbol.cell, line) for c in shown for line in c.sites)
        rest = [line for line in places if line not in known and line not in needs]
        rows = rows + [f"{place(*line)}: {excerpt(self._sources, line, name)}" for line in rest[:_MOST_QUOTED]]
        if unquoted := rest[_MOST_QUOTED:]:
            rows.append(f"more in {_places(unquoted)}")
        ending = ". The name's only other places:" if rows else "; the name occurs nowhere else"
        head = f"{title}: {'all ' if count > 1 else ''}{uses}{' that the graph knows' if rest else ''}{ending}"
        whole = note(shown[0].symbol, title, "\n".join([head, *rows]), "from the graph, and a search for the name")
        return replace(whole, needs=needs, otherwise=partial)

    def _distance(self, use: ColumnUse) -> tuple[bool, bool, bool]:
        is_elsewhere = self._notebook is None or use.site.path != self._notebook.path
        return use.confidence == "guess", not use.is_missing, is_elsewhere

    def _use(self, use: ColumnUse) -> Candidate:
        from jupyter_wes.graph.data.impact import described

        reason = described(use, "the column ")
        candidate = self._at(use.site, RELATED + reason if use.confidence == "guess" else reason)
        candidate.hint = "a guess" if use.confidence == "guess" else ""
        return candidate

    def _file_users(self, uses: list[FileUse], ending: str) -> list[Candidate]:
        """A writer comes with the lines before it, which make what is written."""
        found = []
        for use in sorted(uses, key=lambda use: use.confidence == "guess"):
            reason = f"{'writes' if use.is_write else 'reads'} {use.target}{ending}"
            form = Form.EXCERPT if use.is_write else Form.STATEMENTS
            found += [
                self._at(site, RELATED + reason if use.confidence == "guess" else reason, form) for site in use.sites
            ]
        return only_first(_MOST_READS, _merged(found))

    def _at(self, site: Site, reason: str, form: Form = Form.STATEMENTS) -> Candidate:
        from jupyter_wes.graph.data.lineage import holder

        return Candidate(holder(self._sources, site), reason, form, [site.line])


def _missed_columns(text: str) -> list[str]:
    names: list[str] = []
    for message in reversed(_MISSED.findall(both_ends(text))):
        message = _VALID.sub(" ", message)
        quoted = [name for groups in _QUOTED.findall(message) for name in groups if name]
        names += [*quoted, *_BARE_MISSED.findall(message), *re.findall(r"but received: (.+)", message)]
    return names


def _merged(candidates: list[Candidate]) -> list[Candidate]:
    """One for each symbol and reason."""
    first: dict[tuple[Symbol, str], Candidate] = {}
    for candidate in candidates:
        known = first.setdefault((candidate.symbol, candidate.reason), candidate)
        known.sites = sorted({*known.sites, *candidate.sites})
    return list(first.values())


def _unsent(title: str, candidates: list[Candidate]) -> list[str]:
    lines = [(c.symbol.path, c.symbol.cell, c.sites[0]) for c in candidates if c.passed_over]
    return [f"More uses of {title}: {_places(lines)}"] if lines else []


def _holds(symbol: Symbol, site: Site) -> bool:
    return (symbol.path, symbol.cell) == (site.path, site.cell) and symbol.start_line <= site.line <= symbol.end_line


def _places(lines: Iterable[tuple[str, int | None, int]]) -> str:
    return first_few(list(dict.fromkeys(place(*line) for line in lines)), _MOST_PLACES)
