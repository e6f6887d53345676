"""What the Messages API refuses. chat_rules.py shares the checks of JSON, schemas and images."""

import json
import re

from .prompt import blocks, breakpoints, flatten, image_size, sign, tokens, ttl_of

MAX_EDGE = 8000
MAX_EDGE_AMONG_MANY = 2000
MANY_IMAGES = 20
MAX_IMAGES = 100
NULL = type(None)
MARKER = {"cache_control": dict | NULL}
JSON_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
CHOICES = {
    "effort": (None, "low", "medium", "high", "xhigh", "max"),
    "role": ("user", "assistant"),
    # "running" needs the wait tool, which is not modelled.
    "status": ("completed", "failed"),
    "ttl": ("5m", "1h"),
}

# A shape is a pair: required fields, optional fields.
REQUEST = (
    {"model": str, "max_tokens": int, "messages": list},
    MARKER
    | dict.fromkeys(["metadata", "output_config", "thinking", "tool_choice"], dict)
    | dict.fromkeys(["container", "diagnostics", "inference_geo", "service_tier", "speed"], object)
    | {"stop_sequences": list, "stream": bool, "system": str | list, "tools": list},
)
TOOL = (
    {"name": str, "input_schema": dict},
    MARKER
    | {"description": str, "strict": bool, "defer_loading": bool, "type": str | NULL}
    | {"allowed_callers": list, "input_examples": list, "eager_input_streaming": bool | NULL},
)
BLOCKS = {
    "text": ({"text": str}, MARKER | {"citations": list | NULL}),
    "image": ({"source": dict}, MARKER),
    "thinking": ({"thinking": str, "signature": str}, {}),
    "tool_use": ({"id": str, "name": str, "input": dict}, MARKER | {"caller": dict, "toolset_name": NULL}),
    "tool_result": ({"tool_use_id": str}, MARKER | {"content": str | list, "is_error": bool, "status": str}),
}
KINDS = {"user": ("text", "image", "tool_result"), "assistant": ("text", "thinking", "tool_use")}


