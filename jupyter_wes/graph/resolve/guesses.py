"""Which methods a call may mean when its receiver's type is unknown: by evidence first, then by name."""
# MERGED by_name: Calls in R and Julia, whose files share one scope: by scope first, and then by name.

from functools import lru_cache
from typing import Any

from jupyter_wes.graph.model import Confidence, is_test_path
from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.inference import Types
from jupyter_wes.graph.resolve.names import Names
from jupyter_wes.graph.resolve.program import Memo
from jupyter_wes.graph.resolve.signatures import Call, accepts, method_fit, outline
from jupyter_wes.graph.resolve.values import instances_in
from jupyter_wes.syntax.facts import FUNCTION_KINDS, TYPE_KINDS

_MAX_FILES = 40  # A name that more files define is not even looked at.
_MAX_FAMILIES = 4  # A name shared by more unrelated classes says too little.
_MAX_EVIDENCE = 8
Asker = tuple[str, bool]  # The language's family, and whether the call is in a test.
Found = list[tuple[int, Confidence]]


class Guesser:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._program = names.program
        self._ask = Memo(self._program.reads, 3, lambda answer: answer).ask

    def methods(
        self, file: int, name: str, call: Call | None, also_used: set[str], hint: str, within: list[int]
    ) -> tuple[list[int], Confidence]:
        """`also_used` are the receiver's other attributes, and `hint` its name. It is one of `within`, if any."""
        family = self._names.family(file)
        common = library.COMMON_METHODS.get(family, frozenset())
        evidence = tuple(sorted(also_used - common - {name})[:_MAX_EVIDENCE])
        if name.startswith("__") and name.endswith("__"):
            return [], "guess"
        asker = (family, is_test_path(self._program.paths[file]))
        return self._ask(
            self._methods, ([], "guess"), asker, name, call and outline(call), evidence, hint, tuple(within)
        )

    def _methods(
        self, asker: Asker, name: str, call: Call | None, evidence: tuple[str, ...], hint: str, within: tuple[int, ...]
    ) -> tuple[list[int], Confidence]:
        common = library.COMMON_METHODS.get(asker[0], frozenset())
        if name in common and not (evidence or within or hint):
            return [], "guess"
        classes = self._ask(self._fitting, {}, asker, name, call)
        if within:
            if below := {c: m for c, m in classes.items() if not {*within}.isdisjoint(self._names.lineage(c))}:
                return self._roots(below), "inferred"
            if any(map(self._names.has_outside_base, within)):
                return [], "guess"
        support = {cls: sum(self._has(cls, attribute) for attribute in evidence) for cls in classes} if evidence else {}
        best = max(support.values(), default=0)
        is_proven = 0 < best == len(evidence)
        if best:
            classes = {cls: method for cls, method in classes.items() if support[cls] == best}
        if is_proven and len(roots := self._roots(classes)) == 1:
            return roots, "inferred"
        alike = {c: m for c, m in classes.items() if hint and _is_named_after(hint, self._program.shape(c).short_name)}
        roots = self._roots(alike or (classes if is_proven or name not in common else {}))
        return roots if len(roots) <= _MAX_FAMILIES else [], "guess"

    def functions(self, file: int, name: str) -> list[int]:
        """The top-level functions of that name, for a language whose files share one scope."""
        found = self._visible(
            (self._names.family(file), is_test_path(self._program.paths[file])),
            "f" + name.rpartition(".")[2],
            (*FUNCTION_KINDS, *TYPE_KINDS),
        )
        if self._names.family(file) == "r":  # A dot is part of the name.
            found = [f for f in found if self._program.shape(f).name == name]
        found = [f for f in found if self._program.shape(self._program.parent(f)).kind in ("module", "namespace")]
        return [f for f in found if file_of(f) == file or not self._program.paths[file_of(f)].endswith(".ipynb")]

    def _fitting(self, asker: Asker, name: str, call: Call | None) -> dict[int, int]:
        """By class, the methods that could take the call; without a call, the properties."""
        program, lenient = self._program, asker[0] == "script"
        return {
            program.parent(m): m
            for m in self._visible(asker, f"m{name}" if call else f"g{name}", ("method",))
            if (accepts(program.parameters(m), call, lenient) if call else "property" in program.shape(m).flags)
        }

    def _visible(self, asker: Asker, mention: str, kinds: tuple[str, ...]) -> list[int]:
        """Code outside the tests does not call into them, nor one language into another."""
        if len(self._program.mentioning(mention)) > _MAX_FILES:
            return []
        paths, (family, is_test) = self._program.paths, asker
        return [
            ref
            for ref in self._program.defined(mention, kinds)
            if self._program.header(file_of(ref)).family == family
            and (is_test or not is_test_path(paths[file_of(ref)]))
        ]

    def _has(self, cls: int, attribute: str) -> bool:
        return bool(self._names.member(cls, attribute)) or self._names.has_field(cls, attribute)

    def _roots(self, classes: dict[int, int]) -> list[int]:
        """One method for each family: a query finds the overrides."""
        return [m for cls, m in classes.items() if classes.keys().isdisjoint(self._names.lineage(cls)[1:])]


@lru_cache(maxsize=50_000)
def _is_named_after(variable: str, cls: str) -> bool:
    """`ctx` after `Context`, `http_client` after `Client`, `lexer` after `SqlLexer`."""
    word, cls = variable.strip("_").rpartition("_")[2].lower(), cls.lower()
    letters = iter(cls)
    is_short_for = (
        len(word) in (3, 4) and word[0] == cls[:1] and not {*word[1:]} & {*"aeiou"} and all(c in letters for c in word)
    )
    return len(word) > 2 and (cls.endswith(word) or word.endswith(cls) or is_short_for)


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
