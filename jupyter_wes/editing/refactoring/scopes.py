"""Python's rules of scope for one word in one file: what each occurrence is, and which bindings a use can see.

It reads tree-sitter's tree and not `ast`'s, so it also takes Python 2, and cells with an error in them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile

from tree_sitter import Node

from jupyter_wes.editing.refactoring.project import Spot, word_pattern
from jupyter_wes.syntax.cell_magics import modules_run_by, translate
from jupyter_wes.syntax.document import Document, Format, Part
from jupyter_wes.syntax.parser import FileParser
from jupyter_wes.syntax.python.statements import PythonExtractor
from jupyter_wes.syntax.text_notebooks import as_code

Scope = Node | None  # None is the module.
_FUNCTIONS = ("function_definition", "lambda")
_DEFINITIONS = ("function_definition", "class_definition")
_COMPREHENSIONS = ("list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression")
_PATTERNS = frozenset(
    {"pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "dictionary_splat_pattern", "list_splat"}
    | {"tuple", "list", "parenthesized_expression", "as_pattern_target"}
)
# By a node's type, the field in which it binds names.
_BINDS = {
    **dict.fromkeys(("assignment", "augmented_assignment", "for_statement", "for_in_clause"), "left"),
    "as_pattern": "alias",
    "named_expression": "name",
}
_STAR = re.compile(rb"import\s*\*")
_TAKES_A_TYPE = re.compile(r"(?:\w+\.)?(?:(?:cast|TypeVar)\(|(?:Optional|Union)\[)")
_HOLDS_NO_TYPE = re.compile(r"(?:\w+\.)?(?:Literal\[|Annotated\[[^,]*,)")


class Role(Enum):
    USE = auto()
    ASSIGNMENT = auto()
    DEFINITION = auto()
    PARAMETER = auto()
    IMPORT = auto()  # Binds the name that it imports.
    ALIAS = auto()  # After `as` in an import.
    STAR = auto()  # `from module import *` or `%run`, which may bind the word without spelling it.
    DECLARATION = auto()  # `global` or `nonlocal`.
    EXPORT = auto()  # In `__all__`.
    IMPORTED = auto()  # Before `as` in an import.
    ATTRIBUTE = auto()
    KEYWORD = auto()
    MODULE = auto()  # Part of a module's dotted name.
    STRING = auto()
    COMMENT = auto()  # Also a docstring.


BINDINGS = (Role.ASSIGNMENT, Role.DEFINITION, Role.PARAMETER, Role.IMPORT, Role.ALIAS, Role.STAR)
READINGS = (Role.USE, Role.DECLARATION, Role.EXPORT)


@dataclass(eq=False)
class Name:
    """One occurrence. `source` is the module of an import, or what stands before an attribute's dot."""

    spot: Spot
    node: Node
    role: Role
    source: str = ""

    @cached_property
    def scopes(self) -> list[Scope]:
        """From the one that it is evaluated or bound in, outwards."""
        found: list[Scope] = []
        is_walrus = self.role == Role.ASSIGNMENT and self.statement.type == "named_expression"
        for child, parent in ancestry(self.node):
            if parent.type in (*_FUNCTIONS, "class_definition"):
                if child == parent.child_by_field_name("body") or (self.role == Role.PARAMETER and not found):
                    found.append(parent)
            elif parent.type in _COMPREHENSIONS and (found or not is_walrus):
                first = next((clause for clause in parent.children if clause.type == "for_in_clause"), parent)
                if not _is_within(self.node, first.child_by_field_name("right")):
                    found.append(parent)
        return [*found, None]

    @cached_property
    def statement(self) -> Node:
        """For a binding, the node that makes it."""
        return next((parent for _, parent in ancestry(self.node) if parent.type not in _PATTERNS), self.node)

    @cached_property
    def time(self) -> tuple[int, int]:
        """Orders what runs in one scope. An assignment or a definition takes effect at its end."""
        is_late = self.role in BINDINGS and self.statement.type in (*_DEFINITIONS, "assignment", "named_expression")
        offset = self.statement.end_byte if is_late else self.node.start_byte
        return self.spot.cell or 0, offset - (self.role == Role.STAR or is_late)

    @cached_property
    def branch(self) -> Node | None:
        """The outermost statement of its scope that may pass over it, or repeat it."""
        found = None
        for _, parent in ancestry(self.node):
            if parent == self.scopes[0]:
                break
            if parent.type.removesuffix("_statement") in ("if", "for", "while", "try", "match"):
                found = parent
        return found


