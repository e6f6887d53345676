"""Requests and replies in no provider's format."""
# MERGED replies: Makes what a server sent into blocks that either protocol will take back as history.

import json
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.llm.usage import Usage

# Anthropic limits the characters and OpenAI the length. A shorter id is a counter, which will come again.
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{9,40}")
_DEEPEST = 20
_TOO_DEEP = f"The arguments are nested over {_DEEPEST} levels deep."


@dataclass(frozen=True)
class Text:
    """`category` is where the meter counts it."""

    text: str
    category: str = "messages"


@dataclass(frozen=True)
class Thinking:
    """A provider's own block, replayed unaltered within its epoch. `text` is empty where the provider hides it."""

    block: dict[str, Any]

    @property
    def text(self) -> str:
        return str(self.block.get("thinking") or "")


@dataclass(frozen=True)
class ToolCall:
    """With a `fault`, the arguments are not those that the model wrote, and the call is never run."""

    id: str
    name: str
    arguments: dict[str, Any]
    fault: str = ""


@dataclass(frozen=True)
class Image:
    """`data` is base64."""

    media_type: str
    data: str = field(repr=False)
    width: int
    height: int


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


Block = Text | Thinking | ToolCall | ToolResult


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    blocks: tuple[Block, ...]

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]

    @property
    def images(self) -> list[Image]:
        return [image for block in self.blocks if isinstance(block, ToolResult) for image in block.images]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Request:
    model: str
    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]
    max_output: int
    effort: str | None = None


@dataclass
class Reply:
    """Filled in as the stream arrives, so that a cancelled or broken one still tells what it had."""

    blocks: list[Block] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    stop_reason: str | None = None
    was_refused: bool = False  # Turned away unread, and so not billed.


class ProviderError(WesError):
    """A request failed. `retry_after` is the wait, in seconds, that the provider asked for.

    `too_long` says that the prompt exceeded the model's window.
    """

    def __init__(
        self, message: str, *, transient: bool = False, retry_after: float | None = None, too_long: bool = False
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after
        self.too_long = too_long


class SilentEndpointError(ProviderError):
    """It may pass, but whether to wait as long again is for the user to say."""


class Provider(Protocol):
    @property
    def missing_setup(self) -> str | None:
        """How to connect a model, if none is."""

    @property
    def is_hosted(self) -> bool: ...

    @property
    def cache_seconds(self) -> float | None:
        """How long an unused prompt is sure to stay cached, or None if that is unknown."""

    def warm_up(self) -> None:
        """Import the SDK, which takes seconds, ahead of the first request."""

    def body(self, request: Request) -> dict[str, Any]:
        """Exactly what `stream` sends."""

    async def stream(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        """Send the request once. On return `reply` is whole; otherwise raises `ProviderError`."""


class StreamReader(ABC):
    """Builds a reply from a stream's events. Each protocol has its own."""

    def __init__(self, request: Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        self.failure: ProviderError | None = None
        self._reply = reply
        self._on_text = on_text
        self._taken_ids = {call.id for message in request.messages for call in message.tool_calls}

    @abstractmethod
    def take(self, event: dict[str, Any]) -> None: ...

    @staticmethod
    def _text(text: str) -> Text | None:
        return Text(clean_text(text)) if text.strip() else None

    def _tool_call(self, call_id: object, name: object, arguments: str) -> ToolCall:
        if not isinstance(call_id, str) or not _PORTABLE_ID.fullmatch(call_id) or call_id in self._taken_ids:
            call_id = new_call_id()
        self._taken_ids.add(call_id)
        return ToolCall(call_id, re.sub(r"[^A-Za-z0-9_-]", "_", str(name or "unnamed"))[:64], *_arguments(arguments))


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


def _arguments(text: str) -> tuple[dict[str, Any], str]:
    """What of them every later request can carry, and their fault. Python's parser lets NaN and surrogates through."""
    try:
        parsed = json.loads(text.strip() or "null", strict=False)
        written = json.dumps(parsed, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        return {}, f"The arguments are not valid JSON ({error})."
    except RecursionError:
        return {}, _TOO_DEEP
    if not isinstance(parsed, dict):
        return {}, "" if parsed is None else "The arguments must be a JSON object."
    if _is_deeper(parsed, _DEEPEST):
        return {}, _TOO_DEEP
    cleaned = clean_text(written)
    has_lone_surrogate = cleaned.count("\ufffd") > written.count("\ufffd")
    return json.loads(cleaned), "The arguments hold a lone surrogate, which is no character." * has_lone_surrogate


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not levels or any(_is_deeper(v, levels - 1) for v in (value.values() if isinstance(value, dict) else value))
