"""The first run: testing a connection, and keeping its settings and its key."""

import asyncio
import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from jupyter_wes import WesError
from jupyter_wes.llm import connecting, probing
from jupyter_wes.llm.connecting import forget_key
from jupyter_wes.llm.prices import model_card
from jupyter_wes.llm.providers import choose_provider, known_models
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace import keys
from jupyter_wes.workspace.providers import PROVIDERS, Api, ProviderSpec
from jupyter_wes.workspace.settings import load_settings
from tests.conftest import NOTHING_LISTENS
from tests.standin import Reply, StandIn
from tests.support.jupyter import wait_for

KEY = "sk-sentinel-0123456789"
DEAD_HOST = NOTHING_LISTENS.removeprefix("http://")


@pytest.fixture
def server(monkeypatch):
    """Only what `connect` saves leads to this stand-in. Each provider's default leads nowhere."""
    monkeypatch.delenv("WES_BASE_URL")
    for spec in PROVIDERS.values():
        monkeypatch.setenv(spec.url_variable, NOTHING_LISTENS)
    with StandIn(api_key=KEY) as standin:
        yield standin
    assert standin.rejections == []


@pytest.fixture
def connect(home, server):
    return partial(connecting.connect, home, provider="openai", model="", base_url=server.url, key=KEY)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(keys, "WAIT_SECONDS", 0.05)


def contents(home):
    return {file.name: file.read_bytes() for file in home.rglob("*") if file.is_file() and file.suffix != ".lock"}


def holders(home):
    return [name for name, data in contents(home).items() if b"sentinel" in data]


def write_settings(home, text):
    home.mkdir(exist_ok=True)
    (home / "settings.toml").write_text(text)


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-6", "openai:gpt-5.4", "deepseek:deepseek-flash"])
def test_connecting_bills_nothing_and_the_next_turn_works(shop, wes, home, server, connect, name):
    connection = connect(provider=name.partition(":")[0], key=f" {KEY}\n")
    assert (connection.model, server.requests) == (name, [])
    assert str(home / "keys.json") in connection.message
    assert "sentinel" not in repr(connection)
    server.script(Reply(tools=[("list_files", {})]), "Hello.")
    answer = wes.ask("hi")
    assert (answer.answer, answer.cost > 0) == ("Hello.", True)
    assert holders(home) == ["keys.json"]
    assert {stat.S_IMODE((home / file).stat().st_mode) for file in ("keys.json", "settings.toml")} == {0o600}


def test_a_provider_needs_only_a_row(shop, wes, home, server, connect, monkeypatch):
    row = ProviderSpec(
        label="Mistral",
        api=Api.CHAT_COMPLETIONS,
        url=f"{server.url}/v1",
        url_variable="MISTRAL_BASE_URL",
        key_variables=("MISTRAL_API_KEY",),
        priced_as="mistral",
        main_models=("mistral-large-latest",),
    )
    monkeypatch.setitem(PROVIDERS, "mistral", row)
    monkeypatch.delenv("MISTRAL_BASE_URL", raising=False)
    monkeypatch.setenv("MISTRAL_API_KEY", KEY)
    server.models = ["mistral-small-latest", "mistral-large-latest"]
    assert connect(provider="mistral", base_url=None, key=None).model == "mistral:mistral-large-latest"
    assert "mistral:mistral-small-latest" in known_models(load_settings(home), home)
    server.script("Hello.")
    answer = wes.ask("hi")
    assert (answer.answer, answer.cost > 0) == ("Hello.", True)
    assert Redactor(home).source(KEY) == "[masked]"


def test_with_a_keyring_the_key_is_in_no_file(shop, wes, home, server, connect, ring):
    assert "system keyring" in connect().message
    connect()
    server.script("Hello.")
    assert wes.ask("hi").answer == "Hello."
    assert (holders(home), list(ring.secrets.values())) == ([], [KEY])
    assert [forget_key(home, provider) for provider in ("deepseek", "openai", "openai")] == [False, True, False]
    assert ring.secrets == {}


