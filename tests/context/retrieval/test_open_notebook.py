"""Questions that are asked with the cursor at a cell."""

from dataclasses import replace

import pytest

from tests.context.slices import names, text, view
from tests.support.projects import write_notebook

CELLS = (
    "import pandas as pd",
    "sales = pd.read_csv('sales.csv')",
    "recent = sales.query('year == 2019')",
    "%wes why is the year 2019 missing from the sales?",
    "other = 1",
    "ranking = recent.sort_values('amount')",
    "ranking.tail()",
    "print(other)",
)


@pytest.mark.parametrize(
    ("question", "active", "cells"),
    [
        ("use the year 2021 and not 2019, and rerun what depends on it", 7, {3, 6, 7}),
        ("add a cell here that plots it", 3, {1, 2, 3}),
        ("what do the cells above do?", 5, {1, 2, 3, 5}),
        ("Continue", 7, set()),
        ("ok, go on please", 7, set()),
        ("how do I merge two frames?", 7, set()),
    ],
)
def test_the_cells_that_are_sent_and_none_of_another_notebook(root, choose, question, active, cells):
    write_notebook(root / "other.ipynb", "# continue to merge the frames, and plot the year 2019 and 2021\nx = 1")
    chosen = choose(question, view(*CELLS, active=active))
    assert {(item.path, item.cell) for item in chosen.items} == {("open.ipynb", cell) for cell in cells}


def test_a_short_function_with_more_of_the_words_than_any_cell_is_sent(root, choose):
    code = "def load():\n    days = read()\n    days['wet'] = days.rain_hours > 2\n    return days\n"
    (root / "loading.py").write_text(code)
    cells = ("from loading import load", "daily = load()", "monthly = daily.agg(wet_days=('wet', 'sum'))")
    chosen = choose("A wet day should be more than 4 rain hours. Change that.", view(*cells, active=3))
    assert "load" in names(chosen)


def test_the_outline_does_not_count_the_cell_that_asks(choose):
    chosen = choose("what does this notebook do?", view("a = 1", "b = 2", "%wes what does it do?", "", active=2))
    assert "2 cells\n1: a = 1\n2: b = 2" in [item.text for item in chosen.items]


def test_a_wrong_value_is_traced_back_through_its_variables(choose):
    chosen = choose("why is this empty?", view(*CELLS, active=7))
    assert {item.cell for item in chosen.items} >= {2, 3, 6, 7}
    assert "other" not in text(chosen)


def test_the_question_may_lead_to_another_notebook(root, choose):
    write_notebook(root / "other.ipynb", "smooth = rolling_mean(prices)")
    assert "other.ipynb" in text(choose("which notebook takes a rolling mean?", view(*CELLS, active=7)))


@pytest.mark.parametrize("steering", [{}, {"mode": "files"}, {"pinned": ("open.ipynb::open.ipynb",)}])
def test_a_question_to_wes_is_never_code(choose, steering):
    chosen = choose("summarise this notebook: why is 2019 missing?", view(*CELLS, active=3), **steering)
    assert chosen.items
    assert "%wes" not in text(chosen)


def test_a_missing_name_leads_to_the_cell_that_imports_it(choose):
    output = "Cell In[1], line 1\n----> 1 sales = pd.read_csv('sales.csv')\n\nNameError: name 'pd' is not defined"
    assert "<cell 1>" in names(choose("fix this", view(*CELLS, active=2, output=output)))


@pytest.mark.parametrize(
    ("question", "output", "has_failed"),
    [
        ("why does this fail?", "KeyError: 'tea'", True),
        ("what is wrong?", "KeyError: 'tea'", True),
        ("what does this output mean?", "0.91", False),
    ],
)
def test_markdown_hides_neither_an_error_nor_a_result(choose, question, output, has_failed):
    notebook = view("stock = {}", "stock['tea']", "## Notes", "## More notes", active=4)
    parts = [replace(p, output=output, has_failed=has_failed) if p.cell == 2 else p for p in notebook.document.parts]
    sent = text(choose(question, replace(notebook, document=replace(notebook.document, parts=tuple(parts)))))
    assert all(part in sent for part in ("stock['tea']", output, "More notes"))


def failed(*cells, error):
    notebook = view(*cells, active=len(cells))
    parts = (*notebook.document.parts[:-1], replace(notebook.document.parts[-1], output=error, has_failed=True))
    return replace(notebook, document=replace(notebook.document, parts=parts))


@pytest.mark.parametrize(
    "culprit",
    [
        "df.drop(columns='b', inplace=True)",
        "other = df\nother.pop('b')",
        "del df['b']",
        "df['c'] = 1\n" + "print(1)\n" * 40 + "del df['b']",
        "def tidy(frame):\n    del frame['b']\ntidy(df)",
    ],
)
def test_a_fix_gets_the_cell_that_changed_the_object(choose, culprit):
    notebook = failed("df = load()", culprit, "df.head()", "df['b'] + 1", error="KeyError: 'b'")
    sent = text(choose("Fix the error in this cell.", notebook))
    assert all(line in sent for line in culprit.split("\n") if "'b'" in line)
    assert "df.head()" not in sent


def test_a_fix_gets_the_function_of_a_module_that_changed_the_object(root, choose):
    (root / "tidying.py").write_text("def tidy(frame):\n    del frame['b']\n")
    notebook = failed("from tidying import tidy\ndf = load()", "tidy(df)", "df['b'] + 1", error="KeyError: 'b'")
    sent = text(choose("Fix the error in this cell.", notebook))
    assert "tidy(df)" in sent
    assert "del frame['b']" in sent


@pytest.mark.parametrize("length", [30, 600])
def test_a_fix_gets_both_ends_of_a_long_chain_and_the_cell_that_names_what_is_missing(choose, length):
    chain = [f"x{n + 1} = x{n}.copy()" for n in range(length)]
    chain[length // 2] += ".drop(columns='b')"
    notebook = failed("x0 = load()", *chain, f"x{length}['b']", error="KeyError: 'b'")
    sent = text(choose("Fix the error in this cell.", notebook))
    assert all(part in sent for part in ("x0 = load()", "drop(columns='b')", chain[-1]))
    assert all(cell in sent for cell in chain) or "It also rests on cells" in sent
