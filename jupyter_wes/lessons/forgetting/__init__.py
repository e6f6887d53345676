"""Lesson 5: how a long conversation forgets, and what keeps a rule until turn 30."""

from jupyter_wes.lessons.forgetting.keeping import ScratchMemory, check_prediction, check_rewording, would_pin
from jupyter_wes.lessons.forgetting.runs import check_both_ends, recorded
from jupyter_wes.lessons.forgetting.script import rules, turns
from jupyter_wes.lessons.forgetting.views import (
    carried_over,
    compaction_record,
    last_question,
    plain_summary,
    reminders,
    settlements,
    squeeze,
    survivors,
    three_ways,
    tokens_sent,
)

__all__ = [
    "ScratchMemory",
    "carried_over",
    "check_both_ends",
    "check_prediction",
    "check_rewording",
    "compaction_record",
    "last_question",
    "plain_summary",
    "recorded",
    "reminders",
    "rules",
    "settlements",
    "squeeze",
    "survivors",
    "three_ways",
    "tokens_sent",
    "turns",
    "would_pin",
]
