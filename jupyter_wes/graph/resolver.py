"""Turns facts into edges."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from jupyter_wes.graph import library
from jupyter_wes.graph.inference import CLASSES, INSTANCES, Inference, is_property
from jupyter_wes.graph.model import Confidence, is_test_path
from jupyter_wes.graph.modules import Modules
from jupyter_wes.graph.values import UNKNOWN, Ref, Value
from jupyter_wes.syntax.facts import FileFacts, Use

_MAX_GUESSES = 4  # A name shared by more unrelated methods than this says too little.
_OBJECTS = (*INSTANCES, *CLASSES, "super")


class Resolved(NamedTuple):
    """`receiver` is the class through which a method was called, where an override could run instead."""

    kind: str
    src: Ref
    line: int
    dst: Ref
    confidence: Confidence = "exact"
    receiver: Ref | None = None


class Resolver:
    def __init__(self, files: Mapping[str, FileFacts], root_name: str) -> None:
        self._files = files
        self._types = Inference(files, Modules(files, root_name))

    def edges(self, path: str) -> list[Resolved]:
        facts = self._files[path]
        found = []
        for index, definition in enumerate(facts.definitions[1:], 1):
            parent = (path, definition.parent)
            found.append(Resolved("DEFINES", parent, self._types.definition(parent).line, (path, index)))
            if definition.kind == "class":
                found += self._inheritance((path, index))
        for use in facts.uses:
            found += self.use_edges(path, use)
        return list(dict.fromkeys(found))

    def use_edges(self, path: str, use: Use, guess: bool = True) -> Iterator[Resolved]:
        src, expr = (path, use.owner), use.value
        if use.kind == "import":
            yield from self._import(src, use)
        elif expr is not None and expr[0] == "attr":
            owners = self._types.evaluate(src, expr[1]) or UNKNOWN
            found = [edge for owner in owners for edge in self._attribute(src, use, owner, expr[2])]
            yield from found
            if guess and not found and use.kind == "call" and UNKNOWN[0] in self._types.evaluate(src, expr) + owners:
                yield from self._guess(src, use, expr[2], owners)
        else:
            values = self._types.evaluate(src, expr)
            is_plain = expr is not None and expr[0] == "name" and len(values) == 1
            for value in values:
                yield from self._to_value(src, use, value, "exact" if is_plain else "inferred")

    def _import(self, src: Ref, use: Use) -> Iterator[Resolved]:
        values = self._types.evaluate(src, use.value)
        targets = [v[1] for v in values if v[0] in ("function", "class")]
        if not targets and use.value and use.value[0] == "attr" and all(v[0] != "module" for v in values):
            values = self._types.evaluate(src, use.value[1])
        files = (self._types.modules.file(v[1]) for v in values if v[0] == "module")
        for dst in targets + [(file, 0) for file in files if file is not None]:
            yield Resolved("IMPORTS", src, use.line, dst)

    def _attribute(self, src: Ref, use: Use, owner: Value, name: str) -> Iterator[Resolved]:
        confidence: Confidence = "inferred" if owner[0] == "instance" else "exact"
        receiver = owner[1] if owner[0] in (*INSTANCES, "cls") else None
        methods = [v[1] for v in self._types.member(owner, name) if v[0] == "function"] if owner[0] in _OBJECTS else []
        for method in methods:
            definition = self._types.definition(method)
            if is_property(definition) and owner[0] not in CLASSES:
                if (use.kind == "write") == (
                    "setter" in definition.decorators
                ) and "deleter" not in definition.decorators:
                    yield Resolved("CALLS", src, use.line, method, confidence, receiver)
            elif use.kind != "write":
                kind = "CALLS" if use.kind == "call" else "REFERENCES"
                yield Resolved(kind, src, use.line, method, confidence, receiver)
        if not methods and (use.kind == "call" or owner[0] == "module"):
            for value in self._types.attribute(owner, name):
                yield from self._to_value(src, use, value, "exact" if owner[0] == "module" else "inferred")

    def _to_value(self, src: Ref, use: Use, value: Value, confidence: Confidence) -> Iterator[Resolved]:
        if use.kind == "read" and value[0] in ("function", "class"):
            yield Resolved("REFERENCES", src, use.line, value[1], confidence)
        elif use.kind == "call" and value[0] == "function":
            yield Resolved("CALLS", src, use.line, value[1], confidence)
        elif use.kind == "call" and value[0] in INSTANCES + CLASSES:
            is_class = value[0] in CLASSES
            if is_class:
                yield Resolved("CALLS", src, use.line, value[1], confidence)
            for method in self._types.member(value, "__init__" if is_class else "__call__"):
                if method[0] == "function":
                    receiver = None if value[0] == "class" else value[1]
                    yield Resolved("CALLS", src, use.line, method[1], confidence if is_class else "inferred", receiver)

    def _guess(self, src: Ref, use: Use, name: str, owners: tuple[Value, ...]) -> Iterator[Resolved]:
        if name in library.COMMON_METHODS or all(owner[0] == "module" for owner in owners):
            return
        known = {owner[1] for owner in owners if owner[0] in _OBJECTS} if UNKNOWN[0] not in owners else set()
        classes = [
            cls
            for cls in self._classes_defining.get(name, ())
            if (cls[0] == src[0] or not is_test_path(cls[0]) or is_test_path(src[0]))
            and (not known or not known.isdisjoint(self._types.lineage(cls)))
        ]
        roots = [cls for cls in classes if set(self._types.lineage(cls)[1:]).isdisjoint(classes)]
        for cls in roots if len(roots) <= _MAX_GUESSES else ():
            for value in self._types.member(("class", cls), name):
                if value[0] == "function":
                    yield Resolved("CALLS", src, use.line, value[1], "guess", cls)

    def _inheritance(self, cls: Ref) -> Iterator[Resolved]:
        line = self._types.definition(cls).line
        bases = [value[1] for value in self._types.bases(cls) if value[0] == "class"]
        for base in bases:
            yield Resolved("EXTENDS", cls, line, base)
            if self._is_interface(base) and not self._is_protocol(cls):
                yield Resolved("IMPLEMENTS", cls, line, base)
        for name, method in self._methods(cls).items():
            yield from self._overrides(method, name, bases, "exact")
        for protocol in self._protocols_met_by(cls):
            yield Resolved("IMPLEMENTS", cls, line, protocol, "inferred")
            for name in self._protocols[protocol]:
                for value in self._types.member(("class", cls), name):
                    if value[0] == "function" and value[1][0] == cls[0]:
                        yield from self._overrides(value[1], name, [protocol], "inferred")

    def _overrides(self, method: Ref, name: str, bases: list[Ref], confidence: Confidence) -> Iterator[Resolved]:
        for base in bases:
            for value in self._types.member(("class", base), name):
                if value[0] == "function" and value[1] != method:
                    yield Resolved("OVERRIDES", method, self._types.definition(method).line, value[1], confidence)

    def _methods(self, cls: Ref) -> dict[str, Ref]:
        return {
            name: (cls[0], binding.value[1])
            for name, bindings in self._types.definition(cls).names.items()
            for binding in reversed(bindings)
            if binding.value and binding.value[0] == "def"
            if self._types.definition((cls[0], binding.value[1])).kind == "method"
        }

    def _is_protocol(self, cls: Ref) -> bool:
        return ("outside", "Protocol") in self._types.bases(cls)

    def _is_interface(self, cls: Ref) -> bool:
        abstract = ("abstractmethod" in self._types.definition(m).decorators for m in self._methods(cls).values())
        return self._is_protocol(cls) or any(abstract)

    def _protocols_met_by(self, cls: Ref) -> list[Ref]:
        if not self._protocols or self._is_protocol(cls):
            return []
        lineage = self._types.lineage(cls)
        definitions = [self._types.definition(ref) for ref in lineage]
        names = {name for definition in definitions for name in (*definition.names, *definition.attributes)}
        return [p for p, needed in self._protocols.items() if p not in lineage and names.issuperset(needed)]

    @cached_property
    def _classes(self) -> list[Ref]:
        return [
            (path, index)
            for path, facts in self._files.items()
            for index, definition in enumerate(facts.definitions)
            if definition.kind == "class"
        ]

    @cached_property
    def _classes_defining(self) -> dict[str, list[Ref]]:
        found = defaultdict(list)
        for cls in self._classes:
            for name in self._methods(cls):
                found[name].append(cls)
        return found

    @cached_property
    def _protocols(self) -> dict[Ref, list[str]]:
        """Each protocol with its members. One of special methods alone would match half the workspace."""
        members = {
            cls: sorted({name for ref in self._types.lineage(cls) for name in self._types.definition(ref).names})
            for cls in self._classes
            if self._is_protocol(cls)
        }
        return {cls: names for cls, names in members.items() if any(not n.startswith("__") for n in names)}
