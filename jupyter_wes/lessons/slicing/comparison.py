"""Scores each way: against the truth, by its bill over ten turns, and on a question that calls cannot answer.

The code is really chosen. The conversation and its cache are simulated.
"""

import ast
import re
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import cache
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

from jupyter_wes import Usage, WesError
from jupyter_wes.lessons.kit.counting import DEFAULT_MODEL, Tariff, counting_note
from jupyter_wes.lessons.kit.display import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    Picture,
    Remark,
    Slider,
    Sliders,
    Table,
    figure,
    footnote,
)
from jupyter_wes.lessons.kit.exercises import checked, expect, expect_near, is_number, is_same
from jupyter_wes.lessons.kit.rehearsal import fixed_tokens
from jupyter_wes.lessons.slicing.change import Codebase, Function, Range, SignatureChange, click_copy
from jupyter_wes.lessons.slicing.ways import Context, Way, all_ways, best_chunks, graph_slice, sliced, top_chunks

_KS = (1, 2, 3, 5, 10, 15, 20, 30, 50, 75)
_BUDGETS = (100, 150, 200, 250, 300, 500, 1000, 2000, 4000)
_LABELLED_SHARE = 0.07  # A narrower file has no room for its name.
_ALIKE = 0.75

# The ten turns change one of these each.
_METHODS = (
    "Command.invoke",
    "Command.make_context",
    "Command.parse_args",
    "Group.resolve_command",
    "Parameter.handle_parse_result",
    "Parameter.consume_value",
    "Parameter.get_default",
    "Context.lookup_default",
    "Parameter.process_value",
    "Parameter.type_cast_value",
)
TALK_TOKENS = 300  # Assumed, for a question with its answer.
# Whether files are edited, and whether there is a cache.
_CASES = {
    "No cache": (True, False),
    "Cache, and each turn edits the files": (True, True),
    "Cache, and nothing is edited": (False, True),
}

# For the exercises.
_CALLS = [("a.py", 10), ("a.py", 20), ("a.py", 30), ("b.py", 15)]
_RANGES = {
    "Give the share of the calls, from 0 to 1, that lie in some range.": [("a.py", 25, 35)],
    "A range holds its first and its last line too.": [("a.py", 20, 30)],
    "A range holds only lines of its own file.": [("a.py", 5, 17)],
    "A call that two ranges hold is still one call.": [("a.py", 25, 35), ("a.py", 28, 40)],
    "With no ranges, nothing is found.": [],
}

Block = tuple[Hashable, int]  # What a part of a request holds, and its tokens.


def missed(change: SignatureChange, context: Context) -> list[tuple[str, int]]:
    return [call for call in change.calls if not context.shows(*call)]


def noise(change: SignatureChange, context: Context) -> float:
    """The share of the code's characters that lie outside the functions that have to change."""
    sent = [(path, line) for path, first, last in context.ranges for line in range(first, last + 1)]
    sizes = [(len(change.code.lines[path][line - 1].strip()), path, line) for path, line in sent]
    idle = sum(size for size, path, line in sizes if not any(lines.holds(path, line) for lines in change.edited))
    return idle / (sum(size for size, *_ in sizes) or 1)


def compare(change: SignatureChange, *contexts: Context) -> Table:
    def row(context: Context) -> list[object]:
        lost = missed(change, context)
        decoys = [s for s in change.sites if s.reached and not s.breaks and context.shows(s.path, s.line)]
        places = ", ".join(Range(path, line, line).short_place for path, line in lost)
        found = f"{len(change.calls) - len(lost)} of {len(change.calls)}"
        return [context.way, context.tokens, found, places or "none", len(decoys), f"{noise(change, context):.0%}"]

    columns = ["Way", "Tokens", "Calls found", "Calls missed", "Look-alike calls", "Noise"]
    return Table(columns, list(map(row, contexts)), f"{change.method} in {change.code.title}. {counting_note()}")


def explore(change: SignatureChange, around: int = 10) -> Sliders:
    return Sliders(
        lambda k, budget: _map(change, all_ways(change, k, around, budget)),
        k=Slider("Chunks (k)", _KS, 10),
        budget=Slider("Slice's budget (tokens)", _BUDGETS, 4000),
    )


