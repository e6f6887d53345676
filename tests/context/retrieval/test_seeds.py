"""Mentions, the selection, tracebacks and follow-ups."""

import random

import pytest

from jupyter_wes.context.items import Selection
from jupyter_wes.notebook.live import NO_KERNEL
from tests.context.slices import names, text, view, why_out
from tests.support.projects import write_files, write_notebook

CELLS = ("from shop.orders import total", "spent = total([1])", "print(spent)")


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("what is @total for?", "total"),
        ("explain @Card.charge.", "Card.charge"),
        ("解释@checkout的作用", "checkout"),
        ("@shop/orders.py::archive", "archive"),
        ("summarise @shop/orders.py", "shop/orders.py"),
        ("summarise @orders.py, please", "shop/orders.py"),
        ("看看@shop\\orders.py这个文件", "shop/orders.py"),
        ("what is in orders.py?", "shop/orders.py"),
        ("@shop/orders.py:4-5", "shop/orders.py:4-5"),
        ("@shop/orders.py:9", "checkout"),
        ('@"données/茶 list.csv"', "<schema of données/茶 list.csv>"),
        ("@tests", "tests/test_routes.py"),
        ("see @app/(cart)/view.tsx.", "app/(cart)/view.tsx"),
        ("why is it slow (in @app/[room]/page.tsx)?", "app/[room]/page.tsx"),
        ("@[...slug].tsx", "app/[...slug].tsx"),
        ("is @total(prices) right?", "total"),
        *((f"explain {cell}", "<cell 2>") for cell in ("@cell 2", "@cell:2", "@cell2")),
        ("explain @cell", "<cell 3>"),
    ],
)
def test_a_mention(shop, choose, question, first):
    write_files(shop, "# --- données/茶 list.csv\ntea,price\n")
    write_files(shop, "# --- app/(cart)/view.tsx\n1\n# --- app/[room]/page.tsx\n2\n# --- app/[...slug].tsx\n3\n")
    chosen = choose(question, view(*CELLS, active=3))
    assert names(chosen)[0] == first
    assert not [omitted for omitted in chosen.omitted if omitted.name.startswith("@")]


def test_mentioned_lines_and_cells_lead_on_to_the_graph(shop, choose):
    lines = choose("@shop/orders.py:4-5")
    assert lines.items[0].text == "def total(prices):\n    return sum(prices)"
    assert "checkout" in names(lines)
    assert "total" in names(choose("@cell 2", view(*CELLS)))


@pytest.mark.parametrize(
    ("mention", "cause"),
    [
        ("@nothing_so_named", f"no such symbol or file, and {NO_KERNEL}"),
        ("@cell 9", "the notebook has 3 cells"),
        ("@cell", "no cell is active"),
        ("@shop/orders.py:90-99", "it has 13 lines"),
        ("@.env", "may hold secrets"),
        ("@harmless.txt", "may hold secrets"),
        ("@build/out.py", "ignored by the project"),
        ("@../outside.txt", "outside the workspace"),
        ("@leaves.txt", "outside the workspace"),
        ("@logo.png", "binary, or UTF-16 without a byte order mark"),
        ("@same.md", "could be a/same.md, b/same.md"),
    ],
)
def test_a_mention_that_gives_nothing_says_why(shop, choose, mention, cause):
    write_files(shop, "# --- .env\nHIDDEN\n# --- .gitignore\nbuild/\n# --- build/out.py\nHIDDEN\n")
    write_files(shop, "# --- ../outside.txt\nHIDDEN\n# --- a/same.md\n# --- b/same.md\n")
    (shop / "logo.png").write_bytes(b"\x89PNG\0")
    (shop / "harmless.txt").symlink_to(".env")
    (shop / "leaves.txt").symlink_to("../outside.txt")
    chosen = choose(f"look at {mention}", view(*CELLS))
    assert why_out(chosen)[mention] == cause
    assert "HIDDEN" not in text(chosen)


@pytest.mark.parametrize(
    "question",
    [
        "mail me@archive.org",
        "why does\n@archive\n@other(1)\ndef f(): ...\nfail?",
        "```python\n@archive\nx = a @archive\n```",
        "should I use @property or `@retrying`?",
    ],
)
def test_decorators_and_addresses_are_no_mentions(shop, choose, question):
    chosen = choose(question)
    assert not [item for item in chosen.items if "mentioned" in item.reason]
    assert chosen.omitted == ()


