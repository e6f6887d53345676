"""Seeded random sessions: one to three changes to a notebook that has been run from the top."""

import ast
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

Cells = dict[str, str]  # Each cell's code by its id, in the notebook's order.
Function = tuple[str, int]  # A module's file, and the first line of a function in it.

_OPERATORS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
}
_METHODS = {"mean": "median", "median": "mean", "sum": "max", "min": "max", "max": "min", "head": "tail", "std": "var"}


@dataclass(frozen=True)
class Step:
    """`target` is a cell's id, or a module's file. A moved cell ends up at the index `to`."""

    kind: Literal["edit", "delete", "move", "run", "module"]
    target: str
    text: str = ""
    to: int = 0
    function: tuple[str, int] = ("", 0)  # The name and first line of what has changed in a module.

    def applied(self, cells: Cells) -> Cells:
        if self.kind == "edit":
            return cells | {self.target: self.text}
        if self.kind in ("run", "module"):
            return cells
        others = [(cell, code) for cell, code in cells.items() if cell != self.target]
        if self.kind == "move":
            others.insert(self.to, (self.target, cells[self.target]))
        return dict(others)


@dataclass(frozen=True)
class Material:
    """What a first run has shown of a notebook. It steers the changes towards code that matters."""

    cells: Cells
    writes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The variables that each cell binds or changes.
    frames: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Those of them that are tables.
    modules: Mapping[str, str] = field(default_factory=dict)  # The text of each of the project's that it imports.
    callers: Mapping[Function, Sequence[str]] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)  # Their digests at the end.


def after(cells: Cells, steps: Sequence[Step]) -> Cells:
    for step in steps:
        cells = step.applied(cells)
    return cells


def draw(material: Material, seed: str) -> list[Step]:
    chance = random.Random(seed)
    kinds = ["edit", "edit", "delete", "move", "run"] + ["module", "module"] * bool(material.callers)
    steps: list[Step] = []
    for _ in range(chance.randint(1, 3)):
        kind = chance.choice(kinds)
        if kind == "module":
            if all(step.kind != "module" for step in steps):
                steps.append(_module_change(material, chance))
            continue
        cells = after(material.cells, steps)
        # Most cells of these notebooks only show something, and a change to one of those tests little.
        writers = [cell for cell in cells if material.writes.get(cell)]
        cell = chance.choice(writers if writers and chance.random() < 0.75 else list(cells))
        if kind == "edit":
            steps.append(Step("edit", cell, _edited(cells[cell], material.frames.get(cell, ()), chance)))
            if chance.random() < 0.5:
                steps.append(Step("run", cell))
        elif kind == "move":
            at = list(cells).index(cell)
            places = [to for to in range(len(cells)) if 0 < abs(to - at) <= 5]
            steps.append(Step("move", cell, to=chance.choice(places)))
        else:
            steps.append(Step("delete" if kind == "delete" else "run", cell))
    return steps


def _edited(code: str, frames: Sequence[str], chance: random.Random) -> str:
    """One small change of meaning, or a line that filters or reorders a table. Failing both, only a comment."""
    try:
        tree = ast.parse(code)
    except SyntaxError:  # It has a magic.
        tree = ast.parse("")
    changes = list(_changes(tree))
    if frames and (not changes or chance.random() < 0.4):
        lines = ["{0} = {0}.iloc[::2].copy()", "{0}.drop({0}.index[-1:], inplace=True)", "{0} = {0}.iloc[::-1].copy()"]
        return f"{code}\n{chance.choice(lines).format(chance.choice(frames))}"
    if not changes:
        return f"{code}\n# Checked."
    chance.choice(changes)()
    return ast.unparse(tree) + (";" if code.rstrip().endswith(";") else "")


def _module_change(material: Material, chance: random.Random) -> Step:
    """Three times in four, in a function that the notebook calls."""
    is_called = chance.random() < 0.75
    trees = {file: ast.parse(text) for file, text in sorted(material.modules.items())}
    functions = [
        (file, node, min([node.lineno, *(each.lineno for each in node.decorator_list)]))
        for file, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and any(_changes(node))
    ]
    fitting = [(file, node, line) for file, node, line in functions if ((file, line) in material.callers) == is_called]
    file, node, line = chance.choice(fitting or functions)
    chance.choice(list(_changes(node)))()
    return Step("module", file, ast.unparse(trees[file]), function=(node.name, line))


def _changes(tree: ast.AST) -> Iterator[Callable[[], None]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, bool):
            yield partial(setattr, node, "value", not node.value)
        elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            yield partial(setattr, node, "value", node.value + 1 if isinstance(node.value, int) else node.value / 2)
        elif isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in _OPERATORS:
            yield partial(setattr, node, "op", _OPERATORS[type(node.op)]())
        elif isinstance(node, ast.Compare) and type(node.ops[0]) in _OPERATORS:
            yield partial(setattr, node, "ops", [_OPERATORS[type(node.ops[0])](), *node.ops[1:]])
        elif isinstance(node, ast.Attribute) and node.attr in _METHODS:
            yield partial(setattr, node, "attr", _METHODS[node.attr])
