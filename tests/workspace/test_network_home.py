"""A state folder that other machines may see, and who may read what is in it."""

import errno
import fcntl
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest

from jupyter_wes import WesError
from jupyter_wes.agent.approvals import Permissions
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.graph.indexer import Index
from jupyter_wes.llm import vocabulary
from jupyter_wes.llm.connecting import connect
from jupyter_wes.server.configuration import save_form
from jupyter_wes.workspace import database
from jupyter_wes.workspace.config_files import exclusively
from jupyter_wes.workspace.platforms import NETWORK_VARIABLE, Mount, is_local_among, is_on_network
from tests.support.state import DECISION, decisions, edges, files, reopened, sql, use

ROOT = Mount("/", "ext4")


@pytest.mark.parametrize(
    ("is_local", "folder", "mounts"),
    [
        (True, "/home/u", [ROOT, Mount("/home/us", "nfs4")]),
        (False, "/home/u", [ROOT, Mount("/home", "autofs"), Mount("/home/u", "nfs4")]),
        (False, "/home/u", [ROOT, Mount("/home", "autofs"), Mount("/home", "nfs")]),
        (True, "/home/u", [ROOT, Mount("/home", "autofs"), Mount("/home", "xfs")]),
        (False, "/home/u", [ROOT, Mount("/home", "autofs")]),
        (True, "/home/u", [Mount("/", "overlay")]),
        (False, "/home/u/.local", [Mount("/home/u", "nfs4"), Mount("/", "overlay")]),
        (True, "/home/u/state", [ROOT, Mount("/home", "lustre"), Mount("/home/u/state", "ext4")]),
        *(
            (False, "/mnt/u", [ROOT, Mount("/mnt", kind)])
            for kind in ("fuse.sshfs", "virtiofs", "9p", "wekafs", "gfs2")
        ),
        (True, "/Users/u", [Mount("/", "apfs"), Mount("/System/Volumes/Data", "apfs")]),
        (False, "/Volumes/u", [Mount("/", "apfs"), Mount("/Volumes/u", "smbfs")]),
        (False, "/Users/u", [Mount("/", "apfs"), Mount("/System/Volumes/Data/Users/u", "nfs")]),
        (True, "c:\\Users\\u", [Mount("C:\\", "NTFS", "rw,fixed")]),
        (False, "H:\\u", [Mount("C:\\", "NTFS", "rw,fixed"), Mount("H:\\", "NTFS", "rw,remote")]),
        (False, "\\\\server\\share\\u", [Mount("C:\\", "NTFS", "rw,fixed")]),
        (False, "/home/u", []),
    ],
)
def test_only_a_known_local_disk_is_trusted(is_local, folder, mounts):
    assert is_local_among(mounts, (PureWindowsPath if "\\" in folder else PurePosixPath)(folder)) == is_local


def mount(monkeypatch, *mounts):
    listed = [SimpleNamespace(mountpoint=str(place), fstype=kind, opts="rw") for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)


def test_a_mount_that_a_later_one_hides_does_not_count(tmp_path, monkeypatch):
    mount(monkeypatch, (tmp_path / "user", "ext4"), ("/", "nfs"))
    assert is_on_network(tmp_path / "user")


def journals(home):
    return {file.name: sql(file, "PRAGMA journal_mode")[0][0] for file in home.rglob("*.db")}


@pytest.mark.spawns
def test_databases_that_were_moved_to_a_network_leave_wal_for_good(shop, wes, workspace, model, monkeypatch):
    mount(monkeypatch, ("/", "ext4"))
    use(workspace, model)
    assert list(journals(workspace.home).values()) == ["wal"] * 5
    crash = "import os, sqlite3; db = sqlite3.connect('ledger.db', isolation_level=None); "
    crash += "db.execute('UPDATE requests SET cost = 1'); os._exit(0)"
    subprocess.run([sys.executable, "-c", crash], cwd=workspace.home, check=True)
    assert (workspace.home / "ledger.db-wal").stat().st_size
    for declared in ("1", ""):
        monkeypatch.setenv(NETWORK_VARIABLE, declared)
        assert (wes.cost().cost, decisions(workspace), len(wes.callers("total"))) == (3, [DECISION[1]], 1)
        assert Permissions(workspace).described() == ["editing shop/orders.py"]
        assert reopened(workspace, "used").transcript.turns[0].answer == "Done."
        assert list(workspace.home.rglob("*.db-*")) == []
        assert list(journals(workspace.home).values()) == ["delete"] * 5


