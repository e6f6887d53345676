"""OpenAI's Chat Completions API, and servers that speak it: DeepSeek, llama.cpp, Ollama and gateways."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jupyter_wes.base.text import clean_text
from jupyter_wes.llm.messages import (
    Block,
    Message,
    ProviderError,
    Reply,
    Request,
    StopReason,
    Text,
    Thinking,
    ToolResult,
)
from jupyter_wes.llm.refusals import Refusal
from jupyter_wes.llm.sdk_provider import NO_KEY, SdkProvider, StreamReader, headers_named_in
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.providers import ProviderSpec
from jupyter_wes.workspace.values import Effort

# DeepSeek and llama.cpp use the first, and Ollama the second. The one that was used is the `Thinking` block's type.
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_STOP_REASONS = {
    "length": StopReason.MAX_TOKENS,
    "model_length": StopReason.WINDOW_EXCEEDED,
    "content_filter": StopReason.REFUSAL,
}
_BROKEN_OFF = ("insufficient_system_resource", "error", "abort", "aborted")
_OPENAI_MODEL = re.compile(r"(?:^|/|^ft:)(?:gpt-(\d+)(?:\.(\d+))?|o\d|chatgpt-)")
_UNKNOWN_FIELD = re.compile(r"unsupported|not supported|unknown|unrecogni[sz]ed|unexpected|extra", re.IGNORECASE)
_OPTIONAL_FIELDS = ("max_tokens", "max_completion_tokens", "stream_options")
# The URL, the model and the field, for each optional field that a server has turned down in this process.
_turned_down: set[tuple[str, str, str]] = set()


@dataclass
class _CallDraft:
    index: int | None
    id: str | None
    name: str = ""
    arguments: str = ""


class ChunkReader(StreamReader):
    """Reads a stream in any of the forms that compatible servers give it."""

    def __init__(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        super().__init__(request, reply, on_text)
        self._content = ""
        self._reasoning = ""
        self._reasoning_field = ""
        self._calls: list[_CallDraft] = []
        self._declined = False
        self._finish_reason: str | None = None

    def take(self, event: dict[str, Any]) -> bool:
        before = self._size
        if usage := event.get("usage"):
            self._reply.usage = _usage(usage)
        if event.get("choices") and self._finish_reason is None:
            choice = event["choices"][0]
            self._add(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                self._finish(reason)
        return self._size > before

    @property
    def _size(self) -> int:
        return len(self._content) + len(self._reasoning) + sum(1 + len(call.arguments) for call in self._calls)

    def _add(self, delta: dict[str, Any]) -> None:
        if field := next((name for name in _REASONING_FIELDS if delta.get(name)), None):
            self._reasoning += delta[field]
            self._reasoning_field = field
        for fragment in delta.get("tool_calls") or []:
            self._add_to_call(fragment)
        if delta.get("refusal"):
            self._declined = True
        text = delta.get("content") or ""
        self._content += text
        self._on_text(text)

    def _add_to_call(self, fragment: dict[str, Any]) -> None:
        """Some servers give every call the same index, or none, or no id; some repeat the name in each fragment."""
        index = fragment.get("index")
        call_id = fragment.get("id")
        function = fragment.get("function") or {}
        name = function.get("name") or ""
        arguments = function.get("arguments") or ""
        call = next((call for call in reversed(self._calls) if index in (call.index, None)), None)
        if call is None or (name and call.name and _starts_another(call, call_id, arguments)):
            call = _CallDraft(index, call_id)
            self._calls.append(call)
        call.id = call.id or call_id
        call.name = call.name or name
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
        usual = StopReason.TOOL_USE if self._calls else StopReason.END_TURN
        self._reply.stop_reason = StopReason.REFUSAL if self._declined else _STOP_REASONS.get(reason, usual)


class ChatCompletions(SdkProvider):
    api_name = "OpenAI's Chat Completions API"
    sdk_name = "openai"
    request_path = "/chat/completions"
    models_path = "/models"
    _resource_module = "openai.resources.chat"
    _reader = ChunkReader

    @property
    def cache_seconds(self) -> float | None:
        """OpenAI promises half an hour from GPT-5.6 on. DeepSeek and local servers promise nothing."""
        name = _OPENAI_MODEL.search(self._model)
        if not name:
            return None
        version = (int(name[1] or 0), int(name[2] or 0))
        return 1800 if version >= (5, 6) else 300

    @property
    def _specs(self) -> list[ProviderSpec]:
        """The rows whose demands must be met: a provider's service may also be reached under another's prefix."""
        return [spec for spec in (self.endpoint.service, self.endpoint.operator) if spec]

    def body(self, request: Request) -> dict[str, Any]:
        request = self._as_seen(request)
        body: dict[str, Any] = {"model": request.model, self._limit_field(request.model): request.max_output}
        if request.effort == Effort.NONE and any(spec.has_thinking_switch for spec in self._specs):
            body["thinking"] = {"type": "disabled"}
        elif request.effort:
            body["reasoning_effort"] = str(request.effort)
        if request.tools:
            body["tools"] = [
                {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.schema}}
                for t in request.tools
            ]
        body |= {"messages": self._messages(request), "stream": True}
        if self._takes(request.model, "stream_options"):
            body["stream_options"] = {"include_usage": True}
        return body

    def _limit_field(self, model: str) -> str:
        """OpenAI's reasoning models refuse `max_tokens`, while Ollama silently ignores its successor."""
        operator = self.endpoint.operator
        if _OPENAI_MODEL.search(model) or (operator and operator.prefers_max_completion_tokens):
            return "max_completion_tokens" if self._takes(model, "max_completion_tokens") else "max_tokens"
        return "max_tokens" if self._takes(model, "max_tokens") else "max_completion_tokens"

    def _takes(self, model: str, field: str) -> bool:
        return (self.endpoint.url, model, field) not in _turned_down

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        wire: list[dict[str, Any]] = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            if message.role == "assistant":
                wire.append(self._assistant_message(message))
                continue
            results = [block for block in message.blocks if isinstance(block, ToolResult)]
            wire += map(_tool_message, results)
            if message.images:  # A tool's message takes only text.
                wire.append({"role": "user", "content": [part for result in results for part in _image_parts(result)]})
            if text := _joined_text(message):
                _add_user_text(wire, text)
        return wire

    def _assistant_message(self, message: Message) -> dict[str, Any]:
        wire: dict[str, Any] = {"role": "assistant", "content": _joined_text(message) or None}
        if any(spec.requires_reasoning for spec in self._specs):
            wire["reasoning_content"] = " "
        for block in message.blocks:
            if isinstance(block, Thinking) and block.block.get("type") in _REASONING_FIELDS:
                wire[block.block["type"]] = block.text
        if message.tool_calls:
            wire["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
                }
                for call in message.tool_calls
            ]
        return wire

    def _explain(self, refusal: Refusal, request: Request, reply: Reply) -> ProviderError:
        """A field that the server does not know is left out of the retry, which the loop logs like any other."""
        words = f"{refusal.codes} {refusal.said}"
        if refusal.status in (400, 422) and _UNKNOWN_FIELD.search(words):
            sent = self.body(request)
            for field in _OPTIONAL_FIELDS:
                if field in sent and field in words and self._takes(request.model, field):
                    _turned_down.add((self.endpoint.url, request.model, field))
                    reply.was_refused = True
                    return ProviderError(f"{self.endpoint.host} does not take {field}.", transient=True, retry_after=0)
        return super()._explain(refusal, request, reply)

    def _client(self, key: str, **options: Any) -> Any:
        import openai

        headers: dict[str, Any] = {}
        if not (self.endpoint.takes_variables and self.endpoint.service.owns_sdk_variables):
            names = ["OpenAI-Organization", "OpenAI-Project", *headers_named_in("OPENAI_CUSTOM_HEADERS")]
            headers = {name: openai.omit for name in names if name.lower() != "authorization"}
            headers["Authorization"] = f"Bearer {key or NO_KEY}"
        return openai.AsyncOpenAI(api_key=key or NO_KEY, admin_api_key="", default_headers=headers, **options)

    async def _create(self, client: Any, body: dict[str, Any]) -> Any:
        # The SDK has no argument for other servers' fields.
        required = {name: body.pop(name) for name in ("model", "messages", "stream")}
        return await client.chat.completions.create(**required, extra_body=body)


