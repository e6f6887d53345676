"""A disk with no room, and a state folder that is read-only."""

import itertools
import json
import os
import re
import resource
import shutil
import subprocess
import sys

import pytest

from jupyter_wes import WesError
from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.host import Host
from jupyter_wes.conversation import events
from jupyter_wes.conversation.store import now
from jupyter_wes.server.configuration import read_form, save_form
from jupyter_wes.server.indexes import Indexes
from jupyter_wes.widgets.text import notices
from tests.standin import Reply
from tests.support.asking import SETTLEMENT, ask, billed, everything, notes, texts
from tests.support.disks import Disk, full_disk, read_only
from tests.support.jupyter import wait_for
from tests.support.state import DECISION, EDIT, SAID, assert_graph_is_fresh, decisions, edges, files, reopened, use
from tests.widgets.test_chat_widget import Page

FULL = "the disk or your quota is full. Free some space, or set WES_HOME to another folder."
READ_ONLY = "is read-only. Make them writable, or set WES_HOME to another folder."
READING = (
    "cost --by turn",
    "conversations",
    "conversations export used",
    "memory list",
    "memory export",
    "callers total",
    "context total",
    "graph export",
    "index",
)
WRITING = (
    "ask Why? --conversation used",
    "ask Why?",
    "memory add 缩进一律用空格",
    "memory forget 1",
    "conversations delete used",
)


@pytest.fixture(params=[FULL, READ_ONLY], ids=["full", "read-only"])
def fault(request, workspace):
    """What is said, and a way to bring it about."""
    return request.param, full_disk if request.param == FULL else lambda: read_only(workspace.home)


def filling(session, disk, is_the_moment):
    session.listeners.append(lambda event: event and is_the_moment(event) and disk.fill())


def test_all_can_be_read_and_nothing_is_sent_or_changed(fault, run, wes, workspace, model):
    said, faulty = fault
    use(workspace, model)
    expected, sent = [run(*command.split()).stdout for command in READING], len(model.requests)
    with faulty():
        assert [(r.exit_code, r.stdout) for r in (run(*c.split()) for c in READING)] == [(0, text) for text in expected]
        for result in (run(*command.split()) for command in WRITING):
            assert (result.exit_code, result.stderr.count("\n"), result.stderr.endswith(f"{said}\n")) == (1, 1, True)
        with pytest.raises(WesError, match=said):
            wes.ask("Why?")
        page = Page(reopened(workspace, "used"))
        assert "error" not in page.act("sync")
        wait_for(lambda: "Done." in json.dumps(page.changes))
        assert page.act("ask", text="Why?")["error"].endswith(said)
    assert (len(model.requests), [run(*command.split()).stdout for command in READING]) == (sent, expected)
    model.script("Because.")
    assert run("ask", "Why?", "--conversation", "used").stdout == "Because.\n"


def test_a_state_folder_with_nothing_in_it_yet(fault, run, workspace, model):
    said, faulty = fault
    assert workspace.state.is_dir()
    with faulty():
        assert json.loads(run("cost", "--json").stdout)["cost"] == 0
        assert [run(*command, "--json").stdout.strip() for command in (["conversations"], ["memory", "list"])] == [
            "[]"
        ] * 2
        for command in ("ask Why?", "index", "callers total", "memory add 缩进一律用空格"):
            assert run(*command.split()).stderr.endswith(f"{said}\n")
    assert model.requests == []
    model.script("Because.")
    assert (run("ask", "Why?").stdout, run("memory", "add", "Always use spaces.").exit_code) == ("Because.\n", 0)


def test_settings_stay_as_they_were(fault, workspace):
    said, faulty = fault
    save_form(workspace.home, {"budget": 1234})
    before = files(workspace.home)
    with faulty(), pytest.raises(WesError, match=said):
        save_form(workspace.home, {"budget": 5678})
    assert (files(workspace.home), read_form(workspace.home)["values"]["budget"]) == (before, 1234)
    assert save_form(workspace.home, {"budget": 5678})["values"]["budget"] == 5678


def test_the_disk_fills_after_each_event_of_a_turn_that_edits(shop, wes, workspace, model):
    before, outcomes = files(shop), set()
    for phrase, step in {"Go on.": "Going on.", "tool_result": "All done.", "": Reply("First", [EDIT], "hm")}.items():
        model.whenever(phrase, step)
    for moment in itertools.count():
        session, seen, sent = reopened(workspace, f"at {moment}"), itertools.count(), len(model.requests)
        session.host = Host(yes=True)
        with Disk() as disk:
            filling(
                session, disk, lambda e, n=moment, seen=seen: not isinstance(e, events.NOT_STORED) and next(seen) == n
            )
            turn = ask(session, "Add a currency.")
            told = [*notices(turn), turn.end.message]
            assert wes.cost().requests >= len(model.requests)
        session.listeners.clear()
        assert turn.answer.split("\n\n") == (["First", "All done."][: len(model.requests) - sent] or [""])
        if not any(told):
            break
        assert [text.endswith(FULL) for text in told if text] == [True]
        outcomes.add((turn.end.outcome, files(shop) == before))
        assert ask(session, "Go on.").answer == "Going on."
        assert (reopened(workspace, f"at {moment}").transcript, wes.cost().incomplete) == (session.transcript, 0)
        if turn.changes:
            run_command(session, "/undo")
        assert (files(shop), wes.cost().usage) == (before, billed(model))
    assert outcomes == {("failed", True), ("failed", False), ("answered", False)}


@pytest.fixture
def fills_while_answering(model, monkeypatch):
    with Disk() as disk:
        answer = model._answer
        monkeypatch.setattr(model, "_answer", lambda *request: (disk.fill(), answer(*request))[1])
        model.script("A costly answer.")
        yield disk


