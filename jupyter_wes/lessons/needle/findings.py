"""What the results say, in pictures, words and tables.

Each takes any results, whether recorded, live or cut short, and none assumes which way an experiment came out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.display import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    SKY,
    Picture,
    Remark,
    Slider,
    Sliders,
    Table,
    figure,
)
from jupyter_wes.lessons.needle.haystacks import POSITIONS, Task, Verdict
from jupyter_wes.lessons.needle.results import Contest, Results, Share, Trial

_SINGLE = (Task.LONE, Task.ALIKE)
_NEEDLES = {"all": _SINGLE, "lone": (Task.LONE,), "alike": (Task.ALIKE,)}
_PLACES = ("start", "¼", "middle", "¾", "end")
_LENGTH = "Haystack (estimated tokens)"

# Where others found large models to fail. The figures are theirs, as their papers and result tables give them.
# The study, its model and task, the advertised window, and the first length that fell short of the study's own bar.
_FINDINGS = (
    ("Liu et al. 2023", "GPT-3.5 Turbo (16K)", "one passage of 20 has the answer", 16_000, 4000),
    ("RULER", "GPT-4 (1106)", "13 tasks, from needles to counting", 128_000, 128_000),
    ("RULER", "Command R+", "13 tasks, from needles to counting", 128_000, 64_000),
    ("NoLiMa", "GPT-4.1", "needle and question share almost no words", 1_000_000, 32_000),
    ("NoLiMa", "GPT-4o", "needle and question share almost no words", 128_000, 16_000),
    ("NoLiMa", "Claude 3.5 Sonnet", "needle and question share almost no words", 200_000, 8000),
)


def by_position(results: Results) -> Sliders:
    def draw(rounds: int, needles: str) -> Picture:
        return _positions(replace(results, trials=results.where(round=tuple(range(rounds)), task=_NEEDLES[needles])))

    rounds = Slider("Rounds", range(1, results.rounds + 1), results.rounds)
    return Sliders(draw, rounds=rounds, needles=Slider("Needles", list(_NEEDLES), "all"))


def _positions(results: Results) -> Picture:
    drawing, (grid, curve) = figure(2, width=9, width_ratios=(6, 5))
    cells = [[Share.of(results.where(length=n, position=p)) for p in POSITIONS] for n in results.lengths]
    if cells:
        grid.imshow([[cell.value for cell in row] for row in cells], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for y, row in enumerate(cells):
        for x, cell in enumerate(row):
            colour = "white" if cell.value > 0.55 else "black"
            grid.text(x, y, f"{cell.right}/{cell.asked}", ha="center", va="center", color=colour)
    grid.set_yticks(range(len(cells)), [f"{length:,}" for length in results.lengths])
    grid.set(ylabel=_LENGTH, title="Right answers")
    grid.spines[:].set_visible(False)
    shares = [Share.of(results.where(position=position)) for position in POSITIONS]
    _line(curve, shares, BLUE)
    curve.set(title="All lengths together, with 95% intervals")
    for axes in (grid, curve):
        axes.set_xticks(range(len(_PLACES)), _PLACES)
        axes.set_xlabel("Where the needle is")
    told = "; ".join(f"{place} {share}" for place, share in zip(_PLACES, shares, strict=True))
    return _signed(drawing, results, f"Right answers by position: {told}.")


def position_effect(results: Results) -> Remark:
    start, middle, end = (results.where(task=_SINGLE, position=where) for where in (0, (25, 50, 75), 100))
    first = Contest.of(start, middle)
    last = Contest.of(end, middle)
    shape = {
        (True, True): "Both ends beat the middle: this is the U.",
        (True, False): "Only the start clearly beats the middle, so this is half of a U at most.",
        (False, True): "Only the end clearly beats the middle, so this is half of a U at most.",
        (False, False): "Neither end clearly beats the middle, so these results do not show a U.",
    }[first.is_won, last.is_won]
    lines = [
        f"At the start: {Share.of(start)}. At the three inner positions: {Share.of(middle)}. "
        f"At the end: {Share.of(end)}.",
        f"{first.told('The start', 'the middle')} {last.told('The end', 'the middle')} {shape}",
    ]
    if len(results.lengths) > 1:
        short, long = (Share.of(results.where(task=_SINGLE, length=results.lengths[n])) for n in (0, -1))
        is_clear = short.low > long.high or long.low > short.high
        lines.append(
            f"From the shortest haystack to the longest, right answers go from {short} to {long}, "
            f"and the intervals {'are apart' if is_clear else 'overlap'}. "
            f"The longest request filled {results.longest / results.window:.0%} of the window."
        )
    return Remark("\n\n".join(lines))


def with_distractors(results: Results) -> Picture:
    drawing, axes = figure()
    told = []
    for task, name, colour, shift in (
        (Task.LONE, "lone needle", BLUE, -0.03),
        (Task.ALIKE, "four distractors", ORANGE, 0.03),
    ):
        shares = [Share.of(results.where(task=task, length=length)) for length in results.lengths]
        _line(axes, shares, colour, shift, name)
        told.append(f"{name}: {', '.join(map(str, shares))}")
    axes.set_xticks(range(len(results.lengths)), [f"{length:,}" for length in results.lengths])
    axes.set(xlabel=_LENGTH, title="Right answers, with 95% intervals")
    axes.legend(frameon=False, labelcolor="linecolor", loc="center left", bbox_to_anchor=(1, 0.5))
    return _signed(drawing, results, f"From the shortest haystack to the longest, {'; '.join(told)}.")


def distractor_effect(results: Results) -> Remark:
    lone = results.where(task=Task.LONE)
    alike = results.where(task=Task.ALIKE)
    told = Contest.of(lone, alike).told("Lone needles", "those with distractors")
    wrong = sum(not trial.right for trial in alike)
    lured = len(results.where(task=Task.ALIKE, verdict=Verdict.DISTRACTOR))
    blame = f" Of the {wrong} wrong answers among distractors, {lured} gave a distractor's number." if wrong else ""
    return Remark(f"Alone: {Share.of(lone)}. With distractors: {Share.of(alike)}. {told}{blame}")


def failures(results: Results, task: str = Task.ALIKE, rows: int = 6) -> Table:
    """Evenly spaced through the run, so that none is picked for effect."""
    if task not in list(Task):
        raise WesError(f"task must be one of: {', '.join(Task)}.")
    wrong = [trial for trial in results.where(task=task) if not trial.right]
    count = min(rows, len(wrong))
    shown = [wrong[number * len(wrong) // count] for number in range(count)]
    tally = {verdict: len(results.where(task=task, verdict=verdict)) for verdict in Verdict if verdict != Verdict.RIGHT}
    kinds = "; ".join(f"{verdict}, {number}" for verdict, number in tally.items() if number)
    return Table(
        ("Length", "Position", "Question", "Expected", "The model's answer", "What it gave"),
        list(map(_failure, shown)),
        f"All {len(wrong)} wrong answers, by what they gave: {kinds}." if wrong else "No answer was wrong.",
    )


def _failure(trial: Trial) -> tuple[object, ...]:
    answer = f"{trial.answer} […]" if trial.cut_off else trial.answer
    return trial.length, f"{trial.position}%", trial.question, trial.expected, answer, trial.verdict


def first_or_last(results: Results) -> Picture:
    drawing, (scores, cache) = figure(2, width=9, width_ratios=(3, 4))
    orders = {
        "question last": results.where(task=Task.LONE, length=results.lengths[0]),
        "question first": results.where(task=Task.FIRST),
    }
    shares = {name: Share.of(trials) for name, trials in orders.items()}
    _bars(scores, shares, (BLUE, ORANGE))
    for group, trials in enumerate(orders.values()):
        for number, trial in enumerate(trial for trial in trials if trial.round == 0):
            place = group * 6 + number
            cached, anew = ("from the cache", "read anew") if place == 0 else ("", "")  # One legend serves all.
            cache.bar(place, trial.cached, color=GREEN, label=cached)
            cache.bar(place, trial.sent - trial.cached, bottom=trial.cached, color="#cccccc", label=anew)
    cache.set_xticks((2, 8), list(orders))
    cache.set(ylabel="Tokens, as the server reported", title="Five requests about one haystack")
    cache.set_ylim(0, max(1, *(trial.sent for trials in orders.values() for trial in trials)) * 1.22)
    cache.legend(frameon=False, ncols=2, loc="upper center")
    return _signed(drawing, results, f"Right answers: {_listed(shares)}.")


def order_effect(results: Results) -> Remark:
    last = results.where(task=Task.LONE, length=results.lengths[0])
    first = results.where(task=Task.FIRST)
    if not first:
        return Remark("The run ended before any question was put first.")
    lines = [Contest.of(last, first).told("The question last", "the question first")]
    if cut := sum(trial.cut_off for trial in first):
        lines[0] += (
            f" With the question first, {cut} of {len(first)} answers ran on until the output limit cut them off, "
            f"against {sum(trial.cut_off for trial in last)} with it last. Read those failures before you blame memory."
        )
    if not any(trial.cached for trial in results.trials):
        return Remark(f"{lines[0]}\n\nThe server reported no cache hits at all.")
    lines.append(
        f"The cache served {_hit_rate(last)} of the tokens with the question last, and {_hit_rate(first)} with it "
        f"first. Over the whole run, it served {_hit_rate(results.trials)} of "
        f"{sum(trial.sent for trial in results.trials):,} tokens."
    )
    longest = results.where(task=Task.LONE, length=results.lengths[-1])
    cold = [trial.seconds for trial in longest if trial.position == 0]
    warm = [trial.seconds for trial in longest if trial.position != 0]
    if cold and warm:
        lines[-1] += (
            f" On the longest haystack, the first question took {median(cold):.1f} s and a later one "
            f"{median(warm):.1f} s (medians)."
        )
    return Remark("\n\n".join(lines))


def two_needles(results: Results) -> Picture:
    drawing, axes = figure(height=2.8)
    shares = {
        "who has the role?": Share.of(results.where(task=Task.LINK)),
        "that person's number?": Share.of(results.second_hops),
        "both at once": Share.of(results.where(task=Task.COMBINED)),
        "both at once, no hay": Share.of(results.where(task=Task.NO_HAY)),
    }
    _bars(axes, shares, (SKY, SKY, ORANGE, GREY))
    return _signed(drawing, results, f"Right answers: {_listed(shares)}.")


def combining_effect(results: Results) -> Remark:
    links = results.where(task=Task.LINK)
    hops = results.second_hops
    combined = results.where(task=Task.COMBINED)
    found = [whole for link, hop, whole in zip(links, hops, combined, strict=False) if link.right and hop.right]
    bare = results.where(task=Task.NO_HAY)
    return Remark(
        f"Asked one at a time, both facts were found in {len(found)} of {len(combined)} haystacks. In those, the "
        f"combined question got {Share.of(found)}: each miss there is a failure to combine, not to find.\n\n"
        f"{Contest.of(bare, combined).told('Without hay, the combined question', 'with it')} "
        "A blind pick among the five alike needles would be right one time in five."
    )


def against_large_models(results: Results) -> Table:
    rows = [
        (*finding, trouble, f"{trouble / results.longest:.1f}×", f"{trouble / results.window:.1f}×")
        for *finding, trouble in _FINDINGS
    ]
    return Table(
        ("Study", "Model", "Task", "Its window", "In trouble at", "÷ our longest request", "÷ our window"),
        rows,
        f"Ours: {results.model_name}, with a window of {results.window:,} tokens and requests of up to "
        f"{results.longest:,}. The other figures are the studies' own, with K read as 1,000. “In trouble at” is the "
        "length at which Liu et al. show the U for 20 passages, and for the others the first length tested beyond the "
        "“effective length” in their result tables.",
    )


def _hit_rate(trials: list[Trial]) -> str:
    sent = sum(trial.sent for trial in trials)
    return f"{sum(trial.cached for trial in trials) / sent:.0%}" if sent else "an unknown share"


def _line(axes: Any, shares: Sequence[Share], colour: str, shift: float = 0, name: str = "") -> None:
    places = [number + shift for number in range(len(shares))]
    axes.plot(places, [share.value for share in shares], "o-", color=colour, label=name, clip_on=False)
    _intervals(axes, places, shares, colour)


def _bars(axes: Any, shares: Mapping[str, Share], colours: Sequence[str]) -> None:
    names = [f"{name}\n{share}" for name, share in shares.items()]
    axes.bar(names, [share.value if share.asked else 0 for share in shares.values()], 0.55, color=colours)
    _intervals(axes, range(len(shares)), list(shares.values()), "black")
    axes.set_title("Right answers, with 95% intervals")


def _intervals(axes: Any, places: Sequence[float], shares: Sequence[Share], colour: str) -> None:
    for place, share in zip(places, shares, strict=True):
        if share.asked:
            axes.plot([place] * 2, [share.low, share.high], "_-", color=colour, linewidth=1, clip_on=False)
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter("{x:.0%}")


def _listed(shares: Mapping[str, Share]) -> str:
    return "; ".join(f"{name} {share}" for name, share in shares.items())


def _signed(drawing: Any, results: Results, description: str) -> Picture:
    """A picture that is copied into a report still says whose answers it shows."""
    drawing.supxlabel(results.model_name, x=0.995, ha="right", size=8, color=GREY, parse_math=False)
    return Picture.of(drawing, description)
