"""Real tasks, each done once by Wes and once by an agent that has only a shell. The runs are a recording."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jupyter_wes import Usage
from jupyter_wes.lessons.kit.counting import Tariff
from jupyter_wes.lessons.kit.display import BLUE, GREEN, GREY, ORANGE, SKY, Picture, Table, figure, footnote
from jupyter_wes.lessons.slicing.ways import Context

RECORDING = files("jupyter_wes.lessons") / "recorded" / "tasks.json"
_AGENTS = {"shell": "Shell agent", "wes": "Wes"}
# By field of `Usage`: its label and colour.
_KINDS = {
    "cache_read": ("cache reads", SKY),
    "input": ("uncached input", GREY),
    "cache_write": ("cache writes", BLUE),
    "output": ("output", ORANGE),
}
_SAMPLE = 1000  # Tokens. Priced as one request, a whole run could reach the rate for long prompts.
_LABELLED_SHARE = 0.05  # A narrower part of a bar has no room for its figure.


@dataclass(frozen=True)
class Run:
    """`tokens` and `costs` are by kind of token, over all of its requests."""

    task: str
    agent: str
    size: str
    is_held_out: bool
    is_solved: bool
    requests: int
    tokens: dict[str, int]
    costs: dict[str, float]

    @property
    def cost(self) -> float:
        return sum(self.costs.values())


@dataclass(frozen=True)
class Recorded:
    """`rates` are the US dollars for one token of each kind."""

    runs: Sequence[Run]
    rates: dict[str, float]
    label: str

    @classmethod
    def load(cls) -> "Recorded":
        stored = json.loads(RECORDING.read_text("utf-8"))
        tariff = Tariff.of(stored["priced_as"])
        rates = {kind: tariff.cost([Usage(**{kind: _SAMPLE})]) / _SAMPLE for kind in _KINDS}
        label = f"Model-played, one run each, with no hosted model. Simulated bills at the prices of {tariff.name}."
        return cls([_run(row, rates) for row in stored["runs"]], rates, label)

    def by_size(self) -> dict[str, list[Run]]:
        groups = {size: [run for run in self.runs if run.size == size] for size in ("small", "large")}
        return {f"{size.capitalize()} tasks": runs for size, runs in groups.items() if runs}


def _run(row: dict[str, Any], rates: dict[str, float]) -> Run:
    tokens = {kind: row["usage"][kind] for kind in _KINDS}
    costs = {kind: count * rates[kind] for kind, count in tokens.items()}
    return Run(
        row["task"], row["agent"], row["size"], row["is_held_out"], row["is_solved"], row["requests"], tokens, costs
    )


def _by_agent(runs: Sequence[Run]) -> dict[str, list[Run]]:
    return {name: [run for run in runs if run.agent == agent] for agent, name in _AGENTS.items()}


def real_tasks() -> Table:
    recorded = Recorded.load()
    groups = recorded.by_size() | {"All": list(recorded.runs)}
    if held_out := [run for run in recorded.runs if run.is_held_out]:
        groups["Of those, held out"] = held_out
    rows = []
    for group, runs in groups.items():
        shell, wes = _by_agent(runs).values()
        shell_costs = {run.task: run.cost for run in shell}
        rows.append(
            [
                group,
                len(wes),
                " / ".join(str(sum(run.is_solved for run in own)) for own in (shell, wes)),
                " / ".join(str(sum(run.requests for run in own)) for own in (shell, wes)),
                f"{sum(run.cost for run in wes) / sum(shell_costs.values()):.2f}",
                f"{sum(run.cost < shell_costs[run.task] for run in wes)} of {len(wes)}",
            ]
        )
    columns = ["", "Tasks", "Solved, shell / Wes", "Requests, shell / Wes", "Wes's cost ÷ shell's", "Wes is cheaper in"]
    return Table(columns, rows, recorded.label)


def task_costs(stuffed: Context) -> Picture:
    """The mean task of each size, beside what it costs only to store `stuffed` in the cache."""
    recorded = Recorded.load()
    groups = {
        f"{size}: {agent}": own for size, runs in recorded.by_size().items() for agent, own in _by_agent(runs).items()
    }
    costs = {
        name: {kind: sum(run.costs[kind] for run in runs) / len(runs) for kind in _KINDS}
        for name, runs in groups.items()
    }
    requests = [sum(run.requests for run in runs) / len(runs) for runs in groups.values()]
    stuffing = stuffed.tokens * recorded.rates["cache_write"]
    totals = [sum(parts.values()) for parts in costs.values()]

    drawing, (money, trips) = figure(2, width=9, height=3.6, sharey=True, width_ratios=[3, 1])
    money.bar_label(_stack(money, costs)[-1], [rf"\${total:.3f}" for total in totals], padding=3)
    scale = f"For scale, no task done:\n{stuffed.way.lower()}, sent once"
    bar = money.barh(scale, stuffing, 0.6, color="white", edgecolor=BLUE, hatch="///")
    money.bar_label(bar, [rf"\${stuffing:.3f}"], padding=3)
    money.set(xlim=(0, 1.15 * max(stuffing, *totals) or 1), ylim=(len(groups) + 0.5, -0.5))
    money.set_title("Cost of a task, on average", loc="left", fontsize=11)
    trips.bar_label(trips.barh(list(groups), requests, 0.6, color=GREEN), fmt="%.1f", padding=3)
    trips.set(xlim=(0, 1.25 * max(requests)))
    trips.set_title("Requests", loc="left", fontsize=11)
    _finish(drawing, recorded)

    told = [
        f"{name}, ${total:.3f} in {count:.1f} requests."
        for name, total, count in zip(groups, totals, requests, strict=True)
    ]
    told.append(f"Only to send the {stuffed.tokens:,} tokens of {stuffed.way.lower()} once costs ${stuffing:.3f}.")
    return Picture.of(drawing, " ".join(["On average.", *told]))


def tokens_against_cost() -> Picture:
    """Each kind's share of an agent's tokens, and of its bill."""
    recorded = Recorded.load()
    shares = {}
    for agent, runs in _by_agent(recorded.runs).items():
        shares[f"{agent}: tokens"] = _shares({kind: sum(run.tokens[kind] for run in runs) for kind in _KINDS})
        shares[f"{agent}: cost"] = _shares({kind: sum(run.costs[kind] for run in runs) for kind in _KINDS})
    drawing, axes = figure(width=9, height=3)
    for kind, bars in zip(_KINDS, _stack(axes, shares), strict=True):
        labels = [f"{parts[kind]:.0%}" if parts[kind] >= _LABELLED_SHARE else "" for parts in shares.values()]
        axes.bar_label(bars, labels, label_type="center", color="white" if kind == "cache_write" else "black")
    axes.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5))
    axes.set_title("Shares by kind of token, over all tasks", loc="left", fontsize=11)
    _finish(drawing, recorded)
    told = (
        f"{name}, {', '.join(f'{share:.0%} {_KINDS[kind][0]}' for kind, share in parts.items())}."
        for name, parts in shares.items()
    )
    return Picture.of(drawing, " ".join(told))


def _shares(amounts: dict[str, float]) -> dict[str, float]:
    return {kind: amount / (sum(amounts.values()) or 1) for kind, amount in amounts.items()}


def _stack(axes: Any, rows: dict[str, dict[str, float]]) -> list[Any]:
    """A bar for each row. Gives the parts of each kind, from left to right."""
    ends = [0.0] * len(rows)
    parts = []
    for kind, (_, colour) in _KINDS.items():
        widths = [row[kind] for row in rows.values()]
        parts.append(axes.barh(list(rows), widths, 0.6, left=ends, color=colour))
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    return parts


def _finish(drawing: Any, recorded: Recorded) -> None:
    for axes in drawing.axes:
        axes.set_xticks([])
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0)
    prices = [rf"{label}, \${1e6 * recorded.rates[kind]:.2f}" for kind, (label, _) in _KINDS.items()]
    drawing.legend(
        drawing.axes[0].containers[: len(_KINDS)],
        prices,
        title="Price of a million tokens",
        loc="outside upper center",
        ncols=len(_KINDS),
        frameon=False,
        fontsize=9,
        title_fontsize=9,
    )
    footnote(drawing, recorded.label)
