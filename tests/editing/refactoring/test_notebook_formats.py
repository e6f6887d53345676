"""Rename and move in notebooks that are saved as text, in pairs, and along a changed import path."""

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.refactoring.move import plan_move
from jupyter_wes.editing.refactoring.rename import plan_rename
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
