"""Lesson 2's truth, ways, simulated bill and checks."""

import pytest

from jupyter_wes import WesError
from jupyter_wes.lessons import slicing as lesson
from jupyter_wes.lessons.kit.exercises import RIGHT, WRONG
from jupyter_wes.lessons.slicing.change import Range
from jupyter_wes.lessons.slicing.comparison import TALK_TOKENS, billed, missed, noise, requests
from jupyter_wes.lessons.slicing.ways import Context, Piece, Way
from jupyter_wes.llm.usage import Usage

pytestmark = pytest.mark.spawns  # The truth comes from a trace in a child process.


@pytest.fixture
def change():
    return lesson.SignatureChange("Command.invoke")


def text_at(change, path, line):
    return change.code.lines[path][line - 1]


def test_the_trace_tells_calls_through_the_base_class_from_look_alikes(change):
    assert change.family == ["Command.invoke", "Group.invoke"]
    by_function = {(change.code.function_at(s.path, s.line).name, s.reached, s.breaks) for s in change.sites}
    assert ("Command.main", ("Group.invoke",), True) in by_function
    assert ("Context.forward", ("Context.invoke",), False) in by_function
    assert all(site.reached and ".invoke(" in text_at(change, site.path, site.line) for site in change.sites)
    assert set(change.calls).isdisjoint(lesson.SignatureChange("Context.invoke").calls)


def test_a_call_that_never_ran_is_unknown_and_not_a_look_alike():
    table = lesson.true_calls(lesson.SignatureChange("ParamType.fail"))
    assert {row[-1] for row in table.rows} == {"yes", "unknown: it never ran"}


def test_small_contexts_miss_calls_and_large_ones_do_not(change):
    for small in (lesson.top_chunks(change, k=1), lesson.graph_slice(change, budget=250)):
        assert missed(change, small)
    files, reads, sliced = lesson.whole_files(change), lesson.search_and_read(change), lesson.graph_slice(change, 1500)
    assert not [missed(change, context) for context in (files, reads, sliced) if missed(change, context)]
    assert sliced.tokens <= 1500 and reads.tokens < files.tokens / 5


def test_a_search_keeps_the_hits_that_do_not_repeat_their_path(change):
    hits = {(hit.path, hit.first) for hit in lesson.search_and_read(change).pieces[0].ranges}
    lines = [(path, n, text) for path, texts in change.code.lines.items() for n, text in enumerate(texts, 1)]
    assert hits == {(path, n) for path, n, text in lines if "invoke(" in text.lower()}


def test_a_read_that_is_cut_goes_on(change):
    reads = lesson.search_and_read(change, around=5000)
    lines = [(r.path, n) for piece in reads.pieces[1:] for r in piece.ranges for n in range(r.first, r.last + 1)]
    assert lines == [(r.path, n) for r in lesson.whole_files(change).ranges for n in range(1, r.last + 1)]


def test_noise_is_what_lies_outside_the_functions_that_change(change):
    def of(*ranges):
        return noise(change, Context(Way.SLICE, (Piece(ranges, 1, ""),)))

    other = change.code.whole("click/globals.py")
    assert of(*change.edited) == 0 < of(*change.edited, other) < of(other) == 1


def turns(way, *pieces):
    return [Context(way, pieces)] * 2


def test_an_edit_costs_stuffing_its_cache_but_not_slices():
    piece = Piece((Range("a.py", 1, 9),), 1000, "")

    def second(way, edits, cached=True):
        return billed(requests(turns(way, piece), 50, edits), cached)[1]

    assert second(Way.FILES, edits=True) == Usage(cache_read=50, cache_write=1000 + TALK_TOKENS)
    assert second(Way.SLICE, edits=True) == Usage(cache_read=1050, cache_write=1000 + TALK_TOKENS)
    assert (
        second(Way.FILES, edits=False)
        == second(Way.SLICE, edits=False)
        == Usage(cache_read=1050, cache_write=TALK_TOKENS)
    )
    assert second(Way.SLICE, edits=True, cached=False) == Usage(input=2050 + TALK_TOKENS)


def test_searching_takes_three_requests_a_turn():
    hits, lines = Piece((Range("a.py", 5, 5),), 10, "", 1), Piece((Range("a.py", 1, 9),), 100, "", 2)
    sizes = [usage.prompt for usage in billed(requests(turns(Way.SEARCH, hits, lines), 50, True), False)]
    assert sizes == [50, 60, 160, *(size + TALK_TOKENS for size in (160, 170, 270))]


def test_text_finds_the_near_copies_that_the_graph_does_not():
    graph, chunks = (int(row[-1].split()[0]) for row in lesson.find_similar().rows)
    assert graph == 0 < chunks


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda change: lesson.SignatureChange("Command.invok"), "Did you mean Command.invoke"),
        (lambda change: lesson.true_calls(lesson.SignatureChange("Context.abort")), "never calls"),
        (lambda change: lesson.top_chunks(change, k=-1), "k must be a whole number"),
        (lambda change: lesson.graph_slice(change, budget="4000"), "budget must be a whole number"),
        (lambda change: lesson.ten_turns(model="no-such-model"), "price of no-such-model is unknown"),
        (lambda change: lesson.find_similar("Command.main"), "No function of click"),
    ],
)
def test_a_bad_argument_is_named(change, call, message):
    with pytest.raises(WesError, match=message):
        call(change)


@pytest.mark.parametrize(
    ("found", "hint"),
    [
        (lambda ranges, calls: 4 * sum(any(p == q and a <= n <= b for q, a, b in ranges) for p, n in calls), "share"),
        (lambda ranges, calls: sum(any(p == q and a <= n < b for q, a, b in ranges) for p, n in calls), "last line"),
        (lambda ranges, calls: sum(any(a <= n <= b for _, a, b in ranges) for _, n in calls), "its own file"),
        (lambda ranges, calls: sum(p == q and a <= n <= b for q, a, b in ranges for p, n in calls), "still one call"),
    ],
)
def test_a_wrong_recall_gets_its_hint(change, found, hint):
    verdict = lesson.check_recall(lambda ranges, calls: found(ranges, calls) / len(calls), change).text
    assert verdict.startswith(WRONG) and hint in verdict


def test_only_the_smallest_k_passes(change):
    verdicts = [lesson.check_smallest_k(k, change).text for k in range(1, 120)]
    (right,) = (at for at, verdict in enumerate(verdicts) if verdict.startswith(RIGHT))
    assert "still missed" in verdicts[right - 1] and "smaller k" in verdicts[right + 1]


def test_the_first_requests_ratio_is_no_prediction_of_the_tenth(change):
    first = lesson.whole_files(change).tokens / lesson.graph_slice(change).tokens
    assert "Too high" in lesson.check_last_request(first).text
    assert "Too low" in lesson.check_last_request(0.1).text
    assert "Give a number" in lesson.check_last_request("one").text
