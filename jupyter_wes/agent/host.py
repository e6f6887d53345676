"""What a turn has around it besides the disk: a notebook, open editors, a kernel, and someone who can approve."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from jupyter_wes.context.surroundings import ShellCommand
from jupyter_wes.conversation.events import Ran, RunState
from jupyter_wes.editing.documents import Editor
from jupyter_wes.graph.model import Imported
from jupyter_wes.notebook.comparison.results import LastShown
from jupyter_wes.notebook.live import NotebookView
from jupyter_wes.syntax.document import Document, Outputs, Part


@dataclass(frozen=True)
class Run:
    """`id` names it to its runner."""

    id: str
    state: RunState
    outputs: Outputs = field(default_factory=list)


class Runner(Protocol):
    """Runs code in the notebook's kernel. A run that outlasts `seconds` goes on."""

    async def run(self, code: str, cell: Part | None, seconds: float, on_change: Callable[[Run], None]) -> Run: ...

    async def rejoin(self, run_id: str, seconds: float, on_change: Callable[[Run], None]) -> Run | None:
        """Wait for a run, or for the cell of that id. None if it is not under way."""

    def follower(self, run_id: str) -> Callable[[], Run] | None:
        """For a run that it began, what tells how that stands. It may block."""

    def interrupt(self, run_id: str) -> bool:
        """Only if the kernel is at that run, so never another's cell."""


class Kernels(Protocol):
    """What only a page can do with kernels. The plain methods may block, but for `runner_with`."""

    async def runner_in(self, path: str) -> Runner:
        """That of another notebook, which is opened if need be."""

    def runner_with(self, run_id: str) -> Runner | None:
        """That of the other notebook in which this run is under way."""

    def restart(self) -> None:
        """The notebook's kernel, where that is not this process."""

    def restart_after_turn(self, ticket: str) -> None:
        """This process, once its turn has paused. The page then has the new one take up the turn."""

    def has_restarted(self, ticket: str) -> bool:
        """Whether that has just been done."""


@dataclass(frozen=True)
class Host:
    """The default is a script's: no notebook, no front end, and nobody to ask."""

    notebook: NotebookView | None = None  # As it was when the question was asked.
    editor: Editor | None = None
    runner: Runner | None = None
    is_attended: Callable[[], bool] = lambda: False  # Whether anybody could answer a question now. May block.
    yes: bool = False  # The user gave `--yes`.
    notebook_path: Callable[[], str] = lambda: ""  # By now, if that is known: it may be renamed during the turn.
    watch_run: Callable[[Ran, Callable[[], Ran]], None] = lambda ran, look: None  # One that outlasts its call.
    last_command: Callable[[], ShellCommand | None] = lambda: None
    # By position, where the notebook's file lacks the outputs of a cell's last run. May block.
    unsaved_outputs: Callable[[Document], Mapping[int, LastShown]] = lambda document: {}
    kernels: Kernels | None = None
    is_in_a_cell: bool = False  # The turn is a `%wes`, for which the kernel waits.

    def runner_of(self, run_id: str) -> Runner | None:
        return (self.kernels and self.kernels.runner_with(run_id)) or self.runner

    @property
    def imported(self) -> Imported | None:
        return self.notebook.imported if self.notebook else None

    @property
    def is_own_kernel(self) -> bool:
        """Whether this process is the notebook's kernel, and so has its packages."""
        return self.notebook is not None and self.notebook.kernel is not None
