"""What is configured through the server: the administrator's policy, and the settings editor's form.

The policy is set by traitlets. The form's values live in `settings.toml` alone.
"""

import json
import math
import os
from pathlib import Path
from typing import Any

from traitlets import Dict, Float, List, TraitError, Unicode
from traitlets.config import Configurable

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.config_files import editing_settings, settings_file
from jupyter_wes.workspace.policy import POLICY_VARIABLE, Policy, policy_in_force
from jupyter_wes.workspace.settings import load_settings, overriding_variables
from jupyter_wes.workspace.values import checked

_LIMITS = ("turn_limit", "day_limit")  # JSON has no infinity, so null means no limit.
_FORM_KEYS = ("mode", "send_outputs", "send_values", "budget", *_LIMITS)


class Wes(Configurable):
    base_url = Unicode(None, allow_none=True, help="The one endpoint for every model.").tag(config=True)
    models = List(Unicode(), help="The models that may be used. The first is the default.").tag(config=True)
    mode = Unicode(None, allow_none=True, help="The default approval mode, and the freest.").tag(config=True)
    day_limit = Float(None, allow_none=True, help="The most US dollars that a user spends a day.").tag(config=True)
    prices: "Dict[str, Any]" = Dict(help="US dollars per million tokens, by model.").tag(config=True)


def publish_policy(app: Any) -> None:
    """Kernels and terminals inherit the server's environment."""
    if not (names := list(app.config.get("Wes", {}))):
        return
    try:
        configured = Wes(parent=app)
        given = {name: getattr(configured, name) if configured.has_trait(name) else None for name in names}
        published = Policy.of(given).fixed
    except (TraitError, ValueError, WesError) as error:
        app.log.error("Wes will send no request until its configuration is mended: %s", error)
        published = {"fault": str(error)}
    os.environ[POLICY_VARIABLE] = json.dumps(published)


def read_form(home: Path) -> dict[str, object]:
    """The values in force, the environment variables that override some, and the administrator's bounds."""
    settings = load_settings(home)
    values = {key: getattr(settings, key) for key in _FORM_KEYS}
    return {
        "file": str(settings_file(home)),
        "values": {key: None if value == math.inf else value for key, value in values.items()},
        "overridden": {key: variable for key, variable in overriding_variables().items() if key in _FORM_KEYS},
        "at_most": {key: value for key, value in settings.policy.fixed.items() if key in _FORM_KEYS},
    }


def save_form(home: Path, changes: object) -> dict[str, object]:
    """Saves all of the changes, or none."""
    if not isinstance(changes, dict) or not changes.keys() <= set(_FORM_KEYS):
        raise WesError(
            f"Send an object with any of {', '.join(_FORM_KEYS)}. The other settings are changed in the file."
        )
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
