"""Which cells the last one rests on, where objects are changed in place. Cells are divided by ` | `."""

import random

import pytest

from jupyter_wes import Assistant
from jupyter_wes.graph.notebooks import NotebookGraph
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.extract import extract
from tests.support.projects import write_files, write_notebook

LIBRARY = """
# --- lib.py
from deep import strip
RATE = 1
SEEN = []
def clean(frame, copy=False):
    strip(target=frame)
    return frame
def cleaned(frame):
    frame = frame.copy()
    frame["a"] = 1
    return frame
def set_rate(rate):
    global RATE
    RATE = rate
def price(): return RATE
def other(): return 2
def register(x): SEEN.append(x)
class Model:
    def __init__(self, data=None): self.data, self.log = data, []
    def fit(self): print(self.data)
    def tune(self): self._set()
    def _set(self): self.k = 1
    def note(self): self.log.append(1)
    def wipe(self): self.data.clear()
# --- deep.py
def strip(target):
    del target["b"]
"""
IMPORTS = "import random, os, torch, numpy as np, pandas as pd, matplotlib.pyplot as plt, lib\nfrom lib import *"

# The last cell rests on the one before it.
CHANGES = [
    "x = load() | x.drop(columns='b', inplace=True) | x['b']",
    "x = pd.read_csv('a') | y = x.dropna(inplace=flag) | x",
    "x = load() | x['a'].fillna(0, inplace=True) | x",
    "x = load() | x.loc[x.a > 0, 'b'] = 1 | x",
    "x = load() | x.a.b[0].c += 1 | x",
    "x = load() | x.columns = ['a'] | x",
    "x = load()\ndef f(d, k): d[k] = 1 | x.pipe(f, 'a') | x",
    "x = [] | ok and x.append(1) | x",
    "x = [] | x.append(1) if ok else None | x",
    "x = [] | _ = x.append(1) | x",
    "x = load() | torch.relu(x, inplace=True) | x",
    "x = load() | Marker().add_to(x) | x",
    "import lightning; x = load(); t = lightning.Trainer() | t.fit(x) | x",
    "x = load() | n = x.add_tokens(['a']) | x",
    "x = load() | x['a'], y = 1, 2 | x",
    "x = load() | del x['a'] | x",
    "x = load() | del y, x.a | x",
    "x = load() | del x | x",
    "x = load() | x.fit(X) | x.predict(X)",
    "x = load() | y = x.fit(X).predict(X) | x",
    "x = load() | y = x.fit_transform(X) | x.transform(X)",
    "x = [] | x.extend(y) | x",
    "x = [] | [x.append(n) for n in y] | x",
    "x = [] | y = x.pop() | x",
    "x = iter(y) | z = next(x) | x",
    "x = load() | np.add(y, 1, out=x) | x",
    "x = load() | random.shuffle(x) | x",
    "from numpy.random import shuffle as mix; x = load() | mix(x) | x",
    "x = load(); rng = np.random.default_rng() | rng.shuffle(x) | x",
    "x = load() | setattr(x, 'a', 1) | x",
    "x = torch.ones(1) | y = x.add_(1) | x",
    "x = load() | x.frobnicate(1) | x",
    "x = load() | if y:\n    with z:\n        x.compile() | x",
    "x = 1 | np.random.seed(0) | np.random.rand()",
    "def draw(): return random.random() | random.seed(0) | draw()",
    "def fix(): torch.manual_seed(0) | fix() | torch.randn(1)",
    "x = Net(); opt = torch.optim.SGD(x.parameters()) | opt.step() | x(y)",
    "x = Net(); opt = torch.optim.SGD(x.parameters())\ndef train(): opt.step() | train() | x(y)",
    "x = Net(); o = torch.optim.SGD(x.parameters())\ndef train(opt): opt.step() | train(o) | x(y)",
    "from sklearn.pipeline import Pipeline; x = S(); p = Pipeline([('s', x)]) | p.fit(X) | x.mean_",
    "fig, ax = plt.subplots() | ax.plot(y) | fig",
    "fig, (a, b) = plt.subplots(2) | df.plot(ax=b) | fig",
    "x = 1 | os.environ['A'] = 'b' | os.getenv('A')",
    # Through another name.
    "x = load(); y = x | y['a'] = 1 | x",
    "x = load(); y = x | x['a'] = 1 | y",
    "x = y = [] | y += [1] | x",
    "x = load(); y, z = x, 1 | y.sort() | x",
    "import polars as pl\nx = pl.read_csv('a')['a'].to_list() | x.sort() | x",
    "import polars as pl\nx = pl.Series(d) | x.sort(in_place=True) | x",
    "x = load(); y = x['model'] | y['rate'] = 1 | x",
    "x = np.zeros(9); y = x[2:5] | y[0] = 1 | x",
    "x = load(); y = load(); both = [x, y] | for one in both:\n    one['a'] = 1 | y",
    "x = load(); all = {'x': x} | for name, one in all.items():\n    one['a'] = 1 | x",
    "x = load() | for n, one in enumerate((x, y)):\n    one['a'] = n | x",
    "x = load(); all = []; all.append(x) | x['a'] = 1 | all",
    "x = load(); y = x.fit(X) | x.fit(Z) | y",
    # Through the project's code.
    "def f(d): d['a'] = 1\nx = load() | f(x) | x",
    "def f(a, d=None):\n    e = d\n    e.append(1)\nx = [] | y = f(1, d=x) | x",
    "def f(*all):\n    for d in all: d.dropna(inplace=True)\nx = load() | f(y, x) | x",
    "def f(d): d *= 2\nx = load() | f(x) | x",
    "def f(): g()\ndef g(): x.append(1)\nx = [] | f() | x",
    "def f():\n    for d in (x, y): d['a'] = 1\nx = load() | f() | x",
    "def f():\n    global x\n    x = 2\nx = 1 | f() | x",
    "def f():\n    global x\n    x += 1\nx = 1 | f() | x",
    "def f(row): x.append(row)\nx = [] | df.apply(f) | x",
    "def f(n): return g(n)\ndef g(n): return f(n) + x\nx = 1 | x = 2 | f(1)",
    "def f(): return x\nx = []; y = x | y.append(1) | f()",
    "x = load() | y = clean(x) | x",
    "x = load() | lib.clean(frame=x) | x",
    "x = load(); y = clean(x) | y['a'] = 1 | x",
    "x = Model() | x.tune() | x",
    "class M(Model):\n    def go(self): super().tune()\nx = M() | x.go() | x",
    "class M(Foreign):\n    def go(self): return super().fit()\nx = M() | x.go() | x",
    "x = load(); y = Model(x) | y.wipe() | x",
    "x = 1 | set_rate(2) | price()",
    "x = 1 | lib.RATE = 2 | price()",
    "x = 1 | lib.set_rate(2) | lib.RATE",
    "from lib import SEEN | register(1) | SEEN",
]
NO_CHANGES = [
    "x = load() | x.head() | x",
    "x = load()\ndef f(d): return d.head() | x.pipe(f) | x",
    "x = load() | x.wobble() and print(1) | x",
    "x = load(); m = load() | m.fit(x) | x",
    "x = load() | x.dropna() | x",
    "x = load() | x.dropna(inplace=False) | x",
    "x = load() | x.groupby('a').b.wobble() | x",
    "x = load() | x.a.plot.bar(); x.to_csv('a'); x.info() | x",
    "x = pd.read_csv('a') | x.wobble() | x",
    "x = load() | y = x.append(row) | x",
    "import polars as pl\nx = pl.read_csv('a') | x.sort('a') | x",
    "import polars as pl\nx = pl.DataFrame(d).filter(f) | x.reverse(); x['a'].sort() | x",
    "x = load() | y = x.wobble() | x",
    "x = load() | print(x); np.append(x, 1); plt.plot(x) | x, np, plt",
    "from matplotlib import pyplot | pyplot.close(); pyplot.figure() | pyplot",
    "x = load(); m = load() | m.fit(x) | x",
    "x = 1 | np.random.seed(0) | np.array(x)",
    "x = load(); y = x.copy() | y['a'] = 1 | x",
    "x = load(); y = x[x.a > 0]; z = x[['a']] | y['a'] = z['a'] = 1 | x",
    "x = load(); y = x['a'] | x['b'] = 1 | y",
    "x = 0; y = x | y += 1 | x",
    "x = load(); y = x; y = load() | y['a'] = 1 | x",
    "x = load()\nfor one in [x]: pass | for one in [y]:\n    one['a'] = 1 | x",
    "x = 1 | for n in y: pass | for n in y: print(n)",
    "x = load() | def f(): x['a'] = 1 | x",
    "def f(x): x['a'] = 1\nx = load() | f(y) | x",
    "def f(n): n += 1\nx = load() | f(x) | x",
    "def f(a, b): a['a'] = b\nx = load() | f(y, x) | x",
    "x = load() | y = cleaned(x) | x",
    "x = Model() | x.fit() | x",
    "x = load(); y = Model(x) | y.note() | x",
    "x = 1 | set_rate(2) | other()",
    "def f(rate): rate *= 2\nx = 0.1 | f(x) | x",
    "x = load(); n = x.size | n *= 2 | x",
    "def show(): plt.rcParams['a'] = 1 | show() | plt.plot()",
]


