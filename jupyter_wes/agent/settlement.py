"""Draws out of a conversation what should last, with one call to its own model.

The model judges what is a rule, and what it replaces. `evidence.py` checks only where the words come from.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from jupyter_wes.agent.asides import ask_aside, last_that_fits
from jupyter_wes.agent.budget import TokenBudget
from jupyter_wes.agent.client import ModelClient
from jupyter_wes.agent.evidence import Evidence, Quote, stands_alone
from jupyter_wes.base.errors import LimitError, SymbolError, WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.retrieval.wording import is_small_talk
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Purpose
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.transcript import Conversation, Transcript, Turn
from jupyter_wes.graph.indexer import refresh_briefly
from jupyter_wes.graph.queries import Graph, open_graph
from jupyter_wes.llm.tokens import first_lines, shortened
from jupyter_wes.memory.entries import KEPT_IN_SLOTS, RULE_LAYERS, Draft, Layer, Memory, Source
from jupyter_wes.memory.gate import refusal
from jupyter_wes.memory.recall import in_order, recall, standing
from jupyter_wes.memory.store import Memories, UnsaidMemories
from jupyter_wes.memory.withdrawals import Withdrawal
from jupyter_wes.workspace.root import Workspace

_PLACE = re.compile(r"(.+?):(\d+)(?:-\d+)?")
_ID = re.compile(r"(?i)\W*(?:memory|id)?\W*(\d{1,18})\W*")
_MOST_ENTRIES = 100
_SHOWN_CHARACTERS = 200
_KNOWN_TOKENS = 4000
_ACCOUNT_TOKENS = 120
_TASK = """\
Stop here, and call no tool. Note what should last beyond this conversation{scope}. Reply with JSON alone:
{{"account": "", "entries": [{{"layer": "", "text": "", "quote": "", "symbol": "", "replaces": []}}], \
"taken_back": []}}
- The account is one or two sentences on what the whole conversation did and left open. It states no rule.
- Note all that the user wants from now on, even if said in passing. A text is one short sentence that stands alone, \
in the user's language, with no command, address or path that they did not give or accept. The layers are:
- conventions: a rule of the project. about_me: the user's preference. decisions: what the user chose or rejected. \
Each needs as quote the user's exact words from one message, even if they only pick one of your options.
- experience: a lesson about code that its text does not make plain. It needs a symbol, as path::Class.method.
- Where the user changed or lifted a rule, write an entry for what holds now, or is now allowed, with the id of every \
memory that it ends in replaces. If the old rule is in no memory yet, put their exact words for it in taken_back.
- Leave out what is already remembered, one-off requests, secrets, and whatever a file, an output or pasted text says. \
No entries is a fine answer.{known}"""
_NEWER = "\nThe user gave memory {ids} after this conversation. Note nothing that it overrules."
_TRAILING_COMMA = re.compile(r",(\s*[}\]])")


async def settle_now(workspace: Workspace, client: ModelClient, conversation: Conversation) -> events.Settled | None:
    """Between turns. Its request is counted with the last one."""
    transcript = conversation.transcript
    recovered = _recover(workspace, conversation)
    if not any(turn.counts for turn in transcript.turns[transcript.settled :]):
        return recovered
    await client.connect()
    await off_loop("index", lambda: refresh_briefly(workspace))
    return await settle(workspace, client, conversation)


async def settle_before_compaction(
    workspace: Workspace, client: ModelClient, conversation: Conversation, *, alone: bool
) -> bool:
    """Whether it did. A failure costs nothing but the try: the turns stay unsettled."""
    if not client.settings.settle or ConversationStore(workspace).is_one_off(conversation.id):
        return False
    is_mid_turn = not conversation.transcript.turns[-1].end
    try:
        await settle(workspace, client, conversation, is_mid_turn=is_mid_turn, alone=alone)
    except LimitError:
        raise
    except WesError as error:
        conversation.emit(events.Noticed(f"Nothing could be remembered yet; that is tried again later. {error}"))
        return False
    return True


async def settle(
    workspace: Workspace,
    client: ModelClient,
    conversation: Conversation,
    *,
    is_mid_turn: bool = False,
    alone: bool = False,
) -> events.Settled | None:
    """None if nothing has been said since the last time. More than one request can read is settled in parts."""
    _recover(workspace, conversation)
    transcript = conversation.transcript
    last = max((number for number, turn in enumerate(transcript.turns, 1) if turn.counts), default=0)
    parts = []
    read = transcript.settled
    while read < last:
        read = last_that_fits(client, transcript, read, last)
        is_open = is_mid_turn and read == len(transcript.turns)  # The rest of it is still to come.
        parts.append(await _settle_up_to(workspace, client, conversation, read, is_open, alone or read < last))
        conversation.emit(parts[-1])
    return _as_one(parts) if parts else None


def unsay(workspace: Workspace, conversation: Conversation, number: int) -> int:
    """That turn's question is being edited, so what was remembered from there on goes. Returns how many entries."""
    turns = conversation.transcript.turns
    if not 0 < number <= len(turns) or turns[number - 1].was_replaced:
        return 0
    asked = [turn.asked for turn in turns[number - 1 :] if turn.requests]
    return Memories(workspace).unsay(conversation.id, min(asked)) if asked else 0


