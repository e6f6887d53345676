"""What varies between requests. It goes at the end of the prompt, where it breaks no cache."""

import platform
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath

from jupyter_wes.context.items import NotebookView
from jupyter_wes.syntax.document import clean_text
from jupyter_wes.syntax.masking import masked

KERNEL_FACT = "The notebook's kernel: "
_FOREIGN = (
    "in an environment of its own, which the shell and memory may not match. "
    "It keeps an edited file's old code until that is loaded again"
)
_COMMAND_CHARACTERS = 200


@dataclass(frozen=True)
class Command:
    text: str
    exit_code: int


def describe_surroundings(
    root: Path, last_command: Command | None, mode: str, foreign: NotebookView | None = None, was_foreign: bool = False
) -> str:
    """`foreign` is a notebook whose kernel is not this process. `was_foreign`: the model was once told of one."""
    folder = "outside the project"
    with suppress(OSError, ValueError):
        folder = Path.cwd().resolve().relative_to(root).as_posix()
    if foreign:  # Where its kernel starts.
        folder = PurePosixPath(foreign.path).parent.as_posix()
    facts = [f"Date: {date.today()}", f"System: {platform.system()}", f"Working folder: {folder}"]
    if foreign:
        facts.append(f"{KERNEL_FACT}{foreign.document.language.title()}, {_FOREIGN}")
    elif was_foreign:
        facts.append(f"{KERNEL_FACT}Python")
    if mode == "read-only":
        facts.append("Read-only mode: you cannot edit or run anything")
    if last_command:
        command = " ".join(masked(last_command.text.split("\n")))[:_COMMAND_CHARACTERS]
        facts.append(f"Last command: `{command}`, exit code {last_command.exit_code}")
    return clean_text("; ".join(facts))
