import pickle
import re
from html import unescape

import pytest
from playwright.sync_api import expect

from jupyter_wes import WesError
from jupyter_wes.widgets.actions import Chat, KernelAccess
from jupyter_wes.widgets.completion import Completer
from jupyter_wes.widgets.page_actions import PAGE_ACTIONS
from tests.support.asking import ask
from tests.support.projects import write_files, write_notebook, write_weather


@pytest.fixture
def page(session):
    chat = Chat(session, KernelAccess(workspace_path=lambda path: path.removeprefix("served/")))
    return lambda **message: PAGE_ACTIONS["graph"].run(chat, message)["page"]


def boxes(html):
    """By name, each box's text and classes, in the order of the page."""
    found = re.findall(r'<div class="wes-node([^"]*)">\s*<div class="wes-node-text">(.*?)</div>', html, re.DOTALL)
    texts = [unescape(re.sub(r"<[^>]*>", "", text)).split() + classes.split() for classes, text in found]
    return {words[0]: " ".join(words[1:]) for words in texts}


def offers(html):
    return [unescape(name) for name in re.findall(r'<li><button[^>]* data-symbol="(.*?)"', html)]


def test_the_page_marks_guesses_tests_and_what_was_sent(shop, session, page, model):
    write_files(shop, "# --- loose.py\ndef bill(pay):\n    pay.charge(1)\ndef monthly(thing):\n    bill(thing)\n")
    model.script("Fine.")
    ask(session, "what does `post_order` do?")
    drawn = boxes(page(symbol="Pay.charge"))
    assert list(drawn) == ["checkout", "post_order", "test_post_order", "bill", "monthly", "Pay.charge", "Card.charge"]
    assert [name for name, text in drawn.items() if "wes-guess" in text] == ["bill", "monthly"]
    assert [name for name, text in drawn.items() if " test" in text] == ["test_post_order"]
    assert "in context" in drawn["post_order"] and "in context" not in drawn["monthly"]
    assert offers(page())[0] == "shop/routes.py::post_order"


def test_a_name_that_is_ambiguous_partial_or_unknown_gets_help(page):
    assert offers(page(symbol="charge")) == [f"shop/payments.py::{cls}.charge" for cls in ("Pay", "Card", "Battery")]
    assert offers(page(symbol="ARCH")) == ["shop/orders.py::archive"]
    assert "Did you mean checkout?" in page(symbol="chekcout")
    assert "<img" not in page(symbol='"><img src=x>', trail="<img src=x>")


@pytest.mark.parametrize(
    ("path", "cell", "line", "word", "centre"),
    [
        ("shop/orders.py", None, 9, "charge", "Pay.charge"),
        ("shop/orders.py", None, 9, "total", "total"),
        ("shop/orders.py", None, 8, "Pay", "Pay"),
        ("shop/orders.py", None, 9, "prices", "checkout"),
        ("shop/payments.py", None, 15, "charge", "Battery.charge"),
        ("shop/orders.py", None, 2, "", "orders.py"),
        ("n.ipynb", 2, 1, "rows", "rows"),
        ("n.ipynb", 2, 40, "print", "n.ipynb"),
    ],
)
def test_a_place_means_its_word_or_else_what_is_around_it(shop, page, path, cell, line, word, centre):
    write_notebook(shop / "n.ipynb", "rows = []", "print(rows)")
    drawn = boxes(page(at={"path": f"served/{path}", "cell": cell, "line": line, "word": word}))
    assert [name for name, text in drawn.items() if "wes-centre" in text] == [centre]


@pytest.mark.parametrize("at", [{"path": "pyproject.toml", "line": 1}, {"line": 1}, {"path": "a.py", "line": "x"}, "a"])
def test_a_place_without_code_is_refused(page, at):
    with pytest.raises(WesError, match="place"):
        page(at=at)


