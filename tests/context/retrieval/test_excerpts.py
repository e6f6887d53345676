import pytest

from jupyter_wes.context.retrieval.excerpts import statement_at
from tests.context.slices import text
from tests.support.projects import write_files

PROSE = "    More.\n" * 20
SOURCE = f'''from typing import overload
@overload
def parse(x: int) -> int: ...
@overload
def parse(x: str) -> str: ...
@cached
def parse(x):
    """Reads x.
{PROSE}    """
    query = """
{PROSE}    """
    return x
'''


def test_overloads_and_a_long_docstring_leave_marked_gaps_and_true_lines(root, choose):
    write_files(root, f"# --- a.py\n{SOURCE}")
    chosen = choose("explain `parse`")
    assert [item.label for item in chosen.items] == [
        "a.py:6-8 parse (after its overloads)",
        "line 30-52 (after the docstring)",
    ]
    lines = SOURCE.split("\n")
    assert all(item.text == "\n".join(lines[item.start_line - 1 : item.end_line]) for item in chosen.items)


@pytest.mark.parametrize("question", ["improve the docstring of `parse`", "add a strict parameter to `parse`"])
def test_they_stay_where_the_change_may_touch_them(root, choose, question):
    write_files(root, f"# --- a.py\n{SOURCE}")
    assert SOURCE.partition("\n")[2] in text(choose(question))


@pytest.mark.parametrize(
    ("source", "site", "extent"),
    [
        ("def f(\n  a,\n):\n  g()", 1, (1, 3)),
        ("def f():\n  x = h(\n    g(')'),  # (\n  )\n  y = 1", 3, (2, 4)),
        ("def f():\n  x = 1 + \\\n    g()\n  y = 1", 3, (2, 3)),
        ("def f():\n  '''(\n  '''\n  g()", 4, (4, 4)),
        ("describe(() => {\n" + "  a()\n" * 30 + "  g(\n    1)\n})", 32, (32, 33)),
    ],
)
def test_the_statement_around_a_line(source, site, extent):
    assert statement_at(source.split("\n"), site, 1)[:2] == extent
