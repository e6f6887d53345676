"""The loop behind the real SDK. Only the model is a stand-in."""

import json
import subprocess
import sys
import threading

import pytest
from filelock import FileLock

from jupyter_wes import BusyError, NoModelError, WesError
from jupyter_wes.agent import turn as turns
from jupyter_wes.agent.session import Session
from jupyter_wes.agent.tools import reading
from jupyter_wes.agent.tools.registry import TOOLS
from jupyter_wes.context.items import Steering
from jupyter_wes.graph import indexer
from jupyter_wes.graph.store import graph_file
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import read_document
from tests.standin import Fail, Reply
from tests.support.asking import ask, ask_and_answer, billed, texts
from tests.support.jupyter import wait_for
from tests.support.projects import write_notebook

READ = ("read", {"symbol": "archive"})


def test_the_request_carries_the_slice_and_the_bill_is_the_reported_usage(shop, wes, model):
    model.script(Reply("Looking.", tools=[("list_files", {})], thinking="hm"), "Two callers.")
    answer = wes.ask("what breaks if I change `checkout`?")
    code, question = texts(model.requests[0])
    assert question == "what breaks if I change `checkout`?"
    assert "def checkout" in code
    assert "post_order\n    return checkout(" in code
    assert "UNRELATED" not in code
    assert answer.answer == "Looking.\n\nTwo callers."
    usage = billed(model)
    assert answer.usage == wes.cost().usage == usage
    dollars = (usage.input * 2 + usage.cache_read * 0.1 + usage.cache_write * 2.5 + usage.output * 10) / 1e6
    assert answer.cost == wes.cost().cost == pytest.approx(dollars)


def test_each_request_reads_all_of_the_last_from_the_cache(shop, wes, model):
    many_calls = Reply(tools=[READ] * 15, thinking="more blocks than the cache looks back")
    model.script(many_calls, "One.", Reply("Two.", thinking="again"), "Three.")
    for question in ("explain `checkout`", "and `total`?", "`checkout` again"):
        wes.ask(question, conversation="c")
    prompts = [
        u["input_tokens"] + u["cache_read_input_tokens"] + u["cache_creation_input_tokens"] for u in model.usages
    ]
    assert [usage["cache_read_input_tokens"] for usage in model.usages] == [0, *prompts[:-1]]
    assert json.dumps(model.requests[-1]).count("def checkout") == 1


def test_changed_code_is_sent_again(shop, session, model):
    model.script("One.", "Two.", "Undone.")
    ask(session, "`total`")
    file = shop / "shop/orders.py"
    file.write_text(file.read_text().replace("sum(prices)", "max(prices)"))
    assert [item.name for item in ask(session, "`total`").chosen.items] == ["total"]
    file.write_text(file.read_text().replace("max(prices)", "sum(prices)"))
    assert "sum(prices)" in ask(session, "`total`").chosen.items[0].text


@pytest.mark.parametrize("by_the_user", ["", "# Theirs\n"])
def test_the_model_is_told_of_the_users_changes_but_not_of_its_own(shop, session, model, by_the_user):
    change = ("edit", {"path": "shop/orders.py", "old": "def total", "new": "    prices = list(prices)", "add": True})
    model.script(Reply(tools=[change]), "Done.", "You are welcome.")
    ask_and_answer(session, "Make `total` take any iterable", "accepted")
    file = shop / "shop/orders.py"
    assert "def total(prices):\n    prices = list(prices)\n    return" in file.read_text()
    file.write_text(file.read_text() + by_the_user)
    ask(session, "Thanks")
    assert ("Changed since you saw it: total" in json.dumps(model.requests[-1])) == bool(by_the_user)


def test_a_follow_up_does_not_keep_a_guess_that_the_turn_passed_over(shop, session, model):
    (shop / "sync.py").write_text("def retry_failed_upload(): ...\n")
    model.script(Reply(tools=[("edit", {"path": "new.py", "new": "x = 1"})]), "Done.", "Done again.")
    first = ask_and_answer(session, "Retry each failed upload twice", "accepted")
    assert first.chosen.seeds == ("sync.py::retry_failed_upload",)
    assert ask(session, "same for downloads").chosen.seeds == ()


