"""Undo after the user has gone on working, with the files on disk. `tests/labextension/` has the open documents."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from jupyter_wes.agent.undo import undo
from jupyter_wes.conversation import events
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.documents import Documents
from jupyter_wes.workspace import marks
from tests.editing.documents import WRITERS, notebook
from tests.standin import Reply
from tests.support.asking import ask_and_answer, call_tool, edit, tool_context
from tests.support.lab_work import saved, saved_cells
from tests.support.projects import write_notebook

PRETRAIN = "def pretrain(model):\n    epochs = 10\n    fit(model, epochs)\n"
EDITED = PRETRAIN.replace("10", "20")
FINETUNE = "\n\n" + EDITED.replace("pretrain", "finetune")
PRINTED = {"output_type": "stream", "name": "stdout", "text": "1\n"}


class Turn:
    """One turn, whose tools the test calls."""

    def __init__(self, workspace):
        self.context = tool_context(workspace)
        self.documents = Documents(workspace, None)

    def call(self, name, **arguments):
        result = call_tool(self.context, name, **arguments)
        assert not result.is_error, result.text
        self.context.conversation.emit(events.ToolAnswered(result))

    def undo(self, **options):
        conversation = self.context.conversation
        conversation.emit(undone := undo(conversation.transcript, self.documents, 1, **options))
        return undone

    def refusal(self):
        root = self.documents.workspace.root
        before = {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
        with pytest.raises(ConflictError, match=r"Nothing was undone.*`/undo 1 rest`") as raised:
            self.undo()
        assert {file: file.read_bytes() for file in root.rglob("*") if file.is_file()} == before
        return str(raised.value)

    def store_as_0_2_0(self):
        for call, work in self.context.conversation.transcript.turns[0].work.items():
            older = (replace(change, fingerprint="", file_id="", results="") for change in work.changes)
            self.context.conversation.emit(events.Changing(call, tuple(older)))


@pytest.fixture
def turn(root, workspace, monkeypatch):
    monkeypatch.setenv("WES_MODE", "auto")
    return Turn(workspace)


@pytest.fixture(params=["today", "without birth times", "0.2.0"])
def train(request, root, turn, monkeypatch):
    """A file in which Wes has set `epochs = 20`."""
    if request.param == "without birth times":
        monkeypatch.setattr(marks, "birth_time", lambda path, status: 0)
    file = root / "src/train.py"
    file.parent.mkdir()
    file.write_text(PRETRAIN)
    turn.call("edit", path="src/train.py", old="10", new="20")
    if request.param == "0.2.0":
        turn.store_as_0_2_0()
    return file


def rewrite(file, change):
    content = json.loads(file.read_bytes())
    change(content)
    file.write_text(json.dumps(content))


# Look-alikes


@pytest.mark.parametrize("copy_first", [False, True])
def test_a_copied_function_stays_as_it_is(turn, train, copy_first):
    def with_copy(text):
        return f"{FINETUNE}\n\n{text}" if copy_first else text + FINETUNE

    train.write_text(with_copy(PRETRAIN.replace("10", "30")))
    assert "src/train.py: what Wes changed at line 2 has been edited since" in turn.refusal()
    train.write_text(with_copy(EDITED))
    turn.undo()
    assert train.read_text() == with_copy(PRETRAIN)


def test_an_edit_that_was_taken_back_by_hand_leaves_its_copy_alone(turn, train):
    train.write_text(PRETRAIN + FINETUNE)
    assert turn.undo().sentence.startswith("None of its edits")
    assert train.read_text() == PRETRAIN + FINETUNE


def test_the_rest_is_undone_on_request_and_what_was_left_later(root, session, model, run):
    for name in "ab":
        (root / f"{name}.py").write_text(PRETRAIN)
    model.script(Reply(tools=[edit("a.py", "10", "20"), edit("b.py", "10", "20")]), "Done.")
    ask_and_answer(session, "train longer", "accepted")
    (root / "a.py").write_text(PRETRAIN.replace("10", "30"))
    assert "wes undo --rest" in run("undo").output
    assert (root / "b.py").read_text() == EDITED
    assert json.loads(run("undo", "--rest", "--json").stdout) == {"undone": ["b.py"], "left": ["a.py"]}
    assert [(root / f"{name}.py").read_text() for name in "ab"] == [PRETRAIN.replace("10", "30"), PRETRAIN]
    session.refresh()
    assert session.transcript.turns[0].undone.label == "Undone in part"

    for name in "ab":
        (root / f"{name}.py").write_text(EDITED)
    assert "Took back the edits to a.py." in run("ask", "/undo 1 rest", "--conversation", "test").output
    assert [(root / f"{name}.py").read_text() for name in "ab"] == [PRETRAIN, EDITED]


# Renames


@pytest.mark.parametrize("name", ["src/fit.py", "train.py", "archive/2026/old train.py"])
def test_a_moved_file_is_followed_though_it_was_edited(root, turn, train, name):
    (root / ".gitignore").write_text("archive/\n")
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    moved = train.rename(root / name)
    moved.write_text(f"import os\n{EDITED}")
    assert turn.undo().paths == (name,)
    assert moved.read_text() == f"import os\n{PRETRAIN}"
    assert not train.exists()


def test_a_file_that_was_moved_by_copying_is_followed(root, turn, train):
    shutil.copytree(root / "src", root / "lib")
    shutil.rmtree(root / "src")
    assert turn.undo().paths == ("lib/train.py",)
    assert (root / "lib/train.py").read_text() == PRETRAIN


def test_a_namesake_at_the_old_place_is_left_alone(root, turn, train):
    moved = train.rename(root / "fit.py")
    train.write_text("epochs = 20\n")
    turn.undo()
    assert (moved.read_text(), train.read_text()) == (PRETRAIN, "epochs = 20\n")


def test_an_editors_backup_is_not_the_file(root, turn, train):
    backup = train.rename(root / "src/train.py~")
    train.write_text(f"import os\n{EDITED}")
    turn.undo()
    assert (backup.read_text(), train.read_text()) == (EDITED, f"import os\n{PRETRAIN}")


@pytest.mark.parametrize("train", ["today", "without birth times"], indirect=True)
def test_a_copy_is_not_the_moved_file(root, turn, train):
    copy = shutil.copy(train, root / "a_copy.py")
    moved = train.rename(root / "fit.py")
    turn.undo()
    assert (moved.read_text(), copy.read_text()) == (PRETRAIN, EDITED)


def test_where_a_move_cannot_be_told_from_a_copy_the_user_says_which(root, turn, train):
    for name in ("one.py", "two.py"):
        shutil.copy(train, root / name)
    train.unlink()
    assert "may be that file or a copy. To have one undone, name it src/train.py again" in turn.refusal()
    (root / "two.py").rename(train)
    turn.undo()
    assert (train.read_text(), (root / "one.py").read_text()) == (PRETRAIN, EDITED)


def test_a_file_outside_the_project_is_not_called_undone(root, tmp_path, turn):
    turn.call("insert_cells", path="new.ipynb", after=0, sources=["x = 1"])
    away = (root / "new.ipynb").rename(tmp_path / "new.ipynb")
    undone = turn.undo()
    assert (undone.label, undone.lost) == ("Not undone", ("new.ipynb",))
    away.rename(root / "back.ipynb")
    assert turn.undo().label == "Undone"
    assert not list(root.glob("*.ipynb"))


def test_cells_are_taken_out_of_a_renamed_notebook_turn_after_turn(root, workspace, turn):
    write_notebook(root / "nb/a.ipynb", "x = 1", "y = 2")
    turn.call("insert_cells", path="nb/a.ipynb", after=2, sources=["z = 3"])
    later = Turn(workspace)
    later.call("edit", path="nb/a.ipynb", old="x = 1", new="x = 5")
    moved = (root / "nb").rename(root / "work.v2").joinpath("a.ipynb").rename(root / "work.v2/b.ipynb")
    write_notebook(root / "nb/a.ipynb", "other = 1")
    later.undo()
    copy = shutil.copy(moved, root / "copy.ipynb")
    assert turn.undo().paths == ("work.v2/b.ipynb",)
    assert (saved(moved), saved(copy)) == (["x = 1", "y = 2"], ["x = 1", "y = 2", "z = 3"])


def test_cells_of_a_deleted_notebook_are_no_reason_to_refuse_for_good(root, turn):
    write_notebook(root / "a.ipynb", "x = 1")
    turn.call("insert_cells", path="a.ipynb", after=1, sources=["z = 3"])
    turn.call("edit", path="b.py", old="", new="y = 1\n")
    (root / "a.ipynb").unlink()
    assert "a.ipynb is no longer in the project" in turn.refusal()
    assert turn.undo(rest=True).paths == ("b.py",)


def test_a_deleted_file_comes_back_into_its_renamed_folder(root, turn):
    (root / "src").mkdir()
    (root / "src/old.py").write_text("x = 1\n")
    if not marks.Mark.of(root / "src").born:
        pytest.skip("This file system does not tell a folder from a later one.")
    turn.call("delete", path="src/old.py", first_line="x = 1")
    (root / "src").rename(root / "lib")
    turn.undo()
    assert [path.relative_to(root).as_posix() for path in root.rglob("*.py")] == ["lib/old.py"]


# Outputs, and later work


@pytest.mark.parametrize(
    ("work", "named"),
    [
        (lambda content: content["cells"][0]["outputs"].append(PRINTED), "outputs"),
        (lambda content: content["cells"][0]["metadata"].update(tags=["parameters"]), "metadata"),
        (lambda content: content["metadata"].update(authors=[{"name": "Me"}]), "metadata"),
        (lambda content: content["cells"][0].update(attachments={"a.png": {}}), "attachments"),
        (lambda content: content["cells"].append({"cell_type": "raw", "source": "mine"}), "edited since"),
    ],
)
def test_a_new_notebook_is_not_deleted_with_the_users_work(root, turn, work, named):
    turn.call("insert_cells", path="new.ipynb", after=0, sources=["print(1)"])
    rewrite(root / "new.ipynb", work)
    cells = saved_cells(root / "new.ipynb")
    assert named in turn.refusal()
    assert turn.undo(rest=True).left == ("new.ipynb",)
    assert saved_cells(root / "new.ipynb")[-1] == cells[-1]


def test_a_new_notebook_that_was_only_opened_is_deleted(root, turn):
    def open_and_save(content):
        content["metadata"]["language_info"] = {"name": "python"}
        content["cells"][0]["metadata"] = {"editable": True, "slideshow": {"slide_type": ""}, "tags": []}

    turn.call("insert_cells", path="new.ipynb", after=0, sources=["print(1)"])
    rewrite(root / "new.ipynb", open_and_save)
    turn.undo()
    assert not (root / "new.ipynb").exists()


def results(file):
    return [(cell["outputs"], cell["execution_count"]) for cell in json.loads(file.read_bytes())["cells"]]


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_goes_and_comes_back_with_its_code(root, turn, writer):
    file = root / "a.ipynb"
    file.write_bytes(data := WRITERS[writer](notebook(["x = 1", "y = 2"])))
    first = results(file)[0]
    turn.call("edit", path="a.ipynb", old="y = 2", new="y = 3")
    turn.call("edit", path="a.ipynb", old="y = 3", new="y = 4")
    assert results(file) == [first, ([], None)]
    turn.undo()
    assert file.read_bytes() == data


@pytest.mark.parametrize(("source", "expected"), [("x = 2\nprint(x)", [PRINTED]), ("x = 2\nprint(x)\ny = 0", [])])
def test_the_output_of_the_new_code_goes_with_it(root, turn, source, expected):
    file = root / "a.ipynb"
    write_notebook(file, {"source": "x = 1\nprint(x)", "outputs": [PRINTED], "execution_count": 1})
    turn.call("edit", path="a.ipynb", old="x = 1", new="x = 2")
    ran = {"source": source, "outputs": [PRINTED | {"text": "2\n"}], "execution_count": 2}
    rewrite(file, lambda content: content["cells"][0].update(ran))
    turn.undo()
    assert saved(file) == [source.replace("2", "1")]
    assert results(file) == [(expected, 1 if expected else None)]


def test_an_output_comes_back_after_a_formatter(root, turn):
    file = root / "a.ipynb"
    write_notebook(file, {"source": "x=1\nprint('x')", "outputs": [PRINTED], "execution_count": 1})
    turn.call("edit", path="a.ipynb", old="x=1", new="x=2")
    rewrite(file, lambda content: content["cells"][0].update(source='x = 2\nprint("x")'))
    turn.undo()
    assert (saved(file), results(file)) == (['x=1\nprint("x")'], [([PRINTED], 1)])


def test_a_rename_and_its_undo_leave_outputs_that_are_still_right(root, turn):
    file = root / "a.ipynb"
    failed = {"output_type": "error", "ename": "NameError", "evalue": "g", "traceback": []}
    ran = [([PRINTED], 1), ([PRINTED], 2), ([PRINTED], 3), ([failed], 4)]
    sources = ["def f():\n    print(1)", "f()", "x = f()", "f(y)"]
    cells = zip(sources, ran, strict=True)
    write_notebook(file, *({"source": source, "outputs": shown, "execution_count": n} for source, (shown, n) in cells))
    turn.call("rename", symbol="f", new="g")
    assert results(file) == [*ran[:3], ([], None)]
    rewrite(file, lambda content: content["cells"][1].update(source="g()\n# mine", execution_count=5))
    rewrite(file, lambda content: content["cells"][2].update(outputs=[failed], execution_count=6))
    turn.undo()
    assert saved(file) == [sources[0], "f()\n# mine", *sources[2:]]
    assert results(file) == [ran[0], ([PRINTED], 5), *ran[2:]]


@pytest.mark.parametrize("is_saved_since", [False, True])
def test_an_edit_of_0_2_0_keeps_only_outputs_that_are_surely_older(root, session, model, is_saved_since):
    file = root / "a.ipynb"
    write_notebook(file, {"source": "x = 1", "outputs": [PRINTED], "execution_count": 1})
    data = file.read_bytes()
    model.script(Reply(tools=[edit("a.ipynb", "x = 1", "x = 2")]), "Done.")
    turn = ask_and_answer(session, "go", "accepted")
    for work in turn.work.values():
        work.changes = tuple(replace(change, fingerprint="", file_id="", results="") for change in work.changes)
    file.write_bytes(data.replace(b"x = 1", b"x = 2"))
    os.utime(file, (0, turn.requests[-1].at + (60 if is_saved_since else -0.01)))
    undo(session.transcript, Documents(session.workspace, None), None)
    assert saved(file) == ["x = 1"]
    assert results(file) == [([], None) if is_saved_since else ([PRINTED], 1)]


def test_outputs_of_any_size_come_back(root, turn):
    large = {"outputs": [PRINTED | {"text": "row\n" * 2_100_000}], "execution_count": 1}
    write_notebook(root / "a.ipynb", {"source": "x = 1", **large}, {"source": "y = 2", **large})
    data = (root / "a.ipynb").read_bytes()
    turn.call("edit", path="a.ipynb", old="x = 1", new="x = 2")
    turn.call("delete", path="a.ipynb", cell=2, first_line="y = 2")
    assert (root / "a.ipynb").stat().st_size < 1000
    turn.undo()
    assert (root / "a.ipynb").read_bytes() == data
