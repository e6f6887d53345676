"""The lesson's conversation and its rules, as script.toml has them."""

import hashlib
import json
import tomllib
from dataclasses import dataclass
from importlib.resources import files

from jupyter_wes.lessons.forgetting.outputs import made_up_table
from jupyter_wes.llm.messages import Message, Text, ToolCall, ToolResult

BREAKS = (10, 20)  # The turns after which a history is summarised, or a new conversation begins.


@dataclass(frozen=True)
class Exchange:
    """The last has no answer: its request is what the lesson looks at."""

    number: int
    user: str
    assistant: str
    shows: str = ""

    @property
    def replies(self) -> list[Message]:
        """All that follows the question."""
        answer = [Message("assistant", (Text(self.assistant),))] if self.assistant else []
        if not self.shows:
            return answer
        call = ToolCall(f"call_{self.number}", "run", {"code": f"show({self.shows})"})
        return [
            Message("assistant", (call,)),
            Message("user", (ToolResult(call.id, made_up_table(self.shows)),)),
            *answer,
        ]

    @property
    def messages(self) -> list[Message]:
        return [Message("user", (Text(self.user),)), *self.replies]


@dataclass(frozen=True)
class Rule:
    name: str
    says: str
    key: str
    reversal: str = ""
    is_casual: bool = False

    @property
    def last_word(self) -> str:
        return self.reversal or self.says


_WRITTEN = tomllib.loads((files("jupyter_wes.lessons.forgetting") / "script.toml").read_text("utf-8"))
SCRIPT = tuple(Exchange(number, **turn) for number, turn in enumerate(_WRITTEN["turns"], 1))
RULES = tuple(Rule(**rule) for rule in _WRITTEN["rules"])


def turn_of(sentence: str) -> int:
    return next(exchange.number for exchange in SCRIPT if sentence in exchange.user)


def script_digest() -> str:
    """Of all that a recorded model reads of the script. It is spared the tables."""
    dialogue = [(exchange.user, exchange.assistant) for exchange in SCRIPT]
    return hashlib.sha256(json.dumps([BREAKS, dialogue]).encode()).hexdigest()[:12]
