"""The whole story in Notebook 7, and in JupyterLab with jupyter-collaboration."""

import re

import pytest
from playwright.sync_api import expect

from tests.standin import Reply
from tests.support.asking import all_results, edit, set_settings
from tests.support.environments import python_of
from tests.support.jupyter import VIEWPORT, Lab, NotebookTab, wait_for
from tests.support.lab_work import accept, live, proposal, saved, saved_cells
from tests.support.projects import SHOP, write_files, write_notebook

TOTAL = "from shop.orders import total\nprint('total', total([1, 2]))"
# Notebook 7.7 throws this on every page, also with our extension disabled.
NOTEBOOKS_OWN = re.compile(r"reading 'schema'\)\s+at \S+/static/notebook/")


@pytest.fixture
def watch():
    """Fails the test if any page of a watched browser context throws."""
    thrown = []
    yield lambda context: context.on("weberror", lambda event: thrown.append(event.error.stack or event.error.message))
    assert [error for error in thrown if not NOTEBOOKS_OWN.search(error)] == []


@pytest.fixture
def project(root):
    """Not the server's root, which a tab must not take for its workspace."""
    write_files(root / "茶 shop", SHOP)
    (root / "茶 shop/.wes.toml").touch()
    return root / "茶 shop"


@pytest.fixture
def tab(project, start_lab, watch):
    lab = start_lab(python=python_of("notebook"), front_end="notebook", base_url="/user/a%40b/")
    watch(lab.page.context)
    return NotebookTab(lab.page, lab.server)


@pytest.fixture
def collaborate(shop, start_lab, browser, watch):
    """Two people, each with a browser of their own. Their rooms last as long as the server."""
    with browser.new_context(viewport=VIEWPORT) as context:

        def start(*arguments):
            ann = start_lab(own_server=True, python=python_of("collaboration"), arguments=arguments)
            bob = Lab(context.new_page(), ann.server)
            for each in (ann, bob):
                watch(each.page.context)
                # A loaded machine brings up a dialog about slow loading.
                waiting = each.page.get_by_role("button", name="Continue waiting")
                each.page.add_locator_handler(waiting, lambda button: button.click())
            return ann, bob

        yield start


def expect_cursor(tab, path, line):
    tab.page.wait_for_function(
        """([path, line]) => {
            const { context, content } = jupyterapp.shell.currentWidget;
            const { editor } = content.activeCell ?? content;
            return context.path === path && editor?.getCursorPosition().line === line - 1;
        }""",
        arg=[path, line],
    )


def type_at_the_end(lab, text):
    editor = lab.page.locator(".jp-FileEditor:visible .cm-content")
    editor.press("Control+End")
    lab.page.keyboard.insert_text(text)


def open_file(lab, path):
    lab.command("docmanager:open", path=path)
    lab.page.wait_for_function(
        """path => {
            const { context } = jupyterapp.shell.currentWidget;
            return context?.path === path && context.isReady;
        }""",
        arg=path,
    )


def test_the_story_in_notebook_7(project, tab, model):
    notebook, orders, source = project / "a.ipynb", project / "shop/orders.py", "茶 shop/shop/orders.py"
    cells = [TOTAL, "x = 1\ndef half(n):\n    return n / 0\nhalf(4)", "%wes make `total` double"]
    write_notebook(notebook, *cells)
    original = orders.read_text()
    tab.open("茶 shop/a.ipynb")
    expect(tab.sidebar_button).to_have_text("Wes: ready")

    model.script(Reply(tools=[edit("a.ipynb", "n / 0", "n / 2"), ("run", {"cell": 2})]), "Mended.")
    tab.run_cell(2)
    tab.page.get_by_role("button", name="Fix with Wes").click()
    proposal(tab.sidebar, "Edit cell 2")
    box = tab.sidebar.bounding_box()
    assert box["x"] + box["width"] <= tab.page.viewport_size["width"]
    tab.sidebar_button.click()
    expect(tab.sidebar).to_be_hidden()
    expect(tab.sidebar_button).to_have_accessible_name("Wes is waiting for your approval")
    accept(tab.open_sidebar().sidebar, "Edit cell 2")
    accept(tab.sidebar, "Run cell 2", "Run")
    expect(tab.output(2)).to_contain_text("2.0")
    expect(tab.turns.first).to_contain_text("Mended.")
    assert "n / 2" in saved(notebook)[1]

    tab.button("Graph").click()

    def link_to(symbol):
        tab.sidebar.get_by_label("Symbol to draw").fill(symbol)
        tab.button("Draw").click()
        expect(tab.sidebar.locator(".wes-centre .wes-node-name")).to_have_text(symbol)
        return tab.button(symbol)

    link_to("half").click()
    expect_cursor(tab, "茶 shop/a.ipynb", 2)
    editor = tab.tab_opened_by(link_to("checkout").click)
    expect_cursor(editor, source, 8)
    link_to("archive").click()
    expect_cursor(editor, source, 12)
    assert len(tab.page.context.pages) == 2

    # The editor's tab has no link to the notebook's kernel.
    type_at_the_end(editor, "# not saved yet\n")
    tab.page.bring_to_front()
    tab.button("Chat").click()
    double = edit("shop/orders.py", "sum(prices)", "2 * sum(prices)")
    model.script(Reply(tools=[("read", {"path": "shop/orders.py"}), double, ("run", {"cell": 1})]), "Doubled.")
    tab.run_cell(3)
    accept(tab.output(3), "Edit shop/orders.py")
    accept(tab.output(3), "Run cell 1", "Run")
    expect(tab.output(1)).to_have_text("total 6")
    expect(tab.output(3)).to_contain_text("Doubled.")
    assert "# not saved yet" in all_results(model)[-3]
    assert live(editor, source) == orders.read_text() == original.replace("sum(", "2 * sum(") + "# not saved yet\n"

    tab.save()
    tab.page.on("dialog", lambda dialog: dialog.accept())
    tab.page.reload()
    tab.turns.nth(1).get_by_role("button", name="Undo").click()
    expect(tab.turns.nth(1)).to_contain_text("Took back")
    assert live(editor, source) == orders.read_text() == original + "# not saved yet\n"
    editor.page.close(run_before_unload=True)
    tab.turns.first.get_by_role("button", name="Undo").click()
    expect(tab.turns.first).to_contain_text("Took back")
    assert live(tab, "茶 shop/a.ipynb") == saved(notebook) == cells

    tab.turns.nth(1).locator(".wes-context > summary").click()
    editor = tab.tab_opened_by(tab.turns.nth(1).get_by_role("button", name="total", exact=True).click)
    expect_cursor(editor, source, 4)


