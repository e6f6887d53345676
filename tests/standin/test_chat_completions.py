"""The stand-in's Chat Completions, checked through the real SDK."""

import httpx2
import openai
import pytest

from tests.standin import Reply, StandIn

TOOL = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}
HI = {"role": "user", "content": "hi"}
SAID = {"role": "assistant", "content": "Yes."}
USAGE = {"stream_options": {"include_usage": True}}


@pytest.fixture
def model():
    with StandIn() as model:
        yield model


def ask(server, name="gpt-5.4", messages=(HI,), **fields):
    http = httpx2.Client(trust_env=False, verify=False)
    with openai.OpenAI(api_key=server.api_key, base_url=f"{server.url}/v1", max_retries=0, http_client=http) as client:
        return list(client.chat.completions.create(model=name, messages=messages, stream=True, extra_body=fields))


def called(*ids, arguments="{}"):
    calls = [{"id": id, "type": "function", "function": {"name": "read", "arguments": arguments}} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id):
    return {"role": "tool", "tool_call_id": id, "content": "ok"}


REFUSALS = [
    ("Unknown parameter: 'body.thinking'", {"thinking": {"type": "disabled"}}),
    ("Use 'max_completion_tokens'", {"max_tokens": 5}),
    ("'max_completion_tokens'", {"name": "deepseek-flash", "max_completion_tokens": 5}),
    ("reasoning_effort", {"reasoning_effort": "extreme"}),
    ("empty array", {"tools": []}),
    ("names must be unique", {"tools": [TOOL, TOOL]}),
    ("must alternate", {"messages": [HI, HI]}),
    ("the last must be", {"messages": [HI, SAID]}),
    ("did not have response", {"messages": [HI, called("a", "b"), result("a"), HI]}),
    ("did not have response", {"messages": [HI, called("a", "b"), result("a")]}),
    ("must answer a preceding", {"messages": [HI, called("a"), result("a"), result("a")]}),
    ("duplicate id", {"messages": [HI, called("a"), result("a"), called("a"), result("a")]}),
    ("1 to 40", {"messages": [HI, called("a" * 41), result("a" * 41)]}),
    ("not valid JSON", {"messages": [HI, called("a", arguments='{"cut'), result("a")]}),
    ("Unknown parameter.*reasoning_content", {"messages": [HI, SAID | {"reasoning_content": "hm"}, HI]}),
    ("must be passed back", {"name": "deepseek-flash", "tools": [TOOL], "messages": [HI, called("a"), result("a")]}),
    ("maximum context length is 100 ", {"messages": [{"role": "user", "content": "word" * 98}]}),
]


@pytest.mark.parametrize(("message", "fields"), REFUSALS, ids=[message for message, _ in REFUSALS])
def test_a_refusal_is_recorded(model, message, fields):
    model.window = 100
    model.script("unused")
    with pytest.raises(openai.BadRequestError, match=message):
        ask(model, **fields)
    assert (len(model.rejections), model.requests) == (1, [])


def test_usage_comes_only_when_asked_for(model):
    model.script("a", "b")
    assert not any(chunk.usage for chunk in ask(model))
    assert ask(model, **USAGE)[-1].usage.prompt_tokens == 4


def test_a_prefix_is_cached_unasked_and_counted_within_the_prompt(model):
    def billed(*messages, name="gpt-5.4"):
        model.script("ok")
        usage = ask(model, name, messages, **USAGE)[-1].usage
        read = usage.prompt_tokens_details.cached_tokens if name == "gpt-5.4" else usage.prompt_cache_hit_tokens
        return usage.prompt_tokens, read

    long = {"role": "user", "content": "word" * 197}
    assert billed(long) == (200, 0)
    assert billed(long, SAID, HI) == (208, 192)
    assert (model.usages[-1]["input_tokens"], model.usages[-1]["cache_read_input_tokens"]) == (16, 192)
    assert billed(HI, SAID, long) == (208, 0)
    assert [billed(long, name="deepseek-flash") for _ in range(2)] == [(200, 0), (200, 192)]
    model.expire_cache()
    assert billed(long) == (200, 0)


def test_an_error_in_mid_stream_has_no_status(model):
    model.script(Reply("Half and half", error="server_error"))
    with pytest.raises(openai.APIError) as caught:
        ask(model)
    assert (caught.value.type, hasattr(caught.value, "status_code")) == ("server_error", False)
