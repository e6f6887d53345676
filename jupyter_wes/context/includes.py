"""Finds the files that a rules file includes, as in `See **@docs/style guide.md**.`

Prose does not say where a name ends, so the disk does: the name is the longest start of the line that is a file.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from posixpath import dirname, join, normpath
from typing import NamedTuple
from urllib.parse import unquote

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.platforms import require_ordinary
from jupyter_wes.workspace.root import Workspace

_MAX_MENTIONS = 1000  # A file with more is far too long to be sent, and the user is told that.
# Not the @ of an e-mail address or of `name@version`.
_MENTION = re.compile(r"""(?<![A-Za-z0-9])(?<![A-Za-z0-9][_.+/-])@[`"'“‘<\[(*]*(?=(\S.{0,250}))""")
_END = re.compile(r"(?<=\S)(?![A-Za-z0-9/]|[-_.\\]+[A-Za-z0-9])")
_ESCAPE = re.compile(r"\\([ _*()\[\]])")
_LINK_ON_WINDOWS = re.compile(r"([^\s@]+\.md)\s*")  # What git leaves of a symbolic link there.
# What is meant as a file even if there is none, unlike `@pytest.fixture`, `@types/node` or `@someone`.
_LOOKS_LIKE_A_FILE = re.compile(
    r"(?i)(?:[~.]*/[\w./~-]*\w|[\w.-]+/[\w./-]*\.[a-z]\w*"
    r"|[\w.-]+\.(?:mdx?|mdc|markdown|txt|rst|adoc|org|tex|toml|ya?ml|jsonc?|ini|cfg|csv|pdf|docx|py|ipynb|sh|sql))"
    r"(?![\w(/]|\.\w)"
)
_SPACED_DOCUMENT = re.compile(r"(?i)[\w./-]*\w(?: [\w-]+){0,2} ([\w-]+\.(?:md|txt|rst))\b")


class Include(NamedTuple):
    """`name` starts from the workspace's root. It may lead out of it, to a folder, or to nothing."""

    written: str
    name: str


def includes_in(workspace: Workspace, path: str, text: str) -> Iterator[Include]:
    """A name starts from the folder of the file at `path`, or failing that from the root."""
    if link := _LINK_ON_WINDOWS.fullmatch(text):
        yield Include(link[1], join(dirname(path), link[1]))
    for mention in islice(_MENTION.finditer(text), _MAX_MENTIONS):
        rest = mention[1]
        starts = [rest[: end.start()] for end in _END.finditer(rest)]
        found = ((start, _file_named(workspace, path, start)) for start in reversed(starts))
        written, name = next((pair for pair in found if pair[1]), (_meant_as_file(workspace, path, rest), ""))
        if written:
            yield Include(mention[0] + written, name or _places(path, written)[0])


def _places(path: str, written: str) -> list[str]:
    name = _ESCAPE.sub(r"\1", written).replace("\\", "/")
    if name.startswith("~/"):
        return [os.path.expanduser(name)]  # noqa: PTH111 (there may be no home folder)
    spellings = dict.fromkeys([name, unquote(name)])
    return [normpath(place) for each in spellings for place in (join(dirname(path), each), each.lstrip("/"))]


def _file_named(workspace: Workspace, path: str, written: str) -> str:
    for place in _places(path, written):
        with suppress(WesError, OSError, ValueError):
            require_ordinary(workspace.root, place)
            if (workspace.root / place).is_file():
                return place
    return ""


def _meant_as_file(workspace: Workspace, path: str, rest: str) -> str:
    if plain := _LOOKS_LIKE_A_FILE.match(rest):
        return plain[0]
    if (spaced := _SPACED_DOCUMENT.match(rest)) and not _file_named(workspace, path, spaced[1]):
        return spaced[0]
    # Only a package's scope is written like this too, and the project has no folder of that name.
    if folders := re.match(r"([\w.-]+)/[\w./-]*", rest):
        places = (workspace.root / place for place in _places(path, folders[1]))
        return folders[0].rstrip(".") if any(map(os.path.isdir, places)) else ""
    return ""
