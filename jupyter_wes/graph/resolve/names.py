"""What names mean without following any call: imports, exports, members, base classes and declared types."""

from posixpath import commonpath, dirname, join
from typing import Any

from jupyter_wes.graph.resolve import imports, library
from jupyter_wes.graph.resolve.changes import ABSENT, file_of
from jupyter_wes.graph.resolve.imports import python_module, script_module
from jupyter_wes.graph.resolve.program import Memo, Program
from jupyter_wes.graph.resolve.values import (
    ANY,
    CLASSES,
    OUTSIDE,
    UNKNOWN,
    Bindings,
    Value,
    Values,
    elements,
    item_at,
    shallow,
    substitute,
    union,
)
from jupyter_wes.syntax.facts import FUNCTION_KINDS, TYPE_KINDS, Expr

_DEPTH = 24  # Of re-exports, aliases and base classes.
_KINDS = {**dict.fromkeys(TYPE_KINDS, "class"), **dict.fromkeys(FUNCTION_KINDS, "function")}


class Names:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.family = program.family
        self._ask = Memo(program.reads, _DEPTH, shallow).ask

    def definition(self, ref: int) -> Value:
        return (_KINDS.get(self.program.shape(ref).kind, "namespace"), ref)

    def resolve(self, file: int, expr: Expr) -> Values | None:
        """None if the expression needs more than names."""
        kind = expr[0] if expr else ""
        if expr is None or kind == "outside":
            return None if expr is None else (expr,)
        if kind == "def":
            return (self.definition(file | expr[1]),)
        if kind == "import":
            return self._ask(self._import, (), file, expr[1])
        if kind == "global":
            return self._ask(self._global, (), file, expr[1])
        if kind == "inherited":
            return self.resolve(file, self.expand(file, expr))
        if kind in ("attr", "field"):
            owner = expr[1]
            owners: Values | None = (
                (("class", file | owner[1]),) if owner and owner[0] == "self" and expr[-1][:1].isupper() else None
            )
            owners = owners or self.resolve(file, owner)
            if owners is None or any(v[0] in ("variable", "function") for v in owners if len(owners) == 1):
                return None
            return union(self.attribute(value, expr[2]) for value in owners) or None
        if kind == "either":
            parts = [self.resolve(file, one) for one in expr[1]]
            return None if None in parts else union(part or () for part in parts)
        return (("var", expr[1], self.typed(file, expr[2]) if expr[2] else ()),) if kind == "var" else None

    def expand(self, file: int, expr: Expr) -> Expr:
        """An unqualified name of Java, as the member of a class around it or as what it is otherwise."""
        if expr is None or expr[0] != "inherited":
            return expr
        _, keys, name, otherwise, is_called = expr
        for key in keys:
            members = self.member(file | key, name)
            if any((v[0] == "function") == is_called for v in members) or (
                not is_called and self.has_field(file | key, name)
            ):
                return ("attr" if is_called else "field", ("self", key), name)
        result: Expr = otherwise
        return result

    def attribute(self, owner: Value, name: str) -> Values:
        kind = owner[0]
        if kind == "module":
            return self._ask(self._export, (), owner, name)
        if kind == "namespace":
            return self._binding(owner[1], name)
        if kind == "package":
            return self._ask(self._java_name, (), owner[2], f"{owner[1]}.{name}")
        if kind in CLASSES:
            return self.member(owner[1], name)
        return (("outside", name),) if kind == "outside" else ()

    def member(self, cls: int, name: str, after_own: bool = False) -> Values:
        """What the nearest class body binds `name` to; in Java, every overload that is not overridden."""
        return self._ask(self._member, (), cls, name, after_own)

    def has_field(self, cls: int, name: str) -> bool:
        return self._ask(self._has_field, False, cls, name)

    def bases(self, cls: int) -> Values:
        return self._ask(self._bases, (), cls)

    def lineage(self, cls: int) -> tuple[int, ...]:
        """The method resolution order, within the workspace."""
        return self._ask(self._lineage, (cls,), cls)

    def has_outside_base(self, cls: int) -> bool:
        return self._ask(self._has_outside_base, False, cls)

    def bindings(self, instance: Value, holder: int) -> Bindings:
        """What the type parameters of `holder`, a class of the instance, stand for."""
        own = (
            dict(zip(self._ask(self._type_parameters, (), instance[1]), instance[2], strict=False))
            if instance[2]
            else {}
        )
        if holder == instance[1]:
            return own
        passed = self._ask(self._passed_up, [], instance[1], holder)
        return {name: substitute(values, own) for name, values in passed}

    def typed(self, file: int, expr: Expr) -> Values:
        """The values that a type describes."""
        if expr is None:
            return UNKNOWN
        kind = expr[0]
        if kind == "either":
            return union(self.typed(file, one) for one in expr[1])
        if kind == "item":
            arguments = [self.typed(file, one) for one in expr[2]]
            return union(self._instance(file, v, arguments) for v in self.resolve(file, expr[1]) or UNKNOWN)
        if kind == "list":
            return (("list", union(self.typed(file, one) for one in expr[1])),)
        if kind == "tuple":
            return (("tuple", tuple(self.typed(file, one) for one in expr[1])),)
        if kind == "dict":
            return (("dict", OUTSIDE, self.typed(file, expr[2][0])),)
        if kind == "record":
            return (("record", tuple((name, self.typed(file, one)) for name, one in expr[1])),)
        if kind == "fn":
            return (("fn", tuple(self.typed(file, one) for one in expr[1]), self.typed(file, expr[2])),)
        if kind == "self":
            return (("self", file | expr[1], ()),)
        if kind == "element":
            return union(item_at(value, None) for value in self.typed(file, expr[1]))
        if kind == "typed":  # `typeof X`
            return self.resolve(file, expr[1]) or UNKNOWN
        if kind == "alias":
            return self.typed(file, expr[2])
        return union(self._instance(file, value, []) for value in self.resolve(file, expr) or UNKNOWN) or UNKNOWN

    def same_signature(self, method: int, base: int) -> bool:
        own, other = self.program.parameters(method), self.program.parameters(base)
        return len(own) == len(other) and all(b[3] in (a[3], "") for a, b in zip(own, other, strict=True))

    def _instance(self, file: int, value: Value, arguments: list[Values]) -> Values:
        kind = value[0]
        if kind in CLASSES:
            return (("instance", value[1], tuple(arguments)),)
        if kind == "variable":
            names, values = self._ask(self._alias, [(), ()], value[1], value[2])
            return substitute(values, dict(zip(names, arguments, strict=False)))
        if kind == "package":
            value, kind = ("outside", value[1].rpartition(".")[2]), "outside"
        if kind != "outside":
            return (value,) if kind == "var" else UNKNOWN if kind == "unknown" else ()
        if arguments:
            return library.generic_instance(value[1], arguments, self.family(file))
        return UNKNOWN if value[1] in library.ANY_TYPES else library.bare_instance(value[1])

    def _alias(self, ref: int, name: str) -> list[tuple[Any, ...]]:
        expr = self.variable_expr(ref, name)
        parts = expr[1] if expr and expr[0] == "either" else (expr,)
        declared = next((part for part in parts if part and part[0] == "alias"), None)
        values = self.typed(file_of(ref), declared or (None if expr and expr[0] == "typed" else expr))
        return [declared[1] if declared else (), values if len(repr(values)) < 3000 else shallow(values)]

    def variable_expr(self, ref: int, name: str) -> Expr:
        """A name that starts with a dot is a module's export."""
        return self.program.bound(ref, name.removeprefix("."))[name.startswith(".")]

    def _binding(self, ref: int, name: str) -> Values:
        expr = self.variable_expr(ref, name)
        if expr is ABSENT:
            return ()
        values = self.resolve(file_of(ref), expr)
        if values is not None:
            return values
        # Definitions stay visible beside an alternative that needs more, such as a fallback after ImportError.
        parts = expr[1] if expr and expr[0] == "either" else ()
        return union([*(self.resolve(file_of(ref), one) or () for one in parts), (("variable", ref, name),)])

    def _import(self, file: int, specifier: str) -> Values:
        family = self.family(file)
        if family == "java":
            return self._ask(self._java_name, (), file, specifier)
        if not specifier:
            return (("module", file, None),)
        module = self._ask(self._find_module, None, family, dirname(self.program.paths[file]), specifier)
        if module is None:
            return (("outside", specifier.rpartition(".")[2]),)
        return (module, *self._binding(module[1], ".=")) if family == "script" else (module,)

    def _find_module(self, family: str, folder: str, specifier: str) -> Value | None:
        find_module = script_module if family == "script" else python_module
        module: Value | None = find_module(self.program, folder, specifier)
        return module

    def _java_name(self, file: int, dotted: str) -> Values:
        if found := self.program.defined(f"t{dotted}", TYPE_KINDS):
            paths = self.program.paths
            return (("class", max(found, key=lambda ref: len(commonpath([paths[file_of(ref)], paths[file]])))),)
        outer, _, name = dotted.rpartition(".")
        if outer.rpartition(".")[2][:1].isupper():
            owners = self._ask(self._java_name, (), file, outer)
            return union(self.attribute(owner, name) for owner in owners) or UNKNOWN
        return (("outside", name),) if name[:1].isupper() else (("package", dotted, file),)

    def _global(self, file: int, name: str) -> Values:
        family = self.family(file)
        values = self._binding(file, name) or (() if family == "script" else self._starred(file, name))
        if family in ("r", "julia"):
            return (
                values
                if any(v[0] != "function" for v in values)
                else (*self._only_type(family, name), *values) or UNKNOWN
            )
        if values or family == "java":
            return values or ((("outside", name),) if name[:1].isupper() else (("package", name, file),))
        return (("outside", name),) if family == "script" or name in library.PYTHON_BUILTINS else UNKNOWN

    def _only_type(self, family: str, name: str) -> Values:
        """The one class or module of that name, for a language whose files share one scope."""
        found = self.program.defined("f" + name.rpartition(".")[2], (*TYPE_KINDS, "namespace"))
        found = [
            ref
            for ref in found
            if self.family(ref) == family and not self.program.paths[file_of(ref)].endswith(".ipynb")
        ]
        found = [ref for ref in found if family != "r" or self.program.shape(ref).name == name]
        return (self.definition(found[0]),) if len(found) == 1 else ()

    def _starred(self, file: int, name: str) -> Values:
        if name == "default" or (name.startswith("_") and self.family(file) == "python"):
            return ()
        for star in self.program.header(file).stars:
            for module in self.resolve(file, star) or ():
                if values := tuple(
                    v for v in self.attribute(module, name) if v[0] not in ("outside", "package") and v != ANY
                ):
                    return values
        return ()

    def _export(self, module: Value, name: str) -> Values:
        _, file, folder = module
        child = None if folder is None else imports.module_at(self.program, join(folder, name))
        if file is None:
            return (child,) if child else ()
        # In a package, `from . import name` means the submodule and must not lead back here.
        expr = self.variable_expr(file, f".{name}")
        if child and expr and expr[0] == "attr" and expr[2] == name and self.resolve(file, expr[1]) == (module,):
            return (child,)
        values = self._binding(file, f".{name}") or ((child,) if child else self._starred(file, name))
        return values or ((module,) if name == "default" else ())

    def _member(self, cls: int, name: str, after_own: bool) -> Values:
        found: Values = ()
        for holder in self.lineage(cls)[after_own:]:
            if self.program.bound(holder, name)[0] is ABSENT:
                if name == "<init>":
                    break
                continue
            values = self._binding(holder, name)
            if values and self.family(cls) != "java":
                return values
            found += tuple(
                v
                for v in values
                if v[0] != "function" or not any(o[0] == "function" and self.same_signature(o[1], v[1]) for o in found)
            )
            if name == "<init>":
                break
        return found

    def _has_field(self, cls: int, name: str) -> bool:
        return any(self.program.bound(holder, name)[1] is not ABSENT for holder in self.lineage(cls))

    def _bases(self, cls: int) -> Values:
        bases = (self.typed(file_of(cls), base) for base in self.program.shape(cls).bases)
        return tuple(v for values in bases for v in values if v[:2] != ("instance", cls))

    def _lineage(self, cls: int) -> tuple[int, ...]:
        bases = [value[1] for value in self.bases(cls) if value[0] == "instance"]
        orders = [*map(self.lineage, bases), tuple(bases)]
        return (cls, *(ref for ref in (orders[0] if len(bases) < 2 else _merge(orders)) if ref != cls))

    def _has_outside_base(self, cls: int) -> bool:
        return any(
            base[0] not in ("instance", "unknown") and not (base[0] == "outside" and base[1] in library.UNIVERSAL_BASES)
            for holder in self.lineage(cls)
            for base in self.bases(holder)
        )

    def _type_parameters(self, cls: int) -> tuple[str, ...]:
        """Unless it declares them, a Python class has those that its bases mention."""
        shape = self.program.shape(cls)
        mentioned = [one for base in shape.bases[::-1] if base and base[0] == "item" for one in base[2]]
        variables = (v[1] for one in mentioned for v in self.resolve(file_of(cls), one) or () if v[0] == "var")
        return shape.type_parameters or tuple(dict.fromkeys(variables))

    def _passed_up(self, cls: int, holder: int) -> list[tuple[str, Values]]:
        for base in self.bases(cls):
            if base[0] == "instance" and holder in self.lineage(base[1]):
                return list(self.bindings(base, holder).items())
        return []


def container_base(names: Names, instance: Value) -> Values:
    """The library container that a class extends, such as `list[Item]`."""
    for holder in names.lineage(instance[1]):
        if bases := tuple(base for base in names.bases(holder) if base[0] in ("list", "dict") and elements((base,))):
            return substitute(bases, names.bindings(instance, holder))
    return ()


def _merge(orders: list[tuple[int, ...]]) -> list[int]:
    """C3 linearization. Where Python would refuse the hierarchy, the first base wins."""
    merged = []
    while orders := [order for order in orders if order]:
        heads = (order[0] for order in orders if not any(order[0] in other[1:] for other in orders))
        head = next(heads, orders[0][0])
        merged.append(head)
        orders = [tuple(ref for ref in order if ref != head) for order in orders]
    return merged
