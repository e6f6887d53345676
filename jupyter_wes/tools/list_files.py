"""The `list_files` tool."""

from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.tools.toolbox import Toolbox

SPEC = ToolSpec(
    "list_files",
    "List the project's files.",
    {
        "type": "object",
        "properties": {"path": {"type": "string", "description": "a folder, or a glob such as *.ipynb"}},
    },
)


def run(box: Toolbox, path: str | None = None) -> str:
    found = sorted(box.paths(path), key=lambda name: (name.count("/"), name))
    return box.listing(found, "narrow the path") or "No files match."
