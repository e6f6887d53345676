"""Files as their user sees them: through the front end where they are open, and else on disk.

A workspace has one edit on disk at a time, so that none undoes another and a killed one can be tidied after.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.applying import applied
from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.disk import DRAFTS, prepare
from jupyter_wes.syntax.document import Document, Outputs, Part, UnreadableError, read_document
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import holding, open_private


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

    def change(
        self, changes: Sequence[Change], log: Callable[[Sequence[Change]], None] = lambda changes: None
    ) -> Document | None:
        """Make changes to one file, and return its new text.

        `log` hears of them before they are made, so that a crash leaves none that cannot be undone. It hears again
        when more is known; of none, if they failed.
        """
        path = changes[0].path
        before, is_open = self.current(path)
        after = after_all(before, changes)
        try:
            if self._editor and before and is_open:
                if after:
                    log(changes)
                    made = self._editor.change(path, before, changes)
                    if tuple(made) != tuple(changes):
                        log(made)
                    return after
                self._editor.change(path, before, ())  # Saved first, so that an undo brings back unsaved text too.
            file = self._workspace.locate(path)
            with _edit_lock(self._workspace, file):
                prepared = prepare(file, changes)
                log(prepared.changes)
                prepared.write()
        except UncertainError:
            raise
        except WesError:
            log(())
            raise
        if self._editor:
            self._editor.written(path, is_deleted=after is None)
        return after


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
def _edit_lock(workspace: Workspace, file: Path) -> Iterator[None]:
    note = _note(workspace)
    with holding(note.with_suffix(".lock"), busy="Another edit in this workspace does not end. Try again."):
        _sweep(note)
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
