"""Python's definitions, assignments and imports."""

import re
from functools import partial
from typing import Any

from tree_sitter import Node

from jupyter_wes.syntax.cell_magics import cell_as_python
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.extractor import Extractor, Scope, alternatives, bounded, children, either
from jupyter_wes.syntax.facts import FUNCTION_KINDS, NOTHING, Definition, Expr
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.python.flow import Flow

_TAKE_THE_CLASS = ("__new__", "__init_subclass__", "__class_getitem__")
_FLAGS = {
    **{label: (label,) for label in ("staticmethod", "classmethod", "fixture")},
    **dict.fromkeys(("getter", "abstractproperty"), ("property",)),
    "setter": ("property", "setter"),
    "deleter": ("property", "deleter"),
    "abstractmethod": ("abstract",),
}
# The grammar takes quadratic time over a run of comment lines.
_COMMENT_RUN = re.compile(r"""\n(?:[ \t]*#(?![ \t]*%%)(?!.*(?:'''|\"\"\")).*\n){40,}""")


class PythonExtractor(Flow):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self._has_overloads = False
        self._open_types = libraries()["callbacks"]["open_types"]
        self.handlers |= {
            "assignment": self._assignment,
            "augmented_assignment": self._augmented,
            "type_alias_statement": self._type_alias,
            **dict.fromkeys(("function_definition", "class_definition", "decorated_definition"), self._definition),
            **dict.fromkeys(("import_statement", "import_from_statement"), self._import),
            **dict.fromkeys(("global_statement", "nonlocal_statement"), self._outer_names),
        }

    @classmethod
    def suited_to(cls, document: Document) -> type[Extractor]:
        if not any(map(_is_interactive, document.parts)):
            return cls
        from jupyter_wes.syntax.python.recording import RecordingExtractor

        return RecordingExtractor

    def kept_source(self, document: Document) -> str:
        has_functions = any(d.kind in FUNCTION_KINDS for d in self.definitions.values())
        return document.parts[0].text if has_functions and not self.records_steps else ""

    def prepare(self, text: str, in_notebook: bool) -> str:
        if in_notebook:
            text = cell_as_python(text)
        return _COMMENT_RUN.sub(lambda run: "\n" * run[0].count("\n"), text)

    def finish(self) -> None:
        self.module.fields = self.module.names

    def _definition(self, outer: Node) -> None:
        node = outer.child_by_field_name("definition") or outer
        name = self.text(node.child_by_field_name("name"))
        body = node.child_by_field_name("body")
        around_it = outer.named_children if outer is not node else []
        decorators = [d.named_children[0] for d in around_it if d.type == "decorator" and d.named_child_count]
        labels = list(map(self._label, decorators))
        if not name or body is None:
            self.body(outer if outer != node else body)
        self._has_overloads |= "overload" in labels
        if not name or body is None or "overload" in labels:
            return
        function_kind = "method" if self.scope.kind == "class" else "function"
        kind = "class" if node.type == "class_definition" else function_kind
        definition = self.define(name, kind, node)
        definition.start_line = (self._first_overload(outer, name) if self._has_overloads else outer).start_point[0] + 1
        for label in labels:
            if label.lower().endswith("property"):
                definition.flags += ("property",)
            definition.flags += _FLAGS.get(label, ())
        applied = self._decorators(decorators, definition)
        definition.decorators = tuple(d for d, label in zip(applied, labels, strict=True) if label not in _FLAGS)
        around = self._with_type_parameters(node, definition)
        if kind == "class":
            self.within(around, partial(self._class, node, definition, body))
        else:
            self._head(node, definition, around)
        value: Expr = ("def", definition.key)
        is_accessor = "setter" in definition.flags or "deleter" in definition.flags
        self.bind(name, either([self.scope.names.get(name, NOTHING), value]) if is_accessor else value)

    def _head(self, node: Node, definition: Definition, around: Scope) -> None:
        """A function's or a lambda's defaults are worked out at once, and its body later."""
        parameters = children(node.child_by_field_name("parameters"))
        defaults = [self.expression(parameter.child_by_field_name("value")) for parameter in parameters]
        self.later(around, partial(self._function, node, definition, parameters, defaults))

    def _named_lambda(self, statement: Node, name: str, function: Node) -> Expr:
        """It is a definition, as if written with `def`."""
        definition = self.define(name, "method" if self.scope.kind == "class" else "function", statement)
        definition.head_line = (function.child_by_field_name("body") or function).start_point[0] + 1
        definition.flags = ("lambda",)
        self._head(function, definition, self.scope)
        self.bind(name, ("def", definition.key))
        return ("def", definition.key)

    def _label(self, decorator: Node) -> str:
        return self.text(decorator.child_by_field_name("function") or decorator).rpartition(".")[2]

    def _first_overload(self, node: Node, name: str) -> Node:
        """Overloads change with the implementation, so they are part of its range."""
        first = node
        before = node.prev_named_sibling
        while before is not None and before.type in ("decorated_definition", "comment"):
            if definition := before.child_by_field_name("definition"):
                if self.text(definition.child_by_field_name("name")) != name or not any(
                    d.type == "decorator" and self.text(d).endswith("overload") for d in before.named_children
                ):
                    break
                first = before
            before = before.prev_named_sibling
        return first

    def _decorators(self, decorators: list[Node], definition: Definition) -> list[Expr]:
        """Each is called with what the one below it has returned."""
        values: list[Expr] = []
        decorated: Expr = ("def", definition.key)
        for decorator in reversed(decorators):
            is_named = decorator.type in ("identifier", "attribute")
            value = bounded(self._reference(decorator) if is_named else self.expression(decorator))
            values.insert(0, value)
            if value and value[-1] not in ("setter", "deleter", "getter"):
                call = ("call", value, (decorated,), ())
                self.use("call", decorator, call)
                decorated = bounded(("prefer", call, decorated)) or ("def", definition.key)
        return values

    def _with_type_parameters(self, node: Node, definition: Definition) -> Scope:
        declared = children(node.child_by_field_name("type_parameters"))
        if not declared:
            return self.scope
        scope = self.scope.child("block")
        for parameter in declared:
            name, _, bound = (piece.strip() for piece in self.text(parameter).partition(":"))
            scope.names[name] = ("var", name, self.lookup(bound) if bound.isidentifier() else None)
        definition.type_parameters = tuple(scope.names)
        return scope

    def _class(self, node: Node, definition: Definition, body: Node) -> None:
        bases = children(node.child_by_field_name("superclasses"))
        for base in bases:
            if base.type == "call":  # Such as with_metaclass(Meta, Base), whose last argument is the base.
                made = self.expression(base)
                definition.bases += (made[2][-1] if made and made[0] == "call" and made[2] else None,)
            elif base.type == "keyword_argument":
                self.expression(base.child_by_field_name("value"))
            else:
                definition.bases += (self.annotation(base),)
                if re.match(r"(\w+\.)?Protocol\b", self.text(base)):
                    definition.flags += ("protocol",)
        if bases and bases[-1].type != "keyword_argument" and any(definition.bases[:1]):
            self.implicit(node, ("typed", definition.bases[0]), "__init_subclass__")
        scope = self.scope.child("class", definition)
        scope.returns = None
        self.within(scope, partial(self.body, body))
        definition.names = scope.names
        if any(v and v[0] == "def" and "abstract" in self.definitions[v[1]].flags for v in scope.names.values()):
            definition.flags += ("abstract",)

    def _function(self, node: Node, definition: Definition, parameters: list[Node], defaults: list[Expr]) -> None:
        definition.annotation = self.annotation(node.child_by_field_name("return_type"))
        scope = self.scope.child("function", definition)
        keyword_only = False
        for position, (parameter, default) in enumerate(zip(parameters, defaults, strict=True)):
            name = self.parameter_name(parameter)
            written = self.text(parameter)
            stars = next((prefix for prefix in ("**", "*") if written.startswith(prefix)), "")
            optional = "?" if "default" in parameter.type else ""
            mode = stars or (f"={optional}" if keyword_only else optional)
            keyword_only = keyword_only or bool(stars)
            if not name:
                continue
            if position == 0 and not stars and definition.kind == "method" and "staticmethod" not in definition.flags:
                takes_class = "classmethod" in definition.flags or definition.short_name in _TAKE_THE_CLASS
                scope.names[name] = scope.this = ("cls" if takes_class else "self", definition.parent)
                continue
            declared = self.annotation(parameter.child_by_field_name("type"))
            value = ("typed", declared) if declared else self._passed(definition, name, stars)
            if declared and declared[-1] in self._open_types:
                value = either([value, self._passed(definition, name, stars)])
            if default and default[0] == "call":
                self.within(scope, partial(self._default, parameter, default, declared))
            if stars:
                value = ("list", (value,)) if stars == "*" else ("dict", (("outside", "str"),), (value,))
            if declared:
                scope.declared[name] = value
            scope.names[name] = value if declared or not optional else bounded(either([value, default]))
            definition.parameters += ((name, declared, mode, ""),)
        body = node.child_by_field_name("body")
        if node.type == "lambda":
            scope.returns = [bounded(self.within(scope, partial(self.expression, body)))]
        else:
            self.within(scope, partial(self.body, body))
        returned = either(scope.returns or ())
        definition.returns = bounded(("either", alternatives(returned)), 3000)

    def _default(self, parameter: Node, call: tuple[Any, ...], declared: Expr) -> None:
        """A library may take `who: User = Depends(f)` as an order to call `f`, or else `User`, for this function."""
        self.use("default", parameter, call if call[2] or call[3] else (*call[:2], (declared,), ()))

    def _passed(self, definition: Definition, name: str, stars: str) -> Expr:
        if not stars and (definition.short_name.startswith("test_") or "fixture" in definition.flags):
            return ("fixture", definition.key, name)
        return None if stars else ("param", definition.key, len(definition.parameters))

    def _assignment(self, node: Node) -> Expr:
        right = node.child_by_field_name("right")
        target = node.child_by_field_name("left")
        declared = node.child_by_field_name("type")
        if right is not None and right.type == "lambda" and target is not None and target.type == "identifier":
            name = self.text(target)
            is_field = declared is not None and self.scope.kind == "class"
            if not is_field and name not in self.scope.outer_names:
                return self._named_lambda(node, name, right)
        value = self._assignment(right) if right is not None and right.type == "assignment" else self.expression(right)
        label = self._label(declared) if declared is not None else "Final"
        if label == "TypeAlias":
            self.assign(target, self.annotation(right))
        elif label == "Final":
            self.assign(target, value)
        else:
            self.assign(target, ("typed", self.annotation(declared)), is_declared=True)
        return value

    def _augmented(self, node: Node) -> None:
        target = node.child_by_field_name("left")
        held = self.expression(target)
        added = self.expression(node.child_by_field_name("right"))
        self.operation(node.child_by_field_name("operator") or node, held, added)
        if target is not None and held and held[0] == "item":
            self.implicit(target, held[1], "__setitem__", None, None)
        self._changes(target, added if added and added[0] == "list" else None)

    def _type_alias(self, node: Node) -> None:
        name = self.text(node.child_by_field_name("left")).partition("[")[0]
        self.bind(name, self.annotation(node.child_by_field_name("right")))

    def _import(self, node: Node) -> None:
        source = node.child_by_field_name("module_name")
        package = ("import", "".join(self.text(source).split()))
        if any(child.type == "wildcard_import" for child in node.named_children):
            self.stars.insert(0, package)
            self.use("import", node, package)
        for item in node.children_by_field_name("name"):
            dotted = self.text(item.child_by_field_name("name") or item)
            alias = self.text(item.child_by_field_name("alias"))
            value: Expr = ("attr", package, dotted) if source is not None else ("import", dotted)
            self.use("import", item, value)
            if source is None and not alias:
                dotted = dotted.partition(".")[0]
                value = ("import", dotted)
            self.bind(alias or dotted, value, scope=self.scope.outer_names.get(alias or dotted))

    def _outer_names(self, node: Node) -> None:
        for name in map(self.text, children(node)):
            outer = self.scope.parent if node.type == "nonlocal_statement" else self.top
            while outer and outer.parent and name not in outer.names:
                outer = outer.parent
            if outer and outer is not self.scope:
                self.scope.outer_names[name] = outer


def _is_interactive(part: Part) -> bool:
    return part.has_magics or "get_ipython()" in part.text
