"""The notebook's styles and the chat's lie in one page."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def classes_in(folder, *patterns):
    files = (file for pattern in patterns for file in (ROOT / folder).glob(pattern))
    return {name for file in files for name in re.findall(r"\bwes-[a-z-]+", file.read_text("utf-8"))}


def test_the_marks_and_their_dialogs_share_no_class_with_the_chat():
    ours = classes_in("labextension/src/stale", "*.ts")
    theirs = classes_in("jupyter_wes/widgets", "static/*.css", "templates/*.html")
    assert ours and theirs
    assert ours & theirs == set()
