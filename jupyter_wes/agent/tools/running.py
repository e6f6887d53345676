"""The tools that run things: `run` in the kernel, `output` to look at a run or wait for it, and `shell`."""

import asyncio
import os
import re
import sys
import sysconfig
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field
from tree_sitter import Node

from jupyter_wes.agent.host import Run, Runner
from jupyter_wes.agent.shell.output import without_test_noise
from jupyter_wes.agent.shell.running import require_runnable, run_command
from jupyter_wes.agent.tools.base import Arguments, Offer, ToolOutput, Whole, tool
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import UNDER_WAY, Proposal, ProposalKind, RunState
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.editing.numbering import Numbering
from jupyter_wes.llm.images import images_in
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.memory.environment import note_passed_command
from jupyter_wes.memory.store import Memories
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.privacy.known import output_redactor
from jupyter_wes.privacy.masks import MASK, count_masks
from jupyter_wes.privacy.redactor import WITHHELD
from jupyter_wes.syntax.document import Outputs, Part, output_text, saved_outputs
from jupyter_wes.syntax.parser import FileParser
from jupyter_wes.syntax.shown import shown_text

_WAIT_SECONDS = 30
_NAMED = 8  # The most cells that a title lists.
_SHELL_SECONDS = 120
MOST_SECONDS = 1800
_ASKS_WES = re.compile(r"(?m)^\s*%%?wes\b")
_IS_CMD = sys.platform == "win32"
_SHELL = "one-line cmd.exe" if _IS_CMD else "shell"
_LEFT_RUNNING = "A process that it started is still running. What that prints from now on is not shown."
_HIDE_A_FAILURE = {
    "pipeline",
    "||",
    ";",
    "&",
    "do_group",
    "if_statement",
    "negated_command",
    "subshell",
    "compound_statement",
    "ERROR",
}
_STATES = {
    RunState.FINISHED: "Finished.",
    RunState.FAILED: "Failed.",
    RunState.RUNNING: "It is still running, and goes on. Do not run it again: the deferred tool output waits for it.",
    RunState.QUEUED: "It is queued behind a running cell. It will run by itself, unless that fails or the user "
    "stops it. Do not run it again.",
    RunState.UNKNOWN: "How it ended is not known: the page was reloaded or closed.",
}


class RunArguments(Arguments):
    cells: list[Whole] = Field(default_factory=list)
    code: str = ""
    seconds: Whole = _WAIT_SECONDS

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Other tools take one `cell`, so a model may well give that here."""
        given = dict(given)
        if (cell := given.pop("cell", None)) is not None and not given.get("cells"):
            given["cells"] = [cell]
        return super().checked(given)


@tool("Run cells in the live kernel, or code whose names are not kept.", Offer.WITH_KERNEL, acts=True)
async def run(context: ToolContext, call: ToolCall, arguments: RunArguments) -> str:
    context.approvals.require_writing()
    runner, notebook = require_kernel(context)
    seconds = min(arguments.seconds, MOST_SECONDS)
    if bool(arguments.cells) == bool(arguments.code):
        raise WesError("Give either cells or code.")
    if arguments.code:
        code = clean_text(arguments.code)
        require_runnable_code(code)
        _require_no_mask(code)
        proposal = Proposal(ProposalKind.RUN, "Run code in the kernel", notebook.path, code=context.redactor.keys(code))
        await context.approvals.approve(call, proposal)
        outcome = await _run_one(context, call, runner, code, None, seconds)
        has_lost_a_name = len(context.runs) > 1 and any(each.get("ename") == "NameError" for each in outcome.outputs)
        return _run_result(context, outcome, " Names last for one run of code only." if has_lost_a_name else "")

    path = context.files.notebook_path(None)
    numbering = context.files.numbering(path, notebook.document)
    try:
        for number in arguments.cells:
            numbering.require_one_meaning(number)
    except WesError as error:
        raise WesError(f"Not run. {error} Call again, with the numbers as they are now: {numbering.shifts}.") from None
    positions = [numbering.known_cell(number).cell or 0 for number in arguments.cells]
    if len(set(positions)) < len(positions):
        raise WesError("Name each cell once.")
    cells = {position: await _code_cell(context, path, position) for position in positions}
    return await approve_cells(context, call, path, cells, seconds)


async def approve_cells(context: ToolContext, call: ToolCall, path: str, cells: dict[int, Part], seconds: int) -> str:
    """Ask, and then run them. `cells` has today's cells, by their positions as the model will know them."""
    parts = list(cells.values())
    for part in parts:
        require_runnable_code(part.text)
    is_own = _is_own(context, path)
    if is_own and [part.text for part in parts] == [part.text for part in context.run_by_user]:
        context.run_by_user = ()
        return "Not run again: the user has just run that, as the result above shows."
    for part in parts:
        runner = (
            context.host.runner if is_own else context.host.kernels and context.host.kernels.runner_with(part.id or "")
        )
        if (
            runner
            and part.id
            and (under_way := await runner.rejoin(part.id, seconds, partial(_show, context, call, "")))
        ):
            context.runs[under_way.id] = under_way
            result = _run_result(context, under_way)
            if len(parts) > 1:
                raise WesError(f"Cell {part.cell} was already under way, so nothing was run. {result}")
            return f"It was already under way, so it was not run again. {result}"
    names = ", ".join(str(part.cell) for part in parts)
    what = f"cell {names}" if len(parts) == 1 else f"cells {names}" if len(parts) <= _NAMED else f"{len(parts)} cells"
    note = "" if is_own else "It is opened, and runs in a kernel of its own."
    proposal = Proposal(ProposalKind.RUN, f"Run {what} of {path}", path, note, code=cells_as_code(path, parts))
    await context.approvals.approve(call, proposal)
    return await run_cells(context, call, {at: part.text for at, part in cells.items()}, seconds, path)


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


