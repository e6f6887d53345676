"""One definition's edges, and the facts that they rest on."""
# MERGED evidence: What one definition's own code tells about a receiver whose type is unknown.
# MERGED inheritance: The edges between classes, and between their methods.

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from jupyter_wes.graph.model import Confidence
from jupyter_wes.graph.resolve import guesses
from jupyter_wes.graph.resolve.calls import Target
from jupyter_wes.graph.resolve.changes import file_of
from jupyter_wes.graph.resolve.guesses import Guesser
from jupyter_wes.graph.resolve.inference import Types
from jupyter_wes.graph.resolve.names import Names
from jupyter_wes.graph.resolve.program import FactSource, Memo, Program
from jupyter_wes.graph.resolve.signatures import Call, argument_for
from jupyter_wes.graph.resolve.values import ANY, CLASSES, INSTANCES, OBJECTS, Value, Values, instances_in
from jupyter_wes.syntax.facts import TYPE_KINDS, Expr, Use

_VISITOR = re.compile(r"(?:visit|enter|leave|exit|handle|on)_?([A-Z]\w+)")
Relation = tuple[str, int, int, Confidence]  # A kind, a source and a target.
# A kind, a source, a line, a target, a confidence and a receiver: the class through which a method was
# called, where an override could run instead. The line counts from the source's own.
Resolved = tuple[str, int, int, int, Confidence, int | None]
_log = logging.getLogger("jupyter_wes")
_STATIC_OWNERS = ("module", "namespace", "class", "cls", "self", "super")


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


class Inheritance:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._program = names.program
        self._ask = Memo(self._program.reads, 2, lambda answer: answer).ask

    def of_class(self, cls: int, methods: list[int]) -> Iterator[Relation]:
        shape = self._program.shape(cls)
        bases = [value[1] for value in self._names.bases(cls) if value[0] == "instance"]
        is_interface = shape.kind == "interface" or "protocol" in shape.flags
        for base in bases:
            other = self._program.shape(base)
            if is_interface or other.kind != "interface":
                yield ("EXTENDS", cls, base, "exact")
            if not is_interface and (other.kind == "interface" or not {"protocol", "abstract"}.isdisjoint(other.flags)):
                yield ("IMPLEMENTS", cls, base, "exact")
            for method in methods:
                yield from self._overrides(method, base, "exact")
        if not is_interface and self._names.family(cls) == "python":
            by_member = self._ask(self._protocols_by_member, {})
            for protocol in dict.fromkeys(
                p for method in methods for p in by_member.get(self._program.shape(method).short_name, ())
            ):
                # One method in common may be chance, until an instance is seen where the protocol is wanted.
                confidence: Confidence = "inferred" if len(self._members(protocol)) > 1 else "guess"
                yield from self.by_structure(cls, protocol, confidence)

    def by_structure(self, cls: int, interface: int, confidence: Confidence) -> list[Relation]:
        """Nothing, unless the class has all that the interface asks for and does not declare it."""
        if interface in self._names.lineage(cls) or self._program.shape(cls).kind != "class":
            return []
        relations: list[Relation] = [("IMPLEMENTS", cls, interface, confidence)]
        for name in self._members(interface):
            own = [v[1] for v in self._names.member(cls, name) if v[0] == "function"]
            wanted = [v[1] for v in self._names.member(interface, name) if v[0] == "function"]
            if own and wanted and not self._can_stand_in(own[0], wanted[0], by_name=confidence == "guess"):
                return []
            is_optional = any("optional" in self._program.shape(method).flags for method in wanted)
            if not (self._names.member(cls, name) or self._names.has_field(cls, name) or is_optional):
                return []
            relations += [("OVERRIDES", mine, theirs, confidence) for mine in own[:1] for theirs in wanted[:1]]
        return relations

    def is_structural(self, cls: int) -> bool:
        shape = self._program.shape(cls)
        return "protocol" in shape.flags or (shape.kind == "interface" and self._names.family(cls) == "script")

    def _overrides(self, method: int, base: int, confidence: Confidence) -> Iterator[Relation]:
        has_overloads = self._names.family(base) == "java"
        for value in self._names.member(base, self._program.shape(method).short_name):
            if (
                value[0] == "function"
                and value[1] != method
                and (not has_overloads or self._names.same_signature(method, value[1]))
            ):
                yield ("OVERRIDES", method, value[1], confidence)

    def _members(self, interface: int) -> list[str]:
        lineage = [ref for ref in self._names.lineage(interface) if self.is_structural(ref)]
        return sorted({name for ref in lineage for name in self._program.interface_members(ref)} - {"__slots__", "()"})

    def _can_stand_in(self, method: int, wanted: int, by_name: bool) -> bool:
        """`by_name` also wants the parameters' names to agree, where that is all the evidence there is."""
        pairs = zip(self._program.parameters(method), self._program.parameters(wanted), strict=False)
        if by_name and any(a[0] != b[0] and a[2] != "*" and not b[0].startswith("_") for a, b in pairs):
            return False
        own, theirs = ([p[2] for p in self._program.parameters(ref)] for ref in (method, wanted))
        takes_enough = "*" in own or len(own) >= theirs.count("") or self._names.family(method) == "script"
        return takes_enough and own.count("") <= len(theirs)

    def _protocols_by_member(self) -> dict[str, list[int]]:
        """One of special methods alone would match half the workspace."""
        found: dict[str, list[int]] = {}
        for protocol in self._program.defined("p", TYPE_KINDS):
            for name in self._members(protocol):
                if not name.startswith("__"):
                    found.setdefault(name, []).append(protocol)
        return found


