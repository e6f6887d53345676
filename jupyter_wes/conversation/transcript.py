"""A conversation's events, folded into its turns and the history that the model is sent."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from jupyter_wes.context.accounting import WindowUse
from jupyter_wes.context.items import Item, Slice, Steering
from jupyter_wes.context.window import Entry, Plan, Preamble, Prompt
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Outcome, Purpose, Work
from jupyter_wes.editing.changes import Change
from jupyter_wes.llm.messages import Message, Text, ToolCall, ToolResult
from jupyter_wes.llm.usage import Spending
from jupyter_wes.workspace.database import timestamp

if TYPE_CHECKING:
    from jupyter_wes.editing.refactoring.renaming import Renaming

_Lasting = events.Compacted | events.Settled | events.SettledEarlier  # Even when a question is laid out anew.
Step = Text | ToolCall | events.Noticed | events.AnswerCut | events.StepStarted | _Lasting


@dataclass
class Turn:
    """One turn's events, folded into what people see."""

    question: str
    steering: Steering = field(default_factory=Steering)
    chosen: Slice | None = None
    steps: list[Step] = field(default_factory=list)
    results: dict[str, ToolResult] = field(default_factory=dict)
    items: list[Item] = field(default_factory=list)  # All code that was shown, by a slice or a tool.
    work: dict[str, Work] = field(default_factory=dict)  # By call.
    shared: dict[str, str] = field(default_factory=dict)  # For a call, the later one whose work covers it too.
    undone: events.Undone | None = None
    draft: str = ""
    has_reply: bool = False
    is_answered: bool = False
    was_repeated: bool = False
    was_replaced: bool = False
    plan: Plan | None = None  # As this turn left it.
    step_is_due: bool = False
    unsent_step: int = 0  # One that is laid out, and has had no request yet.
    requests: list[events.RequestReported] = field(default_factory=list)
    thinking: dict[int, str] = field(default_factory=dict)  # By the index of its request.
    prompt: Prompt | None = None  # That of `window`, or of `preview`.
    # The number of requests at each moment when the user let a limit be passed, or a plan's step ended.
    passed: dict[str, int] = field(default_factory=dict)
    milestones: list[int] = field(default_factory=list)
    preview: events.Previewed | None = None
    end: events.TurnEnded | None = None
    # What a sub-agent had read when a limit paused it, by its question. It is not stored.
    explorations: dict[str, list[Entry]] = field(default_factory=dict, compare=False)
    # What each call of `rename` planned, with the places that it was unsure of. It is not stored either.
    renamings: dict[str, "Renaming"] = field(default_factory=dict, compare=False)

    @property
    def counts(self) -> bool:
        """Whether it is part of the conversation. One that was refused, never sent, repeated or replaced is not."""
        was_interrupted = self.end is None or self.was_stopped or self.end.may_pass
        is_pending = was_interrupted and self.was_sent and not self.was_repeated
        return not self.was_replaced and (self.has_reply or is_pending)

    @property
    def was_sent(self) -> bool:
        """Whether the question went to the model, with its code."""
        return any(request.purpose == Purpose.ANSWER for request in self.requests)

    @property
    def asked(self) -> str:
        """When its first request was sent, in ISO 8601."""
        return timestamp(datetime.fromtimestamp(self.requests[0].at if self.requests else 0, UTC))

    @property
    def is_complete(self) -> bool:
        return self.is_answered and (self.end is None or self.end.outcome == Outcome.ANSWERED)

    @property
    def slices(self) -> list[Slice]:
        of_steps = (step.chosen for step in self.steps if isinstance(step, events.StepStarted))
        return [*([self.chosen] if self.chosen else []), *of_steps]

    @property
    def answer(self) -> str:
        return "\n\n".join(step.text for step in self.steps if isinstance(step, Text))

    @property
    def spending(self) -> Spending:
        return spending_of(self.requests)

    @property
    def window(self) -> WindowUse | None:
        """Of the conversation's last request that the provider counted."""
        counted = (r for r in reversed(self.requests) if r.usage.prompt and r.purpose == Purpose.ANSWER)
        return next((request.window for request in counted), None)

    @property
    def changes(self) -> list[Change]:
        return [change for work in self.work.values() for change in work.changes]

    @property
    def changed_paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(change.path for change in self.changes))

    @property
    def was_stopped(self) -> bool:
        return self.end is not None and self.end.outcome == Outcome.STOPPED

    @property
    def is_undone(self) -> bool:
        return self.undone is not None

    @property
    def awaited(self) -> tuple[str, Work] | None:
        """The call that waits for the user's answer."""
        latest = ((call_id, work.latest) for call_id, work in self.work.items())
        waiting = (item for item in latest if item[1].ticket and not item[1].verdict)
        return None if self.end else next((item for item in waiting if item[0] not in self.results), None)

    @property
    def can_retry(self) -> bool:
        return not (self.is_answered or self.undone) and (self.end is None or self.end.outcome != Outcome.ANSWERED)

    def apply(self, event: events.Event) -> None:
        match event:
            case events.TurnResumed():
                self.passed |= dict.fromkeys(self.end.limits if self.end else (), len(self.requests))
                self.end = self.preview = None
                if not self.has_reply:
                    self.steps = [s for s in self.steps if isinstance(s, _Lasting)]
                    self.chosen = None
                    self.items = []
            case events.Noticed():
                self.draft = ""
                self.steps.append(event)
            case events.TextStreamed(text):
                self.draft += text
            case events.MessageAdded(message, chosen) if message.role == "user":
                self.chosen = chosen
                self.items += chosen.items if chosen else ()
            case events.MessageAdded(message):
                self.draft = ""
                self.has_reply = True
                self.is_answered = not message.tool_calls
                self.steps += [block for block in message.blocks if isinstance(block, Text | ToolCall)]
                if thoughts := [block.text for block in message.thoughts]:
                    self.thinking[len(self.requests) - 1] = "\n\n".join(filter(None, thoughts))
            case events.ToolAnswered(result, items):
                self.items += items
                self.results[result.call_id] = result
            case events.Proposed(call_id, proposal, ticket, is_further=True):
                self.work[call_id].further += (Work(proposal, ticket),)
            case events.Proposed(call_id, proposal, ticket, others):
                self.work[call_id] = Work(proposal, ticket)
                self.shared |= dict.fromkeys(others, call_id)
            case events.Decided(call_id, verdict, comment, dropped) if not self.work[call_id].latest.verdict:
                work = self.work[call_id].latest
                work.verdict = verdict
                work.comment = comment
                work.dropped = dropped
            case events.Compared(call_id, diff):
                self.work[call_id].diff = diff
            case events.Changing(call_id, changes):
                self.work[call_id].changes = changes
            case events.Checked(call_id, findings, gaps):
                self.work[call_id].findings = findings
                self.work[call_id].gaps = gaps
            case events.OutputStreamed(call_id, text) if call_id in self.work:
                self.work[call_id].output = text
            case events.Ran(call_id) if call_id in self.work:
                work = self.work[call_id]
                work.run_state = event.state
                work.run_id = event.run_id
                work.cells_left = event.cells_left
                work.output = event.earlier + event.output or work.output
            case events.PlanChanged(plan):
                if plan.finished > (self.plan.finished if self.plan else 0):
                    self.milestones.append(len(self.requests))
                self.plan = plan
                self.step_is_due = plan.current is not None
            case events.StepStarted():
                self.step_is_due = False
                self.unsent_step = event.number
                self.items += event.chosen.items
                self.steps.append(event)
            case events.RequestStarted(request):
                self.requests.append(request)
                if request.purpose == Purpose.ANSWER:
                    self.unsent_step = 0
            case events.RequestReported():
                self.requests[-1] = event
            case events.AnswerCut() | events.Compacted() | events.Settled() | events.SettledEarlier():
                self.steps.append(event)
            case events.Previewed():
                self.preview = event
            case events.TurnEnded():
                self.draft = ""
                self.end = event


