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
    """`key` names the state folder, and stays when the project moves. Left out, it is that of a new project."""

    root: Path
    home: Path
    key: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or first_key(self.root))

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        """The project around a file or folder. A front end calls `open_project`, which also fetches its history."""
        from jupyter_wes.workspace.bounds import root_of
        from jupyter_wes.workspace.identity import identify

        folder = folder_of(start)
        home = wes_home()
        root = root_of(folder, home)
        joined = None if root == folder or is_marked(root) else folder
        notebook = folder / listed_name(folder, start.name) if start.suffix == ".ipynb" and start.is_file() else None
        return identify(root, home, joined, notebook).workspace

    @property
    def name(self) -> str:
        return self.root.name or str(self.root)

    @property
    def state(self) -> Path:
        """This workspace's folder under the home, created on first use."""
        workspaces = private_folder(private_folder(self.home) / "workspaces")
        return private_folder(workspaces / self.key)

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
        if not self.root.is_dir():  # A turn that is under way must not make it anew.
            raise WesError(f"The folder {self.name} has been moved or deleted.")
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


def folder_of(start: Path) -> Path:
    start = start.absolute()
    folder = real_place(start if start.is_dir() else start.parent)
    if not folder.is_dir():
        raise WesError(f"There is no folder {folder}.")
    return folder


def first_key(root: Path) -> str:
    """That of the first project to be seen at `root`."""
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    label = re.sub(r"[^A-Za-z0-9_-]+", "_", root.name)[:40]
    return f"{label}-{digest}"


def is_marked(folder: Path) -> bool:
    return any(_is_marker(folder / name) for name in MARKERS)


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
