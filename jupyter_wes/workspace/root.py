"""Where a workspace is, and where its state is kept."""

import hashlib
import os
import re
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.platforms import listed_name, real_place, require_ordinary

MARKERS = (".git", "pyproject.toml", ".wes.toml")


@dataclass(frozen=True)
class Workspace:
    root: Path
    home: Path

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        """The nearest marked folder at or above `start`, else the folder of `start` itself."""
        start = start.absolute()
        folder = real_place(start if start.is_dir() else start.parent)
        if not folder.is_dir():
            raise WesError(f"There is no folder {folder}.")
        for candidate in (folder, *folder.parents):
            if any(_is_marker(candidate / name) for name in MARKERS):
                return cls(candidate, wes_home())
        return cls(folder, wes_home())

    @property
    def name(self) -> str:
        return self.root.name or str(self.root)

    @property
    def state(self) -> Path:
        """This workspace's folder under the home, created on first use."""
        digest = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]
        label = re.sub(r"[^A-Za-z0-9_-]+", "_", self.root.name)[:40]
        workspaces = private_folder(private_folder(self.home) / "workspaces")
        return private_folder(workspaces / f"{label}-{digest}")

    def relative(self, path: Path) -> str:
        """The name of `path` in this workspace. A link counts as being where it is, not where it leads."""
        path = path.absolute()
        real = real_place(path) if path.is_dir() else real_place(path.parent) / listed_name(path.parent, path.name)
        return real.relative_to(self.root).as_posix()

    def former(self, path: Path) -> str:
        """The name that `path` had before it was renamed, perhaps only in case, so that it still opens."""
        return (real_place(path.parent) / path.name).relative_to(self.root).as_posix()

    def locate(self, path: str) -> Path:
        """The real place of a path that a user or a model gave, which must be inside the workspace."""
        require_ordinary(self.root, path)
        try:
            real = real_place(self.root / path, self.root)
            if real.is_relative_to(self.root):
                with suppress(FileNotFoundError, NotADirectoryError):
                    real.stat()  # Raises for a loop of links, too long a name, or a folder that may not be entered.
        except (OSError, RuntimeError, ValueError) as error:
            raise WesError(f"{path!r} is not a usable path.") from error
        if not real.is_relative_to(self.root):
            raise WesError(f"{path} is outside the workspace.")
        return real


def wes_home() -> Path:
    if chosen := os.environ.get("WES_HOME"):
        return Path(chosen).expanduser().absolute()
    from jupyter_core.paths import jupyter_data_dir

    return Path(jupyter_data_dir(), "wes")


def private_folder(folder: Path) -> Path:
    """Create `folder`, readable by its owner alone. One that is there keeps its permissions."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise WesError(
            f"Cannot create {folder}: {error.strerror}. Set WES_HOME to a folder that you can write to."
        ) from error
    return folder


def _is_marker(file: Path) -> bool:
    """In a folder such as /tmp, another user could otherwise make it everyone's workspace, and write its rules."""
    try:
        owner = file.lstat().st_uid
        folder = file.parent.stat()
    except OSError:
        return False
    is_everyones = folder.st_mode & stat.S_ISVTX and folder.st_mode & stat.S_IWOTH
    return sys.platform == "win32" or not is_everyones or owner in (os.geteuid(), folder.st_uid)
