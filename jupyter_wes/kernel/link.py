"""The link between this kernel and the lab extension.

Ordinary widget messages wait for the running cell, so the extension sends on a subshell of its own, or
failing that on the control channel. ipykernel routes a comm to the shell that last sent on it; hence
one comm for each direction. Their ids are fixed, so that a reloaded page finds them without running anything.

Every Python kernel loads this module when it starts, so the agent and the widgets load only once they are asked for.
"""

import os
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.base.threads import fair_share, in_thread
from jupyter_wes.kernel import places
from jupyter_wes.kernel.pages import Message, Pages
from jupyter_wes.workspace.platforms import real_place

if TYPE_CHECKING:
    from jupyter_wes.agent.session import Session
    from jupyter_wes.kernel.marks import Marks
    from jupyter_wes.widgets.chat_widget import ChatWidget

PROTOCOL = 3
TO_KERNEL = "jupyter-wes-to-kernel"
FROM_KERNEL = "jupyter-wes-from-kernel"
_ANSWER_SECONDS = 2
_MESSAGES = Commands()  # What a page can send, by its `type`.

_link: "_Link | None" = None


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


def ask_for_notebook(cell_id: str | None) -> Message | None:
    """The live notebook that holds this cell. None also if the answer would wait behind the cell."""
    if _link and cell_id and (_link.has_subshells or _link.uses_control):
        return _link.ask_for_notebook(cell_id)
    return None


def pages() -> Pages | None:
    return _link.pages if _link else None


def is_watching(cell_id: str | None) -> bool:
    """Whether a page has just answered for this running cell, and so can answer again."""
    return bool(_link and cell_id and _link.answered_cell == cell_id)


class _Link:
    def __init__(self, kernel: Any) -> None:
        import comm

        self.send = comm.create_comm(comm_id=FROM_KERNEL, target_name="jupyter_wes", primary=False).send
        self.pages = Pages(self.send)
        self.answered_cell: str | None = None
        self._kernel = kernel
        self._pieces: dict[str, list[str]] = {}
        self._widgets: dict[str, ChatWidget] = {}
        self._waiting: dict[str, Future[Message | None]] = {}
        inbox = comm.create_comm(comm_id=TO_KERNEL, target_name="jupyter_wes", primary=False)
        # The usual handler fires IPython's execute hooks, which close a running cell's half-drawn figure.
        inbox.handle_msg = self._receive  # type: ignore[method-assign]
        comm.get_comm_manager().register_comm(inbox)
        _keep_our_messages_quiet(kernel)
        self.has_subshells = bool(getattr(kernel, "_supports_kernel_subshells", False))
        self.uses_control = not self.has_subshells and _listen_on_control(kernel, self._receive)

    def ask_for_notebook(self, cell_id: str) -> Message | None:
        request = uuid.uuid4().hex
        answer = self._waiting[request] = Future()
        try:
            session = self._kernel.get_parent("shell").get("header", {}).get("session")
            self.send({"type": "notebook", "request": request, "cell_id": cell_id, "session": session})
            self.answered_cell = cell_id if wait([answer], _ANSWER_SECONDS).done else None
            return answer.result() if self.answered_cell else None
        finally:
            del self._waiting[request]

    @guarded()
    @fair_share()
    def _receive(self, msg: Message) -> None:
        message = msg["content"]["data"]
        self.pages.heard(message)
        if command := _MESSAGES.get(message["type"]):
            command.run(self, message)

    @_MESSAGES.add()
    def _open(self, request: str, path: str, previous: str | None = None) -> None:
        """The panel wants a notebook's chat, and waits for the reply whatever happens."""
        try:
            reply = self._chat_for(path, previous)
        except WesError as error:
            reply = {"error": str(error)}
        except Exception as error:
            reply = {"error": f"Wes cannot start: {error!r}"}
        self.send({"type": "opened", "request": request, **reply})

    @_MESSAGES.add()
    def _widget(self, page: str, model_id: str, content: Message) -> None:
        """A chat's view has sent an action."""
        if widget := self._widgets.get(model_id):
            if widget.is_from_the_user(content):
                self.pages.preferred = page
            widget.receive(content)

    @_MESSAGES.add()
    def _notebook(self, page: str, request: str, notebook: Message | None = None) -> None:
        """The answer to `ask_for_notebook`."""
        answer = self._waiting.get(request)
        if answer and not answer.done():
            self.pages.preferred = page
            answer.set_result(notebook)

    @_MESSAGES.add()
    def _act(self, page: str, request: str, path: str, fields: Message) -> None:
        """A button in a cell's output was pressed."""

        def press() -> None:
            from jupyter_wes.kernel.sessions import session_at
            from jupyter_wes.widgets.actions import press_in_cell

            try:
                reply = press_in_cell(session_at(places.from_server(path)), fields)
            except WesError as error:
                reply = {"error": str(error)}
            self.send({"type": "acted", "request": request, **reply})

        self.pages.preferred = page
        in_thread("action", press)

    @_MESSAGES.add()
    def _stale(self, page: str, request: str, text: str, index: int, pieces: int) -> None:
        """A piece of a question about the cells that are out of date. A page sends one question's pieces in a row."""
        held = self._pieces.pop(page, [])[:index]
        held.append(text)
        if index + 1 < pieces:
            self._pieces[page] = held
        else:
            self._marks.ask(request, "".join(held))

    @cached_property
    def _marks(self) -> "Marks":
        from jupyter_wes.kernel.marks import Marks

        return Marks(self.send)

    def _chat_for(self, path: str, previous: str | None) -> Message:
        from jupyter_wes.kernel.installing import install_command
        from jupyter_wes.kernel.sessions import follow_rename, session_at

        place = places.from_server(path)
        if previous:
            follow_rename(places.from_server(previous), place)
        session = session_at(place)
        widget = next((w for w in self._widgets.values() if w.session is session and w.comm), None)
        if widget is None:
            widget = _chat_widget(session)
            self._widgets[widget.model_id] = widget
        with suppress(WesError):  # The widget tells of it, and offers a new chat.
            session.refresh()
        folder = real_place(place.parent if session.notebook else place)
        return {
            "model_id": widget.model_id,
            "state": widget.get_state(),
            "root_from_folder": os.path.relpath(session.workspace.root, folder).replace(os.sep, "/"),
            "is_running": session.running,
            "is_busy_elsewhere": session.is_busy_elsewhere,
            "install_command": install_command() if places.HELPER_VARIABLE in os.environ else "",
        }


