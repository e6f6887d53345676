"""`%wes` in a real kernel and in plain IPython, with no lab extension and no server."""

import json
import re
import subprocess
import sys
import threading

import pytest

from tests.standin import Fail, Reply
from tests.support.asking import SETTLEMENT, notes, set_settings
from tests.support.jupyter import start_kernel, wait_for
from tests.support.projects import write_notebook

HEAVY = {
    "anthropic",
    "anywidget",
    "genai_prices",
    "jinja2",
    "numpy",
    "openai",
    "pandas",
    "pydantic",
    "sqlite_utils",
    "tiktoken",
    "tree_sitter",
}


@pytest.fixture
def kernel(kernel, shop):
    write_notebook(shop / "a.ipynb", "")
    assert kernel.run("%load_ext jupyter_wes") == []
    return kernel


def last_blocks(model):
    return [block["text"] for block in model.requests[-1]["messages"][-1]["content"]]


def test_text_is_sent_verbatim(kernel, model):
    kernel.run("name = 'SUBSTITUTED'")
    lines = ["d = {}", r"\frac{1}{2}", 'f"{name}"', "$name", "what's this?", "why (x??", "a \\", "#1 and '''"]
    cells = [(f"%wes {line}", line) for line in lines] + [(f"%%wes\n{line}", line) for line in lines]
    cells += [("%%wes why?\n>>> f(1)\n  ... 2\n", "why?\n>>> f(1)\n  ... 2"), ("%%wes only a line?", "only a line?")]
    cells += [("%wes -- --force does what?", "--force does what?"), ("if True:\n    %wes indented?", "indented?")]
    for cell, question in cells:
        model.script("Fine.")
        kernel.run(cell)
        assert last_blocks(model)[-1] == question
    assert kernel.text("print('''\n%wes in a string?\n''')") == "\n%wes in a string?\n\n"


def test_this_is_the_cell_above_and_the_saved_output_needs_no_widget(kernel, model):
    kernel.run("from shop.orders import total\nprint('before')\ntotal(None)")
    model.script(Reply("It needs a **list**, which costs $1 or $2.", delay=0.05))
    kinds = []
    (output,) = kernel.run("%wes why does this fail?", lambda message: kinds.append(message["msg_type"]))
    code = last_blocks(model)[0]
    assert all(part in code for part in ("total(None)", "before", "TypeError", "def total"))
    assert "\x1b" not in code
    assert "update_display_data" in kinds
    assert set(output["data"]) == {"text/html", "text/plain"}
    assert "<strong>list</strong>" in output["data"]["text/html"]
    assert all("$0.00" in shown for shown in output["data"].values())


def test_without_the_extension_the_cell_above_is_as_it_ran_or_was_saved_whichever_is_newer(shop, kernel, model):
    write_notebook(shop / "a.ipynb", "saved = 1", "%wes what is this?", "elsewhere = 2")
    model.script("Fine.", "Fine.")

    def sent_after(**cells):
        for cell_id, source in cells.items():
            request = kernel.client.session.msg(
                "execute_request", {"code": source, "silent": False}, metadata={"cellId": cell_id}
            )
            kernel.client.shell_channel.send(request)
        kernel.run("pass")  # It waits behind them.
        return last_blocks(model)[0]

    assert "@@ a.ipynb cell 1\nedited = 1" in sent_after(c1="edited = 1", c3="elsewhere = 2", c2="%wes what is this?")
    write_notebook(shop / "a.ipynb", "on_disk = 1", "%wes what is this?", "elsewhere = 2")
    assert "@@ a.ipynb cell 1\non_disk = 1" in sent_after(c2="%wes --new what is this?")