class Invalid(Exception):
    """The API would answer 400 with this message."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


def validate(raw, window):
    """Return the parsed body, or raise `Invalid`."""
    body = parse(raw)
    _shapes(body)
    require(body.get("stream"), "stream: the stand-in only streams")
    names = [tool["name"] for tool in body.get("tools", [])]
    require(len(names) == len(set(names)), "tools: Tool names must be unique")
    _turns(body["messages"])
    parts = flatten(body)
    within = [block for part in parts for block in (part.block, *part.block.get("content", []))]
    check_images([block for block in within if block.get("type") == "image"])
    _markers(body, parts)
    _signatures(body["model"], parts)
    size = sum(tokens(part.block) for part in parts)
    require(size <= window, f"prompt is too long: {size} tokens > {window} maximum")
    return body


def parse(raw):
    try:
        body = json.loads(raw.decode())
        # Python's parser lets lone surrogates and NaN through; the API's does not.
        json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
    except ValueError as error:
        raise Invalid(f"The request body is not valid JSON: {error}") from None
    require(isinstance(body, dict), "The request body is not a JSON object")
    return body


def _turns(messages):
    require(messages, "messages: at least one message is required")
    require(messages[0]["role"] == "user", "messages: the first message must use the user role")
    require(messages[-1]["role"] == "user", "messages: this model does not support assistant prefill")
    seen, waiting = set(), []
    for index, message in enumerate(messages):
        path, content = f"messages.{index}", blocks(message["content"])
        results = [block for block in content if block["type"] == "tool_result"]
        for result in results:
            call = result["tool_use_id"]
            require(call in waiting, f"{path}: unexpected or repeated tool_result for {call}")
            waiting.remove(call)
        require(not waiting, f"{path}: tool_use ids without tool_result blocks immediately after: {waiting}")
        require(content[: len(results)] == results, f"{path}: tool_result blocks must come first")
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        for call in waiting:
            require(call not in seen, f"{path}: tool_use ids must be unique: {call}")
            seen.add(call)


def _markers(body, parts):
    ttls = list(breakpoints(body, parts).values())
    require(len(ttls) <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {len(ttls)}.")
    require(ttls == sorted(ttls, key=["1h", "5m"].index), "a 1h cache_control must not come after a 5m one")
    if ttl := ttl_of(body):
        require(ttl == ttls[-1], "cache_control: the ttl differs from that of the last block")


def _signatures(model, parts):
    for index, (_, block, _) in enumerate(parts):
        if block.get("type") == "thinking":
            require(
                block["signature"].partition(".")[0] == sign(model, parts[:index], block["thinking"]),
                "Invalid signature in thinking block: the block, the model or what precedes it has changed",
            )


def _shapes(body):
    _fields(body, "body", *REQUEST)
    _fields(body.get("output_config", {}), "output_config", {}, {"effort": object, "format": dict | NULL})
    require(body["max_tokens"] >= 1, "max_tokens: must be at least 1")
    for index, tool in enumerate(body.get("tools", [])):
        _tool(tool, f"tools.{index}")
    _content(body.get("system") or [], "system", ("text",))
    for index, message in enumerate(body["messages"]):
        path = f"messages.{index}"
        _fields(message, path, {"role": str, "content": str | list}, {})
        require(message["content"], f"{path}: all messages must have non-empty content")
        _content(message["content"], f"{path}.content", KINDS[message["role"]])


def check_images(images):
    require(len(images) <= MAX_IMAGES, f"too many images: at most {MAX_IMAGES} are allowed")
    limit = MAX_EDGE_AMONG_MANY if len(images) > MANY_IMAGES else MAX_EDGE
    for image in images:
        try:
            edge = max(image_size(image))
        except ValueError as error:
            raise Invalid(f"invalid image: {error}") from None
        require(edge <= limit, f"At least one of the image dimensions exceed max allowed size: {limit} pixels")


def _fields(value, path, required, optional):
    require(isinstance(value, dict), f"{path}: Input should be an object")
    for key in required:
        require(key in value, f"{path}.{key}: Field required")
    known = required | optional
    for key, item in value.items():
        require(key in known, f"{path}.{key}: Extra inputs are not permitted")
        require(isinstance(item, known[key]), f"{path}.{key}: Input has the wrong type")
        if key in CHOICES:
            require(item in CHOICES[key], f"{path}.{key}: Input should be one of {CHOICES[key]}")
    if (marker := value.get("cache_control")) is not None:
        _fields(marker, f"{path}.cache_control", {"type": str}, {"ttl": str})
        require(marker["type"] == "ephemeral", f"{path}.cache_control.type: Input should be 'ephemeral'")


def _identifier(value, path):
    pattern = "[a-zA-Z0-9_-]{1,128}"
    require(re.fullmatch(pattern, value), f"{path}: String should match pattern '^{pattern}$'")


def _tool(tool, path):
    _fields(tool, path, *TOOL)
    _identifier(tool["name"], f"{path}.name")
    schema, path = tool["input_schema"], f"{path}.input_schema"
    require(schema.get("type") == "object", f"{path}.type: Input should be 'object'")
    require(not {"oneOf", "allOf", "anyOf"} & set(schema), f"{path}: no oneOf, allOf or anyOf at the top level")
    check_schema(schema, path)


def check_schema(schema, path):
    if isinstance(schema, bool):
        return
    invalid = f"{path}: JSON schema is invalid"
    require(isinstance(schema, dict), invalid)
    kinds, properties = schema.get("type", []), schema.get("properties", {})
    require(all(kind in JSON_TYPES for kind in (kinds if isinstance(kinds, list) else [kinds])), invalid)
    require(isinstance(properties, dict), invalid)
    require(all(isinstance(schema.get(key, []), list) for key in ("required", "enum")), invalid)
    for name, child in properties.items():
        check_schema(child, f"{path}.properties.{name}")
    check_schema(schema.get("items", True), f"{path}.items")


def _content(content, parent, kinds):
    for index, block in enumerate(blocks(content)):
        path = f"{parent}.{index}"
        kind = block.get("type") if isinstance(block, dict) else None
        require(kind in kinds, f"{path}.type: Input should be one of {kinds}")
        required, optional = BLOCKS[kind]
        _fields(block, path, required | {"type": str}, optional)
        if kind == "text":
            require(block["text"].strip(), f"{path}: text content blocks must contain non-whitespace text")
        elif kind == "image":
            _fields(block["source"], f"{path}.source", {"type": str, "media_type": str, "data": str}, {})
            require(block["source"]["type"] == "base64", f"{path}.source.type: the stand-in fetches nothing")
        elif kind == "tool_use":
            _identifier(block["id"], f"{path}.id")
            _identifier(block["name"], f"{path}.name")
        elif kind == "tool_result":
            _result(block, path)


def _result(block, path):
    content = block.get("content", "")
    require(not {"status", "is_error"} <= set(block), f"{path}: status and is_error cannot be sent together")
    require(content or not block.get("is_error"), f"{path}: content cannot be empty if is_error is true")
    if isinstance(content, list):
        _content(content, f"{path}.content", ("text", "image"))
        marked = any(inner.get("cache_control") for inner in content)
        require(not marked, f"{path}: cache_control belongs on the tool_result, not within its content")
