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
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.root import Workspace

_SEARCHED_ENTRIES = 10_000
_SHORTEST = 5
_MOST_FILES = 50
_MOST_BYTES = 100_000
_CODE = (".py", ".r", ".jl", ".js", ".ts", ".mjs", ".cjs")
_SETTING = re.compile(r"""(?P<key>(?:export )?["']?[\w.-]+["']?\s*(?:=|: )\s*["']?)(?P<value>.*?)["']?,?""")
# Such a file is private for what it may hold, but most of its lines are everyday commands.
_MOSTLY_HARMLESS = re.compile(r"(?i).*(?:history|rc|profile|zshenv|\.html|\.tfstate)|kernel-.*|..server-.*")
_NAMES_A_THING = re.compile(r"[/:.]|^[a-z]+(?:-\w{1,8})+$")
_WORD = re.compile(r"[^\s:;,|\"']+")
_Known = tuple[str, str]  # What precedes a secret, and the secret.


def output_redactor(workspace: Workspace, cells: Iterable[str], command: str = "") -> Redactor:
    """It knows the secrets of the cells, of the project's secret files, and of any others that a command names."""
    root = workspace.root
    known = set(_written("\n".join(cells)))
    named = (root / os.path.expanduser(word) for word in _WORD.findall(command) if may_hold_secrets(word))  # noqa: PTH111
    for file in [*named, *_secret_files(root)][:_MOST_FILES]:
        with suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size <= _MOST_BYTES:
                known.update(_stored(file.name, file.read_text("utf-8-sig", "replace")))
    return Redactor(workspace.home, frozenset(each for each in known if len(each[1]) >= _SHORTEST))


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


def _written(code: str) -> Iterator[_Known]:
    return (("", code[start:end]) for start, end in written_secrets(code))


def _stored(name: str, text: str) -> Iterator[_Known]:
    """Any value is a secret after its key. By itself, only one that looks like it: `eu-west-1` does not."""
    yield from _written(text)
    if name.lower().endswith(_CODE):
        yield from (("", text[start:end]) for start, end in all_literals(text))
    elif not _MOSTLY_HARMLESS.fullmatch(name):
        lines = text.split("\n")
        for line, shown in zip(lines, masked(lines), strict=True):
            yield from (("", value.strip("\"', ")) for value in hidden_values(shown, line))
            if setting := _SETTING.fullmatch(line.strip()):
                yield setting["key"], setting["value"]
                value = setting["value"]
                if is_noise(value, 12) or (is_no_word(value, 8) and not _NAMES_A_THING.search(value)):
                    yield "", value
            elif not line.lstrip().startswith(("[", "-----")):
                yield "", line.strip()
                yield from (("", word) for word in _WORD.findall(line) if is_no_word(word, 6))
