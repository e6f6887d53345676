"""The actions of the pages that take the transcript's place: graph, memory, history, ledger and connection.

They are written like those of actions.py. A reply's `page` is the HTML to show, and an empty one returns to the chat.
"""

import base64
import math
import posixpath
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from jupyter_wes.agent.direct import rename_command
from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import SymbolError, WesError
from jupyter_wes.base.text import plural
from jupyter_wes.conversation.export import export_markdown
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.reports import GROUPINGS, ledger_report
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.graph.data.families import COLUMN, column_named
from jupyter_wes.graph.data.impact import VERBS, DataQueries
from jupyter_wes.graph.diagram import DataImpact, Diagram, symbol_at
from jupyter_wes.graph.indexer import STILL_INDEXING, refresh_briefly
from jupyter_wes.graph.model import Symbol, not_looked_at
from jupyter_wes.graph.overlay import open_live_graph
from jupyter_wes.graph.queries import Graph, open_graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.memory import transfer
from jupyter_wes.memory.entries import Draft, Written
from jupyter_wes.memory.gate import layer_named
from jupyter_wes.memory.store import Memories, refresh_stale
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document
from jupyter_wes.widgets.actions import CHAT_ACTIONS, Chat, Message, Trait
from jupyter_wes.widgets.graph_view import DataView, GraphView, graph_style
from jupyter_wes.widgets.html import render
from jupyter_wes.widgets.memory_view import MemoryView
from jupyter_wes.workspace.config_files import editing_settings
from jupyter_wes.workspace.providers import PROVIDERS

PAGE_ACTIONS = Commands()
_MOST_CHOICES = 40
_MOST_SUGGESTIONS = 6
_MOST_REFUSALS = 5
_LONGEST_TRAIL = 20
_LONGEST_NAME = 500
_STILL_INDEXING = "The project is still being indexed, so some code may be missing."


# The graph.


@PAGE_ACTIONS.add()
def _graph(chat: Chat, symbol: str = "", at: Any = None, trail: str = "", notebook: Message | None = None) -> Message:
    """About a `symbol`, or the place that the user points `at`, or neither. `trail` has a line for each earlier one."""
    delay = refresh_briefly(chat.workspace)
    notice = _STILL_INDEXING if delay == STILL_INDEXING else delay
    query = symbol.strip().strip("`@")[:_LONGEST_NAME]
    visited = trail.splitlines()[-_LONGEST_TRAIL:]
    unsaved = _unsaved(chat, notebook)
    view = chat.notebook(notebook)
    view = chat.notebook(notebook)
    with open_live_graph(chat.workspace, unsaved, view.imported if view else None) as graph:
        sources = Sources(graph, unsaved)
        data = DataQueries(graph, sources, view.live_columns if view else None)
        found = graph.matching(query) if query else []
        drawn: Diagram | DataImpact | None = None
        refusal = ""
        if at:
            drawn = data.at(*_place(chat, at), str(at.get("word") or ""))
            found = [] if drawn else [_pointed_at(chat, graph, at)]
        elif query and (column_named(query) or not found):
            try:
                drawn = data.named(query, posixpath.dirname(view.path) if view else "")
            except SymbolError as error:
                refusal = str(error)
        if not drawn and len({each.full_name for each in found}) == 1:
            drawn = data.diagram(found)
        if drawn:
            name = drawn.subject if isinstance(drawn, DataImpact) else found[0].full_name
            earlier = [each for each in visited if each != name]
            body = _drawing(chat, drawn, sources, earlier)
            visited = [*earlier, name]
        elif refusal:
            body = render("graph", "choices", refusal, [], 0, GraphView)
        elif query:
            body = _choices(graph, query, found)
        else:
            body = _suggestions(chat, graph, _data_in_cell(data, view))
    typed = "" if "::" in query and found else query
    return {
        "page": render("graph", "page", graph_style(), typed, notice, Markup(body), not (found or drawn), visited),
        "tab": "graph",
    }


def _unsaved(chat: Chat, notebook: Message | None) -> dict[str, Document]:
    editor = chat.session.host.editor
    unsaved = (editor.unsaved() if editor else None) or {}
    view = chat.notebook(notebook)
    return {**unsaved, view.path: view.document} if view else unsaved


@CHAT_ACTIONS.add(Trait.IN_ORDER, Trait.FROM_THE_USER)
def _rename(chat: Chat, at: Any, column: int, name: str, notebook: Message | None = None) -> None:
    """The word that the user points `at`, which starts at `column`."""
    path, cell, line = _place(chat, at)
    position = ":".join(str(number) for number in (cell, line, column) if number)
    chat.session.ask(rename_command(f"{at.get('word')}@{path}:{position}", name), chat.notebook(notebook))


