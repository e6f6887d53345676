"""The whole story in real Chromium with other kernels: an environment without Wes, R, and ipykernel 6."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.standin import Reply
from tests.support.asking import all_results, edit, everything, set_settings
from tests.support.environments import python_of, r_program
from tests.support.jupyter import wait_for
from tests.support.lab_work import accept, live, proposal, saved
from tests.support.projects import write_notebook

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@dataclass(frozen=True)
class Project:
    """`wait` is a cell that goes on until there is a file `go`."""

    language: str
    file: str
    text: str
    call: str
    plot: str
    fault: str
    wait: str


PYTHON = Project(
    "python",
    "prices.py",
    "def total(xs):\n    return sum(xs) + 0\n\n\ndef strict(x):\n    raise ValueError('no tea')\n"
    "\n\ndef old(): 'UNRELATED'\n",
    "from prices import strict, total\nprint(total([1, 2]))",
    f"display({{'image/png': '{PIXEL}'}}, raw=True)",
    "strict(1)",
    "import os, time\nprint('begun')\nwhile not os.path.exists('go'): time.sleep(0.05)",
)
R = Project(
    "R",
    "prices.R",
    "total <- function(xs) {\n  sum(xs) + 0\n}\nstrict <- function(x) stop('no tea')\nold <- function() 'UNRELATED'\n",
    "source('prices.R')\ncat(total(c(1, 2)))",
    "plot(1:3)",
    "strict(1)",
    "cat('begun\\n'); flush.console()\nwhile (!file.exists('go')) Sys.sleep(0.05)",
)


def add_kernel(name, before=None):
    """With `before`, it is a kernel of the tests' own environment that runs that code first."""
    if name == "r":
        argv = [r_program(), "--no-echo", "-e", "IRkernel::main()", "--args"]
    elif before:
        argv = [sys.executable, "-P", "-c", f"{before}\nfrom ipykernel import kernelapp; kernelapp.main()", "-f"]
    else:
        argv = [str(python_of(name)), "-m", "ipykernel_launcher", "-f"]
    spec = {"argv": [*argv, "{connection_file}"], "display_name": name, "language": "R" if name == "r" else "python"}
    folder = Path(os.environ["JUPYTER_DATA_DIR"], "kernels", name)
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec))


def switch(lab, name):
    lab.page.evaluate("name => jupyterapp.shell.currentWidget.sessionContext.changeKernel({name}).then(() => 0)", name)


def note(lab):
    return lab.sidebar.locator(".wes-host-note")


def ask_and_wait(lab, model, question, *tools):
    """The results of the tools, for which nothing needs approval."""
    answer = f"Answer to {question}"
    model.script(*([Reply(tools=list(tools))] if tools else []), answer)
    lab.ask(question)
    expect(lab.turns.last).to_contain_text(answer)
    return all_results(model)[-len(tools) :]


def question_sent(model):
    return everything(model.requests[-1]["messages"][-1])


def code_run_by(lab):
    """The list that will hold each execute request, after the address of its kernel."""
    sent = []

    def watch(socket):
        socket.on("framesent", lambda frame: "execute_request" in str(frame) and sent.append((socket.url, frame)))

    lab.page.on("websocket", watch)
    return sent


