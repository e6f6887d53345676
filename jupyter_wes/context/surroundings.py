"""The facts around a question that would otherwise cost the model a request to find out.

They vary, so they go at the end of the prompt, where they break no cache.
"""

import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.live import LiveKernel, NotebookView
from jupyter_wes.privacy.redactor import Redactor
from jupyter_wes.workspace.platforms import NO_WINDOW
from jupyter_wes.workspace.root import wes_home
from jupyter_wes.workspace.values import ApprovalMode

KERNEL_FACT = "The notebook's kernel: "
_FOREIGN_KERNEL = (
    "in an environment of its own, which the shell and memory may not match. "
    "It keeps an edited file's old code until that is loaded again"
)
_COMMAND_CHARACTERS = 200
_FILES_READ = 12
_MOST_MISSING = 8
_ASKING_SECONDS = 2
_IMPORT = re.compile(r"(?m)^(?:import ([A-Za-z]\w*)|from ([A-Za-z]\w*)[\w.]* import )", re.ASCII)
_PRINT_MISSING = "import importlib.util as u, sys; print(*(n for n in sys.argv[1:] if not u.find_spec(n)))"


@dataclass(frozen=True)
class ShellCommand:
    text: str
    exit_code: int


def describe_surroundings(
    root: Path, last_command: ShellCommand | None, mode: str, kernel: str, folder: str | None
) -> str:
    """`kernel` is a fact from one of the functions below. `folder` is where it starts, if it is not this process."""
    if folder is None:
        folder = "outside the project"
        with suppress(OSError, ValueError):
            folder = Path.cwd().resolve().relative_to(root).as_posix()
    facts = [f"Date: {date.today()}", f"System: {platform.system()}"]
    if folder != ".":
        facts.append(f"Working folder: {folder}")
    if kernel:
        facts.append(f"{KERNEL_FACT}{kernel}")
    if mode == ApprovalMode.READ_ONLY:
        facts.append("Read-only mode: you cannot edit or run anything")
    if last_command:
        command = Redactor(wes_home()).command(last_command.text).replace("\n", " ")[:_COMMAND_CHARACTERS]
        facts.append(f"Last command: `{command}`, exit code {last_command.exit_code}")
    return clean_text("; ".join(facts))


def own_kernel(kernel: LiveKernel) -> str:
    return "Python, live" if kernel.variables() else "Python, live but with no variables yet"


def foreign_kernel(notebook: NotebookView) -> str:
    return f"{notebook.document.language.title()}, {_FOREIGN_KERNEL}"


def missing_imports(graph: Graph, sources: Sources, paths: Iterable[str], in_kernel: bool) -> list[str]:
    """The packages that these files import and Python cannot find: this kernel's Python, or else the shell's."""
    names: set[str] = set()
    for path in [path for path in dict.fromkeys(paths) if path.endswith((".py", ".ipynb"))][:_FILES_READ]:
        with suppress(WesError):
            document = sources.document(path)
            if path.endswith(".py") or document.language == "python":
                code = "\n".join(part.text for part in document.parts if part.kind == "code")
                names.update(plain or dotted for plain, dotted in _IMPORT.findall(code))
    if not (names := names - sys.stdlib_module_names):
        return []
    own = {part for path in graph.paths() if path.endswith(".py") for part in PurePosixPath(path[:-3]).parts}
    wanted = sorted(names - own)
    python = None if in_kernel else shutil.which("python")
    if in_kernel or (python and Path(python).parent == Path(sys.executable).parent):
        return [name for name in wanted if name not in sys.modules and not find_spec(name)][:_MOST_MISSING]
    return _missing_in(python, wanted, graph.workspace.root)[:_MOST_MISSING] if python and wanted else []


def _missing_in(python: str, names: list[str], root: Path) -> list[str]:
    """Nobody has approved this run, so it is never of a program that the project could have brought."""
    if not Path(python).is_absolute() or Path(python).parent.resolve().is_relative_to(root):
        return []
    with suppress(OSError, subprocess.SubprocessError):
        command = [python, "-c", _PRINT_MISSING, *names]
        printed = subprocess.check_output(
            command,
            cwd=Path(python).parent,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
            timeout=_ASKING_SECONDS,
            creationflags=NO_WINDOW,
        )
        return [name for name in names if name in printed.split()]
    return []
