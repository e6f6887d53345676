"""One state of the workspace, what a call reaches in it, and the signatures that the callee has there."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.checking.findings import CALLING, Problem, Site, quoted, statement_at
from jupyter_wes.editing.checking.signatures import (
    Arguments,
    Function,
    Parameter,
    Signature,
    class_fields,
    doubt_about,
    function_signature,
)
from jupyter_wes.editing.checking.source_errors import python_tree
from jupyter_wes.graph.fact_sources import StoredFacts
from jupyter_wes.graph.resolve.callbacks import callbacks
from jupyter_wes.graph.resolve.calls import CONSTRUCTORS, Target
from jupyter_wes.graph.resolve.changes import KEY_MASK, file_of
from jupyter_wes.graph.resolve.edges import Resolver
from jupyter_wes.graph.resolve.implied import Implied, ImpliedCalls
from jupyter_wes.graph.resolve.values import CLASSES, INSTANCES
from jupyter_wes.graph.sources import Sources, packed_facts
from jupyter_wes.syntax.document import Document, Part
from jupyter_wes.syntax.extract import has_facts
from jupyter_wes.syntax.facts import TYPE_KINDS, Definition, Expr, FileFacts
from jupyter_wes.syntax.libraries import libraries
from jupyter_wes.syntax.shown import shown_lines

Versions = Mapping[str, Document | None]  # None is a file that does not exist.
_CHECKED_FAMILIES = ("python", "script", "java")
_ANY_ARGUMENTS = (("spread", None),)
_PLAIN_BASES = (("object",), ("ABC",), ("Generic",), ("Protocol",))
_JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs")


class State:
    """The workspace at one moment: the stored graph, with other versions of some files laid over it.

    `numbers` gives each file of `versions` its number, which is the same in every state.
    """

    def __init__(
        self, stored: StoredFacts, versions: Versions, numbers: Mapping[str, int], disk: Sources, root_name: str
    ) -> None:
        for path, document in versions.items():
            stored.remove(path)
            if document is not None and has_facts(path, document) and (extracted := packed_facts(path, document)):
                stored.put(path, numbers[path], *extracted)
        self._stored = stored
        self._versions = versions
        self._disk = disk
        self._lines: dict[tuple[int, int | None], list[str]] = {}
        self.resolver = Resolver(stored, root_name)
        self.names = self.resolver.names
        self.types = self.resolver.types
        self.implied = ImpliedCalls(self.types, is_thorough=True)
        self.program = self.resolver.program
        self.paths = self.program.paths

    def facts(self, file: int) -> FileFacts | None:
        return self._stored.facts(file) if file in self.paths else None

    def definitions(self, file: int) -> dict[int, Definition]:
        """By ref."""
        facts = self.facts(file)
        return {file | key: definition for key, definition in facts.definitions.items()} if facts else {}

    def definition(self, ref: int) -> Definition | None:
        facts = self.facts(file_of(ref))
        return facts.definitions.get(ref & KEY_MASK) if facts else None

    def part(self, file: int, cell: int | None) -> Part | None:
        path = self.paths[file]
        with suppress(WesError):
            document = self._versions.get(path) or self._disk.document(path)
            return document.part(cell)
        return None

    def lines(self, file: int, cell: int | None) -> list[str]:
        if (file, cell) not in self._lines:
            part = self.part(file, cell)
            self._lines[file, cell] = shown_lines(self.paths[file], part) if part else []
        return self._lines[file, cell]

    def code(self, site: Site) -> str:
        return " ".join(map(str.strip, statement_at(self.lines(site.file, site.cell), site.line)))

    def sites(self, file: int) -> Iterator[Site]:
        facts = self.facts(file)
        if facts is None:
            return
        for key, uses in facts.uses.items():
            owner = self.program.shape(file | key)
            for use in uses:
                kind, line_offset, expr = use
                if expr and kind not in ("store", "default"):
                    name = self._last_name(file, expr[1] if kind in CALLING else expr)
                    yield Site(file | key, owner.cell, owner.line + line_offset, use, name)
        for ref, definition in self.definitions(file).items():
            for expr in _declared_types(definition):
                yield Site(ref, definition.cell, definition.line, ("type", 0, expr), self._last_name(file, expr))

    def rests_on_a_guess(self, site: Site) -> bool:
        """Whether what it uses is reached through an import of a file that is on no known path."""
        expr = site.used
        while expr and expr[0] in ("attr", "call"):
            expr = expr[1]
        return bool(expr and expr[0] == "import" and site.file in self.paths and self.is_guessed(site.file, expr))

    def is_guessed(self, file: int, expr: Expr) -> bool:
        self.program.reads.begin()
        modules = (value for value in self.names.resolve(file, expr) or () if value[0] == "module" and value[1])
        return any(self.program.confidence_in(module[1]) == "guess" for module in modules)

    def problem(self, at: Site | int, subject: str, sentence: str, confirmed: bool) -> Problem:
        """At a site, or at a definition."""
        file = file_of(at.owner if isinstance(at, Site) else at)
        where = at if isinstance(at, Site) else self.program.shape(at)
        code = quoted(statement_at(self.lines(file, where.cell), where.line))
        return Problem(self.paths[file], where.cell, where.line, subject, sentence, code, confirmed)

    def _last_name(self, file: int, expr: Expr) -> str:
        if expr is None:
            return ""
        if expr[0] in ("def", "cls", "super"):
            return self.program.shape(file | expr[1]).short_name
        if expr[0] == "either":
            return next(filter(None, (self._last_name(file, one) for one in expr[1])), "")
        if expr[0] in ("attr", "field", "inherited"):
            return str(expr[2]).rpartition(".")[2]
        if expr[0] in ("global", "import"):
            return str(expr[1]).rpartition(".")[2]
        return ""


class Callee(NamedTuple):
    """A function or a class. A call has to fit one of its signatures. `receiver` is the class it is called on."""

    ref: int
    name: str
    signatures: tuple[Signature, ...]
    receiver: int | None = None

    @property
    def doubt(self) -> str:
        return self.signatures[0].doubt

    def misfit(self, given: Arguments) -> str:
        reasons = [signature.misfit(given) for signature in self.signatures]
        return reasons[0] if all(reasons) else ""


class Callees:
    def __init__(self, state: State) -> None:
        self._state = state
        self._names = state.names
        self._shape = state.program.shape
        self._nodes = cache(self._nodes_by_line)
        self.signatures = cache(self._signatures)

    def at(self, site: Site) -> list[Callee]:
        call = site.use[2]
        family = self._names.family(site.file)
        if call is None or family not in _CHECKED_FAMILIES:
            return []
        if family == "script" and site.name in ("call", "apply", "bind"):
            return []
        # The resolver passes over an overload that does not fit, and that is what we look for.
        asked = ("call", call[1], _ANY_ARGUMENTS, ()) if family == "java" else call
        found = [
            one for target in self._state.types.calls.targets(site.file, asked) for one in self._reached(target, site)
        ]
        return [callee for callee in dict.fromkeys(found) if callee.signatures]

    def implied_at(self, site: Site) -> list[tuple[Callee, Implied]]:
        """What the site calls without writing the call."""
        found = self._state.implied.of_use(site.file, site.use)
        return [(callee, one) for one in found for callee in self.behind(one, site)]

    def behind(self, implied: Implied, site: Site) -> list[Callee]:
        return [callee for callee in self._reached(implied.target, site) if callee.signatures]

    def named(self, ref: int) -> Callee:
        return Callee(ref, self._shape(ref).name, self.signatures(ref))

    def _reached(self, target: Target, site: Site) -> list[Callee]:
        value, owner, is_method = target
        if value[0] in CLASSES:
            return [self.named(value[1])]
        if value[0] == "super":
            return [self.named(base) for base in self._names.lineage(value[1])[1:2]]
        if value[0] in INSTANCES:
            callees = map(self.named, self._state.types.calls.call_methods(value))
            return [_as_its_library_calls_it(callee._replace(receiver=value[1])) for callee in callees]
        if value[0] != "function":
            return []
        callee = self.named(value[1])
        shape = self._shape(value[1])
        family = self._names.family(value[1])
        signatures = callee.signatures
        if family == "java" and owner and is_method:
            overloads = [v[1] for v in self._names.member(owner[1], shape.short_name) if v[0] == "function"]
            signatures += tuple(one for ref in overloads if ref != callee.ref for one in self.signatures(ref))
            if self._names.has_outside_base(owner[1]):
                signatures = tuple(replace(one, doubt="a library's overload") for one in signatures)
        elif family == "python" and {"staticmethod", "classmethod"}.isdisjoint(shape.flags):
            on_instance = is_method and owner is not None and owner[0] not in CLASSES
            if shape.kind == "function" and on_instance:
                signatures = tuple(one.bound() for one in signatures)
            elif shape.kind == "method" and (not on_instance or shape.short_name == "__new__"):
                # A method that a variable holds may or may not be bound, and so may one of a class that it holds.
                unbound = tuple(one.unbound() for one in signatures)
                signatures = unbound if is_method and self._names_a_class(site) else signatures + unbound
        receiver = owner[1] if owner and is_method and owner[0] in INSTANCES else None
        return [callee._replace(signatures=signatures, receiver=receiver)]

    def _names_a_class(self, site: Site) -> bool:
        """`widget.render()` is most often called on an instance, even where `widget` is first set to a class."""
        line = self._state.lines(site.file, site.cell)[site.line - 1]
        return re.search(rf"\b(?!cls\b)[a-z][a-z0-9_]*\.{re.escape(site.name)}\(", line) is None

    def _signatures(self, ref: int) -> tuple[Signature, ...]:
        """A function's, or those of a class's constructor. Empty if they are not known."""
        shape = self._shape(ref)
        family = self._names.family(ref)
        if family not in _CHECKED_FAMILIES or "property" in shape.flags:
            return ()
        if shape.kind in TYPE_KINDS:
            if family == "python":
                return self._python_constructor(ref)
            members = self._names.member(ref, CONSTRUCTORS[family])
            return tuple(one for v in members if v[0] == "function" for one in self.signatures(v[1]))
        if family == "python" and isinstance(node := self._node(ref), Function | ast.Lambda):
            return (function_signature(node, shape.kind == "method" and "staticmethod" not in shape.flags),)
        modes = [(name, mode) for name, _, mode, _ in shape.parameters]
        parameters = tuple(
            Parameter(name or f"argument {n}", "?" not in mode, "=" not in mode, family == "python")
            for n, (name, mode) in enumerate(modes, 1)
            if "*" not in mode
        )
        doubt = "a decorator" if family == "python" and shape.decorators else ""
        if self._state.paths[file_of(ref)].endswith(_JAVASCRIPT):
            doubt = "JavaScript"
        elif family == "script" and self._is_overloaded(ref):
            doubt = "an overload"
        stars = {mode for _, mode in modes}
        return (Signature(parameters, "*" in stars, "**" in stars, doubt),)

    def _is_overloaded(self, ref: int) -> bool:
        """The facts hold one signature for each name in TypeScript."""
        shape = self._shape(ref)
        holder = self._shape(self._state.program.parent(ref))
        lines = self._state.lines(file_of(ref), shape.cell)[holder.line : holder.end_line]
        heads = (f"{shape.short_name}(", f"{shape.short_name}<")
        is_repeated = holder.kind == "interface" and sum(line.lstrip().startswith(heads) for line in lines) > 1
        return is_repeated or shape.start_line < shape.line or shape.short_name == "()"

    def _python_constructor(self, cls: int) -> tuple[Signature, ...]:
        lineage = self._names.lineage(cls)
        doubt = ""
        bases = [base for holder in lineage for base in self._names.bases(holder) if base[0] != "instance"]
        models = libraries()["signatures"]["models"]
        library = next((models[base[1]] for base in bases if base[0] == "outside" and base[1] in models), "")
        is_model = bool(library)
        for holder in lineage:
            node = self._node(holder)
            if not isinstance(node, ast.ClassDef):
                return ()
            doubt = doubt or doubt_about(node)
            for name in ("__init__", "__new__"):
                own = self._names.member(holder, name) if name in self._shape(holder).names else ()
                if any(value[0] != "function" for value in own) or (own and _is_enum(bases)):
                    return ()
                if own:
                    return tuple(replace(s, doubt=s.doubt or doubt) for v in own for s in self.signatures(v[1]))
            fields = class_fields(node, is_model)
            if fields and fields.makes_constructor:
                return (Signature(self._fields(holder, is_model), takes_keywords=is_model, doubt=doubt or library),)
            if any(base[0] != "instance" and base[1:] not in _PLAIN_BASES for base in self._names.bases(holder)):
                doubt = doubt or "a library's base class"
        return () if doubt else (Signature(),)

    def _fields(self, cls: int, is_model: bool) -> tuple[Parameter, ...]:
        merged: dict[str, Parameter | None] = {}
        for holder in reversed(self._names.lineage(cls)):
            node = self._node(holder)
            if isinstance(node, ast.ClassDef) and (fields := class_fields(node, is_model)):
                merged |= fields.parameters
        return tuple(sorted(filter(None, merged.values()), key=lambda parameter: not parameter.by_position))

    def _node(self, ref: int) -> ast.AST | None:
        shape = self._shape(ref)
        return self._nodes(file_of(ref), shape.cell).get((shape.line, shape.short_name))

    def _nodes_by_line(self, file: int, cell: int | None) -> dict[tuple[int, str], ast.AST]:
        part = self._state.part(file, cell)
        tree = python_tree(part) if part else None
        if not isinstance(tree, ast.Module):
            return {}
        pending: list[ast.AST] = [tree]
        for node in pending:
            pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        found: dict[tuple[int, str], ast.AST] = {}
        for node in pending:
            match node:
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                    found[node.lineno, name] = node
                case ast.Assign([*_, ast.Name(name)], ast.Lambda() as function):
                    found[node.lineno, name] = function
                case ast.AnnAssign(ast.Name(name), _, ast.Lambda() as function):
                    found[node.lineno, name] = function
        return found


def _as_its_library_calls_it(callee: Callee) -> Callee:
    supplied = callbacks().supplied.get(callee.name.rpartition(".")[2], ())
    return callee._replace(signatures=tuple(one.with_optional(supplied) for one in callee.signatures))


def _declared_types(definition: Definition) -> Iterable[Expr]:
    """Bases and annotations, which are no uses in the facts."""
    pending = [*definition.bases, definition.annotation, *(parameter[1] for parameter in definition.parameters)]
    for expr in pending:
        if expr and expr[0] in ("either", "list", "tuple"):
            pending += expr[1]
        elif expr and expr[0] == "item":
            pending += (expr[1], *expr[2])
        elif expr and expr[0] in ("attr", "global", "import"):
            yield expr


def _is_enum(bases: list[tuple[object, ...]]) -> bool:
    return any(str(base[-1]).endswith(("Enum", "Flag")) for base in bases)
