"""Lesson 3: why agents cost so much."""

from jupyter_wes.lessons.caching.billing import check_input_cost, check_slow_agent
from jupyter_wes.lessons.caching.runs import (
    check_arrange,
    reading_agent,
    with_edit,
    with_pause,
    with_shuffled_tools,
    with_timestamp,
)
from jupyter_wes.lessons.caching.views import (
    bills,
    by_round,
    edit_a_result,
    kv_cache,
    markers,
    prices,
    resending,
    rules,
    side_by_side,
    uncached_against_cost,
    why_it_missed,
)

__all__ = [
    "bills",
    "by_round",
    "check_arrange",
    "check_input_cost",
    "check_slow_agent",
    "edit_a_result",
    "kv_cache",
    "markers",
    "prices",
    "reading_agent",
    "resending",
    "rules",
    "side_by_side",
    "uncached_against_cost",
    "why_it_missed",
    "with_edit",
    "with_pause",
    "with_shuffled_tools",
    "with_timestamp",
]
