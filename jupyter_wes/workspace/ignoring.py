"""What is ignored in a folder. In a repository git says so; elsewhere Wes reads the `.gitignore` files as git would."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from jupyter_wes.workspace.git import Repository, Stamp, is_repository, repository_at, small_text, stamp_of
from jupyter_wes.workspace.platforms import folded, ignores_case

_CLASSES = {"digit": "0-9", "alpha": "a-zA-Z", "alnum": "a-zA-Z0-9", "lower": "a-z", "upper": "A-Z", "space": " \t"}


class _Pattern(NamedTuple):
    steps: tuple[re.Pattern[str] | None, ...]  # One for each name of a path. None stands for any number of names.
    is_for_folders: bool
    ignores: bool

    @classmethod
    def of(cls, line: str) -> "_Pattern":
        glob = re.sub(r"(?<!\\) +$", "", line).removeprefix("!")
        names = glob.removesuffix("/").split("/")
        if len(names) == 1:
            names.insert(0, "**")
        elif not names[0]:
            del names[0]
        if names[-1] == "**":  # All that is inside, but not the folder itself.
            names.append("*")
        steps = tuple(None if name == "**" else _name_pattern(name) for name in names)
        return cls(steps, glob.endswith("/"), not line.startswith("!"))

    def matches(self, names: list[str]) -> bool:
        reached = {0}
        for step in self.steps:
            if step is None:
                reached = set(range(min(reached), len(names) + 1))
            elif not (reached := {at + 1 for at in reached if at < len(names) and step.match(names[at])}):
                return False
        return len(names) in reached


def _name_pattern(glob: str) -> re.Pattern[str]:
    glob = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], ""), glob).replace("[^", "[!")
    return re.compile(
        translate(re.sub(r"\\(.)", lambda found: f"[{found[1]}]" if found[1] in "*?[" else found[1], glob))
    )


class Patterns:
    """The lines of one ignore file. With `folds`, they take any spelling of a name, as the file system does."""

    def __init__(self, lines: Iterable[str], folds: bool) -> None:
        self._folds = folds
        self._patterns = [_Pattern.of(self._seen(line)) for line in lines if line.strip() and line[0] != "#"][::-1]
        last_steps = (pattern.steps[-1] for pattern in self._patterns)
        self._any_name = re.compile("|".join(step.pattern for step in last_steps if step) or "(?!)")

    def verdict(self, path: str) -> bool | None:
        """Whether the last line that matches ignores it. A folder's path ends in a slash."""
        names = self._seen(path).removesuffix("/").split("/")
        if self._any_name.match(names[-1]):
            for pattern in self._patterns:
                if (path.endswith("/") or not pattern.is_for_folders) and pattern.matches(names):
                    return pattern.ignores
        return None

    def _seen(self, text: str) -> str:
        """A character for each byte, which is what `?` stands for in git."""
        return (folded(text) if self._folds else text).encode("utf-8", "replace").decode("latin-1")


class _IgnoreFile(NamedTuple):
    file: Path
    stamp: Stamp
    folder: str = ""  # That its patterns start from.
    is_users: bool = False


@lru_cache(maxsize=256)
def _patterns_in(source: _IgnoreFile) -> Patterns:
    """Git follows no link to a `.gitignore`, though it does to the user's own ignore files."""
    is_refused = not source.is_users and source.file.is_symlink()
    text = "" if is_refused else small_text(source.file)
    return Patterns(text.split("\n"), bool(text) and ignores_case(source.file))


