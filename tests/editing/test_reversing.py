import pytest

from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.proposing import propose_delete, propose_edit, propose_insert
from jupyter_wes.editing.reversing import reversal
from tests.editing.documents import NB, cells, text, texts

CONFLICT, NOTHING = "conflict", None


def outcome(today, change):
    try:
        back = reversal(today, change)
    except ConflictError:
        return CONFLICT
    return back and texts(applied(today, back))


@pytest.mark.parametrize(
    ("before", "after", "today", "expected"),
    [
        ("a b c", "a B c", "mine a B c too", "mine a b c too"),
        ("a b c", "a B c", "A B C", "A b C"),
        ("a b", "a B", "a B mine", "a b mine"),
        ("a b c d e", "A b c d E", "A b mine d E", "a b mine d e"),
        ("a b c d e", "A b c d E", "a b c d E", "a b c d e"),
        ("a b c", "a c", "mine a c", "mine a b c"),
        ("a b c", "a c", "A c", "A b c"),
        ("a c", "a b c", "a mine b c", "a mine c"),
        ("a", "a b", "a b mine", "a mine"),
        ("f x g y", "f y g y", "mine f y g y", "mine f x g y"),
        ("a b c", "a B c", "a mine c", CONFLICT),
        ("a c", "a b c", "a mine c", CONFLICT),
        ("a b c", "a c", "a mine c", CONFLICT),
        ("f x g y", "f y g y", "f mine g y", CONFLICT),
        ("f x g x", "f y g x", "f mine g x", CONFLICT),
        ("a b c", "a B c", "a b c", NOTHING),
        ("a b c", "a B c", "B a b c", CONFLICT),
        ("a c", "a b c", "mine a c", NOTHING),
        ("a b c", "a c", "a b c mine", NOTHING),
    ],
)
def test_lines_are_taken_back_beside_the_users_own(before, after, today, expected):
    """Each word is a line, of a file and of a cell with and without an id."""
    before, after, today = (words.replace(" ", "\n") for words in (before, after, today))
    is_done = expected not in (CONFLICT, NOTHING)
    for path, document in (
        ("m.py", text),
        (NB, lambda source: cells("p=first", f"q={source}")),
        (NB, lambda source: cells("first", source)),
    ):
        change = propose_edit(path, document(before), before, after, 2 if path == NB else None)
        assert outcome(document(today), change) == (
            texts(document(expected.replace(" ", "\n"))) if is_done else expected
        )


def test_a_cell_that_moved_or_has_another_id_is_taken_back():
    change = propose_edit(NB, cells("a=1", "b=x", "c=3"), "x", "y")
    assert outcome(cells("3", "1", "0", "y"), change) == ["3", "1", "0", "x"]
    assert outcome(cells("b=y\nmine", "a=1", "c=y"), change) == ["x\nmine", "1", "y"]
    assert outcome(cells("a=1", "c=3"), change) == CONFLICT
    assert outcome(None, change) == CONFLICT


@pytest.mark.parametrize(
    ("before", "today", "expected"),
    [
        (["a=1", "b=2"], ["b=2", "a=1", "ID=new"], ["2", "1"]),
        (["1", "2"], ["1 edited", "new", "2"], ["1 edited", "2"]),
        (["a=1", "b=2"], ["a=1", "ID=new edited", "b=2"], CONFLICT),
        (["1", "2"], ["1", "new edited", "2"], CONFLICT),
        (["a=1", "b=2"], ["a=1", "c=mine", "b=2"], NOTHING),
        (["1", "2"], ["1", "2 edited"], NOTHING),
        (["1", "new"], ["1", "new"], NOTHING),
        (["a=1", "b=new"], ["a=1", "b=new"], NOTHING),
    ],
)
def test_an_inserted_cell_is_removed_only_as_it_was_made(before, today, expected):
    (change,) = propose_insert(NB, cells(*before), 1, ["new"])
    assert outcome(cells(*(source.replace("ID", change.cell_id) for source in today)), change) == expected


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        (["c=3", "a=1 edited"], ["3", "1 edited", "2"]),
        (["0", "1 edited", "3"], ["0", "1 edited", "2", "3"]),
        (["c=3"], ["2", "3"]),
        ([], ["2"]),
        (["a=1", "b=2 edited", "c=3"], NOTHING),
        (["1", "2", "3"], NOTHING),
    ],
)
def test_a_deleted_cell_returns_to_its_neighbours(today, expected):
    assert outcome(cells(*today), propose_delete(NB, cells("a=1", "b=2", "c=3"), 2)) == expected


