"""What a Python cell does with the notebook's names, in order: reads, calls, bindings and deletions.

In doubt a name counts as bound and a read as unsure, so that a notebook that runs is not blamed.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from jupyter_wes.editing.checking.source_errors import python_tree
from jupyter_wes.syntax.cell_magics import SHELL, Command, translate
from jupyter_wes.syntax.document import Part
from jupyter_wes.syntax.libraries import libraries

_WORD = re.compile(r"[^\W\d]\w*")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Odds(IntEnum):
    """That a missing name stops the run there."""

    NONE = 0  # The code is ready for it.
    SOME = 1
    SURE = 2


class Read(NamedTuple):
    name: str
    line: int
    odds: Odds


class Call(NamedTuple):
    """Of the name, or of its `method`. Without a name, of a method of `self`."""

    name: str
    method: str
    line: int
    odds: Odds


@dataclass(eq=False)
class Body:
    """A function's own events, or a class's methods. A generator or a decorated function may not run when called."""

    events: list["Event"] = field(default_factory=list)
    methods: dict[str, "Body"] = field(default_factory=dict)
    odds: Odds = Odds.SURE


class Bind(NamedTuple):
    """To a definition, or to what the name `like` holds or makes, or else to something that is not followed."""

    name: str
    body: Body | None = None
    like: str = ""


class Delete(NamedTuple):
    name: str  # Empty for all.


class Hidden(NamedTuple):
    """Binds names that the text does not tell. `file` is what a plain `%run` runs."""

    how: str
    file: str = ""


Event = Read | Call | Bind | Delete | Hidden


@lru_cache(maxsize=2048)  # Each check plays two versions of the notebook, which share most cells.
def events_of(text: str, has_lazy_annotations: bool) -> Sequence[Event] | None:
    """None if it does not parse."""
    if text.strip() in _table()["bare"].split():
        return []
    tree = python_tree(Part(text, 1))
    if isinstance(tree, SyntaxError):
        return None
    reader = _Reader(translate(text)[1], has_lazy_annotations)
    try:
        reader.visit(tree)
    except RecursionError:
        return [Hidden("deeply nested code")]
    return reader.top


def _table() -> dict[str, str]:
    table: dict[str, str] = libraries()["kernels"]
    return table


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Without the insides of the functions and classes among them."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def _bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()):
            return name
        case ast.alias(name, other):
            return other or name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return node.name
        case ast.MatchAs(name=name) | ast.MatchStar(name=name) | ast.MatchMapping(rest=name):
            return name
    return None


def _bound_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in _own_nodes(nodes) if (name := _bound_by(node))}


def _mentions(node: ast.AST, *names: str) -> bool:
    return any(isinstance(one, ast.Name) and one.id in names for one in ast.walk(node))


class _Reader(ast.NodeVisitor):
    def __init__(self, commands: dict[int, Command], has_lazy_annotations: bool) -> None:
        self.top: list[Event] = []
        self._events = self.top
        self._commands = commands
        self._has_lazy_annotations = has_lazy_annotations
        self._odds = Odds.SURE
        self._locals: set[str] = set()
        self._class: Body | None = None  # The one whose own statements these are, and the names that they bind.
        self._class_names: set[str] = set()
        self._looped: set[str] = set()  # What an earlier round of a loop may have bound.

    def _all(self, nodes: Iterable[ast.AST | None], odds: Odds = Odds.SURE) -> None:
        with self._restoring("_odds"):
            self._odds = min(self._odds, odds)
            for node in filter(None, nodes):
                self.visit(node)
                if isinstance(node, ast.stmt) and self._may_leave(node):
                    self._odds = min(self._odds, Odds.SOME)

    def _may_leave(self, statement: ast.stmt) -> bool:
        is_compound = hasattr(statement, "body")
        return is_compound and any(
            isinstance(n, ast.Return | ast.Continue | ast.Break) for n in _own_nodes([statement])
        )

    @contextmanager
    def _restoring(self, *names: str) -> Iterator[None]:
        kept = {name: getattr(self, name) for name in names}
        yield
        vars(self).update(kept)

    def _is_global(self, name: str) -> bool:
        return name not in self._locals and name not in self._class_names

    def _bind(self, name: str, body: Body | None = None, like: str = "") -> None:
        if self._class is not None and body is not None:
            self._class.methods[name] = body
        if self._is_global(name):
            # Anything may call a function, so its `global` counts from its definition on.
            is_plain = self._events is self.top and self._odds == Odds.SURE
            self.top.append(Bind(name, body, like) if is_plain else Bind(name))

    def generic_visit(self, node: ast.AST) -> None:
        if name := _bound_by(node):
            self._bind(name)
        super().generic_visit(node)

    # Names.

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._bind(node.id)
        elif self._is_global(node.id):
            self._read(node)
            if isinstance(node.ctx, ast.Del) and self._odds == Odds.SURE and self._events is self.top:
                self.top.append(Delete(node.id))

    def _read(self, node: ast.Name) -> None:
        if self._is_global(node.id) and not (node.id in self._looped and self._odds < Odds.SURE):
            self._events.append(Read(node.id, node.lineno, self._odds))

    def visit_Assign(self, node: ast.Assign) -> None:
        match node.targets, node.value:
            case [ast.Name(name)], ast.Lambda() as function:
                self._bind(name, self._function(function))
            case [ast.Name(name)], ast.Name(like) | ast.Call(ast.Name(like)) if self._is_global(like):
                self.visit(node.value)
                self._bind(name, like=like if isinstance(node.value, ast.Name) else f"{like}()")
            case _:
                self._all([node.value, *node.targets])

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self._read(node.target)
        self._all([node.value, node.target])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._all([node.value, node.target] if node.value else [])
        if self._events is self.top:
            self._annotations([node.annotation])

    def _annotations(self, nodes: Iterable[ast.expr | None]) -> None:
        self._all(() if self._has_lazy_annotations else nodes)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self._all([node.value, node.target])

    def visit_TypeAlias(self, node: ast.AST) -> None:
        self._all([next(ast.iter_child_nodes(node))])

    def visit_alias(self, node: ast.alias) -> None:
        if node.name == "*":
            self.top.append(Hidden("import *"))
        else:
            self.generic_visit(node)

    # Branches and loops.

    def visit_Module(self, node: ast.Module) -> None:
        self._all(node.body)

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self.visit(node.test)
        for branch in (node.body, node.orelse):
            self._all(branch if isinstance(branch, list) else [branch], self._odds_after(node.test))

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        self.visit(node.values[0])
        self._all(node.values[1:], self._odds_after(node.values[0]))

    def _odds_after(self, test: ast.expr) -> Odds:
        is_never = isinstance(test, ast.Constant) and not test.value
        return Odds.NONE if is_never or _mentions(test, "globals", "locals", "vars", "dir") else Odds.SOME

    def visit_Compare(self, node: ast.Compare) -> None:
        """`"x" in globals()` binds nothing."""
        others = (
            one for one in node.comparators if not ast.unparse(one).startswith(("globals()", "locals()", "vars()"))
        )
        self._all([node.left, *others])

    def visit_Assert(self, node: ast.Assert) -> None:
        self.visit(node.test)
        self._all([node.msg], Odds.SOME)

    def visit_match_case(self, node: ast.match_case) -> None:
        self._all([node.pattern, node.guard, *node.body], Odds.SOME)

    def visit_For(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        with self._restoring("_looped"):
            self._looped = self._looped | _bound_in(node.body)
            self._all([node.test] if isinstance(node, ast.While) else [node.iter, node.target])
            self._all(node.body, Odds.SOME if isinstance(node, ast.While) else Odds.SURE)
        self._all(node.orelse, Odds.SOME)

    visit_AsyncFor = visit_While = visit_For

    def visit_Try(self, node: ast.Try | ast.TryStar) -> None:
        caught = [handler.type for handler in node.handlers]
        self._all(node.body, self._odds_within(caught))
        self._all([*node.handlers, *node.orelse], Odds.SOME if all(caught) else Odds.NONE)
        self._all(node.finalbody)

    visit_TryStar = visit_Try

    def visit_With(self, node: ast.With | ast.AsyncWith) -> None:
        self._all(node.items)
        self._all(node.body, self._odds_within([item.context_expr for item in node.items]))

    visit_AsyncWith = visit_With

    def _odds_within(self, caught: Sequence[ast.expr | None]) -> Odds:
        if any(one is None or _mentions(one, "NameError") for one in caught):
            return Odds.NONE
        return Odds.SOME if any(one and _mentions(one, "Exception", "BaseException") for one in caught) else Odds.SURE

    def visit_ListComp(self, node: _Comprehension) -> None:
        first, *rest = node.generators
        self.visit(first.iter)
        with self._restoring("_locals", "_looped"):
            self._locals = self._locals | _bound_in(loop.target for loop in node.generators)
            self._looped = self._looped | _bound_in([node])
            tests = [test for loop in node.generators for test in loop.ifs]
            self._all([*(loop.iter for loop in rest), *tests])
            made = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            self._all(made, Odds.SOME if tests or isinstance(node, ast.GeneratorExp) else Odds.SURE)

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp

    # Definitions and calls.

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._all(node.decorator_list)
        self._define(node.name, self._function(node))

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._define("", self._function(node))

    def _define(self, name: str, body: Body) -> None:
        """One that no sure name holds is kept under none, since what it reads has to be defined somewhere."""
        if self._class is None and not (name and self._events is self.top and self._odds == Odds.SURE):
            self.top.append(Bind("", body))
        if name:
            self._bind(name, body)

    def _function(self, node: _Function) -> Body:
        arguments = [one for one in ast.iter_child_nodes(node.args) if isinstance(one, ast.arg)]
        statements: Sequence[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else node.body
        own = list(_own_nodes(statements))
        declared = {name for one in own if isinstance(one, ast.Global) for name in one.names}
        is_deferred = getattr(node, "decorator_list", ()) or any(isinstance(n, ast.Yield | ast.YieldFrom) for n in own)
        body = Body(odds=Odds.SOME if is_deferred or isinstance(node, ast.AsyncFunctionDef) else Odds.SURE)
        self._all([*node.args.defaults, *node.args.kw_defaults])
        with self._restoring("_events", "_odds", "_locals", "_class", "_class_names", "_looped"):
            self._locals = self._locals | {one.name for one in getattr(node, "type_params", ())}
            self._annotations([*(one.annotation for one in arguments), getattr(node, "returns", None)])
            self._locals = (self._locals | _bound_in(statements) | {one.arg for one in arguments}) - declared
            self._events, self._odds, self._class = body.events, Odds.SURE, None
            self._class_names, self._looped = set(), set()
            self._all(statements)
        return body

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        body = Body()
        with self._restoring("_locals", "_class", "_class_names"):
            self._locals = self._locals | {one.name for one in getattr(node, "type_params", ())}
            self._all([*node.decorator_list, *node.bases, *node.keywords])
            self._class, self._class_names = body, _bound_in(node.body)
            self._all(node.body)
        self._define(node.name, body)

    def visit_Call(self, node: ast.Call) -> None:
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        is_builtin = isinstance(node.func, ast.Name) and name in _table()["binding_functions"].split()
        if is_builtin or name in _table()["binding_methods"].split():
            self.top.append(Hidden(f"{name}()"))
        self.visit(node.func)
        arguments: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
        for argument in arguments:
            is_key = isinstance(argument, ast.keyword) and argument.arg == "key"
            value = argument.value if isinstance(argument, ast.keyword) else argument
            is_called = is_key or name in _table()["calling_at_once"].split()
            if is_called and isinstance(value, ast.Lambda):
                events = self._function(value).events
                self._events += [e._replace(odds=min(e.odds, self._odds)) for e in events if isinstance(e, Read | Call)]
                continue
            self.visit(value)
            if is_called:
                self._call(value)
        self._call(node.func)

    def _call(self, callee: ast.expr) -> None:
        match callee:
            case ast.Attribute(ast.Name("self"), method):
                self._events.append(Call("", method, callee.lineno, self._odds))
            case ast.Attribute(ast.Name(name) | ast.Call(ast.Name(name)), method) if self._is_global(name):
                self._events.append(Call(name, method, callee.lineno, self._odds))
            case ast.Name(name) if self._is_global(name):
                self._events.append(Call(name, "", callee.lineno, self._odds))

    # Magics, each of which has become `...`.

    def visit_Constant(self, node: ast.Constant) -> None:
        command = self._commands.get(node.lineno - 1) if node.value is ... else None
        if command is None or command.name in (SHELL, *_table()["magics_without_names"].split()):
            return
        is_all = command.words in (["-r"], ["-f"], [])
        if command.name in _table()["binding_magics"].split() or (command.name == "store" and command.words == ["-r"]):
            words = [word for word in command.words if word != "-i"] if command.name == "run" else []
            file = words[0] if words and words[0].endswith((".py", ".ipynb")) else ""
            self.top.append(Hidden(f"%{command.name}", file))
        elif command.name == "xdel" or (command.name == "reset" and is_all):
            names = _WORD.findall(command.arguments)[-1:] if command.name == "xdel" else [""]
            self.top += [Delete(name) for name in names if self._odds == Odds.SURE and self._events is self.top]
        else:  # As `%%capture out` and `%%cython` do, any magic may bind a word of its own.
            self.top += [Bind(word) for word in _WORD.findall(f"{command.arguments}\n{command.body}")]
