"""The special methods that Python's syntax and builtins call, recorded as uses of the kind `implicit`."""

from tree_sitter import Node

from jupyter_wes.syntax.extractor import Extractor
from jupyter_wes.syntax.facts import Expr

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
# What a builtin calls of its first argument. One that calls `__iter__` or `__str__` may have more such arguments.
BUILTINS = {
    **{name: f"__{name}__" for name in ("len", "str", "repr", "format", "bytes", "hash", "dir", "abs", "round")},
    **{name: f"__{name}__" for name in ("bool", "int", "float", "complex", "iter", "next", "aiter", "anext")},
    **dict.fromkeys(("list", "tuple", "set", "frozenset", "sorted", "enumerate", "zip"), "__iter__"),
    **dict.fromkeys(("sum", "min", "max", "any", "all"), "__iter__"),
    "reversed": "__reversed__",
    "print": "__str__",
}
_TAKE_SEVERAL = ("zip", "print")
_MAY_RETURN_OURS = ("iter", "next", "aiter", "anext", "min", "max", "getattr")
_NEVER_OURS = frozenset({"outside", "int", "list", "tuple", "dict", "fn", "import", "def", "cls", "super"})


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

    def builtin(self, node: Node, name: str, arguments: list[Expr]) -> None:
        method = BUILTINS[name]
        if name in ("min", "max") and len(arguments) > 1:
            return
        for receiver in arguments if name in _TAKE_SEVERAL else arguments[:1]:
            passed = arguments[1:] if name == "round" else [None] if name == "format" else []
            self.implicit(node, receiver, method, *passed)


def _may_be_ours(value: Expr) -> bool:
    if value is None or value[0] in _NEVER_OURS:
        return False
    if value[0] == "either":
        return any(map(_may_be_ours, value[1]))
    return value[0] != "call" or not value[1] or value[1][0] != "outside" or value[1][1] in _MAY_RETURN_OURS