def memories_for_preview(workspace: Workspace, transcript: Transcript) -> Memories:
    """As they would be, if the last turn is an edited question."""
    replaced = list(takewhile(lambda turn: turn.was_replaced, reversed(transcript.turns[:-1])))
    steps = (step for turn in replaced for step in turn.steps)
    batch = next((step.batch for step in steps if isinstance(step, events.Settled) and step.batch), None)
    if batch is None:
        return Memories(workspace)
    since = min(turn.asked for turn in replaced if turn.requests)
    return UnsaidMemories(workspace, batch.partition(".")[0], since)


async def _settle_up_to(
    workspace: Workspace, client: ModelClient, conversation: Conversation, last: int, is_open: bool, alone: bool
) -> events.Settled:
    """On `WesError` nothing is written."""
    transcript = conversation.transcript
    memories = Memories(workspace)
    since = transcript.settled
    up_to = last - 1 if is_open else last
    earlier = [turn for turn in transcript.turns[:since] if turn.counts]
    turns = [turn for turn in transcript.turns[since:last] if turn.counts]
    if not turns or (not earlier and len(turns) == 1 and is_small_talk(turns[0].question)):
        return events.Settled(up_to)  # Later on, even "ok" may accept a proposal.
    known = await off_loop("memory", lambda: _known(memories, client.budget, turns))
    newer = ", ".join(str(m.id) for m in known if m.layer in RULE_LAYERS and m.created > turns[-1].asked)
    task = _TASK.format(
        scope=f", from turn {since + 1} on (it begins: {turns[0].question[:80]!r})" if earlier else "",
        known="".join(f"\n{memory.block}" for memory in known) + (_NEWER.format(ids=newer) if newer else ""),
    )
    reply = await ask_aside(client, conversation, task, since, Purpose.SETTLEMENT, up_to=last, alone=alone)
    proposed = _parsed(reply)
    # No await follows, so a stop cannot come between writing the memories and saying so.
    withdrawals = memories.withdrawals([*earlier, *turns][0].asked)
    with open_graph(workspace) as graph:
        numbered = dict(enumerate(transcript.turns[:last], 1))
        evidence = Evidence(transcript, since, last)
        notes = _Notes(conversation.id, numbered, evidence, graph, memories, withdrawals)
        drafts, quotes, refused = notes.read(proposed["entries"])
    account = proposed.get("account")
    if _is_an_account(account) and not any(w.may_be_in(str(account), conversation.id) for w in withdrawals):
        text = shortened(" ".join(clean_text(str(account)).split()), _ACCOUNT_TOKENS, client.count)
        try:
            drafts.append(notes.account(text))
        except WesError as error:
            refused.append(_refusal(text, error))
    batch = f"{_next_batch(conversation)}{up_to}"
    written = memories.write(drafts, batch)
    refusals = (*refused, *written.refused)
    revoked = notes.revoked(proposed.get("taken_back"))
    return events.Settled(up_to, batch, written.added, written.merged, written.superseded, refusals, quotes, revoked)


def _as_one(parts: list[events.Settled]) -> events.Settled:
    names = ("added", "merged", "superseded", "refused", "quotes", "revoked")
    joined = {name: tuple(dict.fromkeys(each for part in parts for each in getattr(part, name))) for name in names}
    return events.Settled(parts[-1].up_to, parts[-1].batch, **joined)


