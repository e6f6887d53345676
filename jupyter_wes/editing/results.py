"""What a notebook holds besides its text.

An output belongs to the code that made it. So an edit clears a cell's outputs and keeps them in `Change.results`, and
Undo brings them back only with that very code. A rename or a move changes nothing that the code does, and leaves them.
"""

import json
from typing import Any

from jupyter_wes.editing.changes import Change, unpacked
from jupyter_wes.syntax.document import Part, output_text

RESULT_KEYS = ("outputs", "execution_count", "prompt_number")  # The last is format 3's.
TYPE_KEYS = (*RESULT_KEYS, "attachments")
# Front ends write these by themselves, when they open or show a notebook.
_AUTOMATIC = frozenset(
    {"kernelspec", "language_info", "widgets", "orig_nbformat", "orig_nbformat_minor", "signature", "vscode"}
    | {"trusted", "collapsed", "scrolled", "execution"}
)
_DEFAULTS = {"editable": True, "slideshow": {"slide_type": ""}}


def has_results(cell: dict[str, Any]) -> bool:
    return any(cell.get(key) not in (None, []) for key in RESULT_KEYS)


def shows_attachments(part: Part) -> bool:
    """They are stored in their cell, and a code cell has none."""
    return part.kind != "code" and "attachment:" in part.text


def held_by_type(change: Change) -> dict[str, Any]:
    """What a retyped cell has that depends on its type. A reversal brings back what it had."""
    held: dict[str, Any] = {"outputs": [], "execution_count": None} if change.kind == "code" else {}
    original = json.loads(change.original, strict=False) if change.is_reversal and change.original else {}
    return held | {key: original[key] for key in TYPE_KEYS if key in original}


def retyped(cell: dict[str, Any], change: Change) -> dict[str, Any]:
    gone = TYPE_KEYS if change.kind == "code" else RESULT_KEYS
    return {key: cell[key] for key in cell if key not in gone} | held_by_type(change) | {"cell_type": change.kind}


def kept_cell(change: Change) -> str:
    """The JSON of the cell whose results a reversal brings back, if any."""
    return unpacked(change.results).decode(errors="surrogatepass") if change.is_reversal and change.results else ""


def kept_source(change: Change) -> str:
    """The code that made the change's `results`."""
    cell = json.loads(unpacked(change.results).decode(errors="surrogatepass"), strict=False)
    return "".join(cell.get("source") or cell.get("input") or "")


def in_format_4(kept: str) -> dict[str, Any]:
    """A kept cell's results. Jupyter saves in format 4 whatever it opened."""
    cell = json.loads(kept, strict=False)
    outputs = cell["outputs"] if isinstance(cell.get("outputs"), list) else []
    if "input" in cell:
        from nbformat import from_dict
        from nbformat.v4.convert import upgrade_outputs

        outputs = upgrade_outputs(from_dict(outputs))  # type: ignore[no-untyped-call]
    return {"outputs": outputs, "execution_count": cell.get("execution_count", cell.get("prompt_number"))}


def later_work(written: dict[str, Any], today: dict[str, Any]) -> list[str]:
    """The kinds of things that a notebook has gained since it was `written`, apart from text."""
    then, now = _contents(written), _contents(today)
    return [kind for kind in now if now[kind] - then[kind]]


def _contents(notebook: dict[str, Any]) -> dict[str, set[str]]:
    cells = notebook.get("cells") or []
    outputs = (output for cell in cells for output in cell.get("outputs") or [])
    settings = (item for owner in (notebook, *cells) for item in (owner.get("metadata") or {}).items())
    return {
        "outputs": {output_text([output]) for output in outputs},
        "attachments": {name for cell in cells for name in cell.get("attachments") or {}},
        "metadata": {
            json.dumps([key, value], sort_keys=True)
            for key, value in settings
            if key not in _AUTOMATIC and value not in ([], {}, _DEFAULTS.get(key))
        },
    }
