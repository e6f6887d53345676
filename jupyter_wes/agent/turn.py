"""One turn: set it up, ask the model, run the tools that it calls, and repeat until it answers or something ends it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from posixpath import dirname

from jupyter_wes.agent.client import CUT_SHORT, ModelClient, kept_message
from jupyter_wes.agent.direct import answer_directly, direct_call
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.prompt import PromptBuilder, QuestionLayout
from jupyter_wes.agent.settlement import memories_for_preview
from jupyter_wes.agent.tools.calls import BATCH_TOKENS, run_calls
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.finishing import final_message
from jupyter_wes.agent.tools.registry import TOOLS, deferred_section, deferred_tools, offered_specs
from jupyter_wes.base.errors import LimitError, PauseError, WesError
from jupyter_wes.base.text import first_few
from jupyter_wes.base.threads import in_thread, off_loop
from jupyter_wes.context.guidance import RULE_TOKENS, SKILL_TOKENS, load_rules, skill_sections
from jupyter_wes.context.layout import SYSTEM_PROMPT
from jupyter_wes.context.recollection import Recollection
from jupyter_wes.context.surroundings import describe_surroundings, foreign_kernel, own_kernel
from jupyter_wes.context.window import Preamble, Section
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Outcome, Purpose, RunState
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.transcript import Conversation, Transcript, Turn
from jupyter_wes.graph.indexer import refresh_briefly
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.llm import vocabulary
from jupyter_wes.llm.messages import Message, ProviderError, Reply, Text, ToolResult
from jupyter_wes.memory.entries import STANDING_TOKENS, Draft, Layer, Source
from jupyter_wes.memory.environment import refresh_environment
from jupyter_wes.memory.store import Memories, refresh_stale
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings, load_settings
from jupyter_wes.workspace.values import ApprovalMode

_REFUSALS = 3  # Of one request as too long, each followed by a tighter compaction.
_OPEN_WORK_CHARACTERS = 300


class TurnRun:
    """Carries the transcript's last turn to its end, however that comes. With `send` off, it stops at the request."""

    def __init__(self, workspace: Workspace, conversation: Conversation, host: Host, send: bool = True) -> None:
        self._workspace = workspace
        self._forward = conversation.emit
        self._conversation = replace(conversation, emit=self._emit)
        self._host = host
        self._send = send
        self._started = time.monotonic()
        self._first_token: float | None = None

    async def run(self) -> events.TurnEnded:
        try:
            return await self._answer()
        except asyncio.CancelledError:
            self._tidy_after_stop()
            return self._ended(Outcome.STOPPED)
        except LimitError as error:
            return self._ended(Outcome.PAUSED, str(error), error.limits)
        except PauseError as error:
            return self._ended(Outcome.PAUSED, str(error))
        except WesError as error:
            if seen := self._turn.draft:
                self._emit(events.AnswerCut(seen))
            may_pass = isinstance(error, ProviderError) and error.transient
            return replace(self._ended(Outcome.FAILED, str(error)), may_pass=may_pass)

    async def _answer(self) -> events.TurnEnded:
        call = direct_call(self._turn.question)
        if call and not self._send:
            raise WesError("A command sends no question.")
        setup = await off_loop("setup", partial(self._set_up, will_send=self._send and not call))
        if call:
            await setup.prompts.start_epoch_if_due()  # A history always has one.
            await answer_directly(setup.context, call)
            return self._ended(Outcome.ANSWERED)
        client = setup.client
        if client.provider.missing_setup or not self._send:
            close_open_calls(self._conversation)
            prompt = await setup.prompts.next_prompt(will_send=False)
            self._emit(client.preview(prompt, self._conversation.transcript))
            return self._ended(Outcome.NO_MODEL, client.provider.missing_setup or "")
        await client.connect()
        try:
            await self._loop(setup)
        finally:
            self._note_open_work()
        return self._ended(Outcome.ANSWERED)

    async def _loop(self, setup: "TurnSetup") -> None:
        """All state is in the transcript, so a turn can be taken up again wherever it ended. A limit ends it early."""
        room = setup.client.budget.share(BATCH_TOKENS)
        while True:
            calls = self._conversation.transcript.unanswered_calls  # None yet, unless the turn is taken up again.
            async for answer in run_calls(TOOLS, setup.context, calls, room):
                self._emit(answer)
            if text := final_message(self._conversation.transcript):
                self._emit(events.TextStreamed(text))
                self._emit(events.MessageAdded(Message("assistant", (Text(text),))))
                return
            reply = await self._reply(setup)
            message = kept_message(reply, self._turn.results)
            self._emit(events.MessageAdded(message))
            if reply.stop_reason in CUT_SHORT:
                self._emit(events.Noticed(CUT_SHORT[reply.stop_reason]))
            if not message.tool_calls:
                if kept := setup.context.kept:  # The answer may well speak of them as made.
                    paths = first_few(list(dict.fromkeys(edit.path for edit in kept)))
                    self._emit(events.Noticed(f"The last edits to {paths} were not made: one beside them did not fit."))
                return

    async def _reply(self, setup: "TurnSetup") -> Reply:
        conversation = self._conversation
        for _ in range(_REFUSALS):
            try:
                return await setup.client.reply_to(await setup.prompts.next_prompt(), Purpose.ANSWER, conversation)
            except ProviderError as error:
                if not (error.too_long and await setup.prompts.compact_after_refusal()):
                    raise
        return await setup.client.reply_to(conversation.transcript.prompt, Purpose.ANSWER, conversation)

    def _set_up(self, will_send: bool) -> "TurnSetup":
        client = client_for(self._workspace, self._conversation.transcript, may_ask=will_send)
        if not client.provider.missing_setup and will_send and client.provider.is_hosted:
            vocabulary.fetch_in_background(self._workspace.home, offline=client.settings.offline)
        return TurnSetup.of(self._workspace, client, self._conversation, self._host)

    def _tidy_after_stop(self) -> None:
        # The user has read this much, so "go on" must make sense to the model.
        if (seen := self._turn.draft).strip():
            self._emit(events.MessageAdded(Message("assistant", (Text(seen),))))
        close_open_calls(self._conversation)
        for work in self._turn.work.values():
            if work.run_state in (RunState.RUNNING, RunState.QUEUED) and (runner := self._host.runner_of(work.run_id)):
                in_thread("interrupt", partial(runner.interrupt, work.run_id))

    def _note_open_work(self) -> None:
        """So that another conversation can take up the plan."""
        plan = self._turn.plan
        conversation = self._conversation.id
        slot = f"plan of {conversation}"
        with suppress(WesError):  # The memory's gate or the disk may refuse it.
            if plan is None or ConversationStore(self._workspace).is_one_off(conversation):
                return
            memories = Memories(self._workspace)
            memories.clear_slot(slot)
            if plan.current:
                steps = "; ".join(step.text for step in plan.steps[plan.finished :])[:_OPEN_WORK_CHARACTERS]
                text = f"A plan is open, with {plan.finished} of {len(plan.steps)} steps done. Next: {steps}"
                memories.add(Draft(text, Layer.WORKING, Source.AGENT, conversation=conversation, slot=slot))

    @property
    def _turn(self) -> Turn:
        return self._conversation.transcript.turns[-1]

    def _emit(self, event: events.Event) -> None:
        if isinstance(event, events.TextStreamed) and self._first_token is None:
            self._first_token = time.monotonic() - self._started
        self._forward(event)

    def _ended(self, outcome: Outcome, message: str = "", limits: tuple[str, ...] = ()) -> events.TurnEnded:
        return events.TurnEnded(outcome, message, time.monotonic() - self._started, self._first_token, limits)


