"""Memory in the prompt: what an epoch starts with, what a question brings, and what must go."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from jupyter_wes.context.items import Slice
from jupyter_wes.context.window import Prompt, Section
from jupyter_wes.llm.messages import Text
from jupyter_wes.llm.tokens import Count
from jupyter_wes.memory.entries import KEPT_IN_SLOTS, Memory, Source
from jupyter_wes.memory.recall import recall, standing
from jupyter_wes.memory.store import Memories

_BLOCK = re.compile(r'<memory id="(\d+)"[^>]*>(.*)</memory>', re.DOTALL)
_LATEST = 200


@dataclass(frozen=True)
class Recollection:
    """`budget` is for the standing memory. A question gets half as much more."""

    memories: Memories
    budget: int
    count: Count

    def sections(self) -> tuple[Section, ...]:
        return tuple(Section(f"Memory {m.id}", m.block, "memory") for m in self._standing())

    def for_question(self, question: str, chosen: Slice, prompt: Prompt) -> list[Text]:
        """What it needs, and what has joined the standing memory since the epoch began."""
        sent = dict(_sent(prompt))
        room = self.budget // 2
        symbols = list(dict.fromkeys([*chosen.seeds, *(item.key for item in chosen.items if item.confirmed)]))
        found = recall(self.memories, question, symbols, sent.keys(), self.count, room)
        room -= sum(self.count(memory.block) for memory in found)
        for memory in self._standing():
            is_news = memory.id > max(sent, default=0) and memory.layer not in KEPT_IN_SLOTS
            if is_news and memory not in found:
                room -= self.count(memory.block)
                if room >= 0:
                    found.append(memory)
        return [Text(memory.block, "memory") for memory in found]

    def withdrawn(self, prompt: Prompt) -> tuple[str, ...]:
        """The blocks in `prompt` whose entries have since been forgotten, edited or superseded."""
        sent = dict(_sent(prompt))
        now = self.memories.by_ids(list(sent)) if sent else {}
        return tuple(_opening(number) for number, text in sent.items() if not _still_says(now.get(number), text))

    def added_by_user(self) -> list[Memory]:
        return [memory for memory in self.memories.entries(limit=_LATEST) if memory.source == Source.USER]

    def _standing(self) -> list[Memory]:
        return standing(self.memories, self.count, self.budget)


def _opening(number: int) -> str:
    return f'<memory id="{number}"'


def _still_says(memory: Memory | None, text: str) -> bool:
    if memory is None or memory.superseded_by is not None:
        return False
    return memory.layer in KEPT_IN_SLOTS or memory.block.endswith(f">{text}</memory>")


def _sent(prompt: Prompt) -> Iterator[tuple[int, str]]:
    blocks = (block for entry in prompt.entries for block in entry.message.blocks if isinstance(block, Text))
    parts: list[Section | Text] = [*prompt.preamble.sections, *blocks]
    for part in parts:
        if part.category == "memory" and (match := _BLOCK.fullmatch(part.text)):
            yield int(match[1]), match[2]
