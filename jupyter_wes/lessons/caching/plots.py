"""Hit rates and costs, round by round."""

from functools import partial
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.caching.billing import VENDORS, Bill, bill
from jupyter_wes.lessons.caching.runs import Run, with_edit
from jupyter_wes.lessons.kit.pictures import BLUE, GREY, ORANGE, RED, Picture, Slider, Sliders, figure
from jupyter_wes.lessons.window.arguments import within
from jupyter_wes.llm.usage import dollars

_KINDS = {"cache_read": ("Cache read", BLUE), "cache_write": ("Cache write", ORANGE), "input": ("Uncached", RED)}
_MOST_RUNS = 4


def by_round(run: Run, provider: str = "anthropic") -> Picture:
    billed = bill(run, provider)
    drawing, (tokens, costs) = figure(2, width=9, height=3.4)
    _draw_tokens(tokens, billed)
    _draw_costs(costs, billed)
    tokens.set_ylabel(run.counted.capitalize())
    tokens.set_title(f"Hit rate: {billed.usage.cache_hit_rate:.0%}", loc="left")
    costs.set_title(f"Input cost: {_totals(billed)}", loc="left")
    costs.set_ylabel("US dollars for the request")
    tokens.legend(frameon=False, loc="upper left")
    costs.legend(frameon=False, loc="upper left")
    _sign(drawing, billed)
    return Picture.of(drawing, _summary(billed))


def side_by_side(*runs: Run, provider: str = "anthropic") -> Picture:
    """A column for each run: its hit rate above, its cost below."""
    if not 1 <= len(runs) <= _MOST_RUNS:
        raise WesError(f"Give from 1 to {_MOST_RUNS} runs.")
    bills = [bill(run, provider) for run in runs]
    drawing, _ = figure(width=9, height=4.4)
    drawing.clear()
    grid = drawing.subplots(2, len(runs), sharex=True, sharey="row", squeeze=False, height_ratios=(2, 3))
    for billed, rates, costs in zip(bills, *grid, strict=True):
        rates.plot(_numbers(billed), [usage.cache_hit_rate for usage in billed.usages], ".-", color=BLUE)
        rates.set_ylim(-0.06, 1.06)
        rates.yaxis.set_major_formatter("{x:.0%}")
        rates.set_title(f"{billed.run.name}\n{billed.usage.cache_hit_rate:.0%} hits, {dollars(sum(billed.costs))}")
        _draw_costs(costs, billed)
    for axes in drawing.axes:
        axes.spines[["top", "right"]].set_visible(False)
    grid[0][0].set_ylabel("Hit rate")
    grid[1][0].set_ylabel("US dollars for the request")
    grid[1][0].legend(frameon=False, loc="upper left")
    _sign(drawing, bills[0])
    return Picture.of(drawing, " ".join(map(_summary, bills)))


def edit_a_result(run: Run, before_round: int = 25) -> Sliders:
    results = range(1, within(before_round, 3, len(run.rounds), "before_round") - 1)
    return Sliders(
        partial(_draw_edit, run, before_round),
        result=Slider("Edit the result of round", results, results[len(results) // 2]),
    )


def _draw_edit(run: Run, before_round: int, result: int) -> Picture:
    edited = with_edit(run, result, before_round)
    drawing, panels = figure(2, width=9, height=3.4, sharey=True)
    said = []
    for axes, provider in zip(panels, ("anthropic", "openai"), strict=True):
        billed, name = bill(edited, provider), VENDORS[provider].name
        rate = billed.usages[before_round - 1].cache_hit_rate
        extra = sum(billed.costs) - sum(bill(run, provider).costs)
        _draw_tokens(axes, billed)
        axes.set_title(f"{name}: {rate:.0%} hits in round {before_round}", loc="left")
        axes.legend(frameon=False, loc="upper left")
        said.append(f"{dollars(extra)} at {name}")
    panels[0].set_ylabel(run.counted.capitalize())
    drawing.suptitle(f"The result of round {result} is edited. Simulated caches", x=0.99, ha="right", c=GREY, size=9)
    return Picture.of(drawing, f"One word added to the result of round {result} costs {' and '.join(said)}.")


def _draw_tokens(axes: Any, billed: Bill) -> None:
    bottoms = [0] * len(billed.usages)
    for kind, (label, colour) in _KINDS.items():
        if any(sizes := [getattr(usage, kind) for usage in billed.usages]):
            tops = [bottom + size for bottom, size in zip(bottoms, sizes, strict=True)]
            axes.stairs(tops, _edges(billed), baseline=bottoms, fill=True, label=label, color=colour)
            bottoms = tops
    axes.locator_params(axis="y", nbins=4)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    _mark_rounds(axes)


def _draw_costs(axes: Any, billed: Bill) -> None:
    axes.plot(_numbers(billed), billed.costs_without_cache, "--", color="black", linewidth=1, label="With no cache")
    axes.stairs(billed.costs, _edges(billed), fill=True, color=GREY, label="Billed")
    _mark_rounds(axes)


def _mark_rounds(axes: Any) -> None:
    axes.set_xlabel("Round")
    axes.locator_params(axis="x", integer=True, nbins=4, steps=(1, 2, 5, 10))


def _sign(drawing: Any, billed: Bill) -> None:
    words = f"Simulated cache, {billed.run.counted}, prices of {billed.vendor.card.name}"
    drawing.suptitle(words, x=0.99, ha="right", color=GREY, size=9)


def _numbers(billed: Bill) -> range:
    return range(1, len(billed.usages) + 1)


def _edges(billed: Bill) -> list[float]:
    """Stairs redraw much faster than a bar for each round."""
    return [number + 0.5 for number in range(len(billed.usages) + 1)]


def _totals(billed: Bill) -> str:
    # Between two bare dollar signs, matplotlib would see a formula.
    return f"{dollars(sum(billed.costs))}, against {dollars(sum(billed.costs_without_cache))}".replace("$", r"\$")


def _summary(billed: Bill) -> str:
    return (
        f"{billed.run.name}, in a simulation of {billed.vendor.name}'s cache: {billed.usage.cache_hit_rate:.0%} hits, "
        f"and {dollars(sum(billed.costs))} against {dollars(sum(billed.costs_without_cache))} with no cache."
    )
