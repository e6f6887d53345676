"""Connects a model: tests the endpoint and the key with requests that are never billed, and only then saves them."""

import asyncio
import importlib
import os
import re
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.base.threads import in_thread
from jupyter_wes.llm.endpoints import Endpoint, default_url, endpoint_at, normal_url, url_for
from jupyter_wes.llm.providers import provider_at, remember_listing
from jupyter_wes.llm.refusals import Refusal
from jupyter_wes.workspace.config_files import editing_settings, read_toml, settings_file
from jupyter_wes.workspace.keys import find_key, forget_keys, key_file, storing_key
from jupyter_wes.workspace.providers import PROVIDERS, provider_prefix
from jupyter_wes.workspace.settings import Settings, load_settings, overriding_variables
from jupyter_wes.workspace.values import checked

ANSWER_SECONDS = 10.0
_LOADING_SECONDS = 30.0
_DEADLINE_SECONDS = 90  # For a server that trickles its answer, and so never meets a request's own timeout.
_OLLAMA_SMALLEST_WINDOW = 4096
_NAMES_SHOWN = 8
# Of Anthropic, vLLM, OpenRouter and Groq.
_WINDOW_FIELDS = ("max_input_tokens", "max_model_len", "context_length", "context_window")
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|tts|dall-e|moderation|transcribe|realtime|audio|image|sora")


@dataclass(frozen=True)
class Connection:
    """`model` has its prefix. `window` is None if the server gave none. `message` is for the user."""

    model: str
    base_url: str
    window: int | None
    message: str
    is_chosen: bool  # Whether `model` takes the place of the one that was in use.


@dataclass(frozen=True)
class ServedModel:
    name: str
    window: int | None = None
    is_local: bool = False
    window_is_assumed: bool = False


@dataclass(frozen=True)
class _Discovery:
    """`listed` is empty if the endpoint has no list of models."""

    chosen: ServedModel
    listed: tuple[ServedModel, ...]


class _UnreachableError(WesError):
    pass


@guarded()
def connect(
    home: Path, *, provider: str, model: str, base_url: str | None, key: str | None, in_use: str | None = None
) -> Connection:
    """Blocks. An empty `base_url` is the one that binds every provider, if any does, else the provider's own.

    With no `model`, a key for the present endpoint leaves the model as it is. `in_use` is a conversation's own choice.
    """
    _check_provider(provider)
    settings = load_settings(home)
    present = settings.resuming(in_use, None, None)
    base_url = (base_url or "").strip()
    key = (key or "").strip()
    name = _model_name(provider, model.strip())
    url = _url(provider, base_url, settings, home)
    is_same_place = not name and _is_present_url(provider, url, settings)
    usual = present.model_name if is_same_place and provider == present.provider and _was_chosen(present, home) else ""
    is_renewal = bool(is_same_place and key and provider != present.provider and find_key(home, provider, url))
    if not usual:
        name = _allowed_name(provider, name, settings)
    endpoint = _endpoint(replace(settings, model=f"{provider}:{name or usual}"), url, key, home)
    _check_key(endpoint, name or usual)
    found = _discover(endpoint, name, usual)
    prefixed = f"{provider}:{found.chosen.name}"
    settings.policy.require_model(prefixed)
    _check_key(_endpoint(replace(settings, model=prefixed), url, key, home), found.chosen.name)

    if settings.policy.base_url:
        saved_url = settings.endpoints.get(provider)  # The user's own holds again where the policy does not.
    else:
        saved_url = url if base_url or settings.base_url else None
    is_chosen = not is_renewal and found.chosen.name != usual
    key_saving = storing_key(home, provider, url, key) if key else nullcontext()
    with key_saving as stored:
        _save(home, provider, found, saved_url, is_chosen)
    remember_listing(home, endpoint, (listed.name for listed in found.listed))
    if stored:
        endpoint = replace(endpoint, stored_key=stored)
    sentences = [_what_was_checked(endpoint, found)]
    if not is_chosen:
        sentences.append(f"The model stays {present.prefixed_model}.")
    elif prefixed != present.prefixed_model:
        sentences.append(f"The model is now {prefixed}, in place of {present.prefixed_model}.")
    connection = Connection(prefixed, url, found.chosen.window, "", is_chosen)
    sentences += [_where_the_key_is(endpoint, home), *_overrides(endpoint, connection, home)]
    return replace(connection, message=" ".join(sentences))


