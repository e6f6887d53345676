"""Running cells and code in a kernel, for every tool that does: approving, reloading, following and reporting."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from itertools import dropwhile

from jupyter_wes.agent.host import Run, Runner
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.freshness import changed_modules, named, with_reload_note
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import UNDER_WAY, YES, Proposal, ProposalKind, RunState, Verdict
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.numbering import Numbering
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.privacy.redactor import WITHHELD
from jupyter_wes.syntax.document import Part, output_text
from jupyter_wes.syntax.shown import shown_text

WAIT_SECONDS = 30
MOST_SECONDS = 1800
_NAMED = 8  # The most cells that a title lists.
_ASKS_WES = re.compile(r"(?m)^\s*%%?wes\b")
_STATES = {
    RunState.FINISHED: "Finished.",
    RunState.FAILED: "Failed.",
    RunState.RUNNING: "It is still running, and goes on. Do not run it again: the deferred tool output waits for it.",
    RunState.QUEUED: "It is queued behind a running cell. It will run by itself, unless that fails or the user "
    "stops it. Do not run it again.",
    RunState.UNKNOWN: "How it ended is not known: the page was reloaded or closed.",
}


async def approve_cells(context: ToolContext, call: ToolCall, path: str, cells: dict[int, Part], seconds: int) -> str:
    """Ask, and then run them. `cells` has today's cells, by their positions as the model will know them."""
    is_own = _is_own(context, path)
    just_run = _just_run_by_user(context, call) if is_own else []
    cells = dict(dropwhile(lambda cell: (cell[1].id, cell[1].text) in just_run, cells.items()))
    parts = list(cells.values())
    if not parts:
        return "Not run again: the user has just run that, as the result above shows."
    for part in parts:
        require_runnable_code(part.text)
    for part in parts:
        if result := await wait_if_under_way(context, call, path, part, seconds):
            if len(parts) > 1:
                raise WesError(f"Cell {part.cell} was already under way, so nothing was run. {result}")
            return f"It was already under way, so it was not run again. {result}"
    names = ", ".join(str(part.cell) for part in parts)
    what = f"cell {names}" if len(parts) == 1 else f"cells {names}" if len(parts) <= _NAMED else f"{len(parts)} cells"
    note = "" if is_own else "It is opened, and runs in a kernel of its own."
    proposal = Proposal(ProposalKind.RUN, f"Run {what} of {path}", path, note, code=cells_as_code(path, parts))
    if is_own:
        proposal = await off_loop("look", partial(with_reload_note, context, proposal))
    await context.approvals.approve(call, proposal)
    return await run_cells(context, call, {at: part.text for at, part in cells.items()}, seconds, path)


def _just_run_by_user(context: ToolContext, call: ToolCall) -> list[tuple[str | None, str]]:
    """The model sent its run before the user chose "Accept and run", and some cells do harm if they run twice."""
    transcript = context.conversation.transcript
    last = [transcript.turns[-1].work.get(each.id) for each in transcript.calls_before(call)[-1:]]
    has_run = any(work and work.verdict == Verdict.AND_RUN and work.proposal.can_run for work in last)
    return [(part.id, part.text) for part in context.run_by_user] if has_run else []


async def wait_if_under_way(context: ToolContext, call: ToolCall, path: str, part: Part, seconds: int) -> str:
    """How its run then stands, or nothing if there is none."""
    host = context.host
    runner = host.runner if _is_own(context, path) else host.kernels and host.kernels.runner_with(part.id or "")
    if not (runner and part.id):
        return ""
    if (under_way := await runner.rejoin(part.id, seconds, partial(_show, context, call, ""))) is None:
        return ""
    context.runs[under_way.id] = under_way
    return run_result(context, under_way)


async def approve_acts(context: ToolContext, call: ToolCall, path: str, part: Part, acts: str) -> None:
    """The yes that a cell needs for itself, which no mode or earlier answer gives."""
    note = "Running it again cannot be taken back. A yes holds for this one run."
    proposal = Proposal(
        ProposalKind.ACT, f"Run cell {part.cell}, which {acts}", path, note, code=shown_text(path, part)
    )
    await context.approvals.approve(call, proposal, is_further=True)


