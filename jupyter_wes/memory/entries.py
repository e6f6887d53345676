"""What is remembered, and what a write did."""

from dataclasses import dataclass
from enum import StrEnum
from html import escape

STANDING_TOKENS = 2000
RECALL_TOKENS = 400
WORKING_DAYS = 7


class Layer(StrEnum):
    """In the order in which they are listed and sent."""

    ENVIRONMENT = "environment"
    CONVENTIONS = "conventions"
    ABOUT_ME = "about_me"
    DECISIONS = "decisions"
    EXPERIENCE = "experience"
    CONVERSATIONS = "conversations"
    WORKING = "working"


class Source(StrEnum):
    """Who wrote an entry."""

    USER = "user"
    IMPORT = "import"
    SETTLEMENT = "settlement"
    AGENT = "agent"
    CODE = "code"


# Plain strings, to offer and to check what a user types: click would offer an enum's names.
LAYERS = tuple(layer.value for layer in Layer)
RULE_LAYERS = (Layer.CONVENTIONS, Layer.ABOUT_ME, Layer.DECISIONS)  # What the user said, however it is filed.
KEPT_IN_SLOTS = (Layer.ENVIRONMENT, Layer.WORKING, Layer.CONVERSATIONS)  # Rewritten in place, not superseded.
WRITABLE: dict[Source, set[Layer]] = {
    Source.USER: set(Layer) - {Layer.ENVIRONMENT},
    Source.IMPORT: set(Layer) - {Layer.ENVIRONMENT},
    Source.SETTLEMENT: {*RULE_LAYERS, Layer.EXPERIENCE, Layer.CONVERSATIONS},
    Source.AGENT: {Layer.EXPERIENCE, Layer.WORKING},
    Source.CODE: {Layer.ENVIRONMENT},
}


@dataclass(frozen=True)
class Memory:
    """`evidence` is a quote of the user or a place in the code.

    `symbols` are like `path::Class.method`; the entry is `stale` once their code has changed. Times are ISO 8601.
    """

    id: int
    layer: Layer
    text: str
    source: Source
    evidence: str = ""
    conversation: str | None = None
    symbols: tuple[str, ...] = ()
    pinned: bool = False
    stale: bool = False
    created: str = ""
    expires: str | None = None
    superseded_by: int | None = None
    slot: str | None = None

    @property
    def block(self) -> str:
        """The entry as the model sees it. A rule says when it was given, since the later one holds."""
        kind = f'said="{self.said}"' if self.layer in RULE_LAYERS else f'layer="{self.layer}"'
        about = f' about="{escape(" ".join(self.symbols))}"' if self.symbols else ""
        stale = ' stale="its code has changed since"' if self.stale else ""
        text = self.text.replace("</memory", "<\\/memory")
        return f'<memory id="{self.id}" {kind}{about}{stale}>{text}</memory>'

    @property
    def quote(self) -> str:
        """The user's words that it was drawn from, if any."""
        return self.evidence if self.layer in RULE_LAYERS else ""

    @property
    def said(self) -> str:
        return self.created[:16].replace("T", " ")


@dataclass(frozen=True)
class Draft:
    """An entry to be written. One with a `slot` takes the place of the last one in that slot, which is not kept.

    `said` is when the user said it, if that was not just now. It does not supersede what was said since.
    """

    text: str
    layer: Layer = Layer.CONVENTIONS
    source: Source = Source.USER
    evidence: str = ""
    conversation: str | None = None
    symbols: tuple[str, ...] = ()
    supersedes: tuple[int, ...] = ()
    slot: str | None = None
    pinned: bool = False
    said: str | None = None


@dataclass(frozen=True)
class Written:
    """The ids that a batch touched, and the reason for each draft that the gate refused, without its text."""

    added: tuple[int, ...] = ()
    merged: tuple[int, ...] = ()
    superseded: tuple[int, ...] = ()
    refused: tuple[str, ...] = ()
