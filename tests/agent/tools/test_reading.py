import re
from functools import partial

import pytest

from jupyter_wes.agent.tools.calls import BATCH_TOKENS
from jupyter_wes.agent.tools.context import RESULT_TOKENS
from jupyter_wes.llm.estimate import estimate_tokens
from tests.standin import Reply
from tests.support.asking import ask, call_tool, results, tool_context
from tests.support.projects import write_files, write_notebook


@pytest.fixture
def call(shop, wes, workspace):
    wes.index()
    return partial(call_tool, tool_context(workspace).for_sub_agent())


@pytest.mark.parametrize(
    ("name", "arguments", "last"),
    [
        ("graph", {"relation": "callers", "symbol": "total"}, "f1499 at many.py:1500"),
        ("read", {"path": "wide.md"}, "9999"),
    ],
)
def test_reading_on_gives_all_of_a_capped_result(shop, call, wes, name, arguments, last):
    source = "".join(f"def f{n}(): total()\n" for n in range(1500))
    (shop / "many.py").write_text(f"{source}from shop.orders import total\n")
    (shop / "wide.md").write_text(" ".join(map(str, range(10_000))))
    wes.index()
    pages = [call(name, **arguments).text]
    while more := re.search(r"read on with skip=(\d+)", pages[-1]):
        pages.append(call(name, **arguments, skip=int(more[1])).text)
    assert len(pages) > 2
    assert max(map(estimate_tokens, pages)) < RESULT_TOKENS * 1.1
    assert "".join(pages).count(last) == 1


def test_many_calls_at_once_cannot_flood_the_window(shop, session, model):
    (shop / "long.md").write_text("".join(f"line {n}\n" for n in range(9000)))
    model.script(Reply(tools=[("read", {"path": "long.md"})] * 20), "Fine.")
    ask(session, "hello")
    assert sum(map(estimate_tokens, results(model.requests[1]))) < BATCH_TOKENS + RESULT_TOKENS + 500
    assert results(model.requests[1])[-1].startswith("Not run")


def test_read_a_symbol_or_a_range(call):
    expected = "shop/orders.py:4-5 of 13 lines\ndef total(prices):\n    return sum(prices)"
    assert call("read", symbol="total").text == expected
    assert call("read", path="shop/orders.py", start_line=4, end_line=5).text == expected


def test_a_long_read_is_cut_and_says_how_to_go_on(shop, call):
    (shop / "long.md").write_text("".join(f"line {n}\n" for n in range(1, 9001)))
    *_, last, hint = (text := call("read", path="long.md").text).split("\n")
    assert hint == f"[cut; read on with start_line={int(last.split()[1]) + 1}, end_line=9000]"
    assert estimate_tokens(text) < RESULT_TOKENS * 1.1


def test_a_notebook_is_read_and_searched_as_cells_without_images(shop, call):
    plot = {"output_type": "display_data", "data": {"image/png": "QUJD" * 9000}}
    write_notebook(shop / "a.ipynb", "import os", {"source": "x = 1\nplot('Tea')", "outputs": [plot]})
    assert call("read", path="a.ipynb").text == "a.ipynb\n[cell 1]\nimport os\n[cell 2]\nx = 1\nplot('Tea')"
    assert call("read", path="a.ipynb", cell=2).text == "a.ipynb cell 2:1-2 of 2 lines\nx = 1\nplot('Tea')"
    assert call("search", text="('tea").text == "a.ipynb cell 2:2: plot('Tea')\n[1 line in all]"
    assert call("search", text="QUJD").text == "No matches."


def test_a_long_notebook_gives_its_outline_or_a_range_of_cells(shop, call):
    write_notebook(shop / "a.ipynb", *(f"x{n} = {list(range(30))}" for n in range(1, 200)))
    assert "cell 2 (code, 1 lines)" in call("read", path="a.ipynb").text
    assert re.findall(r"x\d+", call("read", path="a.ipynb", cell=5, end_cell=7).text) == ["x5", "x6", "x7"]
    cut = call("read", path="a.ipynb", cell=1, end_cell=199).text
    assert cut.endswith(f"[cut; read on with cell={len(re.findall('x', cut)) + 1}]")


def test_several_symbols_and_a_few_namesakes_are_read_at_once(call):
    text = call("read", symbol="total, charge, nothing_like_it").text
    assert text.count("def total(") == 1
    assert text.count("def charge(") == 3
    assert "is named nothing_like_it" in text


def test_each_of_several_symbols_is_whole_or_left_out(shop, call, wes):
    body = "    value = compute(1, 2, 3)\n" * 150
    (shop / "long.py").write_text("".join(f"def f{n}():\n{body}" for n in range(6)))
    wes.index()
    text = call("read", symbol="f0, f1, f2, f3, f4, f5").text
    assert text.count("value =") == 150 * text.count("def f") >= 300
    assert "No room is left for f5" in text


