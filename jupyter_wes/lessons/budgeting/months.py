"""From measured request sizes and assumed habits to a month's bill. The conversations are simulated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from jupyter_wes.lessons.budgeting.curves import Measured
from jupyter_wes.lessons.estimates import Tariff, counting_note, fixed_tokens, whole_number
from jupyter_wes.lessons.kit.pictures import BLUE, ORANGE, Picture, Slider, Sliders, figure
from jupyter_wes.lessons.kit.tables import Table
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.settings import Settings
from jupyter_wes.workspace.values import DEFAULT_MODEL

Cache = Literal["warm", "paused", "none"]
CACHES: dict[Cache, str] = {
    "warm": "Warm cache",
    "paused": "Cache expires\nbetween questions",
    "none": "No cache",
}
_MOST = {"days_a_month": 31, "turns_a_conversation": 100, "requests_a_turn": 100}


@dataclass(frozen=True)
class Habits:
    """Assumptions, every one. `reply_tokens` and `result_tokens` are for each request and each tool result."""

    questions_a_day: int = 20
    days_a_month: int = 20
    turns_a_conversation: int = 5
    requests_a_turn: int = 3
    result_tokens: int = 800
    reply_tokens: int = 400

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            whole_number(name, value, least=0 if name == "result_tokens" else 1, most=_MOST.get(name, 100_000))


@dataclass(frozen=True, repr=False)
class Sizes:
    """`fixed` begins every request. `code` is the mean slice, by budget."""

    fixed: int
    code: dict[int, int]

    def _table(self) -> Table:
        rows = [["Instructions, tools, rules and the question", *[self.fixed] * len(self.code)]]
        rows += [["Code, on average", *self.code.values()]]
        rows += [["A first request", *(self.fixed + code for code in self.code.values())]]
        return Table(["Tokens at a budget of", *(f"{budget:,}" for budget in self.code)], rows, counting_note())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    def __repr__(self) -> str:
        return repr(self._table())


def request_sizes(curve: Measured) -> Sizes:
    return Sizes(fixed_tokens(curve.project.workspace, curve.sample[0].text), curve.tokens)


def conversation(sizes: Sizes, habits: Habits, budget: int, cache: Cache) -> Iterator[list[Usage]]:
    """Each turn's requests. Every turn brings a new slice, and every request all that came before."""
    prompt, known = sizes.fixed, 0
    for _ in range(habits.turns_a_conversation):
        prompt += sizes.code[budget]
        known, turn = known if cache == "warm" else 0, []
        for request in range(habits.requests_a_turn):
            prompt += habits.result_tokens if request else 0
            usage = Usage(input=prompt) if cache == "none" else Usage(cache_read=known, cache_write=prompt - known)
            turn.append(replace(usage, output=habits.reply_tokens))
            known, prompt = prompt, prompt + habits.reply_tokens
        yield turn


def turn_costs(sizes: Sizes, habits: Habits, budget: int, cache: Cache, tariff: Tariff) -> list[float]:
    return list(map(tariff.cost, conversation(sizes, habits, budget, cache)))


def month(sizes: Sizes, habits: Habits, budget: int, cache: Cache, tariff: Tariff) -> tuple[float, float]:
    """US dollars in all, and the part of them that is for input."""
    requests = [usage for turn in conversation(sizes, habits, budget, cache) for usage in turn]
    conversations = habits.questions_a_day * habits.days_a_month / habits.turns_a_conversation
    return conversations * tariff.cost(requests), conversations * tariff.cost(replace(u, output=0) for u in requests)


def monthly_cost(sizes: Sizes, habits: Habits, model: str = DEFAULT_MODEL) -> Sliders:
    tariff = Tariff.of(model)

    def assumed(name: str, *values: int) -> Slider:
        start = getattr(habits, name)
        return Slider(
            f"Assumed {name.replace('_', ' ').replace('conversation', 'chat')}", sorted({*values, start}), start
        )

    return Sliders(
        lambda budget, **changed: _bill(sizes, replace(habits, **changed), budget, tariff),
        budget=Slider("Budget (tokens)", list(sizes.code), Settings.budget),
        questions_a_day=assumed("questions_a_day", 2, 5, 10, 20, 50, 100),
        turns_a_conversation=assumed("turns_a_conversation", 1, 2, 3, 5, 10, 20),
        requests_a_turn=assumed("requests_a_turn", 1, 2, 3, 5, 10),
        reply_tokens=assumed("reply_tokens", 100, 200, 400, 1000, 2000, 4000),
    )


def _bill(sizes: Sizes, habits: Habits, budget: int, tariff: Tariff) -> Picture:
    totals, inputs = zip(*(month(sizes, habits, budget, cache, tariff) for cache in CACHES), strict=True)
    drawing, axes = figure(width=8, height=2.6)
    axes.barh(list(CACHES.values()), inputs, 0.6, color=BLUE, label="input")
    outputs = [total - part for total, part in zip(totals, inputs, strict=True)]
    bars = axes.barh(list(CACHES.values()), outputs, 0.6, left=inputs, color=ORANGE, label="output")
    axes.bar_label(bars, [rf"\${total:,.2f}" for total in totals], padding=4)
    axes.set(xticks=[], xlim=(0, 1.3 * max(totals) or 1), ylim=(len(CACHES) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(length=0)
    axes.legend(frameon=False, loc="upper right")
    questions = habits.questions_a_day * habits.days_a_month
    title = f"An estimate for one person's month: {questions:,} questions to {tariff.card.name}"
    axes.set_title(title, loc="left", fontsize=11, parse_math=False)
    largest = list(conversation(sizes, habits, budget, "none"))[-1][-1].prompt
    told = (
        f"Simulated from the assumptions: ${totals[0]:,.2f} a month with a warm cache, ${totals[1]:,.2f} if it expires "
        f"between questions, and ${totals[2]:,.2f} with none. A conversation's last request has {largest:,} tokens."
    )
    if largest > Settings.compact_at:
        told += f" Wes would compact at {Settings.compact_at:,}, which this estimate leaves out."
    return Picture.of(drawing, told)
