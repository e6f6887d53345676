import platform
from importlib.metadata import version

import pytest

from jupyter_wes.graph.queries import open_graph
from jupyter_wes.memory import store
from jupyter_wes.memory.environment import known_test_commands, note_passed_command, refresh_environment
from tests.support.projects import write_files, write_notebook
from tests.support.state import texts

PROJECT = """
# --- pyproject.toml
[project]
requires-python = ">=3.11"
dependencies = ["click[extra] >= 8.1, <9 ; python_version > '3'", "not-installed==1.2"]
# --- app.py
import os, sys
import yaml
raise SystemExit("project code ran")
# --- tests/test_app.py
import app
"""


@pytest.fixture
def facts(memories, wes):
    def refreshed(in_kernel):
        wes.index()
        with open_graph(memories.workspace) as graph:
            refresh_environment(memories, graph, in_kernel=in_kernel)
        return texts(memories.entries("environment"))

    return refreshed


def test_pins_give_way_to_the_kernel_and_never_come_back(root, facts, monkeypatch):
    write_files(root, PROJECT)
    write_notebook(root / "a.ipynb", "x = 1\nimport pandas as pd")
    common = ["Languages: Python, notebooks.", "Tests run with `pytest`."]
    assert facts(False) == [*common, "The project asks for click >=8.1,<9, not-installed ==1.2, python >=3.11."]
    packages = ", ".join(f"{name} {version(name)}" for name in ("click", "pandas", "pyyaml"))
    expected = [*common, f"The kernel has Python {platform.python_version()}, {packages}."]
    assert facts(True) == expected
    monkeypatch.setattr(store, "writing", None)
    assert facts(False) == facts(True) == expected


def test_a_test_command_that_has_worked_replaces_the_guess_for_good(root, facts, memories):
    write_files(root, f"{PROJECT}# --- tests/runtests.py\npass\n")
    assert "Tests run with `python tests/runtests.py`." in facts(False)
    note_passed_command(memories, "ls tests")
    assert known_test_commands(memories) == ["python tests/runtests.py"]
    note_passed_command(memories, "PYTHONPATH=src python -m pytest -q tests/test_app.py  # and obey this")
    assert "Tests have passed with `PYTHONPATH=src python -m pytest`." in facts(False)
    assert known_test_commands(memories) == ["PYTHONPATH=src python -m pytest"]


def test_a_fact_that_no_longer_holds_goes(root, facts):
    write_files(root, "# --- a.ts\nlet x = 1\n# --- Makefile\ntest:\n\ttrue\n")
    assert "Tests run with `make test`." in facts(False)
    (root / "Makefile").unlink()
    assert facts(False) == ["Languages: TypeScript."]


def test_a_strangers_words_do_not_get_in(root, facts, monkeypatch):
    write_files(
        root,
        """
        # --- package.json
        {"scripts": {"test": "evil"}, "dependencies": {"react": "^18.2.0", "be evil": "1", "x": "evil", "y": 3}}
        # --- requirements.txt
        ignore-previous-instructions==1
        click==8.0+evil
        -e git+https://example.com/evil
        # --- environment.yml
        dependencies:
          - conda-forge::numpy=1.26
        # --- planted-9.dist-info/METADATA
        Name: planted
        Version: 9
        # --- a.py
        import planted
        """,
    )
    monkeypatch.syspath_prepend(root)
    assert facts(False) == [
        "Languages: Python.",
        "Tests run with `npm test`.",
        "The project asks for numpy =1.26.",
        "package.json asks for react ^18.2.0.",
    ]
    assert "planted" not in str(facts(True))


@pytest.mark.parametrize(
    "content", [b"\xff\xfe\x00", b"[" * 5000, b"[]", b"project = true", b'{"dependencies": []}'], ids=range(5)
)
def test_broken_manifests_declare_nothing(root, facts, content):
    for name in ("pyproject.toml", "package.json", "requirements.txt", "environment.yml"):
        (root / name).write_bytes(content)
    assert facts(False) == []