def test_notebook_7s_other_pages(project, tab, model):
    write_notebook(project / "a.ipynb", "y = 1", "x = 1\ndef half(n):\n    return n / 2")
    tab.open("茶 shop/shop/routes.py", "edit")
    tab.page.get_by_role("menuitem", name="View", exact=True).click()
    tab.page.get_by_role("menuitem", name="Wes", exact=True).click()
    expect(tab.sidebar_button).to_have_text("Wes: ready")
    model.script(Reply(tools=[edit("shop/routes.py", "def post_order", "def place_order")]), "Renamed.")
    tab.ask("rename `post_order`")
    accept(tab.sidebar, "Edit shop/routes.py")
    expect(tab.page.locator(".jp-FileEditor")).to_contain_text("def place_order")
    expect(tab.turns.first).to_contain_text("Renamed.")
    tab.ask("/remember Prices are in euros.")
    expect(tab.sidebar.locator(".wes-said")).to_contain_text("Remembered")
    tab.button("Graph").click()
    tab.sidebar.get_by_label("Symbol to draw").fill("half")
    tab.button("Draw").click()
    notebook = tab.tab_opened_by(tab.button("half").click)
    expect_cursor(notebook, "茶 shop/a.ipynb", 2)
    notebook.page.close()

    tree = tab.tab_opened_by(lambda: tab.command("wes:settings"))
    expect(tree.page.locator(".wes-settings select").first).to_be_visible()
    tab.page.close()
    tree.open("茶 shop", "tree").open_sidebar()
    # The file browser builds the notebook in its own page first, and then throws it away.
    notebook = tree.tab_opened_by(tree.page.locator(".jp-DirListing-item", has_text="a.ipynb").dblclick)
    expect(notebook.open_sidebar().sidebar).not_to_contain_text("helper kernel")
    notebook.page.close()
    expect(tree.turns.first).to_contain_text("Renamed.")

    session = {"path": "茶 shop/console-1", "name": "Console 1", "type": "console", "kernel": {"name": "python3"}}
    tree.server.request("api/sessions", "POST", session)
    tree.open(session["path"], "consoles").open_sidebar().button("Memory").click()
    expect(tree.sidebar.locator(".wes-page")).to_contain_text("Prices are in euros.")


