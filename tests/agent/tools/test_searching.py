import re
from functools import partial

import pytest

from jupyter_wes.agent.tools import searching
from tests.support.asking import call_tool, tool_context
from tests.support.projects import write_files, write_notebook

FILES = """\
# --- README.md
Call load first.
# --- app/[room]/page.py
def load():
    pass
# --- app/r/page.py
LOAD = reload = 1
# --- lib.py
class Store:
    def open(self):
        first = 1
        load()
        second = 2
        load()
# --- tests/test_lib.py
load()
"""


@pytest.fixture
def search(root, wes, workspace):
    write_files(root, FILES)
    wes.index()
    return partial(call_tool, tool_context(workspace), "search")


def test_source_comes_first_and_each_symbol_is_named_once(search):
    *source, test, prose, total = search(text="load", word=True).text.split("\n")
    assert sorted(source) == [
        "app/[room]/page.py:1: def load():",
        "app/r/page.py:1: LOAD = reload = 1",
        "lib.py:4: load()  [in Store.open]",
        "lib.py:6: load()",
    ]
    assert (test, prose, total) == ("tests/test_lib.py:1: load()", "README.md:1: Call load first.", "[6 lines in all]")
    assert search(text="oad", word=True).text == "No matches."


def test_context_shows_no_line_twice_and_keeps_indentation(search):
    assert search(text="load()", path="lib.py", context=1).text.split("\n") == [
        "lib.py:3-         first = 1",
        "lib.py:4:         load()  [in Store.open]",
        "5-         second = 2",
        "lib.py:6:         load()",
        "[2 lines in all]",
    ]


def test_a_capital_letter_prefers_its_own_case(search):
    assert search(text="LOAD").text == "app/r/page.py:1: LOAD = reload = 1\n[1 line in all; 5 more in another case]"
    assert search(text="STORE").text.startswith("lib.py:1: class Store:")


def test_many_matches_lose_their_context_and_repeat_no_path(root, search):
    (root / "many.md").write_text("".join(f"needle\n{'a b c d e ' * 20}\n" * 30))
    rows = search(text="needle", context=3).text.split("\n")
    assert rows[:2] + rows[-1:] == ["many.md:1: needle", ":3: needle", "[30 lines in all; too many for context]"]


def test_a_pattern_needs_regex(search):
    assert "needs regex" in search(text="first|second", path="lib.py").text
    assert search(text="^ +(first|second)", path="lib.py", regex=True).text.endswith("[2 lines in all]")
    assert "not a valid regular expression" in search(text="(", regex=True).text


@pytest.mark.parametrize(
    ("path", "found"),
    [("app/[room]", "app/[room]/page.py"), ("app/[room]/*.py", "app/[room]/page.py"), ("app/[qr]", "app/r/page.py")],
)
def test_a_path_with_brackets_is_a_path_before_it_is_a_glob(search, path, found):
    assert re.findall(r"(?m)^(\S+):\d", search(text="load", path=path).text) == [found]


def test_a_path_that_holds_nothing_is_not_taken_for_no_matches(search):
    assert search(text="load", path="src").is_error


def test_many_matches_are_counted_by_file_and_can_be_read_on(root, search):
    (root / "many.md").write_text("".join(f"needle {n}\n" for n in range(100)))
    pages = [search(text="needle").text]
    assert pages[0].endswith("[60 more in many.md (60); read on with skip=40]")
    while more := re.search(r"skip=(\d+)", pages[-1]):
        pages.append(search(text="needle", skip=int(more[1])).text)
    assert re.findall(r"needle (\d+)", "".join(pages)) == [str(n) for n in range(100)]


def test_a_pattern_that_would_never_end_is_stopped(root, search, monkeypatch):
    monkeypatch.setattr(searching, "SEARCH_SECONDS", 0.2)
    (root / "long.md").write_text("a" * 60 + "!")
    assert (
        search(text=r"(a|aa|a?a)+\1b?$", regex=True, path="long.md").text == "[stopped at long.md; narrow the search]"
    )


@pytest.mark.parametrize("arguments", [{"text": "1\n        load"}, {"text": r"1\n\s+load", "regex": True}])
def test_text_of_several_lines_is_not_said_to_be_absent(search, arguments):
    assert "Each line is searched by itself" in search(**arguments).text


def test_code_that_cannot_be_read_is_named(search, root):
    (root / "merged.ipynb").write_text('<<<<<<< HEAD\n{"cells": ["absent"]}')
    (root / "logo.png").write_bytes(b"\0")
    assert search(text="absent").text == "[0 lines in all; could not read merged.ipynb]"


def test_a_key_is_masked_where_a_long_line_is_cut(search, root, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "sk-ant-0a1b2c3d4e5f6g7h8i9j0k1l2m3n")
    (root / "long.py").write_text(f"start = '{'-' * 65}{key}'\n")
    assert search(text="start").text.startswith(f"long.py:1: start = '{'-' * 65}[masked]")


def test_cell_numbers_that_the_model_does_not_know_are_marked(root, wes, workspace):
    write_notebook(root / "n.ipynb", "a", "wanted")
    wes.index()
    context = tool_context(workspace)
    call_tool(context, "read", path="n.ipynb")
    assert "has changed" not in call_tool(context, "search", text="wanted").text
    write_notebook(root / "n.ipynb", "wanted", "a")
    assert "n.ipynb has changed" in call_tool(context, "search", text="wanted").text


def test_what_is_left_out_as_too_many_alike_is_named(root, workspace, search, monkeypatch):
    monkeypatch.setattr("jupyter_wes.workspace.files.MAX_ALIKE_IN_FOLDER", 2)
    write_files(root, "".join(f"# --- pictures/{n}.png\n" for n in range(4)))
    assert "not searched" not in search(text="load").text
    assert "[not listed: pictures/2.png and more" in call_tool(tool_context(workspace), "list_files").text
    write_files(root, "".join(f"# --- pages/{n}.md\nPage {n}\n" for n in range(4)))
    assert "not searched: pages/2.md and more like it" in search(text="page 3").text
