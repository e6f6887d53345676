"""All tools, by name."""

from collections.abc import Mapping
from functools import partial

from jupyter_wes.agent.model import Model
from jupyter_wes.agent.protocols import Slicer, Tool
from jupyter_wes.context.skills import Skill
from jupyter_wes.tools import explore, graph, list_files, plan, read, recall, remember, search, skill
from jupyter_wes.tools.deferred import with_gateways
from jupyter_wes.tools.toolbox import Toolbox


def reading_tools(box: Toolbox) -> dict[str, Tool]:
    return {
        tool.SPEC.name: Tool(tool.SPEC, partial(tool.run, box), is_deferred=tool is list_files)
        for tool in (graph, list_files, read, search)
    }


def all_tools(box: Toolbox, model: Model, slicer: Slicer, skills: Mapping[str, Skill]) -> dict[str, Tool]:
    readers = reading_tools(box)
    others = [
        Tool(plan.SPEC, partial(plan.run, model)),
        Tool(explore.SPEC, partial(explore.run, model, slicer, readers)),
        Tool(recall.SPEC, partial(recall.run, box, model.transcript), is_deferred=True),
        Tool(remember.SPEC, partial(remember.run, box, model.conversation), is_deferred=True),
        Tool(skill.SPEC, partial(skill.run, box, skills), is_deferred=True),
    ]
    return with_gateways(readers | {tool.spec.name: tool for tool in others})
