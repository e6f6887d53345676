"""Where a request's tokens go: by category, and within each to the file, tool or message."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from jupyter_wes.context.window import Entry, Prompt
from jupyter_wes.llm.images import image_tokens, sees_images
from jupyter_wes.llm.messages import Text, ToolCall, ToolResult
from jupyter_wes.llm.tokens import Count

CATEGORIES = {
    "system": "System",
    "tools": "Tool definitions",
    "memory": "Memory",
    "messages": "Messages",
    "code": "Code",
    "tool_results": "Tool results",
    "other": "Other",
}
THINKING = "Thinking"
_FRAMING_TOKENS = 4  # Each message's role and delimiters.
_LABEL_CHARACTERS = 200
_BULKY = ("old", "new", "sources")  # The arguments that a diff shows.
_MEMORY = re.compile(r'<memory id="(\d+)" layer="(\w+)".*?">([^<]{0,60})')


@dataclass(frozen=True)
class WindowUse:
    """`tokens` is by category. `is_estimate` until it is scaled to a provider's total."""

    tokens: dict[str, int]
    reserved: int
    window: int
    window_is_assumed: bool = False
    is_estimate: bool = True
    compact_at: int | None = None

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
        scaled = apportion(list(self.tokens.values()), total)
        return replace(self, tokens=dict(zip(self.tokens, scaled, strict=True)), is_estimate=False)


@dataclass(frozen=True)
class Piece:
    """One item of a category. A fixed one is the same in every request; the others pile up."""

    category: str
    label: str
    tokens: int
    is_fixed: bool = False
    turn: int = 0
    path: str | None = None
    cell: int | None = None
    line: int = 1


def apportion(shares: Sequence[int], total: int) -> list[int]:
    """Whole numbers in the proportions of `shares` that add up to `total`."""
    all_shares = sum(shares) or 1
    parts = [divmod(share * total, all_shares) for share in shares]
    missing = total - sum(whole for whole, _ in parts)
    rounded_up = set(sorted(range(len(parts)), key=lambda index: -parts[index][1])[:missing])
    return [whole + 1 if index in rounded_up else whole for index, (whole, _) in enumerate(parts)]


def count_categories(prompt: Prompt, count: Count) -> dict[str, int]:
    tokens = dict.fromkeys(CATEGORIES, 0)
    for piece in itemize(prompt, count):
        tokens[piece.category] += piece.tokens
    return tokens


def itemize(prompt: Prompt, count: Count) -> list[Piece]:
    pieces = []
    for section in prompt.preamble.sections:
        label = _memory_label(section.text) or section.label
        pieces.append(Piece(section.category, label, _counted(count, section.text), is_fixed=True, path=section.path))
    for tool in prompt.preamble.tools:
        definition = f"{tool.name} {tool.description} {json.dumps(tool.schema)}"
        pieces.append(Piece("tools", tool.name, _counted(count, definition), is_fixed=True))
    calls = {call.id: call for entry in prompt.entries for call in entry.message.tool_calls}
    for entry in prompt.entries:
        pieces += _pieces_of(entry, calls, count, prompt.preamble.model)
    if prompt.thoughts:
        pieces.append(Piece("other", THINKING, _thinking_tokens(prompt.entries, count)))
    return [*pieces, Piece("other", "Message framing", _FRAMING_TOKENS * len(prompt.entries))]


def tokens_of(entries: Sequence[Entry], count: Count) -> int:
    calls = {call.id: call for entry in entries for call in entry.message.tool_calls}
    said = sum(piece.tokens for entry in entries for piece in _pieces_of(entry, calls, count))
    return said + _thinking_tokens(entries, count) + _FRAMING_TOKENS * len(entries)


def _thinking_tokens(entries: Sequence[Entry], count: Count) -> int:
    return sum(block.tokens or _counted(count, block.text) for entry in entries for block in entry.message.thoughts)


def call_line(call: ToolCall) -> str:
    name = call.name
    arguments = call.arguments
    inner = arguments.get("arguments", {})
    if name == "call_tool" and isinstance(inner, dict):
        name = str(arguments.get("name"))
        arguments = inner
    arguments = {key: value for key, value in arguments.items() if key not in _BULKY}
    shown = (value if isinstance(value, str) else f"{key}={value}" for key, value in arguments.items())
    return " ".join([name, *shown])[:_LABEL_CHARACTERS]


def _pieces_of(entry: Entry, calls: dict[str, ToolCall], count: Count, model: str = "") -> Iterator[Piece]:
    def piece(category: str, label: str, text: str) -> Piece:
        return Piece(category, label, _counted(count, text), turn=entry.turn)

    for block in entry.message.blocks:
        match block:
            case Text(category="code"):
                for item in entry.items:
                    code = piece("code", item.name, item.block)
                    yield replace(code, path=item.path, cell=item.cell, line=item.start_line)
            case Text(text, category):
                yield piece(category, _text_label(entry, block), text)
            case ToolCall():
                arguments = json.dumps(block.arguments, ensure_ascii=False)
                yield piece("messages", f"Call: {call_line(block)}", f"{block.name} {arguments}")
            case ToolResult():
                label = call_line(calls[block.call_id]) if block.call_id in calls else ""
                yield piece("tool_results", label, block.text)
                if model and not sees_images(model):
                    continue
                for image in block.images:
                    name = f"Image, {image.width}x{image.height}: {label}"
                    yield Piece("tool_results", name, image_tokens(image, model), turn=entry.turn)


def _text_label(entry: Entry, block: Text) -> str:
    if block.category == "memory":
        return _memory_label(block.text)
    if block.category != "messages":
        return "Changed rules" if block.category == "system" else "Notes"
    if not entry.turn:
        return "Record of the conversation"
    return f"{'Question' if entry.message.role == 'user' else 'Answer'}: {' '.join(block.text[:60].split())}"


def _memory_label(text: str) -> str:
    found = _MEMORY.match(text)
    return f"{found[2]} {found[1]}: {found[3]}" if found else ""


@lru_cache(maxsize=2048)
def _counted(count: Count, text: str) -> int:
    """Each request repeats the last one's texts."""
    return count(text)
