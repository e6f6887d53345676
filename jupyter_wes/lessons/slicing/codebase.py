"""A copy of click, with what Python itself says about it. Nothing here asks the graph."""

import ast
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.kit.scratch import counter, installed_copy
from jupyter_wes.syntax.document import read_document
from jupyter_wes.workspace.platforms import NO_WINDOW


class Range(NamedTuple):
    """Both `first` and `last` are part of it."""

    path: str
    first: int
    last: int

    def holds(self, path: str, line: int) -> bool:
        return path == self.path and self.first <= line <= self.last


@dataclass(frozen=True)
class Function:
    name: str
    range: Range
    node: ast.FunctionDef


class Codebase:
    def __init__(self) -> None:
        self.title = f"click {version('click')}"
        self.workspace = installed_copy("click")
        self.count = cache(counter().count)
        root = self.workspace.root
        files = sorted(root.rglob("*.py"))
        self.lines = {file.relative_to(root).as_posix(): read_document(file).parts[0].lines for file in files}

    def text(self, lines: Range) -> str:
        return "\n".join(self.lines[lines.path][lines.first - 1 : lines.last])

    def whole(self, path: str) -> Range:
        return Range(path, 1, len(self.lines[path]))

    @cached_property
    def trees(self) -> dict[str, ast.Module]:
        return {path: ast.parse("\n".join(lines)) for path, lines in self.lines.items()}

    @cached_property
    def functions(self) -> list[Function]:
        """An inner function follows its outer one, and an implementation its overloads."""
        return [function for path, tree in self.trees.items() for function in _functions(path, tree, "")]

    def function_at(self, path: str, line: int) -> Function | None:
        return next((f for f in reversed(self.functions) if f.range.holds(path, line)), None)

    @cached_property
    def trace(self) -> dict[str, Any]:
        """What workload.py prints."""
        script = Path(__file__).with_name("workload.py")
        command = [sys.executable, "-P", "-B", "-Xutf8", str(script), str(self.workspace.root)]
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            creationflags=NO_WINDOW,
        )
        if done.returncode:
            raise WesError(f"The lesson's program failed on {self.title}: {done.stderr.strip()[-300:]}")
        return dict(json.loads(done.stdout))


@cache
def click_copy() -> Codebase:
    return Codebase()


def _functions(path: str, node: ast.AST, prefix: str) -> Iterator[Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield Function(prefix + child.name, Range(path, child.lineno, child.end_lineno or child.lineno), child)
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield from _functions(path, child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions(path, child, prefix)
