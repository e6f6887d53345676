"""This kernel's chats: one for each notebook, shared by the sidebar and the magic."""

import threading
from pathlib import Path

from jupyter_wes.chat import Chat
from jupyter_wes.workspace.root import Workspace

_chats: dict[tuple[Workspace, str], Chat] = {}
_lock = threading.Lock()


def chat_at(place: Path) -> Chat:
    """`place` is a notebook, or a folder where there is none."""
    workspace = Workspace.find(place)
    key = (workspace, "" if place.is_dir() else workspace.relative(place))
    with _lock:
        if key not in _chats:
            _chats[key] = Chat(*key)
        return _chats[key]
