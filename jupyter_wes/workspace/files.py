"""Which files belong to a workspace, by git's rules and ours, and which of them would start a program."""

import os
import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.config_files import settings_file
from jupyter_wes.workspace.git import Stamp
from jupyter_wes.workspace.ignoring import FolderRules, Patterns, ask_ahead
from jupyter_wes.workspace.platforms import ignores_case, is_junction, real_place
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import project_excludes

# Beyond these, files of one ending that are not source, or folders that differ only in a number, are a data set.
MAX_ALIKE_IN_FOLDER = 2_000
MAX_ALIKE = 10_000
MAX_ALIKE_FOLDERS = 5_000
MAX_FOLDERS = 100_000
_NEAREST = 10_000  # Folders and files, where ignored ones are looked for too.
_NAMES_AT_A_TIME = 5_000  # In one question to git.
SOURCE_ENDINGS = frozenset(
    {".py", ".ipynb", ".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".java", ".r", ".jl"}
    | {".qmd", ".rmd"}
    | {".pyi", ".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".cs", ".go", ".rs", ".rb", ".php", ".kt", ".scala", ".swift"}
)
_SOURCE_CONFIG = re.compile(r"package\.json|[jt]sconfig.*\.json")
_DIGIT = re.compile(r"[0-9]")
_NUMBER = re.compile(r"[0-9a-fA-F-]*[0-9][0-9a-fA-F-]*")

NEVER_ENTERED = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".virtual_documents", "node_modules", "site-packages"}
    | {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache", ".local", ".tox", ".nox"}
    | {"dist-packages", "__pypackages__", ".eggs", ".pyenv", ".conda", ".mamba", ".pixi", ".virtualenvs", ".julia"}
    | {".npm", ".nvm", ".rustup", ".gradle", ".m2", ".vscode-server", ".cursor-server"}
    | {".trash", ".trashes", "$recycle.bin", "lost+found", ".snapshot", ".snapshots"}
)
_TRASH = re.compile(r"\.trash-\d+")  # On a mounted disk, where Jupyter puts what is deleted.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# An environment, a cache, Python's own library, and an installed R package.
_INSTALLED_MARKS = (
    *((mark,) for mark in (*_ENVIRONMENT_MARKS, "CACHEDIR.TAG")),
    ("os.py", "site.py", "encodings"),
    ("DESCRIPTION", "Meta"),
)
_HOME_MARKS = (".bashrc", ".bash_history", ".zshrc", ".zsh_history", ".pyenv", ".vscode-server", "NTUSER.DAT")
# In a home folder, programs also own all that is hidden.
_PROGRAMS_IN_HOME = {"Library/", "Applications/", "AppData/", "snap/", "google-cloud-sdk/", "go/pkg/", "nltk_data/"}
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


class _Folder(NamedTuple):
    path: str  # Empty, or with a slash at its end.
    rules: FolderRules
    home: str | None  # The path of the home folder that it is or lies in.


class _Listing(NamedTuple):
    folder: _Folder
    files: list[os.DirEntry[str]]
    folders: list[str]


class Files:
    """A workspace's files under the ignore rules of this moment. Links are never followed."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._state = self._path_of(workspace.home)
        self._users_home = self._path_of(Path(os.path.expanduser("~")))  # noqa: PTH111 (there may be none)
        file = self._root / ".wes.toml"
        lines = tuple(project_excludes(self._root))
        self._excludes = _compiled(lines, bool(lines) and ignores_case(file))
        self._root_rules = FolderRules.of_root(self._root)
        self._project = self._root_rules.top
        # What the last `walk` found, besides its files.
        self.folders: list[str] = []  # Those that it entered.
        self.passed_over: set[str] = set()  # Of each data set, the first file or folder that it left out.
        self.unreadable: dict[str, str] = {}  # The folders that could not be listed, each with the reason.
        self.rule_files: dict[Path, Stamp] = {}  # What its result rests on, apart from listings and `.wes.toml`.
        self.listed: list[str] = []  # The real places of the folders that it listed.

    def walk(self, wanted: Callable[[str], bool] = lambda name: True) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Each file with its workspace path, in a stable order. Of a data set, only those nearest the root."""
        pending: deque[tuple[_Folder | None, str]] = deque([(None, "")])
        found: dict[str, list[os.DirEntry[str]]] = {}
        endings: Counter[str] = Counter()
        while pending:
            listings = list(self._next_listings(pending, wanted, endings))
            ask_ahead([(folder.rules, [*(f.name for f in files), *folders]) for folder, files, folders in listings])
            for folder, files, folders in listings:
                found[folder.path] = [file for file in files if self._has(folder, file.name)]
                endings.update(_data_ending(file.name) for file in found[folder.path])
                pending += [(folder, name) for name in folders if self._has(folder, name)]
        self.folders = sorted(found, key=lambda path: path.split("/"))
        return ((path + file.name, file) for path in self.folders for file in found[path])

    def includes(self, path: str) -> bool:
        """Whether this file belongs to the workspace. It need not exist, and `walk` may pass it over as data."""
        *folders, name = path.split("/")
        folder = self._entered(None, "", _MarksOnDisk(f"{self._root}/"))
        for step in folders:
            assert folder
            place = f"{self._root}/{folder.path}{step}"
            if os.path.islink(place):  # noqa: PTH114 (never raises)
                return self._has(folder, step)
            if not self._has(folder, f"{step}/"):
                return False
            if (folder := self._entered(folder, f"{step}/", _MarksOnDisk(f"{place}/"))) is None:
                return False
        assert folder
        return not name or self._has(folder, name)

    def with_ignored(self, wanted: Callable[[str], bool], start: str = "") -> Iterator[str]:
        """The nearest files under `start`, whatever git says: data usually is ignored. Hidden folders stay out."""
        pending = deque([f"{start}/" if start else ""])
        owned = {self._state}
        seen = 0
        while pending and seen < _NEAREST:
            path = pending.popleft()
            entries = _entries(f"{self._root}/{path}")
            if path and _is_installed(entries):
                continue
            if self._is_home(path, entries):
                owned |= {path + name for name in _PROGRAMS_IN_HOME}
            folders = {name for name, entry in entries.items() if entry.is_dir(follow_symlinks=False)}
            files = sorted(filter(wanted, entries.keys() - folders))[:MAX_ALIKE_IN_FOLDER]
            yield from (path + name for name in files)
            seen += 1 + len(files)
            for name in sorted(folders):
                is_open = name[0] != "." and name.lower() not in NEVER_ENTERED and f"{path}{name}/" not in owned
                if is_open and not is_junction(entries[name]):
                    pending.append(f"{path}{name}/")

    def too_many(self, limit: str) -> WesError:
        return WesError(
            f"{self._root} holds more than {limit}. Put an empty .wes.toml in the folder of your project, "
            "or ignore the large folders in .gitignore."
        )

    def _next_listings(
        self, pending: deque[tuple[_Folder | None, str]], wanted: Callable[[str], bool], endings: Counter[str]
    ) -> Iterator[_Listing]:
        names = 0
        while pending and names < _NAMES_AT_A_TIME:
            parent, name = pending.popleft()
            path = parent.path + name if parent else ""
            if len(self.listed) >= MAX_FOLDERS:
                self.passed_over.add(path)
                pending.clear()
                return
            self.listed.append(f"{self._root}/{path}")
            try:
                entries = _scanned(self.listed[-1])
            except OSError as error:
                entries = {}
                if path and not isinstance(error, FileNotFoundError):
                    self.unreadable[path] = error.strerror or str(error)
            if folder := self._entered(parent, name, entries):
                self._note_rule_files(folder.rules, is_root=parent is None)
                listing = self._listing(folder, entries, wanted, endings)
                names += len(listing.files) + len(listing.folders)
                yield listing

    def _listing(
        self,
        folder: _Folder,
        entries: dict[str, os.DirEntry[str]],
        wanted: Callable[[str], bool],
        endings: Counter[str],
    ) -> _Listing:
        """Data is thinned out before anything slow is asked about it."""
        kinds: dict[str, list[str]] = {}
        for name, entry in entries.items():
            if not entry.is_dir(follow_symlinks=False):
                kinds.setdefault(_data_ending(name), []).append(name)
            elif not is_junction(entry):
                kinds.setdefault(f"{_NUMBER.sub('0', name)}/", []).append(f"{name}/")
        kept = []
        for kind, names in kinds.items():
            if kind.endswith("/"):
                room = MAX_ALIKE_FOLDERS
            else:
                room = min(MAX_ALIKE_IN_FOLDER, max(MAX_ALIKE - endings[kind], 0)) if kind else len(names)
            if len(names) > room:
                names.sort()
                names.sort(key=lambda name: _DIGIT.search(name) is not None)  # A README.txt among the labels stays.
                if kind.endswith("/") or wanted(names[room]):
                    self.passed_over.add(folder.path + names[room])
            kept += names[:room]
        kept.sort()
        files = [entries[name] for name in kept if name[-1] != "/" and wanted(name)]
        return _Listing(folder, files, [name for name in kept if name[-1] == "/"])

    def _entered(self, parent: _Folder | None, name: str, names: Container[str]) -> _Folder | None:
        """None if it turns out to be something that was installed."""
        path = parent.path + name if parent else ""
        if parent and _is_installed(names):
            return None
        is_home = self._is_home(path, names)
        if parent is None:
            return _Folder(path, self._root_rules, path if is_home else None)
        is_ignored = _is_a_programs(parent, name) or parent.rules.ignores(name)
        marks = {"has_git": ".git" in names, "has_file": ".gitignore" in names}
        rules = parent.rules.inside(name[:-1], is_ignored, self._project, **marks)
        return _Folder(path, rules, path if is_home else parent.home)

    def _is_home(self, path: str, names: Container[str]) -> bool:
        """Also one that is mounted or copied from elsewhere."""
        return path == self._users_home or any(map(names.__contains__, _HOME_MARKS))

    def _has(self, folder: _Folder, name: str) -> bool:
        """A subfolder's name ends in a slash."""
        path = folder.path + name
        plain = name.removesuffix("/").lower()
        if plain == ".git" or path == self._state or self._excludes.verdict(path):
            return False
        if name[-1] == "/" and (plain in NEVER_ENTERED or _TRASH.fullmatch(plain)):
            return False
        return folder.rules.holds_tracked(name) or not (_is_a_programs(folder, name) or folder.rules.ignores(name))

    def _note_rule_files(self, rules: FolderRules, is_root: bool) -> None:
        is_top = is_root or not rules.folder
        self.rule_files |= {source.file: source.stamp for source in rules.sources[0 if is_top else -1 :]}
        if is_top and rules.repository:
            self.rule_files |= rules.repository.stamps

    def _path_of(self, folder: Path) -> str | None:
        real = real_place(folder)
        if not real.is_relative_to(self._root):
            return None
        return "".join(f"{name}/" for name in real.relative_to(self._root).parts)


class _MarksOnDisk:
    """Says what a folder holds without listing it, since it may hold a data set."""

    def __init__(self, place: str) -> None:
        self._place = place

    def __contains__(self, name: object) -> bool:
        return os.path.lexists(f"{self._place}{name}")


def _is_installed(names: Container[str]) -> bool:
    return any(marks[0] in names and all(mark in names for mark in marks) for marks in _INSTALLED_MARKS)


def _is_a_programs(folder: _Folder, name: str) -> bool:
    if folder.home is None:
        return False
    path = folder.path.removeprefix(folder.home) + name
    return path.startswith(".") or path in _PROGRAMS_IN_HOME


def _data_ending(name: str) -> str:
    """Empty for source, which is never taken for data."""
    _, dot, ending = name.rpartition(".")
    ending = f".{ending.lower()}" if dot and not ending.isdecimal() else "."
    return "" if ending in SOURCE_ENDINGS or (ending == ".json" and _SOURCE_CONFIG.fullmatch(name)) else ending


@lru_cache(maxsize=16)
def _compiled(lines: tuple[str, ...], folds: bool) -> Patterns:
    return Patterns(lines, folds)


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        return _scanned(folder)
    except OSError:
        return {}


def _scanned(folder: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries}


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
