"""Markup stays text in real Chromium, and a notebook behind a link works."""

import re

from playwright.sync_api import expect

from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.store import Memories
from tests.standin import Fail, Reply
from tests.support.asking import SETTLEMENT, edit, everything, notes
from tests.support.jupyter import wait_for
from tests.support.projects import write_files, write_notebook
from tests.support.watching import listener

# It breaks out of an attribute or a field, and has no slash, so that it can name a file.
MARKUP = "\"'><img class=planted src=x onerror=planted=1>"
FIND_PLANTED = """() => [
  ...document.querySelectorAll('.planted, :is(.wes-turn, table) mjx-container, .wes-answer :is(img, style, svg)'),
  ...[...document.querySelectorAll('.wes-turn a[href]')].filter(a => a.protocol !== 'http:' || a.host === location.host)
].map(element => element.outerHTML).concat(window.planted ? ['a script ran'] : [])"""
IS_SHOWN_WHOLE = "work => [...work.querySelectorAll('.wes-command')].every(c => c.scrollHeight <= c.clientHeight)"


def maths(url):
    return f"$\\style{{background:url({url}/maths)}}{{x}} \\href{{javascript:planted=1}}{{y}}$"


def fetching(url):
    return "\n\n".join(
        [
            f"{MARKUP} </textarea></pre><script>planted=1</script> <iframe src={url}/frame></iframe>",
            f"![a]({url}/image) ![b][b] <link rel=prefetch href={url}/link> <style>@import '{url}/css';</style>",
            f'[c]({url}/link "{MARKUP}") <{url}/auto> [f](/api)',
            "[d](javascript:planted=1) [e](JaVa&#x53;cript:planted=1)",
            f"[b]: {url}/reference",
            f"{maths(url)} ${maths(url)}$ \\begin{{equation}}x\\end{{equation}}",
            f"```x&#32;mathjax_process{MARKUP}\n{maths(url)}\n```",
            f"|{MARKUP}|\n|:-:|\n|<svg onload=planted=1>|",
        ]
    )