def _require_no_mask(code: str) -> None:
    if count_masks(code):
        raise WesError(f"Not run: {MASK} only stands for a secret. Use the variable that holds it, or run its cell.")


async def run_cells(
    context: ToolContext, call: ToolCall, cells: dict[int, str], seconds: int = _WAIT_SECONDS, path: str = ""
) -> str:
    """Run cells, by default of the user's notebook, until one does not finish well.

    `cells` has the code that was approved, by its position as the model will know it after this reply.
    """
    path = "" if _is_own(context, path) else path  # The user's may be renamed meanwhile.
    runner = await _runner_in(context, context.files.notebook_path(path))
    outputs: list[str] = []
    shown = ""
    left = list(cells)
    while left:
        position = left.pop(0)
        try:
            part = await _code_cell(context, context.files.notebook_path(path), position)
            if part.text != cells[position]:
                raise ConflictError(f"cell {position} was changed after you asked to run it, so it was not run.")
            outcome = await _run_one(context, call, runner, part.text, part, seconds, shown, tuple(left))
        except WesError as error:
            if position == next(iter(cells)):
                raise
            raise WesError("\n".join([f"The cells before {position} ran. {error}", *outputs])) from error
        if len(cells) == 1:
            return _run_result(context, outcome)
        if text := output_text(outcome.outputs).rstrip("\n"):
            shown += f"{text}\n"
            outputs.append(f"[cell {position}]\n{text}" if context.client.settings.send_outputs else "")
        if outcome.state != RunState.FINISHED:
            break
    where = "" if outcome.state == RunState.FINISHED else f"Cell {position}: "
    skipped = f" Not run: {', '.join(map(str, left))}." if left else ""
    return where + _run_result(context, outcome, skipped, "\n".join(outputs))


