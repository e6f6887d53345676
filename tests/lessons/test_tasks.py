"""Lesson 2's real tasks: every figure follows from the recording."""

import json

import pytest

from jupyter_wes.lessons import slicing as lesson
from jupyter_wes.lessons.slicing import tasks
from jupyter_wes.lessons.slicing.ways import Context, Piece, Way
from jupyter_wes.workspace.root import wes_home

# The task, its size, the agent, whether it was solved, the requests, and the tokens read, written and put out.
RUNS = [
    ("a", "small", "shell", True, 4, 10_000, 4000, 1000),
    ("a", "small", "wes", True, 2, 0, 2000, 500),
    ("b", "large", "shell", True, 5, 0, 8000, 0),
    ("b", "large", "wes", False, 6, 300_000, 0, 0),
]


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    wes_home().mkdir()
    prices = '[prices."mine"]\ninput = 2\noutput = 10\ncache_read = 0.1\ncache_write = 2.5\n'
    (wes_home() / "settings.toml").write_text(prices)
    rows = [
        {"task": task, "size": size, "agent": agent, "is_solved": is_solved, "requests": requests}
        | {"is_held_out": task == "b", "usage": {"input": 0, "cache_read": read, "cache_write": write, "output": out}}
        for task, size, agent, is_solved, requests, read, write, out in RUNS
    ]
    monkeypatch.setattr(tasks, "RECORDING", tmp_path / "tasks.json")
    tasks.RECORDING.write_text(json.dumps({"priced_as": "mine", "runs": rows}))


def test_the_table_counts_losses_and_sets_held_out_tasks_apart(made_up):
    assert lesson.real_tasks().rows == [
        ["Small tasks", 1, "1 / 1", "4 / 2", "0.48", "1 of 1"],
        ["Large tasks", 1, "1 / 0", "5 / 6", "1.50", "0 of 1"],
        ["All", 2, "2 / 1", "9 / 8", "0.98", "1 of 2"],
        ["Of those, held out", 1, "1 / 0", "5 / 6", "1.50", "0 of 1"],
    ]


def test_each_kind_of_token_has_its_own_price(made_up):
    costs = lesson.task_costs(Context(Way.FILES, (Piece((), 40_000, ""),))).description
    assert "Small tasks: Shell agent, $0.021 in 4.0 requests" in costs and "once costs $0.100" in costs
    shares = lesson.tokens_against_cost().description
    assert "Shell agent: tokens, 43% cache reads, 0% uncached input, 52% cache writes, 4% output" in shares
    assert "Shell agent: cost, 2% cache reads, 0% uncached input, 73% cache writes, 24% output" in shares


def test_the_recording_has_each_task_once_by_each_agent_and_says_how_it_was_made():
    runs = tasks.Recorded.load().runs
    names = sorted({run.task for run in runs})
    assert sorted((run.task, run.agent) for run in runs) == [(n, agent) for n in names for agent in ("shell", "wes")]
    assert "Model-played" in lesson.real_tasks().caption and "no hosted model" in lesson.real_tasks().caption
