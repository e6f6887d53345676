"""The special methods that Python's syntax and builtins call, recorded as uses of the kind `implicit`."""

from functools import cache
from typing import Any, NamedTuple

from tree_sitter import Node

from jupyter_wes.syntax.extractor import Extractor
from jupyter_wes.syntax.facts import Expr
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.python.changes import dotted_name

ARITHMETIC = {
    **{"+": "add", "-": "sub", "*": "mul", "@": "matmul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow"},
    **{"<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor"},
}
UNARY = {"-": "__neg__", "+": "__pos__", "~": "__invert__", "not": "__bool__", "await": "__await__"}
_BINARY = {
    **{sign: f"__{name}__" for sign, name in ARITHMETIC.items()},
    **{f"{sign}=": f"__i{name}__" for sign, name in ARITHMETIC.items()},
    **{"<": "__lt__", "<=": "__le__", ">": "__gt__", ">=": "__ge__", "==": "__eq__", "!=": "__ne__"},
}
_MAY_RETURN_OURS = ("iter", "next", "aiter", "anext", "min", "max", "getattr")
_NEVER_OURS = frozenset({"outside", "int", "list", "tuple", "dict", "fn", "import", "def", "cls", "super"})


class _Row(NamedTuple):
    """The table explains the fields."""

    method: str
    start: int = 0
    stop: int = 1
    given: int = 0
    passes: bool = False
    of_elements: bool = False
    arguments: int | None = None
    unless: str = ""


class ImplicitCalls(Extractor):
    def implicit(self, node: Node, receiver: Expr, method: str, *arguments: Expr) -> None:
        if _may_be_ours(receiver):
            self.use("implicit", node, ("call", ("attr", receiver, method), arguments, ()))

    def operation(self, operator: Node, left: Expr, right: Expr) -> None:
        """Only the right operand's reflected method may be ours, as in `2 * vector`."""
        sign = operator.type
        if sign in ("in", "not in"):
            self.implicit(operator, right, "__contains__", None)
        elif (method := _BINARY.get(sign)) and left != ("outside", "str"):
            left = left if _may_be_ours(left) else None
            right = right if _may_be_ours(right) else None
            if left or right:
                self.use("implicit", operator, ("call", ("attr", left, method), (right,), ()))

    def iteration(self, node: Node, source: Expr) -> Expr:
        """What a loop or a comprehension's clause takes from `source`."""
        first = node.child(0)
        self.implicit(node, source, "__aiter__" if first is not None and first.type == "async" else "__iter__")
        return ("element", source)

    def handed(self, node: Node, call: tuple[Any, ...]) -> None:
        """What a builtin or a library's function calls of its arguments."""
        _, callee, arguments, keywords = call
        for row in special_rows()[callee[-1]].get(_full_name(callee), ()):
            if row.arguments not in (None, len(arguments)) or any(keyword == row.unless for keyword, _ in keywords):
                continue
            for given in arguments[row.start : row.stop]:
                receiver = ("element", given) if row.of_elements and given else given
                if row.method in _BINARY.values():  # The other operand is of its kind, and may reflect it.
                    self.implicit(node, receiver, row.method, receiver)
                else:
                    self.implicit(node, receiver, row.method, *(arguments[1:] if row.passes else [None] * row.given))


@cache
def special_rows() -> dict[str, dict[str, list[_Row]]]:
    """By a function's last name, and then by its full one."""
    found: dict[str, dict[str, list[_Row]]] = {}
    for row in libraries()["special_methods"]["rows"]:
        for name in row["by"].split():
            last = name.rpartition(".")[2]
            fields: dict[str, Any] = {"method": f"__{last}__", **row}
            del fields["by"]
            found.setdefault(last, {}).setdefault(name, []).append(_Row(**fields))
    return found


def _full_name(callee: tuple[Any, ...]) -> str:
    if callee[0] == "attr" and callee[1] and callee[1][0] == "list":
        return f"list.{callee[2]}"
    return dotted_name(callee)


def _may_be_ours(value: Expr) -> bool:
    if value is None or value[0] in _NEVER_OURS:
        return False
    if value[0] == "either":
        return any(map(_may_be_ours, value[1]))
    return value[0] != "call" or not value[1] or value[1][0] != "outside" or value[1][1] in _MAY_RETURN_OURS
