"""The sidebar's preview, pickers, limits, plan, meter and ledger, in real Chromium."""

import csv
import json
import re

from playwright.sync_api import expect

from jupyter_wes.agent.session import Session
from tests.standin import Reply
from tests.support.asking import SETTLEMENT, SUMMARY, ask, everything, notes, set_settings
from tests.support.projects import write_notebook


def test_the_preview_is_what_is_sent(shop, start_lab, model):
    write_notebook(shop / "a.ipynb", "", "first = 1", "second = 2")
    lab = start_lab().open("a.ipynb").open_sidebar()
    drawer = lab.sidebar.locator(".wes-drawer")
    listed = drawer.locator(".wes-context > ul .wes-source")
    lab.button("Preview").click()
    lab.composer.fill("add a coupon to `checkout`")
    expect(listed.first).to_have_text("checkout")
    expect(drawer.locator(".wes-modes b")).to_have_text([re.compile(r"\$0\.00")] * 3)
    drawer.get_by_role("button", name="Whole files").click()
    expect(listed.first).to_have_text("shop/orders.py")
    drawer.get_by_role("button", name="Graph only").click()
    lab.button("Drop total").click()
    expect(drawer).to_contain_text("dropped by the user (1)")
    lab.button("Pin post_order").click()
    expect(listed.first).to_have_text("post_order")
    drawer.get_by_role("slider").fill("500")
    expect(lab.sidebar.locator(".wes-steered")).to_contain_text("graph only, a budget of 500, 1 pinned, 1 dropped")
    expect(drawer).to_have_attribute("aria-busy", "false")
    drawer.get_by_text("Not sent: about").click()
    shown = json.loads(drawer.locator("pre").inner_text())
    model.script("Sent.")
    lab.composer.press("Enter")
    expect(lab.turns.first).to_contain_text("Sent.")
    assert model.requests == [shown]
    assert "def total" not in everything(shown)
    expect(lab.sidebar.locator(".wes-steered")).to_contain_text("500, 1 pinned.")

    def is_sent_as_shown(answer):
        expect(drawer).to_have_attribute("aria-busy", "false")
        shown = json.loads(drawer.locator("pre").text_content())
        model.script(answer)
        lab.button("Send").click()
        expect(lab.turns.last).to_contain_text(answer)
        return model.requests[-1] == shown

    lab.button("Reset").click()
    lab.button("Edit question").click()
    lab.composer.fill("explain this cell")
    lab.cells.nth(1).click()
    expect(listed.first).to_have_text("<cell 2>")
    lab.cells.nth(2).click()
    expect(listed.first).to_have_text("<cell 3>")
    assert is_sent_as_shown("Edited.") and "coupon" not in everything(model.requests[-1])

    lab.cells.nth(1).click()
    lab.composer.fill("explain this cell and `archive`")
    lab.button("Drop <cell 2>").click()
    lab.page.evaluate("void jupyterapp.shell.currentWidget.model.sharedModel.insertCell(0, {cell_type: 'code'})")
    (shop / "shop/orders.py").write_text("def archive():\n    return 'changed on disk'\n")
    expect(drawer.locator("pre")).to_contain_text("changed on disk")
    assert is_sent_as_shown("Dropped.") and "first = 1" not in everything(model.requests[-1])


def test_the_selection_in_an_editor_goes_with_the_question(shop, start_lab, model):
    write_notebook(shop / "a.ipynb", "")
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.command("docmanager:open", path="shop/payments.py")
    lab.page.locator(".jp-FileEditor .cm-line").filter(has_text="UNRELATED BATTERY").click(click_count=3)
    model.script("A string.")
    lab.ask("explain this")
    expect(lab.turns.first).to_contain_text("A string.")
    assert "UNRELATED BATTERY" in everything(model.requests[0])

    lab.command("docmanager:open", path="shop/orders.py")
    expect(lab.page.locator(".jp-FileEditor .cm-line").filter(has_text="def total")).to_be_visible()
    model.script("It takes orders.")
    lab.ask("what does this file do?")
    expect(lab.turns.nth(1)).to_contain_text("It takes orders.")
    sent = everything(model.requests[1]["messages"][-1])
    assert "The file in front is shop/orders.py." in sent and "def checkout" in sent


