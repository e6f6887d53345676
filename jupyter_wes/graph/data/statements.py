"""Which statements of one cell, script or function can depend on an earlier one, going by their names."""

import ast
import builtins
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCKS = (ast.stmt, ast.ExceptHandler, ast.match_case)


@dataclass(frozen=True)
class Reach:
    lines: frozenset[int]
    names: frozenset[str]


@dataclass(frozen=True)
class _Statement:
    """Of a compound statement, only the head."""

    lines: range
    reads: frozenset[str]
    binds: frozenset[str]
    changes: frozenset[str]
    always_runs: bool


def reach_of(code: str, line: int) -> Reach | None:
    """What follows from the statement at `line`, in its own scope. None if the code is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    around = [n for n in ast.walk(tree) if isinstance(n, _SCOPES) and n.body[0].lineno <= line <= (n.end_lineno or 0)]
    names: set[str] = set()
    lines: set[int] = set()
    bound_at: dict[str, range] = {}
    for statement in _statements(around[-1] if around else tree):
        if line in statement.lines or statement.reads & names:
            names |= statement.binds | statement.changes
            lines.update(statement.lines)
            for name in statement.changes:  # A file is opened before anything is written to it.
                lines.update(bound_at.get(name, ()))
        elif statement.always_runs:
            names -= statement.binds
        bound_at |= dict.fromkeys(statement.binds, statement.lines)
    return Reach(frozenset(lines), frozenset(names))


def _statements(block: ast.AST, always_runs: bool = True) -> Iterator[_Statement]:
    for statement in ast.iter_child_nodes(block):
        if not isinstance(statement, _BLOCKS) or isinstance(statement, _SCOPES):
            continue
        head = [n for part in ast.iter_child_nodes(statement) if not isinstance(part, _BLOCKS) for n in ast.walk(part)]
        if numbers := [number for n in head if isinstance(n, ast.expr) for number in (n.lineno, n.end_lineno or 0)]:
            stored = [n for n in head if isinstance(getattr(n, "ctx", None), ast.Store)]
            changed: list[ast.expr] = [n for n in stored if isinstance(n, ast.Subscript | ast.Attribute)]
            if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
                changed += _handed_to(call)
            yield _Statement(
                range(min(numbers), max(numbers) + 1),
                frozenset(n.id for n in head if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)),
                frozenset(n.id for n in stored if isinstance(n, ast.Name)),
                frozenset(filter(None, map(_first_name, changed))),
                always_runs or isinstance(statement, ast.With),
            )
        yield from _statements(statement, always_runs and isinstance(statement, ast.With))


def _handed_to(call: ast.Call) -> list[ast.expr]:
    """A call whose result is not used is made to change one of these."""
    named = [keyword.value for keyword in call.keywords]
    if isinstance(call.func, ast.Name):
        return named if hasattr(builtins, call.func.id) else [*call.args, *named]
    return [call.func, *call.args, *named]


def _first_name(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
