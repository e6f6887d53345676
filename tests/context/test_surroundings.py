import sys
import venv
from pathlib import Path

import pytest

from tests.support.asking import ask, texts

SOURCE = "import os, json\nimport pytest\nimport absent_one\nfrom absent_two.inner import x\nimport shop\n"
GUARDED = "try:\n    import absent_but_optional\nexcept ImportError:\n    pass\n"


@pytest.fixture
def notes(shop, session, model):
    (shop / "report.py").write_text(f"{SOURCE}{GUARDED}def make_report(): pass\n")

    def of_a_question():
        model.script("Fine.")
        ask(session, "Change `make_report`")
        return [text for text in texts(model.requests[-1]) if "not installed" in (text or "")]

    return of_a_question


def test_imports_that_are_not_installed_are_named_once(notes):
    assert notes() == notes() == ["<note>Imported, but not installed: absent_one, absent_two</note>\n"]


@pytest.mark.spawns
@pytest.mark.parametrize(("place", "is_asked"), [("project/.venv", False), ("elsewhere", True)])
def test_the_shells_python_is_asked_unless_the_project_brought_it(notes, tmp_path, monkeypatch, place, is_asked):
    venv.create(tmp_path / place, symlinks=True)
    monkeypatch.setenv("PATH", str(tmp_path / place / Path(sys.executable).parent.name))
    assert ("absent_two, pytest</note>" in "".join(notes())) == is_asked
