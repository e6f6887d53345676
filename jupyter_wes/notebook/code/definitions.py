"""The definitions of the user's modules, and which of them some names lead to. It imports none of those modules."""

import ast
import copy
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from jupyter_wes.notebook.code import calls
from jupyter_wes.notebook.code.bodies import Body, digest_of, parse_quietly, root_of
from jupyter_wes.notebook.code.cell_code import CellCode, read_body
from jupyter_wes.notebook.code.effects import Names, Reach
from jupyter_wes.notebook.code.meanings import MAKERS
from jupyter_wes.notebook.journal import ABSENT, Act, Kind, Subject, Value

TOP_LEVEL = ""  # The name of all that a module does besides defining.
ALL = "*"  # The name of the list of a module's names, and after a class's name, of its methods.
UNREADABLE = Value("does not parse")

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(eq=False)
class Definition:
    """All the statements that make one name. Those of a class are without its methods."""

    statements: list[ast.stmt] = field(default_factory=list)
    methods: list[str] | None = None

    @cached_property
    def digest(self) -> str:
        special = sorted(name for name in self.methods or () if name.startswith("__"))
        return digest_of(self.statements, " ".join(special))

    @cached_property
    def body(self) -> Body:
        """What runs when the module loads."""
        return read_body(self.statements)

    @cached_property
    def functions(self) -> list[Body]:
        """What runs when it is called."""
        found = [each for bodies in self.body.definitions.values() for each in bodies]
        return found + [each for body in found for bodies in (body.methods or {}).values() for each in bodies]

    @property
    def is_code(self) -> bool:
        return all(isinstance(statement, (*_FUNCTIONS, ast.ClassDef)) for statement in self.statements)

    @cached_property
    def decorators(self) -> list[str]:
        listed = (each for statement in self.statements for each in getattr(statement, "decorator_list", ()))
        return [ast.unparse(each).partition("(")[0] for each in listed]

    @property
    def has_class_hook(self) -> bool:
        """Whether code runs when it or a subclass is defined, and may note that class somewhere."""
        keywords = (each for statement in self.statements for each in getattr(statement, "keywords", ()))
        has_metaclass = any(each.arg == "metaclass" and "ABCMeta" not in ast.unparse(each) for each in keywords)
        return has_metaclass or "__init_subclass__" in (self.methods or ())

    @property
    def bases(self) -> list[str]:
        return [base for body in self.functions for base in body.bases]


