"""The notebook behind a question: from the front end, or else from the saved file and IPython's history."""
# MERGED commands: The last `!command` of this kernel, read from IPython's history.

import ast
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from jupyter_wes.base.text import clean_text
from jupyter_wes.context.items import Selection
from jupyter_wes.context.layout import ShellCommand
from jupyter_wes.kernel.inspection.kernel import ThisKernel
from jupyter_wes.kernel.places import HELPER_VARIABLE, from_server, sources_run
from jupyter_wes.notebook.live import LiveKernel, NotebookView
from jupyter_wes.syntax.document import Document, Part, UnreadableError, notebook_document, output_text, read_document
from jupyter_wes.workspace.root import Workspace

_SYSTEM_CALL = re.compile(r"""^\s*get_ipython\(\)\.system\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\)$""", re.MULTILINE)
_CELLS_BACK = 20
_OUR_OWN = re.compile(r"\s*%%wes\b.*|(?:\s*(?:%wes\b[^\n]*|%(?:re)?load_ext[ \t]+jupyter_wes)(?=\s|$))*\s*", re.DOTALL)
_HISTORY_CELLS = 200


def last_command() -> ShellCommand | None:
    """As it was typed, so `$name` is not expanded."""
    shell: Any = get_ipython()
    if shell is None or not isinstance(exit_code := shell.user_ns.get("_exit_code"), int):
        return None
    cells = list(enumerate(shell.history_manager.input_hist_parsed))[-_CELLS_BACK:]
    for number, source in reversed(cells):
        if commands := _SYSTEM_CALL.findall(source):
            # A cell that failed may not have reached its command, and the exit code would be another's.
            has_failed = number in getattr(shell.history_manager, "exceptions", ())
            return None if has_failed else ShellCommand(ast.literal_eval(commands[-1]), exit_code)
    return None


def focus(path: str, document: Document, position: int) -> NotebookView:
    """The cell that "this" means is the nearest one, from `position` up, that is neither empty nor `%wes`."""
    cells = (part for part in reversed(document.parts) if (part.cell or 0) <= position)
    active = next((part.cell for part in cells if not _OUR_OWN.fullmatch(part.text)), None)
    return NotebookView(path, document, active, live_kernel())


def live_kernel() -> LiveKernel | None:
    """None in a helper kernel, whose variables are not the notebook's."""
    shell = get_ipython()
    return None if shell is None or HELPER_VARIABLE in os.environ else ThisKernel(shell)


def variable_names() -> list[tuple[str, str]]:
    """Each variable with the name of its type."""
    return kernel.variables() if (kernel := live_kernel()) else []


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
    """The saved notebook knows which cell is above. Failing that, it is the one that ran last."""
    ran = _history(shell)
    with suppress(UnreadableError):
        saved = read_document(root / path)
        if asking := next((part for part in saved.parts if cell_id and part.id == cell_id), None):
            shown = {part.text.strip(): part for part in ran}
            edited = (replace(p, text=clean_text(sources_run.get(p.id or "", p.text))) for p in saved.parts)
            pairs = ((part, shown.get(part.text.strip(), part)) for part in edited)
            parts = tuple(replace(part, output=run.output, has_failed=run.has_failed) for part, run in pairs)
            return focus(path, replace(saved, parts=parts), (asking.cell or 1) - 1)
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
    outputs = [
        {"text": output.bundle["stream"]} if "stream" in output.bundle else {"data": output.bundle}
        for output in history.outputs.get(number, [])
    ]
    return output_text(outputs + ([history.exceptions[number]] if number in history.exceptions else []))
