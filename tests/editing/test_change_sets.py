import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_wes import WesError
from jupyter_wes.editing.change_sets import ChangeSet
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.disk import Prepared
from jupyter_wes.editing.documents import Documents, Ready, UncertainError, after_all
from jupyter_wes.editing.proposing import propose_delete, propose_edit, propose_insert
from jupyter_wes.syntax.document import Document, Part
from tests.support.projects import write_notebook
from tests.support.properties import examples


class OpenFiles:
    """An editor in which some files are open. `faults` has what changing a file raises."""

    def __init__(self, texts, faults=None):
        self.documents = {path: Document((Part(text),)) for path, text in texts.items()}
        self.faults = faults or {}

    def look(self, path):
        return self.documents.get(path)

    def prepare(self, path, document, changes):
        def write():
            if path in self.faults:
                raise self.faults[path]
            self.documents[path] = after_all(document, changes)

        return Ready(tuple(changes), write)

    def written(self, path, is_deleted):
        pass


def edits(workspace, *triples, editor=None):
    change_set = ChangeSet(Documents(workspace, editor))
    for path, old, new in triples:
        document = change_set.document(path)
        change_set.add(propose_delete(path, document) if new is None else propose_edit(path, document, old, new))
    return change_set


def texts(change_set, path):
    return [part.text for part in change_set.document(path).parts]


def files(root):
    return {file: file.read_bytes() if file.is_file() else None for file in root.rglob("*")}


@pytest.mark.parametrize(
    ("triples", "parts"),
    [
        ([("f", "a", "A"), ("f", "b", "B"), ("g", "a", "A")], (1, 2, 3)),
        ([("f", "a", "A\nx"), ("f", "c", "C"), ("f", "x", "y")], (1, 2, 1)),
        ([("f", "a", "A"), ("f", "c", "C"), ("f", "A\nb\nC", "z")], (1, 1, 1)),
        ([("f", "b\n", ""), ("f", "a\nc", "z")], (1, 1)),
        ([("new", "", "x\ny\n"), ("f", "a", "A"), ("new", "y", "z")], (1, 2, 1)),
        ([("f", "a", "A"), ("f", "c", "C"), ("f", "", None)], (1, 1, 1)),
    ],
)
def test_changes_that_build_on_each_other_are_one_part(root, workspace, triples, parts):
    for name in "fg":
        (root / name).write_text("a\nb\nc\n")
    assert edits(workspace, *triples).parts == parts


@examples(60)
@given(st.permutations(range(6)), st.lists(st.integers(0, 3), min_size=6, max_size=6), st.sets(st.integers(1, 6)))
def test_without_some_parts_the_others_land_where_they_were_meant(root, workspace, order, sizes, dropped):
    def text(made):
        return "".join(f"gap {n}\n" + ("same\n" * sizes[n] if n in made else f"old {n}\n") + "end\n" for n in range(6))

    (root / "f").write_text(text(()))
    triples = [("f", f"old {n}\n", "same\n" * sizes[n]) for n in order]
    rest = edits(workspace, *triples).without(dropped)
    assert texts(rest, "f") == [text([n for part, n in enumerate(order, 1) if part not in dropped])]


@pytest.mark.parametrize(
    ("dropped", "cells"), [((), "XaYC"), ((1,), "aYC"), ((2,), "XaC"), ((3,), "XabYC"), ((1, 2, 3), "abC")]
)
def test_cells_keep_their_places_when_others_are_not_inserted_or_deleted(root, workspace, dropped, cells):
    path = "n.ipynb"
    write_notebook(root / path, *"abc")
    whole = ChangeSet(Documents(workspace, None))
    whole.add(*propose_insert(path, whole.document(path), 0, ["X"]))
    whole.add(*propose_insert(path, whole.document(path), 3, ["Y"]))
    whole.add(propose_delete(path, whole.document(path), 3))
    whole.add(propose_edit(path, whole.document(path), "c", "C"))
    whole.without(dropped).write()
    assert "".join(texts(ChangeSet(Documents(workspace, None)), path)) == cells


def test_a_fault_that_can_be_foreseen_touches_no_file(root, workspace):
    for name in "ab":
        (root / name).write_text("1")
    (root / "b").chmod(0o444)
    os.utime(root / "a", (1, 1))
    with pytest.raises(WesError, match=r"b is read-only.*No other file was changed"):
        edits(workspace, ("a", "1", "2"), ("b", "1", "2")).write()
    assert (root / "a").stat().st_mtime == 1


def test_a_failed_write_takes_back_the_others_byte_for_byte(root, workspace, monkeypatch):
    for name in "abz":
        (root / name).write_bytes(b"\xef\xbb\xbf1\r\n2\n")
    before, write, logged = files(root), Prepared.write, []

    def fail_on_z(self):
        if self.file.name == "z":
            raise WesError("The disk is full.")
        write(self)

    monkeypatch.setattr(Prepared, "write", fail_on_z)
    change_set = edits(workspace, ("a", "1", "9"), ("b", "", None), ("d/e", "", "x"), ("d/f", "", "x"), ("z", "1", "9"))
    with pytest.raises(WesError, match="The disk is full"):
        change_set.write(logged.append)
    assert files(root) == before
    assert [len(changes) for changes in logged] == [5, 0]


@pytest.mark.parametrize(("fault", "standing"), [(ConflictError("Typed in."), []), (UncertainError("Silent."), ["c"])])
def test_open_files_are_taken_back_too_and_a_doubtful_one_stays_undoable(root, workspace, fault, standing):
    for name in "abc":
        (root / name).write_text("1")
    editor, logged = OpenFiles({"b": "1", "c": "1"}, {"c": fault}), []
    with pytest.raises(type(fault)):
        edits(workspace, *((name, "1", "2") for name in "abc"), editor=editor).write(logged.append)
    assert (root / "a").read_text() == editor.look("b").parts[0].text == "1"
    assert [change.path for change in logged[-1]] == standing


def test_what_cannot_be_taken_back_is_told_and_stays_undoable(root, workspace, monkeypatch):
    for name in "ab":
        (root / name).write_text("1")
    write, logged = Prepared.write, []

    def only_once(self):
        if (root / "a").read_text() == "2":
            raise WesError("The disk is full.")
        write(self)

    monkeypatch.setattr(Prepared, "write", only_once)
    with pytest.raises(UncertainError, match="The changes to a were made"):
        edits(workspace, ("a", "1", "2"), ("b", "1", "2")).write(logged.append)
    assert [change.path for change in logged[-1]] == ["a"]
