"""The buttons on proposals and runs, in the sidebar and under a `%wes` cell."""

from jupyter_wes.chat import Chat
from jupyter_wes.errors import WesError
from jupyter_wes.widgets.actions import Message


class WorkActions:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def decide(self, message: Message) -> None:
        if (verdict := message.get("verdict")) not in ("accepted", "always", "turn", "rejected"):
            raise WesError("That is no answer to a proposal.")
        self._chat.decide(str(message.get("ticket")), verdict, str(message.get("comment") or ""))

    def undo(self, message: Message) -> Message:
        """A turn is named by its time: a cell's output may outlive its conversation."""
        chat = self._chat
        chat.refresh()
        numbers = (n for n, turn in enumerate(chat.transcript.turns, 1) if turn.asked == message.get("asked"))
        if (number := next(numbers, None)) is None:
            raise WesError("That turn is of another conversation. Resume it from History to undo it.")
        return {"outcome": chat.finish(chat.undo(number)).sentence}

    def interrupt(self, message: Message) -> Message:
        runner = self._chat.hands.runner
        is_stopped = runner is not None and runner.interrupt(str(message.get("run")))
        return {"notice": "That run was stopped." if is_stopped else "The kernel is not running that now."}