def _place(chat: Chat, at: Any) -> tuple[str, int | None, int]:
    try:
        name = str(at["path"])
        cell = int(at["cell"]) if at.get("cell") else None
        line = int(at.get("line") or 1)
    except (KeyError, TypeError, ValueError) as error:
        raise WesError("That is not a place in a file.") from error
    path = None
    with suppress(ValueError, OSError, RuntimeError):
        path = chat.kernel.workspace_path(name)
    if not path:
        raise WesError(f"{name} is outside the workspace {chat.workspace.name}.")
    return path, cell, line


def _pointed_at(chat: Chat, graph: Graph, at: Any) -> Symbol:
    path, cell, line = _place(chat, at)
    if symbol := symbol_at(graph, path, cell, line, str(at.get("word") or "")):
        return symbol
    unread = [one for one in graph.unread(()) if one.path == path]
    raise WesError(" ".join([f"The graph has no code at that place in {path}.", *not_looked_at(unread)]))


def _drawing(chat: Chat, drawn: Diagram | DataImpact, sources: Sources, trail: list[str]) -> str:
    with chat.session.lock:
        transcript = chat.session.transcript
        heard = (entry for entry in transcript.history if not entry.turn or transcript.turns[entry.turn - 1].was_sent)
        sent = [item for entry in heard for item in entry.items]
    if isinstance(drawn, DataImpact):
        return render("graph", "data_drawing", DataView(drawn, sources.document, sent, trail))
    return render("graph", "drawing", GraphView(drawn, sources.document, sent, trail))


def _data_in_cell(data: DataQueries, view: NotebookView | None) -> list[tuple[str, str, str]]:
    """The active cell's files and columns: the name to look each up by, its label, and what the cell does to it."""
    if view is None or (cell := view.active_code) is None:
        return []
    does: dict[tuple[str, str, str], list[str]] = {}
    for file in data.files_of(view.path, cell.cell):
        does.setdefault((file.target, file.target, "file"), []).append("writes" if file.is_write else "reads")
    for use in data.flow.columns_in(view.path, cell.cell):
        if use.confidence != "guess":
            does.setdefault((f"{COLUMN}{use.name}", use.name, "column"), []).append(VERBS[use.action])
    return [
        (subject, label, f"{' and '.join(dict.fromkeys(verbs))} this {kind}")
        for (subject, label, kind), verbs in does.items()
    ][:_MOST_CHOICES]


def _choices(graph: Graph, query: str, found: list[Symbol]) -> str:
    choices = list({s.full_name: s for s in found or graph.resembling(query, _MOST_CHOICES)}.values())
    sentence = f"{len(choices)} symbols are named {query}." if found else f"Names that hold “{query}”:"
    if not choices:
        try:
            graph.find(query)
        except SymbolError as error:  # It suggests other spellings.
            sentence = str(error)
    return render("graph", "choices", sentence, choices[:_MOST_CHOICES], len(choices[_MOST_CHOICES:]), GraphView)


def _suggestions(chat: Chat, graph: Graph, data: list[tuple[str, str, str]]) -> str:
    """What the last question was about, and what is called most."""
    with chat.session.lock:
        slices = [turn.chosen for turn in chat.session.transcript.turns if turn.chosen and turn.chosen.seeds]
    seeds = slices[-1].seeds[:_MOST_SUGGESTIONS] if slices else ()
    asked_about = [matches[-1] for matches in map(graph.matching, seeds) if matches]
    return render("graph", "start", asked_about, graph.most_called(_MOST_SUGGESTIONS), data, GraphView)


# The memory centre. Its messages carry the page's own state along: `layer`, `query` and `history`.
# Any turn may show a memory, so all of these redraw.


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _memory(chat: Chat, layer: str = "", query: str = "", history: bool = False, editing: int = 0) -> Message:
    with open_graph(chat.workspace) as graph:
        refresh_stale(Memories(chat.workspace), graph)
    view = MemoryView.of(chat.workspace, layer, query, history)
    page = render("memory", "page", view, editing, chat.session.settings.settle, transfer.orphans(chat.workspace))
    return {"page": page, "tab": "memory"}


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _add_memory(chat: Chat, text: str, into: str, layer: str = "") -> Message:
    draft = Draft(text, layer_named(into), conversation=chat.session.conversation)
    memory = Memories(chat.workspace).add(draft)
    return {**_memory(chat, memory.layer if layer else ""), "notice": "Remembered."}


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _edit_memory(
    chat: Chat, entry: int, text: str, into: str, layer: str = "", query: str = "", history: bool = False
) -> Message:
    Memories(chat.workspace).edit(entry, text, into)
    return _memory(chat, layer, query, history)


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _pin_memory(
    chat: Chat, entry: int, pinned: bool = False, layer: str = "", query: str = "", history: bool = False
) -> Message:
    Memories(chat.workspace).pin(entry, pinned)
    return _memory(chat, layer, query, history)


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _forget_memory(chat: Chat, entry: int, layer: str = "", query: str = "", history: bool = False) -> Message:
    ConversationStore(chat.workspace).forget_memory(entry)
    return _memory(chat, layer, query, history)


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _export_memory(chat: Chat) -> Message:
    return _download(f"{chat.workspace.name}-memory.json", transfer.export_text(Memories(chat.workspace)))


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _import_memory(chat: Chat, file: str) -> Message:
    return _imported(chat, transfer.import_text(Memories(chat.workspace), base64.b64decode(file)))


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _adopt_memory(chat: Chat, folder: str) -> Message:
    return _imported(chat, transfer.adopt(chat.workspace, folder))


