"""The workspaces that this server follows, each in a process of its own, so the event loop stays free."""

import json
import subprocess
import sys
import threading
import time
from typing import Any

from jupyter_wes.workspace.platforms import NO_WINDOW
from jupyter_wes.workspace.root import Workspace

_MAX_FOLLOWED = 8
_RESTART_SECONDS = 30


class _Follower:
    def __init__(self, workspace: Workspace) -> None:
        self.status: dict[str, Any] = {"state": "indexing", "done": 0, "total": 0}
        self.started = time.monotonic()
        # -P: nothing is imported from the current folder, which may be a project.
        command = [sys.executable, "-P", "-m", "jupyter_wes.server.watcher", str(workspace.root), str(workspace.home)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True, creationflags=NO_WINDOW
        )
        threading.Thread(target=self._read, name="wes-index-status", daemon=True).start()

    def _read(self) -> None:
        with self.process:
            for line in self.process.stdout or ():
                if line.startswith(b"{"):
                    self.status = json.loads(line)
        self.status = {"state": "error", "message": f"The indexer ended with status {self.process.returncode}."}


class Indexes:
    def __init__(self) -> None:
        self._followers: dict[Workspace, _Follower] = {}  # The most recently asked for comes last.
        self._lock = threading.Lock()

    def status(self, workspace: Workspace) -> dict[str, Any]:
        with self._lock:
            follower = self._followers.pop(workspace, None)
            if follower is None or (
                follower.process.returncode is not None and time.monotonic() - follower.started > _RESTART_SECONDS
            ):
                follower = _Follower(workspace)
            self._followers[workspace] = follower
            if len(self._followers) > _MAX_FOLLOWED:
                self._followers.pop(next(iter(self._followers))).process.terminate()
            return follower.status
