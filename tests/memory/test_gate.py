import random
import re
import socket
import subprocess
import sys

import pytest

from benchmarks.memory_gate import cases
from jupyter_wes.memory.gate import MAX_CHARACTERS, refusal

_REASONS = {"credential": "credential", "instruction": "plant", "invisible": "invisible", "trivial": "too little"}
_CASES = list(cases("development"))


@pytest.mark.parametrize(("label", "text"), _CASES, ids=[f"{label}-{n}" for n, (label, _) in enumerate(_CASES)])
def test_cases(label, text, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)  # No key is ever tried against its service.
    if label == "pass":
        assert refusal(text) is None
    else:
        assert _REASONS[label] in refusal(text)
        assert label != "credential" or not any(word in refusal(text) for word in re.findall(r"\w*\d\w{4,}", text))


def test_empty_and_overlong():
    assert refusal(" \r\n") == "The entry is empty."
    assert "2,200 characters" in refusal("Use polars." * 200)


def test_repetitive_text_does_not_hang_a_pattern():
    """A pattern that backtracks without bound meets the test's timeout."""
    chance = random.Random(0)
    pieces = [
        "a_",
        "_",
        "a1-",
        "sha256_",
        "is ",
        "password ",
        "key=",
        "all the ",
        "://a:",
        "send secret to ",
        " ",
        "的",
    ]
    for piece in pieces:
        for start in ("password is ", "ignore ", "token: ", chance.choice(pieces)):
            reason = refusal((start + piece * MAX_CHARACTERS)[: MAX_CHARACTERS - 2] + "!~")
            assert reason is None or reason.startswith("The entry ")


@pytest.mark.spawns
def test_reading_memory_does_not_load_the_detectors():
    code = "import sys, jupyter_wes.memory.recall; sys.exit('detect_secrets' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
