"""Requests and replies in no provider's format."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, Protocol

from jupyter_wes.base.errors import WesError
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.values import Effort

CALL_TOOL = "call_tool"


@dataclass(frozen=True)
class Text:
    """`category` is where the meter counts it."""

    text: str
    category: str = "messages"


@dataclass(frozen=True)
class Thinking:
    """A provider's own block, replayed unaltered within its epoch.

    `text` is empty, or only a summary, where the provider hides it. It is billed at its full length, `tokens`.
    """

    block: dict[str, Any]
    tokens: int = 0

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

    @property
    def meant(self) -> "ToolCall":
        """Itself, or the call of a deferred tool that it carries."""
        name = self.arguments.get("name")
        arguments = self.arguments.get("arguments") or {}
        if self.name == CALL_TOOL and isinstance(name, str) and isinstance(arguments, dict):
            return replace(self, name=name, arguments=arguments)
        return self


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
    def thoughts(self) -> list[Thinking]:
        return [block for block in self.blocks if isinstance(block, Thinking)]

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
    effort: Effort | None = None


class StopReason(StrEnum):
    """Why a reply ended, in Anthropic's words. Every adapter translates into these."""

    END_TURN = "end_turn"
    TOOL_USE = "tool_use"
    MAX_TOKENS = "max_tokens"
    WINDOW_EXCEEDED = "model_context_window_exceeded"
    REFUSAL = "refusal"
    MALFORMED = "schema_enforcement_failed"


@dataclass
class Reply:
    """Filled in as the stream arrives, so that a cancelled or broken one still tells what it had."""

    blocks: list[Block] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    stop_reason: str | None = None  # A `StopReason`, or one that a provider has added since.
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


class ThinkingRefusedError(ProviderError):
    """The provider does not take back thinking that is in the prompt, as when the account has changed."""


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


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"
