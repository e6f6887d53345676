"""Lesson 2: four ways to choose the code for one signature change, and what real tasks cost."""

from jupyter_wes.lessons.slicing.change import SignatureChange, true_calls
from jupyter_wes.lessons.slicing.comparison import (
    check_last_request,
    check_recall,
    check_smallest_k,
    compare,
    explore,
    find_similar,
    ten_turns,
)
from jupyter_wes.lessons.slicing.tasks import real_tasks, task_costs, tokens_against_cost
from jupyter_wes.lessons.slicing.ways import graph_slice, search_and_read, top_chunks, what_was_sent, whole_files

__all__ = [
    "SignatureChange",
    "check_last_request",
    "check_recall",
    "check_smallest_k",
    "compare",
    "explore",
    "find_similar",
    "graph_slice",
    "real_tasks",
    "search_and_read",
    "task_costs",
    "ten_turns",
    "tokens_against_cost",
    "top_chunks",
    "true_calls",
    "what_was_sent",
    "whole_files",
]