def test_a_paid_answer_reaches_the_terminal(run, fills_while_answering):
    with fills_while_answering:
        result = run("ask", "Why?")
    assert (result.exit_code, result.stdout, result.stderr.count(FULL)) == (0, "A costly answer.\n", 1)


def test_a_paid_answer_reaches_the_api(shop, wes, model, fills_while_answering):
    with fills_while_answering, pytest.warns(RuntimeWarning, match=f"not saved.*{FULL}"):
        answer = wes.ask("Why?")
    assert (answer.answer, answer.usage, wes.cost().usage) == ("A costly answer.", billed(model), billed(model))


def test_a_paid_answer_reaches_the_sidebar_and_is_saved_unasked(session, workspace, fills_while_answering):
    page, keeper = Page(session), BackgroundSettler(workspace)
    keeper._sessions.append(session)
    with fills_while_answering:
        page.act("ask", text="Why?")
        wait_for(lambda: re.search(f"A costly answer.*not saved.*{FULL}", json.dumps(page.changes)))
    keeper.settle_due()
    assert reopened(workspace, "test").transcript.turns[0].answer == "A costly answer."
    assert (session.unsaved, notices(session.transcript.turns[0])) == ("", [])


def test_another_kernels_settlement_waits_for_an_unsaved_answer(session, workspace, model):
    session.background = own = BackgroundSettler(workspace)
    own._sessions.append(session)
    model.script("First.", "Paid for.")
    ask(session, "one")
    with Disk() as disk:
        filling(session, disk, lambda event: isinstance(event, events.TextStreamed))
        ask(session, "two")
    session.listeners.clear()
    assert BackgroundSettler(workspace, restarted=now()).settle_due() == []
    own.settle_due()
    assert [turn.answer for turn in reopened(workspace, "test").transcript.turns] == ["First.", "Paid for."]
    assert [settled.up_to for settled in BackgroundSettler(workspace, restarted=now()).settle_due()] == [2]


def test_what_was_not_saved_gives_way_if_another_process_has_gone_on(session, workspace, model):
    model.script("Unsaved.", "Saved.", "Last.")
    with Disk() as disk:
        filling(session, disk, lambda event: isinstance(event, events.TextStreamed))
        ask(session, "one")
    session.listeners.clear()
    ask(reopened(workspace, "test"), "two")
    ask(session, "three")
    assert texts(model.requests[-1]) == ["one", "two", "Saved.", "three"]
    assert reopened(workspace, "test").transcript == session.transcript


@pytest.mark.parametrize("share", [0, 0.5])
def test_the_disk_fills_during_an_index(shop, wes, workspace, tmp_path, share):
    wes.index()
    before = edges(workspace)
    for file in shop.rglob("*.py"):
        file.write_text(file.read_text().replace("total", "amount"))
    with Disk() as disk, pytest.raises(WesError, match=FULL):
        wes._index.update(lambda done, total: done >= total * share and disk.fill())
    assert edges(workspace) == before
    assert_graph_is_fresh(workspace, tmp_path)


@pytest.mark.spawns
def test_the_servers_index_says_so_and_goes_on_once_there_is_room(shop, workspace):
    indexes, usual = Indexes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with full_disk():
        indexes.status(workspace)
    watcher = indexes._followers[workspace].process
    try:
        wait_for(lambda: indexes.status(workspace).get("message", "").endswith(FULL))
        resource.prlimit(watcher.pid, resource.RLIMIT_FSIZE, usual)
        wait_for(lambda: indexes.status(workspace).get("files") == 5, 120)
    finally:
        watcher.kill()


def test_the_disk_fills_during_a_settlement(session, wes, workspace, model):
    model.script("Noted.", "Polars.")
    model.whenever(SETTLEMENT, notes(DECISION, account="Compared libraries."))
    ask(session, SAID)
    keeper = BackgroundSettler(workspace, restarted="9999")
    with full_disk():
        assert (keeper.settle_due(), len(model.requests)) == ([], 1)
    with Disk() as disk, pytest.raises(WesError, match=FULL):
        filling(session, disk, lambda event: isinstance(event, events.RequestStarted))
        session.finish(session.settle())
    session.listeners.clear()
    assert decisions(workspace) == []
    keeper.settle_due()
    wes.ask("Which library?")
    assert (decisions(workspace), wes.cost().usage) == ([DECISION[1]], billed(model))
    assert DECISION[1] in everything(model.requests[-1])


@pytest.mark.spawns
def test_a_real_disk_with_ever_more_room(model, tmp_path, request):
    (disk := tmp_path / "disk").mkdir()
    private = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=8m none "$0" && exec "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("No private mount is allowed here.")
    long = "A costly answer. " * 2000 + "The end."
    model.whenever("At length", long)
    for phrase, step in {"Go on.": "Going on.", "tool_result": "All done.", "": Reply("First", [EDIT])}.items():
        model.whenever(phrase, step)
    command = [*private, sys.executable, "-m", "tests.support.disks", disk, str(52 * 1024)]
    environment = {**os.environ, "WES_HOME": str(disk / "home"), "PYTHONPATH": str(request.config.rootpath)}
    report = json.loads(subprocess.check_output(command, env=environment))
    for each in report["rounds"]:
        asked = each["tight"][0]
        assert asked["out"] == "First\nAll done.\n" or re.search(f"{FULL}|No space left", asked["err"])
        assert "unexpectedly" not in str(each)
        assert ([result["code"] for result in each["roomy"]], each["is_undone"]) == ([0, 0], True)
    assert {each["tight"][0]["code"] for each in report["rounds"]} == {0, 1}
    assert [long in result["out"] for result in report["last"]] == [True, True]
    assert (report["cost"]["usage"]["output"], report["cost"]["incomplete"]) == (billed(model).output, 0)
