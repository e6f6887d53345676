"""The cells of this kernel's notebook for `%wes --stale` and its kin, and where a rerun's outputs go.

They come from the page, or else from the saved file, or else from IPython's history. None of it needs the agent.
"""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text, has_code, plural
from jupyter_wes.kernel import link, places
from jupyter_wes.kernel.journal.recorder import Journal
from jupyter_wes.kernel.last_outputs import unsaved
from jupyter_wes.kernel.pages import Pages
from jupyter_wes.notebook.cell_states import CellState
from jupyter_wes.notebook.journal import CellRun, Kind
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.syntax.document import Outputs, Part, UnreadableError, decode, notebook_document, read_bytes

_VS_CODE_ID = "vscode-notebook-cell:"
_LEAST_LIKENESS = 0.6  # Of an unsaved edit to the text that it replaces.
_COMPARED_CHARACTERS = 2000


class OpenNotebook:
    """`cells` are its code cells, and `asking` is the position of the one that is running, or 0."""

    def __init__(self, shell: Any, journal: Journal, cells: Sequence[Part], asking: int, folder: Path | None) -> None:
        self.cells = [cell for cell in cells if cell.kind == "code"]
        self.asking = asking
        self.folder = folder
        self.note = ""  # What the user should know of where the cells are from.
        self.keeps_old_outputs = False  # Under the cells that run again.
        self._shell = shell
        self._journal = journal

    def assess(self, reached: int = 0) -> Staleness:
        cells = [(cell.cell or 0, cell.id, cell.text) for cell in self.cells]
        return self._journal.assess(cells, max(reached, self.asking - 1))

    def outputs(self, state: CellState, new: Outputs) -> Outputs:
        """Those of its last run, if they are known well enough to be compared with the `new`."""
        if state.run is None:
            return []
        cell, saved_at = self._as_saved(state)
        last = unsaved(self._shell, state.run, cell, saved_at)
        return last.to_compare_with(new) if last else list(cell["outputs"])

    def show(self, state: CellState, outputs: Outputs) -> None:
        """Here, since nothing can put them under their cell."""
        if outputs:
            print(f"Output of cell {state.cell.position}:", flush=True)
        for output in outputs:
            if "data" in output:
                self._shell.display_pub.publish(output["data"], output["metadata"])
            else:
                text = output["text"] if "text" in output else "\n".join(output["traceback"])
                stream = sys.stdout if output.get("name") == "stdout" else sys.stderr
                print(text.removesuffix("\n"), file=stream, flush=True)

    def _as_saved(self, state: CellState) -> tuple[dict[str, Any], float]:
        """The cell as the file has it, and when that was written."""
        return {}, 0


class _InPage(OpenNotebook):
    def __init__(self, shell: Any, journal: Journal, live: dict[str, Any], pages: Pages) -> None:
        file = places.start.notebook
        super().__init__(shell, journal, notebook_document(live).parts, live["active"] + 1, file and file.parent)
        self._pages = pages
        self._page = pages.preferred
        self._path = live["path"]

    def outputs(self, state: CellState, new: Outputs) -> Outputs:
        with suppress(WesError, LookupError):
            return list(self._pages.stored(self._page, self._path, [state.cell.id or ""])["cells"][0]["outputs"])
        return []

    def show(self, state: CellState, outputs: Outputs) -> None:
        try:
            self._pages.ask(self._page, "show", path=self._path, id=state.cell.id, outputs=outputs)
        except WesError:  # The page is gone, or the cell.
            super().show(state, outputs)


