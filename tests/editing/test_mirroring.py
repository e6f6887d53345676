import pytest

from jupyter_wes.syntax.document import read_document
from tests.support.asking import call_tool, set_settings, tool_context
from tests.support.text_notebooks import CELLS, EXPORTED, MYST, PERCENT, write_nbdev, write_pair


@pytest.fixture
def edit(wes, workspace):
    def edit(path, old, new):
        set_settings('mode = "auto"\n')
        wes.index()
        result = call_tool(tool_context(workspace), "edit", path=path, old=old, new=new)
        assert not result.is_error, result.text
        return result.text

    return edit


def cells(file):
    return [part.text for part in read_document(file).parts]


@pytest.mark.parametrize("in_notebook", [True, False])
@pytest.mark.parametrize(("old", "new"), [("    return 2 * x", "    x += 1\n\n    return x"), ("scale(1)", "scale(5)")])
@pytest.mark.parametrize(("path", "text", "formats"), [("a.py", PERCENT, "ipynb,py"), ("a.md", MYST, "ipynb,md:myst")])
def test_an_edit_goes_to_both_sides_of_a_pair(root, edit, path, text, formats, old, new, in_notebook):
    write_pair(root, path, text, formats)
    edited, other = ("a.ipynb", path) if in_notebook else (path, "a.ipynb")
    assert f"The same change went to {other}" in edit(edited, old, new)
    assert (root / path).read_text() == text.replace(old, new)
    assert cells(root / "a.ipynb") == [cell.replace(old, new) for cell in CELLS]


@pytest.mark.parametrize(("old", "new"), [("print(y)", "print(y)\n\n# %%\ny"), ("3 * x", "4 * x")])
def test_a_new_cell_or_code_that_differs_is_left_to_jupytext(root, edit, old, new):
    write_pair(root, text=PERCENT.replace("2 * x", "3 * x"))
    assert "`jupytext --sync a.py`" in edit("a.py", old, new)
    assert cells(root / "a.ipynb") == list(CELLS)


@pytest.mark.parametrize("path", ["lib/core.py", "nbs/00_core.ipynb"])
def test_an_exported_cell_and_its_module_change_together(root, edit, path):
    write_nbdev(root)
    assert "nbs/index.ipynb" in edit(path, "def scale(x):", "def scale(x, by):")
    assert (root / "lib/core.py").read_text() == EXPORTED.replace("scale(x):", "scale(x, by):")
    assert cells(root / "nbs/00_core.ipynb")[0] == "#| export\ndef scale(x, by):\n    return 2 * x"


def test_a_cell_that_is_not_exported_concerns_no_module(root, edit):
    write_nbdev(root)
    assert "core.py" not in edit("nbs/00_core.ipynb", "== 2", "> 1")
