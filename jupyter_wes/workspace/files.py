"""Which files belong to a workspace, by git's rules and ours, and which of them would start a program."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.config_files import settings_file
from jupyter_wes.workspace.platforms import folded, ignores_case, is_junction, real_place
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import project_excludes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_ENTRIES = 200_000
NEVER_ENTERED = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".virtual_documents", "node_modules", "site-packages"}
    | {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache", ".local", ".tox", ".nox"}
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_STARTUP_NAME = re.compile(
    r"(?i)(site|user)customize(\..*)?|.*\.(pth|dist-info|egg-info|desktop)|pyvenv\.cfg|conda-meta|kernel\.json"
    r"|(jupyter|ipython)\w*_config\.(py|json|d)|rprofile\.site|startup\.jl|.*profile\.ps1"
)
# With HEAD, any folder becomes a repository, whose configuration git obeys. The others are its hooks.
_FOR_GIT = re.compile(r"(?i)head|(pre|post)-[a-z-]+|(prepare-)?commit-msg")
_STARTUP_VARIABLES = (
    "IPYTHONDIR",
    "PYTHONSTARTUP",
    "PYTHONUSERBASE",
    "XDG_CONFIG_HOME",
    "ZDOTDIR",
    "GIT_CONFIG_GLOBAL",
)


@dataclass(frozen=True)
class _Rules:
    """One ignore file. Its patterns see a workspace path without `below`, or with `above` before it.

    Where the file system takes any spelling of a name, so do they, as git's do.
    """

    spec: "GitIgnoreSpec"
    below: str
    above: str
    folds: bool

    @classmethod
    def parse(cls, file: Path, lines: Iterable[str], below: str = "", above: str = "") -> list["_Rules"]:
        patterns = tuple(line for line in lines if line.strip() and not line.startswith("#"))
        if not patterns:
            return []
        folds = ignores_case(file)
        return [cls(_compiled(tuple(map(folded, patterns)) if folds else patterns), below, above, folds)]

    @classmethod
    def read(cls, file: Path, below: str = "", above: str = "") -> list["_Rules"]:
        with suppress(OSError):
            if file.is_file() and not file.is_symlink():
                return cls.parse(file, file.read_text("utf-8-sig", "replace").splitlines(), below, above)
        return []

    def verdict(self, path: str) -> bool | None:
        seen = self.above + path.removeprefix(self.below)
        return self.spec.check_file(folded(seen) if self.folds else seen).include


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns)
    except ValueError:  # Git skips a malformed pattern too.
        if len(patterns) == 1:
            return GitIgnoreSpec.from_lines([])
        middle = len(patterns) // 2
        return _compiled(patterns[:middle]) + _compiled(patterns[middle:])


class Files:
    """A workspace's files under the ignore rules of this moment. Links are never followed."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        home = real_place(workspace.home)
        self._home = home.relative_to(self._root).as_posix() if home.is_relative_to(self._root) else None
        self._excludes = _Rules.parse(self._root / ".wes.toml", project_excludes(self._root))
        self._rule_files = [self._root / ".wes.toml"]
        self._outer = _outer_rules(self._root, self._rule_files)
        self._environments: list[str] = []
        self.folders: list[str] = []  # Those that `walk` entered.

    def walk(self, wanted: Callable[[str], bool] = lambda name: True) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Each file with its workspace path, in a stable order."""
        pending = [("", self._outer)]
        seen = 0
        while pending:
            folder, rules = pending.pop()
            entries = _sorted_entries(f"{self._root}/{folder}")
            names = {entry.name for entry in entries}
            if folder and not names.isdisjoint(_ENVIRONMENT_MARKS):
                self._environments.append(folder)
                continue
            seen += len(entries)
            if seen > MAX_ENTRIES:
                raise self.too_many(f"{MAX_ENTRIES:,} files")
            self.folders.append(folder)
            if ".gitignore" in names:
                self._rule_files.append(self._root / folder / ".gitignore")
                rules = rules + _Rules.read(self._root / folder / ".gitignore", below=folder)
            inner = []
            for entry in entries:
                path = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if self._enters(path, rules) and not is_junction(entry):
                        inner.append((path + "/", rules))
                elif wanted(entry.name) and not self._ignored(path, rules):
                    yield path, entry
            pending.extend(reversed(inner))

    def consulted(self) -> list[str]:
        """The folders and ignore files that the last walk's result rests on."""
        return [
            *(f"{self._root}/{folder}" for folder in self.folders + self._environments),
            *map(str, self._rule_files),
        ]

    def too_many(self, limit: str) -> WesError:
        return WesError(
            f"{self._root} holds more than {limit}. Put an empty .wes.toml in the folder of your project, "
            "or ignore the large folders in .gitignore."
        )

    def includes(self, path: str) -> bool:
        """Whether `walk` would yield this file."""
        folder = ""
        rules = self._outer + _Rules.read(self._root / ".gitignore")
        for name in path.split("/")[:-1]:
            marked = any((self._root / folder / name / mark).exists() for mark in _ENVIRONMENT_MARKS)
            if marked or not self._enters(folder + name, rules):
                return False
            folder += name + "/"
            rules = rules + _Rules.read(self._root / folder / ".gitignore", below=folder)
        return not self._ignored(path, rules)

    def _enters(self, folder: str, rules: list[_Rules]) -> bool:
        return (
            folder.rpartition("/")[2].lower() not in NEVER_ENTERED
            and folder != self._home
            and not self._ignored(folder + "/", rules)
        )

    def _ignored(self, path: str, rules: list[_Rules]) -> bool:
        for file in (*self._excludes, *reversed(rules)):
            verdict = file.verdict(path)
            if verdict is not None:
                return verdict
        return False


