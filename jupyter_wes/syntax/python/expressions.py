"""Python's expressions and annotations, recording each call and read on the way."""

import ast
import builtins
import re
import warnings
from collections.abc import Callable
from typing import Any

from tree_sitter import Node

from jupyter_wes.syntax.extractor import MAX_ITEMS, bounded, children, either, first_arguments, first_items, is_constant
from jupyter_wes.syntax.facts import NOTHING, Expr
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.python.holders import holder_names, shortened
from jupyter_wes.syntax.python.implicit import UNARY, ImplicitCalls, special_rows

_BUILTINS = frozenset(dir(builtins)) | {"display", "get_ipython"}
_STRING = ("outside", "str")
_NUMBER = ("outside", "int")
_CONSTANTS: dict[str, Expr] = {"none": NOTHING, "float": _NUMBER, "true": _NUMBER, "false": _NUMBER, "comment": None}
_SEQUENCE_TARGETS = frozenset({"pattern_list", "tuple_pattern", "list_pattern", "tuple", "list"})
_ADDS_ALL = ("extend", "update")
_FOLLOWED_OPERATIONS = 2  # Of a chain. The later ones say little more about its result.
_SPECIAL_CALLS = (
    *("super", "cast", "TypeVar", "getattr"),
    *("reload", "import_module", "__import__", "spec_from_file_location", "module_from_spec"),
)
_SCRIPT_PATH = re.compile(r"""["']([\w./ -]+\.py)["']""")
_MODULE_NAME = re.compile(r"""["'](\.*\w[\w.]*)["']""")
_ADDS_ONE = frozenset({"append", "add", "appendleft", "insert"})