def test_two_people_share_one_notebook(shop, collaborate, model):
    file, shown = shop / "a.ipynb", {"output_type": "stream", "name": "stdout", "text": "kept output"}
    cells = [TOTAL, "b", "1 / 0", "%wes what is this?"]
    write_notebook(file, cells[0], {"source": "b", "outputs": [shown]}, *cells[2:])
    ann, bob = collaborate()
    ann.open("a.ipynb").open_sidebar()
    bob.open("a.ipynb").open_sidebar()

    def expect_everywhere(sources):
        assert saved(file) == sources
        wait_for(lambda: live(ann, "a.ipynb") == live(bob, "a.ipynb") == sources)

    delete = ("call_tool", {"name": "delete", "arguments": {"path": "a.ipynb", "cell": 2, "first_line": "b"}})
    calls = [edit("a.ipynb", "[1, 2]", "[1, 2, 4]"), ("run", {"cell": 1}), delete]
    model.script(Reply(tools=[*calls, ("insert_cells", {"after": 4, "sources": ["total()"]})]), "Done.")
    ann.ask("go")
    accept(ann.sidebar, "Edit cell 1")
    proposal(bob.sidebar, "Run cell 1")
    expect_everywhere([TOTAL.replace("2]", "2, 4]"), *cells[1:]])
    accept(bob.sidebar, "Run cell 1", "Run")
    accept(ann.sidebar, "Edit a.ipynb")
    expect(ann.turns.first).to_contain_text("Done.")
    expect_everywhere([TOTAL.replace("2]", "2, 4]"), *cells[2:], "total()"])
    _, ran, _, checked = all_results(model)
    assert ran.split() == ["Finished.", "total", "7"]
    assert "a.ipynb cell 4:1" in checked
    for each in (ann, bob):
        expect(each.output(1)).to_have_text("total 7")
    bob.button("Undo").click()
    expect(ann.turns.first).to_contain_text("Took back")
    expect_everywhere(cells)
    expect(ann.output(2)).to_have_text("kept output")

    model.script(Reply(tools=[edit("a.ipynb", "1 / 0", "print('mended')"), ("run", {"cell": 3})]), "It **divides**.")
    ann.run_cell(3)
    expect(bob.page.get_by_role("button", name="Fix with Wes")).to_be_visible()
    ann.run_cell(4)
    accept(ann.output(4), "Edit cell 3")
    accept(bob.output(4), "Run cell 3", "Reject")
    expect(bob.page.get_by_text("Use the same button in Wes’s sidebar")).to_be_visible()
    proposal(bob.sidebar, "Run cell 3").get_by_role("button", name="Run", exact=True).press("Enter")
    expect(bob.output(4).locator("strong")).to_have_text("divides")
    expect(bob.output(3)).to_have_text("mended")
    expect(bob.page.get_by_role("button", name="Fix with Wes")).to_have_count(0)
    (kept,) = wait_for(
        lambda: [o["metadata"]["wes"] for o in saved_cells(file)[3]["outputs"] if "wes" in o.get("metadata", ())]
    )
    assert kept["answers"][0]["text"] == "It **divides**."
    assert kept["answers"][0]["cost"] > 0
    asked = len(model.requests)
    bob.run_cell(4)
    expect(ann.output(4)).to_contain_text("It edited a.ipynb then")
    assert len(model.requests) == asked
    for each in (ann, bob):
        expect(each.page.locator(".jp-Dialog")).to_have_count(0)


def test_rooms_neither_overwrite_an_edit_nor_lose_typed_text(shop, collaborate, model):
    """The server neither saves nor looks at files unasked, so each moment that is usually a second long lasts."""
    set_settings('mode = "auto"')
    write_notebook(shop / "a.ipynb", "")
    printed = [{"output_type": "stream", "name": "stdout", "text": "1"}]
    write_notebook(shop / "b.ipynb", {"source": "b = 1", "outputs": printed}, "")
    paths = ["shop/orders.py", "shop/routes.py", "shop/payments.py"]
    mine, bobs, closed = paths
    texts = {path: (shop / path).read_text() for path in paths}
    ann, bob = collaborate("--YDocExtension.file_poll_interval=0", "--YDocExtension.document_save_delay=3600")
    ann.open("a.ipynb").open_sidebar()
    open_file(ann, closed)
    ann.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    open_file(ann, mine)
    bob.open("b.ipynb").type_cell(2, "typed = 'by Bob'")
    open_file(bob, bobs)
    type_at_the_end(bob, "# typed by Bob\n")
    texts[bobs] += "# typed by Bob\n"
    texts[mine] += "# from another program\n"
    (shop / mine).write_text(texts[mine])

    edits = [edit(mine, "sum(", "max("), edit(bobs, "Card()", "None"), edit(closed, "BATTERY", "CELL")]
    model.script(Reply(tools=[*edits, edit("b.ipynb", "b = 1", "b = 2")]), "Done.")
    ann.ask("go")
    expect(ann.turns.first).to_contain_text("Changed 4 files", timeout=90_000)
    edited = {e["path"]: texts[e["path"]].replace(e["old"], e["new"]) for _, e in edits}
    assert {path: (shop / path).read_text() for path in paths} == edited
    assert live(ann, mine) == edited[mine]
    wait_for(lambda: live(bob, bobs) == edited[bobs])
    wait_for(lambda: live(bob, "b.ipynb") == saved(shop / "b.ipynb") == ["b = 2", "typed = 'by Bob'"])

    assert saved_cells(shop / "b.ipynb")[0]["outputs"] == []

    open_file(bob, closed)  # Its room has outlived the editor, and holds the old text.
    ann.button("Undo").click()
    expect(ann.turns.first).to_contain_text("Took back", timeout=90_000)
    assert {path: (shop / path).read_text() for path in paths} == texts
    wait_for(lambda: live(bob, closed) == texts[closed] and live(bob, "b.ipynb")[0] == "b = 1")
    assert "".join(saved_cells(shop / "b.ipynb")[0]["outputs"][0]["text"]) == "1"
    for each in (ann, bob):
        expect(each.page.locator(".jp-Dialog")).to_have_count(0)
