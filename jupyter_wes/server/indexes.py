"""The workspaces that this server follows, and what a request may learn of them.

Each is indexed by a process of its own (watcher.py), so that the event loop stays free.
"""

import json
import os
import subprocess
import sys
import threading
import time
from enum import StrEnum
from pathlib import Path
from typing import Any

from jupyter_core.paths import is_hidden

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.platforms import NO_WINDOW
from jupyter_wes.workspace.root import Workspace

_MAX_FOLLOWED = 8
_RESTART_SECONDS = 30


class IndexState(StrEnum):
    INDEXING = "indexing"
    READY = "ready"
    ERROR = "error"
    UNWATCHED = "unwatched"


class Indexes:
    def __init__(self) -> None:
        self._followers: dict[Workspace, _Follower] = {}  # The most recently asked for comes last.
        self._lock = threading.Lock()

    def status(self, workspace: Workspace) -> dict[str, Any]:
        with self._lock:
            follower = self._followers.pop(workspace, None)
            for moved in [other for other in self._followers if other.key == workspace.key]:
                self._followers.pop(moved).process.terminate()
            if follower is None or follower.is_due_for_restart:
                follower = _Follower(workspace)
            self._followers[workspace] = follower
            if len(self._followers) > _MAX_FOLLOWED:
                oldest = next(iter(self._followers))
                self._followers.pop(oldest).process.terminate()
            return follower.status


class _Follower:
    def __init__(self, workspace: Workspace) -> None:
        self.status: dict[str, Any] = {"state": IndexState.INDEXING, "done": 0, "total": 0}
        self._started = time.monotonic()
        # -P: nothing is imported from the current folder, which may be a project.
        command = [sys.executable, "-P", "-m", "jupyter_wes.server.watcher", str(workspace.root), str(workspace.home)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True, creationflags=NO_WINDOW
        )
        threading.Thread(target=self._read, name="wes-index-status", daemon=True).start()

    @property
    def is_due_for_restart(self) -> bool:
        return self.process.returncode is not None and time.monotonic() - self._started > _RESTART_SECONDS

    def _read(self) -> None:
        with self.process:
            for line in self.process.stdout or ():
                if line.startswith(b"{"):
                    self.status = json.loads(line)
        message = f"The indexer ended with status {self.process.returncode}."
        self.status = {"state": IndexState.ERROR, "message": message}


class NotServedError(WesError):
    def __init__(self) -> None:
        super().__init__("There is no such file or folder on this server.")


def served_workspace(root: Path, path: str, allow_hidden: bool) -> Workspace | None:
    """The workspace around one of the server's paths. None behind a link that leaves the root, whatever is there."""
    root = root.resolve()
    place = root / path.strip("/")
    if "\0" in path or ".." in place.parts or not place.is_relative_to(root):
        raise NotServedError
    # A link to a file counts as being where it is, as it does for the chat.
    folder = Path(os.path.realpath(place if os.path.isdir(place) else place.parent))  # noqa: PTH112 (never raises)
    if not folder.is_relative_to(root):
        return None
    if not os.path.exists(place):  # noqa: PTH110
        raise NotServedError
    if not allow_hidden and any(is_hidden(str(each), str(root)) for each in (place, folder)):
        raise NotServedError
    return Workspace.find(folder)


def without_places(message: str, workspace: Workspace) -> str:
    """Like Jupyter's own errors, ours do not say where on the machine things are."""
    names = {str(workspace.home): "WES_HOME", str(workspace.root): workspace.name}
    for place in sorted(names, key=len, reverse=True):
        message = message.replace(place, names[place])
    return message
