import re
from pathlib import Path

import pytest

from tests.graph.checking import check_calls


def cases():
    for file in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        _, *pieces = re.split(r"^=== (.+)\n", file.read_text("utf-8"), flags=re.MULTILINE)
        for title, text in zip(pieces[::2], pieces[1::2], strict=True):
            yield pytest.param(text, id=f"{file.stem}: {title}")


@pytest.mark.parametrize("text", list(cases()))
def test_calls(wes, text):
    check_calls(wes, text)