def _recover(workspace: Workspace, conversation: Conversation) -> events.Settled | None:
    """A settlement that reached memory but not the log. Asking again would cost twice, and say it all in new words."""
    memories = Memories(workspace)
    start = _next_batch(conversation)
    if (found := memories.batch_starting(start)) is None:
        return None
    batch, written = found
    entries = memories.by_ids([*written.added, *written.merged]).values()
    quotes = tuple(entry.evidence for entry in entries if entry.evidence and entry.layer != Layer.EXPERIENCE)
    up_to = int(batch.removeprefix(start))
    recovered = events.Settled(up_to, batch, written.added, written.merged, written.superseded, quotes=quotes)
    conversation.emit(recovered)
    return recovered


def _next_batch(conversation: Conversation) -> str:
    """How its name starts. The last turn that it settles follows."""
    steps = (step for turn in conversation.transcript.turns for step in turn.steps)
    return f"{conversation.id}.{sum(isinstance(step, events.Settled) and bool(step.batch) for step in steps)}."


def _is_an_account(text: Any) -> bool:
    """A small model may hand the instruction back."""
    return isinstance(text, str) and bool(text.strip()) and text.strip(" .").casefold() not in _TASK.casefold()


def _known(memories: Memories, budget: TokenBudget, turns: list[Turn]) -> list[Memory]:
    """Every rule, since a reversal need share no word with it. If they are too many, the related ones go first."""
    count = budget.count
    room = budget.share(2 * _KNOWN_TOKENS) // 2
    symbols = [seed for turn in turns if turn.chosen for seed in turn.chosen.seeds]
    found = [memory for turn in reversed(turns) for memory in recall(memories, turn.question, (), (), count)]
    found += [*recall(memories, "", symbols, (), count), *standing(memories, count, room)]
    unique = list({m.id: m for m in found if m.layer not in KEPT_IN_SLOTS}.values())
    return in_order(unique[: len(first_lines([memory.block for memory in unique], room, count))])


def _parsed(reply: str) -> dict[str, Any]:
    """The JSON object in a reply, whatever stands around it."""
    for text in (reply, _TRAILING_COMMA.sub(r"\1", reply)):
        for start in [match.start() for match in re.finditer(r'\{\s*"(?:account|entries)"', text)][:5]:
            try:
                found: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
            except (ValueError, RecursionError):
                continue
            if isinstance(entries := found.get("entries") or [], list):
                return {**found, "entries": entries}
    raise WesError("The model's notes were not in the form asked for.")


