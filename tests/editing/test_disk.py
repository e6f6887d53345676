import errno
import json
import os
import stat
from dataclasses import replace

import nbformat
import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.disk import prepare
from jupyter_wes.editing.proposing import propose_delete, propose_edit, propose_insert
from tests.editing.documents import NB, WRITERS, edit, jupyter, make, notebook, on_disk, texts, undo

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


@pytest.fixture
def file(root):
    (root / "m.py").write_bytes(b"a = 1\n")
    return root / "m.py"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\nc\r\nd", "a\nb\nc\nd", "A\nb\nx\nc\nd\ne", b"A\r\nb\nx\nc\r\nd\r\ne"),
        (b"\xef\xbb\xbfa\n\xff\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\n\xff\n"),
        (b"\xef\xbb\xbfa \xe8\x8c b \xff\n", "b", "c", b"\xef\xbb\xbfa \xe8\x8c c \xff\n"),
        (b"caf\xe9 \x81 = 1 \x8d\n", "1", "€", b"caf\xe9 \x81 = \x80 \x8d\n"),
        (b"a \x81 b \x8d\n", "a \ufffd ", "", b"b \x8d\n"),
        (b"caf\xe9\r\nb\r\n", "café\n", "", b"b\r\n"),
        (b"\xff\xfea\0\n\0\0\xd8b\0!", "a", "c", b"\xff\xfec\0\n\0\0\xd8b\0!"),
        (b"# coding: cp932\n\xfb\xfc\na\n", "a", "b", b"# coding: cp932\n\xfb\xfc\nb\n"),
        (b"", "", "a\n", b"a\n"),
    ],
)
def test_only_the_edited_bytes_change(file, before, old, new, after):
    file.write_bytes(before)
    made = edit(file, old, new)
    assert file.read_bytes() == after
    undo(file, made)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("before", "old", "new", "message"),
    [
        (b"caf\xe9 = 1\n", "1", "茶", r"cp1252, which cannot hold '茶' \(U\+8336\)"),
        (b"# coding: latin-1\n'\xe9'\n", "latin-1", "utf-8", "Convert the file first"),
        (b"#\n'\xc3\xa9'\n", "#", "# coding: latin-1", "Convert the file first"),
    ],
)
def test_text_that_would_be_garbled_is_refused(file, before, old, new, message):
    file.write_bytes(before)
    with pytest.raises(WesError, match=message):
        edit(file, old, new)
    assert file.read_bytes() == before


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(("minor", "as_list"), [(5, True), (4, False)])
def test_a_notebook_is_changed_as_its_own_writer_would(root, writer, minor, as_list):
    file, content = root / NB, notebook(minor=minor, as_list=as_list)
    file.write_bytes(WRITERS[writer](content))

    def source(text):
        return text.splitlines(True) if as_list else text

    edit(file, "总额 = 1", '总额 = "二"')
    edit(file, "", "a\nb", 3)
    make(file, propose_delete(NB, on_disk(file), 2))
    (inserted,) = make(file, *propose_insert(NB, on_disk(file), 2, ["# 茶\ntea"], "markdown"))
    content["cells"][0]["source"] = source('import os\n总额 = "二"\nprint(总额)')
    content["cells"][2]["source"] = source("a\nb")
    del content["cells"][1]
    for cell in content["cells"]:
        cell.update(outputs=[], execution_count=None)
    cell_id = {"id": inserted.cell_id} if minor == 5 else {}
    content["cells"].append({"cell_type": "markdown", **cell_id, "source": source("# 茶\ntea"), "metadata": {}})
    assert file.read_bytes() == WRITERS[writer](content)


def test_odd_json_stays_as_it_is(root):
    file = root / NB
    before = (
        rb'{"cells" : [ {"source": ["a \u003c", " b\u000a", "", "c\r", "\n", "d\n", ""], "cell_type": "raw", "n": 1e3}'
        rb'  ,{"cell_type": "raw", "source": null},  {"cell_type": "raw", "source": "\/\ud83d\ne"} ]}'
    )
    file.write_bytes(before)
    made = edit(file, "d", "D") + edit(file, "e", "E")
    assert file.read_bytes() == before.replace(b'"d', b'"D').replace(b"\\ne", b"\\nE")
    made += edit(file, "b\nc", "x") + edit(file, "", "y", 2) + make(file, propose_delete(NB, on_disk(file), 2))
    assert texts(on_disk(file)) == ["a < x\nD\n", "/\ufffd\nE"]
    undo(file, made)
    assert file.read_bytes() == before


