"""Calls in R and Julia, whose files share one scope: by scope first, and then by name."""

from typing import Any

from jupyter_wes.graph.model import Confidence
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.guesses import Guesser
from jupyter_wes.graph.resolve.inference import Types
from jupyter_wes.graph.resolve.signatures import Call, accepts, method_fit
from jupyter_wes.graph.resolve.values import instances_in
from jupyter_wes.syntax.facts import TYPE_KINDS

Found = list[tuple[int, Confidence]]


def functions_named(types: Types, guesser: Guesser, file: int, name: str, call: Call) -> Found:
    found = guesser.functions(file, name)
    fitting = [f for f in found if accepts(types.program.parameters(f), call)] or found
    # The files of a package's R folder share one scope. Elsewhere, nothing shows that the other file is loaded.
    paths = {types.program.paths[file_of(f)] for f in fitting}
    in_package = len(paths) == 1 and "/R/" in f"/{min(paths)}"
    return [(f, "inferred" if in_package else "guess") for f in fitting]


def dispatch(types: Types, guesser: Guesser, file: int, callee: tuple[Any, ...], call: Call) -> Found | None:
    """A function of Julia has methods in any file, and the arguments choose among them. None if it has no name."""
    program, names = types.program, types.names
    bound = [v[1] for v in names.resolve(file, callee) or () if v[0] in ("function", "class")]
    name = program.shape(bound[0]).short_name if bound else callee[1] if callee[0] == "global" else ""
    if not bound and callee[0] == "attr" and any(v[0] == "namespace" for v in names.resolve(file, callee[1]) or ()):
        name = callee[2]
    if not name:
        return None
    # A module or function has its own methods, and a notebook those that have run; a file is part of a module.
    in_notebook = program.paths[file].endswith(".ipynb")
    is_complete = any(program.parent(f) != file_of(f) or (in_notebook and file_of(f) == file) for f in bound)
    found = list(dict.fromkeys([*bound, *([] if is_complete else guesser.functions(file, name))]))
    classes = [f for f in found if program.shape(f).kind in TYPE_KINDS]
    methods = _best_methods(types, file, [f for f in found if f not in classes], call, or_any=not classes)
    reached: Found = []
    for group in (classes, methods):
        # Constructors mostly differ in types that are not ours, so a tie says little.
        is_likely = len(group) == 1 or (not classes and len({*map(file_of, group)}) == 1)
        confidence: Confidence = (
            "exact" if group and [group[0]] == group and group[0] in bound else "inferred" if is_likely else "guess"
        )
        reached += [(target, confidence) for target in group]
    return reached


def _best_methods(types: Types, file: int, methods: list[int], call: Call, or_any: bool) -> list[int]:
    own = [f for f in methods if "extension" not in types.program.shape(f).flags]
    given = [instances_in(types.objects(file, argument)) for argument in call[2]] if methods else []
    scores = {f: score for f in methods if (score := method_fit(types.names, f, call, given)) is not None}
    # A call of `length` means our `Base.length` only if it passes one of our types.
    scores = {f: score for f, score in scores.items() if score or f in own}
    best = max(scores.values(), default=0)
    return [f for f, score in scores.items() if score == best] or (own if or_any else [])
