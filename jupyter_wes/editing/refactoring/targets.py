"""Which symbol the user means, and which others must keep the same name as it: its family of overrides."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from jupyter_wes.base.errors import SymbolError
from jupyter_wes.editing.refactoring.project import Project
from jupyter_wes.graph.resolve.changes import ABSENT, file_of
from jupyter_wes.syntax.extractor import alternatives
from jupyter_wes.syntax.facts import FUNCTION_KINDS, MODULE, TYPE_KINDS, Definition, Expr

_CANDIDATES_LISTED = 20


class Sort(Enum):
    """Where a name could mean several, the earlier sort wins."""

    DEFINITION = auto()
    VARIABLE = auto()
    FIELD = auto()
    PARAMETER = auto()
    LOCAL = auto()


@dataclass(frozen=True)
class Target:
    """`name`, as the module, class or function `holder` binds it. `scope` is the holder's name; a module has none."""

    path: str
    scope: str
    name: str
    sort: Sort
    holder: int

    @property
    def dotted(self) -> str:
        return f"{self.scope}.{self.name}" if self.scope else self.name

    @property
    def full_name(self) -> str:
        return f"{self.path}::{self.dotted}"


def last_name(symbol: str) -> str:
    return re.split(r"\.|::", symbol.strip().removesuffix("()"))[-1]


def find_target(project: Project, symbol: str) -> Target:
    """`symbol` is written as for `wes callers`, and may also be a module's variable, a field or a parameter."""
    path, _, dotted = symbol.strip().removesuffix("()").rpartition("::")
    path = "/" + path.replace("\\", "/").removeprefix("./")
    found = [t for t in candidates(project, last_name(symbol)) if path == "/" or f"/{t.path}".endswith(path)]
    found = [t for t in found if f"/{t.path}" == path] or found
    found = [t for t in found if _is_named(t, dotted)]
    if path != "/":
        found = [t for t in found if t.dotted == dotted] or found
    if not found:
        project.graph.find(symbol)  # Its error suggests names that are close.
        raise SymbolError(f"{symbol} is not a function, method, class, parameter or variable.")
    best = min(t.sort.value for t in found)
    found = list({t.full_name: t for t in found if t.sort.value == best}.values())
    found.sort(key=lambda t: bool(project.graph.pairs.notebooks_of(t.path)))
    homes = Family(project, found[0]).homes if len(found) > 1 else set()
    if any((t.path, t.scope) not in homes for t in found[1:]):
        rows = [f"  {t.full_name}" for t in found[:_CANDIDATES_LISTED]]
        if len(found) > len(rows):
            rows.append(f"  and {len(found) - len(rows)} more")
        raise SymbolError("\n".join([f"{symbol} is ambiguous. Name one of:", *rows]))
    return found[0]


def candidates(project: Project, name: str) -> Iterator[Target]:
    """All that the facts know by that name. They do not know local variables."""
    for path in project.holding(name):
        if (facts := project.facts(path)) is None:
            continue
        file = project.files[path]
        defined = {d.parent for d in facts.named.get(name, ()) if d.kind not in ("variable", "cell", "module")}
        is_variable = any(d.kind == "variable" for d in facts.named.get(name, ()))
        for key, holder in facts.definitions.items():
            sort = Sort.DEFINITION if key in defined else None
            if sort is None and facts.family == "python":
                sort = Sort.VARIABLE if key == MODULE and is_variable else _sort_in(holder, name)
            if sort:
                yield Target(path, "" if key == MODULE else holder.name, name, sort, file | key)


def _sort_in(holder: Definition, name: str) -> Sort | None:
    if holder.kind == "module" and name in holder.names:
        values = alternatives(holder.names[name])
        return None if any(_is_import(value, name) for value in values) else Sort.VARIABLE
    if holder.kind in TYPE_KINDS and (name in holder.names or name in holder.fields):
        return Sort.FIELD
    return Sort.PARAMETER if has_parameter(holder, name) else None


def _is_import(value: Expr, name: str) -> bool:
    if value and value[0] == "attr" and value[2] == name:
        value = value[1]
    return value is not None and value[0] == "import"


def has_parameter(function: Definition, name: str) -> bool:
    return any(parameter[0] == name for parameter in function.parameters)


def _is_named(target: Target, dotted: str) -> bool:
    """By the end of its name, or by its name behind its module or packages. A parameter needs its function."""
    if target.sort == Sort.PARAMETER and "." not in dotted:
        return False
    for own in (target.dotted, target.dotted.replace(".__init__.", ".")):
        prefix = dotted.removesuffix(f".{own}")
        modules = iter(re.split(r"[/.]", target.path))
        if f".{own}".endswith(f".{dotted}") or (prefix != dotted and all(p in modules for p in prefix.split("."))):
            return True
    return False


