"""Compaction, behind the real SDKs and the strict stand-in."""

import random
import threading

import pytest

from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.events import Compacted
from tests.standin import Fail, Reply
from tests.support.asking import (
    SETTLEMENT,
    SUMMARY,
    ask,
    billed,
    everything,
    notes,
    results,
    set_settings,
    sizes,
    texts,
)
from tests.support.jupyter import wait_for

GIST = "The user asked about the logs, and each of those requests is finished."
RULE = "Never use pandas, because it was too slow."


def read(page, thinking="bound to this epoch"):
    lines = {"start_line": page * 150 + 1, "end_line": page * 150 + 150}
    return Reply(tools=[("read", {"path": "log.md", **lines})], thinking=thinking)


def write_log(shop, pages):
    (shop / "log.md").write_text("".join(f"entry {n:05} of the log was written\n" for n in range(pages * 150)))


@pytest.fixture(autouse=True)
def long_log(shop, model):
    write_log(shop, pages=17)
    set_settings("compact_at = 8000")
    model.whenever(SUMMARY, GIST)
    model.whenever(SETTLEMENT, notes())


def talk(session, model, turns, first=0):
    for page in range(first, first + turns):
        model.script(read(page), f"Answer {page}.")
        assert ask(session, f"What is on page {page}?").answer == f"Answer {page}."


def compactions(session):
    return [step for turn in session.transcript.turns for step in turn.steps if isinstance(step, Compacted)]


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "deepseek:deepseek-flash"])
def test_it_keeps_by_kind_breaks_the_cache_once_and_is_on_the_ledger(session, wes, workspace, model, use_model, name):
    use_model(name)
    model.script(Reply(tools=[("read", {"path": "missing.py"})]), "Noted.")
    ask(session, RULE)
    talk(session, model, 7)
    (compaction,), last = compactions(session), everything(model.requests[-1])
    assert compaction.after < compaction.before / 2
    assert all(part in last for part in (RULE, GIST, "are finished", "There is no file missing.py", "Turn 2: read log"))
    assert "entry 00001" not in last
    requests = [request for turn in session.transcript.turns for request in turn.requests]
    assert [r.cache_miss for r in requests if r.cache_miss] == ["compaction replaced the history"]
    assert [r.usage.cache_hit_rate > 0.85 for r in requests if r.purpose != "answer"] == [True, True]
    assert wes.cost().usage.to_json() == billed(model).to_json()
    reopened = Session.named(workspace, "test")
    reopened.refresh()
    assert reopened.transcript == session.transcript


def test_recall_gives_the_original_even_after_the_file_has_changed(shop, session, model):
    talk(session, model, 7)
    (shop / "log.md").write_text("gone")
    calls = [{"turn": 1, "text": "read log"}, {"text": "entry 00007"}, {"turn": 99}]
    model.script(Reply(tools=[("call_tool", {"name": "recall", "arguments": each}) for each in calls]), "There.")
    ask(session, "what was on the first page?")
    whole, found, missing = results(model.requests[-1])
    assert all(f"entry {n:05} of" in whole for n in range(150))
    assert found == "Turn 1, read log.md start_line=1 end_line=150: entry 00007 of the log was written"
    assert missing == "There are turns 1 to 8."


def test_one_long_turn_is_compacted_between_its_calls(session, model):
    model.script(*map(read, range(16)), "All read.")
    assert ask(session, "Read all of the log.").answer == "All read."
    assert 2 <= len(compactions(session)) <= 4
    assert max(sizes(model)) < 8500
    assert "Read all of the log." in texts(model.requests[-1])
    assert "entry 02399" in results(model.requests[-1])[0]
    assert session.finish(session.settle()).up_to == 1


@pytest.mark.parametrize(
    "summary",
    [
        Fail(400),
        "I'm sorry, but I cannot summarise this conversation.",
        "OK.",
        "and " * 3000,
        Reply(tools=[("read", {"path": "log.md"})]),
    ],
)
def test_it_works_when_the_summary_fails_or_is_useless(session, model, summary):
    model.whenever(SUMMARY, summary)
    model.whenever(SETTLEMENT, summary)
    model.script("Noted, polars it is.")
    ask(session, RULE)
    talk(session, model, 7)
    (compaction,) = compactions(session)
    assert compaction.kept.summary_fault
    assert all(part in everything(model.requests[-1]) for part in (RULE, "Noted, polars it is."))


