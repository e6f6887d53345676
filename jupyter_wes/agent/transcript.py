"""A conversation's events, folded into what people see and what the model is sent."""

from dataclasses import dataclass, field, replace

from jupyter_wes.agent import events
from jupyter_wes.context.accounting import WindowUse
from jupyter_wes.context.items import Item, Slice
from jupyter_wes.providers.messages import Message, Text, Thinking, ToolCall, ToolResult
from jupyter_wes.tokens.usage import Spending

Step = Text | ToolCall | events.Noticed | events.AnswerCut


@dataclass
class Turn:
    question: str
    chosen: Slice | None = None
    messages: list[Message] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    results: dict[str, ToolResult] = field(default_factory=dict)
    draft: str = ""
    requests: list[events.RequestReported] = field(default_factory=list)
    preview: events.Previewed | None = None
    end: events.TurnEnded | None = None

    @property
    def has_reply(self) -> bool:
        return any(message.role == "assistant" for message in self.messages)

    @property
    def answer(self) -> str:
        return "\n\n".join(step.text for step in self.steps if isinstance(step, Text))

    @property
    def spending(self) -> Spending:
        return sum((Spending.of_request(r.usage, r.cost, r.complete) for r in self.requests), Spending())

    @property
    def window(self) -> WindowUse | None:
        """Of the last request that the provider counted."""
        return next((r.window for r in reversed(self.requests) if r.usage.prompt), None)

    @property
    def can_retry(self) -> bool:
        finished = bool(self.messages) and self.messages[-1].role == "assistant" and not self.messages[-1].tool_calls
        return not finished and (self.end is None or self.end.outcome != "answered")

    def apply(self, event: events.Event) -> None:
        match event:
            case events.TurnResumed():
                self.end = self.preview = None
                if not self.has_reply:
                    self.messages, self.steps, self.chosen = [], [], None
            case events.ContextChosen(items, omitted, seeds):
                self.chosen = Slice(items, omitted, seeds)
            case events.Noticed():
                self.draft = ""
                self.steps.append(event)
            case events.TextStreamed(text):
                self.draft += text
            case events.MessageAdded(message):
                self.draft = ""
                self.messages.append(message)
                self.results |= {b.call_id: b for b in message.blocks if isinstance(b, ToolResult)}
                if message.role == "assistant":
                    self.steps += [block for block in message.blocks if isinstance(block, Text | ToolCall)]
            case events.RequestStarted(request):
                self.requests.append(request)
            case events.RequestReported():
                self.requests[-1] = event
            case events.AnswerCut():
                self.steps.append(event)
            case events.Previewed():
                self.preview = event
            case events.TurnEnded():
                self.draft, self.end = "", event


@dataclass
class Transcript:
    turns: list[Turn] = field(default_factory=list)
    epoch: events.EpochStarted | None = None

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.TurnStarted):
            self.turns.append(Turn(event.question))
        elif isinstance(event, events.EpochStarted):
            self.epoch = event
            for turn in self.turns:  # Thinking is bound to the prompt that it was made under.
                turn.messages = [_without_thinking(message) for message in turn.messages]
        else:
            self.turns[-1].apply(event)

    @property
    def history(self) -> tuple[Message, ...]:
        """An earlier question that never got a reply is not sent again."""
        sent = [turn for turn in self.turns[:-1] if turn.has_reply] + self.turns[-1:]
        return tuple(message for turn in sent for message in turn.messages)

    @property
    def sent_items(self) -> list[Item]:
        return [item for turn in self.turns if turn.has_reply and turn.chosen for item in turn.chosen.items]

    @property
    def seeds(self) -> tuple[str, ...] | None:
        return next((turn.chosen.seeds for turn in reversed(self.turns) if turn.has_reply and turn.chosen), None)

    @property
    def unanswered_calls(self) -> list[ToolCall]:
        return self.turns[-1].messages[-1].tool_calls if self.turns and self.turns[-1].messages else []

    @property
    def spending(self) -> Spending:
        return sum((turn.spending for turn in self.turns), Spending())


def _without_thinking(message: Message) -> Message:
    return replace(message, blocks=tuple(block for block in message.blocks if not isinstance(block, Thinking)))
