"""The adapter for the model that the settings name, and the models that a picker can offer without asking a server."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.llm.chat_completions import ChatCompletions
from jupyter_wes.llm.claude import Claude
from jupyter_wes.llm.endpoints import Endpoint, endpoint_at, endpoint_for, url_for
from jupyter_wes.llm.sdk_provider import SdkProvider
from jupyter_wes.workspace.config_files import write_private
from jupyter_wes.workspace.providers import PROVIDERS, Api
from jupyter_wes.workspace.settings import Settings

_ADAPTERS: dict[Api, type[SdkProvider]] = {Api.MESSAGES: Claude, Api.CHAT_COMPLETIONS: ChatCompletions}


def choose_provider(settings: Settings, home: Path) -> SdkProvider:
    """Quick: neither an SDK nor the keyring is touched before a request is sent."""
    return provider_at(endpoint_for(settings, home), settings.model_name)


def provider_at(endpoint: Endpoint, model: str) -> SdkProvider:
    return _ADAPTERS[endpoint.service.api](endpoint, model)


def known_models(settings: Settings, home: Path) -> list[str]:
    """Prefixed names: the current one, then for each provider its main ones and those that its endpoint listed."""
    if settings.policy.models:
        return list(settings.policy.models)
    names = [settings.prefixed_model]
    listings = _read_listings(home)
    for provider in dict.fromkeys([settings.provider, *PROVIDERS]):
        with suppress(WesError):  # A faulty variable or key file is reported when that provider is used.
            # The names cost no request, so the key that counts is the one that its own models would get.
            endpoint = endpoint_at(provider, url_for(provider, settings), home, PROVIDERS[provider].main_models[0])
            listed = listings.get(_label(endpoint), [])
            names += [f"{provider}:{name}" for name in _offered(endpoint, listed) if not endpoint.lacks_key_for(name)]
    return list(dict.fromkeys(names))


def remember_listing(home: Path, endpoint: Endpoint, names: Iterable[str]) -> None:
    listings = _read_listings(home) | {_label(endpoint): sorted(names)}
    with suppress(WesError):  # Only a convenience: the connection stands without it.
        write_private(_listings_file(home), json.dumps(listings, indent=2) + "\n")


def _offered(endpoint: Endpoint, listed: list[str]) -> list[str]:
    main = endpoint.service.main_models
    if listed:
        return [name for name in main if name in listed] + listed
    return list(main) if endpoint.has_key else []


def _listings_file(home: Path) -> Path:
    return home / "listed-models.json"


def _label(endpoint: Endpoint) -> str:
    return f"{endpoint.provider} {endpoint.url}"


def _read_listings(home: Path) -> dict[str, list[str]]:
    try:
        return {label: list(map(str, names)) for label, names in json.loads(_listings_file(home).read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
