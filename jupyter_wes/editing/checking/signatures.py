"""Whether a call's arguments fit a signature, and if not, why.

Python's signatures are read from its syntax tree, since the graph's facts leave out `/`, decorators, and the fields
of a dataclass.
"""

import ast
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from jupyter_wes.base.text import plural
from jupyter_wes.graph.resolve.signatures import Call
from jupyter_wes.syntax.libraries import libraries

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Parameter(NamedTuple):
    name: str
    is_required: bool = True
    by_position: bool = True
    by_keyword: bool = True


class Arguments(NamedTuple):
    """`positional` counts those that are written out. The last two tell of `*args` and `**kwargs`."""

    positional: int
    keywords: tuple[str, ...] = ()
    spreads: bool = False
    spreads_keywords: bool = False

    @classmethod
    def of(cls, call: Call) -> "Arguments":
        _, _, positional, keywords = call
        spread = [argument for argument in positional if argument and argument[0] == "spread"]
        names = [name for name, _ in keywords]
        return cls(len(positional) - len(spread), tuple(n for n in names if n != "**"), bool(spread), "**" in names)

    @property
    def is_open(self) -> bool:
        return self.spreads or self.spreads_keywords


@dataclass(frozen=True)
class Signature:
    """Without a method's `self`. `doubt` names what could make calls behave otherwise, such as a decorator."""

    parameters: tuple[Parameter, ...] = ()
    takes_rest: bool = False
    takes_keywords: bool = False
    doubt: str = ""

    @property
    def positional(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.by_position]

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def bound(self) -> "Signature":
        """As it is called once its first argument is given."""
        return replace(self, parameters=self.parameters[1:]) if self.positional else self

    def unbound(self) -> "Signature":
        return replace(self, parameters=(Parameter("self"), *self.parameters))

    def with_optional(self, names: Collection[str]) -> "Signature":
        """As it is called through a library that passes these keywords only where they are wanted."""
        own = tuple(p._replace(is_required=False) if p.name in names else p for p in self.parameters)
        others = tuple(Parameter(name, False, by_position=False) for name in names if name not in self.names)
        return replace(self, parameters=own + others)

    def misfit(self, given: Arguments) -> str:
        """Why the call fails whatever it spreads, to follow the callee's name. Empty if it may fit."""
        positional = self.positional
        by_keyword = [p.name for p in self.parameters if p.by_keyword]
        filled = [parameter.name for parameter in positional[: given.positional]]
        named = [name for name in given.keywords if name in by_keyword]
        missing = [
            p.name
            for p in self.parameters
            if p.is_required and p.name not in (*filled, *named)
            if not (p.by_position and given.spreads) and not (p.by_keyword and given.spreads_keywords)
        ]
        reasons = []
        if given.positional > len(positional) and not self.takes_rest:
            reasons.append(f"takes {plural(len(positional), 'positional argument')} but is given {given.positional}")
        if not self.takes_keywords and (unknown := [name for name in given.keywords if name not in by_keyword]):
            reasons.append(f"takes no keyword {', '.join(unknown)}")
        if twice := [name for name in named if name in filled]:
            reasons.append(f"is given {', '.join(twice)} twice")
        if missing:
            reasons.append(f"needs {', '.join(missing)}")
        return ", and ".join(reasons)

    def shift_from(self, old: "Signature", given: Arguments) -> str:
        """How a positional argument has come to mean another parameter. A mere rename is no shift."""
        pairs = list(zip(old.positional, self.positional, strict=False))[: given.positional]
        for number, (was, now) in enumerate(pairs, 1):
            if was.name != now.name and (was.name in self.names or now.name in old.names):
                return f"now takes argument {number} as {now.name}, no longer as {was.name}"
        if old.takes_rest and len(old.positional) < min(given.positional, len(self.positional)):
            return f"now takes argument {len(pairs) + 1} as {self.positional[len(pairs)].name}"
        return ""

    def refusal_of(self, other: "Signature") -> str:
        """Why some call that fits `other`, with its positional parameters given by position, does not fit this."""
        keywords = [p for p in other.parameters if not p.by_position]
        least = Arguments(
            sum(p.is_required for p in other.positional),
            tuple(p.name for p in keywords if p.is_required),
            other.takes_rest,
            other.takes_keywords,
        )
        most = least._replace(positional=len(other.positional), keywords=tuple(p.name for p in keywords))
        if not self.takes_rest and len(self.positional) < len(other.positional):
            extra = other.positional[len(self.positional) :]
            lacking = [p.name for p in other.positional if p.name not in self.names]
            if self.takes_keywords and not any(p.is_required for p in extra):
                return self.misfit(least)
            return f"does not take {', '.join(lacking)}" if lacking else f"does not take {extra[0].name} by position"
        return self.misfit(least) or self.misfit(most)

    def may_break_callers_of(self, old: "Signature") -> bool:
        lost = {p.name for p in old.parameters if p.by_keyword} - {p.name for p in self.parameters if p.by_keyword}
        narrower = (old.takes_rest and not self.takes_rest) or (old.takes_keywords and not self.takes_keywords)
        closed = replace(old, takes_rest=False, takes_keywords=False)
        return bool(lost or narrower or self.refusal_of(closed) or self.shift_from(old, Arguments(len(old.positional))))


