"""Whether a call's arguments fit a signature, and if not, why."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from jupyter_wes.graph.resolve.signatures import Call
from jupyter_wes.wording import plural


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
        spread = sum(bool(argument and argument[0] == "spread") for argument in call[2])
        names = [name for name, _ in call[3]]
        return cls(len(call[2]) - spread, tuple(n for n in names if n != "**"), spread > 0, "**" in names)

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

    def misfit(self, given: Arguments) -> str:
        """Why the call fails whatever it spreads, to follow the callee's name. Empty if it may fit."""
        positional, by_keyword = self.positional, [p.name for p in self.parameters if p.by_keyword]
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
        narrower = old.takes_rest > self.takes_rest or old.takes_keywords > self.takes_keywords
        closed = replace(old, takes_rest=False, takes_keywords=False)
        return bool(lost or narrower or self.refusal_of(closed) or self.shift_from(old, Arguments(len(old.positional))))