def test_a_cell_from_the_front_end_returns_in_the_files_layout(root):
    file, content = root / NB, notebook(minor=4)
    file.write_bytes(jupyter(content))
    (deletion,) = make(file, propose_delete(NB, on_disk(file), 1))
    assert json.loads(deletion.original) == content["cells"][0]
    live = content["cells"][0] | {"id": "live", "source": deletion.old}
    undo(file, [replace(deletion, original=json.dumps(live), spacing=(), cell_id="live")])
    assert file.read_bytes() == jupyter(content)


def test_a_cell_returns_to_a_notebook_that_was_saved_another_way(root):
    file, content = root / NB, notebook()
    file.write_bytes(jupyter(content))
    made = make(file, propose_delete(NB, on_disk(file), 2))
    file.write_bytes(WRITERS["tabs"](json.loads(file.read_bytes())))
    undo(file, made)
    assert file.read_bytes() == WRITERS["tabs"](json.loads(jupyter(content)))


def test_a_new_notebook_is_valid_and_leaves_no_folder_behind(root):
    file = root / "new" / "deep" / NB
    made = make(file, *propose_insert(NB, None, 0, ["a\nb", "茶"]))
    content = json.loads(file.read_bytes())
    nbformat.validate(content)
    assert file.read_bytes() == jupyter(content)
    undo(file, made)
    assert [path.name for path in root.iterdir()] == [".wes.toml"]


def format_3(*sheets):
    def cell(source):
        if source.startswith("#"):
            return {"cell_type": "heading", "level": 2, "metadata": {}, "source": [source]}
        code = {"cell_type": "code", "collapsed": False, "language": "python", "metadata": {}, "outputs": []}
        return {**code, "input": source.splitlines(True)}

    worksheets = [{"cells": list(map(cell, sources)), "metadata": {}} for sources in sheets]
    return {"metadata": {"name": ""}, "nbformat": 3, "nbformat_minor": 0, "worksheets": worksheets}


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("first_sheet", [[], [["top"]]])
def test_a_notebook_of_format_3_is_edited_and_stays_one(root, writer, first_sheet):
    file = root / NB
    file.write_bytes(before := writer(format_3(*first_sheet, ["gone", "# Title", "a = 1\nprint a"])))
    top = len(first_sheet)
    made = edit(file, "a = 1", "a = 2\nb = 3") + edit(file, "Title", "Name")
    made += make(file, *propose_insert(NB, on_disk(file), top + 3, ["c = 4\nc"]))
    made += make(file, propose_delete(NB, on_disk(file), top + 1))
    made += make(file, propose_delete(NB, on_disk(file), top + 1))
    assert texts(on_disk(file))[top:] == ["a = 2\nb = 3\nprint a", "c = 4\nc"]
    assert file.read_bytes() == writer(format_3(*first_sheet, ["a = 2\nb = 3\nprint a", "c = 4\nc"]))
    nbformat.validate(json.loads(file.read_bytes()))
    undo(file, made)
    assert file.read_bytes() == before


def test_a_save_between_preparing_and_writing_is_a_conflict(file):
    new = file.with_name("new.py")
    for target, change in (
        (file, lambda: propose_edit("m.py", on_disk(file), "1", "2")),
        (file, lambda: propose_delete("m.py", on_disk(file))),
        (new, lambda: propose_edit("new.py", None, "", "a")),
    ):
        prepared = prepare(target, [change()])
        target.write_bytes(mine := file.read_bytes() + b"mine\n")
        with pytest.raises(ConflictError):
            prepared.write()
        assert target.read_bytes() == mine


def test_a_failed_write_leaves_the_file_and_nothing_else(file, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(WesError, match="one of its folders is a file"):
        edit(file / "inner.py", "", "a")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(WesError, match="No space left on device"):
        edit(file, "1", "2")
    file.chmod(0o444)
    for change in (propose_edit("m.py", on_disk(file), "1", "2"), propose_delete("m.py", on_disk(file))):
        with pytest.raises(WesError, match="read-only"):
            make(file, change)
    assert file.read_bytes() == b"a = 1\n"
    assert sorted(path.name for path in file.parent.iterdir()) == [".wes.toml", "m.py"]


@posix
def test_modes_and_links(file):
    link, twin, new = (file.with_name(name) for name in ("link.py", "twin.py", "new.py"))
    edit(new, "", "a")
    assert new.stat().st_mode == file.stat().st_mode
    file.chmod(0o751)
    os.utime(file, (1, 1))
    link.symlink_to(file)
    twin.hardlink_to(file)
    edit(link, "1", "2")
    assert (link.is_symlink(), file.read_bytes(), twin.read_bytes()) == (True, b"a = 2\n", b"a = 1\n")
    assert file.stat().st_mtime > 1
    with pytest.raises(WesError, match="symbolic link"):
        make(link, propose_delete("link.py", on_disk(link)))
    undo(file, make(file, propose_delete("m.py", on_disk(file))))
    assert stat.S_IMODE(file.stat().st_mode) == 0o751
