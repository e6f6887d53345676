"""The tools for large tasks: `plan` splits one into steps, and `explore` hands reading to a sub-agent."""

from pydantic import Field

from jupyter_wes.agent.client import kept_message, text_of
from jupyter_wes.agent.tools.base import Arguments, Offer, tool
from jupyter_wes.agent.tools.calls import BATCH_TOKENS, run_calls
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.reading import READING_TOOLS
from jupyter_wes.base.errors import LimitError, WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.accounting import call_line
from jupyter_wes.context.items import Steering
from jupyter_wes.context.layout import EXPLORER_PROMPT, code_blocks, note
from jupyter_wes.context.window import Entry, Plan, Preamble, Prompt, Section
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Purpose
from jupyter_wes.llm.messages import Block, Message, Text, ToolCall
from jupyter_wes.llm.tokens import shortened

_STEP_CHARACTERS = 300
_TURNS_OPEN = 3  # New steps revise a plan that was worked on this recently. Later, they start another.
MAX_REQUESTS = 12
_CONTEXT_TOKENS = 60_000
_CONCLUSION_TOKENS = 1500
_CONCLUDE = note("Stop reading. Give your conclusion now, without calling a tool.")


class PlanArguments(Arguments):
    steps: list[str] | None = Field(None, description="each stands alone, and names its symbols")
    done: str | None = Field(None, description="the outcome, and all that later steps need to know")


@tool(
    "for a huge change. Each step then starts afresh, with the plan, the outcomes "
    "so far and the code that it names. Give steps to set the open steps, and done to finish the current one.",
    Offer.DEFERRED,
    acts=True,
)
async def plan(context: ToolContext, call: ToolCall, arguments: PlanArguments) -> str:
    transcript = context.conversation.transcript
    if arguments.done is None and arguments.steps is None:
        raise WesError("Give steps, or done.")
    if arguments.done is not None and context.kept:  # The next step would make them without knowing of them.
        context.kept = []
        raise WesError("Not done: your kept edits were never written, and are dropped. Send again any that you need.")
    revised = transcript.plan
    if arguments.done is not None:
        if transcript.turns[-1].step_is_due:
            raise WesError("The next step has not begun. Finish one step at a time.")
        revised = revised.with_outcome(clean_text(arguments.done))
    elif revised.current is None or not any(recent.plan for recent in transcript.turns[-_TURNS_OPEN:]):
        revised = Plan(turn=len(transcript.turns))
    if arguments.steps is not None:
        texts = [" ".join(clean_text(step).split()) for step in arguments.steps if step.strip()]
        if any(len(text) > _STEP_CHARACTERS for text in texts):
            raise WesError(f"A step has {_STEP_CHARACTERS} characters at most. Split or shorten it.")
        revised = revised.with_steps(texts)
    context.conversation.emit(events.PlanChanged(revised))
    if revised.current is None:
        return "No step is open. Give the user your final answer."
    return f"Next is step {revised.finished + 1}: {revised.current.text}"


class ExploreArguments(Arguments):
    question: str


@tool("by a sub-agent. It sees nothing of this conversation, and gives only its conclusion.", Offer.DEFERRED)
async def explore(context: ToolContext, call: ToolCall, arguments: ExploreArguments) -> str:
    budget = context.client.budget
    conclusion = await _sub_agent(context, clean_text(arguments.question))
    return shortened(conclusion, budget.share(_CONCLUSION_TOKENS), budget.count)


async def _sub_agent(context: ToolContext, question: str) -> str:
    """It reads in a history of its own, which is then thrown away."""
    client = context.client
    conversation = context.conversation
    own_context = context.for_sub_agent()
    tools = {each.name: each for each in READING_TOOLS}
    specs = tuple(tools[name].spec for name in sorted(tools))
    preamble = Preamble(client.name, (Section("Instructions", EXPLORER_PROMPT),), specs)
    paused = conversation.transcript.turns[-1].explorations
    if not (entries := paused.pop(question, [])):
        chosen = await off_loop("slice", lambda: context.slice(question, Steering(), (), ()))
        entries = [Entry(Message("user", (*code_blocks(chosen), Text(question))), 1, chosen.items)]
    batch = client.budget.share(BATCH_TOKENS) // 2
    try:
        for number in range(len(entries) // 2 + 1, MAX_REQUESTS + 1):
            message = kept_message(
                await client.reply_to(Prompt(preamble, tuple(entries)), Purpose.EXPLORE, conversation)
            )
            if not message.tool_calls:
                return text_of(message)
            was_told_to_conclude = _CONCLUDE in entries[-1].message.blocks
            entries.append(Entry(message, 1))
            if was_told_to_conclude:
                break
            answers = run_calls(tools, own_context, message.tool_calls, batch)
            results: list[Block] = [answer.result async for answer in answers]
            upcoming = Prompt(preamble, (*entries, Entry(Message("user", tuple(results)), 1)))
            window = client.budget.measure(upcoming, conversation.transcript)
            if number == MAX_REQUESTS - 1 or window.used > _CONTEXT_TOKENS or window.free < 2 * batch:
                results.append(_CONCLUDE)
            entries.append(Entry(Message("user", tuple(results)), 1))
        cause = "It did not come to a conclusion."
    except LimitError:
        paused[question] = entries
        raise
    except WesError as error:
        cause = str(error)
    looked_at = "; ".join(call_line(call) for entry in entries for call in entry.message.tool_calls)
    tried = f" It had tried: {looked_at[:1000]}" if looked_at else ""
    raise WesError(f"The exploration ended early. {cause}{tried}")