def last_rests_on_the_one_before(root, wes, case):
    write_files(root, LIBRARY)
    write_notebook(root / "a.ipynb", IMPORTS, *case.split(" | "))
    return any(e.kind == "USES" and (e.src_cell, e.dst_cell) == (4, 3) for e in wes.edges())


@pytest.mark.parametrize("case", CHANGES)
def test_a_read_leads_to_the_cell_that_changed_the_object(root, wes, case):
    assert last_rests_on_the_one_before(root, wes, case)


@pytest.mark.parametrize("case", NO_CHANGES)
def test_a_read_passes_a_cell_that_leaves_the_object_alone(root, wes, case):
    assert not last_rests_on_the_one_before(root, wes, case)


def test_a_change_says_how_it_is_known(root, wes):
    write_notebook(root / "a.ipynb", "x = load()", "x['a'] = 1", "x.fit()", "x.wobble()", "x")
    found = {e.dst_cell: e.confidence for e in wes.edges() if e.kind == "USES" and e.src_cell == 5}
    assert found == {1: "exact", 2: "exact", 3: "inferred", 4: "guess"}


def test_an_edit_of_a_module_changes_what_the_cells_rest_on(root, wes):
    write_files(root, LIBRARY)
    write_notebook(root / "a.ipynb", "from lib import clean\nx = load()", "clean(x)", "x['b']")
    assert [(r.cell, r.reason) for r in wes.impact("strip") if r.cell] == [
        (2, "calls clean, which calls strip"),
        (3, "uses x from <cell 2>, which calls clean, which calls strip"),
    ]
    (root / "deep.py").write_text("def strip(target):\n    return target.drop(columns='b')\n")
    assert [r.cell for r in wes.impact("strip") if r.cell] == [2]


