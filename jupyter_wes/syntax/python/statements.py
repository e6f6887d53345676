"""Python's definitions, assignments and imports."""
# MERGED flow: Python's control flow: what each variable may hold after a branch or a loop.

import re
from collections.abc import Callable
from functools import partial
from itertools import product

from tree_sitter import Node

from jupyter_wes.syntax.cell_magics import cell_as_python, scripts_run_by
from jupyter_wes.syntax.extractor import Scope, alternatives, bounded, children, either
from jupyter_wes.syntax.facts import NOTHING, Definition, Expr
from jupyter_wes.syntax.python.expressions import Expressions

State = dict[str, Expr]
_EXITS = frozenset({"return_statement", "raise_statement"})
_JUMPS = frozenset({"continue_statement", "break_statement"})
_TAKE_THE_CLASS = ("__new__", "__init_subclass__", "__class_getitem__")
_FLAGS = {
    **dict.fromkeys(("staticmethod", "classmethod", "fixture"), ()),
    **dict.fromkeys(("getter", "abstractproperty"), ("property",)),
    "setter": ("property", "setter"),
    "deleter": ("property", "deleter"),
    "abstractmethod": ("abstract",),
}
# The grammar takes quadratic time over a run of comment lines.
_COMMENT_RUN = re.compile(r"""\n(?:[ \t]*#(?![ \t]*%%)(?!.*(?:'''|\"\"\")).*\n){40,}""")


class Flow(Expressions):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self._jumps: list[State] = []  # The states that `break` and `continue` left the current loop with.
        self.handlers: dict[str, Callable[[Node], object]] = {
            "if_statement": self._if,
            "for_statement": self._loop,
            "while_statement": self._loop,
            "try_statement": self._try,
            "match_statement": self._match,
            "as_pattern": self._as_pattern,
            "case_pattern": self._case_pattern,
            "assert_statement": self._assert,
            "return_statement": self._return,
            "with_item": self._with_item,
            **dict.fromkeys(("block", "ERROR", "expression_statement", "with_statement", "with_clause"), self.body),
            **dict.fromkeys(("else_clause", "finally_clause", "except_clause", "case_clause"), self.body),
        }

    def statements(self, nodes: list[Node]) -> bool:
        """Returns whether they leave, so that what follows does not run after them."""
        leaves = False
        for node in nodes:
            kind = node.type
            if kind == "comment":
                continue
            leaves = (self.handlers.get(kind) or self.expression)(node) is True or kind in _EXITS
            if kind in _JUMPS:
                self._jumps.append(dict(self.scope.names))
                leaves = True
        return leaves

    def body(self, node: Node | None) -> bool:
        return node is not None and self.statements(node.named_children)

    def _branch(self, before: State, facts: State, work: Callable[[], bool]) -> State | None:
        """The state after `work`, unless it leaves."""
        self.scope.names = {**before, **facts}
        self.branch_depth += 1
        leaves = work()
        self.branch_depth -= 1
        return None if leaves else self.scope.names

    def _join(self, before: State, states: list[State | None]) -> bool:
        live = [state for state in states if state is not None]
        self.scope.names = joined = live[0] if live else dict(before)
        for state in live[1:]:
            for name, value in state.items():
                held = joined.get(name, value)
                joined[name] = value if held is value else bounded(either([held, value]))
        return not live

    def _if(self, node: Node) -> bool:
        before, states = self.scope.names, []
        tests: list[tuple[str, Expr]] = []
        failed: State = {}
        clauses = [node, *node.children_by_field_name("alternative")]
        for clause in clauses:
            condition = clause.child_by_field_name("condition")
            self.scope.names = {**before, **failed} if failed else before
            self.expression(condition)
            facts = {**failed, **self.narrowings(condition)}
            failed |= self.narrowings(condition, holds=False)
            body = clause.child_by_field_name("consequence") or clause.child_by_field_name("body")
            states.append(self._branch(self.scope.names, facts, partial(self.body, body)))
            tests += [*facts.items(), *failed.items()]
        if clauses[-1].type != "else_clause":
            states.append({**before, **failed})
        if sum(state is not None for state in states) > 1:  # A test that only some paths passed is forgotten.
            for state, (name, narrowed) in product(filter(None, states), tests):
                if state.get(name) is narrowed and name in before:
                    state[name] = before[name]
                elif state.get(name) is narrowed:
                    del state[name]
        return self._join(before, states)

    def _loop(self, node: Node) -> bool:
        condition = node.child_by_field_name("condition")
        source = self.expression(condition or node.child_by_field_name("right"))
        before, outer_jumps, self._jumps = self.scope.names, self._jumps, []

        def iteration() -> bool:
            self.assign(node.child_by_field_name("left"), ("element", source))
            return self.body(node.child_by_field_name("body"))

        after = self._branch(before, self.narrowings(condition), iteration)
        jumps, self._jumps = self._jumps, outer_jumps
        self._join(before, [before, after, *jumps])
        self.body(node.child_by_field_name("alternative"))
        return False

    def _try(self, node: Node) -> bool:
        before, clauses = self.scope.names, children(node)
        main = [clause for clause in clauses if clause.type in ("block", "else_clause")]
        tried = self._branch(before, {}, lambda: self.statements(main))
        partly = {**self.scope.names, **before}
        handlers = [clause for clause in clauses if clause.type.startswith("except")]
        handled = [self._branch(partly, {}, partial(self.body, clause)) for clause in handlers]
        leaves = self._join(partly, [tried, *handled])
        return self.statements([clause for clause in clauses if clause.type == "finally_clause"]) or leaves

    def _match(self, node: Node) -> bool:
        subject = node.child_by_field_name("subject")
        self.expression(subject)
        before, states = self.scope.names, []
        name = self.text(subject) if subject is not None and subject.type == "identifier" else ""
        for case in children(node.child_by_field_name("body")):
            cls = self._matched_class(case.named_child(0)) if case.named_child_count else None
            state = self._branch(before, {name: cls} if name and cls else {}, partial(self.body, case))
            states.append({**state, name: before[name]} if state and name in before else state)
        return self._join(before, [before, *states])

    def _matched_class(self, pattern: Node | None) -> Expr:
        while pattern is not None and pattern.type in ("case_pattern", "as_pattern") and pattern.named_child_count:
            pattern = pattern.named_child(0)
        is_class = pattern is not None and pattern.type == "class_pattern"
        return ("typed", self.annotation(pattern.named_child(0))) if pattern is not None and is_class else None

    def _case_pattern(self, node: Node) -> None:
        parts = children(node)
        if node.type == "class_pattern":
            parts = parts[1:]
        elif node.type == "as_pattern" and len(parts) == 2:
            self.assign(parts[1], self._matched_class(parts[0]))
        elif node.type in ("dotted_name", "splat_pattern") and len(parts) == 1:
            self.assign(parts[0], None)
        for part in parts:
            self._case_pattern(part)

    def _as_pattern(self, node: Node) -> None:
        """`except Error as name`"""
        self.expression(node.named_child(0))
        self.assign(node.child_by_field_name("alias"), ("typed", self.annotation(node.named_child(0))))

    def _with_item(self, node: Node) -> None:
        item = node.child_by_field_name("value")
        while item is not None and item.type == "parenthesized_expression" and item.named_child_count == 1:
            item = item.named_child(0)
        if item is None:
            return
        manager = self.expression(item.named_child(0) if item.type == "as_pattern" else item)
        for method in ("__aenter__", "__aexit__") if self._is_async(node) else ("__enter__", "__exit__"):
            self.use("call", item, ("call", ("attr", manager, method), (), ()))
        self.assign(item.child_by_field_name("alias"), ("enter", manager))

    def _is_async(self, item: Node) -> bool:
        statement = item.parent and item.parent.parent
        return statement is not None and statement.children[0].type == "async"

    def _assert(self, node: Node) -> None:
        self.expression(node)
        self.scope.names.update(self.narrowings(next(iter(children(node)), None)))

    def _return(self, node: Node) -> None:
        values = [bounded(self.expression(child)) for child in children(node)]
        if self.scope.returns is not None:
            self.scope.returns += values


