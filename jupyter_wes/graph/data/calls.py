"""Calls: the project's own functions and classes are entered with their arguments, and the rest go to the table."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import TYPE_CHECKING

from jupyter_wes.graph.data import plain, table
from jupyter_wes.graph.data.code import At
from jupyter_wes.graph.data.frames import may_be_column
from jupyter_wes.graph.data.values import (
    NONE,
    OTHER,
    RECORDS,
    SOME_TEXT,
    Argument,
    Call,
    Choice,
    Class,
    Constant,
    Frame,
    Function,
    Imported,
    Instance,
    Items,
    Outside,
    Pairs,
    Scope,
    Text,
    Unknown,
    Value,
    chosen,
    either,
    elements,
    frame_of,
)

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run

_DEEPEST = 12
DEEPEST_ASIDE = 3  # Of calls without a frame, into files that handle none. Such a helper may give a name or a path.
_LOOKING_UP = frozenset({"get", "pop", "setdefault", "index", "remove", "discard"})  # Of dicts, lists and sets.
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Calls:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.stack: dict[_Definition, At] = {}  # The functions being run, each with its call.
        self._defined: dict[_Definition, Function] = {}
        self._aside = 0
        self.too_deep: dict[str, None] = {}
        self._entered: set[_Definition] = set()

    def define(self, node: _Definition, scope: Scope, owner: Class | None = None) -> Function:
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [*zip(reversed(positional), reversed(arguments.defaults), strict=False)]
        defaults += (
            (one, value) for one, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if value
        )
        values = {one.arg: self._run.evaluator.value(value, scope) for one, value in defaults}
        if isinstance(node, ast.Lambda):
            function = Function(node, scope.unit, scope.symbol, scope, values)
        else:
            decorators = frozenset(getattr(one, "id", getattr(one, "attr", "")) for one in node.decorator_list)
            for one in node.decorator_list:
                if isinstance(one, ast.Call) and ast.unparse(one.func).split(".")[-1] in table.words(
                    "offering_choices"
                ):
                    offered = ((key.arg, self._run.evaluator.value(key.value, scope)) for key in one.keywords)
                    values |= {name: chosen(value) for name, value in offered if name}
            closure = scope.parent if owner and scope.parent else scope
            function = Function(node, scope.unit, inner_symbol(scope, node.name), closure, values, decorators, owner)
        if scope.unit.path == self._run.path:
            self._defined[node] = function
        return function

    def call(self, callee: Value, call: Call) -> Value:
        """With a receiver, `callee` is that receiver."""
        if isinstance(callee, Choice):
            ways = callee.options
            return either([self.call(one, replace(call, receiver=one if call.receiver else None)) for one in ways])
        if call.receiver is None:
            if isinstance(callee, Text):  # Its `join`, as given to `map`.
                return plain.text_method(callee, replace(call, name="join"))
            if isinstance(callee, Function):
                return self._enter(callee, call)
            if isinstance(callee, Class):
                return self._construct(callee, call)
            if isinstance(callee, Instance):
                method = self.member(callee, "__call__", call.at)
                return self._enter(method, call) if isinstance(method, Function) else Unknown(call.at)
            call.name = callee.name if isinstance(callee, Outside) else ""
        result = self._run.files.call(call) or self._plain(call) or self._run.operations.call(call)
        for argument in call.arguments:  # Whatever it is given to will call it.
            function = argument.value
            is_new = isinstance(function, Function) and function.node not in self._entered
            if is_new and isinstance(function, Function) and isinstance(function.node, ast.Lambda):
                self._enter(function, replace(call, positional=[], keywords={}))
        return result

    def apply(self, function: Value | None, values: list[Value], at: At, more: Call | None = None) -> Value:
        """Calls it as a library would, with these and then the arguments of `more`."""
        positional = [Argument(value, at) for value in values] + (more.positional if more else [])
        call = Call("", None, positional, more.keywords if more else {}, at)
        if isinstance(function, Outside) and function.name.startswith("str.") and values:
            method = replace(call, name=function.name[4:], receiver=values[0], positional=positional[1:])
            return self.call(values[0], method)
        return self.call(function, call) if function else Unknown()

    def member(self, holder: Instance | Class, name: str, at: At) -> Value:
        if isinstance(holder, Instance) and name in holder.attributes:
            return holder.attributes[name]
        cls = holder.cls if isinstance(holder, Instance) else holder
        found = cls.member(name)
        if isinstance(found, Imported):
            return self._run.modules.imported(found)
        if found is None:
            found = self._run.frames.named(name, Unknown())
            if isinstance(holder, Instance):
                holder.attributes[name] = found
        if not isinstance(found, Function) or "staticmethod" in found.decorators:
            return found
        if "classmethod" in found.decorators:
            return replace(found, given=(cls,))
        if isinstance(holder, Class):
            return found
        bound = replace(found, given=(holder,))
        return self.apply(bound, [], at) if found.decorators & {"property", "cached_property"} else bound

    def enter_the_rest(self) -> None:
        """The file's functions that nothing has called. Later ones first, as they tend to call the earlier."""
        instances: dict[Class, Instance] = {}
        while waiting := [one for node, one in self._defined.items() if node not in self._entered]:
            for function in [*(f for f in reversed(waiting) if not f.owner), *(f for f in waiting if f.owner)]:
                if function.node not in self._entered:
                    with self._run.statement(At(function.unit, function.node, function.symbol), is_reached=False):
                        self._enter_alone(function, instances)
                    self._entered.add(function.node)

    def _enter_alone(self, function: Function, instances: dict[Class, Instance]) -> None:
        call = Call("", None, [], {}, At(function.unit, function.node, function.symbol), is_exact=False)
        if (owner := function.owner) and "staticmethod" not in function.decorators:
            if owner not in instances:
                instances[owner] = self._construct(owner, call)
            function = replace(function, given=(owner if "classmethod" in function.decorators else instances[owner],))
        self._enter(function, call)

    def _construct(self, cls: Class, call: Call) -> Instance:
        instance = Instance(cls)
        constructor = cls.member("__init__")
        if constructor is None:  # A dataclass, or the like.
            given = dict(zip(cls.fields, call.positional, strict=False)) | call.keywords
            instance.attributes = {name: argument.value for name, argument in given.items()}
            constructor = cls.member("__post_init__")
        if isinstance(constructor, Function):
            self._enter(replace(constructor, given=(instance,)), call)
        return instance

    def _enter(self, function: Function, call: Call) -> Value:
        run = self._run
        node = function.node
        frames = [frame for argument in call.arguments if (frame := frame_of(argument.value))]
        path = function.unit.path
        is_aside = not frames and path != run.path and path not in run.flow.project.with_frames
        if is_aside and self._aside == DEEPEST_ASIDE:
            self.too_deep[f"{path}::{function.symbol}"] = None
            return Unknown()
        if node in self.stack or not run.has_room(len(self.stack) < _DEEPEST):
            for frame in frames:
                frame.is_open = True
            return Unknown(like=frames[0] if frames else None)
        self._entered.add(node)
        scope = Scope(function.unit, function.symbol, function.closure, function=function)
        self._bind(function, call, scope)
        self.stack[node] = call.at
        aside, self._aside = self._aside, self._aside + 1 if is_aside else 0
        try:
            if isinstance(node, ast.Lambda):
                return run.evaluator.value(node.body, scope)
            run.block(node.body, scope)
        finally:
            del self.stack[node]
            self._aside = aside
        return run.frames.annotated(node.returns, either(scope.returned) if scope.returned else NONE)

    def _bind(self, function: Function, call: Call, scope: Scope) -> None:
        arguments = function.node.args
        values = [*function.given, *(argument.value for argument in call.positional)]
        positional = [*arguments.posonlyargs, *arguments.args]
        given = {one.arg: value for one, value in zip(positional, values, strict=False)}
        keywords = dict(call.keywords)
        for one in [*positional, *arguments.kwonlyargs]:
            value = keywords.pop(one.arg).value if one.arg in keywords else given.get(one.arg)
            if value is None:
                value = function.defaults.get(one.arg)
                # A caller that is not seen may pass anything, and a flag's default would hide the other branch.
                if value is None or (not call.is_exact and isinstance(value, Constant)):
                    value = Unknown()
            scope.names[one.arg] = self._run.frames.named(one.arg, self._run.frames.annotated(one.annotation, value))
        if arguments.vararg:
            scope.names[arguments.vararg.arg] = Items(values[len(positional) :], call.is_exact)
        if arguments.kwarg:
            entries: dict[object, tuple[Value, Value]] = {k: (a.key or SOME_TEXT, a.value) for k, a in keywords.items()}
            scope.names[arguments.kwarg.arg] = Pairs(entries, call.is_exact)

    def _plain(self, call: Call) -> Value | None:
        receiver = call.receiver
        if call.name in _LOOKING_UP:
            self._run.uses.look_up(call.given("0"), receiver, call.at)
        is_parsing = call.name in table.words("records") and not isinstance(receiver, Frame)
        if is_parsing or (receiver is RECORDS and call.name == "get"):
            return RECORDS
        if isinstance(receiver, Text):
            return plain.text_method(receiver, call)
        if isinstance(receiver, Pairs):
            return plain.dict_method(receiver, call)
        if isinstance(receiver, Items):
            return self._run.frames.labels_method(receiver, call)
        if receiver is not None:
            return OTHER if receiver in (OTHER, RECORDS) and not table.rows("any").get(call.name) else None
        if call.name == "functools.partial" and isinstance(function := call.given("0"), Function):
            given = (*function.given, *(argument.value for argument in call.positional[1:]))
            keywords = {name: argument.value for name, argument in call.keywords.items()}
            return replace(function, given=given, defaults=function.defaults | keywords)
        if call.name == "functools.reduce" and (parts := elements(call.given("1")).values):
            result = parts[0]
            for part in self._run.rounds(Items(parts[1:] or parts)).values:
                result = self.apply(call.given("0"), [result, part], call.at)
            return result
        if call.name == "map" and len(call.positional) == 2:
            items = self._run.rounds(call.positional[1].value)
            return Items([self.apply(call.given("0"), [one], call.at) for one in items.values], items.is_exact)
        if call.name == "filter" and len(call.positional) == 2:
            return Items(list(elements(call.positional[1].value).values), False)
        self._run.frames.tests += call.name == "hasattr" and frame_of(call.given("0")) is not None
        if call.name == "getattr" and (holder := call.given("0")) and isinstance(name := call.given("1"), Text):
            frame = frame_of(holder)
            if frame and may_be_column(name.value):
                return self._run.frames.item(frame, call.positional[1:2])
        return plain.builtin(call)


def inner_symbol(scope: Scope, name: str) -> str:
    return name if scope.symbol.startswith("<") else f"{scope.symbol}.{name}"
