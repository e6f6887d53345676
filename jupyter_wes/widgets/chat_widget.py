"""The chat as an anywidget: it hands each action to its owner, and sends frames while anything changes."""

import threading
import time
from collections.abc import Sequence

import anywidget
import traitlets

from jupyter_wes.agent.events import Event, TurnResumed, TurnStarted
from jupyter_wes.chat import Chat
from jupyter_wes.errors import WesError
from jupyter_wes.imports import guarded
from jupyter_wes.slash import is_command
from jupyter_wes.threads import in_thread
from jupyter_wes.widgets.actions import Message
from jupyter_wes.widgets.frames import Frames
from jupyter_wes.widgets.html import static_text
from jupyter_wes.widgets.memory_actions import MemoryActions

# These are quick and must keep their order; the others get a thread, so that Stop never waits.
_IN_ORDER = ("sync", "itemise", "ask", "retry", "stop", "new", "choose", "decide")
_CHANGE_ANY_TURN = ("command", "undo")
_FRAME_SECONDS = 0.06
_ELSEWHERE_SECONDS = 0.5  # How often to look at a turn that another process is running.


class ChatWidget(anywidget.AnyWidget):
    """An action is a public method of one of the `owners`. It takes the message and returns its reply's fields."""

    _esm = static_text("chat.js")
    _css = "".join(static_text(f"{name}.css") for name in ("turn", "work", "chat"))
    draft_key = traitlets.Unicode().tag(sync=True)

    def __init__(self, chat: Chat, owners: Sequence[object]) -> None:
        super().__init__(draft_key=f"{chat.workspace.state.name}/{chat.notebook}")
        self.chat = chat
        self._frames = Frames(chat)
        self._owners = [_ViewActions(chat, self._frames), *owners]
        self._is_stale = threading.Event()
        self._painter = threading.Lock()
        chat.listeners.append(self._on_event)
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
            reply = self._act(name, message) or {}
        except WesError as error:
            reply = {"error": str(error)}
        except Exception as error:  # The front end waits for a reply. Only the kind is told: a key may be in the rest.
            reply = {"error": f"Wes failed unexpectedly ({type(error).__name__})."}
        self.send({"type": "done", "id": message.get("id"), **reply})

    def _act(self, name: str, message: Message) -> Message | None:
        owner = next((owner for owner in self._owners if hasattr(owner, name)), None)
        if owner is None or name.startswith("_"):
            raise WesError(f"This kernel's jupyter_wes has no action {name}. If it was upgraded, restart the kernel.")
        try:
            reply: Message | None = getattr(owner, name)(message)
            return reply
        finally:
            if name in _CHANGE_ANY_TURN or isinstance(owner, MemoryActions):  # Any turn may show a memory.
                self._frames.recheck()
                self.chat.refresh()

    def _on_event(self, event: Event | None) -> None:
        if isinstance(event, TurnStarted | TurnResumed):
            self._frames.recheck_shared()
        elif event is not None and self.chat.activity != "turn":  # Such as an Undo from a cell.
            self._frames.recheck()
        self._invalidate()

    def _invalidate(self) -> None:
        self._is_stale.set()
        if self._painter.acquire(blocking=False):
            in_thread("draw", self._paint)

    def _paint(self) -> None:
        try:
            while self._is_stale.is_set() or self._frames.is_behind:
                self._is_stale.clear()
                elsewhere = self.chat.is_busy_elsewhere
                self.send(self._frames.next(elsewhere))
                time.sleep(_ELSEWHERE_SECONDS if elsewhere and not self._frames.is_behind else _FRAME_SECONDS)
                if elsewhere:
                    self.chat.refresh()
        finally:
            self._painter.release()
        if self._is_stale.is_set():
            self._invalidate()


class _ViewActions:
    def __init__(self, chat: Chat, frames: Frames) -> None:
        self._chat = chat
        self._frames = frames

    def sync(self, _: Message) -> None:
        self._frames.start_again()
        self._chat.refresh()

    def itemise(self, message: Message) -> None:
        self._frames.itemise(message["index"])
        self._chat.refresh()
