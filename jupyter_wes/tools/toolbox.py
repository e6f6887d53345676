"""What the tools share: which files they may see, and how much they may return."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from pathspec import GitIgnoreSpec

from jupyter_wes.agent.hands import Desk
from jupyter_wes.context.data.files import is_data_file
from jupyter_wes.context.disclosure import Consent
from jupyter_wes.context.items import NotebookView
from jupyter_wes.context.packing import Count
from jupyter_wes.errors import WesError
from jupyter_wes.syntax.document import Document, UnreadableError, read_document
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.secrets import may_hold_secrets

RESULT_TOKENS = 3000
LINE_CHARACTERS = 500
SKIP = {"skip": {"type": "integer"}}  # A cut result says what to pass here.


class PrivateFileError(WesError):
    def __init__(self, path: str, why: str) -> None:
        super().__init__(f"{path} {why}, so it is not read.")
        self.path = path
        self.why = why


@dataclass(frozen=True)
class Toolbox:
    workspace: Workspace
    count: Count
    notebook: NotebookView | None = None
    result_tokens: int = RESULT_TOKENS
    desk: Desk | None = None
    approved: set[str] = field(default_factory=set)  # The private files that the user has let this turn read.
    seen: dict[str, Document] = field(default_factory=dict)  # Each file as the model last met it in this turn.
    edited: set[str] = field(default_factory=set)

    @property
    def unsaved(self) -> dict[str, Document]:
        """What is newer than its file. May ask the front end."""
        if self.desk and (live := self.desk.unsaved()) is not None:
            return live
        asked = self.notebook
        return {asked.path: asked.document} if asked and asked.path not in self.edited else {}

    def paths(self, pattern: str | None) -> Iterator[str]:
        """The files that a tool may show, narrowed to a folder or a gitignore-style pattern."""
        pattern = (pattern or "").replace(os.sep, "/").removeprefix("./")
        try:
            wanted = GitIgnoreSpec.from_lines([pattern]) if pattern.strip("./") else None
        except ValueError as error:
            raise WesError(f"{pattern} is not a valid pattern.") from error
        for path, entry in Files(self.workspace).walk():
            if not entry.is_symlink() and not may_hold_secrets(path) and (not wanted or wanted.match_file(path)):
                yield path

    def notebook_now(self) -> NotebookView | None:
        """As it was asked about, unless this turn has changed it."""
        view = self.notebook
        return (
            replace(view, document=self.seen.get(view.path, view.document))
            if view and view.path in self.edited
            else view
        )

    def path_of(self, given: str) -> str:
        return self.workspace.locate(given).relative_to(self.workspace.root).as_posix()

    def why_private(self, path: str) -> str | None:
        if may_hold_secrets(path):
            return "may hold secrets"
        is_asked_in = self.notebook is not None and path == self.notebook.path
        return None if is_asked_in or Files(self.workspace).includes(path) else "is ignored by the project"

    def withholds(self, path: str) -> bool:
        """A data file's rows are values, which go only by the user's choice."""
        return is_data_file(path) and not self._consent.to_values

    @cached_property
    def _consent(self) -> Consent:
        return Consent(self.workspace.home)

    def open(self, given: str) -> tuple[str, Document]:
        """A file's workspace path and its text."""
        unsaved = self.unsaved
        path = given if given in unsaved else self.path_of(given)
        if path not in unsaved and not (self.workspace.root / path).exists():
            raise WesError(f"There is no file {given}.")
        if path not in self.approved and (why := self.why_private(path) or "holds data" * self.withholds(path)):
            raise PrivateFileError(path, why)
        try:
            self.seen[path] = unsaved.get(path) or read_document(self.workspace.root / path)
        except UnreadableError as error:
            raise WesError(f"Cannot read {given}: {error}.") from error
        return path, self.seen[path]

    def fitting(self, rows: list[str]) -> list[str]:
        """The first rows that fit in one result, each of a sane length."""
        kept: list[str] = []
        room = self.result_tokens
        for row in rows:
            if len(row) > LINE_CHARACTERS:
                row = f"{row[:LINE_CHARACTERS]} [{len(row) - LINE_CHARACTERS:,} more characters]"
            room -= self.count(row + "\n")
            if room < 0 and kept:
                break
            kept.append(row)
        return kept

    def wrapped(self, lines: list[str]) -> list[str]:
        """Rows that `fitting` leaves whole."""
        return [line[at : at + LINE_CHARACTERS] for line in lines for at in range(0, len(line) or 1, LINE_CHARACTERS)]

    def listing(self, rows: list[str], skip: int = 0) -> str:
        if skip and not 0 < skip < len(rows):
            raise WesError(f"Cannot skip {skip} rows: there are {len(rows)}.")
        kept = self.fitting(rows[skip:])
        end = skip + len(kept)
        return "\n".join(kept if end == len(rows) else [*kept, f"[{len(rows) - end:,} more; read on with skip={end}]"])
