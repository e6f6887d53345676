"""The tools that run things: `run` in the kernel, `output` to look at a run or wait for it, and `shell`."""

import asyncio
import os
import re
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from tree_sitter import Node

from jupyter_wes.agent.host import Run
from jupyter_wes.agent.shell.running import require_runnable, run_command
from jupyter_wes.agent.tools.base import Arguments, Offer, ToolOutput, Whole, tool
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.base.threads import off_loop
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Proposal, ProposalKind, RunState
from jupyter_wes.editing.changes import ConflictError
from jupyter_wes.llm.images import images_in
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.memory.environment import note_passed_command
from jupyter_wes.memory.store import Memories
from jupyter_wes.privacy.redactor import WITHHELD
from jupyter_wes.syntax.document import Outputs, Part, output_text, saved_outputs
from jupyter_wes.syntax.parser import FileParser

_WAIT_SECONDS = 30
_SHELL_SECONDS = 120
_MOST_SECONDS = 1800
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
}


class RunArguments(Arguments):
    cell: Whole | None = None
    code: str = ""
    seconds: Whole = _WAIT_SECONDS


@tool("Run a cell, or code that is not kept, in the live kernel.", Offer.WITH_KERNEL, acts=True)
async def run(context: ToolContext, call: ToolCall, arguments: RunArguments) -> str:
    context.approvals.require_writing()
    runner = context.host.runner
    notebook = context.host.notebook
    cell = arguments.cell
    seconds = min(arguments.seconds, _MOST_SECONDS)
    if runner is None or notebook is None:
        raise WesError("There is no kernel here. Use shell.")
    if (cell is None) == (not arguments.code):
        raise WesError("Give either cell or code.")
    latest: Run | None = None

    def show(now: Run) -> None:
        nonlocal latest
        if now != latest:
            context.conversation.emit(events.OutputStreamed(call.id, context.redactor.output(output_text(now.outputs))))
        latest = now

    part = None if cell is None else await _code_cell(context, cell)
    code = part.text if part else clean_text(arguments.code)
    if _ASKS_WES.search(code):
        raise WesError("That would ask Wes again, so it is not run.")
    if part and part.id and (under_way := await runner.rejoin(part.id, seconds, show)):
        context.runs[under_way.id] = under_way
        return f"It was already under way, so it was not run again. {_run_result(context, under_way)}"
    title = f"Run cell {part.cell} of {notebook.path}" if part else "Run code in the kernel"
    proposal = Proposal(ProposalKind.RUN, title, notebook.path, code=context.redactor.source(code))
    await context.approvals.approve(call, proposal)
    if cell is not None and (part := await _code_cell(context, cell)).text != code:
        raise ConflictError(f"cell {cell} was changed after you asked to run it, so it was not run.")
    await _require_same_language(context, notebook.document.language)
    try:
        outcome = await runner.run(code, part, seconds, show)
    except asyncio.CancelledError:
        if latest:  # So that the turn's end interrupts it.
            context.conversation.emit(events.Ran(call.id, latest.state, latest.id))
        raise
    context.runs.pop(outcome.id, None)
    context.runs[outcome.id] = outcome
    context.conversation.emit(events.Ran(call.id, outcome.state, outcome.id))
    return _run_result(context, outcome)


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


async def _code_cell(context: ToolContext, position: int) -> Part:
    path = context.files.notebook_path(None)
    _, document = await off_loop("look", lambda: context.files.current_notebook(path))
    part = context.files.meant_cell(path, document, position)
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
        part = files.meant_cell(notebook, document, arguments.cell)
        if (
            files.is_asked_in(notebook)
            and part.id
            and (waited := await _waited_for(context, part.id, arguments.seconds))
        ):
            text = _run_result(context, waited)
            outputs = waited.outputs
        else:
            outputs = await off_loop("look", lambda: _shown_by(context, notebook, part))
            shown = _capped(context, output_text(outputs)) or "It shows nothing."
            text = shown if context.client.settings.send_outputs else WITHHELD
    if not (arguments.images and context.client.settings.send_outputs):
        return ToolOutput(text)
    found, notes = await off_loop("images", lambda: images_in(outputs))
    return ToolOutput("\n".join([text, *notes]), images=tuple(found))


async def _waited_for(context: ToolContext, run_id: str, seconds: int) -> Run | None:
    runner = context.host.runner
    if runner and (waited := await runner.rejoin(run_id, min(seconds, _MOST_SECONDS), lambda run: None)):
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


@tool(f"Run a {_SHELL} command in the project's root. Long output is cut, so use no pipe for that.", acts=True)
async def shell(context: ToolContext, call: ToolCall, arguments: ShellArguments) -> str:
    command = clean_text(arguments.command).strip()
    seconds = min(arguments.seconds, _MOST_SECONDS) or _SHELL_SECONDS
    emit = context.conversation.emit
    if _IS_CMD:
        require_runnable(command)  # Before the user is asked in vain.
    note = f"It runs in {context.workspace.name}, with your rights. Undo does not take back what it does."
    await context.approvals.approve(call, Proposal(ProposalKind.SHELL, "Run a command", command, note, code=command))
    ran = await run_command(
        command,
        context.workspace.root,
        seconds=seconds,
        on_output=lambda text: emit(events.OutputStreamed(call.id, context.redactor.output(text))),
        path_first=_own_programs() if context.host.is_own_kernel else None,  # `pytest` is the notebook's.
    )
    emit(events.Ran(call.id, RunState.FINISHED if ran.exit_code == 0 else RunState.FAILED))
    if ran.exit_code == 0 and exit_code_tells_all(command):
        with suppress(WesError):  # The memory's gate or the disk may refuse it.
            await off_loop("memory", lambda: note_passed_command(Memories(context.workspace), command))
    ending = f"Killed after {seconds} s." if ran.timed_out else f"Exit code {ran.exit_code}."
    if ran.left_running:
        ending += f" {_LEFT_RUNNING}"
    return f"{ending}\n{_capped(context, ran.output)}".strip()


def exit_code_tells_all(command: str) -> bool:
    """True of one command, or of several joined by &&."""
    program = FileParser("bash").parse(command.encode())
    return sum(node.type != "comment" for node in program.named_children) == 1 and not _may_hide_a_failure(program)


def _may_hide_a_failure(node: Node) -> bool:
    return node.type in _HIDE_A_FAILURE or any(map(_may_hide_a_failure, node.children))


def _own_programs() -> str:
    """On Windows only a venv keeps Python among its scripts."""
    return os.pathsep.join(dict.fromkeys((str(Path(sys.executable).parent), sysconfig.get_path("scripts"))))


def _run_result(context: ToolContext, outcome: Run) -> str:
    """What the model hears of a run."""
    if not context.client.settings.send_outputs:
        error = next((f" It raised {each['ename']}." for each in outcome.outputs if "ename" in each), "")
        return f"{_STATES[outcome.state]}{error} {WITHHELD}"
    return f"{_STATES[outcome.state]}\n{_capped(context, output_text(outcome.outputs))}".strip()


def _capped(context: ToolContext, text: str) -> str:
    return context.limit.start_and_end(context.redactor.output(text))
