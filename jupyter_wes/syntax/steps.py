"""What cells and functions do to variables, in the order in which they do it.

The extractor only writes the steps down. Whether `clean(df)` changes `df` may depend on another file, so
`graph/resolve/cells.py` plays them.

| Step | Details |
|---|---|
| `read` | a name of the file's top level |
| `bind` | a name, a thing, whether it is a variable or an import and no definition, and whether it surely happens |
| `change` | a thing, and the field that is set in it, with the thing that is put there |
| `delete` | a name |
| `call` | a `CallStep` |
| `return` | a thing |
| `enter`, `leave` | none; what lies between may be skipped |
| `run`, `star` | the expression of a module that is run, or whose names all come into the notebook |
| `write` | the path of a module that the cell writes |
| `restore` | a name that `%store -r` brings, or "" for all |
| `end` | none |

A *thing* says which object an expression is, whatever its type. `None` is a new one. A local name starts with a dot.

| Thing | Means |
|---|---|
| `("name", name)` | what the name holds |
| `("part", thing, field)` | an attribute or an item of it; `ANY_FIELD` where the key is computed |
| `("unpacked", thing, n)` | the n-th of `a, b = thing` |
| `("shared",)` | a new object whose parts are all one, as a figure and its axes |
| `("holds", pairs)` | a new container of `(field, thing)` |
| `("any", things)` | one of them |
| `("imported", expr)` | what an import gives |
"""

from bisect import bisect_right
from typing import Any, NamedTuple

from jupyter_wes.syntax.facts import Expr

Thing = tuple[Any, ...] | None
# A kind, the key of the definition that it is in, the line below that one's own, how many of the code's uses came
# before it, and then the details.
Step = tuple[Any, ...]
ANY_FIELD = "*"
SELF = ".<self>"
_MOST_LATER_VALUES = 16


class CallStep(NamedTuple):
    """`effect` is what the call does to its receiver, if the callee turns out to be a library's.

    That is "", "change", "guess" for a change that only the lack of a result suggests, "keep" where it also
    keeps its argument, or "deep" for one that reaches what the receiver holds.
    `gives` is then its result, which the local name `result` gets.
    """

    call: Expr
    receiver: Thing
    arguments: tuple[Thing, ...]
    keywords: tuple[tuple[str, Thing], ...]
    effect: str
    changed: tuple[Thing, ...]
    gives: Thing
    result: str


class CellValues:
    """What each name held at the end of each cell that changed it."""

    def __init__(self) -> None:
        self.latest: dict[str, Expr] = {}
        self._history: dict[str, list[tuple[int, Expr]]] = {}

    def end_cell(self, cell: int, names: dict[str, Expr]) -> None:
        for name, value in names.items():
            if name not in self.latest or self.latest[name] != value:
                self._history.setdefault(name, []).append((cell, value))
                self.latest[name] = value

    def from_cell_on(self, name: str, cell: int) -> list[Expr]:
        """A function may run at any time after its cell: it sees what the name held then, and what came later."""
        history = self._history.get(name, [])
        start = max(bisect_right(history, cell, key=lambda state: state[0]) - 1, 0)
        return [value for _, value in history[start : start + _MOST_LATER_VALUES]]