def test_markup_stays_text_on_every_page(shop, start_lab, model, workspace, monkeypatch):
    monkeypatch.setenv("WES_MODEL", f"anthropic:{MARKUP}")
    with listener() as (url, heard):
        text, file, notebook = fetching(url), f"{MARKUP}.py", f"{MARKUP}.ipynb"
        write_files(shop, f"# --- {file}\ndef odd():\n    return r'''{text}'''\ndef user():\n    odd()\n")
        write_files(shop, f"# --- AGENTS.md\nBe brief.\n# --- .agents/skills/a/SKILL.md\n---\nname: {MARKUP}\n---\nx\n")
        python = "import jupyter_wes; wes = jupyter_wes.Assistant(); display(wes.impact('odd')); wes.ledger('turn')"
        cells = (f"%%wes\n$x$ {maths(url)} `odd`", "%wes --memory", "%wes --cost turn", python)
        write_notebook(shop / notebook, *cells, "import IPython; IPython.display.HTML('$x$')")
        Memories(workspace).add(Draft(f"Write {MARKUP} </textarea> and $x$ first.", "conventions"))
        model.whenever(SETTLEMENT, notes(account=f"Read {MARKUP}."))
        lab = start_lab().open(notebook).open_sidebar()
        page = lab.sidebar.locator(".wes-page")

        def stays_text(place, shown=MARKUP):
            expect(place).to_contain_text(shown)
            lab.page.evaluate("document.querySelectorAll('.wes-turn details').forEach(each => (each.open = true))")
            assert lab.page.evaluate(FIND_PLANTED) == []

        stays_text(lab.sidebar.locator(".wes-header"))
        stays_text(lab.sidebar.get_by_label("Model", exact=True))
        lab.composer.press_sequentially("@od")
        stays_text(lab.sidebar.get_by_role("listbox"))
        lab.composer.press("Escape")
        lab.button("Preview").click()
        lab.composer.fill(f"{MARKUP} `odd`")
        stays_text(lab.sidebar.locator(".wes-drawer .wes-context"))
        lab.button("Preview").click()

        reads = [("search", {"text": MARKUP}), ("read", {"path": file}), ("read", {"symbol": MARKUP})]
        acts = [
            edit(file, "def odd():", f"def odd(more):  # {MARKUP}"),
            ("run", {"code": "\n" * 40 + f"print(r'''{text}''')"}),
        ]
        steps = [("plan", {"steps": [f"{MARKUP} ![a]({url}/step) `odd`"]})], [("plan", {"done": MARKUP})]
        calls = [Reply(tools=tools) for tools in steps]
        model.script(Reply(text, reads + acts, thinking=text), *calls, text, Fail(400, message=MARKUP))
        lab.ask(f"{MARKUP} `odd`")
        for label in ("Accept", "Run"):
            expect(lab.button(label)).to_be_visible()
            stays_text(lab.sidebar.locator(".wes-waiting"))
            assert lab.sidebar.locator(".wes-waiting").evaluate(IS_SHOWN_WHOLE)
            lab.button(label).click()
        expect(lab.turns.first.locator(".wes-meter")).to_be_visible()
        stays_text(lab.turns.first.locator(".wes-output"))
        stays_text(lab.turns.first.locator(".wes-plan"))
        lab.ask("again")
        stays_text(lab.turns.last.get_by_role("alert"))
        lab.sidebar.locator(".wes-total summary").first.click()
        stays_text(lab.sidebar.locator(".wes-total"))
        lab.sidebar.locator(".wes-total summary").first.click()
        lab.ask(f"/forget {MARKUP}")
        expect(lab.sidebar.locator(".wes-refusal")).to_be_visible()

        lab.button("Graph").click()
        for symbol in (MARKUP, "odd"):
            page.get_by_label("Symbol to draw").fill(symbol)
            page.get_by_label("Symbol to draw").press("Enter")
            stays_text(page.locator(".wes-graph" if symbol == "odd" else "p[role=status]"))
        for tab, listed, change in (("History", "Resume", "Rename"), ("Memory", "Pin", "Edit")):
            lab.button(tab).click()
            row = page.locator("li").filter(has_text=listed).filter(has_text=MARKUP).first
            stays_text(row)
            row.get_by_role("button", name=re.compile(f"^{change}")).click()
            expect(page.locator("li form").locator("input, textarea")).to_have_value(re.compile(re.escape(MARKUP)))
        lab.button("Ledger").click()
        lab.button("Request").click()
        stays_text(page.locator(".wes-ledger"), f"answer, {MARKUP}")

        model.script(Reply(text, reads), text)
        for position in (1, 2, 3, 4):
            lab.run_cell(position)
            stays_text(lab.output(position))
        expect(lab.output(4).locator("table")).to_contain_text("\\style")
        lab.run_cell(1)
        stays_text(lab.output(1).filter(has_text="Stored answer"))
        lab.run_cell(5)  # Once this is typeset, MathJax has had its chance at the others.
        expect(lab.output(5).locator("mjx-container")).to_have_count(1)
        assert (lab.page.evaluate(FIND_PLANTED), heard) == ([], [])
        lab.page.evaluate("url => void (new Image().src = url)", f"{url}/control")
        assert wait_for(lambda: heard) == ["/control"]


def test_a_notebook_behind_a_link_out_of_the_root(root, tmp_path, start_lab, model):
    shared = tmp_path / "course"
    write_notebook(shared / "a.ipynb", "x = 1")
    write_files(shared, "# --- helpers.py\ndef far():\n    return 'SHARED CODE'\n")
    (root / "shared").symlink_to(shared)
    lab = start_lab().open("shared/a.ipynb").open_sidebar()
    expect(lab.status).to_have_text("Wes: indexed when you ask")
    model.script(Reply(tools=[edit("a.ipynb", "x = 1", "x = 2")]), "Changed.")
    lab.ask("use `far`")
    lab.button("Accept").click()
    expect(lab.turns.first).to_contain_text("Changed.")
    assert "SHARED CODE" in everything(model.requests[0])
    assert lab.sources() == ["x = 2"]
    lab.turns.first.get_by_text("Code sent").click()
    lab.button("far").click()
    expect(lab.page.locator(".jp-FileEditor")).to_contain_text("SHARED CODE")
