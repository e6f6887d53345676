"""Java's types, and its unqualified names."""

from functools import partial

from tree_sitter import Node

from jupyter_wes.syntax.extractor import Extractor, Scope, children
from jupyter_wes.syntax.facts import NOTHING, TYPE_KINDS, Expr

_PRIMITIVES = frozenset({"integral_type", "floating_point_type", "boolean_type"})
# These need no search through classes and packages.
_ALWAYS_JAVAS = frozenset({"String", "Object", "Integer", "Boolean", "Long", "Double", "Class", "Math", "System"})


class TypeReader(Extractor):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self.static_imports: dict[str, Expr] = {}

    def classes_around(self) -> tuple[int, ...]:
        keys, definition = [], self.scope.owner
        while definition is not self.module:
            if definition.kind in TYPE_KINDS:
                keys.append(definition.key)
            definition = self.definitions[definition.parent]
        return tuple(keys)

    def type_named(self, name: str) -> Expr:
        scope: Scope | None = self.scope
        while scope is not None:
            if (value := scope.names.get(f"<{name}>")) is not None:
                return value
            scope = scope.parent
        if name in _ALWAYS_JAVAS:
            return ("outside", name)
        heirs = tuple(key for key in self.classes_around() if self.definitions[key].bases)
        otherwise = self.static_imports.get(name, ("global", name))
        return ("inherited", heirs, name, otherwise, False) if heirs and name[:1].isupper() else otherwise

    def bind_type(self, name: str, value: Expr, scope: Scope) -> None:
        """Types have names of their own, apart from those of variables."""
        scope.names[f"<{name}>"] = value

    def type_of(self, node: Node | None) -> Expr:
        if node is None:
            return None
        kind = node.type
        if kind in ("type_identifier", "identifier"):
            return self.type_named(self.text(node))
        if kind in _PRIMITIVES:
            return ("outside", self.text(node))
        parts = children(node)
        if kind == "void_type" or not parts:
            return NOTHING if kind == "void_type" else ("outside", "Object")
        if kind == "generic_type":
            arguments = tuple(map(self.type_of, children(parts[-1])))
            return ("item", self.type_of(parts[0]), arguments) if arguments else self.type_of(parts[0])
        if kind == "scoped_type_identifier":
            return ("attr", self.type_of(parts[0]), self.text(parts[-1]))
        if kind == "array_type":
            element = self.type_of(parts[0])
            for _ in range(self.text(parts[-1]).count("[")):
                element = ("list", (element,))
            return element
        if kind in ("catch_type", "type_bound"):
            return ("either", tuple(map(self.type_of, parts)))
        return self.type_of(parts[-1])  # A wildcard's bound, or an annotated type.

    def written(self, node: Node | None) -> str:
        """A type as overloads are told apart by it; "" for a type variable, which anything overrides."""
        text = self.text(node)
        name = text.partition("<")[0].partition("[")[0].rpartition(".")[2].rpartition(" ")[2]
        value = self.type_named(name)
        return "" if value and value[0] == "var" else name + "[]" * text.rpartition(">")[2].count("[")

    def declare_type_parameters(self, node: Node, scope: Scope) -> tuple[str, ...]:
        names = []
        for parameter in children(node.child_by_field_name("type_parameters")):
            parts = children(parameter)
            name = next((self.text(part) for part in parts if part.type == "type_identifier"), "")
            self.bind_type(name, ("var", name, None), scope)
            if parts and parts[-1].type == "type_bound":
                self.bind_type(name, ("var", name, self.within(scope, partial(self.type_of, parts[-1]))), scope)
            names.append(name)
        return tuple(names)
