"""What the tools share: which files they may see, and how much they may return."""

from collections.abc import Iterator
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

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


@dataclass(frozen=True)
class Toolbox:
    workspace: Workspace
    count: Count
    notebook: NotebookView | None = None
    result_tokens: int = RESULT_TOKENS

    @property
    def unsaved(self) -> dict[str, Document]:
        return {self.notebook.path: self.notebook.document} if self.notebook else {}

    def paths(self, pattern: str | None) -> Iterator[str]:
        """The files that a tool may show, narrowed to a folder or a gitignore-style pattern."""
        pattern = (pattern or "").removeprefix("./")
        try:
            wanted = GitIgnoreSpec.from_lines([pattern]) if pattern.strip("./") else None
        except ValueError as error:
            raise WesError(f"{pattern} is not a valid pattern.") from error
        for path, entry in Files(self.workspace).walk():
            if not entry.is_symlink() and not may_hold_secrets(path) and (not wanted or wanted.match_file(path)):
                yield path

    def open(self, given: str) -> tuple[str, Document]:
        """A file's workspace path and its text."""
        if given in self.unsaved:
            return given, self.unsaved[given]
        file = self.workspace.locate(given)
        path = file.relative_to(self.workspace.root).as_posix()
        if may_hold_secrets(path):
            raise WesError(f"{given} may hold secrets, so it is not read.")
        if not file.exists():
            raise WesError(f"There is no file {given}.")
        if not Files(self.workspace).includes(path):
            raise WesError(f"{given} is ignored by the project, so it is not read.")
        try:
            return path, self.unsaved.get(path) or read_document(file)
        except UnreadableError as error:
            raise WesError(f"Cannot read {given}: {error}.") from error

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
