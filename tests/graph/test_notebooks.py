import pytest

from tests.support.projects import write_files, write_notebook

CELLS = [
    "from shop.orders import total",
    "df = [total([1])]",
    "print(df)",
    "df = sorted(df)",
    "df.append(2)",
    "def show():\n    return df\nlen(df)",
]


def uses(wes):
    return sorted((e.src, e.dst, e.dst_cell) for e in wes.edges() if e.kind == "USES")


def test_a_use_leads_to_the_cell_that_last_defined_or_changed_the_variable(shop, wes):
    write_notebook(shop / "a.ipynb", *CELLS)
    assert uses(wes) == [
        ("<cell 2>", "<cell 1>", 1),
        ("<cell 3>", "df", 2),
        ("<cell 4>", "df", 2),
        ("<cell 5>", "df", 4),
        ("<cell 6>", "df", 4),
        ("<cell 6>", "df", 5),
        ("show", "df", 4),
        ("show", "df", 5),
    ]


def test_which_notebooks_break_if_a_function_changes(shop, wes):
    write_notebook(shop / "a.ipynb", *CELLS)
    write_notebook(shop / "other.ipynb", "def total(x): ...", "total(1)")
    found = [(r.path, r.cell, r.reason) for r in wes.impact("orders.total", depth=2) if r.cell]
    assert found == [
        ("a.ipynb", 2, "calls total"),
        ("a.ipynb", 3, "uses df from <cell 2>, which calls total"),
        ("a.ipynb", 4, "uses df from <cell 2>, which calls total"),
    ]


def test_where_a_variable_comes_from(shop, wes):
    write_notebook(shop / "a.ipynb", *CELLS)
    items = wes.context("where does `df` come from?").items
    assert [(item.cell, item.text) for item in items[:3]] == [(5, CELLS[4]), (4, CELLS[3]), (2, CELLS[1])]
    assert "total" in [item.name for item in items]


def test_a_later_function_shadows_an_earlier_one(root, wes):
    write_notebook(root / "a.ipynb", "def f(): ...", "f()", "def f(): ...", "f()")
    assert [(e.src_cell, e.dst_cell) for e in wes.edges() if e.kind == "CALLS"] == [(2, 1), (4, 3)]


@pytest.mark.parametrize("first", ["%run -i lib/helpers.py", "sys.path.append('lib'); from helpers import *"])
def test_a_helper_that_is_run_or_put_on_the_path(root, wes, first):
    write_files(root, "# --- lib/helpers.py\ndef tidy(): ...\n")
    write_notebook(root / "a.ipynb", first, "tidy()")
    assert [(r.path, r.cell) for r in wes.callers("tidy")] == [("a.ipynb", 2)]


def test_a_script_with_cell_markers_keeps_its_own_line_numbers(root, wes):
    (root / "a.py").write_text("import os\n# %% load\ndf = os.listdir()\n\n# %% [markdown]\n# Text\n#%%\nprint(df)\n")
    assert [(r.name, r.cell, r.line, r.reason) for r in wes.callers("df")] == [
        ("<cell 4>", None, 8, "uses df from <cell 2>")
    ]


@pytest.mark.parametrize(
    "cells", [("from cfg import DATA", "DATA.head()"), ("%run cfg.py", "DATA"), ("import cfg", "cfg.DATA")]
)
def test_a_notebook_breaks_through_a_modules_variable(root, wes, cells):
    write_files(root, "# --- cfg.py\ndef load(): ...\nDATA = load()\n")
    write_notebook(root / "a.ipynb", *cells)
    last = wes.impact("load")[-1]
    assert (last.path, last.cell, last.reason) == ("a.ipynb", 2, "uses a variable of cfg.py, which calls load")


def test_a_function_sees_what_a_name_held_at_its_cell_and_later(root, wes):
    classes = "".join(f"class {name}:\n    def fit(self): ...\n" for name in ("Old", "Now", "Later"))
    write_notebook(
        root / "a.ipynb", classes, "m = Old()", "m = Now()", "def train(): m.fit()", "train()", "m = Later()"
    )
    assert [r.name for r in wes.callees("train") if "fit" in r.name] == ["Now.fit", "Later.fit"]


def test_many_changes_of_one_variable_make_few_edges(root, wes):
    write_notebook(root / "a.ipynb", "df = {}", *(f"df[{n}] = 1" for n in range(100)))
    assert len(uses(wes)) <= 4 * 100
