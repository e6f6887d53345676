"""The plan and explore tools."""

import threading

import pytest

from jupyter_wes.agent.session import Session
from jupyter_wes.agent.tools import planning
from jupyter_wes.agent.tools.reading import READING_TOOLS
from jupyter_wes.context.items import Selection, Steering
from tests.standin import Fail, Reply
from tests.support.asking import ask, billed, everything, results, set_settings, sizes, texts
from tests.support.jupyter import wait_for

READ = ("read", {"symbol": "archive"})


def plan(**arguments):
    return Reply(tools=[("plan", arguments)], thinking="bound to this epoch")


def test_each_step_starts_from_the_plan_the_record_and_its_own_slice(session, workspace, model):
    steps = ["change `Battery.charge`", "change `total`"]
    model.script(
        "Noted.", plan(steps=steps), Reply(tools=[READ]), plan(done="It takes volts."), plan(done="Ok."), "All."
    )
    ask(session, "Never use floats.")
    turn = ask(session, "rework the shop")
    first, second = everything(model.requests[2]), everything(model.requests[4])
    assert ("UNRELATED BATTERY" in first, "def total" in first) == (True, False)
    assert all(part in second for part in ("Never use floats.", "rework the shop", "It takes volts.", "def total"))
    assert "UNRELATED" not in second
    assert [message["role"] for message in model.requests[4]["messages"]] == ["user", "user"]
    assert (turn.answer, turn.plan.finished) == ("All.", 2)
    assert turn.requests[1].cache_miss == "step 1 of the plan replaced the history"
    reopened = Session.named(workspace, "test")
    reopened.refresh()
    assert reopened.transcript == session.transcript


def test_thirty_steps_stay_near_8000_tokens_each(shop, session, model):
    body = "".join(f"    total_{n} = compute(amount, {n}) + offset * {n}\n" for n in range(60))
    source = "".join(f"def part_{n}(amount):\n{body}    return part_{n + 1}(amount)\n" for n in range(31))
    (shop / "parts.py").write_text(source)
    outcome = "The signature now takes a currency, and each of its callers passes one along. " * 6
    model.script(plan(steps=[f"add a currency parameter to `part_{n}`" for n in range(30)]))
    for n in range(30):
        model.script(Reply(tools=[READ]), plan(done=f"{n}: {outcome}"))
    model.script("Finished.")
    assert ask(session, "add a currency everywhere").answer == "Finished."
    assert max(sizes(model)) < 8000
    last_step = texts(model.requests[-2])[0]
    assert all(f"[done] add a currency parameter to `part_{n}` -> {n}: The signature" in last_step for n in range(29))
    assert f"28: {outcome.strip()}" in last_step


def test_a_plan_waits_for_the_user_and_can_be_revised(session, model):
    model.script(plan(steps=["one", "two"]), "Which currency?", plan(done="Euros.", steps=["`total`", "three"]), "Hm.")
    ask(session, "go")
    turn = ask(session, "euros")
    assert [(step.text, step.outcome) for step in turn.plan.steps] == [
        ("one", "Euros."),
        ("`total`", None),
        ("three", None),
    ]
    assert texts(model.requests[-1])[-1].startswith("Carry out step 2 of 3: `total`")


def test_a_failed_step_is_taken_up_where_it_was(session, model):
    model.script(plan(steps=["one"]), Fail(400), plan(done="Yes."), "Finished.")
    assert ask(session, "go").end.outcome == "failed"
    assert session.finish(session.retry()).answer == "Finished."
    assert model.requests[1] == model.requests[2]


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ([{}], "Give steps, or done."),
        ([{"done": "x"}], "No step is open"),
        ([{"steps": [1]}], "must be of type string"),
        ([{"steps": ["x"] * 61}], "60 steps at most"),
        ([{"steps": ["a", "b"]}, {"done": "unseen"}], "has not begun"),
    ],
)
def test_a_bad_plan_is_an_error(session, model, calls, message):
    model.script(Reply(tools=[("plan", arguments) for arguments in calls]), "Oh.")
    assert message in list(ask(session, "go").results.values())[-1].text