async def _run_one(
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


async def _code_cell(context: ToolContext, path: str, position: int) -> Part:
    """`position` counts the cells that this reply has added."""
    _, document = await off_loop("look", lambda: context.files.current_notebook(path))
    part = Numbering.of(path, context.files.numbering(path, document).known).cell(document, position)
    if part.kind != "code" or not part.text.strip():
        raise WesError(f"Cell {position} holds no code.")
    return part


class OutputArguments(Arguments):
    cell: Whole | None = None
    images: bool = False
    seconds: Whole = _WAIT_SECONDS
    path: str = ""


@tool("of a cell. Without one, that of your last run, waiting if it still runs. images adds plots.", Offer.DEFERRED)
async def output(context: ToolContext, call: ToolCall, arguments: OutputArguments) -> ToolOutput:
    if arguments.cell is None:
        if not context.runs:
            raise WesError("You have run nothing in this turn. Give a cell.")
        last = list(context.runs.values())[-1]
        last = await _waited_for(context, last.id, arguments.seconds) or last
        text = _run_result(context, last)
        outputs = last.outputs
    else:
        files = context.files
        notebook, document = await off_loop("look", lambda: files.current_notebook(files.notebook_path(arguments.path)))
        numbering = files.numbering(notebook, document)
        is_new = numbering.has_two_meanings(arguments.cell)  # Nobody adds a cell to look at the one that it displaced.
        part = (numbering.new_cell if is_new else numbering.cell)(document, arguments.cell)
        if (
            files.is_asked_in(notebook)
            and part.id
            and (waited := await _waited_for(context, part.id, arguments.seconds))
        ):
            text = _run_result(context, waited)
            outputs = waited.outputs
        else:
            outputs = await off_loop("look", lambda: _shown_by(context, notebook, part))
            cells = [each.text for each in document.parts]
            redactor = await off_loop("look", partial(output_redactor, context.workspace, cells))
            shown = context.limit.start_and_end(redactor.output(output_text(outputs))) or "It shows nothing."
            text = shown if context.client.settings.send_outputs else WITHHELD
        if is_new:
            text = f"[your new cell]\n{text}"
    if not (arguments.images and context.client.settings.send_outputs):
        return ToolOutput(text)
    found, notes = await off_loop("images", lambda: images_in(outputs))
    return ToolOutput("\n".join([text, *notes]), images=tuple(found))


async def _waited_for(context: ToolContext, run_id: str, seconds: int) -> Run | None:
    runner = context.host.runner_of(run_id)
    if runner and (waited := await runner.rejoin(run_id, min(seconds, MOST_SECONDS), lambda run: None)):
        context.runs[run_id] = waited
        return waited
    return None


def _shown_by(context: ToolContext, path: str, part: Part) -> Outputs:
    if context.host.editor and (live := context.host.editor.outputs(path, part)) is not None:
        return live
    if part.id in context.runs:
        return context.runs[part.id].outputs
    return saved_outputs(context.workspace.locate(path), part.cell or 0)


class ShellArguments(Arguments):
    command: str
    seconds: Whole = _SHELL_SECONDS


@tool(f"Run a {_SHELL} command in the project's root. Long output is cut: use no pipe.", acts=True)
async def shell(context: ToolContext, call: ToolCall, arguments: ShellArguments) -> str:
    command = clean_text(arguments.command).strip()
    seconds = min(arguments.seconds, MOST_SECONDS) or _SHELL_SECONDS
    emit = context.conversation.emit
    _require_no_mask(command)
    if _IS_CMD:
        require_runnable(command)  # Before the user is asked in vain.
    note = f"It runs in {context.workspace.name}, with your rights. Undo does not take back what it does."
    await context.approvals.approve(call, Proposal(ProposalKind.SHELL, "Run a command", command, note, code=command))
    redactor = await off_loop("look", partial(context.output_redactor, command))
    ran = await run_command(
        command,
        context.workspace.root,
        seconds=seconds,
        on_output=lambda text: emit(events.OutputStreamed(call.id, redactor.output(text))),
        path_first=_own_programs() if context.host.is_own_kernel else None,  # `pytest` is the notebook's.
    )
    emit(events.Ran(call.id, RunState.FINISHED if ran.exit_code == 0 else RunState.FAILED))
    if ran.exit_code == 0 and exit_code_tells_all(command):
        with suppress(WesError):  # The memory's gate or the disk may refuse it.
            await off_loop("memory", lambda: note_passed_command(Memories(context.workspace), command))
    ending = f"Killed after {seconds} s." if ran.timed_out else f"Exit code {ran.exit_code}."
    if ran.left_running:
        ending += f" {_LEFT_RUNNING}"
    return f"{ending}\n{context.limit.start_and_end(redactor.output(without_test_noise(ran.output)))}".strip()


def exit_code_tells_all(command: str) -> bool:
    """True of one command, or of several joined by &&."""
    program = FileParser("bash").parse(command.encode())
    return sum(node.type != "comment" for node in program.named_children) == 1 and not _may_hide_a_failure(program)


def _may_hide_a_failure(node: Node) -> bool:
    return node.type in _HIDE_A_FAILURE or any(map(_may_hide_a_failure, node.children))


def _own_programs() -> str:
    """On Windows only a venv keeps Python among its scripts."""
    return os.pathsep.join(dict.fromkeys((str(Path(sys.executable).parent), sysconfig.get_path("scripts"))))


def _run_result(context: ToolContext, outcome: Run, remark: str = "", output: str = "") -> str:
    """What the model hears of a run, or with `output` of several that ended with this one."""
    state = _STATES[outcome.state] + remark
    if not context.client.settings.send_outputs:
        error = next((f" It raised {each['ename']}." for each in outcome.outputs if "ename" in each), "")
        return f"{state}{error} {WITHHELD}"
    shown = context.output_redactor().output(output or output_text(outcome.outputs))
    return f"{state}\n{context.limit.start_and_end(shown)}".strip()
