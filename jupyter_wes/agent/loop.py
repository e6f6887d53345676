"""One turn: ask the model, run the tools that it calls, and repeat until it answers."""

from collections.abc import Mapping

from jupyter_wes.agent import events
from jupyter_wes.agent.composer import Composer
from jupyter_wes.agent.model import Emit, Model
from jupyter_wes.agent.protocols import Tool
from jupyter_wes.agent.replies import CUT_SHORT, accepted
from jupyter_wes.agent.tool_calls import BATCH_TOKENS, run_calls
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.providers.messages import ProviderError, Reply, ToolResult

_REFUSALS = 3  # Of one request as too long, each followed by a tighter compaction.


async def run_loop(model: Model, composer: Composer, tools: Mapping[str, Tool]) -> None:
    """All state is in the transcript, so a turn can be taken up again wherever it ended. The model's limits end it."""
    while True:
        calls = model.transcript.unanswered_calls
        async for answer in run_calls(tools, calls, model.share(BATCH_TOKENS), model.count, model.without_keys):
            model.emit(answer)
        reply = await _reply(model, composer)
        message = accepted(reply, model.transcript.turns[-1].results)
        model.emit(events.MessageAdded(message))
        if reply.stop_reason in CUT_SHORT:
            model.emit(events.Noticed(CUT_SHORT[reply.stop_reason]))
        if not message.tool_calls:
            return


async def _reply(model: Model, composer: Composer) -> Reply:
    for _ in range(_REFUSALS):
        try:
            return await model.reply_to(await composer.next_prompt())
        except ProviderError as error:
            if not (error.too_long and await composer.compact_after_refusal()):
                raise
    return await model.reply_to(model.transcript.prompt)


def close_open_calls(transcript: Transcript, emit: Emit) -> None:
    """After a stop or a crash, give each call that is still open its one result."""
    for call in transcript.unanswered_calls:
        emit(events.ToolAnswered(ToolResult(call.id, "Interrupted before it finished.", is_error=True)))