def test_what_the_cells_of_an_unsaved_notebook_do(root, wes, workspace):
    write_files(root, LIBRARY)
    wes.index()
    cells = [
        "from lib import clean\nimport random\nrandom.seed(1)",
        "def f():\n    global count\n    count = len(rate)",
        "x = load(); y = x; rate = [x.shape]; print(rate)",
        "clean(y); f()",
        "y = 1; del rate; random.random()",
    ]
    document = Document(tuple(Part(text, number) for number, text in enumerate(cells, 1)))
    with open_graph(workspace) as graph:
        notebook = NotebookGraph(graph, "new.ipynb", extract("new.ipynb", document))
        found = [[sorted(names) for names in vars(notebook.effects(cell)).values()] for cell in range(1, 6)]
    assert found == [
        [["<random seed>", "clean", "random"], [], [], []],
        [["f"], [], [], []],
        [["rate", "x", "y"], [], [], ["load"]],
        [["count"], ["x", "y"], [], ["clean", "f", "rate", "y"]],
        [["y"], [], ["rate"], ["<random seed>", "random", "rate"]],
    ]


def test_an_updated_graph_of_notebooks_equals_a_fresh_one(root, wes, tmp_path):
    chance = random.Random(3)
    stock = [cell for case in (*CHANGES, *NO_CHANGES) for cell in case.split(" | ")]
    stock += ["%store x", "%store -r x", "%store -r", "%run a", "%run lib", "clean(x)", "x.tune()", "price()"] * 12
    notebooks = {name: [IMPORTS, *chance.sample(stock, 25)] for name in ("a.ipynb", "b.ipynb")}
    harmless = {'del target["b"]': "pass", "RATE = rate": "print(rate)", "self.k = 1": "pass"}
    for number in range(12):
        cells = notebooks[chance.choice(list(notebooks))]
        at = chance.randrange(1, len(cells))
        cells[at : at + chance.randrange(2)] = chance.sample(stock, chance.randrange(3))
        old = chance.choice(list(harmless))
        fresh = tmp_path / f"fresh{number}"
        for folder in (root, fresh):
            write_files(folder, f"# --- .wes.toml{LIBRARY.replace(old, harmless[old])}")
            for name, sources in notebooks.items():
                write_notebook(folder / name, *sources)
        assert list(wes.edges()) == list(Assistant(fresh).edges())
