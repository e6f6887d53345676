"""What of a reply may enter a history."""

from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import Message, Reply, Text, ToolCall

CUT_SHORT = {
    "max_tokens": "The answer reached the output limit and was cut off.",
    "model_context_window_exceeded": "The answer filled the model's window and was cut off.",
}
_DISCARDED = {
    "refusal": "The model declined to answer.",
    "schema_enforcement_failed": "The model's reply was malformed.",
}


def accepted(reply: Reply) -> Message:
    if reply.stop_reason in _DISCARDED:
        raise WesError(_DISCARDED[reply.stop_reason])
    # Under any other stop reason a call's arguments may be cut short.
    blocks = tuple(b for b in reply.blocks if reply.stop_reason == "tool_use" or not isinstance(b, ToolCall))
    if not any(isinstance(block, Text | ToolCall) for block in blocks):
        raise WesError(CUT_SHORT.get(reply.stop_reason or "", "The model sent an empty answer."))
    return Message("assistant", blocks)


def text_of(message: Message) -> str:
    return "\n\n".join(block.text for block in message.blocks if isinstance(block, Text))