def test_the_model_is_told_where_its_last_cell_has_gone(shop, session, model):
    def view():
        return NotebookView("n.ipynb", read_document(shop / "n.ipynb"))

    write_notebook(shop / "n.ipynb", "a = 1")
    model.script(Reply(tools=[("insert_cells", {"after": 1, "sources": ["b = a"]})]), "Done.", "Fine.")
    ask_and_answer(session, "Copy it", "accepted", notebook=view())
    saved = json.loads((shop / "n.ipynb").read_text())
    saved["cells"].insert(0, saved["cells"][0] | {"id": "theirs", "source": "c = 3"})
    (shop / "n.ipynb").write_text(json.dumps(saved))
    ask(session, "And again", notebook=view())
    assert "your cell 2 is now cell 3" in json.dumps(model.requests[-1])


def test_the_prompt_is_replayed_after_an_upgrade_and_thinking_dropped_after_a_model_switch(session, model, monkeypatch):
    model.script(Reply("One.", thinking="bound to the prompt"), "Two.", "Three.")
    ask(session, "one")
    monkeypatch.setattr(turns, "SYSTEM_PROMPT", "A newer prompt.")
    ask(session, "two")
    assert model.requests[1]["system"] == model.requests[0]["system"]
    monkeypatch.setenv("WES_MODEL", "claude-haiku-5-5")
    ask(session, "three")
    assert model.requests[2]["system"][0]["text"].startswith("A newer prompt.")
    assert texts(model.requests[2]) == ["one", "One.", "two", "Two.", "three"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fail(429, "rate_limit_error", retry_after=0), "rate limit"),
        (Fail(529, "overloaded_error"), "overloaded"),
        (Fail(500, message="boom"), "The provider failed: boom"),
        (Reply("Half an answer", error="overloaded_error"), "overloaded"),
        (Reply("Half an answer", cut="drop"), "connection dropped"),
        (Reply(tools=[READ], cut="clean"), "connection dropped"),
    ],
)
def test_a_passing_fault_is_retried_and_then_reported_with_the_text_kept(session, wes, model, fault, message):
    model.script(fault, fault, fault, fault, "Whole.")
    failed = ask(session, "explain `total`")
    assert (failed.end.outcome, failed.answer, failed.results) == ("failed", "", {})
    assert message in failed.end.message
    retried = session.finish(session.retry())
    assert (retried.question, retried.answer, retried.end.outcome) == ("explain `total`", "Whole.", "answered")
    assert model.requests[-1] == model.requests[0]
    assert (wes.cost().requests, wes.cost().incomplete) == (5, 4)
    assert wes.cost().usage == session.transcript.spending.usage
    assert wes.cost().cost == pytest.approx(session.transcript.spending.cost)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fail(404, "not_found_error"), "does not know the model claude-sonnet-5-6"),
        (Fail(400, "invalid_request_error", "prompt is too long: 9 > 8"), "Start a new one"),
        (Reply("No.", stop_reason="refusal"), "declined"),
    ],
)
def test_a_lasting_fault_is_not_retried_and_its_question_is_not_sent_again(session, model, fault, message):
    model.script(fault, "Fine.")
    assert message in ask(session, "first").end.message
    assert ask(session, "second").answer == "Fine."
    assert texts(model.requests[1]) == ["second"]


def test_no_key_is_ever_stored_or_shown(shop, wes, workspace, model, monkeypatch):
    model.script("Fine.", Fail(400, message=f"bad {model.api_key}"))
    wes.ask("one")
    with pytest.raises(WesError, match=r"bad \[key\]"):
        wes.ask("two")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-sentinel-wrong")
    with pytest.raises(WesError, match=r"refused the key\. Check ANTHROPIC_API_KEY\.$"):
        wes.ask("three")
    assert (wes.cost().requests, wes.cost().incomplete) == (3, 1)  # A refused key costs nothing, for sure.
    assert not [file for file in workspace.home.rglob("*") if file.is_file() and b"sentinel" in file.read_bytes()]


