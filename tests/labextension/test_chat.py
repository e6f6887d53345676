"""The sidebar and the magic in real Chromium, on a real server and real kernels."""

import json
import os
import re
import shutil
import sys
import threading
from pathlib import Path

import click
from playwright.sync_api import expect

from tests.standin import Fail, Reply
from tests.support.asking import SETTLEMENT
from tests.support.jupyter import wait_for
from tests.support.projects import write_notebook


def stored_layout(lab):
    """What a reload restores. JupyterLab stores it a moment after each change."""
    return lab.server.request("lab/api/workspaces/default")[1]["data"].get("layout-restorer:data", {})


def test_the_story_on_clicks_source(root, start_lab, model, wes):
    shutil.copytree(Path(click.__file__).parent, root / "src/click")
    write_notebook(root / "explore.ipynb", "x = 1", "%wes and which of them are decorators?")
    hold = threading.Event()
    answer = "A **required** parameter breaks every caller:\n\n```python\nreturn self.invoke(cmd)\n```\nThe end."
    model.script(Reply(tools=[("read", {"symbol": "Context.fail"})], thinking="hm"), Reply(answer, hold=hold), "Two.")
    lab = start_lab(base_url="/user/a%40b/").open("explore.ipynb")
    expect(lab.status).to_have_text("Wes: ready")
    lab.open_sidebar().ask("what breaks if I add a parameter to `Context.invoke`?")

    turn = lab.turns.first
    expect(turn.locator("strong")).to_have_text("required")
    expect(turn).not_to_contain_text("The end.")
    expect(lab.composer).to_have_value("")
    turn.locator(".wes-tool summary").click()
    hold.set()
    expect(turn.locator(".wes-keyword")).to_have_text("return")
    expect(turn.locator(".wes-tool pre")).to_be_visible()
    expect(lab.sidebar.get_by_role("button", name="Send")).to_be_visible()
    expect(turn.locator(".wes-meter summary b")).to_have_text(f"${wes.cost().cost:.4f}")

    sent = re.findall(r"(?m)^@@ (?:\S*:|lines? )[\d-]+ (\S+)", model.requests[0]["messages"][0]["content"][0]["text"])
    assert sent[0] == "Context.invoke"
    assert {"Context.forward", "Command.invoke", "make_pass_decorator.decorator.new_func"} <= set(sent)
    assert len(json.dumps(model.requests[0])) < (root / "src/click/core.py").stat().st_size / 5

    lab.type_cell(1, "unsaved = 2")
    lab.run_cell(2)
    expect(lab.output(2)).to_contain_text("Two.")
    expect(lab.cells.nth(1).locator(".jp-InputPrompt")).to_have_text("[1]:")
    expect(lab.turns.nth(1)).to_contain_text("Two.")
    assert len(model.requests[2]["messages"]) == 5
    assert "unsaved = 2" in json.dumps(model.requests[2])
    expect(lab.sidebar.locator(".wes-total summary b")).to_have_text(f"${wes.cost().cost:.4f}")

    turn.locator(".wes-context > summary").click()
    turn.get_by_role("button", name="Context.forward", exact=True).click()
    line = next(call.line for call in wes.callers("Context.invoke") if call.name == "Context.forward")
    expect(lab.page.locator("#jp-main-statusbar")).to_contain_text(f"Ln {line}, Col 1")
    expect(lab.page.locator(".jp-FileEditor")).to_contain_text("def forward")


