"""The model that the student has connected. Its requests go on their own ledger, within their limits."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from jupyter_wes import NoModelError, Spending, Usage, WesError
from jupyter_wes.agent.client import CUT_SHORT, ModelClient
from jupyter_wes.context.window import Entry, Preamble, Prompt, Section
from jupyter_wes.conversation.events import Purpose
from jupyter_wes.conversation.transcript import Conversation, Transcript, Turn
from jupyter_wes.lessons.kit.project import scratch_folder
from jupyter_wes.llm.messages import Message, Text
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.root import Workspace, wes_home
from jupyter_wes.workspace.settings import load_settings


class LiveReply(NamedTuple):
    texts: list[str]
    usage: Usage
    was_cut_off: bool


class LiveModel:
    """`lesson` names its rows in the ledger. Making one sends no prompt.

    With `for_summaries`, the rows say so, and the student's own `max_output` holds if it is lower.
    """

    def __init__(self, lesson: str, max_output: int, *, for_summaries: bool = False) -> None:
        settings = load_settings(wes_home()).resuming(None, None, None)
        if for_summaries:
            max_output = min(max_output, settings.max_output or max_output)
        workspace = Workspace(scratch_folder(), wes_home())
        may_be_local = not PROVIDERS[settings.provider].owns(settings.model_name)  # Only its server knows its window.
        client = ModelClient.of(workspace, replace(settings, max_output=max_output), may_ask=may_be_local)
        if client.provider.missing_setup:
            raise NoModelError(client.provider.missing_setup)
        self._client = client
        self._is_connected = False
        self._purpose = Purpose.SUMMARY if for_summaries else Purpose.ANSWER
        # Its one turn hears of no request, so each meets the limits of a turn afresh, and only the day's adds up.
        self._conversation = Conversation(lesson, Transcript([Turn("")]), lambda event: None)
        self.name = client.name  # With its provider.
        self.count = client.count
        self.window = client.card.window
        self.window_is_assumed = client.card.window_is_assumed
        self.max_output = client.budget.max_output  # A small window grants less than was asked for.

    def cost(self, requests: Iterable[Usage]) -> float | None:
        """US dollars, or None if the price is unknown."""
        card = self._client.card
        return None if card.price is None else sum(card.cost(request) or 0.0 for request in requests)

    def spent(self) -> Spending:
        """On the requests that were made through this object."""
        return self._client.ledger.total(this_workspace=True)

    async def connect(self) -> None:
        """The first time it takes seconds, which a lesson that times its requests should spend beforehand."""
        if not self._is_connected:
            await self._client.connect()
            self._is_connected = True

    async def reply_to(self, system: str, user: str) -> LiveReply:
        await self.connect()
        preamble = Preamble(self.name, (Section("Instructions", system),), ())
        prompt = Prompt(preamble, (Entry(Message("user", (Text(user),)), 0),))
        reply = await self._client.reply_to(prompt, self._purpose, self._conversation)
        texts = [block.text for block in reply.blocks if isinstance(block, Text)]
        return LiveReply(texts, reply.usage, was_cut_off=reply.stop_reason in CUT_SHORT)


def without_keys(error: WesError) -> str:
    """Its message, fit to be saved and shared."""
    return Redactor(wes_home()).source(str(error))


def is_agreed(question: str) -> bool:
    """Where nobody can answer, the answer is no. A kernel without input raises a kind of NotImplementedError."""
    with suppress(EOFError, OSError, RuntimeError, ValueError):
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    return False