def test_an_endpoint_that_is_down(shop, wes, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "any")
    with pytest.raises(WesError, match=r"Cannot reach the model at 127\.0\.0\.1:9"):
        wes.ask("hi")


def test_stop_keeps_what_was_read_and_what_was_billed(session, wes, model):
    model.script(Reply("The first half and then the second half.", hold=threading.Event()), "Going on.")
    pending = session.ask("explain")
    seen = wait_for(lambda: session.transcript.turns[-1].draft)
    session.stop()
    turn = pending.result(10)
    assert turn.end.outcome == "stopped"
    assert turn.answer.startswith(seen)
    assert "second half" not in turn.answer
    assert (wes.cost().incomplete, wes.cost().usage.prompt) == (1, billed(model).prompt)
    ask(session, "go on")
    assert texts(model.requests[1]) == ["explain", turn.answer, "go on"]


def test_stop_ends_a_silent_request_and_meanwhile_the_conversation_is_busy(session, workspace, model):
    model.script(Fail(500, hold=threading.Event()))
    pending = session.ask("hello")
    wait_for(lambda: model.requests)
    for caller in (session, Session.named(workspace, "test")):
        with pytest.raises(BusyError):
            caller.ask("me too")
    session.stop()
    assert pending.result(10).end.outcome == "stopped"


@pytest.mark.spawns
def test_after_a_crash_in_a_tool_the_conversation_goes_on(shop, session, model):
    crash = (
        "import os, jupyter_wes, jupyter_wes.agent.tools.reading as reading\n"
        "reading._read_file = reading._read_symbols = lambda *a, **k: os._exit(9)\n"
        "jupyter_wes.Assistant().ask('first', conversation='test')"
    )
    model.script(Reply(tools=[READ], thinking="hm"), "Recovered.")
    assert subprocess.run([sys.executable, "-c", crash], cwd=shop).returncode == 9
    assert ask(session, "second").answer == "Recovered."
    assert model.requests[1]["messages"][2]["content"][0]["is_error"]
    assert [turn.question for turn in session.transcript.turns] == ["first", "second"]


@pytest.mark.spawns
def test_a_crash_in_mid_stream_leaves_what_was_billed_on_the_meter_and_the_ledger(shop, wes, session, model):
    model.script(Reply("One half and the other half.", hold=threading.Event()))
    ask_it = "import jupyter_wes; jupyter_wes.Assistant().ask('first', conversation='test')"
    with subprocess.Popen([sys.executable, "-c", ask_it], cwd=shop) as process:
        wait_for(lambda: session.refresh() or session.transcript.spending.usage.prompt)
        process.kill()
    assert session.transcript.spending == wes.cost()
    assert (wes.cost().incomplete, wes.cost().usage.prompt) == (1, billed(model).prompt)


def test_what_was_read_of_a_failed_answer_stays_but_is_not_sent(session, model):
    model.script(*[Reply("Some words that were read, and more.", cut="drop")] * 3, "Whole.")
    assert ask(session, "one").steps[-1].text.startswith("Some words")
    ask(session, "two")
    assert texts(model.requests[-1]) == ["one", "two"]


def test_a_call_cut_off_by_the_output_limit_is_not_run(session, model):
    model.script(Reply("Let me", tools=[READ], stop_reason="max_tokens"), "Next.")
    turn = ask(session, "one")
    assert turn.results == {}
    assert "cut off" in turn.steps[-1].text
    assert ask(session, "two").answer == "Next."


def test_a_request_that_cannot_fit_is_not_sent(shop, wes, model, monkeypatch):
    monkeypatch.setenv("WES_CONTEXT_WINDOW", "2000")
    with pytest.raises(WesError, match="window holds 2,000"):
        wes.ask("word " * 3000)
    assert model.requests == []


def test_an_unknown_model_works_and_its_cost_is_unknown(shop, wes, model, monkeypatch):
    monkeypatch.setenv("WES_MODEL", "anthropic:behind-a-gateway")
    model.script("Hello.")
    answer = wes.ask("hi")
    assert (answer.answer, answer.cost, wes.cost().cost) == ("Hello.", None, None)


