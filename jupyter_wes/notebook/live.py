"""What the notebook's own kernel can tell about itself."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from jupyter_wes.base.text import is_only_for_wes
from jupyter_wes.graph.model import Imported
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.syntax.document import Document, Part

NO_KERNEL = "Wes does not run in this notebook's kernel, so it cannot see variables"


def has_content(cell: Part) -> bool:
    """Whether it is neither empty nor only a question to Wes."""
    return not is_only_for_wes(cell.text)


class ObjectKind(StrEnum):
    TABLE = "table"
    OBJECT = "object"
    METHOD = "method"  # Code that was reached through an instance.
    CODE = "code"
    MODULE = "module"


@dataclass(frozen=True)
class Origin:
    """Where code that is no installed library's was defined. For a cell `file` is None, and `source` is what ran."""

    name: str
    file: str | None
    line: int = 1
    source: str = ""


@dataclass(frozen=True)
class Seen:
    """A live object. `text` holds none of its values. The `origin` of an instance is its class's."""

    kind: ObjectKind
    text: str
    origin: Origin | None = None

    @property
    def is_data(self) -> bool:
        return self.kind in (ObjectKind.TABLE, ObjectKind.OBJECT)


class LiveKernel(Protocol):
    """Called from a worker thread, perhaps while a cell runs. It runs no project code, and gives up on a slow look."""

    def variables(self) -> list[tuple[str, str]]:
        """The user's variables, each with the name of its type."""

    def look(self, name: str, *, brief: bool = False, words: Collection[str] = ()) -> Seen | None:
        """A variable or a dotted name. Of many columns, those among `words` are listed in any case."""

    def look_in_modules(self, name: str) -> Seen | None:
        """A dotted name that begins with an imported module's own name."""

    def values(self, name: str) -> str:
        """The start of what a variable holds. Only for a user who has opted in."""

    def columns(self) -> Mapping[str, Sequence[str]]:
        """The names of the columns of each variable that is a table."""

    def assess(self, document: Document, reached: int = 0) -> Staleness | None:
        """Which of its cells are out of date, and why. None where no journal is kept."""

    def module_files(self) -> Mapping[str, str]:
        """The real file of each top-level module that has been imported from one."""

    def changed_modules(self) -> list[str]:
        """The user's modules whose files are no longer what was imported."""

    def acting_reload(self) -> str:
        """The modules that would act on being loaded again, and how, in words. Mostly there are none."""

    @property
    def reload_code(self) -> str:
        """What a runner sends to load those again."""


@dataclass(frozen=True)
class NotebookView:
    """A notebook as its user sees it now. `active` is the position of the cell that "this" means.

    There is a `kernel` only where Wes runs in the notebook's own.
    """

    path: str
    document: Document
    active: int | None = None
    kernel: LiveKernel | None = None

    def live_columns(self, path: str) -> Mapping[str, Sequence[str]]:
        """Of the notebook at `path`, which only this one's kernel can tell."""
        return self.kernel.columns() if self.kernel and path == self.path else {}

    @property
    def imported(self) -> Imported | None:
        return Imported(self.path, self.kernel.module_files()) if self.kernel else None

    @property
    def active_cell(self) -> Part | None:
        part = self.document.part(self.active) if self.active else None
        return part if part and part.text.strip() else None

    @property
    def active_code(self) -> Part | None:
        """The active cell, or where that is prose, the nearest code above it."""
        if (cell := self.active_cell) is None or cell.kind == "code":
            return cell
        above = (part for part in reversed(self.document.parts) if (part.cell or 0) < (cell.cell or 0))
        return next((part for part in above if part.kind == "code" and has_content(part)), None)