def test_of_a_long_file_the_part_with_the_questions_words_comes_first(root, choose):
    filler = "".join(f"def step_{n}(x):\n    return x + {n}\n" for n in range(900))
    write_files(root, f"# --- long.py\n{filler}def last():\n    return 'rounding of cents'\n")
    assert names(choose("how does @long.py do rounding?")) == ["last", "long.py"]
    assert names(choose("how does long.py do rounding?")) == ["last"]


def test_a_class_too_long_to_send_comes_with_a_list_of_its_methods(root, choose):
    methods = "".join(f"    def step_{n}(self):\n" + "        x = 1\n" * 50 for n in range(30))
    write_files(root, f"# --- a.py\nclass Long:\n{methods}")
    chosen = choose("explain @Long", mode="graph")
    assert names(chosen) == ["<outline of Long>", "Long"]
    assert chosen.items[0].text.endswith("1481: step_29")


def test_a_mentioned_notebook_is_its_outline_and_cells_never_its_json(root, choose):
    write_notebook(root / "a.ipynb", {"cell_type": "markdown", "source": "# Sales"}, "x = 1")
    chosen = choose("summarise @a.ipynb")
    assert [item.text for item in chosen.items] == ["2 cells\n1: # Sales", "# Sales", "x = 1"]


@pytest.mark.parametrize(
    ("question", "path", "sent"),
    [
        ("is this right?", "shop/orders.py", ["checkout"]),
        ("what does this file do?", "shop/orders.py", ["shop/orders.py"]),
        ("what does this file do?", ".env", []),
        ("what does this cell do?", "shop/orders.py", ["<cell 1>"]),
    ],
)
def test_this_means_the_file_in_front_and_not_a_hidden_notebook(shop, choose, question, path, sent):
    (shop / ".env").write_text("KEY=HIDDEN\n")
    chosen = choose(question, view("hidden = 1", active=1), selection=Selection(path, None, 9, 9, ""))
    assert names(chosen)[:1] == sent
    assert ("<cell 1>" in names(chosen)) == ("cell" in question)


def test_the_selection_its_function_and_the_callers(shop, choose):
    marked = Selection("shop/orders.py", None, 9, 9, "pay.charge(unsaved)")
    chosen = choose("is this right?", selection=marked)
    assert names(chosen)[:2] == ["<selection>", "checkout"]
    assert chosen.items[0].text == marked.text
    assert "post_order" in names(chosen)
    secret = choose("is this right?", selection=Selection(".env", None, 1, 1, "KEY=HIDDEN"))
    assert (secret.items, why_out(secret)) == ((), {"<selection>": "may hold secrets"})


PYTHON = """Traceback (most recent call last):
  File "{0}shop{1}routes.py", line 6, in post_order
    return checkout(Card(), prices)
  File "{0}shop{1}orders.py", line 5, in total
    return sum(prices)
  File "/usr/lib/python3.11/site-packages/other/orders.py", line 13, in archive
    archive(x)
TypeError: unsupported operand"""


@pytest.mark.parametrize(
    ("traceback", "frames"),
    [
        (PYTHON.format("/srv/app/", "/"), ["total", "post_order"]),
        (PYTHON.format("C:\\Users\\Li Na\\app\\", "\\").replace("\n", "\r\n"), ["total", "post_order"]),
        ('File "shop/orders.py", line 1, in archive', ["archive"]),  # The file has been edited since.
        ("\x1b[0;32mFile \x1b[0m~/app/shop/orders.py:5, in total(prices)\n----> 5 return sum(prices)", ["total"]),
        ("shop/orders.py:9: in checkout\n    return pay.charge(total(prices))\nE   TypeError", ["checkout"]),
        ("Error: x\n    at boil (C:\\app\\web\\pot.js:2:9)\n    at file:///app/web/pot.js:5:3", ["boil", "serve"]),
        ("java.lang.Error\n\tat tea.Pot.pour(Pot.java:4)\n\tat java.base/java.util.Pot.run(Pot.java:2)", ["Pot.pour"]),
    ],
)
def test_a_pasted_traceback(shop, choose, traceback, frames):
    write_files(shop, "# --- web/pot.js\nfunction boil() {\n  throw 1\n}\nfunction serve() {\n  boil()\n}\n")
    write_files(shop, "# --- src/main/java/tea/Pot.java\npackage tea;\nclass Pot {\n  void pour() {\n  }\n}\n")
    chosen = choose(f"why?\n{traceback}")
    assert [item.name for item in chosen.items if item.reason.startswith("in the traceback")] == frames
    assert not [item for item in chosen.items if item.reason.startswith("named")]


