"""The checks of lesson 6's exercises."""

from typing import Any

from jupyter_wes.lessons.budgeting.curves import Curve
from jupyter_wes.lessons.budgeting.limits import daily_share
from jupyter_wes.lessons.budgeting.months import Habits, Sizes, month
from jupyter_wes.lessons.estimates import Tariff
from jupyter_wes.lessons.kit.exercises import checked, expect
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.workspace.values import DEFAULT_MODEL

_POINTS = 12  # How far off a predicted percentage may be.
_CURVES = (
    ({500: 0.2, 1000: 0.95, 2000: 1.0}, 0.9, "Give the smallest budget that is enough, not its recall."),
    ({500: 0.2, 1000: 0.85, 2000: 0.92}, 0.9, "The share is of the curve's best recall, which may be below 1."),
    ({500: 0.25, 1000: 0.5, 2000: 1.0}, 0.5, "A recall that just reaches the share is enough."),
    ({500: 0.5, 1000: 0.8, 2000: 0.5}, 1.0, "The best recall need not be the last."),
)
_COURSES = (
    ((1200, 20, 10, 2), "Share the dollars among all students and all days of work."),
    ((1000, 30, 10, 2), "Round down to whole cents, or the class can spend more than there is."),
    ((50, 40, 14, 5), "Round down to whole cents, or the class can spend more than there is."),
)


def check_enough(answer: Any, curve: Curve) -> Remark:
    def test(enough: Any) -> str:
        for recall, share, hint in _CURVES:
            right = min(budget for budget in recall if recall[budget] >= share * max(recall.values()))
            given = enough(dict(recall), share)
            expect(given == right, f"{hint} For {recall} and {share} you gave {given}.")
        return f"On your curve, {enough(dict(curve.recall), 0.9):,} tokens give nine tenths of the best recall."

    return checked(answer, test)


def check_saving(answer: Any, sizes: Sizes) -> Remark:
    def test(percent: Any) -> str:
        expect(type(percent) in (int, float), "Give a number, such as 80 for 80%.")
        expect(not 0 < percent < 1, "Give a percentage, such as 80 for 80%.")
        before, after = (month(sizes, Habits(), budget, "warm", Tariff.of(DEFAULT_MODEL))[0] for budget in (4000, 2000))
        saved = 100 * (1 - after / before)
        expect(percent <= saved + _POINTS, "Too high. Which parts of the bill do not depend on the budget?")
        expect(percent >= saved - _POINTS, "Too low. Look at how much smaller the requests become, in section 4.")
        return f"The month goes from ${before:,.2f} to ${after:,.2f}, which saves {saved:.0f}%."

    return checked(answer, test)


def check_day_limit(answer: Any) -> Remark:
    def test(day_limit: Any) -> str:
        for (dollars, students, weeks, days_a_week), hint in _COURSES:
            given = day_limit(dollars, students, weeks, days_a_week)
            holds = abs(float(given) - daily_share(dollars, students, weeks * days_a_week)) < 1e-9
            expect(holds, f"{hint} For {dollars, students, weeks, days_a_week} you gave {given}.")
        return "No class that keeps to that limit on those days spends more than there is."

    return checked(answer, test)
