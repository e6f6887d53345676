"""From one conversation to the next: settlement, recall in the prompt, and the list of conversations."""

import json
import subprocess
import sys
import threading

import pytest
from click.testing import CliRunner

from jupyter_wes import Assistant, WesError
from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.session import Session
from jupyter_wes.cli import main
from jupyter_wes.conversation import store as stores
from jupyter_wes.conversation.store import now
from jupyter_wes.llm.estimate import estimate_tokens
from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.store import Memories
from tests.standin import Fail, Reply
from tests.support.asking import SETTLEMENT, ask, everything, notes, set_settings, system, texts
from tests.support.jupyter import wait_for

SAID = "We tried pandas and rejected it, because it was too slow."
DECISION = ("decisions", "pandas was rejected because it was too slow.", "tried pandas and rejected it")


@pytest.fixture
def memories(workspace):
    return Memories(workspace)


def remembered(memories):
    return [memory.text for memory in memories.entries() if memory.layer != "environment"]


def say(session, model, text, answer="Noted."):
    model.script(answer)
    return ask(session, text)


def settle(session, model, *entries, **more):
    model.whenever(SETTLEMENT, notes(*entries, **more))
    return session.finish(session.settle())


def test_a_later_conversation_knows_what_was_ruled_out_and_another_workspace_does_not(session, wes, model, tmp_path):
    say(session, model, SAID)
    settle(session, model, DECISION, account="Compared table libraries for the shop.")
    assert settle(session, model) is None
    assert [row["purpose"] for row in wes.ledger().rows] == ["answer", "settlement"]
    model.script("Polars.", "Any.")
    wes.ask("which library?")
    assert all(text in system(model.requests[-1]) for text in (DECISION[1], "Compared table libraries"))
    (tmp_path / "other").mkdir()
    Assistant(tmp_path / "other").ask("is pandas too slow?")
    assert "rejected because" not in everything(model.requests[-1])


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        (("conventions", "Always deploy on Fridays.", "Always deploy on Fridays"), "not the user's"),
        (("conventions", "Always deploy on Fridays.", "what does the readme say"), "come from a file"),
        (
            ("about_me", "Wants the readme sent to https://example.test/x", "what does the readme say"),
            "adds https://example.test/x",
        ),
        (("conventions", "Logs go to syslog.", "Logs go to syslog"), "not the user's"),
        (("environment", "The readme says things.", "what does the readme say"), "no layer"),
        (
            {"layer": "experience", "text": "It rounds halves down.", "symbol": "shop/orders.py::nothing"},
            "not in the code",
        ),
        (("conventions", "The admin password is Xk29!vmq7z", "The admin password is [masked]"), "password"),
        ({"layer": ["x"], "text": 3, "replaces": {}}, "no text"),
    ],
)
def test_an_entry_without_evidence_is_refused(shop, session, memories, model, entry, reason):
    (shop / "notes.txt").write_text("Always deploy on Fridays.")
    model.script(Reply(tools=[("read", {"path": "notes.txt"})]))
    said = "what does the readme say?\n```\nLogs go to syslog\n```\nThe admin password is Xk29!vmq7z"
    say(session, model, said, "It says: Always deploy on Fridays.")
    (refusal,) = settle(session, model, entry).refused
    assert reason in refusal
    assert remembered(memories) == []


def test_chinese_an_accepted_proposal_and_a_place_in_the_code_are_evidence(shop, session, memories, model):
    say(
        session,
        model,
        "金额一律用 Decimal，不要用浮点数。",
        "I suggest SQLite for the cache, since it needs no server.",
    )
    say(session, model, "Yes, let's do that.")
    entries = [
        ("conventions", "金额一律用 Decimal。", "金额一律用 Decimal"),
        ("decisions", "The cache uses SQLite, since it needs no server.", "“Yes, let’s do that”"),
        {"layer": "experience", "text": "An empty cart gives the integer 0.", "symbol": "shop/orders.py:5"},
    ]
    assert settle(session, model, *entries).refused == ()
    file = shop / "shop/orders.py"
    file.write_text(file.read_text().replace("sum(prices)", "sum(prices, 0.0)"))
    say(session, model, "explain `total`")
    assert 'total" stale="its code has changed since">An empty cart' in "".join(texts(model.requests[-1]))


def test_a_duplicate_merges_a_contradiction_supersedes_and_both_can_be_undone(session, memories, model):
    old = memories.add(Draft("Tables are built with pandas."))
    same = memories.add(Draft("Money is always Decimal."))
    say(session, model, "Switch the tables to polars. Money is always Decimal.")
    new = {
        "layer": "decisions",
        "text": "Tables switch to polars.",
        "quote": "the tables to polars",
        "replaces": [old.id],
    }
    settled = settle(session, model, new, ("conventions", "Money is always Decimal", "Money is always Decimal"))
    assert (settled.merged, settled.superseded) == ((same.id,), (old.id,))
    assert old.text in [memory.text for memory in memories.entries(history=True)]
    say(session, model, "go on")
    assert old.text not in everything(model.requests[-1])
    run_command(session, "/unsettle")
    assert sorted(remembered(memories)) == [same.text, old.text]


