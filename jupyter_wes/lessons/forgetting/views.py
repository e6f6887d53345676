"""What lesson 5 shows: three ways to lose a rule, three remedies, and one long conversation against three short."""

from functools import cache
from itertools import accumulate
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.forgetting import runs
from jupyter_wes.lessons.forgetting.runs import BUDGET, Method, Replies, Run, first_that_fits
from jupyter_wes.lessons.forgetting.script import (
    BREAKS,
    RULES,
    SCRIPT,
    SIZES,
    Fate,
    Rule,
    fate,
    kept,
    made_up_table,
    tally,
    turn_of,
)
from jupyter_wes.lessons.kit.counting import estimate
from jupyter_wes.lessons.kit.display import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    Passages,
    Picture,
    Slider,
    Sliders,
    Table,
    figure,
)
from jupyter_wes.lessons.kit.exercises import within

_FADED = "#e4e4e4"
_COLOURS = {Fate.VERBATIM: GREEN, Fate.KEY_WORD: SKY, Fate.OUTDATED: ORANGE, Fate.GONE: "#ececec"}
_BUDGETS = (1000, 1500, 2000, 3000, 4000, 5000, 6000)
_BY_HAND = "the user types /remember for each rule and /forget for each reversed one, and nothing is settled."


def three_ways(budget: int = BUDGET) -> Sliders:
    """`budget` is for the history, in tokens. The slider adds a tool result to the last turn but one."""
    budget = within("The budget", budget, 500, 100_000)
    return Sliders(lambda rows: _strips(budget, rows), rows=Slider("Rows printed at turn 29", range(0, 241, 20), 160))


@cache
def _strips(budget: int, rows: int) -> Picture:
    printed = estimate(made_up_table("orders", rows)) if rows else 0
    crowded = [*SIZES[:-2], SIZES[-2] + printed, SIZES[-1]]
    drawing, axes = figure(height=3.9)
    cut = _strip(axes, 2, list(SIZES), first_that_fits(SIZES, budget))
    whole = _strip(axes, 1, list(SIZES), 0)
    first = first_that_fits(crowded, budget)
    left = _strip(axes, 0, crowded, first)
    if printed:
        start = sum(crowded[:-1]) - printed
        is_in = first < len(SCRIPT) - 1
        axes.broken_barh([(start, printed)], (-0.17, 0.34), facecolor=ORANGE, alpha=1 if is_in else 0.3)
        axes.text(start + printed / 2, 0, "one table" if rows >= 60 else "", ha="center", va="center", fontsize=9)
    middle = sum(1 / 4 <= place / sum(SIZES) <= 3 / 4 for place in _places(list(SIZES)))
    axes.broken_barh([(sum(SIZES) / 4, sum(SIZES) / 2)], (0.79, 0.42), facecolor="none", edgecolor=BLUE, linestyle="--")
    titles = (
        f"Crowded out: the same budget, and one large result. {left} of {len(RULES)} rules are sent",
        f"Buried: everything is sent. Of the {whole} rules, {middle} lie in the middle half",
        f"Cut off: only the last {budget:,} tokens fit. {cut} of {len(RULES)} rules are sent",
    )
    for height, title in enumerate(titles):
        axes.text(0, height + 0.3, title, fontsize=10)
    axes.scatter([], [], color=GREEN, edgecolor="white", s=60, label="a rule that is sent")
    axes.scatter([], [], color=RED, marker="x", label="a rule that is not")
    axes.legend(loc="center right", frameon=False, fontsize=9)
    axes.set(yticks=[], ylim=(-0.4, 2.55), xlim=(-60, max(sum(crowded), sum(SIZES) * 1.5)))
    axes.set_xlabel("Tokens since the conversation began (estimated). Each block is a turn; grey ones are not sent")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines["left"].set_visible(False)
    return Picture.of(drawing, ". ".join(reversed(titles)) + ".")


def _strip(axes: Any, height: int, sizes: list[int], first: int) -> int:
    """Draws the turns, of which those from `first` on are sent. Returns how many rules are."""
    spans = [(sum(sizes[:index]), size) for index, size in enumerate(sizes)]
    colours = [SKY if index >= first else _FADED for index in range(len(sizes))]
    axes.broken_barh(spans, (height - 0.17, 0.34), facecolors=colours, edgecolor="white", linewidth=0.6)
    sent = [place for place in _places(sizes) if place >= spans[first][0]]
    lost = [place for place in _places(sizes) if place < spans[first][0]]
    axes.scatter(sent, [height] * len(sent), color=GREEN, edgecolor="white", s=60, zorder=3)
    axes.scatter(lost, [height] * len(lost), color=RED, marker="x", zorder=3)
    return len(sent)


def _places(sizes: list[int]) -> list[int]:
    """Where each rule's last word begins, in tokens."""
    said = [(SCRIPT[turn_of(rule.last_word) - 1], rule.last_word) for rule in RULES]
    return [sum(sizes[: turn.number - 1]) + estimate(turn.user.partition(words)[0]) for turn, words in said]


def survivors(replies: Replies) -> Picture:
    """What each method leaves of each rule in the last request."""
    methods = {
        "Sliding window": runs.sliding_window(BUDGET),
        "Plain summary": _summarized(replies),
        "Compaction by kind": _compacted(replies),
    }
    return _grid(methods, BUDGET)


def plain_summary(replies: Replies, after: int = BREAKS[-1]) -> Passages:
    if after not in BREAKS:
        raise WesError(f"There is a summary after turn {' and after turn '.join(map(str, BREAKS))}.")
    summary = _summarized(replies).notes[after]
    return Passages({f"The plain summary after turn {after}": summary}, replies.recording.label)


