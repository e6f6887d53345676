"""Sessions as data: the cells, what is done to them, the marks that follow, and the cells that a refresh runs.

Each begins with Run All unless it says otherwise, and a refresh must leave the variables as a fresh run does.
"""

from typing import NamedTuple

import pytest

from jupyter_wes.notebook.explaining import Explainer, plan_lines
from jupyter_wes.notebook.history import Names, history_of
from jupyter_wes.notebook.planning import Goal
from tests.support.working import plain_shell, working_on

FRAME = "import pandas as pd\ndf = pd.DataFrame({'b': [1.0, 2.0, None], 'c': [4, 5, 6]})"
MODULE = "def clean(x):\n    return scale(x)\ndef scale(x):\n    return x * 2\ndef other(x):\n    return x\n"
WAITS = "comes from cell {}, which is out of date".format
UNSEEDED = "drew from the random seed that a cell since deleted had set, and no cell above sets it now"


class Case(NamedTuple):
    cells: list[str]
    steps: list[tuple]
    marks: list[str]
    runs: list[int]
    starts_with_run_all: bool = True
    sends_ids: bool = True
    is_mended: bool = True


CASES = {
    "an edit": Case(
        ["a = 1", "b = a + 1", "c = 5", "print(b)"],
        [("edit", 1, "a = 2")],
        ["cell 1: edited since it ran", f"cell 2: `a` {WAITS(1)}", f"cell 4: `b` {WAITS(2)}"],
        [1, 2, 4],
    ),
    "variables with one cause": Case(
        ["a, b = 1, 2", "c, d = a, b", "print(c, d)"],
        [("edit", 1, "a, b = 3, 4"), ("run", 1)],
        ["cell 2: `a`, `b` have changed in cell 1", "cell 3: `c`, `d` come from cell 2, which is out of date"],
        [2, 3],
    ),
    "comments and layout": Case(["a = 1", "print(a)"], [("edit", 1, "# one\na  =  1")], [], []),
    "an edit that is taken back": Case(["a = 1", "print(a)"], [("edit", 1, "a = 2"), ("edit", 1, "a = 1")], [], []),
    "a new value": Case(
        ["a = 1", "print(a)"], [("edit", 1, "a = 2"), ("run", 1)], ["cell 2: `a` has changed in cell 1"], [2]
    ),
    "the same value": Case(["a = [1, 2]", "print(a)"], [("edit", 1, "a = [1] + [2]"), ("run", 1)], [], []),
    "a refresh ends where a value is the same": Case(
        ["a = 1", "b = a > 0", "print(b)"],
        [("edit", 1, "a = 2"), ("run", 1)],
        ["cell 2: `a` has changed in cell 1", f"cell 3: `b` {WAITS(2)}"],
        [2],
    ),
    "a deleted filter": Case(
        [FRAME, "df = df[df.c > 4]", "print(len(df))"],
        [("delete", 2)],
        ["cell 2: got `df` from a cell since deleted"],
        [1, 2],
    ),
    "a double conversion": Case(
        [FRAME, "df['c'] = df['c'] * 1.8 + 32", "print(df.c.sum())", "print(df.b.sum())"],
        [("run", 2, 3)],
        ["cell 2: ran again on its own change to `df`", "cell 3: `df` has changed in cell 2"],
        [1, 2, 3],
    ),
    "a column marks only its readers": Case(
        [FRAME, "df['a'] = df.b * 2", "print(df['a'].sum())", "print(df.c.sum())", "print(df)"],
        [("edit", 2, "df['a'] = df.b * 3"), ("run", 2)],
        ["cell 3: `df` has changed in cell 2", "cell 5: `df` has changed in cell 2"],
        [3, 5],
    ),
    "a column that is set again after another": Case(
        [FRAME, "df['a'] = df.b * 2", "df['d'] = df.c + 1", "print(df)"], [("run", 2)], [], []
    ),
    "a second dropna": Case([FRAME, "df = df.dropna()", "print(df)"], [("run", 2, 3)], [], []),
    "changes that a rerun has undone": Case(
        ["a = [1]", "a.append(2)", "a.append(3)", "print(a)"],
        [("run", 1)],
        [f"cell {position}: its change to `a` was lost when cell 1 ran again" for position in (2, 3)],
        [2, 3],
    ),
    "a change through an alias": Case(
        ["a = [1]", "b = a", "b.append(2)", "print(a)"],
        [("edit", 3, "b.append(5)")],
        ["cell 3: edited since it ran", f"cell 4: `a` {WAITS(3)}"],
        [1, 2, 3, 4],
    ),
    "a new change through an alias": Case(
        ["a = [1]", "b = a", "print(a)"],
        [("insert", 3, "b.append(2)")],
        ["cell 3: has not run in this kernel", f"cell 4: `a` {WAITS(3)}"],
        [3, 4],
    ),
    "an alias that a rerun has cut": Case(
        ["a = [1]", "b = a", "print(b)"],
        [("run", 1), ("insert", 3, "a.append(2)"), ("run", 3)],
        ["cell 3: its change did not reach `b`, which cell 2 ties to the same object", f"cell 4: `b` {WAITS(3)}"],
        [1, 2, 3, 4],
    ),
    "a copy that is equal to the alias it replaces": Case(
        ["a = [1]", "b = a", "b = list(a)", "a.append(2)"],
        [("edit", 4, "a.append(3)"), ("run", 1, 2, 4)],
        ["cell 4: its change could reach `b`, which cell 3 makes another object"],
        [1, 3, 4],
    ),
    "a part of a frame is no alias": Case(
        [FRAME, "part = df[['b']]\ncolumn = df.c", "print(part)"],
        [("run", 1), ("insert", 3, "df['a'] = 1"), ("run", 3)],
        [],
        [],
    ),
    "an alias from above": Case([FRAME, "same = df", "df['a'] = 1", "print(same)"], [("run", 3)], [], []),
    "an alias from below": Case([FRAME, "df['a'] = 1", "same = df", "print(df.c.sum())"], [("run", 2)], [], []),
    "a seed": Case(
        ["import random", "random.seed(1)", "a = random.random()", "b = random.random()"],
        [("run", 3)],
        ["cell 3: got the random seed from cell 4, below it"],
        [2, 3, 4],
    ),
    "a deleted seed": Case(
        ["import random", "random.seed(1)", "a = random.random()", "random.random()", "print(a)", "print(1)"],
        [("delete", 2), ("run", 3)],
        [
            f"cell 2: {UNSEEDED}",
            f"cell 3: {UNSEEDED}",
            "cell 4: `a`, from cell 2, rests on a seed that no cell above it defines",
        ],
        [],
        is_mended=False,
    ),
    "a seed below a draw": Case(["import random", "random.random()", "random.seed(1)"], [("run", 1, 2, 3)], [], []),
    "no seed": Case(["import random", "print(random.random())", "print(random.random())"], [("run", 2)], [], []),
    "a name that is used again": Case(
        ["x = 1\nprint(x)", "x = 2\nprint(x)", "y = 0", "print(x + y)"],
        [("run", 1), ("edit", 3, "y = 1")],
        ["cell 3: edited since it ran", f"cell 4: `y` {WAITS(3)}"],
        [2, 3, 4],
    ),
    "a loop's names": Case(["for i in range(3):\n    last = i\nprint(last)"], [("run", 1)], [], []),
    "loops that end on the same objects": Case(
        ["last = 9", "for i in range(3):\n    last = i", "for i in range(3):\n    pass", "print(1)"],
        [("run", 2, 3), ("edit", 2, "for i in range(1, 3):\n    last = i"), ("run", 2)],
        [],
        [],
    ),
    "a loop that no longer goes round": Case(
        ["rows = [0, 1]", "last = 0", "for row in rows[1:]:\n    last = row", "print(last)"],
        [("edit", 1, "rows = [0]"), ("run", 1, 3)],
        ["cell 3: ran again on its own change to `last`", f"cell 4: `last` {WAITS(3)}"],
        [2, 3, 4],
    ),
    "a branch that binds what was there": Case(
        ["n = 1", "if True:\n    n = 1", "print(n)"],
        [("edit", 1, "n = 2"), ("run", 1)],
        ["cell 2: `n` has changed in cell 1", f"cell 3: `n` {WAITS(2)}"],
        [2],
    ),
    "a branch that is not taken, twice": Case(
        ["n = 1", "if False:\n    n = 1", "print(n)"],
        [("run", 2), ("edit", 1, "n = 2"), ("run", 1)],
        ["cell 2: `n` has changed in cell 1", f"cell 3: `n` {WAITS(2)}"],
        [2, 3],
    ),
    "a branch that is taken again": Case(["n = 0", "if True:\n    n = 1", "print(n)"], [("run", 2)], [], []),
    "a branch that is no longer taken": Case(
        ["c = True", "n = 0", "if c:\n    n = 1", "print(n)"],
        [("edit", 1, "c = False"), ("run", 1)],
        ["cell 3: `c` has changed in cell 1", f"cell 4: `n` {WAITS(3)}"],
        [3, 2, 3, 4],
    ),
    "cells that are alike": Case(
        ["import uuid", "t = uuid.uuid4().hex", "u = len(t)", "t = uuid.uuid4().hex", "del t"], [], [], []
    ),
    "a move": Case(
        ["a = 1", "a = a + 1", "print(a)"],
        [("move", 3, 2)],
        ["cell 2: got `a` from cell 3, below it"],
        [1, 2, 3],
    ),
    "cut and paste": Case(["a = 1", "b = 2", "print(a)"], [("delete", 2), ("insert", 3, "b = 2")], [], []),
    "del": Case(
        ["a = [1]", "n = len(a)", "del a"],
        [("edit", 2, "n = len(a) + 1")],
        ["cell 2: edited since it ran"],
        [1, 2, 3],
    ),
    "a name that is gone": Case(
        ["rate = 2", "total = rate * 3", "print(total)"],
        [("delete", 1)],
        [
            "cell 1: uses `rate`, which no cell defines any more",
            "cell 2: `total`, from cell 1, rests on a name that no cell above it defines",
        ],
        [],
    ),
    "a name from below": Case(
        ["rate = 2", "print(rate)"],
        [("move", 1, 2)],
        ["cell 1: uses `rate`, which is defined only below, in cell 2"],
        [],
    ),
    "a builtin that is hidden below": Case(
        ["n = max(1, 2)", "max = 3"], [("edit", 1, "n = max(1, 3)"), ("edit", 1, "n = max(1, 2)")], [], []
    ),
    "a skipped cell": Case(
        ["a = 1", "a = 2", "", "# A note", "%wes why?", "print(a)", "b = a"],
        [("run", 1, 6)],
        ["cell 2: has not run in this kernel", f"cell 6: `a` {WAITS(2)}"],
        [2, 6],
        starts_with_run_all=False,
    ),
    "working down without ids": Case(
        ["a = 1", "print(a)", "a = 2", "print(a)", "b = a"],
        [("run", 1, 2, 2)],
        [],
        [],
        starts_with_run_all=False,
        sends_ids=False,
    ),
    "a cell that now fails": Case(
        ["a = 1", "a = a + 1", "print(a)"],
        [("run", 1), ("edit", 2, "a = a / 0"), ("run", 2)],
        ["cell 3: `a` comes from cell 2, which has failed"],
        [2],
    ),
    "going on after an error": Case(
        ["a = [1]", "a[5] = 2", "n = 1", "print(a, n)"],
        [("edit", 3, "n = 2"), ("run", 3)],
        ["cell 4: `n` has changed in cell 3"],
        [4],
    ),
    "an error that a new cell mends": Case(
        ["print(rate)"],
        [("insert", 1, "rate = 2"), ("run", 1)],
        ["cell 2: `rate` has changed in cell 1"],
        [2],
    ),
    "an interrupted cell": Case(
        ["import os", "if os.path.getsize('days.csv') < 3:\n    raise KeyboardInterrupt\nprint('done')"],
        [("write", "days.csv", "x"), ("run", 2), ("write", "days.csv", "short")],
        ["cell 2: was interrupted"],
        [2],
    ),
    "a function of the notebook": Case(
        ["def f():\n    return k", "k = 1", "print(f())"],
        [("edit", 2, "k = 2"), ("run", 2)],
        ["cell 3: `k` has changed in cell 2"],
        [3],
    ),
    "a file that was read": Case(
        ["text = open('days.csv').read()", "print(text)", "print(1)"],
        [("write", "days.csv", "longer")],
        ["cell 1: days.csv changed", f"cell 2: `text` {WAITS(1)}"],
        [1, 2],
    ),
    "a file between cells": Case(
        ["n = 1", "with open('n.out', 'w') as f:\n    f.write(str(n))\ndel f", "text = open('n.out').read()"],
        [("edit", 1, "n = 22"), ("run", 1, 2)],
        ["cell 3: n.out has changed in cell 2"],
        [3],
    ),
    "a function that is reached in a module": Case(
        ["from worked import clean, other", "a = clean(1)", "b = other(1)"],
        [("write", "worked.py", MODULE.replace("* 2", "* 3"))],
        ["cell 2: `scale` changed in worked.py"],
        [2],
    ),
}