def try_endpoint(endpoint: Endpoint, model: str) -> tuple[ServedModel, str]:
    """Tests as `connect` does, and saves nothing. The text says what was checked."""
    found = _discover(endpoint, model)
    return found.chosen, _what_was_checked(endpoint, found)


@guarded()
def forget_key(home: Path, provider: str) -> bool:
    """Delete the provider's stored keys, for every endpoint. False if there was none."""
    _check_provider(provider)
    return forget_keys(home, provider)


def _check_provider(provider: str) -> None:
    if provider not in PROVIDERS:
        raise WesError(f"The provider must be one of {', '.join(PROVIDERS)}. For llama.cpp or Ollama, choose openai.")


def _model_name(provider: str, model: str) -> str:
    if provider_prefix(model) not in (None, provider):
        raise WesError(f"The model {model} does not belong to the provider {provider}.")
    return str(checked("model", model, "The model")).removeprefix(f"{provider}:") if model else ""


def _allowed_name(provider: str, name: str, settings: Settings) -> str:
    """Left empty, it is the administrator's first of this provider."""
    own = (model for model in settings.policy.models if provider_prefix(model) == provider)
    name = name or next(own, "").removeprefix(f"{provider}:")
    settings.policy.require_model(f"{provider}:{name}" if name else f"a model of {provider}")
    return name


def _url(provider: str, given: str, settings: Settings, home: Path) -> str:
    bound = settings.base_url and normal_url(provider, settings.base_url)
    if given:
        checked("base_url", given, "The endpoint")
    url = normal_url(provider, given or bound or default_url(provider))
    parts = urlsplit(url)
    if ("@" in parts.netloc or parts.query or parts.fragment) and not settings.policy.base_url:
        raise WesError("The endpoint's URL would be saved, so it may hold no password or query. Give the key apart.")
    if settings.policy.base_url and bound != url:
        raise WesError("Your administrator has fixed the endpoint. Leave its URL empty.")
    if bound and bound != url and not os.environ.get("WES_BASE_URL", "").strip():
        raise WesError(f"base_url in {settings_file(home)} sends every model elsewhere. Change or remove it first.")
    return url


def _is_present_url(provider: str, url: str, settings: Settings) -> bool:
    with suppress(WesError):  # A faulty variable names none.
        return url == url_for(provider, settings)
    return False


def _was_chosen(settings: Settings, home: Path) -> bool:
    """The default model may be nobody's choice. It then gives way to what the endpoint serves."""
    is_default = settings.prefixed_model == Settings().prefixed_model
    return not is_default or "model" in overriding_variables() or "model" in read_toml(settings_file(home))


def _endpoint(settings: Settings, url: str, key: str, home: Path) -> Endpoint:
    """For the model that the settings name, with the key that the user has entered, if any."""
    is_local = settings.model_facts.get("local", False)
    endpoint = endpoint_at(settings.provider, url, home, settings.model_name, is_local)
    return replace(endpoint, given_key=key, key_variable=None, stored_key=None) if key else endpoint


def _check_key(endpoint: Endpoint, model: str) -> None:
    if endpoint.lacks_key_for(model):
        advice = "" if endpoint.operator else " If this gateway checks none, any word will do."
        if not endpoint.takes_variables:
            advice += f" {endpoint.variable_advice}"
        raise WesError(f"{model or endpoint.host} needs a key, and none is known for this endpoint.{advice}")


def _save(home: Path, provider: str, found: _Discovery, url: str | None, is_chosen: bool) -> None:
    with editing_settings(home) as document:
        if is_chosen:
            document["model"] = f"{provider}:{found.chosen.name}"
        if url:
            document.setdefault("endpoints", {})[provider] = url
        elif provider in document.get("endpoints", {}):
            del document["endpoints"][provider]
        # The server's other local models are a click away in the picker, and must not get a hosted model's window.
        for model in (found.chosen, *(other for other in found.listed if other.is_local)):
            name = f"{provider}:{model.name}"
            known = document.get("models", {})
            if model is not found.chosen and name in known:
                continue
            if facts := _facts(model):
                document.setdefault("models", {})[name] = facts
            elif name in known and known[name].get("local"):
                del known[name]  # Another server's model of the same name.


def _facts(model: ServedModel) -> dict[str, int]:
    return {name: value for name, value in (("window", model.window), ("local", model.is_local)) if value}


