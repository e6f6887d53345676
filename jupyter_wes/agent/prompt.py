"""Builds each request's prompt: it starts epochs, lays out the question or a plan's step, and compacts if need be."""

from dataclasses import dataclass, replace

from jupyter_wes.agent.budget import TokenBudget
from jupyter_wes.agent.client import ModelClient
from jupyter_wes.agent.compaction import Compactor
from jupyter_wes.agent.record import Bounds, digest, make_record, users_words
from jupyter_wes.agent.settlement import settle_before_compaction
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.accounting import WindowUse
from jupyter_wes.context.guidance import Rules
from jupyter_wes.context.items import Mode
from jupyter_wes.context.layout import code_blocks, note, notices
from jupyter_wes.context.recollection import Recollection
from jupyter_wes.context.window import Entry, Preamble, Prompt
from jupyter_wes.conversation import events
from jupyter_wes.conversation.transcript import Conversation, Transcript
from jupyter_wes.llm.messages import Message, Text
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.workspace.root import Workspace

_LEAST_GAIN = 0.15  # Of the prompt. For less, a compaction is not worth breaking the cache, and would soon recur.
_SHARE_OF_REFUSED = 0.6
_WILL_COMPACT = "The conversation will be compacted first, so the request will be smaller than this."
_STEP_THRESHOLD = 12_000
_OUTCOME_TOKENS = 1200
_NOT_INSTALLED = "Imported, but not installed: "
_THEN_REPORT = "Then call the deferred tool plan with done: the outcome, and all that later steps need to know."
_CHANGED_RULES = "These rules have changed, and now read:\n"


