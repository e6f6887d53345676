"""Reads the files of rules and skills. They are sent unasked, and a cloned repository chooses which they are."""

from pathlib import Path

from jupyter_wes.context.data.files import is_data_file
from jupyter_wes.context.redaction import own_keys_masked
from jupyter_wes.syntax.document import Part, UnreadableError, read_document
from jupyter_wes.syntax.sections import shown_lines
from jupyter_wes.workspace.files import Files
from jupyter_wes.workspace.root import Workspace


def require_public(workspace: Workspace, path: str) -> None:
    """A link or an include must not bring what the `read` tool would ask for."""
    if not Files(workspace).includes(path):
        raise UnreadableError("it leads to a file that the project ignores")
    if is_data_file(path):
        raise UnreadableError("it leads to a data file")


def read_masked(workspace: Workspace, file: Path) -> str:
    def shown(part: Part) -> str:
        return "\n".join(shown_lines(file.name, part)) + "\n" * part.text.endswith("\n")

    return own_keys_masked(workspace.home)("\n".join(map(shown, read_document(file).parts)))