def _map(change: SignatureChange, contexts: list[Context]) -> Picture:
    """The files end to end, a row for each way."""
    calls = change.calls
    lines = change.code.lines
    paths = sorted({path for path, _ in calls} | {sent.path for sent in contexts[0].ranges})
    edges = [0, *accumulate(len(lines[path]) for path in paths)]
    start = dict(zip(paths, edges, strict=False))
    drawing, (code, size) = figure(2, width=9, height=3.3, sharey=True, width_ratios=[3, 1.3])
    for row, context in enumerate(contexts):
        spans = [(start[r.path] + r.first, r.last - r.first + 1) for r in context.ranges if r.path in start]
        code.broken_barh([(0, edges[-1])], (row - 0.1, 0.4), color="#ececec")
        code.broken_barh(spans, (row - 0.1, 0.4), color=SKY, linewidth=0.5)
        lost = missed(change, context)
        for some, marker, colour, label in ((set(calls) - set(lost), "v", GREEN, "found"), (lost, "x", RED, "missed")):
            places = [start[path] + line for path, line in sorted(some)]
            label = f"call {label}" if row == 0 else ""
            code.plot(places, [row - 0.25] * len(places), marker, color=colour, markeredgewidth=1.6, label=label)
        bar = size.barh(row + 0.1, context.tokens, 0.4, color=BLUE)
        size.bar_label(bar, [f"{context.tokens:,}"], padding=3)
    code.vlines(edges[1:-1], -0.5, len(contexts) - 0.5, color=GREY, linewidth=0.6)
    wide = [path for path in paths if len(lines[path]) > _LABELLED_SHARE * edges[-1]]
    code.set_xticks(
        [start[path] + len(lines[path]) / 2 for path in wide], [PurePosixPath(p).stem for p in wide], fontsize=9
    )
    found = [len(calls) - len(missed(change, context)) for context in contexts]
    names = [f"{context.way}\n{n} of {len(calls)} calls" for context, n in zip(contexts, found, strict=True)]
    code.set_yticks([row + 0.05 for row in range(len(contexts))], names)
    code.set(xlim=(0, edges[-1]), ylim=(len(contexts) - 0.5, -0.5))
    code.set_title("The files that have the name, end to end. Blue lines are sent.", loc="left", fontsize=11)
    size.set_title("Tokens sent in all", loc="left", fontsize=11)
    size.set(xticks=[], xlim=(0, 1.4 * max(context.tokens for context in contexts)))
    for axes in (code, size):
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    drawing.legend(loc="lower right", ncols=2, frameon=False, fontsize=9, handletextpad=0, columnspacing=0.8)
    told = (f"{c.way}: {n} of {len(calls)} calls in {c.tokens:,} tokens." for c, n in zip(contexts, found, strict=True))
    return Picture.of(drawing, " ".join(told))


def ten_turns(k: int = 10, around: int = 10, budget: int = 4000, model: str = DEFAULT_MODEL) -> Picture:
    tariff = Tariff.of(model)
    fixed, ways = _conversations(k, around, budget)
    drawing, panels = figure(len(_CASES), width=9, height=2.7, sharex=True, sharey=True)
    told = []
    highest = 0.0
    for axes, (case, (edits, cached)) in zip(panels, _CASES.items(), strict=True):
        costs = {way: tariff.cost(billed(requests(turns, fixed, edits), cached)) for way, turns in ways.items()}
        colours = [{Way.FILES: ORANGE, Way.SLICE: BLUE}.get(way, GREY) for way in costs]
        bars = axes.barh(list(map(str, costs)), list(costs.values()), 0.6, color=colours)
        axes.bar_label(bars, [rf"\${cost:.{2 if cost >= 0.05 else 3}f}" for cost in costs.values()], padding=3)
        axes.set_title(case, loc="left", fontsize=10)
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0)
        highest = max(highest, *costs.values())
        ratio = f"whole files cost {costs[Way.FILES] / (costs[Way.SLICE] or 1):.1f} times what the slice does"
        told.append(f"{case}: {ratio}, and the cheapest is {min(costs, key=costs.__getitem__).lower()}.")
    panels[0].set(xticks=[], xlim=(0, 1.3 * highest or 1), ylim=(len(ways) - 0.5, -0.5))
    drawing.suptitle(f"Input cost of ten turns, at the prices of {tariff.name}", x=0.01, ha="left", fontsize=11)
    basis = f"Simulated. Requests start with Wes's {fixed:,} tokens; {TALK_TOKENS} a turn are assumed for talk."
    footnote(drawing, f"{basis} {counting_note()}")
    return Picture.of(drawing, " ".join(told))


@cache
def _conversations(k: int, around: int, budget: int) -> tuple[int, dict[Way, Sequence[Context]]]:
    """The tokens that begin every request, and each way's turns."""
    changes = list(map(SignatureChange, _METHODS))
    by_way = zip(*(all_ways(change, k, around, budget) for change in changes), strict=True)
    return fixed_tokens(changes[0].code.project, changes[0].question), {turns[0].way: turns for turns in by_way}


def requests(turns: Sequence[Context], fixed: int, edits: bool) -> Iterator[list[Block]]:
    """Whole files that are edited stand once ahead of the history, as they are now. All else is appended to it."""
    history: list[Block] = []
    for turn, context in enumerate(turns):
        version = turn if edits else 0
        ahead: list[Block] = [("instructions", fixed)]
        stands_ahead = edits and context.way == Way.FILES
        if stands_ahead:
            ahead.append((("files", version), context.tokens))
        for request in range(max((piece.request for piece in context.pieces), default=0) + 1):
            if not stands_ahead:
                new = [((piece.ranges, version), piece.tokens) for piece in context.pieces if piece.request == request]
                history += [block for block in new if block not in history]
            yield [*ahead, *history]
        history.append((("talk", turn), TALK_TOKENS))


