"""Files as their user sees them: through the front end where they are open, and else on disk."""

from collections.abc import Callable, Sequence

from jupyter_wes.agent.edit_lock import editing
from jupyter_wes.agent.hands import Desk, UncertainError
from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.disk import prepare
from jupyter_wes.editing.proposing import applied
from jupyter_wes.errors import WesError
from jupyter_wes.syntax.document import Document, UnreadableError, read_document
from jupyter_wes.workspace.root import Workspace


class Documents:
    """Every method blocks."""

    def __init__(self, workspace: Workspace, desk: Desk | None) -> None:
        self._workspace = workspace
        self._desk = desk

    def current(self, path: str) -> tuple[Document | None, bool]:
        """None if there is no such file; and whether it is open."""
        file = self._workspace.locate(path)
        if not file.exists():
            return None, False
        if self._desk and (live := self._desk.look(path)):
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
            if self._desk and before and is_open:
                if after:
                    log(changes)
                    made = self._desk.change(path, before, changes)
                    if tuple(made) != tuple(changes):
                        log(made)
                    return after
                self._desk.change(path, before, ())  # Saved first, so that an undo brings back unsaved text too.
            with editing(self._workspace, file := self._workspace.locate(path)):
                prepared = prepare(file, changes)
                log(prepared.changes)
                prepared.write()
        except UncertainError:
            raise
        except WesError:
            log(())
            raise
        if self._desk:
            self._desk.written(path, is_deleted=after is None)
        return after


def after_all(document: Document | None, changes: Sequence[Change]) -> Document | None:
    for change in changes:
        document = applied(document, change)
    return document