class Source:
    """One text of a module. If it does not parse, it has no definitions."""

    def __init__(self, text: bytes) -> None:
        self.definitions: dict[str, Definition] = {}
        self.tree: ast.Module | None = None
        self.body = Body()  # Without its functions and classes, which are read only if they are reached.
        self._reaches: dict[Body, Reach] = {}
        try:
            tree = parse_quietly(text)
            statements = [each for each in tree.body if not _is_only_for_scripts(each)]
            self.body = read_body([each for each in statements if not isinstance(each, (*_FUNCTIONS, ast.ClassDef))])
        except (SyntaxError, ValueError, RecursionError):
            return
        self.tree = tree
        self.definitions[TOP_LEVEL] = Definition()
        for statement in statements:
            self._add(statement)

    @staticmethod
    @lru_cache(maxsize=1024)
    def of(text: bytes) -> "Source":
        return Source(text)

    @cached_property
    def digest(self) -> str | None:
        return digest_of(self.tree.body) if self.tree else None

    def value(self, name: str) -> Value:
        if self.tree is None:
            return UNREADABLE
        if name.endswith(ALL):
            prefix = name.removesuffix(ALL)
            listed = (each for each in self.definitions if each.startswith(prefix) and "." not in each[len(prefix) :])
            return Value(digest_of([], " ".join(sorted(listed))))
        return Value(self.definitions[name].digest) if name in self.definitions else ABSENT

    def acts_of(self, name: str) -> set[Act]:
        """When it is called, or for the top level, when that runs."""
        owner, _, method = name.partition(".")
        bodies = [self._whole] if name == TOP_LEVEL else self.definitions[name].functions
        if method:  # As a part of its class, it knows what `self` holds.
            classes = self._whole.definitions.get(owner, ())
            bodies = [each for body in classes for each in (body.methods or {}).get(method, ())]
        return {act for body in bodies for act in self._look(body).acts}

    @property
    def top_level(self) -> Reach:
        return self._look(self._whole)

    def is_registry(self, definition: Definition) -> bool:
        """Whether it notes somewhere the functions that it decorates."""
        return not definition.is_code or any(self._look(body).changes for body in definition.functions)

    def _look(self, body: Body) -> Reach:
        if body not in self._reaches:
            self._reaches[body] = self._names.look(body)
        return self._reaches[body]

    @cached_property
    def _whole(self) -> Body:
        return read_body([each for each in self.tree.body if not _is_only_for_scripts(each)] if self.tree else [])

    @cached_property
    def _names(self) -> Names:
        names = Names()
        names.follow(CellCode("", self._whole))
        return names

    def _add(self, statement: ast.stmt) -> None:
        if isinstance(statement, _FUNCTIONS):
            self._define(statement.name, statement)
        elif isinstance(statement, ast.ClassDef):
            self._add_class(statement)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                single = copy.copy(statement)
                single.names = [alias]
                is_for_all = alias.name == "*" or getattr(statement, "module", "") == "__future__"
                self._define(TOP_LEVEL if is_for_all else alias.asname or root_of(alias.name), single)
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            self._define("__doc__", statement)
        else:
            body = read_body([statement])
            touched = {root_of(chain) for chain in (*body.stores, *(c.chain for c in body.calls if c.is_statement))}
            own = {name for name in touched if self._is_constant(name)}
            is_more = bool(touched - own - body.binds) or not (own or body.binds or body.deletes)
            for name in {*body.binds, *body.deletes, *own, *([TOP_LEVEL] if is_more else [])}:
                self._define(name, statement)

    def _is_constant(self, name: str) -> bool:
        is_defined = name != TOP_LEVEL and name in self.definitions and name not in self.body.imports
        return is_defined and not self.definitions[name].is_code

    def _add_class(self, statement: ast.ClassDef) -> None:
        methods = [each for each in statement.body if isinstance(each, _FUNCTIONS)]
        others = [each for each in statement.body if not isinstance(each, _FUNCTIONS)]
        named = {node.id for each in others for node in ast.walk(each) if isinstance(node, ast.Name)}
        shell = copy.copy(statement)
        shell.body = others + [each for each in methods if each.name in named]  # As in `__radd__ = add`.
        self._define(statement.name, shell).methods = list(dict.fromkeys(each.name for each in methods))
        for method in methods:
            self._define(f"{statement.name}.{method.name}", method)

    def _define(self, name: str, statement: ast.stmt) -> Definition:
        definition = self.definitions.setdefault(name, Definition())
        definition.statements.append(statement)
        return definition


def _is_only_for_scripts(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), orelse=[]):
            return True
    return False


class Module(NamedTuple):
    """A folder without an `__init__.py` has no file."""

    name: str
    file: str
    source: Source

    def absolute(self, imported: str) -> str:
        rest = imported.lstrip(".")
        if rest == imported:
            return imported
        parts = self.name.split(".") + ([""] if self.file.endswith("__init__.py") else [])
        return ".".join([*parts[: -(len(imported) - len(rest))], *([rest] if rest else [])])

    def imported(self) -> set[str]:
        """The full names in its imports, at its top level."""
        return {self.absolute(name) for name in self.source.body.modules}


class Place(NamedTuple):
    """The name is None for the module itself. `rest` is what the dotted name goes on with."""

    module: Module
    name: str | None
    rest: tuple[str, ...] = ()

    @property
    def definition(self) -> Definition | None:
        return self.module.source.definitions.get(self.name) if self.name is not None else None


