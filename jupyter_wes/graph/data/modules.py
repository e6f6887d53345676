"""The modules of one run. Each is run when something of it is first used, and `%run` runs a file in place."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from jupyter_wes.graph.data.code import MODULE, Unit
from jupyter_wes.graph.data.model import Site
from jupyter_wes.graph.data.values import Imported, Module, Outside, Scope, Text, Unknown, Value
from jupyter_wes.syntax.cell_magics import modules_run_by

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run


class Modules:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._scopes: dict[str, Scope] = {}
        self._importing: set[Imported] = set()
        self._running: list[str] = []

    def imported(self, imported: Imported) -> Value:
        module = self._run.flow.project.module(imported)
        if module is None:
            return Outside(".".join(filter(None, (imported.module, imported.name))))
        if imported.name is None:
            return module
        if imported in self._importing:  # `from . import name`, in the package itself.
            return self._submodule(module, imported.name) or Unknown()
        self._importing.add(imported)
        try:
            return self.exported(module, imported.name)
        finally:
            self._importing.discard(imported)

    def exported(self, module: Module, name: str) -> Value:
        return self._exported(module, name) or self._submodule(module, name) or Unknown()

    def starred(self, scope: Scope, name: str) -> Value | None:
        """What `from module import *` has given that name."""
        stars, scope.stars = scope.stars, []  # Two modules may import all of one another.
        try:
            modules = [self.imported(star) for star in reversed(stars) if isinstance(star, Imported)]
            own = (self._exported(module, name) for module in modules if isinstance(module, Module))
            outside = (self._run.operations.starred(module, name) for module in modules if isinstance(module, Outside))
            return next(filter(None, own), None) or next(filter(None, outside), None)
        finally:
            scope.stars = stars

    def _exported(self, module: Module, name: str) -> Value | None:
        scope = self.scope_of(module.path) if module.path else None
        value = scope and (scope.names.get(name) or self.starred(scope, name))
        return self.imported(value) if isinstance(value, Imported) else value

    def _submodule(self, module: Module, name: str) -> Module | None:
        importer, dotted = module.imported.importer, module.imported.module
        return self._run.flow.project.module(Imported(importer, dotted + ("" if dotted.endswith(".") else ".") + name))

    def scope_of(self, path: str) -> Scope | None:
        if path not in self._scopes and (units := self._run.flow.project.units(path)):
            scope = self._scopes[path] = Scope(units[0], MODULE)
            scope.names["__name__"] = Text("__main__" if path == self._run.path else "imported")
            scope.names["__file__"] = Text(f"{self._run.flow.graph.workspace.root.as_posix()}/{path}")
            self._run_file(path, scope)
        return self._scopes.get(path)

    def _run_file(self, path: str, scope: Scope) -> None:
        if path in self._running:
            return
        before = scope.unit, scope.symbol, self._run.doubts
        is_top = not self._running and path == self._run.path
        self._running.append(path)
        self._run.doubts = 0
        try:
            for unit in self._run.flow.project.units(path):
                scope.unit, scope.symbol = unit, unit.source.symbol
                if not unit.is_whole:
                    self._run.skip(path, "lines that do not parse")
                for step in _in_order(unit):
                    if isinstance(step, Site):
                        self._magic(step, scope)
                    elif is_top:
                        with self._run.statement(scope.at(step)):
                            self._run.block([step], scope)
                    else:
                        self._run.block([step], scope)
        finally:
            self._running.pop()
            scope.unit, scope.symbol, self._run.doubts = before

    def _magic(self, site: Site, scope: Scope) -> None:
        line = scope.unit.magics[site]
        with self._run.statement(scope.at(ast.Pass(lineno=site.line, col_offset=0))):
            for script in modules_run_by(line):
                if (module := self._run.flow.project.module(Imported(site.path, script))) and module.path:
                    self._run_file(module.path, scope)
                    break
            self._run.files.magic(line, site, scope)


def bind_imports(node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
    path = scope.unit.path
    for alias in node.names:
        if isinstance(node, ast.Import):
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            scope.bind(alias.asname or module, Imported(path, module))
        elif alias.name == "*":
            scope.stars.append(Imported(path, "." * node.level + (node.module or "")))
        else:
            scope.bind(alias.asname or alias.name, Imported(path, "." * node.level + (node.module or ""), alias.name))


def _in_order(unit: Unit) -> list[ast.stmt | Site]:
    """Its statements, and the lines of its magics."""
    steps: list[ast.stmt | Site] = [*unit.magics, *unit.body]
    return sorted(steps, key=lambda step: step.line if isinstance(step, Site) else step.lineno)
