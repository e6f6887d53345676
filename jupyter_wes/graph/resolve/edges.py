"""The resolver's way in: one definition's edges, and the facts that they rest on.

`Names` follows imports, members and declared types. `Types` follows values through calls and fields. `Guesser` takes
over where a receiver stays unknown. Each asks the file's `Language` about what differs between languages.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from typing import Any

from jupyter_wes.graph.model import Confidence, EdgeKind, weakest
from jupyter_wes.graph.resolve.callbacks import callbacks
from jupyter_wes.graph.resolve.calls import Target
from jupyter_wes.graph.resolve.cells import CellFlow
from jupyter_wes.graph.resolve.changes import Mention, file_of
from jupyter_wes.graph.resolve.guesses import Evidence, Guesser
from jupyter_wes.graph.resolve.implied import Implied, ImpliedCalls
from jupyter_wes.graph.resolve.inference import Types
from jupyter_wes.graph.resolve.inheritance import Inheritance, Subtyping
from jupyter_wes.graph.resolve.languages.base import Callees
from jupyter_wes.graph.resolve.names import Names
from jupyter_wes.graph.resolve.program import FactSource, Program
from jupyter_wes.graph.resolve.signatures import Call, argument_for
from jupyter_wes.graph.resolve.values import ANY, CLASSES, INSTANCES, OBJECTS, Value, Values, instances_in
from jupyter_wes.syntax.facts import FUNCTION_KINDS, TYPE_KINDS, Expr, Use

# A kind, a source, a line, a target, a confidence and a receiver: the class through which a method was
# called, where an override could run instead. The line counts from the source's own. Where a USES edge leads to a cell
# and not to a variable of it, the receiver is `Origin.variable`.
Resolved = tuple[EdgeKind, int, int, int, Confidence, int | None]
_log = logging.getLogger("jupyter_wes")
_NO_ARGUMENTS: Call = ("call", ("outside", ""), (), ())
_STATIC_OWNERS = ("module", "namespace", "class", "cls", "self", "super")


class Resolver:
    def __init__(self, source: FactSource, root_name: str) -> None:
        self.program = Program(source, root_name)
        self.names = Names(self.program)
        self.types = Types(self.names)
        self.guesser = Guesser(self.names)
        self.inheritance = Inheritance(self.names)
        self.implied = ImpliedCalls(self.types)

    def edges(self, ref: int) -> tuple[list[Resolved], set[int]]:
        """The edges of one definition's own code, and the numbers of the facts that they rest on."""
        reads = self.program.reads.begin()
        self.types.calls.forget_local_results()
        found = _Edges(self, ref, with_implied=True)
        found.add_inheritance()
        found.add_injected()
        for use in found.uses:
            try:
                found.add_use(*use)
            except Exception:  # Such as a chain of hundreds of calls. The rest still counts.
                _log.debug("A use in %s could not be resolved", self.program.path(ref), exc_info=True)
        return self._with_doubts(found.edges), reads

    def edges_of_use(self, ref: int, use: Use) -> list[Resolved]:
        """Only those that the code writes out. `implied` has the others."""
        self.program.reads.begin()
        found = _Edges(self, ref, with_implied=False)
        found.add_use(*use)
        return self._with_doubts(found.edges)

    def _with_doubts(self, edges: Iterable[Resolved]) -> list[Resolved]:
        """An edge is no surer than the import that led to its target."""
        if not self.program.has_assumed:
            return list(edges)
        return list(
            dict.fromkeys(
                (kind, src, line, dst, weakest(confidence, self.program.confidence_in(dst)), receiver)
                for kind, src, line, dst, confidence, receiver in edges
            )
        )

    def cell_flow(self, file: int) -> CellFlow:
        finders = cache(partial(_Edges, self, with_implied=True))
        return CellFlow(self.types, file, lambda ref, use: finders(ref).functions_reached(use))


