"""Follows a run on its kernel's broadcast channel. A page that is reloaded or closed hears no more of it."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_wes.base.threads import in_thread
from jupyter_wes.conversation.events import RunState
from jupyter_wes.syntax.document import Outputs

_CONNECT_MS = 100
_LOOK_MS = 500
_MOST_OUTPUTS = 50
_MOST_CHARACTERS = 40_000  # Of a stream.
_MOST_DATA = 5_000_000  # In all. The outputs go to the page in one message.
_KERNEL_GONE = "It did not reach its end: the kernel restarted or died."


class Overheard:
    """The next run of `code`. `state` is None until that begins. Nothing is ever sent to the kernel."""

    def __init__(self, code: str) -> None:
        self.state: RunState | None = None
        self.outputs: Outputs = []
        self.was_interrupted = False  # An R kernel reports no error for that.
        self._code = code
        self._request = ""
        self._clears_next = False
        self._closing = threading.Event()

    def listen(self, kernel_id: str) -> None:
        """Hears nothing if that kernel's connection file is not beside this one's, as behind a gateway."""
        import zmq
        from ipykernel.connect import get_connection_file
        from jupyter_client.blocking.client import BlockingKernelClient
        from zmq.utils.monitor import recv_monitor_message

        client = BlockingKernelClient(context=zmq.Context.instance())
        try:
            client.load_connection_file(str(Path(get_connection_file()).with_name(f"kernel-{kernel_id}.json")))
            socket = client.connect_iopub()
        except (OSError, RuntimeError, ValueError, zmq.ZMQError):
            return
        drops = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        socket.poll(_CONNECT_MS)  # A subscription takes a moment. A recent kernel greets it.

        def hear() -> None:
            with socket, drops:
                while not self._closing.is_set():
                    if socket.poll(_LOOK_MS):
                        with suppress(ValueError, KeyError, TypeError):  # Not a message, or not signed.
                            self.take(client.session.recv(socket, 0)[1] or {})
                    elif drops.poll(0) and recv_monitor_message(drops):
                        self._lose_kernel()
                socket.disable_monitor()

        in_thread("overhear", hear, is_lasting=True)

    def close(self) -> None:
        self._closing.set()

    def take(self, message: dict[str, Any]) -> None:
        kind = message["msg_type"]
        content = message["content"]
        request = message["parent_header"].get("msg_id")
        if self.state is None and kind == "execute_input" and content["code"] == self._code:
            self._request = request
            self.state = RunState.RUNNING
        elif self.state != RunState.RUNNING or request != self._request:
            return
        elif kind == "status" and content["execution_state"] == "idle":
            has_failed = self.was_interrupted or any("ename" in output for output in self.outputs)
            self.state = RunState.FAILED if has_failed else RunState.FINISHED
            self.close()
        elif kind == "clear_output":
            self._clears_next = bool(content.get("wait"))
            self.outputs = self.outputs if self._clears_next else []
        elif kind in ("stream", "display_data", "execute_result", "error"):
            output = {"output_type": kind, **{key: content[key] for key in content.keys() - {"transient"}}}
            self.outputs = _with([] if self._clears_next else self.outputs, output)
            self._clears_next = False

    def _lose_kernel(self) -> None:
        if self.state == RunState.RUNNING:
            self.outputs = _with(self.outputs, {"output_type": "stream", "name": "stderr", "text": _KERNEL_GONE})
            self.state = RunState.FAILED
        self.close()


def _with(outputs: Outputs, output: dict[str, Any]) -> Outputs:
    """A new list, since other threads read the old one. The earliest outputs give way."""
    if "text" in output:
        text = output["text"]
        if outputs and "text" in outputs[-1] and outputs[-1].get("name") == output.get("name"):
            *outputs, last = outputs
            text = last["text"] + text
        if len(text) > _MOST_CHARACTERS:
            text = f"{text[: _MOST_CHARACTERS // 2]}\n…\n{text[-_MOST_CHARACTERS // 2 :]}"
        output = {**output, "text": text}
    kept = [*outputs, output][-_MOST_OUTPUTS:]
    while "data" in output and sum(len(str(v)) for each in kept for v in each.get("data", {}).values()) > _MOST_DATA:
        del kept[next(index for index, each in enumerate(kept) if "data" in each)]
    return kept
