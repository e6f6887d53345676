"""Skills: instructions that cost a name and a description until the model asks for them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import yaml

from jupyter_wes.context.guidance import read_masked, require_public
from jupyter_wes.context.packing import Count
from jupyter_wes.context.window import Section
from jupyter_wes.errors import WesError
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.secrets import may_hold_secrets

SKILL_TOKENS = 1500
_FOLDERS = (".agents/skills", ".claude/skills")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_MAX_SKILLS, _MAX_ENTRIES = 500, 1000
_MAX_FRONT_MATTER, _MAX_NAME, _MAX_DESCRIPTION = 10_000, 64, 400  # Characters.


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
        return read_masked(self.workspace, self._locate(name))

    def other_files(self) -> list[str]:
        """Those that `read` would give."""
        names = []
        for name in (file.relative_to(self.folder).as_posix() for file in islice(self.folder.rglob("*"), _MAX_ENTRIES)):
            with suppress(WesError, OSError):
                names += [name] if name != "SKILL.md" and self._locate(name).is_file() else []
        return sorted(names)

    def instructions(self) -> str:
        return _FRONT_MATTER.sub("", self.read()).strip()

    def _locate(self, name: str) -> Path:
        file = Path() if "\0" in name else Path(os.path.realpath(self.folder / name))
        base = self.workspace.root if self.path else self.folder
        if not file.is_relative_to(self.folder) or may_hold_secrets(path := file.relative_to(base).as_posix()):
            raise WesError(f"{name} is not a file of the skill {self.name}.")
        # The folders of skills are often ignored. One that a link has brought in from elsewhere must not be.
        if self.path and not path.startswith(tuple(f"{folder}/" for folder in _FOLDERS)):
            require_public(self.workspace, path)
        return file


def find_skills(workspace: Workspace) -> dict[str, Skill]:
    """By name. The workspace's own win over the user's."""
    skills: dict[str, Skill] = {}
    for folder, path in _folders(workspace):
        with suppress(WesError, OSError):
            text = Skill("", "", folder, path, workspace).read()
            fields = _fields(match[1][:_MAX_FRONT_MATTER]) if (match := _FRONT_MATTER.match(text)) else {}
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
        if (budget := budget - count(line)) < 0:
            rest = f"There are {len(skills) - len(sections)} more: the skill tool lists them."
            sections.append(Section("More skills", rest))
            break
        sections.append(Section(f"Skill: {skill.name}", line, path=skill.path))
    heading = Section("Skills", "Skills. When one fits the task, first load it with the skill tool:")
    return [heading, *sections] if sections else []


def _folders(workspace: Workspace) -> Iterator[tuple[Path, str | None]]:
    for inner in _FOLDERS:
        with suppress(WesError, OSError):  # A cloned repository's link must not lead out of it.
            for entry in sorted(workspace.locate(inner).iterdir()):
                with suppress(WesError):
                    if (folder := workspace.locate(str(entry))) != workspace.root:
                        yield folder, clean_text((folder / "SKILL.md").relative_to(workspace.root).as_posix())
    with suppress(RuntimeError):  # There may be no home folder.
        for inner in _FOLDERS:
            yield from ((file.parent.resolve(), None) for file in sorted((Path.home() / inner).glob("*/SKILL.md")))


def _fields(front_matter: str) -> dict[str, str]:
    try:
        parsed = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):  # People write `description: Use when: x`, which is not YAML.
        parsed = {key: value.lstrip(">|- ").strip("\"'") for key, value in _FIELD.findall(front_matter)}
    pairs = parsed.items() if isinstance(parsed, dict) else ()
    return {key: clean_text(" ".join(value.split())) for key, value in pairs if isinstance(value, str)}
