"""The `recall` tool."""

from collections.abc import Iterator

from jupyter_wes.agent.transcript import Transcript
from jupyter_wes.agent.turns import Turn
from jupyter_wes.context.accounting import call_line
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import Text, ToolCall, ToolSpec
from jupyter_wes.tools.toolbox import SKIP, Toolbox

SPEC = ToolSpec(
    "recall",
    "Get what was removed from this conversation, by turn or text. With turn: its words, tool results and code as they "
    "were then, narrowed to the parts that hold text. With text alone: the lines that hold it, in any turn.",
    {"type": "object", "properties": {"turn": {"type": "integer"}, "text": {"type": "string"}, **SKIP}},
)
_AROUND = 150  # Characters.


def run(box: Toolbox, transcript: Transcript, turn: int | None = None, text: str = "", skip: int = 0) -> str:
    turns, wanted = transcript.turns, text.lower()
    if turn is None:
        if not text:
            raise WesError("Give a turn or a text.")
        rows = [
            f"Turn {number}, {label}: {line[max(at - _AROUND, 0) : at + len(text) + _AROUND].strip()}"
            for number, each in enumerate(turns, 1)
            for label, body in _parts(each)
            for line in body.split("\n")
            if (at := line.lower().find(wanted)) >= 0
        ]
        return box.listing(rows, skip) or "No turn holds that text."
    if not 1 <= turn <= len(turns):
        raise WesError(f"There are turns 1 to {len(turns)}.")
    parts = [f"[{label}]\n{body}" for label, body in _parts(turns[turn - 1]) if wanted in f"{label}\n{body}".lower()]
    return box.listing(box.wrapped("\n".join(parts).split("\n")), skip) or f"Turn {turn} does not hold that text."


def _parts(turn: Turn) -> Iterator[tuple[str, str]]:
    if not turn.counts:
        return
    yield "the user", turn.question
    for step in turn.steps:
        if isinstance(step, Text):
            yield "you", step.text
        elif isinstance(step, ToolCall) and step.id in turn.results and not call_line(step).startswith(SPEC.name):
            yield call_line(step), turn.results[step.id].text
    for item in (item for chosen in turn.slices for item in chosen.items):
        yield f"{item.name} at {item.place}", item.text
