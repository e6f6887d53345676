"""A project keeps its history wherever it goes, and no other gets it. Most of this is done as at a terminal."""

import itertools
import os
import shutil
import sqlite3
import subprocess
import tarfile
import time
import uuid
from contextlib import closing

import pytest

from jupyter_wes import Assistant
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.moves import follow_deletion, follow_move
from jupyter_wes.conversation.projects import open_project
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.kernel.sessions import relocate, session_at
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace import marks
from jupyter_wes.workspace.marks import Mark
from jupyter_wes.workspace.records import FILE_NAME
from jupyter_wes.workspace.root import Workspace
from tests.compatibility.views import as_json, wes
from tests.standin import Reply
from tests.support.asking import ask, ask_and_answer, edit, everything
from tests.support.jupyter import start_kernel
from tests.support.projects import write_notebook
from tests.support.state import lesson

RULE = "Lengths are in metres."
CODE = "def area(r):\n    return 3 * r * r\n"
TICK = 0.02  # A file system's clock moves in steps of some milliseconds.


def fill(folder, repository=False):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "geom.py").write_text(CODE)
    write_notebook(folder / "a.ipynb", "x = 1")
    if repository:
        init(folder)
    return folder


def init(folder):
    (folder / ".git").mkdir()
    (folder / ".git/description").write_text("Unnamed repository")


@pytest.fixture
def used(tmp_path, model):
    """Makes a project with a rule, and a notebook's conversation that has edited geom.py."""
    sizes = itertools.count(2)

    def make(name="work/plain", rule=RULE, repository=False):
        folder = fill(tmp_path / name, repository)
        write_notebook(folder / "a.ipynb", f"x = {'1' * next(sizes)}")  # Or all would look like copies.
        wes(folder, "memory", "add", rule)
        model.script(Reply(tools=[edit("geom.py", "3 *", "3.14 *")]), "Done.")
        ask_and_answer(chat(folder / "a.ipynb"), "mend `area`", "always")
        time.sleep(TICK)
        return folder

    return make


def chat(notebook):
    workspace = open_project(notebook)
    session = Session(workspace, workspace.relative(notebook))
    session.refresh()
    return session


def questions(notebook):
    return [turn.question for turn in chat(notebook).transcript.turns]


def rules(folder):
    return sorted(entry["text"] for entry in as_json(folder, "memory", "list") if entry["layer"] != "environment")


def offered(folder):
    return [offer["kind"] for offer in as_json(folder, "project")["offers"]]


def assert_has_everything(folder, notebook="a.ipynb", requests=2):
    assert questions(folder / notebook) == ["mend `area`"]
    assert rules(folder) == [RULE]
    assert offered(folder) == []
    rows = Assistant(folder).ledger(this_workspace=True).rows
    assert [(row["title"], row["workspace"]) for row in rows] == [
        ("mend `area`", Workspace.find(folder).root.as_posix())
    ] * requests
    wes(folder, "undo")
    assert (folder / "geom.py").read_text() == CODE


def assert_has_nothing(folder):
    assert (questions(folder / "a.ipynb"), rules(folder), as_json(folder, "conversations")) == ([], [], [])
    assert Assistant(folder).cost(this_workspace=True).requests == 0
    assert "geom.py" not in wes(folder, "ask", "/permissions")


def by_copying(old, new):
    """What `mv` does between file systems."""
    shutil.copytree(old, new)
    shutil.rmtree(old)
    return new


def write_anew(old, new):
    """What git and some editors do."""
    (draft := old.with_name(".draft")).write_text(old.read_text() + "\n")
    old.unlink()
    new.parent.mkdir(exist_ok=True)
    return draft.rename(new)


def own_cells(notebook):
    write_notebook(notebook, {"id": uuid.uuid4().hex[:8], "source": "x = 1"})
    return notebook


