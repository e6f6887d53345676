"""Replaces a long history, in one piece, with the record and the recent turns.

Those stay whole if there is room, else with pointers for their code and results.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from jupyter_wes.agent.asides import ask_aside
from jupyter_wes.agent.client import ModelClient
from jupyter_wes.agent.record import Bounds, Record, digest, make_record, users_words
from jupyter_wes.base.errors import LimitError, WesError
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.accounting import WindowUse, tokens_of
from jupyter_wes.context.window import Entry, Preamble, Prompt
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Purpose
from jupyter_wes.conversation.transcript import Conversation
from jupyter_wes.llm.images import without_images
from jupyter_wes.llm.messages import Block, Message, Text, ToolResult
from jupyter_wes.llm.tokens import Count, shortened
from jupyter_wes.memory.store import Memories

_MAX_TURNS = 3
_SHORT_RESULT = 200  # Characters. A pointer would save nothing.
_NAMES_LISTED = 12
_RECENT_TOKENS = 8000
_SHORTEST_SUMMARY = 40  # Bytes.
_DECLINES = re.compile(
    r"(?i)(?:I['’]m |I am )?(?:sorry|unable|afraid)|I (?:can['’]?t|cannot|won['’]t)|As an AI|抱歉|对不起"
)
_SUMMARY_TASK = """\
Stop here, and call no tool. The conversation is about to be replaced by a summary, which you write now, in at most \
{words} words. Say what was found out, what you proposed and the user accepted or rejected, and what is still open. \
Mark each request as finished or open. Keep exact names and paths, and what still matters of any earlier summary. \
{rules} Reply with the summary alone."""
_RULES_ARE_SETTLED = "Leave out the user's rules and all code: they are kept by other means."
_RULES_ARE_NOT = "Leave out all code. Start with the user's rules that still hold, if no <memory> has them."


@dataclass(frozen=True)
class Compactor:
    """Aims well below `threshold`. `upcoming` is the size of a question that is yet to be added.

    `ceiling` is set if the provider has refused the prompt, so that the window is not what we thought.
    Unless the conversation `is_settled`, the summary has to carry its rules.
    """

    client: ModelClient
    conversation: Conversation
    memories: Memories
    preamble: Preamble
    threshold: int
    upcoming: int = 0
    ceiling: int | None = None
    is_settled: bool = False

    def is_worthwhile(self, least_gain: float) -> bool:
        """Even with the longest summary. So a compaction always shrinks, and is never tried twice in a row."""
        kept, up_to = self._kept()
        after = self._measure(self._prompt(self._record(up_to, ""), kept)).used
        before = self._measure(self.conversation.transcript.prompt).used
        return after + self._bounds.summary < before - least_gain * (before + self.upcoming)

    async def compact(self, cause: str) -> events.Compacted:
        transcript = self.conversation.transcript
        kept, up_to = await off_loop("compact", self._kept)
        summary, fault = await self._summary()
        summary = summary or digest(transcript, up_to, self._bounds.summary, self.client.count)
        record = await off_loop("compact", lambda: self._record(up_to, summary))
        prompt = self._prompt(record, kept)
        pinned = record.pinned
        kept_note = events.Kept(pinned.kept, pinned.dropped, 0, len({e.turn for e in kept}), fault)
        return events.Compacted(
            cause=cause,
            preamble=self.preamble,
            entries=prompt.entries,
            before=self._measure(transcript.prompt).used,
            after=self._measure(prompt).used,
            summary=summary,
            up_to=up_to,
            kept=kept_note,
            ceiling=self.ceiling,
        )

    def _measure(self, prompt: Prompt) -> WindowUse:
        return self.client.budget.measure(prompt, self.conversation.transcript)

    @property
    def _bounds(self) -> Bounds:
        return Bounds.within(self.threshold)

    @property
    def _limit(self) -> int:
        """For what must stay: the question, and the results that the model has not read."""
        if self.ceiling:
            return self.threshold * 3 // 5
        bounds = self._bounds
        window = self._measure(Prompt(self.preamble, ()))
        return (window.free - bounds.pinned - bounds.summary - 2 * bounds.evidence) * 4 // 5

    def _kept(self) -> tuple[list[Entry], int]:
        """The entries that stay, and the last turn that the record stands for."""
        transcript = self.conversation.transcript
        count = self.client.count
        history = transcript.history
        number = len(transcript.turns)
        room = min(self.threshold // 4, _RECENT_TOKENS)
        is_open = bool(history) and history[-1].turn == number and not transcript.turns[-1].is_answered
        current = [entry for entry in history if entry.turn == number] if is_open else []
        kept = open_turn(current, room, self._limit, count) if current else []
        room = max(room - tokens_of(kept, count) - self.upcoming, room // 4)
        if len(kept) == len(current):  # Else the story would have a hole in it.
            kept[:0] = finished_turns(history[: len(history) - len(current)], room, count)
        if kept:
            return kept, kept[0].turn - 1
        return kept, number if transcript.turns[-1].counts else number - 1

    def _record(self, up_to: int, summary: str) -> Record:
        transcript = self.conversation.transcript
        words = users_words(transcript, up_to, self.memories, self.preamble)
        return make_record(transcript, up_to, words, summary, self._bounds, self.client.count)

    def _prompt(self, record: Record, kept: list[Entry]) -> Prompt:
        plan = self.conversation.transcript.plan
        blocks = [Text(record.text)]
        if plan.current and not any(isinstance(b, Text) and "<plan>" in b.text for e in kept for b in e.message.blocks):
            blocks.append(Text(plan.as_text(self._bounds.summary, self.client.count)))
        return Prompt(self.preamble, (Entry(Message("user", tuple(blocks)), 0), *kept))

    async def _summary(self) -> tuple[str, str]:
        """The summary, or else why there is none."""
        transcript = self.conversation.transcript
        room = self._bounds.summary
        task = _SUMMARY_TASK.format(words=room // 2, rules=_RULES_ARE_SETTLED if self.is_settled else _RULES_ARE_NOT)
        try:
            summary = await ask_aside(
                self.client,
                self.conversation,
                task,
                transcript.summarised,
                Purpose.SUMMARY,
                alone=self.ceiling is not None,
            )
        except LimitError:
            raise
        except WesError as error:
            return "", str(error)
        is_babble = len(set(summary.split())) * 10 < len(summary.split())
        if len(summary.encode()) < _SHORTEST_SUMMARY or is_babble or _DECLINES.match(summary):
            return "", "The model's summary said nothing."
        if 3 * len(summary) < len(transcript.summary):  # It has not taken the earlier one in.
            summary += f"\nBefore that: {transcript.summary}"
        return shortened(summary, room, self.client.count), ""


def finished_turns(history: Sequence[Entry], room: int, count: Count) -> list[Entry]:
    """The last turns' dialogue first, and then their code and results, the latest first."""
    entries = [_without_images(_cleaned(entry)) for entry in history]
    turns = [list(turn) for number, turn in groupby(entries, lambda entry: entry.turn) if number]
    kept: list[tuple[list[Entry], list[Entry]]] = []
    for whole in reversed(turns[-_MAX_TURNS:]):
        lean = [_pointed(entry) for entry in whole]
        if (room := room - tokens_of(lean, count)) < 0:
            break
        kept.append((whole, lean))
    entries = []
    for whole, lean in kept:
        room -= tokens_of(whole, count) - tokens_of(lean, count)
        entries[:0] = whole if room >= 0 else lean
    return entries


