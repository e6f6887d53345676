"""Where a provider's requests go, and with which key."""

import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.keys import StoredKey, find_key, keys_read
from jupyter_wes.workspace.providers import PROVIDERS, Api, ProviderSpec
from jupyter_wes.workspace.settings import Settings
from jupyter_wes.workspace.values import checked


@dataclass(frozen=True)
class Endpoint:
    """The key is `given_key`, which came from `key_variable` or from the user's hand, else `stored_key`."""

    provider: str
    url: str
    given_key: str = field(default="", repr=False)
    key_variable: str | None = None
    stored_key: StoredKey | None = None

    @property
    def service(self) -> ProviderSpec:
        return PROVIDERS[self.provider]

    @property
    def host(self) -> str:
        """With its port, and without any password."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def operator(self) -> ProviderSpec | None:
        """The provider whose own hosted service this is. The model's prefix may name another."""
        return next((spec for spec in PROVIDERS.values() if self.host == urlsplit(spec.url).netloc), None)

    @property
    def is_hosted(self) -> bool:
        name = urlsplit(self.url).hostname or ""
        with suppress(ValueError):
            return not ipaddress.ip_address(name).is_private
        return name != "localhost"

    @property
    def is_loopback(self) -> bool:
        name = urlsplit(self.url).hostname or ""
        with suppress(ValueError):
            return ipaddress.ip_address(name).is_loopback
        return name == "localhost"

    @property
    def has_key(self) -> bool:
        return bool(self.given_key or self.stored_key)

    def lacks_key_for(self, model: str) -> bool:
        """A server of the user's own needs no key, but no such server runs Claude."""
        spec = self.service
        is_hosted_only = spec.family_is_hosted_only and spec.family is not None and spec.family in model
        return not self.has_key and (self.operator is not None or is_hosted_only)

    def read_key(self) -> str:
        """Empty if there is none. May wait some seconds for the keyring."""
        key = self.given_key
        if not key and self.stored_key:
            key = self.stored_key.read()
        if not (key.isascii() and key.isprintable()):
            raise WesError(f"{self.key_variable or 'The key'} holds a character that no key has. Copy the key again.")
        keys_read.add(key)
        return key


def endpoint_for(provider: str, settings: Settings, home: Path) -> Endpoint:
    """`base_url` binds every provider, so that a switch of model cannot lead to a hosted service."""
    return endpoint_at(provider, settings.base_url or settings.endpoints.get(provider) or default_url(provider), home)


def endpoint_at(provider: str, url: str, home: Path) -> Endpoint:
    url = normal_url(provider, url)
    if variable := key_variable_in_use(provider):
        return Endpoint(provider, url, os.environ[variable].strip(), variable)
    return Endpoint(provider, url, stored_key=find_key(home, provider, url))


def default_url(provider: str) -> str:
    spec = PROVIDERS[provider]
    url = os.environ.get(spec.url_variable, "").strip()
    return str(checked("base_url", url, spec.url_variable)) if url else spec.url


def key_variable_in_use(provider: str) -> str | None:
    return next((name for name in PROVIDERS[provider].key_variables if os.environ.get(name, "").strip()), None)


def normal_url(provider: str, url: str) -> str:
    """The URL as the provider's SDK wants it: Anthropic's adds /v1 itself, and OpenAI's does not."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")
    if PROVIDERS[provider].api is Api.MESSAGES:
        path = path.removesuffix("/v1")
    elif not path:
        path = "/v1"
    user, at, host = parts.netloc.rpartition("@")
    host = host.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return parts._replace(netloc=user + at + host, path=path).geturl()
