"""The `list_files` tool."""

from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.tools.toolbox import SKIP, Toolbox

SPEC = ToolSpec(
    "list_files",
    "List the project's files, or those under a path or glob.",
    {
        "type": "object",
        "properties": {"path": {"type": "string", "description": "a folder, or a glob such as *.ipynb"}, **SKIP},
    },
)


def run(box: Toolbox, path: str | None = None, skip: int = 0) -> str:
    found = sorted(box.paths(path), key=lambda name: (name.count("/"), name))
    return box.listing(found, skip) or "No files match."
