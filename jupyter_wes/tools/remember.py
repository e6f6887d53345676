"""The `remember` tool."""

from jupyter_wes.graph.queries import open_graph
from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.store import Memories
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.tools.toolbox import Toolbox

SPEC = ToolSpec(
    "remember",
    "Keep for later conversations a lesson about a symbol, or without symbol a note on open work. The note takes the "
    "place of this conversation's last, and expires. The user's rules and preferences are kept by other means.",
    {
        "type": "object",
        "properties": {
            "text": {"type": "string", "description": "one sentence that stands alone"},
            "symbol": {"type": "string", "description": "name, Class.method or path::Class.method"},
        },
        "required": ["text"],
    },
)


def run(box: Toolbox, conversation: str, text: str, symbol: str | None = None) -> str:
    text = clean_text(text)
    if symbol is None:
        draft = Draft(text, "working", "agent", conversation=conversation, slot=f"note of {conversation}")
    else:
        with open_graph(box.workspace) as graph:
            name = graph.find(symbol)[0].full_name
        draft = Draft(text, "experience", "agent", name, conversation, (name,))
    memory = Memories(box.workspace).add(draft)
    return f"Kept as memory {memory.id}, in {memory.layer}."