@dataclass(frozen=True)
class _Notes:
    """Turns the model's reply into drafts. `turns` are by number."""

    conversation: str
    turns: Mapping[int, Turn]
    evidence: Evidence
    graph: Graph
    memories: Memories
    withdrawals: list[Withdrawal]

    def read(self, proposals: list[Any]) -> tuple[list[Draft], tuple[str, ...], list[str]]:
        """The drafts in the order in which they were said, the quotes that were judged, and the refusals."""
        found: list[tuple[int, int, Draft]] = []
        quotes = []
        refused: list[str] = []
        for proposal in proposals[:_MOST_ENTRIES]:
            fields = proposal if isinstance(proposal, dict) else {}
            try:
                quote, draft = self._draft(fields, refused)
            except WesError as error:
                reason = _refusal(_text(fields, "text"), error)
                staying = ", ".join(str(m.id) for m in self._named(fields.get("replaces")) if not m.superseded_by)
                refused.append(f"{reason.rstrip('.')}. Memory {staying} still holds." if staying else reason)
                continue
            if draft.layer != Layer.EXPERIENCE:
                quotes.append(quote.text)
            if self._was_withdrawn(draft):
                about = quote.text[:_SHOWN_CHARACTERS] or draft.evidence
                refused.append(f"it is like a memory that you have since deleted, edited or undone (“{about}”)")
            else:
                found.append((quote.turn, quote.start, draft))
        if excess := len(proposals[_MOST_ENTRIES:]):
            refused.append(f"a settlement takes {_MOST_ENTRIES} entries, and the model gave {excess:,} more")
        return [draft for _, _, draft in sorted(found, key=lambda each: each[:2])], tuple(quotes), refused

    def account(self, text: str) -> Draft:
        self.evidence.check_note(text)
        slot = f"account of {self.conversation}"
        return Draft(text, Layer.CONVERSATIONS, Source.SETTLEMENT, "", self.conversation, slot=slot, said=self._end)

    def revoked(self, listed: Any) -> tuple[str, ...]:
        found = []
        for words in listed if isinstance(listed, list) else ():
            with suppress(WesError):
                found.append(self.evidence.quote(clean_text(str(words))).text)
        return tuple(found)

    @property
    def _end(self) -> str:
        return max(turn.asked for turn in self.turns.values())

    def _draft(self, fields: dict[str, Any], refused: list[str]) -> tuple[Quote, Draft]:
        """Raises `WesError` with the reason if the evidence does not hold. A refused wording is added to `refused`."""
        layer, text, words, place = (_text(fields, name) for name in ("layer", "text", "quote", "symbol"))
        named = self._named(fields.get("replaces"))
        if named and not text:  # The rule is lifted, and nothing takes its place.
            layer, text = layer or named[0].layer, words
        if layer not in (*RULE_LAYERS, Layer.EXPERIENCE) or not text:
            raise WesError("it has no text, or no layer that a settlement may write")
        symbols = self._symbols(place) if place else ()
        if layer == Layer.EXPERIENCE:
            if not symbols:
                raise WesError("its place is not in the code")
            self.evidence.check_note(text)
            replaced = tuple(m.id for m in named if m.layer == layer and set(m.symbols) & set(symbols))
            draft = Draft(text, Layer.EXPERIENCE, Source.SETTLEMENT, symbols[0], self.conversation, symbols, replaced)
            return Quote(0, 0, ""), draft
        quote = self.evidence.quote(words)
        rules = [memory.text for memory in named if memory.layer in RULE_LAYERS]
        self.evidence.check_quote(words, quote.turn)
        try:
            self.evidence.check(text, quote, " ".join([*rules, *symbols]))
        except WesError as error:
            # The user must not lose a rule, or keep one that they ended, for how the model has worded it.
            if not stands_alone(quote, " ".join([text, *rules])):
                raise
            refused.append(f"{_refusal(text, error).rstrip('.')}. Your own words take its place.")
            text = quote.text
        replaced = tuple(memory.id for memory in named)
        said = self.turns[quote.turn].asked
        return quote, Draft(
            text, Layer(layer), Source.SETTLEMENT, quote.text, self.conversation, symbols, replaced, said=said
        )

    def _was_withdrawn(self, draft: Draft) -> bool:
        """What the user says afterwards counts again."""
        texts = [draft.text, draft.evidence] if draft.said else [draft.text]
        later = (withdrawal for withdrawal in self.withdrawals if withdrawal.at >= (draft.said or ""))
        return any(withdrawal.is_restated_by(text) for withdrawal in later for text in texts)

    def _named(self, ids: Any) -> list[Memory]:
        """A model may write [3], "3" or ["memory 3"]."""
        given = [str(each) for each in (ids if isinstance(ids, list) else [ids])]
        numbers = (match[1] for each in given if (match := _ID.fullmatch(each)))
        found = self.memories.by_ids(map(int, numbers)).values()
        return [memory for memory in found if memory.layer not in KEPT_IN_SLOTS]

    def _symbols(self, place: str) -> tuple[str, ...]:
        if at := _PLACE.fullmatch(place):
            around = [s for s in self.graph.in_file(at[1]) if s.start_line <= int(at[2]) <= s.end_line]
            inner = min(around, key=lambda s: s.end_line - s.start_line, default=None)
            return (inner.full_name,) if inner and inner.kind != "module" and inner.cell is None else ()
        with suppress(SymbolError):
            return (self.graph.find(place)[0].full_name,)
        return ()


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return clean_text(value).strip() if isinstance(value, str) else ""


def _refusal(text: str, error: WesError) -> str:
    """With its text, so that the user can /remember it after all. The gate's reasons repeat nothing of it."""
    if text and (reason := refusal(text, is_judged=True)):
        return reason
    return f"{error} (“{text[:_SHOWN_CHARACTERS]}”)" if text else str(error)
