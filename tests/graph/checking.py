"""Checks a resolver case: a few small files in one text, each call's targets in a comment on its line.

`-> a, b` lists the targets. `~a` is inferred, `?a` is a guess, and a bare name is exact.
A call edge that no comment names fails too.
"""

import re

from tests.support.projects import write_files

_MARKS = {"exact": "", "inferred": "~", "guess": "?"}


def check_calls(wes, text):
    files = write_files(wes.root, text)
    expected = {
        (path, number, target)
        for path, source in files.items()
        for number, line in enumerate(source.split("\n"), 1)
        if (comment := re.search(r"(?:#|//) -> (.+)", line))
        for target in comment[1].split(", ")
    }
    assert not wes.index().skipped
    found = {(e.src_path, e.src_line, _MARKS[e.confidence] + e.dst) for e in wes.edges() if e.kind == "CALLS"}
    assert expected, "a case must mark at least one call"
    assert found == expected, f"missing: {sorted(expected - found)}; unmarked: {sorted(found - expected)}"