def _sorted_entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            first = list(islice(entries, MAX_ENTRIES + 1))
    except OSError:
        return []
    return sorted(first, key=attrgetter("name"))


def _outer_rules(root: Path, consulted: list[Path]) -> list[_Rules]:
    """The rules that git applies from outside the root, weakest first."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if top is None:
        return []
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [(config / "git/ignore", top), (top / ".git/info/exclude", top)]
    files += [(folder / ".gitignore", folder) for folder in reversed(root.parents) if folder.is_relative_to(top)]
    consulted += [file for file, _ in files]
    rules = []
    for file, base in files:
        above = "" if base == root else root.relative_to(base).as_posix() + "/"
        # A rule that hides the whole workspace says nothing about what is inside it.
        rules += [outer for outer in _Rules.read(file, above=above) if not (above and outer.verdict(""))]
    return rules


def may_start_a_program(workspace: Workspace, path: str) -> bool:
    """Whether git, Jupyter, Python, a shell or an editor acts on the file by itself: to write it is to run code later.

    `path` holds no link. Every hidden file counts, since no list could name all the tools that obey one.
    """
    names = path.split("/")
    file = workspace.root / path
    folders = file.parents[: len(names) - 1]
    return (
        any(name.startswith(".") or _STARTUP_NAME.fullmatch(name) for name in names)
        or _FOR_GIT.fullmatch(file.name) is not None
        or any(map(_is_environment_or_repository, folders))
        or any(folder.is_absolute() and _real(folder) in folders[:1] for folder in map(Path, os.get_exec_path()))
        or any(
            lies_in(file, place) for place in map(_real, _startup_places(workspace)) if lies_in(place, workspace.root)
        )
    )


def lies_in(file: Path, place: Path) -> bool:
    """Whatever the case, which macOS and Windows ignore."""
    return Path(str(file).casefold()).is_relative_to(str(place).casefold())


def _is_environment_or_repository(folder: Path) -> bool:
    def has(name: str) -> bool:
        return os.path.lexists(folder / name)

    return any(map(has, _ENVIRONMENT_MARKS)) or (has("HEAD") and has("objects"))


def _startup_places(workspace: Workspace) -> Iterator[Path]:
    """Those that may have any name, such as the files that dotfiles and hooks are links to."""
    from jupyter_core.paths import jupyter_config_path, jupyter_path

    yield from (workspace.home, settings_file(workspace.home), Path(sys.prefix))
    yield from (Path(os.environ[name]) for name in _STARTUP_VARIABLES if os.environ.get(name))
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