def test_a_long_source_file_gives_its_definitions_unless_lines_are_asked_for(shop, call):
    body = "        value = compute(1, 2, 3)\n" * 300
    (shop / "long.py").write_text(f"class A:\n    def b(self):\n{body}    def c(self):\n{body}def d(): ...\n")
    assert call("read", path="long.py").text.split("\n")[1:] == ["1 A, 2 .b, 303 .c", "604 d"]
    assert call("read", path="long.py", start_line=1).text.split("\n")[1] == "class A:"


def test_a_long_docstring_is_left_out_unless_its_lines_are_asked_for(shop, call, wes):
    (shop / "long.py").write_text('def told():\n    """Tell.\n' + "    More.\n" * 20 + '    """\n    return 1\n')
    wes.index()
    assert call("read", symbol="told").text.split("\n")[2:] == [
        '    """Tell.',
        "[from line 24, after the docstring]",
        "    return 1",
    ]
    assert call("read", symbol="told", start_line=1).text.count("More.") == 20


def test_a_mistake_in_a_deferred_call_is_answered_with_the_schema(call):
    text = call("call_tool", name="graph", arguments={"symbol": "total"}).text
    assert text.startswith("The argument relation is missing.")
    assert '"enum": ["callers", "callees", "implementations", "impact"]' in text


def test_listing_and_graph(call):
    assert call("list_files", path="tests").text == "tests/test_routes.py"
    assert call("list_files", path="*.toml").text == ".wes.toml\npyproject.toml"
    found = call("graph", relation="implementations", symbol="Pay.charge").text
    assert found == "Card.charge at shop/payments.py:10: overrides Pay.charge (exact)"


@pytest.mark.parametrize("relation", ["impact", "callers"])
def test_the_graph_answers_for_a_column_and_a_file(shop, call, relation):
    (shop / "a.py").write_text("import pandas\npandas.read_csv('a.csv')['wet']\n")
    column = call("graph", relation=relation, symbol="column:wet").text
    assert column == "<module> at a.py:2: reads wet, from a.csv (inferred)"
    assert call("graph", relation=relation, symbol="a.csv").text == "<module> at a.py:2: reads a.csv (exact)"


@pytest.mark.parametrize(
    "path",
    [
        "../outside.txt",
        "{outside}",
        "link.txt",
        "out/outside.txt",
        ".env",
        "env-link",
        "keys/id_rsa",
        "data/x.txt",
        ".git/config",
    ],
)
def test_no_tool_shows_what_is_outside_ignored_or_secret(shop, call, path):
    outside = shop.parent / "outside.txt"
    outside.write_text("PRIVATE")
    write_files(
        shop, "".join(f"# --- {name}\nPRIVATE\n" for name in (".env", "keys/id_rsa", "data/x.txt", ".git/config"))
    )
    (shop / ".gitignore").write_text("data/")
    (shop / "link.txt").symlink_to(outside)
    (shop / "out").symlink_to(shop.parent)
    (shop / "env-link").symlink_to(shop / ".env")
    result = call("read", path=path.format(outside=outside))
    assert result.is_error
    assert "PRIVATE" not in result.text
    assert call("search", text="PRIVATE").text == "No matches."


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("write", {}, "no tool named write"),
        ("search", {}, "text is missing"),
        ("read", {}, "Give a symbol or a path"),
        ("read", {"file": "a"}, "no argument file"),
        ("read", {"path": "shop/orders.py", "start_line": "1"}, "must be of type integer"),
        ("read", {"path": "shop/orders.py", "start_line": 99}, "there are 13 lines"),
        ("read", {"path": "shop"}, "not a file"),
        ("call_tool", {"name": "call_tool"}, "Give a deferred tool's name"),
        ("call_tool", {"name": "list_files", "arguments": "tests"}, "its arguments as an object"),
        ("list_files", {"skip": 99}, "Cannot skip 99 rows"),
        ("graph", {"relation": "friends", "symbol": "total"}, "must be one of"),
    ],
)
def test_a_bad_call_is_an_error_that_names_the_cause(call, name, arguments, message):
    result = call(name, **arguments)
    assert result.is_error
    assert message in result.text


def test_reading_on_in_a_symbol(shop, call, wes):
    (shop / "big.py").write_text("def big():\n" + "".join(f"    value_{n} = {n}\n" for n in range(900)))
    wes.index()
    start = int(re.search(r"start_line=(\d+)", call("read", symbol="big").text)[1])
    assert call("read", symbol="big", start_line=start).text.split("\n")[1] == f"    value_{start - 2} = {start - 2}"


def test_a_configurations_password_is_masked_in_reads_and_searches(shop, call):
    (shop / "app.yaml").write_text("host: db\npassword: hunter2\n")
    assert call("read", path="app.yaml").text.endswith("host: db\npassword: [masked]")
    assert call("search", text="hunter2").text == "No matches."
