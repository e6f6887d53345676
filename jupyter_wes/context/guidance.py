"""Rules, which a project has written for assistants, and skills, which cost only a line until the model asks for them.

Both are sent unasked, and a cloned repository chooses which files they are.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

import yaml

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.context.includes import includes_in
from jupyter_wes.context.window import Section
from jupyter_wes.llm.tokens import Count, first_lines, shortened
from jupyter_wes.privacy.files import may_hold_secrets
from jupyter_wes.syntax.document import UnreadableError, read_document
from jupyter_wes.syntax.file_kinds import holds_data, is_sentences, start_of
from jupyter_wes.syntax.shown import shown_text
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

RULE_TOKENS = 4000
_IN_ANY_FOLDER = ("AGENTS.md", "CLAUDE.md")
_AT_THE_ROOT = (*_IN_ANY_FOLDER, ".cursorrules", ".github/copilot-instructions.md")
_MAX_RULE_FILES = 20
_MAX_WARNINGS = 10
# People keep rules of their own out of git, so these count though they are ignored.
_PERSONAL_RULES = re.compile(r"(?:.*/)?(?:AGENTS|CLAUDE)(?:\.\w+)?\.md")

SKILL_TOKENS = 1500
_SKILL_FOLDERS = (".agents/skills", ".claude/skills")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_MAX_SKILLS = 500
_MAX_ENTRIES = 1000
_MAX_FRONT_MATTER = 10_000  # Characters.
_MAX_NAME = 64  # Characters.
_MAX_DESCRIPTION = 400  # Characters.


@dataclass(frozen=True)
class Rules:
    sections: tuple[Section, ...]
    warnings: tuple[str, ...]


def load_rules(workspace: Workspace, folder: str, budget: int, count: Count) -> Rules:
    """Those of the root, then those of each folder down to `folder`."""
    warnings: list[str] = []
    texts = dict(_distinct_files(workspace, folder, warnings))
    if more := len(warnings[_MAX_WARNINGS:]):
        warnings[_MAX_WARNINGS:] = [f"{more:,} more includes are not used either."]
    sections = {}
    # The shortest first, so that each gets its share and what it leaves goes to the longer ones.
    for done, (path, text) in enumerate(sorted(texts.items(), key=lambda pair: len(pair[1]))):
        room = budget // (len(texts) - done)
        lines = text.split("\n")
        kept = first_lines(lines, room, count)
        body = "\n".join(kept).strip()
        if len(kept) < len(lines):
            warnings.append(f"{path} is long: only its first {room:,} tokens are sent as rules.")
            read_on = f"; read on in {path} with start_line={len(kept) + 1}" if Files(workspace).includes(path) else ""
            body = f"{shortened(text, room, count)}\n[cut{read_on}]"
        budget -= count(body)
        sections[path] = Section(path, f'<rules from="{path}">\n{body}\n</rules>', path=path)
    return Rules(tuple(sections[path] for path in texts), tuple(warnings))


def _distinct_files(workspace: Workspace, folder: str, warnings: list[str]) -> Iterator[tuple[str, str]]:
    inner = [f for f in reversed([PurePosixPath(folder), *PurePosixPath(folder).parents]) if f.name]
    usual = [*_AT_THE_ROOT, *(str(f / name) for f in inner for name in _IN_ANY_FOLDER)]
    pending = [name for name in usual if os.path.lexists(workspace.root / name)]
    files: set[Path] = set()
    wordings = {""}
    for name in pending:
        try:
            file = _rules_file(workspace, name)
            if file in files:
                continue
            if len(files) >= _MAX_RULE_FILES:
                raise WesError(f"only {_MAX_RULE_FILES} files of rules are read")
            files.add(file)
            text = _read_masked(file).rstrip()
        except (WesError, OSError) as error:
            warnings.append(f"The rules in {clean_text(name)} are not used: {str(error).rstrip('.')}.")
            continue
        path = file.relative_to(workspace.root).as_posix()
        includes = dict(includes_in(workspace, path, text))
        pending += [name for name in dict.fromkeys(includes.values()) if name not in pending]
        wording = text
        for written in includes:
            wording = wording.replace(written, "")
        if (wording := " ".join(wording.split())) not in wordings:
            wordings.add(wording)
            yield path, text


def _rules_file(workspace: Workspace, name: str) -> Path:
    """Its real place. Raises `WesError` with the reason if it cannot give rules."""
    file = workspace.locate(name)
    path = file.relative_to(workspace.root).as_posix()
    if not file.is_file():
        raise WesError("it is a folder; name each file" if file.is_dir() else "there is no such file")
    if may_hold_secrets(path) or path.startswith(".git/"):
        raise WesError("it leads to a file that may hold secrets")
    if not (path in _AT_THE_ROOT or _PERSONAL_RULES.fullmatch(path)):
        _require_public(workspace, path)
    return file


@dataclass(frozen=True)
class Skill:
    """`folder` is its real place. `path` is its file in the workspace, or None for one of the user's."""

    name: str
    description: str
    folder: Path
    path: str | None
    workspace: Workspace

    def read(self, name: str = "SKILL.md") -> str:
        """One of the skill's own files."""
        return _read_masked(self._locate(name))

    def other_files(self) -> list[str]:
        """Those that `read` would give."""
        names = []
        for file in islice(self.folder.rglob("*"), _MAX_ENTRIES):
            name = file.relative_to(self.folder).as_posix()
            with suppress(WesError, OSError):
                if name != "SKILL.md" and self._locate(name).is_file():
                    names.append(name)
        return sorted(names)

    def instructions(self) -> str:
        return _FRONT_MATTER.sub("", self.read()).strip()

    def _locate(self, name: str) -> Path:
        file = Path() if "\0" in name else Path(os.path.realpath(self.folder / name))
        base = self.workspace.root if self.path else self.folder
        path = file.relative_to(base).as_posix() if file.is_relative_to(self.folder) else None
        if path is None or may_hold_secrets(path):
            raise WesError(f"{name} is not a file of the skill {self.name}.")
        # The folders of skills are often ignored. One that a link has brought in from elsewhere must not be.
        if self.path and not path.startswith(tuple(f"{folder}/" for folder in _SKILL_FOLDERS)):
            _require_public(self.workspace, path)
        return file


