"""What an administrator fixes, as a kernel gets it from the server."""

import json
import logging
import math
import threading

import pytest
from traitlets.config import Application, Config

from jupyter_wes import LimitError, WesError
from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.events import TextStreamed
from jupyter_wes.conversation.store import now
from jupyter_wes.llm.connecting import connect
from jupyter_wes.llm.providers import known_models
from jupyter_wes.server.configuration import publish_policy, read_form, save_form
from jupyter_wes.workspace.settings import load_settings
from tests.conftest import NOTHING_LISTENS
from tests.standin import Reply
from tests.support.asking import all_results, ask, edit, set_settings

HAIKU, SONNET, OPUS = (f"claude-{name}" for name in ("haiku-4-5-20251001", "sonnet-5-6", "opus-5-6"))


@pytest.fixture
def fix(monkeypatch):
    monkeypatch.setenv("WES_POLICY", "")  # So that it is taken away afterwards.
    return lambda **traits: publish_policy(Application(config=Config(Wes=traits), log=logging.getLogger("test")))


def test_the_endpoint_and_the_models_win_over_the_users_own(session, workspace, model, fix, monkeypatch):
    session.choose(OPUS)
    set_settings(f'model = "{OPUS}"\n[endpoints]\nanthropic = "{NOTHING_LISTENS}"')
    monkeypatch.setenv("WES_BASE_URL", NOTHING_LISTENS)
    fix(base_url=model.url, models=[SONNET, f"anthropic:{HAIKU}", "openai:gpt-5.4"])
    model.script("One.", "Two.")
    ask(session, "hi")
    with pytest.raises(WesError, match=f"administrator allows only anthropic:{SONNET}, .* not anthropic:{OPUS}"):
        session.choose(OPUS)
    session.choose(HAIKU)
    ask(session, "again")
    assert [request["model"] for request in model.requests] == [SONNET, HAIKU]
    assert known_models(session.settings, workspace.home) == [
        f"anthropic:{SONNET}",
        f"anthropic:{HAIKU}",
        "openai:gpt-5.4",
    ]
    session.choose("gpt-5.4")
    assert session.settings.provider == "openai"
    session.choose("default")
    assert session.settings.model_name == SONNET


