"""Runs the new text of modules in their old namespaces, a statement at a time, so that what did not change is kept.

A class keeps its identity and takes its new methods, which its instances then have too. A plain constant keeps its
value. `importlib.reload` does neither, and may take old bytecode.
"""

import __future__

import abc
import ast
import enum
import importlib
import linecache
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from traceback import walk_tb
from types import FunctionType
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.notebook.code.cell_code import CellCode
from jupyter_wes.notebook.code.definitions import Module, Place, Source, Walk
from jupyter_wes.notebook.journal import Kind, Subject

_PLAIN_METACLASSES = (type, abc.ABCMeta, enum.EnumType)  # Any other may have built something from the methods.
_PLAIN_MAKERS = {"object", "set", "dict", "list", "int", "float", "str", "bool"}
_MISSING = object()


class ReloadError(WesError):
    def __init__(self, file: str, error: BaseException) -> None:
        lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        where = f"{file}, line {line}" if line else file
        reason = error.msg if isinstance(error, SyntaxError) and not lines else error
        super().__init__(f"Could not reload {where}: {type(error).__name__}: {reason}. The old code is still loaded.")


def reload_modules(
    changed: Collection[str],
    old: Mapping[str, Module],
    texts: Mapping[str, bytes | None],
    namespace: dict[str, Any],
    history: Sequence[str],
) -> list[str]:
    """`old` has all the user's modules as they were loaded, and `texts` their files, or None for one that is gone."""
    gone = [name for name in changed if texts[name] is None]
    new = {name: old[name]._replace(source=Source.of(text)) for name, text in texts.items() if text is not None}
    order = in_order(set(changed) - set(gone), new)
    for name in order:  # Before anything runs.
        try:
            compile(texts[name] or b"", old[name].file, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError) as error:
            raise ReloadError(old[name].file, error) from None

    importlib.invalidate_caches()
    before = {name: dict(vars(sys.modules[name])) for name in order}
    with ExitStack() as undo:
        reload = _Reload(old, new, undo)
        for name in order:
            undo.callback(_restore, vars(sys.modules[name]), before[name])
            try:
                reload.run(name)
            except (Exception, SystemExit) as error:
                raise ReloadError(old[name].file, error) from error
        undo.pop_all()

    for name in order:  # Modules that import each other have no right order.
        body, absolute = new[name].source.body, new[name].absolute
        _rebind(vars(sys.modules[name]), {alias: absolute(full) for alias, full in body.imports.items()}, before)
        linecache.checkcache(old[name].file)
        with suppress(OSError):  # Python would take it for the new text's, if the size and the second are the same.
            Path(vars(sys.modules[name]).get("__cached__") or "").unlink()
    _rebind(namespace, _imported_by(history, before), before)
    for name in gone:  # So that an import finds it elsewhere, or says that it is missing.
        del sys.modules[name]
    return order


def in_order(changed: set[str], modules: Mapping[str, Module]) -> list[str]:
    """Those and their importers, each after what it imports."""
    imports = {
        name: {each for full in module.imported() for each in (full, full.rpartition(".")[0]) if each in modules}
        for name, module in modules.items()
    }
    while importers := {name for name in modules if name not in changed and imports[name] & changed}:
        changed |= importers
    order: list[str] = []

    def add(name: str) -> None:
        if name in changed:
            changed.remove(name)
            for other in sorted(imports[name]):
                add(other)
            order.append(name)

    for name in sorted(changed):
        add(name)
    return order


def _restore(namespace: dict[str, Any], saved: Mapping[str, Any]) -> None:
    namespace.update(saved)
    for name in namespace.keys() - saved.keys():
        del namespace[name]


