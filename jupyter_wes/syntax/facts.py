"""What one file says about itself, before any other file is known.

An expression is a nested tuple, so that it is cheap to build, compare and store. `None` is one that
we do not follow. A *position* is a byte offset that runs on through the cells of a notebook.

| Expression | Means |
|---|---|
| `("name", identifier, position)` | a variable, as seen from that position |
| `("attr", value, identifier)` | `value.identifier` |
| `("call", callee, arguments)` | a call, with its positional arguments |
| `("item", value, indexes)` | `value[indexes]` |
| `("element", value)` | what a loop over `value` yields |
| `("unpack", value, n)` | the n-th target of `a, b = value` |
| `("enter", value)` | what `with value as x` binds |
| `("either", alternatives)` | any one of them |
| `("tuple", items)`, `("list", items)`, `("dict", keys, values)` | a display |
| `("literal",)`, `("none",)`, `("int", n)` | a constant |
| `("typed", annotation)` | a value that the annotation describes |
| `("def", index)` | a definition of this file |
| `("self", index, is_class)` | the first parameter of a method of that class |
| `("module", level, dotted)` | a module; `level` counts leading dots |
| `("fixture", name)` | what pytest passes for that parameter |
| `("local", scope, expression)` | an expression that belongs to another scope of this file |
"""

import marshal
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Expr = tuple[Any, ...] | None
END = 1 << 62


class Binding(NamedTuple):
    """A name gets `value` at `position`, and surely has it up to `until`, the end of that block.

    `kind` is `assigned`, `declared` (annotated) or `narrowed` (true only up to `until`).
    """

    position: int
    until: int
    value: Expr
    kind: str = "assigned"


@dataclass(slots=True)
class Definition:
    """A module, cell, class, function or method, and the scope that it opens.

    `line` holds the `def`; `start_line` includes decorators and overloads; `head_line` ends the signature.
    A cell opens no scope: its names are the module's.
    """

    name: str
    kind: str
    parent: int
    cell: int | None
    line: int
    start_line: int
    head_line: int
    end_line: int
    position: int = 0
    decorators: list[str] = field(default_factory=list)
    bases: list[Expr] = field(default_factory=list)
    annotation: Expr = None
    yields: bool = False
    returns: list[Expr] = field(default_factory=list)
    names: dict[str, list[Binding]] = field(default_factory=dict)
    attributes: dict[str, list[Binding]] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Use(NamedTuple):
    """`value` is used on `line` of definition `owner`. `kind` is `call`, `read`, `write` or `import`."""

    kind: str
    owner: int
    line: int
    value: Expr


@dataclass(slots=True)
class FileFacts:
    """The first definition is the module."""

    definitions: list[Definition]
    uses: list[Use] = field(default_factory=list)
    star_imports: list[Expr] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        def plain(value: object) -> object:
            return {k: list(map(tuple, v)) for k, v in value.items()} if isinstance(value, dict) else value

        rows = [[plain(getattr(d, key)) for key in Definition.__slots__] for d in self.definitions]
        return marshal.dumps((rows, list(map(tuple, self.uses)), self.star_imports), 4)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FileFacts":
        def typed(value: Any) -> Any:
            return {k: list(map(Binding._make, v)) for k, v in value.items()} if type(value) is dict else value

        rows, uses, star_imports = marshal.loads(data)
        return cls([Definition(*map(typed, row)) for row in rows], list(map(Use._make, uses)), star_imports)
