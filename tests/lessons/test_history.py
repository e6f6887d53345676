"""Git is asked for history and files, and no trap in a repository goes off. Plain git shows that each one is live."""

import os
import shutil
import subprocess
import sys

import pytest

from jupyter_wes.lessons.kit.history import recent_commits
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace
from tests.support.projects import configure, git

pytestmark = [pytest.mark.spawns, pytest.mark.skipif(os.name == "nt", reason="The traps are shell scripts.")]


@pytest.fixture
def program(tmp_path, monkeypatch):
    """It only leaves a mark beside itself."""
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "PAGER"]:
        monkeypatch.delenv(name)
    file = tmp_path / "program"
    file.write_text(f"#!/bin/sh\necho > '{file}.ran'\nexit 1\n")
    file.chmod(0o755)
    return file


@pytest.fixture
def clone(root, program):
    git(root, "init", "-qb", "main")
    (root / ".gitattributes").write_text("*.py diff=own filter=own\n")
    (root / "lib").mkdir()
    for number in range(3):
        (root / "lib/a.py").write_text(f"def rate():\n    return {number}\n")
        git(root, "add", "-A")
        git(root, "commit", "-qm", "change")
    (root / "lib/a.py").write_text("def rate():\n    return 9\n")
    return root


# Each sets its trap, and returns the workspace's root and a command of git's that springs it.
def fsmonitor(clone, program):
    configure(clone, core_fsmonitor=program)
    return clone, "status"


def textconv(clone, program):
    configure(clone, diff_own_textconv=program)
    return clone, "log -p"


def external_diff(clone, program):
    configure(clone, diff_external=program, diff_own_command=program)
    return clone, "diff"


def filters(clone, program):
    configure(clone, filter_own_clean=program, filter_own_smudge=program, filter_own_process=program)
    return clone, "diff"


def hooks(clone, program):
    (clone / ".git/hooks").mkdir(exist_ok=True)
    for name in ("post-index-change", "reference-transaction", "pre-auto-gc"):
        shutil.copy(program, clone / ".git/hooks" / name)
    return clone, "add -A"


def signature(clone, program):
    head, _, message = git(clone, "cat-file", "commit", "HEAD").partition("\n\n")
    signed = f"{head}\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n{message}\n"
    git(clone, "update-ref", "HEAD", git(clone, "hash-object", "-wt", "commit", "--stdin", given=signed))
    configure(clone, log_showSignature="true", gpg_program=program)
    return clone, "log"


def include(clone, program):
    (clone / "more").write_text(f'[diff "own"]\ntextconv = {program}\n[core]\nfsmonitor = {program}\n')
    configure(clone, include_path="../more")
    return clone, "log -p"


def gitdir_file(clone, program):
    textconv(clone, program)
    (clone / ".git").rename(clone / "plain")
    (clone / ".git").write_text("gitdir: plain\n")
    return clone, "log -p"


def embedded_bare_repository(clone, program):
    git(clone, "init", "-q", "--bare", "lib")
    with (clone / "lib/config").open("a") as config:
        config.write(f"[core]\nbare = false\nworktree = .\nfsmonitor = {program}\n")
    return clone / "lib", "status"


def lazy_fetch(clone, program):
    blob = git(clone, "rev-parse", "HEAD~2:.gitattributes")
    (clone / ".git/objects" / blob[:2] / blob[2:]).unlink()
    configure(clone, remote_origin_url=clone, remote_origin_promisor="true", remote_origin_uploadpack=program)
    return clone, "log -p"


TRAPS = (fsmonitor, textconv, external_diff, filters, hooks, signature, include, gitdir_file, embedded_bare_repository)


@pytest.mark.parametrize("trap", [*TRAPS, lazy_fetch])
def test_history_and_files_are_read_and_nothing_is_started(clone, program, monkeypatch, trap):
    monkeypatch.setattr("jupyter_wes.lessons.kit.history.SECONDS", 60)
    root, command = trap(clone, program)
    commits = recent_commits(root, (clone / "lib/a.py").relative_to(root).as_posix())
    assert [change.name for commit in commits for change in commit] == ["rate"] * 2
    (root / "new.py").touch()
    (root / ".gitignore").write_text("a.py\n")  # Only git can know that it is tracked all the same.
    listed = {path.rpartition("/")[2] for path, _ in Files(Workspace(root, program.parent / "home")).walk()}
    assert {"a.py", "new.py"} <= listed
    assert not program.with_suffix(".ran").exists()
    git(root, *command.split(), check=False)
    assert program.with_suffix(".ran").exists()


def test_no_pager_is_started_at_a_terminal(clone, program):
    configure(clone, core_pager=program)
    ours = f"from jupyter_wes.lessons.kit.history import *; recent_commits(Path({str(clone)!r}), 'lib/a.py')"
    terminal, its_end = os.openpty()
    try:
        for command, fires in (([sys.executable, "-c", ours], False), (["git", "log"], True)):
            subprocess.run(command, cwd=clone, stdout=its_end, check=not fires)
            assert program.with_suffix(".ran").exists() == fires
    finally:
        os.close(terminal)
        os.close(its_end)
