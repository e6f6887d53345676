"""One edit on disk at a time in a workspace, so that none undoes another and a killed one can be tidied after."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jupyter_wes.editing.disk import DRAFTS
from jupyter_wes.errors import WesError
from jupyter_wes.workspace.locks import holding
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.storage import open_private


@contextmanager
def editing(workspace: Workspace, file: Path) -> Iterator[None]:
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


def remove_dead_drafts(workspace: Workspace) -> None:
    """Never waits, and never fails."""
    with suppress(WesError):
        if os.path.lexists(note := _note(workspace)):
            with holding(note.with_suffix(".lock"), 0):
                _sweep(note)


def _note(workspace: Workspace) -> Path:
    """Names the folder of the edit under way. Whoever finds it with the lock free knows that its writer died."""
    return workspace.state / "editing"


def _sweep(note: Path) -> None:
    with suppress(OSError, ValueError):
        if folder := os.fsdecode(note.read_bytes()):
            for draft in Path(folder).glob(DRAFTS):
                draft.unlink()
        note.unlink()