def _imported(chat: Chat, written: Written) -> Message:
    lines = [f"Added {plural(len(written.added), 'item')}; {len(written.merged):,} were already known."]
    lines += [f"Refused: {reason}" for reason in list(dict.fromkeys(written.refused))[:_MOST_REFUSALS]]
    return {**_memory(chat), "notice": "\n".join(lines)}


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _set_settlement(chat: Chat, on: bool = False, layer: str = "", query: str = "", history: bool = False) -> Message:
    with editing_settings(chat.workspace.home) as document:
        document["settle"] = on
    return _memory(chat, layer, query, history)


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _undo_settlement(chat: Chat, batch: str) -> None:
    Memories(chat.workspace).undo(batch)


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _undo_entry(chat: Chat, entry: int) -> None:
    Memories(chat.workspace).undo_entry(entry)


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _settle_and_start_fresh(chat: Chat) -> None:
    chat.session.finish(chat.session.settle())
    chat.session.start_new()


# The history.


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _conversations(chat: Chat, editing: str | None = None) -> Message:
    listed = ConversationStore(chat.workspace).listed()
    return {"page": render("conversations", "page", listed, chat.session.conversation, editing), "tab": "conversations"}


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _resume_conversation(chat: Chat, conversation: str) -> Message:
    chat.session.resume(ConversationStore(chat.workspace).find(conversation))
    return {"page": ""}


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _rename_conversation(chat: Chat, conversation: str, name: str) -> Message:
    ConversationStore(chat.workspace).rename(conversation, name)
    return _conversations(chat)


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _export_conversation(chat: Chat, conversation: str) -> Message:
    return _download(f"wes-{conversation}.md", export_markdown(ConversationStore(chat.workspace), conversation))


@PAGE_ACTIONS.add(Trait.REDRAWS)
def _delete_conversation(chat: Chat, conversation: str) -> Message:
    if chat.session.background:
        chat.session.background.make_way(conversation)
    ConversationStore(chat.workspace).delete(conversation)
    chat.session.refresh()
    return _conversations(chat)


# The ledger.


@PAGE_ACTIONS.add()
def _ledger(chat: Chat, by: str = "", everywhere: bool = False) -> Message:
    ledger = Ledger(chat.workspace)
    day_limit = chat.session.settings.day_limit
    limit = day_limit if day_limit < math.inf else None
    total = ledger.total(this_workspace=not everywhere)
    today, *_ = ledger.today()
    report = ledger_report(chat.workspace, by or "turn", this_workspace=not everywhere)
    return {"page": render("ledger", "page", report, GROUPINGS, everywhere, total, today, limit), "tab": "ledger"}


@PAGE_ACTIONS.add()
def _export_ledger(chat: Chat, by: str = "", everywhere: bool = False) -> Message:
    report = ledger_report(chat.workspace, by or "turn", this_workspace=not everywhere)
    return _download(f"wes-ledger-by-{report.by}.csv", "\ufeff" + report.to_csv())


def _download(name: str, text: str) -> Message:
    return {"download": {"name": name, "text": text}}


# Connecting a model.


@PAGE_ACTIONS.add()
def _connect_form(chat: Chat) -> Message:
    settings = chat.session.settings
    allowed = {name: spec.label for name, spec in PROVIDERS.items() if settings.policy.allows_provider(name)}
    return {"page": render("connect", "page", allowed, settings.provider, settings.endpoints, settings.policy)}


@PAGE_ACTIONS.add()
def _connect(chat: Chat, provider: str = "", model: str = "", base_url: str = "", key: str = "") -> Message:
    from jupyter_wes.llm.connecting import connect

    connection = connect(
        chat.workspace.home,
        provider=provider.strip(),
        model=model.strip(),
        base_url=base_url.strip() or None,
        key=key.strip() or None,
        in_use=chat.session.transcript.choice.model,
    )
    if connection.is_chosen and chat.session.transcript.choice.model:
        chat.session.choose("default")
    chat.session.refresh()
    return {"page": "", "notice": connection.message}