class _Edges:
    """Gathers the edges of one definition, use by use."""

    def __init__(self, resolver: Resolver, ref: int, with_implied: bool) -> None:
        self._resolver = resolver
        self._program = resolver.program
        self._names = resolver.names
        self._types = resolver.types
        self._guesser = resolver.guesser
        self._inheritance = resolver.inheritance
        self._language = self._program.language(ref)
        self._implied = resolver.implied if with_implied and self._language.has_implied_calls else None
        self._file = file_of(ref)
        self._src = ref
        self._line = 0
        self.uses, self._methods = self._program.content(ref)
        self._evidence = Evidence(self._program, ref, self.uses)
        self.edges: dict[Resolved, None] = {}

    def add_inheritance(self) -> None:
        shape = self._program.shape(self._src)
        if shape.kind in TYPE_KINDS or shape.bases:
            self._add_subtyping(self._inheritance.of_class(self._src, [self._file | key for key in self._methods]))

    def add_injected(self) -> None:
        if self._implied:
            self._add_implied(self._implied.injected(self._src))

    def add_use(self, kind: str, line: int, expr: Expr) -> None:
        self._line = line
        if expr is None or kind == "store":
            return
        if kind == "call":
            self._call(expr)
        elif kind in ("implicit", "default"):
            self._add_implied(self._implied.of_use(self._file, (kind, line, expr)) if self._implied else [])
        elif kind == "import":
            self._import(expr)
        elif kind == "variable":
            self._other_files_variables(self._names.resolve(self._file, expr) or ())
        elif kind == "cells":
            self.edges.update(dict.fromkeys(self._resolver.cell_flow(self._file).edges()))
        elif expr[0] == "attr":
            self._attribute(expr, kind == "write")
        else:
            self._references(self._names.resolve(self._file, expr) or ())

    def functions_reached(self, use: Use) -> list[int]:
        """Those that one use calls, or passes on to be called."""
        self.edges = {}
        if use[0] not in ("import", "variable"):
            with suppress(RecursionError):
                self.add_use(*use)
        found = (e[3] for e in self.edges if e[0] in ("CALLS", "REFERENCES") and e[4] != "guess")
        return [ref for ref in found if self._program.shape(ref).kind in FUNCTION_KINDS]

    def _add(self, kind: EdgeKind, dst: int, confidence: Confidence, receiver: int | None = None) -> None:
        self.edges[kind, self._src, self._line, dst, confidence, receiver] = None

    def _add_calls(self, found: Callees) -> None:
        for target, confidence in found:
            self._add("CALLS", target, confidence)

    def _add_implied(self, found: list[Implied]) -> None:
        for one in found:
            self._reach(one.target, _NO_ARGUMENTS, is_certain=False)

    def _add_subtyping(self, edges: Iterable[Subtyping]) -> None:
        for kind, src, dst, confidence in edges:
            self.edges[kind, src, 0, dst, confidence, None] = None

    def _references(self, values: Values) -> None:
        if self._program.in_notebook(self._file):
            self._other_files_variables(values)
        for value in self._language.referenced(values):
            if value[0] in ("function", "class"):
                self._add("REFERENCES", value[1], "exact")

    def _other_files_variables(self, values: Values) -> None:
        """A module's variables are no symbols, so a notebook's use of one leads to the module."""
        for value in values:
            if value[0] == "variable" and value[1] == file_of(value[1]) != self._file:
                self._add("USES", value[1], "exact")

    def _import(self, expr: tuple[Any, ...]) -> None:
        values = self._names.resolve(self._file, expr) or ()
        found = [v[1] for v in values if v[0] in ("function", "class", "namespace", "module") and v[1] is not None]
        if not found and expr[0] == "attr":
            self._import(expr[1])
        for dst in found:
            self._add("IMPORTS", dst, "exact")

    def _attribute(self, expr: tuple[Any, ...], is_write: bool) -> None:
        """A property is called, and a method or a module's function is used as a value."""
        _, receiver, name = expr
        if is_write and not self._program.is_mentioned(Mention.PROPERTY + name):
            return
        if not self._program.is_mentioned(Mention.METHOD + name):
            if _starts_at(receiver) in ("import", "def", "global", "inherited"):
                self._references(self._names.resolve(self._file, expr) or ())
            return
        if _starts_at(receiver) in ("param", None) and not self._program.is_mentioned(Mention.PROPERTY + name):
            return  # Following what callers pass is too dear for each plain attribute.
        owners = self._types.objects(self._file, receiver)
        before = len(self.edges)
        for owner in owners:
            if owner[0] in OBJECTS:
                self._member(owner, name, is_write)
            elif not is_write:
                self._references(self._names.attribute(owner, name))
        if len(self.edges) == before and ANY in owners and not is_write:
            self._guess(receiver, name, None, [])

    def _member(self, owner: Value, name: str, is_write: bool) -> None:
        for method in self._names.methods(owner[1], name, owner[0] == "super"):
            flags = self._program.shape(method).flags
            is_call = "property" in flags and (owner[0] not in CLASSES or "static" in flags)
            if "deleter" not in flags and is_write == (is_call and "setter" in flags):
                confidence: Confidence = "inferred" if owner[0] == "instance" else "exact"
                self._add("CALLS" if is_call else "REFERENCES", method, confidence, _receiver(owner))

    def _call(self, call: Call) -> None:
        callee = self._names.expand(self._file, call[1])
        if callee is None:
            return
        dispatched = self._language.dispatch(self._types, self._guesser, self._file, call)
        if dispatched is not None:
            self._add_calls(dispatched)
            return
        is_attribute = callee[0] == "attr"
        is_followed = not is_attribute or _is_cheap(callee[1]) or self._may_call_ours(callee[2])
        targets = self._types.calls.targets(self._file, call) if is_followed else []
        if self._implied and (implied := self._implied.by_call(self._file, call, targets)):
            self._add_implied(implied)
        if not is_followed:
            return
        callees = {target.callee for target in targets if target.callee[0] not in ("unknown", "module", "namespace")}
        is_certain = len(callees) == 1 and callee[0] not in ("param", "call", "item")
        found = [self._reach(target, call, is_certain) for target in targets]
        if is_attribute and not any(found):
            self._unresolved_method(callee, call, [target.owner for target in targets if target.owner])
        elif is_attribute and any(target.owner == ANY for target in targets):
            self._other_receivers(callee[2], targets)
        elif not any(found) and callee[0] == "global":
            self._add_calls(self._language.unbound_function(self._guesser, self._file, callee[1], call))

    def _may_call_ours(self, name: str) -> bool:
        """False spares the work of evaluating the receiver in `receiver.name()`."""
        if self._language.may_call_ours(self._program, name):
            return True
        return name in callbacks().starting or self._types.calls.frameworks.are_in_use()

    def _reach(self, target: Target, call: Call, is_certain: bool) -> bool:
        """Add the edges to one target, and return whether it is the workspace's."""
        callee, owner, is_method = target
        kind = callee[0]
        is_direct = owner is None or (owner[0] in _STATIC_OWNERS and (is_method or owner[0] != "self"))
        confidence: Confidence = "exact" if is_certain and is_direct else "inferred"
        if not is_certain and self._language.has_overloads:
            confidence = "guess"  # The arguments' types did not single out one overload.
        functions: list[int] = []
        receiver = _receiver(owner) if owner and is_method else None
        if kind == "function":
            functions = [callee[1]]
        elif kind in (*CLASSES, "super"):
            if kind != "super" and (
                self._program.shape(callee[1]).kind == "class" or self._language.has_anonymous_classes
            ):
                self._add("CALLS", callee[1], confidence)
            functions = self._types.calls.constructors(self._file, callee, call)
            receiver = _receiver(callee)
        elif kind in INSTANCES:
            functions = self._types.calls.call_methods(callee)
            confidence = "inferred"
            receiver = callee[1]
        if kind == "function" and owner and owner[0] in OBJECTS and not is_method and call[1][0] == "attr":
            self._attribute(call[1], is_write=False)
        for function in functions:
            self._add("CALLS", function, confidence, receiver)
            if call[2] or call[3]:
                self._arguments_as_evidence(function, call)
        return bool(functions) or kind in CLASSES

    def _arguments_as_evidence(self, function: int, call: Call) -> None:
        """An instance that is passed where a structural interface is wanted implements it."""
        if self._language.is_declared_in_full:
            return
        parameters = self._program.typed_parameters(function)
        for index, (_, declared, _, _) in enumerate(parameters):
            if declared is None or declared[0] == "outside":
                continue
            wanted = instances_in(self._names.typed(file_of(function), declared))
            for interface in filter(self._inheritance.is_structural, wanted):
                for argument in argument_for(parameters, index, call):
                    for cls in instances_in(self._types.objects(self._file, argument)):
                        self._add_subtyping(self._inheritance.by_structure(cls, interface, "inferred"))

    def _unresolved_method(self, callee: tuple[Any, ...], call: Call, owners: list[Value]) -> None:
        _, receiver, name = callee
        if not owners or ANY in owners:
            self._guess(receiver, name, call, [])
        elif not self._language.is_declared_in_full:
            # The method may be one that only subclasses, or the classes mixed in, define.
            lacking = [o[1] for o in owners if o[0] in (*INSTANCES, "cls") and not self._names.has_field(o[1], name)]
            if lacking:
                self._guess(receiver, name, call, lacking)

    def _other_receivers(self, name: str, targets: list[Target]) -> None:
        """Besides the classes that were seen, callers may pass their siblings, but hardly a stranger."""
        for owner in (t.owner for t in targets if t.is_method and t.owner and t.owner[0] == "instance"):
            for base in reversed(self._names.lineage(owner[1])[1:]):
                if declared := self._names.methods(base, name):
                    if all(t.callee[1:] != (declared[0],) for t in targets):
                        self._add("CALLS", declared[0], "guess", base)
                    break

    def _guess(self, receiver: Expr, name: str, call: Call | None, within: list[int]) -> None:
        if not self._program.is_mentioned((Mention.METHOD if call else Mention.PROPERTY) + name):
            return
        also_used = set() if within else self._evidence.attributes_of(receiver)
        hint = self._evidence.name_of(receiver)
        methods, confidence = self._guesser.methods(self._file, name, call, also_used, hint, within)
        # Most attributes are plain fields, so a property is never matched by name alone.
        if call or confidence == "inferred":
            for method in methods:
                self._add("CALLS", method, confidence, self._program.parent(method))


def _is_cheap(receiver: Expr) -> bool:
    """Whether evaluating it follows no call and no parameter."""
    while receiver and receiver[0] == "attr" and receiver[1] and receiver[1][0] != "self":
        receiver = receiver[1]
    return receiver is not None and receiver[0] in ("self", "cls", "super", "import", "def", "typed", "global")


def _starts_at(receiver: Expr) -> str | None:
    while receiver and receiver[0] in ("attr", "element", "item", "unpack"):
        receiver = receiver[1]
    return receiver[0] if receiver else None


def _receiver(owner: Value) -> int | None:
    return int(owner[1]) if owner[0] in (*INSTANCES, "cls") else None
