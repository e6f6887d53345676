"""Whole turns on each protocol, behind the real SDKs."""

import asyncio
import logging
import threading
import traceback

import pytest

from jupyter_wes import Usage, WesError
from jupyter_wes.llm.chat_completions import ChunkReader
from jupyter_wes.llm.messages import Message, ProviderError, Request, Text, Thinking, ToolCall, ToolResult
from jupyter_wes.llm.messages import Reply as Received
from jupyter_wes.llm.providers import choose_provider
from jupyter_wes.workspace.settings import load_settings
from tests.standin import Fail, Reply
from tests.support.jupyter import wait_for

CLAUDE, GPT, DEEPSEEK = MODELS = ("anthropic:claude-sonnet-5-6", "openai:gpt-5.4", "deepseek:deepseek-flash")
each_provider = pytest.mark.parametrize("name", MODELS)
READ = ("read", {"symbol": "archive"})
HI = Message("user", (Text("hi"),))


def ask(session, text):
    return session.finish(session.ask(text))


def billed(model):
    fields = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    return Usage(*(sum(usage[field] for usage in model.usages) for field in fields))


@pytest.fixture
def send(home, use_model, model):
    """One request, without tools, straight through the provider."""

    def send(name, *messages, effort=None):
        use_model(name)
        settings = load_settings(home)
        provider, received = choose_provider(settings, home), Received()
        request = Request(settings.model_name, "Be brief.", (), messages or (HI,), 100, effort)
        asyncio.run(provider.stream(request, received, lambda text: None))
        assert model.requests[-1] == provider.body(request)
        return received

    return send


@each_provider
def test_turns_with_tools_are_billed_as_reported_and_read_from_the_cache(shop, wes, model, use_model, name):
    use_model(name)
    model.script(Reply("Looking.", [READ, ("read", {})], thinking="hm"), Reply("茶.", thinking="so"), "Two.")
    first = wes.ask("explain `checkout`", conversation="c")
    second = wes.ask("and `total`?", conversation="c")
    assert (first.answer, second.answer) == ("Looking.\n\n茶.", "Two.")
    assert "def archive" in str(model.requests[1]["messages"])
    assert first.usage + second.usage == wes.cost().usage == billed(model)
    assert second.usage.cache_read > 3 * (second.usage.input + second.usage.cache_write)
    assert wes.cost().cost > 0


@pytest.mark.parametrize("first", MODELS)
def test_a_conversation_goes_on_under_each_other_provider(session, model, use_model, first):
    for name in (first, *(other for other in MODELS if other != first)):
        use_model(name)
        model.script(Reply(tools=[READ], thinking="hm"), Reply(name, thinking="so"))
        assert ask(session, "explain `total`").answer == name


def test_the_same_model_under_the_other_protocol_is_not_sent_foreign_thinking(send, model):
    model.server = "llama.cpp"
    model.script(Reply("One.", thinking="hm"), Reply("Two.", thinking="so"), "Three.")
    history = [HI, Message("assistant", tuple(send("openai:local").blocks)), HI]
    history += [Message("assistant", tuple(send("anthropic:local", *history).blocks)), HI]
    send("openai:local", *history)
    assert [m.get("reasoning_content") for m in model.requests[-1]["messages"][2::2]] == ["hm", None]


@pytest.mark.parametrize(
    ("name", "server", "field"), [(DEEPSEEK, "hosted", "reasoning_content"), ("openai:qwen3:8b", "ollama", "reasoning")]
)
def test_reasoning_is_replayed_as_it_came(session, model, use_model, name, server, field):
    use_model(name)
    model.server = server
    model.script(Reply(tools=[READ], thinking="first\r\nthis"), "Done.")
    assert ask(session, "one").answer == "Done."
    assert model.requests[1]["messages"][2][field] == "first\r\nthis"


@pytest.mark.parametrize("name", [CLAUDE, DEEPSEEK])
def test_thinking_is_readable_and_counted(send, model, name):
    model.script(Reply("Yes.", thinking="Let me see.", thinking_tokens=4))
    received = send(name)
    thinking, text = received.blocks
    assert (type(thinking), thinking.text, text, received.usage.thinking) == (Thinking, "Let me see.", Text("Yes."), 4)


@each_provider
def test_every_shape_of_neutral_history_is_sent_in_order(send, model, name):
    model.script("Fine.")
    send(
        name,
        Message("user", (Text("<1>"), Text("<2>"))),
        Message("user", (Text("<3>"),)),
        Message("assistant", (Text("<4>"), Text("<5>"), ToolCall("a", "read", {}), ToolCall("b", "read", {}))),
        Message("user", (ToolResult("a", "<6>"), ToolResult("b", "<7>", is_error=True), Text("<8>"))),
        Message("user", (Text("<9>"),)),
    )
    sent = str(model.requests[0]["messages"])
    places = [sent.index(f"<{n}>") for n in range(1, 10)]
    assert places == sorted(places)
    assert "is_error" in sent or "Error: <7>" in sent
    assert "tools" not in model.requests[0]


