"""The chat as an anywidget. HTML is drawn here, and only the blocks that changed are sent."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anywidget
import traitlets

from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.chat import Chat
from jupyter_wes.errors import WesError
from jupyter_wes.imports import guarded
from jupyter_wes.providers.choose import choose_provider
from jupyter_wes.threads import in_thread
from jupyter_wes.widgets.html import render, static_text, turn_parts
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.workspace.settings import load_settings

_FRAME_SECONDS = 0.06
_ELSEWHERE_SECONDS = 0.5  # How often to look at a turn that another process is running.


class ChatWidget(anywidget.AnyWidget):
    _esm = static_text("chat.js")
    _css = static_text("turn.css") + static_text("chat.css")
    draft_key = traitlets.Unicode().tag(sync=True)

    def __init__(self, chat: Chat, host_for: Callable[[Any], NotebookHost | None]) -> None:
        """`host_for` is given the notebook that the front end sends along with a question."""
        super().__init__(draft_key=f"{chat.workspace.state.name}/{chat.notebook}")
        self.chat = chat
        self._host_for = host_for
        self._drawn: list[dict[str, str]] = []
        self._drawn_conversation: str | None = None
        self._redraw_all = True
        self._is_stale = threading.Event()
        self._painter = threading.Lock()
        chat.listeners.append(lambda event: self._invalidate())
        self.on_msg(lambda widget, content, buffers: self.receive(content))

    @guarded()
    def receive(self, message: dict[str, Any]) -> None:
        """Never blocks for long: Stop arrives by the same way."""
        action, error = message.get("action"), ""
        try:
            if action == "sync":
                self._redraw_all = True
                self._invalidate()
                self.chat.refresh()
            elif action == "warm_up":
                in_thread("import", self._warm_up)
            elif action == "ask":
                self.chat.ask(str(message.get("text")), self._host_for(message.get("notebook")))
            elif action == "retry":
                self.chat.retry(self._host_for(message.get("notebook")))
            elif action == "stop":
                self.chat.stop()
            elif action == "new":
                self.chat.start_new()
        except WesError as problem:
            error = str(problem)
        self.send({"type": "done", "id": message.get("id"), "error": error})

    def _warm_up(self) -> None:
        provider = choose_provider(load_settings(self.chat.workspace.home), self.chat.workspace.home)
        if not provider.missing_setup:
            provider.warm_up()

    def _invalidate(self) -> None:
        self._is_stale.set()
        if self._painter.acquire(blocking=False):
            in_thread("draw", self._paint)

    def _paint(self) -> None:
        try:
            while self._is_stale.is_set():
                self._is_stale.clear()
                elsewhere = self.chat.is_busy_elsewhere
                self.send(self._frame(elsewhere))
                time.sleep(_ELSEWHERE_SECONDS if elsewhere else _FRAME_SECONDS)
                if elsewhere:
                    self.chat.refresh()
        finally:
            self._painter.release()
        if self._is_stale.is_set():
            self._invalidate()

    def _frame(self, elsewhere: bool) -> dict[str, Any]:
        chat = self.chat
        with chat.lock:
            turns, running = chat.transcript.turns, chat.running
            whole = self._redraw_all or self._drawn_conversation != chat.conversation
            if whole:
                self._redraw_all, self._drawn, self._drawn_conversation = False, [], chat.conversation
            changes = []
            for index in range(max(len(self._drawn) - 1, 0), len(turns)):
                is_last = index == len(turns) - 1
                is_open = is_last and turns[index].end is None and (running or elsewhere)
                parts = turn_parts(turns[index], running=is_open, interactive=True, is_last=is_last)
                before = self._drawn[index] if index < len(self._drawn) else {}
                self._drawn[index : index + 1] = [parts]
                changed = {key: html for key, html in parts.items() if before.get(key) != html}
                changes.append({"index": index, "keys": list(parts), "html": changed})
            meter = Meter.of(
                [turn for turn in turns if turn.end or not (running or elsewhere) or turn is not turns[-1]]
            )
        model = ""
        with suppress(WesError):  # The next turn reports a faulty setting in full.
            model = load_settings(chat.workspace.home).model_name
        return {
            "type": "frame",
            "title": chat.notebook or "No notebook",
            "subtitle": " · ".join(filter(None, [chat.workspace.name, model])),
            "running": running,
            "count": len(self._drawn),
            "turns": changes,
            "total": render("meter", "meter", meter, "Conversation") if meter.spending.requests else "",
        }