@pytest.mark.parametrize(
    ("written", "today", "expected"),
    [
        ("x = f('a',1)", 'x = f("a", 1)', "x = 0"),
        ("x = f(a, [b])", "x = f(\n    a,\n    [b],\n)", "x = 0"),
        ("x = f(a,\n      b)  #why", "x = f(a, b)  # why", "x = 0"),
        ("def g():\n\n    '''It's g.'''", 'def g():\n    """It\'s g."""', "x = 0"),
        ("x = f('a')", 'x = f("a")\nend()\nx = f(\n    "a"\n)', 'x = 0\nend()\nx = f(\n    "a"\n)'),
        ("x = f('a b')", 'x = f("ab")', CONFLICT),
        ("x = f('a')", "x = f(a)", CONFLICT),
        ("x = f(a, -b)", "x = f(a - b)", CONFLICT),
        ("x = f(a)", "x = f(a)  # mine", CONFLICT),
        ("if a:\n    b()\n    c()", "if a:\n    b()\nc()", CONFLICT),
    ],
)
def test_a_formatter_does_not_make_wess_lines_the_users(written, today, expected):
    def whole(middle):
        return f"start()\n{middle}\n" + "end()\n" * ("end()" not in middle)

    change = propose_edit("m.py", text(whole("x = 0")), "x = 0", written)
    assert outcome(text(whole(today)), change) == (CONFLICT if expected == CONFLICT else [whole(expected)])


def test_new_files_and_cells_go_after_a_formatter():
    assert applied(text('f("a")\n'), reversal(text('f("a")\n'), propose_edit("m.py", None, "", "f( 'a' )"))) is None
    assert outcome(text('echo "$a"\n'), propose_edit("m.sh", None, "", "echo '$a'\n")) == CONFLICT
    (change,) = propose_insert(NB, cells("1", "2"), 1, ["f('a')\n"])
    assert outcome(cells("1", f'{change.cell_id}=f("a")', "2"), change) == ["1", "2"]
    assert outcome(cells("1", 'f("a")', "2"), change) == ["1", "2"]


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ("a fit(2) b fit(2)", CONFLICT),
        ("fit(3) a fit(2) b", "fit(3) a fit(1) b"),
        ("a fit(3) b fit(2)", CONFLICT),
        ("a fit(3) fit(2) b", CONFLICT),
        ("a fit(2) fit(3) b", CONFLICT),
    ],
)
def test_without_ids_a_cell_between_its_neighbours_is_no_copy(today, expected):
    change = propose_edit(NB, cells("a", "fit(1)", "b"), "1", "2")
    assert outcome(cells(*today.split()), change) == (CONFLICT if expected == CONFLICT else expected.split())


def test_without_ids_a_copy_that_has_grown_is_not_the_edited_cell():
    change = propose_edit(NB, cells("fit(1)"), "1", "2")
    assert outcome(cells("fit(2)\nlog()\nsave()", "fit(3)"), change) == CONFLICT


def test_whole_files():
    created, deleted = propose_edit("m.py", None, "", "a\n"), propose_delete("m.py", text("a\n"))
    assert applied(text("a\n"), reversal(text("a\n"), created)) is None
    assert reversal(None, created) is None
    assert outcome(None, deleted) == ["a\n"]
    assert outcome(text("a\n"), deleted) is NOTHING
    assert outcome(text("a\nmine\n"), created) == outcome(text("mine\n"), deleted) == CONFLICT
