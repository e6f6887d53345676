"""Which methods a call may mean when its receiver's type is unknown: by evidence first, then by name."""

import re
from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from jupyter_wes.graph.model import MOST_GUESSED_CLASSES, Confidence, is_test_path
from jupyter_wes.graph.resolve.changes import ABSENT, Mention, file_of
from jupyter_wes.graph.resolve.languages import language_of
from jupyter_wes.graph.resolve.names import Names
from jupyter_wes.graph.resolve.program import Memo, Program
from jupyter_wes.graph.resolve.signatures import Call, accepts, outline
from jupyter_wes.syntax.facts import Expr, Use

_MAX_FILES = 40  # A name that more files define is not even looked at.
_MAX_EVIDENCE = 8
_VISITOR = re.compile(r"(?:visit|enter|leave|exit|handle|on)_?([A-Z]\w+)")


class _Caller(NamedTuple):
    """All that a guess depends on of the calling file, so that files share their answers."""

    family: str
    is_test: bool


class Guesser:
    def __init__(self, names: Names) -> None:
        self._names = names
        self.program = names.program
        self._ask = Memo(self.program.reads, 3, lambda answer: answer).ask

    def methods(
        self, file: int, name: str, call: Call | None, also_used: set[str], hint: str, within: list[int]
    ) -> tuple[list[int], Confidence]:
        """`also_used` are the receiver's other attributes, and `hint` its name. It is one of `within`, if any."""
        if name.startswith("__") and name.endswith("__"):
            return [], "guess"
        common = self.program.language(file).common_methods
        evidence = tuple(sorted(also_used - common - {name})[:_MAX_EVIDENCE])
        return self._ask(
            self._methods,
            ([], "guess"),
            self._caller(file),
            name,
            call and outline(call),
            evidence,
            hint,
            tuple(within),
        )

    def _methods(
        self,
        caller: _Caller,
        name: str,
        call: Call | None,
        evidence: tuple[str, ...],
        hint: str,
        within: tuple[int, ...],
    ) -> tuple[list[int], Confidence]:
        common = language_of(caller.family).common_methods
        if name in common and not (evidence or within or hint):
            return [], "guess"
        classes = self._ask(self._fitting, {}, caller, name, call)
        if within:
            below = {
                cls: method for cls, method in classes.items() if not set(within).isdisjoint(self._names.lineage(cls))
            }
            if below:
                return self._roots(below), "inferred"
            if any(map(self._names.has_outside_base, within)):
                return [], "guess"
        support = {cls: self._count_attributes(cls, evidence) for cls in classes} if evidence else {}
        best = max(support.values(), default=0)
        is_proven = 0 < best == len(evidence)
        if best:
            classes = {cls: method for cls, method in classes.items() if support[cls] == best}
        if is_proven and len(roots := self._roots(classes)) == 1:
            return roots, "inferred"
        alike = {
            cls: method
            for cls, method in classes.items()
            if hint and _is_named_after(hint, self.program.shape(cls).short_name)
        }
        if not alike and not is_proven and name in common:
            return [], "guess"
        roots = self._roots(alike or classes)
        if len(roots) > MOST_GUESSED_CLASSES:
            return [], "guess"
        return roots, "guess"

    def visible(self, file: int, mention: str, kinds: tuple[str, ...]) -> list[int]:
        """The definitions behind a mention that a file could reach."""
        return self._visible(self._caller(file), mention, kinds)

    def _caller(self, file: int) -> _Caller:
        return _Caller(self.program.family(file), is_test_path(self.program.path(file)))

    def _fitting(self, caller: _Caller, name: str, call: Call | None) -> dict[int, int]:
        """By class, the methods that could take the call; without a call, the properties."""
        program = self.program
        if call is None:
            properties = self._visible(caller, Mention.PROPERTY + name, ("method",))
            return {program.parent(ref): ref for ref in properties if "property" in program.shape(ref).flags}
        lenient = language_of(caller.family).has_loose_arity
        methods = self._visible(caller, Mention.METHOD + name, ("method",))
        return {program.parent(ref): ref for ref in methods if accepts(program.parameters(ref), call, lenient)}

    def _visible(self, caller: _Caller, mention: str, kinds: tuple[str, ...]) -> list[int]:
        """Code outside the tests does not call into them, nor one language into another."""
        if self.program.is_mentioned(mention, more_than=_MAX_FILES):
            return []
        return [
            ref
            for ref in self.program.defined(mention, kinds)
            if self.program.header(file_of(ref)).family == caller.family
            and (caller.is_test or not is_test_path(self.program.path(ref)))
        ]

    def _count_attributes(self, cls: int, names: tuple[str, ...]) -> int:
        """Most classes have none of them, which their bodies tell without a question for each."""
        lineage = self._names.lineage(cls)
        count = 0
        for name in names:
            for holder in lineage:
                in_body, field = self.program.bound(holder, name)
                if field is not ABSENT or (in_body is not ABSENT and self._names.member(cls, name)):
                    count += 1
                    break
        return count

    def _roots(self, classes: dict[int, int]) -> list[int]:
        """One method for each family: a query finds the overrides."""
        return [m for cls, m in classes.items() if classes.keys().isdisjoint(self._names.lineage(cls)[1:])]


class Evidence:
    """What one definition's own code tells about a receiver whose type is unknown."""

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


@lru_cache(maxsize=50_000)
def _is_named_after(variable: str, cls: str) -> bool:
    """`ctx` after `Context`, `http_client` after `Client`, `lexer` after `SqlLexer`."""
    word = variable.strip("_").rpartition("_")[2].lower()
    cls = cls.lower()
    return len(word) > 2 and (cls.endswith(word) or word.endswith(cls) or _is_short_for(word, cls))


def _is_short_for(word: str, name: str) -> bool:
    """Whether it is the name's first letter and two or three of its consonants, in their order."""
    if len(word) not in (3, 4) or word[0] != name[:1] or any(letter in "aeiou" for letter in word[1:]):
        return False
    remaining = iter(name)
    return all(letter in remaining for letter in word)