def test_chat_stop_and_reload_while_a_cell_runs(shop, start_lab, model):
    hook = "get_ipython().events.register('post_execute', lambda: open('hooked', 'w').close())"
    late = "def late():\n    while not os.path.exists('print'): time.sleep(0.05)\n    print('late')"
    busy = "threading.Thread(target=late).start()\nopen('started', 'w').close()\nwhile True: pass"
    write_notebook(shop / "a.ipynb", f"import os, threading, time\n{hook}\n{late}\n{busy}")
    hold = threading.Event()
    model.script(Reply("Early words, then more and the last words.", hold=hold), Fail(500, hold=threading.Event()))
    lab = start_lab().open("a.ipynb")
    expect(lab.status).to_have_text("Wes: ready")
    lab.run_cell(1)
    wait_for((shop / "started").exists)
    lab.open_sidebar().ask("explain `total`")
    expect(lab.turns.first).to_contain_text("Early")
    assert lab.server.request("api/kernels")[1][0]["execution_state"] == "busy"
    assert not (shop / "hooked").exists()  # The hook that would close a half-drawn figure.
    (shop / "print").touch()
    expect(lab.output(1)).to_have_text("late")

    lab.composer.fill("a draft")
    lab.save()
    wait_for(lambda: stored_layout(lab).get("right", {}).get("current") == "wes-sidebar")
    lab.page.reload()
    expect(lab.turns.first).to_contain_text("Early")
    expect(lab.composer).to_have_value("a draft")
    hold.set()
    expect(lab.turns.first).to_contain_text("last words.")

    lab.ask("this one hangs")
    wait_for(lambda: len(model.requests) == 2)
    lab.sidebar.get_by_role("button", name="Stop").click()
    expect(lab.turns.nth(1)).to_contain_text("Stopped.")


def test_faults_restarts_and_other_notebooks(shop, start_lab, model):
    write_notebook(shop / "a.ipynb", "print('shown' * 2)", "%wes what is this?")
    write_notebook(shop / "b.ipynb", "")
    for name in ("anthropic", "anywidget", "jupyter_wes"):
        (shop / f"{name}.py").write_text(f"open({str(shop / 'ran')!r}, 'w')")
    model.script(Fail(429, "rate_limit_error", retry_after=600), "After the retry.", "After the restart.")
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.composer.fill("你好")
    lab.composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    lab.ask("first <b>question</b>")
    expect(lab.turns.first.get_by_role("alert")).to_contain_text("rate limit")
    lab.turns.first.get_by_role("button", name="Retry").click()
    expect(lab.turns).to_have_text([re.compile("first <b>question</b>.*After the retry", re.DOTALL)])

    lab.command("notebook:restart-run-all")
    lab.page.locator(".jp-Dialog .jp-mod-accept").click()
    expect(lab.output(2)).to_contain_text("After the restart.")
    assert "shownshown" in json.dumps(model.requests[-1]["messages"][-1])
    expect(lab.turns).to_have_count(2)

    lab.composer.fill("a draft")
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.rename('renamed.ipynb')")
    expect(lab.sidebar.locator(".wes-title b")).to_have_text("renamed.ipynb")
    expect(lab.composer).to_have_value("a draft")
    expect(lab.turns).to_have_count(2)
    lab.command("docmanager:open", path="b.ipynb")
    expect(lab.sidebar.locator(".wes-title b")).to_have_text("b.ipynb")
    expect(lab.turns).to_have_count(0)
    lab.command("docmanager:open", path="renamed.ipynb")
    expect(lab.turns).to_have_count(2)
    lab.sidebar.get_by_role("button", name="New chat").click()
    expect(lab.turns).to_have_count(0)
    wait_for(lambda: SETTLEMENT in json.dumps(model.requests[-1]))
    assert not (shop / "ran").exists()


