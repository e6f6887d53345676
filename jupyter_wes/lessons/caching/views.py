"""What lesson 3 shows: two diagrams, the providers' prices and rules, and each run's hit rate and cost."""

from functools import partial
from importlib.metadata import version
from itertools import groupby
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.caching.billing import (
    LOOK_BACK,
    VENDORS,
    Bill,
    Block,
    Stores,
    bill,
    blocks_of,
    size_of,
    vendor_named,
)
from jupyter_wes.lessons.caching.runs import Run, with_edit
from jupyter_wes.lessons.kit.counting import dollars
from jupyter_wes.lessons.kit.display import BLUE, GREY, ORANGE, RED, SKY, Picture, Slider, Sliders, Table, figure
from jupyter_wes.lessons.kit.exercises import within

_WORDS = ("You", "are", "Wes", "Today", "is", "Monday", "Who", "calls", "checkout", "?")
_MATCHING = {
    Stores.AT_MARKERS: f"Explicit: stores at markers, and looks {LOOK_BACK} blocks back from each",
    Stores.EVERY_PREFIX: "Automatic: matches any prefix",
    Stores.WHOLE_REQUESTS: "Automatic: matches a whole earlier request",
}
_PARTS = {"tools": "Tool definitions", "system": "System prompt", "tool_use": "A call", "tool_result": "Its result"}
_KINDS = {"cache_read": ("Cache read", BLUE), "cache_write": ("Cache write", ORANGE), "input": ("Uncached", RED)}
_MOST_RUNS = 4


def resending() -> Sliders:
    return Sliders(
        _draw_rounds,
        rounds=Slider("Rounds", range(5, 65, 5), 30),
        added=Slider("Tokens added in each", (250, 500, 1000, 2000, 4000, 8000), 2000),
    )


def _draw_rounds(rounds: int, added: int) -> Picture:
    numbers = range(1, rounds + 1)
    earlier = [added * (number - 1) for number in numbers]
    new = rounds * added
    sent = sum(earlier) + new
    drawing, axes = figure()
    axes.bar(numbers, [added] * rounds, 0.85, bottom=earlier, color=ORANGE, label=f"New: {new:,}")
    axes.bar(numbers, earlier, 0.85, color=SKY, label=f"Sent again: {sent - new:,}")
    axes.legend(frameon=False, loc="upper left")
    axes.locator_params(axis="x", integer=True)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="Round", ylabel="Tokens in the request", xlim=(0.3, rounds + 0.7))
    axes.set_title(f"{rounds} rounds that each add {added:,} tokens send {sent:,}", loc="left")
    return Picture.of(
        drawing, f"The conversation has {new:,} tokens, and {sent:,} are sent: {sent / new:g} times that."
    )


def kv_cache() -> Sliders:
    return Sliders(_draw_dependencies, changed=Slider("The word that changes", _WORDS, "Monday"))


def _draw_dependencies(changed: str) -> Picture:
    at = _WORDS.index(changed)
    size = len(_WORDS)
    drawing, axes = figure(height=3.9)
    for row in range(size):
        colours = [BLUE if row < at else ORANGE] * (row + 1)
        if row >= at:
            colours[at] = RED
        axes.barh(row, 0.9, 0.84, left=[column - 0.45 for column in range(row + 1)], color=colours)
    if at:
        axes.text(at - 0.2, (at - 1) / 2, "Reused: these never\nlooked at the change", color=BLUE, va="center")
    note = "Computed again: each\ndepends on the change"
    axes.text(size - 0.3, (at + size - 1) / 2, note, color=RED, va="center")
    axes.set_xticks(range(size), _WORDS, fontsize=9)
    axes.set_yticks(range(size), _WORDS)
    for labels in (axes.get_xticklabels(), axes.get_yticklabels()):
        labels[at].set(color=RED, fontweight="bold")
    axes.set(xlim=(-0.6, size + 2.2), ylim=(size - 0.5, -0.6), ylabel="The keys and values of this token …")
    axes.set_xlabel("… depend on these tokens", x=0.4)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.tick_params(length=0)
    axes.text(1, 1, "A diagram, with one word for one token", transform=axes.transAxes, ha="right", color=GREY)
    return Picture.of(drawing, f'Changing "{changed}" leaves {at} of {size} tokens reusable.')


def prices() -> Table:
    rows = []
    for vendor in VENDORS.values():
        plain, read, write, output = map(vendor.rate, ("input", "cache_read", "cache_write", "output"))
        written = _price(write) if vendor.rules.stores == Stores.AT_MARKERS else None
        rows.append((vendor.tariff.name, _price(plain), written, _price(read), f"{read / plain:.0%}", _price(output)))
    return Table(
        ("Model", "Uncached input", "Cache write", "Cache read", "Read ÷ uncached", "Output"),
        rows,
        f"US dollars for a million tokens, as the package genai-prices {version('genai-prices')} lists them for "
        f"{VENDORS['deepseek'].priced_at:%Y-%m-%d, %H:00} UTC; they are as recent as that release. "
        "DeepSeek's depend on the hour.",
    )


def _price(rate: float) -> str:
    return f"${rate:.3f}".removesuffix("0")


