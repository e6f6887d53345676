"""The calls that Python code makes without writing them: through syntax, through wrappers, and through libraries.

Each is an ordinary target with the arguments that it gets. So the graph draws it, and the check after an edit judges
it, as they do a call that is written out.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from jupyter_wes.graph.resolve.callbacks import SPREAD, Given, Keywords, Methods, Row, callbacks, name_of
from jupyter_wes.graph.resolve.calls import Target
from jupyter_wes.graph.resolve.changes import Mention, file_of
from jupyter_wes.graph.resolve.frameworks import CALLABLES, contents
from jupyter_wes.graph.resolve.inference import Types
from jupyter_wes.graph.resolve.signatures import Call
from jupyter_wes.graph.resolve.values import CLASSES, INSTANCES, Value
from jupyter_wes.syntax.extractor import is_constant
from jupyter_wes.syntax.facts import Expr, Use
from jupyter_wes.syntax.python.implicit import ARITHMETIC

# What Python tries where a class lacks a special method, and with how many arguments.
_INSTEAD: dict[str, Methods] = {
    "__iter__": {"__getitem__": 1},
    "__reversed__": {"__getitem__": 1},
    "__contains__": {"__iter__": 0},
    "__bool__": {"__len__": 0},
    "__format__": {"__str__": 0},
    "__str__": {"__repr__": 0},
    "__ne__": {"__eq__": 1},
    "__int__": {"__index__": 0},
}
_INSTEAD |= {f"__i{name}__": {f"__{name}__": 1} for name in ARITHMETIC.values()}
# What it then asks of the right operand.
_REFLECTED = {
    **{f"__{prefix}{name}__": f"__r{name}__" for name in ARITHMETIC.values() for prefix in ("", "i")},
    **{f"__{a}__": f"__{b}__" for pair in (("lt", "gt"), ("le", "ge")) for a, b in (pair, pair[::-1])},
    "__eq__": "__eq__",
    "__ne__": "__ne__",
}
_NEXT = {"__iter__": "__next__", "__aiter__": "__anext__"}
_AFTER_FIELDS: Methods = {"__attrs_post_init__": 0, "model_post_init": 1}
# Nearly every line has an operand, and few are ours. So in a project whose files define these methods more often than
# this, an operand that takes work to follow is passed over.
_COMMON_METHODS = ("__iter__", "__getitem__", "__len__", "__eq__")
_MOST_DEFINITIONS = 60
_NEVER_CALLED = ("outside", "int", "fn", "import")


class Sureness(Enum):
    """How far the arguments are known."""

    SURE = auto()
    IF_IT_FITTED = auto()  # They are as given, if the function took them before an edit.
    ANY_WILL_DO = auto()  # The library suits them to the signature.
    UNKNOWN = auto()


class Implied(NamedTuple):
    """`calls` are the ways in which the target may be called, of which one has to fit. `by` names what calls it."""

    target: Target
    calls: tuple[Call, ...]
    sureness: Sureness
    by: str = ""


class ImpliedCalls:
    def __init__(self, types: Types, is_thorough: bool = False) -> None:
        self._types = types
        self._names = types.names
        self._program = types.program
        self._is_thorough = is_thorough
        self._table = callbacks()
        self._frameworks = types.calls.frameworks

    def of_use(self, file: int, use: Use) -> list[Implied]:
        kind, _, call = use
        if call is None or kind not in ("call", "implicit", "default") or self._program.family(file) != "python":
            return []
        if kind == "implicit":
            return self._by_syntax(file, call)
        if kind == "default":
            return self._injected(file, call, None)
        return self.by_call(file, call, self._types.calls.targets(file, call))

    def of_argument(self, file: int, call: Call) -> list[Implied]:
        """What becomes of the functions among a call's arguments, also where the call is only a marker."""
        if name_of(call[1]) in callbacks().injectors:
            return self._injected(file, call, None)
        return self.of_use(file, ("call", 0, call))

    # Syntax

    def _by_syntax(self, file: int, call: Call) -> list[Implied]:
        """`call` is of a special method; or, for `raise`, of what may be a class."""
        callee = call[1]
        if callee[0] != "attr" or not callee[2].startswith("__"):
            classes = [Target(value) for value in self._types.objects(file, callee) if value[0] in CLASSES]
            return self._with_consequences(Implied(one, (call,), Sureness.SURE) for one in classes)
        _, receiver, name = callee
        found = self._of_operand(file, receiver, name, len(call[2]))
        if not found and name in _REFLECTED:
            return self._of_operand(file, call[2][0], _REFLECTED[name], 1)
        return found

    def _of_operand(self, file: int, operand: Expr, name: str, count: int) -> list[Implied]:
        if operand is None or not (self._is_thorough or _is_near(operand) or self._names.ask(self._is_small, True)):
            return []
        if not self._names.ask(self._is_defined, False, name):
            return []
        return [one for owner in self._types.objects(file, operand) for one in self._special(owner, name, count)]

    def _is_small(self) -> bool:
        mentions = (Mention.METHOD + name for name in _COMMON_METHODS)
        return not self._program.is_mentioned(*mentions, more_than=_MOST_DEFINITIONS)

    def _is_defined(self, name: str) -> bool:
        """By any class, or else the method that Python tries in its place."""
        return self._program.is_mentioned(Mention.METHOD + name) or any(map(self._is_defined, _INSTEAD.get(name, ())))

    def _special(self, owner: Value, name: str, count: int) -> list[Implied]:
        if owner[0] == "holder":
            return list(self._held(owner, name))
        if owner[0] not in INSTANCES:
            return []
        found = list(self._methods(owner, {name: count}, Sureness.SURE))
        if found and name in _NEXT:
            for iterator in self._types.calls.method_result(owner, name):
                found += self._methods(iterator, {_NEXT[name]: 0}, Sureness.SURE)
        if not found and not self._names.member(owner[1], name) and (instead := _INSTEAD.get(name)):
            [(other, given)] = instead.items()
            return self._special(owner, other, given if isinstance(given, int) else count)
        return found

    # Calls

    def by_call(self, file: int, call: Call, targets: list[Target]) -> list[Implied]:
        """What a call that is written out leads to, besides its `targets`."""
        name = name_of(call[1])
        table = self._table
        found: list[Implied] = []
        for target in targets:
            if target.callee[0] not in ("unknown", "outside") or name in table.starting:
                found += self._behind(target, call, name)
        if name == "__init__" and call[1][0] == "attr" and call[1][1] and call[1][1][0] == "super":
            bases = self._names.bases(file | call[1][1][1])  # Its arguments go to the library's class.
            name = next((base[1] for base in bases if base[0] == "outside"), name)
            call = ("call", ("outside", name), *call[2:])
        if name in table.taking and name not in table.injectors and all(t.callee[0] not in CALLABLES for t in targets):
            found += self._handed_over(file, call)
        return self._with_consequences(found) if found else found

    def _handed_over(self, file: int, call: Call) -> list[Implied]:
        """What a library calls of that which it is given."""
        table = callbacks()
        name = name_of(call[1])
        found = [one for row in table.functions.get(name, ()) for one in self._called_back(file, call, row, name)]
        if role := table.takers.get(name):
            methods = table.roles[role]["handed"]
            for value in self._frameworks.handed(file, call):
                found += self._methods(value, methods, Sureness.IF_IT_FITTED, name)
        return found

    def injected(self, function: int) -> list[Implied]:
        """What a library calls before a function, because its decorators or annotations ask for it."""
        file = file_of(function)
        found = [one for expr in self._program.shape(function).decorators for one in self._injected(file, expr, None)]
        for _, declared, _, _ in self._program.typed_parameters(function):
            annotations = [(file, declared)]
            if declared and declared[0] in ("global", "attr"):  # It may be an alias.
                aliases = (v for v in self._names.resolve(file, declared) or () if v[0] == "variable")
                annotations = [(file_of(ref), self._names.variable_expr(ref, name)) for _, ref, name in aliases]
            for home, annotation in annotations:
                for extra in annotation[2][1:] if annotation and annotation[0] == "item" else ():
                    found += self._injected(home, extra, annotation and annotation[2][0])
        return found

    def _injected(self, file: int, expr: Expr, declared: Expr) -> list[Implied]:
        """An injector without an argument stands for the parameter's own type."""
        calls = (call if call[2] or call[3] else (*call[:2], (declared,), ()) for call in _injections(expr))
        return self._with_consequences(one for call in calls for one in self._handed_over(file, call))

    def _with_consequences(self, implied: Iterable[Implied]) -> list[Implied]:
        """A callback may itself be a partial, a decorated function or a dataclass."""
        found = list(implied)
        for one in found:
            for further in self._behind(one.target, one.calls[-1], ""):
                sureness = max(one.sureness, further.sureness, key=lambda sureness: sureness.value)
                further = further._replace(sureness=sureness, by=one.by or further.by)
                if all(further.target != other.target for other in found):
                    found.append(further)
        return [one for one in found if one.target.callee[0] != "partial"]

    def _behind(self, target: Target, call: Call, name: str) -> Iterable[Implied]:
        callee, owner, is_method = target
        kind = callee[0]
        if kind == "function":
            is_wrapped = self._program.shape(callee[1]).decorators and not _is_passed_in(call[1])
            return self._wrappers(target, call) if is_wrapped else ()
        if kind in CLASSES:
            return self._construction(callee, call)
        if kind == "partial":
            _, function, bound = callee
            keywords = tuple(dict((*bound[3], *call[3])).items())
            return [Implied(Target(function), (("call", None, (*bound[2], *call[2]), keywords),), Sureness.SURE)]
        if kind == "holder":
            return self._held(callee, "__call__")
        if kind == "list":  # No list can be called, so it is a library's container that has been appended to.
            return self._held(("holder", "layer", contents((callee,))), "__call__")
        if kind in INSTANCES:
            return self._inherited(callee, "__call__", call)
        if owner is None or is_method or name not in callbacks().starting:
            return ()
        if owner[0] == "holder":
            return self._held(owner, name)
        if owner[0] in CLASSES:
            return self._inherited(owner, f"cls.{name}", call)
        return self._inherited(owner, name, call) if owner[0] in INSTANCES else ()

    def _wrappers(self, target: Target, call: Call) -> list[Implied]:
        """A call of a decorated function lands in what the decorator returned."""
        function = target.callee[1]
        shape = self._program.shape(function)
        is_plain = shape.kind == "function" or "staticmethod" in shape.flags
        is_bound = (
            target.is_method and target.owner and (target.owner[0] not in CLASSES or "classmethod" in shape.flags)
        )
        first: tuple[Expr, ...] = () if is_plain else (None,) if is_bound else (SPREAD,)
        given = ("call", None, (*first, *call[2]), call[3])
        found = self._types.calls.wrappers(function)
        return [Implied(Target(wrapper), (given,), Sureness.IF_IT_FITTED) for wrapper in found]

    def _construction(self, cls: Value, call: Call) -> list[Implied]:
        methods = self._names.ask(self._construction_methods, {}, cls[1])
        found = list(self._methods(("instance", cls[1], ()), methods, Sureness.SURE)) if methods else []
        for method in self._names.methods(cls[1], "__new__"):
            found.append(Implied(Target(("function", method), cls, True), (call,), Sureness.ANY_WILL_DO))
        return found

    def _construction_methods(self, cls: int) -> Methods:
        """What a constructor that is made from the fields calls at its end."""
        methods = {name: given for name, given in _AFTER_FIELDS.items() if self._has(cls, name)}
        if self._has(cls, "__post_init__") and not self._has_own_constructor(cls):
            lineage = self._names.lineage(cls)
            fields = {
                n: self._program.bound(c, n)[0] for c in lineage[::-1] for n in self._program.interface_members(c)
            }
            methods["__post_init__"] = sum(map(_is_init_only, fields.values()))
        return methods

    def _has(self, cls: int, name: str) -> bool:
        return self._is_defined(name) and bool(self._names.methods(cls, name))

    def _has_own_constructor(self, cls: int) -> bool:
        """Whether the nearest class that is decorated, or has an `__init__`, has one."""
        for holder in self._names.lineage(cls):
            if "__init__" in self._program.interface_members(holder):
                return True
            if self._program.shape(holder).decorators:
                return False
        return False

    def _inherited(self, owner: Value, name: str, call: Call) -> Iterable[Implied]:
        methods = callbacks().inherited.get(name)
        if not methods or self._names.member(owner[1], name) or not self._frameworks.has_library_base(owner[1]):
            return ()
        by = name.removeprefix("cls.").strip("_")
        return self._methods(("instance", owner[1], ()), methods, Sureness.IF_IT_FITTED, by, call)

    def _held(self, holder: Value, name: str) -> Iterator[Implied]:
        _, role, held = holder
        methods = callbacks().roles[role].get(name, {})
        for value in held:
            yield from self._methods(value, methods, Sureness.IF_IT_FITTED)

    def _methods(
        self, owner: Value, methods: Methods, sureness: Sureness, by: str = "", call: Call | None = None
    ) -> Iterator[Implied]:
        """Those of `methods` that an object has. `call` is what one that gets the "same" arguments gets."""
        for pattern, given in methods.items():
            calls = (call,) if call and given == "same" else _calls(given)
            how = Sureness.ANY_WILL_DO if given == "any" else sureness
            if pattern == "__call__" and owner[0] not in CLASSES:
                yield Implied(Target(owner), calls, how, by)
            elif owner[0] in INSTANCES:
                for name in self._matching(owner[1], pattern):
                    for method in self._names.methods(owner[1], name):
                        yield Implied(Target(("function", method), owner, True), calls, how, by)

    def _matching(self, cls: int, pattern: str) -> list[str]:
        if "*" not in pattern:
            return [pattern]
        names = (name for holder in self._names.lineage(cls) for name in self._program.interface_members(holder))
        return [name for name in dict.fromkeys(names) if fnmatchcase(name, pattern)]

    def _called_back(self, file: int, call: Call, row: Row, name: str) -> Iterator[Implied]:
        sureness = Sureness.IF_IT_FITTED if row.varies else Sureness.SURE
        if row.given in (None, "any"):
            sureness = Sureness.ANY_WILL_DO if row.given else Sureness.UNKNOWN
        for place, function in row.functions(call):
            for target in self._callables(file, function):
                yield Implied(target, _calls(row.given, *row.passed_on(call, place)), sureness, name)

    def _callables(self, file: int, expr: Expr) -> Iterator[Target]:
        if expr is None or expr[0] in _NEVER_CALLED:
            return
        for target in self._types.calls.targets(file, ("call", expr, (), ())):
            if target.callee[0] in CALLABLES:
                yield target
            elif target.callee[0] != "holder":
                yield from map(Target, contents((target.callee,)))


