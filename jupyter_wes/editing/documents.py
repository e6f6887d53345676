"""Files as their user sees them: through the front end where they are open, and else on disk.

A workspace has one edit on disk at a time, so that none undoes another and a killed one can be tidied after.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.disk import DRAFTS, prepare
from jupyter_wes.editing.reversing import reversal
from jupyter_wes.syntax.document import Document, Outputs, Part, UnreadableError, read_document
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import holding, open_private

Log = Callable[[Sequence[Change]], None]


class UncertainError(WesError):
    """A change may have been made."""


class Editor(Protocol):
    """The documents that are open in a front end. Every method blocks."""

    def unsaved(self) -> dict[str, Document] | None:
        """None if no front end answers."""

    def look(self, path: str) -> Document | None:
        """Its text, if it is open."""

    def change(self, path: str, document: Document, changes: Sequence[Change]) -> Sequence[Change]:
        """Change the open `document` and save it. Returns the changes with what an undo needs."""

    def written(self, path: str, is_deleted: bool) -> None:
        """The file has changed on disk."""

    def outputs(self, path: str, cell: Part) -> Outputs | None:
        """With their images, if the notebook is open."""


@dataclass(eq=False)
class _FileChange:
    """One file's share of the changes, and how far it has come."""

    path: str
    changes: tuple[Change, ...]
    before: Document | None
    after: Document | None
    is_open: bool
    is_written: bool = False
    is_uncertain: bool = False


class Documents:
    """Every method blocks."""

    def __init__(self, workspace: Workspace, editor: Editor | None) -> None:
        self._workspace = workspace
        self._editor = editor

    def current(self, path: str) -> tuple[Document | None, bool]:
        """None if there is no such file; and whether it is open."""
        file = self._workspace.locate(path)
        if not file.exists():
            return None, False
        if self._editor and (live := self._editor.look(path)):
            return live, True
        try:
            return read_document(file), False
        except UnreadableError as error:
            raise WesError(f"Cannot read {path}: {error}.") from error

    def change(self, changes: Sequence[Change], log: Log = lambda changes: None) -> dict[str, Document | None]:
        """Make all of the changes or none, and return each file's new text.

        `log` hears of them before they are made, so that a crash leaves none that cannot be undone. It hears again
        when more is known: after a failure, of those that may still stand.
        """
        files = [self._plan(path, some) for path, some in _by_path(changes).items()]
        try:
            self._write(files, log)
        except WesError as error:
            left = [file for file in reversed(files) if file.is_written and not self._take_back(file)]
            log([change for file in files if file in left or file.is_uncertain for change in file.changes])
            if left:
                paths = ", ".join(file.path for file in left)
                raise UncertainError(
                    f"{error} The changes to {paths} were made, and could not be taken back."
                ) from error
            if len(files) > 1:
                raise type(error)(f"{error} No other file was changed.") from error
            raise
        return {file.path: file.after for file in files}

    def reversals(self, changes: Sequence[Change]) -> list[Change]:
        """What takes back those of the changes that are still there. Raises `ConflictError` if one was edited since."""
        found = []
        for path, some in _by_path(changes).items():
            document, _ = self.current(path)
            for change in reversed(some):
                if back := reversal(document, change):
                    document = applied(document, back)
                    found.append(back)
        return found

    def _plan(self, path: str, changes: Sequence[Change]) -> _FileChange:
        before, is_open = self.current(path)
        return _FileChange(path, tuple(changes), before, after_all(before, changes), is_open)

    def _write(self, files: list[_FileChange], log: Log) -> None:
        """The disk comes first: it shows most faults before anything is written, and is the surer to take back."""

        def tell() -> None:
            log([change for file in files for change in file.changes])

        editor = self._editor
        on_disk = [file for file in files if not (file.is_open and file.after)]
        for file in on_disk:
            if editor and file.is_open and file.before:
                editor.change(file.path, file.before, ())  # Saved first, so that an undo brings back unsaved text too.
        with _edit_lock(self._workspace) if on_disk else nullcontext():
            ready = [prepare(self._workspace.locate(file.path), file.changes) for file in on_disk]
            for file, prepared in zip(on_disk, ready, strict=True):
                file.changes = prepared.changes
            tell()
            for file, prepared in zip(on_disk, ready, strict=True):
                with _noted(self._workspace, prepared.file):
                    prepared.write()
                file.is_written = True
        if editor is None:
            return
        for file in files:
            if file.is_open and file.before and file.after:
                try:
                    made = tuple(editor.change(file.path, file.before, file.changes))
                except UncertainError:
                    file.is_uncertain = True
                    raise
                file.is_written = True
                if made != file.changes:
                    file.changes = made
                    tell()
        for file in on_disk:
            editor.written(file.path, is_deleted=file.after is None)

    def _take_back(self, file: _FileChange) -> bool:
        try:
            if changes := self.reversals(file.changes):
                self.change(changes)
        except WesError:
            return False
        return True


def _by_path(changes: Sequence[Change]) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = {}
    for change in changes:
        found.setdefault(change.path, []).append(change)
    return found


def after_all(document: Document | None, changes: Sequence[Change]) -> Document | None:
    for change in changes:
        document = applied(document, change)
    return document


def remove_dead_drafts(workspace: Workspace) -> None:
    """Never waits, and never fails."""
    with suppress(WesError):
        note = _note(workspace)
        if os.path.lexists(note):
            with holding(note.with_suffix(".lock"), 0):
                _sweep(note)


@contextmanager
def _edit_lock(workspace: Workspace) -> Iterator[None]:
    note = _note(workspace)
    with holding(note.with_suffix(".lock"), busy="Another edit in this workspace does not end. Try again."):
        _sweep(note)
        yield


@contextmanager
def _noted(workspace: Workspace, file: Path) -> Iterator[None]:
    note = _note(workspace)
    with suppress(OSError), open(note, "wb", opener=open_private) as stream:  # An undo goes on without room for it.
        stream.write(os.fsencode(file.parent))
    try:
        yield
    finally:
        with suppress(OSError):
            note.unlink()


def _note(workspace: Workspace) -> Path:
    """Names the folder of the edit under way. Whoever finds it with the lock free knows that its writer died."""
    return workspace.state / "editing"


def _sweep(note: Path) -> None:
    with suppress(OSError, ValueError):
        if folder := os.fsdecode(note.read_bytes()):
            for draft in Path(folder).glob(DRAFTS):
                draft.unlink()
        note.unlink()
