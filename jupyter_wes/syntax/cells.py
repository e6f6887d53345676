"""What a notebook's names hold from cell to cell, and which cell gave it to them."""

from typing import NamedTuple

from jupyter_wes.syntax.facts import Definition, Expr

_LATEST_CHANGES = 3  # Each change uses the one before, so the chain carries the rest.


class _State(NamedTuple):
    cell: int
    value: Expr
    origins: list[Definition]


class CellNames:
    """An *origin* is the variable of a cell that defines or changes a name; for an import, the cell itself."""

    def __init__(self) -> None:
        self.origins: dict[str, list[Definition]] = {}
        self._history: dict[str, list[_State]] = {}

    def add_origin(self, name: str, variable: Definition, replaces: bool) -> None:
        earlier = [] if replaces else [origin for origin in self.origins.get(name, ()) if origin is not variable]
        self.origins[name] = [*earlier[:1], *earlier[1:][1 - _LATEST_CHANGES :], variable]

    def end_cell(self, cell: int, names: dict[str, Expr]) -> None:
        for name, value in names.items():
            history, origins = self._history.setdefault(name, []), self.origins.get(name, [])
            if not history or history[-1].value is not value or history[-1].origins != origins:
                history.append(_State(cell, value, origins))

    def from_cell_on(self, name: str, cell: int) -> tuple[list[Expr], list[Definition]]:
        """A function may run at any time after its cell: it sees what the name held then, and all that came later."""
        history = self._history.get(name, [])
        states = [state for state in history if state.cell <= cell][-1:] + [s for s in history if s.cell > cell]
        origins = {origin.key: origin for state in states for origin in state.origins}
        return [state.value for state in states], list(origins.values())
