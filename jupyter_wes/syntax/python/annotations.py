"""Python's annotations as types. They may be quoted, so they are read by `ast` and not from the tree."""

import ast
import warnings
from collections.abc import Callable

from jupyter_wes.syntax.facts import NOTHING, Expr


def annotation_type(text: str, lookup: Callable[[str], Expr]) -> Expr:
    def convert(node: ast.expr) -> Expr:
        match node:
            case ast.Name(identifier):
                return lookup(identifier)
            case ast.Attribute(value, attribute):
                return ("attr", convert(value), attribute)
            case ast.Subscript(value, index):
                generic = convert(value)
                if generic and generic[-1] == "Literal":
                    return ("outside", "str")
                return ("item", generic, tuple(map(convert, index.elts if isinstance(index, ast.Tuple) else [index])))
            case ast.BinOp(left, ast.BitOr(), right):
                return ("either", (convert(left), convert(right)))
            case ast.Tuple(items):
                return ("either", tuple(map(convert, items)))
            case ast.List(items):
                return ("tuple", tuple(map(convert, items)))
            case ast.Constant(str(quoted)):
                return annotation_type(quoted, lookup)
            case ast.Constant(None):
                return NOTHING
            case ast.Constant():
                return ("outside", "...")
        return None

    if text.isidentifier() and text != "None":
        return lookup(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return convert(ast.parse(f"({text}\n)", mode="eval").body)
    except (SyntaxError, ValueError, MemoryError):
        return None