@pytest.mark.parametrize(
    ("kernel", "project", "server", "said"),
    [
        ("plain", PYTHON, None, "without live variables or %wes.*%pip install "),
        ("r", R, "ipykernel6", "^[^%]*runs R cells[^%]*$"),
        ("ipykernel6", PYTHON, "ipykernel6", "waits while a cell runs.*ipykernel 7"),
    ],
    ids=["plain", "r", "ipykernel6"],
)
def test_ask_edit_run_fix_stop_and_undo(root, start_lab, model, kernel, project, server, said):
    add_kernel(kernel)
    folder, cells = root / "teas", [project.call, project.plot, project.fault, project.wait, "0"]
    notebook, file = "teas/a.ipynb", f"teas/{project.file}"
    write_notebook(root / notebook, *cells, kernel=kernel, language=project.language)
    (root / file).write_text(project.text)
    lab = start_lab(python=python_of(server)) if server else start_lab()
    executed = code_run_by(lab)
    lab.open(notebook).open_sidebar()
    expect(note(lab)).to_have_text(re.compile(said))
    expect(lab.status).to_have_text("Wes: ready")

    ask_and_wait(lab, model, "explain this")
    sent = question_sent(model)
    assert "sum(xs) + 0" in sent and "UNRELATED" not in sent and "Working folder: teas" in sent
    assert (f"kernel: {project.language.title()}, in an" in sent) == (kernel != "ipykernel6")

    lab.type_cell(5, "'unsaved 茶'")
    calls = [edit(file, "+ 0", "+ 100"), edit(notebook, "1, 2", "1, 2, 4"), ("run", {"cell": 1}), ("run", {"cell": 2})]
    model.script(Reply(tools=[*calls, ("output", {"cell": 2, "images": True}), ("run", {"code": "6 * 7"})]), "Ran.")
    lab.ask("change and run it")
    accept(lab.sidebar, "Change 2 files")
    for title in ("Run cell 1", "Run cell 2", "Run code"):
        accept(lab.sidebar, title, "Run")
    expect(lab.turns.nth(1)).to_contain_text("Ran.")
    _, _, total, plot, image, code = all_results(model)
    assert (total, plot) == ("Finished.\n107", "Finished.\n[image/png]")
    assert "image" in [block["type"] for block in image] and re.fullmatch(r"Finished.\n(\[1\] )?42", code)
    expect(lab.output(1)).to_have_text("107")
    expect(lab.output(2).locator("img")).to_be_attached()

    model.script(Reply(tools=[("run", {"cell": 3})]), "It always fails.")
    lab.run_cell(3)
    lab.cells.nth(2).get_by_role("button", name="Fix with Wes").click()
    proposal(lab.sidebar, "Run cell 3")
    assert "no tea" in question_sent(model) and re.search(r"def strict\(|strict <- ", everything(model.requests[-1]))
    accept(lab.sidebar, "Run cell 3", "Run")
    expect(lab.turns.nth(2)).to_contain_text("It always fails.")
    assert all_results(model)[-1].startswith("Failed.") and "no tea" in all_results(model)[-1]

    set_settings('mode = "auto"')
    model.script(Reply(tools=[("run", {"cell": 4, "seconds": 170})]))
    lab.ask("run the slow one")
    expect(lab.turns.nth(3).locator(".wes-output")).to_contain_text("begun")
    lab.button("Stop").click()
    expect(lab.turns.nth(3)).to_contain_text("Stopped.")
    expect(lab.cells.nth(3).locator(".jp-InputPrompt")).not_to_contain_text("*")
    assert not (folder / "go").exists()
    (stopped,) = ask_and_wait(lab, model, "did it end?", ("output", {"cell": 4}))
    assert re.search("KeyboardInterrupt|it was interrupted", stopped)

    lab.turns.nth(1).get_by_role("button", name="Undo").click()
    expect(lab.turns.nth(1)).to_contain_text("Kernel state stays")
    assert (root / file).read_text() == project.text
    assert live(lab, notebook) == saved(root / notebook) == [*cells[:4], "'unsaved 茶'"]
    (session,) = lab.server.request("api/sessions")[1]
    to_kernel = [frame for url, frame in executed if session["kernel"]["id"] in url]
    assert any(b"6 * 7" in frame for frame in to_kernel)
    assert any(b"jupyter_wes" in frame for frame in to_kernel) == (project is PYTHON)


def test_with_ipykernel_6_the_magic_has_the_live_notebook_and_the_chat_says_why_it_waits(root, start_lab, model):
    add_kernel("ipykernel6")
    write_notebook(root / "a.ipynb", "x = 1", "%wes double it", PYTHON.wait, kernel="ipykernel6")
    lab = start_lab().open("a.ipynb")
    typed = "x = 3\nprint('x is', x)"
    lab.type_cell(1, typed)
    model.script(Reply(tools=[edit("a.ipynb", "x = 3", "x = 6"), ("run", {"cell": 1})]), "Doubled.", "At last.")
    lab.run_cell(2)
    accept(lab.output(2), "Edit cell 1")
    lab.page.locator('.lm-TabBar-tab[data-id="wes-sidebar"]').click()
    expect(note(lab)).to_contain_text("A cell is running, and the chat waits for it")
    accept(lab.output(2), "Run cell 1", "Run")
    expect(lab.output(1)).to_have_text("x is 6")
    expect(lab.turns.first).to_contain_text("Doubled.")
    lab.output(2).get_by_role("button", name="Undo").click()
    expect(lab.output(2)).to_contain_text("Kernel state stays")
    assert live(lab, "a.ipynb")[0] == saved(root / "a.ipynb")[0] == typed

    expect(note(lab)).not_to_contain_text("A cell is running")
    lab.run_cell(3)
    expect(lab.output(3)).to_have_text("begun")
    lab.ask("and now?")
    expect(note(lab)).to_have_text(re.compile("A cell is running.*upgrade to ipykernel 7"))
    assert lab.server.request("api/kernels")[1][0]["execution_state"] == "busy"
    (root / "go").touch()
    expect(lab.turns.nth(1)).to_contain_text("At last.")


