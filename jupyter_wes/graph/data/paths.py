"""Where a path in code leads, and whether two such paths can be one file.

A target is relative to the root if it lies inside. `*` stands for part of a name, and `**` for any folders.
"""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from jupyter_wes.graph.model import Confidence

ANYWHERE = "**"
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+)://(?:[^/]*@)?(?P<rest>[^?#]*)", re.IGNORECASE)
_ABSOLUTE = re.compile(r"/|~|[A-Za-z]:/")
_ONLY_AN_ENDING = re.compile(r"[*_/-]*(?:\.[\w*]+)*")
_LONGEST = 400


class Located(NamedTuple):
    """`others` are where it leads if a script is started in another folder."""

    target: str
    confidence: Confidence
    others: tuple[str, ...] = ()


UNKNOWN = Located(ANYWHERE, "guess")


def locate(root: Path, written: str, folders: tuple[str, ...]) -> Located:
    """`written` has a NUL for each computed stretch.

    `folders` are where the code may be running, the likeliest first. The disk decides between them if it can.
    """
    path = re.sub(r"\*?\0[\0*]*", "*", written.replace("\\", "/"))
    if len(path) > _LONGEST or not path.isprintable() or not path.strip("/."):
        return UNKNOWN
    if url := _URL.match(path):  # Without what may be a password or a token.
        return Located(f"{url['scheme']}://{url['rest']}", "inferred" if "*" in url["rest"] else "exact")
    if written.startswith("\0"):
        name = posixpath.normpath(path).removeprefix("*/")
        return UNKNOWN if _ONLY_AN_ENDING.fullmatch(name) else Located(f"{ANYWHERE}/{name}", "guess")
    if _ABSOLUTE.match(path):
        targets = [_from_root(root, path)]
    else:
        targets = list(dict.fromkeys(_from_root(root, posixpath.join(folder, path)) for folder in folders))
        targets = [target for target in targets if not target.startswith("../")] or targets
        for depth in (0, 1):
            if there := [target for target in targets if _exists(root, target, depth)]:
                targets = there
                break
    is_sure = "*" not in path and (len(folders) == 1 or _ABSOLUTE.match(path))
    return Located(targets[0], "exact" if is_sure else "inferred", tuple(targets[1:]))


def start_folders(path: str, is_notebook: bool) -> tuple[str, ...]:
    folder = posixpath.dirname(path)
    return (folder,) if is_notebook or not folder else ("", folder)


def folders_after(root: Path, written: str, folders: tuple[str, ...]) -> tuple[str, ...]:
    """After a change of folder. One that is computed, or is another machine's, is likely the root or the old one."""
    moved = [_from_root(root, joined(folder, written) + "/x")[:-2] for folder in folders]
    inside = [folder for folder in moved if not (is_absolute(folder) or folder.startswith("..") or "\0" in folder)]
    return tuple(dict.fromkeys(inside or (*folders, "")))


def word_of(target: str) -> str:
    """What the text of any code that names this file is likely to have."""
    names = (re.findall(r"[^\W\d_]+", name.partition(".")[0]) for name in reversed(target.split("/")))
    return max(next(filter(None, names), [""]), key=len)


def is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


def joined(*parts: str) -> str:
    path = ""
    for part in (part.replace("\\", "/") for part in parts):
        path = part if _ABSOLUTE.match(part) or not path else f"{path.rstrip('/')}/{part}"
    return path


def can_be_one(one: str, other: str) -> bool:
    """Also if one is a folder that holds the other, as a partitioned data set is."""
    if ANYWHERE in (one, other):
        return False
    if "*" not in one + other:
        return one == other or one.startswith(f"{other}/") or other.startswith(f"{one}/")
    mine = tuple(one.split("/"))
    theirs = tuple(other.split("/"))
    return (
        _overlap(mine, theirs)
        or ("*" not in one and other.startswith(f"{one}/"))
        or ("*" not in other and one.startswith(f"{other}/"))
    )


def _from_root(root: Path, path: str) -> str:
    path = posixpath.normpath(path)
    if path.startswith("../"):
        inside = posixpath.normpath(f"{root.as_posix()}/{path}")
        return inside.removeprefix(f"{root.as_posix()}/") if inside.startswith(f"{root.as_posix()}/") else path
    return path.removeprefix(f"{root.as_posix()}/")


def _exists(root: Path, target: str, depth: int) -> bool:
    """The file, or at depth 1 its folder."""
    try:
        return not target.startswith("../") and (root / (posixpath.dirname(target) if depth else target)).exists()
    except OSError:
        return False


@lru_cache(maxsize=20_000)
def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    for first, second in ((one, other), (other, one)):
        if first[:1] == (ANYWHERE,):
            return any(_overlap(first[1:], second[skip:]) for skip in range(len(second) + 1))
    if not one or not other:
        return one == other
    return _names_overlap(one[0], other[0]) and _overlap(one[1:], other[1:])


def _names_overlap(one: str, other: str) -> bool:
    if "*" in one and "*" in other:  # Each can take in the other's middle, so only their ends can differ.
        short_start, start = sorted((name.partition("*")[0] for name in (one, other)), key=len)
        short_end, end = sorted((name.rpartition("*")[2] for name in (one, other)), key=len)
        return start.startswith(short_start) and end.endswith(short_end)
    pattern, name = (one, other) if "*" in one else (other, one)
    return fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", pattern))
