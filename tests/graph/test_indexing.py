import codecs
import json
import os

import pytest

from jupyter_wes.graph.store import graph_file
from jupyter_wes.syntax import document, parser
from tests.support.projects import write_files, write_notebook

SOURCE = "def 泡茶():\n    return '茶'\n\n\ndef serve():\n    return 泡茶()\n"


def paths(wes):
    return sorted({edge.src_path for edge in wes.edges()})


@pytest.mark.parametrize(
    "data",
    [
        SOURCE.encode(),
        codecs.BOM_UTF8 + SOURCE.encode(),
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.replace("\n", "\r").encode(),
        SOURCE.encode("utf-16"),
        SOURCE.replace("\n\n\n", "\n\x0c\n# \u2028\n").encode(),
        ("# coding: gbk\n" + SOURCE.replace("\n\n\n", "\n\n")).encode("gbk"),
    ],
)
def test_a_file_as_users_save_it(root, wes, data):
    (root / "données").mkdir()
    (root / "données/茶 list.py").write_bytes(data)
    assert [(r.name, r.path, r.line) for r in wes.callers("泡茶")] == [("serve", "données/茶 list.py", 6)]


def test_notebook_format_3(root, wes):
    cells = [{"cell_type": "heading", "source": ["T"]}, {"cell_type": "code", "input": ["def f(): ...\n", "f()"]}]
    (root / "old.ipynb").write_text(json.dumps({"nbformat": 3, "worksheets": [{"cells": cells}]}))
    assert [(r.cell, r.line) for r in wes.callers("f")] == [(2, 2)]


def test_ignore_rules_environments_and_checkpoints(root, wes):
    left_out = [
        "build/a.py",
        "sub/gen_a.py",
        "env/lib/a.py",
        "node_modules/a.py",
        ".ipynb_checkpoints/a.py",
        "vendor/a.py",
    ]
    kept = ["gen_a.py", "sub/a.py", "sub/gen_keep.py"]
    write_files(root, "".join(f"# --- {path}\ndef f(): ...\n" for path in left_out + kept))
    write_files(root, "# --- .gitignore\nbuild/\n\\\n# --- sub/.gitignore\ngen_*\n!gen_keep.py\n# --- env/pyvenv.cfg\n")
    (root / ".wes.toml").write_text('exclude = ["vendor/"]')
    assert paths(wes) == kept


def test_the_rules_of_a_repository_around_the_workspace_apply(root, wes):
    (root.parent / ".git").mkdir()
    (root.parent / ".gitignore").write_text("project/out/\n")
    write_files(root, "# --- a.py\ndef f(): ...\n# --- out/a.py\ndef f(): ...\n")
    assert paths(wes) == ["a.py"]


def test_bad_files_are_skipped_with_a_reason_and_stop_nothing(shop, wes, tmp_path, monkeypatch):
    monkeypatch.setattr(parser, "PARSE_SECONDS", 0.2)
    monkeypatch.setattr(document, "MAX_TEXT_BYTES", 1_000_000)
    (tmp_path / "secret.py").write_text("def outside(): ...")
    (shop / "link.py").symlink_to(tmp_path / "secret.py")
    (shop / "loop").symlink_to(shop)
    (shop / "nested.py").write_text("x = " + "(" * 5000 + ")" * 5000)
    (shop / "slow.py").write_text("x = 1\n" + "# comment\n\n" * 80_000 + "y = 1\n")
    (shop / "comments.py").write_text("x = 1\n" + "# comment\n" * 12_000 + "def after(): ...\nafter()\n")
    (shop / "bundle.js").write_text("var a=function(){return 1};" * 2000)
    (shop / "tsconfig.json").write_text("{")
    (shop / "huge.py").write_text("x = 1\n" * 200_000)
    (shop / "binary.py").write_bytes(b"\0\1\2")
    (shop / "cut.ipynb").write_text('{"cells": [')
    (shop / "list.ipynb").write_text("[]")
    os.mkfifo(shop / "pipe.py")
    reasons = {skipped.path: skipped.reason for skipped in wes.index().skipped}
    assert reasons.pop("cut.ipynb").startswith("not valid notebook JSON")
    assert reasons.pop("tsconfig.json").startswith("not valid JSON")
    assert [r.line for r in wes.callers("after")] == [12_003]
    assert reasons == {
        "bundle.js": "minified",
        "binary.py": "binary, or UTF-16 without a byte order mark",
        "huge.py": "larger than 1 MB",
        "link.py": "a link; links are not followed",
        "list.ipynb": "not a notebook: it has no valid list of cells",
        "nested.py": "nested too deeply",
        "pipe.py": "not a file",
        "slow.py": "took more than 0.2 s to parse",
    }
    assert [r.name for r in wes.callers("total")] == ["checkout"]


def test_an_updated_graph_equals_a_fresh_one(shop, wes, workspace):
    before = list(wes.edges())
    (shop / "shop/orders.py").rename(shop / "shop/moved.py")
    (shop / "tests/test_routes.py").unlink()
    write_notebook(shop / "new.ipynb", "from shop.moved import total", "total([])")
    updated = list(wes.edges())
    graph_file(workspace).unlink()
    assert before != updated == list(wes.edges())


def test_a_corrupt_graph_is_rebuilt(shop, wes, workspace):
    summary = wes.index()
    graph_file(workspace).write_bytes(b"not a database" * 1000)
    assert wes.index() == summary


def test_nothing_is_written_into_the_project(shop, wes):
    before = sorted(shop.rglob("*"))
    wes.context("checkout")
    assert sorted(shop.rglob("*")) == before


def test_a_new_format_deletes_the_older_graphs_and_leaves_a_newer(shop, wes, workspace):
    others = [workspace.state / f"graph-v{name}" for name in ("1.db", "1.db-wal", "100.db")]
    for file in others:
        file.touch()
    wes.index()
    assert [file.exists() for file in others] == [False, False, True]
