"""Connects a model: tests the endpoint and the key with requests that are never billed, and only then saves them."""

import os
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.llm.endpoints import Endpoint, default_url, endpoint_at, normal_url, url_for
from jupyter_wes.llm.probing import Discovery, ServedModel, discover
from jupyter_wes.llm.providers import remember_listing
from jupyter_wes.workspace.config_files import editing_settings, read_toml, settings_file
from jupyter_wes.workspace.keys import find_key, forget_keys, key_file, storing_key
from jupyter_wes.workspace.providers import PROVIDERS, provider_prefix
from jupyter_wes.workspace.settings import Settings, load_settings, overriding_variables
from jupyter_wes.workspace.values import checked


@dataclass(frozen=True)
class Connection:
    """`model` has its prefix. `window` is None if the server gave none. `message` is for the user."""

    model: str
    base_url: str
    window: int | None
    message: str
    is_chosen: bool  # Whether `model` takes the place of the one that was in use.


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
    found = discover(endpoint, name, usual)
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
    found = discover(endpoint, model)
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


def _save(home: Path, provider: str, found: Discovery, url: str | None, is_chosen: bool) -> None:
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
