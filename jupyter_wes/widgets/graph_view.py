"""A diagram as HTML, for the sidebar and for a cell's output."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from markupsafe import Markup

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Item
from jupyter_wes.graph.diagram import MOST_NODES, DataImpact, Diagram, Group, Node
from jupyter_wes.graph.model import Symbol, place
from jupyter_wes.graph.sources import NO_ROW
from jupyter_wes.syntax.document import Document, read_document
from jupyter_wes.widgets.html import render, static_text
from jupyter_wes.workspace.platforms import real_place

# How many boxes are drawn. The rest are folded.
_IN_A_LIST = 6
_OF_A_CALLER = 2
_OF_ALL_CALLERS = 10


class View:
    """What all drawings share. `trail` holds the earlier centres. It is None where the centre cannot move.

    `read` gives a notebook as the graph has it.
    """

    def __init__(
        self,
        groups: Sequence[Group],
        read: Callable[[str], Document],
        sent: Sequence[Item],
        trail: Sequence[str] | None,
    ) -> None:
        self._read = cache(read)
        self.trail = trail
        self._sent = sent
        self.groups: list[tuple[str, str, list[Node]]] = []
        self.everyone: list[Node] = []
        self.left_out = 0
        for group in groups:
            nodes = group.nodes()
            if drawn := nodes[: MOST_NODES - len(self.everyone)]:
                self.groups.append((group.title, group.subject, drawn))
            self.everyone += drawn
            self.left_out += len(nodes) - len(drawn)

    @staticmethod
    def split(nodes: list[Node], most: int = _IN_A_LIST) -> tuple[list[Node], list[tuple[Node, Node | None]]]:
        """Those to draw; and those to fold, each with the caller that it leads to. One alone is not worth folding."""
        folded = list(_all(nodes[most:]))
        return (nodes[:most], folded) if len(folded) > 1 else (nodes, [])

    def can_move_to(self, symbol: Symbol) -> bool:
        return self.trail is not None and symbol.id != NO_ROW

    def cell_id(self, symbol: Symbol) -> str:
        """By which a link finds its cell, even once that has moved."""
        with suppress(WesError):
            if symbol.cell and (part := self._read(symbol.path).part(symbol.cell)):
                return part.id or ""
        return ""

    def is_sent(self, symbol: Symbol) -> bool:
        return any(
            item.path == symbol.path and (item.name == symbol.name or _covers(item, symbol)) for item in self._sent
        )

    @staticmethod
    def label(symbol: Symbol) -> str:
        file = symbol.path.rpartition("/")[2]
        return {"module": file, "cell": f"{file} {symbol.name.strip('<>')}"}.get(symbol.kind, symbol.name)

    @staticmethod
    def words(label: str) -> list[str]:
        """A long name may break between these."""
        return re.split(r"(?<=\.)|(?<=[^_.]_)(?!_)", label)

    @staticmethod
    def place(symbol: Symbol, line: int) -> str:
        return place(symbol.path, symbol.cell, line)


class DataView(View):
    def __init__(
        self,
        impact: DataImpact,
        read: Callable[[str], Document],
        sent: Sequence[Item] = (),
        trail: Sequence[str] | None = None,
    ) -> None:
        super().__init__(impact.groups, read, sent, trail)
        self.impact = impact


class GraphView(View):
    def __init__(
        self,
        diagram: Diagram,
        read: Callable[[str], Document],
        sent: Sequence[Item] = (),
        trail: Sequence[str] | None = None,
    ) -> None:
        super().__init__(diagram.files, read, sent, trail)
        self.diagram = diagram
        self.family = [*diagram.bases, *diagram.implementations]
        self.levels = 1
        self._drawn: dict[int, int] = {}
        room = _OF_ALL_CALLERS
        pending = [(diagram.centre, 1)]
        for node, level in pending:
            most = _OF_A_CALLER if level > 1 else _IN_A_LIST
            drawn, _ = self.split(node.callers, min(most, room))
            self._drawn[id(node)] = len(drawn)
            room = max(room - len(drawn), 0)
            if node.callers:
                self.levels = level
            pending += [(caller, level + 1) for caller in drawn]
        self.everyone += [diagram.centre, *self.family, *diagram.callees, *(n for n, _ in _all(diagram.centre.callers))]

    def callers_of(self, node: Node) -> tuple[list[Node], list[tuple[Node, Node | None]]]:
        return self.split(node.callers, self._drawn.get(id(node), 0))

    def can_move_to(self, symbol: Symbol) -> bool:
        return super().can_move_to(symbol) and symbol != self.diagram.centre.symbol


@cache
def graph_style() -> Markup:
    return Markup(" ".join(static_text("graph.css").split()))


def graph_in_cell(drawn: Diagram | DataImpact, root: Path) -> str:
    def read(path: str) -> Document:
        return read_document(root / path)

    view = GraphView(drawn, read) if isinstance(drawn, Diagram) else DataView(drawn, read)
    return render("graph", "output", view, graph_style(), _from_notebook(root))


def _from_notebook(root: Path) -> str:
    """The way from the notebook's folder, which `%cd` does not change. Empty if it would spell out a whole path."""
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    folder = real_place(notebook.parent if notebook.is_absolute() and notebook.parent.is_dir() else Path())
    is_near = any(root.is_relative_to(above) for above in (folder, *folder.parents[:2]) if above != above.parent)
    return Path(os.path.relpath(root, folder)).as_posix() if is_near or folder.is_relative_to(root) else ""


def _all(nodes: list[Node], callee: Node | None = None) -> Iterator[tuple[Node, Node | None]]:
    for node in nodes:
        yield node, callee
        yield from _all(node.callers, node)


def _covers(item: Item, symbol: Symbol) -> bool:
    is_within = item.start_line <= symbol.line and symbol.end_line <= item.end_line
    return is_within and item.cell == symbol.cell and symbol.kind != "module"
