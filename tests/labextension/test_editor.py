"""Editing and running in real Chromium, through the live documents."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.standin import Reply
from tests.support.asking import all_results, edit, set_settings
from tests.support.jupyter import Lab, wait_for
from tests.support.lab_work import accept, live, proposal, saved, saved_cells
from tests.support.projects import write_notebook

EXAMPLE = Path(__file__).parents[2] / "notebooks/shop"
CALL = "order_total({'sencha': 2})"


@pytest.fixture
def teas(root):
    shutil.copytree(EXAMPLE / "shop", root / "shop")
    shutil.copytree(EXAMPLE / "tests", root / "tests")
    return root


def test_currency_across_a_module_its_callers_and_an_open_notebook(teas, start_lab, model):
    write_notebook(teas / "sales.ipynb", f"from shop.pricing import order_total\n{CALL}", "note = 1")
    (teas / "shop/pricing.py").write_bytes(
        b"\xef\xbb\xbf" + (teas / "shop/pricing.py").read_bytes().replace(b"\n", b"\r\n")
    )
    pricing, orders = ((teas / f"shop/{name}.py").read_bytes() for name in ("pricing", "orders"))
    signature = "def order_total(basket: dict[str, int]"
    model.script(
        Reply(tools=[edit("shop/pricing.py", signature, f"{signature}, currency: str")]),
        Reply(
            tools=[
                edit("shop/orders.py", "order_total(basket)", "order_total(basket, 'USD')"),
                edit("sales.ipynb", CALL, "order_total({'sencha': 2}, 'EUR')"),
            ]
        ),
        Reply(
            tools=[edit("shop/orders.py", "order_total(basket)", "order_total(basket, 'EUR')"), ("run", {"cell": 1})]
        ),
        "Every caller passes a currency.",
    )
    lab = start_lab().open("sales.ipynb").open_sidebar()
    lab.type_cell(2, "note = 'unsaved 茶'")
    lab.ask("add a `currency` parameter to order_total")
    expect(proposal(lab.sidebar, "Edit shop/pricing.py").locator("ins")).to_contain_text("currency: str")
    lab.command("docmanager:open", path="shop/pricing.py")  # The notebook is now behind another tab.
    expect(lab.page.locator(".jp-FileEditor")).to_contain_text("PRICES")
    accept(lab.sidebar, "Edit shop/pricing.py")
    both = proposal(lab.sidebar, "Change 2 files")
    expect(lab.page.locator(".jp-FileEditor")).to_contain_text("currency: str")
    expect(both).to_contain_text("saves it, with any unsaved text")
    both.get_by_role("checkbox", name="shop/orders.py").uncheck()
    both.get_by_role("textbox").fill("we sell in euros")
    accept(lab.sidebar, "Change 2 files", "Accept the rest")
    accept(lab.sidebar, "Edit shop/orders.py")
    accept(lab.sidebar, "Run cell 1", "Run")
    expect(lab.turns.first).to_contain_text("Changed 3 files")

    broke, _, partly, mended, ran = all_results(model)
    assert "shop/orders.py:14" in broke and "sales.ipynb cell 1:2" in broke and "test_orders.py" in broke
    assert "we sell in euros\n- Edit shop/orders.py" in partly
    assert "shop/orders.py:14" in partly and "shop/orders.py:14" not in mended
    assert ran == "Finished.\n1300"
    assert (teas / "shop/pricing.py").read_bytes() == pricing.replace(b"int]) ->", b"int], currency: str) ->")
    assert saved(teas / "sales.ipynb") == live(lab, "sales.ipynb")
    assert "'EUR'" in saved(teas / "sales.ipynb")[0]

    lab.page.evaluate(
        "[...jupyterapp.shell.widgets('main')].find(w => w.sessionContext).sessionContext.restartKernel()"
    )
    lab.button("Undo").click()
    expect(lab.turns.first).to_contain_text("Kernel state stays")
    assert [(teas / f"shop/{name}.py").read_bytes() for name in ("pricing", "orders")] == [pricing, orders]
    assert live(lab, "sales.ipynb") == [f"from shop.pricing import order_total\n{CALL}", "note = 'unsaved 茶'"]
    assert saved(teas / "sales.ipynb") == live(lab, "sales.ipynb")


def test_two_tabs_a_conflict_a_dropped_websocket_and_a_deleted_cell(root, start_lab, model):
    shown = {"source": "b", "outputs": [{"output_type": "stream", "name": "stdout", "text": "kept output"}]}
    write_notebook(root / "a.ipynb", "a = 1", shown, "c")
    lab = start_lab().open("a.ipynb").open_sidebar()
    wait_for(lambda: lab.page.evaluate("'language_info' in jupyterapp.shell.currentWidget.model.metadata"))
    lab.save()  # Or the other tab would have changes too.
    other = Lab(lab.page.context.new_page(), lab.server)
    other.page.goto(f"{lab.server.url}lab/workspaces/other/tree/a.ipynb?token={lab.server.token}")
    expect(other.cells).to_have_count(3)
    other.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
    lab.page.bring_to_front()
    delete = ("call_tool", {"name": "delete", "arguments": {"path": "a.ipynb", "cell": 2, "first_line": "b"}})
    model.script(Reply(tools=[edit("a.ipynb", "a = 1", "a = 2")]))
    model.script(Reply(tools=[("insert_cells", {"after": 3, "sources": ["d", "e"]})]))
    model.script(Reply(tools=[delete]), "Done.")
    lab.ask("go")
    proposal(lab.sidebar, "Edit cell 1")
    lab.type_cell(1, "a = 1  # mine")
    accept(lab.sidebar, "Edit cell 1")
    proposal(lab.sidebar, "Add 2 cells")
    lab.page.evaluate(
        """() => {
          const panel = jupyterapp.shell.currentWidget;
          const { changed } = panel.model.cells;
          const drop = () => (changed.disconnect(drop), void panel.sessionContext.session.kernel.reconnect());
          changed.connect(drop);
        }"""
    )
    accept(lab.sidebar, "Add 2 cells")
    accept(lab.sidebar, "Delete cell 2")
    expect(lab.turns.first).to_contain_text("Done.")
    assert all_results(model)[0].startswith("Conflict")
    assert live(lab, "a.ipynb") == saved(root / "a.ipynb") == ["a = 1  # mine", "c", "d", "e"]
    wait_for(lambda: live(other, "a.ipynb") == ["a = 1  # mine", "c", "d", "e"])
    lab.button("Undo").click()
    expect(lab.output(2)).to_contain_text("kept output")
    wait_for(lambda: saved(root / "a.ipynb") == ["a = 1  # mine", "b", "c"])


def test_undo_brings_back_outputs_and_line_ends_after_renames(root, start_lab, model):
    failed = {"output_type": "error", "ename": "NameError", "evalue": "y", "traceback": ["NameError: y"]}
    # More than a websocket's message holds, and not drawn.
    large = {"output_type": "display_data", "metadata": {}, "data": {"text/plain": "plot", "x/y": "茶" * 2_000_000}}
    cells = [{"source": "print(y)", "outputs": [failed], "execution_count": 7}, {"source": "b", "outputs": [large]}]
    write_notebook(root / "a.ipynb", *cells)
    mixed = b"a = 1\r\nb = 2\nc = 3\r\r\nd = 4\re = 5\n"
    (root / "m.py").write_bytes(mixed)
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.command("docmanager:open", path="m.py", options={"mode": "split-bottom"})
    lab.page.locator(".jp-FileEditor .cm-content").press("Control+Home")
    lab.page.keyboard.insert_text("# mine\n")
    lab.cells.first.click()
    delete = ("call_tool", {"name": "delete", "arguments": {"path": "a.ipynb", "cell": 2, "first_line": "b"}})
    model.script(Reply(tools=[edit("a.ipynb", "print(y)", "print(42)")]), Reply(tools=[delete]))
    model.script(Reply(tools=[edit("m.py", "b = 2", "b = 20")]), "Done.")
    lab.ask("go")
    first = proposal(lab.sidebar, "Edit cell 1")
    expect(first).to_contain_text("output is cleared")
    first.get_by_role("button", name="Accept", exact=True).click()
    # The second half of a double click, which lands on the next proposal.
    proposal(lab.sidebar, "Delete cell 2").get_by_role("button", name="Accept", exact=True).hover()
    lab.page.mouse.down(click_count=2)
    lab.page.mouse.up(click_count=2)
    expect(lab.output(1)).to_be_empty()
    assert saved_cells(root / "a.ipynb")[0]["outputs"] == []
    lab.run_cell(1)
    expect(lab.output(1)).to_have_text("42")
    accept(lab.sidebar, "Delete cell 2")
    accept(lab.sidebar, "Edit m.py")
    expect(lab.turns.first).to_contain_text("Changed 2 files")
    assert (root / "m.py").read_bytes() == b"# mine\r\n" + mixed.replace(b"2", b"20")

    for old, new in (("a.ipynb", "b.ipynb"), ("m.py", "n.py")):
        lab.page.evaluate("names => jupyterapp.serviceManager.contents.rename(...names)", [old, new])
    lab.button("Undo").click()
    expect(lab.turns.first).to_contain_text("Took back the edits to b.ipynb, n.py")
    expect(lab.output(1)).to_contain_text("NameError")
    mended, restored = saved_cells(root / "b.ipynb")
    assert (mended["source"], mended["outputs"], mended["execution_count"]) == (["print(y)"], [failed], 7)
    assert restored["outputs"][0]["data"]["x/y"] == large["data"]["x/y"]
    assert (root / "n.py").read_bytes() == b"# mine\r\n" + mixed

    model.script(Reply(tools=[("insert_cells", {"after": 2, "sources": ["z = 1"]})]), "Added.")
    lab.ask("add a cell")
    accept(lab.sidebar, "Add a cell")
    expect(lab.turns.nth(1)).to_contain_text("Changed 1 file")
    (root / "b.ipynb").rename(root / "c.ipynb")  # JupyterLab does not hear of this one.
    lab.button("Undo").click()
    expect(lab.turns.nth(1)).to_contain_text("Took back the edits to c.ipynb")
    assert saved(root / "c.ipynb") == live(lab, "b.ipynb") == ["print(y)", "b"]
    assert not (root / "b.ipynb").exists()
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)


def test_a_long_cell_goes_on_while_the_chat_works_and_stop_interrupts_it(root, start_lab, model):
    set_settings('mode = "auto"')
    slow = "import time\nopen('runs', 'a').write('x')\nprint('begun')\ntime.sleep(170)"
    write_notebook(root / "a.ipynb", slow, "print('later')")
    lab = start_lab().open("a.ipynb").open_sidebar()
    first = ("run", {"cell": 1, "seconds": 2})
    model.script(Reply(tools=[first]), Reply(tools=[first, ("run", {"cell": 2})]), "It takes a while.", "Yes.")
    lab.ask("run both")
    expect(lab.turns.first).to_contain_text("It takes a while.")
    running, again, queued = all_results(model)
    assert running.startswith("It is still running") and running.endswith("begun")
    assert again.startswith("It was already under way")
    assert queued.startswith("It is queued")
    lab.ask("can we talk meanwhile?")
    expect(lab.turns.nth(1)).to_contain_text("Yes.")
    lab.button("Withdraw it").click()
    expect(lab.sidebar).to_contain_text("That run was stopped.")
    expect(lab.turns.first.locator(".wes-state")).to_have_text(["Still running", "Failed"])
    lab.button("Interrupt it").click()
    expect(lab.turns.first.locator(".wes-failed").first).to_contain_text("KeyboardInterrupt")
    expect(lab.output(1)).to_contain_text("KeyboardInterrupt")

    model.script(Reply(tools=[("run", {"cell": 1, "seconds": 170})]))
    lab.ask("again")
    expect(lab.turns.nth(2).locator(".wes-output")).to_contain_text("begun")
    lab.button("Stop").click()
    expect(lab.output(1)).to_contain_text("KeyboardInterrupt")

    model.script(Reply(tools=[("run", {"cell": 1, "seconds": 170})]))
    lab.ask("and across a reload")
    expect(lab.turns.nth(3).locator(".wes-output")).to_contain_text("begun")
    lab.page.on("dialog", lambda dialog: dialog.accept())
    lab.save()
    lab.page.reload()
    expect(lab.turns.nth(3).locator(".wes-output")).to_contain_text("begun")
    lab.button("Stop").click()
    wait_for(lambda: lab.server.request("api/kernels")[1][0]["execution_state"] == "idle")
    assert (root / "runs").read_text() == "xxx"

    raising = "print('before')\nwhile not os.path.exists('go'): time.sleep(0.05)\nprint('after')\n1 / 0"
    lab.type_cell(2, f"import os\n{raising}")
    model.script(Reply(tools=[("run", {"cell": 2, "seconds": 170})]), "It raised.")
    lab.ask("and one that ends while no page is there")
    expect(lab.turns.nth(4).locator(".wes-output")).to_contain_text("before")
    lab.save()
    url = lab.page.url
    lab.page.goto("about:blank")
    (root / "go").touch()
    wait_for(lambda: lab.server.request("api/kernels")[1][0]["execution_state"] == "idle")
    lab.page.goto(url)
    expect(lab.turns.nth(4)).to_contain_text("It raised.")
    expect(lab.turns.nth(4).locator(".wes-state")).to_have_text("Failed")
    for place in (lab.turns.nth(4).locator(".wes-output"), lab.output(2)):
        expect(place).to_contain_text(re.compile("before.*after.*ZeroDivisionError", re.DOTALL))
    ending, _, output = all_results(model)[-1].partition("\n")  # The first line also tells of the interrupted cell.
    assert ending.startswith("Failed.") and output.startswith("before\nafter")


def test_a_part_is_dropped_inside_a_blocking_magic(root, start_lab, model):
    write_notebook(root / "a.ipynb", "x = 1", "%wes go")
    lab = start_lab().open("a.ipynb").open_sidebar()
    model.script(Reply(tools=[edit("a.ipynb", "x = 1", "x = 2"), edit("b.py", "", "y = 1")]), "Done.")
    lab.run_cell(2)
    proposal(lab.output(2), "Change 2 files").get_by_role("checkbox", name="b.py").uncheck()
    accept(lab.output(2), "Change 2 files", "Accept the rest")
    expect(lab.output(2)).to_contain_text("Applied in part")
    assert live(lab, "a.ipynb")[0] == "x = 2"
    assert not (root / "b.py").exists()


def test_buttons_inside_a_blocking_magic(root, start_lab, model):
    write_notebook(root / "a.ipynb", "x = 1\nprint('x is', x)", "%wes set x to 2")
    lab = start_lab().open("a.ipynb").open_sidebar()
    model.script(
        Reply(tools=[edit("a.ipynb", "x = 1", "x = 2"), ("run", {"cell": 1}), ("run", {"code": "del x"})]), "Done."
    )
    lab.run_cell(2)
    accept(lab.output(2), "Edit cell 1")
    accept(lab.sidebar, "Run cell 1", "Run")
    reason = proposal(lab.output(2), "Run code").get_by_role("textbox")
    reason.press_sequentially("add a bad idea")  # Each of these keys is a shortcut of the notebook.
    reason.press("Enter")
    expect(lab.output(2)).to_contain_text("Done.")
    expect(lab.output(1)).to_have_text("x is 2")
    assert all_results(model)[2].endswith("add a bad idea")
    lab.output(2).get_by_role("button", name="Undo").click()
    expect(lab.output(2)).to_contain_text("Kernel state stays")
    expect(lab.turns.first).to_contain_text("Kernel state stays")
    assert "Took back" in lab.page.evaluate("jupyterapp.shell.currentWidget.model.toString()")
    assert live(lab, "a.ipynb") == ["x = 1\nprint('x is', x)", "%wes set x to 2"]
