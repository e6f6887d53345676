"""The `shell` tool."""

import os
import sys
import sysconfig
from pathlib import Path

from jupyter_wes.agent import events
from jupyter_wes.agent.work import Proposal
from jupyter_wes.context.disclosure import outgoing
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.shell import cmd, run_command
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.tools.run_results import capped, waiting_time
from jupyter_wes.tools.workbench import Workbench

_SECONDS = 120
_IS_CMD = sys.platform == "win32"
_SHELL = "one-line cmd.exe" if _IS_CMD else "shell"
_LEFT_RUNNING = "A process that it started is still running. What that prints from now on is not shown."
SPEC = ToolSpec(
    "shell",
    f"Run a {_SHELL} command in the project's root, without input. Change files with edit instead.",
    {
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "seconds": {"type": "integer", "description": f"limit; default {_SECONDS}"},
        },
        "required": ["command"],
    },
)


async def run(bench: Workbench, command: str, seconds: int = _SECONDS) -> str:
    command, seconds, workspace = clean_text(command).strip(), waiting_time(seconds) or _SECONDS, bench.box.workspace
    if _IS_CMD:
        cmd.require_runnable(command)  # Before the user is asked in vain.
    note = f"It runs in {workspace.name}, with your rights. Undo does not take back what it does."
    await bench.gate.approve(Proposal("shell", "Run a command", command, note, code=command))
    call_id = bench.gate.call_id
    ran = await run_command(
        command,
        workspace.root,
        seconds=seconds,
        on_output=lambda text: bench.model.emit(events.OutputStreamed(call_id, outgoing(text))),
        path_first=_own_programs() if bench.is_in_kernel else None,  # `pytest` is the notebook's.
    )
    bench.model.emit(events.Ran(call_id, "finished" if ran.exit_code == 0 else "failed"))
    ending = f"Killed after {seconds} s." if ran.timed_out else f"Exit code {ran.exit_code}."
    ending += f" {_LEFT_RUNNING}" * ran.left_running
    return f"{ending}\n{capped(bench, ran.output)}".strip()


def _own_programs() -> str:
    """On Windows only a venv keeps Python among its scripts."""
    return os.pathsep.join(dict.fromkeys((str(Path(sys.executable).parent), sysconfig.get_path("scripts"))))
