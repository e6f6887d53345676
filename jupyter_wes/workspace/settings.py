"""The user's settings, and the little that a project may say about itself."""

import difflib
import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import means_yes
from jupyter_wes.workspace.config_files import place_of, read_toml, settings_file
from jupyter_wes.workspace.policy import Policy, policy_in_force
from jupyter_wes.workspace.providers import DEFAULT_PROVIDER, PROVIDERS, prefixed, provider_prefix
from jupyter_wes.workspace.values import COUNTS, DEFAULT_MODEL, ApprovalMode, Effort, checked, faulty_part, unmet

_ENVIRONMENT = ("model", "base_url", "context_window", "effort", "mode", "offline")


@dataclass(frozen=True)
class Settings:
    model: str = DEFAULT_MODEL
    base_url: str | None = None
    context_window: int | None = None
    budget: int = 4000
    max_output: int | None = None
    effort: Effort | None = None
    mode: ApprovalMode = ApprovalMode.ASK
    send_outputs: bool = True
    send_values: bool = False
    turn_limit: float = 2.0
    day_limit: float = 20.0
    step_limit: int = 25
    token_limit: int = 1_000_000
    compact_at: int = 50_000
    settle: bool = True
    settle_after: int = 30
    offline: bool = False
    prices: dict[str, dict[str, float]] = field(default_factory=dict)
    endpoints: dict[str, str] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)

    @property
    def provider(self) -> str:
        return provider_prefix(self.model) or DEFAULT_PROVIDER

    @property
    def model_name(self) -> str:
        return self.model.removeprefix(f"{self.provider}:")

    @property
    def prefixed_model(self) -> str:
        return prefixed(self.model)

    @property
    def model_facts(self) -> dict[str, Any]:
        """This model's `window`, and whether it is `local`, where its server or the user said."""
        names = (self.prefixed_model, f"{self.prefixed_model}:latest", self.model_name)  # Ollama adds that tag.
        return next((self.models[name] for name in names if name in self.models), {})

    def choosing(self, model: str | None, effort: str | None, mode: str | None = None) -> "Settings":
        """With a new choice, which the policy may refuse. None keeps a setting, and the effort "default" clears it."""
        chosen = self._with(model, effort, mode)
        if model != "default":
            self.policy.require_model(chosen.prefixed_model)
        self.policy.require_mode(chosen.mode)
        return chosen

    def resuming(self, model: str | None, effort: str | None, mode: str | None) -> "Settings":
        """With a conversation's stored choice, as far as today's policy allows it."""
        chosen = self._with(model, effort, mode)
        model = chosen.model if self.policy.allows_model(chosen.prefixed_model) else self.model
        return replace(chosen, model=model, mode=self.policy.capped(chosen.mode))

    def _with(self, model: str | None, effort: str | None, mode: str | None) -> "Settings":
        chosen = self
        if model is not None:
            model = checked("model", model.strip(), "The model")
            named = model if provider_prefix(model) else f"{self._provider_of(model)}:{model}"
            chosen = replace(chosen, model=self.policy.model_named(model) or named)
        if effort is not None:
            chosen = replace(chosen, effort=checked("effort", effort.strip().lower(), "The effort"))
        if mode is not None:
            chosen = replace(chosen, mode=checked("mode", mode.strip().lower(), "The mode"))
        return chosen

    def _provider_of(self, name: str) -> str:
        """A bare name mostly stays with the present provider, or a local model's would lead to a hosted service."""
        has_own_endpoint = self.base_url or self.provider in self.endpoints
        is_at_default = self.provider == DEFAULT_PROVIDER and not has_own_endpoint
        for provider, spec in PROVIDERS.items():
            if spec.family and spec.family_is_hosted_only and name.startswith(spec.family):
                return provider
            if is_at_default and name.partition("-")[0] == spec.family:
                return provider
        return self.provider


KEYS = tuple(each.name for each in fields(Settings) if each.name != "policy")


def load_settings(home: Path) -> Settings:
    """Read `settings.toml` in the home. Environment variables win over it, and the policy over both."""
    policy = policy_in_force()
    file = settings_file(home)
    values = {key: _checked_in_file(key, value, file) for key, value in read_toml(file).items()}
    for key, variable in overriding_variables().items():
        values[key] = checked(key, _from_text(key, os.environ[variable].strip()), variable)
    return Settings(**policy.imposed_on(values), policy=policy)


def overriding_variables() -> dict[str, str]:
    """The environment variables that are set, by their settings."""
    variables = {key: f"WES_{key.upper()}" for key in _ENVIRONMENT}
    return {key: variable for key, variable in variables.items() if os.environ.get(variable, "").strip()}


def project_excludes(root: Path) -> list[str]:
    """The `exclude` patterns of `.wes.toml`. Nothing else is read from it: cloning must be safe."""
    file = root / ".wes.toml"
    patterns = [] if file.is_symlink() else read_toml(file).get("exclude", [])
    if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
        raise WesError(f'{place_of(file, "exclude")}: exclude must be a list of patterns, such as ["vendor/"].')
    return patterns


def _checked_in_file(key: str, value: Any, file: Path) -> Any:
    if key not in KEYS:
        close = difflib.get_close_matches(key, KEYS, 1)
        advice = f"Did you mean {close[0]}?" if close else "Remove it, or upgrade if a newer jupyter_wes wrote it."
        raise WesError(f"{place_of(file, key)}: there is no setting {key}. {advice}")
    if not unmet(key, value):
        return checked(key, value, key)
    part = faulty_part(key, value)
    if len(part) > 1 and part[-1] in KEYS:
        raise WesError(f"{place_of(file, *part)}: {part[-1]} belongs above the first [table], not in [{key}].")
    return checked(key, value, f"{place_of(file, *part)}: {key}")


def _from_text(key: str, text: str) -> object:
    if key == "offline":
        return means_yes(text)
    digits = text.replace("_", "").replace(",", "")
    return int(digits) if key in COUNTS and digits.isdecimal() else text