def test_a_user_can_store_a_key_for_the_fixed_endpoint_and_no_other(workspace, model, fix, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("WES_BASE_URL")
    fix(base_url=model.url, models=[HAIKU])
    given = {"provider": "anthropic", "model": "", "base_url": None, "key": model.api_key}
    for other, refusal in (("base_url", NOTHING_LISTENS), "fixed the endpoint"), (("model", OPUS), "allows only"):
        with pytest.raises(WesError, match=refusal):
            connect(workspace.home, **given | dict([other]))
    assert connect(workspace.home, **given).model == f"anthropic:{HAIKU}"
    assert load_settings(workspace.home).endpoints == {}


def test_no_setting_choice_or_flag_is_freer_than_the_mode(shop, wes, workspace, model, fix, monkeypatch):
    (shop / "a.py").write_text("x = 1\n")
    Session.named(workspace, "old").choose(mode="auto")
    monkeypatch.setenv("WES_MODE", "auto")
    fix(mode="ask")
    model.script(Reply(tools=[edit("a.py", "1", "2")]), "Not done.")
    assert wes.ask("go", conversation="old", yes=True).changed == ()
    assert "needs the user's approval" in all_results(model)[0]
    session = Session.named(workspace, "old")
    with pytest.raises(WesError, match="only the mode read-only or ask, not auto-edit"):
        session.choose(mode="auto-edit")
    session.choose(mode="read-only")
    assert session.settings.mode == "read-only"


def test_the_policy_is_the_default_and_a_user_may_be_stricter(workspace, fix):
    fix(mode="auto-edit", day_limit=50)
    settings = load_settings(workspace.home)
    assert (settings.mode, settings.day_limit) == ("auto-edit", 50)
    for change in ({"mode": "auto"}, {"day_limit": 51}, {"day_limit": None}):
        with pytest.raises(WesError, match="Your administrator allows"):
            save_form(workspace.home, change)
    save_form(workspace.home, {"mode": "ask", "day_limit": 1})
    form = read_form(workspace.home)
    assert (form["values"]["mode"], form["values"]["day_limit"]) == ("ask", 1)
    assert form["at_most"] == {"mode": "auto-edit", "day_limit": 50}


def test_the_daily_limit_cannot_be_passed_or_priced_away(session, wes, model, fix):
    model.script("One.", "Two.")
    ask(session, "hi")
    fix(day_limit=wes.cost().cost)
    set_settings(f'day_limit = inf\n[prices."{SONNET}"]\ninput = 0\noutput = 0')
    for attempt in (lambda: session.ask("more"), session.retry):
        end = session.finish(attempt()).end
        assert (end.outcome, end.limits) == ("paused", ())
        assert "which your administrator has set" in end.message
    with pytest.raises(LimitError):
        wes.ask("more", yes=True)
    assert len(model.requests) == 1
    fix(day_limit=1)
    assert session.finish(session.retry()).answer == "Two."


@pytest.mark.parametrize("is_stopped", [False, True], ids=["a gateway that reports none", "stopped"])
def test_replies_without_usage_count_by_an_estimate(session, wes, model, use_model, fix, is_stopped):
    use_model("openai:gpt-5.4")
    fix(day_limit=0.02)
    hold = threading.Event()
    model.script(*[Reply("word " * 500, reports_usage=False, hold=hold if is_stopped else None)] * 20)
    session.listeners.append(lambda event: is_stopped and isinstance(event, TextStreamed) and session.stop())
    ends = [ask(session, f"question {number}").end for number in range(8)]
    hold.set()
    assert 1 < len(model.requests) < 8 and "some by an estimate" in ends[-1].message
    assert wes.cost().priced == 0


def test_a_conversation_is_not_settled_by_the_model_that_replaces_its_own(session, workspace, model, fix, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", model.api_key)
    set_settings('model = "openai:gpt-5.4"')
    model.script("Noted.")
    ask(session, "This is for my own server.")
    fix(models=[SONNET])
    assert BackgroundSettler(workspace, restarted=now()).settle_due() == []
    with pytest.raises(WesError, match=r"held with openai:gpt-5\.4"):
        session.finish(session.settle())
    assert len(model.requests) == 1


def test_a_model_without_a_price_does_not_slip_under_the_limit(shop, wes, model, fix):
    set_settings(f'[models."{SONNET}"]\nlocal = true')
    fix(day_limit=1)
    with pytest.raises(LimitError, match=r"no price .* c\.Wes\.prices"):
        wes.ask("hi")
    fix(day_limit=1, prices={SONNET: {"input": 1, "output": 1}})
    model.script("Hello.")
    answer = wes.ask("hi")
    assert answer.cost == pytest.approx((answer.usage.prompt + answer.usage.output) / 1e6)


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ({"daily_limit": 1}, "has no c.Wes.daily_limit"),
        ({"day_limit": "one"}, "day_limit"),
        ({"day_limit": math.nan}, "day_limit must be US dollars"),
        ({"mode": "never"}, "c.Wes.mode must be one of"),
        ({"base_url": "gateway"}, "c.Wes.base_url must be a URL"),
        ({"models": [""]}, "c.Wes.models"),
        ({"models": ["a,b"]}, "repeat --Wes.models"),
        ({"models": ["['a']"]}, "repeat --Wes.models"),
        ({"prices": {"m": {"input": 1}}}, "c.Wes.prices must be"),
    ],
)
@pytest.mark.filterwarnings("ignore:Config option")
def test_a_typo_stops_requests_instead_of_lifting_the_limits(shop, wes, model, fix, traits, message):
    fix(**traits)
    with pytest.raises(WesError, match=f"administrator's settings for Wes cannot be used.*{message}"):
        wes.ask("hi")
    assert model.requests == []


def test_a_kernel_refuses_a_newer_servers_policy_that_it_cannot_obey(workspace, monkeypatch):
    monkeypatch.setenv("WES_POLICY", json.dumps({"month_limit": 5}))
    with pytest.raises(WesError, match=r"This version of jupyter_wes has no c\.Wes\.month_limit"):
        load_settings(workspace.home)
