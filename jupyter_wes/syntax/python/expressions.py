"""Python expressions as `Expr` tuples, recording each call and read on the way."""

import ast
import warnings
from collections.abc import Callable

from tree_sitter import Node

from jupyter_wes.syntax.facts import END, Expr
from jupyter_wes.syntax.python.scope import Scope, children, text_of

LITERAL = ("literal",)
_MAX_ITEMS = 32  # A long display says little more about its elements than its start does.


def expression(scope: Scope, node: Node | None) -> Expr:
    if node is None:
        return None
    kind = node.type
    if kind in ("identifier", "attribute"):
        value = _reference(scope, node)
        scope.use("read", node.child_by_field_name("attribute") or node, value)
        return value
    if handler := _HANDLERS.get(kind):
        return handler(scope, node)
    for child in node.named_children:
        expression(scope, child)
    return LITERAL if kind in _PLAIN_VALUES else None


def annotation(scope: Scope, node: Node | None) -> Expr:
    """An annotation. Quoted names are seen as they are at the end of their scope."""
    if node is None:
        return None
    return _parse_annotation(text_of(node), scope.start(node))


def bind_target(scope: Scope, target: Node | None, value: Expr, position: int, kind: str = "assigned") -> None:
    if target is None:
        return
    if target.type == "identifier":
        scope.bind(text_of(target), value, position, kind)
    elif target.type == "attribute":
        owner = target.child_by_field_name("object")
        if text_of(owner) == scope.self_name:
            scope.bind_attribute(text_of(target.child_by_field_name("attribute")), value, kind)
        scope.use("write", target, _reference(scope, target))
    elif target.type in ("pattern_list", "tuple_pattern", "list_pattern", "tuple", "list"):
        after_star = False
        for index, item in enumerate(children(target)):
            after_star = after_star or "splat" in item.type
            bind_target(scope, item, ("element", value) if after_star else ("unpack", value, index), position, kind)
    elif "splat" in target.type:
        for item in children(target):
            bind_target(scope, item, ("list", (value,)), position)
    elif target.type in ("as_pattern_target", "parenthesized_expression"):
        for item in children(target):
            bind_target(scope, item, value, position, kind)
    else:
        expression(scope, target)


def narrow(scope: Scope, condition: Node | None, position: int) -> None:
    """Record what a true `isinstance(name, T)` tells the rest of the current block."""
    if condition is None:
        return
    if condition.type == "boolean_operator" and text_of(condition.child_by_field_name("operator")) == "and":
        for side in children(condition):
            narrow(scope, side, position)
    elif condition.type == "call" and text_of(condition.child_by_field_name("function")) == "isinstance":
        arguments = children(condition.child_by_field_name("arguments"))
        if len(arguments) == 2 and arguments[0].type == "identifier":
            scope.bind(text_of(arguments[0]), ("typed", annotation(scope, arguments[1])), position, "narrowed")


def parameter_name(parameter: Node) -> Node | None:
    node: Node | None = parameter
    while node is not None and node.type != "identifier":
        node = node.named_children[0] if node.named_child_count else None
    return node


def _parse_annotation(text: str, position: int) -> Expr:
    def convert(node: ast.expr) -> Expr:
        match node:
            case ast.Name(identifier):
                return ("name", identifier, position)
            case ast.Attribute(value, attribute):
                return ("attr", convert(value), attribute)
            case ast.Subscript(value, index):
                indexes = index.elts if isinstance(index, ast.Tuple) else [index]
                return ("item", convert(value), tuple(map(convert, indexes)))
            case ast.BinOp(left, ast.BitOr(), right):
                return ("either", (convert(left), convert(right)))
            case ast.Tuple(items):
                return ("either", tuple(map(convert, items)))
            case ast.Constant(str(quoted)):
                return _parse_annotation(quoted, END - 1)
            case ast.Constant(None):
                return ("none",)
            case ast.Constant():
                return LITERAL
        return None

    if text.isidentifier() and text != "None":
        return ("name", text, position)
    try:
        with warnings.catch_warnings(action="ignore"):
            return convert(ast.parse(f"({text}\n)", mode="eval").body)
    except (SyntaxError, ValueError, MemoryError):
        return None


def _reference(scope: Scope, node: Node) -> Expr:
    """A name or an attribute, without recording the reference itself as a read."""
    if node.type == "identifier":
        return ("name", text_of(node), scope.start(node))
    owner = node.child_by_field_name("object")
    is_name = owner is not None and owner.type == "identifier"
    receiver = _reference(scope, owner) if owner is not None and is_name else expression(scope, owner)
    return ("attr", receiver, text_of(node.child_by_field_name("attribute")))


def _call(scope: Scope, node: Node) -> Expr:
    function, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
    if function is None or arguments is None:
        return None
    is_named = function.type in ("identifier", "attribute")
    callee = _reference(scope, function) if is_named else expression(scope, function)
    scope.use("call", function.child_by_field_name("attribute") or function, callee)
    given = children(arguments) if arguments.type == "argument_list" else [arguments]
    values = [(argument, expression(scope, argument)) for argument in given]
    positional = [value for argument, value in values if argument.type != "keyword_argument"]
    if callee is not None and "cast" in callee[1:] and len(positional) == 2:
        positional[0] = annotation(scope, given[0])
    return ("call", callee, tuple(positional[:_MAX_ITEMS]))


