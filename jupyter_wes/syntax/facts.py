"""What one file says about itself, in the same terms for every language.

The extractor has followed the file's own scopes: a local variable is replaced by what it holds, and
a definition is named by a *key* that does not change when code moves. So an edit changes only the
facts that it is about. An expression is a nested tuple, cheap to build, compare and store. `None` is
one that we do not follow.

| Expression | Means |
|---|---|
| `("def", key)` | a definition of this file |
| `("self", key)`, `("cls", key)`, `("super", key)` | these, inside that class |
| `("import", specifier)` | a module, as the language writes it; "" is this one |
| `("global", name)` | a variable of this module, or a name that no scope of it binds |
| `("inherited", keys, name, otherwise, is_called)` | a member of the first of these classes that has it |
| `("outside", name)` | something of the language's own, such as a literal of that type |
| `("attr", value, name)`, `("field", value, name)` | `value.name`; a field is never a method |
| `("call", callee, arguments, keywords)` | a call or a construction; `keywords` are `(name, value)` pairs |
| `("spread", value)` | `*value` among arguments |
| `("item", value, indexes)` | `value[indexes]`, or a generic type |
| `("element", value)`, `("unpack", value, n)` | what a loop over it yields; the n-th of `a, b = value` |
| `("enter", value)`, `("await", value)` | what `with` binds; what `await` gives |
| `("either", alternatives)` | any one of them; with none, null |
| `("without", value, type)` | the value, where it is known not to be of that type |
| `("prefer", value, otherwise)` | the first, unless it is unknown |
| `("list", items)`, `("tuple", items)`, `("dict", keys, values)`, `("record", pairs)` | a display, or a type |
| `("dict", keys, values, written)` | a table of definitions, with the key of each as it is written |
| `("fn", parameters, result)` | an anonymous function, or a function type |
| `("int", n)` | a small number, which may be an index |
| `("typed", type)` | a value of that type |
| `("var", name, bound)` | a type variable |
| `("param", key, n)` | whatever callers pass for a parameter that has no type |
| `("expected", callee, earlier, n)` | what a call wants as its n-th argument, given the earlier ones |
| `("parameter_of", function, n)` | what a function of that type is given |
| `("guarded", call)` | the argument of a call to a type guard, where it holds |
| `("alias", parameters, type)` | a type alias of TypeScript |
| `("fixture", key, name)` | what pytest passes to that test |
"""

import marshal
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

Expr = tuple[Any, ...] | None
NOTHING: Expr = ("either", ())
MODULE = 0  # The key of a file's own definition.

# A name, its type, its mode and its type's name as written. The mode is "" (required), "?" (optional),
# "*" (the rest), "**" (other keywords), or "=" and "=?" (by keyword only).
Parameter = tuple[str, Expr, str, str]
# A kind, how many lines below its definition's own it is, and what is used. The kind is `call`, `read`,
# `write`, `import`, `variable` for a name that a cell may have from another file, `store` for what is put into
# another object's attribute, written as a call of that attribute, `implicit` for a call that Python's syntax makes,
# or `default` for a call that is a parameter's default. A file with cells has one use of the kind `cells`.
Use = tuple[str, int, Expr]

TYPE_KINDS = ("class", "interface")
FUNCTION_KINDS = ("function", "method")


