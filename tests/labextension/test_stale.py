"""Marks, Run stale, the diff of results and a variable's history in real Chromium, with no model and no sidebar."""

import json
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from tests.labextension.test_kernels import add_kernel
from tests.support.environments import python_of
from tests.support.jupyter import Lab, NotebookTab, wait_for
from tests.support.projects import write_notebook

pytestmark = pytest.mark.spawns

PIXELS = [
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
]
MARKED = """() => jupyterapp.shell.currentWidget.content.widgets.flatMap(
    (cell, index) => cell.node.querySelector('.wes-mark') ? [index + 1] : [])"""
COUNTS = "jupyterapp.shell.currentWidget.model.sharedModel.cells.map(cell => cell.execution_count)"


def expect_marks(lab, *positions):
    with suppress(AssertionError):
        wait_for(lambda: lab.page.evaluate(MARKED) == list(positions), 15)
    assert lab.page.evaluate(MARKED) == list(positions), notice(lab).all_inner_texts()


def card(lab, position):
    lab.cells.nth(position - 1).get_by_role("button", name="Out of date").hover()
    return lab.cells.nth(position - 1).locator(".wes-mark-card:popover-open")


def run_all(lab):
    assert lab.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")


def answer(lab, label):
    lab.page.locator(".jp-Dialog").get_by_role("button", name=label, exact=True).click()


def run_stale(lab, *positions):
    lab.page.get_by_role("button", name="Run stale").click()
    expect(lab.page.locator(".wes-run-plan b")).to_have_text([f"Cell {position}" for position in positions])
    answer(lab, "Run")


def notice(lab):
    return lab.page.locator(".wes-foot-line")


def test_marks_refresh_results_and_history(root, start_lab):
    (root / "prices.py").write_text("def total(xs):\n    return sum(xs)\n")
    (root / "teas.txt").write_text("1 2 3")
    write_notebook(
        root / "a.ipynb",
        "import prices",
        "teas = [int(word) for word in open('teas.txt').read().split()]",
        "teas.append(10)",
        "bill = prices.total(teas)\nprint('<img src=x onerror=alert(1)>' * (bill > 16), bill)",
        f"display({{'image/png': {PIXELS}[bill > 16]}}, raw=True)",
        "print('unrelated')",
    )
    lab = start_lab().open("a.ipynb")
    page = lab.page
    run_all(lab)
    page.get_by_role("button", name="Run stale").click()
    expect(notice(lab)).to_have_text("No cell is out of date.")

    # A change that leaves the value the same spares the cell below.
    editor = lab.cells.nth(3).locator(".cm-editor").bounding_box()
    (root / "prices.py").write_text("def total(xs):\n    return sum(list(xs))\n")
    expect_marks(lab, 4, 5)
    assert lab.cells.nth(3).locator(".cm-editor").bounding_box() == editor
    expect(card(lab, 4)).to_contain_text("total changed in prices.py")
    expect(page.locator(".wes-stale-count")).to_have_text("2")
    card(lab, 5).get_by_role("button", name="cell 4").click()
    assert page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex") == 3
    run_stale(lab, 4, 5)
    expect(notice(lab)).to_contain_text("Ran 1 cell. The output is the same; no variable changed.")
    assert page.evaluate(COUNTS) == [1, 2, 3, 7, 5, 6]
    expect_marks(lab)

    (root / "prices.py").write_text("def total(xs):\n    return 2 * sum(xs)\n")
    (root / "teas.txt").write_text("1 2 3 4")
    expect_marks(lab, 2, 3, 4, 5)
    lab.choose_in_menu(lab.cells.nth(4).locator(".jp-InputPrompt"), "Run what this needs")
    expect(page.locator(".jp-Dialog")).to_contain_text("Reload prices.")
    answer(lab, "Run")
    expect(notice(lab)).to_contain_text("Ran 4 cells. 2 of 2 outputs changed; 2 variables changed.")
    notice(lab).get_by_role("button", name="Details").click()
    details = page.locator(".wes-foot-details")
    expect(details).to_contain_text("<img src=x onerror=alert(1)> 40")
    assert [image.get_attribute("src").partition(",")[2] for image in details.locator("img").all()] == PIXELS
    notice(lab).get_by_role("button", name="Close").click()

    page.evaluate("jupyterapp.shell.currentWidget.model.sharedModel.deleteCell(2)")
    expect_marks(lab, 3, 4)
    lab.save()
    assert all(set(cell["metadata"]) <= {"trusted"} for cell in json.loads((root / "a.ipynb").read_text())["cells"])
    lab.cells.nth(2).get_by_role("button", name="Out of date").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".wes-history li")).to_have_text(["4 items from cell 2", "5 after a cell since deleted"])
    answer(lab, "Rebuild…")
    answer(lab, "Run")
    expect(notice(lab)).to_contain_text("Ran ")
    lab.cells.nth(1).locator(".cm-line").click(button="right", position={"x": 15, "y": 8})
    page.get_by_role("menuitem", name="History of teas").click()
    expect(page.locator(".wes-history li")).to_have_text(["4 items from cell 2"])
    expect(page.locator(".jp-Dialog")).to_contain_text("It is what a fresh run from the top gives.")
    answer(lab, "Close")

    lab.type_cell(5, "import sys\nprint([name for name in ('jupyter_wes.agent', 'pydantic') if name in sys.modules])")
    lab.run_cell(5)
    expect(lab.output(5)).to_have_text("[]")
    expect(notice(lab)).to_have_text("")
    expect(lab.sidebar).to_be_hidden()


