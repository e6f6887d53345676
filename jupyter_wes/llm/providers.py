"""The provider that the settings name."""
# MERGED listings: The models that a picker can offer without asking any server.

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.llm.chat_completions import ChatCompletions
from jupyter_wes.llm.claude import Claude
from jupyter_wes.llm.endpoints import Endpoint, endpoint_for
from jupyter_wes.llm.messages import Provider
from jupyter_wes.llm.sdk_provider import SdkProvider
from jupyter_wes.workspace.config_files import write_private
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.settings import Settings


def known_models(settings: Settings, home: Path) -> list[str]:
    """Prefixed names: the current one, then for each provider its main ones and those that its endpoint listed."""
    if settings.policy.models:
        return list(settings.policy.models)
    names, listings = [settings.prefixed_model], _load(home)
    for provider in sorted(PROVIDERS, key=lambda provider: provider != settings.provider):
        with suppress(WesError):  # A faulty variable or key file is reported when that provider is used.
            endpoint = endpoint_for(provider, settings, home)
            listed = listings.get(_label(endpoint), [])
            main = [name for name in endpoint.service.main_models if (name in listed if listed else endpoint.has_key)]
            names += [f"{provider}:{name}" for name in (*main, *listed) if not endpoint.lacks_key_for(name)]
    return list(dict.fromkeys(names))


def remember_listing(home: Path, endpoint: Endpoint, names: Iterable[str]) -> None:
    with suppress(WesError):  # Only a convenience: the connection stands without it.
        write_private(_file(home), json.dumps(_load(home) | {_label(endpoint): sorted(names)}, indent=2) + "\n")


def _file(home: Path) -> Path:
    return home / "listed-models.json"


def _label(endpoint: Endpoint) -> str:
    return f"{endpoint.provider} {endpoint.url}"


def _load(home: Path) -> dict[str, list[str]]:
    try:
        return {label: list(map(str, names)) for label, names in json.loads(_file(home).read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def choose_provider(settings: Settings, home: Path) -> Provider:
    """Quick: neither an SDK nor the keyring is touched before a request is sent."""
    return provider_at(endpoint_for(settings.provider, settings, home), settings.model_name)


def provider_at(endpoint: Endpoint, model: str) -> SdkProvider:
    return Claude(endpoint, model) if endpoint.provider == "anthropic" else ChatCompletions(endpoint, model)
