"""What the extractors of all languages share: scopes, definitions, uses and cells.

An `Extractor` walks a file once and keeps, for each `Scope`, the expression that each name holds. In a notebook,
it also writes down the `steps` from which the resolver learns which cell rests on which.
"""

import hashlib
import marshal
import zlib
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from tree_sitter import Node

from jupyter_wes.syntax.document import Document
from jupyter_wes.syntax.facts import FUNCTION_KINDS, MODULE, NOTHING, Definition, Expr, FileFacts, Unparsed, Use
from jupyter_wes.syntax.parser import FileParser
from jupyter_wes.syntax.steps import CellValues, Step

MAX_ITEMS = 12  # A long display or argument list says little more than its start.
_MAX_EXPRESSION_BYTES = 900
_LEAVES = frozenset({"def", "outside", "global", "int", "param", "self", "cls", "import"})


@dataclass(slots=True)
class Scope:
    """`owner` is the definition whose code this is; `this` is the instance that a method has."""

    kind: str  # module, class, function or block
    owner: Definition
    parent: "Scope | None" = None
    this: Expr = None
    names: dict[str, Expr] = field(default_factory=dict)
    declared: dict[str, Expr] = field(default_factory=dict)
    outer_names: dict[str, "Scope"] = field(default_factory=dict)
    returns: list[Expr] | None = None  # Shared by a function's blocks.
    expected_result: Expr = None

    def child(self, kind: str, owner: Definition | None = None) -> "Scope":
        if kind == "block":
            return Scope(kind, self.owner, self, self.this, returns=self.returns, expected_result=self.expected_result)
        return Scope(kind, owner or self.owner, self, self.this, returns=[])


