"""Both protocols against real models on loopback. Opt in as docs/contributing/development.md describes."""

import asyncio
import os
from dataclasses import replace

import pytest

from jupyter_wes import WesError
from jupyter_wes.llm.connecting import connect
from jupyter_wes.llm.messages import Message, ProviderError, Reply, Request, Text, ToolCall, ToolResult, ToolSpec
from jupyter_wes.llm.providers import choose_provider
from jupyter_wes.workspace.settings import load_settings

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(900)]

URL_VARIABLES = {"llama.cpp": "WES_TEST_LOCAL_URL", "ollama": "WES_TEST_OLLAMA_URL"}
READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})


@pytest.fixture(params=URL_VARIABLES)
def server(request):
    if not os.environ.get(URL_VARIABLES[request.param]):
        pytest.skip(f"{URL_VARIABLES[request.param]} is not set.")
    return request.param


@pytest.fixture(params=["anthropic", "openai"])
def connection(request, server, workspace, monkeypatch):
    url = os.environ[URL_VARIABLES[server]]
    monkeypatch.setenv("WES_BASE_URL", url)
    workspace.home.mkdir(exist_ok=True)
    (workspace.home / "settings.toml").write_text("max_output = 60\nbudget = 300\n")
    connection = connect(workspace.home, provider=request.param, model="", base_url=url, key=None)
    print(connection.message)
    return connection


@pytest.fixture
def send(connection, workspace):
    settings = load_settings(workspace.home)

    def send(*messages, **changes):
        reply, request = Reply(), Request(settings.model_name, "Be brief.", (), messages, 40)
        provider = choose_provider(settings, workspace.home)
        asyncio.run(provider.stream(replace(request, **changes), reply, lambda text: None))
        return reply

    return send


def user(text):
    return Message("user", (Text(text),))


def test_two_turns(shop, wes, server, connection):
    first = wes.ask("What does `total` return?", conversation="real")
    second = wes.ask("Which function calls it?", conversation="real")
    print(first, second, sep="\n")
    assert first.answer.strip()
    assert second.answer.strip()
    assert first.usage.output > 0
    assert first.usage.prompt < second.usage.prompt < connection.window
    assert server == "ollama" or second.usage.cache_read > second.usage.input
    assert first.cost is None
    assert wes.cost().usage == first.usage + second.usage


def test_a_tool_call_and_its_result(send):
    history = []
    for name in "abc":  # A very small model calls a tool only by example, and then not always.
        call = ToolCall(f"example_{name}", "read", {"path": f"{name}.py"})
        history += [user(f"Read {name}.py"), Message("assistant", (call,))]
        history += [Message("user", (ToolResult(call.id, "pass"),)), Message("assistant", (Text("Done."),))]
    history.append(user("Read d.py"))
    replies = (send(*history, tools=(READ,)) for _ in range(8))
    called = Message("assistant", tuple(next(reply for reply in replies if reply.stop_reason == "tool_use").blocks))
    print(called)
    assert called.tool_calls[0].name == "read"
    assert "path" in called.tool_calls[0].arguments
    results = Message("user", (*(ToolResult(call.id, "x = 1") for call in called.tool_calls), Text("What is x?")))
    assert send(*history, called, results, tools=(READ,)).blocks


def test_the_output_limit_holds(send):
    reply = send(user("Write a long story about tea."), max_output=2)
    assert (reply.stop_reason, reply.usage.output) == ("max_tokens", 2)


def test_an_effort_is_taken_or_its_refusal_explained(send):
    try:
        assert send(user("Say hello."), effort="xhigh", max_output=2).stop_reason
    except WesError as error:
        assert 'does not take the effort "xhigh"' in str(error)


@pytest.mark.parametrize("server", ["llama.cpp"], indirect=True)
def test_llama_cpp_refuses_a_prompt_beyond_its_window(send, connection):
    with pytest.raises(ProviderError) as caught:
        send(user("tea " * connection.window))
    assert caught.value.too_long
