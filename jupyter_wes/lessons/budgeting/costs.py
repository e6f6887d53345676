"""From measured request sizes and assumed habits to a month's bill, and from a course's money to a student's limits.

The conversations are simulated.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum
from statistics import mean
from typing import Any

import tomlkit

from jupyter_wes import Usage, WesError
from jupyter_wes.lessons.budgeting.curves import Measured
from jupyter_wes.lessons.kit.counting import COMPACT_AT, DEFAULT_BUDGET, DEFAULT_MODEL, Tariff, counting_note
from jupyter_wes.lessons.kit.display import BLUE, ORANGE, Picture, Remark, Slider, Sliders, Summarized, Table, figure
from jupyter_wes.lessons.kit.exercises import checked, expect, expect_near, is_number, is_same, plain, within
from jupyter_wes.lessons.kit.rehearsal import fixed_tokens

_MOST = {"days_a_month": 31, "turns_a_conversation": 100, "requests_a_turn": 100}
_HEADROOM = 3  # A turn may cost this many times the dearest that is expected, before it pauses.

# For the exercises.
_POINTS = 1  # How far off a predicted percentage may always be.
_COURSES = (
    ((1200, 20, 10, 2), "Share the dollars among all students and all days of work."),
    ((1000, 30, 10, 2), "Round down to whole cents, or the class can spend more than there is."),
    ((50, 40, 14, 5), "Round down to whole cents, or the class can spend more than there is."),
)


class Cache(Enum):
    """Each value is its label."""

    WARM = "Warm cache"
    PAUSED = "Cache expires\nbetween questions"
    NONE = "No cache"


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
            whole = within(name, value, least=0 if name == "result_tokens" else 1, most=_MOST.get(name, 100_000))
            object.__setattr__(self, name, whole)


@dataclass(frozen=True, repr=False)
class Sizes(Summarized):
    """`fixed` begins every request. `code` is the mean slice, by budget."""

    fixed: int
    code: dict[int, int]

    def summary(self) -> Table:
        rows = [["Instructions, tools, rules and the question", *[self.fixed] * len(self.code)]]
        rows += [["Code, on average", *self.code.values()]]
        rows += [["A first request", *(self.fixed + code for code in self.code.values())]]
        return Table(["Tokens at a budget of", *(f"{budget:,}" for budget in self.code)], rows, counting_note())


def request_sizes(curve: Measured) -> Sizes:
    return Sizes(fixed_tokens(curve.project.code, curve.sample[0].text), curve.tokens)


def conversation(sizes: Sizes, habits: Habits, budget: int, cache: Cache) -> Iterator[list[Usage]]:
    """Each turn's requests. Every turn brings a new slice, and every request all that came before."""
    prompt = sizes.fixed
    known = 0
    for _ in range(habits.turns_a_conversation):
        prompt += sizes.code[budget]
        if cache != Cache.WARM:
            known = 0
        turn = []
        for request in range(habits.requests_a_turn):
            if request:
                prompt += habits.result_tokens
            usage = Usage(input=prompt) if cache == Cache.NONE else Usage(cache_read=known, cache_write=prompt - known)
            turn.append(replace(usage, output=habits.reply_tokens))
            known = prompt
            prompt += habits.reply_tokens
        yield turn


def _turn_costs(sizes: Sizes, habits: Habits, budget: int, cache: Cache, tariff: Tariff) -> list[float]:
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
        budget=Slider("Budget (tokens)", list(sizes.code), DEFAULT_BUDGET),
        questions_a_day=assumed("questions_a_day", 2, 5, 10, 20, 50, 100),
        turns_a_conversation=assumed("turns_a_conversation", 1, 2, 3, 5, 10, 20),
        requests_a_turn=assumed("requests_a_turn", 1, 2, 3, 5, 10),
        reply_tokens=assumed("reply_tokens", 100, 200, 400, 1000, 2000, 4000),
    )


