"""What the tools share: which files they may see, and how much they may return."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from jupyter_wes.context.items import NotebookView
from jupyter_wes.context.packing import Count
from jupyter_wes.errors import WesError
from jupyter_wes.syntax.document import Document, UnreadableError, read_document
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace

RESULT_TOKENS = 3000
_LINE_CHARACTERS = 500
_SECRET_NAME = re.compile(
    r"(?i)\.env(rc|\.(?!example$|sample$|template$).*)?|.*\.(env|pem|key|p12|pfx|keystore|tfvars)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(netrc|pgpass|pypirc|npmrc|git-credentials)|\.?(credentials|secrets?)(\.(json|toml|ya?ml|ini|txt))?|kaggle\.json"
    r"|\.(ssh|aws|gnupg|kube|docker)"
)


def may_hold_secrets(path: str) -> bool:
    *folders, name = PurePosixPath(path).parts or ("",)
    return any(_SECRET_NAME.fullmatch(part) for part in (name, *(f for f in folders if f.startswith("."))))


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
            if len(row) > _LINE_CHARACTERS:
                row = f"{row[:_LINE_CHARACTERS]} [{len(row) - _LINE_CHARACTERS:,} more characters]"
            room -= self.count(row + "\n")
            if room < 0 and kept:
                break
            kept.append(row)
        return kept

    def listing(self, rows: list[str], advice: str) -> str:
        kept = self.fitting(rows)
        return "\n".join(kept if len(kept) == len(rows) else [*kept, f"[{len(rows) - len(kept):,} more; {advice}]"])