def test_from_the_first_run_to_the_ledger(shop, start_lab, model, monkeypatch, workspace):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    set_settings("step_limit = 2")
    model.models = ("claude-sonnet-5-6", "claude-opus-5-6")
    write_notebook(shop / "a.ipynb", "")
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.button("Connect a model").click()
    lab.sidebar.get_by_label("API key").fill("wrong")
    lab.button("Test and save").click()
    expect(lab.sidebar.get_by_role("alert")).to_contain_text("refused the key")
    lab.sidebar.get_by_label("API key").fill(model.api_key)
    lab.button("Test and save").click()
    expect(lab.sidebar.locator(".wes-said")).to_be_visible()
    expect(lab.button("Connect a model")).to_be_hidden()
    assert model.api_key not in lab.page.content()

    lab.sidebar.get_by_label("Model", exact=True).select_option("anthropic:claude-opus-5-6")
    expect(lab.sidebar.get_by_label("Model", exact=True)).to_have_value("anthropic:claude-opus-5-6")
    lab.sidebar.get_by_label("Model", exact=True).select_option("connect_form")
    lab.sidebar.get_by_label("API key").fill(model.api_key)
    lab.button("Test and save").click()
    expect(lab.sidebar.locator(".wes-said")).to_contain_text("The model stays anthropic:claude-opus-5-6.")
    lab.sidebar.get_by_label("Effort").select_option("high")
    plan, done = ("plan", {"steps": ["change `total`", "change <b>x</b>"]}), ("plan", {"done": "Changed."})
    model.script(Reply(tools=[plan], thinking="Two steps."), Reply(tools=[("read", {"symbol": "archive"})]))
    lab.ask("=rework it")
    turn = lab.turns.first
    expect(turn).to_contain_text("(step_limit)")
    expect(turn.locator(".wes-plan li")).to_have_text([re.compile("☐.*total", re.DOTALL), re.compile("<b>x</b>")])
    model.script(Reply(tools=[done]), Reply(tools=[done]), "All done.")
    lab.button("Continue").click()
    expect(turn).to_contain_text("Plan: 2 of 2 steps done")
    assert {(r["model"], r["output_config"]["effort"]) for r in model.requests} == {("claude-opus-5-6", "high")}

    expect(turn.locator(".wes-meter > summary")).to_contain_text("step 1 of the plan replaced the history")
    total = lab.sidebar.locator(".wes-total")
    for text in ("Conversation:", "Tool definitions", "1 turn", "1. =rework it", "Request 1:"):
        total.locator("summary").filter(has_text=text).first.click()
    expect(total.get_by_text("Two steps.")).to_be_visible()
    expect(total.locator(".wes-piece").filter(has_text="call_tool")).to_be_visible()
    expect(total.get_by_role("img", name="Cost by turn")).to_be_visible()

    lab.button("Ledger").click()
    lab.button("Request").click()
    expect(lab.sidebar.locator(".wes-ledger .wes-caption")).to_have_count(5)
    with lab.page.expect_download() as download:
        lab.button("Export CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["title"] for row in rows] == ["'=rework it"] * 5
    stored = [*workspace.home.rglob("*"), shop / "a.ipynb", lab.server.log]
    (holder,) = [file for file in stored if file.is_file() and model.api_key.encode() in file.read_bytes()]
    assert holder.stat().st_mode & 0o077 == 0


def test_compaction_settlement_and_the_memory_centre(shop, start_lab, model):
    write_notebook(shop / "a.ipynb", "")
    (shop / "log.md").write_text("an entry of the log\n" * 900)
    rule = "Never use <b>pandas</b> here."
    model.whenever(SUMMARY, "The user set a rule and had the log read. Both are finished.")
    model.whenever(SETTLEMENT, notes(("conventions", rule, rule)))
    lab = start_lab().open("a.ipynb").open_sidebar()
    for number in range(12):
        model.script(*[Reply(tools=[("read", {"path": "log.md"})])] * (number < 3), f"Answer {number}.")
        lab.ask(f"page {number}" if number else rule)
        expect(lab.turns.nth(number).locator(".wes-meter")).to_be_visible()
        if number == 4:
            lab.ask("/compact")
            lab.turns.last.get_by_text("Compacted: about").click()
            expect(lab.turns.last.locator(".wes-marker pre")).to_contain_text(rule)
            expect(lab.turns.last).to_contain_text("Remembered 1 item")
            lab.button("Undo").click()
            expect(lab.turns.last).to_contain_text("Settlement undone")
    expect(lab.sidebar.locator(".wes-outro")).to_contain_text(re.compile(r"would save about [\d,]+ tokens"))
    model.whenever(SETTLEMENT, notes(("about_me", "Go page by page.", "page 11"), ("about_me", "Be brief.", "page 10")))
    lab.button("Settle and start fresh").click()
    intro = lab.sidebar.locator(".wes-intro")
    expect(intro.locator("li").last).to_have_text(re.compile(r"Go page by page.*You said “page 11”", re.DOTALL))
    intro.get_by_role("button", name="Undo memory").last.click()
    expect(intro.locator(".wes-text")).to_have_text(["Be brief."])
    expect(lab.turns).to_have_count(0)

    lab.ask("/remember The key is sk-ant-" + "a1B2c3D4" * 5)
    expect(lab.sidebar.get_by_role("alert")).to_contain_text("API key")
    lab.ask(f"/remember {rule}")
    expect(lab.sidebar.locator(".wes-said")).to_contain_text("Remembered")
    lab.button("Memory").click()
    page = lab.sidebar.locator(".wes-page")
    page.get_by_label("Search memory").fill("pandas")
    page.get_by_label("Search memory").press("Enter")
    expect(page.locator(".wes-text")).to_have_text([rule])
    page.get_by_role("button", name="Edit memory").click()
    page.get_by_label("Text of the memory").fill("Never use pandas or dask.")
    lab.button("Save").click()
    page.get_by_role("button", name="Pin memory").click()
    expect(page.locator("li")).to_have_text([re.compile(r"pandas or dask.*by user.*tokens · pinned", re.DOTALL)])
    page.get_by_text("export and import").click()
    with lab.page.expect_download() as download:
        lab.button("Export").click()
    page.get_by_role("button", name="Delete memory").click()
    lab.button("Delete for good?").click()
    expect(page).to_contain_text("Nothing matches.")
    page.get_by_label("Exported memory").set_input_files(download.value.path())
    lab.button("Import").click()
    expect(page.locator("li").first).to_have_text(re.compile(r"pandas or dask.*by import", re.DOTALL))

    lab.button("History").click()
    lab.button(f"Rename {rule}").click()
    page.get_by_label("Name of the conversation").fill("The log")
    lab.button("Save").click()
    lab.button("Resume The log").click()
    expect(lab.turns).to_have_count(12)
    lab.button("History").click()
    lab.button("Delete The log").dblclick()
    lab.button("Delete for good?").click()
    expect(page).to_contain_text("no conversations yet")
    expect(lab.turns).to_have_count(0)


def test_a_conversation_found_after_a_restart_is_settled(shop, start_lab, model, workspace):
    write_notebook(shop / "a.ipynb", "")
    rule = "Money is always Decimal."
    model.script("Noted.")
    ask(Session(workspace, "a.ipynb"), rule)
    model.whenever(SETTLEMENT, notes(("conventions", rule, rule)))
    lab = start_lab(own_server=True).open("a.ipynb").open_sidebar()
    expect(lab.turns.first.locator(".wes-marker")).to_contain_text(rule)
