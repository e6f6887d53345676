"""A request by category and by item, and how it grows from round to round."""

from collections.abc import Mapping
from typing import Any

from jupyter_wes.context.accounting import CATEGORIES, count_categories, itemize
from jupyter_wes.lessons.kit.pictures import Picture, figure
from jupyter_wes.lessons.kit.tables import Table
from jupyter_wes.lessons.window.arguments import within
from jupyter_wes.lessons.window.rehearsal import Rehearsal
from jupyter_wes.widgets.meter import COLOURS

# From the bottom of a stack: what is fixed, what came with the question, and what piles up.
STACKED = ("system", "tools", "memory", "code", "other", "messages", "tool_results")
_MOST_ITEMS = 1000
_LEAST_LABELLED = 0.04  # Of the tallest bar. Thinner layers have no room for a label.


def take_apart(turn: Rehearsal) -> Picture:
    """Its last request."""
    count = turn.model.count
    tokens = count_categories(turn.prompts[-1], count)
    total, asked = sum(tokens.values()), count(turn.model.transcript.turns[-1].question)
    drawing, axes = figure(height=2.9)
    sizes = [tokens[category] for category in STACKED]
    bars = axes.barh([CATEGORIES[c] for c in STACKED], sizes, 0.7, color=[COLOURS[c] for c in STACKED])
    axes.bar_label(bars, [f"{size:,}" for size in sizes], padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel(turn.counted.capitalize())
    headline = f"The question is {asked:,} of the request's {total:,} tokens ({asked / total:.1%})"
    axes.set_title(headline, loc="left")
    return Picture.of(drawing, f"{headline}. {_listed(tokens)}, in {turn.counted}.")


def largest_items(turn: Rehearsal, top: int = 8) -> Table:
    top = within(top, 1, _MOST_ITEMS, "top")
    pieces = sorted(itemize(turn.prompts[-1], turn.model.count), key=lambda piece: -piece.tokens)
    total, rest = sum(piece.tokens for piece in pieces), pieces[top:]
    rows = [
        (p.label, CATEGORIES[p.category], "fixed" if p.is_fixed else "accumulating", p.tokens) for p in pieces[:top]
    ]
    if rest:
        rows.append((f"{len(rest)} smaller items", "", "", sum(piece.tokens for piece in rest)))
    return Table(
        ("Item", "Category", "Kind", "Tokens", "Share"),
        [(*row, f"{row[-1] / total:.0%}") for row in rows],
        f"The last request, in {turn.counted}.",
    )


def growth(turn: Rehearsal) -> Picture:
    requests = [count_categories(prompt, turn.model.count) for prompt in turn.prompts]
    fixed = sum(piece.tokens for piece in itemize(turn.prompts[0], turn.model.count) if piece.is_fixed)
    rounds, last = range(1, len(requests) + 1), requests[-1]
    total, largest = sum(last.values()), max(last, key=last.__getitem__)
    drawing, axes = figure(height=3.8)
    bottoms = [0] * len(requests)
    for category in STACKED:
        sizes = [request[category] for request in requests]
        axes.bar(rounds, sizes, 0.8, bottom=bottoms, color=COLOURS[category])
        if sizes[-1] > _LEAST_LABELLED * total and category not in ("system", "tools"):
            _label(axes, bottoms[-1] + sizes[-1] / 2, f"{CATEGORIES[category]}: {sizes[-1]:,}")
        bottoms = [bottom + size for bottom, size in zip(bottoms, sizes, strict=True)]
    axes.axhline(fixed, color="black", linewidth=0.8, linestyle="--")
    _label(axes, fixed / 2, f"Fixed (system, tools): {fixed:,}")
    axes.locator_params(axis="x", integer=True, nbins=15, min_n_ticks=1)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="Round (the calls are scripted)", ylabel=turn.counted.capitalize(), xlim=(0.4, len(requests) + 0.6))
    headline = f"{CATEGORIES[largest]}: {last[largest] / total:.0%} of request {len(requests)}"
    headline += f". The fixed part: {fixed / total:.0%}"
    axes.set_title(headline, loc="left")
    return Picture.of(drawing, f"{headline}. {_listed(last)}, in {turn.counted}.")


def _label(axes: Any, height: float, text: str) -> None:
    axes.text(1.005, height, text, transform=axes.get_yaxis_transform(), va="center")


def _listed(tokens: Mapping[str, int]) -> str:
    return ", ".join(f"{CATEGORIES[category]} {tokens[category]:,}" for category in STACKED)