class PythonExtractor(Flow):
    family = "python"
    has_cells = True

    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self._has_overloads = False
        self.handlers |= {
            "assignment": self._assignment,
            "augmented_assignment": self._augmented,
            "type_alias_statement": self._type_alias,
            **dict.fromkeys(("function_definition", "class_definition", "decorated_definition"), self._definition),
            **dict.fromkeys(("import_statement", "import_from_statement"), self._import),
            **dict.fromkeys(("global_statement", "nonlocal_statement"), self._outer_names),
        }

    def prepare(self, text: str, in_notebook: bool) -> str:
        if in_notebook:
            self.stars += [("import", f"/{path}") for path in scripts_run_by(text)]
            text = cell_as_python(text)
        return _COMMENT_RUN.sub(lambda run: "\n" * run[0].count("\n"), text)

    def finish(self) -> None:
        self.module.fields = self.module.names

    def _definition(self, outer: Node) -> None:
        node = outer.child_by_field_name("definition") or outer
        name, body = self.text(node.child_by_field_name("name")), node.child_by_field_name("body")
        around_it = outer.named_children if outer is not node else []
        decorators = [d.named_children[0] for d in around_it if d.type == "decorator" and d.named_child_count]
        labels = list(map(self._label, decorators))
        if not name or body is None:
            self.body(outer if outer != node else body)
        self._has_overloads |= "overload" in labels
        if not name or body is None or "overload" in labels:
            return
        in_class = self.scope.kind == "class"
        kind = "class" if node.type == "class_definition" else "method" if in_class else "function"
        definition = self.define(name, kind, node)
        definition.start_line = (self._first_overload(outer, name) if self._has_overloads else outer).start_point[0] + 1
        for label in labels:
            definition.flags += ("property",) if label.lower().endswith("property") else ()
            definition.flags += _FLAGS[label] or (label,) if label in _FLAGS else ()
        applied = [self._decorator(decorator, definition) for decorator in decorators]
        definition.decorators = tuple(d for d, label in zip(applied, labels, strict=True) if label not in _FLAGS)
        around = self._with_type_parameters(node, definition)
        if kind == "class":
            self.within(around, partial(self._class, node, definition, body))
        else:
            parameters = children(node.child_by_field_name("parameters"))
            defaults = [self.expression(parameter.child_by_field_name("value")) for parameter in parameters]
            self.later(around, partial(self._function, node, definition, parameters, defaults))
        value: Expr = ("def", definition.key)
        is_accessor = "setter" in definition.flags or "deleter" in definition.flags
        self.bind(name, either([self.scope.names.get(name, NOTHING), value]) if is_accessor else value)

    def _label(self, decorator: Node) -> str:
        return self.text(decorator.child_by_field_name("function") or decorator).rpartition(".")[2]

    def _first_overload(self, node: Node, name: str) -> Node:
        """Overloads change with the implementation, so they are part of its range."""
        first, before = node, node.prev_named_sibling
        while before is not None and before.type in ("decorated_definition", "comment"):
            if definition := before.child_by_field_name("definition"):
                if self.text(definition.child_by_field_name("name")) != name or not any(
                    d.type == "decorator" and self.text(d).endswith("overload") for d in before.named_children
                ):
                    break
                first = before
            before = before.prev_named_sibling
        return first

    def _decorator(self, decorator: Node, definition: Definition) -> Expr:
        is_named = decorator.type in ("identifier", "attribute")
        value = bounded(self._reference(decorator) if is_named else self.expression(decorator))
        if is_named and not (value and value[-1] in ("setter", "deleter", "getter")):
            self.use("call", decorator, ("call", value, (("def", definition.key),), ()))
        return value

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
        for base in children(node.child_by_field_name("superclasses")):
            if base.type == "call":  # Such as with_metaclass(Meta, Base), whose last argument is the base.
                made = self.expression(base)
                definition.bases += (made[2][-1] if made and made[0] == "call" and made[2] else None,)
            elif base.type == "keyword_argument":
                self.expression(base.child_by_field_name("value"))
            else:
                definition.bases += (self.annotation(base),)
                definition.flags += ("protocol",) if re.match(r"(\w+\.)?Protocol\b", self.text(base)) else ()
        scope = self.scope.child("class", definition)
        scope.returns = None
        self.within(scope, partial(self.body, body))
        definition.names = scope.names
        if any(v and v[0] == "def" and "abstract" in self.definitions[v[1]].flags for v in scope.names.values()):
            definition.flags += ("abstract",)

    def _function(self, node: Node, definition: Definition, parameters: list[Node], defaults: list[Expr]) -> None:
        definition.annotation = self.annotation(node.child_by_field_name("return_type"))
        scope, keyword_only = self.scope.child("function", definition), False
        for position, (parameter, default) in enumerate(zip(parameters, defaults, strict=True)):
            name, written = self.parameter_name(parameter), self.text(parameter)
            stars = "**" if written.startswith("**") else "*" if written.startswith("*") else ""
            optional = "?" if "default" in parameter.type else ""
            mode, keyword_only = stars or "=" * keyword_only + optional, keyword_only or bool(stars)
            if not name:
                continue
            if position == 0 and not stars and definition.kind == "method" and "staticmethod" not in definition.flags:
                takes_class = "classmethod" in definition.flags or definition.short_name in _TAKE_THE_CLASS
                scope.names[name] = scope.this = ("cls" if takes_class else "self", definition.parent)
                continue
            declared = self.annotation(parameter.child_by_field_name("type"))
            value = ("typed", declared) if declared else self._passed(definition, name, stars)
            if stars:
                value = ("list", (value,)) if stars == "*" else ("dict", (("outside", "str"),), (value,))
            if declared:
                scope.declared[name] = value
            scope.names[name] = value if declared or not optional else bounded(either([value, default]))
            definition.parameters += ((name, declared, mode, ""),)
        self.within(scope, partial(self.body, node.child_by_field_name("body")))
        returned = either(scope.returns or ())
        definition.returns = bounded(("either", alternatives(returned)), 3000)

    def _passed(self, definition: Definition, name: str, stars: str) -> Expr:
        if not stars and (definition.short_name.startswith("test_") or "fixture" in definition.flags):
            return ("fixture", definition.key, name)
        return None if stars else ("param", definition.key, len(definition.parameters))

    def _assignment(self, node: Node) -> Expr:
        right = node.child_by_field_name("right")
        value = self._assignment(right) if right is not None and right.type == "assignment" else self.expression(right)
        target, declared = node.child_by_field_name("left"), node.child_by_field_name("type")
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
        self.expression(target)
        added = self.expression(node.child_by_field_name("right"))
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
