"""What cells have shown goes capped, or not at all."""

import pytest

from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document, Part, read_document
from tests.context.slices import names, text, view
from tests.support.asking import set_settings
from tests.support.projects import write_files, write_notebook

PLOT = {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo" * 6000, "text/plain": "<Figure>"}}


def printed(words):
    return {"output_type": "stream", "name": "stdout", "text": words}


def test_three_hundred_cells_and_twenty_megabytes(root, choose):
    cells = [{"source": f"plot(v{n})", "outputs": [PLOT, printed("1 2 3\n" * 4000)]} for n in range(300)]
    cells[::4] = [{"cell_type": "markdown", "source": f"## Step {n}"} for n in range(75)]
    cells[200]["source"] = "## Removing outliers"
    write_notebook(root / "big.ipynb", *cells)
    assert (root / "big.ipynb").stat().st_size > 20_000_000
    chosen = choose("how are outliers removed?", NotebookView("big.ipynb", read_document(root / "big.ipynb")))
    assert names(chosen) == ["<cell 201>", "<cell 202>", "<cell 203>", "<cell 204>"]
    assert chosen.tokens < 1000


def test_ten_million_characters_are_cut_with_a_true_count(choose):
    output = choose("explain this", view("print('x' * 10**7)", active=1, output="x" * 10**7)).items[1]
    left_out = int(output.text.split("[")[1].split()[0].replace(",", ""))
    assert output.text.count("x") + left_out == 10**7
    assert output.tokens <= 600


@pytest.mark.parametrize("steering", [{}, {"mode": "files"}, {"pinned": ("other.ipynb::<output of cell 1>",)}])
def test_the_setting_withholds_every_output_and_says_so(root, choose, steering):
    write_notebook(root / "other.ipynb", {"source": "show()", "outputs": [printed("Zanzibar")]})
    notebook = view("show()", active=1, output="Zanzibar")
    for question in ("explain this", "@cell 1", "@other.ipynb:1"):
        for is_sent in (True, False):
            set_settings(f"send_outputs = {str(is_sent).lower()}")
            sent = text(choose(question, notebook, **steering))
            assert ("Zanzibar" in sent, "send_outputs is off" in sent) == (is_sent, not is_sent)


def test_a_long_traceback_keeps_its_end_and_the_projects_frames(root, choose):
    write_files(root, "# --- deep.py\ndef middle():\n    call_back()\n")
    library = "".join(f"File /env/site-packages/lib/m{n}.py:9, in f()\n      8 a\n----> 9 b()\n\n" for n in range(200))
    own = "File ~/deep.py:2, in middle()\n      1 def middle():\n----> 2     call_back()\n\n"
    log = "epoch 1\n" * 999
    output = f"{log}Cell In[1], line 1\n----> 1 go()\n\n{library}{own * 50}{library}ValueError: the end"
    chosen = choose("Fix the error in this cell.", view("go()", active=1, output=output))
    shown = chosen.items[1].text
    assert shown.count(own.strip()) == 1
    assert shown.endswith("[199 library frames left out]\nValueError: the end")
    assert "----> 1 go()" in shown
    set_settings("send_outputs = false")
    assert "middle" in names(choose("Fix the error in this cell.", view("go()", active=1, output=output)))


HEAD = "-----\nKeyError      Traceback (most recent call last)\n"
IN_LIBRARY = "File /env/site-packages/lib/base.py:9, in get_loc()\n----> 9 look()\n\n"
IN_CELL = "Cell In[9], line 1\n----> 1 daily['station']\n\n"
LINK = "\n\nThe above exception was the direct cause of the following exception:\n\n"
RAISED = f"{HEAD}{IN_CELL}{IN_LIBRARY}KeyError: 'station'"


def failed(output=RAISED):
    cells = (Part("daily = load()", 1), Part("monthly = smooth(daily)", 2))
    last = Part("daily['station']", 3, output=output, has_failed=True)
    return NotebookView("open.ipynb", Document((*cells, last)), 3)


@pytest.mark.parametrize(
    ("cause", "stays"),
    [
        (f"{IN_LIBRARY}KeyError: 'station'", False),
        (f"{IN_LIBRARY}OSError: no such disk", True),
        (f"{IN_CELL}{IN_LIBRARY}KeyError: 'station'", True),
    ],
)
def test_a_cause_goes_unless_a_library_only_repeated_it(choose, cause, stays):
    output = f"printed\n{HEAD}{cause}{LINK}{RAISED}"
    assert choose("Why does this fail?", failed(output)).items[1].text == (output if stays else f"printed\n{RAISED}")


@pytest.mark.parametrize(
    ("question", "is_sent"),
    [
        ("Why does the monthly table fail?", True),
        ("Where did station go after the monthly smoothing?", True),
        ("explain the cell", True),
        ("hmm", True),
        ("为什么报错", True),
        ("Make the monthly smoothing weekly", False),
        ("Add a cell that prints the date", False),
    ],
)
def test_a_traceback_goes_only_with_a_question_that_may_be_about_it(choose, question, is_sent):
    sent = text(choose(question, failed()))
    assert ("KeyError" in sent, "cell 3 (it failed)\ndaily['station']" in sent) == (is_sent, not is_sent)


@pytest.mark.parametrize(
    ("word", "meant"), [("monthly", 2), ("daily", 1), ("smoothing", 2), ("failing", 3), ("last", 3)]
)
def test_a_cell_that_is_told_by_a_word_need_not_be_the_current_one(choose, word, meant):
    chosen = choose(f"Explain the {word} cell", failed())
    assert (chosen.items[0].cell, "KeyError" in text(chosen)) == (meant, meant == 3)
