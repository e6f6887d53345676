"""Rearranging a cell of imports changes no value, so it marks nothing below."""

import pytest

from tests.support.shells import notebook_in

USERS = {"c2": "x = scaled(4)", "c3": "y = math.sqrt(x)"}


@pytest.mark.parametrize(
    ("second", "third", "marked"),
    [
        ("from rates import scaled", "", ["c1", "new"]),
        ("from rates import halved as scaled", "", ["c1", "new", "c2", "c3"]),
        ("from rates import scaled", "\nscaled = abs", ["c1", "new", "c2", "c3"]),
    ],
)
def test_a_split_marks_the_readers_only_of_a_name_that_may_mean_something_else(tmp_path, second, third, marked):
    (tmp_path / "rates.py").write_text("def scaled(n):\n    return n * 2\ndef halved(n):\n    return n / 2\n")
    with notebook_in(tmp_path) as notebook:
        notebook.run_all("import math\nfrom rates import scaled, halved", *USERS.values())
        notebook.cells = {"c1": "import math", "new": second + third, **USERS}
        assert notebook.marked() == marked
        (tmp_path / "rates.py").write_text("def scaled(n):\n    return n * 30\ndef halved(n):\n    return n / 2\n")
        assert notebook.marked() == ["c1", "new", "c2", "c3"]
