"""The steps that a test can queue."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event


@dataclass(frozen=True)
class Reply:
    """A streamed answer: thinking, then text, then `(name, input)` tool calls. A `str` input is sent as it is."""

    text: str = ""
    tools: Sequence[tuple[str, dict | str]] = ()
    # The id of every call, as a careless server gives it.
    call_id: str | None = None
    thinking: str | None = None
    stop_reason: str | None = None
    delay: float = 0.0
    # Pauses half-way through the text, or through the last block if there is no text.
    hold: Event | None = None
    # These two strike half-way through the last block.
    cut: str | None = None
    error: str | None = None
    # The part of the output that is reported as thinking.
    thinking_tokens: int = 0
    # For Chat Completions only: raw deltas that follow the rest, and a server that never sends usage.
    deltas: Sequence[dict] = ()
    reports_usage: bool = True

    def __post_init__(self):
        if self.cut not in (None, "drop", "clean"):
            raise ValueError(f"cut must be 'drop' or 'clean', not {self.cut!r}")


@dataclass(frozen=True)
class Fail:
    """An HTTP error. With `hold`, not even the headers are sent until the event is set."""

    status: int
    type: str = "api_error"
    message: str = "Scripted failure."
    retry_after: float | str | None = None
    error_code: str | None = None
    # A gateway's HTML, in place of the JSON.
    page: str | None = None
    hold: Event | None = None