def billed(prompts: Iterator[list[Block]], cached: bool) -> list[Usage]:
    """A cache serves the blocks that a request's start shares with the last request's, and stores the rest."""
    usages = []
    last: list[Block] = []
    for prompt in prompts:
        size = sum(tokens for _, tokens in prompt)
        known = 0
        for block, earlier in zip(prompt, last, strict=False):
            if block != earlier:
                break
            known += block[1]
        usages.append(Usage(cache_read=known, cache_write=size - known) if cached else Usage(input=size))
        last = prompt
    return usages


def find_similar(name: str = "BashComplete.get_completion_args", k: int = 4, budget: int = 2000) -> Table:
    """Where is there code like this? No call leads to it."""
    code = click_copy()
    functions = {function.name: function for function in code.functions}
    if name not in functions:
        close = get_close_matches(str(name), functions, 3, 0.5)
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
        raise WesError(f"{code.title} has no function {name}.{hint}")
    function = functions[name]
    wanted = _near_copies(code, function)
    if not wanted:
        raise WesError(f"No function of {code.title} is at least {_ALIKE:.0%} like {name}. Try get_text_stdin.")
    question = f"Find code like `{function.range.path}::{name}`."
    contexts = {
        "Graph slice": sliced(code, question, budget),
        "Chunks, with the function's text as the query": best_chunks(code, code.text(function.range), k),
    }

    def row(way: str, context: Context) -> list[object]:
        # The last line tells a body from a mere signature.
        found = [twin for twin, (copy, _) in wanted.items() if context.shows(copy.range.path, copy.range.last)]
        return [way, context.tokens, f"{len(found)} of {len(wanted)}"]

    listed = ", ".join(f"{twin} ({ratio:.0%} alike)" for twin, (_, ratio) in wanted.items())
    rows = [row(way, context) for way, context in contexts.items()]
    return Table(["Way", "Tokens", "Near-copies found"], rows, f"Near-copies of {name}: {listed}. {counting_note()}")


def _near_copies(code: Codebase, function: Function) -> dict[str, tuple[Function, float]]:
    """The other functions whose bodies have much the same words in the same order, and how much."""
    matcher = SequenceMatcher(None, (), _body_words(function), autojunk=False)
    found = {}
    for other in code.functions:
        matcher.set_seq1(_body_words(other))
        if other.name != function.name and matcher.quick_ratio() >= _ALIKE and matcher.ratio() >= _ALIKE:
            found[other.name] = other, matcher.ratio()
    return found


def _body_words(function: Function) -> list[str]:
    body = function.node.body[1:] if ast.get_docstring(function.node) else function.node.body
    return re.findall(r"\w+", "\n".join(map(ast.unparse, body)))


def check_recall(answer: Any, change: SignatureChange) -> Remark:
    def test(recall: Any) -> str:
        for hint, ranges in _RANGES.items():
            found = {call for call in _CALLS for lines in ranges if Range(*lines).holds(*call)}
            given = recall(list(ranges), list(_CALLS))
            expect(is_same(given, len(found) / len(_CALLS)), f"{hint} For {ranges} and {_CALLS} you gave {given}.")
        scores = (f"{c.way.lower()} {recall(c.ranges, change.calls):.0%}" for c in all_ways(change, 10, 10, 4000))
        return f"By your function: {', '.join(scores)}."

    return checked(answer, test)


def check_smallest_k(answer: Any, change: SignatureChange) -> Remark:
    def test(k: Any) -> str:
        expect(type(k) is int and k > 0, "Give a whole number of chunks.")
        chunks = top_chunks(change, k)
        is_all = len(chunks.pieces) < k and missed(change, chunks)
        expect(not is_all, f"No k finds every call of {change.method}. Do this exercise with Command.invoke.")
        expect(not missed(change, chunks), f"With k = {k} a call is still missed.")
        expect(k == 1 or missed(change, top_chunks(change, k - 1)), "That finds every call, but so does a smaller k.")
        told = f"That takes {chunks.tokens:,} tokens."
        rival = graph_slice(change)
        return told if missed(change, rival) else f"{told} The slice has every call in {rival.tokens:,}."

    return checked(answer, test)


def check_last_request(answer: Any) -> Remark:
    def test(ratio: Any) -> str:
        expect(is_number(ratio), "Give a number, such as 5 for five times as large.")
        fixed, ways = _conversations(10, 10, 4000)
        files = billed(requests(ways[Way.FILES], fixed, edits=True), cached=False)[-1].prompt
        slices = billed(requests(ways[Way.SLICE], fixed, edits=True), cached=False)[-1].prompt
        too_high = "What else does the tenth request carry, besides its own slice?"
        expect_near(ratio, files / slices, too_high, "How large are ten slices, and how large are the files?")
        return f"It has {files:,} tokens with whole files and {slices:,} with slices: {files / slices:.1f} times."

    return checked(answer, test)
