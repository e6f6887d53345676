"""All tools by name, and what a request says of them.

Rare ones are deferred. The model reaches those through `call_tool`, so using one never changes the cached prefix.
"""

from collections.abc import Iterable

from jupyter_wes.agent.tools.base import Offer, Tool
from jupyter_wes.agent.tools.editing import delete, edit, insert_cells
from jupyter_wes.agent.tools.finishing import finish
from jupyter_wes.agent.tools.knowledge import recall, remember, skill
from jupyter_wes.agent.tools.planning import explore, plan
from jupyter_wes.agent.tools.reading import READING_TOOLS
from jupyter_wes.agent.tools.refactoring import move, rename
from jupyter_wes.agent.tools.running import output, run, shell
from jupyter_wes.agent.tools.whole_notebook import notebook
from jupyter_wes.context.window import Section
from jupyter_wes.llm.messages import CALL_TOOL, ToolSpec

_LISTED = (
    *READING_TOOLS,
    edit,
    insert_cells,
    delete,
    notebook,
    rename,
    move,
    run,
    output,
    shell,
    finish,
    plan,
    explore,
    recall,
    remember,
    skill,
)
# Sorted, since the cache serves a prompt only while its tools keep their order.
TOOLS = {each.name: each for each in sorted(_LISTED, key=lambda each: each.name)}
LOADER = ToolSpec(
    CALL_TOOL,
    "Call a deferred tool.",
    {"type": "object", "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}}},
)


def offered_specs(has_kernel: bool) -> tuple[ToolSpec, ...]:
    offers = (Offer.ALWAYS, Offer.WITH_KERNEL, Offer.DEFERRED_WITHOUT_KERNEL) if has_kernel else (Offer.ALWAYS,)
    return (LOADER, *(each.spec for each in TOOLS.values() if each.offer in offers))


def deferred_tools(has_kernel: bool) -> list[Tool]:
    offers = (Offer.DEFERRED,) if has_kernel else (Offer.DEFERRED, Offer.DEFERRED_WITHOUT_KERNEL)
    return [each for each in TOOLS.values() if each.offer in offers]


def deferred_section(tools: Iterable[Tool]) -> Section:
    return Section("Deferred tools", "\n".join(["Deferred tools:", *(each.line for each in tools)]), "tools")
