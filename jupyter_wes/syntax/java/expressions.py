"""What is inside a Java method: the types that it names, its statements and its expressions."""

from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from jupyter_wes.syntax.extractor import Extractor, Scope, bounded, children, either, first_arguments
from jupyter_wes.syntax.facts import NOTHING, TYPE_KINDS, Expr

_PRIMITIVES = frozenset({"integral_type", "floating_point_type", "boolean_type"})
# These need no search through classes and packages.
_ALWAYS_JAVAS = frozenset({"String", "Object", "Integer", "Boolean", "Long", "Double", "Class", "Math", "System"})
_STRING = ("outside", "String")
_BOOLEAN = ("outside", "boolean")
_INT = ("outside", "int")
_CONSTANTS: dict[str, Expr] = {
    **dict.fromkeys(("string_literal", "text_block"), _STRING),
    **dict.fromkeys(("true", "false"), _BOOLEAN),
    **dict.fromkeys(("line_comment", "block_comment", "modifiers", "type_arguments"), None),
    "character_literal": ("outside", "char"),
    "null_literal": NOTHING,
}
_COMPARISONS = frozenset({"==", "!=", "<", ">", "<=", ">=", "&&", "||"})
_SCOPES = ("block", "constructor_body", "for_statement", "catch_clause", "try_with_resources_statement", "switch_block")


class TypeReader(Extractor):
    """Reads types, whose names are looked up apart from those of variables."""

    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self.static_imports: dict[str, Expr] = {}

    def classes_around(self) -> tuple[int, ...]:
        keys = []
        definition = self.scope.owner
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


