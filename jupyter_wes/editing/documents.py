"""Files as their user sees them: through the front end where they are open, and else on disk.

A workspace has one edit on disk at a time, so that none undoes another and a killed one can be tidied after.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.disk import DRAFTS, prepare
from jupyter_wes.editing.moved_files import FileIds, is_akin
from jupyter_wes.editing.results import later_work
from jupyter_wes.editing.reversing import reversal
from jupyter_wes.syntax.document import (
    Document,
    Outputs,
    Part,
    UnreadableError,
    decode,
    is_notebook,
    read_bytes,
    read_document,
)
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import holding, open_private

Log = Callable[[Sequence[Change]], None]


class UncertainError(WesError):
    """A change may have been made."""


class Conflict(NamedTuple):
    path: str
    reason: str


class Ready(NamedTuple):
    """Changes that are about to be made, with what an undo needs."""

    changes: tuple[Change, ...]
    write: Callable[[], None]


class Editor(Protocol):
    """The documents that are open in a front end. Every method blocks."""

    def unsaved(self) -> dict[str, Document] | None:
        """None if no front end answers."""

    def look(self, path: str) -> Document | None:
        """Its text, if it is open."""

    def prepare(self, path: str, document: Document, changes: Sequence[Change]) -> Ready:
        """Writing changes the open `document` and saves it."""

    def notebook(self, path: str) -> dict[str, Any]:
        """All of an open one, as it would be saved."""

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
    known_by: Path  # The file, or the folder that a deleted one would come back to.
    is_written: bool = False
    is_uncertain: bool = False


class Documents:
    """Every method blocks."""

    def __init__(self, workspace: Workspace, editor: Editor | None) -> None:
        self.workspace = workspace
        self._editor = editor

    def current(self, path: str) -> tuple[Document | None, bool]:
        """None if there is no such file; and whether it is open."""
        file = self.workspace.locate(path)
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

        `log` hears of them before they are made, so that a crash leaves none that cannot be undone. After a
        failure it hears again, of those that may still stand.
        """
        ids = FileIds(self.workspace)
        files = [self._plan(path, some, ids) for path, some in _by_path(changes).items()]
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
        if files:
            FileIds(self.workspace).keep({file.changes[0].file_id: file.known_by for file in files})
        return {file.path: file.after for file in files}

    def reversals(self, changes: Sequence[Change]) -> tuple[list[Change], list[Conflict]]:
        """What takes back those of the changes that are still there, and why the others cannot be taken back."""
        found = []
        conflicts = []
        for path, some in _by_path(changes).items():
            try:
                document, is_open = self.current(path)
                if document:
                    self._require_no_later_work(some, is_open)
                elif any(change.creates_file for change in some) and not some[-1].deletes_file:
                    some = some[: next(n for n, change in enumerate(some) if change.creates_file)]
            except WesError as error:
                conflicts.append(Conflict(path, str(error)))
                continue
            for tied in reversed(_tied_together(some)):
                try:
                    document, backs = _reversed(document, tied)
                    found += backs
                except ConflictError as error:
                    conflicts.append(Conflict(path, str(error)))
        return found, conflicts

    def take_back_in_editor(self, changes: Sequence[Change]) -> None:
        """A file that was moved outside JupyterLab may still be open under its old name, to be saved there again."""
        path = changes[0].path
        within = [change for change in changes if not (change.creates_file or change.deletes_file)]
        with suppress(WesError):
            before = self._editor.look(path) if self._editor and within else None
            if not (self._editor and before and is_akin(before, within[-1])):
                return
            _, found = _reversed(before, within)
            if found:
                self._editor.prepare(path, before, found).write()

    def _require_no_later_work(self, changes: Sequence[Change], is_open: bool) -> None:
        """What has been added to a notebook since it was made would go with it."""
        path = changes[0].path
        creation = next((change for change in reversed(changes) if change.creates_file), None)
        if creation is None or creation.is_reversal or not is_notebook(path):
            return
        if self._editor and is_open:
            today = self._editor.notebook(path)
        else:
            today = json.loads(decode(read_bytes(self.workspace.locate(path))).text, strict=False)
        if kinds := later_work(json.loads(creation.new), today):
            raise ConflictError(f"Wes made {path}, and deleting it would lose the {' and '.join(kinds)} added since.")

    def _plan(self, path: str, changes: Sequence[Change], ids: FileIds) -> _FileChange:
        before, is_open = self.current(path)
        after = after_all(before, changes)
        file = self.workspace.locate(path)
        known_by = file if after else file.parent
        file_id = ids.id_of(known_by)
        named = tuple(replace(change, file_id=file_id) for change in changes)
        return _FileChange(path, named, before, after, is_open, known_by)

    def _write(self, files: list[_FileChange], log: Log) -> None:
        """The disk comes first: it shows most faults before anything is written, and is the surer to take back."""
        editor = self._editor
        in_editor: dict[_FileChange, Ready] = {}
        for file in files:
            if editor and file.is_open and file.before:
                if file.after:
                    in_editor[file] = editor.prepare(file.path, file.before, file.changes)
                    file.changes = in_editor[file].changes
                else:  # Saved first, so that an undo brings back unsaved text too.
                    editor.prepare(file.path, file.before, ()).write()
        on_disk = [file for file in files if file not in in_editor]
        with _edit_lock(self.workspace) if on_disk else nullcontext():
            ready = [prepare(self.workspace.locate(file.path), file.changes) for file in on_disk]
            for file, prepared in zip(on_disk, ready, strict=True):
                file.changes = prepared.changes
            log([change for file in files for change in file.changes])
            for file, prepared in zip(on_disk, ready, strict=True):
                with _noted(self.workspace, prepared.file):
                    prepared.write()
                file.is_written = True
        for file, edit in in_editor.items():
            try:
                edit.write()
            except UncertainError:
                file.is_uncertain = True
                raise
            file.is_written = True
        if editor:
            for file in on_disk:
                editor.written(file.path, is_deleted=file.after is None)

    def _take_back(self, file: _FileChange) -> bool:
        changes, conflicts = self.reversals(file.changes)
        if conflicts:
            return False
        try:
            self.change(changes)
        except WesError:
            return False
        return True


def _by_path(changes: Sequence[Change]) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = {}
    for change in changes:
        found.setdefault(change.path, []).append(change)
    return found


def _tied_together(changes: Sequence[Change]) -> list[list[Change]]:
    groups: list[list[Change]] = []
    for change in changes:
        if not (change.is_tied and groups):
            groups.append([])
        groups[-1].append(change)
    return groups


def _reversed(document: Document | None, changes: Sequence[Change]) -> tuple[Document | None, list[Change]]:
    """The document without all of these changes, and what makes it so."""
    found = []
    for change in reversed(changes):
        if back := reversal(document, change):
            document = applied(document, back)
            found.append(back)
    return document, found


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