class Variables:
    """The occurrences of `word` in a Python file or notebook."""

    def __init__(self, path: str, document: Document, word: str) -> None:
        parser = FileParser("python")
        code = as_code(path, document)
        parts = [pair for pair in zip(code.parts, document.parts, strict=True) if pair[0].kind == "code"]
        self.names = [name for part, written in parts for name in _names_in(path, part, written, word, parser)]
        self.runs_in_cells = code.part(None) is None or code.format in (
            Format.MARKDOWN,
            Format.DATABRICKS,
            Format.SCRIPT,
        )
        self._declared = {n.scopes[0]: n.statement.type for n in self.names if n.role == Role.DECLARATION}
        self._own = {n.scopes[0] for n in self.names if n.role in BINDINGS} - self._declared.keys()
        self.bindings: dict[Scope, list[Name]] = {}
        for name in sorted((name for name in self.names if name.role in BINDINGS), key=lambda name: name.time):
            self.bindings.setdefault(self.scope_of(name), []).append(name)

    def scope_of(self, name: Name) -> Scope:
        """The scope whose variable this word is, at the place of `name`."""
        for depth, scope in enumerate(name.scopes):
            if scope is None or self._declared.get(scope) == "global_statement":
                return None
            if scope not in self._own:
                continue
            if scope.type != "class_definition" or (depth == 0 and name.role in BINDINGS):
                return scope
            # A class's body sees its own names once they are bound. Its methods never do.
            if depth == 0 and any(
                n.role in BINDINGS and n.scopes[0] == scope and n.time < name.time for n in self.names
            ):
                return scope
        return None

    def seen_by(self, name: Name) -> list[Name]:
        """The bindings whose value a use may get. Only at the top of a file does a later one replace an earlier."""
        scope = self.scope_of(name)
        bindings = self.bindings.get(scope, [])
        if scope is not None or name.role == Role.DECLARATION:
            return bindings
        runs_later = any(outer is not None and outer.type in _FUNCTIONS for outer in name.scopes)
        if name.role == Role.EXPORT or (runs_later and not self.runs_in_cells):
            return self.final
        later = [b for b in bindings if b.time >= name.time]
        if not runs_later:
            later = [b for b in later if b.scopes[0] is not None or (b.branch and b.branch == name.branch)]
        return [*_surviving([b for b in bindings if b.time < name.time]), *later] or bindings

    @property
    def final(self) -> list[Name]:
        """The bindings that the module may export."""
        return _surviving(self.bindings.get(None, []))


def _surviving(bindings: list[Name]) -> list[Name]:
    sure = [b for b in bindings if b.scopes[0] is None and not b.branch and b.statement.type != "augmented_assignment"]
    return [b for b in bindings if not sure or b.time >= sure[-1].time or b.scopes[0] is not None]


def scope_name(scope: Scope) -> str:
    """As the graph names a definition."""
    if scope is None:
        return ""
    around = [parent for _, parent in ancestry(scope) if parent.type in _DEFINITIONS]
    return ".".join(map(_own_name, [*around[::-1], scope]))


def _own_name(scope: Node) -> str:
    """A lambda has the name that it is assigned to."""
    if scope.type == "lambda" and scope.parent is not None and scope.parent.type == "assignment":
        return text_of(scope.parent.child_by_field_name("left"))
    return text_of(scope.child_by_field_name("name")) or "<anonymous>"


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node is not None else ""


def ancestry(node: Node) -> Iterator[tuple[Node, Node]]:
    """Each node on the way to the root, with its parent."""
    while (parent := node.parent) is not None:
        yield node, parent
        node = parent


