"""Rename and move in notebooks that are saved as text, in pairs, and along a changed import path."""

import re

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.refactoring.move import plan_move
from jupyter_wes.editing.refactoring.rename import plan_rename
from tests.support.projects import write_files
from tests.support.text_notebooks import CELLS, EXPORTED, HELPERS, NOTEBOOKS, PERCENT, write_nbdev, write_pair

ON_PATH = f"""
# --- utils.py
{HELPERS}# --- lib/__init__.py
# --- lib/utils.py
{HELPERS}# --- nb/a.ipynb
import sys; sys.path.insert(0, "../lib")
from utils import clean
# cell
def load(): ...
"""


@pytest.mark.parametrize("path", NOTEBOOKS)
@pytest.mark.parametrize(("old", "new"), [("clean", "tidied"), ("df", "rows")])
def test_a_rename_changes_the_code_that_runs_and_lists_the_rest(refactor, path, old, new):
    text = NOTEBOOKS[path]
    planned, texts = refactor(f"# --- helpers.py\n{HELPERS}# --- {path}\n{text}", plan_rename, old, new)
    lines = text.split("\n")
    left = [n for n, line in enumerate(lines, 1) if old in line and any(w in line for w in ("Prose", "shown", "never"))]
    assert texts[path].split("\n") == [one if n in left else one.replace(old, new) for n, one in enumerate(lines, 1)]
    assert [(one.line, one.kind) for one in planned.unsure] == [(number, "doc") for number in left]


@pytest.mark.parametrize("python", ["", "```{python}\nx = 1\n```\n"])
def test_a_rename_in_r_chunks(refactor, python):
    text = python + "```{r}\nNAME <- function(x) x\n```\n> ```{r}\n> NAME(1)\n> ```\nCafé: own is `r NAME(2)`.\n"
    _, texts = refactor(f"# --- a.Rmd\n{text.replace('NAME', 'own')}", plan_rename, "own", "my.own")
    assert texts["a.Rmd"] == text.replace("NAME", "my.own")


@pytest.mark.parametrize(
    ("symbol", "old"), [("scale", "scale"), ("a.py::scale", "scale"), ("scale.x", "x"), ("y", "y")]
)
def test_a_rename_changes_both_sides_of_a_pair(root, refactor, symbol, old):
    write_pair(root)
    planned, texts = refactor("", plan_rename, symbol, "grown")
    assert texts["a.py"] == PERCENT.replace(old, "grown")
    assert texts["a.ipynb"] == "\n# cell\n".join(CELLS).replace(old, "grown") + "\n"
    assert not planned.unsure


def test_a_rename_changes_nbdevs_notebook_its_module_and_their_users(root, refactor):
    write_nbdev(root)
    _, texts = refactor("", plan_rename, "scale", "grow")
    assert texts["lib/core.py"] == EXPORTED.replace("scale", "grow")
    assert len(texts) == 3
    assert "scale" not in "".join(texts.values())


def test_a_rename_follows_the_path(refactor):
    planned, _ = refactor(ON_PATH, plan_rename, "lib/utils.py::clean", "tidy")
    assert [change.path for change in planned.changes] == ["lib/utils.py", "nb/a.ipynb"]
    planned, _ = refactor(ON_PATH, plan_rename, "./utils.py::clean", "tidy")
    assert [change.path for change in planned.changes] == ["utils.py"]


def test_a_rename_only_lists_the_importers_of_a_file_on_no_path(refactor):
    project = f"# --- scripts/rare.py\n{HELPERS}# --- a.py\nimport rare\nfrom rare import clean\nrare.clean(1)\n"
    planned, _ = refactor(project, plan_rename, "clean", "tidy")
    assert [change.path for change in planned.changes] == ["scripts/rare.py"]
    assert [(one.line, one.kind) for one in planned.unsure] == [(2, "guess"), (3, "guess")]


def test_a_move_imports_by_the_path_that_the_notebook_has(refactor):
    planned, _ = refactor(ON_PATH, plan_move, ["load"], "lib/utils.py")
    assert planned.left == "from utils import load"
    with pytest.raises(WesError, match="utils is another module"):
        refactor(ON_PATH, plan_move, ["load"], "utils.py")


