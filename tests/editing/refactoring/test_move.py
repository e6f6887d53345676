import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.refactoring.move import plan_move

NOTEBOOK = """
# --- nb/a.ipynb
%matplotlib inline
import os.path, json as js
from functools import cache, partial
RATE = 2
# cell
# Reads it.
@cache
def load(name):
    return js.loads(os.path.basename(name))

load("1")
# cell
def scaled(x):
    return load(x) * RATE
def timed():
    %time 1
def lost():
    return nowhere
"""
LOAD = "# Reads it.\n@cache\ndef load(name):\n    return js.loads(os.path.basename(name))\n"


@pytest.mark.parametrize(
    ("path", "more", "left"),
    [
        ("nb/tools.py", "", "from tools import load"),
        ("nb/lib/tools.py", "", "from lib.tools import load"),
        ("tools.py", "", 'import sys\n\nsys.path.insert(0, "..")\nfrom tools import load'),
        (
            "src/pkg/tools.py",
            "# --- src/pkg/__init__.py\n",
            'import sys\n\nsys.path.insert(0, "../src")\nfrom pkg.tools import load',
        ),
        ("src/pkg/tools.py", "import pkg\n# --- src/pkg/__init__.py\n", "from pkg.tools import load"),
    ],
)
def test_a_function_leaves_its_cell_with_its_imports(refactor, path, more, left):
    _, texts = refactor(NOTEBOOK + more, plan_move, ["load"], path)
    assert texts[path] == f"import json as js\nimport os.path\nfrom functools import cache\n\n\n{LOAD}"
    assert f'# cell\n{left}\n\nload("1")\n' in texts["nb/a.ipynb"]


def test_a_module_that_exists_gains_only_what_it_lacks(refactor):
    module = '"""Tools."""\n\nimport json as js\n{}\n\ndef f(): ...\n\n\n{}if __name__ == "__main__":\n    f()\n'
    _, texts = refactor(f"{NOTEBOOK}# --- nb/t.py\n{module.format('', '')}", plan_move, ["load"], "nb/t.py")
    assert texts["nb/t.py"] == module.format("import os.path\nfrom functools import cache\n", f"{LOAD}\n\n")


def test_what_a_function_needs_can_move_with_it(refactor):
    _, texts = refactor(NOTEBOOK, plan_move, ["scaled", "load", "RATE"], "nb/t.py")
    assert texts["nb/t.py"].endswith(f"RATE = 2\n\n\n{LOAD}\n\ndef scaled(x):\n    return load(x) * RATE\n")
    assert texts["nb/a.ipynb"].count("from t import") == 3


def test_a_class_moves_between_modules_of_a_package(refactor):
    start = "from __future__ import annotations\n\nfrom .base import Base\n"
    project = (
        f"# --- p/__init__.py\n# --- p/base.py\nclass Base: ...\n# --- p/m.py\n{start}\n\nclass A(Base): ...\n\n\nA()\n"
    )
    _, texts = refactor(project, plan_move, ["A"], "p/sub/a.py")
    assert (
        texts["p/sub/a.py"] == "from __future__ import annotations\nfrom ..base import Base\n\n\nclass A(Base): ...\n"
    )
    assert texts["p/m.py"] == f"{start}from .sub.a import A\n\n\nA()\n"


@pytest.mark.parametrize(
    ("symbol", "path", "more", "cause"),
    [
        ("scaled", "t.py", "", r"the variable RATE \(nb/a.ipynb cell 1:4\), the function load \(nb/a.ipynb cell 2:3\)"),
        ("timed", "t.py", "", "holds a magic"),
        ("lost", "t.py", "", "nowhere, which nothing"),
        ("load", "t.py", "# cell\ndef load(): ...\n", "more than once"),
        ("a.ipynb::load", "t.py", "# --- t.py\ndef load(): ...\n", "already has a load"),
        ("load", "t.py", "# --- t.py\ncache = {}\n", "cache, which means something else"),
        ("load", "nb/random.py", "", "module random of its own"),
        ("load", "nb/my-tools.py", "", "cannot import"),
        ("load", "t.txt", "", r"\.py file"),
        ("A.f", "t.py", "class A:\n    def f(self): ...\n", "top level"),
    ],
)
def test_a_move_that_would_break_is_refused_with_its_cause(refactor, symbol, path, more, cause):
    with pytest.raises(WesError, match=cause):
        refactor(NOTEBOOK + more, plan_move, [symbol], path)
