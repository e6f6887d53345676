"""Whether a notebook would run from the top. A bar parts the cells of a case."""

import pytest

from jupyter_wes.editing.checking.from_the_top import from_the_top
from tests.editing.checking.test_checker import cells, edit_cells


def notebook(text):
    return cells(*text.split(" | "))


def faults(new, old="pass"):
    problems = from_the_top("n.ipynb", notebook(old), notebook(new)).problems
    return sorted({(problem.cell, problem.line, problem.subject) for problem in problems if problem.confirmed})


STOPS = {
    "print(x) | x = 1": (1, 1, "x"),
    "x = x + 1": (1, 1, "x"),
    "n += 1": (1, 1, "n"),
    "x = 1 | del x | x": (3, 1, "x"),
    "x = 1 | del x | del x": (3, 1, "x"),
    "x = 1 | pass\nnp.zeros(x)": (2, 2, "np"),
    "[i for i in range(2)] | i": (2, 1, "i"),
    "x: int | x": (2, 1, "x"),
    "def f(): return rate | f() | rate = 1": (2, 1, "rate"),
    "rate = 1\ndef f(): return rate | del rate | f()": (3, 1, "rate"),
    "def f():\n    return g() | def g(): return rate | h = f | h() | rate = 1": (4, 1, "rate"),
    "def f():\n    return rate | f()": (1, 2, "rate"),
    "def f(x=rate): ... | rate = 1": (1, 1, "rate"),
    "f = lambda: rate | f() | rate = 1": (2, 1, "rate"),
    "def f(v): return rate | sorted([1], key=f) | rate = 1": (2, 1, "rate"),
    "list(map(lambda v: v * rate, [1])) | rate = 1": (1, 1, "rate"),
    "class A:\n    def __init__(self): self.n = rate | A() | rate = 1": (2, 1, "rate"),
    "class A:\n    def a(self): self.b()\n    def b(self): rate | a = A() | a.a() | rate = 1": (3, 1, "rate"),
    "class A:\n    n = 1\n    def a(self): return n | A().a()": (1, 3, "n"),
    "try:\n    x\nexcept KeyError:\n    pass": (1, 2, "x"),
    "__file__": (1, 1, "__file__"),
}
RUNS = [
    "def f(): return rate | rate = 1 | f()",
    "def f(): return rate | g = [f] | rate = 1",
    "def f():\n    global x\n    x = 1 | f() | x",
    "def f(n):\n    return f(n - 1) if n else 0 | f(2)",
    "def f(a=0):\n    if a:\n        return rate | f() | rate = 1",
    "def f(a=0):\n    if not a:\n        return\n    rate | f() | rate = 1",
    "def f():\n    yield rate | g = f() | rate = 1 | list(g)",
    "def f(): return rate | def f(): return 1 | f() | rate = 1",
    "def f():\n    n = 1\n    def g(): return n\n    return g() | f()",
    "class A:\n    n = 1\n    m = n\n    def a(self): rate | A() | rate = 1",
    "try:\n    x\nexcept NameError:\n    x = 1 | x",
    "try:\n    unicode\nexcept (KeyError, NameError):\n    pass",
    "from contextlib import suppress\nwith suppress(NameError):\n    del x",
    "if 'x' in globals():\n    print(x)",
    "for i in range(2):\n    if i:\n        print(last)\n    last = i",
    "x = 1 | if not x:\n    del x | x",
    "[y := i for i in [1]] | y",
    "match [1, 2]:\n    case [a, *b]: pass | a, b",
    "from __future__ import annotations | def f(a: Later): ... | class Later: ...",
    "import os.path\nfrom __future__ import division | os",
]
RUNS_IN_IPYTHON = [
    "display(In, _, _1, _i2, get_ipython(), __name__)",
    "%%capture out\nx = 1 | out, x",
    "%time x = 1 | files = !ls | x, files",
    "%store -r kept | kept",
    "%%bash --out text\necho $nothing | text",
    "%%cython\ndef fast(int n): pass | fast(1)",
    "%%wes\nwhat is wrong (here? | ls",
]


def run(text):
    names = {}
    for source in text.split(" | "):
        exec(source, names)


@pytest.mark.parametrize(("text", "fault"), STOPS.items())
def test_where_python_stops(text, fault):
    with pytest.raises(NameError, match=f"'{fault[2]}'"):
        run(text)
    assert faults(text) == [fault]


@pytest.mark.parametrize("text", [*RUNS, *RUNS_IN_IPYTHON])
def test_no_false_alarm(text):
    if text in RUNS and "__future__" not in text:
        run(text)
    assert from_the_top("n.ipynb", None, notebook(text)) == ([], "", True)


@pytest.mark.parametrize("line", ["from m import *", "%run m.py", "%store -r", "%pylab", "globals().update({})"])
def test_what_brings_unseen_names_is_named_and_not_blamed(line):
    outlook = from_the_top("n.ipynb", None, notebook(f"{line} | unseen"))
    assert not outlook.problems and not outlook.would_run
    assert "depends on the names that" in outlook.note and "in cell 1" in outlook.note
    assert faults(f"unseen | {line}") == [(1, 1, "unseen")]
    (lost,) = from_the_top("n.ipynb", notebook(f"{line} | x = 1 | x"), notebook(f"{line} | x")).problems
    assert not lost.confirmed


def test_magics_that_delete():
    assert faults("x = 1 | %xdel x | x") == faults("x = 1 | %reset -f | x") == [(3, 1, "x")]


def test_a_cell_that_is_gone_is_missed_in_branches_and_functions_too():
    rest = "if input():\n    x | def f():\n    return x"
    assert faults(rest, f"x = 1 | {rest}") == [(1, 2, "x"), (2, 2, "x")]


def test_all_is_well_in_one_line(turn):
    assert edit_cells(turn, ("x = 1",), ("x = 1", "x")).text() == (
        "Syntax, names and calls check out. By its names, n.ipynb would run from the top."
    )


def test_an_old_fault_is_told_once_and_apart_from_a_new_one(turn):
    old = ("print(late)", "late = 1", "def f(): return rate", "rate = 1", "f()")
    moved = (*old[:3], old[4], old[3])
    assert edit_cells(turn, old, moved).text().splitlines() == [
        "To mend (1):",
        "- f() reads rate, which is defined only further down, so a run from the top stops here.",
        "n.ipynb cell 4:1: f()",
        "As before this turn, n.ipynb would not run from the top: late in cell 1 (defined only in cell 2).",
    ]
    assert edit_cells(turn, moved, (*old, "pass")).text() == "No problem remains."


def test_a_typo_below_run_is_reported_if_the_file_tells_its_names(turn):
    (turn.root / "lib.py").write_text("rate = 1\ndef load():\n    global rows\n    rows = []")
    (turn.root / "wild.py").write_text("from os import *")
    assert "would run from the top." in edit_cells(turn, ("%run lib.py",), ("%run lib.py", "load(), rate, rows")).text()
    assert "No cell above defines rtae." in edit_cells(turn, ("%run lib.py",), ("%run -i ./lib.py", "rtae")).text()
    for file in ("wild.py", "missing.py", "../../outside.py"):
        assert "defines rtae" not in edit_cells(turn, ("%run lib.py",), (f"%run {file}", "rtae")).text()
