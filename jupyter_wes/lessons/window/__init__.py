"""Lesson 1: what is in the window."""

from jupyter_wes.lessons.window.anatomy import (
    check_cheap_call,
    check_rounds_that_fit,
    growth,
    largest_items,
    rehearse,
    room_for_output,
    take_apart,
)
from jupyter_wes.lessons.window.deferring import deferred_tools, skills
from jupyter_wes.lessons.window.tokenizing import (
    check_ranking,
    count,
    density,
    mystery_texts,
    token_boundaries,
    token_counts,
)

__all__ = [
    "check_cheap_call",
    "check_ranking",
    "check_rounds_that_fit",
    "count",
    "deferred_tools",
    "density",
    "growth",
    "largest_items",
    "mystery_texts",
    "rehearse",
    "room_for_output",
    "skills",
    "take_apart",
    "token_boundaries",
    "token_counts",
]