@dataclass(frozen=True)
class FolderRules:
    """The rules in force in `folder`, a path from `top` that is empty or ends in a slash."""

    top: Path
    folder: str = ""
    sources: tuple[_IgnoreFile, ...] = ()  # The weakest first.
    repository: Repository | None = None
    asks_git: bool = True
    is_ignored: bool = False  # Then only tracked files count.

    @classmethod
    def of_root(cls, root: Path) -> "FolderRules":
        marked = [folder for folder in (root, *root.parents) if stamp_of(folder / ".git")]
        if not marked:
            return cls(root)._with_own_file()
        top = next(filter(is_repository, marked), marked[0])
        rules = cls._of_repository(top, top)
        for name in root.relative_to(top).parts:
            # What hides the whole workspace, as a repository of dotfiles does, says nothing about what is inside it.
            if rules._by_patterns(f"{name}/"):
                others = (each for each in rules.sources if not rules._verdict_of(each, f"{name}/"))
                rules = replace(rules, sources=tuple(others), asks_git=False)
            rules = replace(rules, folder=f"{rules.folder}{name}/")._with_own_file()
        return rules

    @classmethod
    def _of_repository(cls, top: Path, project: Path) -> "FolderRules":
        repository = repository_at(top, project)
        sources = tuple(_IgnoreFile(file, repository.stamps[file], is_users=True) for file in repository.excludes)
        return cls(top, "", sources, repository)._with_own_file()

    def inside(self, name: str, is_ignored: bool, project: Path, *, has_git: bool, has_file: bool) -> "FolderRules":
        """Of a subfolder, which may have a `.git` and a `.gitignore`. A repository has only its own rules."""
        folder = f"{self.folder}{name}/"
        if has_git and is_repository(self.top / folder) and (not is_ignored or self._is_tracked(name)):
            return self._of_repository(self.top / folder, project)
        rules = FolderRules(self.top, folder, self.sources, self.repository, self.asks_git, is_ignored)
        return rules._with_own_file() if has_file else rules

    def holds_tracked(self, name: str) -> bool:
        """A submodule is tracked as a file is."""
        return self._is_tracked(name) or self._is_tracked(name.removesuffix("/"))

    def _is_tracked(self, name: str) -> bool:
        return self.repository is not None and self.folder + name in self.repository.tracked

    def _with_own_file(self) -> "FolderRules":
        file = self.top / self.folder / ".gitignore"
        return replace(self, sources=(*self.sources, _IgnoreFile(file, stamp_of(file), self.folder)))

    @cached_property
    def _verdicts(self) -> dict[str, bool]:
        """What is known already. Git's answers are kept for as long as the files that they rest on."""
        if not (self.repository and self.asks_git):
            return {}
        state = tuple(source for source in self.sources if source.stamp)
        known = self.repository.verdicts.get(self.folder)
        if known is None or known[0] != state:
            known = self.repository.verdicts[self.folder] = (state, {})
        return known[1]

    def _needs_verdict(self, name: str) -> bool:
        return not (self.is_ignored or name in self._verdicts or (name[-1] != "/" and self._is_tracked(name)))

    def ignores(self, name: str) -> bool:
        """A folder's name ends in a slash. It may be ignored, and still hold tracked files."""
        if name[-1] != "/" and self._is_tracked(name):
            return False
        if self._needs_verdict(name):
            ask_ahead([(self, [name])])
        return self.is_ignored or self._verdicts[name]

    def _by_patterns(self, name: str) -> bool:
        verdicts = (self._verdict_of(source, name) for source in reversed(self.sources) if source.stamp)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _verdict_of(self, source: _IgnoreFile, name: str) -> bool | None:
        return _patterns_in(source).verdict(self.folder.removeprefix(source.folder) + name)


def ask_ahead(questions: Sequence[tuple[FolderRules, list[str]]]) -> None:
    """Find out about these names of these folders, with one call of git for each repository."""
    groups: dict[Path, list[tuple[FolderRules, str]]] = {}
    for rules, names in questions:
        if open_names := [(rules, name) for name in names if rules._needs_verdict(name)]:
            groups.setdefault(rules.top, []).extend(open_names)
    for group in groups.values():
        first = group[0][0]
        paths = [rules.folder + name for rules, name in group]
        ignored = first.repository.ignored(paths) if first.repository and first.asks_git else None
        for (rules, name), path in zip(group, paths, strict=True):
            rules._verdicts[name] = rules._by_patterns(name) if ignored is None else path in ignored
