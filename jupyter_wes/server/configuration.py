"""The traitlets by which an administrator sets the policy."""

import json
import os
from typing import Any

from traitlets import Dict, Float, List, TraitError, Unicode
from traitlets.config import Configurable

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.policy import POLICY_VARIABLE, Policy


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
