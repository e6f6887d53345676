"""From a course's money to each student's settings."""

import math
from dataclasses import dataclass
from decimal import Decimal
from statistics import mean

import tomlkit

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.budgeting.months import Habits, Sizes, turn_costs
from jupyter_wes.lessons.estimates import Tariff, whole_number
from jupyter_wes.lessons.kit.tables import Table
from jupyter_wes.workspace.settings import Settings
from jupyter_wes.workspace.values import DEFAULT_MODEL

_HEADROOM = 3  # A turn may cost this many times the dearest that is expected, before it pauses.


@dataclass(frozen=True, repr=False)
class Limits:
    toml: str
    reasons: Table

    def _repr_html_(self) -> str:
        return self.reasons._repr_html_()

    def __repr__(self) -> str:
        return repr(self.reasons)


def daily_share(dollars: float, students: int, days: int) -> float:
    """Rounded down to a cent, so that the shares never add up to more than there is."""
    return int(Decimal(str(dollars)) * 100 // (students * days)) / 100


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
    whole_number("students", students)
    whole_number("weeks", weeks, most=520)
    whole_number("days_a_week", days_a_week, most=7)
    if type(dollars) not in (int, float) or not 0 < dollars < 1e12:
        raise WesError(f"dollars must be a number above zero, not {dollars!r}.")
    tariff, days = Tariff.of(model), weeks * days_a_week
    if not (day := daily_share(dollars, students, days)):
        raise WesError(f"${dollars:,.2f} is less than a cent a day for each of {students:,} students on {days:,} days.")
    costs = {b: turn_costs(sizes, habits, b, "paused", tariff) for b in sizes.code if b <= Settings.budget}
    affordable = [b for b in costs if mean(costs[b]) * habits.questions_a_day <= day]
    budget = max(affordable, default=min(costs))
    turn = min(day, max(math.ceil(100 * _HEADROOM * max(costs[budget])), 1) / 100)
    wanted = f"{habits.questions_a_day:,} questions a day"
    why_budget = (
        f"the largest, up to Wes's default, at which that pays for {wanted}, at about ${mean(costs[budget]):.3f} each"
        if affordable
        else f"the smallest, and still too dear: the money pays for {int(day / mean(costs[budget]))} of the {wanted}. "
        "Choose a cheaper model, or shorter conversations"
    )
    why_turn = f"{_HEADROOM} times the dearest turn expected (${max(costs[budget]):.3f}), and at most the day's limit"
    rows: list[list[object]] = [
        ["day_limit", f"${day:,.2f}", f"${dollars:,.2f} over {students:,} students and {days:,} days, rounded down"],
        ["budget", budget, why_budget],
        ["turn_limit", f"${turn:,.2f}", why_turn],
    ]
    worst = f"If all reached the limit on all seven days of each week, it would be ${day * students * weeks * 7:,.2f}."
    settings = {"model": Settings().choosing(model, None).model, "budget": budget, "turn_limit": turn, "day_limit": day}
    return Limits(tomlkit.dumps(settings), Table(["Setting", "Value", "Why"], rows, f"An estimate. {worst}"))
