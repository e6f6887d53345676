"""What a change to an open document needs beyond its text: the cells that Undo keeps, and a file's own line ends."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jupyter_wes.editing.applying import applied, located, with_lines
from jupyter_wes.editing.changes import Change, ChangeAction, packed
from jupyter_wes.editing.results import has_results, retyped
from jupyter_wes.editing.text_bytes import with_replacement
from jupyter_wes.syntax.document import Document, decode, parse_document

_LINE_END = re.compile(rb"\r\n?|\n")


def touched_cells(document: Document, changes: Sequence[Change]) -> list[str | None]:
    """For each change, the id of the cell that it edits, retypes or deletes."""
    ids = []
    for change in changes:
        part = document.part(located(document, change).cell)
        ids.append(part.id if part and change.action not in (ChangeAction.CREATE, ChangeAction.MOVE) else None)
        document = applied(document, change) or document
    return ids


def with_cells(changes: Sequence[Change], ids: list[str | None], cells: list[dict[str, Any]]) -> list[Change]:
    """The changes with what they take from their cells, of which `cells` is the JSON."""
    by_id = {cell["id"]: cell for cell in cells}
    recorded = []
    for change, cell_id in zip(changes, ids, strict=True):
        cell = by_id.get(cell_id)
        change = replace(change, was_trusted=cell is not None and cell["metadata"].get("trusted") is True)
        if change.action == ChangeAction.DELETE:
            change = replace(change, original=json.dumps(cell) if cell else "")
        elif cell and change.action == ChangeAction.RETYPE:
            by_id[cell_id] = retyped(cell, change)
            change = replace(change, original=json.dumps(cell))
        elif cell and has_results(cell):
            change = replace(change, results=packed(json.dumps(cell).encode()))
            if not change.keeps_results:
                by_id[cell_id] = cell | {"outputs": [], "execution_count": None}
        else:
            change = replace(change, results="")
        recorded.append(change)
    return recorded


def with_line_ends(path: str, data: bytes, text: str, changes: Sequence[Change]) -> tuple[str | None, list[Change]]:
    """What to save in place of `data`, which an editor shows as `text`; and the changes with what an undo needs.

    None if every line ends in a line feed, before and after.
    """
    if not (b"\r" in data or any(change.original for change in changes)) or decode(data).encoding != "utf-8":
        return None, list(changes)
    saved = parse_document(path, data).parts[0].text
    if saved != text:
        data, _ = with_replacement(data, Change(path, ChangeAction.REPLACE, saved, text), text)
    recorded = []
    for change in changes:
        text = with_lines(text, change.line, change.old, change.new)
        data, change = with_replacement(data, change, text)
        recorded.append(change)
    return data.decode(), recorded


def mixes_line_ends(*contents: bytes) -> bool:
    return len({end for data in contents for end in _LINE_END.findall(data)}) > 1
