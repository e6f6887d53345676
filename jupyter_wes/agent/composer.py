"""Brings the history to the point where a request can be sent: the epoch, the question, a plan's next step."""

from dataclasses import dataclass, replace

from jupyter_wes.agent import events
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.protocols import Slicer
from jupyter_wes.context.items import NotebookView
from jupyter_wes.context.prompt import code_blocks, note
from jupyter_wes.context.record import Exchange, record_text
from jupyter_wes.context.rules import Rules
from jupyter_wes.context.window import Preamble, Prompt
from jupyter_wes.providers.messages import Message, Text
from jupyter_wes.threads import off_loop

_RECORD_TOKENS, _OUTCOME_TOKENS = 1000, 1200
_CHANGED_RULES = "These rules have changed, and now read:\n"


@dataclass(frozen=True)
class Composer:
    """`preamble` and `rules` are today's, which a running epoch does not take up."""

    model: Model
    preamble: Preamble
    rules: Rules
    slicer: Slicer
    notebook: NotebookView | None
    surroundings: str
    warning: str | None

    async def next_prompt(self) -> Prompt:
        transcript, emit = self.model.transcript, self.model.emit
        turn, frozen = transcript.turns[-1], transcript.preamble
        if frozen != self.preamble and (not frozen or not transcript.history or frozen.model != self.preamble.model):
            emit(events.EpochStarted(self.preamble))
        if turn.chosen is None:
            is_first = not transcript.history
            emit(await off_loop("slice", self._question))
            for warning in filter(None, [*(self.rules.warnings if is_first else ()), self.warning]):
                emit(events.Noticed(warning))
        elif turn.step_is_due:
            emit(await off_loop("slice", self._step))
        return transcript.prompt

    def _question(self) -> events.MessageAdded:
        """The code, then what varies, and the question last."""
        transcript = self.model.transcript
        turn = transcript.turns[-1]
        chosen = self.slicer(turn.question, turn.steering, transcript.seeds, transcript.sent_items)
        blocks = [*self._changed_rules(), *code_blocks(chosen, self.notebook, self.warning)]
        if self._last_said("<note>Date:") != note(self.surroundings).text:
            blocks.append(note(self.surroundings))
        return events.MessageAdded(Message("user", (*blocks, Text(turn.question))), chosen)

    def _step(self) -> events.StepStarted:
        """The record so far, the plan and a slice of the step's own."""
        model, transcript = self.model, self.model.transcript
        turn, plan = transcript.turns[-1], transcript.plan
        number, title = plan.finished + 1, plan.steps[plan.finished].text
        steering = replace(turn.steering, selection=None)
        chosen = self.slicer(title, steering, turn.chosen.seeds if turn.chosen else (), ())
        earlier = [Exchange(n, t.question, t.answer) for n, t in enumerate(transcript.turns[:-1], 1) if t.has_reply]
        record = [
            record_text(earlier, model.share(_RECORD_TOKENS), model.count),
            f"The user's request, which you are working on:\n{turn.question}",
            plan.as_text(model.share(_OUTCOME_TOKENS), model.count),
        ]
        task = f"Carry out step {number} of {len(plan.steps)}: {title}\nThen call plan with done."
        blocks = (Text("\n\n".join(filter(None, record))), *code_blocks(chosen), note(self.surroundings), Text(task))
        return events.StepStarted(number, title, self.preamble, Message("user", blocks), chosen)

    def _changed_rules(self) -> list[Text]:
        """The system prompt is frozen, so an edited rules file follows the history instead."""
        frozen = {section.label: section.text for section in self.model.transcript.prompt.preamble.sections}
        changed = []
        for section in self.rules.sections:
            opening_tag = section.text.partition("\n")[0]
            said = self._last_said(_CHANGED_RULES + opening_tag)
            if (said.removeprefix(_CHANGED_RULES) if said else frozen.get(section.label)) != section.text:
                changed.append(Text(_CHANGED_RULES + section.text, "system"))
        return changed

    def _last_said(self, start: str) -> str | None:
        """The latest text of ours in the history that starts so."""
        blocks = (block for entry in reversed(self.model.transcript.history) for block in entry.message.blocks)
        ours = (block.text for block in blocks if isinstance(block, Text) and block.category != "messages")
        return next((text for text in ours if text.startswith(start)), None)
