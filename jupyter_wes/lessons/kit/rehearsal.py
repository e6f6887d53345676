"""A turn without a model: Wes builds each request and runs each tool, and a script makes the calls.

It takes the steps of a preview, but with the default settings, so that a student's own model, key and skills
change nothing.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Collection, Coroutine, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from jupyter_wes import WesError
from jupyter_wes.agent.client import ModelClient, text_of
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.agent.tools.base import ToolOutput
from jupyter_wes.agent.tools.calls import invoke, run_tool
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.registry import LOADER, TOOLS, deferred_section, deferred_tools, offered_specs
from jupyter_wes.agent.turn import TurnSetup
from jupyter_wes.base.threads import in_thread
from jupyter_wes.context.accounting import count_categories
from jupyter_wes.context.guidance import SKILL_TOKENS, skill_sections
from jupyter_wes.context.window import Preamble, Prompt
from jupyter_wes.conversation import events
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.transcript import Conversation, Transcript
from jupyter_wes.lessons.kit.counting import Count, as_sent
from jupyter_wes.lessons.kit.project import ScratchProject, Span
from jupyter_wes.lessons.kit.requests import Request
from jupyter_wes.llm import messages
from jupyter_wes.llm.messages import Message, ProviderError, Reply, Text, ToolCall, ToolSpec
from jupyter_wes.llm.prices import ModelCard
from jupyter_wes.workspace.settings import Settings

READING_TOOLS = ("graph", "list_files", "read", "search")
_CARD = ModelCard("lesson", 1_000_000, False, None)  # So large that nothing is cut to fit it.
_HIT = re.compile(r"(?m)^(\S*):(\d+): ")  # One without a path is in the same file as the last.
_MORE_HITS = re.compile(r"read on with skip=(\d+)\]$")
_HANG_UP_SECONDS = 2
_T = TypeVar("_T")

Call = tuple[str, dict[str, Any]]  # A tool's name, and its arguments.
Answerer = Callable[[str, str], Awaitable[str]]  # From the system prompt and the user's message to a reply.


def rehearse_turn(
    project: ScratchProject, question: str, calls: Sequence[Call], budget: int, count: Count
) -> list[Request]:
    """The first request, and one more after each call. `budget` is for the question's code. Nothing is compacted."""
    transcript = Transcript()
    transcript.apply(events.TurnStarted(as_sent(question)))
    client = scripted_client(project, count, budget=budget)

    async def play() -> list[Prompt]:
        setup = TurnSetup.of(project.workspace, client, Conversation.unstored(transcript), Host())
        preamble = setup.prompts.preamble
        own_skills = skill_sections(setup.context.skills, SKILL_TOKENS, count)
        preamble = replace(preamble, sections=tuple(each for each in preamble.sections if each not in own_skills))
        prompts = [await replace(setup.prompts, preamble=preamble).next_prompt(will_send=False)]
        for number, (name, arguments) in enumerate(calls, 1):
            call = ToolCall(f"call_{number}", name, arguments)
            transcript.apply(events.MessageAdded(Message("assistant", (call,))))
            answer = await run_tool(TOOLS, setup.context, call)
            if answer.result.is_error:
                raise WesError(f"Call {number}, to {name}, failed: {answer.result.text}")
            transcript.apply(answer)
            prompts.append(transcript.prompt)
        return prompts

    return [Request(prompt, count) for prompt in finished(play())]


def fixed_tokens(project: ScratchProject, question: str) -> int:
    """All but the code of a real first request, with the student's skills. It is built and not sent."""
    turn = Session(project.workspace).preview(question)
    if turn.preview is None:
        raise WesError(turn.end.message if turn.end else "The request could not be built.")
    return turn.preview.window.used - turn.preview.window.tokens["code"]


def read_call(lines: Span) -> Call:
    return "read", {"path": lines.path, "start_line": lines.first, "end_line": lines.last}


class ToolUse(NamedTuple):
    """`tokens` are those of the call and its result, and `shown` the lines that the result has."""

    tokens: int
    shown: tuple[Span, ...]


