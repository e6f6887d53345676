"""The state folder, the settings and the user's data."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator

from jupyter_wes.agent.approvals import Permissions
from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.doctor.checks import Check, command
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.keys import stored_keys
from jupyter_wes.workspace.platforms import is_on_network
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings
from jupyter_wes.workspace.storage import explained, try_writing

_LITTLE_ROOM = 100 * 2**20


def checks(workspace: Workspace) -> Iterator[Check]:
    yield _room(workspace)
    yield from _privacy(workspace)
    openers: dict[str, Callable[[], object]] = {
        "settings": lambda: load_settings(workspace.home),
        "keys": lambda: stored_keys(workspace.home),
        "conversations": ConversationStore(workspace).listed,
        "memory": Memories(workspace).counts,
        "permissions": Permissions(workspace).described,
        "ledger": Ledger(workspace).total,
    }
    opened = []
    for name, opener in openers.items():
        try:
            opener()
            opened.append(name)
        except WesError as error:
            yield Check("failed", str(error))
    if opened:
        yield Check("ok", f"These open: {', '.join(opened)}.")


def _room(workspace: Workspace) -> Check:
    home = workspace.home
    if error := try_writing(workspace.state):
        return Check("failed", str(explained(workspace.state, error)))
    if (free := shutil.disk_usage(workspace.state).free) < _LITTLE_ROOM:
        return Check("note", f"{home} has only {free // 2**20} MB of room.", "Free some, or set WES_HOME elsewhere.")
    kind = "a network folder, without SQLite's write-ahead log" if is_on_network(home) else "a local disk"
    return Check("ok", f"{home} can be written to, and is used as {kind}.")


def _privacy(workspace: Workspace) -> Iterator[Check]:
    """A copy or a restored backup may have lost the permissions. Windows keeps them in another way."""
    if os.name == "nt" or not workspace.home.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH):
        return
    ours = (workspace.home / name for name in ("workspaces", "ledger.db", "keys.json"))
    if exposed := [str(path) for path in ours if path.exists() and path.stat().st_mode & 0o077]:
        yield Check("failed", "Other users can read your stored data.", command("chmod", "go-rwx", *exposed))
