"""Turns a `Reply` into the API's server-sent events."""

import json
from uuid import uuid4

from .prompt import flatten, sign

# Not events: they tell the server where to pause.
HOLD, DELAY = object(), object()


def content_of(reply, body, signed=True):
    content = []
    if reply.thinking is not None:
        signature = sign(body["model"], flatten(body), reply.thinking) if signed else ""
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for name, arguments in reply.tools:
        call_id = new_id("toolu" if signed else "call") if reply.call_id is None else reply.call_id
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    return content


def arguments_of(call):
    return call["input"] if isinstance(call["input"], str) else json.dumps(call["input"])


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:24]}"


def error_event(kind, message, error_code=None):
    details = {"details": {"error_code": error_code}} if error_code else {}
    return {"type": "error", "error": {"type": kind, "message": message, **details}}


def events(reply, model, content, usage):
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
        yield from _deltas(index, deltas[:half])
        if block["type"] == "text" or (last and not reply.text):
            yield HOLD
        if last and broken:
            break
        yield from _deltas(index, deltas[half:])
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


def _deltas(index, deltas):
    for delta in deltas:
        yield DELAY
        yield {"type": "content_block_delta", "index": index, "delta": delta}


def _split(block):
    """Return the block as it starts, and the deltas that complete it."""
    if block["type"] == "text":
        return block | {"text": ""}, _pieces("text_delta", "text", block["text"])
    if block["type"] == "tool_use":
        return block | {"input": {}}, _pieces("input_json_delta", "partial_json", arguments_of(block))
    deltas = _pieces("thinking_delta", "thinking", block["thinking"])
    deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return block | {"thinking": "", "signature": ""}, deltas


def _pieces(kind, field, text):
    return [{"type": kind, field: piece} for piece in slices(text)]


def slices(text):
    # Even a short text needs several pieces, or it has no half-way point.
    size = max(1, min(16, len(text) // 4))
    return [text[start : start + size] for start in range(0, len(text), size)]
