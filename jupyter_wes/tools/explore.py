"""The `explore` tool."""

from collections.abc import Mapping

from jupyter_wes.agent.explorer import explore
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.protocols import Slicer, Tool
from jupyter_wes.context.shortening import shortened
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import clean_text

SPEC = ToolSpec(
    "explore",
    "Hand a question that needs much reading to a sub-agent, and get only its conclusion. "
    "It sees nothing of this conversation.",
    {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
)
_CONCLUSION_TOKENS = 1500


async def run(model: Model, slicer: Slicer, readers: Mapping[str, Tool], question: str) -> str:
    conclusion = await explore(model, slicer, readers, clean_text(question))
    return shortened(conclusion, model.share(_CONCLUSION_TOKENS), model.count)
