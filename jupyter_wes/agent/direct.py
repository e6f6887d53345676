"""The /commands that run as a turn with no request: the user calls the tool, in the model's place.

So they need no key, and still have a turn's approval, check and Undo. The model hears of them if the chat goes on.
"""

import re
import secrets

from jupyter_wes.agent.tools.calls import run_calls
from jupyter_wes.agent.tools.context import RESULT_TOKENS, ToolContext
from jupyter_wes.agent.tools.refactoring import rename, told_to_user
from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import WesError
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import YES
from jupyter_wes.llm.messages import CALL_TOOL, Message, Text, ToolCall

DIRECT_COMMANDS = Commands("/")
_RENAME_HOW = "Give the symbol and its new name, as in /rename Cart.total amount."
_SYMBOL_AND_NEW = re.compile(r'(?s)(.*?\S)\s+(?:"(.+)"|(\S+))')  # A column's new name may have spaces.


@DIRECT_COMMANDS.add(help="Rename a symbol or a column everywhere, with no model", misuse=_RENAME_HOW)
def _rename(_: None, symbol_and_new: str) -> ToolCall:
    if not (given := _SYMBOL_AND_NEW.fullmatch(symbol_and_new.strip())):
        raise WesError(_RENAME_HOW)
    arguments = {"symbol": given[1], "new": given[2] or given[3]}
    return ToolCall(f"user_{secrets.token_hex(8)}", CALL_TOOL, {"name": rename.name, "arguments": arguments})


def rename_command(symbol: str, new: str) -> str:
    if not new.strip() or '"' in new:
        raise WesError(f"{new!r} is not a valid name.")
    return f"/rename {symbol} {new}" if new.split() == [new] else f'/rename {symbol} "{new}"'


def direct_call(question: str) -> ToolCall | None:
    """None for a question to the model."""
    label, *rest = question.strip().split(maxsplit=1) or [""]
    command = next((command for command in DIRECT_COMMANDS.values() if command.label == label), None)
    return command.run_with_text(None, "".join(rest)) if command else None


async def answer_directly(context: ToolContext, call: ToolCall) -> None:
    """Raises `WesError` if the tool fails. The user's no is an answer."""
    emit = context.conversation.emit
    turn = context.conversation.transcript.turns[-1]
    if not turn.has_reply:
        emit(events.MessageAdded(Message("user", (Text(turn.question),))))
    emit(events.MessageAdded(Message("assistant", (call,))))
    async for answer in run_calls({rename.name: rename}, context, [call], RESULT_TOKENS):
        emit(answer)
    result = turn.results[call.id]
    was_declined = call.id in turn.work and turn.work[call.id].verdict not in YES
    if result.is_error and not was_declined:
        raise WesError(result.text)
    text = "Nothing was renamed." if was_declined else context.redactor.source(told_to_user(context, call))
    emit(events.TextStreamed(text))
    emit(events.MessageAdded(Message("assistant", (Text(text),))))
