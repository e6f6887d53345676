"""Makes what a server sent into blocks that either protocol will take back as history."""

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from jupyter_wes.providers.messages import ProviderError, Reply, Request, Text, ToolCall
from jupyter_wes.syntax.document import clean_text

# Anthropic limits the characters and OpenAI the length. A shorter id is a counter, which will come again.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{9,40}")
_DEEPEST = 20
_TOO_DEEP = f"The arguments are nested over {_DEEPEST} levels deep."


class StreamReader(ABC):
    """Builds a reply from a stream's events. Each protocol has its own."""

    def __init__(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        self.failure: ProviderError | None = None
        self._reply = reply
        self._on_text = on_text
        self._taken_ids = {call.id for message in request.messages for call in message.tool_calls}

    @abstractmethod
    def take(self, event: dict[str, Any]) -> None: ...

    @staticmethod
    def _text(text: str) -> Text | None:
        return Text(clean_text(text)) if text.strip() else None

    def _tool_call(self, call_id: object, name: object, arguments: str) -> ToolCall:
        if not isinstance(call_id, str) or not _PORTABLE_ID.fullmatch(call_id) or call_id in self._taken_ids:
            call_id = new_call_id()
        self._taken_ids.add(call_id)
        return ToolCall(call_id, re.sub(r"[^A-Za-z0-9_-]", "_", str(name or "unnamed"))[:64], *_arguments(arguments))


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


def _arguments(text: str) -> tuple[dict[str, Any], str]:
    """What of them every later request can carry, and their fault. Python's parser lets NaN and surrogates through."""
    try:
        parsed = json.loads(text.strip() or "null", strict=False)
        written = json.dumps(parsed, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        return {}, f"The arguments are not valid JSON ({error})."
    except RecursionError:
        return {}, _TOO_DEEP
    if not isinstance(parsed, dict):
        return {}, "" if parsed is None else "The arguments must be a JSON object."
    if _is_deeper(parsed, _DEEPEST):
        return {}, _TOO_DEEP
    cleaned = clean_text(written)
    has_lone_surrogate = cleaned.count("\ufffd") > written.count("\ufffd")
    return json.loads(cleaned), "The arguments hold a lone surrogate, which is no character." * has_lone_surrogate


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not levels or any(_is_deeper(v, levels - 1) for v in (value.values() if isinstance(value, dict) else value))