def compaction_record(replies: Replies) -> Passages:
    record = _compacted(replies).last.first_message.strip()
    caption = f"Wes's code has just made this. Only the <summary> holds a model's words. {replies.recording.label}"
    return Passages({f"What Wes sends in place of the early turns, after turn {BREAKS[-1]}": record}, caption)


def reminders(replies: Replies) -> Passages:
    """The end of the last request. Wes repeats no earlier sentence there."""
    return Passages({"The last turn, as it is sent": _compacted(replies).last.last_message})


def squeeze() -> Sliders:
    """The two methods that need no model, at other budgets."""
    return Sliders(_squeezed, budget=Slider("Budget, in tokens", _BUDGETS, 2000))


@cache
def _squeezed(budget: int) -> Picture:
    methods = {"Sliding window": runs.sliding_window(budget), "Compaction, no summary": runs.compacted_by_code(budget)}
    return _grid(methods, budget)


def _grid(methods: dict[str, Run], budget: int) -> Picture:
    drawing, axes = figure(width=3.2 + 1.7 * len(methods), height=4.2)
    ordered = sorted(RULES, key=lambda rule: turn_of(rule.last_word))
    for column, run in enumerate(methods.values()):
        fates = [fate(rule, run.last.text) for rule in ordered]
        axes.barh(range(len(fates)), 0.96, 0.88, left=column - 0.48, color=[_COLOURS[each] for each in fates])
        for row, each in enumerate(fates):
            ink = "white" if each == Fate.VERBATIM else "#333333"
            axes.text(column, row, each, ha="center", va="center", fontsize=9, color=ink)
    heads = [
        f"{name}\n{len(kept(run.last.text))} of {len(RULES)}, in {run.last.tokens:,} tokens"
        for name, run in methods.items()
    ]
    names = list(map(_rule_label, ordered))
    axes.set_xticks(range(len(heads)), heads, fontsize=9.5)
    axes.set_yticks(range(len(names)), names, fontsize=9.5)
    axes.set(xlim=(-0.5, len(heads) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    drawing.supxlabel(f"In the last request, with {budget:,} tokens for the history (estimated)", fontsize=9)
    scores = "; ".join(f"{name.lower()}: {tally(run.last.text)}" for name, run in methods.items())
    return Picture.of(
        drawing, f"Rules in the last request word for word, within {budget:,} tokens. {scores.capitalize()}."
    )


def _rule_label(rule: Rule) -> str:
    name = f"{rule.name} (in passing)" if rule.is_casual else rule.name
    return f"{name}, turn {turn_of(rule.last_word)}"


def tokens_sent(replies: Replies) -> Picture:
    drawing, axes = figure(height=3.4)
    numbers = range(1, len(SCRIPT) + 1)
    compared = _long_and_short(replies)
    for (name, run), colour in zip(compared.items(), (ORANGE, BLUE, GREEN), strict=True):
        axes.plot(numbers, list(accumulate(run.sent)), color=colour, linewidth=2, label=f"{name}: {sum(run.sent):,}")
    for turn in BREAKS:
        axes.axvline(turn, color=GREY, linestyle=":", linewidth=1)
    axes.legend(frameon=True, edgecolor="none", framealpha=1)
    axes.set(xlabel="Turn (dotted: a compaction, or a settlement and a new conversation)", xlim=(1, len(SCRIPT)))
    axes.set(ylabel="Tokens sent so far (estimated)", ylim=(0, None))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    totals = "; ".join(f"{name.lower()}, {sum(run.sent):,}" for name, run in compared.items())
    return Picture.of(drawing, f"Estimated tokens sent over {len(SCRIPT)} turns: {totals}.")


def settlements(replies: Replies) -> Passages:
    """What the model proposed, and what Wes's checks make of it now."""
    texts = {}
    for turn, outcome in _short(replies).notes.items():
        texts[f"After turn {turn}, the model replied"] = replies[Method.SETTLEMENT.after(turn)].replace(' {"', '\n{"')
        texts[f"After turn {turn}, Wes checked that and reported"] = outcome
    return Passages(texts, replies.recording.label)


def last_question(replies: Replies) -> Table:
    """What each way of working sends with turn 30."""
    compared = _long_and_short(replies) | {"Three short, with /remember": _short(None)}
    rows = [(name, sum(run.sent), run.last.tokens, tally(run.last.text)) for name, run in compared.items()]
    caption = f"Estimates. Totals include the system prompt, summaries and settlements. In the last row, {_BY_HAND}"
    return Table(("", "Tokens sent in all", "History and memory at turn 30", "Rules word for word"), rows, caption)


def carried_over(replies: Replies) -> Passages:
    """All the memory in the last request."""
    cases = {
        "Memory at turn 30, after the settlements": _short(replies),
        "A separate case: with /remember": _short(None),
    }
    texts = {name: "\n".join(run.last.memories) or "(nothing)" for name, run in cases.items()}
    return Passages(texts, f"In the second case, {_BY_HAND}")


def _long_and_short(replies: Replies) -> dict[str, Run]:
    return {
        "One long": runs.one_long(),
        "One long, compacted": _compacted(replies),
        "Three short, settled": _short(replies),
    }


@cache
def _summarized(replies: Replies) -> Run:
    return runs.summarized(replies.ask)


@cache
def _compacted(replies: Replies) -> Run:
    return runs.compacted(replies.ask)


@cache
def _short(replies: Replies | None) -> Run:
    return runs.three_short(replies.ask if replies else None)