class Resolver:
    def __init__(self, source: FactSource, root_name: str) -> None:
        self.program = Program(source, root_name)
        self.names = Names(self.program)
        self.types = Types(self.names)
        self.guesser = Guesser(self.names)
        self.inheritance = Inheritance(self.names)

    def edges(self, ref: int) -> tuple[list[Resolved], set[int]]:
        """The edges of one definition's own code, and the numbers of the facts that they rest on."""
        reads = self.program.reads.begin()
        self.types.calls.forget_local_results()
        found = _Edges(self, ref)
        found.add_inheritance()
        for use in found.uses:
            try:
                found.add_use(*use)
            except Exception:  # Such as a chain of hundreds of calls. The rest still counts.
                _log.debug("A use in %s could not be resolved", self.program.paths[file_of(ref)], exc_info=True)
        return list(found.edges), reads

    def edges_of_use(self, ref: int, use: Use) -> list[Resolved]:
        found = _Edges(self, ref)
        found.add_use(*use)
        return list(found.edges)


class _Edges:
    def __init__(self, resolver: Resolver, ref: int) -> None:
        self._program, self._names, self._types = resolver.program, resolver.names, resolver.types
        self._guesser, self._inheritance = resolver.guesser, resolver.inheritance
        self._file, self._src, self._line = file_of(ref), ref, 0
        self._family = self._program.family(ref)
        self.uses, self._methods = self._program.content(ref)
        self._evidence = Evidence(self._program, ref, self.uses)
        self.edges: dict[Resolved, None] = {}

    def add_inheritance(self) -> None:
        shape = self._program.shape(self._src)
        if shape.kind in TYPE_KINDS or shape.bases:
            self._relate(self._inheritance.of_class(self._src, [self._file | key for key in self._methods]))

    def add_use(self, kind: str, line: int, expr: Expr) -> None:
        self._line = line
        if expr is None or kind == "store":
            return
        if kind == "call":
            self._call(expr)
        elif kind == "import":
            self._import(expr)
        elif kind == "variable":
            self._variable(expr)
        elif expr[0] == "attr":
            self._attribute(expr, kind == "write")
        else:
            self._references(self._names.resolve(self._file, expr) or ())

    def _add(self, kind: str, dst: int, confidence: Confidence, receiver: int | None = None) -> None:
        self.edges[kind, self._src, self._line, dst, confidence, receiver] = None

    def _add_calls(self, found: guesses.Found) -> None:
        for target, confidence in found:
            self._add("CALLS", target, confidence)

    def _relate(self, relations: Iterable[Relation]) -> None:
        for kind, src, dst, confidence in relations:
            self.edges[kind, src, 0, dst, confidence, None] = None

    def _references(self, values: Values) -> None:
        if self._program.paths[self._file].endswith(".ipynb"):
            self._other_files_variables(values)
        if self._family == "julia":  # A type's name is also that of its constructors.
            values = tuple(v for v in values if v[0] == "class") or values
        for value in values:
            if value[0] in ("function", "class"):
                self._add("REFERENCES", value[1], "exact")

    def _variable(self, expr: tuple[Any, ...]) -> None:
        if expr[0] == "def":
            self._add("USES", self._file | expr[1], "exact")
        else:
            self._other_files_variables(self._names.resolve(self._file, expr) or ())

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
        if is_write and not self._program.mentioning(f"g{name}"):
            return
        if not self._program.mentioning(f"m{name}"):
            if _starts_at(receiver) in ("import", "def", "global", "inherited"):
                self._references(self._names.resolve(self._file, expr) or ())
            return
        if _starts_at(receiver) in ("param", None) and not self._program.mentioning(f"g{name}"):
            return  # Following what callers pass is too dear for each plain attribute.
        owners, before = self._types.objects(self._file, receiver), len(self.edges)
        for owner in owners:
            if owner[0] not in OBJECTS:
                self._references(() if is_write else self._names.attribute(owner, name))
                continue
            for value in self._names.member(owner[1], name, owner[0] == "super"):
                flags = self._program.shape(value[1]).flags if value[0] == "function" else ("deleter",)
                is_call = "property" in flags and (owner[0] not in CLASSES or "static" in flags)
                if "deleter" not in flags and is_write == (is_call and "setter" in flags):
                    self._add("CALLS" if is_call else "REFERENCES", value[1], _confidence(owner), _receiver(owner))
        if len(self.edges) == before and ANY in owners and not is_write:
            self._guess(receiver, name, None, [])

    def _call(self, call: Call) -> None:
        callee = self._names.expand(self._file, call[1])
        if callee is None:
            return
        if (
            self._family == "julia"
            and (methods := guesses.dispatch(self._types, self._guesser, self._file, callee, call)) is not None
        ):
            self._add_calls(methods)
            return
        is_attribute = callee[0] == "attr"
        if is_attribute and not _is_cheap(callee[1]) and not self._could_be_ours(callee[2]):
            return
        targets = self._types.calls.targets(self._file, call)
        callees = {target.callee for target in targets if target.callee[0] not in ("unknown", "module", "namespace")}
        is_certain = len(callees) == 1 and callee[0] not in ("param", "call", "item")
        found = [self._reach(target, call, is_certain) for target in targets]
        if is_attribute and not any(found):
            self._unresolved_method(callee, call, [target.owner for target in targets if target.owner])
        elif is_attribute and any(target.owner == ANY for target in targets):
            self._other_receivers(callee[2], targets)
        elif not any(found) and callee[0] == "global" and self._family == "r":
            self._add_calls(guesses.functions_named(self._types, self._guesser, self._file, callee[1], call))

    def _could_be_ours(self, name: str) -> bool:
        """Whether a method has that name, or it is named like an attribute that holds a class."""
        is_class_like = name[:1].isupper() or name.endswith(("_class", "_cls", "_type", "factory"))
        return self._family != "python" or is_class_like or bool(self._program.mentioning(f"m{name}"))

    def _reach(self, target: Target, call: Call, is_certain: bool) -> bool:
        callee, owner, is_method = target
        kind = callee[0]
        is_direct = owner is None or (owner[0] in _STATIC_OWNERS and (is_method or owner[0] != "self"))
        confidence: Confidence = "exact" if is_certain and is_direct else "inferred"
        if not is_certain and self._family == "java":
            confidence = "guess"  # The arguments' types did not single out one overload.
        functions: list[int] = []
        receiver = _receiver(owner) if owner and is_method else None
        if kind == "function":
            functions = [callee[1]]
        elif kind in (*CLASSES, "super"):
            if kind != "super" and (self._program.shape(callee[1]).kind == "class" or self._family == "java"):
                self._add("CALLS", callee[1], confidence)
            functions, receiver = self._types.calls.constructors(self._file, callee, call), _receiver(callee)
        elif kind in INSTANCES:
            functions, confidence, receiver = self._types.calls.call_methods(callee), "inferred", callee[1]
        if kind == "function" and owner and owner[0] in OBJECTS and not is_method and call[1][0] == "attr":
            self._attribute(call[1], False)
        for function in functions:
            self._add("CALLS", function, confidence, receiver)
            if call[2] or call[3]:
                self._arguments_as_evidence(function, call)
        return bool(functions) or kind in CLASSES

    def _arguments_as_evidence(self, function: int, call: Call) -> None:
        """An instance that is passed where a structural interface is wanted implements it."""
        if self._family == "java":
            return
        parameters = self._program.typed_parameters(function)
        for index, (_, declared, _, _) in enumerate(parameters):
            if declared is None or declared[0] == "outside":
                continue
            wanted = instances_in(self._names.typed(file_of(function), declared))
            for interface in filter(self._inheritance.is_structural, wanted):
                for argument in argument_for(parameters, index, call):
                    for cls in instances_in(self._types.objects(self._file, argument)):
                        self._relate(self._inheritance.by_structure(cls, interface, "inferred"))

    def _unresolved_method(self, callee: tuple[Any, ...], call: Call, owners: list[Value]) -> None:
        _, receiver, name = callee
        if not owners or ANY in owners:
            self._guess(receiver, name, call, [])
        elif self._family != "java":
            # The method may be one that only subclasses, or the classes mixed in, define.
            lacking = [o[1] for o in owners if o[0] in (*INSTANCES, "cls") and not self._names.has_field(o[1], name)]
            if lacking:
                self._guess(receiver, name, call, lacking)

    def _other_receivers(self, name: str, targets: list[Target]) -> None:
        """Besides the classes that were seen, callers may pass their siblings, but hardly a stranger."""
        for owner in (t.owner for t in targets if t.is_method and t.owner and t.owner[0] == "instance"):
            for base in self._names.lineage(owner[1])[:0:-1]:
                if declared := [v[1] for v in self._names.member(base, name) if v[0] == "function"]:
                    if all(t.callee[1:] != (declared[0],) for t in targets):
                        self._add("CALLS", declared[0], "guess", base)
                    break

    def _guess(self, receiver: Expr, name: str, call: Call | None, within: list[int]) -> None:
        also_used = set() if within else self._evidence.attributes_of(receiver)
        hint = self._evidence.name_of(receiver)
        methods, confidence = self._guesser.methods(self._file, name, call, also_used, hint, within)
        # Most attributes are plain fields, so a property is never matched by name alone.
        for method in methods if call or confidence == "inferred" else ():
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


def _confidence(owner: Value) -> Confidence:
    return "inferred" if owner[0] == "instance" else "exact"


def _receiver(owner: Value) -> int | None:
    return int(owner[1]) if owner[0] in (*INSTANCES, "cls") else None
