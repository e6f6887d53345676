"""Calls a tool directly, with no model and no turn around it."""

import asyncio

from jupyter_wes.agent.host import Host
from jupyter_wes.agent.tools.base import run_tool
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.registry import TOOLS
from jupyter_wes.agent.turn import client_for
from jupyter_wes.conversation import encoding, events
from jupyter_wes.conversation.transcript import Conversation, Transcript
from jupyter_wes.llm.messages import Message, ToolCall


def tool_context(workspace, notebook=None):
    """That of an open turn, where nobody can approve anything."""
    transcript = Transcript()

    def emit(event):  # As it is read from the log after a restart.
        transcript.apply(encoding.loads(encoding.dumps(event)))

    emit(events.TurnStarted("Go on."))
    return ToolContext(workspace, client_for(workspace, transcript), Conversation("", transcript, emit), Host(notebook))


def call_tool(context, name, /, **arguments):
    """The result, with its `text` and `is_error`."""
    call = ToolCall(f"call_{len(context.conversation.transcript.history)}", name, arguments)
    context.conversation.emit(events.MessageAdded(Message("assistant", (call,))))
    return asyncio.run(run_tool(TOOLS, context, call)).result