def _was_held_back(context: ToolContext, path: str, part: Part) -> bool:
    """Whether it was refused its own yes in this turn. To name it must be no way round that."""
    works = context.conversation.transcript.turns[-1].work.values()
    asked = [each for work in works for each in work.further if each.proposal.kind == ProposalKind.ACT]
    verdicts = [each.verdict for each in asked if each.proposal.code == shown_text(path, part)]
    return bool(verdicts) and verdicts[-1] not in YES


async def reload_modules(context: ToolContext, call: ToolCall, seconds: int) -> str:
    """Before anything runs in the user's kernel, so that it is never the old code. Returns how the result begins."""
    runner, notebook = require_kernel(context)
    if not (notebook.kernel and (modules := await off_loop("look", partial(changed_modules, context)))):
        return ""
    if acting := await off_loop("look", notebook.kernel.acting_reload):
        note = "That cannot be taken back. Without it nothing runs, as the kernel has the old code."
        proposal = Proposal(ProposalKind.ACT, f"Reload {acting}", "", note)
        await context.approvals.approve(call, proposal, is_further=True)
    outcome = await run_one(context, call, runner, notebook.kernel.reload_code, None, seconds)
    if outcome.state == RunState.FINISHED:
        del context.runs[outcome.id]
        return f"Reloaded {named(modules)}. "
    if outcome.state in UNDER_WAY:
        raise WesError(f"Not run: reloading {named(modules)} has not ended. Wait with output, and call again.")
    last_lines = output_text(outcome.outputs).rpartition("ReloadError: ")[2].strip()
    why = context.output_redactor().output(last_lines) if context.client.settings.send_outputs else WITHHELD
    raise WesError(f"Not run, since {named(modules)} changed and could not be reloaded. {why}")


def cells_as_code(path: str, parts: list[Part]) -> str:
    texts = {part.cell: shown_text(path, part) for part in parts}
    return "\n\n".join(text if len(parts) == 1 else f"# Cell {cell}\n{text}" for cell, text in texts.items())


def is_runnable(part: Part) -> bool:
    return part.kind == "code" and bool(part.text.strip()) and not _ASKS_WES.search(part.text)


def require_runs_in(context: ToolContext, path: str) -> None:
    require_kernel(context)
    if not (context.host.kernels or _is_own(context, path)):
        raise WesError(f"Only a JupyterLab page can open {path} and run it. Use shell: jupyter execute --inplace.")


def _is_own(context: ToolContext, path: str) -> bool:
    return context.files.is_asked_in(path) or path == context.host.notebook_path()


async def _runner_in(context: ToolContext, path: str) -> Runner:
    require_runs_in(context, path)
    kernels = context.host.kernels
    return await kernels.runner_in(path) if kernels and not _is_own(context, path) else require_kernel(context)[0]


def require_kernel(context: ToolContext) -> tuple[Runner, NotebookView]:
    if context.host.runner is None or context.host.notebook is None:
        raise WesError("There is no kernel here. Use shell.")
    return context.host.runner, context.host.notebook


def require_runnable_code(code: str) -> None:
    if _ASKS_WES.search(code):
        raise WesError("That would ask Wes again, so it is not run.")


