"""Which file a TypeScript or JavaScript import means."""

import re
from collections.abc import Iterator
from posixpath import dirname, join, normpath
from typing import Any

from jupyter_wes.graph.resolve.program import Program
from jupyter_wes.graph.resolve.values import Value

_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs", ".d.ts")
_COMPILED = re.compile(r"(?:\.d\.ts|\.[mc]?jsx?)$")
_MAX_EXTENDS = 5


def find_module(program: Program, folder: str, specifier: str) -> Value | None:
    stems = [join(folder, specifier)] if specifier.startswith(".") else _bare(program, folder, specifier)
    for stem in map(normpath, stems):
        plain = _COMPILED.sub("", stem)
        files = [*(plain + ending for ending in _ENDINGS), stem, *(normpath(f"{stem}/index{e}") for e in _ENDINGS)]
        for path in files:
            if not path.endswith(".json") and (file := program.file_at(path)) is not None:
                return ("module", file, None)
    return None


def _bare(program: Program, folder: str, specifier: str) -> Iterator[str]:
    """Where the nearest tsconfig maps a name, and then the packages of a monorepo."""
    options = _compiler_options(program, folder)
    base, paths = options.get("baseUrl"), options.get("paths", {})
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
    config, folder = _settings(program, path), dirname(path)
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
