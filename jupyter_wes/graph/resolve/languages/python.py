"""Python's rules: which module an import means, protocols and builtins."""

from __future__ import annotations

import builtins
import sys
from posixpath import dirname, join
from typing import TYPE_CHECKING

from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.changes import Mention
from jupyter_wes.graph.resolve.languages.base import Language
from jupyter_wes.graph.resolve.values import (
    UNKNOWN,
    Value,
    Values,
    classes_of,
    union,
)
from jupyter_wes.syntax.facts import Definition, FileFacts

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

    def find_module(self, program: Program, folder: str, specifier: str) -> Value | None:
        if specifier.startswith("/"):  # The path that a notebook gave to `%run`.
            return super().find_module(program, folder, specifier)
        if specifier.startswith("."):
            return _relative_module(program, folder, specifier)
        return _absolute_module(program, folder, specifier)

    def is_private(self, name: str) -> bool:
        return name.startswith("_")

    def mention(self, facts: FileFacts, definition: Definition) -> str | None:
        return Mention.PROTOCOL.value if "protocol" in definition.flags else None

    def generic_instance(self, name: str, parameters: list[Values]) -> Values:
        if name == "Optional":
            return union(parameters)
        if name in ("type", "Type"):
            return classes_of(parameters[0])
        return super().generic_instance(name, parameters)

    def may_call_ours(self, program: Program, name: str) -> bool:
        return name[:1].isupper() or name.endswith(_HOLDS_A_CLASS) or bool(program.mentioning(Mention.METHOD + name))


def _relative_module(program: Program, folder: str, specifier: str) -> Value | None:
    dotted = specifier.lstrip(".")
    for _ in range(len(specifier) - len(dotted) - 1):
        folder = dirname(folder)
    return program.module_at(join(folder, *dotted.split(".")) if dotted else folder)


def _absolute_module(program: Program, folder: str, specifier: str) -> Value | None:
    first, *rest = specifier.split(".")
    is_standard = first in sys.stdlib_module_names
    stems = [join(root, first) for root in _roots(program, folder)]
    if not is_standard:
        stems += _top_packages(program, first)
    # As in Python, a folder without __init__.py comes after every real module.
    tops = [(top[1] is None, order, stem) for order, stem in enumerate(stems) if (top := program.module_at(stem))]
    for is_plain_folder, _, stem in sorted(tops):
        if is_plain_folder and is_standard:
            continue
        if module := program.module_at(join(stem, *rest)):
            return module
    if is_standard or rest:
        return None
    # Notebooks reach a helper through sys.path. A name that only one loose file has is that file.
    helpers = [path for path in program.places_named(f"{first}.py") if not _is_package(program, dirname(path))]
    return program.module_at(helpers[0].removesuffix(".py")) if len(helpers) == 1 else None


def _roots(program: Program, folder: str) -> list[str]:
    """What is likely on `sys.path` for code in `folder`: each folder above it that is no package."""
    roots = []
    while True:
        if not _is_package(program, folder):
            roots += [folder, join(folder, "src")]
        if not folder:
            return roots if "" in roots else [*roots, ""]
        folder = dirname(folder)


def _top_packages(program: Program, name: str) -> list[str]:
    """The packages of that name which lie in no other. The workspace itself may be one."""
    found = [
        folder
        for folder in program.places_named(name)
        if _is_package(program, folder) and not _is_package(program, dirname(folder))
    ]
    if name == program.root_name and _is_package(program, ""):
        found.append("")
    return found


def _is_package(program: Program, folder: str) -> bool:
    return program.file_at(join(folder, "__init__.py")) is not None


LANGUAGE = Python()
