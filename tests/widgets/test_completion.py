import pytest

from jupyter_wes.widgets.completion import Completer
from tests.support.projects import write_files

MORE = """
# --- .gitignore
data/
# --- data/sales 2024.csv
# --- data/notes.txt
# --- données/茶 list.py
def brew(): ...
def cell3(): ...
# --- other.py
def brew(): ...
def subtotal(): ...
def a_b(): ...
def axb(): ...
"""


@pytest.fixture
def complete(shop, workspace, wes):
    write_files(shop, MORE)
    wes.index()
    completer = Completer(workspace, lambda: [("totals", "DataFrame")])
    return lambda typed: [found.text for found in completer.complete(typed)]


def test_the_closest_come_first(complete):
    assert complete("total") == ["@total", "@totals", "@subtotal"]
    assert complete("card.CH") == ["@Card.charge"]
    assert complete("a_") == ["@a_b"]
    assert complete("%") == complete("\\%") == []
    assert complete("")[0] == "@totals"


def test_ignored_files_are_offered_only_if_they_are_data(complete):
    assert complete("data/") == ['@"data/sales 2024.csv"']


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("brew", {'@"données/茶 list.py::brew"': "données/茶 list.py", "@other.py::brew": "other.py"}),
        ("茶", {'@"données/茶 list.py"': "données/茶 list.py"}),
        ("cell", {'@"cell3"': "données/茶 list.py"}),
    ],
)
def test_a_question_understands_what_was_completed(complete, wes, typed, expected):
    assert {text: wes.context(f"{text} please").items[0].path for text in complete(typed)} == expected


def test_a_path_with_brackets_needs_no_quotes(shop, complete):
    write_files(shop, "# --- app/(cart)/[room]/view.tsx\n")
    assert complete("app/(cart)/[ro") == ["@app/(cart)/[room]/view.tsx"]
