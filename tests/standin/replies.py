"""The steps that a test can queue, and how each protocol streams them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event
from uuid import uuid4

from .chat_rules import is_deepseek, reasoning_field
from .prompt import flatten, sign

# Not events: they tell the server where to pause.
HOLD, DELAY = object(), object()
DONE = "[DONE]"
FINISH_REASONS = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


@dataclass(frozen=True)
class Reply:
    """A streamed answer: thinking, then text, then `(name, input)` tool calls. A `str` input is sent as it is."""

    text: str = ""
    tools: Sequence[tuple[str, dict | str]] = ()
    # The id of every call, as a careless server gives it.
    call_id: str | None = None
    thinking: str | None = None
    stop_reason: str | None = None
    delay: float = 0.0
    # Pauses half-way through the text, or through the last block if there is no text.
    hold: Event | None = None
    # While it pauses, it keeps the connection alive in every way that says nothing.
    pings: bool = False
    # These two strike half-way through the last block.
    cut: str | None = None
    error: str | None = None
    # The part of the output that is reported as thinking. With an empty `thinking`, the hidden size of that.
    thinking_tokens: int = 0
    # For Chat Completions only: raw deltas that follow the rest, and a server that never sends usage.
    deltas: Sequence[dict] = ()
    reports_usage: bool = True

    def __post_init__(self):
        if self.cut not in (None, "drop", "clean"):
            raise ValueError(f"cut must be 'drop' or 'clean', not {self.cut!r}")


@dataclass(frozen=True)
class Fail:
    """An HTTP error. With `hold`, not even the headers are sent until the event is set."""

    status: int
    type: str = "api_error"
    message: str = "Scripted failure."
    retry_after: float | str | None = None
    error_code: str | None = None
    # A gateway's HTML, in place of the JSON.
    page: str | None = None
    hold: Event | None = None


def content_of(reply, body, signed=True):
    content = []
    if reply.thinking is not None:
        signature = sign(body["model"], flatten(body), reply.thinking) if signed else ""
        if reply.thinking_tokens and not reply.thinking:  # As with Claude, the signature carries what is hidden.
            signature += f".{reply.thinking_tokens}"
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for name, arguments in reply.tools:
        call_id = new_id("toolu" if signed else "call") if reply.call_id is None else reply.call_id
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    return content


def _arguments_of(call):
    return call["input"] if isinstance(call["input"], str) else json.dumps(call["input"])


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:24]}"


def error_event(kind, message, error_code=None):
    details = {"details": {"error_code": error_code}} if error_code else {}
    return {"type": "error", "error": {"type": kind, "message": message, **details}}


def events(reply, model, content, usage):
    """The stream of the Messages API."""
    opening = {key: value for key, value in usage.items() if key != "output_tokens_details"}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    message |= {"stop_reason": None, "stop_sequence": None, "usage": opening | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message}
    yield {"type": "ping"}
    if not content:
        yield HOLD
    broken = reply.cut or reply.error
    for index, block in enumerate(content):
        last = index == len(content) - 1
        start, deltas = _split(block)
        half = len(deltas) // 2
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from _delta_events(index, deltas[:half])
        if block["type"] == "text" or (last and not reply.text):
            yield HOLD
        if last and broken:
            break
        yield from _delta_events(index, deltas[half:])
        yield {"type": "content_block_stop", "index": index}
    if reply.error:
        yield error_event(reply.error, reply.error.removesuffix("_error").replace("_", " ").capitalize())
    if not broken:
        reason = reply.stop_reason or ("tool_use" if reply.tools else "end_turn")
        totals = {key: value for key, value in usage.items() if key != "cache_creation"}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reason, "stop_sequence": None},
            "usage": totals,
        }
        yield {"type": "message_stop"}


def _delta_events(index, deltas):
    for delta in deltas:
        yield DELAY
        yield {"type": "content_block_delta", "index": index, "delta": delta}


def _split(block):
    """Return the block as it starts, and the deltas that complete it."""
    if block["type"] == "text":
        return block | {"text": ""}, _pieces("text_delta", "text", block["text"])
    if block["type"] == "tool_use":
        return block | {"input": {}}, _pieces("input_json_delta", "partial_json", _arguments_of(block))
    deltas = _pieces("thinking_delta", "thinking", block["thinking"])
    deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return block | {"thinking": "", "signature": ""}, deltas


def _pieces(kind, field, text):
    return [{"type": kind, field: piece} for piece in _slices(text)]


def _slices(text):
    # Even a short text needs several pieces, or it has no half-way point.
    size = max(1, min(16, len(text) // 4))
    return [text[start : start + size] for start in range(0, len(text), size)]


def chat_error(kind, message, code=None):
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def chunks(reply, body, content, usage, server):
    """The stream of Chat Completions."""
    head = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 0, "model": body["model"]}

    def chunk(delta, finish_reason=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    def paced(deltas):
        for delta in deltas:
            yield DELAY
            yield chunk(delta)

    yield chunk({"role": "assistant", "content": ""})
    if not content:
        yield HOLD
    broken = reply.cut or reply.error
    calls = [block for block in content if block["type"] == "tool_use"]
    for block in content:
        last = block is content[-1]
        deltas = _chat_deltas(block, calls, body, server)
        half = len(deltas) // 2
        yield from paced(deltas[:half])
        if block["type"] == "text" or (last and not reply.text):
            yield HOLD
        if last and broken:
            break
        yield from paced(deltas[half:])
    yield from paced(reply.deltas)
    if reply.error:
        yield chat_error(reply.error, reply.error.removesuffix("_error").replace("_", " ").capitalize())
    if not broken:
        reason = reply.stop_reason or ("tool_use" if reply.tools else "end_turn")
        yield chunk({}, FINISH_REASONS.get(reason, reason))
        if reply.reports_usage and body.get("stream_options", {}).get("include_usage"):
            yield head | {"choices": [], "usage": _chat_usage(usage, body)}
        yield DONE


def _chat_deltas(block, calls, body, server):
    if block["type"] == "text":
        return [{"content": piece} for piece in _slices(block["text"])]
    if block["type"] == "thinking":
        is_hidden = server == "hosted" and not is_deepseek(body)
        return [] if is_hidden else [{reasoning_field(server): piece} for piece in _slices(block["thinking"])]
    index = next(index for index, call in enumerate(calls) if call is block)
    start = {"id": block["id"], "type": "function", "function": {"name": block["name"], "arguments": ""}}
    rest = [{"function": {"arguments": piece}} for piece in _slices(_arguments_of(block))]
    return [{"tool_calls": [{"index": index, **fragment}]} for fragment in (start, *rest)]


def _chat_usage(usage, body):
    fresh, read, output = usage["input_tokens"], usage["cache_read_input_tokens"], usage["output_tokens"]
    reported = {"prompt_tokens": fresh + read, "completion_tokens": output, "total_tokens": fresh + read + output}
    if details := usage.get("output_tokens_details"):
        reported["completion_tokens_details"] = {"reasoning_tokens": details["thinking_tokens"]}
    if is_deepseek(body):
        return reported | {"prompt_cache_hit_tokens": read, "prompt_cache_miss_tokens": fresh}
    return reported | {"prompt_tokens_details": {"cached_tokens": read}}
