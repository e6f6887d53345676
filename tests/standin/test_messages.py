"""The stand-in, checked through the real SDK: one that accepts everything would prove nothing."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest

from tests.standin import Fail, Reply, StandIn

MARK = {"cache_control": {"type": "ephemeral"}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
TOOL = {"name": "read", "input_schema": {"type": "object"}}
READ = ("read", {"symbol": "package.module.function"})
TEXT = "abcdefghijklmnop"


def text(value="hi", **extra):
    return {"type": "text", "text": value, **extra}


def sized(tokens, **extra):
    return text("word" * (tokens - 3), **extra)


def call(id="a"):
    return {"type": "tool_use", "id": id, "name": "read", "input": {}}


def result(id="a", **extra):
    return {"type": "tool_result", "tool_use_id": id, "content": "ok", **extra}


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


HI = user(text())
REQUEST = {"model": "claude-sonnet-5-6", "max_tokens": 100, "messages": [HI]}


@pytest.fixture
def model():
    with StandIn() as model:
        yield model


def stream(server, key=None, **fields):
    # Plain HTTP on loopback needs neither a proxy nor the slow loading of certificates.
    http = httpx2.Client(trust_env=False, verify=False)
    client = anthropic.Anthropic(
        api_key=key or server.api_key, base_url=server.url, max_retries=0, timeout=10, http_client=http
    )
    # `extra_body` gets past the SDK's own argument checks.
    return client.messages.stream(**REQUEST, extra_body=fields)


def ask(server, **fields):
    with stream(server, **fields) as events:
        return events.get_final_message()


def billed(server, **fields):
    """Return fresh, read and written tokens."""
    server.script("ok")
    usage = ask(server, **fields).usage
    return usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens


def test_a_tool_round_trip_replays_what_the_sdk_returned(model):
    model.script(Reply("Looking.", [READ, READ], thinking="Hmm."), "完成")
    first = ask(model, tools=[TOOL])
    assert [block.type for block in first.content] == ["thinking", "text", "tool_use", "tool_use"]
    assert (first.stop_reason, first.content[2].input) == ("tool_use", READ[1])
    results = user(*(result(block.id) for block in first.content[2:]))
    second = ask(model, tools=[TOOL], messages=[HI, first.to_param(), results, HI])
    assert (second.stop_reason, second.content[0].text) == ("end_turn", "完成")
    assert [len(request["messages"]) for request in model.requests] == [1, 4]
    assert model.usages == [first.usage.to_dict(exclude_none=True), second.usage.to_dict(exclude_none=True)]
    assert model.rejections == []


def turns(*messages):
    return {"messages": list(messages)}


def schema(**keywords):
    return {"tools": [TOOL | {"input_schema": keywords}]}


CALLED = (HI, assistant(call()))
THOUGHT = {"type": "thinking", "thinking": "", "signature": "forged"}
REFUSALS = [
    *((f"{name}: Extra", {name: 1}) for name in ("temperature", "top_p", "top_k", "colour")),
    ("max_tokens: Field required", {"max_tokens": anthropic.omit}),
    ("effort", {"output_config": {"effort": "extreme"}}),
    ("only streams", {"stream": False}),
    ("colour: Extra", turns(user(text(colour="red")))),
    ("at least one", turns()),
    ("first message", turns(assistant(text()), HI)),
    ("prefill", turns(HI, assistant(text()))),
    ("non-empty", turns(user())),
    ("non-whitespace", turns(user(text("")))),
    ("non-whitespace", turns({"role": "user", "content": " \n"})),
    ("non-whitespace", {"system": [text("")]}),
    ("non-whitespace", turns(*CALLED, user(result(content=[text("")])))),
    ("should be one of", turns(user(call()))),
    ("without tool_result", turns(*CALLED, HI, user(result()))),
    ("without tool_result", turns(HI, assistant(call(), call("b")), user(result()))),
    ("come first", turns(*CALLED, user(text(), result()))),
    ("repeated", turns(*CALLED, user(result(), result()))),
    ("unexpected", turns(user(result()))),
    ("ids must be unique", turns(*CALLED, user(result()), assistant(call()), user(result()))),
    ("status and is_error", turns(*CALLED, user(result(status="failed", is_error=True)))),
    ("cannot be empty", turns(*CALLED, user(result(content="", is_error=True)))),
    ("match pattern", {"tools": [TOOL | {"name": "read.file"}]}),
    ("names must be unique", {"tools": [TOOL, TOOL]}),
    ("should be 'object'", schema(type="string")),
    ("top level", schema(type="object", anyOf=[])),
    ("schema is invalid", schema(type="object", properties={"x": {"type": "str"}})),
    ("Found 5", {"system": [text(**MARK)] * 5}),
    ("Found 5", {"system": [text(**MARK)] * 4, **MARK}),
    ("after a 5m", {"system": [text(**MARK)], **HOUR}),
    ("ttl differs", turns(user(text(**HOUR))) | MARK),
    ("within its content", turns(*CALLED, user(result(content=[text(**MARK)])))),
    ("cache_control: Extra", turns(HI, assistant(THOUGHT | MARK, text()), HI)),
    ("Invalid signature", turns(HI, assistant(THOUGHT, text()), HI)),
]


@pytest.mark.parametrize(("message", "fields"), REFUSALS, ids=[message for message, _ in REFUSALS])
def test_a_refusal_is_recorded_and_takes_no_step(model, message, fields):
    model.script("kept")
    with pytest.raises(anthropic.BadRequestError, match=message) as caught:
        ask(model, **fields)
    assert caught.value.type == "invalid_request_error"
    assert (model.rejections, model.requests) == ([caught.value.api_message], [])
    assert ask(model).content[0].text == "kept"


def test_a_lone_surrogate_is_refused(model):
    # Sent by hand, as an escape, whichever way the SDK encodes it.
    body = json.dumps(REQUEST | turns(user(text("\ud83d"))) | {"stream": True})
    headers = {"x-api-key": model.api_key}
    response = httpx2.post(f"{model.url}/v1/messages", content=body, headers=headers, trust_env=False)
    assert response.status_code == 400
    assert "surrogate" in model.rejections[0]


def test_the_window_is_exact(model):
    model.window = 100
    assert billed(model, **turns(user(sized(100)))) == (100, 0, 0)
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long: 101 tokens > 100 maximum"):
        ask(model, **turns(user(sized(101))))


def test_thinking_is_bound_to_its_prefix_but_not_to_cache_markers(model):
    model.script(Reply("Yes.", thinking="Hmm."), "ok")
    thought, answer = (block.to_dict(exclude_none=True) for block in ask(model, system="Be brief.").content)
    replay = {"system": "Be brief."} | turns(HI, assistant(thought, answer), HI)
    for change in (
        {"model": "claude-opus-5-6"},
        {"system": "Be long."},
        {"tools": [TOOL]},
        turns(user(text("edited")), assistant(thought, answer), HI),
        turns(HI, assistant(thought | {"thinking": "Hm."}, answer), HI),
        turns(HI, assistant(answer, thought), HI),
    ):
        with pytest.raises(anthropic.BadRequestError, match="Invalid signature"):
            ask(model, **replay | change)
    ask(model, **replay | {"system": [text("Be brief.", **MARK)]})


def test_a_wrong_key_is_echoed_and_not_recorded(model):
    with pytest.raises(anthropic.AuthenticationError, match="sk-wrong"):
        ask(model, key="sk-wrong")
    assert model.rejections == model.requests == []
    model.api_key = None
    model.script("ok")
    ask(model, key="sk-wrong")


def test_an_empty_script_is_a_rejection(model):
    with pytest.raises(anthropic.BadRequestError, match="script ran out"):
        ask(model)
    assert len(model.rejections) == 1


def test_a_failure_has_the_shape_of_the_api(model):
    model.script(Fail(429, "rate_limit_error", "Slow down.", retry_after=0, error_code="spent"))
    with pytest.raises(anthropic.RateLimitError, match="Slow down") as caught:
        ask(model)
    error = caught.value
    assert (error.type, error.error_code) == ("rate_limit_error", "spent")
    assert error.response.headers["retry-after"] == "0"
    assert (len(model.requests), model.usages, model.rejections) == (1, [], [])


def test_the_cache_is_written_read_and_lost(model):
    request = {"system": [sized(600, **MARK)]} | turns(user(sized(50, **MARK), sized(10)))
    assert billed(model, **request) == (10, 0, 650)
    assert billed(model, **request) == (10, 650, 0)
    assert billed(model, **request | turns(user(sized(70, **MARK)))) == (0, 600, 70)
    assert billed(model, **request, tool_choice={"type": "none"}) == (10, 600, 50)
    assert billed(model, **request, model="claude-opus-5-6") == (10, 0, 650)
    assert billed(model, **request, tools=[TOOL])[1] == 0
    assert billed(model, system=[sized(600)]) == (604, 0, 0)
    model.expire_cache()
    assert billed(model, **request) == (10, 0, 650)


def test_a_short_prefix_goes_uncached(model):
    assert billed(model, **turns(user(sized(511))), **MARK) == (511, 0, 0)
    assert billed(model, **turns(user(sized(512))), **MARK) == (0, 0, 512)


@pytest.mark.parametrize(("added", "expected"), [(19, (0, 600, 190)), (20, (0, 0, 800))])
def test_a_breakpoint_looks_back_twenty_blocks(model, added, expected):
    billed(model, **turns(user(sized(600))), **MARK)
    assert billed(model, **turns(user(sized(600), *[sized(10)] * added)), **MARK) == expected


def test_only_message_start_splits_the_writes(model):
    model.script(TEXT)
    with stream(model, system=[sized(600, **HOUR)], **MARK) as events:
        seen = {event.type: event.to_dict() for event in events if event.type.startswith("message_")}
    totals = {"input_tokens": 0, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 604}
    split = {"ephemeral_1h_input_tokens": 600, "ephemeral_5m_input_tokens": 4}
    assert seen["message_start"]["message"]["usage"] == totals | {"cache_creation": split, "output_tokens": 1}
    assert seen["message_delta"]["usage"] == totals | {"output_tokens": 7}


@pytest.mark.parametrize(
    ("fault", "exception", "message"),
    [
        ({"cut": "drop"}, anthropic.APIConnectionError, None),
        ({"error": "overloaded_error"}, anthropic.APIStatusError, "overloaded_error"),
    ],
)
def test_a_stream_breaks_half_way(model, fault, exception, message):
    model.script(Reply(TEXT, **fault))
    seen = ""
    with pytest.raises(exception, match=message), stream(model) as events:
        for piece in events.text_stream:
            seen += piece
    assert seen == TEXT[:8]


def test_a_clean_cut_ends_quietly_inside_a_tool_call(model):
    model.script(Reply(TEXT, [READ], cut="clean"))
    with stream(model) as events:
        seen = list(events)
    partial = "".join(event.partial_json for event in seen if event.type == "input_json")
    assert 0 < len(partial) < len(json.dumps(READ[1]))
    assert not {"message_delta", "message_stop"} & {event.type for event in seen}


def test_deltas_are_delayed(model):
    model.script(Reply(TEXT, delay=0.05, stop_reason="max_tokens"))
    start = time.monotonic()
    assert ask(model).stop_reason == "max_tokens"
    assert time.monotonic() - start >= 0.2


def test_a_hold_pauses_one_stream_half_way(model):
    hold = threading.Event()
    model.script(Reply(TEXT, hold=hold), "meanwhile")
    with stream(model) as events, ThreadPoolExecutor() as pool:
        assert next(events.text_stream) + next(events.text_stream) == TEXT[:8]
        rest = pool.submit("".join, events.text_stream)
        assert ask(model).content[0].text == "meanwhile"
        with pytest.raises(TimeoutError):
            rest.result(0.1)
        hold.set()
        assert rest.result(5) == TEXT[8:]


def test_a_held_failure_is_silent_until_close():
    with ThreadPoolExecutor() as pool:
        with StandIn() as model:
            model.script(Fail(500, hold=threading.Event()))
            answer = pool.submit(ask, model)
            while not (model.requests or answer.done()):
                time.sleep(0.01)
            with pytest.raises(TimeoutError):
                answer.result(0.1)
        assert isinstance(answer.exception(5), anthropic.InternalServerError)
