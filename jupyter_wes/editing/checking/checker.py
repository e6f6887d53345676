"""Checks a turn's edits, and names the tests that reach them.

Each check compares the workspace as the turn found it with how it is now.
"""

import logging
import posixpath
import re
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import partial

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.base.text import first_few
from jupyter_wes.editing.checking.callees import Versions
from jupyter_wes.editing.checking.calls import CallCheck, OverrideCheck
from jupyter_wes.editing.checking.comparison import Comparison
from jupyter_wes.editing.checking.data import DataCheck
from jupyter_wes.editing.checking.findings import Finding, FindingKind, Findings, Problem
from jupyter_wes.editing.checking.from_the_top import from_the_top
from jupyter_wes.editing.checking.imports import ImportFinder
from jupyter_wes.editing.checking.removals import RemovalCheck
from jupyter_wes.editing.checking.source_errors import has_syntax, new_syntax_errors, newly_undefined
from jupyter_wes.graph.fact_sources import FactCache
from jupyter_wes.graph.gaps import unread_code
from jupyter_wes.graph.indexer import STILL_INDEXING, refresh_briefly
from jupyter_wes.graph.model import Imported, Skipped, Symbol, not_looked_at
from jupyter_wes.graph.overlay import open_live_graph
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.document import Document, is_notebook, read_document
from jupyter_wes.syntax.extract import grammar_of
from jupyter_wes.syntax.facts import Definition
from jupyter_wes.workspace.root import Workspace

CHECK_SECONDS = 8.0  # Of CPU time.
_WAIT_SECONDS = 10.0  # For the index. A check with a gap costs the model a request, which takes longer.
_SECOND_WAIT_SECONDS = 0.3
_LEVELS = 6
_MOST_VISITED = 3000
_MOST_TESTS = 200
_MOST_IMPORTS = 10
_ASSIGNED = re.compile(r"(?:(?:export|const|let|var)\s+)*(\w+)")
_NOT_CHECKED = {
    **dict.fromkeys(("typescript", "tsx", "java"), "Calls are checked by the number of arguments, not by their types."),
    "javascript": "JavaScript allows any number of arguments, so calls that do not fit are unconfirmed.",
    **dict.fromkeys(("r", "julia"), "Calls in R and Julia are not checked."),
}

_log = logging.getLogger("jupyter_wes")


@dataclass
class _Found:
    errors: list[Finding] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    undefined: list[Problem] = field(default_factory=list)
    tests: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    has_columns: bool = False
    would_run: list[str] = field(default_factory=list)  # Notebooks, from the top.


