"""`%wes` under the tools that run a whole notebook: nbconvert, `jupyter execute`, nbclient and papermill."""

import json
import shutil
import subprocess
import sys

import nbformat
import pytest

from jupyter_wes.conversation.store import ConversationStore
from tests.standin import Reply
from tests.support.asking import edit, everything
from tests.support.projects import write_notebook

pytestmark = pytest.mark.spawns

LOAD = "%load_ext jupyter_wes"
QUESTION = "%wes sum this up"
STORED = "Stored answer from "


def write_report(file, region, *more):
    write_notebook(file, LOAD, f"region = {region!r}", "print(len(region))", QUESTION, *more)


def shown(cell):
    return "".join("".join(o.get("text") or o.get("data", {}).get("text/plain", "")) for o in cell["outputs"])


def answer_in(file, position=4):
    return shown(nbformat.read(file, 4).cells[position - 1])


def tool(*arguments, folder):
    subprocess.run([sys.executable, "-m", "jupyter", *arguments], cwd=folder, capture_output=True, check=True)


@pytest.fixture
def execute(restart, shop):
    """As a script does with nbclient, or with papermill if there are `parameters`. Gives each cell's text."""

    def execute(name, parameters="", save_as=None):
        kernel = restart()
        notebook = json.loads((shop / name).read_text())
        cells = notebook["cells"]
        if parameters:
            injected = {"id": "injected", "metadata": {"tags": ["injected-parameters"]}}
            cells.insert(2, cells[0] | injected | {"source": f"# Parameters\n{parameters}\n"})
            notebook["metadata"]["papermill"] = {"input_path": name, "output_path": save_as}
        kernel.client.allow_stdin = False
        try:
            for cell in cells:
                cell["outputs"] = kernel.run(cell["source"]) if cell["cell_type"] == "code" else []
        finally:
            kernel.client.allow_stdin = True
        if save_as:
            (shop / save_as).write_text(json.dumps(notebook))
        return [shown(cell) for cell in cells]

    return execute


@pytest.mark.timeout(300)  # Six kernels.
def test_notebooks_in_one_command_keep_their_own_answers_which_go_with_the_outputs(shop, model, monkeypatch, tmp_path):
    north, south = shop / "north.ipynb", shop / "south.ipynb"
    write_report(north, "same", "'north'")  # They differ only below the question.
    write_report(south, "same", "'south'")
    model.script("Northern.", "Southern.")
    tool("execute", "--inplace", "north.ipynb", "south.ipynb", folder=shop)
    assert [answer_in(file)[:9] for file in (north, south)] == ["Northern.", "Southern."]
    assert "Northern." not in everything(model.requests[1])

    monkeypatch.setenv("WES_HOME", str(tmp_path / "colleague"))
    for _ in range(2):  # First from the files, and then from the copy under the home.
        tool("nbconvert", "--execute", "--inplace", "south.ipynb", "north.ipynb", folder=shop)
        assert [answer_in(file).partition("again.\n\n")[2] for file in (north, south)] == ["Northern.", "Southern."]
        tool("nbconvert", "--clear-output", "*.ipynb", folder=shop)
        assert "ern." not in north.read_text() + south.read_text()
    assert len(model.requests) == 2


def test_a_copy_with_another_cell_asks_for_itself_and_hears_nothing_of_the_original(shop, execute, model, workspace):
    write_report(shop / "north.ipynb", "north")
    model.script("Northern.", "Southern.")
    execute("north.ipynb", save_as="north.ipynb")
    (shop / "south.ipynb").write_text((shop / "north.ipynb").read_text().replace("'north'", "'south'"))
    assert execute("south.ipynb")[-1].startswith("Southern.")
    assert "north" not in everything(model.requests[1]).lower()
    assert execute("north.ipynb")[-1].endswith("again.\n\nNorthern.")
    assert execute("south.ipynb")[-1].endswith("again.\n\nSouthern.")
    store = ConversationStore(workspace)
    assert [store.current(name) for name in ("", "north.ipynb", "south.ipynb")] == [None] * 3


def test_notebooks_that_cannot_be_told_apart_take_neither_s_answer(shop, execute, model, monkeypatch, tmp_path):
    model.script("Northern.", "Southern.", "Of the part that they share.")
    for name in ("north", "south"):
        write_report(shop / "new.ipynb", "same", repr(name))
        monkeypatch.setenv("WES_HOME", str(tmp_path / name))
        execute("new.ipynb", save_as=f"../{name}.ipynb")
    (shop / "new.ipynb").unlink()
    for name in ("north", "south"):
        shutil.move(tmp_path / f"{name}.ipynb", shop)
    assert execute("south.ipynb")[3].startswith("Of the part")
    assert execute("south.ipynb")[3].endswith("again.\n\nOf the part that they share.")


@pytest.mark.parametrize("template", ["report.ipynb", "far/away/report.ipynb"])
def test_each_set_of_parameters_is_asked_once(shop, execute, model, template):
    write_report(shop / template, "default")
    model.script("Northern.", "Southern.", "By default.")
    for is_stored in (False, True):
        for region, answer in (("north", "Northern."), ("south", "Southern."), ("", "By default.")):
            *_, text = execute(template, region and f"region = {region!r}", region and f"{region}.ipynb")
            assert answer in text
            assert text.startswith(STORED) == is_stored
    north = everything(model.requests[0])
    assert "region = 'north'" in north
    assert "'default'" not in north