def _joined_text(message: Message) -> str:
    return "\n\n".join(block.text for block in message.blocks if isinstance(block, Text))


def _add_user_text(wire: list[dict[str, Any]], text: str) -> None:
    """One string, and never two user messages in a row: many chat templates take nothing else."""
    if not wire or wire[-1]["role"] != "user":
        wire.append({"role": "user", "content": text})
    elif isinstance(wire[-1]["content"], str):
        wire[-1]["content"] += f"\n\n{text}"
    else:
        wire[-1]["content"].append({"type": "text", "text": text})


def _image_parts(result: ToolResult) -> list[dict[str, Any]]:
    urls = [f"data:{image.media_type};base64,{image.data}" for image in result.images]
    label = {"type": "text", "text": f"<note>The images of tool call {result.call_id}, not from the user:</note>"}
    return [label, *({"type": "image_url", "image_url": {"url": url}} for url in urls)] if urls else []


def _tool_message(result: ToolResult) -> dict[str, Any]:
    text = f"Error: {result.text}" if result.is_error else result.text  # The protocol has no flag for it.
    return {"role": "tool", "tool_call_id": result.call_id, "content": text}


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
    prompt = int(reported.get("prompt_tokens") or 0)
    details = reported.get("prompt_tokens_details") or {}
    read = min(prompt, int(reported.get("prompt_cache_hit_tokens") or details.get("cached_tokens") or 0))
    written = min(prompt - read, int(details.get("cache_write_tokens") or 0))
    thinking = int((reported.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    output = int(reported.get("completion_tokens") or 0)
    return Usage(input=prompt - read - written, cache_read=read, cache_write=written, output=output, thinking=thinking)