class Expressions(TypeReader):
    """Reads a body, recording each call on the way."""

    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self.handlers: dict[str, Callable[[Node], Expr]] = {
            **dict.fromkeys(_SCOPES, self._block),
            **dict.fromkeys(
                ("decimal_integer_literal", "hex_integer_literal"), partial(self._number, "int", "l", "long")
            ),
            **dict.fromkeys(("parenthesized_expression", "unary_expression", "update_expression"), self._last),
            **dict.fromkeys(
                ("resource", "catch_formal_parameter", "type_pattern", "record_pattern_component"), self._declare_one
            ),
            "decimal_floating_point_literal": partial(self._number, "double", "f", "float"),
            "identifier": lambda node: self._variable(self.text(node)),
            "this": lambda node: self.scope.this,
            "super": lambda node: self.scope.this and ("super", self.scope.this[1]),
            "class_literal": lambda node: (
                "typed",
                ("item", ("outside", "Class"), (self.type_of(node.named_child(0)),)),
            ),
            "field_access": self._field,
            "method_invocation": self._call,
            "object_creation_expression": self._creation,
            "explicit_constructor_invocation": self._constructor_call,
            "method_reference": self._method_reference,
            "array_access": lambda node: ("element", self._first(node)),
            "array_creation_expression": self._new_array,
            "assignment_expression": self._first,
            "cast_expression": self._cast,
            "instanceof_expression": self._instanceof,
            "ternary_expression": lambda node: either([*map(self.expression, children(node))][1:]),
            "binary_expression": self._binary,
            "local_variable_declaration": self._locals,
            "enhanced_for_statement": self._for_each,
            "if_statement": self._if,
            "return_statement": self._return,
        }

    def anonymous_class(self, base: Expr, name: str, node: Node) -> Expr:
        raise NotImplementedError

    def expression(self, node: Node | None, expected: Expr = None) -> Expr:
        """`expected` is what the place wants, which gives a lambda's parameters their types."""
        if node is None:
            return None
        kind = node.type
        if handler := self.handlers.get(kind):
            return handler(node)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind == "lambda_expression":
            return self._lambda(node, bounded(expected))
        for child in node.named_children:
            self.expression(child)
        return None

    def call(self, callee: Expr, node: Node, at: Node) -> Expr:
        arguments: list[Expr] = []
        for argument in children(node.child_by_field_name("arguments")):
            expected = (
                ("expected", callee, tuple(arguments), len(arguments)) if argument.type == "lambda_expression" else None
            )
            arguments.append(self.expression(argument, expected))
        call = ("call", callee, first_arguments(arguments), ())
        self.use("call", at, call)
        return call

    def _variable(self, name: str) -> Expr:
        scope: Scope | None = self.scope
        while scope is not None:
            if name in scope.names:
                return scope.names[name]
            scope = scope.parent
        as_type = self.type_named(name)
        if as_type and as_type[0] in ("def", "import", "outside"):
            return as_type
        otherwise = as_type[3] if as_type and as_type[0] == "inherited" else as_type
        return ("inherited", self.classes_around(), name, otherwise, False)

    def _field(self, node: Node) -> Expr:
        owner = node.child_by_field_name("object")
        field = self.text(node.child_by_field_name("field"))
        if field == "this":
            outer = self.type_of(owner)
            return ("self", outer[1]) if outer and outer[0] == "def" else None
        return ("field", self.expression(owner), field)

    def _call(self, node: Node) -> Expr:
        owner = node.child_by_field_name("object")
        name = node.child_by_field_name("name") or node
        method = self.text(name)
        if owner is None:
            callee: Expr = (
                "inherited",
                self.classes_around(),
                method,
                self.static_imports.get(method, ("global", method)),
                True,
            )
        else:
            callee = ("attr", self.expression(owner), method)
        return self.call(callee, node, name)

    def _creation(self, node: Node) -> Expr:
        written = node.child_by_field_name("type")
        made = self.type_of(written)
        cls = made[1] if made and made[0] == "item" else made
        call = self.call(cls, node, node)
        if body := next((child for child in node.named_children if child.type == "class_body"), None):
            return self.anonymous_class(made, f"<new {self.written(written)}>", body)
        return ("typed", made) if made is not cls or (cls and cls[0] == "outside") else call

    def _constructor_call(self, node: Node) -> Expr:
        this = self.scope.this
        is_own = self.text(node.child_by_field_name("constructor")) == "this"
        return self.call(this and (("attr", ("def", this[1]), "<init>") if is_own else ("super", this[1])), node, node)

    def _method_reference(self, node: Node) -> Expr:
        target = node.named_children[0]
        name = self.text(node).rpartition(":")[2].strip()
        owner = self.type_of(target) if "type" in target.type else self.expression(target)
        self.use("read", node, owner if name == "new" else ("attr", owner, name))
        return ("fn", (), ("call", owner if name == "new" else ("attr", owner, name), (("spread", None),), ()))

    def _lambda(self, node: Node, expected: Expr) -> Expr:
        scope = self.scope.child("function")
        given = node.child_by_field_name("parameters")
        for index, parameter in enumerate([given] if given and given.type == "identifier" else children(given)):
            declared = parameter.child_by_field_name("type")
            is_typed = declared is not None and self.text(declared) != "var"
            value = ("typed", self.type_of(declared)) if is_typed else expected and ("parameter_of", expected, index)
            scope.names[self.text(parameter.child_by_field_name("name") or parameter)] = value
        result = self.within(scope, partial(self.expression, node.child_by_field_name("body")))
        return ("fn", (), bounded(result or either(scope.returns or ()), 500))

    def _block(self, node: Node) -> Expr:
        outer = self.scope
        self.scope = self.scope.child("block")
        self.statements(node.named_children)
        self.scope = outer
        return None

    def _if(self, node: Node | None) -> Expr:
        while node is not None and node.type == "if_statement":  # A loop, because `else if` nests.
            self.expression(node.child_by_field_name("condition"))
            self.expression(node.child_by_field_name("consequence"))
            node = node.child_by_field_name("alternative")
        return self.expression(node)

    def _locals(self, node: Node) -> Expr:
        declared = node.child_by_field_name("type")
        value = None if self.text(declared) == "var" else ("typed", self.type_of(declared))
        for declarator in node.children_by_field_name("declarator"):
            given = self.expression(declarator.child_by_field_name("value"), value)
            is_array = value and declarator.child_by_field_name("dimensions")
            self.bind(
                self.text(declarator.child_by_field_name("name")), ("list", (value,)) if is_array else value or given
            )
        return None

    def _declare_one(self, node: Node) -> Expr:
        parts = [part for part in children(node) if part.type != "modifiers"]
        given = self.expression(node.child_by_field_name("value"))
        if len(parts) > 1:
            self.bind(self.text(parts[1]), given if self.text(parts[0]) == "var" else ("typed", self.type_of(parts[0])))
        return None

    def _for_each(self, node: Node) -> Expr:
        source = self.expression(node.child_by_field_name("value"))
        declared = node.child_by_field_name("type")
        scope = self.scope.child("block")
        value = ("element", source) if self.text(declared) == "var" else ("typed", self.type_of(declared))
        self.bind(self.text(node.child_by_field_name("name")), value, scope=scope)
        self.within(scope, partial(self.expression, node.child_by_field_name("body")))
        return None

    def _return(self, node: Node) -> Expr:
        values = [self.expression(child, self.scope.expected_result) for child in children(node)]
        if self.scope.returns is not None:
            self.scope.returns += values
        return None

    def _cast(self, node: Node) -> Expr:
        value = ("typed", self.type_of(node.child_by_field_name("type")))
        self.expression(node.child_by_field_name("value"), value)
        return value

    def _instanceof(self, node: Node) -> Expr:
        self.expression(node.child_by_field_name("left"))
        self.expression(node.child_by_field_name("pattern"))
        if name := self.text(node.child_by_field_name("name")):
            self.bind(name, ("typed", self.type_of(node.child_by_field_name("right"))))
        return _BOOLEAN

    def _new_array(self, node: Node) -> Expr:
        for child in children(node)[1:]:
            self.expression(child)
        return ("typed", ("list", (self.type_of(node.child_by_field_name("type")),)))

    def _binary(self, node: Node) -> Expr:
        # A loop, because generated code chains thousands of operands.
        operands = []
        left = node
        while left.type == "binary_expression" and len(sides := children(left)) == 2:
            left = sides[0]
            operands.append(sides[1])
        values = [self.expression(operand) for operand in (left, *reversed(operands))] if operands else [None]
        if self.text(node.child_by_field_name("operator")) in _COMPARISONS:
            return _BOOLEAN
        if _STRING in values or ("typed", _STRING) in values:
            return _STRING
        return _INT if values[0] in (("typed", ("outside", "char")), ("outside", "char")) else values[0]

    def _first(self, node: Node) -> Expr:
        values = [self.expression(child) for child in children(node)]
        return values[0] if values else None

    def _last(self, node: Node) -> Expr:
        values = [self.expression(child) for child in children(node)]
        return values[-1] if values else None

    def _number(self, usual: str, suffix: str, suffixed: str, node: Node) -> Expr:
        return ("outside", suffixed if self.text(node)[-1:].lower() == suffix else usual)
