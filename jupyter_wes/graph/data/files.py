"""The data files that a run reads and writes."""

from __future__ import annotations

import ast
from posixpath import dirname, join, normpath
from typing import TYPE_CHECKING

from jupyter_wes.graph.data.model import FileUse, Site
from jupyter_wes.graph.data.values import Call, Frame, Scope, Text, Value

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run


class FileFlow:
    """Each hook returns None to leave the value to the rest of the run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.uses: list[FileUse] = []

    def call(self, call: Call) -> Value | None:
        return None

    def attribute(self, holder: Value, name: str) -> Value | None:
        return None

    def operator(self, op: ast.operator, left: Value, right: Value) -> Value | None:
        return None

    def formatted(self, parts: list[Value]) -> Value | None:
        return None

    def magic(self, line: str, site: Site, scope: Scope) -> None:
        return None

    def source(self, call: Call) -> tuple[str | None, Frame | None]:
        """The file that a call loads, and the frame that the project has written there."""
        path = call.given("0")
        if isinstance(path, Text) and path.is_known and "." in path.value and " " not in path.value:
            return normpath(join(dirname(self._run.path), path.value)), None
        return None, None