@dataclass(slots=True)
class Definition:
    """A module, cell, variable of a cell, namespace, class, interface, function or method.

    `line` holds the name; `start_line` includes decorators and overloads; `head_line` ends the signature.
    `names` is what its body binds. `fields` are the attributes of a class's instances, or a module's exports.
    """

    key: int
    name: str
    kind: str
    parent: int
    cell: int | None
    line: int
    start_line: int
    head_line: int
    end_line: int
    flags: tuple[str, ...] = ()
    bases: tuple[Expr, ...] = ()
    type_parameters: tuple[str, ...] = ()
    decorators: tuple[Expr, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    annotation: Expr = None
    returns: Expr = NOTHING
    names: dict[str, Expr] = field(default_factory=dict)
    fields: dict[str, Expr] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Unparsed(NamedTuple):
    """A statement with a syntax error, whose uses may be missing from the facts."""

    cell: int | None
    line: int
    text: str


class PathStep(NamedTuple):
    """`action` is front, back or drop for an entry of `sys.path`; cd; or import, whose `text` is the specifier.

    A folder is relative to its `anchor`: start (the working folder then), file (its folder), elsewhere, or `=` and the
    dotted name of another module's variable.
    """

    action: str
    anchor: str
    text: str


@dataclass
class FileFacts:
    """`stars` are the modules whose names are all imported. `settings` is a package's name, or a config's content."""

    family: str
    definitions: dict[int, Definition]
    stars: tuple[Expr, ...]
    settings: dict[str, Any]
    packed_uses: bytes  # Most files are loaded only for their definitions.
    packed_steps: bytes = b""
    # Few Python modules are ever asked for their steps, which take time to make. So they are made from `source` then.
    source_digest: bytes = b""
    source: str = field(default="", compare=False)  # It is not packed, but kept beside the facts.
    unparsed: tuple[Unparsed, ...] = field(default=(), compare=False)  # It is not packed.

    @cached_property
    def uses(self) -> dict[int, list[Use]]:
        """By the key of the definition that they are in."""
        uses: dict[int, list[Use]] = marshal.loads(self.packed_uses)
        return uses

    @cached_property
    def steps(self) -> dict[int, list[tuple[Any, ...]]]:
        """As `steps.py` describes them, by the key of the cell or function that takes them."""
        return marshal.loads(self.packed_steps) if self.packed_steps else {}

    @cached_property
    def imports(self) -> list[str]:
        """The dotted names that its top level imports, in order."""
        tops = (uses for key, uses in self.uses.items() if self.definitions[key].kind in ("module", "cell"))
        found = (expr for uses in tops for kind, _, expr in uses if kind == "import" and expr)
        return list(map(_dotted, found)) if self.family == "python" else []

    @cached_property
    def named(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for definition in self.definitions.values():
            found.setdefault(definition.short_name, []).append(definition)
        return found

    @cached_property
    def methods(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for definition in self.definitions.values():
            if definition.kind == "method":
                found.setdefault(definition.parent, []).append(definition.key)
        return found

    @cached_property
    def calls(self) -> dict[str, list[tuple[Any, ...]]]:
        return _calls_by_name(self.definitions, self.uses)

    def to_bytes(self) -> bytes:
        rows = list(map(attrgetter(*Definition.__slots__), self.definitions.values()))
        rest = (self.stars, self.settings, self.packed_uses, self.packed_steps, self.source_digest)
        return marshal.dumps((self.family, rows, *rest), 4)

    @classmethod
    def from_bytes(cls, data: bytes) -> "FileFacts":
        family, rows, *rest = marshal.loads(data)
        return cls(family, {row[0]: Definition(*row) for row in rows}, *rest)


def _dotted(imported: tuple[Any, ...]) -> str:
    if imported[0] != "attr":
        return str(imported[1])
    package = imported[1][1]
    return f"{package}{'' if package.endswith('.') else '.'}{imported[2]}"


def items_of(display: tuple[Any, ...]) -> tuple[Expr, ...]:
    """Those of a list or a tuple, the values of a dictionary, or the alternatives of `either`."""
    return tuple(display[2] if display[0] == "dict" else display[1])


def _calls_by_name(definitions: dict[int, Definition], uses: dict[int, list[Use]]) -> dict[str, list[tuple[Any, ...]]]:
    """The calls that pass something of interest, by the name that they call; and each store by `=name`."""
    found: dict[str, list[tuple[Any, ...]]] = {}
    for kind, _, call in chain.from_iterable(uses.values()):
        if kind not in ("call", "store") or call is None or (callee := call[1]) is None:
            continue
        if kind == "store":
            found.setdefault(f"={callee[2]}", []).append(call)
        elif _passes_something(call):
            if callee[0] in ("def", "cls", "super"):
                found.setdefault(definitions[callee[1]].short_name, []).append(call)
            elif callee[0] in ("attr", "global"):
                found.setdefault(callee[-1], []).append(call)
    return found


def _passes_something(call: tuple[Any, ...]) -> bool:
    arguments = (*call[2], *map(itemgetter(1), call[3])) if call[3] else call[2]
    for argument in arguments:  # noqa: SIM110 (a generator for each call takes twice as long)
        if argument and argument[0] not in ("outside", "int") and argument != NOTHING:
            return True
    return False
