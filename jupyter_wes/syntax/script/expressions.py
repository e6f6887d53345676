"""JavaScript's expressions and patterns, recording each call and read on the way."""

import re
from collections.abc import Callable

from tree_sitter import Node

from jupyter_wes.syntax.extractor import Scope, bounded, children, either, first_arguments, first_items
from jupyter_wes.syntax.facts import NOTHING, Expr
from jupyter_wes.syntax.script.types import TypeReader

FUNCTIONS = frozenset({"arrow_function", "function_expression", "generator_function", "function"})
_PRIMITIVE = ("outside", "string")
_CONSTANTS: dict[str, Expr] = {
    **dict.fromkeys(("null", "undefined", "comment"), NOTHING),
    **dict.fromkeys(("string", "regex", "true", "false", "jsx_text"), _PRIMITIVE),
    **dict.fromkeys(("type_arguments", "type_annotation", "jsx_closing_element"), None),
}
_PLAIN_RESULTS = frozenset({"template_string", "unary_expression", "update_expression"})
_TYPE_TEST = re.compile(r"instanceof|\b(?:is|has)[A-Z]")
_ADDS_ONE = frozenset({"push", "add", "unshift"})


class Expressions(TypeReader):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self.handlers: dict[str, Callable[[Node], Expr]] = {
            **dict.fromkeys(("identifier", "shorthand_property_identifier"), self.read),
            **dict.fromkeys(("call_expression", "new_expression"), self._call),
            **dict.fromkeys(("as_expression", "type_assertion"), self._cast),
            **dict.fromkeys(("jsx_opening_element", "jsx_self_closing_element"), self._element),
            **dict.fromkeys(("assignment_expression", "augmented_assignment_expression"), self.assignment),
            **dict.fromkeys(("parenthesized_expression", "non_null_expression", "satisfies_expression"), self._first),
            "member_expression": self._read_member,
            "subscript_expression": self._subscript,
            "ternary_expression": self._ternary,
            "binary_expression": self._binary,
            "yield_expression": self._yield,
            "number": lambda node: ("int", int(digit)) if len(digit := self.text(node)) == 1 else _PRIMITIVE,
            "this": lambda node: self.scope.this,
            "super": lambda node: self.own_class("super"),
            "array": lambda node: ("list", first_items([self.expression(item) for item in children(node)])),
            "await_expression": lambda node: ("await", self._first(node)),
            "spread_element": lambda node: ("spread", self._first(node)),
            "sequence_expression": lambda node: [None, *map(self.expression, children(node))][-1],
        }

    def function_value(self, node: Node, expected: Expr) -> Expr:
        raise NotImplementedError

    def object_value(self, node: Node, expected: Expr) -> Expr:
        raise NotImplementedError

    def assignment(self, node: Node) -> Expr:
        raise NotImplementedError

    def expression(self, node: Node | None, expected: Expr = None) -> Expr:
        """`expected` is what the place wants, which gives a function's parameters their types."""
        if node is None:
            return None
        kind = node.type
        if handler := self.handlers.get(kind):
            return handler(node)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in FUNCTIONS:
            return self.function_value(node, expected)
        if kind == "object":
            return self.object_value(node, expected)
        for child in node.named_children:
            self.expression(child)
        return _PRIMITIVE if kind in _PLAIN_RESULTS else None

    def declare(self, pattern: Node | None, value: Expr, scope: Scope) -> list[str]:
        """Bind the names of a pattern, and return them."""
        kind = pattern.type if pattern is not None else ""
        if pattern is None or kind in ("identifier", "shorthand_property_identifier_pattern"):
            self.bind(self.text(pattern), value, scope=scope)
            return [self.text(pattern)]
        if kind in ("assignment_pattern", "object_assignment_pattern"):
            default = self.expression(pattern.child_by_field_name("right"))
            return self.declare(pattern.child_by_field_name("left"), ("prefer", value, default), scope)
        names = []
        for index, part in enumerate(children(pattern)):
            if kind == "object_pattern" and part.type != "rest_pattern":
                key = part.child_by_field_name("key") or part.child_by_field_name("left") or part
                held: Expr = ("attr", value, self.text(key))
                self.use("read", key, held)
                names += self.declare(part.child_by_field_name("value") or part, held, scope)
            else:
                is_one = kind == "array_pattern" and part.type != "rest_pattern"
                names += self.declare(part, ("unpack", value, index) if is_one else value, scope)
        return names

    def narrowed(self, condition: Node | None, holds: bool = True) -> Scope:
        """A scope in which what `instanceof` or a type guard has shown is known."""
        facts = self._instance_tests(condition, holds)
        if not facts:
            return self.scope
        scope = self.scope.child("block")
        scope.names = facts
        scope.declared = dict(facts)
        return scope

    def reference(self, node: Node) -> Expr:
        """A name or a member, without recording the reference itself as a read."""
        if node.type == "identifier":
            return self.lookup(self.text(node))
        if node.type != "member_expression":
            return self.expression(node)
        owner = node.child_by_field_name("object")
        receiver = (
            self.lookup(self.text(owner))
            if owner is not None and owner.type == "identifier"
            else self.expression(owner)
        )
        return ("attr", receiver, self.text(node.child_by_field_name("property")))

    def add_to(self, container: Node | None, content: Expr) -> None:
        """Something is put into a variable, or into a member."""
        kind = container.type if container is not None else ""
        if kind == "identifier":
            self.reassign(self.text(container), content)
        elif container is not None and kind == "member_expression":
            self.store(container, self.dotted(self.text(container)), content)

    def reassign(self, name: str, value: Expr) -> None:
        scope: Scope | None = self.scope
        while scope is not None and name not in scope.names:
            scope = scope.parent
        if scope is not None and name not in scope.declared:
            scope.names[name] = bounded(either([scope.names[name], value]))

    def _instance_tests(self, condition: Node | None, holds: bool) -> dict[str, Expr]:
        if condition is None or not _TYPE_TEST.search(self.text(condition)[:400]):
            return {}
        parts = children(condition)
        operator = self.text(condition.child_by_field_name("operator"))
        if operator == "instanceof":
            is_name = holds and parts[0].type == "identifier"
            return {self.text(parts[0]): self.typed(parts[-1])} if is_name else {}
        if condition.type == "call_expression":
            function = parts[0]
            tested = children(parts[-1])[:1]
            if not (holds and tested and tested[0].type == function.type == "identifier"):
                return {}
            name = self.text(tested[0])
            return {
                name: bounded(
                    ("prefer", ("guarded", ("call", self.reference(function), (None,), ())), self.lookup(name))
                )
            }
        if operator not in ("", "!", "&&" if holds else "||"):
            return {}
        return {k: v for part in parts for k, v in self._instance_tests(part, holds != (operator == "!")).items()}

    def _first(self, node: Node) -> Expr:
        parts = children(node)
        return self.expression(parts[0]) if parts else None

    def _read_member(self, node: Node) -> Expr:
        value = self.reference(node)
        self.use_at_end("read", node, value)
        return value

    def _call(self, node: Node) -> Expr:
        function = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        while (
            function is not None
            and function.type in ("non_null_expression", "parenthesized_expression")
            and function.named_child_count == 1
        ):
            function = function.named_child(0)
        given = node.child_by_field_name("arguments")
        if function is None:
            return None
        nodes = children(given) if given is None or given.type == "arguments" else [given]
        callee = None if function.type == "import" else self.reference(function)
        if (function.type == "import" or callee == ("global", "require")) and nodes and nodes[0].type == "string":
            module = ("import", self.text(nodes[0])[1:-1])
            self.use("import", node, module)
            return module
        arguments: list[Expr] = []
        for argument in nodes:
            wants_context = argument.type in FUNCTIONS or argument.type == "object"
            expected = ("expected", callee, tuple(arguments[:3]), len(arguments)) if wants_context else None
            arguments.append(self.expression(argument, expected))
        call = ("call", callee, first_arguments(arguments), ())
        self.use_at_end("call", function, call)
        if callee and callee[0] == "attr" and arguments and (callee[2] in _ADDS_ONE or callee[2] == "set"):
            content = ("dict", (None,), (arguments[-1],)) if callee[2] == "set" else ("list", (arguments[-1],))
            self.add_to(function.child_by_field_name("object"), content)
        if node.type == "new_expression" and (types := children(node.child_by_field_name("type_arguments"))):
            return ("typed", ("item", self.type_of(function), tuple(map(self.type_of, types))))
        return call

    def _element(self, node: Node) -> Expr:
        """`<Button />` calls Button."""
        name = node.child_by_field_name("name")
        if name is not None and (name.type == "member_expression" or self.text(name)[:1].isupper()):
            self.use("call", name, ("call", self.reference(name), (None,), ()))
        for attribute in node.named_children:
            if attribute != name:
                self.expression(attribute)
        return None

    def _cast(self, node: Node) -> Expr:
        parts = children(node)
        if node.type == "type_assertion":
            parts = [parts[-1], *children(parts[0])]
        declared = self.typed(parts[1]) if len(parts) > 1 else None
        value = self.expression(parts[0], declared)
        return ("prefer", declared, value) if declared and declared[1] else value

    def _subscript(self, node: Node) -> Expr:
        owner = node.child_by_field_name("object")
        index = node.child_by_field_name("index")
        if index is not None and index.type == "string":
            return ("attr", self.expression(owner), self.text(index)[1:-1])
        return ("item", self.expression(owner), (self.expression(index),))

    def _ternary(self, node: Node) -> Expr:
        condition = node.child_by_field_name("condition")
        self.expression(condition)
        sides = (("consequence", True), ("alternative", False))
        return either(
            [
                self._evaluate_in(self.narrowed(condition, holds), node.child_by_field_name(side))
                for side, holds in sides
            ]
        )

    def _evaluate_in(self, scope: Scope, node: Node | None) -> Expr:
        outer = self.scope
        self.scope = scope
        value = self.expression(node)
        self.scope = outer
        return value

    def _binary(self, node: Node) -> Expr:
        # A loop, because generated code chains thousands of operands.
        chain = []
        left = node
        while left.type == "binary_expression" and (inner := left.child_by_field_name("left")) is not None:
            chain.append((left, inner))
            left = inner
        value = self.expression(left) if chain else None
        for step, before in reversed(chain):
            operator = self.text(step.child_by_field_name("operator"))
            right = step.child_by_field_name("right")
            scope = self.narrowed(before, operator == "&&") if operator in ("&&", "||") else self.scope
            other = self._evaluate_in(scope, right)
            if operator in ("||", "??"):
                value = bounded(either([value, other]))
            else:
                value = other if operator == "&&" else _PRIMITIVE
        return value

    def _yield(self, node: Node) -> Expr:
        value = self._first(node)
        if self.scope.returns is not None:
            self.scope.returns.append(bounded(value if self.text(node).startswith("yield*") else ("list", (value,))))
        return None