def _bill(sizes: Sizes, habits: Habits, budget: int, tariff: Tariff) -> Picture:
    totals, inputs = zip(*(month(sizes, habits, budget, cache, tariff) for cache in Cache), strict=True)
    drawing, axes = figure(width=8, height=2.6)
    labels = [cache.value for cache in Cache]
    axes.barh(labels, inputs, 0.6, color=BLUE, label="input")
    outputs = [total - part for total, part in zip(totals, inputs, strict=True)]
    bars = axes.barh(labels, outputs, 0.6, left=inputs, color=ORANGE, label="output")
    axes.bar_label(bars, [rf"\${total:,.2f}" for total in totals], padding=4)
    axes.set(xticks=[], xlim=(0, 1.3 * max(totals) or 1), ylim=(len(Cache) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(length=0)
    axes.legend(frameon=False, loc="upper right")
    questions = habits.questions_a_day * habits.days_a_month
    title = f"An estimate for one person's month: {questions:,} questions to {tariff.name}"
    axes.set_title(title, loc="left", fontsize=11, parse_math=False)
    largest = list(conversation(sizes, habits, budget, Cache.NONE))[-1][-1].prompt
    told = (
        f"Simulated from the assumptions: ${totals[0]:,.2f} a month with a warm cache, ${totals[1]:,.2f} if it expires "
        f"between questions, and ${totals[2]:,.2f} with none. A conversation's last request has {largest:,} tokens."
    )
    if largest > COMPACT_AT:
        told += f" Wes would compact at {COMPACT_AT:,}, which this estimate leaves out."
    return Picture.of(drawing, told)


@dataclass(frozen=True, repr=False)
class Limits(Summarized):
    toml: str
    reasons: Table

    def summary(self) -> Table:
        return self.reasons


def class_limits(
    sizes: Sizes,
    habits: Habits,
    *,
    students: int,
    weeks: int,
    dollars: float,
    days_a_week: int = 7,
    model: str = DEFAULT_MODEL,
) -> Limits:
    """Students stop to think, so the cache is taken to expire between questions."""
    students = within("students", students)
    weeks = within("weeks", weeks, most=520)
    days_a_week = within("days_a_week", days_a_week, most=7)
    dollars = plain(dollars)
    if not is_number(dollars) or not 0 < dollars < 1e12:
        raise WesError(f"dollars must be a number above zero, not {dollars!r}.")
    tariff = Tariff.of(model)
    days = weeks * days_a_week
    day = _daily_share(dollars, students, days)
    if not day:
        raise WesError(f"${dollars:,.2f} is less than a cent a day for each of {students:,} students on {days:,} days.")
    costs = {
        budget: _turn_costs(sizes, habits, budget, Cache.PAUSED, tariff)
        for budget in sizes.code
        if budget <= DEFAULT_BUDGET
    }
    affordable = [budget for budget in costs if mean(costs[budget]) * habits.questions_a_day <= day]
    budget = max(affordable, default=min(costs))
    turn = min(day, max(math.ceil(100 * _HEADROOM * max(costs[budget])), 1) / 100)
    wanted = f"{habits.questions_a_day:,} questions a day"
    each = mean(costs[budget])
    if affordable:
        why_budget = f"the largest, up to Wes's default, at which that pays for {wanted}, at about ${each:.3f} each"
    else:
        why_budget = (
            f"the smallest, and still too dear: the money pays for {int(day / each)} of the {wanted}. "
            "Choose a cheaper model, or shorter conversations"
        )
    why_turn = f"{_HEADROOM} times the dearest turn expected (${max(costs[budget]):.3f}), and at most the day's limit"
    rows: list[list[object]] = [
        ["day_limit", f"${day:,.2f}", f"${dollars:,.2f} over {students:,} students and {days:,} days, rounded down"],
        ["budget", budget, why_budget],
        ["turn_limit", f"${turn:,.2f}", why_turn],
    ]
    worst = f"If all reached the limit on all seven days of each week, it would be ${day * students * weeks * 7:,.2f}."
    settings = {"model": tariff.setting, "budget": budget, "turn_limit": turn, "day_limit": day}
    return Limits(tomlkit.dumps(settings), Table(["Setting", "Value", "Why"], rows, f"An estimate. {worst}"))


def _daily_share(dollars: float, students: int, days: int) -> float:
    """Rounded down to a cent, so that the shares never add up to more than there is."""
    return int(Decimal(str(dollars)) * 100 // (students * days)) / 100


def check_saving(answer: Any, sizes: Sizes) -> Remark:
    def test(percent: Any) -> str:
        expect(is_number(percent), "Give a number, such as 80 for 80%.")
        tariff = Tariff.of(DEFAULT_MODEL)
        before, after = (month(sizes, Habits(), budget, Cache.WARM, tariff)[0] for budget in (4000, 2000))
        saved = 100 * (1 - after / before)
        expect(not 0 < percent < 1 or abs(percent - saved) < percent / 2, "Give a percentage, such as 80 for 80%.")
        too_low = "Look at how much smaller the requests become, in section 4."
        expect_near(percent, saved, "Which parts of the bill do not depend on the budget?", too_low, _POINTS)
        return f"The month goes from ${before:,.2f} to ${after:,.2f}, which saves {saved:.1f}%."

    return checked(answer, test)


def check_day_limit(answer: Any) -> Remark:
    def test(day_limit: Any) -> str:
        for (dollars, students, weeks, days_a_week), hint in _COURSES:
            given = day_limit(dollars, students, weeks, days_a_week)
            holds = is_same(given, _daily_share(dollars, students, weeks * days_a_week))
            expect(holds, f"{hint} For {dollars, students, weeks, days_a_week} you gave {given}.")
        return "No class that keeps to that limit on those days spends more than there is."

    return checked(answer, test)