class Extractor:
    """One file's extraction. A language's subclass says what each kind of node means."""

    this_keyword = ""  # What a method calls its instance, where that is no parameter.
    key_prefix = ""  # Keeps the definitions of a file's second language apart from those of its first.

    def __init__(self, grammar: str) -> None:
        self.module = Definition(MODULE, "<module>", "module", -1, None, 1, 1, 1, 1)
        self.definitions = {MODULE: self.module}
        self.uses: defaultdict[int, list[Use]] = defaultdict(list)
        self.stars: list[Expr] = []
        self.settings: dict[str, Any] = {}
        self.top = self.scope = Scope("module", self.module)
        self.branch_depth = 0
        self._parser = FileParser(grammar)
        self._source: bytes | str = ""
        self._cell: int | None = None
        self._cell_number = 0  # Also in a script, whose locations have no cell.
        self._later: deque[tuple[Callable[[], object], Scope, bytes | str, int | None, int]] = deque()
        self.cell_values = CellValues()
        self.records_steps = False
        self.line_instead = 0  # For code that stands in a string.
        self._steps: defaultdict[int, list[Step]] = defaultdict(list)
        self._cell_variables: set[tuple[int, str]] = set()
        self._repeats: dict[str, int] = {}

    @classmethod
    def suited_to(cls, document: Document) -> "type[Extractor]":
        return cls

    def statements(self, nodes: list[Node]) -> object:
        raise NotImplementedError

    def cell(self, nodes: list[Node]) -> None:
        self.statements(nodes)

    def prepare(self, text: str, in_notebook: bool) -> str:
        """The text to parse, with every line where it was."""
        return text

    def kept_source(self, document: Document) -> str:
        """As `FileFacts.source`."""
        return ""

    def finish(self) -> None:
        """Called once every body has been read."""

    def run(self, document: Document, family: str) -> FileFacts:
        unparsed: list[Unparsed] = []
        for part in document.parts:
            if part.kind != "code" or not part.text.strip():
                continue
            self._cell = part.cell
            text = self.prepare(part.text, part.has_magics)
            data = text.encode()
            lines = part.text.removesuffix("\n").count("\n") + 1
            self._source = text if text.isascii() else data
            nodes = children(self._parser.parse(data))
            unparsed += (Unparsed(part.cell, _error_line(node), self.text(node)) for node in nodes if node.has_error)
            if part.cell is not None:
                self._run_cell(part.cell, 1, lines, nodes)
                continue
            self.module.end_line = lines
            if part.chunks:
                rows = [node.start_point[0] + 1 for node in nodes]
                for number, start, end in part.chunks:
                    self._run_cell(number, start, end, nodes[bisect_left(rows, start) : bisect_left(rows, end + 1)])
            else:
                self.statements(nodes)
        if self._cell_number:
            self.top.names = dict(self.cell_values.latest)
            self.uses[MODULE].append(("cells", 0, ("steps",)))
        while self._later:
            work, self.scope, self._source, self._cell, self._cell_number = self._later.popleft()
            work()
        self.module.names = self.top.names
        self.finish()
        uses = dict(self.uses)
        facts = FileFacts(family, self.definitions, tuple(self.stars), self.settings, marshal.dumps(uses, 4))
        facts.uses = uses
        facts.packed_steps = marshal.dumps(dict(self._steps), 2) if self._steps else b""
        if source := self.kept_source(document):
            facts.source = source
            facts.source_digest = hashlib.sha256(source.encode()).digest()
        facts.unparsed = tuple(unparsed)
        vars(self).clear()  # The handlers make a cycle, which would keep all this until the next collection.
        return facts

    def text(self, node: Node | None) -> str:
        if node is None:
            return ""
        piece = self._source[node.start_byte : node.end_byte]
        return piece if isinstance(piece, str) else piece.decode("utf-8", "replace")

    def later(self, scope: Scope, work: Callable[[], object]) -> None:
        """A body is read once its surroundings are complete, as it runs later too."""
        self._later.append((work, scope, self._source, self._cell, self._cell_number))

    def within(self, scope: Scope, work: Callable[[], Any]) -> Any:
        outer = self.scope
        self.scope = scope
        result = work()
        self.scope = outer
        return result

    def define(self, name: str, kind: str, node: Node, parent: Definition | None = None) -> Definition:
        parent = parent or self.scope.owner
        if parent.kind == "cell":
            parent = self.module
        line = (node.child_by_field_name("name") or node).start_point[0] + 1
        body = node.child_by_field_name("body")
        head = last_line(next((c for c, after in pairwise(node.children) if after == body), node))
        qualified = f"{parent.name}.{name}" if parent.key != MODULE else name
        return self._add(qualified, kind, parent.key, line, node.start_point[0] + 1, max(head, line), last_line(node))

    def lookup(self, name: str, node: Node | None = None) -> Expr:
        """What `name` holds here. With `node`, a use of another cell's variable is recorded."""
        scope: Scope | None = self.scope
        runs_later = False
        while scope is not None and scope is not self.top:
            if name in scope.names and not (runs_later and scope.kind == "class"):
                return scope.names[name]
            runs_later = runs_later or scope.kind == "function"
            scope = scope.parent
        if self._cell_number:
            return self._lookup_in_cells(name, node, runs_later)
        if name not in self.top.names:
            return self.unbound(name)
        value = self.top.names[name]
        return value if not runs_later or is_constant(value) else ("global", name)

    def _lookup_in_cells(self, name: str, node: Node | None, runs_later: bool) -> Expr:
        latest = self.cell_values.latest
        if name in self.top.names or name in latest:
            held = self.cell_values.from_cell_on(name, self._cell_number) if runs_later else []
            value = bounded(either([*held, self.top.names.get(name, latest.get(name))]), 3000)
        else:
            value = self.unbound(name)
        if node is not None:
            self.step("read", node, name)
            if value and (value[0] == "global" or (value[0] == "attr" and is_constant(value))):
                self.use("variable", node, value)  # It may be a variable of another file.
        return value

    def dotted(self, text: str) -> Expr:
        """What `a.b.c` holds, without recording a use."""
        first, *rest = text.split(".")
        if not all(name.lstrip("#$").isidentifier() for name in (first, *rest)):
            return None
        value = self.scope.this if first == self.this_keyword else self.lookup(first)
        for name in rest:
            value = ("attr", value, name)
        return value

    def unbound(self, name: str) -> Expr:
        return ("global", name)

    def bind(self, name: str, value: Expr, node: Node | None = None, scope: Scope | None = None) -> None:
        (scope or self.scope).names[name] = bounded(value)
        if self.records_steps:
            self.note_binding(name, value, node, scope or self.scope)

    def note_binding(self, name: str, value: Expr, node: Node | None, scope: Scope) -> None:
        """Without `node`, the value is a definition or an import."""
        if scope is self.top and self.scope.owner.kind == "cell":
            is_import = node is None and not (value and value[0] == "def")
            if node is not None:
                self.variable(name, node)
            thing = ("imported", value) if is_import else None
            self.step("bind", node, name, thing, is_import or node is not None, not (node and self.branch_depth))

    def mark_change(self, name: str, node: Node) -> None:
        """This cell changes what the variable `name` holds."""
        if self.scope is self.top and self.top.owner.kind == "cell":
            self.variable(name, node)
            self.step("change", node, ("name", name), "", None)

    def variable(self, name: str, node: Node) -> None:
        """Gives the cell a variable, which stands for all that it does to the name."""
        cell = self.top.owner
        if (cell.key, name) not in self._cell_variables:
            self._cell_variables.add((cell.key, name))
            line = self.line_instead or node.start_point[0] + 1
            self._add(name, "variable", cell.key, line, cell.start_line, line, cell.end_line)

    def step(self, kind: str, node: Node | None, *details: object) -> None:
        """Writes down one of `steps.py`. The body of a class runs as part of the code around it."""
        scope = self.scope
        while scope.parent and scope.owner.kind not in (*FUNCTION_KINDS, "cell"):
            scope = scope.parent
        owner = self.scope.owner
        line = (self.line_instead or node.start_point[0] + 1) - owner.line if node else 0
        uses = len(self.uses.get(scope.owner.key, ()))
        self._steps[scope.owner.key].append((kind, owner.key, line, uses, *details))

    def use(self, kind: str, node: Node, expr: Expr) -> None:
        if expr is not None:
            owner = self.scope.owner
            self.uses[owner.key].append((kind, node.start_point[0] + 1 - owner.line, expr))

    def use_at_end(self, kind: str, node: Node, expr: Expr) -> None:
        """For a chain over several lines, whose last name is the one that is used."""
        owner = self.scope.owner
        self.uses[owner.key].append((kind, node.end_point[0] + 1 - owner.line, expr))

    def read(self, node: Node) -> Expr:
        """A name whose value is taken. A function or class that is passed on so is recorded."""
        value = self.lookup(self.text(node), node)
        if value is not None and (value[0] == "global" or (value[0] != "import" and is_constant(value))):
            self.use("read", node, value)
        return value

    def store(self, node: Node, attribute: Expr, value: Expr) -> None:
        """`value` goes into an attribute: a field of our own class, or some other object's."""
        if attribute is None or attribute[0] != "attr" or attribute[1] is None:
            return
        if attribute[1][0] in ("self", "cls"):
            self.add_field(self.definitions[attribute[1][1]], attribute[2], value)
        elif value is not None and value[0] not in ("outside", "int") and value != NOTHING:
            self.use("store", node, ("call", bounded(attribute), (bounded(value),), ()))

    def add_field(self, cls: Definition, name: str, value: Expr, is_declared: bool = False) -> None:
        """A declared type holds whatever is assigned."""
        known = cls.fields.get(name, NOTHING)
        if is_declared:
            cls.fields[name] = value
        elif not (known and known[0] == "typed"):
            cls.fields[name] = bounded(("either", alternatives(either([known, bounded(value)]))), 3000)

    def _run_cell(self, number: int, start: int, end: int, nodes: list[Node]) -> None:
        self.top.owner = self._add(f"<cell {number}>", "cell", MODULE, start, start, start, end)
        self._cell_number = number
        self.records_steps = True
        self.cell(nodes)
        self.step("end", None)
        self.cell_values.end_cell(number, self.top.names)

    def _add(self, name: str, kind: str, parent: int, *lines: int) -> Definition:
        repeat = self._repeats[name] = self._repeats.get(name, 0) + 1
        key = zlib.crc32(f"{self.key_prefix}{name}#{repeat}".encode())
        while key in self.definitions:
            key = (key + 1) & 0xFFFFFFFF
        line, start, head, end = lines
        self.definitions[key] = Definition(key, name, kind, parent, self._cell, line, start, head, max(end, head))
        return self.definitions[key]


