"""This kernel's sessions: one for each notebook, shared by the sidebar and the magic. They follow their project."""

import os
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jupyter_wes.agent.background import BackgroundSettler
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation.moves import follow_move
from jupyter_wes.conversation.projects import open_project
from jupyter_wes.kernel import link, places
from jupyter_wes.kernel.editor import LabEditor
from jupyter_wes.kernel.kernels import PageKernels
from jupyter_wes.kernel.notebooks import last_command
from jupyter_wes.kernel.runner import PageRunner
from jupyter_wes.workspace.platforms import real_place
from jupyter_wes.workspace.records import all_records
from jupyter_wes.workspace.root import Workspace, wes_home

_sessions: list[Session] = []
_settlers: dict[tuple[Path, str], BackgroundSettler] = {}  # By home and key.
_lock = threading.RLock()


def session_at(place: Path) -> Session:
    """`place` is a notebook, or a folder where there is none."""
    workspace, notebook = _opened(place)
    with _lock:
        ours = [each for each in _sessions if each.workspace.home == workspace.home]
        same = [each for each in ours if (each.workspace.key, each.notebook) == (workspace.key, notebook)]
        here = [each for each in ours if _place_of(each) == workspace.root / notebook]
        if session := next(iter(same or here), None):
            _put(session, workspace, notebook)
        else:
            session = Session(workspace, notebook)
            session.host = Host(last_command=last_command)
            _sessions.append(session)
            _look_after(session)
        _connect(session)
        return session


def relocate(session: Session) -> None:
    """A chat stays open while its project is moved, or gets another root."""
    with suppress(WesError), _lock:  # If its folder is gone, its history can still be read.
        _put(session, *_opened(_place_of(session)))
        _connect(session)


def follow_rename(old: Path, new: Path) -> None:
    """A renamed notebook keeps its live session, so that a running turn can still be watched and stopped."""
    follow_move(old, new)  # The server does too, but perhaps a moment later.
    if not old.exists() or old.samefile(new):
        with _lock:
            for session in _sessions:
                if _place_of(session) == real_place(old.parent) / old.name:
                    _put(session, *_opened(new))


def _opened(place: Path) -> tuple[Workspace, str]:
    place = _after_a_move(place)
    workspace = open_project(place)
    return workspace, "" if place.is_dir() else workspace.relative(place)


def _after_a_move(place: Path) -> Path:
    """A kernel keeps the old path when its project is moved with `mv`, but its current folder goes along."""
    if place.exists() or (place.suffix == ".ipynb" and place.parent.is_dir()):
        return place
    if places.HELPER_VARIABLE not in os.environ:
        with suppress(OSError, WesError):
            Workspace.find(Path.cwd())
    real = real_place(place)
    for record in all_records(wes_home()):
        for former in record.former_roots:
            if real.is_relative_to(former) and (moved := record.root / real.relative_to(former)).exists():
                return moved
    return place


def _place_of(session: Session) -> Path:
    return session.workspace.root / session.notebook


def _put(session: Session, workspace: Workspace, notebook: str) -> None:
    before = session.workspace
    session.move_to(workspace, notebook)
    if session.workspace != before:
        session.host = replace(session.host, editor=None)
        _look_after(session)


def _look_after(session: Session) -> None:
    workspace = session.workspace
    key = (workspace.home, workspace.key)
    if key not in _settlers:
        _settlers[key] = BackgroundSettler(workspace, os.environ.get(places.SERVER_STARTED_VARIABLE, ""))
    _settlers[key].watch(session)


def _connect(session: Session) -> None:
    if session.host.editor is None and (pages := link.pages()):
        editor = LabEditor(session.workspace, pages)
        runner = PageRunner(editor, pages, lambda: session.notebook)
        session.host = replace(
            session.host,
            editor=editor,
            runner=runner,
            kernels=PageKernels(editor, pages, session),
            is_attended=editor.is_attended,
            notebook_path=lambda: session.notebook,
        )