class _Reload:
    def __init__(self, old: Mapping[str, Module], new: Mapping[str, Module], undo: ExitStack) -> None:
        self.old = old
        self.new = new
        self.undo = undo
        self.sources = {module.file: module.source for module in new.values()}

    def run(self, name: str) -> None:
        old, new = self.old[name], self.new[name]
        namespace = vars(sys.modules[name])
        previous = dict(namespace)
        for removed in old.source.definitions.keys() - new.source.definitions.keys() - {"__doc__"}:
            if f"{name}.{removed}" not in sys.modules:
                namespace.pop(removed, None)
        statements = new.source.tree.body if new.source.tree else []
        features = [full.partition(".")[2] for full in new.source.body.modules if full.startswith("__future__.")]
        flags = sum(getattr(__future__, feature).compiler_flag for feature in features)
        for statement in statements:
            is_remark = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if (is_remark and statement is not statements[0]) or self._keeps_value(old, statement, previous):
                continue
            code = compile(ast.Module([statement], []), new.file, "exec", flags, dont_inherit=True)
            exec(code, namespace)
            if isinstance(statement, ast.ClassDef):
                self._keep_class(old, statement.name, previous.get(statement.name), namespace)

    @cached_property
    def _used_on_loading(self) -> Collection[Subject]:
        """By statements that run again, and would add to a list a second time."""
        walk = Walk(self.new.get)
        for module in self.new.values():
            walk.enter(module)
        return walk.finish()

    def _keeps_value(self, old: Module, statement: ast.stmt, previous: Mapping[str, Any]) -> bool:
        """Of a plain constant, which a cell may have set. Any other may rest on a file or the environment."""
        match statement:
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                was, now = old.source.definitions.get(name), self.new[old.name].source.definitions.get(name)
            case _:
                return False
        if not (was and now and name in previous) or was.digest != now.digest or len(was.statements) > 1:
            return False
        return was.body.reads <= _PLAIN_MAKERS and Subject(Kind.CODE, name, old.file) not in self._used_on_loading

    def _keep_class(self, old: Module, name: str, kept: object, namespace: dict[str, Any]) -> None:
        made, new = namespace[name], self.new[old.name]
        was, now = old.source.definitions.get(name), new.source.definitions[name]
        if not (was and isinstance(kept, type) and isinstance(made, type)) or kept.__bases__ != made.__bases__:
            return
        if Walk(self.new.get, enters=False).is_registered(Place(new, name)):
            return
        is_plain = type(kept) in _PLAIN_METACLASSES
        walk = Walk(self.old.get, enters=False)
        walk.use_body(old, was.body, was.bases)
        if not is_plain:
            walk.use_place(Place(old, name))
        values = walk.finish().items()
        is_same = all(s.file in self.sources and self.sources[s.file].value(s.name) == value for s, value in values)
        if was.digest != now.digest or not is_same:
            return
        namespace[name] = kept
        if not is_plain:
            return
        for method in {*(was.methods or ()), *(now.methods or ())}:
            is_private = method.startswith("__") and not method.endswith("__")
            key = f"_{name.lstrip('_')}{method}" if is_private else method
            self.undo.callback(_set_member, kept, key, vars(kept).get(key, _MISSING))
            _set_member(kept, key, vars(made).get(key, _MISSING))
        _point_super_at(kept, made)
        abc.update_abstractmethods(kept)


def _set_member(owner: type, name: str, value: object) -> None:
    if value is not _MISSING:
        type.__setattr__(owner, name, value)
    elif name in vars(owner):
        type.__delattr__(owner, name)


def _point_super_at(kept: type, made: type) -> None:
    """`super()` finds its class in a cell of the method, which decorators may have wrapped."""
    queue: list[Any] = list(vars(made).values())
    seen = set()
    for each in queue:
        if id(each) in seen or isinstance(each, type):
            continue
        seen.add(id(each))
        if not isinstance(each, FunctionType):
            parts = ("__func__", "__wrapped__", "fget", "fset", "fdel", "func")
            is_method = hasattr(type(each), "__get__")
            queue += [getattr(each, part) for part in parts if is_method and hasattr(each, part)]
            continue
        for cell in each.__closure__ or ():
            with suppress(ValueError):  # It is empty.
                if cell.cell_contents is made:
                    cell.cell_contents = kept
                queue.append(cell.cell_contents)


def _imported_by(cells: Iterable[str], before: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The names that an import was the last to bind, and their full names."""
    found: dict[str, str] = {}
    for code in cells:
        if "import" in code or any(name in code for name in found):
            body = CellCode.of(code, str).body
            found.update((n, f"{module}.{n}") for module in body.star_imports for n in before.get(module, ()))
            found.update(body.imports)
            for name, _ in body.assigned:
                found.pop(name, None)
    return {name: full for name, full in found.items() if not name.startswith("__")}


def _rebind(namespace: dict[str, Any], imports: Mapping[str, str], before: Mapping[str, Mapping[str, Any]]) -> None:
    """A function or a class is known by its identity. A constant is not: the user's own 3 is the module's 3."""
    renewed = {
        id(value): vars(sys.modules[module]).get(name, value)
        for module, members in before.items()
        for name, value in members.items()
        if type(value) is FunctionType or issubclass(type(value), type)
        if value.__module__ == module and value.__name__ == name
    }
    for name, value in list(namespace.items()):
        module, _, member = imports.get(name, "").rpartition(".")
        if before.get(module, {}).get(member, _MISSING) is value:
            namespace[name] = vars(sys.modules[module]).get(member, value)
        elif id(value) in renewed:
            namespace[name] = renewed[id(value)]