def test_a_reader_does_not_wait_for_a_long_index(root, workspace, monkeypatch):
    mount(monkeypatch, ("/", "nfs4"))
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    for number in range(10):  # More than SQLite's cache holds.
        (root / f"{number}.md").write_text("".join(f"# Part {n}\n{os.urandom(600).hex()}\n" for n in range(300)))
    read = []
    Index(workspace).update(lambda done, total: read.append(edges(workspace)))
    assert (read, list(journals(workspace.home).values())) == ([[]] * 10, ["delete"])


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_is_refused(number, run, model, monkeypatch):
    mount(monkeypatch, ("/", "lustre"))
    monkeypatch.setattr(fcntl, "flock", failing(number))
    monkeypatch.setattr(os, "lockf", failing(number))
    for command in ("ask Why?", "index", "cost", "memory add 缩进一律用空格"):
        assert "has no locks. Mount it with locks, or set WES_HOME to a local disk." in run(*command.split()).stderr
    assert model.requests == []


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.spawns
def test_without_flock_a_dead_holder_keeps_no_conversation_busy(session, workspace, monkeypatch):
    holder = (
        "import errno, fcntl, os, pathlib\n"
        "from jupyter_wes.conversation.store import ConversationStore, Workspace\n"
        "def flock(*_): raise OSError(errno.ENOSYS, '')\n"
        "fcntl.flock = flock\n"
        f"lock = ConversationStore(Workspace.find(pathlib.Path())).lock({session.conversation!r})\n"
        "print(flush=True); input()"
    )
    monkeypatch.setattr(fcntl, "flock", failing(errno.ENOSYS))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-W", "ignore", "-c", holder], cwd=workspace.root, **pipes) as process:
        process.stdout.readline()
        with pytest.raises(WesError, match="busy"):
            session.choose(mode="auto")
        process.kill()
    assert not ConversationStore(workspace).is_busy(session.conversation)


def open_to_others(home):
    return [path for path in (home, *home.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077]


@pytest.fixture
def no_umask():
    usual = os.umask(0)
    yield
    os.umask(usual)


@pytest.mark.parametrize(("kind", "side_files"), [("ext4", {".db-wal", ".db-shm"}), ("nfs", {".db-journal"})])
def test_all_state_is_for_its_owner_alone(kind, side_files, no_umask, shop, workspace, model, monkeypatch):
    mount(monkeypatch, ("/", kind))
    monkeypatch.setattr(vocabulary, "_download_within", lambda *_: b"words")
    home = workspace.home
    vocabulary.fetch(home, offline=False)
    use(workspace, model)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("WES_BASE_URL")
    connect(home, provider="anthropic", model="", base_url=model.url, key=model.api_key)
    save_form(home, {"budget": 1234})
    with ExitStack() as stack:
        for file in list(home.rglob("*.db")):
            stack.enter_context(closing(sqlite3.connect(file))).executescript("BEGIN; CREATE TABLE under_way (x)")
        kinds = {path.suffix for path in home.rglob("*")}
        assert kinds >= {".db", ".lock", ".writer", ".toml", ".json", ".tiktoken", *side_files}
        assert open_to_others(home) == []


@pytest.mark.spawns
def test_a_key_that_a_killed_writer_left_in_a_draft_is_removed(workspace):
    file = workspace.home / "keys.json"
    crash = (
        "import os, pathlib, sys; from jupyter_wes.workspace import config_files; os.fsync = lambda _: os._exit(9)\n"
        "with config_files.exclusively(file := pathlib.Path(sys.argv[1])): config_files.write_private(file, 'a key')"
    )
    assert subprocess.run([sys.executable, "-c", crash, file]).returncode == 9
    assert b"a key" in files(workspace.home).values()
    with exclusively(file):
        assert b"a key" not in files(workspace.home).values()


def test_databases_and_locks_that_were_copied_loosely_are_closed_again(shop, wes, workspace, model):
    session = use(workspace, model)
    loose = {*workspace.home.rglob("*.db"), workspace.state / "locks" / session.conversation}
    for file in loose:
        file.chmod(0o664)
    model.script("Because.")
    wes.ask("Why?", conversation="used")
    Permissions(workspace).described()
    assert not loose.intersection(open_to_others(workspace.home))
