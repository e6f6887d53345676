"""State that a newer version wrote, or that is damaged: a clear refusal, and not a byte changed."""

import json

import pytest

from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.session import Session
from jupyter_wes.graph.store import FORMAT
from jupyter_wes.workspace.platforms import NETWORK_VARIABLE
from tests.support.asking import ask
from tests.support.jupyter import wait_for
from tests.support.state import DATABASES, database, files, reopened, sql, use
from tests.widgets.test_chat_widget import Page

NEWER = "was written by a newer jupyter_wes. Upgrade"
DAMAGED = "it is damaged, and was left as it is. Restore it from a backup, or move it away to start an empty one."
USERS = {
    "ledger.db": ("cost", "ask Why?"),
    "conversations.db": ("conversations", "ask Why?", "undo", "settle used", "conversations delete used"),
    "memory.db": ("memory list", "memory add 缩进一律用空格", "memory forget 1", "memory export", "ask Why?"),
    "permissions.db": ("ask /permissions",),
}


def assert_refused(run, commands, file, said):
    before = file.read_bytes()
    for result in (run(*command.split()) for command in commands):
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
        assert said in result.stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize("name", DATABASES)
def test_each_database(name, run, workspace, model, monkeypatch):
    use(workspace, model)
    file, sent = database(workspace, name), len(model.requests)
    whole = file.read_bytes()
    for damaged in (b"rubbish" * 1000, whole[: len(whole) // 2], whole[:4096] + b"\xff" * (len(whole) - 4096)):
        file.write_bytes(damaged)
        assert_refused(run, USERS[name], file, f"{file}: {DAMAGED}")
    file.write_bytes(whole)
    sql(file, "INSERT INTO _sqlite_migrations (migration_set, name) VALUES (?, '999_future')", file.stem)
    for is_on_network in "01":  # There the journal mode would be changed.
        monkeypatch.setenv(NETWORK_VARIABLE, is_on_network)
        assert_refused(run, USERS[name], file, f"{file} {NEWER}")
    assert len(model.requests) == sent
    file.unlink()
    model.script("Because.")
    assert run("ask", "Why?").stdout == "Because.\n"


def test_a_newer_graph_is_left_for_its_version(run, workspace):
    (file := workspace.state / f"graph-v{FORMAT + 1}.db").write_bytes(b"the future")
    assert ("checkout" in run("callers", "total").stdout, file.read_bytes()) == (True, b"the future")


def test_a_newer_export_adds_nothing(run, workspace, tmp_path):
    run("memory", "add", "Always use spaces.")
    export = json.loads(run("memory", "export").stdout)
    (file := tmp_path / "export.json").write_text(json.dumps(export | {"version": export["version"] + 1}))
    assert_refused(run, [f"memory import {file}"], database(workspace, "memory.db"), "from a newer jupyter_wes")


@pytest.mark.parametrize(
    "event",
    [
        '{"type": "dreamed"}',
        '{"type": "settled", "up_to": 1, "batch": "b", "mood": "good"}',
        '{"type": "noticed", "text": "cut o',
        '{"type": "text", "text": "no event"}',
        '{"type": "decided", "call_id": "of a lost event", "verdict": "accepted"}',
    ],
)
def test_a_log_that_cannot_be_read_is_not_added_to_and_can_be_left(event, run, workspace, model):
    model.script("One.", "Fresh.")
    ask(first := Session(workspace, "a.ipynb"), "Never use tabs in this project.")
    file, conversation = database(workspace, "conversations.db"), first.conversation
    sql(file, "INSERT INTO events (conversation, at, event) VALUES (?, '', ?)", conversation, event)
    before = file.read_bytes()
    assert BackgroundSettler(workspace, restarted="9999").settle_due() == []
    commands = [f"{c} {conversation}" for c in ("ask Why? --conversation", "settle", "conversations export", "undo")]
    assert_refused(run, commands, file, NEWER)
    assert file.read_bytes() == before

    page = Page(session := Session(workspace, "a.ipynb"))
    assert all(NEWER in page.act(action, text="Why?")["error"] for action in ("sync", "ask"))
    wait_for(lambda: page.frames)
    assert "error" not in page.act("new")
    assert (ask(session, "Why?").answer, len(model.requests)) == ("Fresh.", 2)


def test_the_transcript_is_drawn_without_its_memory(shop, workspace, model):
    use(workspace, model)
    database(workspace, "memory.db").write_bytes(b"rubbish" * 1000)
    page, before = Page(reopened(workspace, "used")), files(workspace.state)
    page.act("sync")
    wait_for(lambda: page.changes)
    assert all(text in json.dumps(page.changes) for text in ("Done.", DAMAGED))
    assert files(workspace.state) == before
