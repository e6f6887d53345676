"""Fix and variables in a real kernel."""

import pytest
from playwright.sync_api import expect

from jupyter_wes.llm.estimate import estimate_tokens
from tests.standin import Reply
from tests.support.asking import results, texts
from tests.support.jupyter import wait_for
from tests.support.kernels import LiveNotebook
from tests.support.projects import write_files, write_notebook

FIX = "Fix the error in this cell."
HELPERS = """\
# --- helpers.py
def net(frame, rate):
    return frame["amount"] * (1 - rate)
def report(frame):
    return net(frame, 0.2).sum()
def audit(frame):
    return net(frame, 0)
def find(name):
    return {}[name]
def load(name):
    try:
        return find(name)
    except KeyError as error:
        raise ValueError("no such table") from error
def forgotten(): ...
# --- broken.py
def half(:
    pass
"""
PLOTS = """\
import matplotlib.pyplot as plt
import numpy as np

x = np.linspace(0, 10, 200)
curves = {"sin": np.sin, "cos": np.cos, "tanh": np.tanh}
for title, curve in curves.items():
    figure, ax = plt.subplots(figsize=(8, 5))
    ax.plot(x, curve(x), linewidth=2)
    ax.set_title(title)
    ax.set_xlabel("x")
    ax.grid(1)
    plt.show()
"""


@pytest.fixture
def project(root):
    write_files(root, HELPERS)
    write_notebook(root / "a.ipynb", "")
    return root


@pytest.fixture
def notebook(project, kernel, model):
    return LiveNotebook(kernel, model)


def has(sent, *parts):
    assert [part for part in parts if part not in sent] == [], sent


def test_fix(notebook):
    def fix(source):
        notebook.kernel.run("%wes --new")
        notebook.add(source)
        sent = notebook.ask(FIX)
        assert source in sent
        assert "\x1b" not in sent
        return sent

    making = "sales = pd.DataFrame({'Amount': [1.5, 2], 'who': ['ann', 'bo']})"
    schema = "sales: pandas.DataFrame, 2 rows × 2 columns; index: RangeIndex(int64)\nColumns: 'Amount': float64, 'who'"
    notebook.add("import pandas as pd\nfrom helpers import load, report", making, "unrelated = 1")
    notebook.add("later = 2", run=False)

    sent = fix("report(sales)")
    has(sent, "KeyError: 'amount'", "def net(", "def report(", making, schema)
    assert "unrelated" not in sent
    sent = fix("how = {'Amount': 'meen'}\nsales.groupby('who').agg(how)")
    has(sent, "library frames left out]\nAttributeError", making, schema, "how: dict, 1 item", "DataFrame.groupby(")
    has(fix("later + 1"), "NameError", "\nlater = 2")
    has(fix("sale.head()"), "NameError", schema)
    has(fix("forgotten()"), "NameError", "def forgotten")
    has(fix("total = sales['Amount'].sum(\nprint(total)"), "Error: ", schema)
    has(fix("import broken"), "SyntaxError", "@@ broken.py:1")
    has(fix("load('x')"), "KeyError: 'x'", "ValueError: no such table", "def find(", "def load(")


def test_what_the_kernel_has_imported_decides(root, notebook):
    write_files(root, "# --- utils.py\ndef tidy(): return 'TOP'\n# --- lib/utils.py\ndef tidy(): return 'LIB'\n")
    cells = ("from utils import tidy", "tidy()")
    write_notebook(root / "a.ipynb", *cells)
    notebook.kernel.run("import sys; sys.path.insert(0, 'lib')")  # In a cell that has been deleted since.
    notebook.add(*cells)
    notebook.kernel.run("sys.path.remove('lib')")
    sent = notebook.ask("explain this")
    assert ("'LIB'" in sent, "'TOP'" in sent) == (True, False)
    asking = "from jupyter_wes import Assistant\n[r.path for r in Assistant().callers('lib/utils.py::tidy')]"
    assert notebook.kernel.text(asking) == "['a.ipynb']"


def test_plots_classes_in_cells_and_a_changed_folder(root, notebook, model):
    assert len(PLOTS) == 334
    notebook.add(PLOTS)
    sent = notebook.ask("explain this")
    assert sent.count("[image/png]") == 3
    assert estimate_tokens(sent) < 500

    notebook.add("class Model:\n    def fit(self):\n        return 'old'", "model = [Model][0]()")
    notebook.add("class Model:\n    def fit(self):\n        return 'new'")
    notebook.add("import time\nclass Slow:\n    def __repr__(self): time.sleep(999)\nslow = Slow()", "6 * 7")
    (root / "sales.csv").write_text("city\nOslo\n")
    notebook.kernel.run("%cd ..")
    calls = Reply(tools=[("inspect", {"name": name}) for name in ("x", "sales.csv", "Out", "")])
    sent = notebook.ask("does model.fit work on @slow:values?", calls)
    has(sent, "return 'old'", "slow = Slow()")
    assert "return 'new'" not in sent
    array, file, outputs, listed = results(model.requests[-1])
    has(array + file + outputs + listed, "shape (200,), dtype float64", "'city': text", "has no Out", "model: Model")
    assert len(model.requests[-1]["messages"]) == 5  # The same conversation.

    model.script("Fine.")
    notebook.kernel.run("%wes what is @x?")  # With no front end, the cells are IPython's history.
    has("".join(filter(None, texts(model.requests[-1])[-3:])), "x: numpy.ndarray", "x = np.linspace")
    names = "from jupyter_wes.kernel.notebooks import variable_names\n('slow', 'Slow') in variable_names()"
    assert notebook.kernel.text(names) == "True"
    assert notebook.kernel.text(f"%env WES_HELPER_KERNEL=1\n{names}").endswith("False")


def test_the_sidebar_sees_a_variable_and_an_edit_while_a_cell_runs(root, start_lab, model):
    making = "import numpy as np\ngrid = np.zeros((1000, 3))"
    write_notebook(root / "a.ipynb", making, "import time\nopen('started', 'w').close()\ntime.sleep(999)")
    model.script("Fine.")
    lab = start_lab().open("a.ipynb")
    expect(lab.status).to_have_text("Wes: ready")
    lab.open_sidebar()
    lab.run_cell(1)
    lab.run_cell(2)
    wait_for((root / "started").exists)
    lab.type_cell(1, making.replace("3", "4"))
    lab.ask("what is @grid?")
    expect(lab.turns.first).to_contain_text("Fine.")
    expect(lab.turns.first).to_contain_text("Cell 1 is out of date: edited since it ran.")
    has("".join(texts(model.requests[0])), "grid: numpy.ndarray, shape (1000, 3)", "np.zeros((1000, 4))")