def test_the_keyring_is_opened_only_to_send_a_key_that_it_holds(shop, wes, home, server, connect, ring):
    ring.is_locked = True
    assert "keys.json" in connect().message
    ring.is_locked = False
    connect(provider="deepseek")
    settings, uses = load_settings(home), ring.uses
    assert choose_provider(settings, home).missing_setup is None
    assert "openai:gpt-5.4" in known_models(settings, home)
    connect(key=None)
    server.script("From the file.")
    assert (wes.ask("hi").answer, ring.uses) == ("From the file.", uses)


def test_a_locked_or_hanging_keyring_fails_the_turn_until_it_opens(shop, wes, home, server, connect, ring, monkeypatch):
    connect()
    ring.is_locked = True
    with pytest.raises(WesError, match=r"keyring.*is locked"):
        wes.ask("hi")
    with pytest.raises(WesError, match="still in the system keyring"):
        forget_key(home, "openai")
    ring.is_locked = False
    ring.awake.clear()
    with monkeypatch.context() as patch, pytest.raises(WesError, match=r"keyring.*does not answer"):
        patch.setattr(keys, "WAIT_SECONDS", 0.05)
        wes.ask("hi")
    ring.awake.set()
    server.script("Hello.")
    assert (wes.ask("hi").answer, wes.cost().incomplete) == ("Hello.", 0)


def test_a_keyring_that_answers_too_late_keeps_no_copy(home, connect, ring, impatient):
    ring.awake.clear()
    assert "keys.json" in connect().message
    ring.awake.set()
    wait_for(lambda: ring.uses == 4 and not ring.secrets)  # Written, read back, found and deleted.
    assert holders(home) == ["keys.json"]


def test_a_weak_keyring_is_not_used(connect, ring):
    ring.priority = 0.5
    assert "keys.json" in connect().message
    assert ring.uses == 0


def test_a_stored_key_goes_only_to_its_provider_and_endpoint(shop, wes, server, connect, monkeypatch):
    connect()
    with StandIn(api_key=None) as other:
        other.script("Elsewhere.")
        monkeypatch.setenv("WES_BASE_URL", other.url)
        assert wes.ask("hi").answer == "Elsewhere."
        assert "asked for no key" in connect(base_url=other.url, key=None).message
        assert "sentinel" not in str(other.headers)
    monkeypatch.setenv("WES_BASE_URL", server.url)
    with pytest.raises(WesError, match="needs a key"):
        connect(provider="deepseek", key=None)
    assert "keys.json" in connect(base_url=f"{server.url}/v1/", key="").message


def test_a_key_from_the_environment_is_used_and_not_stored(home, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert connect(model="gpt-5.4", key=None).message.endswith("The key comes from OPENAI_API_KEY and was not stored.")
    assert holders(home) == []


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("WES_MODEL", "other"),
        ("WES_BASE_URL", NOTHING_LISTENS),
        ("ANTHROPIC_API_KEY", "x"),
        ("WES_CONTEXT_WINDOW", "9"),
    ],
)
def test_a_variable_that_overrides_what_was_saved_is_named(server, connect, monkeypatch, variable, value):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    assert " overrides " not in connect(provider="anthropic").message
    monkeypatch.setenv(variable, value)
    assert f"{variable} overrides" in connect(provider="anthropic", model="claude-sonnet-5-6").message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": "sk-sentinel-wrong"}, r"refused the key\.$"),
        ({"key": "sk-\u200b"}, "a character that no key has"),
        ({"model": "gpt-55"}, "has no model gpt-55. Choose one of: .*gpt-5.4"),
        ({"model": "deepseek:x"}, "does not belong to the provider openai"),
        ({"provider": "ollama"}, "For llama.cpp or Ollama, choose openai"),
        ({"provider": "anthropic", "key": None, "model": "claude-sonnet-5-6"}, "needs a key"),
        ({"base_url": DEAD_HOST}, "must be a URL"),
        ({"base_url": NOTHING_LISTENS}, f"Cannot reach {DEAD_HOST}"),
        ({"base_url": f"http://me:sentinel@{DEAD_HOST}"}, "no password"),
    ],
)
def test_a_failure_names_its_cause_and_saves_nothing(home, connect, change, message):
    connect()
    before = contents(home)
    with pytest.raises(WesError, match=message) as caught:
        connect(**change)
    assert contents(home) == before
    assert "sentinel" not in str(caught.value)


def test_a_web_server_that_is_no_model(home, root, connect):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(WesError, match="does not speak OpenAI's Chat Completions API"):
            connect(base_url=f"http://127.0.0.1:{web.server_port}")
        web.shutdown()
    assert not {"settings.toml", "keys.json", "listed-models.json"} & contents(home).keys()