class Walk:
    """Gathers what some names lead to. `find` gives a module of the user's by its name, and None for any other.

    A method is reached if its class is, and any code on the way has its name as an attribute.
    """

    def __init__(
        self,
        find: Callable[[str], Module | None],
        attributes: Collection[str] = (),
        only_calls: bool = False,
        enters: bool = True,
    ) -> None:
        """With `only_calls`, it leaves out what made the constants. Unless it `enters`, it leaves out top levels."""
        self.find = lru_cache(maxsize=None)(find)
        self.attributes = set(attributes)
        self.only_calls = only_calls
        self.enters = enters
        self.found: dict[Subject, Value] = {}
        self.followed: dict[tuple[str, str], Place] = {}
        self._entered: set[str] = set()
        self._classes: dict[tuple[str, str | None], Place] = {}
        self._queue: list[Place] = []
        self._used: set[tuple[str, str]] = set()  # A module's name, and a dotted name in it.
        self._families: dict[tuple[str, str | None], list[Place]] = {}

    def use(self, full_name: str) -> None:
        for place in self._locate(full_name):
            self.use_place(place)

    def use_instance(self, full_name: str) -> None:
        """Of that class, or else of a class that that function names."""
        for place in self._locate(full_name):
            functions = place.definition.functions if place.definition and place.definition.methods is None else []
            named = (each for body in functions for name in body.reads for each in self._within(place.module, [name]))
            for each in (place, *named):
                if each.definition and each.definition.methods is not None:
                    self._follow(each)

    def use_import(self, full_name: str) -> None:
        """To import a function or a class is not to run it."""
        name = full_name.removesuffix(".*")
        for place in self._locate(name):
            for each in self._everything(place.module) if name != full_name else [place]:
                if each.definition is None or each.definition.is_code:
                    self._note(each)
                else:
                    self.use_place(each)

    def use_place(self, place: Place) -> None:
        if place.name is None:  # The module itself is handed on, and anything in it may be used.
            for each in self._everything(place.module):
                self.use_place(each)
            return
        self._follow(place)
        if place.definition and place.definition.methods is not None:
            self.attributes.update(place.rest)
            for relative in self._family(place):
                for name in MAKERS:
                    if name in ((relative.definition and relative.definition.methods) or ()):
                        self._follow(Place(relative.module, f"{relative.name}.{name}"))

    def use_body(self, module: Module, body: Body, skipped: Collection[str] = ()) -> None:
        self.attributes |= body.attributes
        for dotted in body.uses.keys() - skipped:
            root, *rest = dotted.split(".")
            if root in body.imports:
                self.use(".".join([module.absolute(body.imports[root]), *rest]))
            elif root not in body.local_names and (module.name, dotted) not in self._used:
                self._used.add((module.name, dotted))
                for place in self._within(module, [root, *rest], is_global=True):
                    self.use_place(place)
        if body.reads_unknown:
            self.use_place(Place(module, None))

    def finish(self) -> dict[Subject, Value]:
        attribute_counts: dict[tuple[str, str | None], int] = {}  # When each class was last looked at.
        while self._queue:
            while self._queue:
                self._expand(self._queue.pop())
            for key, place in list(self._classes.items()):
                if attribute_counts.get(key) != len(self.attributes):
                    attribute_counts[key] = len(self.attributes)
                    self._follow_methods(place)
        return self.found

    def enter(self, module: Module) -> None:
        """What its import does besides defining."""
        if module.name in self._entered or not self.enters:
            return
        self._entered.add(module.name)
        self._follow(Place(module, TOP_LEVEL))
        for name in module.imported():
            self._module_of(name)
        # What it only looks at on the way is not reached.
        onlooker = Walk(self.find, enters=False)
        for name, definition in module.source.definitions.items():
            may_be = "." not in name and (definition.decorators or definition.methods is not None)
            if may_be and onlooker.is_registered(Place(module, name)):
                self.use_place(Place(module, name))

    def is_registered(self, place: Place) -> bool:
        """Whether to define it is to note it somewhere. A reload then makes it anew, which its instances miss."""
        for dotted in place.definition.decorators if place.definition else ():
            for each in self._within(place.module, dotted.split("."), is_global=True):
                if each.definition and (each.rest or each.module.source.is_registry(each.definition)):
                    return True
        return any(each.definition and each.definition.has_class_hook for each in self._family(place))

    def _note(self, place: Place) -> None:
        if place.name is not None and place.module.file:
            self.found[Subject(Kind.CODE, place.name, place.module.file)] = place.module.source.value(place.name)

    def _follow(self, place: Place) -> None:
        key = (place.module.name, place.name or "")
        if key not in self.followed:
            self.followed[key] = place
            self._note(place)
            self._queue.append(place)

    def _expand(self, place: Place) -> None:
        if (definition := place.definition) is None:
            return
        body = definition.body
        called = {call.chain for call in body.calls} if self.only_calls and not definition.is_code else set()
        self.use_body(place.module, body, skipped={*called, *definition.bases})
        for chain in called:
            self.use_instance(f"{place.module.name}.{chain}")
        for function in definition.functions:
            self.use_body(place.module, function)
        if definition.methods is not None:
            self._classes[place.module.name, place.name] = place

    def _family(self, start: Place) -> list[Place]:
        """A class and its bases."""
        if known := self._families.get((start.module.name, start.name)):
            return known
        family = [start._replace(rest=())]
        for place in family:
            for base in place.definition.bases if place.definition else ():
                found = self._within(place.module, base.removesuffix("[]").split("."), is_global=True)
                family += [each for each in found if each not in family]
        self._families[start.module.name, start.name] = family
        return family

    def _follow_methods(self, start: Place) -> None:
        family = self._family(start)
        definitions = [place.definition for place in family if place.definition]
        bases = [base for each in definitions for base in each.bases if base not in ("object", "ABC", "abc.ABC")]
        has_library_base = len(set(bases)) >= len(family)  # That may call any method.
        is_open = ALL in self.attributes or has_library_base or self.is_registered(start)
        names = {name for each in definitions for name in each.methods or ()} - set(MAKERS)
        wanted = [name for name in names if is_open or name in self.attributes or calls.is_called_unnamed(name)]
        for place in family:
            self._follow(place)
            for name in [*wanted, ALL] if is_open else wanted:  # Also where it is absent: it may be overridden later.
                self._follow(Place(place.module, f"{place.name}.{name}"))

    def _everything(self, module: Module, seen: tuple[str, ...] = ()) -> Iterable[Place]:
        yield Place(module, ALL)
        for name in module.source.definitions:
            if "." not in name and name not in (TOP_LEVEL, "__doc__"):
                yield from (place for place in self._within(module, [name]) if place.name is not None)
        for name in module.source.body.star_imports:
            if (other := self.find(module.absolute(name))) and other.name not in seen:
                yield from self._everything(other, (*seen, module.name))

    def _module_of(self, full_name: str) -> tuple[Module | None, list[str]]:
        """The innermost, and the rest of the name. A package's `from .f import f` hides its module `f`."""
        first, *rest = full_name.split(".")
        module = self.find(first)
        while module:
            self.enter(module)
            if not rest or not (inner := self.find(f"{module.name}.{rest[0]}")):
                break
            if (
                len(rest) == 1
                and module.absolute(module.source.body.imports.get(rest[0], "")) == f"{inner.name}.{rest[0]}"
            ):
                break
            module, rest = inner, rest[1:]
        return module, rest

    def _locate(self, full_name: str, depth: int = 0) -> list[Place]:
        module, rest = self._module_of(full_name)
        return self._within(module, rest, depth=depth) if module else []

    def _within(self, module: Module, path: list[str], is_global: bool = False, depth: int = 0) -> list[Place]:
        """Where a dotted name of that module is defined. The imports on the way are noted."""
        if not path:
            return [Place(module, None)]
        if depth > 20:  # Imports that go round in a circle.
            return []
        name, *rest = path
        source, place = module.source, Place(module, name, tuple(rest))
        if name in source.body.imports:
            self._note(place)
            statements = place.definition.statements if place.definition else []
            is_more = not all(isinstance(each, ast.Import | ast.ImportFrom) for each in statements)
            target = ".".join([module.absolute(source.body.imports[name]), *rest])
            return self._locate(target, depth + 1) + ([place] if is_more else [])
        if name in source.definitions:
            return [place]
        if not is_global:  # A cell that has failed for want of it is out of date once it is there.
            self._note(place)
        others = filter(None, (self.find(module.absolute(each)) for each in source.body.star_imports))
        found = [each for other in others for each in self._within(other, path, True, depth + 1)]
        return found or (
            [Place(module, "__getattr__")] if "__getattr__" in source.definitions and not is_global else []
        )
