"""Connects a model: tests the endpoint and the key, and only then saves them."""

import asyncio
import os
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from jupyter_wes.errors import WesError
from jupyter_wes.imports import guarded
from jupyter_wes.providers.discovery import Discovery, ServedModel, discover
from jupyter_wes.providers.endpoints import Endpoint, default_url, endpoint_at, key_variable_in_use, normal_url
from jupyter_wes.providers.listings import known_models, remember_listing
from jupyter_wes.threads import in_thread
from jupyter_wes.workspace.keys import forget_keys, key_file, storing_key
from jupyter_wes.workspace.saving import editing_settings
from jupyter_wes.workspace.settings import Settings, load_settings, settings_file
from jupyter_wes.workspace.values import PROVIDERS, checked, provider_prefix

__all__ = ["Connection", "connect", "forget_key", "known_models", "try_endpoint"]

_DEADLINE_SECONDS = 90  # For a server that trickles its answer, and so never meets a request's own timeout.


@dataclass(frozen=True)
class Connection:
    """`model` has its prefix. `window` is None if the server gave none. `message` is for the user."""

    model: str
    base_url: str
    window: int | None
    message: str


@guarded()
def connect(home: Path, *, provider: str, model: str, base_url: str | None, key: str | None) -> Connection:
    """Blocks. An empty `base_url` is the one that binds every provider, if any does, else the provider's own."""
    _check_provider(provider)
    settings, base_url, key = load_settings(home), (base_url or "").strip(), (key or "").strip()
    name, url = _model_name(provider, model.strip()), _url(provider, base_url, settings, home)
    name = _allowed_name(provider, name, settings)
    endpoint = Endpoint(provider, url, key) if key else endpoint_at(provider, url, home)
    _check_key(endpoint, name)
    found = _discover(endpoint, name)
    _check_key(endpoint, found.chosen.name)

    with storing_key(home, provider, url, key) if key else nullcontext() as stored:
        own_url = url if base_url or settings.base_url else None
        _save(home, provider, found, settings.endpoints.get(provider) if settings.policy.base_url else own_url)
    remember_listing(home, endpoint, (listed.name for listed in found.listed))
    if stored:
        endpoint = replace(endpoint, stored_key=stored)
    prefixed = f"{provider}:{found.chosen.name}"
    sentences = [_what_was_checked(endpoint, found), _where_the_key_is(endpoint, home)]
    sentences += _overrides(endpoint, prefixed, found.chosen.window, load_settings(home))
    return Connection(prefixed, url, found.chosen.window, " ".join(sentences))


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
    url = normal_url(provider, checked("base_url", given, "The endpoint") if given else bound or default_url(provider))
    parts = urlsplit(url)
    if ("@" in parts.netloc or parts.query or parts.fragment) and not settings.policy.base_url:
        raise WesError("The endpoint's URL would be saved, so it may hold no password or query. Give the key apart.")
    if settings.policy.base_url and bound != url:
        raise WesError("Your administrator has fixed the endpoint. Leave its URL empty.")
    if bound and bound != url and not os.environ.get("WES_BASE_URL", "").strip():
        raise WesError(f"base_url in {settings_file(home)} sends every model elsewhere. Change or remove it first.")
    return url


def _check_key(endpoint: Endpoint, model: str) -> None:
    if endpoint.lacks_key_for(model):
        advice = "" if endpoint.is_official else " If this gateway checks none, any word will do."
        raise WesError(f"{model or endpoint.host} needs a key, and none is known for this endpoint.{advice}")


def _discover(endpoint: Endpoint, model: str) -> Discovery:
    return in_thread("connect", lambda: asyncio.run(_discover_in_time(endpoint, model))).result()


async def _discover_in_time(endpoint: Endpoint, model: str) -> Discovery:
    try:
        return await asyncio.wait_for(discover(endpoint, model), _DEADLINE_SECONDS)
    except TimeoutError:
        raise WesError(f"{endpoint.host} did not answer in time.") from None


def _save(home: Path, provider: str, found: Discovery, url: str | None) -> None:
    with editing_settings(home) as document:
        document["model"] = f"{provider}:{found.chosen.name}"
        if url:
            document.setdefault("endpoints", {})[provider] = url
        elif provider in document.get("endpoints", {}):
            del document["endpoints"][provider]
        # The server's other local models are a click away in the picker, and must not get a hosted model's window.
        for model in (found.chosen, *(other for other in found.listed if other.is_local)):
            name, facts, known = f"{provider}:{model.name}", _facts(model), document.get("models", {})
            if model is not found.chosen and name in known:
                continue
            if facts:
                document.setdefault("models", {})[name] = facts
            elif name in known and known[name].get("local"):
                del known[name]  # Another server's model of the same name.


def _facts(model: ServedModel) -> dict[str, int]:
    return {name: value for name, value in (("window", model.window), ("local", model.is_local)) if value}


def _what_was_checked(endpoint: Endpoint, found: Discovery) -> str:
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


def _overrides(endpoint: Endpoint, model: str, window: int | None, settings: Settings) -> list[str]:
    notes = []
    if settings.prefixed_model != model:
        notes.append("WES_MODEL overrides the saved model until you unset it.")
    if settings.base_url and normal_url(endpoint.provider, settings.base_url) != endpoint.url:
        notes.append("WES_BASE_URL overrides the saved endpoint until you unset it.")
    variable = key_variable_in_use(endpoint.provider)
    if variable and os.environ[variable].strip() != endpoint.given_key:
        notes.append(f"{variable} overrides the saved key, and is sent to this endpoint until you unset it.")
    if window and settings.context_window not in (None, window):
        where = "WES_CONTEXT_WINDOW" if os.environ.get("WES_CONTEXT_WINDOW", "").strip() else "context_window"
        notes.append(f"{where} overrides the window with {settings.context_window:,}.")
    return notes
