"""Opens one turn and carries it to its end, however that comes."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from jupyter_wes.agent import events
from jupyter_wes.agent.catalogue import Catalogue
from jupyter_wes.agent.hands import Hands
from jupyter_wes.agent.loop import close_open_calls, run_loop
from jupyter_wes.agent.model import Emit
from jupyter_wes.agent.protocols import NotebookHost
from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.agent.turns import Turn
from jupyter_wes.briefing import Briefing, brief, conversation_model
from jupyter_wes.context.items import Steering
from jupyter_wes.errors import LimitError, WesError
from jupyter_wes.memory.entries import Draft
from jupyter_wes.memory.store import Memories
from jupyter_wes.providers.messages import Message, ProviderError, Text
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.threads import in_thread, off_loop
from jupyter_wes.tokens import vocabulary
from jupyter_wes.workspace.root import Workspace

_OPEN_WORK_CHARACTERS = 300
_log = logging.getLogger("jupyter_wes")


def started(question: str, steering: Steering | None) -> events.TurnStarted:
    if not question.strip():
        raise WesError("The question is empty.")
    return events.TurnStarted(clean_text(question), steering or Steering())


def open_turn(transcript: Transcript, start: events.TurnStarted | events.TurnResumed, emit: Emit) -> None:
    turns, last = transcript.turns, None
    if isinstance(start, events.TurnResumed):
        if not (turns and turns[-1].can_retry):
            raise WesError("There is no unfinished turn to go on with.")
        last = turns[-1].end
    elif (number := start.replaces) is not None and (not 0 < number <= len(turns) or turns[number - 1].was_replaced):
        raise WesError("That question is no longer part of the conversation.")
    if not (last and last.outcome == "paused"):  # A call that a limit paused is run again.
        close_open_calls(transcript, emit)
    emit(start)


async def ending_of(turn: Awaitable[events.TurnEnded]) -> events.TurnEnded:
    try:
        return await turn
    except asyncio.CancelledError:
        return events.TurnEnded("stopped")
    except Exception as error:
        _log.debug("A turn failed", exc_info=True)
        return events.TurnEnded("failed", f"Wes failed unexpectedly: {error!r}")


def start_preview(
    workspace: Workspace, scratch: Transcript, start: events.TurnStarted, host: NotebookHost | None, hands: Hands
) -> "Future[Turn]":
    open_turn(scratch, start, scratch.apply)
    run = TurnRun(workspace, "", scratch, scratch.apply, host, hands, send=False)

    def preview() -> Turn:
        scratch.apply(asyncio.run(run.run()))
        return scratch.turns[-1]

    return in_thread("preview", preview)


class TurnRun:
    """Works on the transcript's last turn. With `send` off, it stops at the request."""

    def __init__(
        self,
        workspace: Workspace,
        conversation: str,
        transcript: Transcript,
        emit: Emit,
        host: NotebookHost | None,
        hands: Hands,
        send: bool = True,
    ) -> None:
        self._workspace = workspace
        self._conversation = conversation
        self._transcript = transcript
        self._forward = emit
        self._host = host
        self._hands = hands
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
            for work in self._transcript.turns[-1].work.values():
                if self._hands.runner and work.run_state in ("running", "queued"):
                    in_thread("interrupt", partial(self._hands.runner.interrupt, work.run_id))
            return self._ended("stopped")
        except LimitError as error:
            return self._ended("paused", str(error), error.limits)
        except WesError as error:
            if seen := self._transcript.turns[-1].draft:
                self._emit(events.AnswerCut(seen))
            return replace(
                self._ended("failed", str(error)), may_pass=isinstance(error, ProviderError) and error.transient
            )

    async def _answer(self) -> events.TurnEnded:
        briefing = await off_loop("brief", self._brief)
        model = briefing.composer.model
        if model.provider.missing_setup or not self._send:
            close_open_calls(self._transcript, self._emit)
            self._emit(model.preview(await briefing.composer.next_prompt(will_send=False)))
            return self._ended("no_model", model.provider.missing_setup or "")
        await off_loop("import", model.provider.warm_up)
        try:
            await run_loop(model, briefing.composer, briefing.tools)
        finally:
            self._note_open_work()
        return self._ended("answered")

    def _note_open_work(self) -> None:
        """So that another conversation can take up the plan."""
        plan, slot = self._transcript.turns[-1].plan, f"plan of {self._conversation}"
        with suppress(WesError):  # The gate or the disk may refuse it.
            if plan is None or Catalogue(self._workspace).is_one_off(self._conversation):
                return
            Memories(self._workspace).clear_slot(slot)
            if plan.current:
                steps = "; ".join(step.text for step in plan.steps[plan.finished :])[:_OPEN_WORK_CHARACTERS]
                text = f"A plan is open, with {plan.finished} of {len(plan.steps)} steps done. Next: {steps}"
                Memories(self._workspace).add(
                    Draft(text, "working", "agent", conversation=self._conversation, slot=slot)
                )

    def _brief(self) -> Briefing:
        model = conversation_model(self._workspace, self._conversation, self._transcript, self._emit)
        if not model.provider.missing_setup and self._send and model.provider.is_hosted:
            vocabulary.fetch_in_background(self._workspace.home, offline=model.settings.offline)
        return brief(self._workspace, model, self._host, self._hands)

    def _emit(self, event: events.Event) -> None:
        if isinstance(event, events.TextStreamed) and self._first_token is None:
            self._first_token = time.monotonic() - self._started
        self._forward(event)

    def _ended(self, outcome: events.Outcome, message: str = "", limits: tuple[str, ...] = ()) -> events.TurnEnded:
        return events.TurnEnded(outcome, message, time.monotonic() - self._started, self._first_token, limits)
