"""Fix, the menus, the keyboard, completion, code blocks, resending and the settings editor, in real Chromium."""

import re
import threading
import tomllib

from playwright.sync_api import expect

from tests.standin import Reply
from tests.support.asking import everything, set_settings
from tests.support.jupyter import wait_for
from tests.support.lab_work import accept, proposal
from tests.support.projects import write_notebook

SHORTCUT = "ControlOrMeta+Shift+Space"


def failed(source, name="ValueError"):
    return {"source": source, "outputs": [{"output_type": "error", "ename": name, "evalue": "", "traceback": [name]}]}


def last_message(model):
    return everything(model.requests[-1]["messages"][-1])


def test_fix_explain_and_impact(shop, start_lab, model):
    cells = ["from shop.orders import total\ntotal(None)", failed("wait()", "KeyboardInterrupt"), failed("%wes why")]
    write_notebook(shop / "a.ipynb", *cells, *[f"n = {n}" for n in range(150)], failed("far_away()"))
    lab = start_lab()
    actions = lab.record_actions()
    lab.open("a.ipynb").open_sidebar().composer.fill("a draft")
    lab.command("application:toggle-right-area")
    fix = lab.page.get_by_role("button", name="Fix with Wes")
    lab.run_cell(1)
    expect(lab.cells.first.locator(fix)).to_be_visible()
    expect(lab.cells.nth(1).locator(fix).or_(lab.cells.nth(2).locator(fix))).to_have_count(0)
    lab.cells.nth(3).click()
    model.script("Pass a list.")
    lab.cells.first.locator(fix).press("Enter")
    expect(lab.turns.first.locator(".wes-question")).to_have_text("Fix the error in this cell.")
    expect(lab.announced).to_have_text("Wes has answered.")
    expect(lab.composer).to_have_value("a draft")
    assert all(text in last_message(model) for text in ("total(None)", "not iterable", "return sum(prices)"))

    lab.choose_in_menu(lab.cells.first.locator(".cm-line").last.get_by_text("None"), "Show impact")
    lab.command("notebook:clear-cell-output")
    expect(lab.cells.first.locator(fix)).to_have_count(0)
    model.script("A number.", "It is undefined.", "A method.")
    lab.choose_in_menu(lab.cells.nth(5).locator(".cm-line"), "Explain")
    expect(lab.turns.nth(1)).to_contain_text(re.compile("Explain this cell.*A number.*This turn", re.DOTALL))
    assert "n = 2" in last_message(model)
    lab.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(153)")
    lab.cells.filter(has_text="far_away").locator(fix).click()
    expect(lab.turns.nth(2)).to_contain_text(re.compile("It is undefined.*This turn", re.DOTALL))
    assert "far_away()" in last_message(model)
    lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    assert "wes-fix" not in (shop / "a.ipynb").read_text()

    lab.command("docmanager:open", path="shop/orders.py")
    editor = lab.page.locator(".jp-FileEditor")
    editor.get_by_text("UNRELATED ARCHIVE").click()
    lab.page.keyboard.press("End")
    lab.page.keyboard.insert_text(" + unsaved")
    lab.choose_in_menu(editor.get_by_text("UNRELATED ARCHIVE"), "Explain")
    expect(lab.turns.nth(3)).to_contain_text("A method.")
    assert 'def archive():\\n    return \\"UNRELATED ARCHIVE\\" + unsaved' in re.sub(
        r"(?<=\\n)\d+\W ?", "", last_message(model)
    )
    lab.choose_in_menu(editor.get_by_text("checkout", exact=True), "Show impact")
    lab.button("Graph").click()

    def graphs():
        lab.page.evaluate("0")  # Playwright hands over events only while it is called.
        return [action.get("at") for action in actions if action["action"] == "graph"]

    wait_for(lambda: len(graphs()) == 3)
    assert graphs() == [
        {"path": "a.ipynb", "cell": 1, "line": 2, "word": "None"},
        {"path": "shop/orders.py", "cell": None, "line": 8, "word": "checkout"},
        None,
    ]


