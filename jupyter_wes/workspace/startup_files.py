"""Files that git, Jupyter, Python, a shell or an editor acts on by itself. To write one is to run a program later."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jupyter_wes.workspace.files import ENVIRONMENT_MARKS
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import settings_file

_NAME = re.compile(
    r"(?i)(site|user)customize(\..*)?|.*\.(pth|dist-info|egg-info|desktop)|pyvenv\.cfg|conda-meta|kernel\.json"
    r"|(jupyter|ipython)\w*_config\.(py|json|d)|rprofile\.site|startup\.jl|.*profile\.ps1"
)
# With HEAD, any folder becomes a repository, whose configuration git obeys. The others are its hooks.
_FOR_GIT = re.compile(r"(?i)head|(pre|post)-[a-z-]+|(prepare-)?commit-msg")
_VARIABLES = ("IPYTHONDIR", "PYTHONSTARTUP", "PYTHONUSERBASE", "XDG_CONFIG_HOME", "ZDOTDIR", "GIT_CONFIG_GLOBAL")


def may_start_a_program(workspace: Workspace, path: str) -> bool:
    """`path` holds no link. Every hidden file counts, since no list could name all the tools that obey one."""
    names, file = path.split("/"), workspace.root / path
    folders = file.parents[: len(names) - 1]
    return (
        any(name.startswith(".") or _NAME.fullmatch(name) for name in names)
        or _FOR_GIT.fullmatch(file.name) is not None
        or any(map(_is_environment_or_repository, folders))
        or any(folder.is_absolute() and _real(folder) in folders[:1] for folder in map(Path, os.get_exec_path()))
        or any(lies_in(file, place) for place in map(_real, _places(workspace)) if lies_in(place, workspace.root))
    )


def lies_in(file: Path, place: Path) -> bool:
    """Whatever the case, which macOS and Windows ignore."""
    return Path(str(file).casefold()).is_relative_to(str(place).casefold())


def _is_environment_or_repository(folder: Path) -> bool:
    def has(name: str) -> bool:
        return os.path.lexists(folder / name)

    return any(map(has, ENVIRONMENT_MARKS)) or (has("HEAD") and has("objects"))


def _places(workspace: Workspace) -> Iterator[Path]:
    """Those that may have any name, such as the files that dotfiles and hooks are links to."""
    from jupyter_core.paths import jupyter_config_path, jupyter_path

    yield from (workspace.home, settings_file(workspace.home), Path(sys.prefix))
    yield from (Path(os.environ[name]) for name in _VARIABLES if os.environ.get(name))
    with suppress(RuntimeError, OSError):  # There may be no home folder.
        yield from map(Path, (*jupyter_config_path(), *jupyter_path()))
        yield from (Path.home() / "Library", Path.home() / "AppData", *Path.home().glob(".*"))
    for folder in (workspace.root, *workspace.root.parents):
        with suppress(OSError):
            yield from (folder / ".git/hooks").iterdir()
    with suppress(OSError):
        yield from workspace.root.glob(".*")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it takes a loop of links.