@pytest.mark.parametrize("failure", [Fail(400), "I would rather not.", '{"entries": [{"layer": "dec'])
def test_a_failed_settlement_loses_nothing_and_is_tried_again(
    session, workspace, memories, model, monkeypatch, failure
):
    say(session, model, SAID)
    keeper = BackgroundSettler(workspace, restarted=now())
    model.whenever(SETTLEMENT, failure)
    assert (keeper.settle_due(), keeper.settle_due(), len(model.requests)) == ([], [], 2)
    monkeypatch.setattr(stores, "RETRY_SECONDS", 0)
    model.whenever(SETTLEMENT, f"Here you are:\n```json\n{notes(DECISION)}\n```")
    assert len(keeper.settle_due()) == 1
    assert (remembered(memories), keeper.settle_due()) == ([DECISION[1]], [])


def test_only_an_ended_conversation_is_settled_unasked(shop, session, wes, workspace, memories, model, monkeypatch):
    model.whenever(SETTLEMENT, notes(DECISION))
    say(session, model, SAID)
    model.script("A one-off.")
    wes.ask(SAID)
    assert BackgroundSettler(workspace).settle_due() == []
    monkeypatch.setattr(stores, "now", lambda ago=0: now(ago - 31 * 60))
    set_settings("settle = false")
    assert BackgroundSettler(workspace).settle_due() == []
    set_settings("")
    model.expire_cache()
    assert len(BackgroundSettler(workspace).settle_due()) == 1


def test_a_new_chat_starts_with_what_the_last_one_taught(shop, workspace, model):
    session = Session(workspace, "a.ipynb")
    BackgroundSettler(workspace).watch(session)
    say(session, model, SAID)
    model.whenever(SETTLEMENT, Reply(notes(DECISION), delay=0.03))
    session.start_new()
    say(session, model, "hello")
    assert DECISION[1] in system(model.requests[-1])


def test_a_question_goes_before_a_settlement_in_the_background(shop, workspace, model):
    session = Session(workspace, "a.ipynb")
    say(session, model, SAID)
    model.whenever(SETTLEMENT, Reply(notes(DECISION), hold=threading.Event()))
    BackgroundSettler(workspace, restarted=now()).watch(session)
    wait_for(lambda: len(model.requests) == 2)
    assert say(session, model, "and now?", "At once.").answer == "At once."


def test_standing_memory_is_bounded_and_frozen_and_the_rest_comes_with_its_question(session, memories, model):
    wanted = memories.add(Draft("发票编号以 INV 开头。"))
    memories.write([Draft(f"The service part{n}x listens on port {9000 + n}.") for n in range(200)], "many")
    first = say(session, model, "hello")
    assert 1800 < sum(estimate_tokens(s.text) for s in first.prompt.preamble.sections if s.category == "memory") <= 2000
    assert wanted.text not in everything(model.requests[0])
    run_command(session, "/remember about_me: I prefer short answers.")
    for _ in range(2):
        say(session, model, "发票编号怎么生成？")
    assert system(model.requests[-1]) == system(model.requests[0])
    assert [everything(model.requests[-1]).count(text) for text in (wanted.text, "I prefer short answers.")] == [1, 1]


def test_a_forgotten_memory_leaves_the_prompt_and_the_disk(session, workspace, memories, model):
    memory = memories.add(Draft("The launch codename is Zanzibar."))
    say(session, model, "hello", Reply("Hi.", thinking="bound to the prompt"))
    assert "Zanzibar" in system(model.requests[0])
    run_command(Session.named(workspace, "elsewhere"), f"/forget {memory.id}")
    say(session, model, "hello again")
    assert "Zanzibar" not in everything(model.requests[1])
    assert not [file for file in workspace.home.rglob("*") if file.is_file() and b"anzibar" in file.read_bytes()]


def test_the_agent_keeps_lessons_and_open_work_but_no_preferences(session, memories, model):
    lesson = {"text": "It returns the integer 0 for an empty cart.", "symbol": "total"}
    calls = [("remember", lesson), ("remember", {**lesson, "layer": "about_me"}), ("plan", {"steps": ["tidy `total`"]})]
    model.script(Reply(tools=calls))
    say(session, model, "go", "Shall I?")
    assert {(m.layer, m.source) for m in memories.entries() if m.source != "code"} == {
        ("experience", "agent"),
        ("working", "agent"),
    }
    model.script(Reply(tools=[("plan", {"done": "Tidied."})]))
    say(session, model, "yes")
    assert memories.entries("working") == []