def test_a_server_that_never_answers(connect, monkeypatch):
    monkeypatch.setattr(probing, "ANSWER_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(WesError, match="did not answer in time"):
        connect(base_url=f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_when_settings_cannot_be_saved_the_earlier_key_is_back(home, server, connect, ring):
    connect()
    (home / "settings.toml").unlink()
    (home / "settings.toml").symlink_to(home / "missing/settings.toml")
    before, server.api_key = contents(home), "newer-key"
    with pytest.raises(WesError, match=r"Cannot write .*settings\.toml"):
        connect(key="newer-key")
    assert (contents(home), list(ring.secrets.values())) == (before, [KEY])


def test_a_damaged_key_file_is_named_and_left_alone(home, connect):
    connect()
    (home / "keys.json").write_text(f'[{{"secret": "{KEY}"')
    with pytest.raises(WesError, match=r"keys\.json is damaged") as caught:
        connect()
    assert (caught.value.__context__, holders(home)) == (None, ["keys.json"])
    assert known_models(load_settings(home), home) == ["openai:gpt-5.4"]


@pytest.mark.parametrize(
    "tables",
    [
        "",
        '[prices."m"]  # per million\ninput = 1\noutput = 2\n',
        'endpoints = { deepseek = "http://localhost:1" }\nmodels = { m = { window = 5 } }\n',
        'endpoints.deepseek = "http://localhost:1"\n',
        "[models.a]\nwindow = 5\n[endpoints]\n# none yet\n[models.b]\nlocal = true\n",
    ],
)
def test_saving_keeps_the_users_settings_and_comments(home, server, connect, tables):
    write_settings(home, f"# 我的\nbudget = 900  # small\n{tables}")
    before = load_settings(home)
    connect(provider="anthropic")
    after, text = load_settings(home), (home / "settings.toml").read_text()
    assert (after.budget, after.prices) == (900, before.prices)
    assert after.endpoints == before.endpoints | {"anthropic": server.url}
    assert after.models == before.models | {"anthropic:claude-sonnet-5-6": {"window": 1_000_000}}
    assert all(line[line.index("#") :] in text for line in f"# 我的\n# small\n{tables}".split("\n") if "#" in line)


def test_a_layout_that_tomlkit_would_garble_is_left_alone(home, connect):
    write_settings(home, 'models.m.window = 5\nbudget = 900\nendpoints.deepseek = "http://localhost:1"\n')
    before = contents(home)
    with pytest.raises(WesError, match="as it is laid out"):
        connect(provider="anthropic")
    assert contents(home) == before


def test_a_base_url_for_every_provider_is_used_and_never_replaced(home, server, connect):
    write_settings(home, f'base_url = "{server.url}"')
    assert connect(base_url=None).base_url == f"{server.url}/v1"
    with pytest.raises(WesError, match=r"base_url in .* sends every model elsewhere"):
        connect(base_url=NOTHING_LISTENS)


def test_an_empty_url_goes_back_to_the_providers_default(home, connect, monkeypatch):
    connect()
    with StandIn(api_key="other-key") as default:
        monkeypatch.setenv("OPENAI_BASE_URL", default.url)
        assert connect(base_url="", key="other-key").base_url == f"{default.url}/v1"
    assert load_settings(home).endpoints == {}


def test_connections_at_once_lose_nothing(home, connect):
    providers = ["anthropic", "openai", "deepseek"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda provider: connect(provider=provider), providers))
    assert load_settings(home).endpoints.keys() == set(providers)
    assert all(forget_key(home, provider) for provider in providers)


def test_connecting_from_a_cell_whose_event_loop_runs(connect):
    async def cell():
        return connect()

    assert asyncio.run(cell()).model == "openai:gpt-5.4"


def test_an_alias_is_looked_up(server, connect):
    server.window = 200_000
    assert connect(provider="anthropic", model="anthropic:claude-haiku-4-5").window == 200_000


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_gateway_without_a_list_still_has_its_key_checked(server, connect, provider):
    server.models = None
    with pytest.raises(WesError, match="refused the key"):
        connect(provider=provider, model="theirs", key="wrong")
    assert "the name theirs is unchecked" in connect(provider=provider, model="theirs").message
    with pytest.raises(WesError, match="is not an endpoint for"):
        connect(provider=provider, model="theirs", base_url=f"{server.url}/wrong")


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_llama_cpp_gives_its_only_model_its_window_and_no_hosted_price(home, server, connect, provider):
    server.server, server.models, server.window = "llama.cpp", ["gpt-4o"], 8192
    with pytest.raises(WesError, match="needs a key"):  # Its list is open, though it has a key.
        connect(provider=provider, key=None)
    server.api_key = None
    assert "a window of 8,192 tokens" in connect(provider=provider, key=None).message
    settings = load_settings(home)
    card = model_card(settings)
    assert (settings.model, card.window, card.price) == (f"{provider}:gpt-4o", 8192, None)
    assert model_card(settings.choosing("claude-sonnet-5-6", None)).window == 1_000_000


@pytest.fixture
def ollama(server):
    server.server, server.api_key, server.window = "ollama", None, 32_768
    server.models = ["qwen3:8b", "smol:latest", "nomic-embed-text:latest"]
    return server


def test_ollama_gives_the_window_that_it_loaded_the_model_with(home, ollama, connect):
    with pytest.raises(WesError, match=r"has several models\. Choose one of: qwen3:8b, smol:latest\.$"):
        connect(key=None)
    assert connect(model="qwen3:8b", key=None).window == 32_768
    settings = load_settings(home)
    assert known_models(settings, home) == ["openai:qwen3:8b", "openai:smol:latest"]
    assert model_card(settings.choosing("smol", None)).window == 4096
    assert connect(model="smol", key=None).model == "openai:smol:latest"
    assert [facts["window"] for facts in load_settings(home).models.values()] == [32_768, 32_768]


def test_an_ollama_model_that_does_not_load_or_has_no_tools(ollama, connect):
    ollama.can_load = False
    assert "an assumed window of 4,096" in connect(model="smol", key=None).message
    ollama.capabilities = ["completion"]
    with pytest.raises(WesError, match="cannot call tools"):
        connect(model="smol", key=None)


def test_the_picker_offers_what_can_be_reached(home, server, connect, monkeypatch):
    assert known_models(load_settings(home), home) == ["anthropic:claude-sonnet-5-6"]
    monkeypatch.setenv("DEEPSEEK_API_KEY", "any")
    server.models = ["b", "a", "text-embedding-3"]
    connect(model="b")
    deepseek = ["deepseek:deepseek-flash", "deepseek:deepseek-v4-pro"]
    assert known_models(load_settings(home), home) == ["openai:b", "openai:a", *deepseek]
    monkeypatch.setenv("WES_BASE_URL", NOTHING_LISTENS)
    assert "openai:a" not in known_models(load_settings(home), home)


def test_a_new_key_leaves_the_model_as_it_is(home, server, connect, run):
    server.models = ["gpt-5.4", "gpt-5.4-mini"]
    assert "now openai:gpt-5.4-mini, in place of anthropic:" in connect(model="gpt-5.4-mini").message
    server.api_key = "newer-key"
    assert "The model stays openai:gpt-5.4-mini." in connect(key="newer-key").message
    assert "serves gpt-5.4-mini" in run("connect").output
    chosen = connect(key="newer-key", in_use="openai:gpt-5.4")
    assert (chosen.model, chosen.is_chosen) == ("openai:gpt-5.4", False)
    assert load_settings(home).model == "openai:gpt-5.4-mini"


def test_renewing_another_providers_key_does_not_switch_to_it(home, connect):
    connect(provider="anthropic")
    assert "now openai:gpt-5.4, in place of anthropic:claude-sonnet-5-6" in connect().message
    assert "The model stays openai:gpt-5.4." in connect(provider="anthropic").message
    assert load_settings(home).model == "openai:gpt-5.4"


def test_a_model_that_is_gone_is_replaced_only_by_the_only_one(server, connect):
    server.models = ["gpt-5.4-mini"]
    connect(model="gpt-5.4-mini")
    server.models = ["gpt-5.4", "other"]
    with pytest.raises(WesError, match=r"has no model gpt-5\.4-mini"):
        connect()
    server.models = ["other"]
    assert "now openai:other, in place of openai:gpt-5.4-mini" in connect().message
