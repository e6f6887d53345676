"""Finds a changed file again after it, or a folder above it, was renamed or moved.

The file system knows a file under any name, so each change names its file by an id for which the `Mark` is kept. Some
programs save by replacing the file, which ends that knowledge. Then only the content tells, and a copy has it too.
"""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few
from jupyter_wes.editing.applying import applied, by_id, cell_digest, created_document, outline_of
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError, file_digest
from jupyter_wes.editing.hunks import shares_lines
from jupyter_wes.editing.reversing import reversal
from jupyter_wes.syntax.document import Document, is_notebook, read_document
from jupyter_wes.workspace.config_files import write_private
from jupyter_wes.workspace.files import NEVER_ENTERED
from jupyter_wes.workspace.marks import Mark
from jupyter_wes.workspace.root import Workspace

_MOST_FILES = 5_000  # The marks of those changed longer ago are dropped.
_MOST_ENTRIES = 500_000
_CLOCK_SECONDS = 5  # A file's time may be coarse, or a server's.


class FileIds:
    """Only a help to Undo, so a fault in reading or keeping them fails nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._marks: dict[str, Mark] = {}
        with suppress(WesError, OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(self._file.read_bytes())
            self._marks = {name: Mark(inode=inode, born=born) for name, (inode, born) in stored.items()}

    def mark(self, file_id: str) -> Mark | None:
        return self._marks.get(file_id)

    def id_of(self, file: Path) -> str:
        """A new one if the file has none."""
        today = Mark.of(file)
        known = (name for name, mark in self._marks.items() if today and _is_same(mark, today))
        return next(known, None) or secrets.token_hex(6)

    def keep(self, files: dict[str, Path]) -> None:
        """Note which file each id means from now on."""
        marks = {name: mark for name, file in files.items() if (mark := Mark.of(file)) and mark.inode}
        self._add(marks)

    def take_over(self, source: Workspace) -> None:
        """Its files have become part of this workspace."""
        if marks := FileIds(source)._marks:
            self._add(marks)

    def _add(self, marks: dict[str, Mark]) -> None:
        earlier = [item for item in self._marks.items() if item[0] not in marks]
        latest = [*earlier, *marks.items()][-_MOST_FILES:]
        with suppress(WesError):
            write_private(self._file, json.dumps({name: [mark.inode, mark.born] for name, mark in latest}))

    @property
    def _file(self) -> Path:
        return self._workspace.state / "changed-files.json"


class MovedFiles:
    """For the changes of one turn, which began at the Unix time `since`."""

    def __init__(self, workspace: Workspace, changes: Sequence[Change], since: float) -> None:
        self._workspace = workspace
        self._ids = FileIds(workspace)
        self._last = {change.path: change for change in changes}
        self._since = since - _CLOCK_SECONDS

    def place(self, path: str) -> str:
        """Today's name of a changed file, or `path` if it is nowhere. Raises `ConflictError` if that is unclear."""
        change = self._last[path]
        file = self._workspace.locate(path)
        mark = self._ids.mark(change.file_id)
        if change.deletes_file:
            return self._in_moved_folder(path, mark) if mark and not file.parent.exists() else path
        today = Mark.of(file)
        if mark and today and _is_same(mark, today):
            return path
        for other in self._with_mark(mark) if mark else ():
            # Editors keep the old file as a backup, under another ending.
            is_of_kind = _ending(other) == _ending(path) or (not today and is_notebook(other) == is_notebook(path))
            if is_of_kind and ((mark and mark.born) or self._test(is_akin, other, change)):
                return other
        if today and self._test(is_akin, path, change):
            return path
        return self._by_content(change, mark, is_taken=today is not None)

    def _in_moved_folder(self, path: str, folder: Mark) -> str:
        moved = next(self._with_mark(folder), None) if folder.born else None
        return f"{moved}/{PurePosixPath(path).name}" if moved else path

    def _by_content(self, change: Change, mark: Mark | None, is_taken: bool) -> str:
        path = change.path
        newer = (other for other, entry in self._entries if self._may_be(other, entry, path, mark))
        found = [other for other in newer if self._test(_may_hold, other, change)]
        if not found:
            return path
        has_same_name = PurePosixPath(found[0]).name == PurePosixPath(path).name
        is_sure = mark is None or (not is_taken and (has_same_name or self._test(_is_as_left, found[0], change)))
        if len(found) == 1 and is_sure:
            return found[0]
        raise ConflictError(
            f"{path} is gone, and {first_few(found)} may be that file or a copy. "
            f"To have one undone, name it {path} again."
        )

    def _may_be(self, other: str, entry: os.DirEntry[str], path: str, mark: Mark | None) -> bool:
        """Not a file that was there before the change."""
        if other in self._last or _ending(other) != _ending(path) or not entry.is_file(follow_symlinks=False):
            return False
        today = Mark.of(Path(entry.path))
        if today is None or today.modified < self._since * 1e9:
            return False
        return not (mark and today.born) or today.born >= mark.born

    def _test(self, test: Callable[[Document, Change], bool], path: str, change: Change) -> bool:
        with suppress(WesError):
            return test(read_document(self._workspace.locate(path)), change)
        return False

    def _with_mark(self, mark: Mark) -> Iterator[str]:
        for path, entry in self._entries:
            with suppress(OSError):
                if entry.inode() == mark.inode and (today := Mark.of(Path(entry.path))) and _is_same(mark, today):
                    yield path

    @cached_property
    def _entries(self) -> list[tuple[str, os.DirEntry[str]]]:
        return list(islice(_walk(self._workspace.root), _MOST_ENTRIES))


def _walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Ignored folders too. Not hidden ones, where the trash and Jupyter's checkpoints are."""
    folders = [""]
    for folder in folders:
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield folder + entry.name, entry
                elif not entry.name.startswith(".") and entry.name not in NEVER_ENTERED:
                    yield folder + entry.name, entry
                    folders.append(f"{folder}{entry.name}/")


def _is_same(mark: Mark, other: Mark) -> bool:
    return (mark.inode, mark.born) == (other.inode, other.born)


def _ending(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def is_akin(document: Document, change: Change) -> bool:
    """Whether it has half of the lines or cells that the change left."""
    if change.cell is None and change.action == ChangeAction.REPLACE:
        return shares_lines(change, document.parts[0].text)
    if change.cell is None:
        left, today = _all_lines(created_document(change.path, change.new)), _all_lines(document)
    elif change.action == ChangeAction.CREATE and by_id(document, change.cell_id):
        return True
    else:
        left, today = set(change.outline.split()), set(outline_of(document))
        if change.action == ChangeAction.CREATE:
            left.add(cell_digest(change.new))
        elif change.action == ChangeAction.DELETE or any(shares_lines(change, part.text) for part in document.parts):
            today.add(change.outline.split()[change.cell - 1])
    return 2 * len(left & today) >= len(left) and bool(left or not today)


def _all_lines(document: Document) -> set[str]:
    return {line for part in document.parts for line in part.lines if line.strip()}


def _may_hold(document: Document, change: Change) -> bool:
    try:
        return is_akin(document, change) and reversal(document, change) is not None
    except ConflictError:
        return True


def _is_as_left(document: Document, change: Change) -> bool:
    back = reversal(document, change)
    before = applied(document, back) if back else document
    if before is None:
        return True
    if change.cell is None:
        return file_digest(change.path, before) == change.digest
    return outline_of(before) == change.outline.split()