class Checker:
    """One for each turn. It blocks. A fault of the graph is reported, never raised.

    A document of None is a file that does not exist. `unsaved` holds the open notebooks that differ from their files.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._original: dict[str, Document | None] = {}
        self._sound: dict[str, Document | None] = {}  # The latest version without a new syntax error.
        self._facts: FactCache = {}
        self._is_index_late = False
        self._reported: Counter[tuple[object, ...]] = Counter()
        self._open = 0
        self._said: set[str] = set()

    @guarded()
    def check(
        self, before: Versions, after: Versions, unsaved: Mapping[str, Document], imported: Imported | None = None
    ) -> Findings:
        """Call it once a set of changes is written, with the text of its files before and after."""
        for path, document in before.items():
            self._original.setdefault(path, document)
            self._sound.setdefault(path, document)
        found = _Found()
        try:
            for path in self._original:
                self._check_file(path, after[path] if path in after else self._current(path, unsaved), found)
            if self._has_edited_code():
                self._check_uses(unsaved, imported, found)
        except Exception as error:
            _log.debug("The check of %s failed", list(after), exc_info=True)
            found.gaps.append(f"The check could not be made: {error if isinstance(error, WesError) else repr(error)}")
        written = {path: document or self._original[path] for path, document in after.items()}
        grammars = {
            grammar for path, document in written.items() if document and (grammar := grammar_of(path, document))
        }
        found.notes += sorted({_NOT_CHECKED[grammar] for grammar in grammars if grammar in _NOT_CHECKED})
        summary = ""
        if grammars - {"r", "julia"}:
            summary = f"Syntax, names{', columns' if found.has_columns else ''} and calls check out."
            if notebooks := [path for path in found.would_run if path in after]:
                summary += f" By its names, {first_few(notebooks)} would run from the top."
        elif any(document and has_syntax(path, document) for path, document in after.items()):
            summary = "No new syntax error."
        return self._with_earlier_checks(found, "" if found.gaps else summary)

    def _has_edited_code(self) -> bool:
        versions = (*self._original.items(), *self._sound.items())
        return any(document and grammar_of(path, document) for path, document in versions)

    def _current(self, path: str, unsaved: Mapping[str, Document]) -> Document | None:
        """A command or the user may have changed it since."""
        try:
            file = self._workspace.locate(path)
            return unsaved.get(path) or (read_document(file) if file.exists() else None)
        except WesError:
            return self._sound[path]

    def _beside(self, notebook: str, name: str) -> Document | None:
        with suppress(WesError, OSError):
            return read_document(self._workspace.locate(posixpath.join(posixpath.dirname(notebook), name)))
        return None

    def _check_file(self, path: str, document: Document | None, found: _Found) -> None:
        original = self._original[path]
        if document and (errors := new_syntax_errors(path, original, document)):
            found.errors += errors
            if grammar_of(path, document):
                found.gaps.append(f"The calls and names in {path} are checked once it parses.")
            return
        self._sound[path] = document
        if not document or document == original or grammar_of(path, document) != "python":
            return
        if is_notebook(path):
            outlook = from_the_top(path, original, document, partial(self._beside, path))
            found.undefined += outlook.problems
            found.notes += [outlook.note] if outlook.note else []
            found.would_run += [path] if outlook.would_run else []
        else:
            found.undefined += newly_undefined(path, original, document)

    def _check_uses(self, unsaved: Mapping[str, Document], imported: Imported | None, found: _Found) -> None:
        delay = refresh_briefly(self._workspace, _SECOND_WAIT_SECONDS if self._is_index_late else _WAIT_SECONDS)
        self._is_index_late = delay == STILL_INDEXING
        if delay:
            cause = "The project is still being indexed." if self._is_index_late else delay
            found.gaps.append(f"{cause} Callers in other files may be missing from this check.")
        deadline = time.thread_time() + CHECK_SECONDS
        broken = set[int]()
        with open_live_graph(self._workspace, {}, imported) as graph:
            comparison = Comparison(graph, self._original, self._sound, unsaved, self._facts)
            overrides = OverrideCheck(comparison)
            removals = RemovalCheck(comparison)
            calls = CallCheck(comparison, overrides.overrides)
            problems = list(overrides.problems())
            unread = unread_code(graph, self._original, comparison.names) if comparison.names else []
            for done, file in enumerate(comparison.files):
                if time.thread_time() > deadline:
                    left = first_few([comparison.now.paths[file] for file in comparison.files[done:]])
                    found.gaps.append(f"The check ran out of time, so not looked at: {left}.")
                    break
                for site in comparison.suspects(file):
                    try:
                        here = [*removals.problems(site)] or [*calls.problems(site)]
                    except RecursionError:  # A chain of hundreds of calls, which the graph passes over too.
                        unread.append(Skipped(comparison.now.paths[file], "nested too deeply"))
                        continue
                    if here and comparison.then.rests_on_a_guess(comparison.former(site) or site):
                        here = [replace(problem, confirmed=False) for problem in here]
                    problems += here
                    if any(problem.confirmed for problem in here):
                        broken.add(site.owner)
            data = DataCheck(comparison, self._original, self._sound, unsaved, deadline)
            problems += data.problems()
            found.gaps += data.gaps()
            found.notes += data.notes()
            found.has_columns = data.has_columns
            unparsed = {error.path for error in found.errors}
            # An open notebook was checked as the editor has it, whatever is wrong with its file.
            read = unparsed | {path for path in unsaved if is_notebook(path) and graph.digest(path) == ""}
            found.gaps += not_looked_at(one for one in unread if one.path not in read)
            said = {(problem.path, problem.subject, problem.code) for problem in problems}
            found.problems = [
                problem
                for problem in problems
                if problem.path not in unparsed
                and said.isdisjoint(
                    (one, problem.subject, problem.code) for one in graph.pairs.notebooks_of(problem.path)
                )
            ]
            self._advise_imports(graph, unsaved, found)
            found.notes += calls.notes()
            found.tests = _reaching_tests(comparison, broken)

    def _advise_imports(self, graph: Graph, unsaved: Mapping[str, Document], found: _Found) -> None:
        """Also for a name that its file has lost: it may have moved to another."""
        lacking = list(dict.fromkeys((problem.path, problem.subject) for problem in found.undefined))
        if not lacking:
            return
        finder = ImportFinder(graph, Sources(graph, dict(unsaved)))
        for path, name in lacking[:_MOST_IMPORTS]:
            broken = {problem.path for problem in found.problems if problem.subject == name}
            document = self._sound[path]
            if document and (advice := finder.advice(name, path, document, broken)):
                for problems in (found.problems, found.undefined):
                    for index, problem in enumerate(problems):
                        if (problem.path, problem.subject) == (path, name):
                            problems[index] = replace(problem, sentence=f"{problem.sentence} {advice}")

    def _with_earlier_checks(self, found: _Found, summary: str) -> Findings:
        best: dict[tuple[str, int, int, str], Problem] = {}
        for problem in sorted([*found.problems, *found.undefined], key=lambda problem: not problem.confirmed):
            best.setdefault((problem.path, problem.cell or 0, problem.line, problem.subject), problem)
        items = (*found.errors, *dict.fromkeys(best[place].finding() for place in sorted(best)), *found.tests)
        # Lines move, so a finding is known again by what it says.
        seen = Counter[tuple[object, ...]]()
        earlier = set()
        for item in items:
            key = (item.kind, item.path, item.text, item.confirmed)
            seen[key] += 1
            if seen[key] <= self._reported[key]:
                earlier.add(item)
        still_open = sum(item.confirmed and item.kind != FindingKind.TEST for item in items)
        settled = max(self._open - still_open, 0)
        notes = tuple(note for note in found.notes if note not in self._said)
        self._said.update(notes)
        self._reported = seen | self._reported if found.gaps else seen
        self._open = max(still_open, self._open) if found.gaps else still_open
        return Findings(items, frozenset(earlier), settled, notes, tuple(found.gaps), summary)


# The tests that reach the changed code


def _reaching_tests(comparison: Comparison, broken: set[int]) -> list[Finding]:
    """The surest and nearest first. `broken` holds the uses of what is gone, to which no edge leads any more."""
    graph = comparison.graph
    changed = broken.union(*(_changed_definitions(comparison, file) for file in comparison.edited))
    reached = {symbol: True for ref in sorted(changed) if (symbol := graph.symbol(ref))}
    frontier = list(reached)
    for _ in range(_LEVELS):
        steps = [(link, reached[symbol]) for symbol in frontier for link in _users(graph, symbol)]
        frontier = []
        for (symbol, is_sure), came_surely in steps:
            is_sure_way = is_sure and came_surely
            if symbol not in reached or (is_sure_way and not reached[symbol]):
                reached[symbol] = is_sure_way
                frontier.append(symbol)
        if len(reached) > _MOST_VISITED:
            break
    tests = sorted(((s, is_sure) for s, is_sure in reached.items() if s.is_test), key=lambda test: not test[1])
    found: dict[tuple[str, str], Finding] = {}
    for symbol, is_sure in tests:
        if (name := _test_name(symbol)) is not None:
            found.setdefault(
                (symbol.path, name), Finding(FindingKind.TEST, symbol.path, symbol.cell, symbol.line, name, is_sure)
            )
    named = {path for path, name in found if name}
    return [test for test in found.values() if test.text or test.path not in named][:_MOST_TESTS]


def _users(graph: Graph, symbol: Symbol) -> list[tuple[Symbol, bool]]:
    links = graph.callers(symbol)
    if symbol.kind != "class":
        links = links + graph.uses_as_value(symbol)
    return [(link.symbol, link.confidence != "guess") for link in links]


def _test_name(symbol: Symbol) -> str | None:
    """As pytest names it. Empty for a file as a whole, and None for a helper's file."""
    parts = symbol.name.split(".")
    if symbol.path.endswith(".java"):
        return symbol.name if symbol.kind == "method" else ""
    if not symbol.path.endswith(".py"):
        return ""
    if "test" not in symbol.path.rpartition("/")[2].replace("conftest", ""):
        return None
    depth = next((n for n, part in enumerate(parts, 1) if part.startswith("test")), 0)
    return "::".join(parts[:depth])