# Python


class Fields(NamedTuple):
    """A field that the constructor does not take is None."""

    parameters: dict[str, Parameter | None]
    makes_constructor: bool


def function_signature(node: Function | ast.Lambda, has_self: bool) -> Signature:
    given = node.args
    positional = [*given.posonlyargs, *given.args]
    required = len(positional) - len(given.defaults)
    parameters = [
        Parameter(one.arg, n < required, by_keyword=n >= len(given.posonlyargs)) for n, one in enumerate(positional)
    ]
    parameters += [
        Parameter(one.arg, default is None, by_position=False)
        for one, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
    ]
    doubt = "" if isinstance(node, ast.Lambda) else doubt_about(node)
    signature = Signature(tuple(parameters), given.vararg is not None, given.kwarg is not None, doubt)
    return signature.bound() if has_self else signature


def doubt_about(node: Function | ast.ClassDef) -> str:
    keywords = node.keywords if isinstance(node, ast.ClassDef) else []
    if any(keyword.arg == "metaclass" and _label(keyword.value) != "ABCMeta" for keyword in keywords):
        return "its metaclass"
    table = libraries()["signatures"]
    unknown = [name for name in map(_label, node.decorator_list) if name not in table["kept_by"] + table["from_fields"]]
    return f"@{unknown[0]}" if unknown else ""


def class_fields(node: ast.ClassDef, is_model: bool) -> Fields | None:
    """Of a dataclass, an attrs class or a named tuple; or with `is_model`, of a Pydantic model."""
    table = libraries()["signatures"]
    maker = next((d for d in node.decorator_list if _label(d) in table["from_fields"]), None)
    if maker is None and not is_model and "NamedTuple" not in map(_label, node.bases):
        return None
    keyword_only = is_model or _option(maker, "kw_only") is True
    strips_underscores = maker is not None and _label(maker) in table["strip_underscores"]
    fields: dict[str, Parameter | None] = {}
    for line in node.body:
        if not isinstance(line, ast.AnnAssign) or not isinstance(line.target, ast.Name):
            continue
        name = line.target.id
        value = line.value
        declared = ast.unparse(line.annotation)
        keyword_only = keyword_only or declared.endswith("KW_ONLY")
        if declared.endswith("KW_ONLY") or "ClassVar" in declared or (is_model and name.startswith("_")):
            continue
        is_required = value is None and "Field(" not in declared
        options = None
        if isinstance(value, ast.Call) and _label(value) in table["field_calls"]:
            is_given = any(ast.unparse(argument) != "..." for argument in value.args)
            is_required = not is_given and all(k.arg not in (*table["default_keywords"], None) for k in value.keywords)
            options = value
        own = _option(options, "kw_only")
        is_keyword_only = keyword_only if own is None else own
        called = str(_option(options, "alias") or (name.lstrip("_") if strips_underscores else name))
        parameter = Parameter(called, is_required, by_position=not is_keyword_only)
        fields[name] = None if _option(options, "init") is False else parameter
    return Fields(fields, _option(maker, "init") is not False)


def _label(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]


def _option(call: ast.expr | None, name: str) -> object:
    keywords = call.keywords if isinstance(call, ast.Call) else []
    return next((k.value.value for k in keywords if k.arg == name and isinstance(k.value, ast.Constant)), None)
