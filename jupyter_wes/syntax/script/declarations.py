"""JavaScript's statements: declarations, assignments, imports and exports, CommonJS included."""

import re
from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from jupyter_wes.syntax.extractor import Scope, bounded, children, either
from jupyter_wes.syntax.facts import NOTHING, Definition, Expr
from jupyter_wes.syntax.script.expressions import FUNCTIONS
from jupyter_wes.syntax.script.functions import Functions

_NAMED_FUNCTIONS = ("function_declaration", "generator_function_declaration", "function_signature")
_CLASSES = ("class_declaration", "abstract_class_declaration", "class")
_HOISTED = frozenset(
    {*_NAMED_FUNCTIONS, *_CLASSES, "interface_declaration", "type_alias_declaration", "enum_declaration"}
)
# Without semicolons, the grammar reads `<T>(x: T): T` in an interface as going on from the line before.
_LINE_STARTS_GENERIC = re.compile(r"\n[ \t]+<\w+[ ,>][^\n]*\(")
_GENERIC_SIGNATURE = re.compile(
    r"^((?![ \t]*\*)[^/\n]*[\w\])>](?<!=>))(?=(?:\n[ \t]*+(?:[/*].*)?+){0,40}?\n[ \t]+<\w+[ ,>].*\()", re.MULTILINE
)
_WRAPPERS = ("memo", "forwardRef", "useCallback", "debounce", "throttle")
_OWN_EXPORTS: Expr = ("import", "")
_EXITS = ("return_statement", "throw_statement", "continue_statement", "break_statement")


