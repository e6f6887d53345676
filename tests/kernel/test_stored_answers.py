"""The format of a stored answer, and the marks that tell what has changed since. No kernel is needed."""

import json
from dataclasses import replace

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.kernel.replay.answers import MAX_LISTED, MAX_TEXT, NO_MARKS, AnswerKind, StoredAnswer, packed, unpacked
from jupyter_wes.kernel.replay.marks import Scene, changes_since, digest, marks_of
from jupyter_wes.syntax.document import Part

MARKS = replace(NO_MARKS, code=(("a", "b", "c"),))
GOOD = StoredAnswer("k", AnswerKind.ANSWERED, "2026-01-02T03:04:05+00:00", "Hi.", "m", 0.5, ("a.py",), MARKS)


@pytest.mark.parametrize(
    "fault",
    [
        {"at": "soon"},
        {"at": "0001-01-01"},
        {"text": None},
        {"cost": "much"},
        {"cost": float("nan")},
        {"kind": "html"},
        {"edited": "a.py"},
        {"marks": []},
        {"marks": {"code": [["a"]]}},
    ],
)
def test_a_damaged_or_newer_value_is_refused_clearly(fault):
    value = json.loads(json.dumps(packed("c1", [GOOD])))
    assert unpacked(value) == ("c1", [GOOD])
    value["answers"][0] |= fault
    for bad, cause in ((value, "damaged"), ("text", "damaged"), ({"version": 2}, "newer")):
        with pytest.raises(WesError, match=f"{cause}.*--fresh"):
            unpacked(bad)


def test_an_oversized_value_is_cut_and_a_field_of_a_later_release_is_ignored():
    value = json.loads(json.dumps(packed("c1", [GOOD])))
    value["answers"][0] |= {"text": "x" * (MAX_TEXT + 1), "edited": ["a.py"] * (MAX_LISTED + 1), "later": 1}
    assert unpacked(value) == ("c1", [replace(GOOD, text="x" * MAX_TEXT, edited=("a.py",) * MAX_LISTED)])


@pytest.mark.parametrize(
    ("then", "now", "is_same"),
    [
        ("<Model at 0x7f3a2b1c>\nWall time: 3 ms", "<Model at 0x7f0000aa>\nWall time: 1.2 s", True),
        ("2026-01-02 03:04:05 done in 1.5s", "2026-02-03 11:00:00 done in 12.25s", True),
        ("/lib/a.py:3: FutureWarning: old\n  warn()\n42", "42", True),
        ("100%|██| 5/5 [00:01<00:00]\nCell In[3]", "100%|██| 5/5 [00:09<00:00]\nCell In[14]", True),
        ("accuracy 0.91", "accuracy 0.92", False),
        ("5 samples\n2026-01-02", "5 samples\n2026-01-03", False),
        ("", "TypeError", False),
    ],
)
def test_an_output_is_compared_in_substance(workspace, then, now, is_same):
    before, after = (Scene(workspace, "a.ipynb", None, Part("f()", 1), output, None) for output in (then, now))
    changes = changes_since(marks_of(Turn("why?"), before, before), after)
    assert changes == ([] if is_same else ["the output of the cell above"])


def test_marks_from_a_notebook_read_nothing_secret_or_outside(shop, workspace):
    for file in (shop / ".env", shop.parent / "outside.txt", shop / "inside.txt"):
        file.write_text("text")
    paths = (".env", "../outside.txt", "inside.txt", "\0")
    marks = replace(NO_MARKS, code=tuple((path, path, digest("text")) for path in paths))
    assert changes_since(marks, Scene(workspace, "a.ipynb", None, None, None, None)) == [".env", "../outside.txt", "\0"]
