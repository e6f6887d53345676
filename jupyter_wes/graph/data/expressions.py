"""Evaluates expressions to the values of `values.py`. What concerns a frame goes on to `frames.py`."""

from __future__ import annotations

import ast
import builtins
from dataclasses import replace
from typing import TYPE_CHECKING

from jupyter_wes.graph.data import plain
from jupyter_wes.graph.data.code import At
from jupyter_wes.graph.data.values import (
    MOST_ITEMS,
    NONE,
    OTHER,
    RECORDS,
    SOME_TEXT,
    Argument,
    Call,
    Choice,
    Class,
    Constant,
    Expression,
    Frame,
    Function,
    Imported,
    Instance,
    Items,
    Module,
    Outside,
    Pairs,
    Scope,
    Text,
    Unknown,
    Value,
    either,
    elements,
    frame_of,
    options,
    texts,
)

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run

_BUILTINS = frozenset(dir(builtins))
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Evaluator:
    def __init__(self, run: Run) -> None:
        self._run = run

    def value(self, node: ast.expr | None, scope: Scope) -> Value:
        run = self._run
        run.steps += 1
        match node:
            case None:
                return NONE
            case ast.Name():
                return self.variable(node.id, scope)
            case ast.Constant(value=str(text)):
                return Text.written(text, scope.at(node))
            case ast.Constant():
                return OTHER if node.value is ... else Constant(node.value)
            case ast.Attribute():
                return self.attribute(self.value(node.value, scope), node.attr, scope.at(node))
            case ast.Call():
                return self._call(node, scope)
            case ast.Subscript():
                return self._subscript(node, scope)
            case ast.List() | ast.Tuple() | ast.Set():
                arguments, is_exact = self._spread(node.elts, scope)
                return Items([argument.value for argument in arguments], is_exact)
            case ast.Dict():
                return self._dict(node, scope)
            case ast.JoinedStr():
                return self._formatted(node, scope)
            case ast.BinOp():
                return self.operation(
                    node.op, self.value(node.left, scope), self.value(node.right, scope), scope.at(node)
                )
            case ast.Compare():
                return self._comparison(node, scope)
            case ast.BoolOp():
                return self._logical(node, scope)
            case ast.UnaryOp():
                return self._unary(node.op, self.value(node.operand, scope))
            case ast.IfExp():
                holds, is_guard = run.test(node.test, scope)
                with run.guarded(is_guard):
                    ways = [node.body, node.orelse] if holds is None else [node.body if holds else node.orelse]
                    return either([self.value(way, scope) for way in ways])
            case ast.Lambda():
                return run.calls.define(node, scope)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, scope)
            case ast.NamedExpr():
                scope.bind(node.target.id, value := self.value(node.value, scope))
                return value
            case ast.Await() | ast.Starred():
                return self.value(node.value, scope)
            case ast.Yield() | ast.YieldFrom():
                value = self.value(node.value, scope)
                scope.returned.append(Items([value] if isinstance(node, ast.Yield) else elements(value).values, False))
            case ast.Slice():
                for bound in (node.lower, node.upper, node.step):
                    self.value(bound, scope)
        return OTHER

    def variable(self, name: str, scope: Scope) -> Value:
        holder = scope
        while name not in holder.names and holder.parent:
            holder = holder.parent
        if name not in holder.names:
            holder.names[name] = self._run.modules.starred(holder, name) or (
                Outside(name) if name in _BUILTINS else self._run.frames.named(name, Unknown(), holder)
            )
        value = holder.names[name]
        return self._run.modules.imported(value) if isinstance(value, Imported) else value

    def attribute(self, holder: Value, name: str, at: At) -> Value:
        if (path := self._run.files.attribute(holder, name)) is not None:
            return path
        match holder:
            case Outside():
                return self._run.operations.attribute(holder, name, at)
            case Module():
                return self._run.modules.exported(holder, name)
            case Instance() | Class():
                return self._run.calls.member(holder, name, at)
            case Frame() | Unknown() | Expression() | Items():
                return self._run.frames.attribute(holder, name, at)
            case Text() if name in ("value", "join"):  # A member of an enum, or a method that is called later.
                return holder
            case Choice():
                return either([self.attribute(option, name, at) for option in holder.options])
        return OTHER

    def operation(self, op: ast.operator, left: Value, right: Value, at: At) -> Value:
        run = self._run
        if isinstance(op, ast.Sub | ast.BitAnd):
            run.frames.compare_labels(left, right, at)
        found = run.files.operator(op, left, right) or run.frames.combined([left, right], at)
        return found or plain.combined(op, left, right) or (Unknown() if isinstance(left, Unknown) else OTHER)

    def _unary(self, op: ast.unaryop, operand: Value) -> Value:
        if isinstance(op, ast.Not):
            holds = plain.truth(operand)
            return OTHER if holds is None else Constant(not holds)
        if isinstance(op, ast.USub) and isinstance(operand, Constant) and isinstance(operand.value, int):
            return Constant(-operand.value)
        return operand if isinstance(operand, Frame | Expression) else OTHER

    def _logical(self, node: ast.BoolOp, scope: Scope) -> Value:
        found = []
        is_guard = False
        for operand in node.values:
            tests = self._run.frames.tests
            with self._run.guarded(is_guard):
                value = self.value(operand, scope)
            is_guard |= self._run.frames.tests > tests
            holds = plain.truth(value)
            if holds is None or holds == isinstance(node.op, ast.Or) or operand is node.values[-1]:
                found.append(value)
            if holds == isinstance(node.op, ast.Or):
                break
        return either(found)

    def _comparison(self, node: ast.Compare, scope: Scope) -> Value:
        values = [self.value(operand, scope) for operand in (node.left, *node.comparators)]
        if isinstance(node.ops[0], ast.Eq | ast.NotEq) or not texts(values[1]):  # `in` finds a part of a string.
            self._run.uses.look_up(values[0], values[1], scope.at(node))
        if any(map(_is_data, values)):
            self._run.uses.as_data(Items(values), scope.at(node))
        if self._run.frames.looks_for(node.ops[0], values[0], values[1], scope.at(node)):
            return OTHER
        if not isinstance(node.ops[0], ast.Is | ast.IsNot) and (
            found := self._run.frames.combined(values, scope.at(node))
        ):
            return found
        return plain.compared(node.ops[0], *values) if len(values) == 2 else OTHER

    def _subscript(self, node: ast.Subscript, scope: Scope) -> Value:
        holder = self.value(node.value, scope)
        if isinstance(node.slice, ast.Slice) and isinstance(holder, Items | Text):
            bounds = (node.slice.lower, node.slice.upper, node.slice.step)
            return plain.sliced(holder, [self.value(bound, scope) for bound in bounds])
        keys = self.keys(node, scope)
        if isinstance(holder, Frame | Unknown):
            return self._run.frames.item(holder, keys)
        if isinstance(holder, Expression):
            return holder
        if isinstance(holder, Items) and holder.owner and not isinstance(keys[0].value, Constant):
            return replace(holder, values=list(holder.values), is_exact=False)
        self._run.uses.look_up(keys[0].value, holder, keys[0].at)
        return either([plain.item(option, keys[0].value) for option in options(holder)])

    def keys(self, node: ast.Subscript, scope: Scope) -> list[Argument]:
        """What is between the brackets. A slice is a list of its bounds, which is not exact."""
        found = []
        for key in node.slice.elts if isinstance(node.slice, ast.Tuple) and node.slice.elts else [node.slice]:
            if isinstance(key, ast.Slice):
                value: Value = Items([self.value(bound, scope) for bound in (key.lower, key.upper)], False)
            else:
                value = self.value(key, scope)
            found.append(Argument(value, scope.at(key)))
        return found

    def _dict(self, node: ast.Dict, scope: Scope) -> Pairs:
        pairs = Pairs({})
        for key, item in zip(node.keys, node.values, strict=True):
            value = self.value(item, scope)
            if key is not None:
                pairs.put(self.value(key, scope), value)
                continue
            pairs.entries |= value.entries if isinstance(value, Pairs) else {}
            pairs.is_exact &= isinstance(value, Pairs) and value.is_exact
        return pairs

    def _formatted(self, node: ast.JoinedStr, scope: Scope) -> Value:
        written = [part.value for part in node.values if isinstance(part, ast.Constant)]
        literal = Text.written("\n".join(map(str, written)), scope.at(node))
        parts: list[Value] = []
        start = 0
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                value = self.value(part.value, scope)
                parts.append(SOME_TEXT if part.format_spec or part.conversion == ord("r") else value)
            elif isinstance(part, ast.Constant):
                parts.append(literal.cut(start, start + len(str(part.value))))
                start += len(str(part.value)) + 1
        return plain.joined(parts)

    def _comprehension(self, node: _Comprehension, outer: Scope) -> Value:
        run = self._run
        scope = Scope(outer.unit, outer.symbol, outer)
        found = Items([])

        def produce(generators: list[ast.comprehension]) -> None:
            if not generators:
                parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
                values = [self.value(part, scope) for part in parts]
                found.values.append(Items(values) if isinstance(node, ast.DictComp) else values[0])
                return
            items = run.rounds(self.value(generators[0].iter, scope))
            found.is_exact &= items.is_exact
            with run.looping(items):
                for item in items.values:
                    run.assign(generators[0].target, item, scope)
                    tests = [run.test(test, scope) for test in generators[0].ifs]
                    found.is_exact &= all(holds is not None for holds, _ in tests)
                    if all(holds is not False for holds, _ in tests):
                        is_guard = any(is_guard for _, is_guard in tests)
                        if is_guard and isinstance(item, Text):
                            run.assign(generators[0].target, replace(item, may_lack=True), scope)
                        with run.guarded(is_guard):
                            produce(generators[1:])

        produce(node.generators)
        if not isinstance(node, ast.DictComp):
            return Items([one for value in found.values for one in _each(value)][:MOST_ITEMS], found.is_exact)
        pairs = Pairs({}, found.is_exact)
        for pair in found.values:
            pairs.put(*elements(pair).values)
        return pairs

    def _spread(self, nodes: list[ast.expr], scope: Scope) -> tuple[list[Argument], bool]:
        found: list[Argument] = []
        is_exact = True
        for node in nodes:
            value = self.value(node, scope)
            items = elements(value) if isinstance(node, ast.Starred) else Items([value])
            is_exact &= items.is_exact
            found += (Argument(one, scope.at(node)) for one in items.values)
        return found[:MOST_ITEMS], is_exact and len(found) <= MOST_ITEMS

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        receiver = None
        name = ""
        if isinstance(node.func, ast.Attribute):
            name = node.func.attr
            callee = receiver = self._receiver(node.func.value, name, scope)
            if isinstance(receiver, Instance) and not (name in receiver.attributes or receiver.cls.member(name)):
                receiver = Expression(steps=(receiver,))  # A library's base class may call it back.
            elif isinstance(receiver, Outside | Module | Instance | Class):
                callee, receiver = self.attribute(receiver, name, scope.at(node.func)), None
            elif isinstance(receiver, Unknown) and isinstance(receiver.attributes.get(name), Function):
                callee, receiver = receiver.attributes[name], None
            elif isinstance(receiver, Function) and _is_super(node.func.value):
                receiver = None
        else:
            callee = self.value(node.func, scope)
        positional, is_exact = self._spread(node.args, scope)
        call = Call(name, receiver, positional, {}, scope.at(node), is_exact, scope)
        for keyword in node.keywords:
            value = self.value(keyword.value, scope)
            at = scope.at(keyword)
            if keyword.arg:
                call.keywords[keyword.arg] = Argument(value, at, Text.written(keyword.arg, at))
                continue
            call.is_exact &= isinstance(value, Pairs) and value.is_exact
            if isinstance(value, Frame) and isinstance(callee, Function | Class):  # Its columns name parameters.
                self._run.uses.align([value, RECORDS], at)
            for key, item in value.entries.values() if isinstance(value, Pairs) else ():
                call.keywords.update({text.value: Argument(item, at, text) for text in texts(key)})
        return self._run.calls.call(callee, call)

    def _receiver(self, node: ast.expr, method: str, scope: Scope) -> Value:
        """For `super()`, the inherited method itself."""
        function = scope.function
        if not (_is_super(node) and function and function.owner and function.given):
            value = self.value(node, scope)
            return frame_of(value) or value
        inherited = function.owner.member(method, is_inherited=True)
        return replace(inherited, given=function.given[:1]) if isinstance(inherited, Function) else Unknown()


def _is_data(value: Value) -> bool:
    """A column, or what may be one of its values."""
    if isinstance(value, Frame):
        return value.kind == "series" or (value.kind == "index" and bool(value.index))
    return value is OTHER or isinstance(value, Expression)


def _is_super(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "super"


def _each(value: Value) -> tuple[Value, ...]:
    """A loop that was not unrolled gave one choice for all its rounds."""
    return options(value) if len(texts(value)) > 2 else (value,)
