"""What a request may learn of the server's files."""

import os
from pathlib import Path

from jupyter_core.paths import is_hidden

from jupyter_wes.base.errors import WesError
from jupyter_wes.workspace.root import Workspace


class NotServedError(WesError):
    def __init__(self) -> None:
        super().__init__("There is no such file or folder on this server.")


def served_workspace(root: Path, path: str, allow_hidden: bool) -> Workspace | None:
    """The workspace around one of the server's paths. None behind a link that leaves the root, whatever is there."""
    root = root.resolve()
    place = root / path.strip("/")
    if "\0" in path or ".." in place.parts or not place.is_relative_to(root):
        raise NotServedError
    # A link to a file counts as being where it is, as it does for the chat.
    folder = Path(os.path.realpath(place if os.path.isdir(place) else place.parent))  # noqa: PTH112 (never raises)
    if not folder.is_relative_to(root):
        return None
    if not os.path.exists(place):  # noqa: PTH110
        raise NotServedError
    if not allow_hidden and any(is_hidden(str(each), str(root)) for each in (place, folder)):
        raise NotServedError
    return Workspace.find(folder)


def without_places(message: str, workspace: Workspace) -> str:
    """Like Jupyter's own errors, ours do not say where on the machine things are."""
    names = {str(workspace.home): "WES_HOME", str(workspace.root): workspace.name}
    for place in sorted(names, key=len, reverse=True):
        message = message.replace(place, names[place])
    return message