def test_one_conversation_across_kernels(root, start_lab, model):
    for name in ("plain", "r", "ipykernel6"):
        add_kernel(name)
    add_kernel("other", "import jupyter_wes.kernel.link as link; link.PROTOCOL += 1")
    add_kernel("broken", "import sys; sys.modules['jupyter_wes.base.threads'] = None")
    write_notebook(root / "a.ipynb", "x = 1", kernel="plain")
    lab = start_lab().open("a.ipynb").open_sidebar()
    model.script(Reply(tools=[("run", {"code": "x = 1"})]), Reply(tools=[edit("a.ipynb", "x = 1", "x = 2")]), "Edited.")
    lab.ask("written for Python")
    proposal(lab.sidebar, "Run code")
    switch(lab, "r")
    expect(note(lab)).to_contain_text("runs R cells")
    accept(lab.sidebar, "Run code", "Run")
    proposal(lab.sidebar, "Edit cell 1")
    switch(lab, "ipykernel6")
    expect(note(lab)).to_contain_text("This turn ends in the helper kernel")
    accept(lab.sidebar, "Edit cell 1")
    expect(note(lab)).to_contain_text("ipykernel 7")
    expect(lab.turns.first).to_contain_text("Edited.")
    assert "switched the kernel from Python to R" in all_results(model)[0]

    set_settings('mode = "auto"')
    assert ask_and_wait(lab, model, "in its own kernel", ("run", {"cell": 1}), ("inspect", {}))[1] == "x: int"
    assert "kernel: Python, live" in everything(model.requests[-1]["messages"][-3])
    switch(lab, "r")
    expect(note(lab)).to_contain_text("runs R cells")
    ran, seen = ask_and_wait(lab, model, "in R", ("run", {"code": "cat(R.version$language)"}), ("inspect", {}))
    assert ran == "Finished.\nR" and seen.endswith("run R code.")
    assert "kernel: R," in everything(model.requests[-1]["messages"][-3])
    switch(lab, "broken")
    expect(note(lab)).to_contain_text(re.compile("does not load.*jupyter_wes.base.threads.*%pip install"))
    switch(lab, "other")
    expect(note(lab)).to_contain_text(re.compile("is another version.*%pip install"))
    assert ask_and_wait(lab, model, "in another version", ("run", {"code": "1 + 1"})) == ["Finished.\n2"]
    switch(lab, "python3")
    expect(note(lab)).to_have_count(0)
    lab.turns.first.get_by_role("button", name="Undo").click()
    wait_for(lambda: live(lab, "a.ipynb") == ["x = 1"])
    expect(lab.turns).to_have_count(4)


def test_a_queued_run_is_withdrawn_by_stop_and_a_reload_does_not_wait_for_a_foreign_kernel(root, start_lab, model):
    add_kernel("plain")
    set_settings('mode = "auto"')
    write_notebook(root / "a.ipynb", PYTHON.wait, "open('log', 'a').write('2')", kernel="plain")
    (root / "notes.py").write_text("saved = 1\n")
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.run_cell(1)
    expect(lab.output(1)).to_have_text("begun")
    model.script(Reply(tools=[("run", {"cell": 2}), ("output", {"cell": 2, "seconds": 170})]))
    lab.ask("run the second")
    expect(lab.turns.first).to_contain_text("Queued")
    lab.button("Stop").click()
    expect(lab.turns.first).to_contain_text("Stopped.")
    expect(lab.turns.first).not_to_contain_text("Queued")
    (queued,) = ask_and_wait(lab, model, "run this instead", ("run", {"code": "open('log', 'a').write('3')"}))
    assert queued.startswith("It is queued")
    (root / "go").touch()
    wait_for(lambda: (root / "log").exists() and (root / "log").read_text())
    assert (root / "log").read_text() == "3"

    (root / "go").unlink()
    model.script(Reply(tools=[("run", {"cell": 1, "seconds": 170})]))
    lab.ask("run the first")
    expect(lab.turns.nth(2).locator(".wes-output")).to_contain_text("begun")
    lab.page.on("dialog", lambda dialog: dialog.accept())
    lab.save()
    lab.page.reload()
    expect(lab.turns.nth(2).locator(".wes-output")).to_contain_text("begun")
    lab.button("Stop").click()
    expect(lab.output(1)).to_contain_text("KeyboardInterrupt")
    wait_for(lambda: lab.server.request("api/sessions")[1][0]["kernel"]["execution_state"] == "idle")

    lab.command("docmanager:open", path="notes.py")
    lab.page.locator(".jp-FileEditor .cm-content").fill("def typed(): return 'not saved yet'")
    (read,) = ask_and_wait(lab, model, "see @notes.py", ("read", {"path": "notes.py"}))
    assert "not saved yet" in read and "not saved yet" in everything(model.requests[-2]["messages"][-1])
