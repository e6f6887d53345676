"""Which cell is asking. JupyterLab gives its id, VS Code one that lasts only while it is open, and nbconvert none.

Where no front end can be asked, the running cell is looked for in the saved notebook.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jupyter_wes.agent.session import Session
from jupyter_wes.base.text import clean_text
from jupyter_wes.kernel import notebooks, places
from jupyter_wes.kernel.journal.recorder import last_sent
from jupyter_wes.kernel.replay.answers import METADATA_KEY, Origin
from jupyter_wes.kernel.replay.batch import BatchSession
from jupyter_wes.kernel.replay.marks import Scene, digest
from jupyter_wes.kernel.replay.saved import SavedNotebook, parameters_among, plain_source
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document, Part

_NOTEBOOK_ID = re.compile(r"[\w-]{1,64}")
_OUR_LINES = re.compile(r"\A%%wes\b[\s\S]*|^[ \t]*(?:%wes\b.*|%(?:re)?load_ext[ \t]+jupyter_wes)$\n?", re.MULTILINE)
_askers: dict[str, list[str]] = {}  # For each question, the cells that have asked it in this kernel.


class Cell:
    """One run of a cell. `request` is its execute request."""

    def __init__(self, shell: Any, session: Session, request: dict[str, Any]) -> None:
        self.workspace = session.workspace
        self.run = str(request["header"]["msg_id"])
        self.code = str(request["content"]["code"])
        metadata = request.get("metadata") or {}
        self.given_id = str(metadata.get("cellId") or "")
        self.id = self.given_id if _NOTEBOOK_ID.fullmatch(self.given_id) else ""
        self.is_batch = isinstance(session, BatchSession)
        self._in_request = metadata.get(METADATA_KEY)  # JupyterLab sends a cell's metadata with its code.
        self._shell = shell
        self._session = session
        self._source = plain_source(self.code)
        self._ran = [plain_source(source) for source in shell.history_manager.input_hist_raw[1:-1]]
        # The notebooks that a runner may be at.
        self.candidates = session.notebooks([*self._ran, self._source]) if isinstance(session, BatchSession) else []

    @property
    def is_in_a_console(self) -> bool:
        return not (self._session.notebook or self.is_batch or self.given_id)

    @property
    def notebook(self) -> str:
        """Its name in the workspace. One that was not found is known by its folder."""
        return self._name(self._file or (places.start.folder or self.workspace.root) / "<unknown>")

    @property
    def notebooks(self) -> list[str]:
        """That name, and those of the other notebooks that this may be."""
        return list(dict.fromkeys([self.notebook, *(self._name(saved.file) for saved in self.candidates)]))

    def _name(self, file: Path) -> str:
        with suppress(ValueError):
            return self.workspace.relative(file)
        return file.as_posix()

    @cached_property
    def saved(self) -> tuple[SavedNotebook, Part] | None:
        saved = SavedNotebook.read(self._file) if self._file else None
        return self._place_in(saved) if saved else None

    def carried(self, live: dict[str, Any] | None) -> Iterator[tuple[Any, set[str | None] | None]]:
        """The stored answers that the notebook has for this cell, each with the ids of the other cells if known."""
        if live:
            other_ids = {other["id"] for other in live["cells"]} - {self.id}
            yield from ((value, other_ids) for value in live.get("answers", ()))
            return
        found = [self._place_in(saved) for saved in self.candidates] if self.is_batch else [self.saved]
        for saved, part in filter(None, found):
            other_ids = {other.id for other in saved.document.parts} - {part.id}
            yield from ((value, other_ids) for value in saved.answers_in(part))
        if self._in_request is not None:
            yield self._in_request, None

    def _place_in(self, saved: SavedNotebook) -> tuple[SavedNotebook, Part] | None:
        parts = saved.document.parts
        if self.id and any(part.id for part in parts):
            return next(((saved, part) for part in parts if part.id == self.id), None)
        if not (twins := saved.cells_with(self._source)):
            return None
        in_turn = twins[self._ran.count(self._source) % len(twins)]
        last = next((source for source in reversed(self._ran) if source != self._source), "")
        after_it = [twin for twin in twins if saved.code_above(twin) == last]
        return saved, after_it[0] if len(after_it) == 1 and not self.is_batch else in_turn

    def names(self, question: str) -> list[str]:
        """What answers are kept under. Without an id, also its rank among the cells that ask this question."""
        if self.id:
            return [self.id]
        askers = _askers.setdefault(question, [])
        asker = self.given_id or (self.run if self.is_batch else self._source)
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

    def after_what_ran(self) -> NotebookView:
        """What a runner's question is about: the cells as they ran, and the prose that stands just above it."""
        history = notebooks.without_front_end(self._shell, self.workspace.root, "", None)
        view = self._saved_view(was_edited=False)
        if view is None or (prose := view.active_cell) is None or prose.kind == "code":
            return history
        number = self._shell.execution_count
        parts = (*history.document.parts, replace(prose, cell=number, id=None))
        return notebooks.focus(history.path, Document(parts), number)

    def look(self, live: dict[str, Any] | None, was_edited: bool = False) -> tuple[Scene, Origin]:
        """`was_edited` says that a turn has just changed the notebook, so the file is newer than what ran."""
        history = notebooks.without_front_end(self._shell, self.workspace.root, "", None)
        if was_edited:
            self.__dict__.pop("saved", None)
        view = notebooks.from_front_end(self.notebook, live) if live else self._saved_view(was_edited)
        above = (view or history).active_cell
        code = (history if self.is_batch else view or history).active_code
        if not (live or self.id or self.is_batch or was_edited) and above and above.kind == "code":
            above = code = history.active_cell  # The file may lag, and this is the cell that the model is shown.
        runs = [p.output for p in history.document.parts if code and p.text.strip() == code.text.strip()]
        ran = runs[-1] if runs else None
        shown = code.output if live and code else ""
        scene = Scene(self.workspace, self.notebook, view.document if view else None, above, ran, shown or None)
        return scene, self._origin(None if self.is_batch else view)

    def _origin(self, view: NotebookView | None) -> Origin:
        """The same in JupyterLab, by the cells above, as under a runner, by the cells that ran."""
        sources = self._ran
        if view:
            above = view.document.parts[: view.active or 0]
            sources = [plain_source(part.text) for part in above if part.kind == "code"]
        code = [_OUR_LINES.sub("", source).strip() for source in (*sources, self._source)]
        own = [source for saved in self.candidates for source in saved.runnable(with_parameters=False)]
        has_parameters = self.is_batch and bool(parameters_among(self._ran, own))
        name = "" if Path(self.notebook).is_absolute() else self.notebook  # It travels.
        return Origin(name, digest(json.dumps(list(filter(None, code)))), has_parameters)

    def _saved_view(self, was_edited: bool) -> NotebookView | None:
        if not self.saved:
            return None
        saved, part = self.saved
        newer = {} if was_edited else {cell: sent.code for cell, sent in last_sent().items()}
        parts = tuple(replace(p, text=clean_text(newer.get(p.id or "", p.text))) for p in saved.document.parts)
        return notebooks.focus(self.notebook, Document(parts, saved.document.language), (part.cell or 1) - 1)

    @property
    def _file(self) -> Path | None:
        if len(self.candidates) == 1:
            return self.candidates[0].file
        return self.workspace.root / self._session.notebook if self._session.notebook else None
