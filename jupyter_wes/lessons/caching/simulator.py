"""A provider's prompt cache, simulated from its documented rules. It sees only request bodies and a clock."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

from jupyter_wes.llm.usage import Usage

LOOK_BACK = 20  # Blocks that Anthropic tries from each marker, the marked one included.


@dataclass(frozen=True)
class Rules:
    """Prefixes of at least `minimum` tokens are stored, read in whole `unit`s, and kept `seconds` after their use."""

    stores: Literal["at markers", "every prefix", "whole requests"]
    minimum: int
    unit: int
    seconds: float | None


@dataclass(frozen=True)
class Block:
    """`content` is without its cache marker, which the model does not read."""

    owner: str
    content: dict[str, Any]
    is_marked: bool = False


def blocks_of(body: dict[str, Any]) -> list[Block]:
    """In the order in which the model reads them. A message of Chat Completions is one block."""
    groups = [("tools", body.get("tools", [])), ("system", body.get("system", []))]
    groups += [(m["role"], m["content"] if isinstance(m["content"], list) else [m]) for m in body["messages"]]
    return [
        Block(owner, {key: value for key, value in block.items() if key != "cache_control"}, "cache_control" in block)
        for owner, blocks in groups
        for block in blocks
    ]


class Cache:
    """Of one model. It matches whole blocks, so a real one may also reuse the start of a block that changed."""

    def __init__(self, rules: Rules, size_of: Callable[[Block], int]) -> None:
        self._rules = rules
        self._size_of = size_of
        self._last_used: dict[bytes, float] = {}

    def send(self, blocks: Sequence[Block], at: float = 0) -> Usage:
        """The input that would be billed at `at` seconds. Below, a prefix is named by its number of blocks."""
        rules, keys = self._rules, list(_prefix_keys(blocks))
        sizes = [0, *accumulate(map(self._size_of, blocks))]
        if rules.seconds is not None:
            self._last_used = {key: used for key, used in self._last_used.items() if at - used <= rules.seconds}
        stored = [end for end in self._places_to_store(blocks) if sizes[end] >= rules.minimum]
        is_explicit = rules.stores == "at markers"
        held = [end for end, key in enumerate(keys) if key in self._last_used]
        hit = max((end for end in held if not is_explicit or any(0 <= m - end < LOOK_BACK for m in stored)), default=0)
        # Reading a prefix is taken to renew the shorter ones within it.
        self._last_used |= {keys[end]: at for end in (*stored, *(end for end in held if end <= hit))}
        read = sizes[hit] - sizes[hit] % rules.unit
        written = sizes[max(stored, default=0)] - read if is_explicit else 0
        return Usage(input=sizes[-1] - read - written, cache_read=read, cache_write=written)

    def _places_to_store(self, blocks: Sequence[Block]) -> Sequence[int]:
        if self._rules.stores == "at markers":
            return [end for end, block in enumerate(blocks, 1) if block.is_marked]
        return range(1, len(blocks) + 1) if self._rules.stores == "every prefix" else [len(blocks)]


def _prefix_keys(blocks: Sequence[Block]) -> Iterator[bytes]:
    """Each depends on all that comes before it, as the keys and values of a KV cache do."""
    digest = hashlib.sha256()
    yield digest.digest()
    for block in blocks:
        digest.update(json.dumps([block.owner, block.content]).encode())
        yield digest.digest()
