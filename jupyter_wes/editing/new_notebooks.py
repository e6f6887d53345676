"""The JSON of new notebooks and cells."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.lines import split_lines
from jupyter_wes.syntax.document import Part, read_bytes

KINDS = ("code", "markdown", "raw")
FIRST_MINOR_WITH_IDS = 5
_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
_PROBLEM_CHARACTERS = 200


def fresh_id() -> str:
    return secrets.token_hex(4)


def cell_json(kind: str, text: str, cell_id: str) -> dict[str, Any]:
    cell: dict[str, Any] = {"cell_type": kind, "id": cell_id, "metadata": {}, "source": split_lines(text)}
    if kind == "code":
        cell |= {"execution_count": None, "outputs": []}
    return dict(sorted(cell.items()))


def saved_kernel(notebook: Path, language: str) -> dict[str, str] | None:
    """A notebook's kernel, unless the user has since switched it to another language."""
    with suppress(WesError, OSError, ValueError, LookupError, TypeError, RecursionError):
        spec = json.loads(read_bytes(notebook))["metadata"]["kernelspec"]
        kernel = {field: str(spec[field]) for field in _KERNEL}
        return kernel if language in kernel["language"].lower() else None
    return None


def notebook_text(parts: Sequence[Part] = (), kernel: dict[str, str] | None = None) -> str:
    cells = [cell_json(part.kind, part.text, f"cell-{part.cell}") for part in parts]
    notebook = {"cells": cells, "metadata": {"kernelspec": kernel or _KERNEL}, "nbformat": 4}
    return _as_jupyter_writes({**notebook, "nbformat_minor": FIRST_MINOR_WITH_IDS})


def valid_notebook_text(path: str, text: str) -> str:
    """`text` itself, unless cells lack an id of their own: Jupyter mends that too."""
    from nbformat.validator import iter_validate

    def refusal(problem: str) -> WesError:
        return WesError(f"{path} was not created: {problem[:_PROBLEM_CHARACTERS]}. Insert cells to create a notebook.")

    try:
        notebook = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise refusal(f"the text is cut off or is not JSON ({error})") from None
    match notebook:
        case {"nbformat": 4, "nbformat_minor": int(minor), "cells": list(cells)} if minor >= 0:
            if not all(isinstance(cell, dict) and cell.get("cell_type") in KINDS for cell in cells):
                raise refusal(f"each cell needs a cell_type of {', '.join(KINDS)}")
        case _:
            raise refusal("a notebook needs nbformat 4, nbformat_minor and a list of cells")
    is_mended = minor >= FIRST_MINOR_WITH_IDS and _give_ids(cells)
    if problem := next(iter_validate(notebook, version=4, version_minor=minor), None):  # type: ignore[no-untyped-call]
        where = "/".join(map(str, problem.relative_path)) or "the top"
        raise refusal(f"it is not a valid notebook at {where}: {problem.message}")
    return _as_jupyter_writes(notebook) if is_mended else text


def _give_ids(cells: list[dict[str, Any]]) -> bool:
    seen: set[str] = set()
    is_mended = False
    for cell in cells:
        if not isinstance(cell.get("id"), str) or cell["id"] in seen:
            cell["id"] = fresh_id()
            is_mended = True
        seen.add(cell["id"])
    return is_mended


def _as_jupyter_writes(notebook: dict[str, Any]) -> str:
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace").decode()  # A lone surrogate stays an escape.
