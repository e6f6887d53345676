"""Wires one turn together: settings, slice, tools and loop."""

import asyncio
import time
from dataclasses import dataclass

from jupyter_wes.agent import events
from jupyter_wes.agent.ledger import Ledger
from jupyter_wes.agent.loop import Loop, close_open_calls
from jupyter_wes.agent.model import Emit, Model
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.context.items import Slice
from jupyter_wes.context.prompt import question_message
from jupyter_wes.context.slicer import build_slice
from jupyter_wes.errors import WesError
from jupyter_wes.graph.freshness import refresh_briefly
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.providers.choose import choose_provider
from jupyter_wes.providers.messages import Message, Text
from jupyter_wes.threads import in_thread
from jupyter_wes.tokens import vocabulary
from jupyter_wes.tokens.counter import token_counter
from jupyter_wes.tokens.prices import model_card
from jupyter_wes.tools.registry import all_tools
from jupyter_wes.tools.toolbox import RESULT_TOKENS, Toolbox
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import load_settings

_WINDOW_SHARE = 4  # In a small window, the slice, a tool result and the answer each get a quarter at most.


@dataclass(frozen=True)
class _Setup:
    model: Model
    toolbox: Toolbox
    chosen: Slice
    warning: str | None


class TurnRun:
    """Carries the transcript's last turn to its end. With `send` off, it stops at the request."""

    def __init__(
        self,
        workspace: Workspace,
        conversation: str,
        transcript: Transcript,
        emit: Emit,
        host: NotebookHost | None,
        send: bool = True,
    ) -> None:
        self._workspace = workspace
        self._conversation = conversation
        self._transcript = transcript
        self._forward = emit
        self._host = host
        self._send = send
        self._started = time.monotonic()
        self._first_token: float | None = None

    async def run(self) -> events.TurnEnded:
        try:
            return await self._answer()
        except asyncio.CancelledError:
            # The user has read this much, so "go on" must make sense to the model.
            if (seen := self._transcript.turns[-1].draft).strip():
                self._emit(events.MessageAdded(Message("assistant", (Text(seen),))))
            close_open_calls(self._transcript, self._emit)
            return self._ended("stopped")
        except WesError as error:
            if seen := self._transcript.turns[-1].draft:
                self._emit(events.AnswerCut(seen))
            return self._ended("failed", str(error))

    async def _answer(self) -> events.TurnEnded:
        setup = await asyncio.wrap_future(in_thread("slice", self._prepare))
        turn = self._transcript.turns[-1]
        if not turn.messages:
            chosen = setup.chosen
            self._emit(events.ContextChosen(chosen.items, chosen.omitted, chosen.seeds))
            if setup.warning:
                self._emit(events.Noticed(setup.warning))
            self._emit(
                events.MessageAdded(question_message(turn.question, chosen, setup.toolbox.notebook, setup.warning))
            )
        loop = Loop(setup.model, all_tools(setup.toolbox), self._transcript, self._conversation, self._emit)
        provider = setup.model.provider
        if provider.missing_setup or not self._send:
            self._emit(setup.model.preview(loop.next_request()))
            return self._ended("no_model", provider.missing_setup or "")
        await asyncio.wrap_future(in_thread("import", provider.warm_up))
        await loop.run()
        return self._ended("answered")

    def _prepare(self) -> _Setup:
        workspace = self._workspace
        settings = load_settings(workspace.home)
        provider, card = choose_provider(settings, workspace.home), model_card(settings)
        if self._send and provider.is_hosted and not provider.missing_setup:
            vocabulary.fetch_in_background(workspace.home, offline=settings.offline)
        count, share = token_counter(workspace.home).count, max(card.window // _WINDOW_SHARE, 1)
        notebook = self._host.view() if self._host else None
        warning = refresh_briefly(workspace)
        question, budget = self._transcript.turns[-1].question, min(settings.budget, share)
        earlier, sent = self._transcript.seeds, self._transcript.sent_items
        with open_graph(workspace) as graph:
            chosen = build_slice(graph, question, budget, count, notebook, earlier=earlier, sent=sent)
        model = Model(provider, card, count, min(settings.max_output, share), Ledger(workspace))
        return _Setup(model, Toolbox(workspace, count, notebook, min(RESULT_TOKENS, share)), chosen, warning)

    def _emit(self, event: events.Event) -> None:
        if isinstance(event, events.TextStreamed) and self._first_token is None:
            self._first_token = time.monotonic() - self._started
        self._forward(event)

    def _ended(self, outcome: events.Outcome, message: str = "") -> events.TurnEnded:
        return events.TurnEnded(outcome, message, time.monotonic() - self._started, self._first_token)
