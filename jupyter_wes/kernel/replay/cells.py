"""Which cell is asking. JupyterLab gives its id, VS Code one that lasts only while it is open, and nbconvert none.

Where no front end can be asked, the running cell is looked for in the saved notebook.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jupyter_wes.agent.session import Session
from jupyter_wes.base.text import clean_text
from jupyter_wes.kernel import notebooks, places
from jupyter_wes.kernel.replay.answers import METADATA_KEY
from jupyter_wes.kernel.replay.marks import Scene
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document, Part, UnreadableError, notebook_document, read_bytes

_FLAG = re.compile(r"[ \t]+--(?:fresh|yes)(?=\s|$)")
_MAX_NOTEBOOKS = 200
_INJECTED_CELLS = 1  # Papermill runs a cell of parameters that the file lacks.
_NOTEBOOK_ID = re.compile(r"[\w-]{1,64}")
_askers: dict[str, list[str]] = {}  # For each question, the cells that have asked it in this kernel.


@dataclass(frozen=True)
class SavedNotebook:
    document: Document
    cells: list[Any]

    @classmethod
    def read(cls, file: Path) -> "SavedNotebook | None":
        with suppress(UnreadableError, ValueError, KeyError, RecursionError):
            notebook = json.loads(read_bytes(file), strict=False)
            return cls(notebook_document(notebook), notebook["cells"])
        return None

    def kept_in(self, part: Part) -> Any:
        metadata = self.cells[(part.cell or 1) - 1].get("metadata")
        return metadata.get(METADATA_KEY) if isinstance(metadata, dict) else None

    def cells_with(self, source: str) -> list[Part]:
        return [part for part in self.document.parts if part.kind == "code" and _plain_source(part.text) == source]

    def code_above(self, part: Part) -> str:
        above = reversed(self.document.parts[: (part.cell or 1) - 1])
        return next((_plain_source(p.text) for p in above if p.kind == "code" and p.text.strip()), "")


class Cell:
    """One run of a cell. `request` is its execute request."""

    def __init__(self, shell: Any, session: Session, request: dict[str, Any]) -> None:
        self.workspace = session.workspace
        self.run = str(request["header"]["msg_id"])
        self.code = str(request["content"]["code"])
        metadata = request.get("metadata") or {}
        self.kept = metadata.get(METADATA_KEY)  # JupyterLab sends a cell's metadata with its code.
        self.given_id = str(metadata.get("cellId") or "")
        self.id = self.given_id if _NOTEBOOK_ID.fullmatch(self.given_id) else ""
        self._shell = shell
        self._session = session
        self._source = _plain_source(self.code)
        self._is_batch = not self.given_id and not request["content"].get("allow_stdin", True)
        self._ran = [_plain_source(source) for source in shell.history_manager.input_hist_raw[1:-1]]

    @property
    def is_in_a_console(self) -> bool:
        return not (self._session.notebook or self._is_batch or self.given_id)

    @property
    def notebook(self) -> str:
        """Its name in the workspace. One that was not found is known by its folder."""
        place = self._file or (places.start.folder or self.workspace.root) / "<unknown>"
        with suppress(ValueError):
            return self.workspace.relative(place)
        return place.as_posix()

    @cached_property
    def saved(self) -> tuple[SavedNotebook, Part] | None:
        if not (self._file and (saved := SavedNotebook.read(self._file))):
            return None
        parts = saved.document.parts
        if self.id and any(part.id for part in parts):
            return next(((saved, part) for part in parts if part.id == self.id), None)
        if not (twins := saved.cells_with(self._source)):
            return None
        in_turn = twins[self._ran.count(self._source) % len(twins)]
        last = next((source for source in reversed(self._ran) if source != self._source), "")
        after_it = [twin for twin in twins if saved.code_above(twin) == last]
        return saved, after_it[0] if len(after_it) == 1 and not self._is_batch else in_turn

    def names(self, question: str) -> list[str]:
        """What answers are kept under. Without an id, also its rank among the cells that ask this question."""
        if self.id:
            return [self.id]
        askers = _askers.setdefault(question, [])
        asker = self.given_id or (self.run if self._is_batch else self._source)
        if asker not in askers:
            askers.append(asker)
        rank = askers.index(asker)
        if not self.saved:
            return [f"#{rank}"]
        saved, part = self.saved
        twins = saved.cells_with(self._source)
        is_in_order = len(twins) == 1 or twins.index(part) == rank
        name = part.id or f"@{twins.index(part)}"
        return [name, f"#{rank}"] if is_in_order else [name]

    def scene(self, live: dict[str, Any] | None, was_edited: bool = False) -> Scene:
        """`was_edited` says that a turn has just changed the notebook, so the file is newer than what ran."""
        history = notebooks.without_front_end(self._shell, self.workspace.root, "", None)
        if was_edited:
            self.__dict__.pop("saved", None)
        view = notebooks.from_front_end(self.notebook, live) if live else self._saved_view(was_edited)
        above = (view or history).active_cell
        if not (live or self.id or self._is_batch or was_edited) and above and above.kind == "code":
            above = history.active_cell  # The file may lag, and this is the cell that the model is shown.
        runs = [p.output for p in history.document.parts if above and p.text.strip() == above.text.strip()]
        ran = runs[-1] if runs else None
        shown = above.output if live and above else ""
        document = view.document if view else None
        return Scene(self.workspace, self.notebook, document, above, ran, shown or None)

    def _saved_view(self, was_edited: bool) -> NotebookView | None:
        if not self.saved:
            return None
        saved, part = self.saved
        newer = {} if was_edited else places.sources_run
        parts = tuple(replace(p, text=clean_text(newer.get(p.id or "", p.text))) for p in saved.document.parts)
        return notebooks.focus(self.notebook, Document(parts, saved.document.language), (part.cell or 1) - 1)

    @property
    def _file(self) -> Path | None:
        if self._found:
            return self._found
        return self.workspace.root / self._session.notebook if self._session.notebook else None

    @cached_property
    def _found(self) -> Path | None:
        """A runner that was started from a notebook passes that notebook's name on, so it is not believed."""
        if self._is_batch and places.start.folder:
            return _notebook_being_run(places.start.folder, self._source, self._ran)
        return None


def _notebook_being_run(folder: Path, source: str, ran: Sequence[str]) -> Path | None:
    """nbconvert and papermill do not tell the kernel. It is the notebook that has this cell and those that ran."""
    # Of equals, the shortest name: copies and results are named after their original.
    beside = sorted(folder.glob("*.ipynb"), key=lambda file: (len(file.name), file.name))[:_MAX_NOTEBOOKS]
    for file in (*_named_by_the_runner(), *beside):
        if (saved := SavedNotebook.read(file)) and saved.cells_with(source):
            sources = {_plain_source(part.text) for part in saved.document.parts}
            if sum(earlier not in sources for earlier in ran) <= _INJECTED_CELLS:
                return file
    return None


def _named_by_the_runner() -> Iterator[Path]:
    import psutil

    with suppress(psutil.Error, OSError):
        for parent in psutil.Process().parents()[:2]:  # On Windows, a launcher stands between.
            yield from (Path(parent.cwd(), word) for word in parent.cmdline() if word.endswith(".ipynb"))


def _plain_source(source: str) -> str:
    """The same with and without the options that leave a question as it is."""
    return _FLAG.sub("", clean_text(source)).strip()
