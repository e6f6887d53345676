"""What a change needs beside the code itself: its tests, the place for something new, and the changelog."""

from collections import Counter
from contextlib import suppress

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import DEFINITIONS, RELATED, Candidate, Form, length, note, pointers, span
from jupyter_wes.context.retrieval.matches import CHANGELOG
from jupyter_wes.context.retrieval.seeds import Seeds
from jupyter_wes.context.retrieval.wording import Cue, Intent
from jupyter_wes.graph.model import Link, Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources

_MOST_SUBJECTS = 2
_MOST_TEST_FILES = 2
_LEVELS_TO_TESTS = 4
_MOST_FOLLOWED = 20
_MOST_TESTS = 10
_MODEL_LINES = (4, 25)
_MOST_SIBLINGS = 20
_LAST_LINES = 3
_CHANGELOG_LINES = 14


def companions(graph: Graph, sources: Sources, seeds: Seeds, named: list[Symbol], rules: str) -> list[Candidate]:
    """`named` are the definitions that the question points at. Without any, its best matches are the subject."""
    matches = [c.symbol for c in seeds.matches if not c.passed_over and c.symbol.kind in DEFINITIONS]
    subjects = [symbol for symbol in named or matches if not symbol.is_test and not symbol.cell][:_MOST_SUBJECTS]
    changes = seeds.intent in (Intent.CHANGE, Intent.ADD, Intent.SIGNATURE)
    wants_tests = (Cue.TESTS.is_in(seeds.prose) or Cue.NEW_TEST.is_in(seeds.prose)) and seeds.intent != Intent.RENAME
    found = []
    with suppress(WesError):
        if subjects and seeds.intent == Intent.ADD:
            found += _place_beside(subjects[0], sources)
        if subjects and (changes or wants_tests):
            wants_model = (wants_tests or Cue.NEW_TEST.is_in(rules)) and seeds.intent != Intent.SIGNATURE
            found += _tests(graph, seeds, subjects, wants_model)
        if changes and Cue.CHANGELOG.is_in(f"{seeds.prose} {rules}"):
            found += _changelog(graph.paths())
    if named:
        return found
    for candidate in found:
        candidate.reason = RELATED + candidate.reason.removeprefix(RELATED)
    return found


def _tests(graph: Graph, seeds: Seeds, subjects: list[Symbol], wants_model: bool) -> list[Candidate]:
    """Those that reach the code, or else those with the question's words."""
    reason = f"reaches {subjects[0].name}"
    tests = list(dict.fromkeys(link.symbol for link in _tests_of(graph, subjects)))
    if not tests:
        reason = f"{RELATED}has the question's words"
        tests = [hit.symbol for hit in seeds.hits if hit.symbol.is_test and hit.is_evidence][:1]
    tests = [test for test in tests if test.kind != "section"]
    if not tests:
        return []
    if not wants_model:
        files = list(dict.fromkeys(test.path for test in tests))[:_MOST_TEST_FILES]
        return [note(tests[0], "tests", f"Tests: {', '.join(files)}", reason)]
    shortest, longest = _MODEL_LINES
    model = min(tests, key=lambda test: (test.path != tests[0].path, not shortest <= length(test) <= longest))
    found = [Candidate(model, reason, Form.BODY)] if model.kind != "module" else []
    if seeds.intent == Intent.EXPLAIN and (others := [test for test in tests if test != model]):
        found.append(note(model, "tests", f"More tests:\n{pointers(others, _MOST_TESTS)}", reason))
    return found


def _tests_of(graph: Graph, symbols: list[Symbol]) -> list[Link]:
    """The calls in the nearest tests that reach these, those of the likeliest test file first."""
    reached = set(symbols)
    frontier = symbols
    for _ in range(_LEVELS_TO_TESTS):
        links = [k for s in frontier[:_MOST_FOLLOWED] for k in graph.callers(s) if k.confidence != "guess"]
        if tests := [link for link in links if link.symbol.is_test]:
            files = Counter(link.symbol.path for link in tests)
            return sorted(tests, key=lambda link: (-files[link.symbol.path], link.symbol.path))
        frontier = [symbol for symbol in dict.fromkeys(link.symbol for link in links) if symbol not in reached]
        reached.update(frontier)
    return []


def _place_beside(sibling: Symbol, sources: Sources) -> list[Candidate]:
    """What its file defines, and how the file ends."""
    top = [s for s in sources.symbols(sibling.path) if s.kind in DEFINITIONS and "." not in s.name]
    end = len(sources.lines(sibling.path, None))
    start = max(end - _LAST_LINES + 1, 1)
    ending = span(sibling.path, f"{sibling.path}:{start}-{end}", "range", None, start, end)
    reason = "where a new one can go"
    found = [note(sibling, "siblings", f"Defined in {pointers(top, _MOST_SIBLINGS)}", reason)] if top else []
    return [*found, Candidate(ending, reason, hint="end of file")]


def _changelog(paths: list[str]) -> list[Candidate]:
    path = next((path for path in paths if "/" not in path and CHANGELOG.search(path)), None)
    if path is None:
        return []
    start = span(path, f"{path}:1-{_CHANGELOG_LINES}", "range", None, 1, _CHANGELOG_LINES)
    return [Candidate(start, "the start of the changelog")]
