import shutil
import threading
from pathlib import Path

import pytest

from jupyter_wes.editing.checking import checker
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.store import graph_file
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.workspace.root import Workspace
from tests.support.projects import write_files, write_notebook


@pytest.fixture
def shop(turn):
    shutil.copytree(Path(__file__).parents[3] / "notebooks/shop", turn.root, dirs_exist_ok=True)
    return turn


def places(findings, kind="call"):
    return [item.place for item in findings.items if item.kind == kind]


def cells(*sources):
    return Document(tuple(Part(source, n, id=f"c{n}") for n, source in enumerate(sources, 1)))


def edit_cells(turn, old, new):
    write_notebook(turn.root / "n.ipynb", *new)
    return turn.checker.check({"n.ipynb": cells(*old)}, {"n.ipynb": cells(*new)}, {})


def test_a_new_parameter_ends_with_no_caller_forgotten(shop):
    first = shop.edit("shop/payments.py", "cents: int)", "cents: int, currency: str)")
    assert places(first) == ["shop/orders.py:15", "shop/payments.py:11", "shop/payments.py:19"]
    assert (
        "- Gateway.pay needs currency.\nshop/orders.py:15:     return Order(cents, gateway.pay(cents))" in first.text()
    )
    assert "Tests: `pytest tests/test_orders.py`" in first.text()
    shop.edit("shop/payments.py", "cents: int)", "cents: int, currency: str)")
    assert shop.edit("shop/payments.py", "cents: int)", "cents: int, currency: str)").text() == (
        "Still open: shop/orders.py:15."
    )
    assert "currency is not defined" in shop.edit("shop/orders.py", "pay(cents)", "pay(cents, currency)").text()
    callers = shop.edit("shop/orders.py", "Gateway) -> Order", "Gateway, currency) -> Order")
    assert places(callers) == ["sales.ipynb cell 2:4", "shop/orders.py:19", "tests/test_orders.py:7"]
    broken = shop.edit("shop/orders.py", "(basket, gateway)", "(basket, gateway, 'EUR'")
    assert places(broken, "syntax") == ["shop/orders.py:19"]
    assert places(broken) == ["sales.ipynb cell 2:4", "tests/test_orders.py:7"]
    shop.edit("shop/orders.py", "'EUR'", "'EUR')")
    shop.edit("sales.ipynb", "CardGateway())", "CardGateway(), 'EUR')")
    last = shop.edit("tests/test_orders.py", ", card)", ", card, 'EUR')")
    assert last.text() == "No problem remains."


def test_an_optional_parameter_breaks_nothing_and_its_callers_are_counted(shop):
    findings = shop.edit("shop/orders.py", "Gateway) -> Order", "Gateway, currency='EUR') -> Order")
    assert not places(findings)
    assert "3 calls of checkout leave currency at its default" in findings.text()


def test_a_shifted_argument_is_settled_by_editing_its_call(turn):
    write_files(turn.root, "# --- a.py\ndef area(width, height): ...\narea(\n    1,\n    2,\n)\n")
    assert places(turn.edit("a.py", "width, height", "height, width")) == ["a.py:2"]
    assert not places(turn.edit("a.py", "1,\n    2,", "2,\n    1,"))


def test_open_notebooks_count_as_they_are_now(shop):
    shop.unsaved = {
        "sales.ipynb": cells("x = 1"),
        "new.ipynb": cells("from shop import orders", "orders.checkout({}, 1)"),
    }
    found = places(shop.edit("shop/orders.py", "Gateway) -> Order", "Gateway, currency) -> Order"))
    assert [place for place in found if "ipynb" in place] == ["new.ipynb cell 2:1"]


def test_a_deleted_file_leaves_its_imports_open_until_it_is_back(shop):
    text = (shop.root / "shop/payments.py").read_text()
    gone = shop.write("shop/payments.py", None)
    assert places(gone) == ["sales.ipynb cell 2:2", "shop/orders.py:3", "tests/test_orders.py:2"]
    assert not places(shop.write("shop/payments.py", text))


def test_a_command_can_settle_a_site_between_two_edits(shop):
    shop.edit("shop/pricing.py", "def order_total", "def total")
    orders = shop.root / "shop/orders.py"
    orders.write_text(orders.read_text().replace("order_total", "total"))
    assert shop.write("notes.md", "Renamed.").text().startswith("No problem")


def test_a_changed_constant_is_reached_by_the_tests_of_its_readers(shop):
    assert places(shop.edit("shop/pricing.py", "= 10", "= 12"), "test") == ["tests/test_orders.py:5"]


def test_a_renamed_variable_and_a_changed_function_of_a_notebook(turn):
    rest = ("%%capture out\nprint(df, in_the_kernel)", "def show():\n    return df\nout", "%time load('a')")
    findings = edit_cells(turn, ("df = 1\ndef load(name): ...", *rest), ("sales = 1\ndef load(name, year): ...", *rest))
    assert places(findings) == ["n.ipynb cell 2:2", "n.ipynb cell 3:2", "n.ipynb cell 4:1"]
    assert all(item.confirmed for item in findings.items)


