"""The notebook behind a question: from the front end, or else from the saved file and IPython's history.

That history also tells which cell `%wes --fix` is about, and which `!command` ran last.
"""

import ast
import os
import re
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from jupyter_wes.base.text import clean_text
from jupyter_wes.context.items import Selection
from jupyter_wes.context.surroundings import ShellCommand
from jupyter_wes.kernel.inspection.kernel import ThisKernel
from jupyter_wes.kernel.journal.recorder import last_sent
from jupyter_wes.kernel.last_outputs import from_history, unsaved_in
from jupyter_wes.kernel.places import HELPER_VARIABLE, failed, from_server, mended
from jupyter_wes.notebook.comparison.results import with_last_shown
from jupyter_wes.notebook.live import LiveKernel, NotebookView, has_content
from jupyter_wes.syntax.document import Document, Part, UnreadableError, notebook_document, output_text, read_document
from jupyter_wes.workspace.root import Workspace

_SYSTEM_CALL = re.compile(r"""^\s*get_ipython\(\)\.system\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\)$""", re.MULTILINE)
_COMMAND_CELLS = 20  # How far back a `!command` is looked for.
_HISTORY_CELLS = 200


def focus(path: str, document: Document, position: int) -> NotebookView:
    """The cell that "this" means is the nearest one, from `position` up, that is neither empty nor `%wes`."""
    cells = (part for part in reversed(document.parts) if (part.cell or 0) <= position)
    active = next((part.cell for part in cells if has_content(part)), None)
    return NotebookView(path, document, active, live_kernel())


def from_front_end(path: str, notebook: dict[str, Any]) -> NotebookView:
    return focus(path, notebook_document(notebook), notebook["active"])


def selection_in(workspace: Workspace, marked: dict[str, Any]) -> Selection | None:
    """None for text in another workspace's file."""
    try:
        path = workspace.relative(from_server(marked["path"]))
    except ValueError:
        return None
    return Selection(path, marked["cell"], marked["start_line"], marked["end_line"], clean_text(marked["text"]))


def without_front_end(shell: InteractiveShell, root: Path, path: str, cell_id: str | None) -> NotebookView:
    """The saved notebook knows which cell is above. Failing that, it is the one that ran last.

    A cell has the text that was saved or the text that ran, whichever is newer.
    """
    ran = _history(shell)
    with suppress(UnreadableError, OSError):
        saved = read_document(root / path)
        if asking := next((part for part in saved.parts if cell_id and part.id == cell_id), None):
            runs = {part.text.strip(): part for part in ran}
            saved_at = (root / path).stat().st_mtime
            newer = {cell: sent.code for cell, sent in last_sent().items() if sent.time > saved_at}
            parts = []
            for part in saved.parts:
                text = clean_text(newer.get(part.id or "", part.text))
                run = runs.get(text.strip(), part)
                parts.append(replace(part, text=text, output=run.output, has_failed=run.has_failed))
            document = replace(saved, parts=tuple(parts))
            # The history, which also serves before IPython 9, lacks the runs that Wes made.
            rerun = {at: last for at, last in unsaved_in(shell, document, root / path).items() if last.has_displays}
            return focus(path, with_last_shown(document, rerun), (asking.cell or 1) - 1)
    name = (PurePosixPath(path).parent / "<history>").as_posix()
    return focus(name, Document(ran), shell.execution_count)


def _history(shell: InteractiveShell) -> tuple[Part, ...]:
    """The cells that ran before the current one, numbered by their execution counts."""
    history: Any = shell.history_manager
    inputs = list(enumerate(history.input_hist_raw))[1:-1][-_HISTORY_CELLS:]
    failed = getattr(history, "exceptions", ())
    return tuple(Part(clean_text(text), n, output=_output(history, n), has_failed=n in failed) for n, text in inputs)


def _output(history: Any, number: int) -> str:
    if not hasattr(history, "outputs"):  # Before IPython 9, only results are kept.
        return clean_text(history.output_hist_reprs.get(number, ""))
    return output_text(from_history(history, number))


