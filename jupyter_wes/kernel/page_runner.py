"""Runs cells through the front end, in whatever kernel their notebook has."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from jupyter_wes.agent.hands import Run
from jupyter_wes.errors import WesError
from jupyter_wes.kernel.desk import OpenDocument, PageDesk
from jupyter_wes.kernel.pages import ANSWER_SECONDS, Pages, SilenceError
from jupyter_wes.syntax.document import Part
from jupyter_wes.threads import off_loop

_POLL_SECONDS = 0.25
_QUICK_SECONDS = 1.5


class PageRunner:
    def __init__(self, desk: PageDesk, pages: Pages, notebook: Callable[[], str]) -> None:
        self._desk = desk
        self._pages = pages
        self._notebook = notebook
        self._where: OpenDocument | None = None

    async def run(self, code: str, cell: Part | None, seconds: float, on_change: Callable[[Run], None]) -> Run:
        where = await off_loop("look", self._find)
        if where is None:
            raise WesError("The notebook is no longer open, so nothing can be run in it.")
        start = partial(self._ask, where, "start", code=code, id=cell and cell.id)
        starting = asyncio.ensure_future(off_loop("run", start))
        try:
            run_id = await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(WesError):  # It starts all the same, and Stop needs its id to end it.
                on_change(Run(await starting, "running"))
            raise
        on_change(run := Run(run_id, "running"))
        return await self._wait(run, seconds, on_change)

    async def rejoin(self, run_id: str, seconds: float, on_change: Callable[[Run], None]) -> Run | None:
        if await off_loop("look", self._find) is None:
            return None
        run = await off_loop("poll", partial(self._poll, Run(run_id, "running")))
        if run.state in ("running", "queued"):
            return await self._wait(run, seconds, on_change, leaves_queue=True)
        return run if run_id.startswith("code:") else None

    def interrupt(self, run_id: str) -> bool:
        where = self._find()
        return bool(where and self._ask(where, "interrupt", id=run_id))

    async def _wait(
        self, run: Run, seconds: float, on_change: Callable[[Run], None], leaves_queue: bool = False
    ) -> Run:
        deadline = time.monotonic() + seconds
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if (latest := await off_loop("poll", partial(self._poll, run))) != run:
                on_change(run := latest)
            if time.monotonic() > deadline or not (run.state == "running" or (run.state == "queued" and leaves_queue)):
                break
        if run.state in ("finished", "failed"):
            with suppress(SilenceError):  # With its images.
                return Run(run.id, run.state, await off_loop("poll", partial(self._ask_about, run, "outputs")))
        return run

    def _poll(self, last: Run) -> Run:
        try:
            answer = self._ask_about(last, "poll")
        except SilenceError:
            return last
        return Run(last.id, answer["state"], answer["outputs"])

    def _ask_about(self, run: Run, op: str) -> Any:
        """Asks where the notebook was last found. It may since have been renamed, or its page reloaded."""
        assert self._where
        try:
            return self._ask(self._where, op, _QUICK_SECONDS, id=run.id)
        except WesError:
            return self._ask(self._find() or self._where, op, id=run.id)

    def _find(self) -> OpenDocument | None:
        found = self._desk.find(self._notebook())
        self._where = found or self._where
        return found

    def _ask(self, where: OpenDocument, op: str, seconds: float = ANSWER_SECONDS, **fields: Any) -> Any:
        return self._pages.ask(where.page, op, seconds, path=where.name, **fields)
