"""Which model, endpoint and key a request gets."""

import subprocess
import sys

import pytest

from jupyter_wes import NoModelError, WesError
from jupyter_wes.llm.endpoints import url_for
from jupyter_wes.llm.providers import choose_provider
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.settings import Settings
from tests.standin import StandIn


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        (None, None, ("openai:smol", "high")),
        (" deepseek:deepseek-flash ", "Max", ("deepseek:deepseek-flash", "max")),
        ("qwen3:8b", "default", ("openai:qwen3:8b", None)),
        ("claude-haiku-5-5", None, ("anthropic:claude-haiku-5-5", "high")),
    ],
)
def test_a_conversations_own_choice(model, effort, expected):
    chosen = Settings("openai:smol", effort="high").choosing(model, effort)
    assert (chosen.model, chosen.effort) == expected


@pytest.mark.parametrize(
    ("model", "effort", "message"),
    [("openai:", None, "The model must be"), ("", None, "The model must be"), (None, "hard", "one of default, none")],
)
def test_a_faulty_choice_is_named(model, effort, message):
    with pytest.raises(WesError, match=message):
        Settings().choosing(model, effort)


def test_the_order_of_endpoints(monkeypatch):
    def urls(**settings):
        return [url_for(provider, Settings(**settings)) for provider in ("anthropic", "openai", "deepseek")]

    assert urls() == ["https://api.anthropic.com", "https://api.openai.com/v1", "https://api.deepseek.com/v1"]
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:1/sdk/")
    assert urls()[1:] == ["http://localhost:1/sdk", "https://api.deepseek.com/v1"]
    table = {"openai": "http://LOCALHOST:2/v1/chat/completions"}
    assert urls(endpoints=table)[1] == "http://localhost:2/v1"
    expected = ["http://localhost:3", "http://localhost:3/v1", "http://localhost:3/v1"]
    assert urls(endpoints=table, base_url="http://localhost:3") == urls(base_url="http://localhost:3/v1/") == expected
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:1")
    with pytest.raises(WesError, match="OPENAI_BASE_URL must be a URL"):
        urls()


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_hosted_model_needs_its_own_key_and_a_local_one_none(home, monkeypatch, provider):
    for other in set(PROVIDERS) - {provider}:
        monkeypatch.setenv(f"{other.upper()}_API_KEY", "theirs")
    hosted = choose_provider(Settings(f"{provider}:m"), home)
    local = choose_provider(Settings(f"{provider}:m", base_url="http://127.0.0.1:9"), home)
    assert all(part in hosted.missing_setup for part in ("Connect form", "wes connect", f"{provider.upper()}_API_KEY"))
    assert (hosted.is_hosted, local.is_hosted, local.missing_setup) == (True, False, None)


@pytest.mark.parametrize("own_key", [None, "own-key"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_nothing_of_another_provider_is_sent(shop, wes, model, monkeypatch, provider, own_key):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for other in set(PROVIDERS) - {provider}:
        for variable in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{other.upper()}_{variable}", "theirs")
        monkeypatch.setenv(f"{other.upper()}_CUSTOM_HEADERS", "X-Secret: theirs\nauthorization: Bearer theirs")
    if own_key:
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", own_key)
    monkeypatch.setenv("WES_MODEL", f"{provider}:m")
    model.api_key = own_key
    model.script("Hello.")
    assert wes.ask("hi").answer == "Hello."
    assert "theirs" not in str(model.headers)


def test_a_key_with_a_stray_character_is_not_sent(shop, wes, model, use_model, monkeypatch):
    use_model("openai:gpt-5.4")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-\u200bcopied")
    with pytest.raises(WesError, match="OPENAI_API_KEY holds a character that no key has"):
        wes.ask("hi")
    assert (model.headers, wes.cost().incomplete) == ([], 0)


def test_a_server_that_wants_a_key_says_how_to_give_one(shop, wes, model, monkeypatch):
    monkeypatch.setenv("WES_MODEL", "openai:m")
    with pytest.raises(WesError, match=r"needs a key.*wes connect.*OPENAI_API_KEY") as caught:
        wes.ask("hi")
    assert not isinstance(caught.value, NoModelError)


def test_a_model_on_loopback_is_not_reached_through_a_proxy(shop, wes, model, monkeypatch):
    with StandIn() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        model.script("Direct.")
        assert (wes.ask("hi").answer, proxy.headers) == ("Direct.", [])


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("claude-sonnet-5-6", 300),
        ("openai:gpt-5.4", 300),
        ("openai:gpt-6-sol", 1800),
        ("openai:gpt-oss-20b", None),
        ("deepseek:deepseek-flash", None),
        ("anthropic:local", None),
    ],
)
def test_how_long_a_cache_lives(home, name, seconds):
    assert choose_provider(Settings(name), home).cache_seconds == seconds


@pytest.mark.spawns
def test_choosing_and_listing_import_nothing_slow(home):
    code = (
        "import sys, pathlib\n"
        "from jupyter_wes.llm import connecting, providers\n"
        "home = pathlib.Path(sys.argv[1])\n"
        "settings = connecting.load_settings(home).choosing('openai:m', None)\n"
        "providers.choose_provider(settings, home).missing_setup, providers.known_models(settings, home)\n"
        "print({'anthropic', 'openai', 'httpx2', 'keyring', 'tomlkit', 'genai_prices', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, home], text=True).strip() == "set()"
