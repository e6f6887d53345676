import random

import pytest

from jupyter_wes.context.slicer import build_slice
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document, Part
from tests.support.projects import write_files


def names(chosen):
    return [item.name for item in chosen.items]


def slice_with(workspace, question, *cells, output="", **options):
    parts = [Part(source, number) for number, source in enumerate(cells, 1)]
    parts[-1] = Part(cells[-1], len(cells), output=output)
    with open_graph(workspace) as graph:
        view = NotebookView("unsaved.ipynb", Document(tuple(parts)), len(cells))
        return build_slice(graph, question, 4000, estimate_tokens, view, **options)


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("what does checkout do?", "checkout"),
        ("给post_order加一个参数会怎样？", "post_order"),
        ("is the total wrong in post_order?", "post_order"),
        ("why does card.charge(3) fail", "Card.charge"),
        ("see shop/orders.py::archive.", "archive"),
        ("hello there", None),
    ],
)
def test_what_a_question_names(shop, wes, question, first):
    assert next(iter(names(wes.context(question))), None) == first


def test_a_guess_is_labelled_and_graph_only_drops_it(root, wes):
    write_files(root, "# --- a.py\nclass Oven:\n    def bake(self): ...\ndef cook(thing):\n    thing.bake()\n")
    guess = wes.context("Oven.bake").items[1]
    assert (guess.name, guess.confirmed) == ("cook", False)
    assert "by name only" in guess.reason
    assert "a guess" in guess.label
    strict = wes.context("Oven.bake", graph_only=True)
    assert (names(strict), [o.name for o in strict.omitted]) == (["Oven.bake"], ["cook"])


def test_any_budget_is_kept_and_every_caller_is_sent_or_listed(root, wes):
    chance = random.Random(7)
    body = lambda: "".join(f"    v{i} = {i} * 'some text'\n" for i in range(chance.randrange(80)))  # noqa: E731
    callers = "".join(f"def caller_{n}():\n{body()}    hub()\n{body()}" for n in range(40))
    files = write_files(root, f"# --- a.py\ndef hub():\n{body()}    return 1\n{callers}")
    lines = files["a.py"].split("\n")
    for budget in [1, 20, 4000, *(chance.randrange(50, 1000) for _ in range(15))]:
        chosen = wes.context("who calls `hub`?", budget=budget)
        assert sum(estimate_tokens(item.block) for item in chosen.items) == chosen.tokens <= budget
        assert all(item.text == "\n".join(lines[item.start_line - 1 : item.end_line]) for item in chosen.items)
        assert len({*names(chosen)}) + len(chosen.omitted) == 41
        assert any("all 40 calls" in item.notes for item in chosen.items) == (not chosen.omitted)
        assert chosen == wes.context("who calls `hub`?", budget=budget)


def test_this_means_the_unsaved_cell_its_output_and_what_it_uses(shop, wes, workspace):
    wes.index()
    cells = ("from shop.orders import total as add", "def local(): ...", "add([local()])")
    chosen = slice_with(workspace, "why does this fail?", *cells, output="x" * 10**6 + "\nTypeError: no")
    assert names(chosen)[:2] == ["<cell 3>", "<output of cell 3>"]
    assert {"total", "local"} <= set(names(chosen))
    assert chosen.items[1].text.endswith("TypeError: no")
    assert chosen.tokens < 1500


def test_the_cell_does_not_crowd_a_question_about_something_else(shop, wes, workspace):
    wes.index()
    cell = "from shop.orders import total\ntotal([])"
    assert names(slice_with(workspace, "explain `archive`", cell)) == ["archive"]
    assert names(slice_with(workspace, "and which are tests?", cell, earlier=())) == ["<cell 1>"]


def test_a_graph_that_lags_behind_an_edit_still_gives_the_right_lines(shop, wes, workspace):
    wes.index()
    file = shop / "shop/orders.py"
    file.write_text("# new\n" * 7 + file.read_text().replace("def total", "def renamed"))
    chosen = slice_with(workspace, "`checkout`", "")
    assert (chosen.items[0].start_line, chosen.items[0].text[:12]) == (15, "def checkout")
    assert [(o.name, o.reason) for o in chosen.omitted] == [("total", "no longer there; called by checkout")]


@pytest.mark.parametrize("question", ["where do we retry failed uploads?", "金额在哪里算？"])
def test_a_question_that_names_nothing_gets_the_code_with_its_words(shop, wes, question):
    write_files(shop, "# --- a.ts\nfunction retryUpload() {\n  // 计算订单金额\n}\n")
    assert [(item.name, item.confirmed) for item in wes.context(question).items] == [("retryUpload", False)]
    assert wes.context(question, graph_only=True).items == ()
