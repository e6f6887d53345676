"""A conversation as Markdown for people, or as JSON."""

import json
import re
from collections.abc import Iterator

from jupyter_wes.context.accounting import call_line
from jupyter_wes.conversation import encoding, events
from jupyter_wes.conversation.store import ConversationStore
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.llm.messages import Text, ToolCall
from jupyter_wes.llm.usage import dollars


def export_markdown(store: ConversationStore, name: str) -> str:
    conversation = store.find(name)
    title = next((each.title for each in store.listed() if each.id == conversation), name)
    pieces = [f"# {_code(title)}"]
    for number, turn in enumerate(store.transcript(conversation).turns, 1):
        pieces += _markdown(number, turn)
    return "\n\n".join(pieces) + "\n"


def export_log(store: ConversationStore, name: str) -> str:
    log = [json.loads(encoding.dumps(event)) for _, event in store.events(store.find(name))]
    return json.dumps({"events": log}, indent=2) + "\n"


def _markdown(number: int, turn: Turn) -> Iterator[str]:
    fence = "`" * max(3, 1 + _longest_ticks(turn.question))
    yield f"## Turn {number}\n\n{fence}text\n{turn.question}\n{fence}"
    for step in turn.steps:
        if isinstance(step, Text):
            yield step.text
        elif isinstance(step, ToolCall):
            if work := turn.work.get(step.id):
                yield f"{_code(work.proposal.title)} ({work.verdict or 'unanswered'})"
            elif step.meant.name != "finish" and step.id not in turn.shared:
                yield f"Tool: {_code(call_line(step))}"
        elif isinstance(step, events.StepStarted):
            yield f"### Step {step.number}: {_code(step.title)}"
        elif isinstance(step, events.Compacted):
            yield f"*{step.sentence}*"
    ending = "" if turn.is_complete else " It did not finish."
    if turn.was_replaced:
        ending += " It was asked again in other words."
    yield f"*Cost: {dollars(turn.spending.cost)}.{ending}*"


def _code(text: str) -> str:
    ticks = "`" * (1 + _longest_ticks(text))
    return f"{ticks} {' '.join(text.split())} {ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
