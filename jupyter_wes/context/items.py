"""What a slice is made of."""

from dataclasses import dataclass
from enum import StrEnum

from jupyter_wes.graph.model import place


class Mode(StrEnum):
    """How far a slice reaches."""

    GRAPH = "graph"  # Only what the graph confirms.
    RELATED = "related"  # Also guessed calls, and what has the question's words.
    FILES = "files"  # The whole files that the slice would come from, to compare with.


MODES = tuple(Mode)


@dataclass(frozen=True)
class Selection:
    """Text that the user has marked in a cell or an editor. It need not be saved.

    Without text, it is the cursor in the file that is in front.
    """

    path: str
    cell: int | None
    start_line: int
    end_line: int
    text: str


@dataclass(frozen=True)
class Steering:
    """What the user chose for a question, beyond its words. `pinned` and `dropped` hold keys of items."""

    mode: Mode = Mode.RELATED
    budget: int | None = None
    pinned: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    selection: Selection | None = None


@dataclass(frozen=True)
class Item:
    """One contiguous range. `tokens` includes label and notes. One that is not `confirmed` is only related.

    `is_whole` says that it is all of its symbol, so that lines added to the symbol later count as a change.
    The model reads the `label` above the text, and the `notes`, such as pointers, below. The user reads the `reason`.
    """

    name: str
    path: str
    cell: int | None
    start_line: int
    end_line: int
    text: str
    tokens: int
    reason: str
    confirmed: bool
    is_whole: bool = False
    label: str = ""
    notes: str = ""

    @property
    def key(self) -> str:
        return f"{self.path}::{self.name}"

    @property
    def place(self) -> str:
        return place(self.path, self.cell, self.start_line, self.end_line)

    @property
    def block(self) -> str:
        """The item as the model sees it."""
        label = f"{self.label}\n" if self.label else ""
        return f"@@ {label}{self.text}\n{self.notes}"


@dataclass(frozen=True)
class Omitted:
    name: str
    path: str
    reason: str

    @property
    def key(self) -> str:
        return f"{self.path}::{self.name}"


@dataclass(frozen=True)
class Slice:
    """The code chosen for a question, best first, and what was left out. `seeds` are the keys it started from."""

    items: tuple[Item, ...] = ()
    omitted: tuple[Omitted, ...] = ()
    seeds: tuple[str, ...] = ()

    @property
    def tokens(self) -> int:
        return sum(item.tokens for item in self.items)
