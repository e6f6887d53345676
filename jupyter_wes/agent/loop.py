"""One turn: ask the model, run the tools that it calls, and repeat until it answers."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from jupyter_wes.agent import events
from jupyter_wes.agent.model import Emit, Model
from jupyter_wes.agent.protocols import Tool
from jupyter_wes.agent.tool_calls import run_tool
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.context.prompt import SYSTEM_PROMPT
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import Message, Reply, Request, Text, ToolCall, ToolResult
from jupyter_wes.threads import in_thread

MAX_STEPS = 25
_CUT_SHORT = {
    "max_tokens": "The answer reached the output limit and was cut off.",
    "model_context_window_exceeded": "The answer filled the model's window and was cut off.",
}
_DISCARDED = {
    "refusal": "The model declined to answer.",
    "schema_enforcement_failed": "The model's reply was malformed.",
}


@dataclass(frozen=True)
class Loop:
    """`emit` stores an event and applies it to `transcript`, so the loop keeps no state of its own."""

    model: Model
    tools: Mapping[str, Tool]
    transcript: Transcript
    conversation: str
    emit: Emit

    def next_request(self) -> Request:
        epoch = self.transcript.epoch
        if epoch is None or epoch.model != self.model.card.name:
            specs = tuple(self.tools[name].spec for name in sorted(self.tools))
            epoch = events.EpochStarted(self.model.card.name, SYSTEM_PROMPT, specs)
            self.emit(epoch)
        return Request(epoch.model, epoch.system, epoch.tools, self.transcript.history, self.model.max_output)

    async def run(self) -> None:
        for _ in range(MAX_STEPS):
            turn = len(self.transcript.turns)
            calls = self._keep(await self.model.reply_to(self.next_request(), self.conversation, turn, self.emit))
            if not calls:
                return
            results = await asyncio.wrap_future(in_thread("tools", lambda calls=calls: self._results(calls)))  # type: ignore[misc]
            self.emit(events.MessageAdded(Message("user", results)))
        raise WesError(f"Stopped after {MAX_STEPS} requests without a final answer. Retry to let it go on.")

    def _results(self, calls: list[ToolCall]) -> tuple[ToolResult, ...]:
        return tuple(run_tool(self.tools, call) for call in calls)

    def _keep(self, reply: Reply) -> list[ToolCall]:
        """Add the reply to the history, and return the calls to run."""
        if reply.stop_reason in _DISCARDED:
            raise WesError(_DISCARDED[reply.stop_reason])
        # Under any other stop reason a call's arguments may be cut short.
        blocks = tuple(b for b in reply.blocks if reply.stop_reason == "tool_use" or not isinstance(b, ToolCall))
        cut_short = _CUT_SHORT.get(reply.stop_reason or "")
        if not any(isinstance(block, Text | ToolCall) for block in blocks):
            raise WesError(cut_short or "The model sent an empty answer.")
        message = Message("assistant", blocks)
        self.emit(events.MessageAdded(message))
        if cut_short:
            self.emit(events.Noticed(cut_short))
        return message.tool_calls


def close_open_calls(transcript: Transcript, emit: Emit) -> None:
    """After a stop or a crash, give each call that is still open its one result."""
    if calls := transcript.unanswered_calls:
        results = tuple(ToolResult(call.id, "Interrupted before it finished.", is_error=True) for call in calls)
        emit(events.MessageAdded(Message("user", results)))