@pytest.fixture
def shell(root, monkeypatch):
    with plain_shell(root, monkeypatch) as shell:
        yield shell


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_sessions(shell, case):
    with working_on(shell, case.cells, case.sends_ids) as work:
        work.write("days.csv", "short")
        work.write("worked.py", MODULE)
        if case.starts_with_run_all:
            work.run_all()
            assert work.marks() == []
        for name, *arguments in case.steps:
            getattr(work, name)(*arguments)
        assert work.marks() == case.marks
        assert work.refresh() == case.runs
        if case.starts_with_run_all and case.is_mended and (fresh := work.fresh()):
            assert work.marks() == []
            assert work.unlike(fresh[0]) == []


@pytest.mark.parametrize(("goal", "runs"), [({"cell": 4}, [1, 3, 4]), ({"name": "c"}, [1, 3]), ({"name": "b"}, [2])])
def test_a_goal_runs_only_what_it_needs(shell, goal, runs):
    with working_on(shell, ["a = 1", "b = 1", "c = a + 1", "print(c)", "print(a)"]) as work:
        work.run_all()
        work.edit(1, "a = 2")
        work.edit(2, "b = 2")
        assert work.refresh(**goal) == runs


def test_a_cell_of_a_new_kernel_needs_its_sources_and_a_star_import(shell):
    with working_on(shell, ["from math import *", "a = 1", "b = 2", "print(floor(b))"]) as work:
        assert work.refresh(cell=4) == [1, 3, 4]


