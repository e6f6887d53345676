"""Ten changes in one conversation. The code is really chosen; the conversation and its cache are simulated."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import takewhile

from jupyter_wes.lessons.estimates import Tariff, counting_note, fixed_tokens
from jupyter_wes.lessons.kit.pictures import BLUE, GREY, ORANGE, Picture, figure
from jupyter_wes.lessons.slicing.change import SignatureChange
from jupyter_wes.lessons.slicing.ways import FILES, SLICE, Context, all_ways
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.values import DEFAULT_MODEL

METHODS = (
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

Block = tuple[Hashable, int]  # What it holds, and its tokens.


def requests(turns: Sequence[Context], fixed: int, edits: bool) -> Iterator[list[Block]]:
    """Whole files that are edited stand once ahead of the history, as they are now. All else is appended to it."""
    history: list[Block] = []
    for turn, context in enumerate(turns):
        version = turn if edits else 0
        ahead: list[Block] = [("instructions", fixed)]
        if edits and context.way == FILES:
            ahead.append((("files", version), context.tokens))
        for request in range(max((piece.request for piece in context.pieces), default=0) + 1):
            new = [((p.ranges, version), p.tokens) for p in context.pieces if p.request == request]
            history += [block for block in new if block not in history and len(ahead) == 1]
            yield [*ahead, *history]
        history.append((("talk", turn), TALK_TOKENS))


def billed(prompts: Iterator[list[Block]], cached: bool) -> list[Usage]:
    """A cache serves the blocks that a request's start shares with the last request's, and stores the rest."""
    usages, last = [], list[Block]()
    for prompt in prompts:
        size = sum(tokens for _, tokens in prompt)
        same = takewhile(lambda pair: pair[0] == pair[1], zip(prompt, last, strict=False))
        known = sum(tokens for (_, tokens), _ in same)
        usages.append(Usage(cache_read=known, cache_write=size - known) if cached else Usage(input=size))
        last = prompt
    return usages


@cache
def conversations(k: int, around: int, budget: int) -> tuple[int, dict[str, Sequence[Context]]]:
    """The tokens that begin every request, and each way's turns."""
    changes = list(map(SignatureChange, METHODS))
    by_way = zip(*(all_ways(change, k, around, budget) for change in changes), strict=True)
    return fixed_tokens(changes[0].code.workspace, changes[0].question), {turns[0].way: turns for turns in by_way}


def ten_turns(k: int = 10, around: int = 10, budget: int = 4000, model: str = DEFAULT_MODEL) -> Picture:
    tariff, (fixed, ways) = Tariff.of(model), conversations(k, around, budget)
    drawing, panels = figure(len(_CASES), width=9, height=2.7, sharex=True, sharey=True)
    told, highest = [], 0.0
    for axes, (case, (edits, cached)) in zip(panels, _CASES.items(), strict=True):
        costs = {way: tariff.cost(billed(requests(turns, fixed, edits), cached)) for way, turns in ways.items()}
        colours = [{FILES: ORANGE, SLICE: BLUE}.get(way, GREY) for way in costs]
        bars = axes.barh(list(costs), list(costs.values()), 0.6, color=colours)
        axes.bar_label(bars, [rf"\${cost:.{2 if cost >= 0.05 else 3}f}" for cost in costs.values()], padding=3)
        axes.set_title(case, loc="left", fontsize=10)
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0)
        highest = max(highest, *costs.values())
        ratio = f"whole files cost {costs[FILES] / (costs[SLICE] or 1):.1f} times what the slice does"
        told.append(f"{case}: {ratio}, and the cheapest is {min(costs, key=costs.__getitem__).lower()}.")
    panels[0].set(xticks=[], xlim=(0, 1.3 * highest or 1), ylim=(len(ways) - 0.5, -0.5))
    drawing.suptitle(f"Input cost of ten turns, at the prices of {tariff.card.name}", x=0.01, ha="left", fontsize=11)
    basis = f"Simulated. Requests start with Wes's {fixed:,} tokens; {TALK_TOKENS} a turn are assumed for talk."
    drawing.supxlabel(f"{basis} {counting_note()}", x=0.01, ha="left", fontsize=8.5, color="#555555")
    return Picture.of(drawing, " ".join(told))