def _changed_definitions(comparison: Comparison, file: int) -> set[int]:
    """The innermost around each changed line, and those of the file that read a changed constant."""
    then = comparison.then
    now = comparison.now
    definitions = now.definitions(file)
    if file not in then.paths or any(definition.cell for definition in definitions.values()):
        return {
            ref
            for ref, definition in definitions.items()
            if definition.kind in ("function", "method") and _differs(comparison, file, ref, definition)
        }
    lines = now.lines(file, None) if definitions else []
    if not lines:
        return set()
    found = set()
    constants = set()
    for tag, _, _, start, end in SequenceMatcher(None, then.lines(file, None), lines).get_opcodes():
        if tag == "equal":
            continue
        first = start + 1 if end > start else start  # A removal counts for the line above it.
        for line in range(first, end + 1):
            around = [ref for ref, d in definitions.items() if d.start_line <= line <= d.end_line and ref != file]
            if around:
                found.add(max(around, key=lambda ref: definitions[ref].start_line))
            elif end > start and lines[line - 1].strip():
                heads = (match[1] for text in lines[line - 1 :: -1] if (match := _ASSIGNED.match(text)))
                constants.add(next(heads, ""))
    return found | {site.owner for site in now.sites(file) if site.name and site.name in constants}


def _differs(comparison: Comparison, file: int, ref: int, now: Definition) -> bool:
    was = comparison.then.definition(ref)
    text = comparison.now.lines(file, now.cell)[now.start_line - 1 : now.end_line]
    return was is None or comparison.then.lines(file, was.cell)[was.start_line - 1 : was.end_line] != text
