"""Memory as people see it: a page of entries, what a settlement wrote, and the offer to start fresh."""

from dataclasses import dataclass

from jupyter_wes.conversation.events import Settled
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.llm.prices import model_card
from jupyter_wes.llm.tokens import token_counter
from jupyter_wes.llm.usage import Usage, dollars
from jupyter_wes.memory.entries import STANDING_TOKENS, Memory
from jupyter_wes.memory.recall import standing
from jupyter_wes.memory.store import Memories
from jupyter_wes.widgets.meter import Breakdown
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings

OFFER_AFTER_TURNS = 12
_LISTED = 200


@dataclass(frozen=True)
class MemoryView:
    """`rows` has each entry with its tokens, and whether a new conversation starts with it."""

    layer: str
    query: str
    history: bool
    counts: dict[str, int]
    rows: list[tuple[Memory, int, bool]]
    has_more: bool
    standing_tokens: int
    budget: int = STANDING_TOKENS

    @classmethod
    def of(cls, workspace: Workspace, layer: str = "", query: str = "", history: bool = False) -> "MemoryView":
        memories = Memories(workspace)
        count = token_counter(workspace.home).count
        first = {memory.id: count(memory.block) for memory in standing(memories, count)}
        found = memories.entries(layer or None, query or None, history=history, limit=_LISTED + 1)
        rows = [(memory, count(memory.block), memory.id in first) for memory in found[:_LISTED]]
        return cls(layer, query, history, memories.counts(), rows, len(found) > _LISTED, sum(first.values()))

    @property
    def lines(self) -> list[str]:
        return [f"{m.id}  {m.layer}  {m.text}  ({m.source}, {tokens} tokens)" for m, tokens, _ in self.rows]


@dataclass(frozen=True)
class SettlementView:
    """Read from the store, so that an entry that was forgotten is gone here too."""

    event: Settled
    added: list[Memory]
    superseded: list[Memory]
    is_undone: bool

    @classmethod
    def of(cls, workspace: Workspace, event: Settled) -> "SettlementView":
        memories = Memories(workspace)
        found = memories.by_ids([*event.added, *event.superseded])
        added = [found[number] for number in event.added if number in found]
        superseded = [found[number] for number in event.superseded if number in found and found[number].superseded_by]
        # A rule that was known already may be what ends another.
        ending = memories.by_ids(
            number for number in event.merged if any(m.superseded_by == number for m in superseded)
        )
        added += ending.values()
        return cls(event, added, superseded, memories.is_undone(event.batch))


def fresh_start_offer(transcript: Transcript, settings: Settings) -> str:
    """What starting fresh would save, if the conversation is long and at a natural break."""
    if len(transcript.turns) < OFFER_AFTER_TURNS or transcript.plan.current:
        return ""
    last = transcript.turns[-1]
    if not (last.end and last.is_complete and last.prompt and last.window):
        return ""
    if last.answer.rstrip().endswith(("?", "？")):
        return ""
    if transcript.history_replaced_by:  # The last prompt's size is no longer the history's.
        return ""
    saved = sum(segment.tokens for segment in Breakdown.of(last.prompt, last.window).accumulating)
    card = model_card(settings)
    warm = card.cost(Usage(cache_read=saved))
    cold = card.cost(Usage(cache_write=saved))
    price = f": {dollars(warm)} while cached, {dollars(cold)} after a break" if cold else ""
    return f"After {len(transcript.turns)} turns, a fresh start would save about {saved:,} tokens a request{price}."
