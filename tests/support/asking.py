"""Asking a question or calling a tool, and reading what the stand-in was sent."""

import asyncio
import json
import os
from dataclasses import replace
from pathlib import Path

from jupyter_wes import Usage
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.tools.calls import BATCH_TOKENS, run_calls
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.registry import TOOLS
from jupyter_wes.agent.turn import client_for
from jupyter_wes.conversation import encoding, events
from jupyter_wes.conversation.transcript import Conversation, Transcript
from jupyter_wes.llm.messages import Message, ToolCall

# Words by which the stand-in knows the two requests that are no question.
SUMMARY, SETTLEMENT = "replaced by a summary", "should last beyond this conversation"


def notes(*entries, account="", **more):
    """A settlement's reply. Each entry is its layer, text and quote, or a dict."""
    listed = [e if isinstance(e, dict) else dict(zip(("layer", "text", "quote"), e, strict=True)) for e in entries]
    return json.dumps({"account": account, "entries": listed, **more}, ensure_ascii=False)


def ask(session, text, **options):
    return session.finish(session.ask(text, **options))


def usage_of(usages):
    fields = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    return Usage(*(sum(usage[field] for usage in usages) for field in fields))


def billed(model):
    return usage_of(model.usages)


def sizes(model):
    return [usage_of([usage]).prompt for usage in model.usages]


def texts(request):
    """Without the note on the date and the like."""
    found = [block.get("text") for message in request["messages"] for block in message["content"]]
    return [text for text in found if not (text or "").startswith("<note>Date:")]


def system(request):
    return request["system"][0]["text"]


def results(request):
    """The tool results in the last message."""
    return [block["content"] for block in request["messages"][-1]["content"] if block["type"] == "tool_result"]


def everything(request):
    return json.dumps(request, ensure_ascii=False)


def set_settings(text):
    home = Path(os.environ["WES_HOME"])
    home.mkdir(exist_ok=True)
    (home / "settings.toml").write_text(text)


def edit(path, old, new, **more):
    return ("edit", {"path": path, "old": old, "new": new, **more})


def all_results(model):
    """Every tool result of the last request."""
    blocks = [block for message in model.requests[-1]["messages"] for block in message["content"]]
    return [block["content"] for block in blocks if block["type"] == "tool_result"]


def ask_and_answer(session, text, *answers, **options):
    """Each answer is a verdict, a verdict with a comment, or a function that is called first and returns one."""
    left = list(answers)
    session.host = replace(session.host, is_attended=lambda: True)

    def answer():
        if work := session.awaited:
            given = left.pop(0)
            given = given() if callable(given) else given
            session.decide(work.ticket, *((given,) if isinstance(given, str) else given))

    turn = session.finish(session.ask(text, **options), answer)
    assert not left
    return turn


def tool_context(workspace, notebook=None):
    """For calling a tool with no model. It is that of an open turn, where nobody can approve anything."""
    transcript = Transcript()

    def emit(event):  # As it is read from the log after a restart.
        transcript.apply(encoding.loads(encoding.dumps(event)))

    emit(events.TurnStarted("Go on."))
    return ToolContext(workspace, client_for(workspace, transcript), Conversation("", transcript, emit), Host(notebook))


def call_tool(context, name, /, **arguments):
    """The result as the model would get it, with its `text` and `is_error`."""
    call = ToolCall(f"call_{len(context.conversation.transcript.turns[-1].steps)}", name, arguments)
    context.conversation.emit(events.MessageAdded(Message("assistant", (call,))))
    return asyncio.run(_first(run_calls(TOOLS, context, [call], BATCH_TOKENS))).result


async def _first(answers):
    return await anext(answers)
