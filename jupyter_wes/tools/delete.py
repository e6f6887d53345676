"""The `delete` tool."""

from jupyter_wes.editing.changes import Change, ConflictError
from jupyter_wes.editing.proposing import propose_delete
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import Document, source_digest
from jupyter_wes.syntax.sections import shown_lines
from jupyter_wes.tools.workbench import Workbench

SPEC = ToolSpec(
    "delete",
    "Delete a file, or with cell and its first_line a notebook's cell. Positions shift with each deletion.",
    {
        "type": "object",
        "properties": {"path": {"type": "string"}, "cell": {"type": "integer"}, "first_line": {"type": "string"}},
        "required": ["path"],
    },
)


async def run(bench: Workbench, path: str, cell: int | None = None, first_line: str = "") -> str:
    given, path = path, bench.box.path_of(path)
    if (bench.box.workspace.root / given).is_symlink() and cell is None:
        raise WesError(f"{given} is a link. Deleting it here would delete the file that it leads to.")
    if cell is None and bench.box.notebook and path == bench.box.notebook.path:
        raise WesError("That is the notebook that the user is asking from. Name a cell.")

    def propose(document: Document | None) -> list[Change]:
        if document is None:
            raise WesError(f"There is no file {path}.")
        seen = bench.box.seen.get(path, document)
        if cell is None:
            if source_digest(seen) != source_digest(document) or _differs_from_sent(bench, path, document):
                raise ConflictError(f"{path} has changed since you read it.")
            return [propose_delete(path, document)]
        part = bench.meant_cell(path, document, cell)
        if part.text != seen.parts[cell - 1].text:
            raise ConflictError(f"cell {cell} of {path} has changed since you saw it.")
        if _first_line(part.text) != _first_line(first_line):
            others = [str(p.cell) for p in seen.parts if _first_line(p.text) == _first_line(first_line)]
            hint = f" That line begins cell {' and '.join(others[:5])}." if others and first_line else ""
            raise WesError(f"Not deleted: the first_line of cell {cell} is {_first_line(part.text)[:100]!r}.{hint}")
        return [propose_delete(path, document, part.cell)]

    report = await bench.change(path, "Delete {place}", propose)
    what = f"{path}." if cell is None else f"cell {cell} of {path}. The cells below moved up by 1."
    return f"Deleted {what}\n{report}".strip()


def _differs_from_sent(bench: Workbench, path: str, document: Document) -> bool:
    """From what an earlier turn showed of the file, unless the model has met it since."""
    for turn in reversed([] if path in bench.box.seen else bench.model.transcript.turns):
        if path in turn.changed_paths:
            break
        if items := [item for item in turn.items if item.path == path and item.is_whole and item.name == path]:
            part = document.part(items[-1].cell)
            return part is None or items[-1].text != "\n".join(shown_lines(path, part))
    return False


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()
