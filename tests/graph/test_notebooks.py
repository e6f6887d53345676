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
    found = [(r.path, r.cell, r.reason) for r in wes.impact("orders.total", depth=1) if r.cell]
    assert [cell for _, cell, _ in found] == [2, 3, 4, 5, 6, 6]
    assert found[:3] == [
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


def test_a_call_leads_to_what_the_functions_global_holds_by_then(root, wes):
    write_notebook(root / "a.ipynb", "def f(): return x", "x = 1", "f()", "x = 2", "f()", "x = 3")
    assert uses(wes) == [("<cell 5>", "x", 4), ("f", "x", 2)]


def test_a_chain_of_cells_is_followed_to_its_end(shop, wes):
    chain = (f"x{n + 1} = x{n}" for n in range(400))
    write_notebook(shop / "a.ipynb", "from shop.orders import total\nx0 = total([])", *chain)
    impact = wes.impact("orders.total", depth=1)
    rows = [row for row in impact if row.cell]
    assert [row.cell for row in rows] == list(range(1, 402))
    assert rows[-1].reason.endswith("which uses x0 from <cell 1>, which calls total")
    assert len(rows[-1].reason) < 200
    assert "a.ipynb" not in " ".join(impact.gaps)


# A round of cells, in which N is the round's number and M the one before.
SHAPES = {
    "changes": ["df[N] = 1"],
    "guessed changes through aliases": ["aN = df", "aN.wobble()"],
    "a global that is often reassigned": ["df = load(N)", "def fN(): return df", "fN()"],
    "functions that call the one before": ["df = load(N)", "def fN(): return fM() + df", "fN()"],
    "each with a global of its own": ["gN = 1", "def fN(): return fM() + gN", "gN = 2", "fN()"],
    "functions that change a global": ["def fN():\n    fM()\n    df.append(N)", "fN()"],
    "assignments that may not happen": ["if c:\n    df = N", "print(df)"],
    "a list that holds them all": ["aN = load()", "df.append(aN)", "for a in df:\n    a.fit()"],
    "stored again and again": ["%store df", "%store -r df"],
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_edges_grow_as_the_notebook_does(root, wes, shape):
    def edges(rounds):
        cells = (cell.replace("N", str(n + 1)).replace("M", str(n)) for n in range(rounds) for cell in shape)
        write_notebook(root / "a.ipynb", "df = []", *cells)
        return wes.index().edges

    small, middle, large = edges(50), edges(100), edges(200)
    assert 0 < large - middle <= 2.2 * (middle - small)
