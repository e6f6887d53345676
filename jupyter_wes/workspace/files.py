"""Which files belong to a workspace."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from jupyter_wes.errors import WesError
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import project_excludes

MAX_ENTRIES = 200_000
NEVER_ENTERED = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".virtual_documents", "node_modules", "site-packages"}
    | {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache", ".local", ".tox", ".nox"}
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class _Rules:
    """One ignore file. Its patterns see a workspace path without `below`, or with `above` before it."""

    spec: GitIgnoreSpec
    below: str = ""
    above: str = ""

    @classmethod
    def parse(cls, lines: Iterable[str], below: str = "", above: str = "") -> "_Rules":
        valid = []
        for line in lines:
            with suppress(ValueError):  # Git skips a malformed pattern too.
                GitIgnoreSpec.from_lines([line])
                valid.append(line)
        return cls(GitIgnoreSpec.from_lines(valid), below, above)

    @classmethod
    def read(cls, file: Path, below: str = "", above: str = "") -> list["_Rules"]:
        with suppress(OSError):
            if file.is_file() and not file.is_symlink():
                return [cls.parse(file.read_text("utf-8-sig", "replace").splitlines(), below, above)]
        return []

    def verdict(self, path: str) -> bool | None:
        return self.spec.check_file(self.above + path.removeprefix(self.below)).include


class Files:
    """A workspace's files under the ignore rules of this moment. Links are listed and never followed."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._home = str(workspace.home.resolve())
        self._excludes = _Rules.parse(project_excludes(self._root))
        self._outer = _outer_rules(self._root)
        self.folders: list[str] = []  # Those that `walk` entered.

    def walk(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Each file with its workspace path, in a stable order."""
        pending, seen = [("", self._outer)], 0
        while pending:
            folder, rules = pending.pop()
            entries = _list(self._root / folder)
            names = {entry.name for entry in entries}
            if folder and not names.isdisjoint(_ENVIRONMENT_MARKS):
                continue
            seen += len(entries)
            if seen > MAX_ENTRIES:
                raise WesError(
                    f"{self._root} holds more than {MAX_ENTRIES:,} files. Put an empty .wes.toml in the "
                    "folder of your project, or ignore the large folders in .gitignore."
                )
            self.folders.append(folder)
            if ".gitignore" in names:
                rules = rules + _Rules.read(self._root / folder / ".gitignore", below=folder)
            inner = []
            for entry in entries:
                path = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if self._enters(path, rules):
                        inner.append((path + "/", rules))
                elif not self._ignored(path, rules):
                    yield path, entry
            pending.extend(reversed(inner))

    def includes(self, path: str) -> bool:
        """Whether `walk` would yield this file."""
        folder, rules = "", self._outer + _Rules.read(self._root / ".gitignore")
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
            and str(self._root / folder) != self._home
            and not self._ignored(folder + "/", rules)
        )

    def _ignored(self, path: str, rules: list[_Rules]) -> bool:
        for file in (self._excludes, *reversed(rules)):
            if (verdict := file.verdict(path)) is not None:
                return verdict
        return False


def _list(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            first = [entry for entry, _ in zip(entries, range(MAX_ENTRIES + 1), strict=False)]
    except OSError:
        return []
    return sorted(first, key=lambda entry: entry.name)


def _outer_rules(root: Path) -> list[_Rules]:
    """The rules that git applies from outside the root, weakest first."""
    top = next((f for f in (root, *root.parents) if (f / ".git").exists()), None)
    if top is None:
        return []
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [(config / "git/ignore", top), (top / ".git/info/exclude", top)]
    files += [(f / ".gitignore", f) for f in reversed(root.parents) if f.is_relative_to(top)]
    rules = []
    for file, base in files:
        above = "" if base == root else root.relative_to(base).as_posix() + "/"
        # A rule that hides the whole workspace says nothing about what is inside it.
        rules += [r for r in _Rules.read(file, above=above) if not (above and r.verdict(""))]
    return rules