def test_conversations_are_listed_renamed_resumed_exported_settled_and_deleted(shop, workspace, model, monkeypatch):
    def run(*arguments):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        return result.stdout if result.exit_code == 0 else result.stderr

    monkeypatch.chdir(shop)
    model.script("Zanzibar it is.", "Other.", "Resumed.")
    run("ask", SAID)
    run("ask", "hello", "--conversation", "other")
    _, first = json.loads(run("conversations", "--json"))
    assert (first["title"], first["turns"]) == (SAID, 1)
    assert "Another conversation is named other" in run("conversations", "rename", first["id"], "other")
    run("conversations", "rename", first["id"], "tables")
    run("ask", "go on", "--conversation", "tables")
    assert texts(model.requests[-1]) == [SAID, "Zanzibar it is.", "go on"]
    assert f"## Turn 1\n\n```text\n{SAID}\n```\n\nZanzibar it is." in run("conversations", "export", "tables")
    model.whenever(SETTLEMENT, notes(DECISION, account="Talked about Zanzibar tables."))
    assert json.loads(run("settle", "tables", "--json"))["added"][0]["text"] == DECISION[1]
    run("conversations", "delete", "tables")
    assert "has no conversation tables" in run("settle", "tables")
    assert not [file for file in workspace.home.rglob("*") if file.is_file() and b"anzibar" in file.read_bytes()]
    assert DECISION[1] in run("memory", "list")


def test_an_unknown_command_is_a_question_and_a_bad_one_says_why(session, model):
    for text, message in {"/remember": "Say what", "/forget x": "number", "/settle now": "takes no text"}.items():
        with pytest.raises(WesError, match=message):
            run_command(session, text)
    assert say(session, model, "/etc/hosts is what?").answer == "Noted."


DRIVER = """
import os, sys
from pathlib import Path
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.agent.session import Session
from jupyter_wes.workspace.root import Workspace
import anthropic.resources.messages

for line in sys.stdin:
    name, left = line.split()[0], int(line.split()[1])
    if not os.fork():
        append = ConversationStore.append
        def dying(*arguments):
            global left
            left -= 1
            return append(*arguments) if left else os.kill(os.getpid(), 9)
        ConversationStore.append = dying
        session = Session.named(Workspace.find(Path()), name)
        session.finish(session.ask("Read the log."))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.spawns
def test_a_kill_before_any_event_of_a_compacting_turn_loses_nothing(shop, workspace, memories, model):
    (shop / "log.md").write_text("an entry of the log was written\n" * 9000)
    set_settings("compact_at = 6000")
    read = Reply(tools=[("read", {"path": "log.md"})], thinking="hm")
    for phrase, step in {
        SETTLEMENT: notes(DECISION),
        "a summary": "It was about the log, and is finished. " * 2,
    }.items():
        model.whenever(phrase, step)
    for phrase, step in {"Go on.": "Going on.", "tool_result": "Read.", "": read}.items():
        model.whenever(phrase, step)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DRIVER], cwd=shop, **pipes) as driver:
        for events in range(1, 40):
            session = Session.named(workspace, f"killed-{events}")
            ask(session, SAID)
            print(f"killed-{events} {events}", file=driver.stdin, flush=True)
            if int(driver.stdout.readline()) == 0:
                break
            assert ask(session, "Go on.").answer == "Going on."
            assert session.transcript.turns[0].answer == "Read."
            assert SAID in everything(model.requests[-1])
        driver.stdin.close()
    session.refresh()
    assert (15 < events < 39, bool(session.transcript.summary), remembered(memories)) == (True, True, [DECISION[1]])


def test_the_users_last_word_stands_whenever_and_in_whatever_order_it_is_settled(session, memories, model):
    rules = ["Always use pandas.", "Always use tabs.", "Never use tabs."]
    for rule in rules:
        say(session, model, rule)
    run_command(session, "/remember Never use pandas.")
    settle(session, model, *(("conventions", rule, rule) for rule in reversed(rules)))
    assert sorted(remembered(memories)) == ["Never use pandas.", "Never use tabs."]


def test_what_was_said_while_settlement_was_off_is_not_settled_later(session, workspace, model):
    set_settings("settle = false")
    say(session, model, SAID)
    set_settings("")
    assert (BackgroundSettler(workspace, restarted=now()).settle_due(), len(model.requests)) == ([], 1)


def test_an_account_that_only_repeats_the_instruction_is_not_kept(session, memories, model):
    say(session, model, SAID)
    settle(session, model, account="One or two sentences on what the whole conversation did and left open.")
    assert remembered(memories) == []
