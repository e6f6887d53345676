"""What each cell's last run showed, where no page holds it.

The saved file has that only if it was saved since, and never for a run that Wes made. So those outputs are kept here.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from jupyter_wes.base.errors import WesError
from jupyter_wes.kernel.journal import recorder
from jupyter_wes.notebook.comparison.results import LastShown
from jupyter_wes.notebook.journal import CellRun
from jupyter_wes.syntax.document import Document, Outputs, decode, read_bytes

MOST_CHARACTERS = 20_000_000  # In all. Past that, the oldest outputs are unknown.

# By the number of a run, oldest first: its outputs, and their size.
_kept: WeakKeyDictionary[recorder.Journal, dict[int, tuple[Outputs, int]]] = WeakKeyDictionary()


def keep(code: str, outputs: Outputs) -> None:
    """Those of the cell that Wes has just run."""
    journal = recorder.current()
    if not (journal and journal.runs and journal.runs[-1].code == code):
        return
    *earlier, newest = journal.runs
    # The run that this one replaces has yet to be compared with it.
    last = {newest.number, *{run.cell_id or run.digest: run.number for run in earlier}.values()}
    recorded = {run.number for run in earlier}
    kept = {number: each for number, each in _kept.get(journal, {}).items() if number in recorded or each[1]}
    kept[newest.number] = outputs, len(json.dumps(outputs, default=str))
    room = MOST_CHARACTERS
    for number, (_, size) in reversed(list(kept.items())):
        if size > room or number not in last:
            kept[number] = [], 0
        else:
            room -= size
    _kept[journal] = kept


def unsaved(shell: Any, run: CellRun, cell: Mapping[str, Any], saved_at: float) -> LastShown | None:
    """What the run showed. None if its `cell`, as the file has it, may be trusted for that."""
    journal = recorder.current()
    if journal is None:
        return None
    kept = _kept.get(journal, {})
    if run.number in kept:
        return LastShown(kept[run.number][0])
    history = shell.history_manager
    code = run.code.strip()
    counts = [count for count, text in enumerate(history.input_hist_raw) if text.strip() == code]
    # Another cell may have run with the same text since.
    later = sum(each.number > run.number and each.number not in kept and each.code == run.code for each in journal.runs)
    count = counts[-1 - later] if later < len(counts) else None
    # An edit by Wes also makes the file newer, so its time alone is no proof.
    is_other_run = count is not None and cell.get("execution_count") not in (None, count)
    has_outputs = isinstance(cell.get("outputs"), list) and bool(cell["outputs"])
    if run.started <= saved_at and has_outputs and not is_other_run:
        return None
    return LastShown([] if count is None else from_history(history, count), has_displays=False)


def unsaved_in(shell: Any, document: Document, file: Path) -> dict[int, LastShown]:
    """By position, for the cells of `document` whose last run the file lacks."""
    journal = recorder.current()
    if journal is None:
        return {}
    cells: Sequence[Any] = ()
    saved_at = 0.0
    with suppress(WesError, OSError, ValueError, LookupError, TypeError):  # Not saved yet, or saved as text.
        cells = list(json.loads(decode(read_bytes(file)).text, strict=False)["cells"])
        saved_at = file.stat().st_mtime
    saved = {cell.get("id") or at: cell for at, cell in enumerate(cells, 1) if isinstance(cell, dict)}
    code = {part.cell: part for part in document.parts if part.cell and part.kind == "code"}
    last = journal.assess([(at, part.id, part.text) for at, part in code.items()]).past.last
    found = {at: unsaved(shell, run, saved.get(code[at].id or at, {}), saved_at) for at, run in last.items()}
    return {at: shown for at, shown in found.items() if shown is not None}


def from_history(history: Any, count: int) -> Outputs:
    """IPython 9 keeps what was printed and the result, but not what was displayed."""
    outputs: Outputs = []
    for kept in getattr(history, "outputs", {}).get(count, []):
        if "stream" in kept.bundle:
            name = "stderr" if kept.output_type == "err_stream" else "stdout"
            outputs.append({"output_type": "stream", "name": name, "text": kept.bundle["stream"]})
        else:
            outputs.append({"output_type": "execute_result", "data": kept.bundle})
    if error := getattr(history, "exceptions", {}).get(count):
        outputs.append({"output_type": "error", **error})
    return outputs