def _is_within(node: Node, outer: Node | None) -> bool:
    return outer is not None and outer.start_byte <= node.start_byte < outer.end_byte


# Finding the occurrences


def _names_in(path: str, part: Part, saved: Part, word: str, parser: FileParser) -> Iterator[Name]:
    scripts = modules_run_by(part.text) if part.has_magics else []
    if word not in saved.text and not scripts and not _STAR.search(part.text.encode()):
        return
    code = PythonExtractor("python").prepare(part.text, part.has_magics)
    root = parser.parse(code.encode())
    top = Spot(path, part.cell, 1, -1)
    yield from (Name(top, root, Role.STAR, script) for script in scripts)
    for star in _STAR.finditer(code.encode()):
        node = root.named_descendant_for_byte_range(star.end() - 1, star.end())
        if node is not None and node.type == "wildcard_import":
            yield Name(top, node, Role.STAR, _module_of(node))
    pattern = word_pattern(word)
    for row, column in _expansions(part, saved, word, parser):
        at = (row, len(code.split("\n")[row].encode()) - 1)  # Where `...` stands for the command.
        yield Name(Spot(path, part.cell, row + 1, column), root.descendant_for_point_range(at, at) or root, Role.USE)
    for row, (line, written) in enumerate(zip(code.split("\n"), saved.text.split("\n"), strict=False)):
        if word in written and row + 1 in part.wiring:
            spots = (Spot(path, None, row + 1, match.start()) for match in pattern.finditer(written))
            yield from (Name(spot, root, Role.EXPORT) for spot in spots if not written[: spot.column].endswith("def "))
        for match in pattern.finditer(line) if word in line else ():
            start, end = (len(line[:offset].encode()) for offset in match.span())
            node = root.descendant_for_point_range((row, start), (row, end)) or root
            column = match.start()
            if written.endswith(line) or not written.startswith(word, column):  # A magic or an indent was cut out.
                column += len(written) - len(line)
            if written.startswith(word, column) and (found := _role(node, word, line[: match.start()])):
                yield Name(Spot(path, part.cell, row + 1, column), node, *found)


def _expansions(part: Part, saved: Part, word: str, parser: FileParser) -> Iterator[tuple[int, int]]:
    """The rows and columns at which a command reads the variable, as `$word` or in `{...}`."""
    commands = translate(part.text)[1] if part.has_magics and word in part.text else {}
    for row, command in commands.items():
        offset = saved.lines[row].rfind(command.arguments)
        for start, expression in command.expanded.items() if offset >= 0 and word in command.arguments else ():
            root = parser.parse(expression.encode())
            for match in () if root.has_error else word_pattern(word).finditer(expression):
                first, last = (len(expression[:end].encode()) for end in match.span())
                node = root.descendant_for_byte_range(first, last) or root
                is_free = all(parent.type not in (*_COMPREHENSIONS, "lambda") for _, parent in ancestry(node))
                if is_free and _role(node, word, "") == (Role.USE, ""):
                    yield row, offset + start + match.start()


def _role(node: Node, word: str, before: str) -> tuple[Role, str] | None:
    """`before` is its line up to the word. None where the code is too broken to tell."""
    parent = node.parent
    if node.type == "comment":
        return Role.COMMENT, ""
    if node.type == "string_content" and parent is not None:
        return _role_in_string(parent, word, before)
    if node.type != "identifier" or text_of(node) != word or parent is None or parent.type == "ERROR":
        return None
    is_first = parent.named_child(0) == node
    if parent.type in ("attribute", "member_type") and not is_first:
        return Role.ATTRIBUTE, text_of(parent.named_child(0))
    if parent.type == "dotted_name":
        return _role_in_dotted_name(node, parent)
    if parent.type == "aliased_import":
        is_reexport = text_of(parent.child_by_field_name("name")) == word
        return (Role.IMPORT, _module_of(node)) if is_reexport else (Role.ALIAS, "")
    if parent.type in ("keyword_argument", "keyword_pattern") and is_first:
        return (Role.KEYWORD if parent.type == "keyword_argument" else Role.ATTRIBUTE), ""
    if parent.type in ("global_statement", "nonlocal_statement"):
        return Role.DECLARATION, ""
    return _role_of_plain_name(node), ""