@dataclass(frozen=True)
class PromptBuilder:
    """`preamble` is today's system prompt and tools, without memory. A running epoch keeps the one it began with."""

    workspace: Workspace
    client: ModelClient
    conversation: Conversation
    preamble: Preamble
    recollection: Recollection
    layout: "QuestionLayout"

    async def next_prompt(self, *, will_send: bool = True) -> Prompt:
        """Brings the history to the point where a request can be sent."""
        transcript = self.conversation.transcript
        turn = transcript.turns[-1]
        await self.start_epoch_if_due()
        if turn.chosen is None:  # The question is not in the history yet.
            await self._add_question(will_send)
        elif turn.step_is_due:
            self.conversation.emit(await off_loop("slice", lambda: self.layout.step(self._preamble_to_go_on())))
        else:
            await self._make_room(transcript.prompt, will_send)
        return transcript.prompt

    async def compact_on_request(self) -> bool:
        size = self._measure(self.conversation.transcript.prompt).used
        threshold = min(self._compact_at, max(size, self._compact_at // 3))
        return await self._compact(threshold, "you asked")

    async def compact_after_refusal(self) -> bool:
        """The provider's window is smaller than we thought, so the threshold comes down for good."""
        ceiling = int(self._measure(self.conversation.transcript.prompt).used * _SHARE_OF_REFUSED)
        return await self._compact(min(ceiling, self._compact_at), "the prompt was too long", ceiling=ceiling)

    async def _add_question(self, will_send: bool) -> None:
        transcript = self.conversation.transcript
        question = await off_loop("slice", self.layout.question)
        entry = Entry(question.message, 1, question.chosen.items if question.chosen else ())
        if await self._make_room(Prompt(transcript.prompt.preamble, (*transcript.history, entry)), will_send):
            question = await off_loop("slice", self.layout.question)  # Code that counted as sent may be gone now.
        self.conversation.emit(question)
        steps = [step for turn in transcript.turns if turn.counts for step in turn.steps]
        warnings = [warning for warning in self.layout.rules.warnings if events.Noticed(warning) not in steps]
        if self.layout.index_warning:
            warnings.append(self.layout.index_warning)
        if question.chosen:
            warnings += notices(question.chosen)
        for warning in warnings:
            self.conversation.emit(events.Noticed(warning))

    async def _make_room(self, prompt: Prompt, will_send: bool) -> bool:
        """Whether it compacted."""
        transcript = self.conversation.transcript
        window = self._measure(prompt)
        if window.used < self._compact_at or not transcript.history:
            return False
        if not will_send:
            self.conversation.emit(events.Noticed(_WILL_COMPACT))
            return False
        upcoming = window.used - self._measure(transcript.prompt).used
        empty = self._measure(Prompt(prompt.preamble, ()))
        if upcoming > empty.free and not empty.window_is_assumed:
            return False  # The question cannot fit, whatever goes.
        cause = f"{'the next question would pass' if upcoming else 'it reached'} {self._compact_at:,} tokens"
        return await self._compact(self._compact_at, cause, upcoming, least_gain=_LEAST_GAIN if window.free else 0)

    async def _compact(
        self, threshold: int, cause: str, upcoming: int = 0, least_gain: float = 0, ceiling: int | None = None
    ) -> bool:
        preamble = await off_loop("memory", self._preamble_to_go_on)
        compactor = Compactor(
            self.client, self.conversation, self.recollection.memories, preamble, threshold, upcoming, ceiling
        )
        if not await off_loop("compact", lambda: compactor.is_worthwhile(least_gain)):
            return False
        alone = ceiling is not None
        is_settled = await settle_before_compaction(self.workspace, self.client, self.conversation, alone=alone)
        preamble = await off_loop("memory", self._preamble_to_go_on)  # Now with the rules of these turns.
        self.conversation.emit(await replace(compactor, preamble=preamble, is_settled=is_settled).compact(cause))
        await self.start_epoch_if_due()  # The settlement may have superseded a memory.
        return True

    async def start_epoch_if_due(self) -> None:
        if epoch := await off_loop("memory", self._new_epoch):
            self.conversation.emit(epoch)

    def _new_epoch(self) -> events.EpochStarted | None:
        transcript = self.conversation.transcript
        if transcript.preamble is None or not transcript.history:
            fresh = replace(self.preamble, sections=self.preamble.sections + self.recollection.sections())
            return events.EpochStarted(fresh) if fresh != transcript.preamble else None
        withdrawn = self.recollection.withdrawn(transcript.prompt)
        has_new_tools = bool({t.name for t in self.preamble.tools} - {t.name for t in transcript.preamble.tools})
        if withdrawn or has_new_tools or transcript.preamble.model != self.preamble.model:
            return events.EpochStarted(self._preamble_to_go_on(), withdrawn)
        return None

    def _preamble_to_go_on(self) -> Preamble:
        memory = self.recollection.sections(self.conversation.transcript.prompt.preamble)
        return replace(self.preamble, sections=(*self.preamble.sections, *memory))

    @property
    def _compact_at(self) -> int:
        return self.client.budget.compact_at(self.conversation.transcript)

    def _measure(self, prompt: Prompt) -> WindowUse:
        return self.client.budget.measure(prompt, self.conversation.transcript)


@dataclass(frozen=True)
class QuestionLayout:
    """Lays out the message that opens a turn, or a step of a plan."""

    budget: TokenBudget
    transcript: Transcript
    context: ToolContext
    recollection: Recollection
    rules: Rules
    notebook: NotebookView | None
    surroundings: str
    index_warning: str | None

    def question(self) -> events.MessageAdded:
        """The code, then what varies, what to bear in mind, and the question last."""
        transcript = self.transcript
        turn = transcript.turns[-1]
        rules = "\n".join(section.text for section in self.rules.sections)
        chosen = self.context.slice(turn.question, turn.steering, transcript.seeds, transcript.sent_items, rules)
        blocks = [*self._changed_rules(), *code_blocks(chosen, self.notebook, self.index_warning, self.context.dropped)]
        blocks += map(note, [*transcript.unheard_edits, *self._moved_cells()])
        if self._last_said("<note>Date:") != self._surroundings.text:
            blocks.append(self._surroundings)
        if (cursor := turn.steering.selection) and not cursor.text.strip():
            blocks.append(note(f"The file in front is {cursor.path}."))
        if missing := self.context.missing_imports(chosen):
            said = note(f"{_NOT_INSTALLED}{', '.join(missing)}")
            if self._last_said(f"<note>{_NOT_INSTALLED}") != said.text:
                blocks.append(said)
        blocks += self.recollection.for_question(turn.question, chosen, transcript.prompt)
        return events.MessageAdded(Message("user", (*blocks, Text(turn.question))), chosen)

    def step(self, preamble: Preamble) -> events.StepStarted:
        """The record so far, the plan and a slice of the step's own."""
        transcript = self.transcript
        count = self.budget.count
        turn = transcript.turns[-1]
        earlier = len(transcript.turns) - 1
        plan = transcript.plan
        number = plan.finished + 1
        title = plan.steps[plan.finished].text
        origin = transcript.turns[plan.turn - 1]
        # Whole files were priced for one request, not for every step.
        steering = replace(origin.steering, mode=Mode.GRAPH if origin.steering.mode == Mode.GRAPH else Mode.RELATED)
        chosen = self.context.slice(title, steering, origin.chosen.seeds if origin.chosen else (), ())
        bounds = Bounds.within(min(self.budget.compact_at(transcript), _STEP_THRESHOLD))
        answers = digest(transcript, earlier, 2 * bounds.summary, count)
        words = users_words(transcript, earlier, self.recollection.memories, preamble)
        record = make_record(transcript, earlier, words, answers, bounds, count).text if earlier else ""
        request = f"The user's request, which you are working on:\n{origin.question}"
        if turn is not origin:
            request += f"\n\nThe user's latest words:\n{turn.question}"
        blocks = [
            Text(f"{request}\n\n{plan.as_text(self.budget.share(_OUTCOME_TOKENS), count)}"),
            *code_blocks(chosen),
            self._surroundings,
            *self.recollection.for_question(title, chosen, Prompt(preamble, ())),
            Text(f"Carry out step {number} of {len(plan.steps)}: {title}\n{_THEN_REPORT}"),
        ]
        return events.StepStarted(number, title, preamble, record, Message("user", tuple(blocks)), chosen)

    @property
    def _surroundings(self) -> Text:
        """The last command may be from a cell that was dropped."""
        return note(self.context.dropped.hidden_in(self.surroundings))

    def _moved_cells(self) -> list[str]:
        """The model would go on from the cell that it last wrote, under the number that it had then."""
        earlier = self.transcript.turns[-2:-1]
        if not (self.notebook and earlier):
            return []
        written = [change for change in earlier[0].changes if change.path == self.notebook.path and change.cell_id]
        for part in self.notebook.document.parts if written else ():
            if part.id == written[-1].cell_id and part.cell != written[-1].cell:
                return [f"The user has added or moved cells: your cell {written[-1].cell} is now cell {part.cell}."]
        return []

    def _changed_rules(self) -> list[Text]:
        """The system prompt is frozen, so an edited rules file follows the history instead."""
        sections = self.transcript.prompt.preamble.sections
        frozen = {s.label: s.text for s in sections if s.text.startswith("<rules ")}
        today = {label: f'<rules from="{label}">\n</rules>' for label in frozen}
        today |= {section.label: section.text for section in self.rules.sections}
        changed = []
        for label, text in today.items():
            said = self._last_said(_CHANGED_RULES + text.partition("\n")[0])
            if (said.removeprefix(_CHANGED_RULES) if said else frozen.get(label)) != text:
                changed.append(Text(_CHANGED_RULES + text, "system"))
        return changed

    def _last_said(self, start: str) -> str | None:
        """The latest text of ours in the history that starts so."""
        blocks = (block for entry in reversed(self.transcript.history) for block in entry.message.blocks)
        ours = (block.text for block in blocks if isinstance(block, Text) and block.category != "messages")
        return next((text for text in ours if text.startswith(start)), None)