def rules() -> Table:
    rows = []
    for vendor in VENDORS.values():
        cache = vendor.rules
        kept = f"{cache.seconds / 60:g} minutes" if cache.seconds else "not promised"
        rows.append((vendor.name, _MATCHING[cache.stores], cache.minimum or None, kept))
    return Table(
        ("Provider", "Caching", "Shortest prefix", "Kept after use"),
        rows,
        "The rules of the simulation, after the providers' guides of December 2026. It matches whole blocks only, and "
        "never drops an entry early, as a real cache may. OpenAI may keep one for longer. DeepSeek's never expire "
        "here, and the shorter prefixes that it also stores are left out.",
    )


def markers(run: Run, in_round: int = 3) -> Table:
    """The body that Wes would send to Anthropic."""
    request = run.rounds[within("in_round", in_round, 1, len(run.rounds)) - 1].request
    rows = []
    total = 0
    for kind, alike in groupby(blocks_of(request.body(VENDORS["anthropic"].model)), _kind):
        blocks = list(alike)
        size = sum(size_of(run.tokenizer.count, block) for block in blocks)
        total += size
        rows.append((kind, len(blocks), size, total, "← cache_control" if blocks[-1].is_marked else ""))
    return Table(
        ("Part", "Blocks", "Tokens", "Prefix so far", "Marker"), rows, f"Request {in_round}, in {run.tokenizer.unit}."
    )


def _kind(block: Block) -> str:
    return _PARTS.get(block.owner) or _PARTS.get(block.content["type"], "Code, notes and the question")


def bills(run: Run) -> Table:
    rows = []
    for provider in VENDORS:
        billed = bill(run, provider)
        usage = billed.usage
        cost = sum(billed.costs)
        plain = sum(billed.costs_without_cache)
        figures = (usage.prompt, f"{usage.cache_hit_rate:.0%}", dollars(plain), dollars(cost), f"{cost / plain:.0%}")
        rows.append((billed.vendor.tariff.name, *figures))
    columns = ("Model", "All input", "Hit rate", "With no cache", "With the cache", "Share left to pay")
    return Table(columns, rows, _caption(run))


def why_it_missed(*runs: Run, provider: str = "anthropic") -> Table:
    name = vendor_named(provider).name
    rows = []
    for run in runs:
        misses = bill(run, provider).misses()
        rows.append((run.name, len(misses), min(misses, default=None), next(iter(misses.values()), "")))
    caption = f"Wes's own diagnosis, given the usage from a simulation of {name}'s cache, and told of any edit."
    return Table(("Run", "Misses", "First in round", "The meter's reason"), rows, caption)


def uncached_against_cost(*runs: Run) -> Table:
    rows = []
    for provider in ("anthropic", "openai"):
        for billed in (bill(run, provider) for run in runs):
            usage = billed.usage
            tokens = (usage.input, usage.cache_write, usage.cache_read, f"{usage.cache_hit_rate:.0%}")
            rows.append((billed.vendor.name, billed.run.name, *tokens, dollars(sum(billed.costs))))
    columns = ("Provider", "Run", "Uncached input", "Cache writes", "Cache reads", "Hit rate", "Cost")
    return Table(columns, rows, _caption(runs[0]) if runs else "")


def _caption(run: Run) -> str:
    unit = run.tokenizer.unit
    return f"Simulated caches, {unit}, listed prices. Input only, with each provider's JSON around the calls."


def by_round(run: Run, provider: str = "anthropic") -> Picture:
    billed = bill(run, provider)
    drawing, (tokens, costs) = figure(2, width=9, height=3.4)
    _draw_tokens(tokens, billed)
    _draw_costs(costs, billed)
    tokens.set_ylabel(run.tokenizer.unit.capitalize())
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
    results = range(1, within("before_round", before_round, 3, len(run.rounds)) - 1)
    return Sliders(
        partial(_draw_edit, run, before_round),
        result=Slider("Edit the result of round", results, results[len(results) // 2]),
    )


def _draw_edit(run: Run, before_round: int, result: int) -> Picture:
    edited = with_edit(run, result, before_round)
    drawing, panels = figure(2, width=9, height=3.4, sharey=True)
    said = []
    for axes, provider in zip(panels, ("anthropic", "openai"), strict=True):
        billed = bill(edited, provider)
        name = billed.vendor.name
        rate = billed.usages[before_round - 1].cache_hit_rate
        extra = sum(billed.costs) - sum(bill(run, provider).costs)
        _draw_tokens(axes, billed)
        axes.set_title(f"{name}: {rate:.0%} hits in round {before_round}", loc="left")
        axes.legend(frameon=False, loc="upper left")
        said.append(f"{dollars(extra)} at {name}")
    panels[0].set_ylabel(run.tokenizer.unit.capitalize())
    drawing.suptitle(f"The result of round {result} is edited. Simulated caches", x=0.99, ha="right", c=GREY, size=9)
    return Picture.of(drawing, f"One word added to the result of round {result} costs {' and '.join(said)}.")


def _draw_tokens(axes: Any, billed: Bill) -> None:
    bottoms = [0] * len(billed.usages)
    for kind, (label, colour) in _KINDS.items():
        sizes = [getattr(usage, kind) for usage in billed.usages]
        if any(sizes):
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
    words = f"Simulated cache, {billed.run.tokenizer.unit}, prices of {billed.vendor.tariff.name}"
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
