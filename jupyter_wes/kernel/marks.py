"""Answers the pages' questions about cells that are out of date, and tells them when their marks change.

One thread does both, beside any running cell. It sends nothing unless it is asked or a mark changes, so an idle kernel
stays idle for a culler. `labextension/src/stale/journal.ts` is the other end.
"""

import json
import os
import queue
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import fair_share, in_thread
from jupyter_wes.kernel import places
from jupyter_wes.kernel.journal import modules, recorder
from jupyter_wes.kernel.pages import Message
from jupyter_wes.notebook.journal import Kind
from jupyter_wes.notebook.staleness import Staleness
from jupyter_wes.widgets.page_answers import QUESTIONS, Situation, marks_of

_LOOK_SECONDS = 0.15
_LONGEST_REST_SECONDS = 5.0
# How many times as long as a look took the next one waits. Cells that are running then lose at most a fiftieth.
_REST_AFTER_RUN = 50
_REST_OTHERWISE = 10
_MOST_VIEWS = 16  # A tab that crashes does not say that it has gone.


@dataclass
class _View:
    """A notebook as one panel has it. `order` has None for a cell that is not code."""

    order: list[str | None] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    is_watched: bool = False
    marks: list[Message] | None = None  # As it was last told.
    files: set[str] = field(default_factory=set)


class Marks:
    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._requests: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
        self._views: dict[str, _View] = {}  # The last to ask comes last.
        self._seen_runs: tuple[int, set[str]] | None = None
        self._seen_files: dict[str, tuple[int, ...]] = {}
        in_thread("marks", self._work, is_lasting=True)

    def ask(self, request: str, text: str) -> None:
        self._requests.put((request, text))

    def _work(self) -> None:
        next_look = 0.0
        while True:
            is_watching = any(view.is_watched for view in self._views.values())
            try:
                request, text = self._requests.get(
                    timeout=max(0, next_look - time.monotonic()) if is_watching else None
                )
            except queue.Empty:
                with fair_share():
                    next_look = self._look() + time.monotonic()
            else:
                with fair_share():
                    self._deliver({"type": "assessed", "request": request}, self._reply(text))
                next_look = min(next_look, time.monotonic() + _LOOK_SECONDS)

    def _reply(self, text: str) -> Message:
        try:
            asked = json.loads(text)
            view = self._views.pop(asked["view"], None)
            question = asked["question"]
            if question["ask"] == "close":
                return {"result": None}
            view = _updated(view, asked)
            if view is None:
                return {"lacks_cells": True}
            self._views[asked["view"]] = view
            if len(self._views) > _MOST_VIEWS:
                del self._views[next(iter(self._views))]
            result = QUESTIONS[question["ask"]].run(_situation(view), question)
        except Exception as error:
            return {"error": _words(error)}
        if question["ask"] == "marks":
            view.marks = result
        return {"result": result}

    def _look(self) -> float:
        """Tells the views whose marks a run or a file has changed. Returns how long to rest."""
        started = time.thread_time()
        journal = recorder.current()
        watched = {id: view for id, view in self._views.items() if view.is_watched}
        runs = (journal.runs[-1].number, journal.running) if journal and journal.runs else None
        files = {path: _stamp(path) for view in watched.values() for path in view.files}
        has_run = runs != self._seen_runs
        if has_run or files != self._seen_files:
            self._seen_runs = runs
            self._seen_files = files
            for id, view in watched.items():
                self._tell(id, view)
        rest = (time.thread_time() - started) * (_REST_AFTER_RUN if has_run else _REST_OTHERWISE)
        return min(max(rest, _LOOK_SECONDS), _LONGEST_REST_SECONDS)

    def _tell(self, id: str, view: _View) -> None:
        try:
            marks = marks_of(_situation(view))
        except Exception as error:
            view.is_watched = False  # Until its page asks again.
            self._deliver({"type": "marks", "view": id}, {"error": _words(error)})
            return
        if marks != view.marks:
            view.marks = marks
            self._deliver({"type": "marks", "view": id}, {"result": marks})

    def _deliver(self, address: Message, answer: Message) -> None:
        try:
            self._send(address | answer)
        except UnicodeError:  # Half of an emoji in a cell, say. It must not end this thread.
            self._send(address | {"error": "A cell holds a character that is not valid Unicode."})


def _updated(view: _View | None, asked: Message) -> _View | None:
    """None if the page has left out what it wrongly believes to be here."""
    if view is None and "order" not in asked:
        return None
    view = view or _View()
    view.order = asked.get("order", view.order)
    known = view.sources | asked["sources"]
    if any(id is not None and id not in known for id in view.order):
        return None
    view.sources = {id: known[id] for id in view.order if id is not None}
    view.is_watched = asked["is_watched"]
    return view


def _situation(view: _View) -> Situation:
    journal = recorder.current()
    if journal is None:
        raise WesError("This kernel keeps no journal of its runs.")
    positions = {id: position for position, id in enumerate(view.order, 1) if id is not None}
    cells = [(position, id, view.sources[id]) for id, position in positions.items()]

    def assess(reached: int) -> Staleness:
        staleness = journal.assess(cells, reached)
        runs = [state.run for state in staleness.states.values() if state.run]
        read = {subject for run in runs for subject in run.reads if subject.kind in (Kind.FILE, Kind.CODE)}
        view.files = journal.signs_of(read)
        return staleness

    folder = places.start.folder
    return Situation(
        positions,
        assess,
        folder,
        modules.changed,
        modules.RELOAD_CODE,
        journal.running,
        has_values=True,
        acting_reload=modules.acting_reload,
    )


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _words(error: Exception) -> str:
    return str(error) if isinstance(error, WesError) else f"Wes has failed with {error!r}."
