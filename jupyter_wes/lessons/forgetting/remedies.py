"""A sliding window, a plain summary and compaction by kind, within the same budget."""

from functools import cache

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.forgetting import runs
from jupyter_wes.lessons.forgetting.replies import Replies
from jupyter_wes.lessons.forgetting.runs import BUDGET, Run
from jupyter_wes.lessons.forgetting.script import BREAKS, RULES, turn_of
from jupyter_wes.lessons.forgetting.showing import Passages
from jupyter_wes.lessons.forgetting.stage import finished
from jupyter_wes.lessons.forgetting.survival import GONE, KEY_WORD, OUTDATED, VERBATIM, fate, kept, tally
from jupyter_wes.lessons.kit.pictures import GREEN, ORANGE, SKY, Picture, Slider, Sliders, figure

_COLOURS = {VERBATIM: GREEN, KEY_WORD: SKY, OUTDATED: ORANGE, GONE: "#ececec"}
_BUDGETS = (1000, 1500, 2000, 3000, 4000, 5000, 6000)


@cache
def _plain(replies: Replies) -> Run:
    return finished(runs.plain_summary(replies.ask))


@cache
def compacted(replies: Replies) -> Run:
    return finished(runs.compacted(replies.ask))


def survivors(replies: Replies) -> Picture:
    """What each method leaves of each rule in the last request."""
    methods = {"Sliding window": runs.sliding_window(BUDGET), "Plain summary": _plain(replies)}
    return _grid(methods | {"Compaction by kind": compacted(replies)}, BUDGET)


def plain_summary(replies: Replies, after: int = BREAKS[-1]) -> Passages:
    if after not in BREAKS:
        raise WesError(f"There is a summary after turn {' and after turn '.join(map(str, BREAKS))}.")
    return Passages({f"The plain summary after turn {after}": _plain(replies).notes[after]}, replies.recording.label)


def compaction_record(replies: Replies) -> Passages:
    run = compacted(replies)
    record = Run(run.entries[:1]).text.strip()
    caption = f"Wes's code has just made this. Only the <summary> holds a model's words. {replies.recording.label}"
    return Passages({f"What Wes sends in place of the early turns, after turn {BREAKS[-1]}": record}, caption)


def reminders(replies: Replies) -> Passages:
    """What Wes repeated just before the last question, and before any where it repeated a reversed rule alone."""
    entries, texts = compacted(replies).entries, {}
    for entry in (entry for entry in entries if entry.turn and len(entry.message.blocks) > 1):
        text = Run([entry]).text
        if entry is entries[-1]:
            texts[f"Turn {entry.turn}, as it is sent"] = text
        elif any(fate(rule, text) == OUTDATED for rule in RULES):
            texts[f"Turn {entry.turn}, where Wes repeats a rule without its reversal"] = text
    return Passages(texts or {"The last turn, as it is sent": Run(entries[-1:]).text})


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
        fates = [fate(rule, run.text) for rule in ordered]
        axes.barh(range(len(fates)), 0.96, 0.88, left=column - 0.48, color=[_COLOURS[each] for each in fates])
        for row, each in enumerate(fates):
            ink = "white" if each == VERBATIM else "#333333"
            axes.text(column, row, each, ha="center", va="center", fontsize=9, color=ink)
    heads = [
        f"{name}\n{len(kept(run.text))} of {len(RULES)}, in {run.tokens:,} tokens" for name, run in methods.items()
    ]
    names = [f"{rule.name}{' (in passing)' * rule.is_casual}, turn {turn_of(rule.last_word)}" for rule in ordered]
    axes.set_xticks(range(len(heads)), heads, fontsize=9.5)
    axes.set_yticks(range(len(names)), names, fontsize=9.5)
    axes.set(xlim=(-0.5, len(heads) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    drawing.supxlabel(f"In the last request, with {budget:,} tokens for the history (estimated)", fontsize=9)
    scores = "; ".join(f"{name.lower()}: {tally(run.text)}" for name, run in methods.items())
    return Picture.of(
        drawing, f"Rules in the last request word for word, within {budget:,} tokens. {scores.capitalize()}."
    )