@pytest.fixture(params=["with times of birth", "without"])
def any_disk(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(marks, "birth_time", lambda path, status: 0)


@pytest.mark.parametrize("repository", [False, True], ids=["plain", "repository"])
@pytest.mark.parametrize("move", [os.rename, by_copying])
def test_a_moved_project_keeps_everything_and_its_successor_gets_nothing(used, tmp_path, any_disk, move, repository):
    old = used(repository=repository)
    before = sorted(path.name for path in old.rglob("*"))
    move(old, new := tmp_path / "新 name")
    fill(old, repository)
    assert_has_nothing(old)
    assert_has_everything(new)
    assert_has_nothing(old)
    assert offered(old) == []
    assert sorted(path.name for path in new.rglob("*")) == before


def test_a_renamed_project_is_known_though_all_its_files_have_changed(used, tmp_path):
    new = used().parent.rename(tmp_path / "elsewhere") / "plain"
    for file in new.iterdir():
        file.unlink()
    assert rules(new) == [RULE]


def empty(folder):
    for file in folder.iterdir():
        if not file.name.startswith("."):
            file.unlink()


@pytest.mark.parametrize("how", ["at once", "seen empty", "with a marker", "of an earlier release"])
def test_a_folder_that_is_emptied_for_another_project_gets_only_a_question(used, how):
    folder = used()
    if how == "with a marker":
        (folder / ".wes.toml").touch()
    assert rules(folder) == [RULE]
    if how == "of an earlier release":
        as_released(folder)
    empty(folder)
    if how in ("seen empty", "with a marker"):
        assert (rules(folder), offered(folder)) == ([RULE], [])
    (folder / "web.py").write_text("x = 1\n")
    assert_has_nothing(folder)
    assert offered(folder) == ["moved"]
    wes(folder, "project", "bring")
    assert (rules(folder), offered(folder)) == ([RULE], [])


@pytest.mark.parametrize("is_worktree", [False, True])
def test_a_branch_with_other_files_is_the_same_project(used, is_worktree):
    folder = used(repository=not is_worktree)
    if is_worktree:
        (folder / ".git").write_text("gitdir: ../main/.git/worktrees/plain\n")
    assert rules(folder) == [RULE]
    empty(folder)
    (folder / "index.html").write_text("<p>")
    assert (rules(folder), offered(folder)) == ([RULE], [])


def test_a_project_whose_files_were_all_saved_anew_stays_itself(used):
    for file in list((folder := used()).iterdir()):
        write_anew(file, file)
    assert (rules(folder), offered(folder)) == ([RULE], [])


def test_a_project_stays_with_its_one_edited_module_when_its_notebook_leaves(used):
    ((folder := used()) / "a.ipynb").rename(folder.with_name("a.ipynb"))
    assert (rules(folder), offered(folder)) == ([RULE], [])
    assert (questions(folder.with_name("a.ipynb")), offered(folder.parent)) == (["mend `area`"], ["origin"])


@pytest.mark.parametrize("is_refilled", [False, True])
def test_a_project_follows_its_files_out_of_their_folder(used, tmp_path, is_refilled):
    (new := tmp_path / "new").mkdir()
    for file in list((old := used()).iterdir()):
        file.rename(new / file.name)
    if is_refilled:
        (old / "web.py").write_text("x = 1\n")
        assert rules(old) == []
    assert_has_everything(new)
    assert (rules(old), offered(old)) == ([], [])


@pytest.mark.parametrize("place", ["work", "elsewhere"])
def test_a_project_comes_back_from_an_archive_that_keeps_whole_seconds(used, tmp_path, place):
    archive = tmp_path / "all.tar"
    with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as packed:
        packed.add(folder := used(repository=True), "plain")
    shutil.rmtree(folder)
    shutil.unpack_archive(archive, tmp_path / place, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    assert_has_everything(tmp_path / place / "plain")


def test_files_that_are_laid_down_at_each_start_are_asked_about_once(tmp_path):
    if not Mark.of(image := fill(tmp_path / "image")).born:
        pytest.skip("needs times of birth")

    def start():
        time.sleep(TICK)
        shutil.rmtree(tmp_path / "app", ignore_errors=True)
        return shutil.copytree(image, tmp_path / "app")

    wes(start(), "memory", "add", RULE)
    wes(start(), "project", "bring")
    for _ in range(2):
        assert (rules(app := start()), offered(app)) == ([RULE], [])


def test_a_new_notebook_makes_no_folder_look_like_a_copy(tmp_path):
    for name in ("one", "two"):
        write_notebook(tmp_path / name / "Untitled.ipynb", "")
    wes(tmp_path / "one", "memory", "add", RULE)
    assert offered(tmp_path / "two") == []


def test_two_projects_that_swap_names_keep_their_own(used, tmp_path):
    one, two = used("one"), used("two", "Use tabs.")
    one.rename(tmp_path / "aside")
    two.rename(one)
    (tmp_path / "aside").rename(two)
    assert (offered(one), rules(one), rules(two)) == ([], ["Use tabs."], [RULE])


@pytest.mark.parametrize("keeps_birth", [True, False])
def test_a_project_stays_itself_when_a_mount_gives_it_other_numbers(used, monkeypatch, keeps_birth):
    folder = used()
    write_notebook(folder / "a.ipynb", "x = 2")
    usual = Mark.of

    def remounted(path):
        mark = usual(path)
        return mark and mark._replace(device=mark.device + 1, inode=mark.inode + 7, born=mark.born * keeps_birth)

    monkeypatch.setattr(Mark, "of", remounted)
    assert_has_everything(folder)


def test_a_project_that_is_restored_in_place_stays_itself(used, tmp_path):
    folder = used(repository=True)
    by_copying(by_copying(folder, tmp_path / "backup"), folder)
    assert_has_everything(folder)


@pytest.mark.parametrize("keeps_the_folder", [True, False])
def test_a_fresh_clone_in_its_place_gets_only_a_question(used, any_disk, keeps_the_folder):
    folder = used(repository=True)
    shutil.rmtree(folder / ".git")
    for file in folder.iterdir():
        file.unlink()
    if not keeps_the_folder:
        folder.rmdir()  # The next one is likely to get its inode.
    fill(folder, repository=True)
    assert_has_nothing(folder)
    assert offered(folder) == ["moved"]
    wes(folder, "project", "bring")
    assert (questions(folder / "a.ipynb"), rules(folder), offered(folder)) == (["mend `area`"], [RULE], [])
    assert "geom.py" not in wes(folder, "ask", "/permissions")


def test_an_unrelated_project_in_its_place_is_not_even_asked(used):
    shutil.rmtree(folder := used())
    folder.mkdir()
    (folder / "other.py").write_text("x = 1\n")
    assert (rules(folder), offered(folder)) == ([], [])


@pytest.mark.parametrize("name", ["first", "second"], ids=["in its place", "elsewhere"])
def test_another_copy_of_the_same_template_gets_only_a_question(tmp_path, name):
    if not Mark.of(template := fill(tmp_path / "template", repository=True)).born:
        pytest.skip("needs times of birth")
    time.sleep(TICK)
    wes(first := shutil.copytree(template, tmp_path / "first"), "memory", "add", RULE)
    time.sleep(TICK)
    shutil.rmtree(first)
    second = shutil.copytree(template, tmp_path / name)
    assert (rules(second), offered(second)) == ([], ["moved"])


def test_times_that_came_out_of_an_archive_prove_nothing(tmp_path):
    def unpack(folder):
        for file in fill(folder).iterdir():
            os.utime(file, (1_700_000_000, 1_700_000_000))
        return folder

    wes(first := unpack(tmp_path / "first"), "memory", "add", RULE)
    second = unpack(tmp_path / "second")
    shutil.rmtree(first)
    assert (rules(second), offered(second)) == ([], ["moved"])


def test_files_that_were_never_written_here_are_followed_to_another_disk(tmp_path, monkeypatch):
    for file in fill(old := tmp_path / "old").iterdir():
        os.utime(file, ns=(0, 1_700_000_000_123_456_789))
    wes(old, "memory", "add", RULE)
    new = by_copying(old, tmp_path / "new")
    usual = Mark.of
    monkeypatch.setattr(Mark, "of", lambda path: (mark := usual(path)) and mark._replace(device=-1))
    assert rules(new) == [RULE]


def test_a_turn_does_not_make_a_moved_folder_anew(used, tmp_path, model):
    session = chat((folder := used()) / "a.ipynb")
    folder.rename(tmp_path / "new")
    model.script(Reply(tools=[edit("b.py", "", "x = 1\n")]), "It failed.")
    ask(session, "make b.py")
    assert "has been moved or deleted" in everything(model.requests[-1])
    assert not folder.exists()


@pytest.mark.spawns
def test_a_stored_answer_follows_and_the_magic_asks_about_a_copy(used, tmp_path, model):
    def run(folder, *cells):
        with start_kernel(folder, "a.ipynb") as kernel:
            kernel.run("%load_ext jupyter_wes")
            kernel.client.session.metadata = {"cellId": "c1"}
            return [kernel.text(cell) for cell in cells]

    folder = used()
    model.script("It is a circle's.")
    run(folder, question := "%wes explain `area`")
    (tmp_path / "top").mkdir()
    init(tmp_path / "top")
    (shown,) = run(folder.rename(tmp_path / "top/part"), question)
    assert (shown.startswith("Stored answer"), "Changed" in shown) == (True, False)
    copy = shutil.copytree(tmp_path / "top", tmp_path / "copy")
    asked, brought = run(copy / "part", "%wes --memory", "%wes /project bring")
    assert ("`%wes /project bring` for yes" in asked, "for yes" in brought, rules(copy)) == (True, False, [RULE])


@pytest.mark.spawns
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_clone_cannot_claim_a_history_whatever_it_holds(used, tmp_path):
    folder = used()
    shutil.copy(Workspace.find(folder).state / FILE_NAME, folder)
    for command in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m all", "clone . ../clone"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)
    assert rules(folder) == [RULE]
    shutil.rmtree(folder)
    assert_has_nothing(folder.with_name("clone"))


def test_a_copy_is_asked_once_and_the_original_keeps_its_own(used, tmp_path, monkeypatch, run):
    original = used()
    yes, no = (shutil.copytree(original, tmp_path / name) for name in ("yes", "no"))
    monkeypatch.chdir(no)
    listed = run("memory", "list", "--json")
    assert (listed.stdout, f"a copy of {original}" in listed.stderr) == ("[]\n", True)
    run("project", "fresh")
    assert run("memory", "list").stderr == ""
    assert_has_nothing(no)

    wes(yes, "ask", "/project bring")
    assert_has_everything(yes, requests=0)
    wes(yes, "memory", "add", "Only in the copy.")
    assert_has_everything(original)


def test_a_copy_does_not_take_the_place_of_an_original_that_was_renamed(used, tmp_path):
    original = used()
    copy = shutil.copytree(original, tmp_path / "copy")
    renamed = original.rename(original.with_name("renamed"))
    assert rules(copy) == []
    assert_has_everything(renamed)
    assert offered(copy) == ["copied"]


def test_a_move_that_was_seen_half_way_is_still_followed(used, tmp_path):
    new = shutil.copytree(old := used(), tmp_path / "new")
    assert offered(new) == ["copied"]
    shutil.rmtree(old)
    assert_has_everything(new)


@pytest.mark.parametrize("is_moved", [False, True], ids=["git init above", "moved into a repository"])
def test_history_follows_when_the_root_widens(used, tmp_path, is_moved):
    folder = used()
    Memories(Workspace.find(folder)).add(lesson("It is inexact.", "geom.py::area"))
    if is_moved:
        (tmp_path / "repository").mkdir()
        folder = folder.rename(tmp_path / "repository/part")
    init(folder.parent)
    (tied,) = as_json(folder.parent, "memory", "list", "--layer", "experience")
    assert (tied["symbols"], tied["stale"]) == ([f"{folder.name}/geom.py::area"], False)
    wes(folder, "memory", "forget", str(tied["id"]))
    assert_has_everything(folder)
    assert len(list(Workspace.find(folder).home.rglob("memory.db"))) == 1


def test_two_memories_are_merged_only_on_the_users_word(used, model):
    one, two = used("work/one", "Use zqtabs."), used("work/two")
    init(top := one.parent)
    assert (rules(top), offered(top), questions(one / "a.ipynb")) == ([], ["inside", "inside"], [])
    assert "The memories would be merged." in wes(top, "project")
    wes(top, "project", "bring")
    assert (rules(top), offered(top)) == ([RULE, "Use zqtabs."], [])
    for folder in (one, two):
        session = chat(folder / "a.ipynb")
        assert session.finish(session.undo()).paths == (f"{folder.name}/geom.py",)
    assert Assistant(top).cost(this_workspace=True).requests == 4

    # Both entries had one number, and forgetting goes by number.
    (number,) = (entry["id"] for entry in as_json(top, "memory", "list") if "zqtabs" in entry["text"])
    wes(top, "memory", "forget", str(number))
    logs = [wes(top, "conversations", "export", each["id"], "--json") for each in as_json(top, "conversations")]
    assert ("zqtabs" in str(logs), RULE in str(logs)) == (False, True)
    model.script("Fine.")
    ask(chat(two / "a.ipynb"), "go on")
    assert all(text in everything(model.requests[-1]) for text in ("mend `area`", "relative to two/."))


def test_projects_that_are_kept_apart_get_their_history_back_with_a_marker(used):
    one = used("work/one")
    init(used("work/two").parent)
    assert ".wes.toml" in wes(one, "project", "fresh")
    assert_has_nothing(one)
    (one / ".wes.toml").touch()
    assert_has_everything(one)


def test_a_project_that_is_moved_into_one_with_a_history_is_asked_about(used):
    outer = used("outer", "Use tabs.", repository=True)
    inner = used().rename(outer / "inner")
    assert (rules(inner), offered(inner)) == (["Use tabs."], ["moved"])
    wes(outer, "project", "fresh")
    assert_has_everything(inner.rename(outer.with_name("out again")))


def test_nothing_is_moved_under_a_running_turn(used):
    session = chat((folder := used()) / "a.ipynb")
    lock = ConversationStore(session.workspace).lock(session.conversation)
    init(folder.parent)
    assert rules(folder) == []
    lock.release()
    assert_has_everything(folder)


@pytest.mark.parametrize("in_jupyter", [False, True], ids=["mv", "in Jupyter"])
@pytest.mark.parametrize("repository", [False, True], ids=["plain", "repository"])
def test_a_notebook_that_moves_into_a_subfolder_stays_in_its_project(used, any_disk, repository, in_jupyter):
    folder = used(repository=repository)
    (folder / "old/2025").mkdir(parents=True)
    moved = (folder / "a.ipynb").rename(folder / "old/2025/b.ipynb")
    if in_jupyter:
        follow_move(folder / "a.ipynb", moved)
    assert rules(moved.parent) == [RULE]
    write_notebook(folder / "a.ipynb", "y = 1")
    assert questions(folder / "a.ipynb") == []
    assert_has_everything(folder, "old/2025/b.ipynb")


@pytest.mark.parametrize("name", ["b.ipynb", "sub/b.ipynb"])
@pytest.mark.parametrize("repository", [False, True], ids=["plain", "repository"])
def test_a_notebook_that_was_written_anew_is_known_by_its_cells(used, repository, name):
    notebook = own_cells((folder := used(repository=repository)) / "a.ipynb")
    assert questions(notebook) == ["mend `area`"]
    assert questions(write_anew(notebook, folder / name)) == ["mend `area`"]
    write_anew(folder / name, notebook)
    assert_has_everything(folder)


@pytest.mark.parametrize("name", ["old.ipynb", "archive/a.ipynb"])
@pytest.mark.parametrize("looks_at_the_new_first", [False, True])
def test_a_notebook_that_makes_way_for_a_namesake_keeps_its_conversation(used, name, looks_at_the_new_first):
    notebook = own_cells((folder := used()) / "a.ipynb")
    assert questions(notebook) == ["mend `area`"]
    (folder / "archive").mkdir()
    notebook.rename(folder / name)
    own_cells(notebook)
    if looks_at_the_new_first:
        assert questions(notebook) == []
    assert_has_everything(folder, name)
    assert questions(notebook) == []


def test_another_project_with_the_same_names_in_an_emptied_folder_gets_only_a_question(used):
    folder = used()
    assert questions(own_cells(folder / "a.ipynb")) == ["mend `area`"]
    empty(folder)
    time.sleep(TICK)
    own_cells(fill(folder) / "a.ipynb")
    assert_has_nothing(folder)
    assert offered(folder) == ["moved"]


def test_a_subfolder_that_took_a_notebook_stays_in_the_project_if_the_top_is_opened_first(used):
    ((folder := used()) / "sub").mkdir()
    (folder / "a.ipynb").rename(folder / "sub/a.ipynb")
    assert rules(folder) == [RULE]
    assert Workspace.find(folder / "sub") == Workspace.find(folder)
    assert_has_everything(folder, "sub/a.ipynb")


def test_a_deleted_notebooks_conversation_goes_neither_to_its_copy_nor_to_a_newcomer(used):
    notebook = own_cells((folder := used()) / "a.ipynb")
    copy = shutil.copy(notebook, folder / "copy.ipynb")
    assert questions(notebook) == ["mend `area`"]
    notebook.unlink()
    assert (questions(own_cells(folder / "new.ipynb")), questions(copy)) == ([], [])


def test_undo_reaches_the_files_that_left_a_project_with_their_notebook(used, tmp_path):
    init((folder := used()).parent)
    assert rules(folder) == [RULE]
    session = chat(folder.rename(tmp_path / "out") / "a.ipynb")
    assert session.finish(session.undo()).paths == ("geom.py",)


def test_a_project_that_dotfiles_had_made_part_of_the_home_folder_keeps_its_conversations(tmp_path):
    if not Mark.of(tmp_path).born:
        pytest.skip("needs times of birth")
    (marker := tmp_path / "user/.wes.toml").touch()
    init(marker.parent)
    folder = fill(tmp_path / "user/plain")
    (scripts := tmp_path / "user/scripts").mkdir()
    time.sleep(TICK)
    conversation = ConversationStore(open_project(folder / "a.ipynb")).start("plain/a.ipynb")
    wes(folder, "memory", "add", RULE)
    Assistant(folder).index()
    (Workspace.find(folder).state / FILE_NAME).unlink()
    marker.unlink()
    assert ConversationStore(open_project(folder / "a.ipynb")).current("a.ipynb") == conversation
    assert (rules(folder), offered(folder), offered(scripts)) == ([], ["origin"], ["origin"])
    wes(scripts, "project", "bring")
    assert (rules(scripts), rules(marker.parent), offered(scripts)) == ([RULE], [RULE], [])
    time.sleep(TICK)
    assert offered(fill(tmp_path / "user/later")) == []


@pytest.mark.parametrize("source", ["user", "work/plain"], ids=["from the home folder", "from another project"])
def test_a_notebook_takes_its_conversation_to_another_project_but_no_memory(used, source):
    old, new = used(source), used(f"{source}/other", "Use tabs.")
    (old / "a.ipynb").rename(new / "b.ipynb")
    assert (questions(new / "b.ipynb"), as_json(old, "conversations")) == (["mend `area`"], [])
    assert (rules(new), offered(new)) == (["Use tabs."], ["origin"])
    session = chat(new / "b.ipynb")
    with pytest.raises(Exception, match="outside the workspace"):
        session.finish(session.undo())
    wes(new, "project", "bring")
    assert (rules(new), rules(old), offered(new)) == ([RULE, "Use tabs."], [RULE], [])


def test_a_subfolder_that_gets_a_marker_keeps_its_notebooks_conversations(used):
    folder = used(repository=True)
    (folder / "part").mkdir()
    notebook = (folder / "a.ipynb").rename(folder / "part/a.ipynb")
    assert questions(notebook) == ["mend `area`"]
    (folder / "part/pyproject.toml").touch()
    assert (questions(notebook), offered(notebook.parent)) == (["mend `area`"], ["origin"])


def test_a_kernels_session_follows_its_project(used, tmp_path):
    session = session_at((folder := used()) / "a.ipynb")
    init(folder.parent)
    relocate(session)
    assert (session.workspace.root, session.notebook) == (folder.parent, "plain/a.ipynb")
    renamed = folder.parent.rename(tmp_path / "renamed")
    assert session_at(renamed / "plain/a.ipynb") is session
    assert session.finish(session.undo()).paths == ("plain/geom.py",)


def test_a_kernel_finds_its_project_after_mv_by_its_current_folder(used, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := used())
    session = session_at(folder / "a.ipynb")
    renamed = folder.rename(tmp_path / "renamed")
    assert session_at(folder / "a.ipynb") is session
    assert session.workspace.root == renamed


@pytest.mark.parametrize("name", ["v1.2", "old.ipynb", "plain"])
def test_deleting_a_folder_ends_its_notebooks_conversations(workspace, root, name):
    store = ConversationStore(workspace)
    kept = store.start(f"{name}0/a.ipynb")
    store.start(f"{name}/a.ipynb")
    follow_deletion(root / name)
    assert (store.current(f"{name}/a.ipynb"), store.current(f"{name}0/a.ipynb")) == (None, kept)


def as_released(folder):
    """0.1.0 and 0.2.0 kept no record, and their ledger had only paths."""
    Assistant(folder).index()
    workspace = Workspace.find(folder)
    (workspace.state / FILE_NAME).unlink()
    with closing(sqlite3.connect(workspace.home / "ledger.db")) as db, db:
        db.execute("ALTER TABLE requests DROP COLUMN project")
        db.execute("DELETE FROM _sqlite_migrations WHERE name LIKE '%_project'")
    return folder


def test_what_an_earlier_release_stored_follows_a_move_made_before_the_upgrade(used, tmp_path):
    new = as_released(old := used()).rename(tmp_path / "new")
    old.mkdir()
    (old / "other.py").touch()
    assert rules(old) == []
    assert_has_everything(new)


def test_what_an_earlier_release_stored_follows_a_notebook_into_a_subfolder(used):
    (as_released(folder := used()) / "sub").mkdir()
    (folder / "a.ipynb").rename(folder / "sub/a.ipynb")
    assert questions(folder / "sub/a.ipynb") == ["mend `area`"]
    assert_has_everything(folder, "sub/a.ipynb")


def test_a_folder_that_begins_to_import_from_above_takes_its_history_up(used):
    folder = used("work/notebooks")
    (folder.parent / "units.py").write_text("METRE = 1\n")
    write_notebook(folder / "a.ipynb", "import units")
    assert Assistant(folder).root == folder.parent
    assert_has_everything(folder)


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"root": 1}', b"\xff\x00"])
def test_a_damaged_record_loses_nothing(used, tmp_path, damage):
    folder = used().rename(tmp_path / "new")
    Assistant(folder).index()
    (Workspace.find(folder).state / FILE_NAME).write_bytes(damage)
    assert_has_everything(folder)
