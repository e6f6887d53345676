"""Where a request's tokens go."""

import json
from dataclasses import dataclass, replace

from jupyter_wes.context.packing import Count
from jupyter_wes.providers.messages import Block, Request, Text, Thinking, ToolCall

CATEGORIES = {
    "system": "System",
    "tools": "Tool definitions",
    "memory": "Memory",
    "messages": "Messages",
    "code": "Code",
    "tool_results": "Tool results",
    "other": "Other",
}
_FRAMING_TOKENS = 4  # Each message's role and delimiters.


@dataclass(frozen=True)
class WindowUse:
    """`tokens` is by category. `is_estimate` until it is scaled to a provider's total."""

    tokens: dict[str, int]
    reserved: int
    window: int
    window_is_assumed: bool = False
    is_estimate: bool = True

    @property
    def used(self) -> int:
        return sum(self.tokens.values())

    @property
    def free(self) -> int:
        return max(0, self.window - self.used - self.reserved)

    def scaled_to(self, total: int) -> "WindowUse":
        """The same shares, adding up to exactly `total`."""
        if not total:
            return self
        shares = {key: divmod(tokens * total, self.used) for key, tokens in self.tokens.items()}
        missing = total - sum(whole for whole, _ in shares.values())
        rounded_up = sorted(shares, key=lambda key: -shares[key][1])[:missing]
        tokens = {key: whole + (key in rounded_up) for key, (whole, _) in shares.items()}
        return replace(self, tokens=tokens, is_estimate=False)


def count_categories(request: Request, count: Count) -> dict[str, int]:
    tokens = dict.fromkeys(CATEGORIES, 0)
    tokens["system"] = count(request.system)
    tokens["tools"] = sum(count(f"{t.name} {t.description} {json.dumps(t.schema)}") for t in request.tools)
    tokens["other"] = _FRAMING_TOKENS * len(request.messages)
    for message in request.messages:
        for category, text in map(_categorized, message.blocks):
            tokens[category] += count(text)
    return tokens


def _categorized(block: Block) -> tuple[str, str]:
    if isinstance(block, Text):
        return block.category, block.text
    if isinstance(block, Thinking):
        return "other", block.block.get("thinking") or ""
    if isinstance(block, ToolCall):
        return "messages", f"{block.name} {json.dumps(block.arguments, ensure_ascii=False)}"
    return "tool_results", block.text
