"""What a request tells of stale cells and of a variable's history, from a real journal."""

import pytest

from jupyter_wes.context.layout import notices
from jupyter_wes.kernel.inspection.kernel import ThisKernel
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document, Part
from tests.context.slices import text
from tests.support.asking import set_settings
from tests.support.shells import notebook_in

WHY = "why did the coefficient fall from 167 to 44.6"
LOAD = "import pandas as pd\ndaily = pd.DataFrame({'temp': range(310), 'season': ['dry'] * 215 + ['wet'] * 95})"
FILTER = "daily = daily[daily.season != 'wet']"
CONVERT = "daily['temp'] = daily['temp'] * 1.8 + 32"


@pytest.fixture
def notebook(root):
    with notebook_in(root) as notebook:
        yield notebook


@pytest.fixture
def ask(notebook, choose):
    """Each question knows what the earlier ones sent. `outputs` are by the cells' ids."""
    sent = []

    def ask(question="explain this", active=None, outputs=(), **steering):
        cells = enumerate(notebook.cells.items(), 1)
        parts = tuple(Part(code, at, id=id, output=dict(outputs).get(id, "")) for at, (id, code) in cells)
        view = NotebookView("a.ipynb", Document(parts), active or len(parts), ThisKernel(notebook.shell))
        chosen = choose(question, view, sent=tuple(sent), **steering)
        sent.extend(chosen.items)
        return chosen

    return ask


def state(chosen):
    return [item.text for item in chosen.items if item.name.startswith(("<warning", "<history", "<code of"))]


@pytest.fixture
def spoiled(notebook):
    notebook.run_all(LOAD, FILTER, CONVERT)
    notebook.run(id="c3")
    notebook.run_all("x = daily[['temp']]", "coefficient = x.temp.mean()", "alone = 1")
    del notebook.cells["c2"]
    return notebook


@pytest.mark.parametrize(
    ("question", "active", "outputs"),
    [(WHY, 4, {}), (WHY, 5, {}), ("why is it 44.6 now?", 5, {"c5": "44.6127"}), ("is `x` right?", 5, {})],
)
def test_a_deleted_filter_and_a_double_conversion_are_in_the_first_request(spoiled, ask, question, active, outputs):
    sent = text(ask(question, active, outputs))
    assert "`daily`: 310 rows from cell 1; 215 after a cell since deleted; `temp` rewritten twice by cell 2." in sent
    assert f"a cell since deleted\n{FILTER}\n" in sent
    assert CONVERT in sent
    assert "Cell 2 is out of date: ran again on its own change to `daily`." in sent
    assert "Also out of date: cell" in sent


def test_it_is_told_once_where_it_matters_and_again_when_it_recurs(spoiled, ask):
    assert state(ask(active=5)) == state(ask("how do I merge two frames?")) == state(ask("thanks")) == []
    assert len(notices(ask(WHY))) == 2
    assert state(ask(WHY)) == []
    for id in spoiled.cells:
        spoiled.run(id=id)
    assert state(ask(WHY)) == ["No cell is out of date."]
    spoiled.run(id="c6")
    assert state(ask(WHY)) == []
    spoiled.run(id="c3")
    assert "Cell 2 is out of date: ran again on its own change to `daily`." in state(ask(WHY))


def test_a_notebook_that_is_up_to_date_costs_nothing_and_an_edit_has_no_history(notebook, ask):
    notebook.run_all(LOAD, FILTER, CONVERT, "daily.temp.mean()")
    notebook.run(id="c4")
    assert state(ask()) == []
    notebook.cells["c2"] = FILTER.replace("wet", "dry")
    assert state(ask()) == ["Cell 2 is out of date: edited since it ran.", "Also out of date: cells 3-4."]


def test_a_warning_lists_the_stale_cells_that_the_question_is_not_about_too(notebook, ask):
    notebook.run_all(LOAD, FILTER, "len(daily)", "daily.temp.mean()")
    notebook.cells["c2"] = FILTER.replace("wet", "dry")
    assert state(ask()) == ["Cell 2 is out of date: edited since it ran.", "Also out of date: cells 3-4."]


def test_only_an_output_that_this_kernel_did_not_make_is_dated(notebook, ask):
    notebook.cells["old"] = "print(44.6)"
    assert "@@ output of cell 1 (from an earlier kernel)\n44.6" in text(ask(outputs={"old": "44.6"}))
    notebook.run(id="old")
    assert "@@ output of cell 1 (changed" in text(ask(outputs={"old": "44.60"}))


@pytest.mark.parametrize(
    "gone",
    [
        "word = 'teapot'",
        "word = 'teapot'  # It is teapot.\ndaily = daily.head(5)",
        "# teapot\nword = dict(a='teapot')\ndaily = daily.head(5)  # Or teapot.",
        "word = 1\ndaily = daily.head(5).assign(password='teapot77')",
        'word = """\nteapot, daily\n"""\ndaily = daily.head(5)',
    ],
)
def test_a_deleted_cell_does_not_give_its_secret_away(notebook, ask, gone):
    notebook.run_all(LOAD, gone, "len(daily), len([word])")
    del notebook.cells["c2"]
    sent = text(ask())
    assert "a cell since deleted\nword = " in sent
    assert "teapot" not in sent


def test_the_keys_of_a_dict_are_values(notebook, ask):
    notebook.run_all("ages = {}", "ages['ann'.title()] = 3", "len(ages)")
    del notebook.cells["c2"]
    sent = text(ask())
    assert ("1 item added by a cell since deleted" in sent, "ann" in sent.lower()) == (True, False)
    set_settings("send_values = true")
    assert "`Ann` added" in text(ask())


def test_a_private_file_is_not_named(root, notebook, ask):
    files = [root / "passwords.txt", root / "public.txt"]
    for file in files:
        file.write_text("1")
    notebook.run("import glob, pathlib\nsize = sum(len(pathlib.Path(p).read_text()) for p in glob.glob('p*.txt'))")
    for file in files:
        file.write_text("22")
    assert state(ask()) == ["Cell 1 is out of date: a private file changed; public.txt changed."]


def test_a_dropped_cell_takes_its_earlier_versions_along(notebook, ask):
    notebook.run_all(LOAD, "daily = daily.head(77)")
    notebook.run("daily = daily.tail(5)", id="c2")
    assert "head(77)" not in text(ask(dropped=("a.ipynb::<cell 2>",)))
    assert "an earlier version of cell 2\ndaily = daily.head(77)" in text(ask())
