"""The extractor of any language that has a query in `queries/`. This module knows no language.

A pattern gives one node a role, and captures that role's parts. Where several patterns of one table
match a node, the first in the file counts. A node without a role is searched for nodes that have one.

| Code | Parts | Means |
|---|---|---|
| `@identifier`, `@self`, `@super` | | a name; the last two mean the instance inside a method |
| `@member` | `@owner`, `@name` | `owner.name` |
| `@foreign` | `@owner`, `@name` | a name of an installed package |
| `@call` | `@callee`, `@arguments`, `@argument` | a call; a lone `@argument` comes before the list |
| `@pipe` | `@argument`, `@callee` | as `@call`, but a callee that is a call takes the argument itself |
| `@keyword`, `@spread` | `@name`, `@value` | an argument by name; one that stands for several |
| `@assign`, `@assign.local`, `@assign.outer` | `@name`, `@value` | binds: as usual, in this block, further out |
| `@function`, `@function.outer` | `@name`, `@parameters`, `@body` | a function, anonymous without a name |
| `@function.overload` | the same | one that joins the others of its name |
| `@method` | the same | a function that has its name only directly in a class |
| `@class`, `@namespace` | `@name`, `@base`, `@members`, `@body` | a class's `@body` is code of the scope around it |
| `@import` | `@path` | runs a file, and so has all its names |
| `@scope` | `@first` | a block with its own names, whose `@first` parts bind them |
| `@branch` | | code that may not run |
| `@same` | `@value` | has that value, as parentheses do |
| `@skip` | | says nothing |
| `@keywords` | | in a list of parameters or arguments, the rest go by name |

An assignment's `@body` is code that it runs, but whose value is not what it binds.
A function may have a `@signature` in place of name and parameters: a `@call`, perhaps inside `@target`s.

| What is bound | Parts | Means |
|---|---|---|
| `@target` | `@name`, `@type` | a name with something around it |
| `@target.each` | | each child is bound |
| `@target.part` | `@name` | a part of that variable changes |

| Parameter | Parts | Means |
|---|---|---|
| `@parameter.optional` | `@name`, `@value` | may be left out; a parameter without a role is required |
| `@parameter.rest`, `@parameter.any` | `@name` | the other arguments; those and the other keywords |

`@quoted` is a name in quotes: its `@name`, or else its text without the first and last character.
`(#set! spelling "@{}")` changes the name that a pattern defines or calls. Other captures start with `_`.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple, cast

from tree_sitter import Node, Query, QueryCursor
from tree_sitter_language_pack import SupportedLanguage, get_language

from jupyter_wes.syntax.extractor import MAX_ITEMS, Extractor, Scope, alternatives, bounded, children, either
from jupyter_wes.syntax.facts import NOTHING, Definition, Expr, Parameter

_PARTS = {"name", "owner", "callee", "arguments", "argument", "value", "parameters", "body", "signature"}
_PARTS |= {"base", "members", "path", "first", "type"}
_MODES = {"parameter.optional": "?", "parameter.rest": "*", "parameter.any": "*"}
_KEYWORD_MODES = {"": "=", "?": "=?", "*": "**"}
_MAX_DEPTH = 100  # Of nodes; each takes several of Python's frames.


class Match(NamedTuple):
    role: str
    node: Node
    parts: dict[str, list[Node]]
    pattern: int

    def part(self, name: str) -> Node | None:
        return self.parts[name][0] if self.parts.get(name) else None


class _Formal(NamedTuple):
    """A parameter as it is written."""

    target: Node
    mode: str
    default: Node | None


@cache
def query_for(grammar: str) -> Query:
    source = (files("jupyter_wes.syntax") / "queries" / f"{grammar}.scm").read_text("utf-8")
    return Query(get_language(cast(SupportedLanguage, grammar)), source)


class QueryExtractor(Extractor):
    def __init__(self, grammar: str) -> None:
        super().__init__(grammar)
        self._query = query_for(grammar)
        self._code: dict[Node, Match] = {}
        self._targets: dict[Node, Match] = {}
        self._parameters: dict[Node, Match] = {}
        self._quoted: dict[Node, Match] = {}
        self._signatures: dict[int, tuple[str, ...]] = {}
        self._depth = 0
        self._handlers: dict[str, Callable[[Match], Expr]] = {
            "identifier": self._identifier,
            "member": self._member,
            "foreign": lambda m: ("attr", ("outside", self._name(m.part("owner"))), self._name(m.part("name"))),
            "call": self._call,
            "pipe": self._pipe,
            "spread": lambda m: ("spread", self._value(m.part("value"))),
            "assign": self._assign,
            "import": self._import,
            "scope": self._block,
            "branch": self._branch,
            **dict.fromkeys(("self", "super"), self._this),
            **dict.fromkeys(("function", "method"), self._function),
            **dict.fromkeys(("class", "namespace"), self._container),
            **dict.fromkeys(("same", "keyword"), lambda m: self._value(m.part("value"))),
            **dict.fromkeys(("skip", "keywords"), lambda m: None),
        }

    def statements(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._find_roles(node)
            self._value(node)

    def finish(self) -> None:
        self.module.fields = self.module.names

    def _find_roles(self, root: Node) -> None:
        tables = {"target": self._targets, "parameter": self._parameters, "quoted": self._quoted}
        cursor = QueryCursor(self._query)
        cursor.set_max_start_depth(4 * _MAX_DEPTH)  # Matching takes quadratic time over deep nesting.
        for pattern, parts in cursor.matches(root):
            for role in [name for name in parts if name not in _PARTS and name[0] != "_"]:
                table = tables.get(role.partition(".")[0], self._code)
                for node in parts[role]:
                    if node not in table or pattern < table[node].pattern:
                        table[node] = Match(role, node, parts, pattern)

    def _role(self, node: Node | None) -> str:
        return self._code[node].role if node in self._code else ""

    def _name(self, node: Node | None, match: Match | None = None) -> str:
        """With `match`, as its pattern spells the name."""
        while node in self._quoted and (inner := self._quoted[node].part("name")) is not None:
            node = inner
        name = self.text(node)[1:-1] if node in self._quoted else self.text(node)
        spelling = self._query.pattern_settings(match.pattern).get("spelling") if match and name else None
        return spelling.replace("{}", name) if spelling else name

    def _value(self, node: Node | None) -> Expr:
        if node is None or self._depth > _MAX_DEPTH:
            return None
        self._depth += 1
        match = self._code.get(node)
        value = self._handlers[match.role.partition(".")[0]](match) if match else self._search(children(node))
        self._depth -= 1
        return value

    def _search(self, nodes: list[Node]) -> Expr:
        # A loop, as a sum of a thousand terms nests a thousand deep.
        pending = nodes[::-1]
        while pending:
            if (node := pending.pop()) in self._code:
                self._value(node)
            else:
                pending += children(node)[::-1]
        return None

    def _identifier(self, match: Match) -> Expr:
        value = self.lookup(self._name(match.node), match.node)
        if value and all(one and one[0] in ("def", "global") for one in alternatives(value)):
            self.use("read", match.node, value)
        return value

    def _this(self, match: Match) -> Expr:
        return (match.role, self.scope.this[1]) if self.scope.this else self._identifier(match)

    def _reference(self, node: Node | None, match: Match | None = None) -> Expr:
        """As `_value`, for what is called or looked into rather than passed on."""
        while node in self._code and self._role(node) == "same":
            node = self._code[node].part("value")
        if self._role(node) == "identifier":
            return self.lookup(self._name(node, match), node)
        if node in self._code and self._role(node) == "member":
            return self._attribute(self._code[node])
        return self._value(node)

    def _attribute(self, match: Match) -> Expr:
        names = [self._name(match.part("name"))]
        while (owner := match.part("owner")) in self._code and self._role(owner) == "member":
            match = self._code[owner]
            names.append(self._name(match.part("name")))
        value = self._reference(owner)
        for name in reversed(names):
            value = bounded(("attr", value, name))
        return value

    def _member(self, match: Match) -> Expr:
        value = self._attribute(match)
        self.use("read", match.part("name") or match.node, value)
        return value

    def _pipe(self, match: Match) -> Expr:
        # A loop, as each stage of a long pipeline nests the stages before it.
        stages = [match]
        while (source := stages[-1].part("argument")) in self._code and self._role(source) == "pipe":
            stages.append(self._code[source])
        value = self._value(source)
        for stage in reversed(stages):
            callee = stage.part("callee")
            call = self._code[callee] if callee in self._code and self._role(callee) == "call" else stage
            value = self._call(call, [value])
        return value

    def _call(self, match: Match, piped: list[Expr] | None = None) -> Expr:
        arguments = piped or [self._value(node) for node in match.parts.get("argument", ())]
        written = match.part("callee")
        callee = self._reference(written, match)
        keywords: list[tuple[str, Expr]] = []
        for node, is_by_name in self._items(match.part("arguments")):
            value = self._value(node)
            role = self._role(node)
            if role == "keyword":
                keywords.append((self._name(self._code[node].part("name")), value))
            elif is_by_name:
                keywords.append(("**" if role == "spread" else self._name(node), value))
            else:
                arguments.append(value)
        call = bounded(("call", callee, tuple(arguments[:MAX_ITEMS]), tuple(keywords[:MAX_ITEMS])))
        if callee is not None and written is not None:
            # In a chain of calls, each is on the line of its own name.
            name = self._code[written].part("name") if self._role(written) == "member" else None
            self.use("call", name or written, call)
        return call

    def _items(self, node: Node | None) -> list[tuple[Node, bool]]:
        """The entries of a list of arguments or parameters, and whether each must go by name."""
        if node is None:
            return []
        if self._role(node) == "identifier":
            return [(node, False)]
        items = []
        is_by_name = False
        for child in node.children:
            is_by_name = is_by_name or self._role(child) == "keywords"
            if child.is_named and (child.is_error or not child.is_extra) and self._role(child) != "skip":
                items.append((child, is_by_name))
        return items

    def _import(self, match: Match) -> Expr:
        module = ("import", f"/{self.text(match.part('path'))}")
        self.stars.insert(0, module)
        self.use("import", match.node, module)
        return None

    def _block(self, match: Match) -> Expr:
        first = match.parts.get("first", [])
        rest = [node for node in children(match.node) if node not in first]
        self.within(self.scope.child("block"), partial(self._maybe, [*first, *rest]))
        return None

    def _branch(self, match: Match) -> Expr:
        return self._maybe(children(match.node))

    def _maybe(self, nodes: list[Node]) -> Expr:
        self.branch_depth += 1
        self._search(nodes)
        self.branch_depth -= 1
        return None

    def _unwrapped(self, node: Node | None) -> tuple[Node | None, Node | None]:
        """What is inside any `@target`s, and the type that they declare."""
        declared = None
        while node in self._targets and (match := self._targets[node]).role == "target":
            node = match.part("name")
            declared = declared or match.part("type")
        return node, declared

    def _type(self, node: Node | None) -> Expr:
        inner, _ = self._unwrapped(node)
        return self._value(inner)

    def _assign(self, match: Match) -> Expr:
        self._search(match.parts.get("body", []))
        value = self._value(match.part("value"))
        for target in match.parts.get("name", ()):
            self._bind_target(target, value, match.role)
        return value

    def _bind_target(self, target: Node, value: Expr, role: str) -> None:
        pending = [(target, value)]
        while pending:
            written, value = pending.pop()
            node, _ = self._unwrapped(written)
            if node in self._targets and self._targets[node].role == "target.each":
                pending += [(child, None) for child in children(node)]
            elif node is not None and self._is_name(node):
                self._bind_name(self._name(node), value, node, role)
            elif node is not None:
                self._value(node)
                while node in self._targets:
                    node = self._targets[node].part("name")
                if node is not None and self._is_name(node):
                    self.mark_change(self._name(node), node)

    def _is_name(self, node: Node | None) -> bool:
        if node in self._code and self._code[node].part("name") == node:  # It declares itself, as a loop's variable.
            return True
        return node in self._quoted or self._role(node) in ("identifier", "self", "super")

    def _holder(self, name: str, role: str) -> Scope:
        """The scope in which an assignment binds `name`."""
        scope = self.scope
        if role.endswith(".outer"):
            scope = scope.parent or scope
            while scope.parent and scope.kind != "namespace" and (name not in scope.names or scope.kind == "class"):
                scope = scope.parent
            return scope
        while role == "assign" and scope.kind == "block" and name not in scope.names and scope.parent:
            scope = scope.parent
        return scope if name in scope.names else self.scope

    def _bind_name(self, name: str, value: Expr, node: Node | None, role: str) -> None:
        """Without `node`, the value is a definition and not a variable of a cell."""
        scope = self._holder(name, role)
        earlier = scope.names.get(name, NOTHING)
        if scope is self.scope:
            self.bind(name, value, node)
        elif scope is self.top and node is not None and self.scope.owner.kind == "cell":
            self.within(scope, partial(self.mark_change, name, node))
        if scope is not self.scope or self.branch_depth:
            scope.names[name] = bounded(either([earlier, value]))

    def _define(self, name: str, kind: str, match: Match, name_node: Node) -> Definition:
        definition = self.define(name, kind, match.node)
        definition.line = name_node.start_point[0] + 1
        definition.start_line = min(definition.start_line, definition.line)
        head = match.part("signature") or match.part("parameters") or name_node
        definition.head_line = max(head.end_point[0] + 1, definition.line)
        return definition

    def _container(self, match: Match) -> Expr:
        node, _ = self._unwrapped(match.part("name"))
        if node is None or not (name := self._name(node)):
            return self._search(children(match.node))
        definition = self._define(name, match.role, match, node)
        definition.bases = tuple(self._reference(self._unwrapped(base)[0]) for base in match.parts.get("base", ()))
        self._bind_name(name, ("def", definition.key), None, match.role)
        scope = self.scope.child(match.role, definition)
        definition.names = scope.names
        self.within(scope, partial(self._search, match.parts.get("members", [])))
        self._search(match.parts.get("body", []))
        return ("def", definition.key)

    def _function(self, match: Match) -> Expr:
        written = match.part("name")
        listed = match.part("parameters")
        signature, result = self._unwrapped(match.part("signature"))
        if signature in self._code and self._role(signature) == "call":
            written = self._code[signature].part("callee")
            listed = self._code[signature].part("arguments")
        elif self._is_name(signature):
            written = signature
        formals = self._formals(listed or (None if written else signature), match)
        node, callable_type = self._unwrapped(written)
        name = self._function_name(node, callable_type, match)
        if written is None or not name or (match.role == "method" and self.scope.kind != "class"):
            self.within(self.scope.child("function"), partial(self._body, match, formals, None))
            return ("fn", (), None)
        definition = self._define(name, "method" if match.role == "method" else "function", match, written)
        scope = self.scope.child("function", definition)
        if match.role == "method":
            scope.this = ("self", definition.parent)
        if callable_type is not None and node is not None:
            scope.names[self._name(node)] = None
        definition.annotation = self.within(scope, partial(self._type, result))
        definition.returns = None
        definition.parameters = self.within(scope, lambda: tuple(map(self._parameter, formals)))
        if callable_type is None and self._is_name(node):
            self._bind_function(name, definition, match.role)
        elif match.role == "function.overload" and callable_type is None:
            definition.flags += ("extension",)  # Of a function that another module owns.
        self.later(scope, partial(self._body, match, formals, definition))
        return ("def", definition.key)

    def _function_name(self, node: Node | None, callable_type: Node | None, match: Match) -> str:
        if callable_type is not None:
            return f"({self._name(self._unwrapped(callable_type)[0])})"
        names = []
        while node in self._code and self._role(node) == "member":
            names.append(self._name(self._code[node].part("name")))
            node = self._code[node].part("owner")
        return ".".join([self._name(node, match), *names[::-1]]) if self._is_name(node) else ""

    def _bind_function(self, name: str, definition: Definition, role: str) -> None:
        earlier = alternatives(self.scope.names.get(name, NOTHING))
        self._bind_name(name, ("def", definition.key), None, role)
        if role == "function.overload":
            # One with the same positional types is replaced, as when a later cell defines it again.
            signature = tuple(mode + written for _, _, mode, written in definition.parameters if mode in ("", "?", "*"))
            self._signatures[definition.key] = signature
            kept = [e for e in earlier if e and e[0] == "def" and not self._is_replaced(e[1], definition, signature)]
            self.scope.names[name] = either([*kept, ("def", definition.key)])

    def _is_replaced(self, key: int, new: Definition, signature: tuple[str, ...]) -> bool:
        # Constraints on type variables are not compared, so within one file or cell both are kept.
        cell = self.top.owner
        old = self.definitions[key]
        is_from_earlier_cell = cell.kind == "cell" and (old.cell != new.cell or old.line < cell.start_line)
        return is_from_earlier_cell and not self.branch_depth and self._signatures.get(key) == signature

    def _formals(self, listed: Node | None, function: Match) -> list[_Formal]:
        formals = []
        for node, is_by_name in self._items(listed):
            if node == function.part("body"):
                continue
            match = self._parameters.get(node) or Match("", node, {}, 0)
            mode = _MODES.get(match.role, "")
            target = match.part("name") or node
            formals.append(_Formal(target, _KEYWORD_MODES[mode] if is_by_name else mode, match.part("value")))
            if match.role == "parameter.any":
                formals.append(_Formal(target, "**", None))
        return formals

    def _parameter(self, formal: _Formal) -> Parameter:
        node, declared = self._unwrapped(formal.target)
        return (self._name(node), self._type(declared), formal.mode, "".join(self.text(declared).split()))

    def _body(self, match: Match, formals: list[_Formal], definition: Definition | None) -> None:
        for index, formal in enumerate(formals):
            self._value(formal.default)
            value: Expr = None
            if definition is not None and "*" not in formal.mode:
                declared = definition.parameters[index][1]
                value = ("typed", declared) if declared else ("param", definition.key, index)
            self._bind_target(formal.target, value, "assign.local")
        self._search(match.parts.get("body", []))
