"""Whatever says "none" or "all" names what it has not looked at."""

import errno
import json
import os

import pytest

from jupyter_wes.graph.overlay import open_live_graph
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.syntax import document
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.widgets.html import turn_parts
from tests.standin import Reply
from tests.support.asking import all_results, ask_and_answer, call_tool, edit, tool_context

TAX = "def vat(price):\n    return price\n"
USE = "from tax import vat\nvat(1)\n"


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]}, indent=1)


UNREAD = {
    "a.ipynb (in a merge conflict)": f"<<<<<<< HEAD\n{notebook(USE)}\n=======\n{notebook()}\n>>>>>>> other\n",
    "a.ipynb (larger than 1 MB)": notebook(USE) + " " * 1_000_000,
    "a.ipynb (not valid notebook JSON": notebook(USE)[:-3],
    "a.py (binary": USE + "\0",
    "a.py (in a merge conflict)": "from tax import vat\n<<<<<<< HEAD\nx = [vat(1),\n=======\n>>>>>>> other\n",
    "a.py (the code around a syntax error at line 2)": "from tax import vat\ntext = '''\nvat(1)\n",
}


@pytest.fixture(params=UNREAD)
def gap(request, root, monkeypatch):
    monkeypatch.setattr(document, "MAX_NOTEBOOK_BYTES", 1_000_000)
    write(root, {"tax.py": TAX, request.param.split()[0]: UNREAD[request.param]})
    return f"Not looked at: {request.param}"


def test_each_look_up_names_the_code_that_was_not_read(gap, wes, workspace):
    impact = wes.impact("vat")
    told = [
        repr(wes.callers("vat")),
        impact.gaps[0],
        impact._repr_html_(),
        call_tool(tool_context(workspace), "graph", relation="impact", symbol="vat").text,
        "".join(item.block for item in wes.context("Who calls `vat`?").items),
    ]
    assert [gap in text for text in told] == [True] * len(told)
    assert not any("nowhere else" in text or "in this workspace" in text for text in told)


def test_the_check_tells_the_model_and_the_user(gap, session, model):
    model.script(Reply(tools=[edit("tax.py", "vat(price)", "vat(price, rate)")]), "Done.")
    turn = ask_and_answer(session, "Add a rate", "accepted")
    (result,) = all_results(model)
    assert gap in result and "check out" not in result
    assert gap in "".join(turn_parts(turn, session.workspace, running=False, interactive=True).values())


def test_the_commands_say_it_beside_their_result(root, run):
    (root / "a.ipynb").write_text("<<<<<<< HEAD\n")
    assert "Not looked at: a.ipynb (in a merge conflict)." in run("callers", "tidy").stderr
    result = run("callers", "archive")
    assert (result.stdout, result.stderr) == (
        "None found, but the search was not complete.\n",
        "Not looked at: a.ipynb (in a merge conflict).\n",
    )
    assert json.loads(run("impact", "archive", "--json").stdout) == []


def test_a_folder_that_cannot_be_listed_is_a_gap(root, wes, workspace, run, monkeypatch):
    def scandir(folder, scandir=os.scandir):
        if str(folder).endswith("locked/"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(folder)

    write(root, {"tax.py": TAX, "locked/a.py": USE})
    monkeypatch.setattr(os, "scandir", scandir)
    gap = "Not looked at: locked/ (Permission denied)."
    assert wes.callers("vat").gaps == (gap,)
    assert "could not read locked/" in call_tool(tool_context(workspace), "search", text="vat(1)").text
    assert gap in run("rename", "vat", "tax", "--yes").stderr


def test_what_could_not_use_the_symbol_is_no_gap(root, wes):
    broken = notebook("x = (", USE)
    write(root, {"tax.py": TAX, "a.ipynb": broken, "vendor/a.js": "vat(1)", "notes.md": "vat\0"})
    assert (len(wes.callers("vat")), wes.callers("vat").gaps) == (1, ())


def test_impact_says_where_its_depth_ended_it(root, wes):
    write(root, {"a.py": "def f0(): pass\n" + "".join(f"def f{n + 1}(): f{n}()\n" for n in range(4))})
    assert wes.impact("f0").gaps == ("Not followed beyond depth 3: the callers of f3.",)
    assert wes.impact("f0", depth=4).gaps == wes.callers("f0").gaps == ()


def test_a_name_too_common_to_guess_by_is_a_gap(root, wes):
    classes = "".join(f"class C{n}:\n    def fit(self): pass\n" for n in range(5))
    write(root, {"a.py": f"{classes}def train(model):\n    model.fit()\n"})
    found = wes.callers("C0.fit")
    assert found == [] and "calls of fit on an object of unknown class" in found.gaps[0]


def test_unsaved_text_counts_and_is_never_stored(root, wes, workspace):
    write(root, {"tax.py": TAX, "a.ipynb": notebook(USE)})
    wes.index()
    moved = Document((Part("x = 1", 1), Part(USE, 2), Part("vat(2)", 3)))
    with open_live_graph(workspace, {"a.ipynb": moved, "ignored.ipynb": moved}) as graph:
        assert [(row.path, row.cell) for row in graph.related("callers", "vat")] == [("a.ipynb", 2), ("a.ipynb", 3)]
    with open_graph(workspace) as graph:
        assert [row.cell for row in graph.related("callers", "vat")] == [1]
