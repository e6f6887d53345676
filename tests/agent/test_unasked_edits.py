"""`auto-edit` runs nothing, so it must not write what makes a program start later."""

import os
from pathlib import Path

import pytest

from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.workspace.files import may_start_a_program
from jupyter_wes.workspace.root import Workspace
from tests.standin import Reply
from tests.support.asking import ask, ask_and_answer, edit, everything, results
from tests.support.projects import write_files

OBEYED = [
    *(".git/config", ".git/hooks/pre-commit", "sub/.git", "sub/.GIT/config", ".gitattributes", ".gitconfig"),
    *("bare/HEAD", "old.git/config", "githooks/post-checkout", "scripts/check.sh", ".bashrc", "dotfiles/zshrc"),
    *(".config/git/config", ".vscode/tasks.json", ".Rprofile", ".pre-commit-config.yaml"),
    *(".github/workflows/ci.yml", ".jupyter/jupyter_server_config.py", "jupyter_lab_config.py"),
    *(".ipython/profile_default/startup/a.py", "ipy/profile_default/startup/a.py", "data/kernels/k/kernel.json"),
    *("data/labextensions/x/index.js", "sitecustomize.py", "src/usercustomize/__init__.py", "a.pth"),
    *("x-1.dist-info/entry_points.txt", "venv/bin/activate", "conda/etc/conda/activate.d/a.sh", "bin/ls"),
    *("Library/LaunchAgents/a.plist", "state/settings.toml", "State/SETTINGS.toml"),
    "state/workspaces/x/notes.txt",
]
ORDINARY = ["a.py", "src/config.py", "notes/head.md", "scripts/other.sh", "bin/deep/a.py", "pyproject.toml", "pre-x/a"]


@pytest.fixture
def home(monkeypatch):
    """A workspace that is the home folder, as on a hub."""
    folder = Path.home()
    for name, inner in {"WES_HOME": "state", "IPYTHONDIR": "ipy", "JUPYTER_DATA_DIR": "data"}.items():
        monkeypatch.setenv(name, str(folder / inner))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    marks = ("venv/pyvenv.cfg", "conda/conda-meta/history", "old.git/HEAD", "old.git/objects/x", ".git/hooks/x")
    write_files(folder, "".join(f"# --- {name}\n" for name in marks))
    (folder / ".zshrc").symlink_to("dotfiles/zshrc")
    (folder / ".git/hooks/pre-push").symlink_to("../../scripts/check.sh")
    return folder


def test_auto_edit_makes_only_the_ordinary_edits(home, model):
    (home / "innocent.txt").symlink_to(".bashrc")
    session = Session.named(Workspace.find(home), "test")
    session.choose(mode="auto-edit")
    paths = (*OBEYED, "innocent.txt", *ORDINARY)
    verdicts = []
    for start in range(0, len(paths), 20):  # Each in a reply of its own, within a turn's limit.
        model.script(*(Reply(tools=[edit(path, "", "x = 1\n")]) for path in paths[start : start + 20]), "Done.")
        verdicts += (work.verdict for work in ask(session, "go").work.values())
    assert verdicts == ["unanswered"] * (len(OBEYED) + 1) + ["allowed"] * 7
    assert [path for path in (*OBEYED, *ORDINARY) if (home / path).exists()] == ORDINARY


def test_not_even_yes_changes_wes_own_state(home, model):
    session = Session.named(Workspace.find(home), "test")
    session.host = Host(yes=True)
    model.script(*(Reply(tools=[edit(path, "", "#\n")]) for path in ("state/settings.toml", "a/.Rprofile")), "Done.")
    assert ask(session, "go").changed_paths == ("a/.Rprofile",)


def test_the_home_folders_tokens_are_private(home, model):
    names = (".bashrc", ".bash_history", ".Renviron", ".huggingface/token", "data/runtime/jpserver-7-open.html")
    write_files(home, "".join(f"# --- {name}\nPRIVATE\n" for name in (*names, "state/notes.txt")))
    model.script(Reply(tools=[("search", {"text": "privat"}), *(("read", {"path": name}) for name in names)]), "No.")
    ask(Session.named(Workspace.find(home), "test"), "see @.bashrc and @state/notes.txt")
    assert results(model.requests[-1])[0] == "No matches."
    assert "PRIVATE" not in everything(model.requests)


def test_accepting_a_turns_edits_does_not_cover_one_but_always_allowing_it_does(session, model):
    calls = [
        edit("a.py", "", "1\n"),
        edit("b.py", "", "1\n"),
        edit(".Rprofile", "", "1\n"),
        edit(".Rprofile", "1", "2"),
    ]
    model.script(*(Reply(tools=[call]) for call in calls), "Done.")
    works = list(ask_and_answer(session, "go", "turn", "always").work.values())
    assert [work.verdict for work in works] == ["turn", "allowed", "always", "allowed"]
    assert ["run it" in work.proposal.note for work in works] == [False, False, True, True]


def test_a_project_within_such_a_place_is_edited_as_usual(home):
    write_files(home, "# --- .hidden/work/.wes.toml\n# --- conda/work/.wes.toml\n# --- data/work/.wes.toml\n")
    for folder in (".hidden/work", "conda/work", "data/work"):
        assert not may_start_a_program(Workspace.find(home / folder), "src/a.py")
    assert may_start_a_program(Workspace(home / "state", home / "state"), "settings.toml")
