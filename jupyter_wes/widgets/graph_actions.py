"""The sidebar's graph page."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from jupyter_wes.chat import Chat
from jupyter_wes.errors import SymbolError, WesError
from jupyter_wes.graph.diagram import diagram_of
from jupyter_wes.graph.freshness import STILL_INDEXING, refresh_briefly
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.pointing import symbol_at
from jupyter_wes.graph.queries import IMPACT_DEPTH, Graph, open_graph
from jupyter_wes.widgets.graph_view import GraphView, graph_style
from jupyter_wes.widgets.html import render

Message = dict[str, Any]
_MOST_CHOICES, _MOST_SUGGESTIONS, _LONGEST_TRAIL, _LONGEST_NAME = 40, 6, 20, 500
_STILL_INDEXING = "The project is still being indexed, so some code may be missing."


class GraphActions:
    """`workspace_path` turns the server's name for a file into the workspace's."""

    def __init__(self, chat: Chat, workspace_path: Callable[[str], str | None]) -> None:
        self._chat = chat
        self._workspace_path = workspace_path

    def graph(self, message: Message) -> Message:
        """A message holds a `symbol`, or the place that the user points `at`, or neither."""
        delay = refresh_briefly(self._chat.workspace)
        notice = _STILL_INDEXING if delay == STILL_INDEXING else delay
        query = str(message.get("symbol") or "").strip().strip("`@")[:_LONGEST_NAME]
        trail = str(message.get("trail") or "").splitlines()[-_LONGEST_TRAIL:]
        with open_graph(self._chat.workspace) as graph:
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
        with self._chat.lock:
            sent = self._chat.transcript.sent_items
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
            raise WesError(f"{name} is outside the workspace {self._chat.workspace.name}.")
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
        with self._chat.lock:
            seeds = [turn.chosen.seeds for turn in self._chat.transcript.turns if turn.chosen and turn.chosen.seeds]
        last = [one for key in (seeds[-1] if seeds else ())[:_MOST_SUGGESTIONS] for one in graph.matching(key)[-1:]]
        return render("graph", "start", last, graph.most_called(_MOST_SUGGESTIONS), GraphView)