def test_the_keyboard_completion_code_blocks_and_resending(shop, start_lab, model):
    write_notebook(shop / "a.ipynb", "def tidy(rows): ...", "tidy([])")
    (shop / "my sales.csv").write_text("a,b\n")
    lab = start_lab().open("a.ipynb")
    keys, composer = lab.page.keyboard, lab.composer
    expect(lab.status).to_have_text("Wes: ready")
    lab.cells.first.locator(".cm-content").click()
    keys.press(SHORTCUT)
    expect(composer).to_be_focused()
    keys.press(SHORTCUT)
    expect(lab.cells.first.locator(".cm-content")).to_be_focused()
    lab.button("Write a test for @tidy and run it").click()
    expect(composer).to_have_value("Write a test for @tidy and run it")

    composer.fill("/re")
    expect(lab.options).to_have_text(["/remember", "/rename"])
    keys.press("Escape")
    expect(lab.options).to_have_count(0)
    composer.fill("mail bob@check")
    expect(composer).not_to_have_attribute("role", "combobox")
    keys.type(" about @check")
    expect(lab.sidebar.get_by_role("option", selected=True, name="checkout")).to_be_visible()
    composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    keys.press("Enter")
    keys.type("@my")
    lab.options.get_by_text("my sales.csv").click()
    keys.type("@cell ")
    keys.press("ArrowDown")
    keys.press("Tab")
    question = 'mail bob@check about @checkout @"my sales.csv" @cell 2 '
    expect(composer).to_have_value(question)

    code, hold = 'if a < b:\n    print("&amp;")', threading.Event()
    model.script(
        Reply(f"```python\n{code}\n```\n{'More words. ' * 20}", hold=hold), Reply("Never ends.", hold=threading.Event())
    )
    keys.press("Enter")
    expect(lab.turns.first).to_contain_text("More words.")
    lab.button("Copy code").focus()
    hold.set()
    expect(lab.announced).to_have_text("Wes has answered.")
    lab.page.evaluate("delete Navigator.prototype.clipboard")
    keys.press("Enter")
    composer.press("ControlOrMeta+v")
    expect(composer).to_have_value(code)
    lab.button("Insert code").click()
    assert lab.sources() == ["def tidy(rows): ...", code, "tidy([])"]

    lab.ask("a second question")
    expect(lab.turns.nth(1)).to_contain_text("Never")
    keys.press("Escape")
    expect(lab.turns.nth(1)).to_contain_text("Stopped.")
    keys.press("ArrowUp")
    expect(composer).to_have_value("a second question")
    keys.press("Escape")
    expect(composer).to_have_value("")
    composer.fill("a draft")
    lab.turns.first.get_by_role("button", name="Edit question").click()
    expect(composer).to_have_value(question)
    expect(lab.sidebar.locator(".wes-editing")).to_contain_text("the one after it. File and cell edits stay")
    model.script("Afresh.")
    lab.ask("a better question")
    expect(lab.turns.nth(2)).to_contain_text("Afresh.")
    expect(composer).to_have_value("a draft")
    assert len(model.requests[-1]["messages"]) == 1
    expect(lab.sidebar.locator(".wes-total")).to_contain_text("Cost of 3 requests")
    expect(lab.turns.first).to_be_hidden()
    lab.button("2 replaced turns").click()
    lab.turns.first.get_by_text("This turn:").click()
    expect(lab.turns.first.get_by_text("Last prompt:")).to_be_visible()
    lab.command("wes:new-chat")
    expect(lab.turns).to_have_count(0)


def test_the_settings_editor_and_the_mode_picker(shop, start_lab, workspace):
    set_settings("budget = 3000  # Mine.\n")
    write_notebook(shop / "a.ipynb", failed("x"))
    lab = start_lab().open("a.ipynb").open_sidebar()
    picker = lab.sidebar.get_by_label("Approval mode")
    expect(picker).to_have_value("ask")
    expect(lab.page.locator(".wes-fix")).to_have_count(1)
    lab.command("wes:settings")
    form = lab.page.locator(".wes-settings")
    expect(form.get_by_label("Code budget")).to_have_value("3000")
    form.get_by_label("Code budget").fill("lots")
    form.get_by_label("Code budget").press("Enter")
    expect(form.get_by_role("alert")).to_have_text("budget must be a whole number above zero.")
    form.get_by_label("Limit for a day").fill("")
    form.get_by_label("Send values").check()
    form.get_by_label("Approval mode").select_option("auto-edit")
    expect(picker).to_have_value("auto-edit")
    saved = {"budget": 3000, "day_limit": float("inf"), "send_values": True, "mode": "auto-edit"}
    assert tomllib.loads((workspace.home / "settings.toml").read_text()) == saved

    picker.select_option("read-only")
    expect(lab.sidebar.locator(".wes-mode > span")).to_have_text("Read-only")
    assert tomllib.loads((workspace.home / "settings.toml").read_text()) == saved
    assert lab.sidebar.evaluate("node => [node.offsetWidth, node.scrollWidth]") == [320, 320]
    lab.page.get_by_label("on failed cells").uncheck()
    expect(lab.page.locator(".wes-fix")).to_have_count(0)


def test_rename_from_the_menu_needs_no_model(shop, start_lab, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    shown = [{"output_type": "stream", "name": "stdout", "text": "still right"}]
    write_notebook(shop / "a.ipynb", {"source": "from shop.orders import total", "outputs": shown}, "n = 1")
    before = (shop / "shop/orders.py").read_text()
    lab = start_lab().open("a.ipynb")
    lab.type_cell(2, '# the total\n"😀" and total')
    lab.choose_in_menu(lab.cells.nth(1).locator(".cm-line").last, "Rename with Wes…")
    lab.page.get_by_role("dialog").get_by_role("textbox").fill("amount")
    lab.page.keyboard.press("Enter")
    expect(proposal(lab.sidebar, "Rename total to amount")).to_contain_text(
        "Unsure, so left unchanged: a.ipynb cell 2:1"
    )
    accept(lab.sidebar, "Rename total to amount")
    expect(lab.turns.first).to_contain_text("4 places in a.ipynb cell 1:1, cell 2:2, shop/orders.py:4, 9")
    assert lab.sources() == ["from shop.orders import amount", '# the total\n"😀" and amount']
    assert (shop / "shop/orders.py").read_text() == before.replace("total", "amount")
    expect(lab.output(1)).to_have_text("still right")
    lab.command("wes:undo")
    wait_for(lambda: lab.sources()[0] == "from shop.orders import total")
    wait_for(lambda: (shop / "shop/orders.py").read_text() == before)
    expect(lab.output(1)).to_have_text("still right")
    assert model.requests == []
