"""Runs and approvals inside a blocking `%wes`, in a real kernel with no lab extension."""

import json

import pytest

from tests.standin import Reply
from tests.support.asking import all_results, edit, everything, set_settings
from tests.support.projects import write_notebook


@pytest.fixture
def kernel(kernel, shop):
    write_notebook(shop / "a.ipynb", "from shop.orders import total\nprint('sum', total([x, 2]))", "%wes go")
    kernel.run("%load_ext jupyter_wes\nx = 40")
    kernel.client.session.metadata = {"cellId": "c2"}
    return kernel


def code(text):
    return ("run", {"code": text})


def test_code_runs_in_the_users_namespace_and_only_wes_draws(kernel, model):
    set_settings('mode = "auto"')
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    calls = [
        ("run", {"cell": 1}),
        code("import logging; logging.basicConfig(force=True)\ny = x + 1\ny"),
        code("import asyncio\nawait asyncio.sleep(0)\n'awaited'"),
    ]
    calls += [code("print('a'); total(None)"), code("print('x' * 10**7)"), code("!echo shell"), code("%wes again")]
    calls += [code("import os; print(os.environ['ANTHROPIC_API_KEY'])"), code(plot), ("output", {"images": True})]
    model.script(*(Reply(tools=[call]) for call in calls), "Done.")
    (shown,) = kernel.run("%wes go")
    cell, value, awaited, failed, huge, shell, itself, key, drawn, image = all_results(model)
    assert cell == "Finished. Would fail in a fresh kernel: cell 1.\nsum 42"  # No cell defines x.
    assert (value, awaited, shell) == tuple(f"Finished.\n{t}" for t in ("41", "'awaited'", "shell"))
    assert failed.startswith("Failed.\na\n") and "in total" in failed and "TypeError" in failed and "\x1b" not in failed
    assert len(huge) < 40_000 and "cut" in huge
    assert "ask Wes again" in itself
    assert key == "Finished.\n[masked]"
    assert drawn == "Finished.\n[image/png]"
    assert [block["type"] for block in image].count("image") == 1
    assert "sum 42" in shown["data"]["text/html"]
    assert model.api_key not in json.dumps(shown)
    assert kernel.text("print('y' in dir(), get_ipython().execution_count < 6)") == "False True\n"
    assert "still logged" in kernel.text("import logging; logging.warning('still logged')")


def test_scratch_code_keeps_no_names_and_a_restart_is_refused(kernel, model):
    set_settings('mode = "auto"')
    kernel.run("import threading\nrows = [1]\ndef twice(): return 2 * x\nsignal = threading.Event()\n'last'")
    kernel.run("def work():\n    global late\n    signal.wait()\n    late = 1")
    state = "print(sorted(n for n in dir() if n[0] != '_'), x, _, Out)"
    before = kernel.text(state)
    calls = [
        "x = 1\nk = 3\ndef f(n): return n * k\nrows.append(2)\n[f(n) + k for n in rows], twice()",
        "%time z = 1\nfrom math import *\ndel x\nrows = None\n1 / 0",
        "k",
    ]
    model.script(*(Reply(tools=[code(each)]) for each in calls), Reply(tools=[("notebook", {"do": "restart"})]), "Ok.")
    kernel.run("%wes go")
    worked, failed, lost, restart = all_results(model)
    assert worked == "Finished.\n([6, 9], 2)" and "ZeroDivisionError" in failed
    assert lost.startswith("Failed. Names last for one run") and "would end this %wes cell" in restart
    assert (kernel.text(state), kernel.text("print(rows)")) == (before, "[1, 2]\n")

    kernel.run("worker = threading.Thread(target=work); worker.start()")
    model.script(Reply(tools=[code("x = 0; signal.set(); worker.join()")]), "Ok.")
    kernel.run("%wes again")
    assert kernel.text("print(x, late)") == "40 1\n"


def test_outputs_can_be_withheld(kernel, model):
    set_settings('mode = "auto"\nsend_outputs = false')
    model.script(Reply(tools=[code("print(x * 3001); {}[x * 3001]"), ("output", {"images": True})]), "Done.")
    kernel.run("%wes go")
    assert "It raised KeyError" in all_results(model)[0]
    assert "120040" not in everything(model.requests[-1])


def test_it_asks_through_input_and_takes_no_input_for_a_no(kernel, model, shop):
    change = edit("a.ipynb", "[x, 2]", "[x, 3]")
    model.script(
        Reply(tools=[change]), "Not done.", Reply(tools=[change, ("run", {"cell": 1}), code("x = 0")]), "Done."
    )
    assert kernel.client.execute_interactive("%wes one", allow_stdin=False, timeout=90)["content"]["status"] == "ok"
    assert "nobody is there" in all_results(model)[0]

    prompts, answers, shown = [], ["y", "y", "keep x"], []

    def answer(message):
        prompts.append(message["content"]["prompt"])
        kernel.client.input(answers.pop(0))

    kernel.client.execute_interactive(
        "%wes two", allow_stdin=True, stdin_hook=answer, output_hook=shown.append, timeout=90
    )
    assert prompts[0].startswith("Edit cell 1 of a.ipynb?")
    assert "Reload the notebook" in str(shown)
    assert all_results(model)[2] == "Finished.\nsum 43"
    assert all_results(model)[3].splitlines()[0].endswith("They said: keep x")
    assert "Took back the edits to a.ipynb" in kernel.text("%wes /undo")


def test_output_streams_and_an_interrupt_ends_the_run_and_the_turn(kernel, model):
    set_settings('mode = "auto"')
    model.script(Reply(tools=[code("import time; print('be' + 'gun'); time.sleep(99)")]), "Fine.")
    interrupted = []

    def interrupt_once_begun(message):
        if "begun" in str(message["content"].get("data")) and not interrupted:
            interrupted.append(kernel.manager.interrupt_kernel())

    assert "interrupted" in str(kernel.run("%wes go", interrupt_once_begun)[-1])
    assert kernel.text("print('streams are back')") == "streams are back\n"
    assert "Fine." in kernel.text("%wes and now?")
