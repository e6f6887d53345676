"""The edges between classes, and between their methods."""

from collections.abc import Iterator

from jupyter_wes.graph.model import Confidence, EdgeKind
from jupyter_wes.graph.resolve.changes import Mention
from jupyter_wes.graph.resolve.names import Names
from jupyter_wes.graph.resolve.program import Memo
from jupyter_wes.syntax.facts import TYPE_KINDS

Subtyping = tuple[EdgeKind, int, int, Confidence]  # An edge's kind, source, target and confidence.


class Inheritance:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._program = names.program
        self._ask = Memo(self._program.reads, 2, lambda answer: answer).ask

    def of_class(self, cls: int, methods: list[int]) -> Iterator[Subtyping]:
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
                yield from self._overrides(method, base)
        if not is_interface and self._program.language(cls).has_protocols:
            by_member = self._ask(self._protocols_by_member, {})
            method_names = [self._program.shape(method).short_name for method in methods]
            for protocol in dict.fromkeys(one for name in method_names for one in by_member.get(name, ())):
                # One method in common may be chance, until an instance is seen where the protocol is wanted.
                confidence: Confidence = "inferred" if len(self._members(protocol)) > 1 else "guess"
                yield from self.by_structure(cls, protocol, confidence)

    def by_structure(self, cls: int, interface: int, confidence: Confidence) -> list[Subtyping]:
        """Nothing, unless the class has all that the interface asks for and does not declare it."""
        if interface in self._names.lineage(cls) or self._program.shape(cls).kind != "class":
            return []
        found: list[Subtyping] = [("IMPLEMENTS", cls, interface, confidence)]
        for name in self._members(interface):
            own = self._names.methods(cls, name)
            wanted = self._names.methods(interface, name)
            if own and wanted and not self._can_stand_in(own[0], wanted[0], by_name=confidence == "guess"):
                return []
            is_optional = any("optional" in self._program.shape(method).flags for method in wanted)
            if not (self._names.member(cls, name) or self._names.has_field(cls, name) or is_optional):
                return []
            if own and wanted:
                found.append(("OVERRIDES", own[0], wanted[0], confidence))
        return found

    def is_structural(self, cls: int) -> bool:
        shape = self._program.shape(cls)
        if shape.kind == "interface":
            return self._program.language(cls).has_structural_interfaces
        return "protocol" in shape.flags

    def _overrides(self, method: int, base: int) -> Iterator[Subtyping]:
        has_overloads = self._program.language(base).has_overloads
        for other in self._names.methods(base, self._program.shape(method).short_name):
            if other != method and (not has_overloads or self._names.same_signature(method, other)):
                yield ("OVERRIDES", method, other, "exact")

    def _members(self, interface: int) -> list[str]:
        lineage = [ref for ref in self._names.lineage(interface) if self.is_structural(ref)]
        return sorted({name for ref in lineage for name in self._program.interface_members(ref)} - {"__slots__", "()"})

    def _can_stand_in(self, method: int, wanted: int, by_name: bool) -> bool:
        """`by_name` also wants the parameters' names to agree, where that is all the evidence there is."""
        pairs = zip(self._program.parameters(method), self._program.parameters(wanted), strict=False)
        if by_name and any(a[0] != b[0] and a[2] != "*" and not b[0].startswith("_") for a, b in pairs):
            return False
        own = [parameter[2] for parameter in self._program.parameters(method)]
        theirs = [parameter[2] for parameter in self._program.parameters(wanted)]
        takes_enough = "*" in own or len(own) >= theirs.count("") or self._program.language(method).has_loose_arity
        return takes_enough and own.count("") <= len(theirs)

    def _protocols_by_member(self) -> dict[str, list[int]]:
        """One of special methods alone would match half the workspace."""
        found: dict[str, list[int]] = {}
        for protocol in self._program.defined(Mention.PROTOCOL, TYPE_KINDS):
            for name in self._members(protocol):
                if not name.startswith("__"):
                    found.setdefault(name, []).append(protocol)
        return found
