"""Splits a prompt into fresh, cache-read and cache-written tokens."""

import hashlib
import json
from itertools import accumulate

from .prompt import flatten, tokens, ttl_of

LOOK_BACK = 20  # Positions tried from each breakpoint, its own included.
MINIMUM = 512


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
    marks = {end: ttl for end, ttl in breakpoints(body, parts).items() if size[end] >= MINIMUM}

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
