"""Stands where the lab extension would: it opens the chat widget in a kernel, and holds one notebook open."""

import json
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jupyter_wes.kernel.link import FROM_KERNEL, TO_KERNEL

Message = dict[str, Any]
_PATIENCE = 120  # Seconds.


class Page:
    def __init__(self, kernel: Any, file: Path) -> None:
        self._client = kernel.client
        self._file = file
        self._notebook: Message = json.loads(file.read_text("utf-8"))
        self._runs: dict[str, Message] = {}  # By the id of the request that runs them.
        self._answered: dict[str, Any] = {}
        self._frame: Message = {}
        self._widget = ""
        kernel.run(f"from jupyter_wes.kernel.link import attach; attach({file.name!r})")
        self._send({"type": "open", "request": "open", "path": file.name, "previous": None})
        self._listen(lambda: bool(self._widget))
        self._act("sync")
        self._listen(lambda: bool(self._frame))

    def ask(self, question: str) -> None:
        count = self._frame["count"] + 1
        self._act("ask", text=question, notebook={**self._notebook, "active": 1})
        self._listen(lambda: self._frame["count"] == count and not self._frame["running"])
        if self._frame["outcome"] != "answered":
            raise SystemExit(f"Turn {count} ended as {self._frame['outcome']}: {self._frame['turns']}")

    def new_chat(self) -> None:
        self._act("new")
        self._listen(lambda: not self._frame["count"])

    def _act(self, action: str, **fields: Any) -> None:
        self._send({"type": "widget", "model_id": self._widget, "content": {"action": action, **fields}})

    def _send(self, data: Message) -> None:
        content = {"comm_id": TO_KERNEL, "data": {**data, "page": "soak"}}
        self._client.shell_channel.send(self._client.session.msg("comm_msg", content, metadata={"jupyter_wes": True}))

    def _listen(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            message = self._client.get_iopub_msg(timeout=_PATIENCE)
            kind = message["msg_type"]
            content = message["content"]
            if kind == "comm_msg":
                self._hear(content["data"] if content["comm_id"] == FROM_KERNEL else content["data"].get("content", {}))
            elif run := self._runs.get(message["parent_header"].get("msg_id")):
                if kind == "stream":
                    run["outputs"].append({"output_type": "stream", **content})
                elif content.get("execution_state") == "idle":
                    run["state"] = "finished"

    def _hear(self, data: Message) -> None:
        if "error" in data:
            raise SystemExit(data["error"])
        if data.get("type") == "opened":
            self._widget = data["model_id"]
        elif data.get("type") == "frame":
            self._frame = data
        elif data.get("type") == "desk":
            if (request := data["request"]) not in self._answered:  # A question may be repeated.
                self._answered[request] = self._carry_out(data)
            self._send({"type": "desk", "request": request, "result": self._answered[request]})

    def _carry_out(self, question: Message) -> Any:
        run = next((run for run in reversed(self._runs.values()) if run["id"] == question.get("id")), None)
        match question["op"]:
            case "list":
                return [{"path": self._file.name, "unsaved": False}]
            case "read":
                return {"notebook": self._notebook}
            case "change":
                for step in question["steps"]:
                    self._notebook["cells"][step["index"]]["source"] = step["after"]
                self._file.write_text(json.dumps(self._notebook), "utf-8")
                return {"deleted": [None] * len(question["steps"])}
            case "start":
                run = {"id": question["id"] or f"code:{uuid.uuid4()}", "state": "running", "outputs": []}
                self._runs = {self._client.execute(question["code"]): run}
                return run["id"]
            case "poll":
                return run or {"state": "finished", "outputs": []}
            case "outputs":
                return run and run["outputs"]
        return None