def _what_was_checked(endpoint: Endpoint, found: _Discovery) -> str:
    model = found.chosen
    if not found.listed:
        return f"{endpoint.host} answers, but lists no models, so the name {model.name} is unchecked."
    kind = "an assumed window" if model.window_is_assumed else "a window"
    window = f", with {kind} of {model.window:,} tokens" if model.window else ""
    return f"{endpoint.host} answers and serves {model.name}{window}."


def _where_the_key_is(endpoint: Endpoint, home: Path) -> str:
    if endpoint.key_variable:
        return f"The key comes from {endpoint.key_variable} and was not stored."
    if not endpoint.stored_key:
        return "It asked for no key."
    if endpoint.stored_key.account:
        return "The key is kept in the system keyring."
    return f"With no usable system keyring, the key is kept in {key_file(home)}, which only you can read."


def _overrides(endpoint: Endpoint, connection: Connection, home: Path) -> list[str]:
    settings = load_settings(home)
    window = connection.window
    notes = []
    if connection.is_chosen and settings.prefixed_model != connection.model:
        notes.append("WES_MODEL overrides the saved model until you unset it.")
    if settings.base_url and normal_url(endpoint.provider, settings.base_url) != endpoint.url:
        notes.append("WES_BASE_URL overrides the saved endpoint until you unset it.")
    later = endpoint_at(endpoint.provider, endpoint.url, home)
    if (variable := later.key_variable) and later.given_key != endpoint.given_key:
        notes.append(f"{variable} overrides the saved key, and is sent to this endpoint until you unset it.")
    if window and settings.context_window not in (None, window):
        where = "WES_CONTEXT_WINDOW" if os.environ.get("WES_CONTEXT_WINDOW", "").strip() else "context_window"
        notes.append(f"{where} overrides the window with {settings.context_window:,}.")
    return notes


def _discover(endpoint: Endpoint, model: str, usual: str = "") -> _Discovery:
    """Check the endpoint, the key and `model`. An empty name picks the only model, else `usual` or the default."""

    async def in_time() -> _Discovery:
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                return await _Prober(endpoint).discover(model, usual)
        except TimeoutError:
            raise WesError(f"{endpoint.host} did not answer in time.") from None

    return in_thread("connect", lambda: asyncio.run(in_time())).result()


