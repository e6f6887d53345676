"""Lesson 6: the budget, the monthly bill and a class's limits, measured on any folder."""

from jupyter_wes.lessons.budgeting.costs import (
    Habits,
    check_day_limit,
    check_saving,
    class_limits,
    monthly_cost,
    request_sizes,
)
from jupyter_wes.lessons.budgeting.curves import (
    against_commits,
    check_enough,
    draw_curve,
    open_project,
    recall_curve,
    sample_questions,
)

__all__ = [
    "Habits",
    "against_commits",
    "check_day_limit",
    "check_enough",
    "check_saving",
    "class_limits",
    "draw_curve",
    "monthly_cost",
    "open_project",
    "recall_curve",
    "request_sizes",
    "sample_questions",
]
