"""A scripted conversation, played through Wes's own prompt layout, compaction and settlement.

Tokens are estimated even where a vocabulary is at hand, so that a whole class sees the same rules survive.
"""

import time
import uuid
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

from jupyter_wes import Usage
from jupyter_wes.agent.commands import settlement_text
from jupyter_wes.agent.compaction import Compactor
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.record import Bounds
from jupyter_wes.agent.settlement import settle
from jupyter_wes.agent.turn import TurnSetup
from jupyter_wes.context.accounting import tokens_of
from jupyter_wes.context.pinned import UsersWords, sentences_of
from jupyter_wes.context.window import Entry
from jupyter_wes.conversation import events
from jupyter_wes.conversation.transcript import Conversation, Transcript
from jupyter_wes.lessons.kit.counting import estimate
from jupyter_wes.lessons.kit.project import ScratchProject
from jupyter_wes.lessons.kit.rehearsal import Answerer, finished, no_model, scripted_client
from jupyter_wes.llm.messages import Block, Message, Text, ToolCall, ToolResult
from jupyter_wes.memory.store import Memories


@dataclass(frozen=True)
class Exchange:
    """One turn of a script. If it `shows` something, the assistant first runs `show` on that, and reads `output`."""

    number: int
    user: str
    assistant: str
    shows: str = ""
    output: str = ""


@dataclass(frozen=True)
class History:
    """What a request holds besides the instructions and the tools: messages, and the memory in its system prompt."""

    _entries: tuple[Entry, ...] = field(repr=False)
    _memory: tuple[str, ...] = ()

    @classmethod
    def of(cls, exchanges: Iterable[Exchange], summary: str | None = None) -> "History":
        """Just as they were said, after a `summary` of earlier ones."""
        entries = [] if summary is None else [Entry(Message("user", (Text(summary),)), 0)]
        for exchange in exchanges:
            said = [Message("user", (Text(exchange.user),)), *_replies(exchange)]
            entries += [Entry(message, exchange.number) for message in said]
        return cls(tuple(entries))

    @property
    def text(self) -> str:
        texts = [block.text for block in self._blocks() if isinstance(block, Text | ToolResult)]
        return "\n".join([*self._memory, *texts])

    @property
    def tokens(self) -> int:
        return tokens_of(self._entries, estimate) + sum(map(estimate, self._memory))

    @property
    def memories(self) -> list[str]:
        """Those in the system prompt, and those that the questions brought."""
        brought = [block.text for block in self._blocks() if isinstance(block, Text) and block.category == "memory"]
        return [*self._memory, *brought]

    @property
    def first_message(self) -> str:
        """After a compaction, its record of the early turns."""
        return History(self._entries[:1]).text

    @property
    def last_message(self) -> str:
        return History(self._entries[-1:]).text

    def _blocks(self) -> list[Block]:
        return [block for entry in self._entries for block in entry.message.blocks]


class ScriptedConversation:
    """Its answers are the script's. Only a summary or a settlement is asked of anyone."""

    def __init__(self, project: ScratchProject, transcript: Transcript | None = None) -> None:
        self._project = project
        self._transcript = transcript or Transcript()
        self._conversation = Conversation.unstored(self._transcript, uuid.uuid4().hex)
        self._client = scripted_client(project, estimate)
        self._prompts = TurnSetup.of(project.workspace, self._client, self._conversation, Host()).prompts

    def copy(self) -> "ScriptedConversation":
        return ScriptedConversation(self._project, deepcopy(self._transcript))

    def play(self, exchange: Exchange) -> History:
        """Returns that of the turn's first request."""
        emit = self._conversation.emit
        emit(events.TurnStarted(exchange.user))
        prompt = finished(self._prompts.next_prompt())
        self._note_request()
        for message in _replies(exchange):
            block = message.blocks[0]
            if isinstance(block, ToolResult):
                emit(events.ToolAnswered(block))
                self._note_request()
            else:
                emit(events.MessageAdded(message))
        emit(events.TurnEnded(events.Outcome.ANSWERED))
        memory = tuple(section.text for section in prompt.preamble.sections if section.category == "memory")
        return History(prompt.entries, memory)

    def compact(self, budget: int, answer: Answerer = no_model) -> str:
        """Returns the summary. Without a model, Wes carries on as it does when a summary fails."""
        client = scripted_client(self._project, estimate, answer)
        memories = Memories(self._project.workspace)
        compactor = Compactor(client, self._conversation, memories, self._transcript.prompt.preamble, budget)
        compacted = finished(compactor.compact("you asked"))
        self._conversation.emit(compacted)
        return compacted.summary

    def settle(self, answer: Answerer) -> str:
        """Writes what should last to the project's memory, and returns what Wes tells the user."""
        workspace = self._project.workspace
        client = scripted_client(self._project, estimate, answer)
        return settlement_text(workspace, finished(settle(workspace, client, self._conversation, alone=True)))

    @property
    def sent(self) -> list[int]:
        """Tokens of input by turn, with those of a summary or a settlement."""
        return [sum(request.window.used for request in turn.requests) for turn in self._transcript.turns]

    def _note_request(self) -> None:
        """The one that a real answer would have needed."""
        window = self._client.budget.measure(self._transcript.prompt, self._transcript)
        request = events.RequestReported(self._client.name, Usage(), None, True, window, time.time())
        self._conversation.emit(events.RequestStarted(request))


class Sentence(NamedTuple):
    text: str
    is_pinned: bool


def pinning_of(words: str, turn: int, questions: Mapping[int, str], budget: int) -> list[Sentence]:
    """What a compaction of `questions` within `budget` would make of `words`, had the user added them to that turn."""
    extended = {**questions, turn: f"{questions[turn]}\n\n{words}"}
    pinned = UsersWords(extended).pinned(Bounds.within(budget).pinned, estimate).text
    added = [sentence for sentence in sentences_of(turn, extended[turn]) if sentence.start > len(questions[turn])]
    return [Sentence(sentence.text, sentence.text in pinned) for sentence in added]


def _replies(exchange: Exchange) -> list[Message]:
    """All that follows the question."""
    replies = []
    if exchange.shows:
        call = ToolCall(f"call_{exchange.number}", "run", {"code": f"show({exchange.shows})"})
        replies += [Message("assistant", (call,)), Message("user", (ToolResult(call.id, exchange.output),))]
    if exchange.assistant:
        replies.append(Message("assistant", (Text(exchange.assistant),)))
    return replies
