"""The chat as an anywidget. HTML is drawn here, and only the blocks that changed are sent."""

import threading
import time
from contextlib import suppress
from typing import Any

import anywidget
import traitlets

from jupyter_wes.agent.catalogue import Catalogue
from jupyter_wes.chat import Chat
from jupyter_wes.errors import WesError
from jupyter_wes.imports import guarded
from jupyter_wes.providers.choose import choose_provider
from jupyter_wes.providers.listings import known_models
from jupyter_wes.slash import is_command
from jupyter_wes.threads import in_thread
from jupyter_wes.widgets.actions import Actions, Message
from jupyter_wes.widgets.html import render, static_text, turn_parts
from jupyter_wes.widgets.memory_actions import MemoryActions
from jupyter_wes.widgets.memory_view import SettlementView, fresh_start_offer
from jupyter_wes.widgets.meter import Meter
from jupyter_wes.workspace.settings import EFFORTS

# These are quick and must keep their order; the others get a thread, so that Stop never waits.
_IN_ORDER = ("sync", "ask", "retry", "stop", "new", "choose")
_FRAME_SECONDS = 0.06
_ELSEWHERE_SECONDS = 0.5  # How often to look at a turn that another process is running.


class ChatWidget(anywidget.AnyWidget):
    _esm = static_text("chat.js")
    _css = static_text("turn.css") + static_text("chat.css")
    draft_key = traitlets.Unicode().tag(sync=True)

    def __init__(self, chat: Chat, actions: Actions) -> None:
        super().__init__(draft_key=f"{chat.workspace.state.name}/{chat.notebook}")
        self.chat = chat
        self._actions = actions
        self._memory_actions = MemoryActions(chat)
        self._drawn: list[dict[str, str]] = []
        self._drawn_conversation: str | None = None
        self._totalled: tuple[int, int] | None = None
        self._redraw_all = True
        self._is_stale = threading.Event()
        self._painter = threading.Lock()
        chat.listeners.append(lambda event: self._invalidate())
        self.on_msg(lambda widget, content, buffers: self.receive(content))

    @guarded()
    def receive(self, message: Message) -> None:
        """Never blocks for long: Stop arrives by the same way."""
        name = str(message.get("action"))
        name = "command" if name == "ask" and is_command(str(message.get("text"))) else name
        if name in _IN_ORDER:
            self._answer(name, message)
        else:
            in_thread("action", lambda: self._answer(name, message))

    def _answer(self, name: str, message: Message) -> None:
        try:
            owner = self._memory_actions if hasattr(MemoryActions, name) else self._actions
            reply = (self._sync if name == "sync" else getattr(owner, name.lstrip("_")))(message) or {}
            if name == "command" or owner is self._memory_actions:  # Any turn may show a memory that has changed.
                self._sync(message)
        except WesError as error:
            reply = {"error": str(error)}
        except Exception as error:  # The front end waits for a reply. Only the kind is told: a key may be in the rest.
            reply = {"error": f"Wes failed unexpectedly ({type(error).__name__})."}
        self.send({"type": "done", "id": message.get("id"), **reply})

    def _sync(self, _: Message) -> None:
        self._redraw_all = True
        self._invalidate()
        self.chat.refresh()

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
                is_open = is_last and turns[index].end is None and (chat.activity == "turn" or elsewhere)
                parts = turn_parts(turns[index], chat.workspace, running=is_open, interactive=True, is_last=is_last)
                before = self._drawn[index] if index < len(self._drawn) else {}
                self._drawn[index : index + 1] = [parts]
                changed = {key: html for key, html in parts.items() if before.get(key) != html}
                changes.append({"index": index, "keys": list(parts), "html": changed})
            over = turns[:-1] if (running or elsewhere) and turns and turns[-1].end is None else turns
            total, state = None, (len(over), sum(len(turn.requests) + turn.spending.usage.output for turn in over[-1:]))
            if whole or state != self._totalled:
                self._totalled = state
                total = (
                    render("meter", "conversation_meter", Meter.of(over), True) if any(t.requests for t in over) else ""
                )
        return {
            "type": "frame",
            "title": chat.notebook or "No notebook",
            "subtitle": chat.workspace.name,
            "running": running,
            "count": len(self._drawn),
            "turns": changes,
            "total": total,
            "intro": self._intro(),
            "outro": self._outro(),
            "setup": None if running and not whole else self._setup(),
        }

    def _intro(self) -> str | None:
        """A new conversation shows what the last one left to memory."""
        chat = self.chat
        if chat.running:
            return None
        with suppress(WesError):
            last = Catalogue(chat.workspace).last_settlement() if len(chat.transcript.turns) <= 1 else None
            if last and last[0] != chat.conversation:
                view = SettlementView.of(chat.workspace, last[1])
                return render("memory", "settlement", view, True, " from an earlier chat") if last[1].added else ""
        return ""

    def _outro(self) -> str:
        chat = self.chat
        if chat.running:
            return "" if chat.activity == "turn" else render("turn", "working", f"The {chat.activity} is under way…")
        with suppress(WesError):
            if offer := fresh_start_offer(chat.transcript, chat.settings):
                return render("memory", "offer", offer, True)
        return ""

    def _setup(self) -> dict[str, Any] | None:
        with suppress(WesError):  # The next turn reports a faulty setting in full.
            settings, home = self.chat.settings, self.chat.workspace.home
            return {
                "model": settings.prefixed_model,
                "models": known_models(settings, home),
                "effort": settings.effort or "default",
                "efforts": ["default", *EFFORTS],
                "budget": settings.budget,
                "connected": not choose_provider(settings, home).missing_setup,
            }
        return None
