"""Python statements as definitions, bindings and uses."""

from collections.abc import Callable

from tree_sitter import Node

from jupyter_wes.syntax.cell_magics import cell_as_python
from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.facts import Definition, Expr, FileFacts
from jupyter_wes.syntax.parser import FileParser
from jupyter_wes.syntax.python.expressions import annotation, bind_target, expression, narrow, parameter_name
from jupyter_wes.syntax.python.scope import Scope, children, text_of

_EXITS = ("return_statement", "raise_statement", "continue_statement", "break_statement")
_TAKE_THE_CLASS = ("__new__", "__init_subclass__", "__class_getitem__")


def extract_python(document: Document) -> FileFacts:
    whole = document.part(None)
    facts = FileFacts([Definition("<module>", "module", -1, None, 1, 1, 1, len(whole.lines) if whole else 1)])
    parser, offset = FileParser("python"), 0
    for part in document.parts:
        if part.kind != "code" or not part.text.strip():
            continue
        owner, text = 0, part.text
        if part.cell is not None:
            owner, text = len(facts.definitions), cell_as_python(text)
            cell = Definition(f"<cell {part.cell}>", "cell", 0, part.cell, 1, 1, 1, len(part.lines), offset)
            facts.definitions.append(cell)
        source = text.encode()
        _statements(Scope(facts, 0, owner, part.cell, offset), parser.parse(source))
        offset += len(source) + 1
    return facts


def _statements(scope: Scope, node: Node | None) -> None:
    for child in children(node):
        _HANDLERS.get(child.type, expression)(scope, child)


def _branch(scope: Scope, node: Node) -> None:
    with scope.block(node):
        _statements(scope, node)


def _definition(scope: Scope, outer: Node) -> None:
    node = outer.child_by_field_name("definition") or outer
    name, body = text_of(node.child_by_field_name("name")), node.child_by_field_name("body")
    decorators = [
        child for decorator in children(outer) if decorator.type == "decorator" for child in children(decorator)
    ]
    labels = [_label(decorator) for decorator in decorators]
    if not name or body is None:
        return _statements(scope, outer if outer != node else body)
    if "overload" in labels:
        return None
    definitions, parent = scope.facts.definitions, scope.facts.definitions[scope.index]
    is_class = node.type == "class_definition"
    colon = next((child for child in reversed(node.children) if child.type == ":"), node)
    definition = Definition(
        name=f"{parent.name}.{name}" if scope.index else name,
        kind="class" if is_class else "method" if parent.kind == "class" else "function",
        parent=scope.index,
        cell=scope.cell,
        line=node.start_point[0] + 1,
        start_line=_first_overload(outer, name).start_point[0] + 1,
        head_line=colon.start_point[0] + 1,
        end_line=node.end_point[0] + bool(node.end_point[1]),
        position=scope.start(node),
        decorators=labels,
    )
    index = len(definitions)
    definitions.append(definition)
    for decorator in decorators:
        _apply_decorator(scope, decorator)
    inner = Scope(scope.facts, index, index, scope.cell, scope.offset)
    if is_class:
        _bases(scope, definition, node.child_by_field_name("superclasses"))
    else:
        _signature(scope, inner, definition, node)
    scope.bind(name, ("def", index), scope.end(node))
    return _statements(inner, body)


def _label(decorator: Node) -> str:
    return text_of(decorator.child_by_field_name("function") or decorator).rpartition(".")[2]


def _first_overload(node: Node, name: str) -> Node:
    """Overloads change with the implementation, so they are part of its range."""
    first, before = node, node.prev_named_sibling
    while before is not None and before.type in ("decorated_definition", "comment"):
        if definition := before.child_by_field_name("definition"):
            labels = [_label(d.named_children[0]) for d in children(before) if d.type == "decorator"]
            if "overload" not in labels or text_of(definition.child_by_field_name("name")) != name:
                break
            first = before
        before = before.prev_named_sibling
    return first


def _apply_decorator(scope: Scope, decorator: Node) -> None:
    recorded = len(scope.facts.uses)
    value = expression(scope, decorator)
    if decorator.type in ("identifier", "attribute") and len(scope.facts.uses) > recorded:
        scope.facts.uses.pop()
        scope.use("call", decorator, value)


def _bases(scope: Scope, definition: Definition, arguments: Node | None) -> None:
    for argument in children(arguments):
        if argument.type != "keyword_argument":
            definition.bases.append(annotation(scope, argument))
            if argument.type == "call":
                expression(scope, argument)
        elif _label(argument.child_by_field_name("value") or argument) == "ABCMeta":
            definition.decorators.append("ABCMeta")


def _signature(scope: Scope, inner: Scope, definition: Definition, node: Node) -> None:
    definition.annotation = annotation(scope, node.child_by_field_name("return_type"))
    inner.self_name, inner.self_class = scope.self_name, scope.self_class
    for index, parameter in enumerate(children(node.child_by_field_name("parameters"))):
        name = text_of(parameter_name(parameter))
        declared = annotation(scope, parameter.child_by_field_name("type"))
        default = expression(scope, parameter.child_by_field_name("value"))
        stars = text_of(parameter)[:2].count("*")
        value: Expr = ("either", (None, ("local", scope.index, default))) if default else None
        if declared:
            value = ("local", scope.index, ("typed", declared))
        elif not default and (definition.short_name.startswith("test") or "fixture" in definition.decorators):
            value = ("fixture", name)
        if name == inner.self_name:
            inner.self_name = None
        if stars:
            value = ("list", (value,)) if stars == 1 else ("dict", (("literal",),), (value,))
        elif index == 0 and definition.kind == "method" and "staticmethod" not in definition.decorators:
            takes_class = "classmethod" in definition.decorators or definition.short_name in _TAKE_THE_CLASS
            value = ("self", scope.index, takes_class)
            inner.self_name, inner.self_class = name, scope.index
        if name:
            inner.bind(name, value, scope.start(node), "declared" if declared else "assigned")


