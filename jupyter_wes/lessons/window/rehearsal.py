"""A turn on click's source without a model: Wes builds each request and runs each tool, and a script makes the calls.

It takes the steps of a preview, but with the default settings, so that a student's own model, key and skills
change nothing.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

from jupyter_wes.agent.briefing import brief
from jupyter_wes.agent.host import Hands
from jupyter_wes.agent.model import Model
from jupyter_wes.agent.protocols import Tool
from jupyter_wes.agent.tool_calls import run_tool
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import in_thread
from jupyter_wes.context.guidance import SKILL_TOKENS, find_skills, skill_sections
from jupyter_wes.context.window import Prompt
from jupyter_wes.conversation import events
from jupyter_wes.conversation.ledger import Ledger
from jupyter_wes.conversation.transcript import Transcript
from jupyter_wes.lessons.kit.scratch import counter, installed_copy
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.lessons.window.arguments import within
from jupyter_wes.llm import vocabulary
from jupyter_wes.llm.endpoints import Endpoint
from jupyter_wes.llm.messages import Message, Provider, ToolCall
from jupyter_wes.llm.prices import model_card
from jupyter_wes.llm.providers import provider_at
from jupyter_wes.llm.tokens import TokenCounter
from jupyter_wes.workspace.providers import PROVIDERS
from jupyter_wes.workspace.root import Workspace
from jupyter_wes.workspace.settings import Settings

Call = tuple[str, dict[str, Any]]
READING_TOOLS = ("graph", "list_files", "read", "search")
MOST_CALLS = 60
_LARGEST_BUDGET = 100_000


@dataclass(frozen=True, repr=False)
class Rehearsal:
    """`prompts` has the first request, and one more after each call."""

    prompts: tuple[Prompt, ...]
    tools: Mapping[str, Tool]
    model: Model
    counted: str  # "estimated tokens", or the vocabulary's.

    def __repr__(self) -> str:
        calls = len(self.prompts) - 1
        built = f"{calls + 1} requests" if calls else "one request"
        script = " The tools really ran, but a script chose the calls, not a model." * bool(calls)
        return f"Wes built {built} about click {version('click')}, and sent nothing.{script}"

    def _repr_html_(self) -> str:
        return Remark(repr(self))._repr_html_()


@cache
def click_project() -> Workspace:
    return installed_copy("click")


def unit_of(tokens: TokenCounter) -> str:
    return f"tokens of {vocabulary.NAME}" if tokens.exact else "estimated tokens"


def keyless_provider(settings: Settings) -> Provider:
    """For laying out bodies only."""
    return provider_at(Endpoint(settings.provider, PROVIDERS[settings.provider].url), settings.model_name)


def rehearse(question: str, calls: Sequence[Call] = (), budget: int = Settings.budget) -> Rehearsal:
    """`budget` is the most tokens of code that go with the question. Nothing is compacted."""
    if not isinstance(question, str) or not question.strip():
        raise WesError("Give a question, as a string.")
    if not isinstance(calls, list | tuple) or len(calls) > MOST_CALLS:
        raise WesError(f"Give the calls as a list of at most {MOST_CALLS}.")
    script = [_tool_call(number, call) for number, call in enumerate(calls, 1)]
    settings = Settings(budget=within(budget, 1, _LARGEST_BUDGET, "budget"))
    # A notebook's own thread already runs an event loop.
    return in_thread("lesson", lambda: asyncio.run(_play(clean_text(question), script, settings))).result()


def _tool_call(number: int, call: object) -> ToolCall:
    match call:
        case (str(name), dict(arguments)) if name in READING_TOOLS:
            return ToolCall(f"call_{number}", name, arguments)
        case (str(name), dict()):
            raise WesError(f"The lesson runs only {', '.join(READING_TOOLS)}, and not {name}.")
    raise WesError(f'A call is a tool and its arguments, such as ("search", {{"text": "echo"}}), not {call!r}.')


async def _play(question: str, script: list[ToolCall], settings: Settings) -> Rehearsal:
    workspace, transcript, tokens = click_project(), Transcript(), counter()
    provider, card = keyless_provider(settings), model_card(settings)
    ledger = Ledger(workspace)
    model = Model(settings, provider, card, tokens.count, ledger, "", transcript, transcript.apply, lambda text: text)
    model.emit(events.TurnStarted(question))
    briefing = brief(workspace, model, None, Hands())
    preamble = briefing.composer.preamble
    own_skills = skill_sections(find_skills(workspace), SKILL_TOKENS, model.count)
    preamble = replace(preamble, sections=tuple(s for s in preamble.sections if s not in own_skills))
    prompts = [await replace(briefing.composer, preamble=preamble).next_prompt(will_send=False)]
    for number, call in enumerate(script, 1):
        model.emit(events.MessageAdded(Message("assistant", (call,))))
        answer = await run_tool(briefing.tools, call)
        if answer.result.is_error:
            raise WesError(f"Call {number}, to {call.name}, failed: {answer.result.text}")
        model.emit(answer)
        prompts.append(transcript.prompt)
    return Rehearsal(tuple(prompts), briefing.tools, model, unit_of(tokens))
