"""The tools that run things: `run` in the kernel, `output` to look at a run or wait for it, and `shell`."""

import os
import sys
import sysconfig
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import Field
from tree_sitter import Node

from jupyter_wes.agent.host import Run
from jupyter_wes.agent.shell.output import without_test_noise
from jupyter_wes.agent.shell.running import require_runnable, run_command
from jupyter_wes.agent.tools.base import Arguments, Offer, ToolOutput, Whole, tool
from jupyter_wes.agent.tools.cell_runs import (
    MOST_SECONDS,
    WAIT_SECONDS,
    approve_cells,
    code_cell,
    reload_modules,
    require_kernel,
    require_runnable_code,
    run_one,
    run_result,
)
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.freshness import assess_quietly, with_reload_note
from jupyter_wes.agent.tools.refreshing import refresh
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.retrieval.kernel_state import EARLIER_KERNEL, is_from_earlier_kernel
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Proposal, ProposalKind, RunState
from jupyter_wes.llm.images import images_in
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.memory.environment import note_passed_command
from jupyter_wes.memory.store import Memories
from jupyter_wes.privacy.known import output_redactor
from jupyter_wes.privacy.masks import MASK, count_masks
from jupyter_wes.privacy.redactor import WITHHELD
from jupyter_wes.syntax.document import Outputs, Part, output_text, saved_outputs
from jupyter_wes.syntax.parser import FileParser

_SHELL_SECONDS = 120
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


class RunArguments(Arguments):
    cells: list[Whole] = Field(default_factory=list)
    code: str = ""
    stale: bool = False
    seconds: Whole = WAIT_SECONDS

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Other tools take one `cell`, so a model may well give that here."""
        given = dict(given)
        if (cell := given.pop("cell", None)) is not None and not given.get("cells"):
            given["cells"] = [cell]
        return super().checked(given)


@tool(
    "Run cells, or code whose names are not kept. stale: all that edits outdated, or with cells what they need; "
    "gives a diff.",
    Offer.WITH_KERNEL,
    acts=True,
)
async def run(context: ToolContext, call: ToolCall, arguments: RunArguments) -> str:
    context.approvals.require_writing()
    runner, notebook = require_kernel(context)
    seconds = min(arguments.seconds, MOST_SECONDS)
    if bool(arguments.cells or arguments.stale) == bool(arguments.code):
        raise WesError("Give either code, or cells or stale or both.")
    if arguments.code:
        code = clean_text(arguments.code)
        require_runnable_code(code)
        _require_no_mask(code)
        proposal = Proposal(ProposalKind.RUN, "Run code in the kernel", notebook.path, code=context.redactor.keys(code))
        await context.approvals.approve(call, await off_loop("look", partial(with_reload_note, context, proposal)))
        reloaded = await reload_modules(context, call, seconds)
        outcome = await run_one(context, call, runner, code, None, seconds)
        has_lost_a_name = len(context.runs) > 1 and any(each.get("ename") == "NameError" for each in outcome.outputs)
        return reloaded + run_result(
            context, outcome, " Names last for one run of code only." if has_lost_a_name else ""
        )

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
    cells = {position: await code_cell(context, path, position) for position in positions}
    if arguments.stale:
        return await refresh(context, call, list(cells.values()), seconds)
    return await approve_cells(context, call, path, cells, seconds)


def _require_no_mask(code: str) -> None:
    if count_masks(code):
        raise WesError(f"Not run: {MASK} only stands for a secret. Use the variable that holds it, or run its cell.")


class OutputArguments(Arguments):
    cell: Whole | None = None
    images: bool = False
    seconds: Whole = WAIT_SECONDS
    path: str = ""


@tool("of a cell. Without one, that of your last run, waiting if it still runs. images adds plots.", Offer.DEFERRED)
async def output(context: ToolContext, call: ToolCall, arguments: OutputArguments) -> ToolOutput:
    if arguments.cell is None:
        if not context.runs:
            raise WesError("You have run nothing in this turn. Give a cell.")
        last = list(context.runs.values())[-1]
        last = await _waited_for(context, last.id, arguments.seconds) or last
        text = run_result(context, last)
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
            text = run_result(context, waited)
            outputs = waited.outputs
        else:
            outputs = await off_loop("look", lambda: _shown_by(context, notebook, part))
            cells = [each.text for each in document.parts]
            redactor = await off_loop("look", partial(output_redactor, context.workspace, cells))
            shown = context.limit.start_and_end(redactor.output(output_text(outputs))) or "It shows nothing."
            text = shown if context.client.settings.send_outputs else WITHHELD
            now = await off_loop("look", partial(assess_quietly, context)) if files.is_asked_in(notebook) else None
            if outputs and now and is_from_earlier_kernel(now.staleness, part.cell or 0):
                text = f"[{EARLIER_KERNEL}]\n{text}"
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
    _, document = context.files.current_notebook(path)
    if last := context.files.unsaved_outputs(path, document).get(part.cell or 0):
        return last.outputs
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
