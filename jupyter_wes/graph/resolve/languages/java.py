"""Java's rules: packages, and which overload a call's arguments fit best."""

from __future__ import annotations

from posixpath import commonpath
from typing import TYPE_CHECKING

from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.changes import Mention, file_of
from jupyter_wes.graph.resolve.languages.base import Language
from jupyter_wes.graph.resolve.signatures import Call, accepts
from jupyter_wes.graph.resolve.values import (
    CONTAINERS,
    INSTANCES,
    UNKNOWN,
    Value,
    Values,
    union,
)
from jupyter_wes.syntax.facts import MODULE, TYPE_KINDS, Definition, FileFacts

if TYPE_CHECKING:
    from jupyter_wes.graph.resolve.inference import Types
    from jupyter_wes.graph.resolve.names import Names

_NUMBERS = ("byte", "short", "char", "int", "long", "float", "double")
_PRIMITIVES = (*_NUMBERS, "boolean")
_FINAL_TYPES = (*_PRIMITIVES, "String")
_BOXES = {"Integer": "int", "Character": "char", **{name.title(): name for name in _PRIMITIVES}}
_NO_FIT = -100  # Other scores run from 1, where nothing is known, to 3 for the very type.


class Java(Language):
    constructor = "<init>"
    has_overloads = True
    has_anonymous_classes = True
    is_declared_in_full = True
    super_has_fields = True
    map_callbacks_take_key_first = True
    common_methods = library.words(
        """add addAll append apply charAt clear close compareTo contains containsKey equals forEach get getClass getKey
        getName getValue hasNext hashCode isEmpty iterator length next put remove set size stream toString write"""
    )

    def global_name(self, names: Names, file: int, name: str) -> Values:
        if values := names.binding(file, name) or names.star_imported(file, name):
            return values
        return (("outside", name),) if name[:1].isupper() else (("package", name, file),)

    def imported(self, names: Names, file: int, specifier: str) -> Values:
        return names.ask(self._qualified_name, (), names, file, specifier)

    def mention(self, facts: FileFacts, definition: Definition) -> str | None:
        if definition.parent != MODULE:
            return None
        return Mention.QUALIFIED_TYPE + f"{facts.settings['package']}.{definition.name}"

    def is_named(self, symbol: Symbol, dotted: str) -> bool:
        """A class's name means the class, and not its constructors too."""
        return super().is_named(symbol, dotted) and not super().is_named(symbol, f"{dotted}.{dotted}")

    def lambda_methods(self, names: Names, interface: int) -> list[int]:
        program = names.program
        interfaces = [ref for ref in names.lineage(interface) if program.shape(ref).kind == "interface"]
        methods = [
            method
            for ref in interfaces
            for name in program.interface_members(ref)
            for method in names.methods(ref, name)
        ]
        return [method for method in methods if "abstract" in program.shape(method).flags][:1]

    def best_overloads(self, types: Types, file: int, functions: list[int], call: Call) -> list[int]:
        fitting = [function for function in functions if accepts(types.program.parameters(function), call)]
        if len(fitting) < 2:
            return fitting
        arguments = [types.evaluate(file, argument) for argument in call[2]]
        scores = [_overload_fit(types.names, function, arguments) for function in fitting]
        return [function for function, score in zip(fitting, scores, strict=True) if score == max(scores)]

    def undeclared_method(self, types: Types, owner: Value, name: str) -> Value:
        """A getter that Lombok writes, or a library's method."""
        field = name[3:4].lower() + name[4:]
        if name.startswith("get") and types.names.has_field(owner[1], field):
            return ("fn", (), types.attribute(owner, field, methods=False))
        return ("outside", name)

    def _qualified_name(self, names: Names, file: int, dotted: str) -> Values:
        program = names.program
        if found := program.defined(Mention.QUALIFIED_TYPE + dotted, TYPE_KINDS):
            nearest = max(found, key=lambda ref: len(commonpath([program.path(ref), program.path(file)])))
            return (("class", nearest),)
        outer, _, name = dotted.rpartition(".")
        if outer.rpartition(".")[2][:1].isupper():
            return union(names.attribute(owner, name) for owner in self.imported(names, file, outer)) or UNKNOWN
        return (("outside", name),) if name[:1].isupper() else (("package", dotted, file),)


def _overload_fit(names: Names, function: int, arguments: list[Values]) -> float:
    parameters = names.program.parameters(function)
    if not parameters:
        return 0
    total = -0.5 if parameters[-1][2] == "*" else 0.0
    for index, given in enumerate(arguments):
        _, declared, mode, written = parameters[min(index, len(parameters) - 1)]
        wanted = names.typed(file_of(function), declared)
        if mode == "*" and len(arguments) == len(parameters) and given and given[0][0] == "list":
            wanted = (("list", wanted),)
        total += _best_fit(names, given, wanted, written, default=_null_fit(written))
    return total


def _null_fit(written: str) -> float:
    if written in _PRIMITIVES:
        return _NO_FIT
    return 1 if written == "Object" else 1.1


def _best_fit(names: Names, given: Values, wanted: Values, written: str, default: float) -> float:
    return max((_fit(names, one, other, written) for one in given for other in wanted), default=default)


def _fit(names: Names, given: Value, wanted: Value, written: str) -> float:
    """How well an argument suits a parameter, whose type is `written` in the source."""
    if given[0] in ("unknown", "foreign") or given == ("outside", ""):
        return 1
    if wanted[0] == "var" or written == "Object":
        return 1.2
    if given[0] == "var":
        return _best_fit(names, given[2], (wanted,), written, default=0)
    if given[0] in INSTANCES:
        lineage = names.lineage(given[1])
        if wanted[0] == "instance":
            return 3 - lineage.index(wanted[1]) / 20 if wanted[1] in lineage else _NO_FIT
        is_final = written in _FINAL_TYPES or written.endswith("]")
        return 1.5 if not is_final and names.has_outside_base(given[1]) else _NO_FIT
    if given[0] in ("fn", "function"):
        if wanted[0] == "fn":
            return 2
        return _NO_FIT if written in _FINAL_TYPES else 1.5
    if given[0] == wanted[0] == "list":
        return 2 + max(_best_fit(names, given[1], wanted[1], "", default=0), -9) / 10
    if given[0] in CONTAINERS:
        if given[0] == wanted[0]:
            return 2
        return 1 if wanted[0] in ("foreign", "outside") and written not in _FINAL_TYPES else _NO_FIT
    if given[0] == "outside" and wanted[0] in ("outside", "foreign"):
        return _outside_fit(given[1], wanted[1] if wanted[0] == "outside" else written)
    return _NO_FIT


def _outside_fit(given: str, wanted: str) -> float:
    if given == wanted:
        return 3
    plain = _BOXES.get(given, given)
    target = _BOXES.get(wanted, wanted)
    if plain in _NUMBERS and wanted in _NUMBERS and wanted != "char" and _NUMBERS.index(plain) < _NUMBERS.index(wanted):
        return 2.9 - _NUMBERS.index(wanted) / 20
    if plain == target or (plain in _NUMBERS and wanted == "Number"):
        return 2
    if given.startswith("String") and wanted == "CharSequence":
        return 2
    if plain in _FINAL_TYPES or target in _FINAL_TYPES:
        return _NO_FIT
    return 1.5 if given.endswith(wanted) else 1.1


LANGUAGE = Java()