def test_planning_again_and_again_meets_the_step_limit(session, model):
    set_settings("step_limit = 4")
    model.script(*[plan(steps=["one"])] * 4)
    assert ask(session, "go").end.limits == ("step_limit",)


EXPLORE = Reply(tools=[("explore", {"question": "what does `Battery.charge` do?"})])


def test_exploring_returns_only_the_conclusion_and_is_on_the_ledger(session, wes, model):
    model.script(EXPLORE, Reply("Reading.", tools=[READ], thinking="hm"), "It returns a string.", "A string.")
    turn = ask(session, "a private question")
    assert "a private question" not in everything(model.requests[2])
    assert all(part in everything(model.requests[2]) for part in ("UNRELATED BATTERY", "UNRELATED ARCHIVE"))
    assert {tool["name"] for tool in model.requests[1]["tools"]} == {tool.name for tool in READING_TOOLS}
    assert not any(tool.acts for tool in READING_TOOLS)
    assert results(model.requests[3]) == ["It returns a string."]
    assert "UNRELATED" not in everything(model.requests[3])
    assert turn.answer == "A string."
    assert [row["purpose"] for row in wes.ledger().rows] == ["answer", "explore", "explore", "answer"]
    assert turn.spending.usage == wes.cost().usage == billed(model)
    assert model.usages[3]["cache_read_input_tokens"] == sizes(model)[0]
    assert not any(request.cache_miss for request in turn.requests)


def test_an_explorer_that_never_concludes_is_ended(session, model, monkeypatch):
    monkeypatch.setattr(planning, "MAX_REQUESTS", 3)
    model.script(EXPLORE, *[Reply(tools=[READ])] * 3, "I could not tell.")
    assert ask(session, "go").answer == "I could not tell."
    assert "Give your conclusion now" in texts(model.requests[3])[-1]
    assert "did not come to a conclusion. It had tried: read archive" in results(model.requests[4])[0]


def test_stop_ends_an_exploration_and_the_conversation_goes_on(session, wes, model):
    model.script(Reply(tools=[READ, *EXPLORE.tools]), Reply("Half of it, then more.", hold=threading.Event()), "On.")
    pending = session.ask("go")
    wait_for(lambda: len(model.usages) == 2 and wes.cost().usage.prompt == billed(model).prompt)
    session.stop()
    turn = pending.result(10)
    assert (turn.answer, [result.is_error for result in turn.results.values()]) == ("", [False, True])
    assert (wes.cost().requests, wes.cost().incomplete) == (2, 1)
    assert ask(session, "next").answer == "On."


def test_steps_keep_the_request_and_the_selection_that_the_plan_serves(session, model):
    selection = Selection("shop/payments.py", None, 16, 16, 'return "UNRELATED BATTERY"')
    model.script(plan(steps=["one", "two", "three"]), plan(done="First."), "A or B?")
    ask(session, "word " * 3000 + "and mind the ZEBRA", steering=Steering("files", selection=selection))
    model.script(plan(steps=["last"]), "Hm.")
    turn = ask(session, "B, and skip the rest")
    assert [step.outcome for step in turn.plan.steps] == ["First.", None]
    sent = everything(model.requests[-1])
    assert all(part in sent for part in ("mind the ZEBRA", "B, and skip the rest", "UNRELATED BATTERY", "-> First."))
    assert "class Card(Pay)" not in sent


def test_a_limit_pauses_an_exploration_which_then_goes_on_where_it_was(session, model):
    set_settings("step_limit = 3")
    model.script(EXPLORE, Reply(tools=[READ]), Reply(tools=[READ]), "The conclusion.", "Answered.")
    assert (ask(session, "go").end.outcome, len(model.requests)) == ("paused", 3)
    assert session.finish(session.retry()).answer == "Answered."
    assert (len(model.requests[3]["messages"]), results(model.requests[4])) == (5, ["The conclusion."])