def _role_of_plain_name(node: Node) -> Role:
    child, parent = next(pair for pair in ancestry(node) if pair[1].type not in _PATTERNS)
    kind = parent.type
    if kind in _DEFINITIONS and child == parent.child_by_field_name("name"):
        return Role.DEFINITION
    if kind in ("parameters", "lambda_parameters"):
        return Role.PARAMETER
    if kind in ("typed_parameter", "default_parameter", "typed_default_parameter") and child == parent.named_child(0):
        return Role.PARAMETER
    is_captured = kind == "splat_pattern" or (kind == "as_pattern" and child != parent.named_child(0))
    is_alias = kind == "type" and parent.parent is not None and parent.parent.type == "type_alias_statement"
    if is_captured or (is_alias and parent.prev_named_sibling is None):
        return Role.ASSIGNMENT
    return Role.ASSIGNMENT if kind in _BINDS and child == parent.child_by_field_name(_BINDS[kind]) else Role.USE


def _role_in_dotted_name(node: Node, dotted: Node) -> tuple[Role, str]:
    """The grammar has these in imports and in the patterns of `match`."""
    holder = dotted.parent or dotted
    is_first = dotted.named_child(0) == node
    if holder.type == "aliased_import":
        is_reexport = text_of(holder.child_by_field_name("alias")) == text_of(dotted)
        module = _module_of(node)
        return (Role.IMPORTED if not is_reexport else Role.IMPORT) if module else Role.MODULE, module
    if holder.type == "import_statement":
        return Role.IMPORT if is_first else Role.MODULE, ""
    if holder.type == "relative_import" or dotted == holder.child_by_field_name("module_name"):
        return Role.MODULE, ""
    if holder.type in ("import_from_statement", "future_import_statement"):
        return Role.IMPORT, _module_of(node)
    if not is_first:
        return Role.ATTRIBUTE, ".".join(text_of(n) for n in dotted.named_children if n.end_byte < node.start_byte)
    return Role.ASSIGNMENT if dotted.named_child_count == 1 and holder.type != "class_pattern" else Role.USE, ""


def _module_of(node: Node) -> str:
    statement = next((parent for _, parent in ancestry(node) if parent.type.endswith("_statement")), node)
    return "".join(text_of(statement.child_by_field_name("module_name")).split())


def _role_in_string(string: Node, word: str, before: str) -> tuple[Role, str]:
    around = [parent for _, parent in ancestry(string)]
    statement = next((node for node in around if node.parent and node.parent.type in ("module", "block")), string)
    if around[0].type in ("module", "block", "expression_statement"):
        return Role.STRING if before.lstrip().startswith((">>>", "...")) else Role.COMMENT, ""  # A doctest runs.
    if re.match(r"__all__\b", text_of(statement)) and text_of(string).strip("'\"") == word:
        return Role.EXPORT, ""
    if not _is_a_type(string, around):
        return Role.STRING, ""
    dotted = re.search(r"([\w.]+)\.$", before)
    return (Role.ATTRIBUTE, dotted[1]) if dotted else (Role.USE, "")


def _is_a_type(string: Node, around: list[Node]) -> bool:
    """Whether a string is a quoted annotation."""
    inner = list(takewhile(lambda node: node.type not in ("block", "module"), around))
    leads = [(node.text or b"")[: string.start_byte - node.start_byte].decode() for node in inner]
    if any(map(_HOLDS_NO_TYPE.match, leads)):
        return False
    for node, leading in zip(inner, leads, strict=True):
        if node.type == "call":
            return bool(_TAKES_A_TYPE.match(leading)) and ("cast(" in leading) != ("," in leading)
        if node.type == "type" or _TAKES_A_TYPE.match(leading) or re.match(r"\w+: *(\w+\.)?TypeAlias *=", leading):
            return True
    return False
