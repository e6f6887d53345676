"""Runs one file or notebook in the abstract: its statements in order, on the values of `values.py`.

Both ways of a branch are taken, and a loop over known names is unrolled. Nothing is executed.
"""

from __future__ import annotations

import ast
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jupyter_wes.graph.data import plain
from jupyter_wes.graph.data.calls import Calls, inner_symbol
from jupyter_wes.graph.data.code import At
from jupyter_wes.graph.data.expressions import Evaluator
from jupyter_wes.graph.data.files import FileFlow
from jupyter_wes.graph.data.frames import Frames
from jupyter_wes.graph.data.modules import Modules, bind_imports
from jupyter_wes.graph.data.operations import Operations
from jupyter_wes.graph.data.paths import start_folders
from jupyter_wes.graph.data.uses import Uses
from jupyter_wes.graph.data.values import (
    OTHER,
    Class,
    Constant,
    Frame,
    Instance,
    Items,
    Pairs,
    Scope,
    Unknown,
    Value,
    either,
    elements,
    options,
)
from jupyter_wes.graph.model import Skipped

if TYPE_CHECKING:
    from jupyter_wes.graph.data.flow import DataFlow

# A step is one expression. Past either limit no call is entered and no loop unrolled.
_STEPS_OF_A_STATEMENT = 60_000
STEPS_OF_A_FILE = 600_000
_MOST_ROUNDS = 200  # Of loops within one another, multiplied.
_log = logging.getLogger("jupyter_wes")


