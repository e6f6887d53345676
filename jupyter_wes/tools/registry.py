"""All tools, by name."""

from functools import partial

from jupyter_wes.agent.protocols import Tool
from jupyter_wes.tools import graph, list_files, read, search
from jupyter_wes.tools.toolbox import Toolbox


def all_tools(box: Toolbox) -> dict[str, Tool]:
    return {tool.SPEC.name: Tool(tool.SPEC, partial(tool.run, box)) for tool in (graph, list_files, read, search)}
