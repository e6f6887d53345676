"""R's rules: a dot is part of a name, and a function may come from any file."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.resolve.languages.base import Callees, SharedScope
from jupyter_wes.graph.resolve.signatures import Call, accepts

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.guesses import Guesser
    from jupyter_wes.graph.resolve.program import Program


class R(SharedScope):
    constructor = "initialize"

    def has_name(self, program: Program, ref: int, name: str) -> bool:
        return program.shape(ref).name == name

    def is_named(self, symbol: Symbol, dotted: str) -> bool:
        if symbol.kind == "function":
            return symbol.name == dotted
        return super().is_named(symbol, dotted)

    def unbound_function(self, guesser: Guesser, file: int, name: str, call: Call) -> Callees:
        program = guesser.program
        found = self.functions_named(guesser, file, name)
        fitting = [function for function in found if accepts(program.parameters(function), call)] or found
        # The files of a package's R folder share one scope. Elsewhere, nothing shows that the other file is loaded.
        paths = set(map(program.path, fitting))
        in_package = len(paths) == 1 and "/R/" in f"/{min(paths)}"
        return [(function, "inferred" if in_package else "guess") for function in fitting]


LANGUAGE = R()