def _chat_widget(session: "Session") -> "ChatWidget":
    from jupyter_wes.kernel.notebooks import from_front_end, selection_in, variable_names
    from jupyter_wes.kernel.sessions import relocate
    from jupyter_wes.widgets.actions import KernelAccess
    from jupyter_wes.widgets.chat_widget import ChatWidget

    kernel = KernelAccess(
        notebook=lambda sent: from_front_end(session.notebook, sent),
        selection=lambda sent: selection_in(session.workspace, sent),
        workspace_path=lambda path: session.workspace.relative(places.from_server(path)),
        variables=variable_names,
        relocate=lambda: relocate(session),
    )
    return ChatWidget(session, kernel)


# The rest gets our messages past a running cell without disturbing it. It uses private names of ipykernel, and so
# tolerates their absence.


def _listen_on_control(kernel: Any, receive: Callable[[Message], None]) -> bool:
    """ipykernel 6 has no subshells, but its control channel has a thread. False if that cannot be used.

    Shutdown and the debugger come that way too, so the extension sends only what is quick.
    """
    handlers = getattr(kernel, "control_handlers", None)
    if handlers is None or getattr(kernel, "control_thread", None) is None:
        return False
    usual = handlers.get("comm_msg", lambda *_: None)

    def handle(stream: Any, ident: Any, message: Message) -> Any:
        return receive(message) if _is_ours(message) else usual(stream, ident, message)

    handlers["comm_msg"] = handle
    return True


def _keep_our_messages_quiet(kernel: Any) -> None:
    usual_publish = getattr(kernel, "_publish_status", None)
    usual_set_parent = kernel.set_parent

    def publish_status(status: str, channel: str, parent: Any = None) -> None:
        # Each message ends in "idle" even while a cell runs, which the status bar and an idle culler believe.
        if usual_publish and not _is_ours(parent or kernel.get_parent(channel)):
            usual_publish(status, channel, parent)

    def set_parent(ident: Any, parent: Any, channel: str = "shell") -> None:
        # The usual way also takes the output of a running cell's threads away from that cell.
        if channel == "shell" and _is_ours(parent) and isinstance(getattr(kernel, "_shell_parent", None), ContextVar):
            kernel._shell_parent_ident.set(ident)
            kernel._shell_parent.set(parent)
        else:
            usual_set_parent(ident, parent, channel)

    kernel._publish_status = publish_status
    kernel.set_parent = set_parent


def _is_ours(message: Any) -> bool:
    is_cell = message.get("header", {}).get("msg_type") == "execute_request"  # Its metadata is the notebook's.
    return not is_cell and bool((message.get("metadata") or {}).get("jupyter_wes"))
