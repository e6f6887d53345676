"""Record what each named call of a package reaches while pytest runs: trace_calls.py PACKAGE OUTPUT [PYTEST ARGS].

Each `f(x)` is compiled as `__reached__(site, f)(x)`. Unlike a profiler, this sees a generator where it
is called and not where it is first resumed, and it can look behind a decorator.
"""

import ast
import builtins
import importlib
import inspect
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

_WRAPPER_DEPTH = 4


@dataclass
class Site:
    caller: str
    name: str
    ran: bool = False
    targets: set[str] = field(default_factory=set)
    seen: set[CodeType] = field(default_factory=set)


class Tracer(ast.NodeTransformer):
    def __init__(self, package: Path) -> None:
        self.defs: list[tuple[str, str, int, int, str]] = []
        self.sites: list[Site] = []
        self._functions: dict[tuple[str, int], str] = {}  # By a code object's file and first line.
        self._scope: list[str] = []
        self._owner: str | None = None
        self.code: dict[str, CodeType] = {}
        for file in sorted(package.rglob("*.py")):
            self._file, self._path = str(file), file.relative_to(package.parent).as_posix()
            if "tests" not in self._path.split("/"):
                tree = ast.fix_missing_locations(self.visit(ast.parse(file.read_bytes())))
                self.code[self._file] = compile(tree, self._file, "exec", dont_inherit=True)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self._scope.append(node.name)
        self.generic_visit(node)
        self._scope.pop()
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        # Decorators and defaults run in the scope around the function.
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        self.visit(node.args)
        self._scope.append(node.name)
        name, outer = ".".join(self._scope), self._owner
        self._owner = outer or name
        first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        self.defs.append((self._path, name, first, node.end_lineno or first, self._owner))
        self._functions[self._file, first] = f"{self._path}::{name}"
        node.body = [self.visit(statement) for statement in node.body]
        self._owner = outer
        self._scope.pop()
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._owner and isinstance(node.func, ast.Name | ast.Attribute):
            name = node.func.id if isinstance(node.func, ast.Name) else node.func.attr
            hook = ast.Call(ast.Name("__reached__", ast.Load()), [ast.Constant(len(self.sites)), node.func], [])
            node.func = ast.copy_location(hook, node.func)
            self.sites.append(Site(f"{self._path}::{self._owner}", name))
        return node

    def reached(self, number: int, callee: object) -> object:
        site = self.sites[number]
        site.ran = True
        function = callee.__func__ if type(callee) is MethodType else callee
        # A function with a closure may be a wrapper, whose code stands for many targets.
        if type(function) is FunctionType and not function.__closure__:
            if function.__code__ in site.seen:
                return callee
            site.seen.add(function.__code__)
        if target := self._definition(function, site.name):
            site.targets.add(target)
        return callee

    def overrides(self) -> dict[str, list[str]]:
        """By each class's resolution order, so that a mixin's method overrides that of a later base."""
        found: dict[str, set[str]] = {}
        packaged = [cls for cls in _subclasses(object) if self._is_packaged(cls)]
        for cls in packaged:
            for name in {name for base in cls.__mro__ for name in vars(base)}:
                methods = (self._definition(vars(base).get(name), name) for base in cls.__mro__)
                chain = list(dict.fromkeys(filter(None, methods)))
                for position, method in enumerate(chain[:-1], 1):
                    found.setdefault(method, set()).update(chain[position:])
        return {method: sorted(bases) for method, bases in found.items()}

    def protocol_methods(self) -> list[str]:
        protocols = [cls for cls in _subclasses(object) if vars(cls).get("_is_protocol")]
        methods = {self._definition(member, name) for cls in protocols for name, member in vars(cls).items()}
        return sorted(method for method in methods if method)

    def _is_packaged(self, cls: type) -> bool:
        return getattr(sys.modules.get(str(vars(cls).get("__module__"))), "__file__", None) in self.code

    def _definition(self, value: object, name: str, depth: int = 0) -> str | None:
        """The package's function called `name` that `value` is or wraps. Any other is a callback or an alias."""
        if type(value) is FunctionType and value.__code__.co_name == name:
            return self._functions.get((value.__code__.co_filename, value.__code__.co_firstlineno))
        if depth == _WRAPPER_DEPTH:
            return None
        return next(filter(None, (self._definition(inner, name, depth + 1) for inner in _wrapped(value))), None)


def _wrapped(value: Any) -> Iterator[object]:
    kind = type(value)
    if kind in (MethodType, staticmethod, classmethod):
        yield value.__func__
    elif kind is FunctionType:
        yield vars(value).get("__wrapped__")
        for cell in value.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:  # The variable is not bound yet.
                continue
    elif kind.__module__ == "functools":
        yield inspect.getattr_static(value, "__wrapped__", None)


def _subclasses(root: type) -> list[type]:
    seen = {id(root)}
    pending = [root]
    for cls in pending:
        children: list[type] = type.__subclasses__(cls)
        for child in children:
            if id(child) not in seen:
                seen.add(id(child))
                pending.append(child)
    return pending


def main() -> None:
    package, output, *arguments = sys.argv[1:]
    tracer = Tracer(Path(package).resolve())
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        return tracer.code.get(loader.path) or usual(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    vars(builtins)["__reached__"] = tracer.reached
    sys.path[0] = str(Path.cwd())
    # A failed test has still shown real calls; a run that could not start has not.
    if (status := importlib.import_module("pytest").main(arguments)) not in (0, 1):
        sys.exit(status)
    facts = {
        "defs": tracer.defs,
        "sites": [(site.caller, site.name, sorted(site.targets), site.ran) for site in tracer.sites],
        "overrides": tracer.overrides(),
        "protocol_methods": tracer.protocol_methods(),
    }
    Path(output).write_text(json.dumps(facts))


if __name__ == "__main__":
    main()
