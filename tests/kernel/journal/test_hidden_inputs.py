"""Inputs that a cell does not show: what a cache has kept, a module's data, and what is in a folder."""

import pytest

from tests.support.working import plain_shell, working_on

CACHED = "from functools import cache\n@cache\ndef f(x):\n    return {}\n".format
READS = "int(open('n.txt').read())"
DATA = """
class Options:
    pass
OPTIONS = Options()
OPTIONS.a = 1
PARAMS = {'a': 1, 'b': 1}
STEPS = [0]
def get():
    return PARAMS['a']
def put(a):
    PARAMS['a'] = a
"""


@pytest.fixture
def start(root, monkeypatch):
    """Runs all the cells, beside that module."""

    def start(cells, module=""):
        work.write("n.txt", "1")
        work.write("worked.py", module)
        for position, code in enumerate(cells, 1):
            work.insert(position, code)
        assert work.run_all()
        assert work.marks() == []
        return work

    with plain_shell(root, monkeypatch) as shell, working_on(shell, []) as work:
        yield start


def refreshed(work, *names):
    work.refresh()
    assert work.marks() == []
    return [work.shell.user_ns[name] for name in names]


def marked(work):
    return [state.cell.position for state in work.assess().marked]


@pytest.mark.parametrize("by_hand", [(), (1, 3, 4)])
def test_a_cached_function_gets_its_new_global(start, by_hand):
    work = start(["k = 1", CACHED("x * k"), "a = f(2)", "b = f(2)"])
    work.edit(1, "k = 5")
    work.run(*by_hand)
    assert work.shell.user_ns["a"] == 2
    assert marked(work)[-2:] == [3, 4]
    assert refreshed(work, "a", "b") == [10, 10]


def test_a_cached_function_gets_a_global_that_its_caller_sets(start):
    work = start([CACHED("x * k"), "k = 1\na = f(2)"])
    work.edit(2, "k = 5\na = f(2)")
    assert refreshed(work, "a") == [10]


@pytest.mark.parametrize("first", [CACHED(READS), "from worked import f"])
def test_a_file_behind_a_cache_marks_each_caller(start, first):
    work = start([first, "a = f(2)", "b = f(2)"], CACHED(READS))
    work.write("n.txt", "7")
    assert marked(work) == [2, 3]
    assert refreshed(work, "a", "b") == [7, 7]


def test_a_cached_function_gets_a_modules_new_code(start):
    work = start(["import worked", CACHED("worked.g()"), "a = f(2)"], "def g():\n    return 1")
    work.write("worked.py", "def g():\n    return 3")
    assert refreshed(work, "a") == [3]


def test_a_cache_is_kept_where_a_fresh_run_would_use_it(start):
    work = start(["k = 1", CACHED("x * k"), "a = f(2)", "k = 5", "b = f(2)"])
    work.edit(5, "b = f(2) + 1")
    assert refreshed(work, "b") == [3]


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ("worked.PARAMS['a'] = {}", "worked.PARAMS['a']"),
        ("worked.PARAMS.update(a={})", "worked.get()"),
        ("worked.PARAMS = dict(a={})", "worked.get()"),
        ("worked.put({})", "worked.get()"),
        ("worked.OPTIONS.a = {}", "worked.OPTIONS.a"),
        ("worked.STEPS[0] = {}", "worked.STEPS[0]"),
    ],
)
@pytest.mark.parametrize("was_set", [True, False])
def test_a_change_to_a_modules_data_marks_its_readers(start, change, read, was_set):
    first = change.format(2) if was_set else "pass"
    work = start(["import worked", first, "worked.PARAMS['b'] = 4", f"a = {read}", "b = 1"], DATA)
    work.edit(2, change.format(3))
    work.run(2)
    assert set(marked(work)) - {3} == {4}
    assert refreshed(work, "a") == [3]


def test_a_modules_data_under_a_name_of_the_notebook(start):
    cells = ["import worked\nfrom worked import PARAMS", "PARAMS['a'] = 2", "a = worked.get()", "b = PARAMS['a']"]
    work = start(cells, DATA)
    work.edit(2, "PARAMS['a'] = 3")
    assert refreshed(work, "a", "b") == [3, 3]


def test_a_file_that_a_module_reads_on_import(start):
    work = start(["import worked\nfrom worked import N", "a = worked.N", "b = N", "c = 1"], f"N = {READS}")
    for number in (7, 8):
        work.write("n.txt", str(number))
        assert "cell 2: n.txt changed" in work.marks()
        assert 4 not in marked(work)
        assert refreshed(work, "a", "b") == [number, number]


@pytest.mark.parametrize(
    "test", ["'new.csv' in os.listdir()", "os.path.exists('new.csv')", "pathlib.Path('new.csv').is_file()"]
)
def test_a_new_file_beside_the_notebook(start, test):
    work = start(["import os, pathlib", f"a = {test}"])
    work.write("other.ipynb", "{}")
    assert work.marks() == []
    work.write("new.csv", "")
    assert refreshed(work, "a") == [True]


@pytest.mark.parametrize(("value", "marks"), [("1", [3]), ("[1]", [3, 4])])
def test_a_call_cannot_change_an_immutable_argument(start, value, marks):
    work = start(["import worked", f"x = {value}", "worked.w(x)", "print(x)"], "def w(x):\n    pass")
    work.write("worked.py", "def w(x):\n    return x")
    assert marked(work) == marks


@pytest.mark.parametrize("put", ["store.put", "worked.Store().put"])
def test_the_first_change_to_data_that_only_a_method_names(start, put):
    module = DATA + "class Store:\n    def put(self, a):\n        PARAMS['a'] = a\n"
    work = start(["import worked\nstore = worked.Store()", f"{put}(2)", "a = worked.get()", f"{put}(3)"], module)
    work.edit(3, "a = worked.get() * 10")
    assert refreshed(work, "a") == [20]


def test_a_caller_that_sets_the_global_stays_marked_when_it_is_run_by_hand(start):
    work = start([CACHED("x * k"), "k = 1\na = f(2)", "b = a + 1"])
    work.run(2)
    assert work.marks() == []
    work.edit(2, "k = 5\na = f(2)")
    work.run(2, 3)
    assert work.marks()[0] == "cell 2: was answered from a cache that was filled with an earlier `k`"
    assert refreshed(work, "a", "b") == [10, 11]


def test_a_caller_that_sets_the_global_below_the_cell_that_filled_the_cache(start):
    work = start([CACHED("x * k"), "k = 1\na = f(2)", "k = 5\nb = f(2) + f(3)"])
    work.run(2, 3)
    assert work.marks() == []
