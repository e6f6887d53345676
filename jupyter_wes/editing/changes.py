"""One change to a file or a cell. Its fields are stored in conversations."""

import base64
import hashlib
import zlib
from dataclasses import dataclass
from enum import StrEnum

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.lines import split_lines
from jupyter_wes.syntax.document import Document, is_notebook

MAX_TEXT_CHARACTERS = 1_000_000


class ChangeAction(StrEnum):
    REPLACE = "replace"
    CREATE = "create"
    DELETE = "delete"
    MOVE = "move"  # A cell, with all that it holds.
    RETYPE = "retype"  # A cell, from `old_kind` to `kind`.


class ConflictError(WesError):
    """The text is no longer what the change was made for."""


@dataclass(frozen=True)
class Change:
    """`cell` is a position from 1, at the time of the change. Without it, `create` and `delete` are about the file.

    `old` and `new` are whole lines with Unix line ends, from `line` on; `above` and `below` are a few that stay,
    masked and clipped. `digest` is of the cell's or file's text beforehand. `original` is what an exact undo needs
    beyond `old`; for a deleted or retyped cell, its JSON. A reversal carries the `original` and `results` of the
    change that it takes back. A move or a retyping has no `old` or `new`, and shows its cell in `below`.
    """

    path: str
    action: ChangeAction
    old: str = ""
    new: str = ""
    line: int = 1
    above: str = ""
    below: str = ""
    cell: int | None = None
    cell_id: str | None = None  # None where several cells share it.
    kind: str = "code"
    digest: str = ""
    original: str = ""
    after_id: str | None = None  # Of the cell before this one.
    next_id: str | None = None
    outline: str = ""  # A short digest of each cell beforehand, to know cells that have no id.
    masked: tuple[str, ...] = ()  # `old` and `new` as they may be shown, if they hold secrets.
    fingerprint: str = ""  # Of the text that a replacement left; see `hunks`.
    rivals: tuple[int, ...] = ()  # Up to 0.2.0, in its place: how many neighbours a look-alike shared with each run.
    results: str = ""  # The JSON of an edited cell with its outputs, packed.
    keeps_results: bool = False  # The code does the same as before, so its outputs stay.
    was_trusted: bool = False  # Whether an open notebook trusted the cell's outputs.
    spacing: tuple[str, ...] = ()  # The JSON text around a cell on disk.
    mode: int | None = None  # A deleted file's permissions.
    new_folders: int = 0  # How many were made for a new file.
    file_id: str = ""  # By which a moved file is found, or a deleted one's folder; see `moved_files`.
    is_reversal: bool = False
    target: int = 0  # The position beforehand of the cell that a moved one comes to follow, or 0 for the top.
    target_id: str | None = None
    old_kind: str = ""
    is_tied: bool = False  # It is approved and taken back only together with the change before it.

    @property
    def place(self) -> str:
        return self.path if self.cell is None else f"{self.path}, cell {self.cell}"

    @property
    def destination(self) -> int:
        """The position of a moved cell afterwards."""
        return self.target + 1 if self.target < (self.cell or 0) else self.target

    @property
    def shifts_cells(self) -> bool:
        return self.cell is not None and self.action not in (ChangeAction.REPLACE, ChangeAction.RETYPE)

    @property
    def creates_file(self) -> bool:
        return self.action == ChangeAction.CREATE and self.cell is None

    @property
    def deletes_file(self) -> bool:
        return self.action == ChangeAction.DELETE and self.cell is None


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(path: str, document: Document) -> str:
    """A notebook's outputs and metadata do not count, since opening or running it changes them."""
    if is_notebook(path):
        return text_digest("".join(f"{part.kind}\0{part.text}\0" for part in document.parts))
    return text_digest(document.parts[0].text)


def is_latest(change: Change, text: str) -> bool:
    """Whether a file's `text` is just as the replacement `change` left it."""
    above = "".join(split_lines(text)[: change.line - 1])
    rest = text[len(above) :]
    return rest.startswith(change.new) and text_digest(above + change.old + rest[len(change.new) :]) == change.digest


def within_limits(change: Change) -> Change:
    if (size := len(change.old) + len(change.new)) > MAX_TEXT_CHARACTERS:
        raise WesError(
            f"{change.place}: the lines that change would take {size:,} characters, "
            f"and a change holds {MAX_TEXT_CHARACTERS:,}."
        )
    return change


def packed(data: bytes) -> str:
    """Bytes as a change holds them."""
    return base64.b64encode(zlib.compress(data)).decode()


def unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
