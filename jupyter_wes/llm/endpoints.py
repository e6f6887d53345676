"""Where a provider's requests go, and with which key."""

import hashlib
import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.keys import StoredKey, find_key, keys_read
from jupyter_wes.workspace.providers import PROVIDERS, Api, ProviderSpec
from jupyter_wes.workspace.settings import Settings
from jupyter_wes.workspace.values import checked


@dataclass(frozen=True)
class Endpoint:
    """The key is `given_key`, which came from `key_variable` or from the user's hand, else `stored_key`.

    `takes_variables` says that the provider's key and headers in the environment are meant for this endpoint.
    """

    provider: str
    url: str
    given_key: str = field(default="", repr=False)
    key_variable: str | None = None
    stored_key: StoredKey | None = None
    takes_variables: bool = False
    is_local: bool = False  # Its server has said that it runs the model itself.

    @property
    def service(self) -> ProviderSpec:
        return PROVIDERS[self.provider]

    @property
    def host(self) -> str:
        """With its port, and without any password."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def fingerprint(self) -> str:
        """The host, then a digest of the URL. A log may hold it, though the URL's path or query could be a secret."""
        url = urlsplit(self.url)._replace(netloc=self.host).geturl()
        return f"{self.host} {hashlib.sha256(url.encode(errors='replace')).hexdigest()[:12]}"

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
        is_hosted_only = spec.family_is_hosted_only and spec.owns(model) and not self.is_local
        return not self.has_key and (self.operator is not None or is_hosted_only)

    @property
    def variable_advice(self) -> str:
        """How a variable can give this endpoint its key, or why the one that is set does not."""
        spec = self.service
        variable = key_variable_in_use(self.provider)
        if self.takes_variables:
            return f"Set {spec.key_variables[0]} before you start Jupyter if you want no key stored."
        return (
            f"{variable or spec.key_variables[0]} is sent there only if {spec.url_variable} names that endpoint, "
            f"or you name a model of the provider's own, such as {spec.main_models[0]}."
        )

    def read_key(self) -> str:
        """Empty if there is none. May wait some seconds for the keyring."""
        key = self.given_key
        if not key and self.stored_key:
            key = self.stored_key.read()
        if not (key.isascii() and key.isprintable()):
            raise WesError(f"{self.key_variable or 'The key'} holds a character that no key has. Copy the key again.")
        keys_read.add(key)
        return key


def endpoint_for(settings: Settings, home: Path) -> Endpoint:
    """Of the model that the settings name."""
    url = url_for(settings.provider, settings)
    return endpoint_at(settings.provider, url, home, settings.model_name, settings.model_facts.get("local", False))


def url_for(provider: str, settings: Settings) -> str:
    """`base_url` binds every provider, so that a switch of model cannot lead to a hosted service."""
    return normal_url(provider, settings.base_url or settings.endpoints.get(provider) or default_url(provider))


def endpoint_at(provider: str, url: str, home: Path, model: str = "", is_local: bool = False) -> Endpoint:
    """A key variable goes to the provider's service, to its endpoint variable's, or to a gateway to its own models.

    At a gateway, a key that was entered for it comes first.
    """
    endpoint = Endpoint(provider, normal_url(provider, url), is_local=is_local)
    is_named = is_providers_own(endpoint)
    is_gateway = endpoint.operator is None and endpoint.service.owns(model) and not is_local
    endpoint = replace(endpoint, takes_variables=is_named or is_gateway)
    variable = key_variable_in_use(provider) if endpoint.takes_variables else None
    stored = None if variable and is_named else find_key(home, provider, endpoint.url)
    if variable and not stored:
        return replace(endpoint, given_key=os.environ[variable].strip(), key_variable=variable)
    return replace(endpoint, stored_key=stored)


def is_providers_own(endpoint: Endpoint) -> bool:
    """Its hosted service, or what its endpoint variable names."""
    spec = endpoint.service
    if urlsplit(endpoint.url)[:2] == urlsplit(spec.url)[:2]:
        return True
    with suppress(WesError):  # A faulty variable names no endpoint.
        return endpoint.url == normal_url(endpoint.provider, default_url(endpoint.provider))
    return False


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
