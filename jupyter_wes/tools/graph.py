"""The `graph` tool."""

from jupyter_wes.graph.model import CONFIDENCES, place
from jupyter_wes.graph.queries import RELATIONS, open_graph
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.tools.toolbox import SKIP, Toolbox

SPEC = ToolSpec(
    "graph",
    "Look up a symbol in the call graph. impact is everything that a change to it can break, three levels up.",
    {
        "type": "object",
        "properties": {
            "relation": {"type": "string", "enum": list(RELATIONS)},
            "symbol": {"type": "string", "description": "name, Class.method or path::Class.method"},
            **SKIP,
        },
        "required": ["relation", "symbol"],
    },
)


def run(box: Toolbox, relation: str, symbol: str, skip: int = 0) -> str:
    with open_graph(box.workspace) as graph:
        found = graph.related(relation, symbol)
    found.sort(key=lambda row: row.confidence == CONFIDENCES[-1])
    rows = [f"{r.name} at {place(r.path, r.cell, r.line)}: {r.reason} ({r.confidence})" for r in found]
    return box.listing(rows, skip) or "The graph has none."
