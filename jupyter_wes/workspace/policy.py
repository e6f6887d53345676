"""What an administrator has fixed. The server hands it to its kernels and terminals in one variable."""

import json
import math
import os
from dataclasses import asdict, dataclass, field
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.providers import prefixed
from jupyter_wes.workspace.values import ApprovalMode, checked

POLICY_VARIABLE = "WES_POLICY"


@dataclass(frozen=True)
class Policy:
    """`mode`, `day_limit` and the first of `models` are also the defaults. A user may be stricter."""

    base_url: str | None = None
    models: tuple[str, ...] = ()
    mode: ApprovalMode | None = None
    day_limit: float | None = None
    prices: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Policy":
        values: dict[str, Any] = {}
        for key, value in given.items():
            if key not in cls.__dataclass_fields__:
                raise WesError(f"This version of jupyter_wes has no c.Wes.{key}.")
            if key == "models":
                values[key] = tuple(map(_checked_model, value))
            elif value is not None and value != math.inf:
                values[key] = checked(key, value, f"c.Wes.{key}")
        return cls(**values)

    @property
    def fixed(self) -> dict[str, Any]:
        """Only what is set, so that a kernel with an older Wes is refused only what it could not obey."""
        return {key: value for key, value in asdict(self).items() if value or value == 0}

    @property
    def modes(self) -> tuple[ApprovalMode, ...]:
        """Those that are allowed, the strictest first."""
        modes = tuple(ApprovalMode)
        return modes[: modes.index(self.mode) + 1] if self.mode else modes

    def capped(self, mode: ApprovalMode) -> ApprovalMode:
        return mode if mode in self.modes else self.modes[-1]

    def allows_model(self, model: str) -> bool:
        return not self.models or model in self.models

    def allows_provider(self, provider: str) -> bool:
        return not self.models or any(model.startswith(f"{provider}:") for model in self.models)

    def model_named(self, name: str) -> str | None:
        """The allowed model that a name without a prefix means."""
        return next((model for model in self.models if model.partition(":")[2] == name), None)

    def require_model(self, model: str) -> None:
        if not self.allows_model(model):
            raise WesError(f"Your administrator allows only {', '.join(self.models)}, not {model}.")

    def require_mode(self, mode: ApprovalMode) -> None:
        if mode not in self.modes:
            raise WesError(f"Your administrator allows only the mode {' or '.join(self.modes)}, not {mode}.")

    def require_day_limit(self, dollars: float) -> None:
        if self.day_limit is not None and dollars > self.day_limit:
            raise WesError(f"Your administrator allows at most ${self.day_limit:,.2f} a day.")

    def imposed_on(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The user's own stay in their file, and hold again where this policy does not."""
        imposed = {**settings, "prices": settings.get("prices", {}) | self.prices}
        if self.base_url:
            imposed["base_url"] = self.base_url
        if self.models and prefixed(settings.get("model", "")) not in self.models:
            imposed["model"] = self.models[0]
        if self.mode:
            imposed["mode"] = self.capped(settings.get("mode", self.mode))
        if self.day_limit is not None:
            imposed["day_limit"] = min(settings.get("day_limit", math.inf), self.day_limit)
            imposed["prices"] = self.prices  # A price of the user's own would undo the limit.
        return imposed


def policy_in_force() -> Policy:
    """A faulty policy stops every request, or a typo would lift the limits."""
    try:
        given = json.loads(os.environ.get(POLICY_VARIABLE) or "{}")
        if "fault" in given:
            raise WesError(given["fault"])
        return Policy.of(given)
    except (ValueError, TypeError, AttributeError) as error:
        raise WesError(f"{POLICY_VARIABLE} is the Jupyter server's to set. Unset it.") from error
    except WesError as error:
        raise WesError(f"Your administrator's settings for Wes cannot be used: {error}") from None


def _checked_model(name: str) -> str:
    if {",", "["} & set(checked("model", name, "Each of c.Wes.models")):
        raise WesError(f"{name} is not one model's name. On the command line, repeat --Wes.models for each.")
    return prefixed(name)
