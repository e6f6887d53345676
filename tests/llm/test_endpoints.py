"""Where a provider's variables may go."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from jupyter_wes import WesError
from jupyter_wes.llm.connecting import connect
from jupyter_wes.llm.endpoints import endpoint_for
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.settings import Settings
from tests.standin import StandIn

GATEWAY = "https://gateway.invalid"


@pytest.fixture
def variables(monkeypatch):
    for provider in PROVIDERS:
        for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{provider.upper()}_{name}", "canary")
        headers = "X-Secret: canary\nauthorization: Bearer canary\nx-api-key: canary"
        monkeypatch.setenv(f"{provider.upper()}_CUSTOM_HEADERS", headers)


@pytest.mark.parametrize(
    ("model", "url", "is_sent"),
    [
        ("anthropic:anything", None, True),
        ("deepseek:anything", "https://API.deepseek.com:443/beta", True),
        ("openai:anything", "http://api.openai.com/v1", False),
        ("openai:anything", "https://api.openai.com.invalid/v1", False),
        ("openai:gpt-5.4", "https://api.deepseek.com", False),
        ("anthropic:claude-sonnet-5-6", "https://api.deepseek.com/anthropic", False),
        ("anthropic:claude-haiku-4-5", GATEWAY, True),
        ("anthropic:anthropic/claude-opus-5.6", GATEWAY, True),
        ("anthropic:us.anthropic.claude-haiku-4-5-20251001-v1:0", GATEWAY, True),
        ("anthropic:qwen3:8b", GATEWAY, False),
        ("anthropic:qwen3-14b-claude-opus-distill", GATEWAY, False),
        ("anthropic:claude-like:latest", GATEWAY, False),
        ("anthropic:claude-like.gguf", GATEWAY, False),
        ("openai:openai/gpt-5.4-mini", GATEWAY, True),
        ("openai:o3", GATEWAY, True),
        ("openai:gpt-oss-20b", GATEWAY, False),
        ("openai:olmo2", GATEWAY, False),
        ("openai:claude-sonnet-5-6", GATEWAY, False),
        ("deepseek:deepseek-chat", GATEWAY, True),
        ("deepseek:deepseek-r1:8b", GATEWAY, False),
        ("deepseek:deepseek-ai/DeepSeek-V4-Pro", GATEWAY, False),
    ],
)
def test_which_endpoint_gets_the_key_variable(home, variables, model, url, is_sent):
    assert endpoint_for(Settings(model, base_url=url), home).has_key == is_sent


def test_the_endpoint_variable_vouches_for_its_own_endpoint_alone(home, variables, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{GATEWAY}/team/v1/")
    urls = (None, f"{GATEWAY}/team/v1", f"{GATEWAY}/other/v1")
    assert [endpoint_for(Settings("openai:qwen3", base_url=url), home).has_key for url in urls] == [True, True, False]
    assert not endpoint_for(Settings("deepseek:qwen3", base_url=urls[1]), home).has_key


def test_a_local_model_under_a_hosted_ones_name_gets_no_key_and_needs_none(home, variables):
    name = "anthropic:claude-sonnet-5-6"
    endpoint = endpoint_for(Settings(name, base_url="http://localhost:1", models={name: {"local": True}}), home)
    assert (endpoint.has_key, endpoint.lacks_key_for("claude-sonnet-5-6")) == (False, False)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_local_model_is_sent_nothing_from_the_environment(wes, run, variables, monkeypatch, provider):
    monkeypatch.delenv("WES_BASE_URL")
    with StandIn(api_key=None) as local:
        local.models = ["qwen3"]
        local.script("Hello.")
        assert run("connect", provider, "--base-url", local.url).exit_code == 0
        assert run("connect").exit_code == 0
        assert wes.ask("hi").answer == "Hello."
        assert "canary" not in str(local.headers)


def test_a_server_that_wants_a_key_does_not_get_the_variable_for_asking(home, variables):
    with StandIn(api_key="its-own") as server:
        with pytest.raises(WesError, match="OPENAI_API_KEY is sent there only if OPENAI_BASE_URL"):
            connect(home, provider="openai", model="", base_url=server.url, key=None)
        assert server.headers and "canary" not in str(server.headers)


def test_at_a_gateway_the_key_that_was_entered_for_it_wins(shop, wes, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "canary")
    with StandIn(api_key="its-own") as gateway:
        monkeypatch.setenv("WES_BASE_URL", gateway.url)
        assert "overrides" not in connect(home, provider="anthropic", model="", base_url=None, key="its-own").message
        gateway.script("Hello.")
        assert wes.ask("hi").answer == "Hello."


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "openai:gpt-5.4"])
def test_a_redirect_takes_no_key_to_another_server(shop, wes, variables, monkeypatch, name):
    class Redirect(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(307)
            self.send_header("location", other.url + self.path)
            self.send_header("content-length", "0")
            self.end_headers()

    monkeypatch.setattr("jupyter_wes.llm.endpoints.Endpoint.is_loopback", False)  # Only a remote one is followed.
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with StandIn(api_key="its-own") as other, HTTPServer(("127.0.0.1", 0), Redirect) as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("WES_BASE_URL", f"http://127.0.0.1:{gateway.server_port}")
        monkeypatch.setenv("WES_MODEL", name)
        with pytest.raises(WesError):
            wes.ask("hi")
        gateway.shutdown()
        assert other.headers and "canary" not in str(other.headers)
