"""This kernel's sessions: one for each notebook, shared by the sidebar and the magic."""

import os
import threading
from dataclasses import replace
from pathlib import Path

from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.kernel import link
from jupyter_wes.kernel.editor import LabEditor, PageRunner
from jupyter_wes.kernel.notebooks import last_command
from jupyter_wes.kernel.places import SERVER_STARTED_VARIABLE
from jupyter_wes.workspace.root import Workspace

_sessions: dict[tuple[Workspace, str], Session] = {}
_settlers: dict[Workspace, BackgroundSettler] = {}
_lock = threading.Lock()


def session_at(place: Path) -> Session:
    """`place` is a notebook, or a folder where there is none."""
    workspace = Workspace.find(place)
    key = (workspace, "" if place.is_dir() else workspace.relative(place))
    with _lock:
        if key not in _sessions:
            _sessions[key] = Session(*key)
            _sessions[key].host = Host(last_command=last_command)
            if workspace not in _settlers:
                _settlers[workspace] = BackgroundSettler(workspace, os.environ.get(SERVER_STARTED_VARIABLE, ""))
            _settlers[workspace].watch(_sessions[key])
        session = _sessions[key]
        if session.host.editor is None and (pages := link.pages()):
            editor = LabEditor(workspace, pages)
            runner = PageRunner(editor, pages, lambda: session.notebook)
            session.host = replace(
                session.host,
                editor=editor,
                runner=runner,
                is_attended=editor.is_attended,
                notebook_path=lambda: session.notebook,
            )
        return session


def move_session(old: Path, new: Path) -> None:
    """A renamed notebook keeps its live session, so that a running turn can still be watched and stopped."""
    workspace = Workspace.find(new)
    if old.parent.is_dir() and (not old.exists() or old.samefile(new)) and Workspace.find(old) == workspace:
        with _lock:
            if session := _sessions.pop((workspace, workspace.former(old)), None):
                session.notebook = workspace.relative(new)
                _sessions[workspace, session.notebook] = session
