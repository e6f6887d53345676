"""The secrets that a project is known to hold, so that an output cannot show one with no name beside it."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from jupyter_wes.base.text import clean_text
from jupyter_wes.privacy.credentials import named_secrets
from jupyter_wes.privacy.files import is_store_of_secrets, masked, may_hold_secrets
from jupyter_wes.privacy.literals import all_literals, is_no_word, is_noise, written_secrets
from jupyter_wes.privacy.masks import hidden, hidden_values
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.git import Stamp, stamp_of
from jupyter_wes.workspace.root import Workspace

_SEARCHED_ENTRIES = 10_000
_SHORTEST = 5
_MOST_FILES = 50
_MOST_OTHER_FILES = 300
_MOST_BYTES = 100_000
_CODE = (".py", ".r", ".jl", ".js", ".ts", ".mjs", ".cjs")
_CONFIGURATION = re.compile(
    r"(?i)\.(?:ya?ml|toml|ini|cfg|conf|properties|sh|tf)$|(?:config|settings)\.json$|Dockerfile"
)
_TEST = re.compile(r"(?i)(?:^|[/_.])(?:conf)?tests?[/_.]")  # Its passwords are made up, and its failures quote them.
_SETTINGS_FOLDERS = (".streamlit", ".dlt", ".dbt", ".secrets")
_SETTING = re.compile(r"""(?P<key>(?:export )?["']?[\w.-]+["']?\s*(?:=|: )\s*["']?)(?P<value>.*?)["']?,?""")
# Such a file is private for what it may hold, but most of its lines are everyday commands.
_MOSTLY_HARMLESS = re.compile(r"(?i).*(?:history|rc|profile|zshenv|\.html|\.tfstate)|kernel-.*|..server-.*")
_NAMES_A_THING = re.compile(r"[/:.]|^[a-z]+(?:-\w{1,8})+$")
_WORD = re.compile(r"[^\s:;,|\"']+")
_Known = tuple[str, str]  # What precedes a secret, and the secret.


def output_redactor(workspace: Workspace, cells: Iterable[str], command: str = "") -> Redactor:
    """It knows the secrets of the cells, of the project's nearest files, and of any others that a command names."""
    root = workspace.root
    known = set(_written("\n".join(cells)))
    named = (root / os.path.expanduser(word) for word in _WORD.findall(command) if may_hold_secrets(word))  # noqa: PTH111
    paths = list(_nearest_files(root))
    secret = [*named, *(root / path for path in paths if may_hold_secrets(path))]
    others = [path for path in paths if _may_name_one(path)]
    for file in secret[:_MOST_FILES]:
        known |= _in_file(file, stamp_of(file), is_secret=True)
    for path in others[:_MOST_OTHER_FILES]:
        known |= _in_file(root / path, stamp_of(root / path), is_secret=False)
    # A password for development may be the project's own name, which its paths show anyway.
    in_paths = "\n".join([str(root), *paths])
    telling = (each for each in known if len(each[1]) >= _SHORTEST and (each[0] or each[1] not in in_paths))
    return Redactor(workspace.home, frozenset(telling))


@lru_cache(maxsize=2 * (_MOST_FILES + _MOST_OTHER_FILES))
def _in_file(file: Path, stamp: Stamp, is_secret: bool) -> frozenset[_Known]:
    """The `stamp` only keys the cache."""
    try:
        if not file.is_file() or file.stat().st_size > _MOST_BYTES:
            return frozenset()
        data = file.read_bytes()
    except (OSError, ValueError):
        return frozenset()
    # PowerShell saves as UTF-16.
    text = clean_text(data.decode("utf-16" if data[:2] in (BOM_UTF16_LE, BOM_UTF16_BE) else "utf-8-sig", "replace"))
    if is_secret or is_store_of_secrets(file.name, text):
        return frozenset(_stored(file.name, text))
    return frozenset(_written(text) if file.name.lower().endswith(_CODE) else _configured(text))


def _may_name_one(path: str) -> bool:
    return bool(path.lower().endswith(_CODE) or _CONFIGURATION.search(path)) and not _TEST.search(path)


def _nearest_files(root: Path) -> Iterator[str]:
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
                    yield folder + entry.name
                elif entry.name not in NEVER_ENTERED and (
                    entry.name[0] != "." or entry.name in _SETTINGS_FOLDERS or may_hold_secrets(entry.name)
                ):
                    folders.append(f"{folder}{entry.name}/")


def _written(code: str) -> Iterator[_Known]:
    return (("", code[start:end]) for start, end in written_secrets(code))


def _configured(text: str) -> Iterator[_Known]:
    """What `read` would mask is masked where its line is printed. Anywhere else, only what is sure to be a secret."""
    yield from _written(text)
    yield from (("", text[start:end]) for start, end in named_secrets(text))
    lines = text.split("\n")
    for line, shown in zip(lines, masked(lines), strict=True):
        yield from ((line[:start], line[start:end]) for start, end in hidden(shown, line))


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
