"""The `edit` tool."""

from contextlib import suppress

from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.disk import has_other_names
from jupyter_wes.editing.proposing import NoMatchError, propose_edit
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import Document, clean_text, is_notebook
from jupyter_wes.tools.workbench import Workbench

_DETACHED = " It was a hard link: its other names may keep the old text."
SPEC = ToolSpec(
    "edit",
    "Replace old by new in a file, or in a notebook's cell. old must occur once. Without old, create the file.",
    {
        "type": "object",
        "properties": {
            "path": {"type": "string"},
            "old": {"type": "string"},
            "new": {"type": "string"},
            "cell": {"type": "integer", "description": "if old is in several"},
        },
        "required": ["path"],
    },
)


async def run(bench: Workbench, path: str, old: str = "", new: str = "", cell: int | None = None) -> str:
    path, old, new = bench.box.path_of(path), clean_text(old), clean_text(new)
    is_new = not (bench.box.workspace.root / path).exists()
    cell = cell if is_notebook(path) else None

    def propose(document: Document | None) -> list[Change]:
        position = bench.meant_cell(path, document, cell).cell if document and cell is not None else cell
        try:
            return [propose_edit(path, document, old, new, position)]
        except NoMatchError as error:
            if _was_there(bench, path, old):
                raise ConflictError(f"that text of {path} has changed since you read it. {error}") from error
            raise

    detached = _DETACHED * has_other_names(bench.box.workspace.root / path)
    report = await bench.change(path, "Create {place}" if is_new else "Edit {place}", propose)
    return f"{'Created' if is_new else 'Changed'} {path}.{detached}\n{report}".strip()


def _was_there(bench: Workbench, path: str, old: str) -> bool:
    if path in bench.box.seen:
        with suppress(WesError):
            return bool(propose_edit(path, bench.box.seen[path], old, ""))
    return any(item.path == path and old in item.text for item in bench.model.transcript.sent_items)
