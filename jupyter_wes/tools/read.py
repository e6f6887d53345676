"""The `read` tool."""

from jupyter_wes.errors import WesError
from jupyter_wes.graph.model import place
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import Document
from jupyter_wes.tools.toolbox import Toolbox

SPEC = ToolSpec(
    "read",
    "Read one function or class by symbol, or lines of a file by path. "
    "A notebook without cell gives an outline of its cells.",
    {
        "type": "object",
        "properties": {
            "symbol": {"type": "string", "description": "name, Class.method or path::Class.method"},
            "path": {"type": "string"},
            "cell": {"type": "integer", "description": "position in a notebook, from 1"},
            "start_line": {"type": "integer"},
            "end_line": {"type": "integer"},
        },
    },
)
_OUTLINE_CHARACTERS = 100


def run(
    box: Toolbox,
    symbol: str | None = None,
    path: str | None = None,
    cell: int | None = None,
    start_line: int = 1,
    end_line: int | None = None,
) -> str:
    if symbol:
        return _read_symbol(box, f"{path}::{symbol}" if path and "::" not in symbol else symbol)
    if not path:
        raise WesError("Give a symbol or a path.")
    path, document = box.open(path)
    part = document.part(None) or document.part(cell)
    if part is None and cell is None:
        return _outline(box, path, document)
    if part is None:
        raise WesError(f"{path} has {len(document.parts)} cells.")
    start, lines = max(start_line, 1), part.lines
    end = len(lines) if end_line is None else min(end_line, len(lines))
    if start > end:
        raise WesError(f"That range is empty; there are {len(lines)} lines.")
    return _range(box, path, part.cell, lines, start, end)


def _read_symbol(box: Toolbox, name: str) -> str:
    with open_graph(box.workspace) as graph:
        sources = Sources(graph, box.unsaved)
        found = [sources.current(symbol) for symbol in graph.find(name)[-3:]]
        return "\n\n".join(
            _range(box, s.path, s.cell, sources.lines(s.path, s.cell), s.start_line, s.end_line) for s in found
        )


def _range(box: Toolbox, path: str, cell: int | None, lines: list[str], start: int, end: int) -> str:
    kept = box.fitting(lines[start - 1 : end])
    last = start + len(kept) - 1
    rest = [f"[cut; read on with start_line={last + 1}, end_line={end}]"] if last < end else []
    return "\n".join([f"{place(path, cell, start, last)} of {len(lines)} lines", *kept, *rest])


def _outline(box: Toolbox, path: str, document: Document) -> str:
    rows = [
        f"cell {part.cell} ({part.kind}, {len(part.lines)} lines): {part.text.strip()[:_OUTLINE_CHARACTERS]!r}"
        for part in document.parts
    ]
    return box.listing([f"{path}: {len(rows)} cells", *rows], "search for the cell instead")