def test_options(kernel, model):
    assert kernel.run("%load_ext jupyter_wes") == []  # Although it is loaded.
    assert "already loaded" in kernel.text("%load_ext storemagic")
    assert "--context" in kernel.text("%wes --help")
    assert "no option --cots" in kernel.text("%wes --cots")
    model.script("One.", "Two.", "Three.")
    kernel.run("%wes first")
    preview = kernel.text("%wes --context explain `checkout`")
    assert all(part in preview for part in ("post_order", "Not sent", "an estimated $", '"text": "first"'))
    kernel.run("%cd ..")
    kernel.run("%wes second")
    assert [len(request["messages"]) for request in model.requests] == [1, 3]
    assert "2 requests" in kernel.text("%wes --cost").split("\n")[0]
    model.whenever(SETTLEMENT, notes(account="Asked a first and a second thing."))
    assert "Asked a first and a second thing." in kernel.text("%wes --new third")
    assert len(model.requests[3]["messages"]) == 1
    conversation, workspace, _ = kernel.text("%wes --cost").split("\n")
    assert conversation.endswith("1 request")
    assert workspace.endswith("4 requests")
    assert "Remembered" in kernel.text("%wes /remember Money is always Decimal.")
    assert kernel.text("%wes --memory decimal").count("\n") == 0
    assert "Money is always Decimal." in kernel.text("%wes --memory conventions")
    earlier = kernel.text("%wes --resume").split("\n")[1].split()[0]
    assert kernel.text(f"%wes --resume {earlier}").startswith("Resumed  first ")


def test_model_effort_budget_limits_and_the_ledger(kernel, model):
    assert "claude-haiku-5-5, with low effort" in kernel.text("%wes --model claude-haiku-5-5 --effort=low")
    for bad, cause in {"--effort hard": "effort", "--budget many x": "--budget", "--model": "needs a value"}.items():
        assert re.match(f"UsageError: .*{cause}", kernel.text(f"%wes {bad}"))
    set_settings("turn_limit = 0")
    model.script("Agreed.")
    *_, paused = kernel.run("%wes --new --budget 60 explain `total`")
    assert "%wes --continue" in paused["data"]["text/html"]
    assert "Agreed." in kernel.text("%wes --continue")
    (request,) = model.requests
    assert (request["model"], request["output_config"]) == ("claude-haiku-5-5", {"effort": "low"})
    assert last_blocks(model)[0].count("@@ ") == 2
    assert kernel.text("%wes --cost model").split("\n")[1].startswith("claude-haiku-5-5")


def test_the_last_command_and_its_exit_code_go_with_the_question(kernel, model):
    kernel.run("!exit 3 # API_KEY=hunter2")
    kernel.run("x = 1")
    model.script("Fine.")
    kernel.run("%wes why?")
    assert "Last command: `exit 3 # API_KEY=[masked]`, exit code 3" in last_blocks(model)[-2]


def test_a_fault_is_shown_and_an_interrupt_stops_the_turn(kernel, model):
    model.script(Fail(403, message="no access"), Reply("One half, and the other half.", hold=threading.Event()), "On.")
    assert "no access" in kernel.text("%wes one")
    interrupter = threading.Thread(target=lambda: wait_for(lambda: model.usages) and kernel.manager.interrupt_kernel())
    interrupter.start()
    shown, error = kernel.run("%wes two")
    interrupter.join()
    assert "Stopped." in shown["data"]["text/html"]
    assert error["text"] == "UsageError: %wes was interrupted.\n"
    assert "On." in kernel.text("%wes three")


@pytest.mark.spawns
def test_loading_imports_nothing_heavy_and_asking_no_module_of_the_project(shop, model):
    write_notebook(shop / "a.ipynb", "")
    with start_kernel(shop, "a.ipynb") as kernel:
        assert kernel.run("%load_ext jupyter_wes") == []
        assert kernel.run("import jupyter_wes.kernel.link") == []  # Which is what a page attaches with.
        assert not HEAVY & set(json.loads(kernel.text("import sys, json; print(json.dumps(list(sys.modules)))")))

        for name in (*HEAVY, "filelock", "h2", "brotli", "trio", "mine"):
            (shop / f"{name}.py").write_text(f"open({str(shop / 'ran')!r}, 'a').write('{name} ')")
        model.script("Safe.")
        assert "Safe." in kernel.text("%wes explain `total`")
        assert "checkout" in kernel.text("import jupyter_wes; jupyter_wes.Assistant().callers('total')")
        kernel.run("import mine")
    assert (shop / "ran").read_text() == "mine "


@pytest.mark.spawns
def test_plain_ipython(shop, model):
    model.script("It is a sum.")
    typed = "%load_ext jupyter_wes\n6 * 7\n%wes what is this?\n"
    command = [sys.executable, "-m", "IPython", "--simple-prompt", "--no-banner"]
    printed = subprocess.run(command, input=typed, cwd=shop, capture_output=True, text=True, check=True).stdout
    assert "It is a sum.\n" in printed
    assert "$0.00" in printed
    assert "6 * 7" in last_blocks(model)[0]
    assert "\n42\n" in last_blocks(model)[0]
