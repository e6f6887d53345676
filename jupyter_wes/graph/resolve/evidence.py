"""What one definition's own code tells about a receiver whose type is unknown."""

import re
from collections import defaultdict
from functools import cached_property

from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.program import Program
from jupyter_wes.syntax.facts import Expr, Use

_VISITOR = re.compile(r"(?:visit|enter|leave|exit|handle|on)_?([A-Z]\w+)")


class Evidence:
    def __init__(self, program: Program, ref: int, uses: list[Use]) -> None:
        self._program = program
        self._ref = ref
        self._uses = uses

    def attributes_of(self, receiver: Expr) -> set[str]:
        return self._attributes.get(receiver, set())

    def name_of(self, receiver: Expr) -> str:
        """What the code calls it. By convention, the first parameter of `visit_Name` is a Name."""
        if receiver and receiver[0] == "either" and receiver[1]:
            receiver = receiver[1][0]
        if receiver and receiver[0] == "param":
            function = file_of(self._ref) | receiver[1]
            visited = _VISITOR.fullmatch(self._program.shape(function).short_name) if receiver[2] == 0 else None
            return visited[1] if visited else str(self._program.parameters(function)[receiver[2]][0])
        return receiver[-1] if receiver and receiver[0] in ("attr", "global", "fixture") else ""

    @cached_property
    def _attributes(self) -> dict[Expr, set[str]]:
        found = defaultdict[Expr, set[str]](set)
        for kind, _, expr in self._uses:
            used = expr[1] if expr and kind == "call" else expr
            if used and used[0] == "attr" and kind != "write" and used[1]:
                found[used[1]].add(used[2])
        return found