class Family:
    """All the holders of a target: the classes that share a member, or the functions that share a parameter."""

    def __init__(self, project: Project, target: Target) -> None:
        self._project = project
        self._program = project.state.program
        self._lineage = project.state.names.lineage
        self.target = target
        self.holder = self._program.shape(target.holder)
        self.is_member = self.holder.kind in TYPE_KINDS
        self.is_local = self.holder.kind in FUNCTION_KINDS
        self.is_constructor = self.holder.short_name == "__init__"

    @cached_property
    def homes(self) -> set[tuple[str, str]]:
        """The path and the name of each scope whose binding is renamed."""
        holders = self.classes if self.is_member else set()
        if self.target.sort == Sort.PARAMETER:
            holders = {ref for ref in self.functions if has_parameter(self._program.shape(ref), self.target.name)}
        found = {(self._program.path(ref), self._program.shape(ref).name) for ref in holders}
        paths = [self.target.path, *self._project.graph.pairs.others(self.target.path)]
        return found | {(path, self.target.scope) for path in paths}

    @cached_property
    def classes(self) -> set[int]:
        return self._sharing(self.target.holder, self.target.name)

    @cached_property
    def relatives(self) -> set[int]:
        """Each class that an object with the member may be declared as."""
        return {base for cls in self.classes for below in self._below(cls) for base in self._lineage(below)}

    @cached_property
    def functions(self) -> set[int]:
        """The parameter's function and its overrides. A constructor owes its base's parameters nothing."""
        if self.holder.kind != "method" or self.is_constructor:
            return self.redefinitions(self.target.holder)
        name = self.holder.short_name
        classes = self._sharing(self._program.parent(self.target.holder), name)
        return {method for cls in classes for method in self.methods_of(cls, name)}

    def methods_of(self, cls: int, name: str) -> list[int]:
        facts = self._project.state.facts(file_of(cls))
        named = [file_of(cls) | d.key for d in facts.named.get(name, ())] if facts else []
        return [ref for ref in named if self._program.parent(ref) == cls]

    def holds(self, cls: int, name: str) -> bool:
        return self._program.bound(cls, name) != (ABSENT, ABSENT)

    def is_inherited(self, cls: int) -> bool:
        """Whether `super()` in that class can reach the member in another."""
        orders = map(self._lineage, self._below(cls))
        return any(cls in order and not self.classes.isdisjoint(order[order.index(cls) + 1 :]) for order in orders)

    def _sharing(self, cls: int, name: str) -> set[int]:
        """Two classes share a name if one class inherits it from both, or if one stands in for the other."""
        found = self.redefinitions(cls)
        pending = list(found)
        for current in pending:
            near = {base for below in self._below(current) for base in self._lineage(below)}
            for symbol in filter(None, map(self._project.graph.symbol, self.methods_of(current, name))):
                links = self._project.graph.overridden(symbol)
                bases = self._standing([link.symbol.id for link in links if link.confidence != "guess"])
                near.update(map(self._program.parent, bases))
            added = {ref for ref in near - found if self.holds(ref, name)}
            found |= added
            pending += added
        return found

    def _below(self, cls: int) -> list[int]:
        symbol = self._project.graph.symbol(cls)
        links = self._project.graph.implementations(symbol) if symbol else []
        stored = self._standing([link.symbol.id for link in links if link.confidence != "guess"])
        return [cls, *stored, *(other for other in self._nearby_classes if cls in self._lineage(other)[1:])]

    @cached_property
    def _nearby_classes(self) -> list[int]:
        """The stored graph does not know those of unsaved text."""
        files = [self._project.files[path] for path in self._project.newer if path in self._project.files]
        definitions = (item for file in files for item in self._project.state.definitions(file).items())
        return [ref for ref, definition in definitions if definition.kind in TYPE_KINDS]

    def _standing(self, refs: list[int]) -> list[int]:
        return [ref for ref in refs if self._project.state.definition(ref)]

    def redefinitions(self, ref: int) -> set[int]:
        """Itself too, and those in the copies of its file."""
        own = self._program.shape(ref)
        paths = self._project.graph.pairs.others(self._program.path(ref))
        files = [file_of(ref), *filter(None, map(self._project.files.get, paths))]
        others = (item for file in files for item in self._project.state.definitions(file).items())
        return {other for other, d in others if (d.name, d.kind) == (own.name, own.kind)}
