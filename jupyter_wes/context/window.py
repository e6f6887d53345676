"""What is in the model's window: a preamble that is frozen for the epoch, the history, and a large change's plan."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Item
from jupyter_wes.llm.messages import Block, Message, Text, Thinking, ToolSpec
from jupyter_wes.llm.tokens import Count, shortened

MAX_PLAN_STEPS = 60
_SHORTEST_NOTE = 30  # Tokens.


@dataclass(frozen=True)
class Section:
    """A part of the system prompt. `category` is where the meter counts it, and `path` the file that it is from."""

    label: str
    text: str
    category: str = "system"
    path: str | None = None


@dataclass(frozen=True)
class Preamble:
    """`model` is `provider:name`."""

    model: str
    sections: tuple[Section, ...]
    tools: tuple[ToolSpec, ...]

    @property
    def system(self) -> str:
        return "\n\n".join(section.text for section in self.sections)


@dataclass(frozen=True)
class Entry:
    """A message, with the code that it carries. `turn` counts from 1; a record of earlier turns has 0."""

    message: Message
    turn: int
    items: tuple[Item, ...] = ()

    def with_blocks(self, blocks: Iterable[Block]) -> "Entry":
        return replace(self, message=replace(self.message, blocks=tuple(blocks)))

    def without_thinking(self) -> "Entry":
        return self.with_blocks(block for block in self.message.blocks if not isinstance(block, Thinking))

    def without_memories(self, starts: tuple[str, ...]) -> "Entry":
        return self.with_blocks(
            block
            for block in self.message.blocks
            if not (isinstance(block, Text) and block.category == "memory" and block.text.startswith(starts))
        )


@dataclass(frozen=True)
class Prompt:
    preamble: Preamble
    entries: tuple[Entry, ...]

    @property
    def thoughts(self) -> list[Thinking]:
        return [block for entry in self.entries for block in entry.message.thoughts]

    def without_thinking(self) -> "Prompt":
        return replace(self, entries=tuple(entry.without_thinking() for entry in self.entries))

    def extends(self, earlier: "Prompt") -> bool:
        return self.preamble == earlier.preamble and self.entries[: len(earlier.entries)] == earlier.entries


@dataclass(frozen=True)
class PlanStep:
    """`outcome` is the model's note on a finished step."""

    text: str
    outcome: str | None = None


@dataclass(frozen=True)
class Plan:
    """A large change, split into steps. `turn` is the one whose request it serves."""

    steps: tuple[PlanStep, ...] = ()
    turn: int = 0

    @property
    def finished(self) -> int:
        return sum(step.outcome is not None for step in self.steps)

    @property
    def current(self) -> PlanStep | None:
        return self.steps[self.finished] if self.finished < len(self.steps) else None

    def with_outcome(self, outcome: str) -> "Plan":
        if self.current is None:
            raise WesError("No step is open. Give steps to start a plan.")
        done = self.finished
        return Plan((*self.steps[:done], replace(self.current, outcome=outcome), *self.steps[done + 1 :]), self.turn)

    def with_steps(self, texts: list[str]) -> "Plan":
        """These take the place of the open steps."""
        if self.finished + len(texts) > MAX_PLAN_STEPS:
            raise WesError(f"A plan has {MAX_PLAN_STEPS} steps at most.")
        return Plan((*self.steps[: self.finished], *map(PlanStep, texts)), self.turn)

    def as_text(self, room: int, count: Count) -> str:
        """Every step, and the outcomes within `room` tokens. Each keeps a share, and the latest get what is left."""
        share = max(min(_SHORTEST_NOTE, room // max(self.finished, 1)), 1)
        outcomes = [shortened(step.outcome or "", share, count) for step in self.steps[: self.finished]]
        room -= sum(map(count, outcomes))
        for index in reversed(range(self.finished)):
            own = count(outcomes[index])
            outcomes[index] = shortened(self.steps[index].outcome or "", own + max(room, 0), count)
            room -= count(outcomes[index]) - own
        done = [f"[done] {step.text} -> {outcome}" for step, outcome in zip(self.steps, outcomes, strict=False)]
        to_do = [step.text for step in self.steps[self.finished :]]
        lines = [f"{number}. {text}" for number, text in enumerate([*done, *to_do], 1)]
        return "\n".join(["<plan>", *lines, "</plan>"])