@dataclass(frozen=True)
class TurnSetup:
    """What a turn works with."""

    client: ModelClient
    prompts: PromptBuilder
    context: ToolContext

    @classmethod
    def of(cls, workspace: Workspace, client: ModelClient, conversation: Conversation, host: Host) -> "TurnSetup":
        """Blocks for a moment: it reads files, and waits briefly for the index."""
        budget = client.budget
        transcript = conversation.transcript
        index_warning = refresh_briefly(workspace)
        freest = client.settings.policy.capped(ApprovalMode.AUTO)
        if host.yes and freest != ApprovalMode.AUTO:
            notice = f"--yes goes no further than the mode {freest}, the freest that your administrator allows."
            conversation.emit(events.Noticed(notice))
        context = ToolContext(workspace, client, conversation, host)
        folder = dirname(host.notebook.path) if host.notebook else ""
        rules = load_rules(workspace, folder, budget.share(2 * RULE_TOKENS) // 2, budget.count)
        has_kernel = host.runner is not None and host.notebook is not None
        sections = (
            Section("Instructions", SYSTEM_PROMPT),
            deferred_section(deferred_tools(has_kernel)),
            *skill_sections(context.skills, budget.share(4 * SKILL_TOKENS) // 4, budget.count),
            *rules.sections,
        )
        preamble = Preamble(client.name, sections, offered_specs(has_kernel))
        surroundings = _surroundings(workspace, client.settings, host)
        memories = _fresh_memories(workspace, transcript, host)
        if not conversation.id:
            memories = memories_for_preview(workspace, transcript)
        recollection = Recollection(memories, budget.share(2 * STANDING_TOKENS) // 2, budget.count)
        layout = QuestionLayout(
            budget, transcript, context, recollection, rules, host.notebook, surroundings, index_warning
        )
        return cls(client, PromptBuilder(workspace, client, conversation, preamble, recollection, layout), context)


def settings_for(workspace: Workspace, transcript: Transcript) -> Settings:
    """The user's, with this conversation's own model, effort and mode."""
    choice = transcript.choice
    return load_settings(workspace.home).resuming(choice.model, choice.effort, choice.mode)


def client_for(workspace: Workspace, transcript: Transcript, *, may_ask: bool = False) -> ModelClient:
    return ModelClient.of(workspace, settings_for(workspace, transcript), may_ask=may_ask)


def open_turn(conversation: Conversation, start: events.TurnStarted | events.TurnResumed) -> None:
    turns = conversation.transcript.turns
    was_paused = False
    if isinstance(start, events.TurnResumed):
        if not (turns and turns[-1].can_retry):
            raise WesError("There is no unfinished turn to go on with.")
        was_paused = turns[-1].end is not None and turns[-1].end.outcome == Outcome.PAUSED
    elif (number := start.replaces) is not None and (not 0 < number <= len(turns) or turns[number - 1].was_replaced):
        raise WesError("That question is no longer part of the conversation.")
    if not was_paused:  # A call that was paused is run again.
        close_open_calls(conversation)
    conversation.emit(start)


def close_open_calls(conversation: Conversation) -> None:
    """After a stop or a crash, give each call that is still open its one result."""
    for call in conversation.transcript.unanswered_calls:
        conversation.emit(events.ToolAnswered(ToolResult(call.id, "Interrupted before it finished.", is_error=True)))


def _surroundings(workspace: Workspace, settings: Settings, host: Host) -> str:
    notebook = host.notebook
    kernel = ""
    folder = None
    if notebook and notebook.kernel:
        kernel = own_kernel(notebook.kernel)
    elif notebook and host.runner:
        kernel = foreign_kernel(notebook)
        folder = dirname(notebook.path) or "."
    last_command = host.last_command() if notebook else None
    return describe_surroundings(workspace.root, last_command, settings.mode, kernel, folder)


def _fresh_memories(workspace: Workspace, transcript: Transcript, host: Host) -> Memories:
    memories = Memories(workspace)
    with open_graph(workspace) as graph:
        refresh_stale(memories, graph)
        if not transcript.history:
            refresh_environment(memories, graph, in_kernel=host.is_own_kernel)
    return memories
