"""The memory centre and the list of conversations. Each action returns the fields of its reply."""
# MERGED graph_actions: The sidebar's graph page.

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import SymbolError, WesError
from jupyter_wes.base.text import plural
from jupyter_wes.conversation.export import export_markdown
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.graph.diagram import diagram_of, symbol_at
from jupyter_wes.graph.indexer import STILL_INDEXING, refresh_briefly
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import IMPACT_DEPTH, Graph, open_graph
from jupyter_wes.memory import transfer
from jupyter_wes.memory.entries import Draft, Written
from jupyter_wes.memory.store import Memories, refresh_stale
from jupyter_wes.widgets.graph_view import GraphView, graph_style
from jupyter_wes.widgets.html import render
from jupyter_wes.widgets.memory_view import MemoryView
from jupyter_wes.workspace.config_files import editing_settings

Message = dict[str, Any]
_MOST_CHOICES, _MOST_SUGGESTIONS, _LONGEST_TRAIL, _LONGEST_NAME = 40, 6, 20, 500
_STILL_INDEXING = "The project is still being indexed, so some code may be missing."


class GraphActions:
    """`workspace_path` turns the server's name for a file into the workspace's."""

    def __init__(self, session: Session, workspace_path: Callable[[str], str | None]) -> None:
        self._session = session
        self._workspace_path = workspace_path

    def graph(self, message: Message) -> Message:
        """A message holds a `symbol`, or the place that the user points `at`, or neither."""
        delay = refresh_briefly(self._session.workspace)
        notice = _STILL_INDEXING if delay == STILL_INDEXING else delay
        query = str(message.get("symbol") or "").strip().strip("`@")[:_LONGEST_NAME]
        trail = str(message.get("trail") or "").splitlines()[-_LONGEST_TRAIL:]
        with open_graph(self._session.workspace) as graph:
            found = graph.matching(query) if query else []
            if message.get("at"):
                found = [self._pointed_at(graph, message["at"])]
            if len({symbol.full_name for symbol in found}) == 1:
                earlier = [name for name in trail if name != found[0].full_name]
                body, trail = self._drawing(graph, found, earlier), [*earlier, found[0].full_name]
            else:
                body = self._choices(graph, query, found) if query else self._start(graph)
        typed = "" if "::" in query and found else query
        page = render("graph", "page", graph_style(), typed, notice, Markup(body), not found, trail)
        return {"page": page, "tab": "graph"}

    def _drawing(self, graph: Graph, targets: list[Symbol], trail: list[str]) -> str:
        with self._session.lock:
            sent = self._session.transcript.sent_items
        return render("graph", "drawing", GraphView(diagram_of(graph, targets, IMPACT_DEPTH), sent, trail))

    def _pointed_at(self, graph: Graph, at: Any) -> Symbol:
        try:
            name, cell, line = str(at["path"]), int(at["cell"]) if at.get("cell") else None, int(at.get("line") or 1)
        except (KeyError, TypeError, ValueError) as error:
            raise WesError("That is not a place in a file.") from error
        path = None
        with suppress(ValueError, OSError, RuntimeError):
            path = self._workspace_path(name)
        if not path:
            raise WesError(f"{name} is outside the workspace {self._session.workspace.name}.")
        if symbol := symbol_at(graph, path, cell, line, str(at.get("word") or "")):
            return symbol
        raise WesError(f"The graph has no code at that place in {path}. It holds the source files as they were saved.")

    def _choices(self, graph: Graph, query: str, found: list[Symbol]) -> str:
        choices = list({s.full_name: s for s in found or graph.resembling(query, _MOST_CHOICES)}.values())
        sentence = f"{len(choices)} symbols are named {query}." if found else f"Names that hold “{query}”:"
        if not choices:
            try:
                graph.find(query)
            except SymbolError as error:  # It suggests other spellings.
                sentence = str(error)
        return render("graph", "choices", sentence, choices[:_MOST_CHOICES], len(choices[_MOST_CHOICES:]), GraphView)

    def _start(self, graph: Graph) -> str:
        with self._session.lock:
            seeds = [turn.chosen.seeds for turn in self._session.transcript.turns if turn.chosen and turn.chosen.seeds]
        last = [one for key in (seeds[-1] if seeds else ())[:_MOST_SUGGESTIONS] for one in graph.matching(key)[-1:]]
        return render("graph", "start", last, graph.most_called(_MOST_SUGGESTIONS), GraphView)


class MemoryActions:
    """A message also carries the page's own state: its `layer`, `query` and `history`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._workspace = session.workspace
        self._memories = Memories(session.workspace)
        self._store = ConversationStore(session.workspace)

    def memory(self, message: Message) -> Message:
        with open_graph(self._workspace) as graph:
            refresh_stale(self._memories, graph)
        layer, query, history = (message.get(name) or "" for name in ("layer", "query", "history"))
        view = MemoryView.of(self._workspace, layer, query, bool(history))
        extras = (int(message.get("editing") or 0), self._session.settings.settle, transfer.orphans(self._workspace))
        return {"page": render("memory", "page", view, *extras), "tab": "memory"}

    def add_memory(self, message: Message) -> Message:
        memory = self._memories.add(Draft(message["text"], message["into"], conversation=self._session.conversation))
        return {**self.memory({"layer": message.get("layer") and memory.layer}), "notice": "Remembered."}

    def edit_memory(self, message: Message) -> Message:
        self._memories.edit(int(message["entry"]), message["text"], message["into"])
        return self.memory(message)

    def pin_memory(self, message: Message) -> Message:
        self._memories.pin(int(message["entry"]), bool(message.get("pinned")))
        return self.memory(message)

    def forget_memory(self, message: Message) -> Message:
        self._store.forget_memory(int(message["entry"]))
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
        self._session.finish(self._session.settle())
        self._session.start_new()

    def conversations(self, message: Message) -> Message:
        listed, current = self._store.listed(), self._session.conversation
        return {
            "page": render("conversations", "page", listed, current, message.get("editing")),
            "tab": "conversations",
        }

    def resume_conversation(self, message: Message) -> Message:
        self._session.resume(self._store.find(message["conversation"]))
        return {"page": ""}

    def rename_conversation(self, message: Message) -> Message:
        self._store.rename(message["conversation"], message["name"])
        return self.conversations({})

    def export_conversation(self, message: Message) -> Message:
        conversation = message["conversation"]
        return {"download": {"name": f"wes-{conversation}.md", "text": export_markdown(self._store, conversation)}}

    def delete_conversation(self, message: Message) -> Message:
        if self._session.background:
            self._session.background.make_way(message["conversation"])
        self._store.delete(message["conversation"])
        self._session.refresh()
        return self.conversations({})

    def _imported(self, written: Written) -> Message:
        notice = f"Added {plural(len(written.added), 'item')}; {len(written.merged):,} were already known."
        reasons = "".join(f"\nRefused: {reason}" for reason in list(dict.fromkeys(written.refused))[:5])
        return {**self.memory({}), "notice": notice + reasons}
