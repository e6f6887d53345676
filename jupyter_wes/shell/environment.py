"""A command's environment: the user's, without keys and without anything that would wait for a person."""

import os
import re
from concurrent.futures import wait

from jupyter_wes.errors import WesError
from jupyter_wes.providers.endpoints import SERVICES
from jupyter_wes.threads import in_thread
from jupyter_wes.workspace.keys import stored_keys
from jupyter_wes.workspace.root import wes_home

_PROVIDERS = tuple(f"{name.upper()}_" for name in SERVICES)
_JUPYTER = ("JUPYTER", "JPY_", "CONFIGPROXY_")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_KEY = 8  # A local server's placeholder, such as "none", is the value of harmless variables too.
_KEYRING_SECONDS = 1.0
_COLOURS = ("FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE")  # ipykernel sets these for `!`.
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "MPLBACKEND": "agg",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
}
# Otherwise an approved `git status` would run the project's own git.bat.
_WINDOWS = {"NODEFAULTCURRENTDIRECTORYINEXEPATH": "1"} if os.name == "nt" else {}


def command_environment(path_first: str | None) -> dict[str, str]:
    """May wait a second for the keyring."""
    inherited = dict(os.environ)
    secret = {name for name in inherited if name.startswith(_PROVIDERS + _JUPYTER) and _SECRET_NAME.search(name)}
    keys = [key for key in (*(inherited[name].strip() for name in secret), *_stored()) if len(key) >= _SHORTEST_KEY]
    environment = {
        name: value
        for name, value in inherited.items()
        if not (name in secret or name in _COLOURS or name.startswith(_PROVIDERS) or any(key in value for key in keys))
    }
    if path_first:
        environment["PATH"] = path_first + os.pathsep + (environment.get("PATH") or os.defpath)
    return environment | _UNATTENDED | _WINDOWS


def _stored() -> list[str]:
    """A key that cannot be read now is not the one in use, which the keyring has already given."""
    try:
        keys = stored_keys(wes_home())
    except WesError:
        return []
    readings = wait([in_thread("key", key.read) for key in keys if key.account], _KEYRING_SECONDS).done
    return [key.secret for key in keys] + [reading.result() for reading in readings if not reading.exception()]
