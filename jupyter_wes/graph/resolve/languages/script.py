"""The rules of TypeScript and JavaScript: which file an import means, and how loosely calls and interfaces fit."""

from __future__ import annotations

import re
from collections.abc import Iterator
from posixpath import dirname, join, normpath
from typing import TYPE_CHECKING, Any

from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.languages.base import Language
from jupyter_wes.graph.resolve.values import (
    Value,
    Values,
)

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.names import Names
    from jupyter_wes.graph.resolve.program import Program

_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs", ".d.ts")
_COMPILED = re.compile(r"(?:\.d\.ts|\.[mc]?jsx?)$")
_MAX_EXTENDS = 5


class Script(Language):
    constructor = "constructor"
    has_structural_interfaces = True
    follows_arguments = True
    has_loose_arity = True
    maps_yield_entries = True
    common_methods = library.words(
        """add apply at bind call catch charAt clear concat delete endsWith entries every exec fill filter finally find
        findIndex flat flatMap forEach get has hasOwnProperty includes indexOf join keys map match pop push reduce
        replace reverse set shift slice some sort splice split startsWith substring test then toString trim unshift
        valueOf values addEventListener removeEventListener appendChild contains focus remove on emit"""
    )

    def global_name(self, names: Names, file: int, name: str) -> Values:
        """`export * from` passes names on without binding them here."""
        return names.binding(file, name) or (("outside", name),)

    def imported(self, names: Names, file: int, specifier: str) -> Values:
        """A module also stands for what it assigns to `module.exports`."""
        (module,) = super().imported(names, file, specifier)
        if specifier and module[0] == "module":
            return (module, *names.binding(module[1], ".="))
        return (module,)

    def find_module(self, program: Program, folder: str, specifier: str) -> Value | None:
        stems = [join(folder, specifier)] if specifier.startswith(".") else _bare(program, folder, specifier)
        for stem in map(normpath, stems):
            plain = _COMPILED.sub("", stem)
            sources = [plain + ending for ending in _ENDINGS]
            indexes = [normpath(f"{stem}/index{ending}") for ending in _ENDINGS]
            for path in (*sources, stem, *indexes):
                if not path.endswith(".json") and (file := program.file_at(path)) is not None:
                    return ("module", file, None)
        return None


def _bare(program: Program, folder: str, specifier: str) -> Iterator[str]:
    """Where the nearest tsconfig maps a name, and then the packages of a monorepo."""
    options = _compiler_options(program, folder)
    base = options.get("baseUrl")
    paths = options.get("paths", {})
    for pattern in sorted(paths, key=lambda p: ("*" in p, -len(p))):
        prefix, star, suffix = pattern.partition("*")
        if (specifier.startswith(prefix) and specifier.endswith(suffix)) if star else specifier == pattern:
            middle = specifier[len(prefix) : len(specifier) - len(suffix)]
            yield from (join(base or options["pathsFolder"], target.replace("*", middle)) for target in paths[pattern])
    if base is not None:
        yield join(base, specifier)
    for path in program.places_named("package.json"):
        package = _settings(program, path)
        name = package.get("name")
        if name and f"{specifier}/".startswith(f"{name}/"):
            rest = specifier[len(name) + 1 :]
            entries = [f"src/{rest}", rest] if rest else ["src", *package.get("entries", ()), "."]
            yield from (join(dirname(path), entry) for entry in entries)


def _compiler_options(program: Program, folder: str) -> dict[str, Any]:
    while True:
        for name in ("tsconfig.json", "jsconfig.json"):
            if program.file_at(join(folder, name)) is not None:
                return _options_of(program, join(folder, name), _MAX_EXTENDS)
        if not folder:
            return {}
        folder = dirname(folder)


def _options_of(program: Program, path: str, depth: int) -> dict[str, Any]:
    config = _settings(program, path)
    folder = dirname(path)
    options: dict[str, Any] = {}
    for other in config.get("extends", ()) if depth else ():
        other = normpath(join(folder, other))
        options |= _options_of(program, other if other.endswith(".json") else f"{other}.json", depth - 1)
    if "baseUrl" in config:
        options["baseUrl"] = normpath(join(folder, config["baseUrl"]))
    if "paths" in config:
        options |= {"paths": config["paths"], "pathsFolder": folder}
    return options


def _settings(program: Program, path: str) -> dict[str, Any]:
    file = program.file_at(path)
    return {} if file is None else program.header(file).settings


LANGUAGE = Script()
