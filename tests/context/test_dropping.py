"""Nothing of an item that is dropped in the preview is sent with that question, by any way."""

import pytest

from jupyter_wes.context.dropping import Dropped
from jupyter_wes.context.items import MODES, Selection, Steering
from jupyter_wes.context.retrieval.candidates import Candidate, span
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import read_document
from tests.standin import Reply
from tests.support.asking import all_results, ask, everything, set_settings
from tests.support.projects import write_notebook

CELL = "rows = ['CANARY', \"it's\"]\nimport CANARY_lib\ndef load():\n    return total([len('CANARY one')])\nload()"
TRACEBACK = ["Cell In[2], line 2", "      1 rows = ['CANARY', \"it's\"]", "----> 2 import CANARY_lib", "ImportError"]
QUESTIONS = [
    "why does this fail?",
    "summarise this notebook",
    "who calls `total`?",
    "what does `load` do with rows?",
    "add a cell below",
    "explain @a.ipynb",
    "hello",
]


@pytest.fixture
def notebook(shop):
    error = {"output_type": "error", "ename": "ImportError", "evalue": "", "traceback": TRACEBACK}
    write_notebook(shop / "a.ipynb", "from shop.orders import total", {"source": CELL, "outputs": [error]}, "len(rows)")
    return NotebookView("a.ipynb", read_document(shop / "a.ipynb"), 2, None)


@pytest.mark.parametrize("mode", MODES)
def test_no_other_item_or_note_carries_a_dropped_cell(session, notebook, mode):
    def sent(question, *dropped, selection=None):
        steering = Steering(mode, dropped=dropped, selection=selection)
        return everything(session.preview(question, notebook, steering).preview.body)

    assert all("CANARY" in sent(question) for question in QUESTIONS)
    assert [question for question in QUESTIONS if "CANARY" in sent(question, "a.ipynb::<cell 2>")] == []
    assert "CANARY" not in sent("explain", "a.ipynb::<cell 2>", selection=Selection("a.ipynb", 2, 1, 5, CELL))
    marked = Selection("a.ipynb", 2, 2, 2, "import CANARY_lib")
    assert "CANARY_lib" not in sent("explain", "a.ipynb::<selection>", selection=marked)
    beside = sent("why does this fail?", "a.ipynb::load")
    assert "CANARY one" not in beside and "import CANARY_lib" in beside


@pytest.mark.parametrize("is_paused", [False, True])
def test_no_tool_returns_it_until_the_next_question(session, notebook, model, is_paused):
    set_settings("step_limit = 1" if is_paused else "")
    reads = [
        ("read", {"path": "a.ipynb"}),
        ("read", {"path": "a.ipynb", "skip": 1}),
        ("read", {"symbol": "load"}),
        ("search", {"text": "rows", "context": 5}),
        ("call_tool", {"name": "output", "arguments": {"cell": 2}}),
    ]
    model.script(Reply(tools=reads[:1]), Reply(tools=reads), "No.", Reply(tools=reads[:1]), "Yes.")
    turn = ask(session, "why?", notebook=notebook, steering=Steering(dropped=("a.ipynb::<cell 2>",)))
    assert bool(turn.end.limits) == is_paused
    while turn.end.limits:
        turn = session.finish(session.retry(notebook))
    assert "CANARY" not in everything(model.requests)
    assert all("kept the masked lines out" in result for result in all_results(model))
    assert "len(rows)" in all_results(model)[0]
    set_settings("")
    ask(session, "now look", notebook=notebook)
    assert "CANARY" in all_results(model)[-1]


LONG = "values = [" + ", ".join(str(n * 7919) for n in range(60)) + "]"


@pytest.mark.parametrize(
    ("line", "text", "shown"),
    [
        ("x = 1", "3: x = 1\nmax = 1\nx = 10", "3: [masked]\nmax = 1\nx = 10"),
        ("else:", "else:", "else:"),
        (
            "!curl example.test/private",
            "Last command: `curl example.test/private`, exit",
            "Last command: `[masked]`, exit",
        ),
        ("salary = by_name['Ann'] * 12", "2: salary = by_name['A", "2: [masked]"),
        ("salary = by_name['Ann'] * 12", "salary = by_name.get(name)", "salary = by_name.get(name)"),
        (LONG, f"a.py:1: {LONG[93:300]}", "a.py:1: [masked]"),
    ],
)
def test_a_quote_is_known_even_when_it_is_cut(line, text, shown):
    dropped = Dropped()
    dropped.add([Candidate(span("a.py", "<output>", "output", None, 1, 1), "", text=line)], None)
    assert dropped.hidden_in(text) == shown
