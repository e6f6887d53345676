"""Names, open files and processes as Windows and macOS have them. A test that needs such a system skips elsewhere."""

import asyncio
import json
import os
import subprocess
import sys
import unicodedata
from pathlib import PureWindowsPath

import psutil
import pytest

from jupyter_wes.agent.shell.running import run_command
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.conversation.moves import follow_move
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.workspace import platforms
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.platforms import best_spelling
from jupyter_wes.workspace.root import Workspace
from tests.editing.documents import edit
from tests.standin import Reply
from tests.support import asking
from tests.support.jupyter import wait_for
from tests.support.projects import write_files, write_notebook

on_windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows")
COMPOSED, APART = (unicodedata.normalize(form, "café.py") for form in ("NFC", "NFD"))
STRICT_WES = (
    "import warnings; warnings.filterwarnings('error', category=EncodingWarning, module='jupyter_wes');"
    "import sys; sys.stdout.reconfigure(encoding='cp1252'); from jupyter_wes.cli import run; run()"
)


@pytest.fixture
def caseless(shop):
    if not (shop / "SHOP").exists():
        pytest.skip("needs a file system that ignores case")
    return shop


def in_auto_mode(session, model, *calls):
    asking.set_settings('mode = "auto"')
    model.script(Reply(tools=calls), "Done.")
    asking.ask(session, "go")
    return asking.all_results(model)


@pytest.mark.parametrize(
    ("fault", "names"),
    [
        (None, [r"a\b.py", "a/../b", "./a", "", r"c:\P\a.py", r"D:\a", "C:a", "console.py", "com10", ".env", "a. b"]),
        ("network or device", [r"\\host\share\a", "//host/share", r"/\host\s", r"\\host", r"\\.\pipe\a", r"\\?\C:\p"]),
        ("cannot hold", [".env::$DATA", "a.py:hidden", r".git:$I30\config", r"\??\UNC\host\s", "a?", "a\0"]),
        ("dot or a space", [".env.", ".env ", r".git.\hooks\a", ".git /config", "...", ".. /a"]),
        ("is a device", ["CON", "nul.txt", r"a\Aux.tar.gz", "com1/a", "LPT¹", "nul .py", "CONIN$"]),
    ],
)
def test_what_is_no_ordinary_file_on_windows_is_known_by_its_name(fault, names):
    for name in names:
        found = platforms.name_fault(PureWindowsPath(r"C:\p"), name)
        assert fault in (found or "") if fault else found is None, name


def test_a_workspace_on_a_share_reaches_only_its_own_files():
    root = PureWindowsPath(r"\\host\share\p")
    assert [platforms.name_fault(root, name) for name in ("a", r"\\HOST\share\p\a", "//host/share/p/a")] == [None] * 3
    assert all(platforms.name_fault(root, name) for name in (r"\\other\share\p\a", r"\\host\other\p", "a/nul"))


def test_a_name_is_spelled_as_its_folder_lists_it():
    listing = [".git", ".ssh", "README.md", APART, "Straße"]
    given = [".GIT", ".g\u200cit", ".ſsh", "readme.MD", COMPOSED, COMPOSED.upper(), "STRASSE", "cafe.py"]
    expected = [".git", ".git", ".ssh", "README.md", APART, APART, "Straße", "cafe.py"]
    assert [best_spelling(name, listing) for name in given] == expected
    assert best_spelling(COMPOSED, [APART.upper(), APART]) == APART  # APFS may tell case apart, but never accents.


def test_where_case_tells_files_apart_it_does_so_for_wes(shop, workspace):
    if (shop / "SHOP").exists():
        pytest.skip("needs a file system that tells case apart")
    write_files(shop, "# --- a.py\n# --- A.PY\n# --- .gitignore\na.py\n# --- .GITIGNORE\n")
    assert [workspace.locate(name).name for name in ("a.py", "A.PY", "A.py")] == ["a.py", "A.PY", "A.py"]
    assert [Files(workspace).includes(name) for name in ("a.py", "A.PY")] == [False, True]