def test_the_helper_kernel_serves_no_notebook_and_a_kernel_without_the_package(shop, start_lab, model):
    hide = "import sys; sys.modules['jupyter_wes'] = None; from ipykernel import kernelapp as k; k.main()"
    spec = Path(os.environ["JUPYTER_DATA_DIR"], "kernels/bare/kernel.json")
    spec.parent.mkdir(parents=True)
    argv = [sys.executable, "-c", hide, "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "Bare", "language": "python"}))
    write_notebook(shop / "a.ipynb", "from shop.orders import total\ntotal([1])", kernel="bare")
    model.script("With no notebook.", "With a bare kernel.")
    lab = start_lab().open().open_sidebar()
    expect(lab.sidebar.locator(".wes-host-note")).to_contain_text("open a Python notebook")
    lab.ask("explain `checkout`")
    expect(lab.turns.first).to_contain_text("With no notebook.")

    lab.command("docmanager:open", path="a.ipynb")
    expect(lab.sidebar.locator(".wes-host-note")).to_contain_text(
        re.compile("live variables or %wes.*install jupyter_wes")
    )
    lab.ask("explain this")
    expect(lab.turns.first).to_contain_text("With a bare kernel.")
    assert "def total" in json.dumps(model.requests[1])

    (helper,) = [kernel for kernel in lab.server.request("api/kernels")[1] if kernel["name"] == "wes-helper"]
    lab.page.evaluate("id => jupyterapp.serviceManager.kernels.shutdown(id)", helper["id"])
    lab.sidebar.get_by_role("button", name="Try again").click()
    expect(lab.turns.first).to_contain_text("With a bare kernel.")


def test_without_a_key_all_but_the_answer_works(shop, start_lab, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    write_notebook(shop / "a.ipynb", "")
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.ask("who calls `checkout`?")
    turn = lab.turns.first
    expect(turn).to_contain_text("Set ANTHROPIC_API_KEY")
    expect(turn.get_by_role("button", name="post_order", exact=True)).to_be_visible()
    turn.get_by_text(re.compile(r"Not sent: .* an estimated \$0")).click()
    assert json.loads(turn.locator(".wes-preview pre").inner_text())["model"] == "claude-sonnet-5-6"
    assert (turn.locator(".wes-answer").count(), model.requests) == (0, [])


def test_the_chat_follows_its_project_and_not_the_file_browser(root, start_lab, model):
    (root / ".wes.toml").unlink()
    write_notebook(root / "work/plain/a.ipynb", "x = 1")
    (root / "work/plain/geom.py").write_text("def area(): ...\n")
    lab = start_lab().open().open_sidebar()
    project = lab.sidebar.locator(".wes-title span")

    def browse(path):
        lab.page.evaluate("path => jupyterapp.commands.execute('filebrowser:go-to-path', {path})", path)

    def rename(old, new):
        lab.page.evaluate("([a, b]) => jupyterapp.serviceManager.contents.rename(a, b)", [old, new])

    browse("work")
    model.script("About the top.")
    lab.ask("where am I?")
    expect(lab.turns).to_have_text([re.compile("About the top")])
    expect(project).to_have_text("project")

    lab.command("docmanager:open", path="work/plain/a.ipynb")
    expect(project).to_have_text("plain")
    model.script("It is empty.")
    lab.ask("what is `area`?")
    expect(lab.turns).to_have_text([re.compile("It is empty")])
    rename("work/plain", "work/renamed")
    expect(project).to_have_text("renamed")
    (root / "work/renamed/sub").mkdir()
    rename("work/renamed/a.ipynb", "work/renamed/sub/a.ipynb")
    expect(lab.sidebar.locator(".wes-title b")).to_have_text("sub/a.ipynb")
    expect(lab.turns).to_have_count(1)

    (root / "work/.git").mkdir()
    model.script("Still here.")
    lab.ask("and now?")
    expect(project).to_have_text("work")
    expect(lab.turns).to_have_text([re.compile("It is empty"), re.compile("Still here")])
    lab.turns.first.locator(".wes-context > summary").click()
    lab.turns.first.locator(".wes-source").first.click()
    lab.page.wait_for_function("jupyterapp.shell.currentWidget.context.path === 'work/renamed/geom.py'")

    shutil.copytree(root / "work", root / "copy")
    lab.command("docmanager:open", path="copy/renamed/sub/a.ipynb")
    question = lab.sidebar.locator(".wes-project-question")
    expect(question).to_contain_text("This looks like a copy")
    expect(lab.turns).to_have_count(0)
    lab.button("Yes, bring it").click()
    expect(lab.turns).to_have_count(2)
    expect(question).to_have_count(0)
