"""This kernel's chats: one for each notebook, shared by the sidebar and the magic."""

import os
import threading
from pathlib import Path

from jupyter_wes.agent.hands import Hands
from jupyter_wes.chat import Chat
from jupyter_wes.keeper import Keeper
from jupyter_wes.kernel import link
from jupyter_wes.kernel.desk import PageDesk
from jupyter_wes.kernel.page_runner import PageRunner
from jupyter_wes.kernel.places import SERVER_STARTED_VARIABLE
from jupyter_wes.workspace.root import Workspace

_chats: dict[tuple[Workspace, str], Chat] = {}
_keepers: dict[Workspace, Keeper] = {}
_lock = threading.Lock()


def chat_at(place: Path) -> Chat:
    """`place` is a notebook, or a folder where there is none."""
    workspace = Workspace.find(place)
    key = (workspace, "" if place.is_dir() else workspace.relative(place))
    with _lock:
        if key not in _chats:
            _chats[key] = Chat(*key)
            _keepers.setdefault(workspace, Keeper(workspace, os.environ.get(SERVER_STARTED_VARIABLE, ""))).watch(
                _chats[key]
            )
        chat = _chats[key]
        if chat.hands.desk is None and (pages := link.pages()):
            desk = PageDesk(workspace, pages)
            runner = PageRunner(desk, pages, lambda: chat.notebook)
            chat.hands = Hands(desk, runner, desk.is_attended, notebook=lambda: chat.notebook)
        return chat


def move_chat(old: Path, new: Path) -> None:
    """A renamed notebook keeps its live chat, so that a running turn can still be watched and stopped."""
    workspace = Workspace.find(new)
    if old.parent.is_dir() and (not old.exists() or old.samefile(new)) and Workspace.find(old) == workspace:
        with _lock:
            if chat := _chats.pop((workspace, workspace.former(old)), None):
                chat.notebook = workspace.relative(new)
                _chats[workspace, chat.notebook] = chat
