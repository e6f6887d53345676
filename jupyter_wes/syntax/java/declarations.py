"""Java's packages, imports, classes and members."""

from functools import partial

from tree_sitter import Node

from jupyter_wes.syntax.extractor import Scope, children, either
from jupyter_wes.syntax.facts import NOTHING, Definition, Expr
from jupyter_wes.syntax.java.expressions import Expressions

_TYPES = {
    **dict.fromkeys(("class_declaration", "enum_declaration", "record_declaration"), "class"),
    **dict.fromkeys(("interface_declaration", "annotation_type_declaration"), "interface"),
}
_CONSTRUCTORS = ("constructor_declaration", "compact_constructor_declaration")
_METHODS = ("method_declaration", "annotation_type_element_declaration", *_CONSTRUCTORS)
_FIELDS = ("field_declaration", "constant_declaration")
_HERITAGE = ("superclass", "super_interfaces", "extends_interfaces")


class JavaExtractor(Expressions):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self.settings["package"] = ""

    def statements(self, nodes: list[Node]) -> None:
        for node in nodes:
            kind = node.type
            if kind in _TYPES:
                self._declare_type(node)
            elif kind == "package_declaration":
                self.settings["package"] = self.text(node.named_children[-1]) if node.named_child_count else ""
            elif kind == "import_declaration":
                self._import(node)
            elif kind == "ERROR":
                self.statements(node.named_children)
            else:
                self.expression(node)

    def finish(self) -> None:
        self.stars.insert(0, ("import", self.settings["package"]))
        self.module.names = {d.name: ("def", d.key) for d in self.definitions.values() if d.parent == self.module.key}

    def anonymous_class(self, base: Expr, name: str, node: Node) -> Expr:
        definition = self.define(name, "class", node)
        definition.bases = (base,)
        definition.head_line = definition.line
        self._read_members(definition, self._class_scope(definition), children(node))
        return ("typed", base)

    def _import(self, node: Node) -> None:
        parts = children(node)
        dotted = "".join(self.text(parts[0]).split()) if parts else ""
        value = ("import", dotted)
        name = dotted.rpartition(".")[2]
        if parts and parts[-1].type == "asterisk":
            self.stars.append(value)
        elif any(child.type == "static" for child in node.children):
            member = ("attr", ("import", dotted.rpartition(".")[0]), name)
            self.static_imports[name] = either([self.static_imports.get(name, NOTHING), member])
        else:
            self.bind_type(name, value, self.top)
        self.use("import", node, value)

    def _declare_type(self, node: Node) -> Definition:
        """All types are named first, since any member may mention any of them."""
        name = self.text(node.child_by_field_name("name"))
        definition = self.define(name, _TYPES[node.type], node)
        self.bind_type(name, ("def", definition.key), self.scope)
        scope = self._class_scope(definition)
        members = []
        for member in children(node.child_by_field_name("body")):
            members += children(member) if member.type == "enum_body_declarations" else [member]
        for member in members:
            if member.type in _TYPES:
                nested = self.within(scope, partial(self._declare_type, member))
                definition.names[nested.short_name] = ("def", nested.key)
        self.later(self.scope, partial(self._read_heritage, node, definition, scope))
        self.later(self.scope, partial(self.later, scope, partial(self._read_type, node, definition, scope, members)))
        return definition

    def _class_scope(self, definition: Definition) -> Scope:
        scope = self.scope.child("class", definition)
        scope.this = ("self", definition.key)
        scope.returns = None
        return scope

    def _read_heritage(self, node: Node, definition: Definition, scope: Scope) -> None:
        definition.type_parameters = self.declare_type_parameters(node, scope)
        # The class's own nested types are not visible here, but its type parameters are.
        self.scope = self.scope.child("block")
        self.scope.names = {f"<{name}>": scope.names[f"<{name}>"] for name in definition.type_parameters}
        for clause in node.named_children:
            for part in children(clause) if clause.type in _HERITAGE else ():
                definition.bases += tuple(map(self.type_of, children(part) if part.type == "type_list" else [part]))

    def _read_type(self, node: Node, definition: Definition, scope: Scope, members: list[Node]) -> None:
        for component in children(node.child_by_field_name("parameters")):  # A record's accessors.
            name = self.text(component.child_by_field_name("name"))
            declared = self.type_of(component.child_by_field_name("type"))
            definition.fields[name] = scope.names[name] = ("typed", declared)
            methods = (member for member in members if member.type == "method_declaration")
            if all(self.text(method.child_by_field_name("name")) != name for method in methods):
                accessor = self.define(name, "method", component)
                accessor.annotation = declared
                definition.names[name] = ("def", accessor.key)
        self._read_members(definition, scope, members)

    def _read_members(self, cls: Definition, scope: Scope, members: list[Node]) -> None:
        outer = self.scope
        self.scope = scope
        for member in members:
            if member.type in _FIELDS:
                value = ("typed", self.type_of(member.child_by_field_name("type")))
                for declarator in member.children_by_field_name("declarator"):
                    name = self.text(declarator.child_by_field_name("name"))
                    is_array = declarator.child_by_field_name("dimensions") is not None
                    cls.fields[name] = scope.names[name] = ("typed", ("list", (value[1],))) if is_array else value
            elif member.type == "enum_constant":
                name = self.text(member.child_by_field_name("name"))
                cls.fields[name] = scope.names[name] = ("typed", ("def", cls.key))
        for member in members:
            if member.type in _METHODS:
                self._method(member, cls)
            elif member.type in _FIELDS:
                for declarator in member.children_by_field_name("declarator"):
                    declared = cls.fields[self.text(declarator.child_by_field_name("name"))]
                    self.expression(declarator.child_by_field_name("value"), declared)
            elif member.type == "enum_constant":
                self.call(("def", cls.key), member, member)
                if body := member.child_by_field_name("body"):
                    self.anonymous_class(("def", cls.key), self.text(member.child_by_field_name("name")), body)
            elif member.type not in _TYPES:
                self.expression(member)
        self.scope = outer

    def _method(self, node: Node, cls: Definition) -> None:
        name = self.text(node.child_by_field_name("name"))
        body = node.child_by_field_name("body")
        definition = self.define(name, "method", node, cls)
        outer = self.scope
        scope = self.scope.child("function", definition)
        definition.type_parameters = self.declare_type_parameters(node, scope)
        self.scope = scope
        definition.annotation = self.type_of(node.child_by_field_name("type"))
        scope.expected_result = ("typed", definition.annotation)
        for parameter in children(node.child_by_field_name("parameters")):
            parts = [part for part in children(parameter) if part.type != "modifiers"]
            if parameter.type == "receiver_parameter" or len(parts) < 2:
                continue
            is_rest = parameter.type == "spread_parameter"
            declared = self.type_of(parts[0])
            written = self.written(parts[0])
            if parameter.child_by_field_name("dimensions") is not None:
                declared = ("list", (declared,))
                written = f"{written}[]"
            scope.names[self.text(parts[1])] = ("typed", ("list", (declared,)) if is_rest else declared)
            definition.parameters += ((self.text(parts[1]), declared, "*" if is_rest else "", written),)
        if body is None:
            definition.flags = ("abstract",)
            cls.flags = ("abstract",)
        self.expression(body)
        self.scope = outer
        member = "<init>" if node.type in _CONSTRUCTORS else name
        cls.names[member] = either([cls.names.get(member, NOTHING), ("def", definition.key)])
