"""The link between this kernel and the lab extension.

Ordinary widget messages wait for the running cell, so the extension sends on a subshell of its own, or
failing that on the control channel. ipykernel routes a comm to the shell that last sent on it; hence
one comm for each direction. Their ids are fixed, so that a reloaded page finds them without running anything.
"""

import os
import uuid
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from jupyter_wes.errors import WesError
from jupyter_wes.imports import guarded
from jupyter_wes.kernel import channels, places
from jupyter_wes.kernel.pages import Pages
from jupyter_wes.threads import fair_share, in_thread
from jupyter_wes.workspace.spelling import real_place

if TYPE_CHECKING:
    from jupyter_wes.chat import Chat
    from jupyter_wes.widgets.chat_widget import ChatWidget

PROTOCOL = 2
TO_KERNEL, FROM_KERNEL = "jupyter-wes-to-kernel", "jupyter-wes-from-kernel"
_ANSWER_SECONDS = 2
_BY_THE_USER = ("ask", "retry", "decide", "undo")


class _Link:
    def __init__(self, kernel: Any) -> None:
        import comm

        self.has_subshells = channels.has_subshells(kernel)
        self._widgets: dict[str, ChatWidget] = {}
        self._waiting: dict[str, Future[dict[str, Any]]] = {}
        self._outbox = comm.create_comm(comm_id=FROM_KERNEL, target_name="jupyter_wes", primary=False)
        self.pages = Pages(self._outbox.send)
        self.answered_cell: str | None = None
        self._kernel = kernel
        inbox = comm.create_comm(comm_id=TO_KERNEL, target_name="jupyter_wes", primary=False)
        # The usual handler fires IPython's execute hooks, which close a running cell's half-drawn figure.
        inbox.handle_msg = self._receive  # type: ignore[method-assign]
        comm.get_comm_manager().register_comm(inbox)
        channels.keep_our_messages_quiet(kernel)
        self.uses_control = not self.has_subshells and channels.listen_on_control(kernel, self._receive)

    def ask_for_notebook(self, cell_id: str) -> dict[str, Any] | None:
        request = uuid.uuid4().hex
        answer = self._waiting[request] = Future()
        try:
            session = self._kernel.get_parent("shell").get("header", {}).get("session")
            self._outbox.send({"type": "notebook", "request": request, "cell_id": cell_id, "session": session})
            self.answered_cell = cell_id if wait([answer], _ANSWER_SECONDS).done else None
            return answer.result() if self.answered_cell else None
        finally:
            del self._waiting[request]

    def keep_in_cell(self, cell_id: str, value: dict[str, Any]) -> None:
        self._outbox.send({"type": "keep", "cell_id": cell_id, "value": value})

    @guarded()
    @fair_share()
    def _receive(self, msg: dict[str, Any]) -> None:
        message = msg["content"]["data"]
        self.pages.heard(message)
        if message["type"] == "act" or message.get("content", {}).get("action") in _BY_THE_USER:
            self.pages.preferred = message["page"]
        if message["type"] == "act":
            in_thread("action", lambda: self._act(message))
        elif message["type"] == "open":
            try:
                reply = self._open(message["path"], message["previous"])
            except Exception as error:  # The panel waits for this reply, whatever happens.
                reply = {"error": str(error) if isinstance(error, WesError) else f"Wes cannot start: {error!r}"}
            self._outbox.send({"type": "opened", "request": message["request"], **reply})
        elif message["type"] == "widget" and (widget := self._widgets.get(message["model_id"])):
            widget.receive(message["content"])
        elif message["type"] == "notebook" and (answer := self._waiting.get(message["request"])) and not answer.done():
            self.pages.preferred = message["page"]
            answer.set_result(message["notebook"])

    def _act(self, message: dict[str, Any]) -> None:
        """A button in a cell's output was pressed."""
        from jupyter_wes.kernel.chats import chat_at
        from jupyter_wes.widgets.work_actions import WorkActions

        try:
            actions, fields = WorkActions(chat_at(places.from_server(message["path"]))), message["fields"]
            reply = (actions.undo if fields["action"] == "undo" else actions.decide)(fields) or {}
        except WesError as error:
            reply = {"error": str(error)}
        self._outbox.send({"type": "acted", "request": message["request"], **reply})

    def _open(self, path: str, previous: str | None) -> dict[str, Any]:
        from jupyter_wes.agent.conversations import follow_move
        from jupyter_wes.kernel.chats import chat_at, move_chat
        from jupyter_wes.kernel.installing import install_command

        place = places.from_server(path)
        if previous:  # The server follows a rename too, but perhaps a moment later.
            follow_move(places.from_server(previous), place)
            move_chat(places.from_server(previous), place)
        chat = chat_at(place)
        widget = next((w for w in self._widgets.values() if w.chat is chat and w.comm), None)
        if widget is None:
            widget = _chat_widget(chat)
            self._widgets[widget.model_id] = widget
        with suppress(WesError):  # The widget tells of it, and offers a new chat.
            chat.refresh()
        folder = real_place(place.parent if chat.notebook else place)
        return {
            "model_id": widget.model_id,
            "state": widget.get_state(),
            "root_from_folder": os.path.relpath(chat.workspace.root, folder).replace(os.sep, "/"),
            "is_running": chat.running,
            "is_busy_elsewhere": chat.is_busy_elsewhere,
            "install_command": install_command() if places.HELPER_VARIABLE in os.environ else "",
        }


def _chat_widget(chat: "Chat") -> "ChatWidget":
    from jupyter_wes.kernel.notebooks import from_front_end, selection_in, variable_names
    from jupyter_wes.widgets.actions import Actions
    from jupyter_wes.widgets.chat_widget import ChatWidget
    from jupyter_wes.widgets.graph_actions import GraphActions
    from jupyter_wes.widgets.memory_actions import MemoryActions
    from jupyter_wes.widgets.work_actions import WorkActions

    actions = Actions(
        chat,
        lambda notebook: from_front_end(chat.notebook, notebook) if notebook else None,
        lambda selection: selection_in(chat.workspace, selection) if selection else None,
        variable_names,
    )
    graph = GraphActions(chat, lambda path: chat.workspace.relative(places.from_server(path)))
    return ChatWidget(chat, [actions, MemoryActions(chat), WorkActions(chat), graph])


_link: _Link | None = None


@guarded()
def attach(path: str) -> list[int]:
    """What the lab extension calls. Returns the protocol's version, then 1 or 0 for subshells and for control."""
    global _link
    from IPython.core.getipython import get_ipython

    shell: Any = get_ipython()
    places.remember_front_end(path)
    shell.extension_manager.load_extension("jupyter_wes")
    _link = _link or _Link(shell.kernel)
    return [PROTOCOL, int(_link.has_subshells), int(_link.uses_control)]


def ask_for_notebook(cell_id: str | None) -> dict[str, Any] | None:
    """The live notebook that holds this cell. None also if the answer would wait behind the cell."""
    can_hear = _link and (_link.has_subshells or _link.uses_control)
    return _link.ask_for_notebook(cell_id) if _link and can_hear and cell_id else None


def keep_in_cell(cell_id: str | None, value: dict[str, Any]) -> None:
    """Put `value` into the cell's metadata. `ask_for_notebook` gives it back as `kept`."""
    if _link and cell_id:
        _link.keep_in_cell(cell_id, value)


def pages() -> Pages | None:
    return _link.pages if _link else None


def is_watching(cell_id: str | None) -> bool:
    """Whether a page has just answered for this running cell, and so can answer again."""
    return bool(_link and cell_id and _link.answered_cell == cell_id)