class Expressions(ImplicitCalls):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self._narrows_attributes = False
        self._calling_back = libraries()["callbacks"]["functions"]
        self._special_rows = special_rows()
        self._expressions: dict[str, Callable[[Node], Expr]] = {
            "identifier": self.read,
            "attribute": self._read_attribute,
            "call": self._call,
            "subscript": self._subscript,
            "dictionary": self._dictionary,
            "pair": self._pair,
            "lambda": self._lambda,
            "conditional_expression": self._conditional,
            "boolean_operator": self._boolean,
            "binary_operator": self._binary,
            "named_expression": self._walrus,
            "yield": self._yield,
            "integer": self._integer,
            "string": self._string,
            "comparison_operator": self._comparison,
            **dict.fromkeys(("await", "unary_operator", "not_operator"), self._unary),
            "parenthesized_expression": self._inner,
            "list_splat": lambda node: ("spread", self._iterated(node)),
            **dict.fromkeys(("tuple", "expression_list"), lambda node: ("tuple", self._all(children(node)))),
            **dict.fromkeys(("list", "set"), lambda node: ("list", self._all(children(node)))),
            **dict.fromkeys(
                ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression"),
                self._comprehension,
            ),
        }

    def unbound(self, name: str) -> Expr:
        return ("outside", name) if name in _BUILTINS and not self.stars else ("global", name)

    def expression(self, node: Node | None) -> Expr:
        if node is None:
            return None
        kind = node.type
        if handler := self._expressions.get(kind):
            return handler(node)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        for child in node.named_children:
            self.expression(child)
        return _STRING if kind == "concatenated_string" else None

    def annotation(self, node: Node | None) -> Expr:
        return None if node is None else _annotation_type(self.text(node), self._type_name)

    def assign(self, target: Node | None, value: Expr, is_declared: bool = False) -> None:
        if target is None:
            return
        kind = target.type
        if kind == "identifier":
            self._assign_name(target, value, is_declared)
        elif kind == "attribute":
            attribute = self._reference(target)
            self.use("write", target, attribute)
            if is_declared and attribute and attribute[1] and attribute[1][0] == "self":
                self.add_field(self.definitions[attribute[1][1]], attribute[2], value, is_declared)
            else:
                self.store(target, attribute, value)
            if self._narrows_attributes:
                self.scope.names.pop(self.text(target), None)
            self._changes(target.child_by_field_name("object"), None)
        elif kind == "subscript":
            self._subscript(target, "__setitem__", None)
            key = self._literal_key(target.child_by_field_name("subscript")) if is_constant(value) else ""
            content = ("dict", (None,), (value,))
            self._changes(target.child_by_field_name("value"), (*content, (key,)) if key else content)
        elif kind in _SEQUENCE_TARGETS:
            self.implicit(target, value, "__iter__")
            after_star = False
            for index, item in enumerate(children(target)):
                after_star = after_star or "splat" in item.type
                self.assign(item, ("element", value) if after_star else ("unpack", value, index))
        else:
            for item in children(target):
                self.assign(item, ("list", (value,)) if "splat" in kind else value, is_declared)

    def narrowings(self, condition: Node | None, holds: bool = True) -> dict[str, Expr]:
        """What `isinstance` tells of names and attributes where the condition holds, or where it fails."""
        kind = condition.type if condition is not None else ""
        if condition is None or kind not in ("call", "not_operator", "boolean_operator", "parenthesized_expression"):
            return {}
        if "isinstance" not in self.text(condition):
            return {}
        parts = children(condition)
        if kind == "call":
            arguments = children(parts[-1]) if self.text(parts[0]) == "isinstance" else []
            if len(arguments) != 2 or arguments[0].type not in ("identifier", "attribute"):
                return {}
            if not holds:
                held = self.scope.names.get(name := self.text(arguments[0]))
                is_union = held is not None and (
                    held[0] in ("either", "without")
                    or (held[0] == "typed" and held[1] and held[1][0] in ("either", "item"))
                )
                return {name: bounded(("without", held, self.annotation(arguments[1]))) or held} if is_union else {}
            self._narrows_attributes |= arguments[0].type == "attribute"
            return {self.text(arguments[0]): ("typed", self.annotation(arguments[1]))}
        if kind == "boolean_operator" and (self.text(condition.child_by_field_name("operator")) == "and") != holds:
            return {}
        return {k: v for part in parts for k, v in self.narrowings(part, holds != (kind == "not_operator")).items()}

    def _narrowed(self, facts: dict[str, Expr], node: Node | None) -> Expr:
        if not facts:
            return self.expression(node)
        scope = self.scope.child("block")
        scope.names.update(facts)
        value: Expr = self.within(scope, lambda: self.expression(node))
        return value

    def _type_name(self, name: str) -> Expr:
        value = self.lookup(name)
        # A method named `list` or `Item` is not what its class's annotations mean.
        if value and value[0] == "def" and self.definitions[value[1]].kind == "method":
            return self.top.names.get(name) or self.unbound(name)
        return value

    def _assign_name(self, target: Node, value: Expr, is_declared: bool) -> None:
        name = self.text(target)
        scope = self.scope
        if outer := scope.outer_names.get(name):
            # It happens whenever this function runs, so it replaces nothing.
            outer.names[name] = bounded(either([outer.names.get(name, NOTHING), value]))
            return
        if is_declared:
            scope.declared[name] = value
        elif name in scope.declared:
            value = ("prefer", value, scope.declared[name])
        self.bind(name, value, target)

    def _changes(self, container: Node | None, content: Expr) -> None:
        """Something is put into a variable or an attribute."""
        if container is None:
            return
        if container.type == "identifier":
            name = self.text(container)
            held = self.scope.names.get(name)
            if content and held and _is_keyed(held) and _is_keyed(content):
                merged = dict(zip((*held[3], *content[3]), (*held[2], *content[2]), strict=True))
                self.scope.names[name] = bounded(("dict", held[1], tuple(merged.values()), tuple(merged)))
            elif content and held and held[0] in ("list", "dict", "either"):
                self.scope.names[name] = bounded(either([held, content]))
        elif content and container.type == "attribute":
            self.store(container, self.dotted(self.text(container)), content)

    def _reference(self, node: Node) -> Expr:
        """A name or an attribute, without recording the reference itself as a read."""
        if node.type == "identifier":
            return self.lookup(self.text(node), node)
        owner, *_, name = node.children
        receiver = self.lookup(self.text(owner), owner) if owner.type == "identifier" else self.expression(owner)
        return ("attr", receiver, self.text(name))

    def _read_attribute(self, node: Node) -> Expr:
        value = self._reference(node)
        self.use_at_end("read", node, value)
        if self._narrows_attributes and (narrowed := self.lookup(self.text(node))) and narrowed[0] == "typed":
            return narrowed
        return value

    def _call(self, node: Node) -> Expr:
        function, *_, given = node.children
        callee = (
            self._reference(function) if function.type in ("identifier", "attribute") else self.expression(function)
        )
        nodes = given.named_children if given.type == "argument_list" else [given]
        arguments: list[Expr] = []
        keywords: list[tuple[str, Expr]] = []
        for argument in nodes:
            kind = argument.type
            if kind == "keyword_argument":
                keyword, *_, value = argument.children
                keywords.append((self.text(keyword), self._argument(value, callee, arguments, -1)))
            elif kind == "dictionary_splat":
                keywords.append(("**", self.expression(argument)))
            elif kind != "comment":
                arguments.append(self._argument(argument, callee, arguments, len(arguments)))
        if len(keywords) > MAX_ITEMS:
            keywords[MAX_ITEMS:] = [(keyword, None) for keyword, _ in keywords[MAX_ITEMS:]]
        call = ("call", callee, first_arguments(arguments), tuple(keywords))
        name = callee[-1] if callee else None
        if not (callee and callee[0] == "outside") or name in self._calling_back:
            self.use_at_end("call", function, call)
        if isinstance(name, str) and name in self._special_rows:
            self.handed(function, call)
        if arguments and isinstance(name, str) and name in _ADDS_ONE:
            self._changes(function.child_by_field_name("object"), ("list", (arguments[-1],)))
        elif name in _ADDS_ALL and arguments and arguments[0] and arguments[0][0] in ("list", "dict"):
            self._changes(function.child_by_field_name("object"), arguments[0])
        if isinstance(name, str) and name in holder_names():
            return shortened(call)
        return self._special_call(str(name), nodes, arguments) or call if name in _SPECIAL_CALLS else call

    def _special_call(self, name: str, nodes: list[Node], arguments: list[Expr]) -> Expr:
        if name == "super" and self.scope.this:
            named = arguments[0] if arguments and arguments[0] and arguments[0][0] == "def" else self.scope.this
            return ("super", named[1])
        if name == "spec_from_file_location" and nodes[1:] and (found := _SCRIPT_PATH.fullmatch(self.text(nodes[1]))):
            self.use("import", nodes[1], module := ("import", f"/{found[1]}"))
            return module
        if name in ("reload", "module_from_spec") and arguments and is_constant(arguments[0]):
            return arguments[0]
        if name in ("import_module", "__import__") and nodes and (found := _MODULE_NAME.fullmatch(self.text(nodes[0]))):
            self.use("import", nodes[0], module := ("import", found[1]))
            return module if name == "import_module" or nodes[1:] else ("import", found[1].partition(".")[0])
        if name == "cast" and len(nodes) == 2:
            return ("prefer", ("typed", self.annotation(nodes[0])), arguments[-1])
        if name == "TypeVar" and nodes:
            bounds = [n.child_by_field_name("value") or n for n in nodes[1:] if "variant" not in self.text(n)]
            return ("var", self.text(nodes[0]).strip("'\""), either(map(self.annotation, bounds)) if bounds else None)
        if name == "getattr" and len(nodes) > 1 and (attribute := self.text(nodes[1])[1:-1]).isidentifier():
            return either([("attr", arguments[0], attribute), *arguments[2:]]) if nodes[1].type == "string" else None
        return None

    def _argument(self, node: Node | None, callee: Expr, earlier: list[Expr], index: int) -> Expr:
        if node is not None and node.type == "lambda":
            return self._lambda(node, ("expected", callee, tuple(earlier), index))
        return self.expression(node)

    def _all(self, nodes: list[Node]) -> tuple[Expr, ...]:
        return first_items([self.expression(node) for node in nodes])

    def _inner(self, node: Node) -> Expr:
        return next(iter(self._all(children(node))), None)

    def _iterated(self, node: Node) -> Expr:
        source = self._inner(node)
        self.implicit(node, source, "__iter__")
        return source

    def condition(self, node: Node | None) -> Expr:
        value = self.expression(node)
        if node is not None and node.type in ("identifier", "attribute"):
            self.implicit(node, value, "__bool__")
        return value

    def _unary(self, node: Node) -> Expr:
        value = self._inner(node)
        sign = node.children[0].type if node.child_count else ""
        if sign in UNARY:
            self.implicit(node, value, UNARY[sign])
        return _NUMBER if sign == "not" else value

    def _comparison(self, node: Node) -> Expr:
        operands = [self.expression(operand) for operand in children(node)]
        for operator, left, right in zip(
            node.children_by_field_name("operators"), operands, operands[1:], strict=False
        ):
            self.operation(operator, left, right)
        return _NUMBER

    def _subscript(self, node: Node, method: str = "__getitem__", *stored: Expr) -> Expr:
        value = self.expression(node.child_by_field_name("value"))
        self.implicit(node, value, method, None, *stored)
        indexes = node.children_by_field_name("subscript")
        items = self._all(indexes)
        if value and value[-1] in ("Union", "Optional"):  # An alias, whose names may be quoted.
            return self.annotation(node)
        if value and _is_keyed(value) and (key := self._literal_key(indexes[0]) if indexes else "") in value[3]:
            held: Expr = value[2][value[3].index(key)]
            return held
        return value if indexes and indexes[0].type == "slice" else ("item", value, items)

    def _literal_key(self, node: Node | None) -> str:
        """As it is written, but for the kind of quotes. Empty unless it is a plain string or a number."""
        written = self.text(node).replace('"', "'")
        return written if written.isdigit() or (written[:1] == "'" and written[1:-1].isidentifier()) else ""

    def _dictionary(self, node: Node) -> Expr:
        nodes = children(node)
        pairs = [pair or ("pair", None, None) for pair in self._all(nodes)]
        keys = (either(pair[1] for pair in pairs),)
        values = tuple(pair[2] for pair in pairs)
        if len(nodes) <= MAX_ITEMS and any(map(is_constant, values)):  # A table of functions or classes.
            written = tuple(self._literal_key(pair.child_by_field_name("key")) for pair in nodes)
            if all(written):
                return ("dict", keys, values, written)
        return ("dict", keys, (either(values),))

    def _pair(self, node: Node) -> Expr:
        key = node.child_by_field_name("key")
        value = node.child_by_field_name("value")
        return ("pair", self.expression(key), self.expression(value))

    def _comprehension(self, node: Node) -> Expr:
        outer = self.scope
        self.scope = self.scope.child("block")
        for clause in node.named_children:
            if clause.type == "for_in_clause":
                source = self.expression(clause.child_by_field_name("right"))
                self.assign(clause.child_by_field_name("left"), self.iteration(clause, source))
            elif clause.type == "if_clause":
                self.expression(clause)
                self.scope.names.update(self.narrowings(next(iter(children(clause)), None)))
        element = self.expression(node.child_by_field_name("body"))
        self.scope = outer
        return ("dict", (element[1],), (element[2],)) if element and element[0] == "pair" else ("list", (element,))

    def _lambda(self, node: Node, expected: Expr = None) -> Expr:
        scope = self.scope.child("function")
        for index, parameter in enumerate(children(node.child_by_field_name("parameters"))):
            self.expression(parameter.child_by_field_name("value"))
            scope.names[self.parameter_name(parameter)] = bounded(expected and ("parameter_of", expected, index))
        return ("fn", (), bounded(self.within(scope, lambda: self.expression(node.child_by_field_name("body")))))

    def parameter_name(self, parameter: Node) -> str:
        node: Node | None = parameter
        while node is not None and node.type != "identifier":
            node = node.named_child(0) if node.named_child_count else None
        return self.text(node)

    def _conditional(self, node: Node) -> Expr:
        parts = children(node)
        if len(parts) != 3:
            return either(self._all(parts))
        self.condition(parts[1])
        sides = ((True, parts[0]), (False, parts[2]))
        return either([self._narrowed(self.narrowings(parts[1], holds), side) for holds, side in sides])

    def _boolean(self, node: Node) -> Expr:
        left = node.child_by_field_name("left")
        is_and = self.text(node.child_by_field_name("operator")) == "and"
        first = self.condition(left)
        second = self._narrowed(self.narrowings(left, is_and), node.child_by_field_name("right"))
        return second if is_and else either([first, second])

    def _binary(self, node: Node) -> Expr:
        # A loop, because generated code chains thousands of operands.
        operations = []
        left = node
        while left.type == "binary_operator" and len(sides := children(left)) == 2:
            operations.append((left.child_by_field_name("operator") or left, sides[1]))
            left = sides[0]
        if not operations:
            return None
        value = self.expression(left)
        for number, (operator, operand) in enumerate(reversed(operations)):
            right = self.expression(operand)
            self.operation(operator, value, right)
            if number < _FOLLOWED_OPERATIONS:
                value = _result_of(operator.type, value, right)
        return value

    def _walrus(self, node: Node) -> Expr:
        value = self.expression(node.child_by_field_name("value"))
        scope = self.scope
        while scope.kind == "block" and scope.parent:
            scope = scope.parent
        self.within(scope, lambda: self.assign(node.child_by_field_name("name"), value))
        return value

    def _yield(self, node: Node) -> Expr:
        value = self._inner(node)
        if self.scope.returns is not None:
            delegates = any(child.type == "from" for child in node.children)
            self.scope.returns.append(bounded(("list", (self.iteration(node, value) if delegates else value,))))
            if "yields" not in self.scope.owner.flags:
                self.scope.owner.flags += ("yields",)
        return None

    def _integer(self, node: Node) -> Expr:
        digit = self.text(node)
        return ("int", int(digit)) if len(digit) == 1 else _NUMBER

    def _string(self, node: Node) -> Expr:
        if (written := self.text(node))[:1] not in "'\"" and "{" in written:
            for part in node.named_children:
                if part.type == "interpolation":
                    value, *_ = self._all(children(part)) or (None,)
                    if conversion := self.text(part.child_by_field_name("type_conversion")):
                        self.implicit(part, value, "__str__" if conversion == "!s" else "__repr__")
                    else:
                        self.implicit(part, value, "__format__", None)
        return _STRING