async def run_cells(
    context: ToolContext, call: ToolCall, cells: dict[int, str], seconds: int = WAIT_SECONDS, path: str = ""
) -> str:
    """Run cells, by default of the user's notebook, until one does not finish well.

    `cells` has the code that was approved, by its position as the model will know it after this reply.
    """
    path = "" if _is_own(context, path) else path  # The user's may be renamed meanwhile.
    runner = await _runner_in(context, context.files.notebook_path(path))
    reloaded = "" if path else await reload_modules(context, call, seconds)
    outputs: list[str] = []
    shown = ""
    left = list(cells)
    while left:
        position = left.pop(0)
        try:
            part = await code_cell(context, context.files.notebook_path(path), position)
            if _was_held_back(context, context.files.notebook_path(path), part):
                await approve_acts(context, call, context.files.notebook_path(path), part, "was held back before")
                part = await code_cell(context, context.files.notebook_path(path), position)
            if part.text != cells[position]:
                raise ConflictError(f"cell {position} was changed after you asked to run it, so it was not run.")
            outcome = await run_one(context, call, runner, part.text, part, seconds, shown, tuple(left))
        except WesError as error:
            if position == next(iter(cells)):
                raise
            raise WesError("\n".join([f"The cells before {position} ran. {error}", *outputs])) from error
        if len(cells) == 1:
            return reloaded + run_result(context, outcome)
        if text := output_text(outcome.outputs).rstrip("\n"):
            shown += f"{text}\n"
            outputs.append(f"[cell {position}]\n{text}" if context.client.settings.send_outputs else "")
        if outcome.state != RunState.FINISHED:
            break
    where = "" if outcome.state == RunState.FINISHED else f"Cell {position}: "
    skipped = f" Not run: {', '.join(map(str, left))}." if left else ""
    return reloaded + where + run_result(context, outcome, skipped, "\n".join(outputs))


async def run_one(
    context: ToolContext,
    call: ToolCall,
    runner: Runner,
    code: str,
    part: Part | None,
    seconds: int,
    shown: str = "",
    left: tuple[int, ...] = (),
) -> Run:
    """`shown` is the output of the call's earlier cells, and `left` are its later ones."""
    own_runner, notebook = require_kernel(context)
    latest: Run | None = None

    def show(now: Run) -> None:
        nonlocal latest
        if now != latest:
            _show(context, call, shown, now)
        latest = now

    def ran(now: Run) -> events.Ran:
        """The card keeps the output, as much of it as a result would."""
        output = context.limit.start_and_end(redactor.output(output_text(now.outputs)))
        return events.Ran(call.id, now.state, now.id, output, earlier, left)

    def report(now: Run) -> None:
        context.conversation.emit(ran(now))
        if now.state in UNDER_WAY and (look := runner.follower(now.id)):
            context.host.watch_run(ran(now), lambda: ran(look()))

    if runner is own_runner:
        await _require_same_language(context, notebook.document.language)
    redactor = await off_loop("look", context.output_redactor)
    earlier = context.limit.start_and_end(redactor.output(shown))
    try:
        outcome = await runner.run(code, part, seconds, show)
    except asyncio.CancelledError:
        if latest:  # So that the turn's end interrupts it.
            report(latest)
        raise
    context.runs.pop(outcome.id, None)
    context.runs[outcome.id] = outcome
    report(outcome)
    return outcome


def _show(context: ToolContext, call: ToolCall, earlier: str, now: Run) -> None:
    text = context.redactor.output(earlier + output_text(now.outputs))
    context.conversation.emit(events.OutputStreamed(call.id, text))


async def _require_same_language(context: ToolContext, language: str) -> None:
    """Code that was written for one language is never sent to another's kernel."""
    editor = context.host.editor
    now = None
    with suppress(WesError):  # The run says better what is wrong.
        now = await off_loop("look", lambda: editor and editor.look(context.files.notebook_path(None)))
    if now and now.language != language:
        raise WesError(
            f"Not run: since asking, the user has switched the kernel from {language.title()} to "
            f"{now.language.title()}. Run nothing more in this turn, and say so."
        )


async def code_cell(context: ToolContext, path: str, position: int) -> Part:
    """`position` counts the cells that this reply has added."""
    _, document = await off_loop("look", lambda: context.files.current_notebook(path))
    part = Numbering.of(path, context.files.numbering(path, document).known).cell(document, position)
    if part.kind != "code" or not part.text.strip():
        raise WesError(f"Cell {position} holds no code.")
    return part


def run_result(context: ToolContext, outcome: Run, remark: str = "", output: str = "") -> str:
    """What the model hears of a run, or with `output` of several that ended with this one."""
    state = _STATES[outcome.state] + remark
    if not context.client.settings.send_outputs:
        error = next((f" It raised {each['ename']}." for each in outcome.outputs if "ename" in each), "")
        return f"{state}{error} {WITHHELD}"
    shown = context.output_redactor().output(output or output_text(outcome.outputs))
    return f"{state}\n{context.limit.start_and_end(shown)}".strip()
