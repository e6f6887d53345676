"""What is in the model's window: a preamble that is frozen for the epoch, then the history."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from jupyter_wes.context.items import Item
from jupyter_wes.providers.messages import Block, Message, Text, Thinking, ToolSpec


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

    def extends(self, earlier: "Prompt") -> bool:
        return self.preamble == earlier.preamble and self.entries[: len(earlier.entries)] == earlier.entries