def _assignment(scope: Scope, node: Node) -> Expr:
    right = node.child_by_field_name("right")
    chained = right is not None and right.type == "assignment"
    value = _assignment(scope, right) if right is not None and chained else expression(scope, right)
    target, declared = node.child_by_field_name("left"), node.child_by_field_name("type")
    if declared is None or _label(declared) in ("TypeAlias", "Final"):
        bind_target(scope, target, value, scope.end(node))
    else:
        bind_target(scope, target, ("typed", annotation(scope, declared)), scope.end(node), "declared")
    return value


def _import(scope: Scope, node: Node) -> None:
    source = node.child_by_field_name("module_name")
    written = "".join(text_of(source).split())
    package = ("module", len(written) - len(written.lstrip(".")), written.lstrip("."))
    if any(child.type == "wildcard_import" for child in node.named_children):
        scope.facts.star_imports.append(package)
        scope.use("import", node, package)
    for item in node.children_by_field_name("name"):
        dotted = text_of(item.child_by_field_name("name") or item)
        alias = text_of(item.child_by_field_name("alias"))
        value: Expr = ("attr", package, dotted) if source is not None else ("module", 0, dotted)
        scope.use("import", item, value)
        if source is None and not alias:
            dotted = dotted.partition(".")[0]
            value = ("module", 0, dotted)
        scope.bind(alias or dotted, value, scope.end(node))


def _if(scope: Scope, node: Node) -> None:
    condition, body = node.child_by_field_name("condition"), node.child_by_field_name("consequence")
    expression(scope, condition)
    if body is not None:
        with scope.block(body):
            narrow(scope, condition, scope.start(body))
            _statements(scope, body)
        leaves = any(last.type in _EXITS for last in children(body)[-1:])
        if leaves and condition is not None and condition.type == "not_operator":
            narrow(scope, condition.child_by_field_name("argument"), scope.end(body))
    for alternative in node.children_by_field_name("alternative"):
        with scope.block(alternative):
            (_if if alternative.type == "elif_clause" else _statements)(scope, alternative)


def _for(scope: Scope, node: Node) -> None:
    source = node.child_by_field_name("right")
    with scope.block(node):
        element = ("element", expression(scope, source))
        bind_target(scope, node.child_by_field_name("left"), element, scope.end(source or node))
        _statements(scope, node.child_by_field_name("body"))
        _statements(scope, node.child_by_field_name("alternative"))


def _with(scope: Scope, node: Node) -> None:
    for clause in children(node):
        _statements(scope, clause)


def _as_pattern(scope: Scope, node: Node) -> None:
    source = node.named_children[0]
    value = expression(scope, source)
    is_handler = node.parent is not None and node.parent.type.startswith("except")
    bound = ("typed", annotation(scope, source)) if is_handler else ("enter", value)
    bind_target(scope, node.child_by_field_name("alias"), bound, scope.end(node))


def _case_pattern(scope: Scope, node: Node) -> None:
    parts = children(node)
    if node.type == "class_pattern":
        parts = parts[1:]
    elif node.type == "as_pattern" and len(parts) == 2:
        matched = next(iter(children(parts[0])), parts[0])
        cls = annotation(scope, matched.named_children[0]) if matched.type == "class_pattern" else None
        scope.bind(text_of(parts[1]), ("typed", cls), scope.end(node))
    elif node.type in ("dotted_name", "splat_pattern") and len(parts) == 1:
        scope.bind(text_of(parts[0]), None, scope.end(node))
    for part in parts:
        _case_pattern(scope, part)


def _return(scope: Scope, node: Node) -> None:
    scope.facts.definitions[scope.index].returns.extend(expression(scope, child) for child in children(node))


def _assert(scope: Scope, node: Node) -> None:
    expression(scope, node)
    narrow(scope, next(iter(children(node)), None), scope.end(node))


def _outer_names(scope: Scope, node: Node) -> None:
    if scope.index:
        outer = 0 if node.type == "global_statement" else scope.facts.definitions[scope.index].parent
        scope.outer_names.update(dict.fromkeys(map(text_of, children(node)), outer))


_HANDLERS: dict[str, Callable[[Scope, Node], object]] = {
    "assignment": _assignment,
    "if_statement": _if,
    "for_statement": _for,
    "with_statement": _with,
    "as_pattern": _as_pattern,
    "case_pattern": _case_pattern,
    "return_statement": _return,
    "assert_statement": _assert,
    **dict.fromkeys(("function_definition", "class_definition", "decorated_definition"), _definition),
    **dict.fromkeys(("import_statement", "import_from_statement"), _import),
    **dict.fromkeys(("global_statement", "nonlocal_statement"), _outer_names),
    **dict.fromkeys(("block", "except_clause", "case_clause"), _branch),
    **dict.fromkeys(
        ("ERROR", "expression_statement", "with_item", "while_statement", "try_statement", "match_statement"),
        _statements,
    ),
    **dict.fromkeys(("else_clause", "finally_clause"), _statements),
}
