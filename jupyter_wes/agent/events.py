"""What happens in a turn. The sidebar, the magic and the CLI only draw these; the log stores them."""

from dataclasses import dataclass
from typing import Any, Literal

from jupyter_wes.context.accounting import WindowUse
from jupyter_wes.context.items import Item, Omitted
from jupyter_wes.providers.messages import Message, ToolSpec
from jupyter_wes.tokens.usage import Usage

Outcome = Literal["answered", "stopped", "failed", "no_model"]


@dataclass(frozen=True)
class TurnStarted:
    question: str


@dataclass(frozen=True)
class TurnResumed:
    """The last turn is tried again. If the model had not replied yet, its question is laid out anew."""


@dataclass(frozen=True)
class EpochStarted:
    """From here on each request extends the last, with this prompt and these tools."""

    model: str
    system: str
    tools: tuple[ToolSpec, ...]


@dataclass(frozen=True)
class ContextChosen:
    items: tuple[Item, ...]
    omitted: tuple[Omitted, ...]
    seeds: tuple[str, ...] = ()


@dataclass(frozen=True)
class Noticed:
    text: str


@dataclass(frozen=True)
class TextStreamed:
    """The one event that is not stored: the finished message holds the same text."""

    text: str


@dataclass(frozen=True)
class MessageAdded:
    message: Message


@dataclass(frozen=True)
class RequestReported:
    """A copy of the ledger's row for the request under way, with where the tokens went."""

    model: str
    usage: Usage
    cost: float | None
    complete: bool
    window: WindowUse


@dataclass(frozen=True)
class RequestStarted:
    """Stored before sending, so that a request stays on the meter, as incomplete, if the process dies."""

    request: RequestReported


@dataclass(frozen=True)
class AnswerCut:
    """What the user had read of a reply that then failed. The model is not sent it."""

    text: str


@dataclass(frozen=True)
class Previewed:
    """A request that was not sent. `cost` is an estimate for its input."""

    model: str
    body: dict[str, Any]
    window: WindowUse
    cost: float | None


@dataclass(frozen=True)
class TurnEnded:
    outcome: Outcome
    message: str = ""
    seconds: float = 0.0
    first_token_seconds: float | None = None


Event = (
    TurnStarted
    | TurnResumed
    | EpochStarted
    | ContextChosen
    | Noticed
    | TextStreamed
    | MessageAdded
    | RequestReported
    | RequestStarted
    | AnswerCut
    | Previewed
    | TurnEnded
)