def at_the_failure(shell: Any, root: Path, view: NotebookView, is_live: bool) -> NotebookView | None:
    """With the nearest failed cell above as the active one, or else the cell of this kernel's last error."""
    history = without_front_end(shell, root, view.path, None)
    is_a_notebook = view.path != history.path
    errors = _errors(shell, history)
    ran = {part.text.strip() for part in history.document.parts}
    errors_by_source = {part.text.strip(): part for part in errors}
    for part in reversed(view.document.parts):
        source = part.text.strip()
        if (part.cell or 0) > (view.active or 0):
            continue
        if is_mended(part):
            return _with_active(view, part)
        if is_live or source not in ran:  # A saved notebook's errors hold only for the cells that have not run since.
            if part.has_failed:
                return _with_active(view, part)
        elif is_a_notebook and source in errors_by_source:
            return _with_active(view, replace(part, output=errors_by_source[source].output, has_failed=True))
    if not errors:
        return None
    last = errors[-1]
    for part in view.document.parts:
        if is_mended(part) and last.cell in failed[part.id or ""]:
            return _with_active(view, part)
    cell = next((part for part in view.document.parts if part.text.strip() == last.text.strip()), None)
    if is_a_notebook and cell:
        return _with_active(view, replace(cell, output=last.output, has_failed=True))
    return _with_active(history, last)


def is_mended(cell: Part) -> bool:
    """Whether its last run failed, and its text has been changed since."""
    if cell.id not in failed or not has_content(cell):
        return False
    sent = last_sent().get(cell.id or "")
    return sent is not None and clean_text(sent.code).strip() != cell.text.strip()


def _with_active(view: NotebookView, cell: Part) -> NotebookView:
    parts = tuple(cell if part.cell == cell.cell else part for part in view.document.parts)
    return replace(view, document=replace(view.document, parts=parts), active=cell.cell)


def _errors(shell: Any, history: NotebookView) -> list[Part]:
    """Oldest first, without those that are over and the magic's own complaints."""
    raised = getattr(shell.history_manager, "exceptions", None) or {}
    parts = [
        part
        for part in history.document.parts
        if part.cell in raised and not (raised[part.cell]["ename"] == "UsageError" and "%wes" in part.text)
    ]
    return [replace(p, has_failed=True) for p in parts or _last_raised(shell, history) if p.cell not in mended]


def _last_raised(shell: Any, history: NotebookView) -> list[Part]:
    """Before IPython 9 the history has no errors, but Python keeps the last one."""
    if (error := getattr(sys, "last_value", None)) is None:
        return []
    counts = getattr(shell.compile, "_filename_map", {})
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    files.append(getattr(error, "filename", ""))
    part = history.document.part(next((counts[file] for file in files if file in counts), 0))
    if part is None or "%wes" in part.text:
        return []
    return [replace(part, output=clean_text("".join(traceback.format_exception(error))))]


def last_command() -> ShellCommand | None:
    """As it was typed, so `$name` is not expanded."""
    shell: Any = get_ipython()
    if shell is None or not isinstance(exit_code := shell.user_ns.get("_exit_code"), int):
        return None
    cells = list(enumerate(shell.history_manager.input_hist_parsed))[-_COMMAND_CELLS:]
    for number, source in reversed(cells):
        if commands := _SYSTEM_CALL.findall(source):
            # A cell that failed may not have reached its command, and the exit code would be another's.
            has_failed = number in getattr(shell.history_manager, "exceptions", ())
            return None if has_failed else ShellCommand(ast.literal_eval(commands[-1]), exit_code)
    return None


def live_kernel() -> LiveKernel | None:
    """None in a helper kernel, whose variables are not the notebook's."""
    shell = get_ipython()
    return None if shell is None or HELPER_VARIABLE in os.environ else ThisKernel(shell)


def variable_names() -> list[tuple[str, str]]:
    """Each variable with the name of its type."""
    return kernel.variables() if (kernel := live_kernel()) else []
