import pytest

from jupyter_wes.base.errors import SymbolError
from jupyter_wes.syntax.document import notebook_document
from tests.graph.checking import check_calls
from tests.support.text_notebooks import HELPERS, MYST, NOTEBOOKS, PERCENT, line_of, write_nbdev, write_pair


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("path", NOTEBOOKS)
def test_impact_passes_from_cell_to_cell_at_the_files_own_lines(root, wes, path, newline):
    text = NOTEBOOKS[path]
    (root / "helpers.py").write_text(HELPERS)
    (root / path).write_text(text, "utf-8" if newline == "\n" else "utf-8-sig", newline=newline)
    found = wes.impact("clean")
    assert [(r.path, r.cell, r.line, r.confidence) for r in found] == [
        (path, None, line_of(text, piece), "exact") for piece in ("clean([1])", "len(df)")
    ]
    assert not found.gaps
    assert any(item.path == path and "df = clean([1])" in item.text for item in wes.context("who calls clean?").items)


def test_r_chunks_alone_and_beside_python(wes):
    check_calls(
        wes,
        """
# --- util.R
tidy <- function(x) x
# --- util.py
def tidy(x, y): ...
# --- _setup.Rmd
```{r}
shared <- function() 1
```
# --- a.Rmd
```{r, child="_setup.Rmd"}
```
```{r load, echo=FALSE}
source("util.R")
own <- function() tidy(1)  # -> tidy
```
Café `r own()` and `r shared()`, but not `own()`. # -> own, shared
# --- b.qmd
```{r}
source("util.R")
in_r <- function() tidy(1)  # -> tidy
```
```{python}
from util import tidy
tidy(1, 2)  # -> tidy
in_r()
```
```{r}
in_r()  # -> in_r
```
# --- README.md
```python
from util import tidy
tidy(1, 2)
```
# --- prose.qmd
No code.
""",
    )
    assert [(r.path, r.line) for r in wes.callers("util.R::tidy")] == [("a.Rmd", 5), ("b.qmd", 3)]
    assert [(r.path, r.line) for r in wes.callers("util.py::tidy")] == [("b.qmd", 7)]


@pytest.mark.parametrize("broken", ["x = f([1,", 'x = """a', "x = ')' + (  # )", "x = '(' + '''('''"])
def test_a_broken_chunk_does_not_take_the_next_with_it(root, wes, broken):
    chunks = ["def f(): ...", broken, "%time f()"]
    (root / "a.qmd").write_text("".join(f"```{{python}}\n{code}\n```\n" for code in chunks))
    assert (8, "<cell 3>") in [(r.line, r.name) for r in wes.callers("f")]


def test_each_language_has_its_own_variables(root, wes):
    chunks = [("r", "df <- 1"), ("python", "df = 2"), ("r", "print(df)"), ("python", "print(df)")]
    (root / "a.qmd").write_text("".join(f"```{{{language}}}\n{code}\n```\n" for language, code in chunks))
    assert [(r.line, r.reason) for r in wes.callers("df")] == [
        (8, "uses df from <cell 1>"),
        (11, "uses df from <cell 2>"),
    ]


def test_marimo_functions_and_classes_are_definitions(wes):
    check_calls(
        wes,
        """
# --- app.py
import marimo
app = marimo.App()
@app.cell
def _(Box, half):
    Box().size(half(4))  # -> Box, ~Box.size, half
    return
@app.class_definition
class Box:
    def size(self, n):
        return double(n)  # -> double
@app.function(hide_code=True)
def double(n): ...
@app.cell
async def _():
    def half(n): ...
    return (half,)
# --- use.py
from app import double
double(1)  # -> double
""",
    )


@pytest.mark.parametrize(
    ("path", "text", "formats", "notebook", "config"),
    [
        ("a.py", PERCENT, "ipynb,py:percent", "a.ipynb", ""),
        ("a.py", "def scale(x):\n    return 2 * x\n\n\ny = scale(1)\n", "ipynb,py:light", "a.ipynb", ""),
        ("a.md", MYST, "ipynb,md:myst", "a.ipynb", ""),
        ("a.py", f"# ---\n# jupyter:\n#   jupytext:\n#     formats: ipynb,py\n# ---\n{PERCENT}", "", "a.ipynb", ""),
        ("scripts/a.py", PERCENT, "notebooks//ipynb,scripts//py:percent", "notebooks/a.ipynb", ""),
        ("a.py", PERCENT, "", "a.ipynb", 'formats = "ipynb,py:percent"'),
        ("py/a.py", PERCENT, "", "nb/a.ipynb", '[formats]\n"nb/" = "ipynb"\n"py/" = "py:percent"'),
    ],
)
def test_a_jupytext_pair_has_each_definition_once(root, wes, path, text, formats, notebook, config):
    write_pair(root, path, text, formats, notebook)
    (root / "jupytext.toml").write_text(config)
    assert [(r.path, r.cell) for r in wes.impact("scale")] == [(notebook, 2), (notebook, 3)]
    assert {item.path for item in wes.context("what does scale do?").items} == {notebook}


def test_namesakes_that_are_not_paired_stay_apart(root, wes):
    write_pair(root, formats="")
    with pytest.raises(SymbolError, match="ambiguous"):
        wes.callers("scale")


def test_a_copy_that_is_ahead_of_its_notebook_keeps_its_new_callers(root, wes):
    write_pair(root, text=f"{PERCENT}def more():\n    scale(2)\n")
    assert [(r.path, r.name) for r in wes.callers("scale")] == [("a.ipynb", "<cell 2>"), ("a.py", "more")]


def test_who_imports_nbdevs_module_calls_the_notebooks_definition(root, wes):
    write_nbdev(root)
    expected = [("nbs/00_core.ipynb", 2), ("nbs/00_core.ipynb", 3), ("nbs/index.ipynb", 2)]
    assert [(r.path, r.cell) for r in wes.callers("scale")] == expected
    assert [(r.path, r.cell) for r in wes.callers("lib.core.scale")] == expected
    assert [r.path for r in wes.callees("index.ipynb::<cell 2>") if r.name == "scale"] == ["nbs/00_core.ipynb"]


@pytest.mark.parametrize(
    ("metadata", "code", "language"),
    [
        ({"kernelspec": {"name": "pysparkkernel", "language": ""}, "language_info": {"name": "pyspark"}}, "", "python"),
        ({"kernelspec": {"name": "x", "language": "Python 2"}}, "", "python"),
        ({"kernelspec": {"name": "sagemath", "language": "sage"}}, "", "python"),
        ({"language_info": {"name": "own", "pygments_lexer": "ipython3"}}, "", "python"),
        ({"kernelspec": {"name": "xpython"}}, "x <- 1", "python"),
        ({"kernelspec": {"name": "conda-env-r4-py"}}, "", "python"),
        ({"kernelspec": {"name": "conda-env-python3-r"}}, "", "r"),
        ({"kernelspec": {"name": "ir"}}, "", "r"),
        ({"language_info": {"name": "sparkR"}}, "", "r"),
        ({"kernelspec": {"name": "julia-1.9"}}, "", "julia"),
        ({"kernelspec": {"name": "sparkkernel"}}, "", "scala"),
        ({"kernelspec": {"name": "python3", "language": "rust"}}, "", "rust"),
        ({"kernelspec": {"name": "my-env"}}, "f(1)", "python"),
        (None, "library(dplyr)\nx <- 1", "r"),
        ([], "import os", "python"),
    ],
)
def test_a_notebooks_language(metadata, code, language):
    notebook = {"metadata": metadata, "cells": [{"cell_type": "code", "source": code}]}
    assert notebook_document(notebook).language == language