def test_a_column_or_a_file_is_drawn_by_name_or_from_its_place(shop, page, wes):
    write_weather(shop)
    column = page(symbol="column:rain_hours")
    titles = ["made at garden.py:3", "from data/raw.csv", "of an unknown frame"]
    assert re.findall("<h3><span>(.*?)<", column) == titles
    assert [name for name, text in boxes(column).items() if "wes-guess" in text] == ["loose"]
    assert boxes(page(at={"path": "config.py", "line": 4, "word": "rain_hours"})) == boxes(column)
    assert "then work/model.pkl" in page(at={"path": "prepare.py", "line": 7, "word": "raw"})
    assert "then work/model.pkl" in page(symbol="load") and "then work/model.pkl" in wes.impact("raw.csv")._repr_html_()
    assert "Did you mean column:wet?" in page(symbol="column:wett")
    write_files(shop, "# --- odd.py\nimport pandas\npandas.read_csv('<img>.csv')['<img>']\n")
    assert "&lt;img&gt;" in page(symbol="column:<img>") and "<img" not in page(symbol="column:<img>")


def test_columns_are_completed(shop, wes, workspace):
    write_weather(shop)
    write_files(shop, "# --- odd.py\nimport pandas\npandas.read_csv('a.csv')['Rain (mm)']\n")
    wes.index()
    found = Completer(workspace, list).complete("column:rain")
    assert [each.text for each in found] == ['@"column:Rain (mm)"', "@column:rain_hours"]


def test_impact_is_a_list_that_draws_itself(root, wes):
    callers = "".join(f"def caller_{n}(): hub()\n" for n in range(450))
    write_files(root, f"# --- a.py\ndef hub(): hub()\n{callers}")
    impact = wes.impact("hub")
    html = impact._repr_html_()
    assert impact == list(impact) == pickle.loads(pickle.dumps(impact)) and len(impact) == 451
    assert "394 more</summary>" in html and "51 more are not drawn" in html
    assert str(root) not in html and "data-action" not in html
    impact.pop()
    assert impact._repr_html_() is None


def test_drawings_open_the_source_and_the_sidebars_can_be_walked(shop, start_lab):
    cells = (
        "import os, jupyter_wes\nos.chdir('..')\njupyter_wes.Assistant().impact('total')",
        "%wes --context `archive`",
        "import pandas as pd\nframe = pd.read_parquet('data/clean.parquet')\nframe['rain_hours']",
    )
    write_weather(shop)
    write_notebook(shop / "work/n.ipynb", *cells)
    lab = start_lab().open("work/n.ipynb")

    def expect_the_cursor(path, line):
        lab.page.wait_for_function(
            """([path, line]) => {
                const { context, content } = jupyterapp.shell.currentWidget;
                return context.path === path && content.editor.getCursorPosition().line === line - 1;
            }""",
            arg=[path, line],
        )
        lab.command("docmanager:open", path="work/n.ipynb")

    lab.run_cell(1)
    lab.output(1).get_by_role("button", name="post_order", exact=True).press("Enter")
    expect_the_cursor("shop/routes.py", 6)
    lab.run_cell(2)
    lab.output(2).get_by_role("link", name="archive").first.click()
    expect_the_cursor("shop/orders.py", 12)

    lab.open_sidebar().button("Graph").click()
    lab.sidebar.get_by_label("Symbol to draw").fill("total")
    lab.button("Draw").click()
    lab.button("Centre on checkout").press("Enter")
    expect(lab.sidebar.locator(".wes-centre .wes-node-name")).to_have_text("checkout")
    expect(lab.button("checkout")).to_be_focused()
    lab.button("← Back to total").click()
    expect(lab.sidebar.locator(".wes-centre .wes-node-name")).to_have_text("total")
    lab.button("checkout").click()
    expect_the_cursor("shop/orders.py", 9)

    lab.page.locator(".jp-Notebook .cm-content", has_text="read_parquet").click()
    lab.button("Graph").click()
    lab.button("rain_hours reads this column").click()
    expect(lab.sidebar.locator(".wes-group h3").first).to_have_text("from data/raw.csv")
    lab.button("Centre on data/raw.csv").click()
    lab.button("load").click()
    expect_the_cursor("prepare.py", 7)
