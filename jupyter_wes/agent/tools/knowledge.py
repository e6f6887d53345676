"""The tools for what is not in the window: `recall` for earlier turns, `remember` for later ones, and `skill`."""

from collections.abc import Iterator

from pydantic import Field

from jupyter_wes.agent.evidence import Evidence
from jupyter_wes.agent.tools.base import Arguments, Offer, Whole, tool
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.reading import SYMBOL
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.context.accounting import call_line
from jupyter_wes.conversation.transcript import Turn
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.llm.messages import Text, ToolCall
from jupyter_wes.memory.entries import Draft, Layer, Source
from jupyter_wes.memory.store import Memories
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.workspace.platforms import require_ordinary

_AROUND = 150  # Characters.
_FILES_LISTED = 30


class RecallArguments(Arguments):
    turn: Whole | None = None
    text: str = ""
    skip: Whole = 0


@tool(
    "Get what was removed from this conversation, by turn or text. With turn: its words, tool results and code as they "
    "were then, narrowed to the parts that hold text. With text alone: the lines that hold it, in any turn.",
    Offer.ELSEWHERE,
)
def recall(context: ToolContext, call: ToolCall, arguments: RecallArguments) -> str:
    turns = context.conversation.transcript.turns
    wanted = arguments.text.lower()
    limit = context.limit
    if arguments.turn is None:
        if not wanted:
            raise WesError("Give a turn or a text.")
        rows = [
            f"Turn {number}, {label}: {line[max(at - _AROUND, 0) : at + len(arguments.text) + _AROUND].strip()}"
            for number, turn in enumerate(turns, 1)
            for label, body in _parts(turn)
            for line in body.split("\n")
            if (at := line.lower().find(wanted)) >= 0
        ]
        return limit.listing(rows, arguments.skip) or "No turn holds that text."
    if not 1 <= arguments.turn <= len(turns):
        raise WesError(f"There are turns 1 to {len(turns)}.")
    turn = turns[arguments.turn - 1]
    parts = [f"[{label}]\n{body}" for label, body in _parts(turn) if wanted in f"{label}\n{body}".lower()]
    rows = limit.wrapped("\n".join(parts).split("\n"))
    return limit.listing(rows, arguments.skip) or f"Turn {arguments.turn} does not hold that text."


def _parts(turn: Turn) -> Iterator[tuple[str, str]]:
    if not turn.counts:
        return
    yield "the user", turn.question
    for step in turn.steps:
        if isinstance(step, Text):
            yield "you", step.text
        elif isinstance(step, ToolCall) and step.id in turn.results and not call_line(step).startswith(recall.name):
            yield call_line(step), turn.results[step.id].text
    for item in (item for chosen in turn.slices for item in chosen.items):
        yield f"{item.name} at {item.place}", item.text


class RememberArguments(Arguments):
    text: str = Field(description="one sentence that stands alone")
    symbol: str | None = Field(None, description=SYMBOL)


@tool(
    "a lesson on code; the user's rules are kept without it. Without symbol, it is a note on open work, which takes "
    "the place of this conversation's last, and expires.",
    Offer.DEFERRED,
)
def remember(context: ToolContext, call: ToolCall, arguments: RememberArguments) -> str:
    conversation = context.conversation.id
    text = clean_text(arguments.text)
    transcript = context.conversation.transcript
    try:
        Evidence(transcript, 0, len(transcript.turns)).check_note(text)
    except WesError as error:
        raise WesError(f"Not kept: {error}.") from error
    if arguments.symbol is None:
        draft = Draft(text, Layer.WORKING, Source.AGENT, conversation=conversation, slot=f"note of {conversation}")
    else:
        with open_graph(context.workspace) as graph:
            name = graph.find(arguments.symbol)[0].full_name
        draft = Draft(text, Layer.EXPERIENCE, Source.AGENT, name, conversation, (name,))
    memory = Memories(context.workspace).add(draft)
    return f"Kept as memory {memory.id}, in {memory.layer}."


class SkillArguments(Arguments):
    name: str
    file: str = ""
    skip: Whole = 0


@tool(
    "Load a skill's instructions. With file, read another file of that skill. The name * lists all skills.",
    Offer.ELSEWHERE,
)
def skill(context: ToolContext, call: ToolCall, arguments: SkillArguments) -> str:
    name, file = arguments.name, arguments.file
    if name == "*":
        rows = [f"{each.name}: {each.description}" for each in context.skills.values()]
        return context.limit.listing(rows, arguments.skip) or "There are no skills."
    if name not in context.skills:
        raise WesError(f"There is no skill named {name}. The name * lists them.")
    found = context.skills[name]
    require_ordinary(found.folder, file)
    try:
        lines = (found.read(file) if file else found.instructions()).split("\n")
    except UnreadableError as error:
        raise WesError(f"Cannot read {file or name}: {error}.") from error
    if not file and (names := found.other_files()):
        lines += ["", f"The skill's other files: {', '.join(names[:_FILES_LISTED])}"]
    return context.limit.listing(context.limit.wrapped(lines), arguments.skip)
