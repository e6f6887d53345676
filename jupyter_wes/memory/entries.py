"""What is remembered, and what a write did."""

from dataclasses import dataclass
from html import escape

LAYERS = ("environment", "conventions", "about_me", "decisions", "experience", "conversations", "working")
RULE_LAYERS = ("conventions", "about_me", "decisions")  # What the user said, however it is filed.
KEPT_IN_SLOTS = ("environment", "working", "conversations")  # Rewritten in place, not superseded.
WRITABLE = {
    "user": LAYERS[1:],
    "import": LAYERS[1:],
    "settlement": (*RULE_LAYERS, "experience", "conversations"),
    "agent": ("experience", "working"),
    "code": ("environment",),
}
STANDING_TOKENS = 800
WORKING_DAYS = 7


@dataclass(frozen=True)
class Memory:
    """`source` is user, settlement, agent, code or import. `evidence` is a quote of the user or a place in the code.

    `symbols` are like `path::Class.method`; the entry is `stale` once their code has changed. Times are ISO 8601.
    """

    id: int
    layer: str
    text: str
    source: str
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
        """The entry as the model sees it."""
        about = f' about="{escape(" ".join(self.symbols))}"' if self.symbols else ""
        stale = ' stale="its code has changed since"' if self.stale else ""
        text = self.text.replace("</memory", "<\\/memory")
        return f'<memory id="{self.id}" layer="{self.layer}"{about}{stale}>{text}</memory>'


@dataclass(frozen=True)
class Draft:
    """An entry to be written. One with a `slot` takes the place of the last one in that slot, which is not kept.

    `said` is when the user said it, if that was not just now. It does not supersede what was said since.
    """

    text: str
    layer: str = "conventions"
    source: str = "user"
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