def open_turn(entries: Sequence[Entry], room: int, limit: int, count: Count) -> list[Entry]:
    """Always the question and the last calls with their results, which the model has not read, within `limit`.

    Then, within `room`: the question's code, and the earlier calls, each with its results.
    """
    head, *rest = map(_cleaned, entries)
    pairs = [rest[index : index + 2] for index in range(0, len(rest), 2)]
    last, lean_head = pairs.pop() if pairs else [], _pointed(head)
    if tokens_of([lean_head, *last], count) > limit:
        last = [_without_images(entry) for entry in last]
    if (excess := tokens_of([lean_head, *last], count) - limit) > 0 and last:
        last = [last[0], *(_shortened(results, excess, count) for results in last[1:])]
    code = tokens_of([head], count) - tokens_of([lean_head], count)
    if code <= room and tokens_of([head, *last], count) <= limit:
        lean_head, room = head, room - code
    room = min(room, limit - tokens_of([lean_head, *last], count))
    earlier: list[Entry] = []
    for pair in reversed(pairs):
        pair = [_without_images(entry) for entry in pair]
        pair = pair if tokens_of(pair, count) <= room // 2 else [_pointed(entry) for entry in pair]
        if (room := room - tokens_of(pair, count)) < 0:
            break
        earlier[:0] = pair
    return [lean_head, *earlier, *last]


def _cleaned(entry: Entry) -> Entry:
    """A new epoch has no earlier thinking, and today's rules in its system prompt."""
    blocks = entry.without_thinking().message.blocks
    return entry.with_blocks(b for b in blocks if not (isinstance(b, Text) and b.category == "system"))


def _without_images(entry: Entry) -> Entry:
    why = "removed for space; ask for it again if you need it"
    return entry.with_blocks(without_images(b, why) if isinstance(b, ToolResult) else b for b in entry.message.blocks)


def _pointed(entry: Entry) -> Entry:
    def pointed(block: Block) -> Block:
        if isinstance(block, Text) and block.category == "code":
            names = ", ".join(list(dict.fromkeys(item.name for item in entry.items))[:_NAMES_LISTED])
            return Text(f"<note>Code removed for space (recall turn {entry.turn}): {names}</note>\n", "other")
        if isinstance(block, ToolResult) and len(block.text) > _SHORT_RESULT:
            return replace(block, text=f"[removed for space; recall turn {entry.turn}]")
        return block

    return replace(entry.with_blocks(map(pointed, entry.message.blocks)), items=())


def _shortened(results: Entry, excess: int, count: Count) -> Entry:
    blocks = [block for block in results.message.blocks if isinstance(block, ToolResult)]
    mark = f"[cut for space; recall turn {results.turn}]"
    share = max((tokens_of([results], count) - excess) // len(blocks) - 2 * count(mark), 0)
    cut = (b if count(b.text) <= share else replace(b, text=shortened(b.text, share, count) + mark) for b in blocks)
    return replace(results.with_blocks(cut), items=())
