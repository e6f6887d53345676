"""After any series of changes the graph equals a fresh one, and a small change does little work."""

import os
import random
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from jupyter_wes import WesError
from jupyter_wes.graph import pool, scanner
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.graph.store import graph_file
from jupyter_wes.workspace import layout
from tests.graph.test_languages import GATEWAYS
from tests.support.projects import SHOP, write_files, write_notebook

CASES = Path(__file__).with_name("cases")
DOCUMENTS = """
# --- README.md
# Use
Pay the total.
## Heat
Use less.
# --- docs/paying.rst
Pay
===
By card.
# --- shop.toml
[pay]
total = 3
"""


def contents(workspace):
    with open_graph(workspace) as graph:
        found = graph.search.best(["pay", "total", "use", "heat"], 50)
        return list(graph.edges()), [(s.full_name, s.line, score) for s, score in found.items()]


def assert_fresh(index, tmp_path):
    summary, other = index.update(), replace(index.workspace, home=tmp_path / "fresh")
    Index(other).discard()
    assert Index(other).update() == summary
    assert contents(index.workspace) == contents(other)


def change(root, chance, removed):
    """One edit as a person or a branch switch might make it. Returns the paths that it touched."""
    file = chance.choice(sorted(path for path in root.rglob("*.*") if path.is_file() and path.name != ".wes.toml"))
    text, kind = file.read_text("utf-8"), chance.choice(["word"] * 4 + ["line"] * 3 + ["move", "delete", "restore"])
    lines, words = text.split("\n"), re.findall(r"[A-Za-z]\w*", text) or ["x"]
    touched = [file]
    if kind == "word":
        text = re.sub(rf"\b{chance.choice(words)}\b", chance.choice(words), text, count=chance.choice([0, 1]))
        file.write_text(text, "utf-8")
    elif kind == "line":
        at = chance.randrange(len(lines))
        lines[at : at + chance.choice([0, 1])] = chance.choice([[], [""], [chance.choice(lines)]])
        file.write_text("\n".join(lines), "utf-8")
    elif kind == "restore" and removed:
        file, text = removed.pop()
        file.write_text(text, "utf-8")
        touched = [file]
    else:
        removed.append((file, text))
        file.unlink()
        if kind == "move":
            touched.append(chance.choice([root, file.parent]) / chance.choice([file.name, f"moved{file.suffix}"]))
            touched[-1].write_text(text, "utf-8")
    return [path.relative_to(root).as_posix() for path in touched]


@pytest.mark.parametrize("cases", sorted(file.stem for file in CASES.glob("*.txt")))
def test_random_changes(root, workspace, tmp_path, cases):
    chance, removed = random.Random(f"{cases}{os.environ.get('WES_TEST_SEED', '')}"), []
    for number, case in enumerate((CASES / f"{cases}.txt").read_text("utf-8").split("=== ")[1:]):
        write_files(root / f"case{number}", case)
    write_files(root, SHOP if cases.startswith("python") else GATEWAYS.get(cases, ""))
    heading = {"cell_type": "markdown", "source": "# The total"}
    write_notebook(root / "a.ipynb", "from shop.orders import total", "df = total([])", "df", heading)
    write_files(root, DOCUMENTS)
    index = Index(workspace)
    index.update()
    for _ in range(25):
        for _ in range(3):
            touched = change(root, chance, removed)
            chance.choice([index, Index(workspace)]).update(changed=chance.choice([touched, None]))
        assert_fresh(index, tmp_path)


@pytest.mark.spawns
def test_a_branch_switch_and_back(shop, workspace, tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments], cwd=shop, check=True)

    for command in ("init -q -b main", "add -A", "commit -qm one", "switch -qc other"):
        git(*command.split())
    index = Index(workspace)
    index.update()
    before = contents(workspace)
    file = shop / "shop/payments.py"
    file.write_text(file.read_text().replace("charge", "bill"))
    for command in ("mv shop/orders.py shop/moved.py", "rm -q shop/routes.py", "commit -qam two"):
        git(*command.split())
    assert_fresh(index, tmp_path)
    assert contents(workspace) != before
    git("switch", "-q", "main")
    index.update()
    assert contents(workspace) == before


@pytest.mark.parametrize(
    ("old", "new", "resolved"),
    [
        ("def total", "# A comment moves everything down.\ndef total", []),
        ('    return "UNRELATED ARCHIVE"', '    total(1)\n    return "UNRELATED ARCHIVE"', ["archive"]),
        ("def checkout", "def check_out", ["check_out", "<module>", "post_order"]),
    ],
)
def test_an_edit_resolves_only_what_it_must(shop, workspace, tmp_path, old, new, resolved):
    Index(workspace).update()
    file = shop / "shop/orders.py"
    file.write_text(file.read_text().replace(old, new))
    index = Index(workspace)
    index.update()
    assert [name for _, name in index.resolved] == resolved
    assert_fresh(index, tmp_path)


@pytest.mark.parametrize("name", ["__repr__", "__eq__", "close"])
def test_one_more_method_of_a_name_leaves_the_code_that_cannot_reach_it(root, workspace, tmp_path, name):
    write_files(root, "# --- user.py\ndef show(thing):\n    print(thing, thing == 1, thing.close)\n")
    (root / "one.py").write_text(f"class One:\n    def {name}(self): ...\n")
    index = Index(workspace)
    index.update()
    (root / "two.py").write_text(f"class Two:\n    def {name}(self): ...\n")
    index.update()
    assert {path for path, _ in index.resolved} == {"two.py"}
    assert_fresh(index, tmp_path)


