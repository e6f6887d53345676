"""TypeScript's types."""

from tree_sitter import Node

from jupyter_wes.syntax.extractor import MAX_ITEMS, Extractor, Scope, bounded, children, either
from jupyter_wes.syntax.facts import NOTHING, Expr

_WRAPPERS = frozenset(
    {
        "type_annotation",
        "parenthesized_type",
        "readonly_type",
        "optional_type",
        "constraint",
        "type_predicate_annotation",
    }
)
_EMPTY = frozenset({"null", "undefined", "void", "never"})
_MAX_TYPE_BYTES = 2500


class TypeReader(Extractor):
    def own_class(self, role: str) -> Expr:
        """The class around us as `self` or `super`, unless `this` was declared to be something else."""
        this = self.scope.this
        return (role, this[1]) if this and this[0] in ("self", "cls") else None

    def type_of(self, node: Node | None) -> Expr:
        return bounded(self._type(node), _MAX_TYPE_BYTES)

    def typed(self, node: Node | None) -> Expr:
        """A value of the type, or None where none is written."""
        return None if node is None else ("typed", self.type_of(node))

    def with_type_parameters(self, node: Node) -> tuple[Scope, tuple[str, ...]]:
        declared = children(node.child_by_field_name("type_parameters"))
        if not declared:
            return self.scope, ()
        outer = self.scope
        scope = self.scope.child("block")
        self.scope = scope
        for parameter in declared:
            name = self.text(parameter.child_by_field_name("name"))
            scope.names[name] = ("var", name, None)
            scope.names[name] = ("var", name, bounded(self._type(parameter.child_by_field_name("constraint")), 400))
        self.scope = outer
        return scope, tuple(scope.names)

    def function_type(self, node: Node) -> Expr:
        def read() -> Expr:
            parameters = [
                p for p in children(node.child_by_field_name("parameters")) if not self.text(p).startswith("this:")
            ]
            result = node.child_by_field_name("return_type") or node.child_by_field_name("type")
            return ("fn", tuple(self._type(p.child_by_field_name("type")) for p in parameters), self._type(result))

        value: Expr = self.within(self.with_type_parameters(node)[0], read)
        return value

    def _type(self, node: Node | None) -> Expr:
        if node is None:
            return None
        kind = node.type
        if kind in ("type_identifier", "identifier"):
            return self._type_named(self.text(node))
        if kind in ("predefined_type", "literal_type", "template_literal_type"):
            written = self.text(node)
            if written in _EMPTY:
                return NOTHING
            return None if written in ("any", "unknown", "object") else ("outside", "string")
        parts = children(node)
        if kind in _WRAPPERS:
            return self._type(parts[-1]) if parts else None
        if kind in ("union_type", "intersection_type"):
            return either(map(self._type, self._members_of_union(node)[: MAX_ITEMS * 2]))
        if kind in ("nested_type_identifier", "nested_identifier", "member_expression") and len(parts) == 2:
            return ("attr", self._type(parts[0]), self.text(parts[1]))
        if kind == "type_predicate":
            return ("item", ("outside", "TypeGuard"), (self._type(parts[-1]),))
        if kind == "generic_type":
            return ("item", self._type(parts[0]), tuple(map(self._type, children(parts[-1]))))
        if kind in ("array_type", "tuple_type"):
            return ("list" if kind == "array_type" else "tuple", tuple(map(self._type, parts[:MAX_ITEMS])))
        if kind in ("function_type", "constructor_type"):
            return self.function_type(node)
        if kind == "object_type":
            return self._object_type(parts)
        if kind == "this_type":
            return self.own_class("self")
        if kind == "type_query" and parts:
            return ("typed", self._type(parts[0]))
        if kind == "conditional_type":
            return either(map(self._type, parts[2:]))
        if kind == "lookup_type" and self.text(parts[-1]) == "number":
            return ("element", self._type(parts[0]))
        return self._type(node.child_by_field_name("type")) if kind.endswith("_parameter") else None

    def _type_named(self, name: str) -> Expr:
        """Types have names of their own, which a local variable does not hide."""
        scope: Scope | None = self.scope
        while scope is not None:
            value = scope.names.get(name)
            if value and (value[0] in ("def", "var", "import") or (value[0] == "attr" and scope is self.top)):
                return value
            if name in scope.names and scope.kind in ("module", "namespace"):
                return ("global", name) if scope is self.top else ("attr", ("def", scope.owner.key), name)
            if value and value[0] == "alias":
                aliased: Expr = value[2]
                return aliased
            scope = scope.parent
        return ("global", name)

    def _members_of_union(self, node: Node) -> list[Node]:
        """A loop, because a union nests as deep as it is long."""
        members = []
        pending = [node]
        while pending:
            part = pending.pop()
            if part.type in ("union_type", "intersection_type"):
                pending += children(part)[::-1]
            else:
                members.append(part)
        return members

    def _object_type(self, members: list[Node]) -> Expr:
        pairs = []
        for member in members[: MAX_ITEMS * 2]:
            if member.type == "index_signature":
                return ("dict", (None,), (self._type(member.child_by_field_name("type")),))
            if member.type in ("call_signature", "construct_signature"):
                return self.function_type(member)
            is_method = member.type == "method_signature"
            held = self.function_type(member) if is_method else self._type(member.child_by_field_name("type"))
            pairs.append((self.text(member.child_by_field_name("name")), held))
        return ("record", tuple(pairs))
