"""Which module a Python import means."""

import sys
from posixpath import dirname, join, normpath

from jupyter_wes.graph.resolve.program import Program
from jupyter_wes.graph.resolve.values import Value


def module_at(program: Program, stem: str) -> Value | None:
    """`stem` is a path without `.py` or `/__init__.py`."""
    if (file := program.file_at(join(stem, "__init__.py"))) is not None:
        return ("module", file, stem)
    if (file := program.file_at(f"{stem}.py")) is not None:
        return ("module", file, None)
    return ("module", None, stem) if program.has_folder(stem) else None


def find_module(program: Program, folder: str, specifier: str) -> Value | None:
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
