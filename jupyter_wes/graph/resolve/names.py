"""What names mean without following any call: imports, exports, members, base classes and declared types."""

from posixpath import join
from typing import Any

from jupyter_wes.graph.resolve import library
from jupyter_wes.graph.resolve.changes import ABSENT, file_of
from jupyter_wes.graph.resolve.program import Memo, Program
from jupyter_wes.graph.resolve.values import (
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
_MAX_ALIAS_CHARACTERS = 3000
_KINDS = {**dict.fromkeys(TYPE_KINDS, "class"), **dict.fromkeys(FUNCTION_KINDS, "function")}


class Names:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.family = program.family
        self.ask = Memo(program.reads, _DEPTH, shallow).ask

    def definition(self, ref: int) -> Value:
        return (_KINDS.get(self.program.shape(ref).kind, "namespace"), ref)

    def resolve(self, file: int, expr: Expr) -> Values | None:
        """None if the expression needs more than names."""
        if expr is None:
            return None
        kind = expr[0]
        if kind == "outside":
            return (expr,)
        if kind == "def":
            return (self.definition(file | expr[1]),)
        if kind == "import":
            return self.ask(self._import, (), file, expr[1])
        if kind == "global":
            return self.ask(self._global, (), file, expr[1])
        if kind == "inherited":
            return self.resolve(file, self.expand(file, expr))
        if kind in ("attr", "field"):
            return self._resolve_attribute(file, expr[1], expr[2])
        if kind == "either":
            parts = [self.resolve(file, one) for one in expr[1]]
            return None if None in parts else union(part or () for part in parts)
        if kind == "var":
            bound = self.typed(file, expr[2]) if expr[2] else ()
            return (("var", expr[1], bound),)
        return None

    def expand(self, file: int, expr: Expr) -> Expr:
        """An unqualified name of Java, as the member of a class around it or as what it is otherwise."""
        if expr is None or expr[0] != "inherited":
            return expr
        _, keys, name, otherwise, is_called = expr
        for key in keys:
            members = self.member(file | key, name)
            is_member = any((value[0] == "function") == is_called for value in members)
            if is_member or (not is_called and self.has_field(file | key, name)):
                return ("attr" if is_called else "field", ("self", key), name)
        result: Expr = otherwise
        return result

    def attribute(self, owner: Value, name: str) -> Values:
        kind = owner[0]
        if kind == "module":
            return self.ask(self._export, (), owner, name)
        if kind == "namespace":
            return self.binding(owner[1], name)
        if kind == "package":
            _, package, file = owner
            return self._import(file, f"{package}.{name}")
        if kind in CLASSES:
            return self.member(owner[1], name)
        return (("outside", name),) if kind == "outside" else ()

    def member(self, cls: int, name: str, after_own: bool = False) -> Values:
        """What the nearest class body binds `name` to; with overloads, every one that is not overridden."""
        return self.ask(self._member, (), cls, name, after_own)

    def methods(self, cls: int, name: str, after_own: bool = False) -> list[int]:
        """The functions among what `member` gives."""
        return [value[1] for value in self.member(cls, name, after_own) if value[0] == "function"]

    def has_field(self, cls: int, name: str) -> bool:
        return self.ask(self._has_field, False, cls, name)

    def bases(self, cls: int) -> Values:
        return self.ask(self._bases, (), cls)

    def lineage(self, cls: int) -> tuple[int, ...]:
        """The method resolution order, within the workspace."""
        return self.ask(self._lineage, (cls,), cls)

    def has_outside_base(self, cls: int) -> bool:
        return self.ask(self._has_outside_base, False, cls)

    def bindings(self, instance: Value, holder: int) -> Bindings:
        """What the type parameters of `holder`, a class of the instance, stand for."""
        own: Bindings = {}
        if instance[2]:
            own = dict(zip(self.ask(self._type_parameters, (), instance[1]), instance[2], strict=False))
        if holder == instance[1]:
            return own
        passed = self.ask(self._passed_up, [], instance[1], holder)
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
        own = self.program.parameters(method)
        other = self.program.parameters(base)
        return len(own) == len(other) and all(b[3] in (a[3], "") for a, b in zip(own, other, strict=True))

    def _resolve_attribute(self, file: int, owner: Expr, name: str) -> Values | None:
        if owner and owner[0] == "self" and name[:1].isupper():  # A nested class, or a constant.
            return union([self.member(file | owner[1], name)]) or None
        owners = self.resolve(file, owner)
        if owners is None or (len(owners) == 1 and owners[0][0] in ("variable", "function")):
            return None
        return union(self.attribute(value, name) for value in owners) or None

    def _instance(self, file: int, value: Value, arguments: list[Values]) -> Values:
        kind = value[0]
        if kind in CLASSES:
            return (("instance", value[1], tuple(arguments)),)
        if kind == "variable":
            parameters, values = self.ask(self._alias, [(), ()], value[1], value[2])
            return substitute(values, dict(zip(parameters, arguments, strict=False)))
        if kind in ("var", "unknown"):
            return (value,)
        if kind not in ("outside", "package"):
            return ()
        name = value[1].rpartition(".")[2] if kind == "package" else value[1]
        if arguments:
            return self.program.language(file).generic_instance(name, arguments)
        return UNKNOWN if name in library.ANY_TYPES else library.bare_instance(name)

    def _alias(self, ref: int, name: str) -> list[tuple[Any, ...]]:
        expr = self.variable_expr(ref, name)
        parts = expr[1] if expr and expr[0] == "either" else (expr,)
        declared = next((part for part in parts if part and part[0] == "alias"), None)
        is_value = expr is not None and expr[0] == "typed"  # A variable of some type is no alias of it.
        values = self.typed(file_of(ref), None if is_value else declared or expr)
        return [
            declared[1] if declared else (),
            values if len(repr(values)) < _MAX_ALIAS_CHARACTERS else shallow(values),
        ]

    def variable_expr(self, ref: int, name: str) -> Expr:
        """A name that starts with a dot is a module's export."""
        in_body, exported = self.program.bound(ref, name.removeprefix("."))
        return exported if name.startswith(".") else in_body

    def binding(self, ref: int, name: str) -> Values:
        """What the body of a module, class or namespace binds `name` to."""
        expr = self.variable_expr(ref, name)
        if expr is ABSENT:
            return ()
        values = self.resolve(file_of(ref), expr)
        if values is not None:
            return values
        # Definitions stay visible beside an alternative that needs more, such as a fallback after ImportError.
        parts = expr[1] if expr and expr[0] == "either" else ()
        return union([*(self.resolve(file_of(ref), one) or () for one in parts), (("variable", ref, name),)])

    def star_imported(self, file: int, name: str) -> Values:
        """What `name` is in the first module that has it, of those whose names the file imports all at once."""
        if name == "default" or self.program.language(file).is_private(name):
            return ()
        for star in self.program.header(file).stars:
            for module in self.resolve(file, star) or ():
                values = tuple(v for v in self.attribute(module, name) if v[0] not in ("outside", "package", "unknown"))
                if values:
                    return values
        return ()

    def _import(self, file: int, specifier: str) -> Values:
        return self.program.language(file).imported(self, file, specifier)

    def _global(self, file: int, name: str) -> Values:
        return self.program.language(file).global_name(self, file, name)

    def _export(self, module: Value, name: str) -> Values:
        _, file, folder = module
        child = None if folder is None else self.program.module_at(join(folder, name))
        if file is None:
            return (child,) if child else ()
        # In a package, `from . import name` means the submodule and must not lead back here.
        expr = self.variable_expr(file, f".{name}")
        if child and expr and expr[0] == "attr" and expr[2] == name and self.resolve(file, expr[1]) == (module,):
            return (child,)
        values = self.binding(file, f".{name}") or ((child,) if child else self.star_imported(file, name))
        return values or ((module,) if name == "default" else ())

    def _member(self, cls: int, name: str, after_own: bool) -> Values:
        holders = self.lineage(cls)[1:] if after_own else self.lineage(cls)
        if name == "<init>":  # Such a constructor is not inherited.
            holders = holders[:1]
        found: Values = ()
        for holder in holders:
            if self.program.bound(holder, name)[0] is ABSENT:
                continue
            values = self.binding(holder, name)
            if values and not self.program.language(cls).has_overloads:
                return values
            found += tuple(value for value in values if not self._is_overridden(value, found))
        return found

    def _is_overridden(self, member: Value, nearer: Values) -> bool:
        if member[0] != "function":
            return False
        return any(other[0] == "function" and self.same_signature(other[1], member[1]) for other in nearer)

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
        bases = tuple(base for base in names.bases(holder) if base[0] in ("list", "dict") and elements((base,)))
        if bases:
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
