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

    def _tool_call(self, call_id: str | None, name: str | None, arguments: str) -> ToolCall:
        if not call_id or not _PORTABLE_ID.fullmatch(call_id) or call_id in self._taken_ids:
            call_id = f"call_{secrets.token_hex(12)}"
        self._taken_ids.add(call_id)
        return ToolCall(call_id, re.sub(r"[^A-Za-z0-9_-]", "_", name or "unnamed")[:64], _arguments(arguments))


def _arguments(text: str) -> dict[str, Any]:
    """Broken JSON gives no arguments, and the tool then says which it lacks."""
    try:
        # Python's parser lets NaN and lone surrogates through, which no later request could carry.
        parsed = json.loads(clean_text(json.dumps(json.loads(text, strict=False), ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
