"""Which file a TypeScript or JavaScript import means."""
# MERGED python_imports: Which module a Python import means.

import re
import sys
from collections.abc import Iterator
from posixpath import dirname, join, normpath
from typing import Any

from jupyter_wes.graph.resolve.program import Program
from jupyter_wes.graph.resolve.values import Value

_ENDINGS = (".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs", ".d.ts")
_COMPILED = re.compile(r"(?:\.d\.ts|\.[mc]?jsx?)$")
_MAX_EXTENDS = 5


def module_at(program: Program, stem: str) -> Value | None:
    """`stem` is a path without `.py` or `/__init__.py`."""
    if (file := program.file_at(join(stem, "__init__.py"))) is not None:
        return ("module", file, stem)
    if (file := program.file_at(f"{stem}.py")) is not None:
        return ("module", file, None)
    return ("module", None, stem) if program.has_folder(stem) else None


def python_module(program: Program, folder: str, specifier: str) -> Value | None:
    """A specifier that starts with `/` is the path that a notebook gave to `%run`."""
    if specifier.startswith("/"):
        file = program.file_at(normpath(join(folder, specifier[1:])))
        return None if file is None else ("module", file, None)
    dotted = specifier.lstrip(".")
    first, *rest = dotted.split(".")
    if dotted != specifier:
        for _ in range(len(specifier) - len(dotted) - 1):
            folder = dirname(folder)
        return module_at(program, join(folder, first, *rest) if dotted else folder)
    stems = [join(root, first) for root in _roots(program, folder)]
    is_standard = first in sys.stdlib_module_names
    if not is_standard:
        named = [*program.places_named(first), *([""] if first == program.root_name else [])]
        stems += [s for s in named if _is_package(program, s) and not (s and _is_package(program, dirname(s)))]
    # As in Python, a folder without __init__.py comes after every real module.
    tops = sorted(((top[1] is None, n, stem) for n, stem in enumerate(stems) if (top := module_at(program, stem))))
    for is_loose, _, stem in tops:
        if not (is_loose and is_standard) and (module := module_at(program, join(stem, *rest) if rest else stem)):
            return module
    # Notebooks reach a helper through sys.path. A name that only one loose file has is that file.
    helpers = [] if is_standard or rest else program.places_named(f"{first}.py")
    helpers = [path for path in helpers if not _is_package(program, dirname(path))]
    return module_at(program, helpers[0].removesuffix(".py")) if len(helpers) == 1 else None


def _is_package(program: Program, folder: str) -> bool:
    return program.file_at(join(folder, "__init__.py")) is not None


def _roots(program: Program, folder: str) -> list[str]:
    """What is likely on `sys.path` for code in `folder`: each folder above it that is no package."""
    roots = []
    while True:
        if not _is_package(program, folder):
            roots += [folder, join(folder, "src")]
        if not folder:
            return roots if "" in roots else [*roots, ""]
        folder = dirname(folder)


def script_module(program: Program, folder: str, specifier: str) -> Value | None:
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
