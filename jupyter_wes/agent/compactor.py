"""Replaces a long history, in one piece, with the record and the recent turns."""

import re
from dataclasses import dataclass

from jupyter_wes.agent import events
from jupyter_wes.agent.asides import ask_aside
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.record import Bounds, Record, digest, make_record
from jupyter_wes.context.accounting import tokens_of
from jupyter_wes.context.compacting.recent import finished_turns, open_turn
from jupyter_wes.context.shortening import shortened
from jupyter_wes.context.window import Entry, Preamble, Prompt
from jupyter_wes.errors import LimitError, WesError
from jupyter_wes.providers.messages import Message, Text
from jupyter_wes.threads import off_loop

_RECENT_TOKENS = 8000
_SHORTEST_SUMMARY = 40  # Bytes.
_DECLINES = re.compile(
    r"(?i)(?:I['’]m |I am )?(?:sorry|unable|afraid)|I (?:can['’]?t|cannot|won['’]t)|As an AI|抱歉|对不起"
)
_SUMMARY_TASK = """\
Stop here, and call no tool. The conversation is about to be replaced by a summary, which you write now, in at most \
{words} words. Say what was found out, what you proposed and the user accepted or rejected, and what is still open. \
Mark each request as finished or open. Keep exact names and paths, and what still matters of any earlier summary. \
Leave out the user's rules and all code: they are kept by other means. Reply with the summary alone."""


@dataclass(frozen=True)
class Compactor:
    """Aims well below `threshold`. `upcoming` is the size of a question that is yet to be added.

    `ceiling` is set if the provider has refused the prompt, so that the window is not what we thought.
    """

    model: Model
    preamble: Preamble
    threshold: int
    upcoming: int = 0
    ceiling: int | None = None

    def is_worthwhile(self, least_gain: float) -> bool:
        """Even with the longest summary. So a compaction always shrinks, and is never tried twice in a row."""
        kept, up_to = self._kept()
        after = self.model.measure(self._prompt(self._record(up_to, ""), kept)).used
        before = self.model.measure(self.model.transcript.prompt).used
        return after + self._bounds.summary < before - least_gain * (before + self.upcoming)

    async def compact(self, cause: str) -> events.Compacted:
        model, transcript, ceiling = self.model, self.model.transcript, self.ceiling
        kept, up_to = await off_loop("compact", self._kept)
        summary, fault = await self._summary()
        summary = summary or digest(transcript, up_to, self._bounds.summary, model.count)
        record = await off_loop("compact", lambda: self._record(up_to, summary))
        prompt, pinned = self._prompt(record, kept), record.pinned
        before, after = model.measure(transcript.prompt).used, model.measure(prompt).used
        kept_note = events.Kept(pinned.kept, pinned.dropped, pinned.dropped_rules, len({e.turn for e in kept}), fault)
        return events.Compacted(cause, self.preamble, prompt.entries, before, after, summary, up_to, kept_note, ceiling)

    @property
    def _bounds(self) -> Bounds:
        return Bounds.within(self.threshold)

    @property
    def _limit(self) -> int:
        """For what must stay: the question, and the results that the model has not read."""
        if self.ceiling:
            return self.threshold * 3 // 5
        bounds, window = self._bounds, self.model.measure(Prompt(self.preamble, ()))
        return (window.free - bounds.pinned - bounds.summary - 2 * bounds.evidence) * 4 // 5

    def _kept(self) -> tuple[list[Entry], int]:
        """The entries that stay, and the last turn that the record stands for."""
        transcript, count = self.model.transcript, self.model.count
        history, number = transcript.history, len(transcript.turns)
        room = min(self.threshold // 4, _RECENT_TOKENS)
        is_open = bool(history) and history[-1].turn == number and not transcript.turns[-1].is_answered
        current = [entry for entry in history if entry.turn == number] if is_open else []
        kept = open_turn(current, room, self._limit, count) if current else []
        room = max(room - tokens_of(kept, count) - self.upcoming, room // 4)
        if len(kept) == len(current):  # Else the story would have a hole in it.
            kept[:0] = finished_turns(history[: len(history) - len(current)], room, count)
        return kept, kept[0].turn - 1 if kept else number - (not transcript.turns[-1].counts)

    def _record(self, up_to: int, summary: str) -> Record:
        return make_record(self.model.transcript, up_to, summary, self._bounds, self.model.count)

    def _prompt(self, record: Record, kept: list[Entry]) -> Prompt:
        plan, blocks = self.model.transcript.plan, [Text(record.text)]
        if plan.current and not any(isinstance(b, Text) and "<plan>" in b.text for e in kept for b in e.message.blocks):
            blocks.append(Text(plan.as_text(self._bounds.summary, self.model.count)))
        return Prompt(self.preamble, (Entry(Message("user", tuple(blocks)), 0), *kept))

    async def _summary(self) -> tuple[str, str]:
        """The summary, or else why there is none."""
        model, room, alone = self.model, self._bounds.summary, self.ceiling is not None
        task = _SUMMARY_TASK.format(words=room // 2)
        try:
            summary = await ask_aside(model, task, model.transcript.summarised, "summary", alone=alone)
        except LimitError:
            raise
        except WesError as error:
            return "", str(error)
        is_babble = len(set(summary.split())) * 10 < len(summary.split())
        if len(summary.encode()) < _SHORTEST_SUMMARY or is_babble or _DECLINES.match(summary):
            return "", "The model's summary said nothing."
        if 3 * len(summary) < len(model.transcript.summary):  # It has not taken the earlier one in.
            summary += f"\nBefore that: {model.transcript.summary}"
        return shortened(summary, room, model.count), ""
