"""What each release stored opens whole in this one. Never record an existing release anew to make this pass."""

import hashlib
import json
import os
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.store import now as present
from jupyter_wes.widgets.html import turn_parts
from jupyter_wes.workspace.keys import stored_keys
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings
from tests.compatibility.views import KEY, STORED_QUESTION, as_json, stored_data, wes
from tests.support.asking import everything, set_settings
from tests.support.jupyter import start_kernel

RELEASES = sorted((Path(__file__).parent / "releases").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    """A copy, with the state where that release would have put it for the copy's project."""
    copy = shutil.copytree(request.param, tmp_path / "release")
    home = (copy / "home").rename(os.environ["WES_HOME"])
    digest = hashlib.sha256(os.fsencode((copy / "shop").resolve())).hexdigest()[:16]
    (state,) = (home / "workspaces").iterdir()
    state.rename(state.with_name(f"shop-{digest}"))
    return copy


def as_far_as(stored, now):
    """`now` without the fields that have been added since."""
    if isinstance(stored, dict) and isinstance(now, dict):
        return {key: as_far_as(stored[key], now[key]) for key in stored if key in now}
    if isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        return list(map(as_far_as, stored, now))
    return now


def test_conversations_memory_ledger_settings_and_keys_read_as_they_did(release, monkeypatch):
    root, seen = release / "shop", json.loads((release / "seen.json").read_bytes())
    workspace = Workspace.find(root)
    written = tomllib.loads((workspace.home / "settings.toml").read_text())
    with closing(sqlite3.connect(workspace.state / "conversations.db")) as db:
        logged = db.execute("SELECT conversation, event FROM events ORDER BY id").fetchall()
    assert as_far_as(seen, stored_data(root)) == seen

    monkeypatch.delenv("WES_BASE_URL")
    settings = load_settings(workspace.home)
    assert {key: getattr(settings, key) for key in written} == written
    assert [key.read() for key in stored_keys(workspace.home)] == [KEY]
    assert "the command echo checked" in wes(root, "ask", "/permissions")

    for conversation in {name for name, _ in logged}:
        stored = [json.loads(event) for name, event in logged if name == conversation]
        exported = wes(root, "conversations", "export", conversation, "--json")
        assert as_far_as(stored, json.loads(exported)["events"]) == stored
        assert len(ConversationStore(workspace).events(conversation)) == len(stored)
    session = Session.named(workspace, "refactoring")
    session.refresh()
    drawn = str([turn_parts(turn, workspace, running=False, interactive=True) for turn in session.transcript.turns])
    assert all(text in drawn for text in ("金额用分", "It takes a currency.", "not async", "Took back", "half done"))


def test_no_stored_conversation_is_sent_unasked_since_its_endpoint_is_unknown(release, model):
    workspace = Workspace.find(release / "shop")
    set_settings("")
    assert ConversationStore(workspace).due(0, present())
    assert (BackgroundSettler(workspace, restarted=present()).settle_due(), model.headers) == ([], [])


def test_a_conversation_goes_on_and_its_edit_can_be_undone(release, model):
    root = release / "shop"
    before = as_json(root, "cost")["requests"]
    model.whenever("should last beyond", "{}")
    model.script("Going on.")
    assert as_json(root, "ask", "go on", "--conversation", "refactoring")["answer"] == "Going on."
    sent = everything(model.requests[-1])
    assert all(text in sent for text in ("Never use floats for money.", "Never use pandas", "Answer 3."))
    assert as_json(root, "cost")["requests"] == before + len(model.requests)
    assert "def total(currency, prices)" in (root / "shop/orders.py").read_text()
    assert as_json(root, "undo") == {"undone": ["shop/orders.py"]}
    assert "def total(prices)" in (root / "shop/orders.py").read_text()


@pytest.mark.parametrize("is_opened_first", [True, False], ids=["after the upgrade", "before it"])
def test_it_follows_the_project_to_a_new_root(release, is_opened_first):
    root, seen = release / "shop", json.loads((release / "seen.json").read_bytes())
    if is_opened_first:
        wes(root, "memory")
        root = root.rename(release / "renamed")
    (root / "pyproject.toml").rename(release / "pyproject.toml")
    assert {each["id"] for each in as_json(root, "conversations")} == {each["id"] for each in seen["conversations"]}
    assert Workspace.find(root).root == release
    assert "Never use floats for money." in wes(root, "memory")
    assert ConversationStore(Workspace.find(root)).current(f"{root.name}/a.ipynb")
    assert as_json(root, "undo") == {"undone": [f"{root.name}/shop/orders.py"]}


@pytest.mark.spawns
@pytest.mark.parametrize("notebook", ["a.ipynb", "shared.ipynb"], ids=["under the home", "in the cell"])
@pytest.mark.parametrize("is_attended", [True, False], ids=["by hand", "by a runner"])
def test_a_stored_answer_is_shown_again(release, notebook, is_attended):
    root = release / "shop"
    if not is_attended:  # Nothing else tells a runner's kernel which of the two it runs.
        (root / ({"a.ipynb", "shared.ipynb"} - {notebook}).pop()).unlink()
        saved = json.loads((root / notebook).read_bytes())
        saved["cells"][0]["source"] = "%load_ext jupyter_wes"
        (root / notebook).write_text(json.dumps(saved))
    with start_kernel(root, notebook) as kernel:
        kernel.client.allow_stdin = is_attended
        kernel.run("%load_ext jupyter_wes")
        shown = kernel.text(STORED_QUESTION)
    assert shown.startswith("Stored answer") and "sums" in shown


def test_a_memory_export_is_imported(release, root):
    wes(root, "memory", "import", str(release / "memory-export.json"))
    exported = json.loads((release / "memory-export.json").read_bytes())["entries"]
    imported = as_json(root, "memory", "list", "--history")
    assert {(e["text"], e["pinned"]) for e in imported} >= {(e["text"], e["pinned"]) for e in exported} != set()
