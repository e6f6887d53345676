"""The provider that the settings name."""

from pathlib import Path

from jupyter_wes.providers.chat_completions import ChatCompletions
from jupyter_wes.providers.claude import Claude
from jupyter_wes.providers.endpoints import Endpoint, endpoint_for
from jupyter_wes.providers.messages import Provider
from jupyter_wes.providers.sdk_provider import SdkProvider
from jupyter_wes.workspace.settings import Settings


def choose_provider(settings: Settings, home: Path) -> Provider:
    """Quick: neither an SDK nor the keyring is touched before a request is sent."""
    return provider_at(endpoint_for(settings.provider, settings, home), settings.model_name)


def provider_at(endpoint: Endpoint, model: str) -> SdkProvider:
    return Claude(endpoint, model) if endpoint.provider == "anthropic" else ChatCompletions(endpoint, model)
