"""The import line that would define a name which a Python file lacks."""

import ast
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.checking.source_errors import python_tree
from jupyter_wes.graph.queries import Graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.document import Document

_FILES_READ = 12


class ImportFinder:
    def __init__(self, graph: Graph, sources: Sources) -> None:
        self._graph = graph
        self._sources = sources
        self._paths = set(graph.paths())

    def advice(self, name: str, path: str, document: Document, broken: Collection[str]) -> str:
        """A sentence, or nothing. `broken` are the files whose own use of the name no longer works."""
        line = self._as_elsewhere(name, path, broken) or self._from_its_definition(name, path)
        if not line and name in sys.stdlib_module_names:
            line = f"import {name}"
        if not line:
            return ""
        anchor = _last_import(document)
        return f"Add `{line}` below `{anchor}`." if anchor else f"Add `{line}`."

    def _as_elsewhere(self, name: str, path: str, broken: Collection[str]) -> str:
        """The commonest way among the nearest files that have the name."""
        naming = (module.path for file in self._graph.files_naming([name]) if (module := self._graph.symbol(file)))
        others = [other for other in naming if other.endswith((".py", ".ipynb")) and other not in (path, *broken)]
        folders = set(PurePosixPath(path).parents)
        others.sort(key=lambda other: (-len(folders.intersection(PurePosixPath(other).parents)), other))
        lines = Counter(line for other in others[:_FILES_READ] for line in self._imports(name, other, path))
        return lines.most_common(1)[0][0] if lines else ""

    def _imports(self, name: str, other: str, path: str) -> Iterator[str]:
        """Those of the file `other` that bind the name, as the file `path` would write them."""
        with suppress(WesError):
            parts = (part for part in self._sources.document(other).parts if part.kind == "code" and name in part.text)
            for tree in map(python_tree, parts):
                for node in ast.walk(tree) if isinstance(tree, ast.Module) else ():
                    if isinstance(node, ast.Import | ast.ImportFrom):
                        yield from self._binding(name, node, other, path)

    def _binding(self, name: str, node: ast.Import | ast.ImportFrom, other: str, path: str) -> Iterator[str]:
        for alias in (alias for alias in node.names if (alias.asname or alias.name) == name):
            if isinstance(node, ast.Import):
                yield f"import {ast.unparse(alias)}"
                continue
            module = "." * node.level + (node.module or "")
            folders = PurePosixPath(other).parents
            if node.level and not (path.endswith(".py") and folders[0] == PurePosixPath(path).parent):
                if node.level > len(folders):
                    continue
                module = self._module(folders[node.level - 1].joinpath(*(node.module or "").split(".")))
            if module and module != self._module(PurePosixPath(path).with_suffix("")):
                yield f"from {module} import {ast.unparse(alias)}"

    def _from_its_definition(self, name: str, path: str) -> str:
        """Only if one module defines it."""
        symbols = (symbol for symbol in self._graph.matching(name) if symbol.name == name and symbol.kind != "module")
        files = {s.path for s in symbols if s.path.endswith(".py") and s.path != path and not s.is_test}
        module = self._module(PurePosixPath(files.pop()).with_suffix("")) if len(files) == 1 else ""
        return f"from {module} import {name}" if module else ""

    def _module(self, stem: PurePosixPath) -> str:
        """Its dotted name, from its outermost package on. Where there is no package, from the root or `src`."""
        packages = [folder for folder in (stem, *stem.parents) if f"{folder}/__init__.py" in self._paths]
        parts = stem.relative_to(packages[-1].parent).parts if packages else stem.parts
        names = [part for index, part in enumerate(parts) if part != "__init__" and (index, part) != (0, "src")]
        return ".".join(names) if all(map(str.isidentifier, names)) else ""


def _last_import(document: Document) -> str:
    """A line of a file that an edit can quote. In a notebook, the cell that needs the import can take it."""
    part = document.part(None)
    tree = python_tree(part) if part else None
    if part is None or not isinstance(tree, ast.Module):
        return ""
    imports = (node for node in reversed(tree.body) if isinstance(node, ast.Import | ast.ImportFrom))
    lines = (part.lines[node.lineno - 1] for node in imports if node.lineno == node.end_lineno)
    return next((line for line in lines if part.text.count(line) == 1), "")