def test_code_that_compaction_removed_is_sent_again(session, model):
    model.script("Noted.")
    ask(session, "Never round in `total`.")
    talk(session, model, 7)
    model.script("Fine.")
    ask(session, "speed up `total`")
    assert everything(model.requests[-1]).count("return sum(prices)") == 1


def test_a_refusal_as_too_long_compacts_and_lowers_the_threshold_for_good(session, model):
    set_settings("")
    model.window, model.models = 9000, None  # It does not tell its window beforehand.
    talk(session, model, 14)
    assert [text.split(":")[0] for text in model.rejections] == ["prompt is too long"]
    assert compactions(session)[0].cause == "the prompt was too long"
    model.rejections.clear()


def test_it_never_loops_on_a_question_that_is_too_long_alone(session, model):
    talk(session, model, 2)
    model.window = 9000
    assert "too long" in ask(session, "word " * 9000).end.message
    assert len(model.rejections) <= 3
    model.rejections.clear()
    talk(session, model, 1)


def test_a_prompt_that_cannot_shrink_is_not_compacted_at_each_request(session, model):
    model.script(*[Reply(tools=[("read", {"symbol": "total"})])] * 6, "Done.")
    assert ask(session, "word " * 8000).answer == "Done."
    assert len(model.requests) == 7


def test_on_request_and_stopped(session, model):
    assert "too short" in run_command(session, "/compact")
    talk(session, model, 4)
    before = list(session.transcript.history)
    model.whenever(SUMMARY, Reply(GIST, hold=threading.Event()))
    pending = session.compact()
    wait_for(lambda: SUMMARY in everything(model.requests[-1]))
    session.stop()
    assert "stopped" in str(pending.exception(10))
    assert session.transcript.history == before
    model.whenever(SUMMARY, GIST)
    assert run_command(session, "/compact").startswith("Compacted from about ")
    assert "too short" in [run_command(session, "/compact") for _ in range(2)][-1]  # The first may drop a recent turn.
    talk(session, model, 1)


def test_an_open_plan_outlasts_it(session, model):
    model.script(Reply(tools=[("plan", {"steps": ["read the log", "tidy `total`"]})]), *map(read, range(7)), "Go on?")
    ask(session, "go")
    talk(session, model, 7)
    assert len(compactions(session)) >= 2
    assert "2. tidy `total`" in everything(model.requests[-1])


@pytest.mark.parametrize("window", [4096, 12_000])
def test_random_conversations_fit_a_small_window_and_stay_valid(shop, session, model, window):
    write_log(shop, pages=50)
    set_settings(f"context_window = {window}")
    chance = random.Random(window)
    for number in range(8):
        for _ in range(chance.randrange(4)):
            calls = [call for _ in range(chance.randrange(1, 4)) for call in read(chance.randrange(50)).tools]
            model.script(Reply("Looking." * chance.randrange(2), tools=calls, thinking="hm"))
        if number == 4:
            model.script(
                Reply(tools=[("plan", {"steps": ["`checkout`"]})]), read(1), Reply(tools=[("plan", {"done": "Ok."})])
            )
        model.script("word " * chance.randrange(1, 100))
        assert ask(session, f"Never use lib{number}. Explain `checkout`.").end.outcome == "answered"
    assert (
        max(size + request["max_tokens"] for size, request in zip(sizes(model), model.requests, strict=True)) <= window
    )
    assert all(f"Never use lib{number}." in everything(model.requests[-1]) for number in range(8))
    assert all(compaction.after < compaction.before for compaction in compactions(session))


def test_an_unread_result_stays_whole_beside_a_huge_question(session, model):
    model.script(*map(read, range(5)), "Done.")
    ask(session, "word " * 6000)
    assert compactions(session)
    assert all("cut for space" not in everything(request) for request in model.requests)


def test_a_question_that_can_never_fit_costs_no_compaction(session, model):
    set_settings("context_window = 32000")
    talk(session, model, 4)
    assert "window holds 32,000" in ask(session, "word " * 40_000).end.message
    assert len(model.requests) == 8