def either(alternatives: Iterable[Expr]) -> Expr:
    flat: list[Expr] = []
    for expr in alternatives:
        for one in expr[1] if expr and expr[0] == "either" else (expr,):
            if one not in flat:
                flat.append(one)
    return flat[0] if len(flat) == 1 else ("either", tuple(flat))


def bounded(expr: Expr, limit: int = _MAX_EXPRESSION_BYTES) -> Expr:
    """Variables are replaced by their values, which could double in size with each line."""
    if expr is None or expr[0] in _LEAVES or len(marshal.dumps(expr, 2)) <= limit:
        return expr
    if expr[0] == "either":
        return either([*(bounded(one, limit // 4) for one in expr[1][:3]), None])
    if expr[0] == "call":
        return ("call", bounded(expr[1], limit * 3 // 4), tuple(None for _ in expr[2]), ()) if limit > 200 else None
    if expr[0] in ("attr", "field", "element", "await", "unpack") and limit > 200:
        return (expr[0], bounded(expr[1], limit * 3 // 4), *expr[2:])
    return None


def first_items(items: list[Expr]) -> tuple[Expr, ...]:
    """A display's items. Those past the limit count as one that is unknown."""
    return tuple(items) if len(items) <= MAX_ITEMS else (*items[:MAX_ITEMS], None)


def first_arguments(arguments: list[Expr]) -> tuple[Expr, ...]:
    """A call's arguments. Those past the limit keep only their place."""
    if len(arguments) <= MAX_ITEMS:
        return tuple(arguments)
    rest = (("spread", None) if argument and argument[0] == "spread" else None for argument in arguments[MAX_ITEMS:])
    return (*arguments[:MAX_ITEMS], *rest)


def children(node: Node | None) -> list[Node]:
    return [] if node is None else [child for child in node.named_children if not child.is_extra or child.is_error]


def _error_line(node: Node) -> int:
    while not node.is_error and (inner := next((child for child in node.children if child.has_error), None)):
        node = inner
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    row, column = node.end_point
    return row + 1 if column else row


def alternatives(expr: Expr) -> tuple[Expr, ...]:
    return tuple(expr[1]) if expr and expr[0] == "either" else (expr,)


def is_constant(expr: Expr) -> bool:
    """A definition or an import, which code hardly ever binds again."""
    while expr is not None and expr[0] == "attr":
        expr = expr[1]
        if expr is not None and expr[0] == "def":
            return False
    return expr is not None and expr[0] in ("def", "import")