def _all(scope: Scope, nodes: list[Node]) -> tuple[Expr, ...]:
    return tuple([expression(scope, node) for node in nodes][:_MAX_ITEMS])


def _subscript(scope: Scope, node: Node) -> Expr:
    value = expression(scope, node.child_by_field_name("value"))
    indexes = node.children_by_field_name("subscript")
    items = _all(scope, indexes)
    return value if indexes and indexes[0].type == "slice" else ("item", value, items)


def _dictionary(scope: Scope, node: Node) -> Expr:
    pairs = [pair for pair in [expression(scope, item) for item in children(node)][:_MAX_ITEMS] if pair]
    return ("dict", tuple(pair[1] for pair in pairs), tuple(pair[2] for pair in pairs))


def _pair(scope: Scope, node: Node) -> Expr:
    key, value = node.child_by_field_name("key"), node.child_by_field_name("value")
    return ("pair", expression(scope, key), expression(scope, value))


def _comprehension(scope: Scope, node: Node) -> Expr:
    body = node.child_by_field_name("body")
    with scope.block(node):
        for clause in children(node):
            if clause.type == "for_in_clause":
                source = expression(scope, clause.child_by_field_name("right"))
                target = clause.child_by_field_name("left")
                bind_target(scope, target, ("element", source), scope.start(node), "narrowed")
            elif clause.type == "if_clause":
                expression(scope, clause)
                narrow(scope, next(iter(children(clause)), None), scope.start(node))
        element = expression(scope, body)
    if element is not None and element[0] == "pair":
        return ("dict", (element[1],), (element[2],))
    return ("list", (element,))


def _lambda(scope: Scope, node: Node) -> Expr:
    with scope.block(node):
        for parameter in children(node.child_by_field_name("parameters")):
            expression(scope, parameter.child_by_field_name("value"))
            bind_target(scope, parameter_name(parameter), None, scope.end(parameter), "narrowed")
        expression(scope, node.child_by_field_name("body"))
    return None


def _conditional(scope: Scope, node: Node) -> Expr:
    parts = children(node)
    if len(parts) == 3:
        with scope.block(parts[0]):
            narrow(scope, parts[1], scope.start(node))
    return ("either", _all(scope, parts)[::2])


def _boolean(scope: Scope, node: Node) -> Expr:
    sides = children(node)
    if len(sides) == 2 and text_of(node.child_by_field_name("operator")) == "and":
        with scope.block(node):
            narrow(scope, sides[0], scope.start(sides[1]))
    return ("either", _all(scope, sides))


def _binary(scope: Scope, node: Node) -> Expr:
    # A loop, because generated code chains thousands of operands.
    operands, left = [], node
    while left.type == "binary_operator" and len(sides := children(left)) == 2:
        left = sides[0]
        operands.append(sides[1])
    if not operands:
        return None
    values = _all(scope, [left, *reversed(operands)])
    if text_of(node.child_by_field_name("operator")) == "|":
        return ("either", values)
    return values[0] if values[0] is not None and values[0][0] in ("literal", "list") else None


def _walrus(scope: Scope, node: Node) -> Expr:
    value = expression(scope, node.child_by_field_name("value"))
    bind_target(scope, node.child_by_field_name("name"), value, scope.end(node))
    return value


def _yield(scope: Scope, node: Node) -> Expr:
    value = _inner(scope, node)
    delegates = any(child.type == "from" for child in node.children)
    function = scope.facts.definitions[scope.index]
    function.yields = True
    function.returns.append(("list", (("element", value) if delegates else value,)))
    return None


def _inner(scope: Scope, node: Node) -> Expr:
    return next(iter(_all(scope, children(node))), None)


def _integer(_: Scope, node: Node) -> Expr:
    digits = text_of(node)
    return ("int", int(digits)) if len(digits) < 4 and digits.isdecimal() else LITERAL


def _string(scope: Scope, node: Node) -> Expr:
    for part in node.named_children:
        if part.type == "interpolation":
            expression(scope, part)
    return LITERAL


_PLAIN_VALUES = frozenset({"float", "true", "false", "concatenated_string", "comparison_operator", "not_operator"})
_HANDLERS: dict[str, Callable[[Scope, Node], Expr]] = {
    "call": _call,
    "subscript": _subscript,
    "dictionary": _dictionary,
    "pair": _pair,
    "lambda": _lambda,
    "conditional_expression": _conditional,
    "boolean_operator": _boolean,
    "binary_operator": _binary,
    "named_expression": _walrus,
    "yield": _yield,
    "integer": _integer,
    "string": _string,
    "await": _inner,
    "parenthesized_expression": _inner,
    "none": lambda scope, node: ("none",),
    "keyword_argument": lambda scope, node: expression(scope, node.child_by_field_name("value")),
    "list_splat": lambda scope, node: ("element", _inner(scope, node)),
    **dict.fromkeys(("tuple", "expression_list"), lambda scope, node: ("tuple", _all(scope, children(node)))),
    **dict.fromkeys(("list", "set"), lambda scope, node: ("list", _all(scope, children(node)))),
    **dict.fromkeys(
        ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression"),
        _comprehension,
    ),
}
