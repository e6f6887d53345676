"""Which files belong to a workspace. Where git is the judge, the expected answer is its own."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from jupyter_wes import Assistant
from jupyter_wes.graph.indexer import Index
from jupyter_wes.syntax import extract
from jupyter_wes.workspace import files
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace
from tests.support.projects import configure, git

spawns = pytest.mark.spawns


def make(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text("def f(): ...\n")


def listed(root):
    """What a walk gives, once `includes` and the index have agreed on each file."""
    workspace = Workspace(root, Path(os.environ["WES_HOME"]))
    everything = {file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file()}
    included = {path for path in everything if Files(workspace).includes(path)}
    walked = {path for path, _ in Files(workspace).walk()}
    assert walked == included
    assert {path for path in walked if path.endswith(".py")} <= Index(workspace).scanner.scan().keys() <= walked
    return {path for path in walked if not path.rpartition("/")[2].startswith((".git", ".wes"))}


def commit(folder, *paths):
    git(folder, "add", "-f", *paths)
    git(folder, "commit", "-qm", "change")


@pytest.fixture
def clone(root, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    git(root, "init", "-q")
    make(root, "a.py")
    commit(root, "a.py")
    return root


@pytest.fixture(params=["asked", "missing", "refusing"])
def unhelpful(request, monkeypatch, tmp_path):
    """Call it once the repository is set up."""

    def become():
        if request.param == "missing":
            monkeypatch.setenv("PATH", str(tmp_path / "empty"))
        elif request.param == "refusing":
            make(tmp_path, "bin/git")
            (tmp_path / "bin/git").write_text("#!/bin/sh\nexit 128\n")
            (tmp_path / "bin/git").chmod(0o755)
            monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    return become


@spawns
@pytest.mark.parametrize("where", ["the user's", "included", "the repository's", "the default"])
def test_the_users_ignore_file(clone, unhelpful, where):
    make(clone, "mine.py", "sub/mine.py")
    file = Path(os.environ["XDG_CONFIG_HOME"], "git/ignore") if where == "the default" else Path.home() / "my ignores"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("mine.py\n")
    if where == "included":
        git(clone, "config", "--global", "include.path", "more")
    place = {"the user's": ["--global"], "included": ["-f", Path.home() / "more"], "the repository's": []}.get(where)
    if place is not None:
        git(clone, "config", *place, "core.excludesFile", "~/my ignores")
    unhelpful()
    assert listed(clone) == {"a.py"}


@spawns
def test_a_worktree_has_its_repositorys_excludes(clone, tmp_path, unhelpful):
    git(clone, "worktree", "add", "-q", tmp_path / "tree")
    (clone / ".git/info/exclude").write_text("/mine/\n")
    make(tmp_path / "tree", "mine/b.py", "sub/mine/b.py")
    unhelpful()
    assert listed(tmp_path / "tree") == {"a.py", "sub/mine/b.py"}


@spawns
def test_a_tracked_file_is_never_ignored_but_its_neighbours_are(clone):
    make(clone, "lib/deep/kept.py", "lib/deep/other.py", "lib/more/other.py", "gen_a.py", "gen_b.py", "out/kept.py")
    (clone / ".gitignore").write_text("lib/\ngen_*\n")
    (clone / ".wes.toml").write_text('exclude = ["out/"]')
    commit(clone, "lib/deep/kept.py", "gen_a.py", "out")
    assert listed(clone) == {"a.py", "lib/deep/kept.py", "gen_a.py"}


@spawns
def test_submodules_and_nested_repositories_have_their_own_rules(clone):
    for name in ("module", "nested", "ignored"):
        make(clone / name, "own.py", "outer.py", "inner.py", "forced.py")
        (clone / name / ".gitignore").write_text("inner.py\nforced.py\n")
        git(clone / name, "init", "-q")
        commit(clone / name, "forced.py")
    git(clone, "submodule", "add", "./module", "module")
    git(clone, "submodule", "absorbgitdirs")
    (clone / ".gitignore").write_text("outer.py\nignored/\nmodule/\n")
    inside = {f"{name}/{file}.py" for name in ("module", "nested") for file in ("own", "outer", "forced")}
    assert listed(clone) == {"a.py", *inside}


@spawns
def test_a_repository_that_hides_the_whole_workspace_says_nothing_about_it(clone):
    (clone / ".gitignore").write_text("*\n")
    make(clone, "work/a.py", "work/out/b.py")
    (clone / "work/.gitignore").write_text("out/\n")
    assert listed(clone / "work") == {"a.py"}


@spawns
def test_a_repository_named_by_a_variable_or_its_own_settings_is_not_the_judge(clone, tmp_path, monkeypatch):
    make(clone, "mine.py")
    (clone / ".gitignore").write_text("mine.py\n")
    git(tmp_path, "init", "-q", "other")
    configure(clone, core_worktree=tmp_path / "other")
    monkeypatch.setenv("GIT_WORK_TREE", str(tmp_path / "other"))
    assert listed(clone) == {"a.py"}


@spawns
def test_a_change_of_the_rules_shows_at_once_and_no_change_asks_git_again(clone, workspace, monkeypatch):
    make(clone, "b.py", "sub/c.py")
    (Path.home() / "ignores").write_text("*.py\n")
    index = Index(workspace)
    steps = [
        (lambda: git(clone, "config", "--global", "core.excludesFile", "~/ignores"), 1),
        (lambda: git(clone, "add", "-f", "b.py"), 2),
        (lambda: (Path.home() / "ignores").write_text("none\n"), 3),
        (lambda: (clone / ".git/info/exclude").write_text("sub/\n"), 2),
        (lambda: (clone / ".gitignore").write_text("!sub/\n"), 3),
    ]
    assert index.update().files == 3
    for step, count in steps:
        step()
        assert index.scanner.has_new_rules
        assert (index.update().files, index.scanner.has_new_rules) == (count, False)
    before = listed(clone)
    monkeypatch.delattr(subprocess, "run")
    (clone / "sub/c.py").write_text("def edited(): ...\n")
    index.update(changed=["sub/c.py"])
    assert index.resolved and listed(clone) == before


NAMES = ["a.py", "b.txt", ":c.py", "[d].py", "e f.py", "茶.py", "!g", "1.py"]
FOLDERS = ["", "a/", "b/", "a/a/", "a/b/", "b/a/b/"]
GLOBS = [
    *("*", "*/", "*.py", "/*", "a", "a/", "/a", "a/*", "a/**", "**/b", "a/**/b", "**/a/*.py", "b/a/", "?.py", "**"),
    *("[a-b].*", "[^a]*", r"\[d\].py", "e f.py  ", "茶*", r"\!g", "[[:digit:]].py", "*/*/", "**/", "a/**/", "#a", "\\"),
]


@spawns
@pytest.mark.parametrize("seed", range(12))
def test_any_patterns_mean_what_they_do_to_git_also_outside_a_repository(clone, seed):
    draw = random.Random(seed)
    git(clone, "rm", "-q", "--cached", "a.py")
    make(clone, *(folder + name for folder in FOLDERS for name in NAMES))
    for folder in FOLDERS[:2]:
        lines = [draw.choice(["", "!"]) + draw.choice(GLOBS) for _ in range(5)] if seed else ["*", "!*/", "!*.py"]
        (clone / folder / ".gitignore").write_text(draw.choice(["\n", "\r\n"]).join(lines), "utf-8-sig")
    said = git(clone, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    expected = {path for path in said if path and not path.endswith((".gitignore", ".wes.toml"))}
    assert listed(clone) == expected
    (clone / ".git").rename(clone.parent / "gone")
    assert listed(clone) == expected


def test_what_programs_keep_in_a_home_folder_is_left_out():
    home = Path.home()
    theirs = [".pyenv/v/a.py", ".any-tool/a.py", ".viminfo", "Library/a.py", "go/pkg/mod/a.js", "snap/a.py"]
    own = {"a.py", "work/.github/a.py", "work/Library/a.py", "go/src/a.py"}
    make(home, *theirs, *own)
    assert listed(home) == own
    assert set(Files(Workspace.find(home)).with_ignored(lambda name: name.endswith(".py"))) == own - {
        "work/.github/a.py"
    }
    assert listed(home.parent) >= {f"user/{path}" for path in own}
    assert listed(home.rename(home.with_name("mounted"))) == own  # It is known by what it holds.


def test_what_was_installed_or_deleted_is_left_out_anywhere(root):
    make(
        root, ".conda/pkgs/a.py", ".Trash-1000/files/a.py", "$RECYCLE.BIN/a.py", "R/dplyr/DESCRIPTION", "R/dplyr/Meta/a"
    )
    make(root, "py/lib/os.py", "py/lib/site.py", "py/lib/encodings/a.py", "target/CACHEDIR.TAG", "target/a.js")
    make(root, "mine/os.py", "mine/DESCRIPTION", ".github/a.py")
    assert listed(root) == {"mine/os.py", "mine/DESCRIPTION", ".github/a.py"}


@spawns
def test_a_repository_of_dotfiles_keeps_what_it_tracks(clone):
    make(clone, ".bashrc", ".config/tool/mine.py", ".config/tool/state.py", ".other/a.py")
    commit(clone, ".config/tool/mine.py")
    assert listed(clone) == {"a.py", ".config/tool/mine.py"}


def test_a_data_set_is_thinned_out_and_hides_no_source(root, workspace, monkeypatch):
    for name, limit in (("MAX_ALIKE_IN_FOLDER", 4), ("MAX_ALIKE", 8), ("MAX_ALIKE_FOLDERS", 3)):
        monkeypatch.setattr(files, name, limit)
    make(root, *(f"flat/{n}.{ending}" for n in range(20) for ending in ("png", "txt", "py")), "flat/notes.txt")
    make(root, *(f"cases/case_{n}/scan.png" for n in range(20)), "cases/tools/load.py")
    make(root, *(f"kinds/{kind}/deep/{n}.png" for kind in "wxyz" for n in range(2)), "kinds/z/deep/er/last.py")
    found = Files(workspace)
    paths = [path for path, _ in found.walk()]
    assert {"flat/notes.txt", "cases/tools/load.py", "kinds/z/deep/er/last.py"} <= set(paths)
    assert [sum(path.endswith(ending) for path in paths) for ending in (".py", ".txt", ".png")] == [22, 4, 11]
    assert {path.split("/")[0] for path in found.passed_over} == {"flat", "cases", "kinds"}
    assert found.includes("flat/9.txt") and "flat/9.txt" not in paths
    assert Assistant(root).index().files == 22


def test_nothing_that_is_indexed_is_taken_for_data():
    assert set(extract._ENDINGS) <= files.SOURCE_ENDINGS
