"""What the model hears of a run: its state and its output, capped and without secrets."""

from jupyter_wes.agent.hands import Run
from jupyter_wes.context.disclosure import WITHHELD, outgoing
from jupyter_wes.context.shortening import shortened
from jupyter_wes.syntax.document import output_text
from jupyter_wes.tools.workbench import Workbench

WAIT_SECONDS, MOST_SECONDS = 30, 1800
_STATES = {
    "finished": "Finished.",
    "failed": "Failed.",
    "running": "It is still running, and goes on. Do not run it again: the tool output waits for it.",
    "queued": "It is queued behind a running cell. It will run by itself, unless that fails or the user stops it. "
    "Do not run it again.",
}


def run_result(bench: Workbench, run: Run) -> str:
    if not bench.model.settings.send_outputs:
        error = next((f" It raised {output['ename']}." for output in run.outputs if "ename" in output), "")
        return f"{_STATES[run.state]}{error} {WITHHELD}"
    return f"{_STATES[run.state]}\n{capped(bench, output_text(run.outputs))}".strip()


def capped(bench: Workbench, output: str) -> str:
    """The start and the end, where an error or a summary is."""
    count, room = bench.box.count, bench.box.result_tokens
    text = outgoing(output)
    if shortened(text, room, count) == text:
        return text
    head = shortened(text, room // 3, count)[:-1]
    length = len(shortened(text[::-1], room // 2, count)) - 1
    return f"{head}\n[… the middle of the output is cut …]\n{text[len(text) - length :]}"


def waiting_time(seconds: int) -> int:
    return min(max(seconds, 0), MOST_SECONDS)
