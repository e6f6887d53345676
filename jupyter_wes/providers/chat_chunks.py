"""Reads a Chat Completions stream, in the forms that compatible servers give it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jupyter_wes.providers.messages import Block, ProviderError, Reply, Request, Thinking
from jupyter_wes.providers.replies import StreamReader
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.tokens.usage import Usage

# DeepSeek and llama.cpp use the first, and Ollama the second. The one that was used is the `Thinking` block's type.
REASONING_FIELDS = ("reasoning_content", "reasoning")
_STOP_REASONS = {"length": "max_tokens", "model_length": "model_context_window_exceeded", "content_filter": "refusal"}
_BROKEN_OFF = ("insufficient_system_resource", "error", "abort", "aborted")


@dataclass
class _CallDraft:
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""


class ChunkReader(StreamReader):
    def __init__(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        super().__init__(request, reply, on_text)
        self._content = self._reasoning = self._reasoning_field = ""
        self._calls: list[_CallDraft] = []
        self._declined = False
        self._finish_reason: str | None = None

    def take(self, event: dict[str, Any]) -> None:
        if usage := event.get("usage"):
            self._reply.usage = _usage(usage)
        for choice in (event.get("choices") or [])[:1]:
            if self._finish_reason is None:
                self._add(choice.get("delta") or {})
                if reason := choice.get("finish_reason"):
                    self._finish(reason)

    def _add(self, delta: dict[str, Any]) -> None:
        if field := next((name for name in REASONING_FIELDS if delta.get(name)), None):
            self._reasoning += delta[field]
            self._reasoning_field = field
        for fragment in delta.get("tool_calls") or []:
            self._add_to_call(fragment)
        self._declined |= bool(delta.get("refusal"))
        text = delta.get("content") or ""
        self._content += text
        self._on_text(text)

    def _add_to_call(self, fragment: dict[str, Any]) -> None:
        """Some servers give every call the same index, or none, or no id; some repeat the name in each fragment."""
        function, index, call_id = fragment.get("function") or {}, fragment.get("index"), fragment.get("id")
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        call = next((call for call in reversed(self._calls) if index in (call.index, None)), None)
        if call is None or (name and call.name and _starts_another(call, call_id, arguments)):
            call = _CallDraft(index, call_id)
            self._calls.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)

    def _finish(self, reason: str) -> None:
        self._finish_reason = reason
        if reason in _BROKEN_OFF:  # Raised only when the stream ends, since the usage may still follow.
            self.failure = ProviderError(f"The provider broke off the answer ({reason}).", transient=True)
            return
        thinking = {"type": self._reasoning_field, "thinking": _without_surrogates(self._reasoning)}
        blocks: list[Block | None] = [Thinking(thinking) if self._reasoning else None, self._text(self._content)]
        blocks += [self._tool_call(call.id, call.name, call.arguments) for call in self._calls]
        self._reply.blocks = list(filter(None, blocks))
        # Some servers say "stop" after tool calls, so the calls decide.
        usual = "tool_use" if self._calls else "end_turn"
        self._reply.stop_reason = "refusal" if self._declined else _STOP_REASONS.get(reason, usual)


def _starts_another(call: _CallDraft, call_id: str | None, arguments: object) -> bool:
    if call_id and call.id and call_id != call.id:
        return True
    try:
        json.loads(call.arguments)
    except ValueError:
        return False
    return bool(arguments)


def _without_surrogates(text: str) -> str:
    """Reasoning is replayed as it came, line ends included."""
    return "\r".join(map(clean_text, text.split("\r")))


def _usage(reported: dict[str, Any]) -> Usage:
    """`prompt_tokens` includes what was read from the cache and what was written to it."""
    prompt, details = int(reported.get("prompt_tokens") or 0), reported.get("prompt_tokens_details") or {}
    read = min(prompt, int(reported.get("prompt_cache_hit_tokens") or details.get("cached_tokens") or 0))
    written = min(prompt - read, int(details.get("cache_write_tokens") or 0))
    thinking = int((reported.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    return Usage(prompt - read - written, read, written, int(reported.get("completion_tokens") or 0), thinking=thinking)
