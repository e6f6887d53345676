"""JupyterLab as a turn's `Editor`: it reads and changes the open documents by asking the pages."""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.editing.applying import applied, located
from jupyter_wes.editing.changes import Change, ChangeAction, ConflictError
from jupyter_wes.editing.documents import Ready, UncertainError
from jupyter_wes.editing.open_documents import mixes_line_ends, touched_cells, with_cells, with_line_ends
from jupyter_wes.editing.results import held_by_type, in_format_4, kept_cell
from jupyter_wes.kernel.pages import Pages, SilenceError
from jupyter_wes.kernel.places import from_server
from jupyter_wes.syntax.document import Document, Outputs, Part, is_notebook, notebook_document, read_bytes
from jupyter_wes.workspace.platforms import real_place
from jupyter_wes.workspace.root import Workspace

_CHANGE_SECONDS = 45  # Time for a dropped websocket to come back, and for a large notebook to be saved.
_PIECE_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class OpenDocument:
    """`name` is the server's path, and `path` the workspace's."""

    page: str
    name: str
    path: str
    is_unsaved: bool


class LabEditor:
    """The documents that are open in any page."""

    def __init__(self, workspace: Workspace, pages: Pages) -> None:
        self._workspace = workspace
        self._pages = pages
        self._looked_at: dict[str, OpenDocument] = {}

    def is_attended(self) -> bool:
        return bool(self._pages.ask_all("list"))

    def find(self, path: str) -> OpenDocument | None:
        return next((each for each in self._open(self._pages.ask_all("list")) if each.path == path), None)

    def unsaved(self) -> dict[str, Document] | None:
        lists = self._pages.ask_all("list")
        found = {}
        for each in self._open(lists):
            if each.is_unsaved and each.path not in found:
                with suppress(WesError):
                    found[each.path] = _document(self._pages.ask(each.page, "read", path=each.name))
        return found if lists else None

    def look(self, path: str) -> Document | None:
        if (found := self.find(path)) is None:
            return None
        self._looked_at[path] = found
        read = self._pages.ask(found.page, "read", path=found.name, catch_up=self._workspace.locate(path).exists())
        if read.get("has_diverged"):
            raise ConflictError(
                f"{path} has unsaved text, and has also changed on disk. The user must save or reload it."
            )
        return _document(read)

    def prepare(self, path: str, document: Document, changes: Sequence[Change]) -> Ready:
        where = self._looked_at[path]
        file = self._workspace.locate(path)
        edit: dict[str, Any] = {"steps": _steps(document, changes), "has_no_file": not file.exists()}
        if is_notebook(path):
            ids = touched_cells(document, changes)
            cells = self._stored(where, list(filter(None, ids)))["cells"] if any(ids) else []
            recorded = with_cells(changes, ids, cells)
        else:
            data = read_bytes(file) if file.exists() else b""
            exact, recorded = with_line_ends(path, data, document.parts[0].text, changes)
            if exact is not None and file.exists() and mixes_line_ends(data, exact.encode()):
                edit["exact"] = exact  # JupyterLab keeps one kind of line end by itself.
        return Ready(tuple(recorded), partial(self._write, where, edit))

    def notebook(self, path: str) -> dict[str, Any]:
        return self._stored(self._looked_at[path], None)

    def _stored(self, where: OpenDocument, ids: list[str] | None) -> dict[str, Any]:
        return self._pages.stored(where.page, where.name, ids, _CHANGE_SECONDS)

    def _write(self, where: OpenDocument, edit: dict[str, Any]) -> None:
        """A large edit is sent ahead in pieces, since a question is repeated for as long as its answer takes."""
        ask = partial(self._pages.ask, where.page, seconds=_CHANGE_SECONDS, path=where.name, parcel=uuid.uuid4().hex)
        text = json.dumps(edit)
        *ahead, last = (text[start : start + _PIECE_CHARACTERS] for start in range(0, len(text), _PIECE_CHARACTERS))
        for index, piece in enumerate(ahead):
            ask("hold", index=index, text=piece)
        try:
            done = ask("change", index=len(ahead), text=last)
        except SilenceError:
            raise UncertainError(f"The browser did not answer, so {where.path} may or may not have changed.") from None
        if done.get("unsaved"):
            raise UncertainError(f"{where.path} was changed in its editor, but could not be saved: {done['unsaved']}")
        self._pages.tell("written", path=where.name, by=where.page)

    def written(self, path: str, is_deleted: bool) -> None:
        if is_deleted and (where := self._looked_at.pop(path, None)):
            self._pages.tell("deleted", path=where.name)

    def outputs(self, path: str, cell: Part) -> Outputs | None:
        found = self.find(path)
        return self._pages.ask(found.page, "outputs", path=found.name, id=cell.id) if found else None

    def show(self, path: str, cell: Part, outputs: Outputs) -> None:
        """Put the outputs of a run that the front end took no part in under their cell."""
        if found := self.find(path):
            self._pages.ask(found.page, "show", path=found.name, id=cell.id, outputs=outputs)

    def _open(self, lists: dict[str, Any]) -> Iterator[OpenDocument]:
        for page, documents in lists.items():
            for each in documents:
                with suppress(ValueError, OSError, WesError):  # Another workspace's.
                    path = real_place(from_server(each["path"])).relative_to(self._workspace.root).as_posix()
                    yield OpenDocument(page, each["path"], path, each["unsaved"])


def _document(read: dict[str, Any]) -> Document:
    return notebook_document(read["notebook"]) if "notebook" in read else Document((Part(clean_text(read["text"])),))


def _steps(document: Document, changes: Sequence[Change]) -> list[dict[str, Any]]:
    steps = []
    for change in changes:
        after = applied(document, change)
        assert after, "A file is deleted on disk."
        steps.append(_step(located(document, change), document, after))
        document = after
    return steps


def _step(change: Change, before: Document, after: Document) -> dict[str, Any]:
    """The page checks once more that the text is `before`."""
    if change.cell is None:
        return {"action": ChangeAction.REPLACE, "before": before.parts[0].text, "after": after.parts[0].text}
    index = change.cell - 1
    step: dict[str, Any] = {"action": change.action, "index": index, "cells": len(before.parts)}
    if change.action != ChangeAction.CREATE:
        step["before"] = before.parts[index].text
    if change.action == ChangeAction.MOVE:
        return step | {"to": change.destination - 1}
    if change.action == ChangeAction.RETYPE:
        return step | {"cell": held_by_type(change) | {"cell_type": change.kind}, "trusted": change.was_trusted}
    if change.action != ChangeAction.DELETE:
        step["after"] = after.parts[index].text
    if change.keeps_results:
        step["keeps_results"] = True
    elif kept := kept_cell(change):
        # Only the page can say that it trusted them: a file's own word for it counts for nothing.
        step["results"] = in_format_4(kept) | {"trusted": change.was_trusted}
    if change.action == ChangeAction.CREATE:
        restored = json.loads(change.original) if change.original else {}
        if restored.get("outputs"):
            restored["metadata"] = {**(restored.get("metadata") or {}), "trusted": change.was_trusted}
        step["cell"] = {"id": after.parts[index].id, **restored, "cell_type": change.kind, "source": step["after"]}
    return step