def _is_keyed(value: tuple[Any, ...]) -> bool:
    """A dictionary with the key of each of its values."""
    return value[0] == "dict" and len(value) == 4


def _result_of(sign: str, left: Expr, right: Expr) -> Expr:
    """An operator mostly gives the kind of thing that it is given."""
    if left == _STRING and sign != "|":
        return _STRING
    if left and left[0] in ("outside", "int") and sign != "|":
        return either([_NUMBER, right]) if sign == "*" else _NUMBER
    return either([left, right if sign in ("|", "+") else None])


def _annotation_type(text: str, lookup: Callable[[str], Expr]) -> Expr:
    """An annotation may be quoted, so it is read by `ast` and not from the tree."""

    def convert(node: ast.expr) -> Expr:
        match node:
            case ast.Name(identifier):
                return lookup(identifier)
            case ast.Attribute(value, attribute):
                return ("attr", convert(value), attribute)
            case ast.Subscript(value, index):
                generic = convert(value)
                if generic and generic[-1] == "Literal":
                    return ("outside", "str")
                return ("item", generic, tuple(map(convert, index.elts if isinstance(index, ast.Tuple) else [index])))
            case ast.Call(function, arguments, keywords):  # Among the extras of `Annotated`.
                named = tuple((keyword.arg or "**", convert(keyword.value)) for keyword in keywords)
                return ("call", convert(function), tuple(map(convert, arguments)), named)
            case ast.BinOp(left, ast.BitOr(), right):
                return ("either", (convert(left), convert(right)))
            case ast.Tuple(items):
                return ("either", tuple(map(convert, items)))
            case ast.List(items):
                return ("tuple", tuple(map(convert, items)))
            case ast.Constant(str(quoted)):
                return _annotation_type(quoted, lookup)
            case ast.Constant(None):
                return NOTHING
            case ast.Constant():
                return ("outside", "...")
        return None

    if text.isidentifier() and text != "None":
        return lookup(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return convert(ast.parse(f"({text}\n)", mode="eval").body)
    except (SyntaxError, ValueError, MemoryError):
        return None
