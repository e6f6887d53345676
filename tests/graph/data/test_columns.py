"""A case is a few files, with the columns that each line uses in a comment: `# -> a, +b`.

A bare name is read. `+` makes it, `-` drops it, `>` renames it and `<` loads it. `?` is a guess, and `!` a column that
is known to be missing. Uses of one name that are marked `@x` share an origin, and share none with those marked `@y`.
"""

import re
from itertools import combinations
from pathlib import Path

import pytest

from jupyter_wes.graph.data.flow import DataFlow
from jupyter_wes.graph.data.model import Action
from jupyter_wes.graph.queries import open_graph
from tests.support.projects import write_files

_MARKS = {Action.READ: "", Action.MADE: "+", Action.DROPPED: "-", Action.RENAMED: ">", Action.LOADED: "<"}


def cases():
    for file in sorted(Path(__file__).with_name("columns").glob("*.txt")):
        _, *pieces = re.split(r"^=== (.+)\n", file.read_text("utf-8"), flags=re.MULTILINE)
        for title, text in zip(pieces[::2], pieces[1::2], strict=True):
            yield pytest.param(text, id=f"{file.stem}: {title}")


def marked(use):
    return "?" * (use.confidence == "guess") + "!" * use.is_missing + _MARKS[use.action] + use.name


@pytest.mark.parametrize("text", list(cases()))
def test_columns(wes, workspace, text):
    files = write_files(wes.root, text if text.startswith("# ---") else f"# --- main.py\nimport pandas as pd\n{text}")
    expected = {
        (path, number, mark.partition("@")[0]): mark.partition("@")[2]
        for path, source in files.items()
        for number, line in enumerate(source.split("\n"), 1)
        if (comment := re.search(r"# -> (.+)", line))
        for mark in comment[1].split(", ")
    }
    wes.index()
    with open_graph(workspace) as graph:
        flow = DataFlow(graph)
        uses = flow.affected_by(files)
        assert not flow.gaps()
        for name in {use.name for use in uses}:
            assert DataFlow(graph).column(name) == [use for use in uses if use.name == name]
    found = {(use.site.path, use.site.line, marked(use)): use for use in uses}
    missing, unmarked = sorted(expected.keys() - found), sorted(found.keys() - expected)
    assert not (missing or unmarked), f"missing: {missing}; unmarked: {unmarked}"
    for one, other in combinations([place for place, family in expected.items() if family], 2):
        if found[one].name == found[other].name:
            is_shared = bool(found[one].origins & found[other].origins)
            assert is_shared == (expected[one] == expected[other]), (one, other)
    for use in uses:
        if at := use.spelled:
            assert files[at.path].split("\n")[at.line - 1][at.start : at.end] == use.name
