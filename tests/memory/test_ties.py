import pytest

from jupyter_wes.graph.queries import open_graph
from jupyter_wes.memory import store
from jupyter_wes.memory.gate import RefusedError
from tests.support.projects import write_notebook
from tests.support.state import lesson

TOTAL = "def total(items):\n    return sum(items)\n"
CHANGED = TOTAL.replace("sum", "max")


@pytest.fixture
def is_stale(memories, wes):
    def check():
        wes.index()
        with open_graph(memories.workspace) as graph:
            store.refresh_stale(memories, graph)
        (entry,) = memories.entries()
        return entry.stale

    return check


@pytest.fixture
def entry(root, memories):
    (root / "cart.py").write_text(TOTAL)
    return memories.add(lesson("It overflows on floats", "cart.py::total"))


def test_changed_vanished_and_reverted(root, entry, is_stale, memories):
    steps = [(TOTAL, False), (f"import os\n\n\n{TOTAL}\nx = 1\n", False), (CHANGED, True), (TOTAL, False), ("", True)]
    for source, expected in steps:
        (root / "cart.py").write_text(source)
        assert is_stale() == expected, source
    (root / "cart.py").unlink()
    assert is_stale()
    assert "stale=" in memories.get(entry.id).block
    (root / "cart.py").write_text(TOTAL)
    assert not is_stale()


def test_it_follows_code_to_another_file(root, entry, is_stale, memories):
    (root / "cart.py").rename(root / "basket.py")
    assert not is_stale()
    assert memories.get(entry.id).symbols == ("basket.py::total",)


@pytest.mark.parametrize("how", ["edit", "add"])
def test_renewing(root, entry, is_stale, memories, how):
    (root / "cart.py").write_text(CHANGED)
    assert is_stale()
    renewed = memories.edit(entry.id, "It still overflows") if how == "edit" else memories.add(lesson(entry.text))
    assert (renewed.stale, is_stale(), renewed.symbols) == (False, False, entry.symbols)
    (root / "cart.py").write_text(TOTAL)
    assert is_stale()


def test_a_function_in_a_notebook(root, memories, wes, is_stale):
    write_notebook(root / "a.ipynb", TOTAL)
    wes.index()
    assert memories.add(lesson("It overflows on floats", "total")).symbols == ("a.ipynb::total",)
    write_notebook(root / "a.ipynb", "x = 1", TOTAL)
    assert not is_stale()
    write_notebook(root / "a.ipynb", "x = 1", CHANGED)
    assert is_stale()


@pytest.mark.parametrize("symbol", ["cart.py::nothing", "gone.py::total", "../outside.py::total", "", "::"])
def test_a_symbol_must_exist_in_the_workspace(root, entry, memories, symbol):
    (root.parent / "outside.py").write_text(TOTAL)
    with pytest.raises(RefusedError):
        memories.add(lesson("It is slow on lists", symbol))


def test_nothing_is_read_or_written_while_nothing_changes(entry, is_stale, monkeypatch):
    monkeypatch.setattr(store.Code, "at", None)
    monkeypatch.setattr(store, "writing", None)
    assert not is_stale()
