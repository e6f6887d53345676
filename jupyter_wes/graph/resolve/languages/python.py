"""Python's rules: which module an import means, protocols and builtins."""

from __future__ import annotations

import builtins
from posixpath import dirname, join
from typing import TYPE_CHECKING

from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.changes import Mention
from jupyter_wes.graph.resolve.languages.base import Language
from jupyter_wes.graph.resolve.languages.python_imports import imported_module, script_run
from jupyter_wes.graph.resolve.values import (
    UNKNOWN,
    Value,
    Values,
    classes_of,
    union,
)
from jupyter_wes.syntax.facts import Definition, Expr, FileFacts

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.names import Names
    from jupyter_wes.graph.resolve.program import Program

_BUILTINS = frozenset(dir(builtins))
_HOLDS_A_CLASS = ("_class", "_cls", "_type", "factory")


class Python(Language):
    constructor = "__init__"
    has_protocols = True
    follows_arguments = True
    has_explicit_self = True
    has_implied_calls = True
    common_methods = library.PYTHON_METHODS

    def global_name(self, names: Names, file: int, name: str) -> Values:
        if values := names.binding(file, name) or names.star_imported(file, name):
            return values
        return (("outside", name),) if name in _BUILTINS else UNKNOWN

    def imported(self, names: Names, file: int, specifier: str) -> Values:
        if specifier[:1] in ("", "."):
            return super().imported(names, file, specifier)
        find = script_run if specifier.startswith("/") else imported_module
        return (find(names, file, specifier) or ("outside", specifier.rpartition(".")[2]),)

    def find_module(self, program: Program, folder: str, specifier: str) -> Value | None:
        return _relative_module(program, folder, specifier)

    def is_private(self, name: str) -> bool:
        return name.startswith("_")

    def mention(self, facts: FileFacts, definition: Definition) -> str | None:
        return Mention.PROTOCOL.value if "protocol" in definition.flags else None

    def callable_fields(self, facts: FileFacts, cls: Definition) -> list[str]:
        def is_function(held: Expr) -> bool:
            is_method = held is not None and held[:2] == ("attr", ("self", cls.key)) and held[2] in cls.names
            return is_method or (held is not None and held[0] == "def")

        return [
            name for name, held in cls.fields.items() if held and held[0] == "either" and any(map(is_function, held[1]))
        ]

    def generic_instance(self, name: str, parameters: list[Values]) -> Values:
        if name == "Optional":
            return union(parameters)
        if name in ("type", "Type"):
            return classes_of(parameters[0])
        return super().generic_instance(name, parameters)

    def may_call_ours(self, program: Program, name: str) -> bool:
        if name[:1].isupper() or name.endswith(_HOLDS_A_CLASS):
            return True
        return program.is_mentioned(Mention.METHOD + name, Mention.CALLABLE_FIELD + name)


def _relative_module(program: Program, folder: str, specifier: str) -> Value | None:
    dotted = specifier.lstrip(".")
    for _ in range(len(specifier) - len(dotted) - 1):
        folder = dirname(folder)
    return program.module_at(join(folder, *dotted.split(".")) if dotted else folder)


LANGUAGE = Python()