def test_the_traceback_in_the_current_cell_leads_to_other_cells_and_helpers(shop, choose):
    output = (
        "Cell In[12], line 1\n----> 1 report()\n\nCell In[7], line 3, in report()\n      2     x = 1\n"
        "----> 3     return run(x)\n\nFile /home/me/app/shop/orders.py:5, in total(prices)\n----> 5 return sum(prices)"
    )
    cells = ("def report():\n    x = 1\n    return run(x)", "y = 2", "report()")
    chosen = choose("fix this error", view(*cells, active=3, output=output))
    assert names(chosen)[:4] == ["<cell 3>", "<output of cell 3>", "total", "report"]


def test_a_long_function_is_cut_around_the_line_that_raised(root, choose):
    write_files(root, "# --- a.py\ndef long():\n" + "    x = 1\n" * 2000 + "    raise Boom\n" + "    x = 1\n" * 500)
    assert "raise Boom" in text(choose('File "a.py", line 2002, in long', budget=500))


@pytest.mark.parametrize(
    ("question", "second"),
    [
        ("now its tests", "test_post_order"),
        ("现在看看它的测试", "test_post_order"),
        ("and its callers?", "post_order"),
        ("谁调用了它？", "post_order"),
        ("what does it call?", "total"),
    ],
)
def test_a_follow_up_keeps_the_symbols_and_puts_what_it_asks_for_first(shop, choose, question, second):
    first = choose("explain `checkout`")
    chosen = choose(question, view("x = 1", active=1) if "?" in question else None, earlier=first.seeds)
    assert names(chosen)[:2] == ["checkout", second]
    assert chosen.seeds == first.seeds == ("shop/orders.py::checkout",)


@pytest.mark.parametrize(
    "question", ["now explain `archive`", "where is the battery?", "how do I plot a histogram?", "怎么画直方图？"]
)
def test_a_new_subject_leaves_them_behind(shop, choose, question):
    chosen = choose(question, earlier=("shop/orders.py::checkout",))
    assert "checkout" not in names(chosen)
    assert "shop/orders.py::checkout" not in chosen.seeds


def test_a_pronoun_beside_a_new_name_keeps_both_and_thanks_forgets_nothing(shop, choose):
    earlier = ("shop/orders.py::checkout", "gone.py::f")
    assert names(choose("does it call `archive`?", earlier=earlier))[:2] == ["archive", "checkout"]
    assert choose("thanks!", earlier=earlier).seeds == earlier


def test_huge_and_odd_questions(shop, choose):
    log = "".join(f'{n} INFO a@b.c @x{n} File "/x/{n}.py", line {n}, in f{n}\n' for n in range(20_000))
    assert names(choose(f"{log}why does `checkout` fail?"))[0] == "checkout"
    for piece in ("a", "a.", "@", " ", "@a ", "茶", "`", "at ", "/", "(", "a in "):
        assert choose(piece * (1_000_000 // len(piece))).items == ()
    chance = random.Random(4)
    pieces = ["@", "@cell", '"', "'", "::", ":", "0", "9" * 30, "-", "\0", "\ud800", "\n", " ", "..", "/", "\\", "*"]
    pieces += ["total", "shop/orders.py", "NEAR(", "AND", "茶", "`", 'File "', '", line ', "x" * 300, "~", "%"]
    for _ in range(150):
        question = "".join(chance.choices(pieces, k=chance.randrange(12)))
        options = {"pinned": (question,), "earlier": (question,)}
        assert choose(question, view(*CELLS, active=2), **options) == choose(
            question, view(*CELLS, active=2), **options
        )