class _Saved(OpenNotebook):
    """A cell has the text that was saved or the text that ran, whichever is newer."""

    def __init__(self, shell: Any, journal: Journal, file: Path, request: dict[str, Any]) -> None:
        self._saved_at = file.stat().st_mtime
        try:
            self._json = json.loads(decode(read_bytes(file)).text, strict=False)
            parts = notebook_document(self._json).parts
        except (UnreadableError, ValueError, RecursionError) as error:
            raise WesError(f"{file.name} cannot be read: {error}") from None
        super().__init__(shell, journal, parts, 0, file.parent)
        self.keeps_old_outputs = True
        self._take_ids()
        self._take_unsaved_runs()
        self.asking = self._position_of(request)

    def _take_ids(self) -> None:
        """A rerun is told by its id from a cell with the same text. An old file has none, and VS Code has its own."""
        staleness = self.assess()
        by_code = {cell.text.strip(): cell.cell for cell in self.cells}
        own = {}
        for run in staleness.runs:  # Its first text may be the saved one, and its last one newer.
            if (run.cell_id or "").startswith(_VS_CODE_ID):
                own[staleness.past.position_of(run) or by_code.get(clean_text(run.code).strip())] = run.cell_id
        self.cells = [
            replace(cell, id=own.get(cell.cell) or cell.id or f"{cell.cell} {hash(cell.text)}") for cell in self.cells
        ]

    def _take_unsaved_runs(self) -> None:
        staleness = self.assess()
        texts: dict[int | None, str] = {}
        strays: dict[str, CellRun] = {}
        for run in staleness.runs:
            if run.started <= self._saved_at or not has_code(run.code):
                continue
            position = staleness.past.position_of(run) or (None if run.cell_id else _edited_cell(staleness, run))
            if position:
                texts[position] = clean_text(run.code)
            elif run.writes:
                strays[run.cell_id or run.digest] = run
        self.cells = [replace(cell, text=texts.get(cell.cell, cell.text)) for cell in self.cells]
        if strays:
            self.note = (
                f"The saved notebook lacks {plural(len(strays), 'cell')} that ran after it was saved. "
                "Such a cell counts as deleted until you save."
            )

    def _position_of(self, request: dict[str, Any]) -> int:
        """Of several with its text, the first below the cells that have run."""
        if asking := next((cell for cell in self.cells if cell.id and cell.id == _cell_id(request)), None):
            return asking.cell or 0
        code = clean_text(request.get("content", {}).get("code", "")).strip()
        alike = [cell.cell or 0 for cell in self.cells if cell.text.strip() == code]
        reached = self.assess().reached
        return next((position for position in alike if position >= reached), 0)

    def _as_saved(self, state: CellState) -> tuple[dict[str, Any], float]:
        cells = self._json.get("cells")
        return cells[state.cell.position - 1] if cells else {}, self._saved_at


def open_notebook(shell: Any, journal: Journal) -> OpenNotebook:
    request: dict[str, Any] = shell.get_parent() if hasattr(shell, "get_parent") else {}
    pages = link.pages()
    if pages and (live := link.ask_for_notebook(_cell_id(request))):
        places.remember_front_end(live["path"])
        return _InPage(shell, journal, live, pages)
    if request and (file := _saved_file(shell, request)) and file.is_file():
        return _Saved(shell, journal, file, request)
    inputs = list(enumerate(shell.history_manager.input_hist_raw))[1:]
    cells = [Part(clean_text(text), number, id=f"input {number}") for number, text in inputs]
    notebook = OpenNotebook(shell, journal, cells, len(inputs), None)
    if request:
        notebook.note = "No saved notebook was found, so the cells are this kernel's inputs, by their execution counts."
    return notebook


def is_batch(request: dict[str, Any]) -> bool:
    """Whether nbconvert or the like sent it. `request` is the running cell's execute request."""
    return not (_cell_id(request) or link.pages() or (request.get("content") or {}).get("allow_stdin", True))


def _cell_id(request: dict[str, Any]) -> str | None:
    cell_id: str | None = (request.get("metadata") or {}).get("cellId")
    return cell_id


def _saved_file(shell: Any, request: dict[str, Any]) -> Path | None:
    """A runner such as nbconvert names no notebook, and may have inherited the name of another."""
    if is_batch(request):
        from jupyter_wes.kernel.replay.saved import notebooks_being_run, plain_source
        from jupyter_wes.workspace.root import Workspace

        folder = places.start.folder or Path.cwd()
        ran = [plain_source(text) for text in shell.history_manager.input_hist_raw[1:]]
        if ran and (found := notebooks_being_run(Workspace.find(folder), folder, ran)):
            return found[0].file if found[0].begins_with(ran) else None  # papermill's parameters are not in the file.
        if places.start.notebook and not places.start.notebook.parent.samefile(folder):
            return None
    in_vs_code = shell.user_ns.get("__vsc_ipynb_file__")
    return Path(in_vs_code) if isinstance(in_vs_code, str) else places.start.notebook


def _edited_cell(staleness: Staleness, run: CellRun) -> int | None:
    """Without an id: the cell with much the same text that makes the same variables, from the same ones of those."""
    written = {subject for subject in run.writes if subject.kind == Kind.VARIABLE}
    likeness = {}
    for position, state in staleness.states.items():
        effects = state.cell.effects
        is_alike = written == {subject for subject in effects.writes if subject.kind == Kind.VARIABLE}
        if written and is_alike and written & effects.reads == written & run.reads.keys():
            saved, ran = (text[:_COMPARED_CHARACTERS] for text in (state.cell.code, run.code))
            likeness[position] = SequenceMatcher(None, saved, ran).ratio()
    best = max(likeness, key=likeness.__getitem__, default=None)
    return best if best and likeness[best] >= _LEAST_LIKENESS else None
