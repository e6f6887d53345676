"""The `run` tool."""

import asyncio
import re
from contextlib import suppress

from jupyter_wes.agent import events
from jupyter_wes.agent.hands import Run
from jupyter_wes.agent.work import Proposal
from jupyter_wes.context.disclosure import outgoing
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import Part, clean_text, output_text
from jupyter_wes.threads import off_loop
from jupyter_wes.tools.run_results import WAIT_SECONDS, run_result, waiting_time
from jupyter_wes.tools.workbench import Workbench

SPEC = ToolSpec(
    "run",
    "Run a cell of the user's notebook, or code that is not kept, in its live kernel.",
    {
        "type": "object",
        "properties": {
            "cell": {"type": "integer"},
            "code": {"type": "string"},
            "seconds": {"type": "integer", "description": "to wait"},
        },
    },
)
_ASKS_WES = re.compile(r"(?m)^\s*%%?wes\b")


async def run(bench: Workbench, cell: int | None = None, code: str = "", seconds: int = WAIT_SECONDS) -> str:
    bench.gate.require_writing()
    runner, notebook, call_id = bench.hands.runner, bench.box.notebook, bench.gate.call_id
    if runner is None or notebook is None:
        raise WesError("There is no kernel here. Use shell.")
    if (cell is None) == (not code):
        raise WesError("Give either cell or code.")
    latest: Run | None = None

    def show(run: Run) -> None:
        nonlocal latest
        if run != latest:
            bench.model.emit(events.OutputStreamed(call_id, outgoing(output_text(run.outputs))))
        latest = run

    part = None if cell is None else await _code_cell(bench, cell)
    code = part.text if part else clean_text(code)
    if _ASKS_WES.search(code):
        raise WesError("That would ask Wes again, so it is not run.")
    if part and part.id and (under_way := await runner.rejoin(part.id, waiting_time(seconds), show)):
        bench.runs[under_way.id] = under_way
        return f"It was already under way, so it was not run again. {run_result(bench, under_way)}"
    title = f"Run cell {part.cell} of {notebook.path}" if part else "Run code in the kernel"
    await bench.gate.approve(Proposal("run", title, notebook.path, code=bench.model.without_keys(code)))
    if cell is not None and (part := await _code_cell(bench, cell)).text != code:
        raise ConflictError(f"cell {cell} was changed after you asked to run it, so it was not run.")
    await _require_same_language(bench, notebook.document.language)
    try:
        outcome = await runner.run(code, part, waiting_time(seconds), show)
    except asyncio.CancelledError:
        if latest:  # So that the turn's end interrupts it.
            bench.model.emit(events.Ran(call_id, latest.state, latest.id))
        raise
    bench.runs.pop(outcome.id, None)
    bench.runs[outcome.id] = outcome
    bench.model.emit(events.Ran(call_id, outcome.state, outcome.id))
    return run_result(bench, outcome)


async def _require_same_language(bench: Workbench, language: str) -> None:
    """Code that was written for one language is never sent to another's kernel."""
    desk, now = bench.hands.desk, None
    with suppress(WesError):  # The run says better what is wrong.
        now = await off_loop("look", lambda: desk and desk.look(bench.notebook_path(None)))
    if now and now.language != language:
        raise WesError(
            f"Not run: since asking, the user has switched the kernel from {language.title()} to "
            f"{now.language.title()}. Run nothing more in this turn, and say so."
        )


async def _code_cell(bench: Workbench, position: int) -> Part:
    path = bench.notebook_path(None)
    _, document = await off_loop("look", lambda: bench.current_notebook(path))
    part = bench.meant_cell(path, document, position)
    if part.kind != "code" or not part.text.strip():
        raise WesError(f"Cell {position} holds no code.")
    return part
