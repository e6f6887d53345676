"""What the results say, in words and tables. Nothing here assumes which way an experiment came out."""

from statistics import median

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.kit.tables import Remark, Table
from jupyter_wes.lessons.needle.evidence import Contest, Share
from jupyter_wes.lessons.needle.results import Results, Trial
from jupyter_wes.lessons.needle.trials import CORRECT, LOOK_ALIKE, TASKS, VERDICTS

_SINGLE = ("lone", "alike")


def position_effect(results: Results) -> Remark:
    start, middle, end = (results.where(task=_SINGLE, position=where) for where in (0, (25, 50, 75), 100))
    first, last = Contest.of(start, middle), Contest.of(end, middle)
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


def distractor_effect(results: Results) -> Remark:
    lone, alike = results.where(task="lone"), results.where(task="alike")
    told = Contest.of(lone, alike).told("Lone needles", "those with distractors")
    wrong, lured = sum(not trial.right for trial in alike), len(results.where(task="alike", verdict=LOOK_ALIKE))
    blame = f" Of the {wrong} wrong answers among distractors, {lured} gave a distractor's number." if wrong else ""
    return Remark(f"Alone: {Share.of(lone)}. With distractors: {Share.of(alike)}. {told}{blame}")


def failures(results: Results, task: str = "alike", rows: int = 6) -> Table:
    """Evenly spaced through the run, so that none is picked for effect."""
    if task not in TASKS:
        raise WesError(f"task must be one of: {', '.join(TASKS)}.")
    wrong = [trial for trial in results.where(task=task) if not trial.right]
    count = min(rows, len(wrong))
    shown = [wrong[number * len(wrong) // count] for number in range(count)]
    tally = {verdict: len(results.where(task=task, verdict=verdict)) for verdict in VERDICTS if verdict != CORRECT}
    kinds = "; ".join(f"{verdict}, {number}" for verdict, number in tally.items() if number)
    return Table(
        ("Length", "Position", "Question", "Expected", "The model's answer", "What it gave"),
        [(t.length, f"{t.position}%", t.question, t.expected, t.answer + " […]" * t.cut_off, t.verdict) for t in shown],
        f"All {len(wrong)} wrong answers, by what they gave: {kinds}." if wrong else "No answer was wrong.",
    )


def order_effect(results: Results) -> Remark:
    last, first = results.where(task="lone", length=results.lengths[0]), results.where(task="first")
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
    longest = results.where(task="lone", length=results.lengths[-1])
    cold, warm = ([t.seconds for t in longest if (t.position == 0) is is_cold] for is_cold in (True, False))
    if cold and warm:
        lines[-1] += (
            f" On the longest haystack, the first question took {median(cold):.1f} s and a later one "
            f"{median(warm):.1f} s (medians)."
        )
    return Remark("\n\n".join(lines))


def combining_effect(results: Results) -> Remark:
    links, hops, combined = results.where(task="link"), results.second_hops, results.where(task="combined")
    found = [whole for link, hop, whole in zip(links, hops, combined, strict=False) if link.right and hop.right]
    bare = results.where(task="no hay")
    return Remark(
        f"Asked one at a time, both facts were found in {len(found)} of {len(combined)} haystacks. In those, the "
        f"combined question got {Share.of(found)}: each miss there is a failure to combine, not to find.\n\n"
        f"{Contest.of(bare, combined).told('Without hay, the combined question', 'with it')} "
        "A blind pick among the five alike needles would be right one time in five."
    )


def _hit_rate(trials: list[Trial]) -> str:
    sent = sum(trial.sent for trial in trials)
    return f"{sum(trial.cached for trial in trials) / sent:.0%}" if sent else "an unknown share"
