import pytest

from tests.support.text_notebooks import HELPERS, NOTEBOOKS, line_of


@pytest.mark.parametrize("path", NOTEBOOKS)
@pytest.mark.parametrize(
    ("file", "old", "new", "at", "words"),
    [
        ("helpers.py", "(rows)", "(rows, how)", "clean([1])", "how"),
        ("", "df = clean([1])", "other = clean([1])", "len(df)", "df"),
        ("", "len(df)", "len(df df)", "len(df)", "Syntax error"),
        ("", "len(df)", "print(df)", "", ""),
    ],
)
def test_what_an_edit_breaks_is_found_at_its_line(root, turn, path, file, old, new, at, words):
    text = NOTEBOOKS[path]
    (root / "helpers.py").write_text(HELPERS)
    (root / path).write_text(text)
    found = turn.edit(file or path, old, new).items
    assert [(one.path, one.line) for one in found] == ([(path, line_of(text, at))] if at else [])
    assert all(words in one.text for one in found)
