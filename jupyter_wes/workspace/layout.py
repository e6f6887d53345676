"""Saves walking a workspace again: looking at the times of its folders takes a tenth of that."""

import os
import sys
import time
from functools import lru_cache
from typing import NamedTuple

from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

_CLOCK_GRAIN_NS = 2_000_000_000


class Layout:
    """The folders and ignore files that a walk rests on. While they are unchanged, another would list the same."""

    def __init__(self) -> None:
        """Make it before the walk begins."""
        self._began = time.time_ns()
        self._times: dict[str, int] = {}

    def note(self, workspace: Workspace, walked: Files) -> None:
        # On Windows a listing brings the stamps along, and a FAT folder's time does not follow its entries.
        if sys.platform != "win32":
            places = (*walked.listed, *map(str, walked.rule_files), f"{workspace.root}/.wes.toml")
            times = {place: _changed_at(place) for place in places}
            # A change within the clock's grain of the walk could leave the time as it was.
            self._times = times if max(times.values()) < self._began - _CLOCK_GRAIN_NS else {}

    @property
    def is_unchanged(self) -> bool:
        return bool(self._times) and list(map(_changed_at, self._times)) == list(self._times.values())


class Listing(NamedTuple):
    paths: list[str]  # Without links and the like.
    passed_over: set[str]


class KeptListing:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._last = (Layout(), Listing([], set()))

    @staticmethod
    @lru_cache(maxsize=4)
    def of(workspace: Workspace) -> "KeptListing":
        """The one that this process shares."""
        return KeptListing(workspace)

    def current(self) -> Listing:
        layout, listing = self._last
        if not layout.is_unchanged:
            layout = Layout()
            files = Files(self._workspace)
            paths = [path for path, entry in files.walk() if entry.is_file(follow_symlinks=False)]
            listing = Listing(paths, files.passed_over)
            layout.note(self._workspace, files)
            self._last = (layout, listing)
        return listing


def _changed_at(place: str) -> int:
    try:
        status = os.stat(place)  # noqa: PTH116 (thousands of calls)
    except OSError:
        return 0
    return max(status.st_mtime_ns, status.st_ctime_ns)