def _calls(given: Given | None, arguments: tuple[Expr, ...] = (), keywords: Keywords = ()) -> tuple[Call, ...]:
    if given is None or isinstance(given, str):
        return (("call", None, (*arguments, SPREAD), (*keywords, ("**", None))),)
    counts = [given] if isinstance(given, int) else given
    return tuple(("call", None, (None,) * count + arguments, keywords) for count in counts)


def _injections(expr: Expr) -> Iterator[Call]:
    """`Depends(f)` itself, or those in `route(dependencies=[Depends(f)])`."""
    if expr and expr[0] == "call" and name_of(expr[1]) in callbacks().injectors:
        yield expr
    elif expr and expr[0] == "call":
        for _, value in expr[3]:
            for item in value[1] if value and value[0] in ("list", "tuple") else ():
                yield from _injections(item)


def _is_near(operand: Expr) -> bool:
    """Whether it is declared, a module's, or just made, so that its class is quickly found."""
    if operand is None:
        return False
    if operand[0] == "call":
        return operand[1] is not None and (operand[1][0] in ("def", "cls") or name_of(operand[1])[:1].isupper())
    return operand[0] in ("self", "typed", "global") or (operand[0] == "attr" and is_constant(operand))


def _is_passed_in(callee: Expr) -> bool:
    """A decorator's own wrapper calls the function so, and gets it bare."""
    return callee is not None and callee[0] == "param"


def _is_init_only(field: Expr) -> bool:
    declared = field[1] if field and field[0] == "typed" else None
    return name_of(declared[1] if declared and declared[0] == "item" else declared) == "InitVar"