class Run:
    """A scout looks at no other run. That is enough to tell which files it reads and writes."""

    def __init__(self, flow: DataFlow, path: str, is_scout: bool = False, most_steps: int = STEPS_OF_A_FILE) -> None:
        self._most_steps = most_steps
        self._is_scout = is_scout
        self.flow = flow
        self.path = path
        self.uses = Uses()
        self.evaluator = Evaluator(self)
        self.calls = Calls(self)
        self.modules = Modules(self)
        self.frames = Frames(self)
        self.operations = Operations(self)
        self.files = FileFlow(self, start_folders(path, not path.endswith(".py")))
        self.skipped: list[Skipped] = []
        self.leavings: dict[str, Value] = {}
        self.steps = 0
        self.doubts = 0  # How many of the branches around this code may not be taken.
        self._last_step = 0
        self._rounds = 1

    def start(self) -> None:
        if scope := self.modules.scope_of(self.path):
            self.frames.confirm_live(scope)
            self.calls.enter_the_rest()

    def leave(self, key: str, value: Value) -> None:
        """For other files' runs, as a frame that is written to a file."""
        self.leavings[key] = value.copy() if isinstance(value, Frame) else value

    def left(self, fits: Callable[[str], bool], word: str, everywhere: bool = False) -> list[tuple[str, Value]]:
        """What this run has left under the keys that fit, or else the runs of the files whose text has `word`."""
        found = [(key, value) for key, value in self.leavings.items() if fits(key)]
        if everywhere or not found:
            found += self.flow.left(fits, word, self.path, self._is_scout)
        return [(key, value.copy() if isinstance(value, Frame) else value) for key, value in found]

    # Limits

    def has_room(self, is_shallow: bool = True) -> bool:
        if is_shallow and self.steps < self._last_step:
            return True
        self.skip(self.path, "some of its calls and loops, which go too far")
        return False

    def rounds(self, value: Value) -> Items:
        """What to run a loop's body with: each item, or one that stands for all."""
        items = elements(value)
        count = len(items.values)
        is_counting = count > 1 and self._rounds > 1 and all(isinstance(one, Constant) for one in items.values)
        if count > 1 and (is_counting or self._rounds * count > _MOST_ROUNDS or not self.has_room()):
            return Items([either(items.values)], False)
        return Items(list(items.values), items.is_exact) if count or items.is_exact else Items([Unknown()], False)

    @contextmanager
    def looping(self, items: Items) -> Iterator[None]:
        before = self._rounds, self.doubts
        self._rounds *= max(len(items.values), 1)
        self.doubts += not items.is_exact
        try:
            yield
        finally:
            self._rounds, self.doubts = before

    @contextmanager
    def guarded(self, is_guard: bool) -> Iterator[None]:
        self.uses.guards += is_guard
        try:
            yield
        finally:
            self.uses.guards -= is_guard

    @contextmanager
    def statement(self, at: At, is_reached: bool = True) -> Iterator[None]:
        """One at the top of the file. If it cannot be followed, the others still count."""
        self.uses.top = at.site if is_reached else None
        self._last_step = 0 if self.flow.is_late else min(self.steps + _STEPS_OF_A_STATEMENT, self._most_steps)
        self.doubts = 0
        try:
            yield
        except Exception:  # Such as a chain of a thousand calls.
            _log.debug("The columns at %s could not be followed", at.site, exc_info=True)
            self.skip(at.unit.path, "a statement that could not be followed")

    def skip(self, path: str, reason: str) -> None:
        if (skipped := Skipped(path, reason)) not in self.skipped:
            self.skipped.append(skipped)

    # Statements

    def block(self, body: Sequence[ast.stmt], scope: Scope) -> ast.stmt | None:
        """Returns the statement that leaves it early, if one surely does."""
        for number, statement in enumerate(body):
            tests = self.frames.tests
            if (left_by := self._execute(statement, scope)) is not None:
                return left_by
            if self.frames.tests > tests and _may_skip(statement):  # As in `if name not in df: continue`.
                with self.guarded(True):
                    return self.block(body[number + 1 :], scope)
        return None

    def test(self, node: ast.expr, scope: Scope) -> tuple[bool | None, bool]:
        """Whether a condition holds, if that is known; and whether it asks a frame for a column."""
        before = self.frames.tests
        return plain.truth(self.evaluator.value(node, scope)), self.frames.tests > before

    def assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope.bind(target.id, self.frames.named(target.id, value, scope))
        elif isinstance(target, ast.Tuple | ast.List):
            for one, part in zip(target.elts, _unpacked(value, target.elts), strict=True):
                self.assign(one.value if isinstance(one, ast.Starred) else one, part, scope)
        elif isinstance(target, ast.Attribute):
            holder = self.evaluator.value(target.value, scope)
            if isinstance(holder, Frame | Unknown):
                self.frames.set_attribute(holder, target.attr, value, scope.at(target))
            elif isinstance(holder, Instance | Class):
                names = holder.attributes if isinstance(holder, Instance) else holder.scope.names
                value = either([names[target.attr], value]) if self.doubts and target.attr in names else value
                names[target.attr] = self.frames.named(target.attr, value)
        elif isinstance(target, ast.Subscript):
            holder = self.evaluator.value(target.value, scope)
            keys = self.evaluator.keys(target, scope)
            if isinstance(holder, Frame | Unknown):
                self.frames.set_item(holder, keys, value)
            elif isinstance(holder, Pairs):
                self.uses.look_up(keys[0].value, holder, keys[0].at)
                holder.put(keys[0].value, value)
                holder.is_exact &= not self.doubts
            elif isinstance(holder, Items):
                holder.values = [*holder.values[-_MOST_ROUNDS:], value]
                holder.is_exact = False

    def _execute(self, node: ast.stmt, scope: Scope) -> ast.stmt | None:
        value_of = self.evaluator.value
        match node:
            case ast.Expr():
                value_of(node.value, scope)
            case ast.Assign():
                value = value_of(node.value, scope)
                for target in node.targets:
                    self.assign(target, value, scope)
            case ast.AnnAssign(value=ast.expr()):
                self.assign(node.target, self.frames.annotated(node.annotation, value_of(node.value, scope)), scope)
            case ast.AugAssign():
                old = value_of(node.target, scope)
                new = self.evaluator.operation(node.op, old, value_of(node.value, scope), scope.at(node))
                self.assign(node.target, new, scope)
            case ast.Return():
                scope.returned.append(value_of(node.value, scope))
                return node
            case ast.Raise():
                value_of(node.exc, scope)
                return node
            case ast.Break() | ast.Continue():
                return node
            case ast.If():
                return self._if(node, scope)
            case ast.For() | ast.AsyncFor():
                self._for(node, scope)
            case ast.While():
                value_of(node.test, scope)
                with self.looping(Items([], False)):
                    self._branches([node.body, node.orelse], scope)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    value = value_of(item.context_expr, scope)
                    if item.optional_vars:
                        self.assign(item.optional_vars, value, scope)
                return self.block(node.body, scope)
            case ast.Try() | ast.TryStar():
                with self.guarded(bool(node.handlers)):
                    left_by = self.block(node.body, scope)
                rest = [ast.Raise()] if left_by else node.orelse
                left_by = self._branches([rest, *(handler.body for handler in node.handlers)], scope)
                return self.block(node.finalbody, scope) or left_by
            case ast.Match():
                value_of(node.subject, scope)
                self._branches([*(case.body for case in node.cases), []], scope)
            case ast.Assert():
                value_of(node.test, scope)
            case ast.Delete():
                for target in node.targets:
                    self._delete(target, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                scope.bind(node.name, self.calls.define(node, scope))
            case ast.ClassDef():
                self._class(node, scope)
            case ast.Import() | ast.ImportFrom():
                bind_imports(node, scope)
            case ast.Global() | ast.Nonlocal():
                scope.outer_names.update(node.names)
        return None

    def _if(self, node: ast.If, scope: Scope) -> ast.stmt | None:
        holds, is_guard = self.test(node.test, scope)
        if holds is None:
            with self.guarded(is_guard):
                return self._branches([node.body, node.orelse], scope)
        taken, other = (node.body, node.orelse) if holds else (node.orelse, node.body)
        # A flag may be changed, so the code that it turns off counts too. In a loop, other rounds take that way.
        if other and self._rounds == 1 and scope.unit.path == self.path:
            returned = list(scope.returned)
            with self.guarded(True):
                self._branch(other, scope)
            scope.returned = returned
        return self.block(taken, scope)

    def _branches(self, bodies: Sequence[Sequence[ast.stmt]], scope: Scope) -> ast.stmt | None:
        """Any one of them runs."""
        ends = [self._branch(body, scope) for body in bodies]
        skips = [left_by for _, left_by in ends if isinstance(left_by, ast.Break | ast.Continue)]
        going_on = [bound for bound, left_by in ends if left_by is None or left_by in skips]
        self.doubts += bool(skips)  # Until the loop's end.
        for name in dict.fromkeys(name for bound in going_on for name in bound):
            values = (bound.get(name) or scope.names.get(name) for bound in going_on)
            scope.bind(name, either(filter(None, values)))
        return None if any(left_by is None for _, left_by in ends) else [*skips, ends[0][1]][0]

    def _branch(self, body: Sequence[ast.stmt], scope: Scope) -> tuple[dict[str, Value], ast.stmt | None]:
        """What it binds, which is then taken back."""
        outer, doubts = scope.journal, self.doubts
        replaced: dict[str, Value | None] = {}
        scope.journal = replaced
        self.doubts += 1
        try:
            left_by = self.block(body, scope)
        finally:
            scope.journal, self.doubts = outer, doubts
        bound = {name: scope.names.pop(name) for name in replaced}
        scope.names.update({name: value for name, value in replaced.items() if value is not None})
        return bound, left_by

    def _for(self, node: ast.For | ast.AsyncFor, scope: Scope) -> None:
        items = self.rounds(self.evaluator.value(node.iter, scope))
        with self.looping(items):
            for item in items.values:
                self.assign(node.target, item, scope)
                if not items.is_exact:
                    self._branches([node.body, []], scope)
                elif not isinstance(self.block(node.body, scope), ast.Continue | None):
                    break
            if not items.values:  # A list that is filled where we do not see it.
                self.assign(node.target, Unknown(), scope)
                self._branch(node.body, scope)
            self._branches([node.orelse, []], scope)

    def _delete(self, target: ast.expr, scope: Scope) -> None:
        if isinstance(target, ast.Subscript):
            holder = self.evaluator.value(target.value, scope)
            key = self.evaluator.keys(target, scope)[0]
            if isinstance(holder, Frame | Unknown):
                self.frames.delete_item(holder, key)
            elif isinstance(holder, Items | Pairs):
                self.uses.look_up(key.value, holder, key.at)
                holder.is_exact = False

    def _class(self, node: ast.ClassDef, scope: Scope) -> None:
        bases = [base for one in node.bases if isinstance(base := self.evaluator.value(one, scope), Class)]
        fields = [
            one.target.id for one in node.body if isinstance(one, ast.AnnAssign) and isinstance(one.target, ast.Name)
        ]
        inner = Scope(scope.unit, inner_symbol(scope, node.name), scope)
        cls = Class(inner, bases, [name for base in bases for name in base.fields] + fields)
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                method = self.calls.define(statement, inner, cls)
                if not method.decorators & {"setter", "deleter"}:
                    inner.bind(statement.name, method)
            else:
                self._execute(statement, inner)
        scope.bind(node.name, cls)


def _may_skip(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and isinstance(node.body[-1], ast.Continue | ast.Return)


def _unpacked(value: Value, targets: list[ast.expr]) -> list[Value]:
    count = len(targets)
    star = next((n for n, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    ways: list[list[Value]] = []
    for option in options(value):
        if isinstance(option, Unknown):
            ways.append([Unknown(option.made, option.like) for _ in targets])
        elif isinstance(option, Items) and option.is_exact and star is not None and len(option.values) >= count - 1:
            end = len(option.values) - (count - star - 1)
            ways.append([*option.values[:star], Items(option.values[star:end]), *option.values[end:]])
        elif isinstance(option, Items):
            is_matched = option.is_exact and len(option.values) == count
            ways.append(option.values if is_matched else [either(option.values) for _ in targets])
    return [either(parts) for parts in zip(*ways, strict=True)] if ways else [OTHER] * count