def test_a_move_out_of_quarto(refactor):
    text = "Text.\n```{python}\nimport os\n```\n```{python}\n#| echo: false\nCODE\n```\n"
    function = "def here():\n    return os.getcwd()"
    _, texts = refactor(f"# --- a.qmd\n{text.replace('CODE', function)}", plan_move, ["here"], "tools.py")
    assert texts == {
        "a.qmd": text.replace("CODE", "from tools import here"),
        "tools.py": f"import os\n\n\n{function}\n",
    }


# `OLD` has to be renamed, `old` is left, and a line that ends in `#?` has to be listed.
IDIOMS = {
    "a shell line": (
        "old",
        """
# --- a.ipynb
OLD = "x"
# cell
def show(n):
    !ls $OLD {OLD.upper()} {f(n, OLD)}
%cd $OLD
!echo old $$old '$old' {n.old} #?
""",
    ),
    "a written file": (
        "u.old",
        """
# --- u.py
def OLD(): ...
def edited_since(): ...
# --- a.ipynb
%%writefile u.py
def OLD(): ...
# cell
%%writefile absent.py
from u import OLD
OLD(), lambda old: old
""",
    ),
    "a program in a cell": (
        "u.old",
        """
# --- u.py
def OLD(): ...
# --- a.ipynb
old = 1
# cell
%%python
from u import OLD
OLD()
# cell
old
""",
    ),
    "a file that is yet to be written": (
        "old",
        """
# --- nb/a.ipynb
%%writefile u.py
def OLD(): ...
# cell
%%writefile -a u.py
OLD()
# cell
from u import OLD
""",
    ),
    "a variable that other files get": (
        "a.ipynb::old",
        """
# --- a.ipynb
OLD = 1
%store old #?
%run -i s.py
# --- s.py
print(old) #?
# --- b.ipynb
%store -r old #?
print(old) #?
# --- c.ipynb
old = 2
!ls $old
""",
    ),
    "an imported notebook": (
        "old",
        "\n# --- b.ipynb\ndef OLD(): ...\n# --- a.py\nimport import_ipynb\nfrom b import OLD\n",
    ),
    "a dictionary of keywords for a library": (
        "f.old",
        "\n# --- a.py\ndef f(OLD): ...\ngiven = dict(old=1) #?\nThread(target=f, kwargs=given) #?\n",
    ),
    "an estimator's parameter": (
        "T.old",
        """
# --- a.py
from sklearn.base import BaseEstimator
class T(BaseEstimator):
    def __init__(self, OLD):
        self.size = OLD
T(OLD=1)
# --- b.py
grid = {"t__old": [1]} #?
model.set_params(old=2) #?
""",
    ),
}


@pytest.mark.parametrize(("symbol", "case"), IDIOMS.values(), ids=IDIOMS)
def test_a_rename_changes_or_lists_what_an_idiom_hides(refactor, tmp_path, symbol, case):
    planned, texts = refactor(case.replace("OLD", "old"), plan_rename, symbol, "fresh")
    after = case.replace("OLD", "fresh")
    assert texts == write_files(tmp_path / "expected", after)
    assert sorted(one.text for one in planned.unsure) == sorted(re.findall(r".*#\?", after))


@pytest.mark.parametrize(
    ("base", "method", "use", "lines"),
    [
        ("(nn.Module)", "forward", "C()(1)", [3, 4]),
        ("(Thread)", "run", "C().start()", [3, 4]),
        ("", "transform", "make_pipeline(C())", [4]),
        ("", "run", "C().run(1)", []),
    ],
)
def test_a_method_that_a_library_calls_by_name_is_listed(refactor, base, method, use, lines):
    project = f"# --- a.py\nfrom lib import *\nclass C{base}:\n    def {method}(self, x=1): ...\n{use}\n"
    assert [one.line for one in refactor(project, plan_rename, method, "fresh")[0].unsure] == lines
