"""An endpoint that fails, on both protocols. The stand-in refuses any later request that the real API would."""

import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.events import Noticed
from jupyter_wes.llm import sdk_provider
from tests.standin import Fail, Reply
from tests.support.asking import ask, billed, edit, everything
from tests.support.jupyter import wait_for

NEVER = threading.Event()
CREATE = edit("new.py", "", "print('made by half a call')")
PAGE = "<!DOCTYPE html>\n<html><head><style>p { background-image: none }</style>{}</head><body>{}</body></html>"
SILENCES = {
    "before the headers": Fail(500, hold=NEVER),
    "in the text": Reply("One half and the other half.", hold=NEVER),
    "in a call": Reply(tools=[CREATE], hold=NEVER),
    "with pings": Reply("One half and the other half.", hold=NEVER, pings=True),
}


def page(status, head="", body=""):
    return Fail(status, page=PAGE.replace("{}", head, 1).replace("{}", body))


def limited(retry_after=None):
    return Fail(429, "rate_limit_error", retry_after=retry_after)


def date_in(**span):
    return format_datetime(datetime.now(UTC) + timedelta(**span), usegmt=True)


@pytest.fixture(autouse=True, params=["anthropic:claude-sonnet-5-6", "openai:gpt-5.4"])
def protocol(request, use_model, monkeypatch):
    use_model(request.param)
    monkeypatch.setenv("WES_MODE", "auto")


@pytest.fixture
def nothing_is_lost(session, workspace, wes, model):
    """Checks, after a first turn that did not finish, what a restarted kernel finds and then sends."""

    def check(tries):
        restarted = Session.named(workspace, "test")
        model.script("Whole.")
        assert ask(restarted, "the second question").answer == "Whole."
        first, second = restarted.transcript.turns
        assert (first.question, first.results, first.end) == ("the first question", {}, session.transcript.turns[0].end)
        assert not (workspace.root / "new.py").exists()
        assert "the first question" in everything(model.requests[-1])
        assert "new.py" not in everything(model.requests[-1])
        ledger = wes.cost()
        assert (ledger.requests, ledger.incomplete, len(model.requests)) == (tries + 1, tries, tries + 1)
        assert ledger == restarted.transcript.spending
        # Only the Messages API tells the prompt's size before the answer ends.
        is_told_early = "claude" in model.requests[0]["model"]
        assert ledger.usage.prompt == (billed(model) if is_told_early else second.spending.usage).prompt

    return check


PASSING = {
    "429": (limited(), "The provider's rate limit was reached."),
    "529": (Fail(529, "overloaded_error"), "The model is overloaded."),
    "an error event": (Reply("Half an answer", error="api_error"), "The provider failed: Api"),
    "an error event in a call": (Reply(tools=[CREATE], error="overloaded_error"), "The model is overloaded."),
    "a drop in a call": (Reply(tools=[CREATE], cut="drop"), "dropped before the answer was complete."),
    "an end after a whole call": (Reply(tools=[CREATE] * 2, cut="clean"), "dropped before the answer was complete."),
    "a page": (page(502, "<title>502 Bad\nGateway &amp; co</title>"), "a web page, “502 Bad Gateway & co”"),
    "a page without a title": (page(503, body="<h1>No server</h1>"), "a web page, “No server”"),
    "a page to log in": (page(200, "<title>Log in</title>"), "answered with a web page, not with"),
}


@pytest.mark.parametrize(("fault", "message"), PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_tried_three_times(session, model, nothing_is_lost, fault, message):
    model.script(fault, fault, fault)
    turn = ask(session, "the first question")
    assert (turn.end.outcome, turn.can_retry) == ("failed", True)
    assert message in turn.end.message
    nothing_is_lost(tries=3)


@pytest.mark.parametrize(
    ("header", "wait"),
    [("0.05", "0.05"), ("-3", "0"), ("Sun, 06 Nov 1994 08:49:37 GMT", "0"), ("soon", "0.01"), ("nan", "0.01")],
)
def test_a_short_wait_is_kept_and_one_that_makes_no_sense_is_ours(session, model, header, wait):
    model.script(limited(header), "Whole.")
    turn = ask(session, "hello")
    assert turn.steps[0] == Noticed(f"The provider's rate limit was reached. Trying again in {wait} s.")
    assert turn.answer == "Whole."


@pytest.mark.parametrize(
    ("header", "wait"), [("45", "45 seconds"), (date_in(hours=30), "hours"), ("1e300", "over a year")], ids="sdy"
)
def test_a_long_wait_is_left_to_the_user(session, model, nothing_is_lost, header, wait):
    model.script(limited(header))
    message = ask(session, "the first question").end.message
    assert message.startswith("The provider's rate limit was reached. It asks you to wait ")
    assert message.endswith(f" {wait}.")
    nothing_is_lost(tries=1)


def test_stop_ends_a_wait(session, model, nothing_is_lost):
    model.script(limited(30))
    pending = session.ask("the first question")
    wait_for(lambda: session.transcript.turns[-1].steps)
    session.stop()
    assert pending.result(20).was_stopped
    nothing_is_lost(tries=1)


@pytest.mark.parametrize("silence", SILENCES.values(), ids=SILENCES)
def test_a_silence_ends_the_turn_and_is_not_sat_through_again(session, model, monkeypatch, nothing_is_lost, silence):
    model.script(silence)
    with monkeypatch.context() as patch:
        patch.setattr(sdk_provider, "SILENCE_SECONDS", 1.5)
        turn = ask(session, "the first question")
    assert turn.end.message == f"{model.url.removeprefix('http://')} sent nothing new for 2 seconds."
    nothing_is_lost(tries=1)


def test_hidden_thinking_is_waited_for_longer_but_not_for_ever(session, model, monkeypatch, use_model):
    use_model("anthropic:claude-sonnet-5-6")
    monkeypatch.setattr(sdk_provider, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(sdk_provider, "_THINKING_PATIENCE", 2)
    model.script(Reply(thinking="", hold=NEVER, pings=True))
    assert ask(session, "hello").end.message.endswith("sent nothing new for 2 seconds.")


@pytest.mark.parametrize("silence", SILENCES.values(), ids=SILENCES)
def test_stop_ends_a_silence(session, model, nothing_is_lost, silence):
    model.script(silence)
    pending = session.ask("the first question")
    if isinstance(silence, Fail) or (silence.tools and "claude" not in session.settings.model):
        wait_for(lambda: model.requests)
    else:
        wait_for(lambda: session.transcript.turns[-1].draft or session.transcript.spending.usage.prompt)
    session.stop()
    assert pending.result(20).was_stopped
    nothing_is_lost(tries=1)


def test_a_gateways_refusal_is_told_by_its_title_and_not_tried_again(session, model):
    model.script(page(403, "<title>Blocked by policy</title>"))
    assert (
        ask(session, "hello").end.message == "The provider refused the request (403): a web page, “Blocked by policy”"
    )
