"""Stored answers and `--fix`: in a real kernel, under nbconvert and in Chromium."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from jupyter_wes.conversation.moves import follow_move
from jupyter_wes.conversation.store import ConversationStore
from tests.standin import Fail, Reply
from tests.support.asking import SETTLEMENT, everything, set_settings
from tests.support.jupyter import wait_for
from tests.support.projects import write_notebook

LOAD = "%load_ext jupyter_wes"
STORED = "Stored answer from "
RELEASES = Path(__file__).parents[1] / "compatibility/releases"


def edit(old, new, path="shop/orders.py"):
    return Reply(tools=[("edit", {"path": path, "old": old, "new": new})])


def change(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def questions(model):
    return [request for request in model.requests if SETTLEMENT not in everything(request)]


def cells_of(kernel):
    """Runs code as a front end does that names its cells."""

    def run(cell_id, code):
        kernel.client.session.metadata = {"cellId": cell_id}
        return kernel.text(code)

    run("load", LOAD)
    return run


@pytest.fixture
def kernel(kernel, shop):
    write_notebook(shop / "a.ipynb", "print('one')", "%wes explain `total`")
    return kernel


def test_an_unchanged_cell_is_replayed_and_says_what_has_changed(shop, kernel, restart, model, wes, workspace):
    run, question, orders = cells_of(kernel), "%wes explain `total`", shop / "shop/orders.py"
    model.script("It **sums**.", "Afresh.", "A twin.", "A", "B", "C", "Other.", "Back.", "Anew.")
    run("c1", "import os; print(os.environ.get('N', 1), object())")
    run("c2", question)
    cost = wes.cost().cost
    run("c1", "import os; print(os.environ.get('N', 1), object())")
    change(orders, "def total", "# Moved down.\ndef total")
    change(orders, "UNRELATED", "STILL UNRELATED")
    replay = run("c2", "%wes --yes explain `total`")
    assert replay.startswith(STORED)
    assert all(part in replay for part in ("claude-sonnet-5-6", f"${cost:.4f} then", "It **sums**."))
    assert "Changed" not in replay
    run("x", "os.environ['N'] = '2'")
    run("c1", "import os; print(os.environ.get('N', 1), object())")
    change(orders, "return sum(prices)\n", "return sum(prices)\n    pass\n")
    assert "Changed since: the output of the cell above, total in shop/orders.py.\n" in run("c2", question)
    run("c1", "2")
    assert "Changed since: the cell above, total" in run("c2", question)
    assert ConversationStore(workspace).listed()[0].turns == len(model.requests) == 1

    assert STORED not in run("c2", "%wes --fresh explain `total`")
    assert run("c2", question).endswith("again.\n\nAfresh.")
    change(orders, "    pass\n", "")  # The second turn did not send it again, but rests on it.
    assert "total in shop/orders.py" in run("c2", question)
    assert run("twin", question).startswith("A twin.")
    loop = "for _ in range(2):\n    %wes more\n%wes more"
    run("loop", loop)
    assert [part[-1] for part in run("loop", loop).split(STORED)[1:]] == ["A", "B", "C"]
    run("c2", "%wes something else")
    assert run("c2", question).startswith("Back.")
    assert all("Not sent" in run("c3", "%wes --context why") for _ in range(2))

    run("new", "%wes --new --mode read-only start over")
    assert run("new", "%wes --new --mode read-only start over").endswith("Anew.")
    assert len(ConversationStore(workspace).listed()) == 2
    assert "The mode is read-only" in run("p", "%wes /permissions")
    assert "in the mode auto" in run("m", "%wes --mode auto")
    assert "The mode is auto" in run("p", "%wes /permissions")
    number = run("r", "%wes /remember Money is always Decimal.").split()[2].rstrip("):")
    run("f", f"%wes /forget {number}")
    assert "It was not done again" in run("f", f"%wes /forget {number}")
    assert "--fresh goes with a question" in run("bad", "%wes --fresh")
    assert "The mode" in run("bad", "%wes --mode wild x")

    shutil.move(shop / "a.ipynb", shop / "b.ipynb")
    follow_move(shop / "a.ipynb", shop / "b.ipynb")
    run = cells_of(restart("b.ipynb"))
    assert run("twin", question).endswith("A twin.")
    ConversationStore(workspace).delete(ConversationStore(workspace).listed()[-1].id)
    model.script("Asked again.")
    assert run("twin", question).startswith("Asked again.")


def test_edits_are_never_repeated_however_their_turn_ended(shop, kernel, model):
    run, orders = cells_of(kernel), shop / "shop/orders.py"
    model.script(Fail(403), edit("sum(prices)", "sum(prices) + 1"), "Added.")
    run("c2", "%wes --yes add one to `total`")
    assert "Added." in run("c2", "%wes --yes add one to `total`")
    replay = run("c2", "%wes add one to `total`")
    assert "It edited shop/orders.py then. Nothing is repeated." in replay
    assert "Changed" not in replay

    model.script(edit("+ 1", "+ 1 + 2"), Reply("Half of it.", hold=threading.Event()))
    interrupter = threading.Thread(
        target=lambda: wait_for(lambda: len(model.requests) == 5) and kernel.manager.interrupt_kernel()
    )
    interrupter.start()
    assert "interrupted" in run("two", "%wes --yes add two")
    interrupter.join()
    assert "did not finish" in run("two", "%wes --yes add two")
    assert "Took back" in run("undo", "%wes /undo")
    assert "It was not done again" in run("undo", "%wes /undo")
    assert "sum(prices) + 1\n" in orders.read_text()

    set_settings("turn_limit = 0")
    model.script(edit("+ 1", "+ 1 + 3"), "Three added.")
    run("three", "%wes --yes add three")
    for _ in range(2):
        shown = run("on", "%wes --continue --yes")
    assert "Three added." in shown
    for cell, code in (("three", "%wes --yes add three"), ("on", "%wes --continue --yes")):
        replay = run(cell, code)
        assert all(part in replay for part in (STORED, "It edited shop/orders.py", "Three added."))
    assert len(model.requests) == 7
    assert "sum(prices) + 1 + 3\n" in orders.read_text()


def test_fix_is_about_the_nearest_failed_cell_or_the_last_error(shop, kernel, model):
    def asked():
        blocks = [block["text"] for block in model.requests[-1]["messages"][-1]["content"]]
        return blocks[0], blocks[-1]

    failing = "from shop.orders import total\ntotal(None)"
    write_notebook(shop / "a.ipynb", failing, "fine = 1", "%wes --fix", "1 / 0")
    run = cells_of(kernel)
    for _ in range(2):
        assert "There is nothing to fix" in run("c3", "%wes --fix")
    for cell, code in (("c1", failing), ("c2", "fine = 1"), ("c4", "1 / 0")):
        run(cell, code)
    model.script("One.", "Two.", "Three.", "Four.")
    run("c3", "%wes --fix")
    code, question = asked()
    assert question == "Fix the error in this cell."
    assert all(part in code for part in ("@@ a.ipynb cell 1", "TypeError", "def total"))
    assert run("c3", "%wes --fix").startswith("Two.")
    run("c1", "mended = 1")
    run("c3", "%%wes --fix Keep it\nshort.")
    code, question = asked()
    assert question == "Fix the error in this cell. Keep it\nshort."
    assert all(part in code for part in ("@@ a.ipynb cell 4", "ZeroDivisionError"))
    run("c4", "1 / 1")
    assert "There is nothing to fix" in run("c3", "%wes --fix")
    run("unsaved", "{}['tea']")
    run("as-in-ipython-8", "get_ipython().history_manager.exceptions.clear()")
    run("unsaved-too", "%wes --fix")
    assert "KeyError: 'tea'" in asked()[0]


def test_a_second_fix_is_billed_only_after_another_run_or_an_undo(shop, kernel, model):
    failing = "from shop.orders import total\ntotal(None)"
    write_notebook(shop / "a.ipynb", failing, "%wes --fix --yes")
    run = cells_of(kernel)
    mends = [edit("total(None)", "total([])", "a.ipynb"), edit("sum(prices)", "sum(prices or ())")]
    for mend, refusal in zip(mends, ["Cell 1 has been changed since it failed", "Nothing is repeated"], strict=True):
        run("c1", failing)
        for _ in range(2):
            model.script(mend, "Mended.")
            assert STORED not in run("c2", "%wes --fix --yes")
            assert refusal in run("c2", "%wes --fix --yes")
            run("undo", "%wes --fresh /undo")
    assert len(model.requests) == 8


@pytest.mark.spawns
def test_a_copy_of_a_notebook_asks_for_itself_once_its_code_differs(shop, restart, model):
    def run_all(name, region, outputs=()):
        sources = [f"region = {region!r}", "print(len(region))", "%wes sum this up"]
        write_notebook(shop / name, *sources[:2], {"source": sources[2], "outputs": list(outputs)})
        kernel = restart(name)
        run = cells_of(kernel)
        run("c1", sources[0])
        run("c2", sources[1])
        kernel.client.session.metadata = {"cellId": "c3"}
        return kernel.run(sources[2])

    model.script("Northern.", "Southern.")
    north = run_all("north.ipynb", "north")
    for name, region, expected in (
        ("south.ipynb", "north", "again.\n\nNorthern."),
        ("south.ipynb", "south", "Southern."),
        ("north.ipynb", "other", "Changed since: region in this notebook.\n\nNorthern."),
    ):
        assert expected in run_all(name, region, north)[0]["data"]["text/plain"]


@pytest.mark.spawns
def test_vs_code_has_other_ids_each_time_and_a_console_replays_nothing(shop, restart, model):
    write_notebook(shop / "a.ipynb", LOAD, "x = 1", "%wes why?", "y = 2", "%wes why?")
    model.script("First.", "Second.", "One.", "Two.")
    sources = [None, "x = 1", "%wes why?", "y = 2", "%wes why?"]
    for window, order in enumerate([(1, 2, 3, 4), (3, 4, 1, 2)]):
        run = cells_of(restart())
        run("setup", f"__vsc_ipynb_file__ = {str(shop / 'a.ipynb')!r}")
        shown = {n: run(f"vscode-notebook-cell:/a.ipynb#W{window}{n}", sources[n]) for n in order}
    assert shown[2].endswith("again.\n\nFirst.")
    assert shown[4].endswith("again.\n\nSecond.")
    run("", "del __vsc_ipynb_file__")
    assert [run("", "%wes and?")[:4] for _ in range(2)] == ["One.", "Two."]


def nbconvert(file):
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to", "notebook", "--stdout", str(file)]
    executed = nbformat.reads(subprocess.run(command, capture_output=True, text=True, check=True).stdout, 4)
    return [output.data for cell in executed.cells for output in cell.get("outputs", []) if "data" in output]


@pytest.mark.timeout(480)  # Two servers and four kernels.
def test_the_answer_travels_in_the_notebook(shop, start_lab, model, monkeypatch, tmp_path):
    file = shop / "a.ipynb"
    code = "from shop.orders import total\ndisplay(total([1, 2]), object())"
    write_notebook(file, code, "%wes what is this?", "%wes --yes add one to `total`", "print('the end')")
    model.script("A <b>sum</b>, **three**.", edit("def archive", "def attic"), "Done.")
    lab = start_lab().open("a.ipynb")
    lab.command("notebook:run-all-cells")
    expect(lab.output(4)).to_contain_text("the end", timeout=90_000)
    lab.cells.nth(1).get_by_role("button", name="Add the cell").click()
    assert lab.sources()[:2] == [LOAD, code]
    lab.command("notebook:restart-run-all")
    lab.page.locator(".jp-Dialog .jp-mod-accept").click()
    expect(lab.output(4)).to_contain_text("It edited shop/orders.py then")
    expect(lab.output(3)).to_contain_text(STORED)
    expect(lab.page.locator(".jp-OutputArea .wes-notice")).to_have_count(0)
    expect(lab.page.locator(".wes-load-offer")).to_have_count(0)
    expect(lab.output(1)).to_be_empty()
    lab.command("docmanager:save")
    wait_for(lambda: STORED in file.read_text())
    assert str(tmp_path) not in file.read_text()
    kept = json.loads(file.read_text())["cells"][2]["outputs"][0]["metadata"]["wes"]
    assert kept["answers"][0]["text"] == "A <b>sum</b>, **three**."

    monkeypatch.setenv("WES_HOME", str(tmp_path / "colleague"))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    clone = shutil.copytree(shop, tmp_path / "clone")
    (clone / "a.ipynb").rename(clone / "renamed.ipynb")
    *_, first, second = nbconvert(clone / "renamed.ipynb")
    assert "A &lt;b&gt;sum&lt;/b&gt;, <strong>three</strong>." in first["text/html"]
    assert "Changed" not in first["text/plain"] + second["text/plain"]
    monkeypatch.setenv("WES_HOME", str(tmp_path / "another colleague"))
    colleague = start_lab().open("a.ipynb")
    colleague.type_cell(2, "print('other')")
    colleague.run_cell(3)
    expect(colleague.output(3)).to_contain_text("Changed since: the cell above.")
    colleague.command("notebook:duplicate-below")
    colleague.run_cell(4)
    expect(colleague.output(4)).to_contain_text("No model is connected")
    colleague.command("notebook:clear-all-cell-outputs")
    colleague.save()
    assert "three" not in file.read_text()
    colleague.run_cell(3)
    expect(colleague.output(3)).to_contain_text(STORED)
    assert len(questions(model)) == 3


def test_answers_in_a_cell_s_metadata_move_to_the_output_or_are_cleared_with_it(shop, start_lab, model):
    for release in ("0.1.0", "0.2.0"):
        shared = json.loads((RELEASES / release / "shop/shared.ipynb").read_bytes())["cells"][1]
        cell = {"source": shared["source"], "metadata": shared["metadata"]}
        write_notebook(shop / f"{release}.ipynb", "print('one')", cell)
    lab = start_lab().open("0.1.0.ipynb")
    lab.run_cell(2)
    expect(lab.output(2)).to_contain_text("It sums the prices.")
    lab.page.get_by_role("button", name="No thanks").click()  # The offer comes when the run has ended.
    lab.save()
    saved = json.loads((shop / "0.1.0.ipynb").read_text())["cells"][1]
    assert "wes" not in saved["metadata"]
    assert "wes" in saved["outputs"][0]["metadata"]
    lab.open("0.2.0.ipynb").command("notebook:clear-all-cell-outputs")
    lab.save()
    assert "sums" not in (shop / "0.2.0.ipynb").read_text()
    assert model.requests == []


def test_in_lab_markdown_hides_no_error_and_a_mended_cell_is_not_fixed_again(shop, start_lab, model):
    prose = {"cell_type": "markdown", "source": "That went wrong."}
    write_notebook(shop / "a.ipynb", "{}['tea']", prose, "%wes why does this fail?", "%wes --fix")
    model.script("There is no tea.")
    lab = start_lab().open("a.ipynb")
    lab.run_cell(1)
    expect(lab.output(1)).to_contain_text("KeyError")
    lab.run_cell(3)
    expect(lab.output(3)).to_contain_text("There is no tea.")
    assert "KeyError: 'tea'" in everything(model.requests[0])
    lab.type_cell(1, "{}.get('tea')")
    lab.run_cell(4)
    expect(lab.output(4)).to_contain_text("Cell 1 has been changed since it failed.")
    assert len(model.requests) == 1
