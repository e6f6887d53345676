"""The size of a prompt and of a reply, where only the provider knows them."""

from dataclasses import replace

import pytest

from jupyter_wes.agent import client
from jupyter_wes.conversation.events import Compacted
from jupyter_wes.llm import sdk_provider
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.widgets.text import notices
from tests.standin import Fail, Reply, server
from tests.support.asking import SETTLEMENT, SUMMARY, ask, billed, everything, notes, set_settings, sizes
from tests.support.state import reopened

SEARCH = ("search", {"text": "total"})


def pondered(tokens, text="Done.", tools=()):
    return Reply(text, tools, thinking="", thinking_tokens=tokens)


def output_limit(request):
    return request.get("max_tokens") or request["max_completion_tokens"]


@pytest.fixture(params=["itemised", "in the output"])
def reporting(request, monkeypatch):
    """Not every server says how much of the output was thinking."""
    events = server.events
    if request.param == "in the output":
        bare = lambda usage: {key: value for key, value in usage.items() if key != "output_tokens_details"}  # noqa: E731
        monkeypatch.setattr(server, "events", lambda *parts: events(*parts[:-1], bare(parts[-1])))


def test_hidden_thinking_is_counted_and_named(shop, session, model, reporting):
    model.script(pondered(12_000, "", [SEARCH]), pondered(9000), "Yes.")
    ask(session, "Where is the total?")
    foreseen = session.preview("Is that all?").preview.window.used
    turn = ask(session, "Is that all?")
    assert foreseen == pytest.approx(sizes(model)[-1], rel=0.01)
    assert turn.window.tokens["other"] == pytest.approx(21_000, rel=0.02)
    assert turn.window.tokens["tools"] == pytest.approx(session.transcript.turns[0].window.tokens["tools"], rel=0.1)
    assert Meter.of([turn]).breakdown.tip.startswith("“Thinking” is 9")


def test_hidden_thinking_leads_to_compaction(shop, session, model, reporting):
    model.whenever(SUMMARY, "The user asked where the total is, and that request is still open.")
    model.whenever(SETTLEMENT, notes())
    model.script(*[pondered(15_000, "", [SEARCH])] * 7, "Done.")
    turn = ask(session, "Where is the total?")
    answers = [request.usage.prompt for request in turn.requests if request.purpose == "answer"]
    assert (turn.answer, any(isinstance(step, Compacted) for step in turn.steps)) == ("Done.", True)
    assert max(answers) < 50_000


def test_a_settlement_does_not_pay_for_the_last_answers_thinking(session, model):
    model.whenever(SETTLEMENT, notes())
    model.script(pondered(30_000))
    ask(session, "Which library should we use for tables?")
    session.finish(session.settle())
    assert (len(model.requests), sizes(model)[-1] < 3000) == (2, True)


def test_the_billed_size_holds_where_the_thinking_was_stored_without_one(session, model, monkeypatch):
    monkeypatch.setattr(client, "_with_thinking_sized", lambda blocks, usage: blocks)
    model.script(pondered(30_000), "Yes.", "Yes.")
    ask(session, "One?")
    assert "“Thinking”" in Meter.of([ask(session, "Two?")]).breakdown.tip
    foreseen = session.preview("Three?").preview.window.used
    ask(session, "Three?")
    assert foreseen == pytest.approx(sizes(model)[-1], rel=0.01)


@pytest.mark.parametrize(
    ("name", "listed", "settings", "expected"),
    [
        ("anthropic:claude-sonnet-5-6", None, "", 128_000),
        ("anthropic:claude-sonnet-5-6", 96_000, "", 96_000),
        ("anthropic:claude-haiku-4-5", 32_000, "", 32_000),
        ("anthropic:claude-sonnet-5-6", 96_000, "max_output = 500", 500),
        ("openai:gpt-5.4", None, "", 128_000),
        ("openai:gpt-4.1", None, "", 64_000),
        ("openai:nobody-knows", None, "", 16_000),
    ],
)
def test_the_limit_on_a_reply_is_the_models(session, model, use_model, name, listed, settings, expected):
    use_model(name)
    set_settings(settings)
    model.max_tokens = listed
    model.script("Yes.")
    ask(session, "Hello?")
    assert output_limit(model.requests[0]) == output_limit(session.preview("Hello?").preview.body) == expected


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("anthropic:claude-sonnet-5-6", "max_tokens: 128000 > 8192, the most allowed for claude-x-20240620"),
        ("openai:gpt-5.4", "max_completion_tokens is too large: 128000. This model supports at most 8,192."),
        ("deepseek:deepseek-flash", "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
    ],
)
def test_a_server_that_allows_less_is_asked_again_within_that(session, wes, model, use_model, monkeypatch, name, said):
    monkeypatch.setattr(sdk_provider, "_output_limits", {})
    use_model(name)
    model.script(Fail(400, "invalid_request_error", said), "Yes.", "Yes.")
    assert [ask(session, question).answer for question in ("One?", "Two?")] == ["Yes.", "Yes."]
    assert ([output_limit(request) for request in model.requests[1:]], wes.cost().incomplete) == ([8192, 8192], 0)


def test_a_reply_of_thinking_alone_says_what_to_do(session, model):
    model.script(replace(pondered(500, ""), stop_reason="max_tokens"))
    assert "still thinking. Choose a lower effort" in ask(session, "Hello?").end.message


@pytest.mark.parametrize("is_mid_turn", [False, True])
def test_refused_thinking_is_left_out_for_good(shop, session, wes, workspace, model, is_mid_turn):
    refusal = Fail(400, "invalid_request_error", "messages.1.content.0: Invalid `signature` in `thinking` block")
    model.script(Reply("First.", [SEARCH] if is_mid_turn else (), thinking="of another account"), refusal)
    model.script(Reply("Second.", thinking="anew"), "Third.")
    if not is_mid_turn:
        ask(session, "One?")
    turn = ask(session, "Two?")
    assert turn.answer.endswith("Second.")
    assert notices(turn) == ["The provider refused the earlier thinking, so that is left out."]
    assert ask(reopened(workspace, "test"), "Three?").answer == "Third."
    assert [text in everything(model.requests[-1]) for text in ("another account", "anew", "First.")] == [0, 1, 1]
    assert (wes.cost().usage, wes.cost().incomplete) == (billed(model), 0)


def test_a_complaint_of_thinking_that_was_not_sent_is_an_error(session, model):
    model.script(Fail(400, "invalid_request_error", "Invalid signature"))
    assert (ask(session, "One?").end.outcome, len(model.requests)) == ("failed", 1)


@pytest.mark.parametrize("name", ["openai:smol", "anthropic:smol"])
@pytest.mark.parametrize("settings", ["", "context_window = 100000", "[models.smol]\nwindow = 100000"])
def test_ollama_is_never_sent_more_than_its_window(session, model, use_model, name, settings):
    use_model(name)
    set_settings(settings)
    model.server, model.models, model.window = "ollama", ["smol:latest"], 4096
    question = "Sum these up: " + "tea, " * 4000
    assert "the model's window holds 4,096" in ask(session, question).end.message
    assert (model.requests, model.rejections) == ([], [])
    model.window = 32_768  # It was started again with more.
    model.script("Tea.")
    assert ask(session, question).window.window == 32_768


def test_a_hosted_model_is_asked_about_once_and_never_for_a_preview(session, model):
    session.preview("One?")
    assert model.headers == []
    model.script("Yes.", "Yes.")
    ask(session, "One?")
    so_far = len(model.headers)
    ask(session, "Two?")
    assert len(model.headers) == so_far + 1
