"""The secrets that a project is known to hold, so that an output cannot show one with no name beside it."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from jupyter_wes.privacy.files import masked, may_hold_secrets
from jupyter_wes.privacy.literals import all_literals, is_no_word, is_noise, written_secrets
from jupyter_wes.privacy.masks import hidden_values
from jupyter_wes.privacy.redactor import Redactor, is_distinctive
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.root import Workspace

_SEARCHED_ENTRIES = 10_000
_MOST_FILES = 50
_MOST_BYTES = 100_000
_CODE = (".py", ".r", ".jl", ".js", ".ts", ".mjs", ".cjs")
_SETTING = re.compile(r"""\s*(?:export )?["']?[\w.-]+["']?\s*(?:=|: )\s*["']?(.*?)["']?,?""")
# Such a file is private for what it may hold, but most of its lines are everyday commands.
_MOSTLY_HARMLESS = re.compile(r"(?i).*(?:history|rc|profile|zshenv|\.html|\.tfstate)|kernel-.*|..server-.*")
_WORD = re.compile(r"[^\s:;,|\"']+")


def output_redactor(workspace: Workspace, cells: Iterable[str], command: str = "") -> Redactor:
    """One that knows the secrets of a notebook's cells, and of the project's secret files."""
    known = _secrets_in("\n".join(cells)) | _stored_secrets(workspace.root, command)
    return Redactor(workspace.home, frozenset(known))


def _secrets_in(code: str) -> set[str]:
    return set(filter(is_distinctive, (code[start:end] for start, end in written_secrets(code))))


def _stored_secrets(root: Path, command: str = "") -> set[str]:
    """Those in the project's secret files, ignored or not, and in any others that a command names."""
    named = (root / os.path.expanduser(word) for word in _WORD.findall(command) if may_hold_secrets(word))  # noqa: PTH111
    found: set[str] = set()
    for file in [*named, *_secret_files(root)][:_MOST_FILES]:
        with suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size <= _MOST_BYTES:
                found.update(_values(file.name, file.read_text("utf-8-sig", "replace")))
    return {value for value in found if is_distinctive(value)}


def _secret_files(root: Path) -> Iterator[Path]:
    """The nearest to the root first."""
    folders = deque([""])
    room = _SEARCHED_ENTRIES
    while folders and room > 0:
        folder = folders.popleft()
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                room -= 1
                if room < 0:
                    return
                if not entry.is_dir(follow_symlinks=False):
                    if may_hold_secrets(folder + entry.name):
                        yield Path(entry)
                elif entry.name not in NEVER_ENTERED and (entry.name[0] != "." or may_hold_secrets(entry.name)):
                    folders.append(f"{folder}{entry.name}/")


def _values(name: str, text: str) -> Iterator[str]:
    yield from _secrets_in(text)
    if name.lower().endswith(_CODE):
        yield from (text[start:end] for start, end in all_literals(text))
    elif not _MOSTLY_HARMLESS.fullmatch(name):
        lines = text.split("\n")
        is_list = re.search(r"(?i)pass|secret|cred|token|key", name) is not None
        for line, shown in zip(lines, masked(lines), strict=True):
            if line.lstrip().startswith(("#", "[", "-----")):
                continue
            yield from (value.strip("\"', ") for value in hidden_values(shown, line))
            if setting := _SETTING.fullmatch(line.rstrip()):  # `REGION=eu-west-1` is no secret, wherever it stands.
                value = setting[1]
                is_secret = is_list or is_noise(value, 12) or not re.search(r"[/:.]|^[a-z]+(?:-\w{1,8})+$", value)
                if is_secret and (is_list or is_no_word(value, 8)):
                    yield value
            else:
                yield line.strip()
                yield from (word for word in _WORD.findall(line) if is_no_word(word, 6))
