"""The public Python API. The agent and the slicer load only when they are used, so that a look-up starts quickly."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from jupyter_wes.base.errors import LimitError, NoModelError, WesError
from jupyter_wes.base.imports import guarded, module_files
from jupyter_wes.conversation.projects import open_project
from jupyter_wes.graph.diagram import DataImpact, Diagram
from jupyter_wes.graph.indexer import Index
from jupyter_wes.graph.model import Edge, Imported, IndexSummary, Reference, References
from jupyter_wes.graph.queries import IMPACT_DEPTH, DamagedGraphError, Graph, open_graph
from jupyter_wes.llm.usage import Spending, Usage
from jupyter_wes.workspace.root import folder_of
from jupyter_wes.workspace.settings import load_settings

if TYPE_CHECKING:
    from jupyter_wes.context.items import Slice
    from jupyter_wes.conversation.reports import Report

_T = TypeVar("_T")


@dataclass(frozen=True)
class Answer:
    """`cost` is US dollars over all of the turn's requests, or None if the price is unknown."""

    answer: str
    cost: float | None
    usage: Usage
    changed: tuple[str, ...]


class Assistant:
    """The workspace around `path`. Each method about code first brings the index up to date.

    `progress` is called with the steps done and the steps in all while files are indexed.
    """

    @guarded()
    def __init__(
        self, path: str | os.PathLike[str] = ".", *, progress: Callable[[int, int], None] | None = None
    ) -> None:
        if not Path(path).exists():
            raise WesError(f"There is no file or folder {os.fspath(path)}.")
        self._workspace = open_project(Path(path))
        self._index = Index.of(self._workspace)
        self._progress = progress
        start = folder_of(Path(path))
        self._folder = self._workspace.relative(start) if self.root in start.parents else ""

    @property
    def root(self) -> Path:
        return self._workspace.root

    @guarded()
    def index(self) -> IndexSummary:
        return self._index.update(self._progress)

    def edges(self) -> Iterator[Edge]:
        """Every edge of the graph, sorted."""
        return iter(self._query(lambda graph: list(graph.edges())))

    @guarded()
    def callers(self, symbol: str) -> References:
        """Each call of `symbol`: a name, `Class.method` or `path::Class.method`. Of a column or file, each use."""
        from jupyter_wes.graph.data.impact import callers_of
        from jupyter_wes.graph.sources import Sources

        return self._query(lambda graph: callers_of(graph, Sources(graph, {}), symbol, self._folder))

    def callees(self, symbol: str) -> References:
        return self._query(lambda graph: graph.related("callees", symbol))

    @guarded()
    def impact(self, symbol: str, *, depth: int = IMPACT_DEPTH) -> References:
        """Implementations, uses as a value, callers up to `depth` levels, and the readers of files that these write.

        `symbol` may also be `column:NAME` or a file's path. A notebook draws the list as a graph.
        """
        from jupyter_wes.graph.data.impact import impact_of
        from jupyter_wes.graph.sources import Sources

        if depth < 1:
            raise WesError("The depth must be at least 1.")

        def impact_in(graph: Graph) -> _Impact:
            return _Impact(*impact_of(graph, Sources(graph, {}), symbol, depth, self._folder), self.root)

        return self._query(impact_in)

    @guarded()
    def context(self, text: str, *, budget: int | None = None, graph_only: bool = False) -> "Slice":
        """The code that would go with this question. `graph_only` keeps the confirmed items."""
        from jupyter_wes.context.items import Mode, Steering
        from jupyter_wes.context.slicer import build_slice
        from jupyter_wes.llm.tokens import token_counter

        home = self._workspace.home
        budget = load_settings(home).budget if budget is None else budget
        if budget < 1:
            raise WesError("The budget must be at least 1 token.")
        count = token_counter(home).count
        steering = Steering(Mode.GRAPH if graph_only else Mode.RELATED)
        return self._query(lambda graph: build_slice(graph, text, budget, count, steering=steering))

    @guarded()
    def ask(self, text: str, *, conversation: str | None = None, yes: bool = False) -> Answer:
        """Ask the model. A named conversation is created or continued; without a name it is a one-off.

        Nobody is asked for approval: `yes` approves edits and commands, and otherwise the mode decides.
        """
        from jupyter_wes.agent.commands import is_command
        from jupyter_wes.agent.host import Host
        from jupyter_wes.agent.session import Session
        from jupyter_wes.conversation.events import Outcome

        if is_command(text):
            raise WesError(f"{text.split()[0]} is no question. Chat commands are for the sidebar, %wes and `wes ask`.")
        self.index()
        session = Session.named(self._workspace, conversation)
        session.host = Host(yes=yes)
        turn = session.finish(session.ask(text))
        if turn.end and turn.end.outcome == Outcome.PAUSED:
            raise LimitError(turn.end.message, turn.end.limits)
        if turn.end and turn.end.outcome == Outcome.NO_MODEL:
            raise NoModelError(turn.end.message)
        if turn.end and turn.end.outcome != Outcome.ANSWERED:
            raise WesError(turn.end.message)
        if session.unsaved:
            warnings.warn(session.unsaved, RuntimeWarning, stacklevel=3)
        return Answer(turn.answer, turn.spending.cost, turn.spending.usage, turn.changed_paths)

    @guarded()
    def cost(self, *, this_workspace: bool = False) -> Spending:
        """The user's ledger: all of it, or this workspace's part."""
        from jupyter_wes.conversation.ledger import Ledger

        return Ledger(self._workspace).total(this_workspace=this_workspace)

    @guarded()
    def ledger(self, by: str = "request", *, this_workspace: bool = False) -> "Report":
        """The ledger by request, turn, conversation, model or day."""
        from jupyter_wes.conversation.reports import ledger_report

        return ledger_report(self._workspace, by, this_workspace)

    def _open_graph(self) -> AbstractContextManager[Graph]:
        """In a notebook's kernel, with what that has really imported."""
        main = sys.modules.get("__main__") if "ipykernel" in sys.modules else None
        notebook = main and (vars(main).get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME"))
        if not notebook or not (file := Path(os.path.realpath(notebook))).is_relative_to(self.root):
            return open_graph(self._workspace)
        from jupyter_wes.graph.overlay import open_live_graph

        return open_live_graph(self._workspace, {}, Imported(file.relative_to(self.root).as_posix(), module_files()))

    def _query(self, question: Callable[[Graph], _T]) -> _T:
        def attempt() -> _T:
            self.index()
            with self._open_graph() as graph:
                return question(graph)

        try:
            return attempt()
        except DamagedGraphError:  # The graph is a cache, so the second attempt builds it anew.
            return attempt()


class _Impact(References):
    """A list that a notebook draws as a graph."""

    def __init__(
        self, references: Iterable[Reference] = (), diagram: Diagram | DataImpact | None = None, root: Path = Path()
    ) -> None:
        super().__init__(references, diagram.gaps if diagram else ())
        self._drawn = list(self)
        self._diagram = diagram
        self._root = root

    @guarded()
    def _repr_html_(self) -> str | None:
        """Once the list has been changed, it is shown as a list."""
        from jupyter_wes.widgets.graph_view import graph_in_cell

        return graph_in_cell(self._diagram, self._root) if self._diagram and self == self._drawn else None