@pytest.mark.parametrize(
    "act",
    [
        edit("shop/orders.py", "sum(prices)", "sum(prices) + 1"),
        ("shell", {"command": "echo + 1 >> shop/orders.py"}),
        ("run", {"code": "with open('shop/orders.py', 'a') as file: file.write('+ 1')"}),
    ],
    ids=["edit", "command", "code"],
)
def test_new_parameters_ask_again_but_repeat_no_edit(shop, execute, model, act, monkeypatch, tmp_path):
    write_notebook(shop / "report.ipynb", LOAD, "region = ''", "%wes --yes add one", "%wes /permissions")
    model.script(*(reply for name in ("Northern.", "Southern.", "Western.") for reply in (Reply(tools=[act]), name)))
    execute("report.ipynb", "region = 'north'")
    *_, south, permissions = execute("report.ipynb", "region = 'south'", save_as="south.ipynb")
    assert all(part in south for part in ("read-only", "Southern."))
    assert "The mode is ask" in permissions
    assert execute("report.ipynb", "region = 'north'")[3].endswith("Northern.")

    monkeypatch.setenv("WES_HOME", str(tmp_path / "colleague"))
    (shop / "south.ipynb").write_text((shop / "south.ipynb").read_text().replace("'south'", "'west'"))
    assert "Western." in execute("south.ipynb")[3]
    assert (shop / "shop/orders.py").read_text().count("+ 1") == 1


def test_code_that_only_computes_runs_for_each_set_of_parameters(shop, execute, model):
    write_notebook(shop / "report.ipynb", LOAD, "region = ''", "open('data.csv', 'w').close()", "%wes --yes look")
    for region in ("north", "south"):
        model.script(Reply(tools=[("run", {"code": "region.upper()"})]), "Seen.")
        execute("report.ipynb", f"region = {region!r}")
        assert region.upper() in everything(model.requests[-1])


def test_new_data_asks_again_also_behind_markdown_but_not_for_a_colleague(shop, execute, model, monkeypatch, tmp_path):
    heading = {"cell_type": "markdown", "source": "## Summary"}
    write_notebook(shop / "a.ipynb", LOAD, "import os; print(os.environ['REGION'])", heading, QUESTION)
    model.script("Northern.", "Southern.")
    for region, answer in (("north", "Northern."), ("south", "Southern."), ("north", "again.\n\nNorthern.")):
        monkeypatch.setenv("REGION", region)
        assert answer in execute("a.ipynb", save_as="a.ipynb")[-1]
    monkeypatch.setenv("WES_HOME", str(tmp_path / "colleague"))
    monkeypatch.setenv("REGION", "west")
    assert execute("a.ipynb")[-1].endswith("Changed since: the output of the cell above.\n\nNorthern.")


def test_the_markdown_above_a_question_is_part_of_it(shop, execute, model):
    model.script("Northern.", "Southern.")
    for region in ("north", "south"):
        prose = {"cell_type": "markdown", "source": f"Sales in the {region}."}
        write_notebook(shop / "a.ipynb", LOAD, "sales = 12", prose, QUESTION)
        assert execute("a.ipynb")[-1].startswith(f"{region.title()}ern.")
        assert all(part in everything(model.requests[-1]) for part in ("sales = 12", prose["source"]))
        assert "Changed" not in execute("a.ipynb")[-1]
    assert len(model.requests) == 2


def test_a_question_added_to_a_report_follows_the_stored_ones(shop, execute, model):
    write_report(shop / "a.ipynb", "north", QUESTION, "%wes --new /remember Money is always Decimal.")
    model.script("First.", "Second.", "Third.")
    execute("a.ipynb")
    assert "It was not done again" in execute("a.ipynb")[-1]
    write_report(shop / "a.ipynb", "north", QUESTION, "%wes and why?")
    *_, first, second, third = execute("a.ipynb")
    assert (first[-6:], second[-7:], third[:6]) == ("First.", "Second.", "Third.")
    assert all(answer in everything(model.requests[-1]) for answer in ("First.", "Second."))


def test_fix_is_sent_the_cell_that_changed_the_object(shop, execute, model):
    cells = ("stock = dict(tea=1, rice=2)", "shelf = stock", "shelf.pop('tea')", "unrelated = 1", "stock['tea']")
    write_notebook(shop / "a.ipynb", LOAD, *cells, "%wes --fix")
    model.script("It was popped.")
    execute("a.ipynb")
    assert "shelf.pop('tea')" in everything(model.requests[0])
    assert "unrelated = 1" not in everything(model.requests[0])


def test_fix_in_a_report_is_billed_once(shop, execute, model):
    write_notebook(shop / "a.ipynb", LOAD, "1 / 0", {"cell_type": "markdown", "source": "Oh."}, "%wes --fix")
    model.script("Do not divide by zero.")
    assert [execute("a.ipynb")[-1].startswith(STORED) for _ in range(2)] == [False, True]
    assert "ZeroDivisionError" in everything(model.requests[0])
