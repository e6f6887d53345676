"""Rewrite a project's code so that it tells the tracer of each call, subscript, attribute and string."""

import ast
import re
from dataclasses import dataclass, field

HOOK = "_column_tracer_"  # The tracer's name among the builtins.


@dataclass(eq=False)
class Statement:
    """A simple statement, or the head of a compound one. Lines count from 1, in the cell if there is one."""

    path: str
    cell: int | None
    first: int
    last: int
    written: list[str] = field(default_factory=list)  # Its strings, attributes and keywords.
    steps: list[int] = field(default_factory=list)

    def spells(self, name: str) -> bool:
        return any(has_word(text, name) for text in self.written)


def has_word(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


class Instrumenter(ast.NodeTransformer):
    """Numbers each step that it wraps, by appending the step's statement to `steps`."""

    def __init__(self, path: str, cell: int | None, steps: list[Statement]) -> None:
        self._steps = steps
        self._statement = Statement(path, cell, 0, 0)

    def visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, ast.stmt):
            return super().visit(node)  # type: ignore[no-any-return]
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return node  # A docstring.
        outer = self._statement
        if node.lineno > outer.last:  # `if a: b` is one statement.
            self._statement = Statement(outer.path, outer.cell, node.lineno, _end_of_head(node))
        super().visit(node)
        if node.end_lineno != self._statement.last:
            self._statement = outer
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """The call stays in its own frame, where queries and formulas look for variables."""
        step = self._step()
        if isinstance(node.func, ast.Attribute):
            self.generic_visit(node.func)
        else:
            node.func = self._expression(node.func)
        node.func = _hook("begin", step, node.func)
        for position, argument in enumerate(node.args):
            if isinstance(argument, ast.Starred):
                argument.value = _hook("give", step, self._expression(argument.value))
            else:
                node.args[position] = _hook("give", step, self._expression(argument))
        for keyword in node.keywords:
            self._statement.written.append(keyword.arg or "")
            keyword.value = _hook("give", step, self._expression(keyword.value), ast.Constant(keyword.arg))
        return _hook("end", step, node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self._statement.written.append(node.attr)
        return self._watch(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return self._watch(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if len(node.ops) == 1 and isinstance(node.ops[0], ast.In | ast.NotIn):
            node.comparators = [_hook("watch", self._step(), node.comparators[0])]
        return node

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        step = self._step()
        self.generic_visit(node)
        node.iter = _hook("loop", step, node.iter)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        return self.visit_For(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str):
            return node
        self._statement.written.append(node.value)
        return _hook("literal", self._step(), node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                part.value = self._expression(part.value)
            elif isinstance(part, ast.Constant):
                self._statement.written.append(str(part.value))
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.body = [self.visit(statement) for statement in node.body]  # type: ignore[misc]
        return node  # A pattern cannot hold a call.

    def _watch(self, node: ast.Attribute | ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        node.value = _hook("watch", self._step(), node.value)
        return node

    def _expression(self, node: ast.expr) -> ast.expr:
        return self.visit(node)  # type: ignore[return-value]

    def _step(self) -> int:
        self._statement.steps.append(len(self._steps))
        self._steps.append(self._statement)
        return len(self._steps) - 1


def _end_of_head(node: ast.stmt) -> int:
    body = getattr(node, "body", None)
    if not body:
        return node.end_lineno or node.lineno
    return max(node.lineno, int(body[0].lineno) - 1)


def _hook(method: str, step: int, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOK, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, [ast.Constant(step), *arguments], []), arguments[0])
