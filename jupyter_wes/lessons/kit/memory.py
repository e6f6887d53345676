"""Wes's real memory, for a scratch project."""

from enum import StrEnum
from typing import NamedTuple

from jupyter_wes.graph.queries import open_graph
from jupyter_wes.lessons.kit.counting import estimate
from jupyter_wes.lessons.kit.project import ScratchProject
from jupyter_wes.memory.entries import LAYERS, Draft, Layer
from jupyter_wes.memory.environment import refresh_environment
from jupyter_wes.memory.gate import RefusedError, layer_named
from jupyter_wes.memory.recall import recall, standing
from jupyter_wes.memory.store import Memories

_SLICE_TOKENS = 1000


class Sent(StrEnum):
    """When a new conversation gets an entry."""

    AT_START = "at the start"
    WITH_QUESTION = "for this question"
    NEVER = "no"


class Recalled(NamedTuple):
    layer: str
    text: str
    sent: Sent


class ThrowawayMemory:
    def __init__(self, project: ScratchProject) -> None:
        self._project = project
        self._memories = Memories(project.workspace)

    def read_environment(self) -> None:
        """As at the start of a conversation."""
        with open_graph(self._project.workspace) as graph:
            refresh_environment(self._memories, graph, in_kernel=False)

    def remember(self, text: str, layer: str = Layer.CONVENTIONS, symbols: tuple[str, ...] = ()) -> str:
        """As /remember does, through the gate. Returns what came of it."""
        before = {entry.id: entry for entry in self._memories.entries()}
        try:
            added = self._memories.add(Draft(text, layer_named(layer), symbols=symbols))
        except RefusedError as refusal:
            return f"Refused. {refusal}"
        verdict = "Already known" if added.id in before else "Remembered"
        ended = before.keys() - {entry.id for entry in self._memories.entries()}
        endings = "".join(f" It ends: {before[number].text}" for number in ended)
        return f"{verdict} ({added.layer}): {added.text}{endings}"

    def forget(self, text: str) -> None:
        """Each entry that has all of its words."""
        for entry in self._memories.entries(query=text):
            self._memories.forget(entry.id)

    def texts(self) -> list[str]:
        return [entry.text for entry in self._memories.entries()]

    def recall(self, question: str) -> list[Recalled]:
        """Every entry by layer, and whether a new conversation that opens with `question` is sent it."""
        always = {entry.id for entry in standing(self._memories, estimate)}
        symbols = self._project.slice(question, _SLICE_TOKENS, estimate).seeds
        asked = {entry.id for entry in recall(self._memories, question, symbols, always, estimate)}
        sent = dict.fromkeys(always, Sent.AT_START) | dict.fromkeys(asked, Sent.WITH_QUESTION)
        entries = sorted(self._memories.entries(), key=lambda entry: (LAYERS.index(entry.layer), entry.id))
        return [Recalled(entry.layer, entry.text, sent.get(entry.id, Sent.NEVER)) for entry in entries]
