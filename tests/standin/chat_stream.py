"""Turns a `Reply` into Chat Completions chunks."""

from .chat_rules import is_deepseek, reasoning_field
from .stream import DELAY, HOLD, arguments_of, new_id, slices

DONE = "[DONE]"
FINISH_REASONS = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


def chat_error(kind, message, code=None):
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def chunks(reply, body, content, usage, server):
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
        deltas = _deltas(block, calls, body, server)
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
            yield head | {"choices": [], "usage": _usage(usage, body)}
        yield DONE


def _deltas(block, calls, body, server):
    if block["type"] == "text":
        return [{"content": piece} for piece in slices(block["text"])]
    if block["type"] == "thinking":
        is_hidden = server == "hosted" and not is_deepseek(body)
        return [] if is_hidden else [{reasoning_field(server): piece} for piece in slices(block["thinking"])]
    index = next(index for index, call in enumerate(calls) if call is block)
    start = {"id": block["id"], "type": "function", "function": {"name": block["name"], "arguments": ""}}
    rest = [{"function": {"arguments": piece}} for piece in slices(arguments_of(block))]
    return [{"tool_calls": [{"index": index, **fragment}]} for fragment in (start, *rest)]


def _usage(usage, body):
    fresh, read, output = usage["input_tokens"], usage["cache_read_input_tokens"], usage["output_tokens"]
    reported = {"prompt_tokens": fresh + read, "completion_tokens": output, "total_tokens": fresh + read + output}
    if details := usage.get("output_tokens_details"):
        reported["completion_tokens_details"] = {"reasoning_tokens": details["thinking_tokens"]}
    if is_deepseek(body):
        return reported | {"prompt_cache_hit_tokens": read, "prompt_cache_miss_tokens": fresh}
    return reported | {"prompt_tokens_details": {"cached_tokens": read}}
