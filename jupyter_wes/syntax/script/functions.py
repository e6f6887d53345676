"""JavaScript's functions, classes and objects."""

from functools import partial

from tree_sitter import Node

from jupyter_wes.syntax.extractor import MAX_ITEMS, Scope, alternatives, bounded, children, either, last_line
from jupyter_wes.syntax.facts import NOTHING, Definition, Expr
from jupyter_wes.syntax.script.expressions import FUNCTIONS, Expressions

_METHODS = frozenset({"method_definition", "method_signature", "abstract_method_signature"})
_FIELDS = frozenset({"public_field_definition", "field_definition", "property_signature"})
_FLAGS = {"get": ("property",), "set": ("property", "setter"), "static": ("static",), "?": ("optional",)}


class Functions(Expressions):
    def define_function(
        self, name: str, node: Node, holder: Definition | None = None, expected: Expr = None, outer: Node | None = None
    ) -> Definition:
        """`holder` makes it a method. `outer` is the declaration around an anonymous function."""
        definition = self.define(name, "method" if holder else "function", node, holder)
        if outer is not None:
            definition.line = definition.start_line = outer.start_point[0] + 1
        scope = self.scope.child("block")
        if holder:
            modifiers = [child.type for child in (outer or node).children if not child.is_named]
            definition.flags = tuple(flag for modifier in modifiers for flag in _FLAGS.get(modifier, ()))
            if not (node.type == "arrow_function" and holder.kind == "namespace"):
                scope.this = ("cls" if "static" in definition.flags else "self", holder.key)
        elif node.type != "arrow_function":
            # A method of `module.exports` has the exports as `this`.
            inherited = scope.this if node.type == "method_definition" and self.scope is self.top else None
            scope.this = ("self", definition.key) if name[:1].isupper() else inherited
        self.later(scope, partial(self._function_body, node, definition, expected))
        return definition

    def redefine_function(self, definition: Definition, node: Node) -> None:
        """`node` is a further overload of the function, or its implementation."""
        definition.line = node.start_point[0] + 1
        definition.end_line = last_line(node)
        body = node.child_by_field_name("body")
        definition.head_line = body.start_point[0] + 1 if body else definition.end_line
        if body is not None:
            self.later(self.scope, partial(self._function_body, node, definition, None))

    def function_value(self, node: Node, expected: Expr) -> Expr:
        scope = self.with_type_parameters(node)[0].child("function")
        body = node.child_by_field_name("body")
        if node.type != "arrow_function":
            scope.this = None
        declared = self.within(scope, partial(self._signature, node, None, bounded(expected)))
        if body is not None and body.type == "statement_block":
            self.later(scope, partial(self.statements, body.named_children))
            return ("fn", (), declared)
        returned = self.within(scope, partial(self.expression, body, scope.expected_result))
        return ("fn", (), declared or bounded(returned, 500))

    def object_value(self, node: Node, expected: Expr, holder: Definition | None = None) -> Expr:
        """With `holder`, the object has a name, and its functions are that name's methods."""
        pairs: list[tuple[str, Expr]] = []
        spread: list[Expr] = []
        expected = bounded(expected, 500)
        for member in children(node):
            key = member.child_by_field_name("key") or member.child_by_field_name("name") or member
            name = self.text(key).strip("'\"")
            value = member.child_by_field_name("value") or member
            wanted = expected and ("attr", expected, name)
            if member.type == "spread_element":
                spread.append(self.expression(member.named_child(0)))
            elif member.type == "method_definition" or (value.type in FUNCTIONS and holder):
                made = self.define_function(name, value, holder, wanted, member)
                pairs.append((name, ("def", made.key)))
            else:
                pairs.append((name, bounded(self.expression(value, wanted))))
        if holder:
            holder.names.update(pairs)
        interesting = [pair for pair in pairs if pair[1] and pair[1][0] not in ("outside", "int")]
        ordered = interesting + [pair for pair in pairs if pair not in interesting]
        return either([("record", tuple(ordered[: MAX_ITEMS * 2])), *spread])

    def define_type(self, name: str, node: Node, kind: str) -> Definition:
        definition = self.define(name, kind, node)
        self.later(self.scope, partial(self._type_body, node, definition))
        return definition

    def _type_body(self, node: Node, definition: Definition) -> None:
        around, definition.type_parameters = self.with_type_parameters(node)
        self.scope = around.child("block")
        self.scope.owner = definition
        self.scope.this = ("self", definition.key)
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        for child in node.named_children:
            if child.type in ("class_heritage", "extends_type_clause"):
                definition.bases += tuple(self._heritage(child))
            elif child.type == "decorator":
                self._decorate(child)
        overloads: dict[str, Node] = {}
        for member in children(body):
            name = self.text(member.child_by_field_name("name") or member.child_by_field_name("property")).strip("'\"")
            if (
                member.type == "method_signature"
                and definition.kind == "class"
                and "?" not in (c.type for c in member.children)
            ):
                overloads.setdefault(name, member)
            else:
                self._member(member, name, definition, overloads.pop(name, None))
        for name, member in overloads.items():  # A declared class has signatures alone.
            self._member(member, name, definition, None)

    def _heritage(self, clause: Node) -> list[Expr]:
        bases: list[Expr] = []
        for part in children(clause):
            if part.type in ("extends_clause", "implements_clause"):
                bases += self._heritage(part)
            elif part.type == "type_arguments" and bases:
                bases[-1] = ("item", bases[-1], tuple(map(self.type_of, children(part))))
            elif part.type == "call_expression":  # A mixin, whose last argument is the base.
                made = self.expression(part)
                bases.append(made[2][-1] if made and made[0] == "call" and made[2] else made)
            else:
                bases.append(self.type_of(part))
        return bases

    def _member(self, member: Node, name: str, cls: Definition, first_overload: Node | None) -> None:
        kind = member.type
        value = member.child_by_field_name("value")
        declared = member.child_by_field_name("type")
        made = None
        if kind in _METHODS or kind == "call_signature":
            name = name or "()"
            is_overload = cls.kind == "interface" and name in cls.names and not self.text(member).startswith("set ")
            made = None if is_overload else self.define_function(name, member, cls)
        elif kind in _FIELDS and value is not None and value.type in FUNCTIONS:
            made = self.define_function(name, value, cls, self.typed(declared), member)
        elif (
            kind == "property_signature"
            and (inner := next(iter(children(declared)), None))
            and inner.type == "function_type"
        ):
            made = self.define_function(name, inner, cls, None, member)
        elif kind in _FIELDS:
            self.add_field(cls, name, self.typed(declared) or self.expression(value), declared is not None)
            self.expression(value if declared else None, self.typed(declared))
        elif kind == "index_signature":
            cls.fields["[]"] = self.typed(declared)
        elif kind == "decorator":
            self._decorate(member)
        else:
            self.expression(member.child_by_field_name("body"))
        if made:
            made.start_line = (first_overload or member).start_point[0] + 1
            cls.names[name] = either([cls.names.get(name, NOTHING), ("def", made.key)])
            if name == "constructor":
                self._parameter_properties(member, cls)

    def _parameter_properties(self, constructor: Node, cls: Definition) -> None:
        for parameter in children(constructor.child_by_field_name("parameters")):
            if any(child.type in ("accessibility_modifier", "readonly") for child in parameter.children):
                name = self.text(parameter.child_by_field_name("pattern"))
                cls.fields[name] = self.typed(parameter.child_by_field_name("type"))

    def _decorate(self, decorator: Node) -> None:
        for applied in children(decorator):
            if applied.type == "call_expression":
                self.expression(applied)
            else:
                self.use("call", applied, ("call", self.reference(applied), (None,), ()))

    def _function_body(self, node: Node, definition: Definition, expected: Expr) -> None:
        around, definition.type_parameters = self.with_type_parameters(node)
        scope = self.scope = around.child("function", definition)
        # An implementation's own types are often looser than those of its first overload.
        overload = definition.annotation
        definition.parameters = ()
        self._signature(node, definition, expected)
        definition.annotation = either([overload, definition.annotation]) if overload else definition.annotation
        body = node.child_by_field_name("body")
        if body is None:
            return
        if body.type == "statement_block":
            self.statements(body.named_children)
        elif scope.returns is not None:
            scope.returns.append(bounded(self.expression(body, scope.expected_result)))
        definition.returns = bounded(("either", alternatives(either(scope.returns or ()))), 3000)

    def _signature(self, node: Node, definition: Definition | None, expected: Expr) -> Expr:
        """Bind the parameters in the current scope, and return a value of the declared result."""
        scope: Scope = self.scope
        single = node.child_by_field_name("parameter")
        index = 0
        for parameter in [single] if single else children(node.child_by_field_name("parameters")):
            pattern = parameter.child_by_field_name("pattern") or parameter.child_by_field_name("left") or parameter
            annotation = parameter.child_by_field_name("type")
            declared = self.type_of(annotation)
            if pattern.type == "this":
                scope.this = ("typed", declared) if declared else scope.this
                continue
            given = parameter.child_by_field_name("value") or parameter.child_by_field_name("right")
            default = self.expression(given)
            passed: Expr = ("param", definition.key, index) if definition else None
            if expected:
                passed = ("prefer", ("parameter_of", expected, index), passed)
            if given and not declared:
                passed = either([passed, default])
            names = self.declare(pattern, ("typed", declared) if declared else passed, scope)
            if declared:
                scope.declared.update(dict.fromkeys(names))
            if definition:
                is_rest = pattern.type == "rest_pattern"
                optional = "?" if given or parameter.type == "optional_parameter" else ""
                mode = "*" if is_rest else optional
                written = ("element", declared) if is_rest and declared else declared
                definition.parameters += ((names[0] if names else "", written, mode, ""),)
            index += 1
        result = node.child_by_field_name("return_type")
        annotation_type = self.type_of(result)
        if definition:
            definition.annotation = annotation_type
        scope.expected_result = (
            ("typed", annotation_type) if annotation_type else expected and ("call", expected, (), ())
        )
        return ("typed", annotation_type) if annotation_type else None
