"""The `insert_cells` tool."""

from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.new_notebooks import saved_kernel
from jupyter_wes.editing.proposing import propose_insert
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import Document, clean_text, is_notebook
from jupyter_wes.tools.workbench import Workbench

SPEC = ToolSpec(
    "insert_cells",
    "Add cells to the user's notebook, or to a new or other one at path.",
    {
        "type": "object",
        "properties": {
            "after": {"type": "integer", "description": "a cell's position; 0 is the top"},
            "sources": {"type": "array", "items": {"type": "string"}},
            "kind": {"type": "string", "enum": ["code", "markdown"]},
            "path": {"type": "string"},
        },
        "required": ["after", "sources"],
    },
)


async def run(bench: Workbench, after: int, sources: list[str], kind: str = "code", path: str | None = None) -> str:
    notebook = bench.notebook_path(path)
    if not (sources and is_notebook(notebook)):
        raise WesError(f"{notebook} is not a notebook." if sources else "Give the text of at least one cell.")
    # Calls of one reply that name the same cell mean "one after the other", not "each in front of the last".
    anchor = (notebook, after, len(bench.model.transcript.turns[-1].requests))
    position = bench.last_insert[1] if bench.last_insert and bench.last_insert[0] == anchor else after

    def propose(document: Document | None) -> list[Change]:
        now = bench.meant_cell(notebook, document, position).cell if document and position else position
        kernel = None if document else _users_kernel(bench)
        return propose_insert(notebook, document, now or 0, [clean_text(source) for source in sources], kind, kernel)

    count = "a cell" if len(sources) == 1 else f"{len(sources)} cells"
    report = await bench.change(notebook, f"Add {count} to {{path}}", propose)
    first, last = position + 1, position + len(sources)
    bench.last_insert = (anchor, last)
    cells = f"cell {first}" if first == last else f"cells {first} to {last}"
    return f"Added {cells} to {notebook}, not yet run. The cells below moved down by {len(sources)}.\n{report}".strip()


def _users_kernel(bench: Workbench) -> dict[str, str] | None:
    """The model writes for the language and the packages of the notebook that it is asked from."""
    own = bench.box.notebook
    return saved_kernel(bench.box.workspace.locate(own.path), own.document.language) if own else None
