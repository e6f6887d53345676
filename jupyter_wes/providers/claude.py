"""Anthropic's Messages API, and servers that speak it."""

import importlib
import ipaddress
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from jupyter_wes.providers.messages import Block, ProviderError, Reply, Request, Text, Thinking, ToolCall
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.workspace.settings import Settings

if TYPE_CHECKING:
    from anthropic import APIStatusError

_HOSTED_URL = "https://api.anthropic.com"
_CONNECT_SECONDS = 10
_SILENCE_SECONDS = 600  # A local model may read a long prompt for minutes before its first byte.
_CACHED = {"cache_control": {"type": "ephemeral"}}
_USAGE_FIELDS = {
    "input": "input_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "output": "output_tokens",
}


class Claude:
    def __init__(self, settings: Settings) -> None:
        self._model = settings.model_name
        self._url = settings.base_url or os.environ.get("ANTHROPIC_BASE_URL") or _HOSTED_URL
        self._key_variable = next(
            (name for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN") if os.environ.get(name, "").strip()),
            None,
        )
        self._key = os.environ[self._key_variable].strip() if self._key_variable else ""

    @property
    def missing_setup(self) -> str | None:
        if self._key or (self._url != _HOSTED_URL and "claude" not in self._model):
            return None
        return (
            "No model is connected. Set ANTHROPIC_API_KEY before you start Jupyter or wes, "
            "or point WES_BASE_URL and WES_MODEL at a local server."
        )

    @property
    def is_hosted(self) -> bool:
        host = urlsplit(self._url).hostname or ""
        with suppress(ValueError):
            return not ipaddress.ip_address(host).is_private
        return host != "localhost"

    def warm_up(self) -> None:
        importlib.import_module("anthropic.resources.messages")

    def body(self, request: Request) -> dict[str, Any]:
        contents = [[_wire_block(block) for block in message.blocks] for message in request.messages]
        # One marker ends this request and one the last, which may lie beyond the cache's look-back.
        replies = [i for i, message in enumerate(request.messages) if message.role == "assistant"]
        for index in (len(contents) - 1, *(i - 1 for i in replies[-1:])):
            if request.messages[index].role == "user":
                contents[index][-1] |= _CACHED
        return {
            "model": request.model,
            "max_tokens": request.max_output,
            "tools": [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in request.tools],
            "system": [{"type": "text", "text": request.system, **_CACHED}],
            "messages": [{"role": m.role, "content": c} for m, c in zip(request.messages, contents, strict=True)],
            "stream": True,
        }

    async def stream(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        import anthropic
        import httpx2

        if not (self._key.isascii() and self._key.isprintable()):
            raise ProviderError(f"{self._key_variable} holds a character that no key has. Copy the key again.")
        is_token = self._key_variable == "ANTHROPIC_AUTH_TOKEN"
        client = anthropic.AsyncAnthropic(
            api_key=None if is_token else self._key or "none",
            auth_token=self._key if is_token else None,
            base_url=self._url.rstrip("/").removesuffix("/v1"),
            timeout=anthropic.Timeout(_SILENCE_SECONDS, connect=_CONNECT_SECONDS),
            max_retries=0,  # The loop retries, so that every request is on the ledger.
        )
        reader = _StreamReader(reply, on_text)
        try:
            async with client, await client.messages.create(**self.body(request)) as events:
                async for event in events:
                    reader.take(event.to_dict(warnings=False))
        except anthropic.APIStatusError as error:
            reply.was_refused = error.status_code in (401, 403)
            # No chained cause: it would carry the key into a traceback.
            raise self._refusal(error) from None
        except (anthropic.APIConnectionError, httpx2.HTTPError):
            if not reader.started:
                raise ProviderError(f"Cannot reach the model at {self._host}.", transient=True) from None
        except (KeyError, IndexError, TypeError, ValueError, AttributeError):
            raise ProviderError(f"{self._host} sent a reply that is not in Anthropic's format.") from None
        if not reader.started:
            raise ProviderError(f"{self._host} sent no answer. Does it speak Anthropic's Messages API?", transient=True)
        if reply.stop_reason is None:
            raise ProviderError("The connection dropped before the answer was complete.", transient=True)

    @property
    def _host(self) -> str:
        return urlsplit(self._url).netloc.rpartition("@")[2]

    def _refusal(self, error: "APIStatusError") -> ProviderError:
        details = error.body.get("error") if isinstance(error.body, dict) else None
        said = str(details.get("message", "") if isinstance(details, dict) else error.message)
        said = clean_text(said.replace(self._key, "[key]") if self._key else said)[:400]
        status, wait = error.status_code, None
        with suppress(ValueError):
            wait = max(0.0, float(error.response.headers.get("retry-after", "")))
        if status == 401:
            return ProviderError(f"{self._host} refused the key. Check {self._key_variable or 'ANTHROPIC_API_KEY'}.")
        if status == 402 or "spend" in (error.error_code or ""):
            return ProviderError(f"The account has reached a spending limit: {said}")
        if status == 404:
            return ProviderError(
                f"{self._host} does not know the model {self._model}. Check WES_MODEL and WES_BASE_URL."
            )
        if status == 413 or "prompt is too long" in said or str(error.type) == "exceed_context_size_error":
            return ProviderError(f"The conversation is too long for the model ({said}). Start a new one.")
        if status == 429 or error.type == "rate_limit_error":
            return ProviderError("The provider's rate limit was reached.", transient=True, retry_after=wait)
        if status == 529 or error.type == "overloaded_error":
            return ProviderError("The model is overloaded.", transient=True, retry_after=wait)
        # An error in mid-stream has the status 200.
        if status in (200, 408, 409) or status >= 500:
            return ProviderError(f"The provider failed: {said}", transient=True, retry_after=wait)
        return ProviderError(f"The provider refused the request ({status}): {said}")


class _StreamReader:
    """Builds a reply from the stream's events."""

    def __init__(self, reply: Reply, on_text: Callable[[str], None]) -> None:
        self._reply = reply
        self._on_text = on_text
        self._blocks: dict[int, dict[str, Any]] = {}
        self.started = False

    def take(self, event: dict[str, Any]) -> None:
        self.started = True
        if event["type"] == "message_start":
            self._count(event["message"].get("usage") or {})
        elif event["type"] == "content_block_start":
            self._blocks[event["index"]] = dict(event["content_block"])
            self._on_text(event["content_block"].get("text") or "")
        elif event["type"] == "content_block_delta":
            block, delta = self._blocks[event["index"]], event["delta"]
            for key in ("text", "thinking", "signature", "partial_json"):
                if key in delta:
                    block[key] = (block.get(key) or "") + delta[key]
            self._on_text(delta.get("text") or "")
        elif event["type"] == "message_delta":
            self._count(event.get("usage") or {})
            self._reply.blocks = list(filter(None, map(_neutral_block, self._blocks.values())))
            self._reply.stop_reason = event["delta"].get("stop_reason")

    def _count(self, usage: dict[str, Any]) -> None:
        """Later counts are running totals, and only the first has the split by lifetime."""
        counts = {ours: usage[theirs] for ours, theirs in _USAGE_FIELDS.items() if usage.get(theirs) is not None}
        if split := usage.get("cache_creation"):
            counts["cache_write_1h"] = split.get("ephemeral_1h_input_tokens") or 0
        self._reply.usage = replace(self._reply.usage, **counts)


def _neutral_block(raw: dict[str, Any]) -> Block | None:
    if raw["type"] == "text":
        return Text(clean_text(raw["text"])) if raw["text"].strip() else None
    if raw["type"] == "tool_use":
        try:
            arguments = json.loads(raw["partial_json"]) if raw.get("partial_json") else raw.get("input")
        except ValueError:
            arguments = None  # The tool then says which argument it lacks.
        return ToolCall(raw["id"], raw["name"], arguments if isinstance(arguments, dict) else {})
    return Thinking(raw) if raw["type"] in ("thinking", "redacted_thinking") else None


def _wire_block(block: Block) -> dict[str, Any]:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if isinstance(block, Thinking):
        return dict(block.block)
    if isinstance(block, ToolCall):
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
    result = {"type": "tool_result", "tool_use_id": block.call_id, "content": block.text}
    return {**result, "is_error": True} if block.is_error else result