def test_without_a_key_the_exact_request_is_shown_and_nothing_is_made_up(session, wes, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(NoModelError, match="Set ANTHROPIC_API_KEY"):
        wes.ask("explain `total`")
    turn = ask(session, "explain `total`")
    preview = turn.preview
    assert (turn.answer, model.requests, wes.cost().requests) == ("", [], 0)
    assert preview.cost == pytest.approx(preview.window.used * 2.5 / 1e6)
    monkeypatch.setenv("ANTHROPIC_API_KEY", model.api_key)
    model.script("Now connected.")
    assert session.finish(session.retry()).answer == "Now connected."
    assert model.requests == [preview.body]


def test_a_question_before_the_index_is_ready_is_answered_and_says_so(session, workspace, model, monkeypatch):
    monkeypatch.setattr(indexer, "WAIT_SECONDS", 0.1)
    model.script("From what I can see.")
    with FileLock(f"{graph_file(workspace)}.writer"):
        turn = ask(session, "explain `total`")
    assert turn.answer == "From what I can see."
    assert turn.steps[0].text == indexer.STILL_INDEXING
    assert indexer.STILL_INDEXING in texts(model.requests[0])[0]


def test_the_stored_conversation_is_the_live_one(session, workspace, model):
    model.script(Reply("A", tools=[("search", {"text": "x", "type": "text"})], thinking="t"), "茶 \U0001f375")
    ask(session, "explain `total` \ud83c")
    reopened = Session.named(workspace, "test")
    reopened.refresh()
    assert reopened.transcript == session.transcript


def test_a_question_stopped_before_its_reply_stays_in_the_conversation(session, model):
    model.script(Fail(500, hold=threading.Event()), "Going on.")
    pending = session.ask("first")
    wait_for(lambda: model.requests)
    session.stop()
    pending.result(10)
    ask(session, "go on")
    assert texts(model.requests[1]) == ["first", "go on"]


def test_a_mention_that_gives_nothing_is_told_to_the_user_and_the_model(session, model):
    model.script("Which file?")
    notice = ask(session, "explain @missing.py").steps[0].text
    assert notice.startswith("@missing.py was left out: ")
    assert notice in texts(model.requests[0])[0]


def test_whole_files_for_a_question_that_names_nothing_are_those_found(shop, session):
    (shop / "sync.py").write_text("LIMIT = 3\n\n\ndef retry_upload(): ...\n")
    chosen = session.preview("where do we retry uploads?", steering=Steering("files")).chosen
    assert [item.name for item in chosen.items] == ["sync.py"]


def test_a_question_that_is_typed_again_after_a_passing_fault_is_sent_once(session, model):
    model.script(Fail(429, "rate_limit_error", retry_after=600), "Fine.")
    assert "wait 10 minutes" in ask(session, "hello").end.message
    ask(session, "hello")
    assert texts(model.requests[1]) == ["hello"]


def test_the_tool_that_contributors_are_shown_works(shop, workspace, request, monkeypatch):
    page = (request.config.rootpath / "docs/contributing/extending.md").read_text("utf-8")
    example = dict(vars(reading))
    for block in page.split("```python\n")[1:3]:
        exec(block.partition("```")[0], example)
    monkeypatch.setitem(TOOLS, "count_lines", example["count_lines"])
    example["test_count_lines"](shop, workspace)
    assert example["count_lines"].line == "count_lines(path) in a file"


def test_the_example_for_contributors_runs(session, model, request, capsys):
    page = (request.config.rootpath / "docs/contributing/turn.md").read_text("utf-8")
    example = {}
    exec(page.partition("```python\n")[2].partition("```")[0], example)
    example["test_watch_a_turn"](session, model)
    printed = capsys.readouterr().out.splitlines()
    steps = ["TurnStarted", "EpochStarted", "Proposed", "Decided", "Changing", "Checked", "ToolAnswered", "TurnEnded"]
    assert [line for line in printed if line in steps] == steps
