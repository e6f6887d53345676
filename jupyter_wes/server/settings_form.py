"""The settings that JupyterLab's settings editor shows. They live in `settings.toml` alone."""

import math
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.config_files import editing_settings, settings_file
from jupyter_wes.workspace.policy import policy_in_force
from jupyter_wes.workspace.settings import load_settings, overriding_variables
from jupyter_wes.workspace.values import checked

_LIMITS = ("turn_limit", "day_limit")  # JSON has no infinity, so null means no limit.
KEYS = ("mode", "send_outputs", "send_values", "budget", *_LIMITS)


def read_form(home: Path) -> dict[str, object]:
    """The values in force, the environment variables that override some, and the administrator's bounds."""
    settings = load_settings(home)
    values = {key: getattr(settings, key) for key in KEYS}
    return {
        "file": str(settings_file(home)),
        "values": {key: None if value == math.inf else value for key, value in values.items()},
        "overridden": {key: variable for key, variable in overriding_variables().items() if key in KEYS},
        "at_most": {key: value for key, value in settings.policy.fixed.items() if key in KEYS},
    }


def save_form(home: Path, changes: object) -> dict[str, object]:
    """Saves all of the changes, or none."""
    if not isinstance(changes, dict) or not changes.keys() <= set(KEYS):
        raise WesError(f"Send an object with any of {', '.join(KEYS)}. The other settings are changed in the file.")
    values = {
        key: checked(key, math.inf if value is None and key in _LIMITS else value, key)
        for key, value in changes.items()
    }
    policy = policy_in_force()
    policy.require_mode(values.get("mode", policy.modes[0]))
    policy.require_day_limit(values.get("day_limit", 0))
    with editing_settings(home) as document:
        document.update(values)
    return read_form(home)
