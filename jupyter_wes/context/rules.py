"""The rules that a project has written for assistants."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from jupyter_wes.context.guidance import read_masked, require_public
from jupyter_wes.context.packing import Count
from jupyter_wes.context.shortening import first_lines, shortened
from jupyter_wes.context.window import Section
from jupyter_wes.errors import WesError
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.secrets import may_hold_secrets
from jupyter_wes.workspace.windows import require_ordinary

RULE_TOKENS = 4000
_IN_ANY_FOLDER = ("AGENTS.md", "CLAUDE.md")
_AT_THE_ROOT = (*_IN_ANY_FOLDER, ".cursorrules", ".github/copilot-instructions.md")
# `@AGENTS.md` includes a file. A bare name is what git leaves of a symbolic link on Windows.
_LINK = re.compile(r"(?<!\S)@([\w./-]+\.(?:md|txt))\b|\A(\S+\.md)\s*\Z", re.MULTILINE)
_MAX_FILES = 20
# People keep rules of their own out of git, so these count though they are ignored.
_OWN = re.compile(r"(?:.*/)?(?:AGENTS|CLAUDE)(?:\.\w+)?\.md")


@dataclass(frozen=True)
class Rules:
    sections: tuple[Section, ...]
    warnings: tuple[str, ...]


def load_rules(workspace: Workspace, folder: str, budget: int, count: Count) -> Rules:
    """Those of the root, then those of each folder down to `folder`."""
    warnings: list[str] = []
    texts = dict(_distinct_files(workspace, folder, warnings))
    sections = {}
    # The shortest first, so that each gets its share and what it leaves goes to the longer ones.
    for done, (path, text) in enumerate(sorted(texts.items(), key=lambda pair: len(pair[1]))):
        room, lines = budget // (len(texts) - done), text.split("\n")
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
    pending = [*_AT_THE_ROOT, *(str(f / name) for f in inner for name in _IN_ANY_FOLDER)]
    files: set[Path] = set()
    wordings = {""}
    for name in pending:
        try:
            require_ordinary(workspace.root, name)
            if len(files) >= _MAX_FILES or not (workspace.root / name).is_file():
                continue
            file = workspace.locate(name)
            path = file.relative_to(workspace.root).as_posix()
            if may_hold_secrets(path) or path.startswith(".git/"):
                raise WesError("it leads to a file that may hold secrets")
            if not (path in _AT_THE_ROOT or _OWN.fullmatch(path)):
                require_public(workspace, path)
            if file in files:
                continue
            files.add(file)
            text = read_masked(workspace, file).rstrip()
        except (WesError, OSError) as error:
            warnings.append(f"The rules in {name} are not used: {str(error).rstrip('.')}.")
            continue
        pending += [str(PurePosixPath(path).parent / (link[1] or link[2])) for link in _LINK.finditer(text)]
        if (wording := " ".join(_LINK.sub("", text).split())) not in wordings:
            wordings.add(wording)
            yield path, text