def test_two_spellings_are_one_workspace_and_one_file(caseless, workspace, session, model):
    other = Workspace.find(caseless.with_name("PROJECT") / "Shop")
    assert (str(other.root), other.state) == (str(workspace.root), workspace.state)
    assert other.relative(caseless / "SHOP/Orders.py") == "shop/orders.py"
    renaming = asking.edit("SHOP/Orders.PY", "def total", "def summed")
    changed, created = in_auto_mode(session, model, renaming, asking.edit("SHOP/New.py", "", "a = 1"))
    assert changed.startswith("Changed shop/orders.py.")
    assert "total" in changed  # The graph knew the file, and found the call that broke.
    assert created.startswith("Created shop/New.py.")
    assert "orders.py" in [file.name for file in (caseless / "shop").iterdir()]


def test_no_spelling_dodges_a_rule(caseless, workspace, session, model):
    files = ("Private/a.py", "notes/b.txt", "Drafts/c.txt", ".env", ".git/config")
    write_files(caseless, "".join(f"# --- {name}\nsentinel\n" for name in files) + "# --- .gitignore\nprivate/\nnotes/")
    (caseless / ".wes.toml").write_text('exclude = ["drafts"]')
    calls = [("read", {"path": name.upper()}) for name in files] + [asking.edit(".GIT/hooks/pre-commit", "", "a")]
    assert all("approval" in result for result in in_auto_mode(session, model, *calls))
    assert not {path for path, _ in Files(workspace).walk()} & set(files[:3])


def test_an_accent_may_be_stored_apart(shop, workspace):
    write_files(shop, f"# --- {APART}\n# --- .gitignore\n{COMPOSED}\n")
    if not (shop / COMPOSED).exists():
        pytest.skip("needs a file system that ignores how an accent is stored")
    assert workspace.locate(COMPOSED).name == APART
    assert not Files(workspace).includes(APART)


def test_a_rename_of_case_alone_is_followed(shop, workspace):
    write_notebook(shop / "nb/a.ipynb", "def lonely(): ...")
    index, store = Index(workspace), ConversationStore(workspace)
    index.update()
    conversation = store.start("nb/a.ipynb")
    for old, new in (("nb/a.ipynb", "nb/A.ipynb"), ("nb", "NB")):
        (shop / old).rename(shop / new)
        follow_move(shop / old, shop / new)
        if new != "NB":
            index.update(changed=[old, new])
    assert store.current("NB/A.ipynb") == conversation
    with open_graph(workspace) as graph:
        assert [symbol.path for symbol in graph.matching("lonely")] == ["nb/A.ipynb"]


def test_the_project_is_not_imported_under_another_name(root, tmp_path, monkeypatch):
    write_files(root, "# --- planted_here.py\n")
    monkeypatch.chdir(root)
    monkeypatch.syspath_prepend(tmp_path / "user" / ".." / "project")
    with guarded(), pytest.raises(ModuleNotFoundError, match="outside the project"):
        import planted_here  # noqa: F401


def test_a_frame_of_condas_python_on_windows_is_not_the_projects(shop, wes):
    frame = 'Traceback (most recent call last):\n  File "{}", line 5, in total\nTypeError: no'
    write_files(shop, "# --- sums.py\n\n\n\ndef total(a):\n    return a\n")

    def in_traceback(file):
        return [item.path for item in wes.context(frame.format(file)).items if "traceback" in item.reason]

    assert in_traceback(r"C:\Users\Ann Lee\project\shop\orders.py") == ["shop/orders.py"]
    assert in_traceback(r"C:\Users\Ann Lee\miniconda3\envs\a\Lib\sums.py") == []


