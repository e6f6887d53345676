"""What the Chat Completions API refuses."""

import re

from .messages_rules import NULL, Invalid, check_images, check_schema, parse, require
from .prompt import blocks, chat_parts

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
REQUEST = (
    {"model": str, "messages": list},
    {"stream": bool, "stream_options": dict, "tools": list, "tool_choice": str | dict, "reasoning_effort": str}
    | {"max_tokens": int, "max_completion_tokens": int},
)
CONTENT = {"role": str, "content": str}
MESSAGES = {
    "system": (CONTENT, {}),
    "user": ({"role": str, "content": str | list}, {}),
    "assistant": ({"role": str}, {"content": str | NULL, "tool_calls": list}),
    "tool": (CONTENT | {"tool_call_id": str}, {}),
}


def is_deepseek(body):
    return body["model"].startswith("deepseek")


def reasoning_field(server):
    return "reasoning" if server == "ollama" else "reasoning_content"


def validate_chat(raw, window, server):
    """Return the parsed body, or raise `Invalid`. The model's name says whose rules apply."""
    body = parse(raw)
    required, optional = REQUEST
    deepseek = str(body.get("model")).startswith("deepseek")
    _fields(body, "body", required, optional | ({"thinking": dict} if deepseek else {}))
    require(body.get("stream"), "stream: the stand-in only streams")
    _fields(body.get("stream_options", {}), "stream_options", {}, {"include_usage": bool})
    require(body.get("reasoning_effort", "low") in EFFORTS, f"reasoning_effort: should be one of {EFFORTS}")
    _vendor_rules(body)
    _tools(body)
    _messages(body, server)
    _content_parts(body)
    size = sum(size for _, size in chat_parts(body))
    if size > window:
        message = f"This model's maximum context length is {window} tokens. However, you requested {size} tokens."
        raise Invalid(message)
    return body


def _vendor_rules(body):
    if re.match(r"gpt-[5-9]|o\d", body["model"]):
        message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        require("max_tokens" not in body, message)
    if is_deepseek(body):
        require("max_completion_tokens" not in body, "Unknown parameter: 'max_completion_tokens'.")
        require(body.get("reasoning_effort") != "none", "reasoning_effort: unknown variant `none`")
        require(body.get("thinking", {"type": "enabled"}).get("type") in ("enabled", "disabled"), "thinking: bad type")


def _fields(value, path, required, optional):
    require(isinstance(value, dict), f"{path}: expected an object")
    for key in required:
        require(key in value, f"Missing required parameter: '{path}.{key}'.")
    known = required | optional
    for key, item in value.items():
        require(key in known, f"Unknown parameter: '{path}.{key}'.")
        require(isinstance(item, known[key]), f"Invalid type for '{path}.{key}'.")


def _function(holder, path, required, optional):
    require(holder["type"] == "function", f"{path}.type: should be 'function'")
    _fields(holder["function"], f"{path}.function", {"name": str} | required, optional)
    name = holder["function"]["name"]
    require(re.fullmatch("[a-zA-Z0-9_-]{1,64}", name), f"{path}.function.name: does not match pattern")
    return holder["function"]


def _tools(body):
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    names = []
    for index, tool in enumerate(body.get("tools", [])):
        path = f"tools[{index}]"
        _fields(tool, path, {"type": str, "function": dict}, {})
        function = _function(tool, path, {"parameters": dict}, {"description": str, "strict": bool})
        require(function["parameters"].get("type") == "object", f"{path}: schema must be of type 'object'")
        check_schema(function["parameters"], path)
        names.append(function["name"])
    require(len(names) == len(set(names)), "tools: names must be unique")


def _messages(body, server):
    messages = body["messages"]
    require(messages, "Invalid 'messages': empty array.")
    may_reason = is_deepseek(body) or server != "hosted"
    must_reason = is_deepseek(body) and "tools" in body and body.get("thinking") != {"type": "disabled"}
    seen, waiting, previous = set(), [], None
    for index, message in enumerate(messages):
        path, role = f"messages[{index}]", message.get("role") if isinstance(message, dict) else None
        require(role in MESSAGES, f"{path}.role: should be one of {tuple(MESSAGES)}")
        required, optional = MESSAGES[role]
        reasoning = {reasoning_field(server): str} if role == "assistant" and may_reason else {}
        _fields(message, path, required, optional | reasoning)
        # These two are the rules of many local models' chat templates.
        require(role != "system" or index == 0, f"{path}: the system message must come first")
        require(role == "tool" or role != previous, f"{path}: roles must alternate")
        previous = role
        if role == "tool":
            require(message["tool_call_id"] in waiting, f"{path}: a tool message must answer a preceding tool call")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, f"{path}: these tool_call_ids did not have response messages: {waiting}")
        require(message.get("content") or message.get("tool_calls"), f"{path}: content or tool_calls must be set")
        if role == "assistant":
            refusal = "The `reasoning_content` in the thinking mode must be passed back to the API."
            require(not must_reason or message.get("reasoning_content"), refusal)
            waiting = _calls(message, path, seen)
    require(not waiting, f"messages: these tool_call_ids did not have response messages: {waiting}")
    require(previous in ("user", "tool"), "messages: the last must be a user or tool message")


def _content_parts(body):
    parts = [part for message in body["messages"] for part in blocks(message.get("content") or [])]
    for part in parts:
        kind = part.get("type") if isinstance(part, dict) else None
        require(kind == "text" or (kind == "image_url" and not is_deepseek(body)), f"content: unknown variant `{kind}`")
        _fields(part, "content", {"type": str, kind: str if kind == "text" else dict}, {})
        if kind == "image_url":
            _fields(part[kind], "content.image_url", {"url": str}, {"detail": str})
    check_images([part for part in parts if part["type"] == "image_url"])


def _calls(message, parent, seen):
    require(message.get("tool_calls") != [], f"Invalid '{parent}.tool_calls': empty array.")
    for index, call in enumerate(message.get("tool_calls", [])):
        path = f"{parent}.tool_calls[{index}]"
        _fields(call, path, {"id": str, "type": str, "function": dict}, {})
        require(0 < len(call["id"]) <= 40, f"{path}.id: expected a string of 1 to 40 characters")
        require(call["id"] not in seen, f"{path}.id: duplicate id")
        seen.add(call["id"])
        parse(_function(call, path, {"arguments": str}, {})["arguments"].encode())
    return [call["id"] for call in message.get("tool_calls", [])]