def find_skills(workspace: Workspace) -> dict[str, Skill]:
    """By name. The workspace's own win over the user's."""
    skills: dict[str, Skill] = {}
    for folder, path in _skill_folders(workspace):
        with suppress(WesError, OSError):
            text = Skill("", "", folder, path, workspace).read()
            front_matter = _FRONT_MATTER.match(text)
            fields = _fields(front_matter[1][:_MAX_FRONT_MATTER]) if front_matter else {}
            name = fields.get("name") or clean_text(folder.name)
            description = fields.get("description") or _FRONT_MATTER.sub("", text).strip("# \n").partition("\n")[0]
            if fields.get("disable-model-invocation", "").lower() != "true" and len(skills) < _MAX_SKILLS:
                name = name[:_MAX_NAME]
                skills.setdefault(name, Skill(name, description[:_MAX_DESCRIPTION], folder, path, workspace))
    return skills


def skill_sections(skills: dict[str, Skill], budget: int, count: Count) -> list[Section]:
    """A line for each, while they fit."""
    sections: list[Section] = []
    for skill in skills.values():
        line = f"- {skill.name}: {skill.description}"
        budget -= count(line)
        if budget < 0:
            rest = f"There are {len(skills) - len(sections)} more: the name * lists them."
            sections.append(Section("More skills", rest))
            break
        sections.append(Section(f"Skill: {skill.name}", line, path=skill.path))
    heading = Section(
        "Skills", "Skills. When one fits the task, first load it with the deferred tool skill(name, file):"
    )
    return [heading, *sections] if sections else []


def _skill_folders(workspace: Workspace) -> Iterator[tuple[Path, str | None]]:
    for inner in _SKILL_FOLDERS:
        with suppress(WesError, OSError):  # A cloned repository's link must not lead out of it.
            for entry in sorted(workspace.locate(inner).iterdir()):
                with suppress(WesError):
                    folder = workspace.locate(str(entry))
                    if folder != workspace.root:
                        yield folder, clean_text((folder / "SKILL.md").relative_to(workspace.root).as_posix())
    with suppress(RuntimeError):  # There may be no home folder.
        for inner in _SKILL_FOLDERS:
            yield from ((file.parent.resolve(), None) for file in sorted((Path.home() / inner).glob("*/SKILL.md")))


def _fields(front_matter: str) -> dict[str, str]:
    try:
        parsed = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):  # People write `description: Use when: x`, which is not YAML.
        parsed = {key: value.lstrip(">|- ").strip("\"'") for key, value in _FIELD.findall(front_matter)}
    pairs = parsed.items() if isinstance(parsed, dict) else ()
    return {key: clean_text(" ".join(value.split())) for key, value in pairs if isinstance(value, str)}


def _require_public(workspace: Workspace, path: str) -> None:
    """A link or an include must not bring what the `read` tool would ask for."""
    if not Files(workspace).includes(path):
        raise UnreadableError("it leads to a file that the project ignores")
    file = workspace.root / path
    is_document = file.suffix.lower() in ("", ".txt") and is_sentences(start_of(file))
    if holds_data(workspace.root, path) and not is_document:
        raise UnreadableError("it leads to a data file")


def _read_masked(file: Path) -> str:
    return "\n".join(shown_text(file.name, part) for part in read_document(file).parts)