class ScriptExtractor(Functions):
    this_keyword = "this"

    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self._exports: list[tuple[str, Scope, str]] = []  # The exported name, and the name that it has where.
        self._overloads: dict[tuple[int, str], Definition] = {}
        statements: dict[str, Callable[[Node], object]] = {
            **dict.fromkeys(
                ("statement_block", "switch_body", "switch_case", "switch_default", "for_statement"), self._block
            ),
            **dict.fromkeys(("lexical_declaration", "variable_declaration"), self._variables),
            **dict.fromkeys(("internal_module", "module"), self._namespace),
            **dict.fromkeys(("ERROR", "ambient_declaration"), lambda node: self.statements(node.named_children)),
            "if_statement": self._if,
            "for_in_statement": self._for_of,
            "catch_clause": self._catch,
            "return_statement": self._return,
            "import_statement": self._import,
            "import_alias": lambda node: self.bind(self.text(node.named_child(0)), self.type_of(node.named_child(1))),
            "export_statement": self._export,
        }
        self.handlers |= {kind: partial(_no_value, handler) for kind, handler in statements.items()}
        self.handlers["class"] = lambda node: ("def", self._class(node, "<class>").key)

    def unbound(self, name: str) -> Expr:
        own: dict[str, Expr] = {"exports": _OWN_EXPORTS, "module": ("record", (("exports", _OWN_EXPORTS),))}
        return own.get(name, ("global", name))

    def prepare(self, text: str, in_notebook: bool) -> str:
        return _GENERIC_SIGNATURE.sub(r"\1;", text) if _LINE_STARTS_GENERIC.search(text) else text

    def statements(self, nodes: list[Node]) -> None:
        """Functions and types can be used above their declarations, so they go first."""
        scope = self.scope
        rest = []
        for node in nodes:
            kind = node.type
            inner = node.child_by_field_name("declaration") if kind == "export_statement" else node
            while inner is not None and inner.type == "ambient_declaration" and inner.named_child_count:
                inner = inner.named_child(0)
            if inner is not None and inner.type in _HOISTED:
                name = self._hoist(inner, node)
                if kind == "export_statement":
                    self._note_export("default" if self._is_default(node) else name, name)
            elif kind != "comment":
                rest.append(node)
        for node in rest:
            self.expression(node)
        self.scope = scope

    def finish(self) -> None:
        for exported, scope, name in self._exports:
            if scope is self.top:
                self.module.fields[exported] = scope.names.get(name)

    def assignment(self, node: Node) -> Expr:
        left = node.child_by_field_name("left")
        right = node.child_by_field_name("right")
        if left is None or right is None:
            return None
        written = self.text(left)
        if left.type == "member_expression" and self._assigns_definition(written, node, right):
            return None
        value = self.expression(right)
        if left.type == "identifier":
            self.reassign(written, value)
        elif left.type == "subscript_expression":
            self.expression(left)
            self.add_to(left.child_by_field_name("object"), ("dict", (None,), (value,)))
        elif left.type == "member_expression":
            self.use("write", left, self.reference(left))
            self.add_to(left, value)
        return value

    def _assigns_definition(self, written: str, node: Node, right: Node) -> bool:
        """`exports.f = ...`, `module.exports = ...`, `A.prototype.m = function` and `A.m = function`."""
        owner, _, name = written.rpartition(".")
        if written == "module.exports":
            self._export_whole(right, node)
        elif owner in ("exports", "module.exports"):
            self.module.fields[name] = self._named_value(name, right, node, None)
        elif right.type in FUNCTIONS and (holder := self._local_definition(owner.removesuffix(".prototype"))):
            if holder.kind == "function" and owner.endswith(".prototype"):
                holder.kind = "class"
            holder.names[name] = ("def", self.define_function(name, right, holder, None, node).key)
        else:
            return False
        return True

    def _local_definition(self, name: str) -> Definition | None:
        value = self.lookup(name) if name.isidentifier() else None
        return self.definitions[value[1]] if value and value[0] == "def" else None

    def _export_whole(self, value_node: Node, outer: Node) -> None:
        exports = self.module.fields
        if value_node.type != "object":
            exports["="] = exports["default"] = value = self._named_value("default", value_node, outer, None)
            if value and value[0] == "import":
                self.stars.append(value)
            return
        self.top.this = _OWN_EXPORTS
        for member in children(value_node):
            key = member.child_by_field_name("key") or member.child_by_field_name("name") or member
            if member.type == "spread_element":
                self.stars.append(self.expression(member.named_child(0)))
            else:
                name = self.text(key).strip("'\"")
                exports[name] = self._named_value(name, member.child_by_field_name("value") or member, member, None)
        self.top.this = None

    def _named_value(self, name: str, node: Node | None, outer: Node, expected: Expr) -> Expr:
        """The value of a declaration. A function, class or object with methods becomes a definition of that name."""
        while node is not None and node.type in ("as_expression", "satisfies_expression", "parenthesized_expression"):
            inner = next(iter(children(node)), None)
            if inner is None or inner.type not in (*FUNCTIONS, "object", "parenthesized_expression"):
                break
            if node.named_child_count > 1:
                expected = self.typed(node.named_child(1))
            node = inner
        if node is None:
            return None
        kind = node.type
        if kind in ("identifier", "shorthand_property_identifier"):
            return self.read(node) if outer.type == "variable_declarator" else self.lookup(self.text(node))
        if name == "default" and kind != "method_definition":
            name = self.text(node.child_by_field_name("name")) or name
        if kind in FUNCTIONS or kind == "method_definition":
            return ("def", self.define_function(name, node, None, expected, outer).key)
        if kind == "class":
            return ("def", self._class(node, name).key)
        if kind == "object" and any(
            (m.child_by_field_name("value") or m).type in (*FUNCTIONS, "method_definition") for m in node.named_children
        ):
            holder = self.define(name, "namespace", node)
            holder.head_line = holder.line
            holder.bases = (expected[1],) if expected and expected[0] == "typed" else ()
            self.object_value(node, expected, holder)
            return ("def", holder.key)
        value = self.expression(node, expected) if kind != "call_expression" else self._wrapped(name, node, outer)
        return bounded(value)

    def _wrapped(self, name: str, call: Node, outer: Node) -> Expr:
        """`const get = asyncHandler(() => ...)` is how a handler or component is defined, so it gets the name."""
        arguments = children(call.child_by_field_name("arguments"))
        function = call.child_by_field_name("function")
        is_wrapper = self.text(function).rpartition(".")[2] in _WRAPPERS
        is_declaration = self.scope is self.top and len(arguments) == 1 and self.text(function).isidentifier()
        if (
            function is None
            or not arguments
            or arguments[0].type not in FUNCTIONS
            or not (is_wrapper or is_declaration)
        ):
            return self.expression(call)
        wrapper = self.reference(function)
        own_name = self.text(arguments[0].child_by_field_name("name")) if name == "default" else ""
        expected = ("expected", wrapper, (), 0)
        defined = ("def", self.define_function(own_name or name, arguments[0], None, expected, outer).key)
        made = ("call", wrapper, (defined,), ())
        self.use("call", call, made)
        return defined if is_wrapper else either([defined, made])

    def _hoist(self, node: Node, outer: Node) -> str:
        kind = node.type
        name = self.text(node.child_by_field_name("name")) or "default"
        value = node.child_by_field_name("value")
        if kind == "type_alias_declaration" and (
            value is None or value.type != "object_type" or "[" in self.text(value)[:6]
        ):
            self._merge(name, ("alias", (), None))
            self.later(self.scope, partial(self._alias, name, node))
            return name
        if kind in _NAMED_FUNCTIONS:
            made = self._function(name, node)
        elif kind == "enum_declaration":
            made = self.define(name, "namespace", node)
        else:
            made = self._class(node, name) if kind in _CLASSES else self.define_type(name, node, "interface")
        made.start_line = min(made.start_line, outer.start_point[0] + 1)
        self._merge(name, ("def", made.key))
        return name

    def _function(self, name: str, node: Node) -> Definition:
        """Overload signatures are one definition with the implementation that follows them."""
        place = (id(self.scope), name)
        first = self._overloads.pop(place, None)
        if first is None:
            first = self.define_function(name, node)
        else:
            self.redefine_function(first, node)
        if node.type == "function_signature":
            self._overloads[place] = first
        return first

    def _class(self, node: Node, name: str) -> Definition:
        return self.define_type(self.text(node.child_by_field_name("name")) or name, node, "class")

    def _alias(self, name: str, node: Node) -> None:
        scope = self.scope
        self.scope, parameters = self.with_type_parameters(node)
        alias = ("alias", parameters, self.type_of(node.child_by_field_name("value")))
        held = scope.names[name]
        others = [one for one in (held[1] if held and held[0] == "either" else (held,)) if not one or one[0] != "alias"]
        scope.names[name] = either([*others, alias])

    def _merge(self, name: str, value: Expr) -> None:
        """A class, an interface, a namespace and a constant may share one name."""
        self.scope.names[name] = either([self.scope.names.get(name, NOTHING), value])

    def _variables(self, node: Node) -> list[str]:
        scope = self.scope
        names = []
        while node.type == "variable_declaration" and scope.kind == "block" and scope.parent:
            scope = scope.parent
        for declarator in children(node):
            pattern = declarator.child_by_field_name("name")
            given = declarator.child_by_field_name("value")
            declared = self.typed(declarator.child_by_field_name("type"))
            name = self.text(pattern)
            is_name = pattern is not None and pattern.type == "identifier"
            value = self._named_value(name, given, declarator, declared) if is_name else self.expression(given)
            if declared and declared[1] and not (value and value[0] == "def" and given and given.type != "identifier"):
                value = ("prefer", declared, value) if given else declared
                scope.declared[name] = None
            same_name = scope.names.get(name, NOTHING) if is_name and scope.kind != "function" else NOTHING
            names += self.declare(pattern, either([same_name, value if given or declared else NOTHING]), scope)
        return names

    def _namespace(self, node: Node) -> str:
        first, *inner = self.text(node.child_by_field_name("name")).split(".")
        outer = self.scope
        body = node.child_by_field_name("body")
        for name in (first, *inner):
            made = self.define(name, "namespace", node)
            self._merge(name, ("def", made.key))
            self.scope = self.scope.child("namespace", made)
            self.scope.returns = None
            made.names = self.scope.names
        self.statements(body.named_children if body else [])
        self.scope = outer
        return first

    def _block(self, node: Node) -> None:
        self.within(self.scope.child("block"), partial(self.statements, node.named_children))

    def _if(self, node: Node | None) -> None:
        while node is not None and node.type == "if_statement":  # A loop, because `else if` nests.
            condition = node.child_by_field_name("condition")
            body = node.child_by_field_name("consequence")
            self.expression(condition)
            self.within(self.narrowed(condition), partial(self.expression, body))
            alternative = node.child_by_field_name("alternative")
            if alternative is None and body is not None and _leaves(body):
                narrowed = self.narrowed(condition, holds=False)
                if narrowed is not self.scope:
                    self.scope.names.update(narrowed.names)
            node = next(iter(children(alternative)), None)
        self.expression(node)

    def _for_of(self, node: Node) -> None:
        source = self.expression(node.child_by_field_name("right"))
        scope = self.scope.child("block")
        is_keys = self.text(node.child_by_field_name("operator")) == "in"
        self.declare(node.child_by_field_name("left"), ("outside", "string") if is_keys else ("element", source), scope)
        self.within(scope, partial(self.expression, node.child_by_field_name("body")))

    def _catch(self, node: Node) -> None:
        scope = self.scope.child("block")
        self.declare(node.child_by_field_name("parameter"), None, scope)
        self.within(scope, partial(self.expression, node.child_by_field_name("body")))

    def _return(self, node: Node) -> None:
        values = [bounded(self.expression(child, self.scope.expected_result)) for child in children(node)]
        if self.scope.returns is not None:
            self.scope.returns += values

    def _import(self, node: Node) -> None:
        clause = next(iter(children(node)), node)
        source = node.child_by_field_name("source") or clause.child_by_field_name("source")
        module = ("import", self.text(source)[1:-1])
        if clause == source:
            self.use("import", node, module)
            return
        for part in children(clause):
            if part == source:
                continue
            for item in children(part) if part.type == "named_imports" else [part]:
                imported = self.text(item.child_by_field_name("name")) or "default"
                is_whole = part.type == "namespace_import" or clause.type == "import_require_clause"
                value = module if is_whole else ("attr", module, imported)
                self.use("import", item, value)
                self.bind(self.text([item, *children(item)][-1]), value)

    def _is_default(self, node: Node) -> bool:
        return any(child.type == "default" for child in node.children)

    def _note_export(self, exported: str, name: str) -> None:
        self._exports.append((exported, self.scope, name))

    def _export(self, node: Node) -> None:
        source = node.child_by_field_name("source")
        exports = self.module.fields
        module = ("import", self.text(source)[1:-1]) if source is not None else None
        parts = [part for part in children(node) if part != source and part.type != "decorator"]
        if module and not parts:
            self.stars.append(module)
            self.use("import", node, module)
        for part in parts:
            if part.type == "ambient_declaration":
                part = next(iter(children(part)), part)
            if part.type == "export_clause":
                self._export_clause(part, module)
            elif part.type == "namespace_export":
                exports[self.text(part.named_child(0))] = module
            elif part.type in ("lexical_declaration", "variable_declaration", "internal_module", "module"):
                for name in self._variables(part) if part.type.endswith("declaration") else [self._namespace(part)]:
                    self._note_export(name, name)
            elif self._is_default(node):
                exports["default"] = self._named_value("default", part, node, None)
            else:
                self._export_whole(part, node)

    def _export_clause(self, clause: Node, module: Expr) -> None:
        for item in children(clause):
            name = self.text(item.child_by_field_name("name"))
            exported = self.text(item.child_by_field_name("alias")) or name
            if module is None:
                self._note_export(exported, name)
            else:
                self.module.fields[exported] = ("attr", module, name)
                self.use("import", item, ("attr", module, name))


def _leaves(body: Node) -> bool:
    statements = children(body) if body.type == "statement_block" else [body]
    return bool(statements) and statements[-1].type in _EXITS


def _no_value(handler: Callable[[Node], object], node: Node) -> Expr:
    handler(node)
    return None
