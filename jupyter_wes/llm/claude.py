"""Anthropic's Messages API, and servers that speak it."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from jupyter_wes.llm.messages import Block, Reply, Request, Text, Thinking, ToolCall, ToolResult
from jupyter_wes.llm.refusals import effort_refused
from jupyter_wes.llm.sdk_provider import NO_KEY, SIGNED_THINKING, SdkProvider, StreamReader, headers_named_in
from jupyter_wes.workspace.values import Effort

_CACHED = {"cache_control": {"type": "ephemeral"}}
_CACHE_SECONDS = 300
_STREAMED_FIELDS = ("text", "thinking", "signature", "partial_json")
_USAGE_FIELDS = {
    "input": "input_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "output": "output_tokens",
}


class _EventReader(StreamReader):
    def __init__(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        super().__init__(request, reply, on_text)
        self._blocks: dict[int, dict[str, Any]] = {}

    def take(self, event: dict[str, Any]) -> bool:
        if event["type"] == "message_start":
            self._count(event["message"].get("usage") or {})
        elif event["type"] == "content_block_start":
            self._blocks[event["index"]] = dict(event["content_block"])
            self.is_thinking = event["content_block"]["type"] in SIGNED_THINKING
            self._on_text(event["content_block"].get("text") or "")
        elif event["type"] == "content_block_delta":
            block = self._blocks[event["index"]]
            delta = event["delta"]
            for key in _STREAMED_FIELDS:
                if key in delta:
                    block[key] = (block.get(key) or "") + delta[key]
            self._on_text(delta.get("text") or "")
            return any(delta.get(key) for key in _STREAMED_FIELDS)
        elif event["type"] == "content_block_stop":
            self.is_thinking = False
        elif event["type"] == "message_delta":
            self._count(event.get("usage") or {})
            if self._reply.stop_reason is None and event["delta"].get("stop_reason"):
                self._reply.blocks = list(filter(None, map(self._neutral_block, self._blocks.values())))
                self._reply.stop_reason = event["delta"]["stop_reason"]
        return event["type"] in ("content_block_start", "content_block_stop")

    def _count(self, usage: dict[str, Any]) -> None:
        """Later counts are running totals, and only the first has the split by lifetime."""
        counts = {ours: usage[theirs] for ours, theirs in _USAGE_FIELDS.items() if usage.get(theirs) is not None}
        if split := usage.get("cache_creation"):
            counts["cache_write_1h"] = split.get("ephemeral_1h_input_tokens") or 0
        if details := usage.get("output_tokens_details"):
            counts["thinking"] = details.get("thinking_tokens") or 0
        self._reply.usage = replace(self._reply.usage, **counts)

    def _neutral_block(self, raw: dict[str, Any]) -> Block | None:
        if raw["type"] == "text":
            return self._text(raw["text"])
        if raw["type"] == "tool_use":
            arguments = raw.get("partial_json") or json.dumps(raw.get("input"))
            return self._tool_call(raw.get("id"), raw.get("name"), arguments)
        return Thinking(raw) if raw["type"] in SIGNED_THINKING else None


class Claude(SdkProvider):
    api_name = "Anthropic's Messages API"
    sdk_name = "anthropic"
    request_path = "/v1/messages"
    models_path = "/v1/models"
    models_query = "?limit=1000"
    _resource_module = "anthropic.resources.messages"
    _reader = _EventReader

    @property
    def cache_seconds(self) -> float | None:
        return _CACHE_SECONDS if "claude" in self._model else None

    def body(self, request: Request) -> dict[str, Any]:
        request = self._as_seen(request)
        contents = [list(filter(None, map(_wire_block, message.blocks))) for message in request.messages]
        # One marker ends this request and one the last, which may lie beyond the cache's look-back.
        ends = [len(contents) - 1]
        replies = [index for index, message in enumerate(request.messages) if message.role == "assistant"]
        if replies:
            ends.append(replies[-1] - 1)
        for index in ends:
            if request.messages[index].role == "user":
                contents[index][-1] |= _CACHED
        # No `thinking`: its readable form must name a type, and each type is a 400 from some model.
        body = {
            "model": request.model,
            "max_tokens": request.max_output,
            "output_config": request.effort and {"effort": str(request.effort)},
            "tools": [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools],
            "system": request.system and [{"type": "text", "text": request.system, **_CACHED}],
            "messages": [{"role": m.role, "content": c} for m, c in zip(request.messages, contents, strict=True)],
            "stream": True,
        }
        return {name: value for name, value in body.items() if value}

    def _check(self, request: Request) -> None:
        if request.effort == Effort.NONE:
            raise effort_refused(request.model, request.effort, f'the lowest in {self.api_name} is "low"')

    def _client(self, key: str, **options: Any) -> Any:
        import anthropic

        if not (self.endpoint.takes_variables and self.endpoint.service.owns_sdk_variables):
            names = headers_named_in("ANTHROPIC_CUSTOM_HEADERS")
            options["default_headers"] = {
                name: (key or NO_KEY) if name.lower() == "x-api-key" else anthropic.omit for name in names
            }
        variable = self.endpoint.key_variable
        if variable and variable == self.endpoint.service.bearer_variable:
            return anthropic.AsyncAnthropic(auth_token=key, **options)
        return anthropic.AsyncAnthropic(api_key=key or NO_KEY, **options)

    async def _create(self, client: Any, body: dict[str, Any]) -> Any:
        return await client.messages.create(**body)


def _wire_block(block: Block) -> dict[str, Any] | None:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if isinstance(block, Thinking):
        return dict(block.block) if block.block.get("type") in SIGNED_THINKING else None
    if isinstance(block, ToolCall):
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
    result = {"type": "tool_result", "tool_use_id": block.call_id, "content": _result_content(block)}
    return {**result, "is_error": True} if block.is_error else result


def _result_content(result: ToolResult) -> str | list[dict[str, Any]]:
    if not result.images:
        return result.text
    sources = [{"type": "base64", "media_type": image.media_type, "data": image.data} for image in result.images]
    text = [{"type": "text", "text": result.text}] if result.text.strip() else []
    return [*text, *({"type": "image", "source": source} for source in sources)]