@pytest.mark.parametrize(
    "source",
    [
        "import asyncio\nawait asyncio.sleep(0)",
        "files = !ls\nfor f in files:\n    %run $f",
        "%%bash\necho 'a' | wc (",
        "%%writefile a.py\ndef (",
        "  x = 1\n  y = x",
        "pip install pandas",
        "%wes why isn't this (so)?",
        "len?",
        ">>> x = 1\n>>> x",
        "x = '\\d' is 1",
        "%%time\nx = 1\n%store -r kept\nkept",
    ],
)
def test_what_ipython_accepts_is_no_error(turn, source, recwarn):
    findings = edit_cells(turn, ("pass",), ("pass", source))
    assert not findings.items and not findings.gaps
    assert not [w for w in recwarn if "wes-check" in w.filename]


@pytest.mark.parametrize(
    ("path", "old", "new", "line"),
    [
        ("a.py", "def f():\n    x = 1\n", "def f():\n    x = 1\n      y = 2\n", 3),
        ("a.py", "x = 1\n", "x = 1\nreturn x\n", 2),
        ("a.py", "x = 1\n", "await x\n", 1),
        ("a.py", "print 'old'\nx = 1\n", "print 'old'\nx = 2\n", None),
        ("a.py", "print 'old'\nx = 1\n", "print 'old'\nx = (2 +\n", 2),
        ("a.ts", "let a = 1;\n", "let a = 1;\nlet b = (;\n", 2),
        ("A.java", "class A {}\n", "class A {\n  int a = 1\n}\n", 2),
        ("a.R", "f <- 1\n", "f <- 1\ng <- function( {\n", 2),
        ("a.json", '{"a": 1}', '{"a": 1,\n"token": "SECRET" 1}', 2),
        ("tsconfig.json", "{}", "{\n// A comment.\n}", None),
        ("a.toml", "a = 1\n", "a = 1\ntoken = SECRET\n", 2),
        ("a.yml", "a: 1\n", "a: 1\ntoken: SECRET: 2\n", 2),
        ("a.yml", "a: 1\n", "a: !Ref b\n---\nc: 1\n", None),
    ],
)
def test_only_new_syntax_errors_are_listed(turn, path, old, new, line):
    (turn.root / path).write_text(old)
    findings = turn.write(path, new)
    assert places(findings, "syntax") == ([f"{path}:{line}"] if line else [])
    assert "SECRET" not in findings.text()


def test_a_cause_is_told_once_and_each_statement_as_the_file_has_it(turn):
    write_files(turn.root, "# --- a.py\ndef f(x): ...\ndef g():\n    f(1)\n    return f(\n        2,\n    )\n")
    assert turn.edit("a.py", "f(x)", "f(x, y)").text() == (
        "To mend (2):\n- f needs y.\na.py:3:     f(1)\na.py:4:\n    return f(\n        2,\n    )"
    )


def test_a_clean_result_is_one_line(shop):
    assert shop.edit("shop/pricing.py", "= 10", "= 12").text(["uv run pytest"]) == (
        "Syntax, names and calls check out. Tests: `uv run pytest tests/test_orders.py`"
    )


PACKAGE = """\
# --- src/app/__init__.py
# --- src/app/a.py
import re
# --- src/app/b.py
import numpy as np
from pathlib import Path
from .money import Price
np, Path, Price
# --- src/app/money.py
class Price: ...
def rounded(): ...
def twice(): ...
# --- src/app/web/__init__.py
def twice(): ...
# --- src/app/web/views.py
import re
"""


@pytest.mark.parametrize(
    ("path", "name", "line"),
    [
        ("a.py", "np", "import numpy as np"),
        ("a.py", "Path", "from pathlib import Path"),
        ("a.py", "Price", "from .money import Price"),
        ("web/views.py", "Price", "from app.money import Price"),
        ("a.py", "rounded", "from app.money import rounded"),
        ("a.py", "json", "import json"),
        ("a.py", "twice", None),
        ("a.py", "nowhere", None),
    ],
)
def test_an_undefined_name_comes_with_its_import(turn, path, name, line):
    write_files(turn.root, PACKAGE)
    (finding,) = turn.write(f"src/app/{path}", f"import re\nx = {name}\n").items
    advice = f" Add `{line}` below `import re`." if line else ""
    assert finding.text == f"{name} is not defined.{advice}\nx = {name}"


def test_a_long_list_is_capped(turn):
    write_files(turn.root, "# --- a.py\ndef f(): ...\n" + "".join(f"x{n} = f()\n" for n in range(300)))
    findings = turn.edit("a.py", "f()", "f(x)")
    assert len(findings.items) == 300
    assert "and 275 more, in a.py" in findings.text() and len(findings.text()) < 2000


def test_a_check_that_is_incomplete_never_says_that_all_is_well(shop, monkeypatch):
    release = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(checker, "_WAIT_SECONDS", 0.01)
        patch.setattr(Index, "update", lambda self: release.wait())
        late = shop.edit("shop/pricing.py", "= 10", "= 12").text()
        release.set()
    assert late.startswith("The project is still being indexed")
    monkeypatch.setattr(checker, "_SECOND_WAIT_SECONDS", 60)
    monkeypatch.setattr(checker, "CHECK_SECONDS", -1)
    assert shop.edit("shop/pricing.py", "= 12", "= 13").text().startswith("The check ran out of time")


def test_a_fault_of_the_graph_is_told_and_not_raised(shop):
    graph_file(Workspace.find(shop.root)).mkdir()
    assert "The check could not be made" in shop.edit("shop/pricing.py", "= 10", "= 12").text()