def test_a_file_that_keeps_changing_is_read_once_in_a_refresh(shell):
    cells = ["log = open('log.txt').read()", "with open('log.txt', 'a') as file:\n    file.write(log)", "print(log)"]
    with working_on(shell, cells) as work:
        work.write("log.txt", "a")
        work.run_all()
        assert work.refresh() == [1, 2, 3]
        assert work.marks()[0] == "cell 1: log.txt changed"


def test_a_plan_says_why_each_cell_runs_and_what_it_does(shell):
    with working_on(shell, ["a = [1]", "a.append(2)", "open('a.out', 'w').write(str(a))"]) as work:
        work.run_all()
        work.edit(2, "a.append(3)")
        steps = [step._replace(seconds=2.5) for step in Explainer(work.assess()).steps(Goal())]
    assert plan_lines(steps, ["worked"]) == [
        "Reload `worked`.",
        "Run up to 3 cells, which took 7.5 s last time:",
        "  cell 1 (2.5 s last time): makes `a` again for cell 2",
        "  cell 2 (2.5 s last time): edited since it ran",
        f"  cell 3 (2.5 s last time): `a` {WAITS(2)}. It writes to a file or a database, so it needs a yes of its own",
    ]


def test_a_variables_history(shell):
    daily = "import pandas as pd\ndaily = pd.DataFrame({'temp': range(310)})"
    with working_on(shell, [daily, "daily = daily[daily.temp < 215].copy()", "daily['temp'] = daily.temp * 2"]) as work:
        work.run(1, 2, 3, 3)
        work.delete(2)
        history = history_of(work.assess(), "daily")
        assert history.story == (
            "`daily`: 310 rows from cell 1; 215 after a cell since deleted; `temp` rewritten twice by cell 2."
        )
        assert history.rebuild == work.refresh(name="daily") == [1, 2]
        assert history_of(work.assess(), "daily", Names.NONE).text == (
            "`daily`: 310 rows from cell 1; 1 column rewritten by cell 2.\nIt is what a fresh run from the top gives."
        )
        assert history_of(work.assess(), "nightly") is None


def test_a_dicts_keys_are_named_only_on_request(shell):
    with working_on(shell, ["pay = {'Ada': 1}", "pay['Grace'] = 2"]) as work:
        work.run_all()
        assert history_of(work.assess(), "pay").changes == ["1 item from cell 1", "1 item added by cell 2"]
        assert history_of(work.assess(), "pay", Names.ALL).changes[1] == "`Grace` added by cell 2"
