"""Asks git which files a repository tracks and ignores, in such a way that the repository cannot start a program.

Of all that a repository's configuration can name, these commands would start only a file system monitor, a pager, or
a fetch of missing objects. Each is turned off from the command line or the environment, which no include overrides.
"""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_wes.workspace.platforms import NO_WINDOW

SECONDS = 10.0
_RETRY_SECONDS = 60.0  # After git has failed or refused.
_KEPT_REPOSITORIES = 500
# An older git would take "false" for the monitor's name.
_HARMLESS = ("--no-pager", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_VARIABLES = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")

Stamp = tuple[int, ...]


def stamp_of(file: Path | str) -> Stamp:
    try:
        status = os.stat(file)  # noqa: PTH116 (many calls)
    except (OSError, ValueError):
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def find_git(project: Path) -> str | None:
    """Never one inside the project. Not `shutil.which`, which on Windows looks in the current folder first."""
    for folder in map(Path, os.get_exec_path()):
        file = folder / ("git.exe" if os.name == "nt" else "git")
        is_program = folder.is_absolute() and os.access(file, os.X_OK) and not file.is_dir()
        if is_program and not any(place.resolve().is_relative_to(project) for place in (file, folder)):
            return str(file)
    return None


def is_repository(folder: Path) -> bool:
    """The `.git` of a worktree or a submodule is a file."""
    return os.path.isfile(folder / ".git/HEAD") or os.path.isfile(folder / ".git")  # noqa: PTH113 (never raises)


@dataclass
class Repository:
    """What holds while `stamps` do. Paths are from `top`, and a folder's ends in a slash.

    Without `git`, which may be missing or refuse the folder, nothing counts as tracked.
    """

    top: Path
    excludes: tuple[Path, ...]  # The user's ignore file, then the repository's.
    stamps: dict[Path, Stamp]
    git: str | None = None
    tracked: frozenset[str] = frozenset()  # With each folder that holds a tracked file.
    failed_at: float | None = None
    # By folder: the state of the `.gitignore` files that it is under, and which of its names they ignore.
    verdicts: dict[str, tuple[object, dict[str, bool]]] = field(default_factory=dict)

    @property
    def is_current(self) -> bool:
        is_due = self.failed_at is not None and time.monotonic() - self.failed_at > _RETRY_SECONDS
        return not is_due and all(stamp_of(file) == stamp for file, stamp in self.stamps.items())

    def ignored(self, paths: list[str]) -> set[str] | None:
        """Those that a pattern ignores, tracked or not. None if git cannot say."""
        if self.git is None or self.failed_at is not None:
            return None
        # With "./", a colon is not magic. With a final slash, `data/*` would match `data/` itself.
        asked = {f"./{path.removesuffix('/')}": path for path in paths}
        try:
            said = _run(self.git, self.top, "check-ignore", "--no-index", "-z", "--stdin", given="\0".join(asked))
        except subprocess.CalledProcessError:  # A folder may have become a link meanwhile.
            return None
        except (OSError, subprocess.TimeoutExpired):
            self.failed_at = time.monotonic()
            return None
        return {asked[name] for name in said.split("\0") if name in asked}


_known: dict[tuple[object, ...], Repository] = {}


def repository_at(top: Path, project: Path) -> Repository:
    """`project` is the outermost folder whose programs must not be run."""
    key = (top, project, *map(os.environ.get, _VARIABLES))
    known = _known.get(key)
    if known is None or not known.is_current:
        if len(_known) > _KEPT_REPOSITORIES:
            _known.clear()
        known = _known[key] = _examined(top, project)
    return known


def _examined(top: Path, project: Path) -> Repository:
    own, common = _git_folders(top)
    configs = [*_user_configs(), common / "config", own / "config.worktree"]
    # Each is stamped before it is read, so that a change meanwhile shows.
    stamps = {file: stamp_of(file) for file in (*configs, own / "index", own / "HEAD", common / "info/exclude")}
    git = find_git(project) if is_repository(top) else None
    if git:
        # Where it refuses a folder of another user's, it is not overruled.
        with suppress(OSError, subprocess.SubprocessError):
            if top.samefile(_run(git, top, "rev-parse", "--show-toplevel").removesuffix("\n")):
                return _asked(git, top, common, stamps)
    excludes = (_users_excludes(top, _setting_in(configs)), common / "info/exclude")
    stamps[excludes[0]] = stamp_of(excludes[0])
    return Repository(top, excludes, stamps, failed_at=time.monotonic())


def _asked(git: str, top: Path, common: Path, stamps: dict[Path, Stamp]) -> Repository:
    listed = _run(git, top, "config", "--list", "--show-origin", "-z").split("\0")
    included = [top / origin.removeprefix("file:") for origin in listed[::2] if origin.startswith("file:")]
    settings = dict(entry.partition("\n")[::2] for entry in listed[1::2])
    excludes = (_users_excludes(top, settings.get("core.excludesfile")), common / "info/exclude")
    stamps = {file: stamp_of(file) for file in (*included, *excludes)} | stamps
    tracked = set()
    for path in filter(None, _run(git, top, "ls-files", "-z", "--cached").split("\0")):
        tracked.add(path)
        while (path := path.rpartition("/")[0]) and f"{path}/" not in tracked:
            tracked.add(f"{path}/")
    return Repository(top, excludes, stamps, git, frozenset(tracked))


def _run(git: str, top: Path, *arguments: str, given: str = "") -> str:
    """Variables such as GIT_DIR, which a hook's children inherit, would lead to another repository."""
    kept = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name[:11] == "GIT_CONFIG_"}
    own = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0", "GIT_FLUSH": "0"}
    done = subprocess.run(
        [git, *_HARMLESS, "-C", str(top), *arguments],
        input=os.fsencode(given),
        capture_output=True,
        check=False,
        creationflags=NO_WINDOW,
        timeout=SECONDS,
        env={**kept, **own, "GIT_CEILING_DIRECTORIES": str(top.parent)},
    )
    if done.returncode != 1:  # Which says that nothing matched.
        done.check_returncode()
    return os.fsdecode(done.stdout)


def _git_folders(top: Path) -> tuple[Path, Path]:
    """The one with this worktree's index, and the one that all worktrees share."""
    own = top / (small_text(top / ".git").strip().removeprefix("gitdir: ") or ".git")
    return own, own / small_text(own / "commondir").strip()


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")  # noqa: PTH111


def _user_configs() -> list[Path]:
    system = Path(os.environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig")
    if chosen := os.environ.get("GIT_CONFIG_GLOBAL"):
        return [system, Path(chosen)]
    return [system, _config_home() / "config", _expanded("~/.gitconfig")]


def _users_excludes(top: Path, setting: str | None) -> Path:
    return _config_home() / "ignore" if setting is None else top / _expanded(setting)


def _setting_in(configs: list[Path], depth: int = 3) -> str | None:
    """`core.excludesFile`, for where git cannot be asked. Includes are followed whatever their condition."""
    found = None
    for file in configs:
        for line in small_text(file).splitlines():
            name, _, value = (part.strip() for part in line.partition("="))
            value = value.split('"')[1] if value.startswith('"') else value.split(" #")[0].split(" ;")[0].strip()
            if name.lower().endswith("excludesfile") and name[0] not in "#;":
                found = value
            elif name.lower() == "path" and depth:
                found = _setting_in([file.parent / _expanded(value)], depth - 1) or found
    return found


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (there may be no home folder)


def small_text(file: Path) -> str:
    """Empty unless it is an ordinary file that can be read."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open(encoding="utf-8-sig", errors="replace") as text:
                return text.read(1_000_000).replace("\0", "")
    return ""
