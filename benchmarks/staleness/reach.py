"""The cells that a session's changes can reach, by names and by what plain runs showed. It uses nothing of Wes.

A change starts at each cell that was edited, moved or run, at the place that a cell has left, and at each cell that
calls or names a changed function of a module. It goes down the notebook to each cell that reads a variable which such
a cell binds or was seen to change, and on from there, until a cell that it has not reached binds the name anew.
"""

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

from .sessions import Material, Step
from .values import GENERATORS


class Names(NamedTuple):
    read: frozenset[str]  # Before the cell has bound them itself.
    bound: frozenset[str]  # By a plain assignment, import or definition at its top level.
    functions: Mapping[str, frozenset[str]]  # What each of its functions and classes reads when it is used.


@cache
def names_in(code: str) -> Names:
    read: set[str] = set()
    bound: set[str] = set()
    functions = {}
    for statement in ast.parse(TransformerManager().transform_cell(code)).body:  # type: ignore[no-untyped-call]
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            local = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
            functions[statement.name] = frozenset(_named(statement, ast.Load) - _named(statement, ast.Store) - local)
            read |= functions[statement.name] - bound
            bound.add(statement.name)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            bound |= {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        else:
            target = _named(statement.target, ast.Store) if isinstance(statement, ast.AugAssign) else set()
            loops = (node.target for node in ast.walk(statement) if isinstance(node, ast.For | ast.comprehension))
            counters = {name for loop in loops for name in _named(loop, ast.Store)}
            read |= (_named(statement, ast.Load) | target) - bound - counters
            if isinstance(statement, ast.Assign):
                bound |= {name for each in statement.targets for name in _named(each, ast.Store)}
    return Names(frozenset(read), frozenset(bound), functions)


def _named(tree: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)}


def reach(
    material: Material, steps: Sequence[Step], writes: Mapping[str, Collection[str]], differing: Collection[str]
) -> set[str]:
    """`writes` has what each cell was seen to bind or change. A cell whose result differs has plainly been reached."""
    cells = material.cells
    order = [(cell, True) for cell in cells]  # False stands for the place that a cell has left.
    starts = set(differing)
    for step in steps:
        cells = step.applied(cells)
        if step.kind == "module":
            name, line = step.function
            starts.update(material.callers.get((step.target, line), ()))
            starts.update(cell for cell, code in cells.items() if re.search(rf"\b{name}\b", code))
        else:
            starts.add(step.target)
        if step.kind in ("delete", "move"):
            order[order.index((step.target, True))] = (step.target, False)
        if step.kind == "move":
            below = list(cells)[step.to + 1 :]
            order.insert(order.index((below[0], True)) if below else len(order), (step.target, True))

    reached = set()
    changed: set[str] = set()
    functions: dict[str, frozenset[str]] = {}
    for cell, is_there in order:
        if not is_there:
            changed.update(writes[cell])
            continue
        names = names_in(cells[cell])
        functions.update(names.functions)
        read = set(names.read) | ({GENERATORS} & set(writes[cell]))
        while more := {name for each in read for name in functions.get(each, ())} - read:
            read |= more
        if cell in starts or read & changed:
            reached.add(cell)
            changed.update(writes[cell])
        else:
            changed -= names.bound
    return reached