def call(arguments="", name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


A, B = {"path": "a"}, {"path": "b"}
FRAGMENTS = {
    "interleaved": (
        [
            call('{"path":', "read", index=0),
            call('{"path":', "read", index=1),
            call('"a"}', index=0),
            call('"b"}', index=1),
        ],
        [A, B],
    ),
    "one index for all": ([call('{"path":"a"}', "read", index=0), call('{"path":"b"}', "read", index=0)], [A, B]),
    "no index": (
        [call("", "read", id="x"), call('{"path":"a"}'), call("", "read", id="y"), call('{"path":"b"}')],
        [A, B],
    ),
    "one id for all": ([call("{}", "read", index=i, id="call_000000") for i in range(2)], [{}, {}]),
    "the name repeated": ([call('{"path":', "read", index=0), call('"a"}', "read", index=0), call("", "read")], [A]),
    "an id that Anthropic refuses": ([call("{}", "functions.read", index=0, id="functions.read:0")], [{}]),
    "an object for arguments": ([call(A, "read", index=0)], [A]),
    "cut-off JSON": ([call('{"path": "a', "read", index=0)], [{}]),
    "a list": ([call("[1]", "read", index=0)], [{}]),
    "NaN": ([call('{"path": NaN}', "read", index=0)], [{}]),
    "a lone surrogate": ([call('{"path": "\\ud83d"}', "read", index=0)], [{"path": "\ufffd"}]),
}


@pytest.mark.parametrize(("deltas", "expected"), FRAGMENTS.values(), ids=FRAGMENTS)
def test_untidy_tool_calls_become_history_that_both_protocols_take(send, model, deltas, expected):
    history = [HI]
    for _ in range(2):
        model.script(Reply(deltas=deltas))  # It ends with "stop", as on some servers.
        received = send(GPT, *history)
        assert (received.stop_reason, [block.arguments for block in received.blocks]) == ("tool_use", expected)
        results = tuple(ToolResult(block.id, "ok") for block in received.blocks)
        history += [Message("assistant", tuple(received.blocks)), Message("user", results)]
    model.script("Taken.", "Taken.")
    assert send(CLAUDE, *history).blocks == send(GPT, *history).blocks == [Text("Taken.")]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply("Let me", [READ], stop_reason="length"), "max_tokens"),
        (Reply("No", stop_reason="content_filter"), "refusal"),
        (Reply(deltas=[{"refusal": "No."}]), "refusal"),
        (Reply("No call after all.", stop_reason="tool_calls"), "end_turn"),
        (Reply("Done.", stop_reason="eos"), "end_turn"),
    ],
)
def test_stop_reasons_are_neutral(send, model, reply, reason):
    model.script(reply)
    assert send(GPT).stop_reason == reason


