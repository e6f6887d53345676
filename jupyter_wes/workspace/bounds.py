"""Where a project begins, seen from one of its folders.

A marker decides. Without one, a folder is a project of its own, unless something shows that it is part of one above:
its code imports a module from there, or a notebook has come from there.
"""

import json
import os
import re
import stat
import sys
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from jupyter_wes.workspace.git import is_repository, repository_at
from jupyter_wes.workspace.identity import has_left, record_at, written_anew
from jupyter_wes.workspace.marks import Mark, listing
from jupyter_wes.workspace.records import Record, all_records
from jupyter_wes.workspace.root import is_marked

_MOST_LEVELS = 3
_MOST_READ = 40  # Files of one folder.
_MOST_BYTES = 200_000_000  # Of them all.
_CODE = (".ipynb", ".py", ".R", ".r", ".jl")
_GENERAL_FOLDERS = ("desktop", "documents", "downloads", "dropbox", "onedrive")  # In the home folder.
_IMPORT = re.compile(r"(?m)(?:^|;)[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t(]+(\w*)|import[ \t]+([\w., \t]+))")
_RUN = re.compile(r"""(?m)^[ \t]*(?:%run[ \t]+(?:-\w[ \t]+)*|(?:source|include)\()["']?((?:\.\./)+)([^\s"')]+)""")
_SOURCE = re.compile(r'"source"\s*:\s*')
_CHANGES_THE_PATH = re.compile(r"sys\.path|addsitedir|chdir|%cd\b")


class _Needs(NamedTuple):
    """What a file's code takes from elsewhere. `files` are paths, each with the levels that it goes up."""

    modules: tuple[str, ...] = ()
    files: tuple[tuple[int, str], ...] = ()
    changes_the_path: bool = False


def root_of(folder: Path, home: Path) -> Path:
    for candidate in (folder, *folder.parents):
        if is_marked(candidate) and _reaches(candidate, folder):
            return candidate
    above = _could_hold(folder)
    records = all_records(home, folder, *above) if above else []
    for level, parent in enumerate(above, 1):
        record = record_at(records, parent)
        if record and (_has_joined(folder, parent, record) or _took_a_notebook(folder, parent, record, records)):
            return root_of(parent, home)
        if _imports_from(folder, parent, level):
            return root_of(parent, home)
    return folder


def _reaches(marked: Path, folder: Path) -> bool:
    """A marker in the home folder is usually for dotfiles. On Binder, though, that folder is the project's clone."""
    if marked == folder or marked != _users_home() or os.path.lexists(marked / ".wes.toml"):
        return True
    top = folder.relative_to(marked).parts[0]
    return is_repository(marked) and f"{top}/" in repository_at(marked, marked).tracked


def _users_home() -> Path | None:
    with suppress(RuntimeError):  # There may be none.
        return Path(os.path.realpath(Path.home()))
    return None


def _could_hold(folder: Path) -> list[Path]:
    """The folders above, up to the first that holds more than one project's things."""
    found = []
    for parent in folder.parents[:_MOST_LEVELS]:
        if _is_general(parent, folder):
            break
        found.append(parent)
    return found


def _is_general(parent: Path, folder: Path) -> bool:
    try:
        status = parent.stat()
        is_shared = status.st_uid != folder.stat().st_uid or bool(status.st_mode & stat.S_ISVTX)
    except OSError:
        return True
    if is_shared or parent == parent.parent or parent == Path(os.path.realpath(tempfile.gettempdir())):
        return True
    if user := _users_home():
        return user.is_relative_to(parent) or (parent.parent == user and parent.name.lower() in _GENERAL_FOLDERS)
    return False


def _holds_projects(parent: Path) -> bool:
    folders = (entry for entry in listing(parent) if entry.is_dir(follow_symlinks=False))
    return any(is_marked(Path(entry)) for entry in folders if not entry.name.startswith("."))


def _has_joined(folder: Path, parent: Path, record: Record) -> bool:
    """It stays so when the import is deleted, or the history would be left behind."""
    return any(folder.is_relative_to(parent / name) for name in record.joined)


def _took_a_notebook(folder: Path, parent: Path, record: Record, records: list[Record]) -> bool:
    """A folder with a history of its own stays apart, and gets only that notebook's conversations."""
    members = ("", *record.joined)
    left = [
        mark
        for name, mark in record.notebooks.items()
        if has_left(record, parent, name) and (dirname(name) in members or not (parent / dirname(name)).exists())
    ]
    files = [Path(entry) for entry in listing(folder) if entry.name.endswith(".ipynb")] if left else []
    here = {file.relative_to(parent).as_posix(): mark for file in files if (mark := Mark.of(file))}
    is_moved = any(then.has_become(now) for then in left for now in here.values())
    if not (is_moved or written_anew(record, parent, here)):
        return False
    own = record_at(records, folder)
    return record.has_history and not (own and own.has_history) and not _holds_projects(parent)


def _imports_from(folder: Path, parent: Path, level: int) -> bool:
    """Further up than one level, a namesake is likelier than the module, unless the code says where to look."""
    files = [entry for entry in listing(folder) if entry.name.endswith(_CODE) and not entry.name.startswith(".")]
    files.sort(key=lambda entry: not entry.name.endswith(".ipynb"))
    room = _MOST_BYTES
    for entry in files[:_MOST_READ]:
        mark = Mark.of(Path(entry))
        if mark is None or not entry.is_file(follow_symlinks=False) or mark.size > room:
            continue
        room -= mark.size
        needs = _needs(entry.path, mark)
        modules = needs.modules if level == 1 or needs.changes_the_path else ()
        places = (parent, *(parent / name for name in ("src", "lib") if needs.changes_the_path))
        is_imported = any(
            _has_module(place, module) and not _has_module(folder, module) for module in modules for place in places
        )
        if is_imported or any(up == level and os.path.lexists(parent / path) for up, path in needs.files):
            return not _holds_projects(parent)
    return False


def _has_module(folder: Path, module: str) -> bool:
    path = os.path.join(folder, *module.split("."))  # noqa: PTH118
    return any(map(os.path.isfile, (f"{path}.py", f"{path}/__init__.py")))


@lru_cache(maxsize=256)
def _needs(file: str, mark: Mark) -> _Needs:
    """`mark` makes a changed file miss the cache. The graph cannot be asked, since it needs the root."""
    try:
        code = _code_in(Path(file))
    except OSError:
        return _Needs()
    modules = []
    for package, member, plain in _IMPORT.findall(code):
        if plain:
            modules += [part.split()[0] for part in plain.split(",") if part.strip()]
        elif package.startswith("..") or not package.startswith("."):
            package = package.lstrip(".")
            modules += [package, f"{package}.{member}".strip(".")]
    own = [name for name in dict.fromkeys(modules) if name and name.partition(".")[0] not in sys.stdlib_module_names]
    files = tuple((up.count("/"), path) for up, path in _RUN.findall(code))
    return _Needs(tuple(own), files, bool(_CHANGES_THE_PATH.search(code)))


def _code_in(file: Path) -> str:
    """Only a notebook's sources are parsed, which is quick beside large outputs and survives a merge conflict."""
    data = file.read_bytes()
    text = data.decode(json.detect_encoding(data), "replace")
    if file.suffix != ".ipynb":
        return text
    cells = []
    for match in _SOURCE.finditer(text):
        with suppress(ValueError, TypeError, RecursionError):
            cells.append("".join(json.JSONDecoder().raw_decode(text, match.end())[0]))
    return "\n".join(cells)