class Reader:
    """Wes's own `search` and `read`, outside a turn."""

    def __init__(self, project: ScratchProject, count: Count) -> None:
        client = scripted_client(project, count)
        self._count = count
        self._context = ToolContext(project.workspace, client, Conversation.unstored(Transcript()), Host())

    def search(self, text: str) -> ToolUse:
        """All pages of the hits, as one result."""
        result = self._run("search", {"text": text}).text
        while more := _MORE_HITS.search(result):
            result += "\n" + self._run("search", {"text": text, "skip": int(more[1])}).text
        hits: list[Span] = []
        for path, line in _HIT.findall(result):
            hits.append(Span(path or hits[-1].path, None, int(line), int(line)))
        return ToolUse(self._count(f"search {json.dumps({'text': text})}\n{result}"), tuple(hits))

    def read(self, lines: Span) -> list[ToolUse]:
        """A long result is cut, so it may take several calls."""
        uses = []
        while lines.first <= lines.last:
            name, arguments = read_call(lines)
            output = self._run(name, arguments)
            shown = lines._replace(last=output.items[0].end_line) if output.items else lines
            uses.append(ToolUse(self._count(f"{name} {json.dumps(arguments)}\n{output.text}"), (shown,)))
            lines = lines._replace(first=shown.last + 1)
        return uses

    def _run(self, name: str, arguments: dict[str, Any]) -> ToolOutput:
        return finished(invoke(TOOLS, self._context, ToolCall("call", name, arguments)))


class ToolTokens(NamedTuple):
    """What every request carries: full definitions, a line for each deferred tool, and the tools that load those."""

    definitions: int
    lines: int
    loaders: int


def own_tools() -> dict[str, bool]:
    """Whether Wes defers each tool that it announces without a kernel, by name. The loader is not among them."""
    offered = {spec.name: False for spec in offered_specs(has_kernel=False) if spec != LOADER}
    return offered | {tool.name: True for tool in deferred_tools(has_kernel=False)}


def tool_tokens(deferred: Collection[str], count: Count) -> ToolTokens:
    """If those were the tools that Wes deferred."""

    def size(specs: Sequence[ToolSpec]) -> int:
        return count_categories(Prompt(Preamble("", (), tuple(specs)), ()), count)["tools"]

    definitions = size([TOOLS[name].spec for name in own_tools() if name not in deferred])
    if not deferred:
        return ToolTokens(definitions, 0, 0)
    return ToolTokens(
        definitions, count(deferred_section(TOOLS[name] for name in sorted(deferred)).text), size([LOADER])
    )


async def no_model(system: str, user: str) -> str:
    raise ProviderError("No model is asked.")


def scripted_client(
    project: ScratchProject, count: Count, answer: Answerer = no_model, budget: int = Settings.budget
) -> ModelClient:
    """For the rest of the kit. It reaches no provider, and has the project's throwaway ledger."""
    return ModelClient(Settings(budget=budget), _ScriptedProvider(answer), _CARD, count, Ledger(project.workspace))


@dataclass(frozen=True)
class _ScriptedProvider:
    answer: Answerer
    missing_setup: str | None = None
    is_hosted: bool = False
    cache_seconds: float | None = None

    def warm_up(self) -> None:
        """It has no SDK."""

    def body(self, request: messages.Request) -> dict[str, Any]:
        return {}

    async def stream(self, request: messages.Request, reply: Reply, on_text: Callable[[str], None]) -> None:
        # It reports no usage, so Wes expects no cache, and puts all that it asks into one message.
        text = await self.answer(request.system, text_of(request.messages[-1]))
        reply.blocks = [Text(text)] if text else []
        reply.stop_reason = "end_turn"


def finished(work: Coroutine[Any, Any, _T]) -> _T:
    """Runs it on a thread, since a kernel's own is inside an event loop. An interrupt cancels it."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work)

    def run() -> _T:
        with runner:
            return loop.run_until_complete(task)

    future = in_thread("lesson", run)
    try:
        while not wait([future], timeout=0.1).done:  # On Windows, an endless wait cannot be interrupted.
            pass
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # It has just ended.
            loop.call_soon_threadsafe(task.cancel)
        wait([future], timeout=_HANG_UP_SECONDS)  # So that the ledger has what a request used.
        raise
    return future.result()
