"""What of a reply may enter a history."""

from collections.abc import Container
from dataclasses import replace

from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import Message, Reply, Text, ToolCall
from jupyter_wes.providers.replies import new_call_id

CUT_SHORT = {
    "max_tokens": "The answer reached the output limit and was cut off.",
    "model_context_window_exceeded": "The answer filled the model's window and was cut off.",
}
_DISCARDED = {
    "refusal": "The model declined to answer.",
    "schema_enforcement_failed": "The model's reply was malformed.",
}


def accepted(reply: Reply, taken_ids: Container[str] = ()) -> Message:
    """A turn keeps its edits by their calls' ids, even once those have left the request. Some servers repeat ids."""
    if reply.stop_reason in _DISCARDED:
        raise WesError(_DISCARDED[reply.stop_reason])
    # Under any other stop reason a call's arguments may be cut short.
    blocks = tuple(b for b in reply.blocks if reply.stop_reason == "tool_use" or not isinstance(b, ToolCall))
    if not any(isinstance(block, Text | ToolCall) for block in blocks):
        raise WesError(CUT_SHORT.get(reply.stop_reason or "", "The model sent an empty answer."))
    own = (replace(b, id=new_call_id()) if isinstance(b, ToolCall) and b.id in taken_ids else b for b in blocks)
    return Message("assistant", tuple(own))


def text_of(message: Message) -> str:
    return "\n\n".join(block.text for block in message.blocks if isinstance(block, Text))
