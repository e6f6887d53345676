"""Julia's rules: a function has methods in any file, and a call's arguments choose among them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jupyter_wes.graph.model import Confidence
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.languages.base import Callees, SharedScope
from jupyter_wes.graph.resolve.signatures import Call, accepts
from jupyter_wes.graph.resolve.values import (
    INSTANCES,
    Values,
    instances_in,
)
from jupyter_wes.syntax.facts import TYPE_KINDS

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.guesses import Guesser
    from jupyter_wes.graph.resolve.inference import Types
    from jupyter_wes.graph.resolve.names import Names
    from jupyter_wes.graph.resolve.program import Program


class Julia(SharedScope):
    def referenced(self, values: Values) -> Values:
        """A type's name is also that of its constructors."""
        return tuple(value for value in values if value[0] == "class") or values

    def dispatch(self, types: Types, guesser: Guesser, file: int, call: Call) -> Callees | None:
        program = types.program
        bound = [value[1] for value in types.names.resolve(file, call[1]) or () if value[0] in ("function", "class")]
        name = program.shape(bound[0]).short_name if bound else _written_name(types.names, file, call[1])
        if not name:
            return None
        found = bound
        if not any(_has_all_methods(program, file, function) for function in bound):
            found = bound + self.functions_named(guesser, file, name)
        found = list(dict.fromkeys(found))
        classes = [ref for ref in found if program.shape(ref).kind in TYPE_KINDS]
        methods = _best_methods(types, file, [ref for ref in found if ref not in classes], call, or_any=not classes)
        return [
            (ref, _confidence(group, bound, is_construction=bool(classes)))
            for group in (classes, methods)
            for ref in group
        ]


def _written_name(names: Names, file: int, callee: tuple[Any, ...]) -> str:
    """The `f` of `f(x)` or `Module.f(x)`. Any other callee has no name."""
    if callee[0] == "global":
        return str(callee[1])
    if callee[0] == "attr" and any(value[0] == "namespace" for value in names.resolve(file, callee[1]) or ()):
        return str(callee[2])
    return ""


def _has_all_methods(program: Program, file: int, function: int) -> bool:
    """A module or function has its own methods, and a notebook those that have run; a file is part of a module."""
    return program.parent(function) != file_of(function) or (program.in_notebook(file) and file_of(function) == file)


def _confidence(group: list[int], bound: list[int], is_construction: bool) -> Confidence:
    if len(group) == 1:
        return "exact" if group[0] in bound else "inferred"
    # Constructors mostly differ in types that are not ours, so a tie says little.
    return "inferred" if not is_construction and len(set(map(file_of, group))) == 1 else "guess"


def _best_methods(types: Types, file: int, methods: list[int], call: Call, or_any: bool) -> list[int]:
    if not methods:
        return []
    own = [method for method in methods if "extension" not in types.program.shape(method).flags]
    given = [instances_in(types.objects(file, argument)) for argument in call[2]]
    scores = {}
    for method in methods:
        score = _method_fit(types.names, method, call, given)
        # A call of `length` means our `Base.length` only if it passes one of our types.
        if score is not None and (score > 0 or method in own):
            scores[method] = score
    if not scores:
        return own if or_any else []
    best = max(scores.values())
    return [method for method, score in scores.items() if score == best]


def _method_fit(names: Names, method: int, call: Call, given: list[list[int]]) -> float | None:
    """How closely a method names the classes of the arguments. None if it cannot take them."""
    parameters = names.program.parameters(method)
    if not accepts(parameters, call):
        return None
    total = 0.0
    for (_, declared, mode, _), classes in zip(parameters, given, strict=False):
        wanted = {value[1] for value in names.typed(file_of(method), declared) if value[0] in INSTANCES}
        if wanted and classes and mode in ("", "?"):
            distances = [n for cls in classes for n, base in enumerate(names.lineage(cls)) if base in wanted]
            # What is declared with an abstract type may be any type below it.
            if not distances and not any(cls in names.lineage(below) for cls in classes for below in wanted):
                return None
            total += 1 / (1 + min(distances, default=9))
    return total


LANGUAGE = Julia()