@pytest.mark.parametrize(
    ("user", "other", "limit"),
    [
        ("def use(thing):\n    thing.pour()\n", "class Other(Cup):\n    def pour(self): ...\n", 40),
        ("def use():\n    len([Cup()][0])\n", "class Other:\n    def __eq__(self, other): ...\n", 60),
    ],
)
def test_a_count_of_files_that_crosses_a_limit_changes_the_edges(root, workspace, tmp_path, user, other, limit):
    (root / "cup.py").write_text("class Cup:\n    def pour(self): ...\n    def __len__(self): ...\n")
    (root / "user.py").write_text(f"from cup import Cup\n{user}")
    for number in range(limit - 1):
        (root / f"m{number}.py").write_text(f"from cup import Cup\n{other}")
    index = Index(workspace)
    index.update()
    for step in (lambda file: file.write_text(other), Path.unlink):
        step(root / "last.py")
        index.update()
        assert ("user.py", "use") in index.resolved
        assert_fresh(index, tmp_path)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("tidy.py", "def tidy(rows):\n    rows[0] = 1\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['lib']\n"),
    ],
)
def test_a_body_or_a_new_configuration_changes_the_edges_of_other_files(root, workspace, tmp_path, path, text):
    write_files(root, "# --- tidy.py\ndef tidy(rows):\n    rows\n# --- lib/far.py\ndef far(): ...\n")
    write_notebook(root / "a.ipynb", "import far, tidy\nrows = [0]", "tidy.tidy(rows)", "far.far(rows)")
    index = Index(workspace)
    index.update()
    before, _ = contents(workspace)
    (root / path).write_text(text)
    index.update(changed=[path])
    assert contents(workspace)[0] != before
    assert_fresh(index, tmp_path)


def test_a_remembered_scan_still_sees_every_change(shop, workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_CLOCK_GRAIN_NS", 20_000_000)
    (shop / ".gitignore").write_text("none")
    index = Index(workspace)
    listing = layout.KeptListing(workspace)
    for path, text in [("shop/routes.py", "def f(): ..."), ("shop/new.py", "def g(): ..."), (".gitignore", "shop/o*")]:
        time.sleep(0.03)
        index.update()
        index.update()
        assert (listing.current() is listing.current()) == (sys.platform != "win32")
        (shop / path).write_text(text)
        assert listing.current() == layout.KeptListing(workspace).current()
        assert_fresh(index, tmp_path)


@pytest.fixture
def large(root):
    for number in range(60):
        body = "".join(f"def f{number}_{n}():\n    return f{max(number - 1, 0)}_{n}()\n" for n in range(20))
        (root / f"m{number}.py").write_text(f"from m{max(number - 1, 0)} import *\n{body}")
    return root


@pytest.mark.spawns
@pytest.mark.parametrize("python", [sys.executable, "false", "no-such-program"])
def test_workers_give_the_same_graph_and_a_failing_one_is_replaced(large, workspace, tmp_path, monkeypatch, python):
    index = Index(workspace)
    with monkeypatch.context() as patch:
        patch.setattr(pool, "_BYTES_PER_WORKER", 1)
        patch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
        patch.setattr(sys, "executable", python)
        assert index.update().files == 60
    assert_fresh(index, tmp_path)


@pytest.mark.spawns
def test_eight_readers_while_two_processes_write(large, workspace, tmp_path):
    write = (
        "import sys, pathlib, jupyter_wes\nfor n in range(12):\n"
        "    pathlib.Path(f'w{sys.argv[1]}.py').write_text(f'from m0 import f0_0\\ndef w{n}(): f0_0()')\n"
        "    jupyter_wes.Assistant().index()"
    )
    index = Index(workspace)
    index.update()
    writers = [subprocess.Popen([sys.executable, "-c", write, name], cwd=large) for name in "ab"]

    def read(_):
        while any(writer.poll() is None for writer in writers):
            with open_graph(workspace) as graph:
                assert "f1_0" in [r.name for r in graph.related("callers", "f0_0")]
            time.sleep(0.005)

    with ThreadPoolExecutor(8) as readers:
        list(readers.map(read, range(8)))
    assert [writer.wait() for writer in writers] == [0, 0]
    assert_fresh(index, tmp_path)


@pytest.mark.spawns
@pytest.mark.parametrize("share", [0.25, 0.75])
def test_a_writer_killed_half_way(large, workspace, tmp_path, share):
    die = f"lambda done, total: done > total * {share} and os.kill(os.getpid(), 9)"
    command = [sys.executable, "-c", f"import os, jupyter_wes; jupyter_wes.Assistant(progress={die}).index()"]
    for _ in ("the first index", "an update"):
        assert subprocess.run(command, cwd=large).returncode == -signal.SIGKILL
        assert_fresh(Index(workspace), tmp_path)
        for file in large.glob("*.py"):
            file.write_text(file.read_text().replace("_1(", "_one("))


def test_damage_anywhere_in_the_file_is_mended(large, wes, workspace):
    expected, file = wes.callers("f0_0"), graph_file(workspace)
    whole = file.read_bytes()
    for start in range(0, len(whole), 4096 * 3):
        file.write_bytes(whole[:start] + b"\xff" * 4096 * 3 + whole[start + 4096 * 3 :])
        assert wes.callers("f0_0") == expected


def test_too_many_source_files_is_a_clear_refusal(large, wes, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILES", 10)
    with pytest.raises(WesError, match="more than 10 source files"):
        wes.index()
