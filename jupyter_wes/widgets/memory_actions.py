"""The memory centre and the list of conversations. Each action returns the fields of its reply."""

import base64
from typing import Any

from jupyter_wes.agent.catalogue import Catalogue
from jupyter_wes.agent.forgetting import forget
from jupyter_wes.chat import Chat
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.memory import transfer
from jupyter_wes.memory.entries import Draft, Written
from jupyter_wes.memory.staleness import refresh_stale
from jupyter_wes.memory.store import Memories
from jupyter_wes.widgets.html import render
from jupyter_wes.widgets.memory_view import MemoryView
from jupyter_wes.wording import plural
from jupyter_wes.workspace.saving import editing_settings

Message = dict[str, Any]


class MemoryActions:
    """A message also carries the page's own state: its `layer`, `query` and `history`."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._workspace = chat.workspace
        self._memories = Memories(chat.workspace)
        self._catalogue = Catalogue(chat.workspace)

    def memory(self, message: Message) -> Message:
        with open_graph(self._workspace) as graph:
            refresh_stale(self._memories, graph)
        layer, query, history = (message.get(name) or "" for name in ("layer", "query", "history"))
        view = MemoryView.of(self._workspace, layer, query, bool(history))
        extras = (int(message.get("editing") or 0), self._chat.settings.settle, transfer.orphans(self._workspace))
        return {"page": render("memory", "page", view, *extras), "tab": "memory"}

    def add_memory(self, message: Message) -> Message:
        memory = self._memories.add(Draft(message["text"], message["into"], conversation=self._chat.conversation))
        return {**self.memory({"layer": message.get("layer") and memory.layer}), "notice": "Remembered."}

    def edit_memory(self, message: Message) -> Message:
        self._memories.edit(int(message["entry"]), message["text"], message["into"])
        return self.memory(message)

    def pin_memory(self, message: Message) -> Message:
        self._memories.pin(int(message["entry"]), bool(message.get("pinned")))
        return self.memory(message)

    def forget_memory(self, message: Message) -> Message:
        forget(self._workspace, int(message["entry"]))
        return self.memory(message)

    def export_memory(self, _: Message) -> Message:
        return {
            "download": {"name": f"{self._workspace.name}-memory.json", "text": transfer.export_text(self._memories)}
        }

    def import_memory(self, message: Message) -> Message:
        return self._imported(transfer.import_text(self._memories, base64.b64decode(message["file"])))

    def adopt_memory(self, message: Message) -> Message:
        return self._imported(transfer.adopt(self._workspace, message["folder"]))

    def set_settlement(self, message: Message) -> Message:
        with editing_settings(self._workspace.home) as document:
            document["settle"] = bool(message.get("on"))
        return self.memory(message)

    def undo_settlement(self, message: Message) -> None:
        self._memories.undo(message["batch"])

    def settle_and_start_fresh(self, _: Message) -> None:
        self._chat.finish(self._chat.settle())
        self._chat.start_new()

    def conversations(self, message: Message) -> Message:
        listed, current = self._catalogue.listed(), self._chat.conversation
        return {
            "page": render("conversations", "page", listed, current, message.get("editing")),
            "tab": "conversations",
        }

    def resume_conversation(self, message: Message) -> Message:
        self._chat.resume(self._catalogue.find(message["conversation"]))
        return {"page": ""}

    def rename_conversation(self, message: Message) -> Message:
        self._catalogue.rename(message["conversation"], message["name"])
        return self.conversations({})

    def export_conversation(self, message: Message) -> Message:
        conversation = message["conversation"]
        return {"download": {"name": f"wes-{conversation}.md", "text": self._catalogue.export_markdown(conversation)}}

    def delete_conversation(self, message: Message) -> Message:
        if self._chat.background:
            self._chat.background.make_way(message["conversation"])
        self._catalogue.delete(message["conversation"])
        self._chat.refresh()
        return self.conversations({})

    def _imported(self, written: Written) -> Message:
        notice = f"Added {plural(len(written.added), 'item')}; {len(written.merged):,} were already known."
        reasons = "".join(f"\nRefused: {reason}" for reason in list(dict.fromkeys(written.refused))[:5])
        return {**self.memory({}), "notice": notice + reasons}
