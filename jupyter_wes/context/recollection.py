"""Memory in the prompt: what an epoch starts with, what a question brings, and what must go."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from jupyter_wes.context.items import Slice
from jupyter_wes.context.window import Preamble, Prompt, Section
from jupyter_wes.llm.messages import Text
from jupyter_wes.llm.tokens import Count
from jupyter_wes.memory.entries import KEPT_IN_SLOTS, RECALL_TOKENS, RULE_LAYERS, Memory, Source
from jupyter_wes.memory.recall import in_order, recall, standing
from jupyter_wes.memory.store import Memories
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.root import wes_home

_BLOCK = re.compile(r'<memory id="(\d+)"(?: said="([^"]*)")?[^>]*>(.*)</memory>', re.DOTALL)
_ORDER = "The rules in <memory> are listed oldest first. Where two differ, the one said later holds."


@dataclass(frozen=True)
class Recollection:
    """`budget` is for the standing memory."""

    memories: Memories
    budget: int
    count: Count

    def sections(self, earlier: Preamble | None = None) -> tuple[Section, ...]:
        """Today's rules. Of the rest, a conversation that goes on keeps what it began with, which is still cached."""
        found = self._standing()
        if earlier:
            held = self.memories.current(int(block[1]) for block in _blocks(Prompt(earlier, ())))
            kept = [memory for memory in held.values() if memory.layer not in RULE_LAYERS]
            found = in_order([*kept, *(memory for memory in found if memory.layer in RULE_LAYERS)])
        sections = [Section(f"Memory {memory.id}", memory.block, "memory") for memory in found]
        if sum(memory.layer in RULE_LAYERS for memory in found) > 1:
            sections.append(Section("The order of the rules", _ORDER, "memory"))
        return tuple(sections)

    def for_question(self, question: str, chosen: Slice, prompt: Prompt) -> list[Text]:
        """What it needs, and what has joined the standing memory since the epoch began."""
        sent = {int(block[1]) for block in _blocks(prompt)}
        symbols = list(dict.fromkeys([*chosen.seeds, *(item.key for item in chosen.items if item.confirmed)]))
        found = recall(self.memories, question, symbols, sent, self.count, min(self.budget // 2, RECALL_TOKENS))
        room = self.budget // 2 - sum(self.count(memory.block) for memory in found)
        for memory in reversed(self._standing()):
            if memory.id not in sent and memory.layer not in KEPT_IN_SLOTS and memory not in found:
                room -= self.count(memory.block)
                if room >= 0:
                    found.append(memory)
        blocks = [Text(memory.block, "memory") for memory in in_order(found)]
        rules = sum(memory.layer in RULE_LAYERS for memory in found) + sum(bool(block[2]) for block in _blocks(prompt))
        if blocks and rules > 1 and _ORDER not in _texts(prompt):
            blocks.append(Text(_ORDER, "memory"))
        return blocks

    def withdrawn(self, prompt: Prompt) -> tuple[str, ...]:
        """The blocks in `prompt` whose entries have since been forgotten, edited or superseded."""
        blocks = list(_blocks(prompt))
        now = self.memories.current(int(block[1]) for block in blocks) if blocks else {}
        outdated = (block[1] for block in blocks if not _still_says(now.get(int(block[1])), block))
        return tuple(f'<memory id="{number}"' for number in dict.fromkeys(outdated))

    def _standing(self) -> list[Memory]:
        return standing(self.memories, self.count, self.budget)


def _still_says(memory: Memory | None, block: re.Match[str]) -> bool:
    """That Wes or the model has rewritten a slot is not worth a miss of the cache."""
    if memory is None:
        return False
    if memory.layer in KEPT_IN_SLOTS and memory.source != Source.USER:
        return True
    forms = (memory.block, Redactor(wes_home()).source(memory.block))  # It is sent masked.
    return block[2] in (None, memory.said) and any(form.endswith(f">{block[3]}</memory>") for form in forms)


def _texts(prompt: Prompt) -> list[str]:
    blocks = (block for entry in prompt.entries for block in entry.message.blocks if isinstance(block, Text))
    parts: list[Section | Text] = [*prompt.preamble.sections, *blocks]
    return [part.text for part in parts if part.category == "memory"]


def _blocks(prompt: Prompt) -> Iterator[re.Match[str]]:
    """Each with its id, when it was said, and its text."""
    return filter(None, map(_BLOCK.fullmatch, _texts(prompt)))