def test_openais_prompt_tokens_include_cache_reads_and_writes():
    received, details = Received(), {"cached_tokens": 60, "cache_write_tokens": 30}
    reader = ChunkReader(Request("m", "", (), (HI,), 1), received, lambda text: None)
    reader.take({"usage": {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": details}})
    assert received.usage == Usage(input=10, cache_read=60, cache_write=30, output=5)


def test_an_answer_without_usage_costs_unknown(shop, wes, model, use_model):
    use_model(GPT)
    model.script(Reply("Hello.", reports_usage=False))
    answer = wes.ask("hi")
    assert (answer.answer, answer.cost, wes.cost().incomplete) == ("Hello.", None, 1)


@pytest.mark.parametrize(
    ("name", "effort", "sent"),
    [
        *((name, None, {}) for name in MODELS),
        (CLAUDE, "max", {"output_config": {"effort": "max"}}),
        (GPT, "none", {"reasoning_effort": "none"}),
        (DEEPSEEK, "low", {"reasoning_effort": "low"}),
        (DEEPSEEK, "none", {"thinking": {"type": "disabled"}}),
    ],
)
def test_effort_is_sent_as_each_api_wants_it(send, model, name, effort, sent):
    model.script("Fine.")
    send(name, effort=effort)
    assert {
        k: v for k, v in model.requests[0].items() if k in ("output_config", "reasoning_effort", "thinking")
    } == sent


@pytest.mark.parametrize(
    ("name", "effort", "said"),
    [
        (CLAUDE, "low", "This model does not support the effort parameter."),
        (CLAUDE, "none", None),
        (GPT, "max", "Unsupported value: 'reasoning_effort' does not support 'max' with this model."),
        ("openai:smol", "low", '"smol" does not support thinking'),
    ],
)
def test_a_refused_effort_says_what_to_change(send, model, name, effort, said):
    model.script(Fail(400, "invalid_request_error", said))
    with pytest.raises(ProviderError, match=f'does not take the effort "{effort}".*Choose another effort'):
        send(name, effort=effort)
    assert len(model.requests) == bool(said)


@pytest.mark.parametrize(
    ("name", "said", "before", "after"),
    [
        (
            "openai:alias",
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.",
            "max_tokens",
            "max_completion_tokens",
        ),
        (
            "openai:gpt-4o",
            "Unrecognized request argument: max_completion_tokens",
            "max_completion_tokens",
            "max_tokens",
        ),
        ("openai:old", "stream_options: Extra inputs are not permitted", "stream_options", "max_tokens"),
    ],
)
def test_a_field_that_the_server_does_not_know_is_left_out_from_then_on(
    shop, wes, model, use_model, name, said, before, after
):
    use_model(name)
    model.script(Fail(400, "invalid_request_error", said), "One.", "Two.")
    assert [wes.ask("hi").answer, wes.ask("hi").answer] == ["One.", "Two."]
    assert [before in request for request in model.requests] == [True, False, False]
    assert model.requests[-1][after] == (model.requests[0].get("max_tokens") or model.requests[0][before])
    assert wes.cost().requests == 3


@pytest.mark.parametrize("name", [CLAUDE, GPT])
@pytest.mark.parametrize(
    ("fault", "message", "transient", "too_long"),
    [
        (Fail(429, "rate_limit_error", retry_after=7), "rate limit", True, False),
        (Fail(429, "insufficient_quota", "Pay.", error_code="insufficient_quota"), "spending limit: Pay", False, False),
        (Fail(429, "rate_limit_error", error_code="enforced_spend_limit_reached"), "spending limit", False, False),
        (Fail(402, message="Insufficient Balance"), "spending limit: Insufficient Balance", False, False),
        (Fail(503, message="Loading model"), "The provider failed: Loading model", True, False),
        (Fail(404, "not_found_error"), "does not know the model", False, False),
        (Fail(400, message="max_tokens is too large"), r"refused the request \(400\): max_tokens is", False, False),
        (Fail(400, message="To use function tools, use /v1/responses"), 'Choose the effort "none"', False, False),
        (Fail(400, message="prompt is too long: 9 > 8"), "too long", False, True),
        (Fail(400, message="This model's maximum context length is 8"), "too long", False, True),
        (Fail(400, error_code="context_length_exceeded"), "too long", False, True),
        (Fail(400, "exceed_context_size_error"), "too long", False, True),
        (Fail(413), "too long", False, True),
        (Reply("Half an answer", error="overloaded_error"), "overloaded", True, False),
        (Reply("Half an answer", cut="drop"), "connection dropped", True, False),
        (Reply(tools=[READ], cut="clean"), "connection dropped", True, False),
    ],
)
def test_a_fault_is_explained_and_the_sdk_does_not_retry(send, model, name, fault, message, transient, too_long):
    model.script(fault)
    with pytest.raises(ProviderError, match=message) as caught:
        send(name)
    error = caught.value
    assert (error.transient, error.too_long, len(model.requests)) == (transient, too_long, 1)
    assert error.retry_after == getattr(fault, "retry_after", None)


def test_an_answer_that_deepseek_breaks_off_is_asked_for_again(shop, wes, model, use_model):
    use_model(DEEPSEEK)
    model.script(Reply("Half", stop_reason="insufficient_system_resource"), "Whole.")
    assert wes.ask("hi").answer == "Whole."
    assert wes.cost().usage == billed(model)


def test_a_stream_in_another_format_is_named(send, model):
    model.script(Reply(deltas=[{"content": 5}]))
    with pytest.raises(ProviderError, match="not in the format of OpenAI's Chat Completions API"):
        send(GPT)


def test_stop_ends_a_chat_completions_stream(session, wes, model, use_model):
    use_model(GPT)
    model.script(Reply("The first half and then the second half.", hold=threading.Event()), "Going on.")
    pending = session.ask("explain")
    wait_for(lambda: session.transcript.turns[-1].draft)
    session.stop()
    assert (pending.result(10).end.outcome, wes.cost().incomplete) == ("stopped", 1)
    assert ask(session, "go on").answer == "Going on."


@each_provider
def test_the_key_is_in_no_error_traceback_log_or_file(shop, wes, home, model, send, caplog, name):
    caplog.set_level(logging.DEBUG)
    model.script(*[Fail(400, message=f"bad {model.api_key}")] * 2)
    with pytest.raises(ProviderError, match=r"bad \[key\]") as caught:
        send(name)
    assert caught.value.__context__ is None
    with pytest.raises(WesError, match=r"bad \[key\]"):
        wes.ask("hi")
    model.api_key = "another"
    with pytest.raises(WesError, match=r"refused the key\. Check [A-Z]+_API_KEY\.$"):
        wes.ask("hi")
    assert "sentinel" not in caplog.text + "".join(traceback.format_exception(caught.value))
    assert not [file for file in home.rglob("*") if file.is_file() and b"sentinel" in file.read_bytes()]
