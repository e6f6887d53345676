"""JupyterLab as a turn's `Kernels`: it opens other notebooks to run there, and restarts the notebook's own kernel."""

import asyncio
import posixpath
import time
from contextlib import suppress
from functools import partial

from jupyter_wes.agent.host import Runner
from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread, off_loop
from jupyter_wes.conversation.events import Outcome
from jupyter_wes.kernel.editor import LabEditor, OpenDocument
from jupyter_wes.kernel.pages import Pages
from jupyter_wes.kernel.runner import PageRunner

_START_SECONDS = 60
_LOOK_SECONDS = 0.1


class PageKernels:
    def __init__(self, editor: LabEditor, pages: Pages, session: Session) -> None:
        self._editor = editor
        self._pages = pages
        self._session = session
        self._runners: dict[str, PageRunner] = {}

    async def runner_in(self, path: str) -> Runner:
        if await off_loop("look", partial(self._editor.find, path)) is None:
            await off_loop("open", partial(self._open, path))
        deadline = time.monotonic() + _START_SECONDS
        while not await off_loop("look", partial(self._has_kernel, path)):
            if time.monotonic() > deadline:
                raise WesError(f"Not run: {path} has no kernel. Ask the user to open it and choose one.")
            await asyncio.sleep(_LOOK_SECONDS)
        return self._runners.setdefault(path, PageRunner(self._editor, self._pages, lambda: path))

    def runner_with(self, run_id: str) -> Runner | None:
        return next((runner for runner in list(self._runners.values()) if runner.is_at(run_id)), None)

    def restart(self) -> None:
        self._ask("restart", ticket=None)

    def restart_after_turn(self, ticket: str) -> None:
        self._own()
        in_thread("restart", partial(self._restart_once_paused, ticket))

    def has_restarted(self, ticket: str) -> bool:
        return bool(self._ask("restarted", ticket=ticket))

    def _restart_once_paused(self, ticket: str) -> None:
        """By then the log holds all of the turn, and its lock is free."""
        session = self._session
        while session.running:
            time.sleep(_LOOK_SECONDS)
        with suppress(WesError):  # The turn stays paused, and Retry asks again.
            turns = session.transcript.turns
            if turns and turns[-1].end and turns[-1].end.outcome == Outcome.PAUSED and not session.unsaved:
                self._ask("restart", ticket=ticket)

    def _open(self, path: str) -> None:
        own = self._own()
        way = posixpath.relpath(f"/{path}", posixpath.dirname(f"/{own.path}"))
        name = posixpath.normpath(posixpath.join(posixpath.dirname(own.name), way))
        if name.startswith("../"):
            raise WesError(f"Not run: {path} is outside the folder that Jupyter serves. Use shell.")
        self._ask("open", other=name)

    def _has_kernel(self, path: str) -> bool:
        where = self._editor.find(path)
        return bool(where and self._pages.ask(where.page, "kernel", path=where.name))

    def _own(self) -> OpenDocument:
        if (where := self._editor.find(self._session.notebook)) is None:
            raise WesError(f"Not done: no page has {self._session.notebook} open. Ask the user to open it again.")
        return where

    def _ask(self, op: str, **fields: str | None) -> object:
        where = self._own()
        return self._pages.ask(where.page, op, _START_SECONDS, path=where.name, **fields)
