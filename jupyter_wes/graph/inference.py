"""Evaluates the expressions of Python facts to values, across files, without running anything."""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from jupyter_wes.graph import library
from jupyter_wes.graph.modules import Modules
from jupyter_wes.graph.values import OUTSIDE, UNKNOWN, Ref, Value, Values, elements, item_at, union
from jupyter_wes.syntax.facts import END, Binding, Definition, Expr, FileFacts

_MAX_DEPTH = 24  # Chains of assignments and calls that are followed; keeps clear of the recursion limit.
_PROPERTIES = frozenset({"property", "cached_property", "abstractproperty", "setter", "getter", "deleter"})
INSTANCES = ("instance", "self")
CLASSES = ("class", "cls")


def is_property(definition: Definition) -> bool:
    return not _PROPERTIES.isdisjoint(definition.decorators)


def reaching(bindings: list[Binding], position: int) -> list[Binding]:
    """The bindings that may be in force at `position`: back to the last one that surely ran."""
    found = []
    for binding in sorted(bindings, key=lambda b: b.position)[::-1] if len(bindings) > 1 else bindings:
        if binding.position > position or (binding.kind == "narrowed" and position >= binding.until):
            continue
        found.append(binding)
        if position < binding.until:
            break
    return found


class Inference:
    def __init__(self, files: Mapping[str, FileFacts], modules: Modules) -> None:
        self.files = files
        self.modules = modules
        self._known: dict[tuple[Any, ...], Any] = {}
        self._depth = 0

    def definition(self, ref: Ref) -> Definition:
        return self.files[ref[0]].definitions[ref[1]]

    def evaluate(self, scope: Ref, expr: Expr) -> Values:
        match expr:
            case ("name", name, position):
                return self._name(scope, name, position)
            case ("attr", owner, name):
                return union(self.attribute(value, name) for value in self.evaluate(scope, owner))
            case ("call", callee, arguments):
                return self._call(scope, callee, arguments)
            case ("local", index, inner):
                return self.evaluate((scope[0], index), inner)
            case ("def", index):
                ref = (scope[0], index)
                return (("class" if self.definition(ref).kind == "class" else "function", ref),)
            case ("self", index, is_class):
                return (("cls" if is_class else "self", (scope[0], index)),)
            case ("typed", annotation):
                return self._instance_of(scope, annotation)
            case ("module", level, dotted):
                stem = self.modules.find(scope[0], level, dotted)
                return (("outside", dotted.rpartition(".")[2]),) if stem is None else (("module", stem),)
            case ("either", alternatives):
                return self._any_of(scope, alternatives)
            case ("list", items):
                return (("list", self._any_of(scope, items)),)
            case ("tuple", items):
                return (("tuple", tuple(self.evaluate(scope, item) for item in items)),)
            case ("dict", keys, values):
                return (("dict", self._any_of(scope, keys), self._any_of(scope, values)),)
            case ("element", source):
                return union(map(self._iterate, self.evaluate(scope, source)))
            case ("unpack", source, index):
                return union(
                    item_at(v, index) if v[0] == "tuple" else self._iterate(v) for v in self.evaluate(scope, source)
                )
            case ("item", source, indexes):
                index = indexes[0][1] if indexes and indexes[0] and indexes[0][0] == "int" else None
                return union(self._subscript(value, index) for value in self.evaluate(scope, source))
            case ("enter", source):
                return union(map(self._enter, self.evaluate(scope, source)))
            case ("fixture", name):
                return self._fixture(scope, name)
            case ("none",):
                return ()
            case None:
                return UNKNOWN
        return OUTSIDE

    def attribute(self, owner: Value, name: str) -> Values:
        kind = owner[0]
        if kind == "module":
            return self._once(("module", owner[1], name), lambda: self._module_attribute(owner[1], name))
        if kind == "outside":
            return (("outside", name),)
        if kind in ("list", "tuple", "dict"):
            return OUTSIDE
        if kind in ("unknown", "function"):
            return UNKNOWN
        if name == "__class__":
            return (("class", owner[1]),)
        return self._once(("attribute", owner, name), lambda: self._object_attribute(owner, name))

    def member(self, owner: Value, name: str) -> Values:
        """What the nearest class body binds `name` to. A property stays a function."""
        for cls in self.lineage(owner[1])[owner[0] == "super" :]:
            if bindings := self.definition(cls).names.get(name):
                final = reaching(bindings, END - 1)
                is_accessor = any(
                    b.value and b.value[0] == "def" and is_property(self.definition((cls[0], b.value[1])))
                    for b in final
                )
                return self._bound(cls, bindings if is_accessor else final)
        return ()

    def bases(self, cls: Ref) -> Values:
        definition = self.definition(cls)
        scope = (cls[0], definition.parent)
        plain = [base[1] if base and base[0] == "item" else base for base in definition.bases]
        return self._once(("bases", cls), lambda: tuple(v for v in self._any_of(scope, plain) if v != ("class", cls)))

    def lineage(self, cls: Ref) -> tuple[Ref, ...]:
        """The method resolution order, within the workspace."""

        def linearize() -> tuple[Ref, ...]:
            bases = [value[1] for value in self.bases(cls) if value[0] == "class"]
            return (cls, *(ref for ref in _merge([*map(self.lineage, bases), tuple(bases)]) if ref != cls))

        return self._once(("lineage", cls), linearize) or (cls,)

    def _once(self, key: tuple[Any, ...], compute: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Remember an answer. A question that depends on itself gets nothing from that branch."""
        if key not in self._known:
            if self._depth >= _MAX_DEPTH:
                return ()
            self._known[key] = ()
            self._depth += 1
            try:
                self._known[key] = compute()
            finally:
                self._depth -= 1
        return tuple(self._known[key])

    def _any_of(self, scope: Ref, exprs: tuple[Expr, ...] | list[Expr]) -> Values:
        return union(self.evaluate(scope, expr) for expr in exprs)

    def _bound(self, scope: Ref, bindings: list[Binding]) -> Values:
        return union(
            self._once(("binding", scope, id(b)), lambda b=b: self.evaluate(scope, b.value))  # type: ignore[misc]
            for b in bindings
        )

    def _name(self, scope: Ref, name: str, position: int) -> Values:
        path, index = scope
        if self.definition(scope).kind == "cell":
            index = 0
        is_own, is_deferred = True, False
        while index >= 0:
            definition = self.definition((path, index))
            bindings = definition.names.get(name)
            if bindings and (is_own or definition.kind != "class"):
                found = reaching(bindings, END - 1 if is_deferred else position)
                if not found and definition.kind != "class" and not (index == 0 and name in library.BUILTINS):
                    found = [b for b in bindings if b.kind != "narrowed"]  # Bound further down, in a loop.
                if found:
                    values = self._bound((path, index), found)
                    declared = [b for b in bindings if b.kind == "declared"]
                    if declared and (not values or UNKNOWN[0] in values):
                        return union(
                            [
                                tuple(v for v in values if v != UNKNOWN[0]),
                                self._bound((path, index), declared),
                            ]
                        )
                    return values
            is_own, is_deferred = False, is_deferred or definition.kind != "class"
            index = definition.parent
        return self._starred(path, name) or ((("outside", name),) if name in library.BUILTINS else UNKNOWN)

    def _fixture(self, test: Ref, name: str) -> Values:
        """pytest looks in the test's class and module, then in each conftest.py above it."""
        scopes = [(test[0], self.definition(test).parent), (test[0], 0)]
        scopes += [((folder / "conftest.py").as_posix(), 0) for folder in PurePosixPath(test[0]).parents]
        for scope in (scope for scope in scopes if scope[0] in self.files):
            for value in self._bound(scope, self.definition(scope).names.get(name, [])):
                if value[0] == "function" and value[1] != test and "fixture" in self.definition(value[1]).decorators:
                    result = self._result(value[1], None)
                    return elements(result) if self.definition(value[1]).yields else result
        return UNKNOWN

    def _starred(self, path: str, name: str) -> Values:
        if name.startswith("_"):
            return ()
        for module in self._any_of((path, 0), self.files[path].star_imports[::-1]):
            if module[0] == "module" and (values := self.attribute(module, name)) not in ((), UNKNOWN):
                return values
        return ()

    def _module_attribute(self, stem: str, name: str) -> Values:
        path = self.modules.file(stem)
        values: Values = ()
        if path is not None and path in self.files:
            bindings = self.definition((path, 0)).names.get(name, [])
            values = self._bound((path, 0), reaching(bindings, END - 1)) or self._starred(path, name)
        child = self.modules.child(stem, name)
        return values or (UNKNOWN if child is None else (("module", child),))

    def _object_attribute(self, owner: Value, name: str) -> Values:
        members = self.member(owner, name)
        if owner[0] in CLASSES:
            return members or self._inherited(owner[1])
        if any(value[0] == "function" for value in members):
            return union(
                self._result(v[1], owner) if v[0] == "function" and is_property(self.definition(v[1])) else (v,)
                for v in members
            )
        assigned: list[Values] = []
        for cls in self.lineage(owner[1]):
            definition = self.definition(cls)
            bindings = definition.attributes.get(name, [])
            if declared := [b for b in bindings + definition.names.get(name, []) if b.kind == "declared"]:
                return union([*assigned, self._bound(cls, declared)])
            assigned.append(self._bound(cls, bindings))
        return union([*assigned, members]) or self._inherited(owner[1])

    def _inherited(self, cls: Ref) -> Values:
        """An attribute that no class of the workspace gives: a library's, or a subclass's."""
        outside = [v[1] for c in self.lineage(cls) for v in self.bases(c) if v[0] == "outside"]
        return OUTSIDE if set(outside) - {"object", "Generic", "Protocol", "ABC"} else UNKNOWN

    def _call(self, scope: Ref, callee: Expr, arguments: tuple[Expr, ...]) -> Values:
        if callee is None or callee[0] != "attr":
            return union(self._called(scope, value, None, arguments) for value in self.evaluate(scope, callee))
        results = []
        for owner in self.evaluate(scope, callee[1]):
            if owner[0] in ("list", "tuple", "dict"):
                results.append(library.container_method_result(owner, callee[2]))
            else:
                results += [self._called(scope, v, owner, arguments) for v in self.attribute(owner, callee[2])]
        return union(results)

    def _called(self, scope: Ref, callee: Value, receiver: Value | None, arguments: tuple[Expr, ...]) -> Values:
        if callee[0] in CLASSES:
            return (("instance", callee[1]),)
        if callee[0] == "function":
            return self._result(callee[1], receiver)
        if callee[0] in INSTANCES:
            return self._method_result(callee, "__call__")
        if callee[0] != "outside":
            return UNKNOWN
        if callee[1] == "cast" and arguments:
            return self._instance_of(scope, arguments[0])
        if callee[1] == "super":
            cls = self._enclosing_class(scope)
            return (("super", cls),) if cls else UNKNOWN
        return library.call_result(callee[1], [self.evaluate(scope, argument) for argument in arguments])

    def _result(self, function: Ref, receiver: Value | None) -> Values:
        definition = self.definition(function)

        def infer() -> Values:
            declared = self._instance_of((function[0], definition.parent), definition.annotation)
            if UNKNOWN[0] not in declared:
                return declared
            returned = self._any_of(function, definition.returns)
            return union([tuple(v for v in declared if v != UNKNOWN[0]), returned]) or UNKNOWN

        values = self._once(("result", function), infer)
        if receiver is None or receiver[0] not in INSTANCES + CLASSES:
            return tuple(("instance", v[1]) if v[0] == "self" else v for v in values)
        return tuple(("instance", receiver[1]) if v[0] == "self" else v for v in values)

    def _method_result(self, owner: Value, *names: str) -> Values:
        methods = [v for name in names for v in self.member(owner, name) if v[0] == "function"]
        return union(self._result(method[1], owner) for method in methods) or UNKNOWN

    def _iterate(self, value: Value) -> Values:
        if value[0] not in INSTANCES:
            return elements((value,))
        iterators = self._method_result(value, "__iter__", "__aiter__")
        return union(
            self._method_result(v, "__next__", "__anext__") if v[0] in INSTANCES else elements((v,)) for v in iterators
        )

    def _subscript(self, value: Value, index: int | None) -> Values:
        if value[0] in INSTANCES:
            return self._method_result(value, "__getitem__")
        return (value,) if value[0] in CLASSES else item_at(value, index)

    def _enter(self, value: Value) -> Values:
        if value[0] in INSTANCES:
            entered = self._method_result(value, "__enter__", "__aenter__")
            return (value,) if entered == UNKNOWN else entered
        # A function under @contextmanager is a generator of what it binds.
        return elements((value,)) if value[0] == "list" else (value,)

    def _instance_of(self, scope: Ref, annotation: Expr) -> Values:
        match annotation:
            case ("none",):
                return ()
            case ("either", alternatives):
                return union(self._instance_of(scope, alternative) for alternative in alternatives)
            case ("item", generic, parameters) if parameters:
                inner = [self._instance_of(scope, parameter) for parameter in parameters]
                open_ended = parameters[-1] == ("literal",)
                return union(
                    library.generic_instance(v[1], inner, open_ended)
                    if v[0] == "outside"
                    else self._as_instance(scope, v)
                    for v in self.evaluate(scope, generic)
                )
        return union(self._as_instance(scope, value) for value in self.evaluate(scope, annotation)) or UNKNOWN

    def _as_instance(self, scope: Ref, value: Value) -> Values:
        if value[0] in CLASSES:
            return (("instance", value[1]),)
        if value[0] == "tuple":
            return union(self._as_instance(scope, v) for v in elements((value,)))
        if value == ("outside", "Self") and (cls := self._enclosing_class(scope)):
            return (("self", cls),)
        return OUTSIDE if value[0] == "outside" and value[1] not in ("Any", "object", "Callable") else UNKNOWN

    def _enclosing_class(self, scope: Ref) -> Ref | None:
        while scope[1] > 0 and self.definition(scope).kind != "class":
            scope = (scope[0], self.definition(scope).parent)
        return scope if scope[1] > 0 else None


def _merge(orders: list[tuple[Ref, ...]]) -> list[Ref]:
    """C3 linearization. Where Python would refuse the hierarchy, the first base wins."""
    merged = []
    while orders := [order for order in orders if order]:
        heads = (order[0] for order in orders if not any(order[0] in other[1:] for other in orders))
        head = next(heads, orders[0][0])
        merged.append(head)
        orders = [tuple(ref for ref in order if ref != head) for order in orders]
    return merged