def spending_of(requests: list[events.RequestReported]) -> Spending:
    return sum((Spending.of_request(r.usage, r.cost, r.complete) for r in requests), Spending())


@dataclass(frozen=True)
class Billed:
    """A prompt that the provider counted, and so may have cached."""

    prompt: Prompt
    request: events.RequestReported


@dataclass(frozen=True)
class _Checkpoint:
    """What a turn began with."""

    preamble: Preamble | None
    history: tuple[Entry, ...]
    plan: Plan
    summary: str
    summarised: int


@dataclass
class Transcript:
    turns: list[Turn] = field(default_factory=list)
    choice: events.ModelChosen = field(default_factory=events.ModelChosen)
    preamble: Preamble | None = None
    history: list[Entry] = field(default_factory=list)
    plan: Plan = field(default_factory=Plan)
    last_billed: Billed | None = None
    history_replaced_by: str = ""  # Since `last_billed`.
    summary: str = ""
    summarised: int = 0  # The last turn that `summary` covers.
    ceilings: dict[str, int] = field(default_factory=dict)  # By model, where its provider refused a prompt.
    settlements: tuple[events.Settled, ...] = ()  # Without those that an edited question has outdated.
    settled_quotes: tuple[str, ...] = ()
    undone_since: dict[int, tuple[events.Undone, ...]] = field(default_factory=dict)  # By the turn before the undo.
    rerooted: tuple[tuple[int, str], ...] = ()  # The turn before each change of root, and the former root.
    checkpoints: tuple[_Checkpoint, ...] = ()

    def apply(self, event: events.Event) -> None:
        number = len(self.turns)
        match event:
            case events.ModelChosen():
                self.choice = event
                return
            case events.TurnStarted(question, steering, replaces):
                if self.turns and self.turns[-1].question == question:
                    self.turns[-1].was_repeated = True
                if self.turns and not self.turns[-1].counts:
                    self._drop_last_question()
                if replaces:
                    self._go_back_to(replaces)
                began = _Checkpoint(self.preamble, tuple(self.history), self.plan, self.summary, self.summarised)
                self.checkpoints += (began,)
                self.turns.append(Turn(question, steering))
                return
            case events.Ran(turn=turn) if turn:
                self.turns[turn - 1].apply(event)
                return
            case events.Rerooted(former):
                self.rerooted += ((number, former),)
                return
            case events.Undone():
                self.turns[event.turn - 1].undone = event
                self.undone_since[len(self.turns)] = (*self.undone_since.get(len(self.turns), ()), event)
                return
            case events.TurnResumed() if not self.turns[-1].has_reply:
                self._drop_last_question()
            case events.EpochStarted(preamble, withdrawn):  # Thinking is bound to the prompt that it was made under.
                if preamble == self.preamble and self.prompt.thoughts:
                    self.history_replaced_by = "leaving out refused thinking"
                self.preamble = preamble
                self.history = [entry.without_thinking().without_memories(withdrawn) for entry in self.history]
                if withdrawn:
                    self.history_replaced_by = "withdrawing a memory"
            case events.StepStarted(step, _, preamble, record, opening, chosen):
                self.history = [Entry(Message("user", (Text(record),)), 0)] if record else []
                self.history.append(Entry(opening, number, chosen.items))
                self.preamble = preamble
                self.history_replaced_by = f"step {step} of the plan"
            case events.Compacted():
                self.preamble = event.preamble
                self.history = list(event.entries)
                self.history_replaced_by = "compaction"
                self.summary, self.summarised = event.summary, event.up_to
                if event.ceiling:
                    self.ceilings = {**self.ceilings, event.preamble.model: event.ceiling}
            case events.Settled():
                self.settlements += (event,)
                self.settled_quotes += event.quotes
            case events.PlanChanged(plan):
                self.plan = plan
            case events.MessageAdded(message, slice_):
                self.history.append(Entry(message, number, slice_.items if slice_ else ()))
            case events.ToolAnswered(result, items):
                is_first = self.history[-1].message.role == "assistant"
                so_far = Entry(Message("user", ()), number) if is_first else self.history.pop()
                self.history.append(
                    Entry(Message("user", (*so_far.message.blocks, result)), number, so_far.items + items)
                )
            case events.RequestReported(purpose=Purpose.ANSWER) if event.usage.prompt:
                self.last_billed = Billed(self.prompt, event)
                self.history_replaced_by = ""
                self.turns[-1].prompt = self.prompt
            case events.Previewed() if self.turns[-1].window is None:
                self.turns[-1].prompt = self.prompt
        self.turns[-1].apply(event)

    def fork(self) -> "Transcript":
        """A copy to try a new turn on."""
        earlier = map(copy, self.turns[:-1])  # A question that is edited marks them as replaced.
        last = [replace(turn, results=dict(turn.results), items=list(turn.items)) for turn in self.turns[-1:]]
        return replace(self, turns=[*earlier, *last], history=list(self.history))

    def answered_since(self, number: int) -> list[tuple[int, Turn]]:
        return [(n, turn) for n, turn in enumerate(self.turns, 1) if n > number and turn.answer and turn.counts]

    @property
    def prompt(self) -> Prompt:
        assert self.preamble, "An epoch starts before anything is sent."
        return Prompt(self.preamble, tuple(self.history))

    @property
    def settled(self) -> int:
        """The last turn that memory has been drawn from."""
        return self.settlements[-1].up_to if self.settlements else 0

    @property
    def revoked_quotes(self) -> list[str]:
        return [quote for settlement in self.settlements for quote in settlement.revoked]

    @property
    def sent_items(self) -> list[Item]:
        return [item for entry in self.history for item in entry.items]

    @property
    def seeds(self) -> tuple[str, ...] | None:
        """What the question before the last was about. Nothing, if that was a guess and its turn worked elsewhere."""
        turn = next((turn for turn in reversed(self.turns[:-1]) if turn.counts and turn.chosen), None)
        if turn is None or turn.chosen is None:
            return None
        guessed = {item.key for item in turn.chosen.items if not item.confirmed and item.path not in turn.changed_paths}
        return tuple(key for key in turn.chosen.seeds if not (turn.changes and key in guessed))

    @property
    def unheard_edits(self) -> list[str]:
        """How the files differ from what the history leads the model to think, at the last turn's start."""
        earlier = self.turns[:-1]
        heard = max((number for number, turn in enumerate(earlier, 1) if turn.counts), default=0)
        undone = [event for after, some in self.undone_since.items() if after >= heard for event in some if event.paths]
        kept = dict.fromkeys(path for turn in earlier[heard:] if not turn.is_undone for path in turn.changed_paths)
        notes = [
            f"The user undid {'some of ' if e.left else ''}your edits of turn {e.turn} to {', '.join(e.paths)}."
            for e in undone
            if e.turn <= heard
        ]
        notes += [
            f"The workspace's root has changed. Paths in earlier turns are relative to {former}/."
            for after, former in self.rerooted
            if after >= heard
        ]
        if kept:
            notes.append(f"Edits from an answer that the user withdrew are still in {', '.join(kept)}.")
        return notes

    @property
    def unanswered_calls(self) -> list[ToolCall]:
        calls = [
            call for entry in self.history[-2:] if entry.turn == len(self.turns) for call in entry.message.tool_calls
        ]
        last = self.history[-1].message if self.history else Message("user", ())
        answered = len(last.blocks) if last.role == "user" else 0  # Results come in the order of their calls.
        return calls[answered:]

    def calls_before(self, call: ToolCall) -> list[ToolCall]:
        """Those of its reply, if that is the last. A sub-agent's call has none."""
        calls = [each for entry in self.history[-2:] for each in entry.message.tool_calls]
        ids = [each.id for each in calls]
        return calls[: ids.index(call.id)] if call.id in ids else []

    @property
    def spending(self) -> Spending:
        return sum((turn.spending for turn in self.turns), Spending())

    def _go_back_to(self, number: int) -> None:
        then = self.checkpoints[number - 1]
        self.preamble = then.preamble
        self.history = [entry.without_thinking() for entry in then.history]
        self.plan = then.plan
        self.summary, self.summarised = then.summary, then.summarised
        self.history_replaced_by = "a resent question"
        # The turns that were settled with it are settled again, since it may have taken back a rule of theirs.
        self.settlements = tuple(settlement for settlement in self.settlements if settlement.up_to < number)
        for turn in self.turns[number - 1 :]:
            turn.was_replaced = True

    def _drop_last_question(self) -> None:
        self.history = [entry for entry in self.history if entry.turn != len(self.turns)]


Emit = Callable[[events.Event], None]


@dataclass(frozen=True)
class Conversation:
    """What a turn reads and writes. `emit` stores an event, applies it to `transcript` and tells those who draw it."""

    id: str
    transcript: Transcript
    emit: Emit

    @classmethod
    def unstored(cls, transcript: Transcript, id: str = "") -> "Conversation":
        return cls(id, transcript, transcript.apply)