def test_a_refresh_stops_at_an_act_an_error_an_interrupt_and_an_edit(root, start_lab):
    wait = "import os, time\nprint('begun')\nwhile n >= 3 and not os.path.exists('go'): time.sleep(0.01)"
    write_notebook(root / "a.ipynb", "n = 1", wait, "6 // n", "with open('n.txt', 'w') as file: print(n, file=file)")
    lab = start_lab().open("a.ipynb")
    run_all(lab)

    lab.type_cell(1, "n = 0")
    run_stale(lab, 1, 2, 3, 4)
    expect(notice(lab)).to_contain_text("Cell 3 failed with ZeroDivisionError.")
    assert lab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex") == 2

    lab.type_cell(1, "n = 3")
    run_stale(lab, 1, 2, 3, 4)
    expect(notice(lab)).to_contain_text("Running cell 2")
    expect(lab.output(2)).to_have_text("begun")
    expect_marks(lab, 3, 4)
    lab.command("kernelmenu:interrupt")
    expect(notice(lab)).to_contain_text("Stopped in cell 2.")

    lab.type_cell(1, "n = 4")
    run_stale(lab, 1, 2, 3, 4)
    expect(notice(lab)).to_contain_text("Running cell 2")
    lab.type_cell(3, "60 // n")
    (root / "go").touch()
    expect(notice(lab)).to_contain_text("Stopped before cell 3, which was edited meanwhile. Ran 2 cells.")

    lab.type_cell(1, "n = 2")
    run_stale(lab, 1, 2, 3, 4)
    answer(lab, "Stop here")
    expect(notice(lab)).to_contain_text("Stopped before cell 4, which writes to a file or a database. Ran 3 cells.")
    assert (root / "n.txt").read_text() == "1\n"
    lab.page.get_by_role("button", name="Run stale").click()
    lab.page.get_by_label("Allow that for this run").check()
    answer(lab, "Run")
    expect(notice(lab)).to_contain_text("Ran 1 cell.")
    assert (root / "n.txt").read_text() == "2\n"


def test_marks_beside_a_running_cell_in_two_tabs_after_a_restart_and_turned_off(root, start_lab):
    (root / "rate.txt").write_text("2")
    wait = "import os, time\nprint('begun')\nwhile not os.path.exists('go'): time.sleep(0.01)"
    write_notebook(root / "a.ipynb", "rate = open('rate.txt').read()", "n = 1", "m = n", wait)
    lab = start_lab().open("a.ipynb")
    lab.command("notebook:run-all-cells")
    expect(lab.output(4)).to_have_text("begun")
    lab.type_cell(2, "n = 2")
    expect_marks(lab, 2, 3)

    # A new page has the saved text, and its own marks.
    other = Lab(lab.page.context.new_page(), lab.server)
    other.page.goto(f"{lab.server.url}lab/workspaces/other/tree/a.ipynb?token={lab.server.token}")
    expect(other.cells).to_have_count(4)
    other.type_cell(3, "m = -n")
    expect_marks(other, 3)
    (root / "rate.txt").write_text("3")
    expect_marks(other, 1, 3)
    expect_marks(lab, 1, 2, 3)
    other.page.close()
    (root / "go").touch()

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect_marks(lab)
    lab.run_cell(2)
    expect_marks(lab, 1)
    run_all(lab)
    expect_marks(lab)

    pushed = []
    lab.page.expose_function("pushed", pushed.append)
    lab.page.evaluate(
        """jupyterapp.shell.currentWidget.sessionContext.iopubMessage.connect(
            (_, { content }) => content.data?.type === 'marks' && pushed(content.data.result.length))"""
    )
    lab.page.wait_for_timeout(500)
    pushed.clear()
    (root / "rate.txt").touch()
    lab.page.wait_for_timeout(500)
    lab.type_cell(3, "m = 0")
    expect_marks(lab, 3)
    lab.command("wes:settings")
    lab.page.get_by_label("Mark cells that are out of date").uncheck()
    expect(lab.page.locator(".wes-mark")).to_have_count(0)
    (root / "rate.txt").write_text("4")
    lab.page.wait_for_timeout(500)
    assert pushed == []


def test_static_marks_for_r_in_notebook_7(root, start_lab):
    add_kernel("r")
    write_notebook(root / "a.ipynb", "n <- 1", "other <- 5", "cat(n * 2)", kernel="r", language="R")
    lab = start_lab(python=python_of("notebook"), front_end="notebook", base_url="/user/a%40b/")
    tab = NotebookTab(lab.page, lab.server).open("a.ipynb")
    run_all(tab)
    tab.type_cell(1, "n <- 4")
    expect_marks(tab, 1, 3)
    tab.save()
    tab.page.reload()
    expect_marks(tab.loaded(), 1, 3)
    expect(card(tab, 3)).to_contain_text("n comes from cell 1, which is out of date")
    run_stale(tab, 1, 3)
    expect(notice(tab)).to_contain_text("Ran 2 cells. The output changed.")
    expect(tab.output(3)).to_have_text("8")
    expect_marks(tab)
