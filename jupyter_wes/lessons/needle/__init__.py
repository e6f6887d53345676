"""Lesson 4: a needle in a haystack, on a recorded small model or on the configured one."""

from jupyter_wes.lessons.needle.findings import (
    against_large_models,
    by_position,
    combining_effect,
    distractor_effect,
    failures,
    first_or_last,
    order_effect,
    position_effect,
    two_needles,
    with_distractors,
)
from jupyter_wes.lessons.needle.haystacks import check_order, sample
from jupyter_wes.lessons.needle.live import run
from jupyter_wes.lessons.needle.results import check_lures, check_rounds, recorded

__all__ = [
    "against_large_models",
    "by_position",
    "check_lures",
    "check_order",
    "check_rounds",
    "combining_effect",
    "distractor_effect",
    "failures",
    "first_or_last",
    "order_effect",
    "position_effect",
    "recorded",
    "run",
    "sample",
    "two_needles",
    "with_distractors",
]
