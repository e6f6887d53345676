"""How the extension's messages get past a running cell without disturbing it.

Much of this uses private names of ipykernel, so their absence is tolerated.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any


def has_subshells(kernel: Any) -> bool:
    return bool(getattr(kernel, "_supports_kernel_subshells", False))


def listen_on_control(kernel: Any, receive: Callable[[dict[str, Any]], None]) -> bool:
    """ipykernel 6 has no subshells, but its control channel has a thread. False if that cannot be used.

    Shutdown and the debugger come that way too, so the extension sends only what is quick.
    """
    handlers = getattr(kernel, "control_handlers", None)
    if handlers is None or getattr(kernel, "control_thread", None) is None:
        return False
    usual = handlers.get("comm_msg", lambda *_: None)

    def handle(stream: Any, ident: Any, message: dict[str, Any]) -> Any:
        return receive(message) if _is_ours(message) else usual(stream, ident, message)

    handlers["comm_msg"] = handle
    return True


def keep_our_messages_quiet(kernel: Any) -> None:
    publish, set_parent = getattr(kernel, "_publish_status", None), kernel.set_parent

    def publish_status(status: str, channel: str, parent: Any = None) -> None:
        # Each message ends in "idle" even while a cell runs, which the status bar and an idle culler believe.
        if publish and not _is_ours(parent or kernel.get_parent(channel)):
            publish(status, channel, parent)

    def set_own_parent(ident: Any, parent: Any, channel: str = "shell") -> None:
        # The usual way also takes the output of a running cell's threads away from that cell.
        if channel == "shell" and _is_ours(parent) and isinstance(getattr(kernel, "_shell_parent", None), ContextVar):
            kernel._shell_parent_ident.set(ident)
            kernel._shell_parent.set(parent)
        else:
            set_parent(ident, parent, channel)

    kernel._publish_status, kernel.set_parent = publish_status, set_own_parent


def _is_ours(message: Any) -> bool:
    is_cell = message.get("header", {}).get("msg_type") == "execute_request"  # Its metadata is the notebook's.
    return not is_cell and bool((message.get("metadata") or {}).get("jupyter_wes"))
