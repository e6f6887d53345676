"""From a question to its slice."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from jupyter_wes.context.items import Item, NotebookView, Omitted, Slice, Steering
from jupyter_wes.context.neighbours import Candidate, candidates_around
from jupyter_wes.context.packing import OVER_BUDGET, Count, Packer, counted, cut_to_fit
from jupyter_wes.context.seeds import matching_text, named_symbols, points_at_cell
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.document import Part, UnreadableError
from jupyter_wes.syntax.extract import extract

ALREADY_SENT = "already in the conversation"
_CELL_SHARE, _OUTPUT_SHARE = 0.35, 0.15


def build_slice(
    graph: Graph,
    question: str,
    budget: int,
    count: Count,
    notebook: NotebookView | None = None,
    *,
    steering: Steering | None = None,
    earlier: Sequence[str] | None = None,
    sent: Sequence[Item] = (),
) -> Slice:
    """`earlier` is the last turn's seeds, or None in a first turn. `sent` is what the model has, oldest first."""
    graph_only, is_follow_up = steering is not None and steering.mode == "graph", earlier is not None
    named, passed_over = named_symbols(graph, question, notebook.path if notebook else None)
    omitted = [Omitted(s.name, s.path, "another meaning of a name in the question") for s in passed_over]
    fixed: list[Item] = []
    used: list[Symbol] = []
    if notebook and (cell := notebook.active_cell) and (not named or points_at_cell(question)):
        fixed = _cell_items(notebook.path, cell, budget, count)
        if not fixed:
            omitted.append(Omitted(f"<cell {cell.cell}>", notebook.path, f"{OVER_BUDGET}; the current cell"))
        # "And which are tests?" is about the last answer, wherever the cursor happens to be.
        if points_at_cell(question) or not is_follow_up:
            with suppress(UnreadableError):  # Another language: the cell is sent, but leads nowhere.
                used = graph.used_by_cell(notebook.path, extract(notebook.path, notebook.document), cell.cell or 0)
    sources = Sources(graph, {notebook.path: notebook.document} if notebook else {})
    candidates = candidates_around(graph, named, used, graph_only)
    if not (candidates or graph_only or is_follow_up or (fixed and points_at_cell(question))):
        candidates = [
            Candidate(s, "target", "has words of the question", False) for s in matching_text(graph, question)
        ]
    packed = Packer(sources, count, budget, fixed).pack(candidates)
    current: list[Item] = []
    for item in sent:
        current = [old for old in current if not item.outdates(old)] + [item]
    return _without_sent(Slice(packed.items, packed.omitted + tuple(omitted)), {item.digest for item in current})


def _without_sent(chosen: Slice, sent: set[str]) -> Slice:
    """Drop the items whose digests the conversation already holds."""
    again = tuple(Omitted(item.name, item.path, ALREADY_SENT) for item in chosen.items if item.digest in sent)
    return Slice(tuple(item for item in chosen.items if item.digest not in sent), again + chosen.omitted)


def _cell_items(path: str, cell: Part, budget: int, count: Count) -> list[Item]:
    whole = Item(
        f"<cell {cell.cell}>",
        path,
        cell.cell,
        1,
        len(cell.lines),
        "\n".join(cell.lines),
        0,
        "the current cell",
        True,
    )
    source = cut_to_fit(counted(whole, count), int(budget * _CELL_SHARE), count)
    if source is None or not cell.output.strip():
        return [source] if source else []
    room = int(budget * _OUTPUT_SHARE)
    output = replace(source, name=f"<output of cell {cell.cell}>", reason="what the current cell showed")
    keep = room * 4
    while keep > 20:
        # An error's last lines matter as much as a table's first.
        cut = len(cell.output) - keep
        text = (
            f"{cell.output[: keep // 2]}\n[{cut:,} characters left out]\n{cell.output[-keep // 2 :]}"
            if cut > 0
            else cell.output
        )
        if (item := counted(replace(output, text=text), count)).tokens <= room:
            return [source, item]
        keep = keep * 3 // 4
    return [source]