def test_an_edit_outwaits_a_program_that_has_the_file_open(root, monkeypatch):
    file, replace, holders = root / "m.py", os.replace, []
    file.write_bytes(b"a = 1\n")

    def as_on_windows(draft, target):
        if holders:
            holders.pop()()
            error = PermissionError(13, "Access is denied")
            error.winerror = 5
            raise error
        replace(draft, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    holders[:] = [lambda: None]
    edit(file, "1", "2")
    holders[:] = [lambda: file.write_bytes(file.read_bytes() + b"theirs\n")]
    with pytest.raises(ConflictError):
        edit(file, "2", "3")
    monkeypatch.setattr(platforms, "PATIENCE_SECONDS", -1)
    holders[:] = [lambda: None]
    with pytest.raises(WesError, match="another program has it open"):
        edit(file, "2", "3")
    assert (file.read_bytes(), len(list(root.iterdir()))) == (b"a = 2\ntheirs\n", 2)


@pytest.mark.spawns
def test_the_model_hears_of_a_detached_link_and_a_background_process(shop, session, model):
    (shop / "twin.py").hardlink_to(shop / "shop/orders.py")
    write_files(
        shop,
        """
        # --- start.py
        import subprocess, sys
        print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], stdout=sys.stdout).pid)
        """,
    )
    edits = [asking.edit("shop/orders.py", old, new) for old, new in (("sum(", "max("), ("max(", "min("))]
    first, second, ran = in_auto_mode(session, model, *edits, ("shell", {"command": f'"{sys.executable}" start.py'}))
    psutil.Process(int(ran.split()[-1])).kill()
    assert ("hard link" in first, "hard link" in second, "still running" in ran) == (False, True, True)


@pytest.mark.spawns
def test_the_command_line_under_a_legacy_code_page(shop, model, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("DRINK", "coffee")
    source = "def 泡茶():\r\n    return '绿'\r\n\r\ndef serve():\r\n    泡茶()\r\n".encode()
    (shop / "tea.py").write_bytes(source)
    (shop / "say.py").write_bytes("print('乌龙')".encode())

    def wes(*arguments):
        command = [sys.executable, "-X", "warn_default_encoding", "-P", "-c", STRICT_WES, *arguments]
        done = subprocess.run(command, cwd=shop, stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    assert "泡茶" in wes("callees", r".\tea.py::serve")
    calls = [asking.edit("tea.py", "    return '绿'\n", "    a = '红'\n    return a\n")]
    model.script(Reply(tools=[*calls, ("shell", {"command": f'"{sys.executable}" say.py'})]), "好了")
    assert wes("ask", "Is serve for $DRINK or %DRINK%?", "--yes").strip() == "好了"
    assert "$DRINK or %DRINK%?" in asking.everything(model.requests[0])
    assert asking.all_results(model)[1] == "Exit code 0.\n乌龙"
    assert "    a = '红'\r\n    return a\r\n".encode() in (shop / "tea.py").read_bytes()
    wes("undo")
    assert (shop / "tea.py").read_bytes() == source


@pytest.mark.spawns
def test_the_watcher_follows_changes_and_ends_with_its_input(shop, workspace):
    command = [sys.executable, "-P", "-m", "jupyter_wes.server.watcher", str(shop), str(workspace.home)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        files = (status["files"] for status in map(json.loads, watcher.stdout) if status["state"] == "ready")
        assert (next(files), next(files)) == (5, 5)  # The second once it is watching.
        write_files(shop, "# --- shop/new.py\ndef fresh(): ...\n")
        assert 6 in files
        watcher.stdin.close()
        assert watcher.wait() == 0


@on_windows
def test_names_that_are_no_files_are_refused(shop, session, model):
    calls = [asking.edit(name, "", "a") for name in ("new.env.", "nul.py", "shop/orders.py:hidden", "CON")]
    *refused, listed = in_auto_mode(session, model, *calls, ("list_files", {"path": r".\shop\*.py"}))
    assert all("cannot be used" in result for result in refused)
    assert "shop/orders.py" in listed


@on_windows
def test_a_file_that_is_held_open_is_left_as_it_is(root):
    (root / "m.py").write_bytes(b"a = 1\n")
    with (root / "m.py").open("rb"), pytest.raises(WesError, match="another program has it open"):
        edit(root / "m.py", "1", "2")
    assert ((root / "m.py").read_bytes(), len(list(root.iterdir()))) == (b"a = 1\n", 2)


@on_windows
@pytest.mark.spawns
def test_stopping_a_command_ends_its_orphans(root):
    write_files(
        root,
        """
        # --- start.py
        import subprocess, sys
        print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid)
        # --- stay.py
        import time
        print("waiting")
        time.sleep(600)
        """,
    )
    words = []

    async def stopped():
        def on_output(text):
            words[:] = text.split()
            if "waiting" in words:
                task.cancel()

        command = f'"{sys.executable}" start.py && "{sys.executable}" stay.py'
        await (task := asyncio.create_task(run_command(command, root, seconds=120, on_output=on_output)))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(stopped())
    wait_for(lambda: int(words[0]) not in psutil.pids())
