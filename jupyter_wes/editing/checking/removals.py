"""The uses and imports of what the edits have removed or renamed."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jupyter_wes.editing.checking.callees import State
from jupyter_wes.editing.checking.comparison import Comparison
from jupyter_wes.editing.checking.findings import Problem, Site
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.values import ANY, OBJECTS, Value
from jupyter_wes.syntax.facts import Expr

_DEFINED = ("module", "class", "function", "namespace")
_HAVE_DEFAULTS = ("__str__", "__repr__", "__format__", "__bool__", "__eq__", "__ne__", "__hash__", "__dir__")
_Node = tuple[Any, ...]


class RemovalCheck:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._then = comparison.then
        self._now = comparison.now
        self._gone_names = set().union(*comparison.gone.values())
        self._has_lost_special_methods = any(name.startswith("__") for name in self._gone_names)
        self._has_lost_files = any(file not in self._now.paths for file in comparison.edited)

    def problems(self, site: Site) -> Iterator[Problem]:
        if site.kind == "implicit":
            yield from self._lost_special_method(site)
            return
        used = site.used
        alternatives = used[1] if used and used[0] == "either" else (used,)
        for expr in alternatives:
            for step in _steps(expr):
                is_written = site.kind == "write" and step is used
                if not is_written and (problem := self._lost(site, step)):
                    yield problem
                    return

    def _lost_special_method(self, site: Site) -> Iterator[Problem]:
        """Python has defaults for some, and tries others in their place."""
        if not self._has_lost_special_methods or self._now.implied.of_use(site.file, site.use):
            return
        former = self._comparison.former(site)
        for implied in self._then.implied.of_use(former.file, former.use) if former else ():
            callee, owner, _ = implied.target
            if callee[0] == "function" and owner and self._now.definition(owner[1]):
                name = self._then.program.shape(callee[1]).short_name
                if name not in _HAVE_DEFAULTS and site.name not in _HAVE_DEFAULTS:
                    yield from filter(None, [self._lost_member(site, owner, name)])

    def _lost(self, site: Site, expr: _Node) -> Problem | None:
        if expr[0] == "import":
            return self._lost_import(site, expr)
        if expr[0] == "inherited":
            with suppress(KeyError):
                if self._now.names.expand(site.file, expr) == expr[3] and expr[2] in self._gone_names:
                    expr = self._then.names.expand(site.file, expr) or expr
        name = expr[-1]
        if name not in self._gone_names:
            return self._never_there(site, expr) if site.kind == "import" and expr[0] == "attr" else None
        if expr[0] == "global":
            holder = _provider(self._then, site.file, name, exported=False)
            if holder and _provider(self._now, site.file, name, exported=False) is None:
                return self._problem(site, holder, name, not _is_open(self._now, site.file))
        if expr[0] not in ("attr", "field"):
            return None
        owners = self._now.types.objects(site.file, expr[1])
        for owner in owners:
            if owner[0] == "module" and owner[1] in self._then.paths:
                holder = _provider(self._then, owner[1], name)
                if holder and not self._module_has(owner, name):
                    return self._problem(site, holder, name, not _is_open(self._now, owner[1]))
            elif owner[0] in (*OBJECTS, "namespace") and (problem := self._lost_member(site, owner, name)):
                return problem
        return self._by_name(site, name) if expr is site.used and (ANY in owners or not owners) else None

    def _module_has(self, module: Value, name: str) -> bool:
        return _provider(self._now, module[1], name) is not None or bool(self._now.names.attribute(module, name))

    def _lost_import(self, site: Site, expr: _Node) -> Problem | None:
        if not (self._has_lost_files or self._now.names.family(site.file) == "java"):
            return None
        if any(v[0] in _DEFINED and v[1] for v in self._now.names.resolve(site.file, expr) or ()):
            return None
        if site.file not in self._then.paths:
            return None
        for value in self._then.names.resolve(site.file, expr) or ():
            if value[0] in _DEFINED and value[1] and not self._now.definition(value[1]):
                was = self._then.program.shape(value[1])
                path = self._then.paths[file_of(value[1])]
                if was.kind != "module":
                    return self._problem(site, self._then.program.parent(value[1]), was.short_name, True)
                if site.kind != "import":
                    return None
                return self._now.problem(site, path, f"{path} no longer exists.", True)
        return None

    def _lost_member(self, site: Site, owner: Value, name: str) -> Problem | None:
        names = self._now.names
        cls = owner[1]
        holder = next((ref for ref in names.lineage(cls) if name in self._comparison.gone.get(ref, ())), None)
        if holder is None or names.member(cls, name, owner[0] == "super") or names.has_field(cls, name):
            return None
        program = self._now.program
        in_subclass = any(cls in names.lineage(program.parent(m))[1:] for m in program.defined(f"m{name}", ("method",)))
        # A subclass or a library's base may still have the name, but after a rename that is not what is meant.
        is_open = names.member(cls, "__getattr__") or (
            (in_subclass or names.has_outside_base(cls)) and not self._comparison.successor(holder, name)
        )
        return self._problem(site, holder, name, not is_open)

    def _by_name(self, site: Site, name: str) -> Problem | None:
        """The receiver is unknown, so ask what the resolver took it for before the edits."""
        former = self._comparison.former(site) or site
        with suppress(KeyError, IndexError):  # New code may name what did not exist then.
            edges = [e for e in self._then.resolver.edges_of_use(former.owner, former.use) if e[0] == "CALLS"]
            for *_, ref, _, _ in edges:
                holder = self._then.program.parent(ref)
                if name in self._comparison.gone.get(holder, ()) and not self._now.names.member(holder, name):
                    return self._problem(site, holder, name, False, "If this means it: ")
        return None

    def _never_there(self, site: Site, expr: _Node) -> Problem | None:
        """A new import of a name that the module lacks. It could be a compiled submodule, or made at run time."""
        if self._now.names.family(site.file) != "python":
            return None
        for module in self._now.names.resolve(site.file, expr[1]) or ():
            if module[0] != "module" or module[1] is None:
                continue
            if not self._module_has(module, expr[2]) and not _is_open(self._now, module[1]):
                was = self._then.names.attribute(module, expr[2]) if module[1] in self._then.paths else ()
                if was or not (self._comparison.former(site) or expr[2].startswith("__")):
                    sentence = f"{self._now.paths[module[1]]} has no {expr[2]}."
                    return self._now.problem(site, expr[2], sentence, bool(was) or module[2] is None)
        return None

    def _problem(self, site: Site, holder: int, name: str, confirmed: bool, opening: str = "") -> Problem:
        was = self._then.program.shape(holder)
        renamed = self._comparison.successor(holder, name)
        owner = self._then.paths[holder] if was.kind == "module" else was.name
        hint = f"; it seems to be {renamed} now" if renamed else ""
        sentence = f"{opening}{owner} no longer has {name}{hint}."
        return self._now.problem(site, name, sentence, confirmed)


def _steps(expr: Expr) -> list[_Node]:
    """`a`, `a.b` and `a.b.c` of `a.b.c`, if `a` is a name or a module. Else the others are sites of their own."""
    steps = []
    while expr and expr[0] in ("attr", "field"):
        steps.append(expr)
        expr = expr[1]
    return [expr, *steps[::-1]] if expr and expr[0] in ("global", "import", "inherited") else steps[:1]


def _starred(state: State, file: int) -> list[Value]:
    """The module itself, and those from which it imports all names."""
    modules: list[Value] = [("module", file)] if file in state.paths else []
    for module in modules:
        if module[0] != "module" or not module[1]:
            continue
        for star in state.program.header(module[1]).stars:
            modules += (v[:2] for v in state.names.resolve(module[1], star) or () if v[:2] not in modules)
    return modules


def _provider(state: State, file: int, name: str, exported: bool = True) -> int | None:
    """The module that gives this one the name."""
    for kind, module, *_ in (value for value in _starred(state, file) if len(value) > 1):
        if kind == "module" and module:
            shape = state.program.shape(module)
            if name in (shape.fields if exported or module != file else shape.names):
                return int(module)
    return None


def _is_open(state: State, file: int) -> bool:
    """Whether a module may have names that cannot be seen."""
    has_unseen_star = any(value[0] != "module" for value in _starred(state, file))
    return (
        has_unseen_star
        or state.names.family(file) in ("r", "julia")
        or "__getattr__" in state.program.shape(file).names
    )
