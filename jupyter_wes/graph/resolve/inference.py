"""Evaluates expressions to values through calls, attributes and arguments, without running anything."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.callbacks import callbacks
from jupyter_wes.graph.resolve.calls import Calls
from jupyter_wes.graph.resolve.changes import ABSENT, file_of
from jupyter_wes.graph.resolve.names import Names, container_base
from jupyter_wes.graph.resolve.program import Memo
from jupyter_wes.graph.resolve.values import (
    ANY,
    CLASSES,
    CONTAINERS,
    INSTANCES,
    OUTSIDE,
    UNKNOWN,
    Value,
    Values,
    concrete,
    elements,
    instances_in,
    item_at,
    known,
    shallow,
    substitute,
    union,
)
from jupyter_wes.syntax.facts import Expr

_DEPTH = 4  # Of variables, fields, results and parameters that lead to one another.
_Expr = tuple[Any, ...]  # An expression that is not None.


class Types:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.program = names.program
        self.memo = Memo(self.program.reads, _DEPTH, shallow)
        self.calls = Calls(self)
        self._rules: dict[str, Callable[[int, _Expr], Values]] = {
            "attr": self._attribute_of,
            "field": self._attribute_of,
            "inherited": lambda file, e: self.evaluate(file, names.expand(file, e)),
            "call": self.calls.result,
            "param": lambda file, e: self.calls.passed(file | e[1], e[2]),
            "expected": self.calls.expected,
            "parameter_of": lambda file, e: self.calls.parameter_of(self.evaluate(file, e[1]), e[2]),
            "fixture": lambda file, e: self.memo.ask(self._fixture, (), file | e[1], e[2]),
            "typed": lambda file, e: names.typed(file, e[1]),
            "self": lambda file, e: (("self", file | e[1], ()),),
            "cls": lambda file, e: (("cls", file | e[1]),),
            "super": lambda file, e: (("super", file | e[1]),),
            "int": lambda file, e: (("outside", "int"),),
            "alias": lambda file, e: (),
            "either": lambda file, e: self._any_of(file, e[1]),
            "prefer": self._prefer,
            "without": self._without,
            "list": lambda file, e: (("list", self._any_of(file, e[1])),),
            "tuple": lambda file, e: (("tuple", tuple(self.evaluate(file, item) for item in e[1])),),
            "dict": lambda file, e: (("dict", self._any_of(file, e[1]), self._any_of(file, e[2])),),
            "record": lambda file, e: (("record", tuple((name, self.evaluate(file, one)) for name, one in e[1])),),
            "fn": lambda file, e: (("fn", (), self.evaluate(file, e[2])),),
            **dict.fromkeys(("element", "spread"), self._element),
            "guarded": lambda file, e: union(v[1] if v[0] == "guard" else UNKNOWN for v in self.evaluate(file, e[1])),
            "unpack": self._unpack,
            "item": self._item,
            "enter": lambda file, e: union(map(self._enter, self.objects(file, e[1]))),
            "await": lambda file, e: union(v[1] if v[0] == "promise" else (v,) for v in self.evaluate(file, e[1])),
        }

    def evaluate(self, file: int, expr: Expr) -> Values:
        if expr is None:
            return UNKNOWN
        if rule := self._rules.get(expr[0]):
            return rule(file, expr)
        return self.force(self.names.resolve(file, expr) or UNKNOWN)

    def objects(self, file: int, expr: Expr) -> Values:
        """As `evaluate`, for something that is about to be used."""
        return concrete(self.evaluate(file, expr))

    def force(self, values: Values) -> Values:
        for value in values:
            if value[0] == "variable":
                return union(self.memo.ask(self._variable, (), *v[1:]) if v[0] == "variable" else (v,) for v in values)
        return values

    def attribute(self, owner: Value, name: str, methods: bool = True) -> Values:
        kind = owner[0]
        if kind == "unknown":
            return UNKNOWN
        if kind in INSTANCES or kind == "super":
            return self._instance_attribute(owner, name, methods)
        if kind in CLASSES:
            members = tuple(v for v in self.names.member(owner[1], name) if methods or v[0] != "function")
            if name == "prototype" or (members[:1] and members[0][0] != "function" and self._is_enum(owner[1])):
                return (("instance", owner[1], ()),)
            return self.force(members) or self.memo.ask(self._field, (), owner[1], name) or self._missing(owner[1])
        if kind == "holder":
            return (owner,) if name in callbacks().wrapped_as else UNKNOWN
        if kind == "record":
            return union(values for key, values in owner[1] if key == name) or UNKNOWN
        if kind == "dict" and name not in library.PYTHON_METHODS:
            return tuple(owner[2])  # An index signature.
        if kind in CONTAINERS:
            return (("outside", "int" if name == "length" else name),)
        if kind == "function":
            return union(self.attribute(value, name) for value in self.calls.decorated(owner[1]))
        return self.force(self.names.attribute(owner, name)) or UNKNOWN

    def iterate(self, value: Value) -> Values:
        if value[:2] == ("holder", "layer"):
            return tuple(value[2])
        if value[0] not in INSTANCES:
            return (("instance", value[1], ()),) if value[0] in CLASSES else elements((value,))
        iterators = self.calls.method_result(value, "__iter__", "__aiter__", "[Symbol.iterator]", "iterator")
        found = union(
            self.calls.method_result(v, "__next__", "__anext__", "next") if v[0] in INSTANCES else elements((v,))
            for v in iterators
        )
        return (
            found
            or elements(container_base(self.names, value))
            or self.calls.method_result(value, "__getitem__")
            or UNKNOWN
        )

    def _attribute_of(self, file: int, expr: _Expr) -> Values:
        owners = self.objects(file, expr[1])
        if len(owners) == 1:
            return self.attribute(owners[0], expr[2], expr[0] == "attr")
        found = union(self.attribute(owner, expr[2], expr[0] == "attr") for owner in owners)
        # Of a class and a namespace with one name, only one has the member.
        return found if ANY in owners else (known(found) or found)

    def _any_of(self, file: int, exprs: tuple[Expr, ...]) -> Values:
        return union([self.evaluate(file, expr) for expr in exprs])

    def _prefer(self, file: int, expr: _Expr) -> Values:
        values = self.evaluate(file, expr[1])
        return values if values and ANY not in values else union([known(values), self.evaluate(file, expr[2])])

    def _without(self, file: int, expr: _Expr) -> Values:
        values = self.evaluate(file, expr[1])
        ruled_out = set(instances_in(self.names.typed(file, expr[2])))
        left = tuple(v for v in values if v[0] != "instance" or ruled_out.isdisjoint(self.names.lineage(v[1])))
        return left or values

    def _variable(self, ref: int, name: str) -> Values:
        return self.evaluate(file_of(ref), self.names.variable_expr(ref, name))

    def _instance_attribute(self, owner: Value, name: str, methods: bool) -> Values:
        if name in ("__class__", "constructor"):
            return (("class" if owner[0] == "instance" else "cls", owner[1]),)
        members = self.names.member(owner[1], name, owner[0] == "super")
        if methods and any(value[0] == "function" for value in members):
            return union(
                self.calls.returned(v[1], owner) if v[0] == "function" and self.is_property(v[1]) else self.force((v,))
                for v in members
            )
        if owner[0] == "super" and not members and not self.program.language(owner[1]).super_has_fields:
            return self._missing(owner[1])
        values = self.memo.ask(self._field, (), owner[1], name)
        if not values and not members and not self.names.has_field(owner[1], name):
            return self._missing(owner[1])
        if owner[0] == "instance" and owner[2]:
            return substitute(values, self.names.bindings(owner, owner[1]))
        return values

    def _is_enum(self, cls: int) -> bool:
        bases = (base for holder in self.names.lineage(cls) for base in self.names.bases(holder))
        return any(base[0] == "outside" and base[1].endswith(("Enum", "Flag")) for base in bases)

    def is_property(self, function: int) -> bool:
        return "property" in self.program.shape(function).flags

    def _field(self, cls: int, name: str) -> Values:
        """All that the class and its bases assign, up to the first that declares a type."""
        found: list[Values] = []
        has_default = False
        for holder in self.names.lineage(cls):
            in_body, field = self.program.bound(holder, name)
            exprs = [e for e in (field, ABSENT if has_default else in_body) if e is not ABSENT]
            has_default = has_default or in_body is not ABSENT
            declared = [e for e in exprs if e and e[0] == "typed"]
            values = union([self.evaluate(file_of(holder), e) for e in declared[:1] or exprs])
            if values and holder != cls:
                values = substitute(values, self.names.bindings(("self", cls, ()), holder))
            found.append(values)
            if declared:
                return union(found)
        values = union(found)
        # An empty list or None in the constructor is often filled in by other code.
        is_placeholder = all(v == ANY or (v[0] in ("list", "dict") and not known(v[-1])) for v in values)
        if is_placeholder and self.names.has_field(cls, name):
            return union([values, self._stored(cls, name)])
        return values

    def _stored(self, cls: int, name: str) -> Values:
        """What code outside the class puts into that attribute of its instances."""
        lineage = self.names.lineage(cls)
        return union(
            self.evaluate(file, store[2][0])
            for file, store in self.calls.sites(f"={name}")
            if any(
                v[0] in INSTANCES and (v[1] in lineage or cls in self.names.lineage(v[1]))
                for v in self.objects(file, store[1][1])
            )
        )

    def _missing(self, cls: int) -> Values:
        """An attribute that no class of the workspace gives: a library's, or a subclass's."""
        return OUTSIDE if self.names.has_outside_base(cls) else UNKNOWN

    def _element(self, file: int, expr: _Expr) -> Values:
        gives_pairs = self.program.language(file).maps_yield_entries
        return union(
            (("tuple", v[1:]),) if gives_pairs and v[0] == "dict" else self.iterate(v)
            for v in self.objects(file, expr[1])
        )

    def _unpack(self, file: int, expr: _Expr) -> Values:
        return union(item_at(v, expr[2]) if v[0] == "tuple" else self.iterate(v) for v in self.objects(file, expr[1]))

    def _item(self, file: int, expr: _Expr) -> Values:
        first = expr[2][0] if expr[2] else None
        index = first[1] if first and first[0] == "int" else None

        def of(value: Value) -> Values:
            if value[0] in INSTANCES:
                held = self.calls.method_result(value, "__getitem__") or known(self.attribute(value, "[]"))
                return held or union(item_at(base, index) for base in container_base(self.names, value)) or UNKNOWN
            if value[0] == "holder":
                return self.iterate(value)
            if value[0] == "record":
                return union(values for _, values in value[1]) or UNKNOWN
            return (value,) if value[0] in CLASSES else item_at(value, index)

        return union(map(of, self.objects(file, expr[1])))

    def _enter(self, value: Value) -> Values:
        if value[0] in INSTANCES:
            return known(self.calls.method_result(value, "__enter__", "__aenter__")) or (value,)
        # A function under @contextmanager is a generator of what it binds.
        return elements((value,)) if value[0] == "list" else (value,)

    def _fixture(self, test: int, name: str) -> Values:
        """pytest looks in the test's class and module, then in each conftest.py above it."""
        folders = PurePosixPath(self.program.path(test)).parents
        conftests = (self.program.file_at((folder / "conftest.py").as_posix()) for folder in folders)
        for scope in (self.program.parent(test), file_of(test), *filter(None, conftests)):
            for value in self.names.attribute(("namespace", scope), name):
                if value[0] != "function" or value[1] == test:
                    continue
                flags = self.program.shape(value[1]).flags
                if "fixture" in flags:
                    result = self.calls.returned(value[1], None)
                    return elements(result) if "yields" in flags else result
        return UNKNOWN