class _Prober:
    """Asks an endpoint what it serves."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._provider = provider_at(endpoint, "")
        self._key = endpoint.read_key()
        self._ollama_api = f"{endpoint.url.removesuffix('/v1')}/api"
        self._client = self._provider.client(self._key, ANSWER_SECONDS)

    async def discover(self, model: str, usual: str) -> _Discovery:
        async with self._client:
            listed = await self._list_models()
            chosen = await self._pick(model, usual, listed)
            await self._check_protocol(chosen.name)
            if listed and await self._is_ollama():
                listed = [_as_ollamas(other) for other in listed]
                chosen = await self._ask_ollama(_as_ollamas(chosen))
        return _Discovery(chosen, tuple(listed))

    async def _list_models(self) -> list[ServedModel]:
        answer = await self._call(self._provider.models_path + self._provider.models_query)
        if isinstance(answer, Refusal):
            if answer.status in (401, 408, 429, 502, 503, 504, 529):
                raise answer.explained(self._endpoint, "")
            return []  # A gateway may have no list, and a restricted key may not read it.
        served = filter(None, map(_served_model, _entries(answer, "data")))
        return [model for model in served if not _NOT_FOR_CHAT.search(model.name)]

    async def _pick(self, name: str, usual: str, listed: list[ServedModel]) -> ServedModel:
        if not name and len(listed) == 1:
            return listed[0]
        name = name or usual
        wanted = name or self._endpoint.service.main_models[0]
        for model in listed:
            if model.name in (wanted, f"{wanted}:latest"):
                return model
        if not listed:
            return ServedModel(wanted)
        # An alias is not listed, but can be looked up.
        answer = await self._call(f"{self._provider.models_path}/{quote(wanted, safe='')}")
        if not isinstance(answer, Refusal) and (aliased := _served_model(answer)):
            return replace(aliased, name=wanted)
        problem = f"has no model {name}" if name else "has several models"
        more = f" and {len(listed) - _NAMES_SHOWN} more" if len(listed) > _NAMES_SHOWN else ""
        names = ", ".join(model.name for model in listed[:_NAMES_SHOWN])
        raise WesError(f"{self._endpoint.host} {problem}. Choose one of: {names}{more}.")

    async def _check_protocol(self, model: str) -> None:
        """Send a request without messages, which no server can run.

        How it is turned down shows that the server speaks the protocol and takes the key. A list of models shows
        neither: llama.cpp's is open to all.
        """
        answer = await self._call(self._provider.request_path, {"model": model})
        if not isinstance(answer, Refusal):
            if "error" in answer:
                return
        elif answer.is_about_money:
            raise answer.explained(self._endpoint, model)
        elif answer.status in (400, 422) or (answer.status == 500 and "messages" in answer.said):  # llama.cpp's way.
            if "HTTPS" not in answer.said:  # Any web server gives a 400 for http:// on its HTTPS port.
                return
        elif answer.status not in (405, 501):
            raise answer.explained(self._endpoint, model)
        raise WesError(f"{self._endpoint.url} does not speak {self._provider.api_name}. Check the URL and provider.")

    async def _is_ollama(self) -> bool:
        return not self._endpoint.operator and "version" in await self._call_ollama("version")

    async def _ask_ollama(self, model: ServedModel) -> ServedModel:
        """Ollama silently cuts a prompt to the window that it loaded the model with, and only then tells its size."""
        shown = await self._call_ollama("show", {"model": model.name})
        if "tools" not in (shown.get("capabilities") or ["tools"]):
            raise WesError(f"Ollama's {model.name} cannot call tools, which Wes needs. Choose a model that can.")
        if shown.get("remote_host"):
            return ServedModel(model.name)
        await self._call_ollama("generate", {"model": model.name}, _LOADING_SECONDS)  # With no prompt, it only loads.
        for loaded in _entries(await self._call_ollama("ps"), "models"):
            if loaded.get("name") == model.name and (window := _window(loaded)):
                return ServedModel(model.name, window, is_local=True)
        own = re.search(r"^num_ctx\s+([1-9]\d*)", str(shown.get("parameters")), re.MULTILINE)
        return ServedModel(model.name, int(own[1]), is_local=True) if own else model

    async def _call_ollama(self, route: str, body: object = None, seconds: float | None = None) -> dict[str, Any]:
        try:
            answer = await self._call(f"{self._ollama_api}/{route}", body, seconds)
        except _UnreachableError:
            return {}
        return {} if isinstance(answer, Refusal) else answer

    async def _call(self, path: str, body: object = None, seconds: float | None = None) -> dict[str, Any] | Refusal:
        """GET, or POST with a body. An answer that is no JSON object reads as an empty one."""
        import httpx2

        sdk = importlib.import_module(self._provider.sdk_name)
        host = self._endpoint.host
        how = {"cast_to": httpx2.Response, "options": {"timeout": seconds or ANSWER_SECONDS}}
        try:
            if body:
                response = await self._client.post(path, body=body, **how)
            else:
                response = await self._client.get(path, **how)
            answer = response.json()
            return answer if isinstance(answer, dict) else {}
        except sdk.APITimeoutError:
            problem = f"{host} did not answer in time."
        except (sdk.APIConnectionError, httpx2.HTTPError) as error:
            is_certificate = "CERTIFICATE" in str(error.__cause__)
            problem = f"Cannot reach {host}" + (": its certificate is not trusted." if is_certificate else ".")
        except sdk.APIError as error:
            return Refusal.of(error, self._key)
        except ValueError:
            return {}
        raise _UnreachableError(f"{problem} Check the URL, and that the server is running.")


def _entries(answer: dict[str, Any], field: str) -> list[dict[str, Any]]:
    entries = answer.get(field)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _served_model(entry: dict[str, Any]) -> ServedModel | None:
    name = entry.get("id")
    if not (isinstance(name, str) and name.isprintable() and name.rpartition(":")[2].strip()):
        return None
    return ServedModel(name, _window(entry), is_local=entry.get("owned_by") in ("llamacpp", "vllm"))


def _window(entry: dict[str, Any]) -> int | None:
    meta = entry.get("meta")
    sizes = [meta.get("n_ctx") if isinstance(meta, dict) else None, *map(entry.get, _WINDOW_FIELDS)]
    return next((size for size in sizes if type(size) is int and size > 0), None)


def _as_ollamas(model: ServedModel) -> ServedModel:
    if model.name.endswith("cloud"):
        return model
    return ServedModel(model.name, _OLLAMA_SMALLEST_WINDOW, is_local=True, window_is_assumed=True)
