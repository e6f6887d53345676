"""A request as the model reads it: its blocks, their size in tokens, and which of them the cache serves."""

import base64
import hashlib
import json
import math
import re
import struct
import zlib
from itertools import accumulate
from typing import NamedTuple

LOOK_BACK = 20  # Positions tried from each breakpoint, its own included.
CACHE_MINIMUM = 512  # Tokens. The Messages API caches no shorter prefix.
CACHE_UNIT = 64  # Chat Completions caches a prefix in whole units of this many tokens.
MAX_BASE64 = 5 * 1024 * 1024


class Part(NamedTuple):
    owner: str  # "tools", "system", "user" or "assistant"
    block: dict  # Without its cache marker, which is no part of what the model reads.
    ttl: str | None


def blocks(content):
    """A string is shorthand for one text block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def flatten(body):
    """One run of blocks, in the order tools, system, messages."""
    groups = [("tools", body.get("tools", [])), ("system", body.get("system") or [])]
    groups += [(message["role"], message["content"]) for message in body["messages"]]
    return [Part(owner, _bare(block), ttl_of(block)) for owner, content in groups for block in blocks(content)]


def ttl_of(holder):
    marker = holder.get("cache_control")
    return marker.get("ttl", "5m") if marker else None


def _bare(block):
    bare = {key: block[key] for key in sorted(block) if key != "cache_control" and block[key] is not None}
    if "content" in bare:
        bare["content"] = [_bare(inner) for inner in blocks(bare["content"])]
    return bare


def tokens(block):
    """One token per four bytes, and three more to frame the block."""
    match block.get("type"):
        case "image" | "image_url":
            return 3 + image_tokens(block)
        case "tool_result":
            return 3 + sum(map(tokens, block.get("content", [])))
        case "thinking" if hidden := block["signature"].partition(".")[2]:
            return 3 + int(hidden)
        case "text" | "thinking" as kind:
            text = block[kind]
        case _:
            text = json.dumps(block, ensure_ascii=False)
    return 3 + (len(text.encode(errors="replace")) + 3) // 4


def sign(model, before, thinking):
    """Bind thinking to all that precedes it. Stateless, so that a history outlives its server."""
    bound = [model, [(part.owner, part.block) for part in before], thinking]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()


def breakpoints(body, parts):
    """Map the length of each marked prefix, in blocks, to its lifetime."""
    marks = {end: part.ttl for end, part in enumerate(parts, 1) if part.ttl}
    if ttl := ttl_of(body):
        # A valid request ends with a user's block, and those are all cacheable.
        marks.setdefault(len(parts), ttl)
    return marks


def bill(body, cache):
    """Return the input side of `usage`, and add the prefixes it writes to the set `cache`."""
    parts = flatten(body)
    keys = _prefix_keys(body, parts)
    size = [0, *accumulate(tokens(part.block) for part in parts)]
    marks = {end: ttl for end, ttl in breakpoints(body, parts).items() if size[end] >= CACHE_MINIMUM}

    reachable = (end for mark in marks for end in range(mark, max(mark - LOOK_BACK, 0), -1))
    hit = max((end for end in reachable if keys[end] in cache), default=0)
    hour = max([hit, *(end for end, ttl in marks.items() if ttl == "1h")])
    last = max(marks, default=0)
    cache.update(keys[end] for end in marks)
    return {
        "input_tokens": size[-1] - size[last],
        "cache_read_input_tokens": size[hit],
        "cache_creation_input_tokens": size[last] - size[hit],
        "cache_creation": {
            "ephemeral_5m_input_tokens": size[last] - size[hour],
            "ephemeral_1h_input_tokens": size[hour] - size[hit],
        },
    }


def _prefix_keys(body, parts):
    # Changing one of these loses the cached messages but keeps tools and system.
    has_image = any(
        block.get("type") == "image" for part in parts for block in [part.block, *part.block.get("content", [])]
    )
    settings = [body.get("tool_choice"), body.get("thinking"), has_image]
    digest = hashlib.sha256(body["model"].encode())
    keys = [digest.digest()]
    for owner, block, _ in parts:
        # Not sorted: the key order of schemas and tool inputs reaches the model.
        digest.update(json.dumps([owner, block, owner in ("user", "assistant") and settings]).encode())
        keys.append(digest.digest())
    return keys


def chat_parts(body):
    """Each tool and message as the model reads it, with its size."""
    for tool in body.get("tools", []):
        yield json.dumps(tool), tokens(tool["function"])
    for message in body["messages"]:
        texts = [message.get(key) for key in ("reasoning_content", "reasoning", "content")]
        read = [block for text in texts if text for block in blocks(text)] + message.get("tool_calls", [])
        yield json.dumps(message), sum(map(tokens, read))


def bill_chat(body, cache):
    """Return the input side of `usage` under Anthropic's names, and add each of its prefixes to the set `cache`."""
    digest, size, hit = hashlib.sha256(f"chat {body['model']}".encode()), 0, 0
    for text, part_size in chat_parts(body):
        digest.update(text.encode())
        size += part_size
        hit = size if digest.digest() in cache else hit
        cache.add(digest.digest())
    read = hit - hit % CACHE_UNIT
    return {"input_tokens": size - read, "cache_read_input_tokens": read, "cache_creation_input_tokens": 0}


def _decoded_size(media_type, data):
    """Width and height. Raises `ValueError` with the API's complaint."""
    if len(data) > MAX_BASE64:
        raise ValueError(f"image exceeds 5 MB maximum: {len(data)} bytes")
    raw = base64.b64decode(data, validate=True)
    if media_type == "image/png" and raw.startswith(b"\x89PNG\r\n\x1a\n") and raw.endswith(b"IEND\xaeB`\x82"):
        try:
            zlib.decompressobj().decompress(raw[raw.index(b"IDAT") + 4 :][:64])
        except zlib.error:
            raise ValueError("Could not process image") from None
        return struct.unpack(">II", raw[16:24])
    frame = re.search(rb"\xff[\xc0\xc2]\x00.\x08(....)", raw, re.DOTALL)
    if media_type == "image/jpeg" and raw.startswith(b"\xff\xd8") and frame:
        return struct.unpack(">HH", frame[1])[::-1]
    raise ValueError(f"Image does not match the provided media type {media_type}")


def image_size(block):
    """The width and height of Anthropic's `image` block or OpenAI's `image_url` part."""
    if block["type"] == "image":
        return _decoded_size(block["source"]["media_type"], block["source"]["data"])
    if not (url := re.fullmatch(r"data:([\w/]+);base64,(.*)", block["image_url"]["url"], re.DOTALL)):
        raise ValueError("Invalid image URL: the stand-in fetches nothing")
    return _decoded_size(*url.groups())


def image_tokens(block):
    """A token for each patch, up to a budget, as the current models of both providers count."""
    side, budget = (28, 4784) if block["type"] == "image" else (32, 2500)
    return min(math.prod(math.ceil(edge / side) for edge in image_size(block)), budget)
