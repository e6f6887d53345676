import json

import nbformat
import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied, located
from jupyter_wes.editing.changes import MAX_TEXT_CHARACTERS, ConflictError
from jupyter_wes.editing.diffs import diff_rows, line_counts
from jupyter_wes.editing.proposing import NoMatchError, propose_addition, propose_delete, propose_edit, propose_insert
from tests.editing.documents import NB, cells, edited, jupyter, notebook, text, texts


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("say(\"a\\n\", 'b')\n", '"a\\n"', '"\\1\\g<0>"', "say(\"\\1\\g<0>\", 'b')\n"),
        ("a = 1\nb = 2\n", "a = 1\r\nb", "a = 3\r\nb", "a = 3\nb = 2\n"),
        ("f(a,  \n  b) \nc\n", "a,\n  b)\nc", "a,\n  x)\nc", "f(a,  \n  x)\nc\n"),
        ("    if a:\n\n        b\n", "if a:\n\n    b\n", "if a:\n\n    c\nd\n", "    if a:\n\n        c\n    d\n"),
        ("if a:\n    b\n", "    if a:\n        b", "    if a:\n        c", "if a:\n    c\n"),
        ("\t\ta\n\t\tb\n", "\ta\n\tb\n", "\ta\n\tif c:\n\t\tb\n", "\t\ta\n\t\tif c:\n\t\t\tb\n"),
        ("        return x\n", "    return x", "    y = 1\n    return y", "        y = 1\n        return y\n"),
        ("a\nb", "b\n", "c\nd\n", "a\nc\nd"),
        ("a\nb", "b\n", "", "a"),
        ("x = 1\n  y\nx = 1 \n  y\n", "x = 1\n  y", "z", "z\nx = 1 \n  y\n"),
        ("\n", "", "a\n", "a\n"),
    ],
)
def test_an_edit_matches_exactly_or_despite_whitespace(before, old, new, after):
    assert edited(before, old, new) == after


@pytest.mark.parametrize(
    ("before", "old", "new", "message"),
    [
        ("a\nb\na\n", "a", "c", "2 places of m.py.*\nAt line 1:\na\nAt line 3:\nb\na"),
        ("aaa", "aa", "b", "2 places"),
        ("  a\n  b\n    a\n    b\n", "a\nb", "c", "2 places"),
        ("a\n" * 99, "a", "b", "more than 8 places"),
        ("if a:\n    b\n", "if a:\nb", "c", "not in m.py"),
        ("a\nb\n", "    a\n    b", "    a\nc", "cannot be shifted"),
        ("a", "a", "a", "the same"),
        ("", "a", "b", "leave `old` empty"),
        ("a", "a", "b\0", "NUL"),
        pytest.param("a", "a", "b" * MAX_TEXT_CHARACTERS, "a change holds 1,000,000", id="long new"),
        pytest.param("a" + "b" * MAX_TEXT_CHARACTERS, "a", "c", "a change holds", id="long line"),
    ],
)
def test_an_unclear_edit_is_refused(before, old, new, message):
    with pytest.raises(WesError, match=message):
        edited(before, old, new)


def test_a_near_miss_is_shown_and_not_edited():
    source = "import os\n\n\ndef refund(a):\n    return -a\n\n\ndef total(items):\n    return sum(items)\n"
    with pytest.raises(NoMatchError, match=r"from line 7:\n\ndef total\(items\):\n    return sum\(items\)$"):
        edited(source, "def total(item):\n    return sum(item)", "pass")
    with pytest.raises(NoMatchError, match="from cell 2, line 1:\nplot"):
        propose_edit(NB, cells("import os", "plot(sales)"), "plot(sale)", "x")


def test_a_notebook_is_searched_in_all_cells_or_in_one():
    document = cells("a=x", "b=y\nx", "c=")
    assert propose_edit(NB, document, "y", "z").cell_id == "b"
    assert texts(applied(document, propose_edit(NB, document, "x", "z", 2))) == ["x", "y\nz", ""]
    assert texts(applied(document, propose_edit(NB, document, "", "z", 3))) == ["x", "y\nx", "z"]
    with pytest.raises(WesError, match=r"give `cell`.*\nAt cell 1, line 1:\nx\nAt cell 2, line 2:"):
        propose_edit(NB, document, "x", "z")
    for cell in (0, -1, 4):
        with pytest.raises(WesError, match="has 3 cells"):
            propose_delete(NB, document, cell)
    with pytest.raises(WesError, match="not a notebook"):
        propose_delete("m.py", text("a"), 1)


def test_a_missing_file_is_created_only_from_an_empty_old():
    assert applied(None, propose_edit("__init__.py", None, "", "")) == text("")
    with pytest.raises(WesError, match="does not exist"):
        propose_edit("m.py", None, "a", "b")
    with pytest.raises(ConflictError, match="created meanwhile"):
        applied(text("mine"), propose_edit("m.py", None, "", "b"))


