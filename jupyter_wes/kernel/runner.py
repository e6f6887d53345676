"""JupyterLab as a turn's `Runner`: it runs cells through the front end, in whatever kernel their notebook has."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from jupyter_wes.agent.host import Run
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import in_thread, off_loop
from jupyter_wes.conversation.events import UNDER_WAY, RunState
from jupyter_wes.kernel.editor import LabEditor, OpenDocument
from jupyter_wes.kernel.overhearing import Overheard
from jupyter_wes.kernel.pages import ANSWER_SECONDS, Pages, SilenceError
from jupyter_wes.kernel.places import HELPER_VARIABLE
from jupyter_wes.kernel.scratch import is_scratch
from jupyter_wes.syntax.document import Outputs, Part

_POLL_SECONDS = 0.25
_QUICK_SECONDS = 1.5
_RETURN_SECONDS = 60  # Time for a page to come back.
_RUNS_KEPT = 20


@dataclass
class _Started:
    """`is_lost` once `page`, which began the run, has been reloaded or has closed the notebook."""

    page: str
    cell: Part | None
    heard: Overheard
    last: Run
    answered_at: float = field(default_factory=time.monotonic)
    is_lost: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class PageRunner:
    """A page knows best how its run stands. Once it has lost the run, what was overheard counts."""

    def __init__(self, editor: LabEditor, pages: Pages, notebook: Callable[[], str]) -> None:
        self._editor = editor
        self._pages = pages
        self._notebook = notebook
        self._where: OpenDocument | None = None
        self._started: dict[str, _Started] = {}

    async def run(self, code: str, cell: Part | None, seconds: float, on_change: Callable[[Run], None]) -> Run:
        where = await off_loop("look", self._find)
        if where is None:
            raise WesError("The notebook is no longer open, so nothing can be run in it.")
        starting = asyncio.ensure_future(off_loop("run", partial(self._start, where, code, cell)))
        try:
            run = await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(WesError):  # It starts all the same, and Stop needs its id to end it.
                on_change(await starting)
            raise
        on_change(run)
        return await self._wait(run, partial(self._poll, self._started[run.id]), seconds, on_change, False)

    async def rejoin(self, run_id: str, seconds: float, on_change: Callable[[Run], None]) -> Run | None:
        if (where := await off_loop("look", self._find)) is None:
            return None
        is_code = is_scratch(run_id)
        started = self._started.get(run_id)
        if started is None or not (is_code or started.last.state in UNDER_WAY):  # The user may have begun the cell.
            started = _Started(where.page, None, Overheard(""), Run(run_id, RunState.RUNNING))
        poll = partial(self._poll, started)
        run = await off_loop("poll", poll)
        if run.state in UNDER_WAY:
            return await self._wait(run, poll, seconds, on_change, True)
        return run if is_code else None

    def follower(self, run_id: str) -> Callable[[], Run] | None:
        return partial(self._poll, self._started[run_id]) if run_id in self._started else None

    def is_at(self, run_id: str) -> bool:
        started = self._started.get(run_id)
        return started is not None and started.last.state in UNDER_WAY

    def interrupt(self, run_id: str) -> bool:
        where = self._find()
        is_stopped = bool(where and self._ask(where, "interrupt", id=run_id))
        if is_stopped and run_id in self._started:
            self._started[run_id].heard.was_interrupted = True
        return is_stopped

    def _start(self, where: OpenDocument, code: str, cell: Part | None) -> Run:
        heard = Overheard(code)
        try:
            heard.listen(str(self._ask(where, "kernel")))
            has_wes = HELPER_VARIABLE not in os.environ
            run = Run(self._ask(where, "start", code=code, id=cell and cell.id, has_wes=has_wes), RunState.RUNNING)
        except WesError:
            heard.close()
            raise
        over = [key for key, started in self._started.items() if started.last.state not in UNDER_WAY]
        for key in over[:-_RUNS_KEPT]:
            del self._started[key]
        self._started[run.id] = _Started(where.page, cell, heard, run)
        return run

    async def _wait(
        self, run: Run, poll: Callable[[], Run], seconds: float, on_change: Callable[[Run], None], through_queue: bool
    ) -> Run:
        deadline = time.monotonic() + seconds
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            latest = await off_loop("poll", poll)
            if latest != run:
                run = latest
                on_change(run)
            is_under_way = run.state == RunState.RUNNING or (run.state == RunState.QUEUED and through_queue)
            if time.monotonic() > deadline or not is_under_way:
                return run

    def _poll(self, started: _Started) -> Run:
        """The turn and the watcher may both ask."""
        with started.lock:
            if started.last.state in UNDER_WAY:
                started.last = self._now(started)
                if started.last.state not in UNDER_WAY:
                    started.heard.close()
                    if started.is_lost and started.cell and started.heard.state:
                        in_thread("show", partial(self._restore, started.cell, started.last.outputs), is_lasting=True)
            return started.last

    def _now(self, started: _Started) -> Run:
        last = started.last
        told = None
        try:
            told = self._told(last.id)
            started.answered_at = time.monotonic()
            started.is_lost |= self._where is not None and self._where.page != started.page
        except SilenceError:
            is_over = started.heard.state not in (None, RunState.RUNNING)
            if not is_over and time.monotonic() - started.answered_at < _RETURN_SECONDS:
                return last
            started.is_lost = True
        except WesError:  # The notebook is closed, or the cell deleted.
            started.is_lost = True
        if started.is_lost and started.heard.state:
            return Run(last.id, started.heard.state, started.heard.outputs)
        # A page that has lost a run takes it for finished once the kernel is idle.
        if told is None or (started.is_lost and told.state == RunState.FINISHED):
            return Run(last.id, RunState.UNKNOWN, last.outputs)
        return replace(told, outputs=told.outputs or last.outputs) if started.is_lost else told

    def _told(self, run_id: str) -> Run:
        """What a page says. Once the run is over, that has its images."""
        answer = self._ask_about(run_id, "poll")
        state = RunState(answer["state"])
        return Run(run_id, state, answer["outputs"] if state in UNDER_WAY else self._ask_about(run_id, "outputs"))

    def _restore(self, cell: Part, outputs: Outputs) -> None:
        """Put the outputs under their cell, in the page that comes next."""
        deadline = time.monotonic() + _RETURN_SECONDS
        while time.monotonic() < deadline:
            with suppress(WesError):
                if document := self._editor.look(self._notebook()):
                    if any((part.id, part.text) == (cell.id, cell.text) for part in document.parts):
                        self._editor.show(self._notebook(), cell, outputs)
                    return
            time.sleep(_QUICK_SECONDS)

    def _ask_about(self, run_id: str, op: str) -> Any:
        """Asks where the notebook was last found. It may since have been renamed, or its page reloaded."""
        assert self._where
        try:
            return self._ask(self._where, op, _QUICK_SECONDS, id=run_id)
        except WesError:
            return self._ask(self._find() or self._where, op, id=run_id)

    def _find(self) -> OpenDocument | None:
        found = self._editor.find(self._notebook())
        self._where = found or self._where
        return found

    def _ask(self, where: OpenDocument, op: str, seconds: float = ANSWER_SECONDS, **fields: Any) -> Any:
        return self._pages.ask(where.page, op, seconds, path=where.name, **fields)