def test_a_new_notebook_must_be_valid_and_replaces_none():
    whole = jupyter(notebook(["a"])).decode()
    assert texts(applied(None, propose_edit(NB, None, "", whole))) == ["a"]
    for bad in (whole[:-40], "", "[]", "{}", whole.replace('"outputs"', '"results"'), whole.replace('"code"', '"x"')):
        with pytest.raises(WesError, match="was not created"):
            propose_edit(NB, None, "", bad)
    for existing in (cells("a"), cells(""), cells()):
        with pytest.raises(WesError, match="never overwritten"):
            propose_edit(NB, existing, "", whole)
    mended = json.loads(propose_edit(NB, None, "", json.dumps(notebook(minor=4) | {"nbformat_minor": 5})).new)
    assert len({cell["id"] for cell in mended["cells"]}) == 3
    nbformat.validate(mended)


def test_cells_are_inserted_in_order_after_their_cell():
    changes = propose_insert(NB, cells("a=1", "b=2", "c=3"), 2, ["A", "B", "C"], "markdown")
    for document in (cells("b=2 edited", "c=3", "a=1"), cells("2", "3", "1")):
        for change in changes:
            document = applied(document, change)
        assert texts(document)[1:] == ["A", "B", "C", "3", "1"]
    assert {part.kind for part in document.parts[1:4]} == {"markdown"}
    with pytest.raises(ConflictError, match="inserted already"):
        applied(document, changes[0])
    with pytest.raises(ConflictError, match="cell 2 has changed or is gone"):
        applied(cells("a=1", "c=3"), changes[0])


@pytest.mark.parametrize(
    ("path", "after", "sources", "kind", "message"),
    [
        (NB, 2, ["a"], "code", r"from 0 \(the top\) to 1"),
        (NB, -1, ["a"], "code", "not -1"),
        (NB, 0, [], "code", "a list"),
        (NB, 0, "abc", "code", "a list"),
        (NB, 0, ["a"] * 101, "code", "at most 100"),
        (NB, 0, ["a"], "python", "one of code"),
        ("m.py", 0, ["a"], "code", "not a notebook"),
    ],
)
def test_a_bad_insert_is_refused(path, after, sources, kind, message):
    with pytest.raises(WesError, match=message):
        propose_insert(path, cells("x"), after, sources, kind)


@pytest.mark.parametrize(
    ("then", "today", "position"),
    [
        (["a=1", "b=x"], ["b=x", "c=x", "a=1"], 1),
        (["1", "x"], ["x", "1"], 1),
        (["a=1", "b=x"], ["p=0", "q=1", "r=x"], 3),
        (["t=x", "t=x"], ["t=x", "t=x"], 2),
        (["x", "x", "1"], ["0", "x", "x", "1"], 3),
        (["a=1", "b=x"], ["a=1", "b=x edited", "c=x"], None),
        (["x", "x"], ["x", "x edited"], None),
        (["a=1", "b=x", "c=x"], ["a=1", "c=x"], None),
        (["1", "x"], ["1"], None),
    ],
)
def test_the_second_cell_is_found_again_or_is_a_conflict(then, today, position):
    for change in (propose_edit(NB, cells(*then), "x", "y", 2), propose_delete(NB, cells(*then), 2)):
        if position:
            assert located(cells(*today), change).cell == position
        else:
            with pytest.raises(ConflictError):
                applied(cells(*today), change)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a = f(1)\nb\n", "a = f", "c", "a = f(1)\nc\nb\n"),
        ("a\nb\nc\n", "a\nb\n", "\nd\n", "a\nb\n\nd\nc\n"),
        ("a\n", "", "b", "a\nb\n"),
        ("a", "", "b\n", "a\nb"),
        ("", "", "b", "b\n"),
    ],
)
def test_an_addition_goes_on_lines_of_its_own(before, old, new, after):
    assert applied(text(before), propose_addition("a.py", text(before), old, new)) == text(after)


def test_a_file_that_changed_or_vanished_is_a_conflict():
    for change in (propose_edit("m.py", text("a\nb\n"), "a", "c"), propose_delete("m.py", text("a\nb\n"))):
        for today in (text("a\nb\nmine\n"), None):
            with pytest.raises(ConflictError):
                applied(today, change)


def test_a_diff_shows_changed_lines_among_their_neighbours():
    before = "".join(f"{n}\n" for n in range(1, 31))
    change = propose_edit("m.py", text(before), before, before.replace("\n6\n", "\nsix\nVI\n").replace("\n20\n", "\n"))
    assert " ".join(f"{row.sign}{row.number or ''}".strip() for row in diff_rows(change)) == (
        "3 4 5 -6 +6 +7 8 9 10 … 18 19 20 -20 21 22 23"
    )
    assert line_counts(change) == (2, 2)
    assert line_counts(propose_edit(NB, cells("a"), "a", "a\nb")) == (1, 0)
    rows = diff_rows(propose_delete(NB, cells("a\nb", "c")))
    assert [row.text for row in rows] == ["cell 1 (code)", "a", "b", "cell 2 (code)", "c"]
